/* What the files of the drop-in libtensorflow share. */
#ifndef RN_BINDINGS_TENSORFLOW_INTERNAL_H
#define RN_BINDINGS_TENSORFLOW_INTERNAL_H

#include <stdatomic.h>

#include "bindings/tensorflow/c_api.h"
#include "runnel.h"

#define RN_LIBTF_COUNT(array) (sizeof(array) / sizeof *(array))

/* ---- status.c ---- */

/* Every function here that takes a status and gives a bool gives whether all is well. */
bool rn_libtf_fail(TF_Status *status, TF_Code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool rn_libtf_out_of_memory(TF_Status *status);
bool rn_libtf_lack(TF_Status *status, const char *function);
/* Sets the status from the result of a call into runnel. */
bool rn_libtf_check(TF_Status *status, rn_status result);

/* A setter that is not implemented has no status to say so. It leaves its name in the first field
 * of its handle, and the call that uses the handle fails. */
typedef struct rn_libtf_settable {
    const char *lacked;
} rn_libtf_settable;

bool rn_libtf_check_setters(TF_Status *status, const rn_libtf_settable *handle);
/* Gives a string to free, or NULL when out of memory. */
char *rn_libtf_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Fills an empty buffer with a copy of the bytes. Returns false when out of memory. */
bool rn_libtf_buffer_fill(TF_Buffer *buffer, const void *bytes, size_t length);

/* ---- tensor.c ---- */

struct TF_Tensor {
    atomic_int references; /* an eager handle is a reference too */
    TF_DataType type;
    int rank;
    const int64_t *dims;
    void *data;
    size_t length;
    rn_tensor *tensor; /* over the same memory; NULL if runnel has no such dtype or rank */
    void (*deallocator)(void *data, size_t length, void *context);
    void *context;
};

/* 0 for RN_NO_DTYPE. */
TF_DataType rn_libtf_type_of(rn_dtype dtype);
/* Takes the tensor. Gives NULL when out of memory. */
TF_Tensor *rn_libtf_tensor_adopt(rn_tensor *tensor);
TF_Tensor *rn_libtf_tensor_retain(const TF_Tensor *tensor);
/* Gives the tensor for an rn_feed, or NULL after a failure. */
const rn_tensor *rn_libtf_tensor_to_feed(const TF_Tensor *tensor, const char *name,
                                         TF_Status *status);

/* ---- graph.c ---- */

/* What one import added to a graph. Imports cannot be joined to each other, so each is a graph of
 * its own. It never changes, but for `next`. */
typedef struct rn_libtf_part {
    rn_graph *graph;
    TF_Operation *operations, **by_name;
    size_t count;
    struct rn_libtf_part *_Atomic next;
} rn_libtf_part;

struct TF_Operation {
    const rn_libtf_part *part;
    const rn_imported_info *node;
    char *name;          /* with the prefix of its import */
    char **output_names; /* as runnel knows them; NULL unless it has several outputs */
};

struct TF_Graph {
    atomic_int references; /* its owner's, and one for each session */
    rn_libtf_part *_Atomic first;
};

/* Takes the graph, also if it fails. */
bool rn_libtf_graph_add(TF_Graph *graph, rn_graph *imported, const char *prefix, TF_Status *status);
/* Gives the name by which runnel knows an output, or NULL after a failure. */
const char *rn_libtf_output_name(TF_Output output, TF_Status *status);

/* ---- config.c ---- */

/* What runnel takes from a ConfigProto. A zeroed one has TensorFlow's defaults. */
typedef struct rn_libtf_config {
    int threads;
    bool allows_soft_placement, logs_placement, limits_gpus;
    int most_gpus;
    int64_t timeout_milliseconds; /* of each run, if it is positive */
    char visible_gpus[128];
} rn_libtf_config;

struct TF_SessionOptions {
    rn_libtf_config config;
    char target[128]; /* cut short if need be, since it is only ever refused */
};

/* Leaves `config` as it was if it fails. */
bool rn_libtf_config_parse(rn_libtf_config *config, const void *proto, size_t length,
                           TF_Status *status);
/* The caller frees the options, also after a failure. */
bool rn_libtf_config_apply(const rn_libtf_config *config, rn_options **options, TF_Status *status);

/* ---- session.c ---- */

/* Takes NULL. */
void rn_libtf_session_free(TF_Session *session);

#endif
