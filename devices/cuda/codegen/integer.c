/* Generates the products and convolutions of quantised tensors. */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/codegen/program.h"
#include "devices/cuda/routes/as_product.h"

/* Emits the kernel that `form` chooses in integer.cu, and gives its arguments. */
static rn_status emit_kernel(rn_cuda_jit *jit, const rn_kernel_desc *desc, const char *form,
                             rn_integer_params *params) {
    bool is_conv = desc->family == RN_INTEGER_CONV;
    params->b_zero_step = desc->operands[RN_INTEGER_B_ZERO].count > 1;
    if (is_conv) {
        params->image = rn_cuda_image_params(desc);
        params->channels = rn_cuda_divider(desc->image.channels);
        params->taps_across = rn_cuda_divider(desc->image.columns.size);
    }
    rn_text_printf(&jit->source,
                   "#define %s\ntypedef %s A;\ntypedef %s B;\nenum { WINDOWS = %d };\n", form,
                   rn_dtype_name(desc->operands[RN_INTEGER_A].dtype),
                   rn_dtype_name(desc->operands[RN_INTEGER_B].dtype),
                   is_conv && !rn_cuda_is_pointwise(&desc->image));
    rn_cuda_emit(jit, rn_cuda_window_source);
    RN_TRY(rn_cuda_emit_epilogue(jit, desc, (rn_cuda_calling){1, rn_product_rows(desc).dims[1]}));
    rn_cuda_emit(jit, rn_cuda_integer_source);
    return RN_OK;
}

rn_status rn_cuda_generate_integer_tiles(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_integer_params params = {.product = rn_cuda_tile_params(jit, desc, RN_CUDA_GEMM_TILE)};
    rn_cuda_emit(jit, rn_cuda_product_params_source);
    rn_cuda_emit(jit, "typedef u32 Sum;\n");
    rn_cuda_emit(jit, rn_cuda_tiles_source);
    RN_TRY(emit_kernel(jit, desc, "TILES", &params));
    return rn_cuda_add_launch(jit, rn_cuda_launch_over("multiply_bytes", desc),
                              params.product.tiles, &params, sizeof params);
}

rn_status rn_cuda_generate_integer_groups(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_integer_params params = {0};
    rn_cuda_emit(jit, rn_cuda_product_params_source);
    RN_TRY(emit_kernel(jit, desc, "GROUPS", &params));
    return rn_cuda_add_launch(jit, rn_cuda_launch_over("multiply_bytes", desc),
                              rn_cuda_tiles(params.image.count, RN_CUDA_THREADS), &params,
                              sizeof params);
}

rn_status rn_cuda_generate_integer_rows(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_integer_params params = {.product = rn_cuda_tile_params(jit, desc, 1)};
    const rn_matmul_params *p = &params.product;
    /* A power of two divides all of these if it divides their bitwise OR. */
    int width = rn_cuda_width_dividing(RN_CUDA_VECTOR_BYTES, p->k | p->batches[0].offset |
                                                                 p->batches[1].offset |
                                                                 (p->m > 1 ? p->a_row_step : 0) |
                                                                 (p->n > 1 ? p->b_column_step : 0));
    jit->aligned_operands |= width > 1 ? 1U << RN_INTEGER_A | 1U << RN_INTEGER_B : 0;
    rn_cuda_emit(jit, rn_cuda_product_params_source);
    rn_text_printf(&jit->source, "enum { V = %d };\n", width);
    RN_TRY(emit_kernel(jit, desc, "FEW_ROWS", &params));
    rn_cuda_launch launch = rn_cuda_launch_over("multiply_bytes", desc);
    launch.threads = RN_CUDA_SMALL_BLOCK;
    return rn_cuda_add_threads(jit, launch, p->n * RN_CUDA_WARP, &params, sizeof params);
}
