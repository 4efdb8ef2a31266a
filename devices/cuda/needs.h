/* Which libraries a kernel needs on a GPU. Simulated GPUs use the same answer. */
#ifndef RN_DEVICES_CUDA_NEEDS_H
#define RN_DEVICES_CUDA_NEEDS_H

#include "devices/cuda/loader/install.h"
#include "ops/kernel.h"

typedef struct rn_cuda_needs {
    rn_cuda_component runner; /* the library that does the work */
    rn_cuda_component helper; /* a second one that it cannot do without, or else RN_DRIVER */
    bool uses_jit;            /* whether it has generated code where NVRTC is available */
    const char *refusal;      /* why no GPU can run it, or NULL */
} rn_cuda_needs;

/* Opens no library. `capability` is the GPU's compute capability. */
rn_cuda_needs rn_cuda_needs_of(int capability, const rn_kernel_desc *desc);

#endif
