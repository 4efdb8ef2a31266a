/* Elementary functions of vectors, by range reduction and minimax polynomials. This is a template:
 * reals.h includes it for f32, which gives vf_exp and so on, and for f64, which gives vd_exp. */

/* Adding this rounds a small number to an integer, which is then in the low bits of the sum. */
#define ROUNDER PICK(0x1.8p23F, 0x1.8p52)
#define FRACTION_BITS PICK(23, 52)
/* ln 2 in two parts, for Cody-Waite reduction. The first has few bits, so its multiples
 * are exact. */
#define LN2_HIGH PICK(0x1.62e4p-1F, 0x1.62e42feep-1)
#define LN2_LOW PICK(0x1.7f7d1cp-20F, 0x1.a39ef35793c76p-33)
#define LOG2_E 1.4426950408889634
/* e^x rounds to zero below the first, and overflows at the second. */
#define LEAST_EXPONENT PICK(-104, -746)
#define GREATEST_EXPONENT PICK(89, 710)

#define POLYNOMIAL(name, x) NAME(horner)(x, NAME(name##_terms), RN_COUNT(NAME(name##_terms)))

/* A long polynomial's odd and even terms make two chains, which halves the latency. */
RN_CPU_INLINE vreal NAME(horner)(vreal x, const real *terms, size_t count) {
    size_t chains = count > 10 ? 2 : 1;
    vreal step = chains == 2 ? V(mul)(x, x) : x;
    vreal sums[2] = {ALL(terms[0]), ALL(terms[1])};
    RN_CPU_UNROLL for (size_t i = chains; i + 1 < count; i += chains) {
        sums[0] = V(fma)(sums[0], step, ALL(terms[i]));
        if (chains == 2 && i + 2 < count)
            sums[1] = V(fma)(sums[1], step, ALL(terms[i + 1]));
    }
    vreal sum = sums[0];
    if (chains == 2)
        sum = count % 2 ? V(fma)(sums[0], x, sums[1]) : V(fma)(sums[1], x, sums[0]);
    return V(fma)(sum, x, ALL(terms[count - 1]));
}

/* e^x as 2^n * (1 + rest), with n in the low bits of `rounded`. */
typedef struct NAME(exponential) {
    vreal rounded, rest;
} NAME(exponential);

RN_CPU_INLINE vreal NAME(expm1_near_zero)(vreal r) {
    return V(fma)(V(mul)(r, r), POLYNOMIAL(exp, r), r);
}

RN_CPU_INLINE vreal NAME(reduce_by_ln2)(vreal x, vreal rounded) {
    vreal n = V(sub)(rounded, ALL(ROUNDER));
    return V(fma)(n, ALL(-LN2_LOW), V(fma)(n, ALL(-LN2_HIGH), x));
}

RN_CPU_INLINE NAME(exponential) NAME(split_exp)(vreal x) {
    vreal rounded = V(fma)(x, ALL(LOG2_E), ALL(ROUNDER));
    return (NAME(exponential)){rounded, NAME(expm1_near_zero)(NAME(reduce_by_ln2)(x, rounded))};
}

/* Returns factor * 2^n by adding n to the exponent. The factor and the result must be normal. */
RN_CPU_INLINE vreal NAME(power_of_two)(vreal rounded, real factor) {
    return V(add_bits)(V(shift_left)(rounded, FRACTION_BITS), ALL(factor));
}

/* Underflow is slow on some processors, and masked attention would cause it all the time. So an
 * exponential that would round to zero is multiplied by zero. */
RN_CPU_INLINE vreal NAME(unless_vanishing)(vreal x, vreal scale) {
    return V(select)(V(less)(x, ALL(LEAST_EXPONENT)), ALL(0), scale);
}

