/* The generators of the three attention kernels. */
#ifndef RN_DEVICES_CUDA_CODEGEN_ATTENTION_H
#define RN_DEVICES_CUDA_CODEGEN_ATTENTION_H

#include "devices/cuda/codegen/codegen.h"

/* No kernel takes larger heads. A thread of the two that work by tiles has registers for the sums
 * of fewer values, so those take more only if they can be cut in two. */
enum { RN_CUDA_MAX_HEAD_SIZE = 256, RN_CUDA_MAX_TILE_VALUES = 128 };

rn_cuda_generator rn_cuda_generate_attention_tiles, rn_cuda_generate_attention_tensor,
    rn_cuda_generate_attention_query;

#endif
