/* Adds a stable radix sort to a kernel. kernels/radix_sort.cu says how it works. */
#ifndef RN_DEVICES_CUDA_CODEGEN_RADIX_SORT_H
#define RN_DEVICES_CUDA_CODEGEN_RADIX_SORT_H

#include "devices/cuda/codegen/codegen.h"

/* Lists of keys that lie end to end in the scratch, each to be sorted by itself. */
typedef struct rn_cuda_sort {
    int64_t segments, length;
    size_t key_bytes;
    rn_cuda_buffer keys;      /* for the caller to fill; afterwards, where the sorted keys are */
    rn_cuda_buffer positions; /* afterwards, the Index that each key had within its list */
} rn_cuda_sort;

/* Emits the sort's source, before which Key must have been declared, and makes room for the keys.
 */
rn_cuda_sort rn_cuda_sort_begin(rn_cuda_jit *jit, int64_t segments, int64_t length,
                                size_t key_bytes);
/* Adds the launches that sort by bits [first_bit, end_bit) of the keys. */
rn_status rn_cuda_sort_by_bits(rn_cuda_jit *jit, rn_cuda_sort *sort, int first_bit, int end_bit);

#endif
