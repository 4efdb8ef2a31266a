/* The vector loops of reductions, softmax and normalisation, for f32. Sums are accumulated
 * in f64. */
#ifndef RN_DEVICES_CPU_SIMD_REDUCTION_H
#define RN_DEVICES_CPU_SIMD_REDUCTION_H

#include "devices/cpu/simd/maths.h"

/* Two accumulators hide the latency of an addition. They start at -0, which leaves any sum as it
 * is. */
static double sum_row(const float *x, int64_t count) {
    vsum even = vsum_set(-0.0), odd = even;
    for (; count >= 2 * LANES; count -= 2 * LANES, x += 2 * LANES) {
        even = vsum_add(even, vf_load(x));
        odd = vsum_add(odd, vf_load(x + LANES));
    }
    EACH_VECTOR(i, lanes, count, even = vsum_add(even, vf_load_or(x + i, lanes, vf_set(-0.0F))));
    return vsum_total((vsum){vd_add(even.low, odd.low), vd_add(even.high, odd.high)});
}

/* The maximum of sign * x, in every lane. */
static vf max_of_row(const float *x, int64_t count, float sign) {
    vf flip = vf_sign_bit(vf_set(sign)), best = vf_set(-INFINITY), worst = vf_xor(best, flip);
    for (; count >= 4 * LANES; count -= 4 * LANES, x += 4 * LANES) {
        vf four[4];
        EACH_OF(4, i) four[i] = vf_xor(vf_load(x + i * LANES), flip);
        best = vf_maximum(best,
                          vf_maximum(vf_maximum(four[0], four[1]), vf_maximum(four[2], four[3])));
    }
    EACH_VECTOR(i, lanes, count,
                best = vf_maximum(best, vf_xor(vf_load_or(x + i, lanes, worst), flip)));
    return vf_spread_maximum(best);
}

static double reduce_row(rn_opcode combine, const float *x, int64_t count) {
    if (combine == RN_EW_ADD)
        return sum_row(x, count);
    float sign = combine == RN_EW_MAX ? 1 : -1;
    return sign * vf_first(max_of_row(x, count, sign));
}

static void add_rows(double *totals, const float *x, int64_t stride, int64_t rows,
                     int64_t columns) {
    int64_t j = 0;
    for (; j + LANES <= columns; j += LANES) {
        vsum sum = {vd_load(totals + j), vd_load(totals + j + LANES / 2)};
        for (int64_t i = 0; i < rows; i++)
            sum = vsum_add(sum, vf_load(x + i * stride + j));
        vd_store(totals + j, sum.low);
        vd_store(totals + j + LANES / 2, sum.high);
    }
    for (; j < columns; j++) {
        double sum = totals[j];
        for (int64_t i = 0; i < rows; i++)
            sum += x[i * stride + j];
        totals[j] = sum;
    }
}

static int64_t find_not_less(const float *x, int64_t count, float sign, float bound) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        if (!vmask_all(vf_less(vf_mul(vf_load(x + i), vf_set(sign)), vf_set(bound))))
            break;
    while (i < count && sign * x[i] < bound)
        i++;
    return i;
}

/* The vectors that are normalised together. They are either one row, whose lanes share their
 * statistics, or a walk down adjacent columns, where each lane has its own. */
typedef struct strip {
    int64_t length, stride;
    int columns; /* 0 for a row */
} strip;

#define EACH_IN_STRIP(s, at, lanes, ...)                                           \
    do {                                                                           \
        if (!(s).columns)                                                          \
            EACH_VECTOR(at, lanes, (s).length, __VA_ARGS__);                       \
        else                                                                       \
            for (int64_t at = 0; at < (s).length * (s).stride; at += (s).stride) { \
                const int lanes = (s).columns;                                     \
                __VA_ARGS__;                                                       \
            }                                                                      \
    } while (0)

RN_CPU_INLINE vsum strip_total(strip s, vsum sum, double factor) {
    if (!s.columns)
        return vsum_set(vsum_total(sum) * factor);
    return (vsum){vd_mul(sum.low, vd_set(factor)), vd_mul(sum.high, vd_set(factor))};
}

