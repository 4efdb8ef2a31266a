/* Patterns of steps in f32, f16 or bf16, and what each is replaced by. A pattern is a tree in
 * prefix order, whose tokens are opcodes and those below. Sums and products match in either order,
 * and casts between floats are passed over. */
#ifndef RN_RUNTIME_COMPILER_PASSES_REWRITE_PATTERNS_H
#define RN_RUNTIME_COMPILER_PASSES_REWRITE_PATTERNS_H

#include "ops/kernel.h"

typedef enum rn_pattern_token {
    /* Of two patterns: */
    RN_T_EITHER = RN_OPCODE_COUNT,

    /* Of one pattern. All the reductions in a pattern are along the same axis, and their results
       are broadcast back along it. */
    RN_T_SUM,
    RN_T_LARGEST,
    /* Only in a replacement: the product, its weights' columns scaled by this. */
    RN_T_PRODUCT_TIMES,

    /* Names, which a replacement may use. In a binary op it may use one that was not met, and the
     * op is then left out. */
    RN_T_X,       /* a tensor as large as the result */
    RN_T_GAIN,    /* anything */
    RN_T_OFFSET,  /* likewise */
    RN_T_EPSILON, /* a constant number */
    RN_T_PRODUCT, /* a matrix product or a convolution, by constant weights */
    /* Constants of moderate size, with a number for each column of the product: */
    RN_T_BIAS,
    RN_T_CHANNELS,
    RN_T_DIVISOR, /* which is not tiny either */

    RN_T_LENGTH, /* the number that is the length of the axis */
    /* Only in a replacement: RN_T_NORMALIZED + n is x under the rn_normalization n. */
    RN_T_NORMALIZED,
    /* RN_T_NUMBER + i is rn_pattern_numbers[i]. */
    RN_T_NUMBER = RN_T_NORMALIZED + RN_NORMALIZATION_COUNT
} rn_pattern_token;

enum { RN_NAME_COUNT = RN_T_LENGTH - RN_T_X };

typedef struct rn_pattern_rule {
    const uint8_t *pattern, *replacement;
} rn_pattern_rule;

extern const double rn_pattern_numbers[];
/* Best first, and ended by one with no pattern. A pattern's alternatives all start with one opcode.
 */
extern const rn_pattern_rule rn_pattern_rules[];

#endif
