/* The arguments of the attention kernels. As with params.h, it is compiled as C and as CUDA. */
#ifndef RN_DEVICES_CUDA_KERNELS_ATTENTION_PARAMS_H
#define RN_DEVICES_CUDA_KERNELS_ATTENTION_PARAMS_H

#ifndef __CUDACC__
#include "devices/cuda/kernels/params.h"
#endif

enum {
    RN_CUDA_MASKS = 4,
    RN_CUDA_ATTENTION_OPERANDS = RN_CUDA_MASKS + 6,
    RN_CUDA_ATTENTION_THREADS = 128, /* in a block that takes a tile of queries */
    RN_CUDA_ONE_QUERY_THREADS = 1024
};

typedef struct rn_attention_params {
    /* As rn_attention_layout, for each operand. */
    rn_walk heads;
    rn_strides starts[RN_CUDA_ATTENTION_OPERANDS];
    long long row_steps[RN_CUDA_ATTENTION_OPERANDS], column_steps[RN_CUDA_ATTENTION_OPERANDS];
    long long queries, keys, first_appended;
    long long reach;  /* query i sees no key after i + reach */
    rn_divider tiles; /* of queries, in a head */
    float scale, fills[RN_CUDA_MASKS];
} rn_attention_params;

#endif
