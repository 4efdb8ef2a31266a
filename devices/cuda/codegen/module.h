/* Loads generated source onto a GPU as a module, and launches its functions. */
#ifndef RN_DEVICES_CUDA_CODEGEN_MODULE_H
#define RN_DEVICES_CUDA_CODEGEN_MODULE_H

#include "devices/cuda/codegen/compiler.h"
#include "devices/cuda/engine.h"

/* Modules that are to be compiled together. Initialise it as {.gpu = gpu}, and keep that GPU's
 * context current until it is finished. */
typedef struct rn_cuda_batch {
    rn_cuda_gpu *gpu;
    rn_cuda_target target;
    RN_LIST(const struct rn_cuda_missing *) missing;
    RN_LIST(rn_cuda_compilation) compilations; /* for each of those */
    rn_map by_key;
    rn_arena arena;
} rn_cuda_batch;

/* Adds a copy of the source, unless its module is loaded already or is in the cache on disk. */
rn_status rn_cuda_batch_add(rn_cuda_batch *batch, const rn_cuda_jit *jit, rn_fingerprint *out_key);
/* Compiles and loads the batch unless `status` is a failure, and releases it in any case. */
rn_status rn_cuda_batch_finish(rn_cuda_batch *batch, rn_status status);

/* Fills kernel->jit: generates the source, finds or compiles its module, and drops the source.
 * The GPU's context must be current. */
rn_status rn_cuda_jit_load(rn_cuda_kernel *kernel);
/* Starts one launch of a kernel that cannot fault and has no scratch. */
rn_status rn_cuda_jit_launch(const rn_cuda_launch *launch, rn_cuda_stream *stream,
                             void *const *operands);
/* Modules stay loaded until their GPU is released. */
void rn_cuda_modules_release(rn_cuda_gpu *gpu);

#endif
