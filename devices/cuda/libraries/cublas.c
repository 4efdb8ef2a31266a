/* Matrix products (GEMM) on cuBLAS.
 *
 * cuBLAS is column-major, and a row-major matrix read that way is its own transpose. So for
 * y[2, 4] = x[2, 3] @ w[3, 4] we ask for y' = w' x', which swaps the operands and copies nothing:
 *
 *   cublasGemmEx(N, N, m = 4, n = 2, k = 3, w, lda = 4, x, ldb = 3, y, ldc = 4)
 *
 * cuBLAS takes no epilogue, so in relu(x @ w + b) the bias and the relu are a second kernel, which
 * codegen/elementwise.c generates. */
#include <limits.h>

#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/gemm.h"
#include "ops/view.h"

enum { A = RN_GEMM_A, B = RN_GEMM_B, C = RN_GEMM_C, MATRICES };

typedef struct gemm_kernel {
    rn_cuda_kernel cuda;
    rn_gemm_batches batches;
    rn_cu_enum type, compute;
} gemm_kernel;

/* Gives cuBLAS the longest batch axis without negative strides, which it does not promise to take.
 */
static void batch_longest_axis(rn_gemm_batches *gemm) {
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

rn_gemm_batches rn_gemm_batches_of(const rn_matmul_desc *product) {
    rn_matmul_desc folded = *product;
    rn_matmul_fold_batch(&folded, INT_MAX);
    rn_gemm_batches batches = {
        .m = (int)folded.m,
        .calls = folded.batch,
        .views = {folded.a.batches, folded.b.batches, rn_view_dense(&folded.batch)}};
    for (int axis = 0; axis < folded.batch.rank; axis++)
        batches.views[C].strides[axis] *= folded.m * folded.n;
    batch_longest_axis(&batches);
    return batches;
}

static rn_status gemm_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    static const rn_cu_enum types[] = {[RN_F16] = RN_CUDA_R_16F,
                                       [RN_BF16] = RN_CUDA_R_16BF,
                                       [RN_F32] = RN_CUDA_R_32F,
                                       [RN_F64] = RN_CUDA_R_64F};
    (void)constants;
    gemm_kernel *gemm = (gemm_kernel *)kernel;
    rn_dtype dtype = kernel->desc->operands[0].dtype;
    gemm->type = types[dtype];
    gemm->compute = dtype == RN_F64 ? RN_CUBLAS_COMPUTE_64F : RN_CUBLAS_COMPUTE_32F;
    if (dtype == RN_F32 && kernel->gpu->card.tf32)
        gemm->compute = RN_CUBLAS_COMPUTE_32F_FAST_TF32;
    gemm->batches = rn_gemm_batches_of(&kernel->desc->matmul);
    return RN_OK;
}

/* Asks for C' = B'A', as the top of this file explains. */
static rn_status multiply(const gemm_kernel *gemm, rn_cublas_handle *handle, char *const *at) {
    const rn_cuda_api *api = gemm->cuda.gpu->api;
    const rn_matmul_desc *p = &gemm->cuda.desc->matmul;
    rn_dtype dtype = gemm->cuda.desc->operands[0].dtype;
    const void *one = rn_cuda_one(dtype), *zero = rn_cuda_zero(dtype);
    rn_cu_enum op_a = p->a.transposed ? RN_CUBLAS_OP_T : RN_CUBLAS_OP_N;
    rn_cu_enum op_b = p->b.transposed ? RN_CUBLAS_OP_T : RN_CUBLAS_OP_N, type = gemm->type;
    int n = (int)p->n, k = (int)p->k, lead_a = (int)p->a.leading, lead_b = (int)p->b.leading;
    if (gemm->batches.count == 1)
        return RN_CUDA_CALL(api, cublasGemmEx, handle, op_b, op_a, n, gemm->batches.m, k, one,
                            at[B], type, lead_b, at[A], type, lead_a, zero, at[C], type, n,
                            gemm->compute, RN_CUBLAS_GEMM_DEFAULT);
    return RN_CUDA_CALL(api, cublasGemmStridedBatchedEx, handle, op_b, op_a, n, gemm->batches.m, k,
                        one, at[B], type, lead_b, gemm->batches.strides[B], at[A], type, lead_a,
                        gemm->batches.strides[A], zero, at[C], type, n, gemm->batches.strides[C],
                        gemm->batches.count, gemm->compute, RN_CUBLAS_GEMM_DEFAULT);
}

static rn_status gemm_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                          void *const *operands, void *scratch) {
    (void)scratch;
    const gemm_kernel *gemm = (const gemm_kernel *)kernel;
    int64_t size = (int64_t)rn_dtype_size(kernel->desc->operands[0].dtype);
    RN_TRY(rn_cuda_use_cublas(stream));
    for (int64_t call = 0, calls = rn_shape_count(&gemm->batches.calls); call < calls; call++) {
        char *at[MATRICES];
        for (int i = 0; i < MATRICES; i++)
            at[i] = (char *)operands[i] +
                    rn_view_position(&gemm->batches.views[i], &gemm->batches.calls, call) * size;
        RN_TRY(multiply(gemm, stream->cublas, at));
    }
    return RN_OK;
}

const rn_cuda_engine rn_cublas_engine = {
    .kernel_size = sizeof(gemm_kernel), .prepare = gemm_prepare, .run = gemm_run};
