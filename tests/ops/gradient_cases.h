/* The cases of gradients_test.c, for ops whose rows in cli/commands/selftest/cases.c are not
 * enough. */
#ifndef RN_TESTS_OPS_GRADIENT_CASES_H
#define RN_TESTS_OPS_GRADIENT_CASES_H

#include <stddef.h>

typedef enum gradient_kind {
    TWICE, /* its first and second derivatives are checked */
    ONCE,  /* it has no second derivative, and asking is an error */
    FLAT   /* its gradient is 0 */
} gradient_kind;

typedef struct gradient_case {
    const char *expression; /* begins with a call of the op that it checks */
    /* "x[2, 3] i[4]". The letter picks the values: c is bool, i is an i32 0 or 1, k is the i32 1,
     * and the others are f64: p and q are positive, u is within (-1, 1), the rest have either sign.
     */
    const char *inputs;
    gradient_kind kind;
    int results; /* if there is more than one */
} gradient_case;

/* What any case may read. */
#define GRADIENT_VARIABLES \
    "var mean = constant([0.5, -1, 0], f64); var variance = constant([0.5, 1, 2], f64)"

extern const gradient_case gradient_cases[];
extern const size_t gradient_case_count;

typedef struct gradient_excuse {
    const char *reason, *ops; /* "a|b|c" */
} gradient_excuse;

extern const gradient_excuse gradient_excuses[];
extern const size_t gradient_excuse_count;

#endif
