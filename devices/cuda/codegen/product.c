/* Generates the plain convolutions and their gradients, with a thread for each result. */
#include "devices/cuda/codegen/product.h"

/* A filter's gradient splits its sum over the pixels into parts (split-K), until there are about
 * this many partial sums for the threads to share. */
enum { ENOUGH_SUMS = 1 << 17, MIN_PART_PIXELS = 32 };

static const struct {
    const char *source, *entry;
} image_kernels[RN_FAMILY_COUNT] = {
    [RN_CONV] = {rn_cuda_conv_source, "convolve_points"},
    [RN_CONV_INPUT_GRAD] = {rn_cuda_conv_grad_source, "input_gradient_points"},
    [RN_CONV_FILTER_GRAD] = {rn_cuda_conv_grad_source, "filter_gradient_parts"},
};

/* Emits the family's source, and returns its arguments. */
static rn_image_params emit_windows(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_cuda_emit_type(jit, desc->operands[0].dtype);
    rn_cuda_emit(jit, rn_cuda_window_source);
    rn_cuda_emit(jit, image_kernels[desc->family].source);
    return rn_cuda_image_params(desc);
}

rn_status rn_cuda_generate_image(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_image_params params = emit_windows(jit, desc);
    return rn_cuda_add_launch(jit, rn_cuda_launch_over(image_kernels[desc->family].entry, desc),
                              rn_cuda_tiles(params.count, RN_CUDA_THREADS), &params, sizeof params);
}

rn_status rn_cuda_generate_filter_grad(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_image_params params = emit_windows(jit, desc);
    params.parts = RN_MIN(rn_cuda_tiles(ENOUGH_SUMS, params.count),
                          rn_cuda_tiles(params.pixels, MIN_PART_PIXELS));
    int64_t sums = params.parts * params.count;
    size_t wide = RN_MAX(rn_dtype_size(desc->operands[0].dtype), sizeof(float));
    rn_cuda_launch parts = rn_cuda_launch_over(image_kernels[desc->family].entry, desc);
    parts.buffers[2] = rn_cuda_add_scratch(jit, sums, wide);
    rn_cuda_launch totals = {.entry = "filter_gradient_totals",
                             .buffer_count = 2,
                             .buffers = {parts.buffers[2], rn_cuda_operand(2)}};
    RN_TRY(rn_cuda_add_launch(jit, parts, rn_cuda_tiles(sums, RN_CUDA_THREADS), &params,
                              sizeof params));
    return rn_cuda_add_launch(jit, totals, rn_cuda_tiles(params.count, RN_CUDA_THREADS), &params,
                              sizeof params);
}
