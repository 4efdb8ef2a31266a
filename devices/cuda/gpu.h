/* One GPU of a session: its context, its memory, and the libraries that work on it. */
#ifndef RN_DEVICES_CUDA_GPU_H
#define RN_DEVICES_CUDA_GPU_H

#include "base/platform/thread.h"
#include "devices/cuda/loader/loader.h"
#include "devices/cuda/routes/route.h"

typedef struct rn_cuda_gpu rn_cuda_gpu;
typedef struct rn_cuda_stream rn_cuda_stream;

typedef struct rn_cuda_backend {
    rn_backend base;
    rn_cuda_loader loader;
    int first_to_check; /* the GPU that asked for the library being opened */
    rn_arena arena;     /* for names and reasons */
} rn_cuda_backend;

/* The fast paths that must pass a known-answer check before they are used. */
typedef enum rn_cuda_fast_path {
    RN_CUDA_REPLAY,
    RN_CUDA_ZERO_COPY, /* kernels that read and write pinned host memory */
    RN_CUDA_PHILOX,
    RN_CUDA_OVERLAP, /* programmatic dependent launch */
    RN_CUDA_FAST_PATHS
} rn_cuda_fast_path;

typedef enum rn_cuda_verdict {
    RN_CUDA_UNCHECKED,
    RN_CUDA_BEING_CHECKED,
    RN_CUDA_PASSED,
    RN_CUDA_FAILED
} rn_cuda_verdict;

typedef struct rn_cuda_route_verdict {
    const rn_cuda_route_check *check;
    bool passed;
} rn_cuda_route_verdict;

struct rn_cuda_gpu {
    rn_device base;
    rn_cuda_backend *backend;
    const rn_cuda_api *api;
    const rn_device_config *config;
    rn_cuda_card card;
    int handle; /* the driver's */

    rn_mutex lock;                    /* for making the context */
    _Atomic(rn_cu_context *) context; /* NULL until first needed, as it costs time and memory */
    rn_mutex graph_lock;              /* for the lists in graph_cache.h */
    atomic_int verdicts[RN_CUDA_FAST_PATHS];
    rn_kernel *zero_copy_probe; /* made with the first sequence that will need it for a check */

    /* The rest is used only by `supports` and `prepare`, which are called one at a time. */
    rn_cuda_stream *setup;
    rn_map modules;        /* by fingerprint */
    bool checking;         /* while a known-answer check prepares a kernel, which is not dumped */
    bool checking_library; /* then the kernel is not cached either, as NVRTC itself is on trial */
    RN_LIST(rn_cuda_route_verdict) route_verdicts;
    bool checked[RN_CUDA_COMPONENTS];
    const char *refusals[RN_CUDA_COMPONENTS]; /* NULL for a checked library that works here */
};

/* `gpu` must be zeroed. */
void rn_cuda_gpu_init(rn_cuda_gpu *gpu, rn_cuda_backend *backend, int handle);
void rn_cuda_gpu_release(rn_cuda_gpu *gpu);

/* Makes the GPU's primary context current, until rn_cuda_leave restores the caller's. */
rn_status rn_cuda_enter(rn_cuda_gpu *gpu);
/* The same for cleanup code, so it leaves the thread's error message alone. On false, nothing on
 * the GPU can or needs to be released. */
bool rn_cuda_enter_to_release(rn_cuda_gpu *gpu);
/* Returns `status`, so that it can wrap the call that it follows. */
rn_status rn_cuda_leave(rn_cuda_gpu *gpu, rn_status status);

/* Allocates outside the session's limit, and may use the headroom that is kept for the libraries.
 * The GPU's context must be current. The vtable's `free` releases it. */
rn_status rn_cuda_malloc(const rn_cuda_gpu *gpu, size_t bytes, void **out);

/* Copies a string into memory that lives as long as the backend. Never returns NULL. */
const char *rn_cuda_keep(rn_cuda_backend *backend, const char *text);
/* Says why a library is not open: "cuDNN is missing: ...". */
const char *rn_cuda_absence(rn_cuda_backend *backend, rn_cuda_component component);

#endif
