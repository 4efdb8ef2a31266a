/* The generators of our own fast kernels for products and convolutions. */
#ifndef RN_DEVICES_CUDA_CODEGEN_PRODUCT_H
#define RN_DEVICES_CUDA_CODEGEN_PRODUCT_H

#include "devices/cuda/codegen/codegen.h"
#include "devices/cuda/kernels/product_params.h"

/* matmul.c */
rn_cuda_generator rn_cuda_generate_gemv, rn_cuda_generate_gemm;
/* Its one launch writes an RN_NARROW_MATMUL's weights, in the input's dtype, to the start of the
 * scratch. That is passed to it in place of input 0. */
rn_cuda_generator rn_cuda_generate_widening;
/* The product that the kernel amounts to, in square tiles of results. */
rn_matmul_params rn_cuda_tile_params(const rn_cuda_jit *jit, const rn_kernel_desc *desc, int side);

/* integer.c */
rn_cuda_generator rn_cuda_generate_integer_rows, rn_cuda_generate_integer_tiles,
    rn_cuda_generate_integer_groups;

/* convolution.c. There is a launch for each slice of the patches, whose two buffers are the images
 * and the start of the scratch. */
rn_cuda_generator rn_cuda_generate_patches, rn_cuda_generate_direct;
/* Its descriptor is a convolution's with even sides, but for an output of a quarter of the size. */
rn_cuda_generator rn_cuda_generate_pooled_direct;

extern const char rn_cuda_product_params_source[], rn_cuda_gemv_source[], rn_cuda_gemm_source[],
    rn_cuda_tiles_source[], rn_cuda_integer_source[], rn_cuda_patches_source[],
    rn_cuda_direct_source[], rn_cuda_weights_source[], rn_cuda_widen_source[];

static inline rn_window_params rn_cuda_window(const rn_window *w) {
    return (rn_window_params){w->input,    w->size,       w->stride,
                              w->dilation, w->pad_before, rn_cuda_divider(w->output)};
}

/* Declares T, Wide and the arguments' types. */
static inline void rn_cuda_emit_products(rn_cuda_jit *jit, rn_dtype dtype) {
    rn_cuda_emit_type(jit, dtype);
    rn_cuda_emit(jit, rn_cuda_product_params_source);
}

#endif
