/* The maps that the quantising ops lower to. Each is one kernel of a fixed form, so that the
 * compiler can recognise it until it fuses maps. */
#ifndef RN_OPS_QUANTIZATION_H
#define RN_OPS_QUANTIZATION_H

#include "ops/kernel.h"

typedef enum rn_conversion {
    RN_QUANTIZE,   /* saturate(round(x / scale) + zero) */
    RN_DEQUANTIZE, /* (x - zero) * scale */
    /* (x << shifts) >> 4, where x is read twice and shifts is [4, 0]: the low nibble of each byte,
     * and then the high one. */
    RN_UNPACK_INT4
} rn_conversion;

/* The inputs of the first two. The scale and the zero point are both f32, or both f64. */
enum { RN_CONVERTED, RN_SCALE, RN_ZERO_POINT, RN_CONVERSION_INPUTS };

bool rn_kernel_converts(const rn_kernel_desc *desc, rn_conversion conversion);

#endif
