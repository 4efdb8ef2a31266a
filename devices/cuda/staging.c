/* Uploads and downloads, staged through pinned host memory that a bump allocator hands out.
 *
 * A copy is asynchronous only from or to pinned memory. Each wait resets the allocator, so runs
 * that make the same copies get the same addresses, which is what lets a CUDA graph use them too.
 */
#include "devices/cuda/lock.h"
#include "devices/cuda/stream.h"

/* Pinned memory is scarce, so an upload that would pass the limit goes through a window of it. */
enum { MIN_CHUNK = 256 << 10, STAGING_LIMIT = 64 << 20, WINDOW = STAGING_LIMIT / 2 };
/* The driver stages a download to ordinary memory in pieces of its own. On an H100 that takes 14.6
 * ms for 256 MiB, where staging it whole takes 30. */
enum { MAX_STAGED_DOWNLOAD = 16 << 20 };

/* ---- Pinned memory ---- */

static rn_status alloc_pinned(const rn_cuda_stream *stream, size_t bytes, void **out) {
    rn_cuda_lock();
    return rn_cuda_unlock(RN_CUDA_CALL(stream->gpu->api, cuMemHostAlloc, out, bytes, 0));
}

static void free_pinned(rn_cuda_stream *stream, void *memory) {
    stream->generation++;
    rn_cuda_lock();
    stream->gpu->api->cuMemFreeHost(memory);
    rn_cuda_unlock(RN_OK);
}

/* Makes room under the limit, if it can, by freeing the unused chunks, which are all too small. */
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
            free_pinned(stream, chunk.memory);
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
    size_t size = RN_MAX(bytes, MIN_CHUNK);
    void *memory;
    if (!make_room(stream, size) || alloc_pinned(stream, size, &memory))
        return NULL;
    if (RN_PUSH(stream->chunks, (rn_cuda_chunk){memory, size, 0}) == RN_OK)
        return &stream->chunks.items[stream->chunks.count - 1];
    free_pinned(stream, memory);
    return NULL;
}

void *rn_cuda_stage(rn_cuda_stream *stream, size_t bytes) {
    bytes = rn_align_up(bytes, RN_ALIGNMENT);
    rn_cuda_chunk *chunk = chunk_with_room(stream, bytes);
    if (!chunk)
        return NULL;
    chunk->used += bytes;
    return chunk->memory + chunk->used - bytes;
}

void rn_cuda_staging_finish(rn_cuda_stream *stream) {
    for (size_t i = 0; i < stream->downloads.count; i++) {
        const rn_cuda_pending_download *download = &stream->downloads.items[i];
        rn_cuda_copy_on_host(stream, download->host, download->staged, download->bytes);
    }
    for (size_t i = 0; i < stream->chunks.count; i++)
        stream->chunks.items[i].used = 0;
}

void rn_cuda_staging_release(rn_cuda_stream *stream) {
    for (size_t i = 0; i < stream->chunks.count; i++)
        free_pinned(stream, stream->chunks.items[i].memory);
}

/* ---- Copies ---- */

static rn_status start_upload(const rn_cuda_stream *stream, void *to, const void *host,
                              size_t bytes) {
    return RN_CUDA_CALL(stream->gpu->api, cuMemcpyHtoDAsync_v2, rn_cuda_address(to), host, bytes,
                        stream->handle);
}

static rn_status start_download(const rn_cuda_stream *stream, void *host, const void *from,
                                size_t bytes) {
    return RN_CUDA_CALL(stream->gpu->api, cuMemcpyDtoHAsync_v2, host, rn_cuda_address(from), bytes,
                        stream->handle);
}

/* The window is used again once the stream has caught up, which takes little time, since the bus is
 * faster than the host's copying. */
static rn_status upload_through(rn_cuda_stream *stream, char *to, const char *host, size_t bytes,
                                void *window) {
    for (size_t done = 0; done < bytes; done += WINDOW) {
        if (done)
            RN_CUDA_TRY(stream->gpu->api, cuStreamSynchronize, stream->handle);
        RN_TRY(rn_cuda_upload_in_pieces(stream, to + done, window, host + done,
                                        RN_MIN(bytes - done, WINDOW)));
    }
    return RN_OK;
}

/* During a capture the host's side has been staged already. If the GPU's side is that same memory,
 * the kernels use it where it is and there is nothing to copy. */
static rn_status upload(rn_cuda_stream *stream, void *to, const void *host, size_t bytes) {
    stream->follows_kernel &= to == host;
    if (stream->is_capturing)
        return to == host ? RN_OK : start_upload(stream, to, host, bytes);
    void *staged = rn_cuda_stage(stream, bytes);
    if (staged)
        return rn_cuda_upload_in_pieces(stream, to, staged, host, bytes);
    staged = bytes > WINDOW ? rn_cuda_stage(stream, WINDOW) : NULL;
    if (staged)
        return upload_through(stream, to, host, bytes, staged);
    RN_TRY(start_upload(stream, to, host, bytes));
    /* If the caller's memory happens to be pinned, the copy has not even started to read it. */
    return RN_CUDA_CALL(stream->gpu->api, cuStreamSynchronize, stream->handle);
}

static rn_status download(rn_cuda_stream *stream, void *host, const void *from, size_t bytes) {
    stream->follows_kernel &= host == from;
    if (stream->is_capturing)
        return host == from ? RN_OK : start_download(stream, host, from, bytes);
    void *staged = bytes > MAX_STAGED_DOWNLOAD ? NULL : rn_cuda_stage(stream, bytes);
    if (!staged)
        return start_download(stream, host, from, bytes);
    RN_TRY(start_download(stream, staged, from, bytes));
    return RN_PUSH(stream->downloads, (rn_cuda_pending_download){host, staged, bytes});
}

rn_status rn_cuda_stream_copy(rn_cuda_stream *stream, void *to, const void *from, size_t bytes) {
    if (to == from)
        return RN_OK;
    stream->follows_kernel = false;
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