/* Multiplies by 2^n in two steps, so that the result can be infinite or subnormal. */
RN_CPU_INLINE vreal NAME(scale_exp)(NAME(exponential) e, vreal x) {
    vreal half = V(shift_right)(e.rounded, 1);
    vreal first = NAME(power_of_two)(half, 1);
    vreal second = NAME(power_of_two)(V(sub_bits)(e.rounded, half), 1);
    return V(mul)(V(fma)(e.rest, first, first), NAME(unless_vanishing)(x, second));
}

FUNCTION vreal V(exp)(vreal x) {
    return NAME(scale_exp)(NAME(split_exp)(V(clamp)(x, LEAST_EXPONENT - 1, GREATEST_EXPONENT)), x);
}

/* A cheaper exp for x <= 0, where the second scaling step can be a constant. */
FUNCTION vreal V(exp_of_negative)(vreal x) {
    NAME(exponential) e = NAME(split_exp)(V(max)(ALL(LEAST_EXPONENT - 1), x));
    vreal scale = NAME(unless_vanishing)(x, NAME(power_of_two)(e.rounded, 0x1p64F));
    return V(mul)(V(fma)(e.rest, scale, scale), ALL(0x1p-64));
}

/* For functions that round to x near zero. Returning x there keeps subnormals and the sign
 * of zero. */
RN_CPU_INLINE vreal NAME(unless_tiny)(vreal x, vreal result) {
    return V(select)(V(less)(V(abs)(x), ALL(PICK(0x1p-25, 0x1p-54))), x, result);
}

FUNCTION vreal V(expm1)(vreal x) {
    NAME(exponential) e = NAME(split_exp)(V(clamp)(x, PICK(-20, -40), GREATEST_EXPONENT));
    vreal scale = NAME(power_of_two)(e.rounded, 0.5F);
    vreal half = V(fma)(scale, e.rest, V(sub)(scale, ALL(0.5)));
    return NAME(unless_tiny)(x, V(add)(half, half));
}

RN_CPU_INLINE vreal V(sigmoid)(vreal x) {
    vreal small = V(exp_of_negative)(V(or)(x, ALL(-0.0)));
    return V(div)(V(select)(V(less)(x, ALL(0)), small, ALL(1)), V(add)(ALL(1), small));
}

/* tanh x = (e^2x - 1) / (e^2x + 1), with the numerator computed as in expm1. */
RN_CPU_INLINE vreal V(tanh)(vreal x) {
    vreal magnitude = V(min)(ALL(PICK(10, 20)), V(abs)(x));
    NAME(exponential) e = NAME(split_exp)(V(add)(magnitude, magnitude));
    vreal scale = NAME(power_of_two)(e.rounded, 1);
    vreal above = V(fma)(scale, e.rest, V(sub)(scale, ALL(1)));
    return V(or)(V(div)(above, V(add)(above, ALL(2))), V(sign_bit)(x));
}

/* Splits x into 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2. */
FUNCTION vreal V(log)(vreal x) {
    const vreal root_half = ALL(PICK(0.70710677, 0x1.6a09ep-1));
    const vreal fraction = ALL(PICK(0x0.fffffep-126, 0x0.fffffffffffffp-1022)); /* as a mask */
    const real bias = ROUNDER + PICK(127, 1023);
    vmask subnormal = V(less)(x, ALL(PICK(FLT_MIN, DBL_MIN)));
    vreal normal = V(select)(subnormal, V(mul)(x, ALL(PICK(0x1p23, 0x1p52))), x);
    vreal moved = V(add_bits)(normal, V(sub_bits)(ALL(1), root_half));
    vreal n = V(sub)(V(or)(V(shift_right)(moved, FRACTION_BITS), ALL(ROUNDER)),
                     V(select)(subnormal, ALL(bias + FRACTION_BITS), ALL(bias)));
    vreal f = V(sub)(V(add_bits)(V(and)(moved, fraction), root_half), ALL(1));
    vreal p = V(fma)(POLYNOMIAL(log, f), f, ALL(-0.5));
    vreal small = V(add)(f, V(fma)(V(mul)(f, f), p, V(mul)(n, ALL(LN2_LOW))));
    vreal result = V(fma)(n, ALL(LN2_HIGH), small);
    vreal not_positive = V(select)(V(less)(x, ALL(0)), ALL(NAN), ALL(-INFINITY));
    result = V(select)(V(less)(ALL(0), x), result, not_positive);
    return V(select)(V(less)(x, ALL(INFINITY)), result, x);
}

