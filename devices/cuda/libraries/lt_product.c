/* Describes a product to cuBLASLt, and calls it. The library is column-major, so as in cublas.c it
 * is asked for the transpose of the result: its A is our b. Its bias then runs along our rows. */
#include "devices/cuda/libraries/lt_product.h"

#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/gemm.h"

#define SET_OPERATION(api, product, attribute, value)                       \
    RN_CUDA_CALL(api, cublasLtMatmulDescSetAttribute, (product)->operation, \
                 RN_CUBLASLT_MATMUL_DESC_##attribute, &(value), sizeof(value))
#define SET_PREFERENCE(api, preference, attribute, value)               \
    RN_CUDA_CALL(api, cublasLtMatmulPreferenceSetAttribute, preference, \
                 RN_CUBLASLT_MATMUL_PREF_##attribute, &(value), sizeof(value))

/* ---- Preparing ---- */

/* Before 12.1, PyTorch keeps from cuBLASLt the sizes from 65535 * 32 up, sides of 1, and halves
 * with gaps between their rows, as some of those fail only when they run. */
static bool suits_version(int version, const rn_lt_problem *problem) {
    enum { MENDED = 1201, TOO_LARGE = 65535 * 32 };
    const rn_matmul_desc *p = &problem->sizes;
    if (!version || version >= MENDED)
        return version;
    bool has_gaps = p->a.leading != (p->a.transposed ? p->m : p->k) ||
                    p->b.leading != (p->b.transposed ? p->k : p->n);
    return RN_MAX(p->m, RN_MAX(p->n, p->k)) < TOO_LARGE && p->n > 1 && p->k > 1 &&
           !(has_gaps && rn_dtype_in(problem->dtype, RN_HALVES));
}

static rn_status describe_matrix(const rn_cuda_api *api, rn_dtype dtype, const rn_matrix *matrix,
                                 int64_t rows, int64_t columns, rn_lt_layout **out) {
    return RN_CUDA_CALL(api, cublasLtMatrixLayoutCreate, out, rn_gemm_type(dtype),
                        (uint64_t)(matrix->transposed ? rows : columns),
                        (uint64_t)(matrix->transposed ? columns : rows), matrix->leading);
}

static rn_status describe_operation(rn_lt_product *product, const rn_cuda_gpu *gpu,
                                    const rn_lt_problem *problem) {
    static const rn_cu_enum epilogues[2][2] = {
        {RN_CUBLASLT_EPILOGUE_DEFAULT, RN_CUBLASLT_EPILOGUE_RELU},
        {RN_CUBLASLT_EPILOGUE_BIAS, RN_CUBLASLT_EPILOGUE_RELU_BIAS}};
    const rn_cuda_api *api = gpu->api;
    rn_cu_enum turn_a = problem->sizes.a.transposed ? RN_CUBLAS_OP_T : RN_CUBLAS_OP_N;
    rn_cu_enum turn_b = problem->sizes.b.transposed ? RN_CUBLAS_OP_T : RN_CUBLAS_OP_N;
    /* The real bias is not known yet. The heuristic gets an address that is only as aligned. */
    uintptr_t bias = problem->has_bias ? RN_CUDA_ALIGNMENT + problem->alignments[RN_LT_BIAS] : 0;
    RN_CUDA_TRY(api, cublasLtMatmulDescCreate, &product->operation,
                rn_gemm_compute_type(&gpu->card, problem->dtype),
                rn_gemm_type(problem->dtype == RN_F64 ? RN_F64 : RN_F32));
    rn_mutex_init(&product->lock);
    RN_TRY(SET_OPERATION(api, product, TRANSA, turn_b));
    RN_TRY(SET_OPERATION(api, product, TRANSB, turn_a));
    RN_TRY(SET_OPERATION(api, product, EPILOGUE, epilogues[problem->has_bias][problem->has_relu]));
    return SET_OPERATION(api, product, BIAS_POINTER, bias);
}

/* The partial sums of a split product stay in f32, and are added in a fixed order. The bias has no
 * preference of its own, and is read as the result is written. */
static rn_status state_preference(const rn_cuda_gpu *gpu, const rn_lt_problem *problem,
                                  rn_lt_preference *preference) {
    const uint32_t *alignments = problem->alignments;
    uint64_t workspace = rn_gemm_workspace_bytes(&gpu->card);
    uint32_t reductions = RN_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    uint32_t written = RN_MIN(alignments[RN_LT_RESULT], alignments[RN_LT_BIAS]);
    uint32_t added = RN_MIN(alignments[RN_LT_RESIDUAL], written);
    RN_TRY(SET_PREFERENCE(gpu->api, preference, MAX_WORKSPACE_BYTES, workspace));
    RN_TRY(SET_PREFERENCE(gpu->api, preference, REDUCTION_SCHEME_MASK, reductions));
    RN_TRY(SET_PREFERENCE(gpu->api, preference, MIN_ALIGNMENT_A_BYTES, alignments[RN_LT_B]));
    RN_TRY(SET_PREFERENCE(gpu->api, preference, MIN_ALIGNMENT_B_BYTES, alignments[RN_LT_A]));
    RN_TRY(SET_PREFERENCE(gpu->api, preference, MIN_ALIGNMENT_C_BYTES, added));
    return SET_PREFERENCE(gpu->api, preference, MIN_ALIGNMENT_D_BYTES, written);
}

static rn_status ask_heuristic(rn_lt_product *product, rn_cuda_gpu *gpu,
                               rn_lt_preference *preference) {
    rn_cuda_stream *stream;
    RN_TRY(rn_cuda_setup_stream(gpu, &stream));
    RN_TRY(rn_cuda_use_cublas_lt(stream));
    int found = 0;
    rn_cu_result result = gpu->api->cublasLtMatmulAlgoGetHeuristic(
        stream->cublas_lt, product->operation, product->b, product->a, product->result,
        product->result, preference, 1, &product->choice, &found);
    if (result == 0 && !found)
        result = RN_CUBLAS_STATUS_NOT_SUPPORTED;
    rn_status status = rn_cuda_status(gpu->api, "cublasLtMatmulAlgoGetHeuristic", result);
    bool has_none = result == RN_CUBLAS_STATUS_NOT_SUPPORTED ||
                    result == RN_CUBLAS_STATUS_ARCH_MISMATCH ||
                    result == RN_CUBLAS_STATUS_INVALID_VALUE;
    return has_none ? RN_UNSUPPORTED : status;
}

rn_status rn_lt_product_prepare(rn_lt_product *product, rn_cuda_gpu *gpu,
                                const rn_lt_problem *problem) {
    const rn_cuda_api *api = gpu->api;
    const rn_matmul_desc *p = &problem->sizes;
    rn_dtype dtype = product->dtype = problem->dtype;
    if (!suits_version(gpu->backend->loader.lt_version, problem))
        return rn_fail(RN_UNSUPPORTED, "this cuBLAS has no cuBLASLt that takes the product");
    RN_TRY(describe_operation(product, gpu, problem));
    RN_TRY(describe_matrix(api, dtype, &p->a, p->m, p->k, &product->a));
    RN_TRY(describe_matrix(api, dtype, &p->b, p->k, p->n, &product->b));
    RN_TRY(
        describe_matrix(api, dtype, &(rn_matrix){.leading = p->n}, p->m, p->n, &product->result));
    rn_lt_preference *preference;
    RN_CUDA_TRY(api, cublasLtMatmulPreferenceCreate, &preference);
    rn_status status = state_preference(gpu, problem, preference);
    if (!status)
        status = ask_heuristic(product, gpu, preference);
    api->cublasLtMatmulPreferenceDestroy(preference);
    return status;
}

void rn_lt_product_release(rn_lt_product *product, const rn_cuda_api *api) {
    rn_lt_layout *const layouts[] = {product->a, product->b, product->result};
    for (size_t i = 0; i < RN_COUNT(layouts); i++)
        if (layouts[i])
            api->cublasLtMatrixLayoutDestroy(layouts[i]);
    if (product->operation) {
        api->cublasLtMatmulDescDestroy(product->operation);
        rn_mutex_destroy(&product->lock);
    }
}

/* ---- Running ---- */

/* Without a residual, the result stands in for it, and is not read. */
static rn_status multiply(const rn_lt_product *product, const rn_cuda_stream *stream,
                          void *const at[RN_LT_OPERANDS], void *workspace) {
    const rn_cuda_api *api = stream->gpu->api;
    const void *one = rn_cuda_one(product->dtype);
    const void *residual = at[RN_LT_RESIDUAL];
    size_t bytes = product->choice.workspace_bytes;
    RN_TRY(SET_OPERATION(api, product, BIAS_POINTER, at[RN_LT_BIAS]));
    return RN_CUDA_CALL(api, cublasLtMatmul, stream->cublas_lt, product->operation, one,
                        at[RN_LT_B], product->b, at[RN_LT_A], product->a,
                        residual ? one : rn_cuda_zero(product->dtype),
                        residual ? residual : at[RN_LT_RESULT], product->result, at[RN_LT_RESULT],
                        product->result, (const rn_lt_algorithm *)product->choice.algorithm,
                        bytes ? workspace : NULL, bytes, stream->handle);
}

rn_status rn_lt_product_run(rn_lt_product *product, rn_cuda_stream *stream,
                            void *const at[RN_LT_OPERANDS], void *workspace) {
    RN_TRY(rn_cuda_use_cublas_lt(stream));
    rn_mutex_lock(&product->lock);
    rn_status status = multiply(product, stream, at, workspace);
    rn_mutex_unlock(&product->lock);
    return status;
}
