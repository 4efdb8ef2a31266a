/* Conversions between f32 and the two 16-bit floats, rounding to nearest even. */
#ifndef RN_TENSOR_HALF_H
#define RN_TENSOR_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t rn_f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float rn_f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Shifts right by 1 to 31 bits, rounding to nearest even. */
static inline uint32_t rn_shift_to_nearest_even(uint32_t bits, uint32_t shift) {
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

static inline float rn_bf16_to_f32(uint16_t half) {
    return rn_f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t rn_f32_to_bf16(float value) {
    uint32_t bits = rn_f32_bits(value);
    if ((bits & 0x7fffffffU) > 0x7f800000U)
        return (uint16_t)(bits >> 16 | 0x40); /* setting the quiet bit keeps it a NaN */
    return (uint16_t)rn_shift_to_nearest_even(bits, 16);
}

static inline float rn_f16_to_f32(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000U) << 16, rest = half & 0x7fffU;
    if (rest < 0x400)
        return rn_f32_from_bits(sign | rn_f32_bits((float)rest * 0x1p-24F));
    uint32_t rebias = rest >= 0x7c00 ? 255 - 31 : 127 - 15;
    return rn_f32_from_bits(sign | ((rest << 13) + (rebias << 23)));
}

static inline uint16_t rn_f32_to_f16(float value) {
    uint32_t bits = rn_f32_bits(value), sign = bits >> 16 & 0x8000U, rest = bits & 0x7fffffffU;
    uint32_t exponent = rest >> 23, half = 0;
    if (rest > 0x7f800000U)
        half = 0x7e00;
    else if (exponent >= 127 + 16)
        half = 0x7c00;
    else if (exponent > 127 - 15)
        half = rn_shift_to_nearest_even(rest - ((127U - 15) << 23), 13);
    else if (exponent >= 127 - 25) /* a subnormal, in units of 2^-24 */
        half = rn_shift_to_nearest_even((rest & 0x7fffffU) | 0x800000U, 126 - exponent);
    return (uint16_t)(sign | half);
}

#endif