/* Takes the logarithm of the rounded 1 + x, and corrects it for what the rounding lost. */
FUNCTION vreal V(log1p)(vreal x) {
    vreal sum = V(add)(x, ALL(1));
    vreal lost = V(div)(V(sub)(x, V(sub)(sum, ALL(1))), sum);
    return NAME(unless_tiny)(x, V(add)(V(log)(sum), V(select)(V(is_nan)(lost), ALL(0), lost)));
}

/* Uses an odd polynomial below 1, and 1 - exp(polynomial) from there on. */
RN_CPU_INLINE vreal V(erf)(vreal x) {
    vreal magnitude = V(min)(ALL(PICK(4, 6)), V(abs)(x));
    vreal below = V(fma)(magnitude, POLYNOMIAL(erf, V(mul)(magnitude, magnitude)), magnitude);
    NAME(exponential) e = NAME(split_exp)(POLYNOMIAL(log_erfc, V(sub)(magnitude, ALL(1))));
    vreal scale = NAME(power_of_two)(e.rounded, -1);
    vreal beyond = V(fma)(scale, e.rest, V(add)(scale, ALL(1)));
    return V(or)(V(select)(V(less)(magnitude, ALL(1)), below, beyond), V(sign_bit)(x));
}

/* erfc x is e^(-x^2) times a slowly varying factor. The square is kept in two parts, of which the
 * first is exact. */
RN_CPU_INLINE vreal V(erfc)(vreal x) {
    vreal magnitude = V(min)(ALL(PICK(10.25, 27.35)), V(abs)(x));
    vreal head = V(shift_left)(V(shift_right)(magnitude, PICK(12, 27)), PICK(12, 27));
    vreal high = V(mul)(V(neg)(head), head);
    vreal low = V(mul)(V(sub)(head, magnitude), V(add)(head, magnitude));
    vreal power = V(add)(high, low);
    vreal rounded = V(fma)(power, ALL(LOG2_E), ALL(ROUNDER));
    vreal rest = NAME(expm1_near_zero)(V(add)(NAME(reduce_by_ln2)(high, rounded), low));
    vreal sum = V(add)(magnitude, ALL(2));
    vreal p = POLYNOMIAL(erfc, V(div)(V(fma)(magnitude, ALL(-0.5), ALL(1)), sum));
    vreal result = V(mul)(NAME(scale_exp)((NAME(exponential)){rounded, rest}, power),
                          V(div)(V(add)(p, p), sum));
    return V(select)(V(less)(x, ALL(0)), V(sub)(ALL(2), result), result);
}

#ifdef FOR_F32
/* These return x - turns * pi / 2, with pi / 2 in parts. f32 computes it in f64. */
RN_CPU_INLINE vd reduce_widened(vd x, vd turns) {
    return vd_fma(turns, vd_set(-0x1.0b4611a626331p-34), vd_fma(turns, vd_set(-0x1.921fb544p0), x));
}

RN_CPU_INLINE vf reduce_by_half_pi_f32(vf x, vf turns) {
    return vd_narrow(reduce_widened(vf_widen_low(x), vf_widen_low(turns)),
                     reduce_widened(vf_widen_high(x), vf_widen_high(turns)));
}
#else
RN_CPU_INLINE vd reduce_by_half_pi_f64(vd x, vd turns) {
    x = vd_fma(turns, vd_set(-0x1.921fb54442d18p0), x);
    x = vd_fma(turns, vd_set(-0x1.1a62633145c07p-54), x);
    return vd_fma(turns, vd_set(0x1.f1976b7ed8fbcp-110), x);
}
#endif

