/* Generates the patches of a convolution, and the direct convolution. */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/codegen/program.h"
#include "devices/cuda/routes/as_product.h"

rn_status rn_cuda_generate_patches(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_image_desc *image = &desc->image;
    rn_cuda_product product = rn_cuda_as_product(&jit->card, desc);
    rn_dtype dtype = desc->operands[0].dtype;
    int width =
        rn_cuda_width_dividing(rn_cuda_vector_width(jit, desc->operands, 1), image->channels);
    rn_cuda_emit_word(jit, dtype);
    rn_text_printf(&jit->source, "enum { V = %d };\n", width);
    rn_cuda_emit(jit, rn_cuda_product_params_source);
    rn_cuda_emit(jit, rn_cuda_patches_source);
    rn_cuda_add_scratch(jit, product.slice_pixels * rn_cuda_taps(image), rn_dtype_size(dtype));
    rn_cuda_launch launch = {.entry = "write_patches",
                             .buffer_count = 2,
                             .buffers = {rn_cuda_operand(0), rn_cuda_operand(1)}};
    rn_patch_params params = {.channels = image->channels,
                              .vectors = rn_cuda_divider(image->channels / width),
                              .taps_across = rn_cuda_divider(image->columns.size),
                              .taps_down = rn_cuda_divider(image->rows.size),
                              .rows = rn_cuda_window(&image->rows),
                              .columns = rn_cuda_window(&image->columns)};
    for (int64_t slice = 0; slice < product.slices; slice++) {
        params.first_pixel = slice * product.slice_pixels;
        params.count = RN_MIN(product.slice_pixels, rn_cuda_pixels(image) - params.first_pixel) *
                       rn_cuda_taps(image) / width;
        RN_TRY(rn_cuda_add_threads(jit, launch, params.count, &params, sizeof params));
    }
    return RN_OK;
}

/* The window is part of the source, so that its loops unroll. */
static void print_window(rn_text *source, const char *axis, const rn_window *w) {
    rn_text_printf(source, "enum { %sS = %d, %s_STRIDE = %d, %s_DILATION = %d };\n", axis,
                   (int)w->size, axis, (int)w->stride, axis, (int)w->dilation);
}

static rn_status generate_direct(rn_cuda_jit *jit, const rn_kernel_desc *desc, bool pools) {
    enum { CHANNELS_TO_A_THREAD = 8 }; /* as measured on an H100, in f32 and f16 alike */
    const rn_image_desc *image = &desc->image;
    int width = rn_cuda_width_dividing(CHANNELS_TO_A_THREAD, image->out_channels);
    rn_cuda_emit_products(jit, desc->operands[0].dtype);
    rn_text_printf(&jit->source, "enum { V = %d, CHANNELS = %d, POOL = %d };\n", width,
                   (int)image->channels, pools);
    print_window(&jit->source, "ROW", &image->rows);
    print_window(&jit->source, "COLUMN", &image->columns);
    RN_TRY(rn_cuda_emit_epilogue(jit, desc, (rn_cuda_calling){width, image->out_channels}));
    rn_cuda_emit(jit, rn_cuda_direct_source);
    jit->aligned_operands |= (uint32_t)(width > 1) << 1;
    rn_direct_params params = {
        .out_channels = image->out_channels,
        .vectors = rn_cuda_divider(image->out_channels / width),
        .squares_across = rn_cuda_divider(rn_cuda_tiles(image->columns.output, 2)),
        .squares_down = rn_cuda_divider(rn_cuda_tiles(image->rows.output, 2)),
        .rows = rn_cuda_window(&image->rows),
        .columns = rn_cuda_window(&image->columns)};
    params.count =
        image->batch * params.squares_down.by * params.squares_across.by * params.vectors.by;
    rn_cuda_launch launch = rn_cuda_launch_over("convolve_directly", desc);
    launch.threads = RN_CUDA_SMALL_BLOCK;
    return rn_cuda_add_threads(jit, launch, params.count, &params, sizeof params);
}

rn_status rn_cuda_generate_direct(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    return generate_direct(jit, desc, false);
}

rn_status rn_cuda_generate_pooled_direct(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    return generate_direct(jit, desc, true);
}
