/* Eager contexts, which cache a session for each op that they have run, and tensor handles, which
 * are references to tensors. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/eager.h"

enum { CACHED_OPS = 64 };

struct TFE_ContextOptions {
    rn_libtf_config config;
};

struct TFE_Context {
    TF_SessionOptions options;
    pthread_mutex_t lock;
    rn_libtf_kernel *kernels[CACHED_OPS]; /* the most recently used first */
};

TFE_ContextOptions *TFE_NewContextOptions(void) {
    return calloc(1, sizeof(TFE_ContextOptions));
}

void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto, size_t length,
                                 TF_Status *status) {
    rn_libtf_config_parse(&options->config, proto, length, status);
}

void TFE_DeleteContextOptions(TFE_ContextOptions *options) {
    free(options);
}

/* Eager tensors stay on the host, so one op is never worth a trip to a GPU. */
TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status) {
    TFE_Context *context = calloc(1, sizeof *context);
    if (!context) {
        rn_libtf_out_of_memory(status);
        return NULL;
    }
    pthread_mutex_init(&context->lock, NULL);
    context->options.config = options->config;
    context->options.config.limits_gpus = true;
    context->options.config.most_gpus = 0;
    TF_SetStatus(status, TF_OK, NULL);
    return context;
}

void TFE_DeleteContext(TFE_Context *context) {
    if (!context)
        return;
    for (int i = 0; i < CACHED_OPS; i++)
        rn_libtf_kernel_release(context->kernels[i]);
    pthread_mutex_destroy(&context->lock);
    free(context);
}

/* ---- Kernels ---- */

void rn_libtf_kernel_release(rn_libtf_kernel *kernel) {
    if (!kernel || atomic_fetch_sub(&kernel->references, 1) > 1)
        return;
    rn_libtf_session_free(kernel->session);
    TF_DeleteGraph(kernel->graph);
    free(kernel);
}

static rn_libtf_kernel *create_kernel(const TFE_Context *context, const rn_libtf_writer *graph_def,
                                      TF_Status *status) {
    rn_libtf_kernel *kernel = calloc(1, sizeof *kernel + graph_def->size);
    TF_Graph *graph = TF_NewGraph();
    if (!kernel || !graph) {
        free(kernel);
        TF_DeleteGraph(graph);
        rn_libtf_out_of_memory(status);
        return NULL;
    }
    kernel->references = 1;
    kernel->graph = graph;
    kernel->size = graph_def->size;
    memcpy(kernel->graph_def, graph_def->bytes, kernel->size);
    TF_GraphImportGraphDef(graph, &(TF_Buffer){.data = kernel->graph_def, .length = kernel->size},
                           NULL, status);
    kernel->session = graph->first ? TF_NewSession(graph, &context->options, status) : NULL;
    if (kernel->session)
        return kernel;
    rn_libtf_kernel_release(kernel);
    return NULL;
}

static bool matches(const rn_libtf_kernel *kernel, const rn_libtf_writer *graph_def) {
    return kernel && kernel->size == graph_def->size &&
           !memcmp(kernel->graph_def, graph_def->bytes, kernel->size);
}

rn_libtf_kernel *rn_libtf_kernel_find(TFE_Context *context, const rn_libtf_writer *graph_def,
                                      TF_Status *status) {
    pthread_mutex_lock(&context->lock);
    rn_libtf_kernel **kernels = context->kernels;
    size_t at = 0;
    while (at < CACHED_OPS - 1 && !matches(kernels[at], graph_def))
        at++;
    rn_libtf_kernel *kernel =
        matches(kernels[at], graph_def) ? kernels[at] : create_kernel(context, graph_def, status);
    if (kernel) {
        if (kernel != kernels[at])
            rn_libtf_kernel_release(kernels[at]);
        memmove(kernels + 1, kernels, at * sizeof(rn_libtf_kernel *));
        kernels[0] = kernel;
        atomic_fetch_add(&kernel->references, 1);
    }
    pthread_mutex_unlock(&context->lock);
    return kernel;
}

/* ---- Handles ---- */

static bool check_handle(const void *handle, TF_Status *status) {
    return handle ? rn_libtf_check(status, RN_OK)
                  : rn_libtf_fail(status, TF_INVALID_ARGUMENT, "the tensor or its handle is NULL");
}

TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status) {
    return check_handle(tensor, status) ? (TFE_TensorHandle *)rn_libtf_tensor_retain(tensor) : NULL;
}

TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *handle, TF_Status *status) {
    return TFE_NewTensorHandle((TF_Tensor *)handle, status);
}

TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *handle, TF_Status *status) {
    return (TF_Tensor *)TFE_TensorHandleCopySharingTensor(handle, status);
}

void TFE_DeleteTensorHandle(TFE_TensorHandle *handle) {
    TF_DeleteTensor((TF_Tensor *)handle);
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *handle) {
    return TF_TensorType((TF_Tensor *)handle);
}

int TFE_TensorHandleNumDims(TFE_TensorHandle *handle, TF_Status *status) {
    return check_handle(handle, status) ? TF_NumDims((TF_Tensor *)handle) : -1;
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle *handle, int axis, TF_Status *status) {
    return check_handle(handle, status) ? TF_Dim((TF_Tensor *)handle, axis) : -1;
}

const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
    return check_handle(handle, status) ? "/job:localhost/replica:0/task:0/device:CPU:0" : NULL;
}

const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
    return TFE_TensorHandleDeviceName(handle, status);
}
