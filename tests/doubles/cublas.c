/* The double of cuBLAS: column-major matrix products. */
#include <cublas_v2.h>
#include <stdio.h>

#include "tests/doubles/cublas/product.h"
#include "tests/doubles/machine/capture.h"
#include "tests/doubles/machine/memory.h"
#include "tests/doubles/release.h"

struct cublasContext {
    dbl_object object;
    cudaStream_t stream;
    cublasMath_t math;
    bool has_workspace; /* the caller has given one since the stream was last set */
    dbl_range workspace;
};

/* ---- Handles ---- */

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
    DBL_CALL(0);
    DBL_REQUIRE(type <= PATCH_LEVEL, "unknown property %d", type);
    *value = dbl_own.cublas[type];
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version) {
    DBL_CALL(0);
    if (handle)
        dbl_find(DBL_CUBLAS, handle);
    *version = dbl_own.cublas[0] * 10000 + dbl_own.cublas[1] * 100 + dbl_own.cublas[2];
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasGetCudartVersion(void) {
    return (size_t)dbl_cuda_version();
}

/* The dynamic linker accepts any cuBLASLt of the right name, but cuBLAS needs its own version. */
static bool has_own_companion(void) {
    char name[32];
    snprintf(name, sizeof name, "libcublasLt.so.%d", dbl_own.cublas[0]);
    const dbl_release *companion = dbl_companion(name, &dbl_own);
    return companion && companion->cublas[0] == dbl_own.cublas[0] &&
           companion->cublas[1] == dbl_own.cublas[1];
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    DBL_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    if (!dbl_can_start(dbl_cuda_version()) || !has_own_companion() || dbl_check_unsafe_call())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = dbl_create(DBL_CUBLAS, sizeof **handle, dbl_current());
    return CUBLAS_STATUS_SUCCESS;
}

/* It waits for the whole context, which spoils any capture there, and succeeds regardless. */
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    DBL_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
    dbl_destroy(dbl_use(DBL_CUBLAS, handle));
    dbl_library_wait();
    return injected;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
    DBL_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_CUBLAS, handle);
    dbl_stream_for(streamId);
    handle->stream = streamId;
    /* The real library does this even when the stream is the same as before. */
    handle->has_workspace = false;
    handle->workspace = (dbl_range){0};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                  size_t workspaceSizeInBytes) {
    enum { WORKSPACE_ALIGNMENT = 256 };
    DBL_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_CUBLAS, handle);
    if ((uintptr_t)workspace % WORKSPACE_ALIGNMENT)
        dbl_finding("misaligned", "the workspace is not at a multiple of %d", WORKSPACE_ALIGNMENT);
    if (workspaceSizeInBytes)
        dbl_device_block(dbl_current(), workspace, workspaceSizeInBytes, "the workspace");
    handle->has_workspace = true;
    handle->workspace = (dbl_range){.start = workspace, .size = workspaceSizeInBytes};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    DBL_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_CUBLAS, handle);
    handle->math = mode & ~(unsigned)CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    DBL_REQUIRE(handle->math <= CUBLAS_TF32_TENSOR_OP_MATH, "unknown math mode %d", mode);
    return CUBLAS_STATUS_SUCCESS;
}

/* ---- Products ---- */

/* Without a workspace for the pieces, a capture gains nodes that allocate and free one. CUDA 11.2
 * has no such nodes. */
static dbl_refusal submit_product(cublasHandle_t handle, const blas_product *work) {
    dbl_stream *stream = dbl_stream_for(handle->stream);
    bool allocates = blas_is_split(work) && !handle->has_workspace && dbl_cuda_version() >= 11040;
    dbl_refusal refusal = DBL_ALLOWED;
    if (allocates)
        refusal = dbl_submit(stream, dbl_work_create(DBL_ALLOC, NULL, NULL, 0));
    if (!refusal)
        refusal = dbl_submit_kernels(stream, 1 + blas_is_split(work), blas_run, work, sizeof *work);
    if (allocates && !refusal)
        refusal = dbl_submit(stream, dbl_work_create(DBL_FREE, NULL, NULL, 0));
    return refusal;
}

static cublasStatus_t multiply(cublasHandle_t handle, int m, int n, int k, const void *alpha,
                               blas_matrix a, blas_matrix b, const void *beta, blas_matrix c,
                               int batch, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    dbl_use(DBL_CUBLAS, handle);
    DBL_REQUIRE(m >= 0 && n >= 0 && k >= 0 && batch >= 0, "a size is negative");
    DBL_MODELLED(algorithm == CUBLAS_GEMM_DEFAULT || algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP,
                 "algorithm %d", algorithm);
    const blas_combination *row = blas_find_combination(compute, a.type, c.type);
    if (!row || a.type != b.type)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (dbl_current()->capability < row->min_capability)
        return CUBLAS_STATUS_ARCH_MISMATCH;
    if (dbl_current()->fault)
        return CUBLAS_STATUS_EXECUTION_FAILED;

    blas_product work = {.a = blas_describe("A", a, batch, m, k),
                         .b = blas_describe("B", b, batch, k, n),
                         .c = blas_describe("C", c, batch, m, n),
                         .alpha = dbl_scalar(row->sums, alpha),
                         .beta = dbl_scalar(row->sums, beta),
                         .inputs = blas_input_precision(row, compute, handle->math),
                         .sums = row->sums,
                         .workspace = handle->workspace};
    blas_check_overlaps(&work);
    if (submit_product(handle, &work))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    dbl_counts.library_work++;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B,
                                          cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
    DBL_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    return multiply(handle, m, n, k, alpha, (blas_matrix){A, Atype, lda, strideA, transa},
                    (blas_matrix){B, Btype, ldb, strideB, transb}, beta,
                    (blas_matrix){C, Ctype, ldc, strideC, CUBLAS_OP_N}, batchCount, computeType,
                    algo);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo) {
    DBL_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    return multiply(handle, m, n, k, alpha, (blas_matrix){A, Atype, lda, 0, transa},
                    (blas_matrix){B, Btype, ldb, 0, transb}, beta,
                    (blas_matrix){C, Ctype, ldc, 0, CUBLAS_OP_N}, 1, computeType, algo);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const float *alpha,
                           const float *A, int lda, const float *B, int ldb, const float *beta,
                           float *C, int ldc) {
    DBL_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    return multiply(handle, m, n, k, alpha, (blas_matrix){A, CUDA_R_32F, lda, 0, transa},
                    (blas_matrix){B, CUDA_R_32F, ldb, 0, transb}, beta,
                    (blas_matrix){C, CUDA_R_32F, ldc, 0, CUBLAS_OP_N}, 1, CUBLAS_COMPUTE_32F,
                    CUBLAS_GEMM_DEFAULT);
}
