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

/* A download that the next wait brings from staging to its owner. */
typedef struct rn_cuda_delivery {
    void *host;
    const void *staged;
    size_t bytes;
} rn_cuda_delivery;

struct rn_cuda_stream {
    rn_stream base;
    rn_cuda_gpu *gpu;
    rn_cu_stream *handle;
    RN_LIST(rn_cuda_chunk) chunks;
    RN_LIST(rn_cuda_delivery) deliveries;
    size_t launches; /* since the last wait */
    const rn_kernel *last_launched;

    /* Each is made by the first launch that needs it. */
    rn_cublas_handle *cublas;
    rn_cudnn_handle *cudnn;
    rn_curand_generator *curand;
    void *spare;
    size_t spare_bytes;

    void *record; /* an rn_fault_record on the GPU */
    rn_fault_record record_copy;
    bool record_is_clear;
    RN_LIST(const rn_kernel *) suspects; /* the kernels since the last wait that can fault */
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

/* ---- For launches, which have entered the GPU ---- */

rn_status rn_cuda_stream_copy(rn_cuda_stream *stream, void *to, const void *from, size_t bytes);
/* Makes stream->cudnn if there is none yet. */
rn_status rn_cuda_stream_open_cudnn(rn_cuda_stream *stream);
/* Makes stream->spare at least that large. */
rn_status rn_cuda_stream_reserve_spare(rn_cuda_stream *stream, size_t bytes);
/* Tells a kernel that can fault where to report, and has the next wait look there. */
rn_status rn_cuda_stream_watch(rn_cuda_stream *stream, const rn_kernel *kernel,
                               rn_buffers *buffers);

#endif
