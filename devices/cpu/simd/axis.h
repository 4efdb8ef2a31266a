/* The loops of reductions and normalisations, for f32. Sums are kept in f64. */
#ifndef RN_DEVICES_CPU_SIMD_AXIS_H
#define RN_DEVICES_CPU_SIMD_AXIS_H

#include "devices/cpu/simd/maths.h"

static double sum_row(const float *x, int64_t count) {
    vsum even = vsum_set(-0.0), odd = even;
    for (; count >= 2 * LANES; count -= 2 * LANES, x += 2 * LANES) {
        even = vsum_add(even, vf_load(x));
        odd = vsum_add(odd, vf_load(x + LANES));
    }
    EACH_VECTOR(i, lanes, count, even = vsum_add(even, vf_load_or(x + i, lanes, vf_set(-0.0F))));
    return vsum_total((vsum){vd_add(even.low, odd.low), vd_add(even.high, odd.high)});
}

/* The greatest of sign * x, in every lane. */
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

static void add_rows(double *totals, const float *x, int64_t step, int64_t rows, int64_t columns) {
    int64_t j = 0;
    for (; j + LANES <= columns; j += LANES) {
        vsum sum = {vd_load(totals + j), vd_load(totals + j + LANES / 2)};
        for (int64_t i = 0; i < rows; i++)
            sum = vsum_add(sum, vf_load(x + i * step + j));
        vd_store(totals + j, sum.low);
        vd_store(totals + j + LANES / 2, sum.high);
    }
    for (; j < columns; j++) {
        double sum = totals[j];
        for (int64_t i = 0; i < rows; i++)
            sum += x[i * step + j];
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

/* The vectors that are normalised together: those of one row, whose lanes share their statistics,
 * or those down adjacent columns, where each lane has its own. */
typedef struct strip {
    int64_t length, step;
    int columns; /* 0 for a row */
} strip;

#define EACH_IN_STRIP(s, at, lanes, ...)                                       \
    do {                                                                       \
        if (!(s).columns)                                                      \
            EACH_VECTOR(at, lanes, (s).length, __VA_ARGS__);                   \
        else                                                                   \
            for (int64_t at = 0; at < (s).length * (s).step; at += (s).step) { \
                const int lanes = (s).columns;                                 \
                __VA_ARGS__;                                                   \
            }                                                                  \
    } while (0)

RN_CPU_INLINE vsum strip_total(strip s, vsum sum, double factor) {
    if (!s.columns)
        return vsum_set(vsum_total(sum) * factor);
    return (vsum){vd_mul(sum.low, vd_set(factor)), vd_mul(sum.high, vd_set(factor))};
}

RN_CPU_INLINE vf vsum_narrow(vsum sum) {
    return vd_narrow(sum.low, sum.high);
}

static void softmax(strip s, float *out, const float *x, bool logarithm) {
    vf least = vf_set(-INFINITY), most = least;
    /* A NaN may be lost here, since it spoils the sum anyway. */
    EACH_IN_STRIP(s, at, lanes, most = vf_max(vf_load_or(x + at, lanes, least), most));
    if (!s.columns)
        most = vf_spread_maximum(most);
    vsum sum = vsum_set(0);
    EACH_IN_STRIP(s, at, lanes, {
        vf shifted = vf_sub(vf_load_or(x + at, lanes, least), most),
           power = vf_exp_of_negative(shifted);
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

/* Takes the mean off in two parts, so that a large one costs no accuracy. */
static void standardize(strip s, float *out, const float *x, double epsilon, bool is_centred) {
    double share = 1 / (double)s.length;
    vsum sum = vsum_set(0), rests = sum, squares = sum;
    if (is_centred) {
        EACH_IN_STRIP(s, at, lanes, sum = vsum_add(sum, vf_load_or(x + at, lanes, vf_set(0))));
    }
    vf mean = vsum_narrow(strip_total(s, sum, share));
    EACH_IN_STRIP(s, at, lanes, {
        vf rest = vf_sub(vf_load_or(x + at, lanes, mean), mean);
        vd low = vf_widen_low(rest), high = vf_widen_high(rest);
        rests = vsum_add(rests, rest);
        squares.low = vd_fma(low, low, squares.low);
        squares.high = vd_fma(high, high, squares.high);
    });
    rests = is_centred ? strip_total(s, rests, share) : vsum_set(0);
    squares = strip_total(s, squares, share);
    vf correction = vsum_narrow(rests);
    vf scale = vd_narrow(inverse_deviation(rests.low, squares.low, epsilon),
                         inverse_deviation(rests.high, squares.high, epsilon));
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
