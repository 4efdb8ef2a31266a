/* One GPU of a session: its context, its memory, and the libraries that work on it. */
#ifndef RN_DEVICES_CUDA_GPU_H
#define RN_DEVICES_CUDA_GPU_H

#include "base/platform/thread.h"
#include "devices/cuda/loader/loader.h"

typedef struct rn_cuda_gpu rn_cuda_gpu;
typedef struct rn_cuda_stream rn_cuda_stream;

typedef struct rn_cuda_backend {
    rn_backend base;
    rn_cuda_loader loader;
    int first_to_check; /* the GPU whose need is opening a library */
    rn_arena arena;     /* for names and reasons */
} rn_cuda_backend;

struct rn_cuda_gpu {
    rn_device base;
    rn_cuda_backend *backend;
    const rn_cuda_api *api;
    const rn_device_config *config;
    int handle; /* the driver's */

    rn_mutex lock;                    /* for making the context */
    _Atomic(rn_cu_context *) context; /* NULL until first needed, as it costs time and memory */

    /* The rest is used only by `supports` and `prepare`, which are called one at a time. */
    rn_cuda_stream *setup;
    rn_map modules; /* by fingerprint */
    bool checking;  /* a library, so that no cache may stand in for it */
    bool checked[RN_CUDA_PARTS];
    const char *refusals[RN_CUDA_PARTS]; /* NULL for a checked library that works here */
};

/* Takes a zeroed GPU. */
void rn_cuda_gpu_init(rn_cuda_gpu *gpu, rn_cuda_backend *backend, int handle);
void rn_cuda_gpu_release(rn_cuda_gpu *gpu);

/* Makes the GPU's primary context current, until rn_cuda_leave restores the caller's. */
rn_status rn_cuda_enter(rn_cuda_gpu *gpu);
/* The same for code that releases things, which leaves the thread's message alone. On false there
 * is nothing on the GPU that can be released. */
bool rn_cuda_enter_to_release(rn_cuda_gpu *gpu);
/* Passes `status` through. */
rn_status rn_cuda_leave(rn_cuda_gpu *gpu, rn_status status);

/* Opens and checks a library if need be. NULL if it works on this GPU, or else why not. */
const char *rn_cuda_refusal(rn_cuda_gpu *gpu, rn_cuda_part part);
/* The loader's check, whose context is the backend: the library must work on one of its GPUs. */
rn_status rn_cuda_check_library(void *context, rn_cuda_part part);

/* A string that lives as long as the backend. Never NULL. */
const char *rn_cuda_keep(rn_cuda_backend *backend, const char *text);
/* "cuDNN is missing: ...", of a library that is not open. */
const char *rn_cuda_absence(rn_cuda_backend *backend, rn_cuda_part part);

#endif
