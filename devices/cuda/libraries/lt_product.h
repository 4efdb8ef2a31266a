/* One call of cuBLASLt: relu(a @ b + residual + bias) of row-major matrices, where each part of the
 * epilogue is optional. */
#ifndef RN_DEVICES_CUDA_LIBRARIES_LT_PRODUCT_H
#define RN_DEVICES_CUDA_LIBRARIES_LT_PRODUCT_H

#include "devices/cuda/stream.h"

enum { RN_LT_A, RN_LT_B, RN_LT_RESIDUAL, RN_LT_RESULT, RN_LT_BIAS, RN_LT_OPERANDS };

typedef struct rn_lt_problem {
    rn_dtype dtype;
    rn_matmul_desc sizes; /* its batches are not looked at */
    bool has_bias, has_relu;
    uint32_t alignments[RN_LT_OPERANDS]; /* in bytes, which every run's addresses will have */
} rn_lt_problem;

/* Empty when zeroed. */
typedef struct rn_lt_product {
    rn_dtype dtype;
    rn_lt_operation *operation;
    rn_mutex lock; /* the operation holds the bias's address, and runs may overlap */
    rn_lt_layout *a, *b, *result;
    rn_lt_choice choice;
} rn_lt_product;

/* Takes the first algorithm of cuBLASLt's heuristic. Nothing is timed, so results are the same from
 * run to run. Having none is RN_UNSUPPORTED. Release the product also after a failure. */
rn_status rn_lt_product_prepare(rn_lt_product *product, rn_cuda_gpu *gpu,
                                const rn_lt_problem *problem);
/* The residual and the bias may be NULL. `workspace` has choice.workspace_bytes. */
rn_status rn_lt_product_run(rn_lt_product *product, rn_cuda_stream *stream,
                            void *const at[RN_LT_OPERANDS], void *workspace);
void rn_lt_product_release(rn_lt_product *product, const rn_cuda_api *api);

#endif
