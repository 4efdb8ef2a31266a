/* Generates the Philox kernel. One source serves all three distributions, so it compiles once. */
#include "devices/cuda/codegen/codegen.h"

_Static_assert(+RN_CUDA_DRAW_BITS == +RN_RANDOM_BITS &&
                   +RN_CUDA_DRAW_UNIFORM == +RN_RANDOM_UNIFORM &&
                   +RN_CUDA_DRAW_NORMAL == +RN_RANDOM_NORMAL,
               "the kernel's distributions must be the descriptors'");

enum { WORDS_PER_GROUP = 4 };

rn_status rn_cuda_generate_random(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_random_params params = {.count = desc->operands[1].count,
                               .distribution = (int)desc->distribution};
    /* An offset that is not a multiple of four can spread the numbers over one more group. */
    int64_t groups = rn_cuda_tiles(params.count, WORDS_PER_GROUP) + 1;
    rn_cuda_emit(jit, rn_cuda_philox_source);
    RN_TRY(rn_cuda_add_launch(jit, rn_cuda_launch_over("draw_groups", desc),
                              rn_cuda_tiles(groups, RN_CUDA_THREADS), &params, sizeof params));
    return rn_cuda_add_launch(jit, rn_cuda_launch_over("wrap_ones", desc),
                              rn_cuda_tiles(params.count, RN_CUDA_THREADS), &params, sizeof params);
}
