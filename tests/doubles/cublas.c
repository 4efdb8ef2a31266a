/* The double of cuBLAS: column-major matrix products. */
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/doubles/machine/array.h"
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

typedef struct matrix {
    const void *data;
    cudaDataType type;
    int leading;
    long long stride;
    cublasOperation_t operation;
} matrix;

typedef struct product {
    dbl_array a, b, c; /* each [1, batch, rows, columns], after its operation */
    double alpha, beta;
    dbl_type inputs, sums; /* the precision of each */
    dbl_range workspace;
} product;

/* The real floating-point rows of the table in the documentation of cublasGemmEx. */
static const struct combination {
    cublasComputeType_t compute, pedantic;
    cudaDataType inputs, output;
    dbl_type precision, sums;
    int min_capability;
} combinations[] = {
    {CUBLAS_COMPUTE_16F, CUBLAS_COMPUTE_16F_PEDANTIC, CUDA_R_16F, CUDA_R_16F, DBL_F16, DBL_F16, 53},
    {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_16F, CUDA_R_16F, DBL_F16, DBL_F32, 50},
    {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_16F, CUDA_R_32F, DBL_F16, DBL_F32, 50},
    {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_16BF, CUDA_R_16BF, DBL_BF16, DBL_F32,
     80},
    {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_16BF, CUDA_R_32F, DBL_BF16, DBL_F32,
     80},
    {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F, CUDA_R_32F, DBL_F32, DBL_F32, 0},
    {CUBLAS_COMPUTE_32F_FAST_16F, 0, CUDA_R_32F, CUDA_R_32F, DBL_F16, DBL_F32, 50},
    {CUBLAS_COMPUTE_32F_FAST_16BF, 0, CUDA_R_32F, CUDA_R_32F, DBL_BF16, DBL_F32, 50},
    {CUBLAS_COMPUTE_32F_FAST_TF32, 0, CUDA_R_32F, CUDA_R_32F, DBL_TF32, DBL_F32, 50},
    {CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUDA_R_64F, CUDA_R_64F, DBL_F64, DBL_F64, 0},
};

static const struct combination *find_combination(cublasComputeType_t compute, cudaDataType inputs,
                                                  cudaDataType output) {
    /* The fast types only say how f32 inputs may be rounded, and narrower inputs ignore that. */
    bool is_fast =
        compute >= CUBLAS_COMPUTE_32F_FAST_16F && compute <= CUBLAS_COMPUTE_32F_FAST_TF32;
    if (is_fast && inputs != CUDA_R_32F)
        compute = CUBLAS_COMPUTE_32F;
    for (const struct combination *row = combinations; row < combinations + DBL_COUNT(combinations);
         row++)
        if ((row->compute == compute || (compute && row->pedantic == compute)) &&
            row->inputs == inputs && row->output == output)
            return row;
    return NULL;
}

static dbl_type type_of(cudaDataType type) {
    if (type == CUDA_R_16F)
        return DBL_F16;
    if (type == CUDA_R_16BF)
        return DBL_BF16;
    return type == CUDA_R_32F ? DBL_F32 : DBL_F64;
}

static dbl_array describe(const char *name, matrix given, int batch, int rows, int columns) {
    DBL_REQUIRE(given.operation <= CUBLAS_OP_C, "unknown operation on %s", name);
    bool transposed = given.operation != CUBLAS_OP_N;
    int stored_rows = transposed ? columns : rows;
    if (given.leading < 1 || given.leading < stored_rows)
        dbl_finding("bad leading dimension", "that of %s is %d, for %d rows", name, given.leading,
                    stored_rows);
    DBL_MODELLED(given.stride >= 0, "a negative stride");
    dbl_array array = {
        name,
        given.data,
        type_of(given.type),
        {1, batch, rows, columns},
        {0, given.stride, transposed ? given.leading : 1, transposed ? 1 : given.leading}};
    dbl_array_check(&array, dbl_type_size(array.type));
    return array;
}

static void run_product(void *arguments) {
    const product *work = arguments;
    int64_t batch = work->c.dims[1], m = work->c.dims[2], n = work->c.dims[3], k = work->a.dims[3];
    double *a = dbl_array_load(&work->a, work->inputs), *b = dbl_array_load(&work->b, work->inputs);
    double *c = dbl_allocate(dbl_array_count(&work->c) * sizeof *c);
    for (int64_t row = 0; row < batch * m; row++)
        for (int64_t i = 0; i < k; i++)
            dbl_accumulate(work->sums, c + row * n, a[row * k + i], b + (row / m * k + i) * n, n);
    dbl_array_blend(&work->c, work->alpha, c, work->beta, "cublas");
    dbl_workspace_use(work->workspace, dbl_array_bytes(&work->c));
    free(a);
    free(b);
    free(c);
}

