/* What cuBLAS and cuBLASLt are told about a product, worked out with no GPU. */
#ifndef RN_DEVICES_CUDA_LIBRARIES_GEMM_H
#define RN_DEVICES_CUDA_LIBRARIES_GEMM_H

#include "devices/cuda/codegen/codegen.h"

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
/* Whether the libraries have that dtype on the card, and can hold those sizes. */
bool rn_gemm_takes(const rn_cuda_card *card, rn_dtype dtype, const rn_matmul_desc *product);
rn_cu_enum rn_gemm_type(rn_dtype dtype);
rn_cu_enum rn_gemm_compute_type(const rn_cuda_card *card, rn_dtype dtype);
/* The most that a product may use for the partial sums of split-K. */
size_t rn_gemm_workspace_bytes(const rn_cuda_card *card);

#endif
