/* How a batch of matrix products is divided among calls of cuBLAS. This needs no GPU. */
#ifndef RN_DEVICES_CUDA_LIBRARIES_GEMM_H
#define RN_DEVICES_CUDA_LIBRARIES_GEMM_H

#include "ops/kernel.h"

enum { RN_GEMM_A, RN_GEMM_B, RN_GEMM_C, RN_GEMM_MATRICES };

/* One call multiplies `count` pairs of matrices that lie `strides` apart, and whose left ones have
 * `m` rows. The other batch axes, in `calls`, are looped over on the host. */
typedef struct rn_gemm_batches {
    int m, count;
    long long strides[RN_GEMM_MATRICES];
    rn_shape calls;
    rn_view views[RN_GEMM_MATRICES];
} rn_gemm_batches;

rn_gemm_batches rn_gemm_batches_of(const rn_matmul_desc *product);

#endif
