/* The functions that exist only so that bindings link. unimplemented.inc says how each responds. */
#include <stdio.h>

#include "bindings/tensorflow/internal.h"

#define FAILS(name) rn_libtf_lack(status, name)
#define SPOILS(name) (((rn_libtf_settable *)handle)->lacked = (name))
#define WARNS(name) \
    fprintf(stderr, "runnel warning: its libtensorflow does not implement %s\n", name)
#define IS_QUIET(name) (void)0

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter,bugprone-macro-parentheses) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define RN_LIBTF_PROCEDURE(response, name, parameters) \
    void name parameters {                             \
        response(#name);                               \
    }
#define RN_LIBTF_FUNCTION(response, type, name, parameters) \
    type name parameters {                                  \
        response(#name);                                    \
        return (type){0};                                   \
    }
#include "bindings/tensorflow/unimplemented.inc"
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter,bugprone-macro-parentheses) */
