/* The part of a product's epilogue that a microkernel or a library can apply by itself. */
#ifndef RN_OPS_EPILOGUE_H
#define RN_OPS_EPILOGUE_H

#include "ops/kernel.h"

/* The start of an epilogue that has the form min(max(product + bias + residual, low), high). */
typedef struct rn_bias_clamp {
    /* The inputs that are added, or 0 for none. Both are dense from their views' offsets on. */
    int bias, residual;
    bool has_low, has_high;
    float low, high;
    int value;     /* the register that holds its result, or -1 if nothing could be matched */
    bool is_whole; /* the epilogue has nothing else, which is also so where there is none */
} rn_bias_clamp;

/* The result of the product or convolution has rows of that many columns. */
rn_bias_clamp rn_match_bias_clamp(const rn_kernel_desc *desc, int64_t columns);
/* Whether the whole epilogue is at most a bias, a residual and a relu, as in cuBLASLt and cuDNN.
 * Those round only once, so the two additions may come in either order. */
bool rn_match_bias_relu(const rn_kernel_desc *desc, rn_bias_clamp *out);

/* Whether `pool` takes the maximum of each 2x2 square of the pixels that `convolution` gives. */
bool rn_pool_halves(const rn_kernel_desc *convolution, const rn_kernel_desc *pool);
/* Describes the two as one. The result has the convolution's inputs and windows, less an odd row or
 * column that the pool would drop, and the pool's output. It points to `operands`. */
rn_kernel_desc rn_absorb_pool(const rn_kernel_desc *convolution, const rn_kernel_desc *pool,
                              rn_operand *operands);

#endif
