/* The elementwise loops that every instruction set shares: integers, bools, f64, and the rarer
 * functions of f32. */
#include "devices/cpu/elementwise/loops.h"

#include <math.h>

/* Each list has X(opcode, dtype, type of the result, type of the operands, expression). */

/* Wrapping is the same for both signs, so these serve both. `1U *` keeps C from promoting to int.
 */
#define WRAPPING(X, dtype, type)           \
    X(NEG, dtype, type, type, 0U - x)      \
    X(NOT, dtype, type, type, ~x)          \
    X(ADD, dtype, type, type, x + y)       \
    X(SUB, dtype, type, type, x - y)       \
    X(MUL, dtype, type, type, 1U * x * y)  \
    X(AND, dtype, type, type, x &y)        \
    X(OR, dtype, type, type, x | y)        \
    X(XOR, dtype, type, type, x ^ y)       \
    X(EQUAL, dtype, uint8_t, type, x == y) \
    X(NOT_EQUAL, dtype, uint8_t, type, x != y)

#define SHIFT_COUNT(y) ((y) > 0 ? RN_MIN((uint64_t)(y), 8 * sizeof(y) - 1) : 0)
#define ORDERED(X, dtype, type)                                     \
    X(MAX, dtype, type, type, RN_MAX(x, y))                         \
    X(MIN, dtype, type, type, RN_MIN(x, y))                         \
    X(LESS, dtype, uint8_t, type, x < y)                            \
    X(LESS_EQUAL, dtype, uint8_t, type, x <= y)                     \
    X(SHIFT_LEFT, dtype, type, type, (uint64_t)x << SHIFT_COUNT(y)) \
    X(SHIFT_RIGHT, dtype, type, type, x >> SHIFT_COUNT(y))

