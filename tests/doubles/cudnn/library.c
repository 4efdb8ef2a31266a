/* The double of cuDNN: versions, statuses, sub-libraries and handles. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/cudnn/cudnn_double.h"
#include "tests/doubles/release.h"

struct cudnnContext {
    dbl_object object;
    cudaStream_t stream;
};

static bool is_version_8(void) {
    return dbl_own.cudnn[0] == 8;
}

/* ---- Statuses ---- */

#define STATUS(name, in_8) \
    { "CUDNN_STATUS_" #name, CUDNN_STATUS_##name, in_8 }
/* Where two rows share a number, version 8 calls it by the first name and 9 by the last. */
static const struct status {
    const char *name;
    cudnnStatus_t in_9, in_8;
} statuses[] = {
    STATUS(SUCCESS, 0),
    STATUS(NOT_INITIALIZED, 1),
    STATUS(ALLOC_FAILED, 2),
    STATUS(BAD_PARAM, 3),
    STATUS(INTERNAL_ERROR, 4),
    STATUS(ARCH_MISMATCH, 6),
    STATUS(EXECUTION_FAILED, 8),
    STATUS(NOT_SUPPORTED, 9),
    STATUS(VERSION_MISMATCH, 14),
    STATUS(INTERNAL_ERROR_HOST_ALLOCATION_FAILED, 2),
    STATUS(INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 2),
    STATUS(NOT_SUPPORTED_DATA_TYPE, 9),
    STATUS(NOT_SUPPORTED_ARCH_MISMATCH, 6),
    STATUS(NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE, 9),
    STATUS(SUBLIBRARY_VERSION_MISMATCH, 14),
    STATUS(SUBLIBRARY_LOADING_FAILED, 4),
};

cudnnStatus_t dnn_status(cudnnStatus_t status) {
    for (size_t i = 0; is_version_8() && i < DBL_COUNT(statuses); i++)
        if (statuses[i].in_9 == status)
            return statuses[i].in_8;
    return status;
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
    DBL_ENTER(0);
    dnn_need(DNN_GRAPH);
    for (size_t i = 0; i < DBL_COUNT(statuses); i++) {
        const struct status *row = &statuses[is_version_8() ? i : DBL_COUNT(statuses) - 1 - i];
        if ((is_version_8() ? row->in_8 : row->in_9) == status)
            return row->name;
    }
    return "CUDNN_UNKNOWN_STATUS";
}

/* ---- Sub-libraries ---- */

static const struct part {
    const char *in_8, *in_9;
    cudnnStatus_t when_missing; /* from version 9.19; before that, or with 0, it aborts */
} parts[] = {
    [DNN_GRAPH] = {"ops_infer", "graph", 0},
    [DNN_OPS] = {"ops_infer", "ops", CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE},
    [DNN_OPS_TRAIN] = {"ops_train", "ops", CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE},
    [DNN_CNN] = {"cnn_infer", "cnn", CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE},
    [DNN_CNN_TRAIN] = {"cnn_train", "cnn", CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE},
    [DNN_ENGINES] = {"cnn_infer", "engines_precompiled", CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED},
};

cudnnStatus_t dnn_need(dnn_part part) {
    static bool is_loaded[DBL_COUNT(parts)];
    if (is_loaded[part])
        return CUDNN_STATUS_SUCCESS;
    char name[64];
    snprintf(name, sizeof name, "libcudnn_%s.so.%d",
             is_version_8() ? parts[part].in_8 : parts[part].in_9, dbl_own.cudnn[0]);
    const dbl_release *found = dbl_companion(name, &dbl_own);
    if (!found) {
        fprintf(stderr, "CUDA doubles: cuDNN cannot load %s\n", name);
        if (!parts[part].when_missing || is_version_8() || dbl_own.cudnn[1] < 19)
            abort();
        return parts[part].when_missing;
    }
    is_loaded[part] = memcmp(found->cudnn, dbl_own.cudnn, sizeof dbl_own.cudnn) == 0;
    return dnn_status(is_loaded[part] ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_VERSION_MISMATCH);
}

/* ---- Versions ---- */

size_t cudnnGetVersion(void) {
    DBL_ENTER(0);
    dnn_need(DNN_GRAPH);
    const int *version = dbl_own.cudnn;
    int number = version[0] * (is_version_8() ? 1000 : 10000) + version[1] * 100 + version[2];
    return (size_t)number;
}

size_t cudnnGetCudartVersion(void) {
    DBL_ENTER(0);
    dnn_need(DNN_GRAPH);
    return (size_t)dbl_cuda_version();
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value) {
    DNN_CALL(DNN_GRAPH, 0);
    DBL_REQUIRE(type <= PATCH_LEVEL, "unknown property %d", type);
    *value = dbl_own.cudnn[type];
    return CUDNN_STATUS_SUCCESS;
}

/* ---- Handles ---- */

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    DNN_CALL(DNN_GRAPH, CUDNN_STATUS_INTERNAL_ERROR);
    if (!dbl_can_start(dbl_cuda_version()))
        return dnn_status(CUDNN_STATUS_NOT_INITIALIZED);
    if (dbl_check_unsafe_call())
        return dnn_status(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
    *handle = dbl_create(DBL_CUDNN, sizeof **handle, dbl_current());
    return CUDNN_STATUS_SUCCESS;
}

/* It is documented to wait for the whole device, but on an H100 it spoils only the captures that
 * forbid a free. */
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    DBL_ENTER(dnn_status(CUDNN_STATUS_INTERNAL_ERROR));
    dbl_destroy(dbl_use(DBL_CUDNN, handle));
    if (dbl_check_unsafe_call())
        return dnn_status(CUDNN_STATUS_INTERNAL_ERROR);
    dbl_run_context(dbl_current());
    return injected;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
    DNN_CALL(DNN_GRAPH, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_CUDNN, handle);
    dbl_stream_for(streamId);
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t dnn_ready(cudnnHandle_t handle) {
    dbl_use(DBL_CUDNN, handle);
    return dnn_status(dbl_current()->fault ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t dnn_submit(cudnnHandle_t handle, int kernels, void (*run)(void *),
                         const void *arguments, size_t size) {
    if (dbl_submit_kernels(dbl_stream_for(handle->stream), kernels, run, arguments, size))
        return dnn_status(CUDNN_STATUS_EXECUTION_FAILED);
    dbl_counts.library_work++;
    return CUDNN_STATUS_SUCCESS;
}

bool dnn_has_type(dbl_type type) {
    return type != DBL_BF16 || dbl_current()->capability >= 80;
}

double dnn_scalar(dbl_type type, const void *host) {
    return dbl_scalar(type == DBL_F64 ? DBL_F64 : DBL_F32, host);
}
