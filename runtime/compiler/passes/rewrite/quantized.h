/* Finding the integers behind a float buffer, for the rules on quantised graphs.
 *
 * Constant folding is lazy, so a rule can look through a dequantising that has been folded. If no
 * step then reads the floats, they are never made. */
#ifndef RN_RUNTIME_COMPILER_PASSES_REWRITE_QUANTIZED_H
#define RN_RUNTIME_COMPILER_PASSES_REWRITE_QUANTIZED_H

#include "ops/quantization.h"
#include "runtime/compiler/passes/rewrite/rewrite.h"

/* What dequantize_linear reads, at each point of a walk over its result. The walk's points keep
 * their order, but its axes may be split, and those of size 1 are dropped. */
typedef struct rn_quantized {
    const rn_step *map;
    /* The integers and their f32 scales and zero points, and a view for each. */
    rn_buffer *inputs[RN_CONVERSION_INPUTS];
    rn_view_set walk;
} rn_quantized;

/* Whether a step, which may be NULL, dequantises. `walk` has one view, which reads its result. */
bool rn_read_dequantizing(const rn_step *map, rn_view_set walk, rn_quantized *out);
/* Whether an f32 buffer is dequantised integers, perhaps moved since. `walk` reads it. */
bool rn_find_quantized(const rn_rewriter *r, const rn_buffer *buffer, rn_view_set walk,
                       rn_quantized *out);
/* The same for all of a buffer, in order. */
bool rn_find_all_quantized(const rn_rewriter *r, const rn_buffer *buffer, rn_quantized *out);
/* Gives what the walk reads of one input, densely. */
rn_buffer *rn_quantized_part(rn_rewriter *r, const rn_quantized *q, int input);
/* Drops all but the innermost axes of the walk, which have `count` points. False if the scale or
 * the zero point changes along an axis that is dropped. */
bool rn_quantized_keep_inner(rn_quantized *q, int64_t count);

typedef struct rn_affine {
    double scale, zero;
} rn_affine;

/* Whether a conversion with these inputs has one known scale and zero point, so moderate that a
 * larger integer stands for a larger float, and that quantising gives each integer back. */
bool rn_find_affine(rn_rewriter *r, rn_buffer *const *inputs, rn_affine *out);

#endif
