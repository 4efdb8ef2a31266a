/* The portable SIMD layer, in plain C. This file also defines what each operation means on the
 * other instruction sets. vf is a vector of floats, vd one of doubles, and vmask a comparison's
 * result. */
#include <math.h>

#include "devices/cpu/isa.h"
#include "tensor/half.h"

#define ISA rn_cpu_isa_plain
#define ISA_NAME "plain C"
/* The floats in a vector, and the vectors in each row of a GEMM's register tile. */
#define LANES 4
#define PANEL_VECTORS 2
/* The rarer functions need an fma that rounds once. This one does not, so the C library has them.
 */
#define ONLY_COMMON_FUNCTIONS
/* Few processors run this set, so the loops over bytes have no copies for common cases. */
#define ONLY_GENERAL_LOOPS
/* Plain C decodes too slowly to gain from narrow weights, so it takes only those that save much. */
#define ONLY_WIDENS_CODES

/* A compiler that has vector types of its own makes far better code from them than from arrays. */
#ifdef __GNUC__
#define VECTOR_OF(type) type lane __attribute__((vector_size(4 * LANES)))
#define OPERATION(type, a, operator, b) \
    return (type) {                     \
        (a).lane operator(b).lane       \
    }
#else
#define VECTOR_OF(type) type lane[4 * LANES / sizeof(type)]
#define OPERATION(type, a, operator, b) LANEWISE(type, (a).lane[i] operator(b).lane[i])
#endif

#define VECTOR(name, type)    \
    typedef type name##_lane; \
    typedef struct name {     \
        VECTOR_OF(type);      \
    } name

VECTOR(vf, float);
VECTOR(vd, double);
VECTOR(vmask, int32_t);

/* The body of a function that returns `expression` in each lane i. */
#define LANEWISE(type, expression)                         \
    type##_lane lanes[sizeof(type) / sizeof(type##_lane)]; \
    for (int i = 0; i < (int)RN_COUNT(lanes); i++)         \
        lanes[i] = (expression);                           \
    type result;                                           \
    memcpy(&result, lanes, sizeof result);                 \
    return result

/* load_part and store_part touch only the first `count` lanes, which are fewer than all. max and
 * min give b if either operand is NaN. */
#define ARITHMETIC(v, real, square_root)                            \
    RN_CPU_INLINE v v##_set(real x) {                               \
        LANEWISE(v, x);                                             \
    }                                                               \
    RN_CPU_INLINE v v##_load(const real *p) {                       \
        v a;                                                        \
        memcpy(&a, p, sizeof a);                                    \
        return a;                                                   \
    }                                                               \
    RN_CPU_INLINE void v##_store(real *p, v a) {                    \
        memcpy(p, &a, sizeof a);                                    \
    }                                                               \
    static v v##_load_part(const real *p, int count, v rest) {      \
        LANEWISE(v, i < count ? p[i] : rest.lane[i]);               \
    }                                                               \
    static void v##_store_part(real *p, int count, v a) {           \
        memcpy(p, &a, (size_t)count * sizeof *p);                   \
    }                                                               \
    RN_CPU_INLINE v v##_add(v a, v b) {                             \
        OPERATION(v, a, +, b);                                      \
    }                                                               \
    RN_CPU_INLINE v v##_sub(v a, v b) {                             \
        OPERATION(v, a, -, b);                                      \
    }                                                               \
    RN_CPU_INLINE v v##_mul(v a, v b) {                             \
        OPERATION(v, a, *, b);                                      \
    }                                                               \
    RN_CPU_INLINE v v##_div(v a, v b) {                             \
        OPERATION(v, a, /, b);                                      \
    }                                                               \
    RN_CPU_INLINE v v##_fma(v a, v b, v c) {                        \
        return v##_add(v##_mul(a, b), c);                           \
    }                                                               \
    RN_CPU_INLINE v v##_sqrt(v a) {                                 \
        LANEWISE(v, square_root(a.lane[i]));                        \
    }                                                               \
    RN_CPU_INLINE v v##_max(v a, v b) {                             \
        LANEWISE(v, a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]); \
    }                                                               \
    RN_CPU_INLINE v v##_min(v a, v b) {                             \
        LANEWISE(v, a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]); \
    }

ARITHMETIC(vf, float, sqrtf)
ARITHMETIC(vd, double, sqrt)

RN_CPU_INLINE vf vf_floor(vf a) {
    LANEWISE(vf, floorf(a.lane[i]));
}
RN_CPU_INLINE vf vf_ceil(vf a) {
    LANEWISE(vf, ceilf(a.lane[i]));
}
RN_CPU_INLINE vf vf_round(vf a) {
    LANEWISE(vf, nearbyintf(a.lane[i]));
}

RN_CPU_INLINE vmask vf_less(vf a, vf b) {
    LANEWISE(vmask, -(a.lane[i] < b.lane[i]));
}
RN_CPU_INLINE vmask vf_is_nan(vf a) {
    LANEWISE(vmask, -(a.lane[i] != a.lane[i]));
}
RN_CPU_INLINE bool vmask_all(vmask m) {
    return m.lane[0] & m.lane[1] & m.lane[2] & m.lane[3];
}