/* f32 inputs are rounded only if the caller allows it, and the GPU has tensor cores for it. */
static dbl_type input_precision(const struct combination *row, cublasComputeType_t compute,
                                cublasMath_t math) {
    if (row->inputs != CUDA_R_32F)
        return row->precision;
    if (dbl_current()->capability < 80)
        return DBL_F32;
    bool by_mode = compute == CUBLAS_COMPUTE_32F && math == CUBLAS_TF32_TENSOR_OP_MATH;
    return by_mode ? DBL_TF32 : row->precision;
}

/* Split-K: a deep product with a small result is summed in pieces, which a second kernel adds up.
 * An H100 did so for 32 x 32 x 8192 and 64 x 1 x 3136, and not for 64 x 64 x 64. Where the line
 * lies between those is a guess. */
static bool is_split(const product *work) {
    int64_t k = work->a.dims[3];
    return k >= 1024 && k >= 8 * work->c.dims[2] && k >= 8 * work->c.dims[3];
}

/* Without a workspace for the pieces, a capture gains nodes that allocate and free one. CUDA 11.2
 * has no such nodes. */
static dbl_refusal submit_product(cublasHandle_t handle, const product *work) {
    dbl_stream *stream = dbl_stream_for(handle->stream);
    bool allocates = is_split(work) && !handle->has_workspace && dbl_cuda_version() >= 11040;
    dbl_refusal refusal = DBL_ALLOWED;
    if (allocates)
        refusal = dbl_submit(stream, dbl_work_create(DBL_ALLOC, NULL, NULL, 0));
    if (!refusal)
        refusal = dbl_submit_kernels(stream, 1 + is_split(work), run_product, work, sizeof *work);
    if (allocates && !refusal)
        refusal = dbl_submit(stream, dbl_work_create(DBL_FREE, NULL, NULL, 0));
    return refusal;
}

static cublasStatus_t multiply(cublasHandle_t handle, int m, int n, int k, const void *alpha,
                               matrix a, matrix b, const void *beta, matrix c, int batch,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    dbl_use(DBL_CUBLAS, handle);
    DBL_REQUIRE(m >= 0 && n >= 0 && k >= 0 && batch >= 0, "a size is negative");
    DBL_MODELLED(algorithm == CUBLAS_GEMM_DEFAULT || algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP,
                 "algorithm %d", algorithm);
    const struct combination *row = find_combination(compute, a.type, c.type);
    if (!row || a.type != b.type)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (dbl_current()->capability < row->min_capability)
        return CUBLAS_STATUS_ARCH_MISMATCH;
    if (dbl_current()->fault)
        return CUBLAS_STATUS_EXECUTION_FAILED;

    product work = {.a = describe("A", a, batch, m, k),
                    .b = describe("B", b, batch, k, n),
                    .c = describe("C", c, batch, m, n),
                    .alpha = dbl_scalar(row->sums, alpha),
                    .beta = dbl_scalar(row->sums, beta),
                    .inputs = input_precision(row, compute, handle->math),
                    .sums = row->sums,
                    .workspace = handle->workspace};
    dbl_array_check_apart(&work.c, &work.a);
    dbl_array_check_apart(&work.c, &work.b);
    dbl_workspace_check(work.workspace, &work.a);
    dbl_workspace_check(work.workspace, &work.b);
    dbl_workspace_check(work.workspace, &work.c);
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
    return multiply(handle, m, n, k, alpha, (matrix){A, Atype, lda, strideA, transa},
                    (matrix){B, Btype, ldb, strideB, transb}, beta,
                    (matrix){C, Ctype, ldc, strideC, CUBLAS_OP_N}, batchCount, computeType, algo);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo) {
    DBL_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    return multiply(handle, m, n, k, alpha, (matrix){A, Atype, lda, 0, transa},
                    (matrix){B, Btype, ldb, 0, transb}, beta,
                    (matrix){C, Ctype, ldc, 0, CUBLAS_OP_N}, 1, computeType, algo);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const float *alpha,
                           const float *A, int lda, const float *B, int ldb, const float *beta,
                           float *C, int ldc) {
    DBL_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    return multiply(handle, m, n, k, alpha, (matrix){A, CUDA_R_32F, lda, 0, transa},
                    (matrix){B, CUDA_R_32F, ldb, 0, transb}, beta,
                    (matrix){C, CUDA_R_32F, ldc, 0, CUBLAS_OP_N}, 1, CUBLAS_COMPUTE_32F,
                    CUBLAS_GEMM_DEFAULT);
}
