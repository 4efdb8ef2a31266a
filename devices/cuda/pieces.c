/* Staging a large copy in pieces, on several threads. One thread copies memory at a fifth of the
 * bus's speed. On an H100, 256 MiB take 29 ms to upload when staged whole, and 10 ms when 8 threads
 * each send a piece as soon as they have staged it. */
#include <string.h>

#include "base/platform/system.h"
#include "devices/cuda/stream.h"

/* As measured there: 4 threads are best for 16 MiB, 8 for 256 MiB, and one for 1 MiB. */
enum { PIECE = 512 << 10, BYTES_PER_THREAD = 4 << 20, MAX_THREADS = 8 };

typedef struct copying {
    const rn_cuda_stream *stream;
    char *to, *to_gpu; /* the second is NULL if nothing is uploaded */
    const char *from;
    size_t bytes;
    atomic_size_t next;
    atomic_uint failure; /* the driver's result */
} copying;

static void copy_pieces(copying *c) {
    const rn_cuda_api *api = c->stream->gpu->api;
    for (size_t at; !c->failure && (at = atomic_fetch_add(&c->next, PIECE)) < c->bytes;) {
        size_t bytes = RN_MIN(c->bytes - at, PIECE);
        memcpy(c->to + at, c->from + at, bytes);
        rn_cu_result result = c->to_gpu
                                  ? api->cuMemcpyHtoDAsync_v2(rn_cuda_address(c->to_gpu + at),
                                                              c->to + at, bytes, c->stream->handle)
                                  : 0;
        if (result)
            c->failure = result;
    }
}

static void help(void *context) {
    copying *c = context;
    if (rn_cuda_enter(c->stream->gpu) != RN_OK)
        return;
    copy_pieces(c);
    rn_cuda_leave(c->stream->gpu, RN_OK);
}

/* Threads take the pieces as they come, so it does no harm if some cannot start. */
static void copy(copying *c) {
    size_t wanted = RN_MIN(c->bytes / BYTES_PER_THREAD, MAX_THREADS);
    if (wanted > 1) {
        int allowed = c->stream->gpu->config->threads;
        wanted = RN_MIN(wanted, (size_t)(allowed ? allowed : rn_system_processors()));
    }
    rn_thread helpers[MAX_THREADS];
    size_t count = 0;
    while (count + 1 < wanted && rn_thread_start(&helpers[count], help, c) == RN_OK)
        count++;
    copy_pieces(c);
    while (count)
        rn_thread_join(&helpers[--count]);
}

rn_status rn_cuda_upload_in_pieces(const rn_cuda_stream *stream, void *to, void *staged,
                                   const void *host, size_t bytes) {
    copying c = {.stream = stream, .to = staged, .to_gpu = to, .from = host, .bytes = bytes};
    copy(&c);
    return rn_cuda_status(stream->gpu->api, "cuMemcpyHtoDAsync_v2", c.failure);
}

void rn_cuda_copy_on_host(const rn_cuda_stream *stream, void *to, const void *from, size_t bytes) {
    copy(&(copying){.stream = stream, .to = to, .from = from, .bytes = bytes});
}
