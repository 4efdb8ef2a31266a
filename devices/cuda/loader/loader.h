/* Opens a session's CUDA libraries lazily, choosing versions that suit the driver and each other.
 */
#ifndef RN_DEVICES_CUDA_LOADER_LOADER_H
#define RN_DEVICES_CUDA_LOADER_LOADER_H

#include "devices/backend.h"
#include "devices/cuda/loader/call.h"
#include "devices/cuda/loader/install.h"
#include "devices/library.h"

/* Initialise it as {.config = config}. */
typedef struct rn_cuda_loader {
    const rn_device_config *config;
    /* Tries a library whose symbols are bound, before it is accepted. May be NULL. */
    rn_status (*check)(void *context, rn_cuda_component component);
    void *context;
    int oldest_capability; /* among the GPUs to be served; 0 if there are none */

    rn_cuda_api api;
    rn_library libraries[RN_CUDA_COMPONENTS];
    int min_capability[RN_CUDA_COMPONENTS]; /* that each open library runs on */
    int driver_version;                     /* 12040 for CUDA 12.4; 0 with no driver */
    bool has_graphs, has_cublas_workspace;  /* whether those optional symbols are bound */
    bool has_graphs_12, has_overlap;        /* likewise */
    int lt_version;                         /* 1204 for cuBLASLt 12.4; 0 without it */
    bool started;                           /* whether cuInit found a GPU */
    int toolkit; /* the major version of the first library opened, or 0 */
} rn_cuda_loader;

/* Opens a library on the first call, and returns whether it is open. Open the driver first. */
bool rn_cuda_loader_open(rn_cuda_loader *loader, rn_cuda_component component);
void rn_cuda_loader_release(rn_cuda_loader *loader);
/* Says where the loader looks for that library. */
rn_search rn_cuda_search(const rn_device_config *config, rn_cuda_component component);

/* Fails in a process that was forked from one that had started CUDA, where any call may hang. */
rn_status rn_cuda_require_own_process(void);
bool rn_cuda_is_forked(void);

#endif
