/* Generates the kernel of a fused elementwise program: codegen/program.c prints the code, and
 * kernels/map.cu runs it at each point. */
#include "devices/cuda/codegen/program.h"

rn_status rn_cuda_generate_map(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    if (rn_kernel_is_move(desc))
        return rn_cuda_generate_move(jit, desc);
    rn_map_params params = {.count = rn_shape_count(&desc->map)};
    int width = rn_cuda_vector_width(jit, desc->operands, rn_kernel_operand_count(desc));
    RN_TRY(rn_cuda_emit_map(jit, desc, width));
    rn_text_printf(&jit->source, "enum { V = %d };\n", width);
    rn_cuda_emit(jit, rn_cuda_map_source);
    return rn_cuda_add_threads(jit, rn_cuda_launch_over("map_points", desc),
                               rn_cuda_tiles(params.count, width), &params, sizeof params);
}
