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

/* The bitwise operations of f64 are those of f32. Sums of bits therefore do not carry from the low
 * half of a lane into the high one. */
#define AS_F64_BITWISE(operation)                                  \
    RN_CPU_INLINE vd vd_##operation(vd a, vd b) {                  \
        return vf_as_vd(vf_##operation(vd_as_vf(a), vd_as_vf(b))); \
    }

AS_F64_BITWISE(and)
AS_F64_BITWISE(or)
AS_F64_BITWISE(xor)
AS_F64_BITWISE(add_bits)
AS_F64_BITWISE(sub_bits)

/* load_or, load_some and store_some touch the first `lanes` lanes, from one to all. The other lanes
 * of a load come from `rest`, or else are 1, a harmless operand for any function. maximum, minimum
 * and clamp propagate NaN. */
#define VECTOR_HELPERS(v, real, width)                                         \
    RN_CPU_INLINE v v##_load_or(const real *p, int lanes, v rest) {            \
        return lanes == (width) ? v##_load(p) : v##_load_part(p, lanes, rest); \
    }                                                                          \
    RN_CPU_INLINE v v##_load_some(const real *p, int lanes) {                  \
        return v##_load_or(p, lanes, v##_set(1));                              \
    }                                                                          \
    RN_CPU_INLINE void v##_store_some(real *p, int lanes, v a) {               \
        if (lanes == (width))                                                  \
            v##_store(p, a);                                                   \
        else                                                                   \
            v##_store_part(p, lanes, a);                                       \
    }                                                                          \
    RN_CPU_INLINE v v##_sign_bit(v a) {                                        \
        return v##_and(a, v##_set(-0.0F));                                     \
    }                                                                          \
    RN_CPU_INLINE v v##_neg(v a) {                                             \
        return v##_xor(a, v##_set(-0.0F));                                     \
    }                                                                          \
    RN_CPU_INLINE v v##_maximum(v a, v b) {                                    \
        return v##_select(v##_is_nan(a), a, v##_max(a, b));                    \
    }                                                                          \
    RN_CPU_INLINE v v##_minimum(v a, v b) {                                    \
        return v##_select(v##_is_nan(a), a, v##_min(a, b));                    \
    }                                                                          \
    RN_CPU_INLINE v v##_clamp(v a, real low, real high) {                      \
        return v##_min(v##_set(high), v##_max(v##_set(low), a));               \
    }

VECTOR_HELPERS(vf, float, LANES)
VECTOR_HELPERS(vd, double, LANES / 2)

RN_CPU_INLINE vf vf_bits(uint32_t bits) {
    return vf_set(rn_f32_from_bits(bits));
}
RN_CPU_INLINE vf vf_abs(vf a) {
    return vf_and(a, vf_bits(0x7fffffff));
}
RN_CPU_INLINE vd vd_abs(vd a) {
    return vd_xor(a, vd_sign_bit(a));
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