#define SINE_LIMIT PICK(32768, 0x1p24)

/* sin(x + quarters * pi / 2), for x from 0 to SINE_LIMIT. */
FUNCTION vreal V(shifted_sine)(vreal x, int quarters) {
    vreal rounded = V(fma)(x, ALL(0.6366197723675814), ALL(ROUNDER));
    vreal r = NAME(reduce_by_half_pi)(x, V(sub)(rounded, ALL(ROUNDER)));
    vreal square = V(mul)(r, r);
    vreal sine = V(fma)(V(mul)(r, square), POLYNOMIAL(sin, square), r);
    vreal cosine = V(fma)(POLYNOMIAL(cos, square), square, ALL(1));
    /* Shifted to the top, the quadrant's high bit is a float's sign, and its low bit makes the
     * float 2 and not 0. They say whether to negate, and whether to use the cosine. */
    vreal top = V(shift_left)(quarters ? V(add)(rounded, ALL(quarters)) : rounded, PICK(30, 62));
    return V(xor)(V(select)(V(less)(ALL(1), V(abs)(top)), cosine, sine), V(sign_bit)(top));
}

/* ---- Partial functions ----
 *
 * These give a NaN or an infinity for the few operands that they cannot do accurately, such as a
 * vast angle or atan2(0, 0). Their loops pass such lanes to the C library. */

RN_CPU_INLINE vreal NAME(only_if)(vmask condition, vreal result) {
    return V(select)(condition, result, ALL(NAN));
}

RN_CPU_INLINE vreal V(sin)(vreal x) {
    vreal result = V(xor)(V(shifted_sine)(V(abs)(x), 0), V(sign_bit)(x));
    return NAME(only_if)(V(less)(V(abs)(x), ALL(SINE_LIMIT)), result);
}

RN_CPU_INLINE vreal V(cos)(vreal x) {
    return NAME(only_if)(V(less)(V(abs)(x), ALL(SINE_LIMIT)), V(shifted_sine)(V(abs)(x), 1));
}

#ifndef ONLY_COMMON_FUNCTIONS

RN_CPU_INLINE vreal V(tan)(vreal x) {
    return V(div)(V(sin)(x), V(shifted_sine)(V(abs)(x), 1));
}

/* A polynomial gives the angle from the nearer axis, which is then reflected into its octant. */
RN_CPU_NOINLINE vreal V(atan2)(vreal y, vreal x) {
    const real half_pi = (real)1.5707963267948966, half_pi_low = PICK(-4.371139e-8F, 6.123234e-17);
    vmask is_steep = V(less)(V(abs)(x), V(abs)(y));
    vreal slope = V(abs)(V(div)(V(select)(is_steep, x, y), V(select)(is_steep, y, x)));
    vreal square = V(mul)(slope, slope);
    vreal angle = V(fma)(V(mul)(slope, square), POLYNOMIAL(atan, square), slope);
    vreal quarters = V(select)(is_steep, ALL(1), V(select)(V(less)(x, ALL(0)), ALL(2), ALL(0)));
    angle = V(xor)(angle, V(sign_bit)(V(select)(is_steep, V(neg)(x), x)));
    angle = V(fma)(quarters, ALL(half_pi), V(fma)(quarters, ALL(half_pi_low), angle));
    return V(or)(V(abs)(angle), V(sign_bit)(y));
}

RN_CPU_INLINE vreal V(atan)(vreal x) {
    return V(atan2)(x, ALL(1));
}

RN_CPU_INLINE vreal NAME(other_side)(vreal x) {
    return V(sqrt)(V(fma)(V(neg)(x), x, ALL(1)));
}

RN_CPU_INLINE vreal V(asin)(vreal x) {
    return V(atan2)(x, NAME(other_side)(x));
}

RN_CPU_INLINE vreal V(acos)(vreal x) {
    return V(atan2)(NAME(other_side)(x), x);
}