/* These treat each lane as the bits of an unsigned integer. */
#define BITS(a) rn_f32_bits((a).lane[i])
#define BITWISE(expression) LANEWISE(vf, rn_f32_from_bits(expression))
RN_CPU_INLINE vf vf_and(vf a, vf b) {
    BITWISE(BITS(a) & BITS(b));
}
RN_CPU_INLINE vf vf_or(vf a, vf b) {
    BITWISE(BITS(a) | BITS(b));
}
RN_CPU_INLINE vf vf_xor(vf a, vf b) {
    BITWISE(BITS(a) ^ BITS(b));
}
RN_CPU_INLINE vf vf_add_bits(vf a, vf b) {
    BITWISE(BITS(a) + BITS(b));
}
RN_CPU_INLINE vf vf_sub_bits(vf a, vf b) {
    BITWISE(BITS(a) - BITS(b));
}
RN_CPU_INLINE vf vf_shift_left(vf a, int count) {
    BITWISE(BITS(a) << count);
}
RN_CPU_INLINE vf vf_shift_right(vf a, int count) {
    BITWISE(BITS(a) >> count);
}
RN_CPU_INLINE vf vf_select(vmask m, vf if_true, vf if_false) {
    BITWISE((BITS(if_true) & (uint32_t)m.lane[i]) | (BITS(if_false) & ~(uint32_t)m.lane[i]));
}

/* These two keep the bits of a vector. A mask of doubles has two of its lanes for each. */
RN_CPU_INLINE vd vf_as_vd(vf a) {
    vd same;
    memcpy(&same, &a, sizeof a);
    return same;
}
RN_CPU_INLINE vf vd_as_vf(vd a) {
    vf same;
    memcpy(&same, &a, sizeof a);
    return same;
}
RN_CPU_INLINE vmask vd_less(vd a, vd b) {
    LANEWISE(vmask, -(a.lane[i / 2] < b.lane[i / 2]));
}
RN_CPU_INLINE vmask vd_is_nan(vd a) {
    LANEWISE(vmask, -(a.lane[i / 2] != a.lane[i / 2]));
}
RN_CPU_INLINE vd vd_select(vmask m, vd if_true, vd if_false) {
    LANEWISE(vd, m.lane[2 * i] ? if_true.lane[i] : if_false.lane[i]);
}
RN_CPU_INLINE vd vd_shift_left(vd a, int count) {
    uint64_t bits[LANES / 2];
    memcpy(bits, &a, sizeof a);
    for (int i = 0; i < LANES / 2; i++)
        bits[i] = count < 0 ? bits[i] >> -count : bits[i] << count;
    return vd_load((const double *)bits);
}
#define vd_shift_right(a, count) vd_shift_left(a, -(count))

/* These interleave the low or the high halves of two vectors: a0 b0 a1 b1 ... */
RN_CPU_INLINE vf vf_zip_low(vf a, vf b) {
    return (vf){{a.lane[0], b.lane[0], a.lane[1], b.lane[1]}};
}
RN_CPU_INLINE vf vf_zip_high(vf a, vf b) {
    return (vf){{a.lane[2], b.lane[2], a.lane[3], b.lane[3]}};
}

RN_CPU_INLINE vd vf_widen_low(vf a) {
    LANEWISE(vd, a.lane[i]);
}
RN_CPU_INLINE vd vf_widen_high(vf a) {
    LANEWISE(vd, a.lane[LANES / 2 + i]);
}
RN_CPU_INLINE vf vd_narrow(vd low, vd high) {
    LANEWISE(vf, (float)(i < LANES / 2 ? low : high).lane[i % (LANES / 2)]);
}
RN_CPU_INLINE double vd_total(vd a) {
    return a.lane[0] + a.lane[1];
}

/* Converts each lane's bits, as a signed integer. */
RN_CPU_INLINE vf vf_from_int(vf a) {
    LANEWISE(vf, (float)(int32_t)BITS(a));
}

/* The reverse of vf_from_int, which rounds toward zero. Each lane must be in the range of i32. */
RN_CPU_INLINE vf vf_to_int(vf a) {
    BITWISE((uint32_t)(int32_t)a.lane[i]);
}
/* These widen bytes to the bits of i32. */
RN_CPU_INLINE vf vf_load_u8(const uint8_t *p) {
    BITWISE(p[i]);
}
RN_CPU_INLINE vf vf_load_i8(const uint8_t *p) {
    BITWISE((uint32_t)(int8_t)p[i]);
}
/* Stores the low byte of each lane of two vectors, which hold integers from -128 to 255. */
RN_CPU_INLINE void vf_store_bytes(uint8_t *p, vf a, vf b) {
    for (int i = 0; i < LANES; i++) {
        p[i] = (uint8_t)BITS(a);
        p[LANES + i] = (uint8_t)BITS(b);
    }
}

RN_CPU_INLINE vf vf_load_f16(const uint16_t *p) {
    LANEWISE(vf, rn_f16_to_f32(p[i]));
}
RN_CPU_INLINE void vf_store_f16(uint16_t *p, vf a) {
    for (int i = 0; i < LANES; i++)
        p[i] = rn_f32_to_f16(a.lane[i]);
}

#include "devices/cpu/simd/kernels.h"
