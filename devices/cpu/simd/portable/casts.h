/* The portable loops of casts. elementwise/casts.c chains them to serve every pair of dtypes. */
#ifndef RN_DEVICES_CPU_SIMD_PORTABLE_CASTS_H
#define RN_DEVICES_CPU_SIMD_PORTABLE_CASTS_H

#include <math.h>
#include <string.h>

#include "devices/cpu/elementwise/loops.h"
#include "tensor/half.h"

RN_CPU_INLINE uint32_t round_to_odd(double x) {
    double rounded = (float)x;
    uint32_t toward_zero = rn_f32_bits((float)x) - (fabs(rounded) > fabs(x));
    return toward_zero | (rounded != x);
}

/* The same rounding for an integer that has too many bits for a float, at the bit above `low`. */
#define STICKY(x, low) (((x) | (((x) & (low)) + (low))) & ~(low))

/* NaN is masked out, since with a branch the compiler would convert each bound apart from x. */
RN_CPU_INLINE int32_t saturate_within(float x, float least, float greatest) {
    float bounded = RN_MIN(greatest, x);
    bounded = RN_MAX(bounded, least);
    return (int32_t)rn_f32_from_bits(rn_f32_bits(bounded) & -(uint32_t)(x == x));
}

RN_CPU_INLINE int32_t saturate_double(double x) {
    double bounded = RN_MIN(INT32_MAX, x);
    bounded = RN_MAX(bounded, INT32_MIN);
    uint64_t bits;
    memcpy(&bits, &bounded, sizeof bits);
    bits &= x == x ? UINT64_MAX : 0;
    memcpy(&bounded, &bits, sizeof bits);
    return (int32_t)bounded;
}

/* No float is INT32_MAX, so this cannot clamp first. */
#define TO_I32(limit)                                                         \
    ((int32_t)(fabsf(x) < (limit) ? x : 0) | (x >= (limit) ? INT32_MAX : 0) | \
     (x <= -(limit) ? INT32_MIN : 0))
#define TO_WIDE(type, least, greatest) \
    (x >= (double)(greatest) ? (greatest) : x > (double)(least) ? (type)x : x == x ? (least) : 0)

/* Each list has X(from, to, type of the result, type of the operand, expression). */
#define BASELINE_CASTS(X)                                                                  \
    X(I16, U32, int32_t, int16_t, x)                                                       \
    X(U32, U16, uint16_t, uint32_t, x)                                                     \
    X(U8, BOOL, uint8_t, uint8_t, x != 0)                                                  \
    X(I64, F32, float, int64_t, x)                                                         \
    X(U64, F32, float, uint64_t, x)                                                        \
    X(I64, F64, double, int64_t, x)                                                        \
    X(U64, F64, double, uint64_t, x)                                                       \
    X(I64, CPU_ODD_F32, uint32_t, int64_t,                                                 \
      round_to_odd((double)((uint64_t)(x >> 53) + 1 > 1 ? STICKY(x, INT64_C(0x7ff)) : x))) \
    X(U64, CPU_ODD_F32, uint32_t, uint64_t,                                                \
      round_to_odd((double)(x >> 53 ? STICKY(x, UINT64_C(0x7ff)) : x)))                    \
    X(F32, U16, uint16_t, float, saturate_within(x, 0, UINT16_MAX))                        \
    X(F32, I16, int16_t, float, saturate_within(x, INT16_MIN, INT16_MAX))                  \
    X(F64, U32, uint32_t, double, TO_WIDE(uint32_t, 0, UINT32_MAX))                        \
    X(F64, I64, int64_t, double,                                                           \
      fabs(x) < 0x1p63 ? (int64_t)x : TO_WIDE(int64_t, INT64_MIN, INT64_MAX))              \
    X(F64, U64, uint64_t, double, TO_WIDE(uint64_t, 0, UINT64_MAX))

#define CASTS(X)                                                                           \
    IN_BASELINE(BASELINE_CASTS(X))                                                         \
    X(U8, U8, uint8_t, uint8_t, x)                                                         \
    X(U16, U16, uint16_t, uint16_t, x)                                                     \
    X(U32, U32, uint32_t, uint32_t, x)                                                     \
    X(U64, U64, uint64_t, uint64_t, x)                                                     \
    X(I8, U32, int32_t, int8_t, x)                                                         \
    X(U8, U32, uint32_t, uint8_t, x)                                                       \
    X(U16, U32, uint32_t, uint16_t, x)                                                     \
    X(I32, U64, int64_t, int32_t, x)                                                       \
    X(U32, U64, uint64_t, uint32_t, x)                                                     \
    X(U32, U8, uint8_t, uint32_t, x)                                                       \
    X(U64, U32, uint32_t, uint64_t, x)                                                     \
    X(U32, BOOL, uint8_t, uint32_t, x != 0)                                                \
    X(U64, BOOL, uint8_t, uint64_t, (uint32_t)(x | x >> 32) != 0)                          \
    X(F32, BOOL, uint8_t, float, x != 0)                                                   \
    X(F64, BOOL, uint8_t, double, x != 0)                                                  \
    X(I8, F32, float, int8_t, x)                                                           \
    X(U8, F32, float, uint8_t, x)                                                          \
    X(I32, F32, float, int32_t, x)                                                         \
    X(F64, F32, float, double, x)                                                          \
    X(I32, F64, double, int32_t, x)                                                        \
    X(F32, F64, double, float, x)                                                          \
    X(I32, CPU_ODD_F32, float, int32_t, (uint32_t)(x >> 24) + 1 > 1 ? STICKY(x, 0xff) : x) \
    X(F64, CPU_ODD_F32, uint32_t, double, round_to_odd(x))                                 \
    X(F32, U8, uint8_t, float, saturate_within(x, 0, UINT8_MAX))                           \
    X(F32, I8, int8_t, float, saturate_within(x, INT8_MIN, INT8_MAX))                      \
    X(F32, I32, int32_t, float, TO_I32(0x1p31F))                                           \
    X(F64, I32, int32_t, double, saturate_double(x))

#define AS_CAST_LOOP(from, to, out_type, type, expression) \
    RN_CPU_PLAIN_LOOP(from##_to_##to, out_type, type, expression)

CASTS(AS_CAST_LOOP)

static rn_cpu_loop *find_cast(rn_dtype from, rn_dtype to) {
#define AS_CAST_CASE(from, to, ...)          \
    case RN_##from *(RN_BOOL + 1) + RN_##to: \
        return from##_to_##to;
    switch (from * (RN_BOOL + 1) + to) {
        CASTS(AS_CAST_CASE)
    default:
        return NULL;
    }
}

#endif