RN_CPU_INLINE vf vsum_narrow(vsum sum) {
    return vd_narrow(sum.low, sum.high);
}

/* Stable softmax in three passes: the maximum, the shifted exponentials and their sum,
 * the scaling. */
static void softmax(strip s, float *out, const float *x, bool logarithm) {
    vf minus_infinity = vf_set(-INFINITY), maximum = minus_infinity;
    /* The maximum may drop a NaN, which will spoil the sum in any case. */
    EACH_IN_STRIP(s, at, lanes,
                  maximum = vf_max(vf_load_or(x + at, lanes, minus_infinity), maximum));
    if (!s.columns)
        maximum = vf_spread_maximum(maximum);
    vsum sum = vsum_set(0);
    EACH_IN_STRIP(s, at, lanes, {
        vf shifted = vf_sub(vf_load_or(x + at, lanes, minus_infinity), maximum);
        vf power = vf_exp_of_negative(shifted);
        sum = vsum_add(sum, power);
        vf_store_some(out + at, lanes, logarithm ? shifted : power);
    });
    vf total = vsum_narrow(strip_total(s, sum, 1));
    vf scale = logarithm ? vf_set(1) : vf_div(vf_set(1), total);
    vf shift = logarithm ? vf_neg(vf_log(total)) : vf_set(0);
    EACH_IN_STRIP(
        s, at, lanes,
        vf_store_some(out + at, lanes, vf_fma(vf_load_some(out + at, lanes), scale, shift)));
}

RN_CPU_INLINE vd inverse_deviation(vd mean, vd mean_square, double epsilon) {
    vd variance = vd_max(vd_set(0), vd_sub(mean_square, vd_mul(mean, mean)));
    return vd_div(vd_set(1), vd_sqrt(vd_add(variance, vd_set(epsilon))));
}

/* The corrected two-pass algorithm for the variance. The mean is subtracted in two parts, its f32
 * value and then the mean of the residuals, so that a large mean costs no accuracy. */
static void standardize(strip s, float *out, const float *x, double epsilon, bool is_centred) {
    double inverse_length = 1 / (double)s.length;
    vsum sum = vsum_set(0), residuals = sum, squares = sum;
    if (is_centred) {
        EACH_IN_STRIP(s, at, lanes, sum = vsum_add(sum, vf_load_or(x + at, lanes, vf_set(0))));
    }
    vf mean = vsum_narrow(strip_total(s, sum, inverse_length));
    EACH_IN_STRIP(s, at, lanes, {
        vf residual = vf_sub(vf_load_or(x + at, lanes, mean), mean);
        vd low = vf_widen_low(residual), high = vf_widen_high(residual);
        residuals = vsum_add(residuals, residual);
        squares.low = vd_fma(low, low, squares.low);
        squares.high = vd_fma(high, high, squares.high);
    });
    residuals = is_centred ? strip_total(s, residuals, inverse_length) : vsum_set(0);
    squares = strip_total(s, squares, inverse_length);
    vf correction = vsum_narrow(residuals);
    vf scale = vd_narrow(inverse_deviation(residuals.low, squares.low, epsilon),
                         inverse_deviation(residuals.high, squares.high, epsilon));
    EACH_IN_STRIP(s, at, lanes, {
        vf centred = vf_sub(vf_sub(vf_load_some(x + at, lanes), mean), correction);
        vf_store_some(out + at, lanes, vf_mul(centred, scale));
    });
}

static void normalize(const rn_axis_desc *axis, float *out, const float *x, int64_t columns) {
    for (int64_t j = 0; j < columns; j += LANES) {
        strip s = {axis->length, axis->inner,
                   axis->inner > 1 ? (int)RN_MIN(columns - j, LANES) : 0};
        if (axis->normalization >= RN_STANDARDIZE)
            standardize(s, out + j, x + j, axis->epsilon, axis->normalization == RN_STANDARDIZE);
        else
            softmax(s, out + j, x + j, axis->normalization == RN_LOG_SOFTMAX);
    }
}

#endif
