/* The handles of cuBLAS, cuBLASLt, cuDNN and cuRAND. Each stream creates its own on first use. */
#include "devices/cuda/libraries/gemm.h"
#include "devices/cuda/lock.h"
#include "devices/cuda/stream.h"

/* Without a workspace, cuBLAS allocates inside a product, which adds allocation nodes to a graph.
 * Ours stands in for that memory, so it is not counted against the session's limit either, and
 * products still work if there is no room for it. It is given whether or not replay is on, since
 * its size may decide cuBLAS's algorithm and so the rounding of a result. */
static void allocate_workspace(rn_cuda_stream *stream) {
    const rn_cuda_gpu *gpu = stream->gpu;
    size_t bytes = rn_gemm_workspace_bytes(&gpu->card);
    if (bytes && gpu->backend->loader.has_cublas_workspace &&
        rn_cuda_malloc(gpu, bytes, &stream->cublas_workspace) == RN_OK)
        stream->cublas_workspace_bytes = bytes;
}

rn_status rn_cuda_use_cublas(rn_cuda_stream *stream) {
    const rn_cuda_api *api = stream->gpu->api;
    if (stream->cublas_stream == stream->handle)
        return RN_OK;
    if (!stream->cublas) {
        rn_cublas_handle *handle;
        rn_cuda_lock();
        RN_TRY(rn_cuda_unlock(RN_CUDA_CALL(api, cublasCreate_v2, &handle)));
        stream->cublas = handle;
        allocate_workspace(stream);
    }
    stream->cublas_stream = NULL;
    /* By default, partial sums of 16-bit products may be rounded to 16 bits. */
    RN_CUDA_TRY(api, cublasSetMathMode, stream->cublas,
                RN_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    /* Setting the stream makes cuBLAS forget its workspace, so the order matters. */
    RN_CUDA_TRY(api, cublasSetStream_v2, stream->cublas, stream->handle);
    if (stream->cublas_workspace)
        RN_CUDA_TRY(api, cublasSetWorkspace_v2, stream->cublas, stream->cublas_workspace,
                    stream->cublas_workspace_bytes);
    stream->cublas_stream = stream->handle;
    return RN_OK;
}

rn_status rn_cuda_use_cublas_lt(rn_cuda_stream *stream) {
    if (stream->cublas_lt)
        return RN_OK;
    rn_lt_handle *handle;
    rn_cuda_lock();
    RN_TRY(rn_cuda_unlock(RN_CUDA_CALL(stream->gpu->api, cublasLtCreate, &handle)));
    stream->cublas_lt = handle;
    return RN_OK;
}

rn_status rn_cuda_use_cudnn(rn_cuda_stream *stream) {
    const rn_cuda_api *api = stream->gpu->api;
    if (stream->cudnn_stream == stream->handle)
        return RN_OK;
    if (!stream->cudnn) {
        rn_cudnn_handle *handle;
        rn_cuda_lock();
        RN_TRY(rn_cuda_unlock(RN_CUDA_CALL(api, cudnnCreate, &handle)));
        stream->cudnn = handle;
    }
    stream->cudnn_stream = NULL;
    RN_CUDA_TRY(api, cudnnSetStream, stream->cudnn, stream->handle);
    stream->cudnn_stream = stream->handle;
    return RN_OK;
}

/* cuRAND is never captured and draws rarely, so its stream is simply set each time. */
rn_status rn_cuda_use_curand(rn_cuda_stream *stream) {
    const rn_cuda_api *api = stream->gpu->api;
    if (!stream->curand) {
        rn_curand_generator *generator;
        rn_cuda_lock();
        RN_TRY(rn_cuda_unlock(RN_CUDA_CALL(api, curandCreateGenerator, &generator,
                                           RN_CURAND_RNG_PSEUDO_PHILOX4_32_10)));
        stream->curand = generator;
    }
    return RN_CUDA_CALL(api, curandSetStream, stream->curand, stream->handle);
}

void rn_cuda_handles_release(rn_cuda_stream *stream) {
    const rn_cuda_api *api = stream->gpu->api;
    rn_cuda_lock();
    if (stream->cublas)
        api->cublasDestroy_v2(stream->cublas);
    if (stream->cublas_lt)
        api->cublasLtDestroy(stream->cublas_lt);
    if (stream->cublas_workspace)
        api->cuMemFree_v2(rn_cuda_address(stream->cublas_workspace));
    if (stream->cudnn)
        api->cudnnDestroy(stream->cudnn);
    if (stream->curand)
        api->curandDestroyGenerator(stream->curand);
    rn_cuda_unlock(RN_OK);
}
