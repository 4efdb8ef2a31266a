/* The two library calls that take an epilogue, each with all the descriptors that it needs. */
#ifndef RN_TESTS_DOUBLES_PROOF_FUSED_H
#define RN_TESTS_DOUBLES_PROOF_FUSED_H

#include <cublasLt.h>

#include "tests/doubles/proof/program.h"

/* d = epilogue(a b + bias), of dense column-major matrices. */
typedef struct lt_call {
    cudaDataType type;
    cublasLtEpilogue_t epilogue;
    int m, n, k;
    const void *a, *b, *bias;
    void *d, *workspace;
    uint32_t alignment;    /* what the heuristic is told of every matrix, or 0 */
    size_t offered, given; /* the workspace's bytes, for the heuristic and for the product */
} lt_call;

cublasStatus_t lt_multiply(cublasLtHandle_t handle, CUstream stream, const lt_call *call);

/* y = activation(x w + bias) for one pixel with one channel in and `outputs` out. If `z` is not
 * NULL, it is added too. */
typedef struct fused_call {
    cudnnDataType_t type, bias_type;
    cudnnActivationMode_t mode;
    cudnnNanPropagation_t nans;
    int outputs;
    const void *x, *w, *z, *bias;
    void *y;
} fused_call;

cudnnStatus_t fused_convolve(const fused_call *call);

#endif
