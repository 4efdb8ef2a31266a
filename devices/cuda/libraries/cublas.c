/* Matrix products (GEMM) on cuBLAS.
 *
 * cuBLAS is column-major, and a row-major matrix read that way is its own transpose. So for
 * y[2, 4] = x[2, 3] @ w[3, 4] we ask for y' = w' x', which swaps the operands and copies nothing:
 *
 *   cublasGemmEx(N, N, m = 4, n = 2, k = 3, w, lda = 4, x, ldb = 3, y, ldc = 4)
 *
 * These calls take no epilogue. cublas_lt.c has the products with one. */
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/gemm.h"
#include "ops/view.h"

enum { A = RN_GEMM_A, B = RN_GEMM_B, C = RN_GEMM_C, MATRICES };

typedef struct gemm_kernel {
    rn_cuda_kernel cuda;
    rn_gemm_batches batches;
    rn_cu_enum type, compute;
} gemm_kernel;

static rn_status gemm_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    gemm_kernel *gemm = (gemm_kernel *)kernel;
    rn_dtype dtype = kernel->desc->operands[0].dtype;
    gemm->type = rn_gemm_type(dtype);
    gemm->compute = rn_gemm_compute_type(&kernel->gpu->card, dtype);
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
