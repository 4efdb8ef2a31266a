/* A CUDA stream, with what work on it needs: pinned staging, library handles, a fault record. */
#ifndef RN_DEVICES_CUDA_STREAM_H
#define RN_DEVICES_CUDA_STREAM_H

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/params.h"

/* Pinned host memory, handed out in order and taken back at each wait. */
typedef struct rn_cuda_chunk {
    char *memory;
    size_t size, used;
} rn_cuda_chunk;

/* A download that the next wait copies from pinned memory to the caller's. */
typedef struct rn_cuda_pending_download {
    void *host;
    const void *staged;
    size_t bytes;
} rn_cuda_pending_download;

typedef struct rn_cuda_graph_set rn_cuda_graph_set; /* in graph_cache.h */
typedef RN_LIST(rn_cuda_graph_set *) rn_cuda_graph_sets;

struct rn_cuda_stream {
    rn_stream base;
    rn_cuda_gpu *gpu;
    rn_cu_stream *handle; /* where work goes: during a capture, this is capture_handle */
    RN_LIST(rn_cuda_chunk) chunks;
    RN_LIST(rn_cuda_pending_download) downloads;
    size_t launches; /* of kernels, since the last wait */
    const rn_kernel *last_launched;
    /* Nothing but kernels has been queued since one of ours, so the next may overlap the last. */
    bool follows_kernel;
    bool is_checking_overlap;

    /* Each of these is made by the first launch that needs it. */
    rn_cublas_handle *cublas;
    rn_lt_handle *cublas_lt;
    rn_cudnn_handle *cudnn;
    rn_curand_generator *curand;
    rn_cu_stream *cublas_stream, *cudnn_stream; /* what those two are set to, or NULL */
    void *cublas_workspace;
    size_t cublas_workspace_bytes;
    void *bounce; /* an aligned buffer for operands that are not aligned */
    size_t bounce_bytes;

    /* Kernels write the first fault to `record`, and the next wait reports it. */
    void *record;                   /* an rn_fault_record on the GPU */
    rn_fault_record *pinned_record; /* a second one for graphs, staged until the wait; or NULL */
    rn_fault_record record_copy;    /* where the wait puts it */
    bool record_is_clear, must_download_record;

    rn_cu_stream *capture_handle; /* a non-blocking stream, made by the first capture */
    bool is_capturing;
    rn_cuda_graph_sets graph_sets;
    uint64_t sequence_launches, graph_launches, waits; /* ever */
    /* Goes up whenever the stream frees memory of its own, which its graphs may refer to. */
    uint64_t generation;
};

/* As in rn_device_vtable. */
rn_status rn_cuda_stream_create(rn_device *device, rn_stream **out);
void rn_cuda_stream_destroy(rn_stream *base);
rn_status rn_cuda_upload(rn_stream *base, void *to, const void *host, size_t bytes);
rn_status rn_cuda_download(rn_stream *base, void *host, const void *from, size_t bytes);
rn_status rn_cuda_copy(rn_stream *base, void *to, const void *from, size_t bytes);
rn_status rn_cuda_wait(rn_stream *base, const rn_kernel **out_culprit);

/* The GPU's own stream, for preparing kernels. */
rn_status rn_cuda_setup_stream(rn_cuda_gpu *gpu, rn_cuda_stream **out);
void rn_cuda_setup_stream_release(rn_cuda_gpu *gpu);

/* The functions below need the GPU's context to be current. */

/* ---- stream.c ---- */

/* Makes stream->bounce at least that large. */
rn_status rn_cuda_stream_reserve_bounce(rn_cuda_stream *stream, size_t bytes);
/* Readies the fault record, and has the next wait read it. With `zero_copy` it stages
 * stream->pinned_record, so that the wait needs no download. */
rn_status rn_cuda_faults_expect(rn_cuda_stream *stream, bool zero_copy);
/* Tells a kernel that can fault where to report. Outside a capture, this expects faults too. */
rn_status rn_cuda_faults_watch(rn_cuda_stream *stream, const rn_kernel *kernel,
                               rn_buffers *buffers);

/* ---- staging.c ---- */

/* Returns pinned memory that is the caller's until the next wait, or NULL if there is no more. */
void *rn_cuda_stage(rn_cuda_stream *stream, size_t bytes);
/* Once the stream is idle, completes its pending downloads and takes its pinned memory back. */
void rn_cuda_staging_finish(rn_cuda_stream *stream);
void rn_cuda_staging_release(rn_cuda_stream *stream);
/* Copies within the GPU. It does nothing if the two addresses are the same. */
rn_status rn_cuda_stream_copy(rn_cuda_stream *stream, void *to, const void *from, size_t bytes);

/* ---- pieces.c ---- */

/* Copies `bytes` of host memory to `staged`, and starts the upload of each piece of it as soon as
 * that is there. */
rn_status rn_cuda_upload_in_pieces(const rn_cuda_stream *stream, void *to, void *staged,
                                   const void *host, size_t bytes);
/* As memcpy, but with several threads for a large copy. */
void rn_cuda_copy_on_host(const rn_cuda_stream *stream, void *to, const void *from, size_t bytes);

/* ---- libraries/handles.c ---- */

/* Each creates the library's handle if there is none, and sets it to stream->handle. */
rn_status rn_cuda_use_cublas(rn_cuda_stream *stream);
rn_status rn_cuda_use_cudnn(rn_cuda_stream *stream);
rn_status rn_cuda_use_curand(rn_cuda_stream *stream);
/* This handle has no stream: each call names one. */
rn_status rn_cuda_use_cublas_lt(rn_cuda_stream *stream);
void rn_cuda_handles_release(rn_cuda_stream *stream);

#endif