#define C_LIBRARY(X, dtype, type, suffix)         \
    X(TAN, dtype, type, type, tan##suffix(x))     \
    X(ASIN, dtype, type, type, asin##suffix(x))   \
    X(ACOS, dtype, type, type, acos##suffix(x))   \
    X(ATAN, dtype, type, type, atan##suffix(x))   \
    X(SINH, dtype, type, type, sinh##suffix(x))   \
    X(COSH, dtype, type, type, cosh##suffix(x))   \
    X(ASINH, dtype, type, type, asinh##suffix(x)) \
    X(ACOSH, dtype, type, type, acosh##suffix(x)) \
    X(ATANH, dtype, type, type, atanh##suffix(x)) \
    X(POW, dtype, type, type, pow##suffix(x, y))  \
    X(ATAN2, dtype, type, type, atan2##suffix(x, y))

static double sigmoid(double x) {
    double small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

static double floor_mod(double x, double y) {
    double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

#define F64(X, opcode, expression) X(opcode, F64, double, double, expression)
#define DOUBLES(X)                                 \
    F64(X, NEG, -x)                                \
    F64(X, ABS, fabs(x))                           \
    F64(X, SIGN, fabs(x) > 0 ? copysign(1, x) : x) \
    F64(X, FLOOR, floor(x))                        \
    F64(X, CEIL, ceil(x))                          \
    F64(X, ROUND, nearbyint(x))                    \
    F64(X, SQRT, sqrt(x))                          \
    F64(X, EXP, exp(x))                            \
    F64(X, EXPM1, expm1(x))                        \
    F64(X, LOG, log(x))                            \
    F64(X, LOG1P, log1p(x))                        \
    F64(X, SIN, sin(x))                            \
    F64(X, COS, cos(x))                            \
    F64(X, TANH, tanh(x))                          \
    F64(X, ERF, erf(x))                            \
    F64(X, ERFC, erfc(x))                          \
    F64(X, SIGMOID, sigmoid(x))                    \
    F64(X, ADD, x + y)                             \
    F64(X, SUB, x - y)                             \
    F64(X, MUL, (x)*y)                             \
    F64(X, DIV, x / y)                             \
    F64(X, MOD, fmod(x, y))                        \
    F64(X, FLOOR_DIV, floor(x / y))                \
    F64(X, FLOOR_MOD, floor_mod(x, y))             \
    F64(X, MAX, isnan(x) ? x : RN_MAX(x, y))       \
    F64(X, MIN, isnan(x) ? x : RN_MIN(x, y))       \
    X(EQUAL, F64, uint8_t, double, x == y)         \
    X(NOT_EQUAL, F64, uint8_t, double, x != y)     \
    X(LESS, F64, uint8_t, double, x < y)           \
    X(LESS_EQUAL, F64, uint8_t, double, x <= y)

#define PLAIN_LOOPS(X)                                   \
    WRAPPING(X, U8, uint8_t)                             \
    WRAPPING(X, U16, uint16_t)                           \
    WRAPPING(X, U32, uint32_t)                           \
    WRAPPING(X, U64, uint64_t)                           \
    ORDERED(X, I8, int8_t)                               \
    ORDERED(X, I16, int16_t)                             \
    ORDERED(X, I32, int32_t)                             \
    ORDERED(X, I64, int64_t)                             \
    ORDERED(X, U8, uint8_t)                              \
    ORDERED(X, U16, uint16_t)                            \
    ORDERED(X, U32, uint32_t)                            \
    ORDERED(X, U64, uint64_t)                            \
    X(ABS, I64, uint64_t, uint64_t, x >> 63 ? 0 - x : x) \
    X(ABS, U64, uint64_t, uint64_t, x)                   \
    X(SIGN, I64, int64_t, int64_t, (x > 0) - (x < 0))    \
    X(SIGN, U64, uint64_t, uint64_t, x > 0)              \
    X(NOT, BOOL, uint8_t, uint8_t, !x)                   \
    X(AND, BOOL, uint8_t, uint8_t, (x != 0) & (y != 0))  \
    X(OR, BOOL, uint8_t, uint8_t, (x | y) != 0)          \
    X(XOR, BOOL, uint8_t, uint8_t, !x != !y)             \
    X(EQUAL, BOOL, uint8_t, uint8_t, !x == !y)           \
    X(NOT_EQUAL, BOOL, uint8_t, uint8_t, !x != !y)       \
    C_LIBRARY(X, F32, float, f)                          \
    C_LIBRARY(X, F64, double, )                          \
    DOUBLES(X)

#define AS_PLAIN_LOOP(opcode, dtype, out_type, type, expression) \
    RN_CPU_PLAIN_LOOP(opcode##_##dtype, out_type, type, expression)

PLAIN_LOOPS(AS_PLAIN_LOOP)

/* C leaves INT64_MIN / -1 undefined. */
static int64_t quotient(int64_t x, int64_t y) {
    return y == -1 ? (int64_t)(0 - (uint64_t)x) : x / y;
}
static int64_t rest(int64_t x, int64_t y) {
    return y == -1 ? 0 : x % y;
}
static bool rounds_up(int64_t x, int64_t y) {
    return (x < 0) != (y < 0) && rest(x, y) != 0;
}

static uint64_t power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

/* X(opcode, dtype, type, when it faults, the fault, expression) */
#define CHECKED_LOOPS(X)                                                                  \
    X(DIV, I64, int64_t, !y, RN_FAULT_DIVISION, quotient(x, y))                           \
    X(MOD, I64, int64_t, !y, RN_FAULT_DIVISION, rest(x, y))                               \
    X(FLOOR_DIV, I64, int64_t, !y, RN_FAULT_DIVISION, quotient(x, y) - rounds_up(x, y))   \
    X(FLOOR_MOD, I64, int64_t, !y, RN_FAULT_DIVISION, rest(x, y) + rounds_up(x, y) * y)   \
    X(POW, I64, int64_t, y < 0, RN_FAULT_POWER, (int64_t)power((uint64_t)x, (uint64_t)y)) \
    X(DIV, U64, uint64_t, !y, RN_FAULT_DIVISION, x / y)                                   \
    X(MOD, U64, uint64_t, !y, RN_FAULT_DIVISION, x % y)                                   \
    X(FLOOR_DIV, U64, uint64_t, !y, RN_FAULT_DIVISION, x / y)                             \
    X(FLOOR_MOD, U64, uint64_t, !y, RN_FAULT_DIVISION, x % y)                             \
    X(POW, U64, uint64_t, false, RN_NO_FAULT, power(x, y))

#define AS_CHECKED_LOOP(opcode, dtype, type, faults, fault, expression)                      \
    static rn_fault opcode##_##dtype(void *out, const void *a, const void *b, const void *c, \
                                     int64_t count) {                                        \
        (void)c;                                                                             \
        rn_fault found = RN_NO_FAULT;                                                        \
        for (int64_t i = 0; i < count; i++) {                                                \
            type x = ((const type *)a)[i], y = ((const type *)b)[i];                         \
            if (faults)                                                                      \
                found = fault;                                                               \
            ((type *)out)[i] = (faults) ? 0 : (expression);                                  \
        }                                                                                    \
        return found;                                                                        \
    }

CHECKED_LOOPS(AS_CHECKED_LOOP)

RN_CPU_SELECT_LOOP(select_1, uint8_t)
RN_CPU_SELECT_LOOP(select_2, uint16_t)
RN_CPU_SELECT_LOOP(select_8, uint64_t)

#define AS_ENTRY(opcode, dtype, ...) [RN_##dtype][RN_EW_##opcode] = opcode##_##dtype,

static rn_cpu_loop *const loops[RN_BOOL + 1][RN_OPCODE_COUNT] = {PLAIN_LOOPS(AS_ENTRY)
                                                                     CHECKED_LOOPS(AS_ENTRY)};

rn_cpu_loop *rn_cpu_loop_find(const rn_cpu_isa *isa, rn_opcode opcode, rn_dtype dtype) {
    if (opcode == RN_EW_SELECT) {
        rn_cpu_loop *const selects[] = {
            [1] = select_1, [2] = select_2, [4] = isa->f32[opcode], [8] = select_8};
        return selects[rn_dtype_size(dtype)];
    }
    if (dtype == RN_F32 && isa->f32[opcode])
        return isa->f32[opcode];
    if (loops[dtype][opcode] || !rn_dtype_in(dtype, RN_SIGNED))
        return loops[dtype][opcode];
    return loops[dtype - RN_I8 + RN_U8][opcode]; /* one of the wrapping ones, if any */
}
