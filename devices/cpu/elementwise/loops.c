/* Chooses an opcode's loop: the instruction set's own, or a portable one, or else one of the scalar
 * loops that are here, which call the C library or divide 64-bit integers. */
#include "devices/cpu/elementwise/loops.h"

#include <math.h>

static double sigmoid(double x) {
    double small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

static double floor_mod(double x, double y) {
    double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* X(opcode, dtype, type, expression) */
#define BOTH_PRECISIONS(X, dtype, type, suffix) \
    X(SIN, dtype, type, sin##suffix(x))         \
    X(COS, dtype, type, cos##suffix(x))         \
    X(TAN, dtype, type, tan##suffix(x))         \
    X(ASIN, dtype, type, asin##suffix(x))       \
    X(ACOS, dtype, type, acos##suffix(x))       \
    X(ATAN, dtype, type, atan##suffix(x))       \
    X(SINH, dtype, type, sinh##suffix(x))       \
    X(COSH, dtype, type, cosh##suffix(x))       \
    X(ASINH, dtype, type, asinh##suffix(x))     \
    X(ACOSH, dtype, type, acosh##suffix(x))     \
    X(ATANH, dtype, type, atanh##suffix(x))     \
    X(POW, dtype, type, pow##suffix(x, y))      \
    X(ATAN2, dtype, type, atan2##suffix(x, y))  \
    X(MOD, dtype, type, fmod##suffix(x, y))     \
    X(FLOOR_MOD, dtype, type, floor_mod(x, y))

#define C_LIBRARY(X)                  \
    BOTH_PRECISIONS(X, F32, float, f) \
    BOTH_PRECISIONS(X, F64, double, ) \
    X(EXP, F64, double, exp(x))       \
    X(EXPM1, F64, double, expm1(x))   \
    X(LOG, F64, double, log(x))       \
    X(LOG1P, F64, double, log1p(x))   \
    X(TANH, F64, double, tanh(x))     \
    X(ERF, F64, double, erf(x))       \
    X(ERFC, F64, double, erfc(x))     \
    X(SIGMOID, F64, double, sigmoid(x))

#define AS_LOOP(opcode, dtype, type, expression) \
    RN_CPU_PLAIN_LOOP(opcode##_##dtype, type, type, expression)

C_LIBRARY(AS_LOOP)

/* C leaves INT64_MIN / -1 undefined. */
static int64_t quotient(int64_t x, int64_t y) {
    return y == -1 ? (int64_t)(0 - (uint64_t)x) : x / y;
}
static int64_t remainder_of(int64_t x, int64_t y) {
    return y == -1 ? 0 : x % y;
}
/* Whether C's division, which truncates, gives one more than the floor. It has no branch, since the
 * signs may be random. */
static int64_t rounds_up(int64_t x, int64_t y) {
    return ((x ^ y) < 0) & (remainder_of(x, y) != 0);
}

/* Exponentiation by squaring. */
static uint64_t power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

/* X(opcode, dtype, type, when it faults, the fault, expression) */
#define CHECKED_LOOPS(X)                                                                           \
    X(DIV, I64, int64_t, !y, RN_FAULT_DIVISION, quotient(x, y))                                    \
    X(MOD, I64, int64_t, !y, RN_FAULT_DIVISION, remainder_of(x, y))                                \
    X(FLOOR_DIV, I64, int64_t, !y, RN_FAULT_DIVISION, quotient(x, y) - rounds_up(x, y))            \
    X(FLOOR_MOD, I64, int64_t, !y, RN_FAULT_DIVISION, remainder_of(x, y) + (-rounds_up(x, y) & y)) \
    X(POW, I64, int64_t, y < 0, RN_FAULT_POWER, (int64_t)power((uint64_t)x, (uint64_t)y))          \
    X(DIV, U64, uint64_t, !y, RN_FAULT_DIVISION, x / y)                                            \
    X(MOD, U64, uint64_t, !y, RN_FAULT_DIVISION, x % y)                                            \
    X(FLOOR_DIV, U64, uint64_t, !y, RN_FAULT_DIVISION, x / y)                                      \
    X(FLOOR_MOD, U64, uint64_t, !y, RN_FAULT_DIVISION, x % y)                                      \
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

rn_cpu_loop *rn_cpu_library_loop(int opcode, rn_dtype dtype) {
#define AS_CASE(opcode, dtype, ...)              \
    case RN_CPU_KEY(RN_EW_##opcode, RN_##dtype): \
        return opcode##_##dtype;
    switch (RN_CPU_KEY(opcode, dtype)) {
        C_LIBRARY(AS_CASE)
        CHECKED_LOOPS(AS_CASE)
    default:
        return NULL;
    }
}

rn_cpu_loop *rn_cpu_loop_find(const rn_cpu_isa *isa, int opcode, rn_dtype dtype) {
    rn_cpu_loop *loop = NULL;
    if (opcode == RN_EW_SELECT)
        dtype = rn_cpu_bits_dtype(rn_dtype_size(dtype));
    bool is_real = opcode < RN_OPCODE_COUNT && (dtype == RN_F32 || dtype == RN_F64);
    for (const rn_cpu_isa *set = isa; is_real; set = set->narrower) {
        loop = (dtype == RN_F32 ? set->f32 : set->f64)[opcode];
        if (loop || !set->narrower)
            break;
    }
    if (!loop)
        loop = isa->portable->find(opcode, dtype);
    if (!loop)
        loop = rn_cpu_portable_baseline.find(opcode, dtype);
    return loop ? loop : rn_cpu_library_loop(opcode, dtype);
}
