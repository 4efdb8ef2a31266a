/* A CUDA stream: its lifetime, and the wait that finishes its downloads and reports its faults. */
#include "devices/cuda/stream.h"

#include "devices/cuda/graph_cache.h"

/* ---- Lifetime ---- */

rn_status rn_cuda_stream_create(rn_device *device, rn_stream **out) {
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    rn_cuda_stream *stream = rn_zalloc(sizeof *stream);
    *out = NULL;
    if (!stream)
        return rn_out_of_memory();
    stream->base.device = device;
    stream->gpu = gpu;
    rn_status status = rn_cuda_enter(gpu);
    /* A blocking stream is ordered after the legacy stream, on which other libraries such as
     * PyTorch produce the tensors that we are fed. */
    if (!status)
        status = rn_cuda_leave(
            gpu, RN_CUDA_CALL(gpu->api, cuStreamCreate, &stream->handle, RN_CU_STREAM_DEFAULT));
    if (status)
        rn_free(stream);
    else
        *out = &stream->base;
    return status;
}

static void release_on_gpu(rn_cuda_stream *stream) {
    const rn_cuda_api *api = stream->gpu->api;
    api->cuStreamSynchronize(stream->handle);
    rn_cuda_handles_release(stream);
    rn_cuda_staging_release(stream);
    if (stream->capture_handle)
        api->cuStreamDestroy_v2(stream->capture_handle);
    api->cuStreamDestroy_v2(stream->handle);
}

void rn_cuda_stream_destroy(rn_stream *base) {
    rn_cuda_stream *stream = (rn_cuda_stream *)base;
    if (!stream)
        return;
    rn_cuda_graph_sets_release(stream->gpu, &stream->graph_sets);
    if (rn_cuda_enter_to_release(stream->gpu)) {
        release_on_gpu(stream);
        rn_cuda_leave(stream->gpu, RN_OK);
    }
    rn_device_free(base->device, stream->bounce, stream->bounce_bytes);
    rn_device_free(base->device, stream->record, sizeof(rn_fault_record));
    rn_free(stream->chunks.items);
    rn_free(stream->downloads.items);
    rn_free(stream);
}

rn_status rn_cuda_setup_stream(rn_cuda_gpu *gpu, rn_cuda_stream **out) {
    rn_stream *stream = (rn_stream *)gpu->setup;
    if (!stream)
        RN_TRY(rn_cuda_stream_create(&gpu->base, &stream));
    *out = gpu->setup = (rn_cuda_stream *)stream;
    return RN_OK;
}

void rn_cuda_setup_stream_release(rn_cuda_gpu *gpu) {
    rn_cuda_stream_destroy((rn_stream *)gpu->setup);
    gpu->setup = NULL;
}

rn_status rn_cuda_stream_reserve_bounce(rn_cuda_stream *stream, size_t bytes) {
    if (bytes <= stream->bounce_bytes)
        return RN_OK;
    if (stream->bounce)
        RN_CUDA_TRY(stream->gpu->api, cuStreamSynchronize, stream->handle);
    stream->generation++;
    rn_device_free(stream->base.device, stream->bounce, stream->bounce_bytes);
    rn_status status = rn_device_alloc(stream->base.device, bytes, &stream->bounce);
    stream->bounce_bytes = status ? 0 : bytes;
    return status;
}

/* ---- Faults ---- */

rn_status rn_cuda_faults_expect(rn_cuda_stream *stream, bool zero_copy) {
    if (!stream->record)
        RN_TRY(rn_device_alloc(stream->base.device, sizeof(rn_fault_record), &stream->record));
    if (!stream->record_is_clear)
        RN_CUDA_TRY(stream->gpu->api, cuMemsetD8Async, rn_cuda_address(stream->record), 0,
                    sizeof(rn_fault_record), stream->handle);
    stream->follows_kernel &= stream->record_is_clear;
    stream->record_is_clear = true;
    if (zero_copy && !stream->pinned_record) {
        stream->pinned_record = rn_cuda_stage(stream, sizeof(rn_fault_record));
        if (!stream->pinned_record)
            return rn_fail(RN_OUT_OF_MEMORY, "there is no pinned memory for the fault record");
        *stream->pinned_record = (rn_fault_record){0};
    }
    stream->must_download_record |= !zero_copy;
    return RN_OK;
}

rn_status rn_cuda_faults_watch(rn_cuda_stream *stream, const rn_kernel *kernel,
                               rn_buffers *buffers) {
    if (stream->is_capturing)
        buffers->pinned_record = stream->pinned_record;
    else
        RN_TRY(rn_cuda_faults_expect(stream, false));
    buffers->record = stream->record;
    buffers->culprit = kernel;
    return RN_OK;
}

/* ---- Waiting ---- */

static rn_status finish(rn_cuda_stream *stream, rn_fault_record *record) {
    rn_status status = RN_OK;
    if (stream->must_download_record)
        status = rn_cuda_download(&stream->base, record, stream->record, sizeof *record);
    RN_CUDA_TRY(stream->gpu->api, cuStreamSynchronize, stream->handle);
    if (stream->pinned_record && !stream->must_download_record)
        *record = *stream->pinned_record;
    rn_cuda_staging_finish(stream);
    return status;
}

rn_status rn_cuda_wait(rn_stream *base, const rn_kernel **out_culprit) {
    rn_cuda_stream *stream = (rn_cuda_stream *)base;
    rn_fault_record *record = &stream->record_copy;
    *record = (rn_fault_record){0};
    rn_status status = rn_cuda_enter(stream->gpu);
    if (!status)
        status = rn_cuda_leave(stream->gpu, finish(stream, record));
    /* The driver does not say which launch failed, so we know only if there was just one. */
    if (status && stream->launches == 1)
        *out_culprit = stream->last_launched;
    if (!status && record->fault) {
        *out_culprit = record->culprit;
        status = rn_fault_status((rn_fault)record->fault, record->index, record->length);
    }
    if (status)
        stream->record_is_clear = false;
    stream->must_download_record = false;
    stream->pinned_record = NULL;
    stream->downloads.count = 0;
    stream->launches = 0;
    stream->follows_kernel = false;
    stream->waits++;
    return status;
}
