/* Opens a session's CUDA libraries, each on first need, as a set that suits the driver. */
#ifndef RN_DEVICES_CUDA_LOADER_LOADER_H
#define RN_DEVICES_CUDA_LOADER_LOADER_H

#include "devices/backend.h"
#include "devices/cuda/loader/call.h"
#include "devices/cuda/loader/install.h"
#include "devices/library.h"

/* Start it as {.config = config}. */
typedef struct rn_cuda_loader {
    const rn_device_config *config;
    /* Tries a library whose symbols are bound, before it is accepted. May be NULL. */
    rn_status (*check)(void *context, rn_cuda_part part);
    void *context;
    int oldest_capability; /* among the GPUs to be served; 0 if there are none */

    rn_cuda_api api;
    rn_library libraries[RN_CUDA_PARTS];
    int least_capability[RN_CUDA_PARTS]; /* that each open library runs on */
    int driver_version;                  /* 12040 for CUDA 12.4; 0 with no driver */
    bool started;                        /* whether cuInit found a GPU */
    int toolkit;                         /* the major version of the first library opened, or 0 */
} rn_cuda_loader;

/* Whether the library is open. Only the first call for each does work. Open the driver first. */
bool rn_cuda_loader_open(rn_cuda_loader *loader, rn_cuda_part part);
void rn_cuda_loader_release(rn_cuda_loader *loader);
/* Where it looks for that library. */
rn_search rn_cuda_search(const rn_device_config *config, rn_cuda_part part);

/* Fails in a process that was forked from one that had started CUDA, where any call may hang. */
rn_status rn_cuda_require_own_process(void);
bool rn_cuda_is_forked(void);

#endif
