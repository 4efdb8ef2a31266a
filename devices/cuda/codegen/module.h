/* Brings generated source onto a GPU, from memory, from disk or from NVRTC, and launches it. */
#ifndef RN_DEVICES_CUDA_CODEGEN_MODULE_H
#define RN_DEVICES_CUDA_CODEGEN_MODULE_H

#include "devices/cuda/engine.h"

/* Generates a kernel and finds its functions, with the GPU's context current. The source is
 * dropped. */
rn_status rn_cuda_jit_load(rn_cuda_jit *jit, rn_cuda_gpu *gpu, const rn_kernel_desc *desc);
/* `kernel` is blamed for a fault. */
rn_status rn_cuda_jit_run(const rn_cuda_jit *jit, const rn_cuda_kernel *kernel,
                          rn_cuda_stream *stream, void *const *operands, void *scratch);
/* Modules stay loaded until their GPU is released. */
void rn_cuda_modules_release(rn_cuda_gpu *gpu);

#endif
