/* Elementary functions of f32 vectors, by range reduction and minimax polynomials. fit.py derives
 * the coefficients. */
#ifndef RN_DEVICES_CPU_SIMD_MATHS_H
#define RN_DEVICES_CPU_SIMD_MATHS_H

#include <float.h>

#include "devices/cpu/simd/vector.h"

/* Adding this rounds a small number to an integer, which is then in the low bits of the sum. */
#define ROUNDER 0x1.8p23F
/* ln 2 in two parts, for Cody-Waite reduction. The first has few bits, so its multiples
 * are exact. */
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 0x1.7f7d1cp-20F
#define LOG2_E 1.44269504F

#define POLYNOMIAL(x, ...) \
    horner(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

RN_CPU_INLINE vf horner(vf x, const float *coefficients, size_t count) {
    vf sum = vf_set(coefficients[0]);
    RN_CPU_UNROLL for (size_t i = 1; i < count; i++) {
        sum = vf_fma(sum, x, vf_set(coefficients[i]));
    }
    return sum;
}

/* e^x as 2^n * (1 + rest), with n in the low bits of `rounded`. */
typedef struct exponential {
    vf rounded, rest;
} exponential;

RN_CPU_INLINE vf expm1_near_zero(vf r) {
    vf p = POLYNOMIAL(r, 0.00139406521F, 0.00836640317F, 0.0416664034F, 0.16666545F, 0.5F);
    return vf_fma(vf_mul(r, r), p, r);
}

RN_CPU_INLINE vf reduce_by_ln2(vf x, vf rounded) {
    vf n = vf_sub(rounded, vf_set(ROUNDER));
    return vf_fma(n, vf_set(-LN2_LOW), vf_fma(n, vf_set(-LN2_HIGH), x));
}

RN_CPU_INLINE exponential split_exp(vf x) {
    vf rounded = vf_fma(x, vf_set(LOG2_E), vf_set(ROUNDER));
    return (exponential){rounded, expm1_near_zero(reduce_by_ln2(x, rounded))};
}

/* Returns factor * 2^n by adding n to the exponent. The factor and the result must be normal. */
RN_CPU_INLINE vf power_of_two(vf rounded, float factor) {
    return vf_add_bits(vf_shift_left(rounded, 23), vf_set(factor));
}

/* Multiplies by 2^n in two steps, so that the result can be infinite or subnormal. */
RN_CPU_INLINE vf scale_exp(exponential e, vf x) {
    vf half = vf_shift_right(e.rounded, 1);
    vf first = power_of_two(half, 1), second = power_of_two(vf_sub_bits(e.rounded, half), 1);
    vf scaled = vf_fma(e.rest, first, first);
    /* Underflow is slow on some processors, and masked attention would cause it all the time. So a
     * result that would round to zero is multiplied by zero. */
    return vf_mul(scaled, vf_select(vf_less(x, vf_set(-104)), vf_set(0), second));
}

RN_CPU_INLINE vf vf_exp(vf x) {
    return scale_exp(split_exp(vf_clamp(x, -105, 89)), x);
}

/* A cheaper exp for x <= 0, where the second scaling step can be a constant. */
RN_CPU_INLINE vf vf_exp_of_negative(vf x) {
    exponential e = split_exp(vf_max(vf_set(-105), x));
    vf scale = vf_select(vf_less(x, vf_set(-104)), vf_set(0), power_of_two(e.rounded, 0x1p64F));
    return vf_mul(vf_fma(e.rest, scale, scale), vf_set(0x1p-64F));
}

/* For functions that round to x near zero. Returning x there keeps subnormals and the sign
 * of zero. */
RN_CPU_INLINE vf unless_tiny(vf x, vf result) {
    return vf_select(vf_less(vf_abs(x), vf_set(0x1p-25F)), x, result);
}

RN_CPU_INLINE vf vf_expm1(vf x) {
    exponential e = split_exp(vf_clamp(x, -20, 89));
    vf scale = power_of_two(e.rounded, 0.5F);
    vf half = vf_fma(scale, e.rest, vf_sub(scale, vf_set(0.5F)));
    return unless_tiny(x, vf_add(half, half));
}

RN_CPU_INLINE vf vf_sigmoid(vf x) {
    vf small = vf_exp_of_negative(vf_or(x, vf_set(-0.0F))), one = vf_set(1);
    return vf_div(vf_select(vf_less(x, vf_set(0)), small, one), vf_add(one, small));
}

/* tanh x = (e^2x - 1) / (e^2x + 1), with the numerator computed as in expm1. */
RN_CPU_INLINE vf vf_tanh(vf x) {
    vf magnitude = vf_min(vf_set(10), vf_abs(x));
    exponential e = split_exp(vf_add(magnitude, magnitude));
    vf scale = power_of_two(e.rounded, 1), above = vf_fma(scale, e.rest, vf_sub(scale, vf_set(1)));
    return vf_or(vf_div(above, vf_add(above, vf_set(2))), vf_sign_bit(x));
}

/* Splits x into 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2. */
RN_CPU_INLINE vf vf_log(vf x) {
    const float root_half = 0.70710677F;
    vmask subnormal = vf_less(x, vf_set(FLT_MIN));
    vf normal = vf_select(subnormal, vf_mul(x, vf_set(0x1p23F)), x);
    vf moved = vf_add_bits(normal, vf_sub_bits(vf_set(1), vf_set(root_half)));
    vf bias = vf_select(subnormal, vf_set(ROUNDER + 127 + 23), vf_set(ROUNDER + 127));
    vf n = vf_sub(vf_or(vf_shift_right(moved, 23), vf_set(ROUNDER)), bias);
    vf f = vf_sub(vf_add_bits(vf_and(moved, vf_bits(0x7fffff)), vf_set(root_half)), vf_set(1));
    vf p = POLYNOMIAL(f, -0.0786285549F, 0.128840446F, -0.131285787F, 0.141808301F, -0.166245461F,
                      0.20002304F, -0.250008106F, 0.333333164F, -0.5F);
    vf small = vf_add(f, vf_fma(vf_mul(f, f), p, vf_mul(n, vf_set(LN2_LOW))));
    vf result = vf_fma(n, vf_set(LN2_HIGH), small);
    vf not_positive = vf_select(vf_less(x, vf_set(0)), vf_set(NAN), vf_set(-INFINITY));
    result = vf_select(vf_less(vf_set(0), x), result, not_positive);
    return vf_select(vf_less(x, vf_set(INFINITY)), result, x);
}

/* Takes the logarithm of the rounded 1 + x, and corrects it for what the rounding lost. */
RN_CPU_INLINE vf vf_log1p(vf x) {
    vf sum = vf_add(x, vf_set(1)), lost = vf_div(vf_sub(x, vf_sub(sum, vf_set(1))), sum);
    return unless_tiny(x, vf_add(vf_log(sum), vf_select(vf_is_nan(lost), vf_set(0), lost)));
}

/* Uses an odd polynomial below 1, and 1 - exp(polynomial) from there on. */
RN_CPU_INLINE vf vf_erf(vf x) {
    vf magnitude = vf_min(vf_set(4), vf_abs(x)), one = vf_set(1);
    vf p = POLYNOMIAL(vf_mul(magnitude, magnitude), 7.92036808e-05F, -0.000803076138F,
                      0.00519073382F, -0.026855126F, 0.112836182F, -0.376126289F, 0.128379166F);
    vf log_erfc =
        POLYNOMIAL(vf_sub(magnitude, one), 8.99256629e-05F, -0.00148068101F, 0.00945244078F,
                   -0.0412621647F, -0.843172371F, -2.63896275F, -1.84960556F);
    exponential e = split_exp(log_erfc);
    vf scale = power_of_two(e.rounded, -1), beyond = vf_fma(scale, e.rest, vf_add(scale, one));
    return vf_or(vf_select(vf_less(magnitude, one), vf_fma(magnitude, p, magnitude), beyond),
                 vf_sign_bit(x));
}

/* erfc x is e^(-x^2) times a slowly varying factor. The square is kept in two parts, of which the
 * first is exact. */
RN_CPU_INLINE vf vf_erfc(vf x) {
    vf magnitude = vf_min(vf_set(10.25F), vf_abs(x)), head = vf_and(magnitude, vf_bits(0xfffff000));
    vf high = vf_mul(vf_neg(head), head),
       low = vf_mul(vf_sub(head, magnitude), vf_add(head, magnitude));
    vf power = vf_add(high, low), rounded = vf_fma(power, vf_set(LOG2_E), vf_set(ROUNDER));
    exponential e = {rounded, expm1_near_zero(vf_add(reduce_by_ln2(high, rounded), low))};
    vf sum = vf_add(magnitude, vf_set(2)),
       u = vf_div(vf_fma(magnitude, vf_set(-0.5F), vf_set(1)), sum);
    vf p = POLYNOMIAL(u, 0.0104464432F, -0.0668799058F, 0.0468784794F, 0.097171627F, -0.103011221F,
                      -0.172006324F, 0.145746782F, 0.558942556F, 0.68716085F, 0.510791361F);
    vf result = vf_mul(scale_exp(e, power), vf_div(vf_add(p, p), sum));
    return vf_select(vf_less(x, vf_set(0)), vf_sub(vf_set(2), result), result);
}

/* Returns x - turns * pi / 2 in f64, with pi / 2 in two parts. */
RN_CPU_INLINE vd reduce_by_half_pi(vd x, vd turns) {
    return vd_fma(turns, vd_set(-0x1.0b4611a626331p-34), vd_fma(turns, vd_set(-0x1.921fb544p0), x));
}

#define SINE_LIMIT 32768.0F

/* sin(x + quarters * pi / 2), for x from 0 to SINE_LIMIT. */
RN_CPU_INLINE vf shifted_sine(vf x, uint32_t quarters) {
    vf rounded = vf_fma(x, vf_set(0.636619772F), vf_set(ROUNDER));
    vf n = vf_sub(rounded, vf_set(ROUNDER)), quadrant = vf_add_bits(rounded, vf_bits(quarters));
    vf r = vd_narrow(reduce_by_half_pi(vf_widen_low(x), vf_widen_low(n)),
                     reduce_by_half_pi(vf_widen_high(x), vf_widen_high(n)));
    vf square = vf_mul(r, r);
    vf p = POLYNOMIAL(square, -0.000195067958F, 0.00833210163F, -0.166666538F);
    vf cosine = POLYNOMIAL(square, 2.44306648e-05F, -0.00138873013F, 0.0416666456F, -0.5F, 1);
    /* Shifted to the top, the quadrant's high bit is a float's sign, and its low bit makes the
     * float 2 and not 0. They say whether to negate, and whether to use the cosine. */
    vf top = vf_shift_left(quadrant, 30);
    vf magnitude =
        vf_select(vf_less(vf_set(1), vf_abs(top)), cosine, vf_fma(vf_mul(r, square), p, r));
    return vf_xor(magnitude, vf_sign_bit(top));
}

/* Computes the lanes that are beyond SINE_LIMIT again, with the C library. */
static vf with_large_angles(vf x, vf result, float (*function)(float)) {
    float angles[LANES], results[LANES];
    vf_store(angles, x);
    vf_store(results, result);
    for (int i = 0; i < LANES; i++)
        if (!(fabsf(angles[i]) < SINE_LIMIT))
            results[i] = function(angles[i]);
    return vf_load(results);
}

RN_CPU_INLINE vf vf_sin(vf x) {
    vf result = vf_xor(shifted_sine(vf_abs(x), 0), vf_sign_bit(x));
    bool small = vmask_all(vf_less(vf_abs(x), vf_set(SINE_LIMIT)));
    return small ? result : with_large_angles(x, result, sinf);
}

RN_CPU_INLINE vf vf_cos(vf x) {
    vf result = shifted_sine(vf_abs(x), 1);
    bool small = vmask_all(vf_less(vf_abs(x), vf_set(SINE_LIMIT)));
    return small ? result : with_large_angles(x, result, cosf);
}

#endif