/* The hyperbolic functions and their inverses avoid cancellation through expm1 and log1p. */
RN_CPU_INLINE vreal V(sinh)(vreal x) {
    vreal e = V(expm1)(V(abs)(x));
    vreal twice = V(add)(e, V(div)(e, V(add)(e, ALL(1))));
    return V(xor)(V(mul)(twice, ALL(0.5)), V(sign_bit)(x));
}

RN_CPU_INLINE vreal V(cosh)(vreal x) {
    vreal e = V(exp)(V(abs)(x));
    return V(fma)(e, ALL(0.5), V(div)(ALL(0.5), e));
}

RN_CPU_NOINLINE vreal NAME(signed_log1p)(vreal argument, vreal sign) {
    return V(xor)(V(log1p)(argument), V(sign_bit)(sign));
}

RN_CPU_INLINE vreal V(asinh)(vreal x) {
    vreal rest = V(div)(V(mul)(x, x), V(add)(V(sqrt)(V(fma)(x, x, ALL(1))), ALL(1)));
    return NAME(signed_log1p)(V(add)(V(abs)(x), rest), x);
}

RN_CPU_INLINE vreal V(acosh)(vreal x) {
    vreal argument = V(add)(V(sub)(x, ALL(1)), V(sqrt)(V(fma)(x, x, ALL(-1))));
    return NAME(signed_log1p)(NAME(only_if)(V(less)(ALL(0), x), argument), x);
}

RN_CPU_INLINE vreal V(atanh)(vreal x) {
    vreal magnitude = V(abs)(x);
    vreal argument = V(div)(V(add)(magnitude, magnitude), V(sub)(ALL(1), magnitude));
    return V(mul)(NAME(signed_log1p)(argument, x), ALL(0.5));
}

/* While the quotient is small enough to be rounded to an integer, the remainder is exact. */
RN_CPU_INLINE vreal V(mod)(vreal x, vreal y) {
    vreal quotient = V(abs)(V(div)(x, y));
    vreal whole = V(sub)(V(add)(quotient, ALL(ROUNDER)), ALL(ROUNDER));
    vreal rest = V(fma)(V(neg)(whole), V(abs)(y), V(abs)(x));
    rest = V(select)(V(less)(rest, ALL(0)), V(add)(rest, V(abs)(y)), rest);
    return NAME(only_if)(V(less)(quotient, ALL(ROUNDER / 4)), V(or)(rest, V(sign_bit)(x)));
}

RN_CPU_INLINE vreal V(floor_mod)(vreal x, vreal y) {
    vreal rest = V(mod)(x, y);
    return V(select)(V(less)(V(xor)(rest, V(sign_bit)(y)), ALL(0)), V(add)(rest, y), rest);
}

#ifdef FOR_F32
RN_CPU_INLINE vd widened_power(vd x, vd y) {
    return vd_exp(vd_mul(y, vd_log(x)));
}

/* e^(y log |x|) in f64, whose spare bits absorb the error that a large exponent magnifies. */
RN_CPU_INLINE vf vf_pow(vf x, vf y) {
    vf size = vd_narrow(widened_power(vf_widen_low(vf_abs(x)), vf_widen_low(y)),
                        widened_power(vf_widen_high(vf_abs(x)), vf_widen_high(y)));
    /* A negative base needs a whole exponent, whose lowest bit is the result's sign. */
    vf rounded = vf_add(vf_clamp(y, -0x1p21F, 0x1p21F), vf_set(ROUNDER));
    vf fraction = vf_abs(vf_sub(vf_sub(rounded, vf_set(ROUNDER)), y));
    vf of_negative = vf_select(vf_less(vf_set(0), fraction), vf_set(NAN),
                               vf_or(size, vf_shift_left(rounded, 31)));
    return vf_select(vf_less(vf_or(vf_sign_bit(x), vf_set(1)), vf_set(0)), of_negative, size);
}
#endif
#endif
