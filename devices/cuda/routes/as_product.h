/* Convolutions as matrix products (im2col).
 *
 * The patches of a convolution are a matrix with a row for each output pixel, which holds what lies
 * under that pixel's window. An HWIO filter is already a matrix with a column for each output:
 *
 *     result [pixels, outputs]           = patches  @ filter
 *     filter's gradient [taps, outputs]  = patches' @ dy
 *
 * The images of a 1x1 convolution with no stride or padding are their own patches, and their
 * gradient is dy @ filter'. Other patches are written to the scratch, a slice of the pixels at a
 * time. The slices of a filter's gradient are added up in order, so it is deterministic. */
#ifndef RN_DEVICES_CUDA_ROUTES_AS_PRODUCT_H
#define RN_DEVICES_CUDA_ROUTES_AS_PRODUCT_H

#include "devices/cuda/routes/route.h"

typedef struct rn_cuda_product {
    /* Its factors are the kernel's inputs 0 and 1, unless patches take the place of the first. */
    rn_matmul_desc whole;
    bool has_patches;
    int64_t slice_pixels, slices; /* the last slice may be shorter; without patches there is one */
} rn_cuda_product;

/* Takes a matrix product, whose batch is folded into its rows where it can be; a convolution or its
 * filter's gradient, with one group; or a pointwise convolution's input gradient. */
rn_cuda_product rn_cuda_as_product(const rn_cuda_card *card, const rn_kernel_desc *desc);

/* Whether a warp for each output suits the product. */
bool rn_cuda_has_few_rows(const rn_matmul_desc *p);
/* Whether cuBLASLt can take that product, with the descriptor's epilogue. */
bool rn_cuda_lt_takes(const rn_cuda_card *card, const rn_kernel_desc *desc);
extern const rn_cuda_route_check rn_cuda_lt_check;

/* Whether the images are their own patches. */
bool rn_cuda_is_pointwise(const rn_image_desc *image);

/* How many inputs each output of a convolution has. */
static inline int64_t rn_cuda_taps(const rn_image_desc *image) {
    return image->rows.size * image->columns.size * (image->channels / image->groups);
}

static inline int64_t rn_cuda_pixels(const rn_image_desc *image) {
    return image->batch * image->rows.output * image->columns.output;
}

#endif
