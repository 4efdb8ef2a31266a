/* Gives the matrix product that a kernel amounts to, and cuts its patches into slices. */
#include "devices/cuda/routes/as_product.h"

#include <limits.h>

/* Each slice costs two launches, so the bound is generous: ResNet-50 in f32 needs 0.9 GiB to take a
 * batch of 128 whole. The count also keeps positions in the patches within 32 bits. */
enum { MAX_PATCH_BYTES = 1 << 30, MAX_PATCH_ELEMENTS = 1 << 28, MEMORY_DIVISOR = 16 };
/* Slices of a multiple of this many pixels start at aligned addresses. */
enum { SLICE_UNIT = 16 };

static bool is_identity(const rn_window *w) {
    return w->size == 1 && w->pad_before == 0 && w->output == w->input &&
           (w->stride == 1 || w->input == 1);
}

bool rn_cuda_is_pointwise(const rn_image_desc *image) {
    return image->groups == 1 && is_identity(&image->rows) && is_identity(&image->columns);
}

/* The slices are as few as the bound allows, and about equal. */
static int64_t slice_pixels(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    uint64_t bytes = RN_MIN(MAX_PATCH_BYTES, card->memory_limit / MEMORY_DIVISOR);
    int64_t elements = (int64_t)(bytes / rn_dtype_size(desc->operands[0].dtype));
    int64_t pixels = rn_cuda_pixels(&desc->image);
    int64_t most = RN_MIN(elements, MAX_PATCH_ELEMENTS) / rn_cuda_taps(&desc->image);
    if (most >= pixels || most < SLICE_UNIT)
        return RN_MAX(RN_MIN(most, pixels), 1);
    int64_t units = rn_cuda_tiles(pixels, SLICE_UNIT);
    return rn_cuda_tiles(units, rn_cuda_tiles(units, most / SLICE_UNIT)) * SLICE_UNIT;
}

static rn_matmul_desc product_of(const rn_kernel_desc *desc) {
    int64_t pixels = rn_cuda_pixels(&desc->image);
    int64_t taps = rn_cuda_taps(&desc->image);
    int64_t outputs = desc->image.out_channels;
    if (desc->family == RN_CONV_INPUT_GRAD)
        return (rn_matmul_desc){.m = pixels,
                                .n = taps,
                                .k = outputs,
                                .a = {.leading = outputs},
                                .b = {.leading = outputs, .transposed = true}};
    bool sums_pixels = desc->family == RN_CONV_FILTER_GRAD;
    return (rn_matmul_desc){.m = sums_pixels ? taps : pixels,
                            .n = outputs,
                            .k = sums_pixels ? pixels : taps,
                            .a = {.leading = taps, .transposed = sums_pixels},
                            .b = {.leading = outputs}};
}

rn_cuda_product rn_cuda_as_product(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    rn_cuda_product product = {.slices = 1};
    if (!rn_family_has_windows(desc->family)) {
        product.whole = desc->matmul;
        rn_matmul_fold_batch(&product.whole, INT_MAX);
        return product;
    }
    product.whole = product_of(desc);
    product.has_patches = !rn_cuda_is_pointwise(&desc->image);
    if (product.has_patches) {
        product.slice_pixels = slice_pixels(card, desc);
        product.slices = rn_cuda_tiles(rn_cuda_pixels(&desc->image), product.slice_pixels);
    }
    return product;
}
