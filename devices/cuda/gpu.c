/* A GPU as a device: its context and its memory. */
#include "devices/cuda/gpu.h"

#include "devices/cuda/codegen/module.h"
#include "devices/cuda/engine.h"
#include "devices/cuda/lock.h"
#include "devices/cuda/sequence.h"

static rn_status retain_context(rn_cuda_gpu *gpu) {
    if (atomic_load(&gpu->context))
        return RN_OK;
    rn_status status = RN_OK;
    rn_cu_context *context = NULL;
    rn_mutex_lock(&gpu->lock);
    if (!atomic_load(&gpu->context)) {
        status = RN_CUDA_CALL(gpu->api, cuDevicePrimaryCtxRetain, &context, gpu->handle);
        if (!status)
            atomic_store(&gpu->context, context);
    }
    rn_mutex_unlock(&gpu->lock);
    return status;
}

/* While the host captures a graph in the global mode, as PyTorch does, an allocation or a wait on
 * any other thread fails and spoils that capture, unless the thread is in thread-local mode. So a
 * thread is in that mode from its outermost rn_cuda_enter to the matching rn_cuda_leave. */
static _Thread_local int depth;
static _Thread_local rn_cu_enum hosts_capture_mode;

static void exchange_capture_mode(const rn_cuda_gpu *gpu) {
    if (gpu->api->cuThreadExchangeStreamCaptureMode)
        gpu->api->cuThreadExchangeStreamCaptureMode(&hosts_capture_mode);
}

static void note_entry(const rn_cuda_gpu *gpu) {
    if (depth++)
        return;
    hosts_capture_mode = RN_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    exchange_capture_mode(gpu);
}

rn_status rn_cuda_enter(rn_cuda_gpu *gpu) {
    RN_TRY(rn_cuda_require_own_process());
    RN_TRY(retain_context(gpu));
    RN_CUDA_TRY(gpu->api, cuCtxPushCurrent_v2, atomic_load(&gpu->context));
    note_entry(gpu);
    return RN_OK;
}

bool rn_cuda_enter_to_release(rn_cuda_gpu *gpu) {
    rn_cu_context *context = atomic_load(&gpu->context);
    if (!context || rn_cuda_is_forked() || gpu->api->cuCtxPushCurrent_v2(context) != 0)
        return false;
    note_entry(gpu);
    return true;
}

rn_status rn_cuda_leave(rn_cuda_gpu *gpu, rn_status status) {
    if (!--depth)
        exchange_capture_mode(gpu);
    rn_cu_context *left;
    gpu->api->cuCtxPopCurrent_v2(&left); /* a failure here does not undo the work */
    return status;
}

static void gpu_free(rn_device *device, void *memory) {
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    if (!rn_cuda_enter_to_release(gpu))
        return;
    rn_cuda_lock();
    gpu->api->cuMemFree_v2(rn_cuda_address(memory));
    rn_cuda_unlock(RN_OK);
    rn_cuda_leave(gpu, RN_OK);
}

/* The libraries take memory of their own when a stream first uses them, which is too late for the
 * work to move to the CPU. So a large allocation must leave them some. */
static rn_status require_headroom(const rn_cuda_gpu *gpu, size_t bytes) {
    enum { LARGE = 1 << 20, MAX_HEADROOM = 256 << 20, HEADROOM_DIVISOR = 32 };
    size_t free_bytes = 0, total = 0;
    if (bytes < LARGE || gpu->api->cuMemGetInfo_v2(&free_bytes, &total) != 0)
        return RN_OK;
    size_t headroom = RN_MIN(MAX_HEADROOM, total / HEADROOM_DIVISOR);
    if (bytes > free_bytes || free_bytes - bytes >= headroom)
        return RN_OK;
    return rn_fail(RN_OUT_OF_MEMORY,
                   "out of memory: %s is free, and the CUDA libraries need %s of it",
                   rn_bytes_label(free_bytes).text, rn_bytes_label(headroom).text);
}

rn_status rn_cuda_malloc(const rn_cuda_gpu *gpu, size_t bytes, void **out) {
    rn_cu_address address = 0;
    rn_cuda_lock();
    /* The driver refuses 0 bytes. */
    rn_status status = RN_CUDA_CALL(gpu->api, cuMemAlloc_v2, &address, RN_MAX(bytes, 1));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is only ever offset */
    *out = status ? NULL : (void *)(uintptr_t)address;
    return rn_cuda_unlock(status);
}

static rn_status gpu_alloc(rn_device *device, size_t bytes, void **out) {
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    RN_TRY(rn_cuda_enter(gpu));
    rn_status status = require_headroom(gpu, bytes);
    return rn_cuda_leave(gpu, status ? status : rn_cuda_malloc(gpu, bytes, out));
}

static int ordinal_of(rn_device *device, const void *memory) {
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    int ordinal = -1;
    if (!gpu->api->cuPointerGetAttribute || rn_cuda_enter(gpu))
        return -1;
    rn_status status =
        RN_CUDA_CALL(gpu->api, cuPointerGetAttribute, &ordinal,
                     RN_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, rn_cuda_address(memory));
    return rn_cuda_leave(gpu, status) ? -1 : ordinal;
}

static const rn_device_vtable gpu_vtable = {
    .supports = rn_cuda_supports,
    .prepare = rn_cuda_prepare,
    .precompile = rn_cuda_precompile,
    .choose_groups = rn_cuda_choose_groups,
    .prepare_group = rn_cuda_prepare_group,
    .alloc = gpu_alloc,
    .free = gpu_free,
    .ordinal_of = ordinal_of,
    .stream_create = rn_cuda_stream_create,
    .stream_destroy = rn_cuda_stream_destroy,
    .upload = rn_cuda_upload,
    .download = rn_cuda_download,
    .copy = rn_cuda_copy,
    .wait = rn_cuda_wait,
};

void rn_cuda_gpu_init(rn_cuda_gpu *gpu, rn_cuda_backend *backend, int handle) {
    gpu->base.vtable = &gpu_vtable;
    gpu->base.alignment = RN_CUDA_ALIGNMENT;
    gpu->backend = backend;
    gpu->api = &backend->loader.api;
    gpu->config = backend->loader.config;
    gpu->handle = handle;
    rn_mutex_init(&gpu->lock);
    rn_mutex_init(&gpu->graph_lock);
}

void rn_cuda_gpu_release(rn_cuda_gpu *gpu) {
    rn_cuda_setup_stream_release(gpu);
    if (gpu->zero_copy_probe)
        gpu->zero_copy_probe->destroy(gpu->zero_copy_probe);
    rn_cuda_modules_release(gpu);
    rn_free(gpu->route_verdicts.items);
    if (atomic_load(&gpu->context) && !rn_cuda_is_forked()) {
        rn_cuda_lock();
        gpu->api->cuDevicePrimaryCtxRelease_v2(gpu->handle);
        rn_cuda_unlock(RN_OK);
    }
    rn_mutex_destroy(&gpu->graph_lock);
    rn_mutex_destroy(&gpu->lock);
}
