/* Calls into NVIDIA's libraries, with failures that name the call and the error. */
#ifndef RN_DEVICES_CUDA_LOADER_CALL_H
#define RN_DEVICES_CUDA_LOADER_CALL_H

#include "base/status.h"
#include "devices/cuda/loader/api.h"

/* An expression of type rn_status. */
#define RN_CUDA_CALL(api, function, ...) \
    rn_cuda_status(api, #function, (api)->function(__VA_ARGS__))
#define RN_CUDA_TRY(api, function, ...) RN_TRY(RN_CUDA_CALL(api, function, __VA_ARGS__))

/* Sets a message such as "cuInit failed with CUDA_ERROR_NO_DEVICE (100)", and says whether the
 * error is a lack of memory. The prefix of `function` tells which library the result is from. */
bool rn_cuda_set_error(const rn_cuda_api *api, const char *function, rn_cu_result result);

static inline rn_status rn_cuda_status(const rn_cuda_api *api, const char *function,
                                       rn_cu_result result) {
    if (result == 0)
        return RN_OK;
    return rn_cuda_set_error(api, function, result) ? RN_OUT_OF_MEMORY : RN_DEVICE_ERROR;
}

/* The runtime holds device memory as pointers, and the driver as integers. */
static inline rn_cu_address rn_cuda_address(const void *memory) {
    return (uintptr_t)memory;
}

#endif
