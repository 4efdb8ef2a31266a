/* Vector helpers for every instruction set, built from the operations that plain.c describes. */
#ifndef RN_DEVICES_CPU_SIMD_VECTOR_H
#define RN_DEVICES_CPU_SIMD_VECTOR_H

#include <math.h>
#include <string.h>

#include "devices/cpu/isa.h"
#include "tensor/half.h"

/* Runs the statements for each vector in `count` floats. The vector starts at `i` and has `lanes`
 * floats. The statements are compiled twice, so that `lanes` is a constant for whole vectors. */
#define EACH_VECTOR(i, lanes, count, ...)             \
    do {                                              \
        int64_t i = 0;                                \
        for (; i + LANES <= (count); i += LANES) {    \
            const int lanes = LANES;                  \
            __VA_ARGS__;                              \
        }                                             \
        if (i < (count)) {                            \
            const int lanes = (int)((count) % LANES); \
            __VA_ARGS__;                              \
        }                                             \
    } while (0)

/* A fully unrolled loop, whose arrays can live in registers. */
#define EACH_OF(count, i) RN_CPU_UNROLL for (int64_t i = 0; i < (int64_t)(count); i++)

/* Loads and stores of the first `lanes` lanes, from one to all. The other lanes of a load come from
 * `rest`, or else are 1, a harmless operand for any function. */
RN_CPU_INLINE vf vf_load_or(const float *p, int lanes, vf rest) {
    return lanes == LANES ? vf_load(p) : vf_load_part(p, lanes, rest);
}

RN_CPU_INLINE vf vf_load_some(const float *p, int lanes) {
    return vf_load_or(p, lanes, vf_set(1));
}

RN_CPU_INLINE void vf_store_some(float *p, int lanes, vf a) {
    if (lanes == LANES)
        vf_store(p, a);
    else
        vf_store_part(p, lanes, a);
}

RN_CPU_INLINE vd vd_load_some(const double *p, int lanes) {
    return lanes == LANES / 2 ? vd_load(p) : vd_load_part(p, lanes, vd_set(1));
}

RN_CPU_INLINE void vd_store_some(double *p, int lanes, vd a) {
    if (lanes == LANES / 2)
        vd_store(p, a);
    else
        vd_store_part(p, lanes, a);
}

RN_CPU_INLINE vf vf_bits(uint32_t bits) {
    return vf_set(rn_f32_from_bits(bits));
}
RN_CPU_INLINE vf vf_sign_bit(vf a) {
    return vf_and(a, vf_set(-0.0F));
}
RN_CPU_INLINE vf vf_abs(vf a) {
    return vf_and(a, vf_bits(0x7fffffff));
}
RN_CPU_INLINE vf vf_neg(vf a) {
    return vf_xor(a, vf_set(-0.0F));
}

/* These three propagate NaN. */
RN_CPU_INLINE vf vf_maximum(vf a, vf b) {
    return vf_select(vf_is_nan(a), a, vf_max(a, b));
}
RN_CPU_INLINE vf vf_minimum(vf a, vf b) {
    return vf_select(vf_is_nan(a), a, vf_min(a, b));
}
RN_CPU_INLINE vf vf_clamp(vf a, float low, float high) {
    return vf_min(vf_set(high), vf_max(vf_set(low), a));
}

RN_CPU_INLINE float vf_first(vf a) {
    float lanes[LANES];
    vf_store(lanes, a);
    return lanes[0];
}

/* The greatest lane, in every lane. */
RN_CPU_INLINE vf vf_spread_maximum(vf a) {
    for (int left = LANES; left > 1; left /= 2)
        a = vf_maximum(vf_zip_low(a, a), vf_zip_high(a, a));
    return a;
}

/* A sum in f64 for each lane of a vf. */
typedef struct vsum {
    vd low, high;
} vsum;

RN_CPU_INLINE vsum vsum_set(double x) {
    return (vsum){vd_set(x), vd_set(x)};
}

RN_CPU_INLINE vsum vsum_add(vsum sum, vf a) {
    return (vsum){vd_add(sum.low, vf_widen_low(a)), vd_add(sum.high, vf_widen_high(a))};
}

RN_CPU_INLINE double vsum_total(vsum sum) {
    return vd_total(vd_add(sum.low, sum.high));
}

#endif
