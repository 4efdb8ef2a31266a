/* The vector loops that the elementwise interpreter calls for f32: one for each opcode and cast. */
#ifndef RN_DEVICES_CPU_SIMD_ELEMENTWISE_H
#define RN_DEVICES_CPU_SIMD_ELEMENTWISE_H

#include "devices/cpu/simd/maths.h"

RN_CPU_INLINE vf vf_sign(vf x) {
    return vf_select(vf_less(vf_set(0), vf_abs(x)), vf_or(vf_sign_bit(x), vf_set(1)), x);
}

RN_CPU_INLINE vf vf_floor_div(vf a, vf b) {
    return vf_floor(vf_div(a, b));
}

#define UNARY_OPCODES(X) \
    X(NEG, vf_neg)       \
    X(ABS, vf_abs)       \
    X(SIGN, vf_sign)     \
    X(FLOOR, vf_floor)   \
    X(CEIL, vf_ceil)     \
    X(ROUND, vf_round)   \
    X(SQRT, vf_sqrt)     \
    X(EXP, vf_exp)       \
    X(EXPM1, vf_expm1)   \
    X(LOG, vf_log)       \
    X(LOG1P, vf_log1p)   \
    X(SIN, vf_sin)       \
    X(COS, vf_cos)       \
    X(TANH, vf_tanh)     \
    X(ERF, vf_erf)       \
    X(ERFC, vf_erfc)     \
    X(SIGMOID, vf_sigmoid)

#define BINARY_OPCODES(X)      \
    X(ADD, vf_add)             \
    X(SUB, vf_sub)             \
    X(MUL, vf_mul)             \
    X(DIV, vf_div)             \
    X(FLOOR_DIV, vf_floor_div) \
    X(MAX, vf_maximum)         \
    X(MIN, vf_minimum)

#define OPERAND(p) vf_load_some((const float *)(p) + i, lanes)
#define VECTOR_LOOP(name, expression)                                                             \
    static rn_fault name(void *out, const void *a, const void *b, const void *c, int64_t count) { \
        (void)b;                                                                                  \
        (void)c;                                                                                  \
        EACH_VECTOR(i, lanes, count, vf_store_some((float *)out + i, lanes, expression));         \
        return RN_NO_FAULT;                                                                       \
    }
#define AS_UNARY_LOOP(opcode, function) VECTOR_LOOP(loop_##opcode, function(OPERAND(a)))
#define AS_BINARY_LOOP(opcode, function) \
    VECTOR_LOOP(loop_##opcode, function(OPERAND(a), OPERAND(b)))

UNARY_OPCODES(AS_UNARY_LOOP)
BINARY_OPCODES(AS_BINARY_LOOP)

/* Loops that change the width of their elements are left to the compiler to vectorise. */

#define COMPARISON_OPCODES(X) X(EQUAL, ==) X(NOT_EQUAL, !=) X(LESS, <) X(LESS_EQUAL, <=)
#define AS_COMPARISON_LOOP(opcode, relation) \
    RN_CPU_PLAIN_LOOP(loop_##opcode, uint8_t, float, x relation y)

COMPARISON_OPCODES(AS_COMPARISON_LOOP)
RN_CPU_SELECT_LOOP(loop_SELECT, uint32_t)

RN_CPU_PLAIN_LOOP(from_bool, float, uint8_t, x != 0)
RN_CPU_PLAIN_LOOP(from_u8, float, uint8_t, x)
RN_CPU_PLAIN_LOOP(from_i32, float, int32_t, x)
RN_CPU_PLAIN_LOOP(from_f64, float, double, x)
RN_CPU_PLAIN_LOOP(from_bf16, float, uint16_t, rn_bf16_to_f32(x))
RN_CPU_PLAIN_LOOP(to_bool, uint8_t, float, x != 0)
RN_CPU_PLAIN_LOOP(to_u8, uint8_t, float, (int32_t)(x > 0 ? RN_MIN(x, 255) : 0))
RN_CPU_PLAIN_LOOP(to_i32, int32_t, float,
                  (int32_t)(fabsf(x) < 0x1p31F ? x : 0) | (x >= 0x1p31F ? INT32_MAX : 0) |
                      (x <= -0x1p31F ? INT32_MIN : 0))
RN_CPU_PLAIN_LOOP(to_f64, double, float, x)
RN_CPU_PLAIN_LOOP(to_bf16, uint16_t, float, rn_f32_to_bf16(x))

static rn_fault from_f16(void *out, const void *a, const void *b, const void *c, int64_t count) {
    (void)b;
    (void)c;
    float *to = out;
    const uint16_t *from = a;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vf_store(to + i, vf_load_f16(from + i));
    for (; i < count; i++)
        to[i] = rn_f16_to_f32(from[i]);
    return RN_NO_FAULT;
}

static rn_fault to_f16(void *out, const void *a, const void *b, const void *c, int64_t count) {
    (void)b;
    (void)c;
    uint16_t *to = out;
    const float *from = a;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vf_store_f16(to + i, vf_load(from + i));
    for (; i < count; i++)
        to[i] = rn_f32_to_f16(from[i]);
    return RN_NO_FAULT;
}

#endif
