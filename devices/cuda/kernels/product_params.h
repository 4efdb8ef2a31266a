/* The arguments of the kernels for products and convolutions. Like params.h, which must come first,
 * this is compiled both as C and as CUDA. */
#ifndef RN_DEVICES_CUDA_KERNELS_PRODUCT_PARAMS_H
#define RN_DEVICES_CUDA_KERNELS_PRODUCT_PARAMS_H

enum {
    RN_CUDA_WARP = 32,
    RN_CUDA_SMALL_BLOCK = 128, /* threads, for the kernels that hold much in registers */
    RN_CUDA_FEW_ROWS = 4,
    RN_CUDA_GEMM_TILE = 64 /* a block's square of results */
};

/* The first two count the words that the weights are stored in. */
typedef struct rn_weights_params {
    long long offset, leading, blocks;
    rn_divider block_size;
} rn_weights_params;

typedef struct rn_gemv_params {
    long long rows, n, k, x_offset, x_leading;
    rn_weights_params weights;
} rn_gemv_params;

typedef struct rn_widen_params {
    long long count, k;
    rn_divider runs; /* of one output */
    rn_weights_params weights;
} rn_widen_params;

typedef struct rn_integer_params {
    rn_matmul_params product;
    rn_image_params image;
    rn_divider channels, taps_across; /* the inner axes of one patch */
    long long b_zero_step;
} rn_integer_params;

typedef struct rn_patch_params {
    long long count, first_pixel, channels;
    rn_divider vectors, taps_across, taps_down; /* the axes of one patch, innermost first */
    rn_window_params rows, columns;
} rn_patch_params;

typedef struct rn_direct_params {
    long long count, out_channels;
    rn_divider vectors, squares_across, squares_down; /* the axes of the threads, innermost first */
    rn_window_params rows, columns;
} rn_direct_params;

#endif
