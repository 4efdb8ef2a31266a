/* Column-major matrix products, as the doubles of cuBLAS and cuBLASLt compute them. */
#include "tests/doubles/cublas/product.h"

#include <stdlib.h>

#include "tests/doubles/machine/object.h"

/* The real floating-point rows of the table in the documentation of cublasGemmEx. */
static const blas_combination combinations[] = {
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

const blas_combination *blas_find_combination(cublasComputeType_t compute, cudaDataType inputs,
                                              cudaDataType output) {
    /* The fast types only say how f32 inputs may be rounded, and narrower inputs ignore that. */
    bool is_fast =
        compute >= CUBLAS_COMPUTE_32F_FAST_16F && compute <= CUBLAS_COMPUTE_32F_FAST_TF32;
    if (is_fast && inputs != CUDA_R_32F)
        compute = CUBLAS_COMPUTE_32F;
    for (const blas_combination *row = combinations; row < combinations + DBL_COUNT(combinations);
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

dbl_array blas_describe(const char *name, blas_matrix given, int batch, int rows, int columns) {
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

void blas_check_overlaps(const blas_product *work) {
    dbl_array_check_apart(&work->c, &work->a);
    dbl_array_check_apart(&work->c, &work->b);
    dbl_workspace_check(work->workspace, &work->a);
    dbl_workspace_check(work->workspace, &work->b);
    dbl_workspace_check(work->workspace, &work->c);
}

/* cuBLASLt rounds to the output's type only once, after the whole epilogue. */
static void store_with_epilogue(const blas_product *work, double *sums) {
    double *addend = work->beta != 0 ? dbl_array_load(&work->addend, DBL_F64) : NULL;
    double *bias = work->bias.data ? dbl_array_load(&work->bias, DBL_F64) : NULL;
    size_t columns = (size_t)work->c.dims[3];
    for (size_t i = 0; i < dbl_array_count(&work->c); i++) {
        double sum = work->alpha * sums[i] + (addend ? work->beta * addend[i] : 0);
        sum = dbl_round(work->sums, sum + (bias ? bias[i / columns] : 0));
        sums[i] = work->activation ? work->activation(sum) : sum;
    }
    dbl_array_blend(&work->c, 1, sums, 0, "lt");
    free(addend);
    free(bias);
}

void blas_run(void *arguments) {
    const blas_product *work = arguments;
    int64_t batch = work->c.dims[1], m = work->c.dims[2], n = work->c.dims[3], k = work->a.dims[3];
    double *a = dbl_array_load(&work->a, work->inputs), *b = dbl_array_load(&work->b, work->inputs);
    double *c = dbl_allocate(dbl_array_count(&work->c) * sizeof *c);
    for (int64_t row = 0; row < batch * m; row++)
        for (int64_t i = 0; i < k; i++)
            dbl_accumulate(work->sums, c + row * n, a[row * k + i], b + (row / m * k + i) * n, n);
    if (work->is_lt)
        store_with_epilogue(work, c);
    else
        dbl_array_blend(&work->c, work->alpha, c, work->beta, "cublas");
    dbl_workspace_use(work->workspace, dbl_array_bytes(&work->c));
    free(a);
    free(b);
    free(c);
}

/* f32 inputs are rounded only if the caller allows it, and the GPU has tensor cores for it. */
dbl_type blas_input_precision(const blas_combination *row, cublasComputeType_t compute,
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
bool blas_is_split(const blas_product *work) {
    int64_t k = work->a.dims[3];
    return k >= 1024 && k >= 8 * work->c.dims[2] && k >= 8 * work->c.dims[3];
}
