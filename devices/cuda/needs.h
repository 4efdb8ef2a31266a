/* Which libraries a kernel needs on a GPU. Simulated GPUs go by the same answer. */
#ifndef RN_DEVICES_CUDA_NEEDS_H
#define RN_DEVICES_CUDA_NEEDS_H

#include "devices/cuda/loader/install.h"
#include "ops/kernel.h"

typedef struct rn_cuda_needs {
    rn_cuda_part runner;
    rn_cuda_part helper; /* RN_DRIVER if it takes no second library */
    const char *refusal; /* why no library would do, or NULL */
} rn_cuda_needs;

/* Opens nothing. `capability` is the GPU's compute capability. */
rn_cuda_needs rn_cuda_needs_of(int capability, const rn_kernel_desc *desc);

#endif
