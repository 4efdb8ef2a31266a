/* Engines: each carries out some routes on a real GPU, by calling a library. */
#ifndef RN_DEVICES_CUDA_ENGINE_H
#define RN_DEVICES_CUDA_ENGINE_H

#include "devices/cuda/stream.h"

/* Engines keep it at the start of a struct of their own. */
typedef struct rn_cuda_kernel {
    rn_kernel base;
    const rn_cuda_route *route;
    const rn_cuda_engine *engine;
    rn_cuda_gpu *gpu;
    const rn_kernel_desc *desc;
    rn_cuda_jit jit; /* its generated code; empty if it has none */
} rn_cuda_kernel;

/* `prepare` and `run` are called with the GPU's context current. */
struct rn_cuda_engine {
    size_t kernel_size;
    bool needs_alignment; /* of all of its operands, to 16 bytes */
    /* Whether the library, now open, really has a kernel for it. May be NULL. */
    bool (*confirms)(rn_cuda_gpu *gpu, const rn_kernel_desc *desc);
    /* Fills the rest of a kernel, whose rn_cuda_kernel is ready. It and `constants` may be NULL. */
    rn_status (*prepare)(rn_cuda_kernel *kernel, rn_constant *const *constants);
    rn_status (*run)(const rn_cuda_kernel *kernel, rn_cuda_stream *stream, void *const *operands,
                     void *scratch);
    /* Whether `run` may be part of a CUDA graph. NULL means that it always may. */
    bool (*can_be_captured)(const rn_cuda_kernel *kernel);
    void (*release)(rn_cuda_kernel *kernel); /* also of a half-prepared one; may be NULL */
};

extern const rn_cuda_engine rn_cublas_engine, rn_cublas_lt_engine, rn_cudnn_conv_engine,
    rn_cudnn_pool_engine, rn_curand_engine, rn_cuda_philox_engine, rn_nvrtc_engine,
    rn_cuda_copy_engine;

/* Opens libraries, and runs the routes' checks. */
extern const rn_cuda_inquiry rn_cuda_gpu_inquiry;

/* As in rn_device_vtable. */
bool rn_cuda_supports(rn_device *device, const rn_kernel_desc *desc, const char **out_reason);
rn_status rn_cuda_prepare(rn_device *device, const rn_kernel_desc *desc,
                          rn_constant *const *constants, rn_kernel **out);
void rn_cuda_precompile(rn_device *device, const rn_kernel_desc *const *descs, size_t count);
/* Prepares on a route that takes the descriptor, and whose libraries are open. */
rn_status rn_cuda_prepare_on(const rn_cuda_route *route, rn_cuda_gpu *gpu,
                             const rn_kernel_desc *desc, rn_constant *const *constants,
                             rn_kernel **out);
/* Precompiles for such a route, or with NULL for the one that each descriptor would take. */
void rn_cuda_precompile_on(const rn_cuda_route *route, rn_cuda_gpu *gpu,
                           const rn_kernel_desc *const *descs, size_t count);
/* Allocates the memory that a launch would need for realigning these operands. */
rn_status rn_cuda_reserve_realignment(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                                      void *const *operands);

static inline size_t rn_cuda_operand_bytes(const rn_kernel_desc *desc, int operand) {
    return (size_t)desc->operands[operand].count * rn_dtype_size(desc->operands[operand].dtype);
}

/* The first element that an input's view reads. */
static inline char *rn_cuda_viewed(const rn_kernel_desc *desc, void *const *operands, int input) {
    return (char *)operands[input] +
           desc->views[input].offset * (int64_t)rn_dtype_size(desc->operands[input].dtype);
}

/* The alpha and beta of cuBLAS and cuDNN, which are doubles for f64 and otherwise floats. */
const void *rn_cuda_one(rn_dtype dtype);
const void *rn_cuda_zero(rn_dtype dtype);

#endif
