/* The matrix product that the doubles of cuBLAS and cuBLASLt share. */
#ifndef RN_TESTS_DOUBLES_CUBLAS_PRODUCT_H
#define RN_TESTS_DOUBLES_CUBLAS_PRODUCT_H

#include <cublas_v2.h>

#include "tests/doubles/machine/array.h"

typedef struct blas_matrix {
    const void *data;
    cudaDataType type;
    int leading;
    long long stride;
    cublasOperation_t operation;
} blas_matrix;

typedef struct blas_product {
    dbl_array a, b, c; /* each [1, batch, rows, columns], after its operation */
    double alpha, beta;
    dbl_type inputs, sums; /* the precision of each */
    dbl_range workspace;
    /* In cuBLASLt, beta multiplies a matrix of its own, and there is an epilogue. */
    bool is_lt;
    dbl_array addend, bias;
    double (*activation)(double);
} blas_product;

typedef struct blas_combination {
    cublasComputeType_t compute, pedantic;
    cudaDataType inputs, output;
    dbl_type precision, sums;
    int min_capability;
} blas_combination;

/* Returns NULL if the library has no such product. */
const blas_combination *blas_find_combination(cublasComputeType_t compute, cudaDataType inputs,
                                              cudaDataType output);
dbl_type blas_input_precision(const blas_combination *row, cublasComputeType_t compute,
                              cublasMath_t math);
/* Checks a matrix, which has that many rows and columns after its operation. */
dbl_array blas_describe(const char *name, blas_matrix given, int batch, int rows, int columns);
void blas_check_overlaps(const blas_product *work);
bool blas_is_split(const blas_product *work);
/* The queued work, whose arguments are a blas_product. */
void blas_run(void *arguments);

#endif
