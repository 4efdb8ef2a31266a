/* Streams: copies through pinned memory, and the wait that delivers downloads and faults. */
#include "devices/cuda/stream.h"

#include <string.h>

/* Pinned memory is scarce, and a copy so large as to pass the limit gains little from it. */
enum { LEAST_CHUNK = 256 << 10, STAGING_LIMIT = 64 << 20 };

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
    /* A default stream follows the legacy stream, where other libraries make the tensors we get. */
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
    if (stream->cublas)
        api->cublasDestroy_v2(stream->cublas);
    if (stream->cudnn)
        api->cudnnDestroy(stream->cudnn);
    if (stream->curand)
        api->curandDestroyGenerator(stream->curand);
    for (size_t i = 0; i < stream->chunks.count; i++)
        api->cuMemFreeHost(stream->chunks.items[i].memory);
    api->cuStreamDestroy_v2(stream->handle);
}

void rn_cuda_stream_destroy(rn_stream *base) {
    rn_cuda_stream *stream = (rn_cuda_stream *)base;
    if (!stream)
        return;
    if (rn_cuda_enter_to_release(stream->gpu)) {
        release_on_gpu(stream);
        rn_cuda_leave(stream->gpu, RN_OK);
    }
    rn_device_free(base->device, stream->spare, stream->spare_bytes);
    rn_device_free(base->device, stream->record, sizeof(rn_fault_record));
    rn_free(stream->chunks.items);
    rn_free(stream->deliveries.items);
    rn_free(stream->suspects.items);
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

rn_status rn_cuda_stream_open_cudnn(rn_cuda_stream *stream) {
    const rn_cuda_api *api = stream->gpu->api;
    rn_cudnn_handle *handle;
    if (stream->cudnn)
        return RN_OK;
    RN_CUDA_TRY(api, cudnnCreate, &handle);
    rn_status status = RN_CUDA_CALL(api, cudnnSetStream, handle, stream->handle);
    if (status)
        api->cudnnDestroy(handle);
    else
        stream->cudnn = handle;
    return status;
}

/* ---- Copies ---- */

/* Makes room under the limit, if it can, by dropping idle chunks, which have proved too small. */
static bool make_room(rn_cuda_stream *stream, size_t size) {
    size_t total = 0, busy = 0, kept = 0;
    for (size_t i = 0; i < stream->chunks.count; i++) {
        total += stream->chunks.items[i].size;
        if (stream->chunks.items[i].used)
            busy += stream->chunks.items[i].size;
    }
    if (size <= STAGING_LIMIT - total)
        return true;
    if (size > STAGING_LIMIT - busy)
        return false;
    for (size_t i = 0; i < stream->chunks.count; i++) {
        rn_cuda_chunk chunk = stream->chunks.items[i];
        if (chunk.used)
            stream->chunks.items[kept++] = chunk;
        else
            stream->gpu->api->cuMemFreeHost(chunk.memory);
    }
    stream->chunks.count = kept;
    return true;
}

static rn_cuda_chunk *chunk_with_room(rn_cuda_stream *stream, size_t bytes) {
    for (size_t i = 0; i < stream->chunks.count; i++) {
        rn_cuda_chunk *chunk = &stream->chunks.items[i];
        if (bytes <= chunk->size - chunk->used)
            return chunk;
    }
    const rn_cuda_api *api = stream->gpu->api;
    size_t size = RN_MAX(bytes, LEAST_CHUNK);
    void *memory;
    if (!make_room(stream, size) || api->cuMemHostAlloc(&memory, size, 0) != 0)
        return NULL;
    if (RN_PUSH(stream->chunks, (rn_cuda_chunk){memory, size, 0}) == RN_OK)
        return &stream->chunks.items[stream->chunks.count - 1];
    api->cuMemFreeHost(memory);
    return NULL;
}

/* Pinned memory that is the caller's until the next wait, or NULL if there is no more. */
static void *stage(rn_cuda_stream *stream, size_t bytes) {
    bytes = rn_align_up(bytes, RN_ALIGNMENT);
    rn_cuda_chunk *chunk = chunk_with_room(stream, bytes);
    if (!chunk)
        return NULL;
    chunk->used += bytes;
    return chunk->memory + chunk->used - bytes;
}

static rn_status upload(rn_cuda_stream *stream, void *to, const void *host, size_t bytes) {
    const rn_cuda_api *api = stream->gpu->api;
    void *staged = stage(stream, bytes);
    if (staged)
        host = memcpy(staged, host, bytes);
    RN_CUDA_TRY(api, cuMemcpyHtoDAsync_v2, rn_cuda_address(to), host, bytes, stream->handle);
    /* If the caller's memory happens to be pinned, the copy has not even started to read it. */
    return staged ? RN_OK : RN_CUDA_CALL(api, cuStreamSynchronize, stream->handle);
}

static rn_status download(rn_cuda_stream *stream, void *host, const void *from, size_t bytes) {
    void *staged = stage(stream, bytes);
    RN_CUDA_TRY(stream->gpu->api, cuMemcpyDtoHAsync_v2, staged ? staged : host,
                rn_cuda_address(from), bytes, stream->handle);
    if (!staged)
        return RN_OK;
    return RN_PUSH(stream->deliveries, (rn_cuda_delivery){host, staged, bytes});
}

rn_status rn_cuda_stream_copy(rn_cuda_stream *stream, void *to, const void *from, size_t bytes) {
    if (to == from)
        return RN_OK;
    return RN_CUDA_CALL(stream->gpu->api, cuMemcpyDtoDAsync_v2, rn_cuda_address(to),
                        rn_cuda_address(from), bytes, stream->handle);
}

rn_status rn_cuda_upload(rn_stream *base, void *to, const void *host, size_t bytes) {
    rn_cuda_stream *stream = (rn_cuda_stream *)base;
    RN_TRY(rn_cuda_enter(stream->gpu));
    return rn_cuda_leave(stream->gpu, upload(stream, to, host, bytes));
}

rn_status rn_cuda_download(rn_stream *base, void *host, const void *from, size_t bytes) {
    rn_cuda_stream *stream = (rn_cuda_stream *)base;
    RN_TRY(rn_cuda_enter(stream->gpu));
    return rn_cuda_leave(stream->gpu, download(stream, host, from, bytes));
}

rn_status rn_cuda_copy(rn_stream *base, void *to, const void *from, size_t bytes) {
    rn_cuda_stream *stream = (rn_cuda_stream *)base;
    RN_TRY(rn_cuda_enter(stream->gpu));
    return rn_cuda_leave(stream->gpu, rn_cuda_stream_copy(stream, to, from, bytes));
}

rn_status rn_cuda_stream_reserve_spare(rn_cuda_stream *stream, size_t bytes) {
    if (bytes <= stream->spare_bytes)
        return RN_OK;
    if (stream->spare)
        RN_CUDA_TRY(stream->gpu->api, cuStreamSynchronize, stream->handle);
    rn_device_free(stream->base.device, stream->spare, stream->spare_bytes);
    rn_status status = rn_device_alloc(stream->base.device, bytes, &stream->spare);
    stream->spare_bytes = status ? 0 : bytes;
    return status;
}

/* ---- Faults and waiting ---- */

rn_status rn_cuda_stream_watch(rn_cuda_stream *stream, const rn_kernel *kernel,
                               rn_buffers *buffers) {
    if (!stream->record)
        RN_TRY(rn_device_alloc(stream->base.device, sizeof(rn_fault_record), &stream->record));
    if (!stream->record_is_clear)
        RN_CUDA_TRY(stream->gpu->api, cuMemsetD8Async, rn_cuda_address(stream->record), 0,
                    sizeof(rn_fault_record), stream->handle);
    stream->record_is_clear = true;
    buffers->record = stream->record;
    buffers->culprit = (unsigned)stream->suspects.count;
    return RN_PUSH(stream->suspects, kernel);
}

static rn_status finish(rn_cuda_stream *stream, rn_fault_record *record) {
    rn_status status = RN_OK;
    if (stream->suspects.count)
        status = download(stream, record, stream->record, sizeof *record);
    RN_CUDA_TRY(stream->gpu->api, cuStreamSynchronize, stream->handle);
    for (size_t i = 0; i < stream->deliveries.count; i++) {
        const rn_cuda_delivery *delivery = &stream->deliveries.items[i];
        memcpy(delivery->host, delivery->staged, delivery->bytes);
    }
    for (size_t i = 0; i < stream->chunks.count; i++)
        stream->chunks.items[i].used = 0;
    return status;
}

rn_status rn_cuda_wait(rn_stream *base, const rn_kernel **out_culprit) {
    rn_cuda_stream *stream = (rn_cuda_stream *)base;
    rn_fault_record *record = &stream->record_copy;
    rn_status status = rn_cuda_enter(stream->gpu);
    if (!status)
        status = rn_cuda_leave(stream->gpu, finish(stream, record));
    /* The driver does not say which launch failed. */
    if (status && stream->launches == 1)
        *out_culprit = stream->last_launched;
    if (!status && stream->suspects.count && record->fault) {
        if (record->culprit < stream->suspects.count)
            *out_culprit = stream->suspects.items[record->culprit];
        status = rn_fault_status((rn_fault)record->fault, record->index, record->length);
    }
    if (status)
        stream->record_is_clear = false;
    stream->deliveries.count = stream->suspects.count = stream->launches = 0;
    return status;
}
