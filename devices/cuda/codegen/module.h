/* Loads generated source onto a GPU as a module, and launches its functions. */
#ifndef RN_DEVICES_CUDA_CODEGEN_MODULE_H
#define RN_DEVICES_CUDA_CODEGEN_MODULE_H

#include "devices/cuda/engine.h"

/* Fills kernel->jit: generates the source, finds or compiles its module, and drops the source.
 * The GPU's context must be current. */
rn_status rn_cuda_jit_load(rn_cuda_kernel *kernel);
/* Starts all of kernel->jit's launches in turn. There are none if it was not loaded. */
rn_status rn_cuda_jit_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                          void *const *operands, void *scratch);
/* Starts one launch of a kernel that cannot fault and has no scratch. */
rn_status rn_cuda_jit_launch(const rn_cuda_launch *launch, rn_cuda_stream *stream,
                             void *const *operands);
/* Modules stay loaded until their GPU is released. */
void rn_cuda_modules_release(rn_cuda_gpu *gpu);

#endif
