/* Average pooling and its gradient, on cuDNN. */
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/cudnn_layout.h"

typedef struct pool_kernel {
    rn_cuda_kernel cuda;
    rn_cudnn_layout layout;
} pool_kernel;

static rn_status pool_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    pool_kernel *pool = (pool_kernel *)kernel;
    return rn_cudnn_describe_pool(kernel->gpu->api, kernel->desc, &pool->layout);
}

static rn_status pool_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                          void *const *operands, void *scratch) {
    (void)scratch;
    const pool_kernel *pool = (const pool_kernel *)kernel;
    const rn_cudnn_layout *layout = &pool->layout;
    rn_dtype dtype = kernel->desc->operands[0].dtype;
    rn_cudnn_tensor *x = layout->tensors[RN_CUDNN_INPUT], *y = layout->tensors[RN_CUDNN_OUTPUT];
    const void *one = rn_cuda_one(dtype), *zero = rn_cuda_zero(dtype);
    RN_TRY(rn_cuda_use_cudnn(stream));
    /* An average's gradient reads neither y nor x, so dy and dx stand in for them. */
    if (kernel->desc->family == RN_POOL_GRAD)
        return RN_CUDA_CALL(kernel->gpu->api, cudnnPoolingBackward, stream->cudnn, layout->pool,
                            one, y, operands[0], y, operands[0], x, operands[1], zero, x,
                            operands[1]);
    return RN_CUDA_CALL(kernel->gpu->api, cudnnPoolingForward, stream->cudnn, layout->pool, one, x,
                        operands[0], zero, y, operands[1]);
}

static void pool_release(rn_cuda_kernel *kernel) {
    pool_kernel *pool = (pool_kernel *)kernel;
    rn_cudnn_layout_release(kernel->gpu->api, &pool->layout);
}

const rn_cuda_engine rn_cudnn_pool_engine = {.kernel_size = sizeof(pool_kernel),
                                             .needs_alignment = true,
                                             .prepare = pool_prepare,
                                             .run = pool_run,
                                             .release = pool_release};
