/* Matrix products on cuBLAS. */
#include <limits.h>

#include "devices/cuda/engine.h"
#include "ops/view.h"

enum { A, B, C, MATRICES };

/* A call multiplies `count` pairs, `strides` apart. One is made for each point of `calls`. */
typedef struct gemm_kernel {
    rn_cuda_kernel cuda;
    int m, count;
    long long strides[MATRICES];
    rn_shape calls;
    rn_view views[MATRICES];
    rn_cu_enum type, compute;
} gemm_kernel;

static bool gemm_takes(int capability, const rn_kernel_desc *desc) {
    const rn_matmul_desc *p = &desc->matmul;
    rn_dtype dtype = desc->operands[0].dtype;
    if (dtype == RN_BF16 && capability < RN_CUDA_AMPERE)
        return false;
    /* Each is below 2^56, so their bits can be pooled. */
    return rn_dtype_in(dtype, RN_FLOATS) &&
           (p->m | p->n | p->k | p->a.leading | p->b.leading) <= INT_MAX;
}

/* A batch of row blocks that all meet the same B is one taller product, which is much faster. */
static void fold_into_rows(gemm_kernel *gemm, const rn_matmul_desc *p) {
    int last = gemm->calls.rank - 1;
    int64_t rows = p->m * gemm->calls.dims[last];
    if (p->a.transposed || gemm->views[B].strides[last] != 0 ||
        gemm->views[A].strides[last] != p->m * p->a.leading || rows > INT_MAX)
        return;
    gemm->m = (int)rows;
    gemm->calls.dims[last] = 1;
}

/* Gives cuBLAS the longest axis that it can walk. It does not promise to take negative strides. */
static void batch_longest_axis(gemm_kernel *gemm) {
    int best = -1;
    gemm->count = 1;
    for (int axis = 0; axis < gemm->calls.rank; axis++) {
        int64_t size = gemm->calls.dims[axis];
        bool forward = gemm->views[A].strides[axis] >= 0 && gemm->views[B].strides[axis] >= 0;
        if (forward && size > gemm->count && size <= INT_MAX) {
            best = axis;
            gemm->count = (int)size;
        }
    }
    if (best < 0)
        return;
    for (int i = 0; i < MATRICES; i++)
        gemm->strides[i] = gemm->views[i].strides[best];
    gemm->calls.dims[best] = 1;
}

static rn_status gemm_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    static const rn_cu_enum types[] = {[RN_F16] = RN_CUDA_R_16F,
                                       [RN_BF16] = RN_CUDA_R_16BF,
                                       [RN_F32] = RN_CUDA_R_32F,
                                       [RN_F64] = RN_CUDA_R_64F};
    (void)constants;
    gemm_kernel *gemm = (gemm_kernel *)kernel;
    const rn_matmul_desc *p = &kernel->desc->matmul;
    rn_dtype dtype = kernel->desc->operands[0].dtype;
    bool tf32 = dtype == RN_F32 && kernel->gpu->config->tf32 &&
                kernel->gpu->base.info.compute_capability >= RN_CUDA_AMPERE;
    kernel->base.name = tf32 ? "cuBLAS gemm (TF32)" : "cuBLAS gemm";
    gemm->type = types[dtype];
    gemm->compute = dtype == RN_F64 ? RN_CUBLAS_COMPUTE_64F : RN_CUBLAS_COMPUTE_32F;
    if (tf32)
        gemm->compute = RN_CUBLAS_COMPUTE_32F_FAST_TF32;

    gemm->m = (int)p->m;
    gemm->calls = p->batch;
    gemm->views[A] = p->a.batches;
    gemm->views[B] = p->b.batches;
    gemm->views[C] = rn_view_dense(&p->batch);
    for (int axis = 0; axis < p->batch.rank; axis++)
        gemm->views[C].strides[axis] *= p->m * p->n;
    rn_views_simplify(&gemm->calls, gemm->views, MATRICES);
    fold_into_rows(gemm, p);
    batch_longest_axis(gemm);
    return RN_OK;
}

static rn_status configure(const rn_cuda_stream *stream, rn_cublas_handle *handle) {
    RN_CUDA_TRY(stream->gpu->api, cublasSetStream_v2, handle, stream->handle);
    /* By default partial sums of 16-bit products may be rounded to 16 bits. */
    return RN_CUDA_CALL(stream->gpu->api, cublasSetMathMode, handle,
                        RN_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

static rn_status ensure_handle(rn_cuda_stream *stream) {
    rn_cublas_handle *handle;
    if (stream->cublas)
        return RN_OK;
    RN_CUDA_TRY(stream->gpu->api, cublasCreate_v2, &handle);
    rn_status status = configure(stream, handle);
    if (status)
        stream->gpu->api->cublasDestroy_v2(handle);
    else
        stream->cublas = handle;
    return status;
}

/* cuBLAS is column-major, so it sees every matrix transposed, and C' = B'A' is what it is asked. */
static rn_status multiply(const gemm_kernel *gemm, rn_cublas_handle *handle, char *const *at) {
    const rn_cuda_api *api = gemm->cuda.gpu->api;
    const rn_matmul_desc *p = &gemm->cuda.desc->matmul;
    rn_dtype dtype = gemm->cuda.desc->operands[0].dtype;
    const void *one = rn_cuda_one(dtype), *zero = rn_cuda_zero(dtype);
    rn_cu_enum op_a = p->a.transposed ? RN_CUBLAS_OP_T : RN_CUBLAS_OP_N;
    rn_cu_enum op_b = p->b.transposed ? RN_CUBLAS_OP_T : RN_CUBLAS_OP_N, type = gemm->type;
    int n = (int)p->n, k = (int)p->k, lead_a = (int)p->a.leading, lead_b = (int)p->b.leading;
    if (gemm->count == 1)
        return RN_CUDA_CALL(api, cublasGemmEx, handle, op_b, op_a, n, gemm->m, k, one, at[B], type,
                            lead_b, at[A], type, lead_a, zero, at[C], type, n, gemm->compute,
                            RN_CUBLAS_GEMM_DEFAULT);
    return RN_CUDA_CALL(api, cublasGemmStridedBatchedEx, handle, op_b, op_a, n, gemm->m, k, one,
                        at[B], type, lead_b, gemm->strides[B], at[A], type, lead_a,
                        gemm->strides[A], zero, at[C], type, n, gemm->strides[C], gemm->count,
                        gemm->compute, RN_CUBLAS_GEMM_DEFAULT);
}

static rn_status gemm_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                          void *const *operands, void *scratch) {
    (void)scratch;
    const gemm_kernel *gemm = (const gemm_kernel *)kernel;
    int64_t size = (int64_t)rn_dtype_size(kernel->desc->operands[0].dtype);
    RN_TRY(ensure_handle(stream));
    for (int64_t call = 0, calls = rn_shape_count(&gemm->calls); call < calls; call++) {
        char *at[MATRICES];
        for (int i = 0; i < MATRICES; i++)
            at[i] =
                (char *)operands[i] + rn_view_position(&gemm->views[i], &gemm->calls, call) * size;
        RN_TRY(multiply(gemm, stream->cublas, at));
    }
    return RN_OK;
}

const rn_cuda_engine rn_cublas_engine = {.library = RN_CUBLAS,
                                         .kernel_size = sizeof(gemm_kernel),
                                         .takes = gemm_takes,
                                         .prepare = gemm_prepare,
                                         .run = gemm_run};
