/* An eager op is written as a GraphDef, with a Placeholder for each input, and that is imported and
 * run. So every op that the importer knows can be run alone, with no code of its own here. */
#ifndef RN_BINDINGS_TENSORFLOW_EAGER_H
#define RN_BINDINGS_TENSORFLOW_EAGER_H

#include "bindings/tensorflow/internal.h"
#include "bindings/tensorflow/wire.h"

/* A session for one such GraphDef. */
typedef struct rn_libtf_kernel {
    atomic_int references;
    TF_Graph *graph;
    TF_Session *session;
    size_t size;
    uint8_t graph_def[];
} rn_libtf_kernel;

/* Gives a reference to release, or NULL after a failure. */
rn_libtf_kernel *rn_libtf_kernel_find(TFE_Context *context, const rn_libtf_writer *graph_def,
                                      TF_Status *status);
/* Takes NULL. */
void rn_libtf_kernel_release(rn_libtf_kernel *kernel);

/* The attributes of the op StringFormat. */
typedef struct rn_libtf_format {
    rn_libtf_reader pattern, placeholder;
    int64_t at_each_end; /* of an axis, or -1 to print all of it */
} rn_libtf_format;

/* Gives a scalar string, or NULL after a failure. */
TF_Tensor *rn_libtf_string_format(const rn_libtf_format *format, TF_Tensor *const *inputs,
                                  size_t count, TF_Status *status);

#endif
