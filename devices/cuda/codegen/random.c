/* Generates the Philox kernels. Without an epilogue, one source serves all three distributions. */
#include "devices/cuda/codegen/program.h"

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
    rn_cuda_emit(jit, rn_cuda_draw_source);
    RN_TRY(rn_cuda_add_launch(jit, rn_cuda_launch_over("draw_groups", desc),
                              rn_cuda_tiles(groups, RN_CUDA_THREADS), &params, sizeof params));
    return rn_cuda_add_launch(jit, rn_cuda_launch_over("wrap_ones", desc),
                              rn_cuda_tiles(params.count, RN_CUDA_THREADS), &params, sizeof params);
}

rn_status rn_cuda_generate_fused_random(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    enum { MAX_VECTOR = 8 };
    rn_random_params params = {.count = rn_core_result(desc).count};
    int width = rn_cuda_vector_width(jit, desc->operands + 1, desc->input_count);
    width = RN_MAX(RN_MIN(width, MAX_VECTOR), WORDS_PER_GROUP);
    RN_TRY(rn_cuda_emit_epilogue(jit, desc, (rn_cuda_calling){.width = width}));
    rn_text_printf(&jit->source, "enum { V = %d, DISTRIBUTION = %d };\n", width,
                   (int)desc->distribution);
    rn_cuda_emit(jit, rn_cuda_philox_source);
    rn_cuda_emit(jit, rn_cuda_draw_fused_source);
    return rn_cuda_add_launch(jit, rn_cuda_launch_over("draw_fused", desc),
                              rn_cuda_tiles(params.count, (int64_t)width * RN_CUDA_THREADS),
                              &params, sizeof params);
}
