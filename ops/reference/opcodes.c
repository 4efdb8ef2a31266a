/* What each elementwise opcode computes, on one element. */
#include <math.h>

#include "ops/reference/families.h"

static double negate(double x) {
    return -x;
}

static double sign(double x) {
    return x > 0 || x < 0 ? copysign(1, x) : x;
}

static double sigmoid(double x) {
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double (*const real_functions[RN_OPCODE_COUNT])(double) = {
    [RN_EW_NEG] = negate,  [RN_EW_ABS] = fabs,        [RN_EW_SIGN] = sign,   [RN_EW_FLOOR] = floor,
    [RN_EW_CEIL] = ceil,   [RN_EW_ROUND] = nearbyint, [RN_EW_SQRT] = sqrt,   [RN_EW_EXP] = exp,
    [RN_EW_EXPM1] = expm1, [RN_EW_LOG] = log,         [RN_EW_LOG1P] = log1p, [RN_EW_SIN] = sin,
    [RN_EW_COS] = cos,     [RN_EW_TAN] = tan,         [RN_EW_ASIN] = asin,   [RN_EW_ACOS] = acos,
    [RN_EW_ATAN] = atan,   [RN_EW_SINH] = sinh,       [RN_EW_COSH] = cosh,   [RN_EW_TANH] = tanh,
    [RN_EW_ASINH] = asinh, [RN_EW_ACOSH] = acosh,     [RN_EW_ATANH] = atanh, [RN_EW_ERF] = erf,
    [RN_EW_ERFC] = erfc,   [RN_EW_SIGMOID] = sigmoid,
};

/* The quotient is rounded before its floor is taken, so 1 // 0.1 is 10 in f32, as in TensorFlow. */
static double real_floor_div(rn_dtype dtype, double a, double b) {
    rn_scalar quotient = {.f = a / b};
    return floor(rn_scalar_cast(quotient, RN_F64, dtype == RN_F64 ? RN_F64 : RN_F32).f);
}

static double real_floor_mod(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double real_opcode(rn_opcode opcode, rn_dtype dtype, double a, double b) {
    switch (opcode) {
    case RN_EW_ADD:
        return a + b;
    case RN_EW_SUB:
        return a - b;
    case RN_EW_MUL:
        return a * b;
    case RN_EW_DIV:
        return a / b;
    case RN_EW_MOD:
        return fmod(a, b);
    case RN_EW_FLOOR_DIV:
        return real_floor_div(dtype, a, b);
    case RN_EW_FLOOR_MOD:
        return real_floor_mod(a, b);
    case RN_EW_POW:
        return pow(a, b);
    case RN_EW_ATAN2:
        return atan2(a, b);
    case RN_EW_MAX:
        return isnan(a) || a >= b ? a : b;
    case RN_EW_MIN:
        return isnan(a) || a <= b ? a : b;
    default:
        return real_functions[opcode](a);
    }
}

/* Integers compute as 64 unsigned bits, where wrapping is defined. */

static bool is_negative(rn_dtype dtype, rn_scalar x) {
    return rn_dtype_in(dtype, RN_SIGNED) && x.i < 0;
}

static uint64_t magnitude(rn_dtype dtype, rn_scalar x) {
    return is_negative(dtype, x) ? 0 - x.u : x.u;
}

static uint64_t integer_divide(rn_opcode opcode, rn_dtype dtype, rn_scalar a, rn_scalar b,
                               rn_fault *fault) {
    if (b.u == 0) {
        *fault = RN_FAULT_DIVISION;
        return 0;
    }
    bool signs_differ = is_negative(dtype, a) != is_negative(dtype, b);
    uint64_t quotient = magnitude(dtype, a) / magnitude(dtype, b);
    if (signs_differ)
        quotient = 0 - quotient;
    bool floored = opcode == RN_EW_FLOOR_DIV || opcode == RN_EW_FLOOR_MOD;
    if (floored && signs_differ && quotient * b.u != a.u)
        quotient--;
    return opcode == RN_EW_DIV || opcode == RN_EW_FLOOR_DIV ? quotient : a.u - quotient * b.u;
}

static uint64_t integer_power(rn_dtype dtype, uint64_t base, rn_scalar exponent, rn_fault *fault) {
    if (is_negative(dtype, exponent))
        *fault = RN_FAULT_POWER;
    uint64_t power = 1;
    for (uint64_t bits = exponent.u; bits; bits >>= 1, base *= base)
        if (bits & 1)
            power *= base;
    return power;
}

static uint64_t integer_shift(rn_opcode opcode, rn_dtype dtype, rn_scalar a, rn_scalar b) {
    uint64_t most = 8 * (uint64_t)rn_dtype_size(dtype) - 1;
    uint64_t count = is_negative(dtype, b) ? 0 : RN_MIN(b.u, most);
    if (opcode == RN_EW_SHIFT_LEFT)
        return a.u << count;
    return is_negative(dtype, a) ? ~(~a.u >> count) : a.u >> count;
}

static uint64_t integer_opcode(rn_opcode opcode, rn_dtype dtype, rn_scalar a, rn_scalar b,
                               rn_fault *fault) {
    switch (opcode) {
    case RN_EW_NEG:
        return 0 - a.u;
    case RN_EW_ABS:
        return magnitude(dtype, a);
    case RN_EW_SIGN:
        return is_negative(dtype, a) ? UINT64_MAX : a.u != 0;
    case RN_EW_NOT:
        return dtype == RN_BOOL ? !a.u : ~a.u;
    case RN_EW_ADD:
        return a.u + b.u;
    case RN_EW_SUB:
        return a.u - b.u;
    case RN_EW_MUL:
        return a.u * b.u;
    case RN_EW_POW:
        return integer_power(dtype, a.u, b, fault);
    case RN_EW_MAX:
        return rn_reference_compare(dtype, a, b) >= 0 ? a.u : b.u;
    case RN_EW_MIN:
        return rn_reference_compare(dtype, a, b) <= 0 ? a.u : b.u;
    case RN_EW_AND:
        return a.u & b.u;
    case RN_EW_OR:
        return a.u | b.u;
    case RN_EW_XOR:
        return a.u ^ b.u;
    case RN_EW_SHIFT_LEFT:
    case RN_EW_SHIFT_RIGHT:
        return integer_shift(opcode, dtype, a, b);
    default:
        return integer_divide(opcode, dtype, a, b, fault);
    }
}

int rn_reference_compare(rn_dtype dtype, rn_scalar a, rn_scalar b) {
    if (rn_dtype_in(dtype, RN_SIGNED))
        return (a.i > b.i) - (a.i < b.i);
    if (!rn_dtype_in(dtype, RN_FLOATS))
        return (a.u > b.u) - (a.u < b.u);
    if (isnan(a.f) || isnan(b.f))
        return (isnan(a.f) != 0) - (isnan(b.f) != 0);
    return (a.f > b.f) - (a.f < b.f);
}

static bool holds(rn_opcode comparison, rn_dtype dtype, rn_scalar a, rn_scalar b) {
    if (rn_dtype_in(dtype, RN_FLOATS) && (isnan(a.f) || isnan(b.f)))
        return comparison == RN_EW_NOT_EQUAL;
    int order = rn_reference_compare(dtype, a, b);
    switch (comparison) {
    case RN_EW_EQUAL:
        return order == 0;
    case RN_EW_NOT_EQUAL:
        return order != 0;
    case RN_EW_LESS:
        return order < 0;
    default:
        return order <= 0;
    }
}

rn_scalar rn_reference_opcode(rn_opcode opcode, rn_dtype dtype, rn_scalar a, rn_scalar b,
                              rn_fault *fault) {
    if (opcode >= RN_EW_EQUAL && opcode <= RN_EW_LESS_EQUAL)
        return (rn_scalar){.u = holds(opcode, dtype, a, b)};
    if (rn_dtype_in(dtype, RN_FLOATS))
        return (rn_scalar){.f = real_opcode(opcode, dtype, a.f, b.f)};
    return (rn_scalar){.u = integer_opcode(opcode, dtype, a, b, fault)};
}
