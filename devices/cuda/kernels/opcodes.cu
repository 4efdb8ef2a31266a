/* One function for each elementwise opcode, on widened values. Templates serve the integers, which
 * wrap by computing as u64, and overloads serve the floats. */

#define FLOAT_UNARY(name, value) \
    DEVICE f32 name(f32 a) {     \
        return value;            \
    }                            \
    DEVICE f64 name(f64 a) {     \
        return value;            \
    }
#define FLOAT_BINARY(name, value)   \
    DEVICE f32 name(f32 a, f32 b) { \
        return value;               \
    }                               \
    DEVICE f64 name(f64 a, f64 b) { \
        return value;               \
    }
#define MATH_UNARY(name, function) \
    DEVICE f32 name(f32 a) {       \
        return function##f(a);     \
    }                              \
    DEVICE f64 name(f64 a) {       \
        return function(a);        \
    }
#define MATH_BINARY(name, function) \
    DEVICE f32 name(f32 a, f32 b) { \
        return function##f(a, b);   \
    }                               \
    DEVICE f64 name(f64 a, f64 b) { \
        return function(a, b);      \
    }

MATH_UNARY(op_ABS, fabs)
MATH_UNARY(op_FLOOR, floor)
MATH_UNARY(op_CEIL, ceil)
MATH_UNARY(op_ROUND, rint)
MATH_UNARY(op_SQRT, sqrt)
MATH_UNARY(op_EXP, exp)
MATH_UNARY(op_EXPM1, expm1)
MATH_UNARY(op_LOG, log)
MATH_UNARY(op_LOG1P, log1p)
MATH_UNARY(op_SIN, sin)
MATH_UNARY(op_COS, cos)
MATH_UNARY(op_TAN, tan)
MATH_UNARY(op_ASIN, asin)
MATH_UNARY(op_ACOS, acos)
MATH_UNARY(op_ATAN, atan)
MATH_UNARY(op_SINH, sinh)
MATH_UNARY(op_COSH, cosh)
MATH_UNARY(op_TANH, tanh)
MATH_UNARY(op_ASINH, asinh)
MATH_UNARY(op_ACOSH, acosh)
MATH_UNARY(op_ATANH, atanh)
MATH_UNARY(op_ERF, erf)
MATH_UNARY(op_ERFC, erfc)
MATH_BINARY(op_MOD, fmod)
MATH_BINARY(op_POW, pow)
MATH_BINARY(op_ATAN2, atan2)

FLOAT_UNARY(op_NEG, -a)
FLOAT_UNARY(op_SIGN, a > 0 ? 1 : a < 0 ? -1 : a)
FLOAT_BINARY(op_ADD, a + b)
FLOAT_BINARY(op_SUB, a - b)
FLOAT_BINARY(op_MUL, (a * b))
FLOAT_BINARY(op_DIV, a / b)
FLOAT_BINARY(op_FLOOR_DIV, op_FLOOR(a / b))

template <class T> DEVICE T op_SIGMOID(T a) {
    T small = op_EXP(-op_ABS(a));
    return (a < 0 ? small : 1) / (1 + small);
}

template <class T> DEVICE T op_NEG(T a) {
    return (T)(0 - (u64)a);
}
template <class T> DEVICE T op_ABS(T a) {
    return a > 0 ? a : op_NEG(a);
}
template <class T> DEVICE T op_SIGN(T a) {
    return (T)(a > 0 ? 1 : a == 0 ? 0 : -1);
}
template <class T> DEVICE T op_NOT(T a) {
    return (T)~a;
}
DEVICE bool op_NOT(bool a) {
    return !a;
}
template <class T> DEVICE T op_ADD(T a, T b) {
    return (T)((u64)a + (u64)b);
}
template <class T> DEVICE T op_SUB(T a, T b) {
    return (T)((u64)a - (u64)b);
}
template <class T> DEVICE T op_MUL(T a, T b) {
    return (T)((u64)a * (u64)b);
}
template <class T> DEVICE T op_AND(T a, T b) {
    return (T)(a & b);
}
template <class T> DEVICE T op_OR(T a, T b) {
    return (T)(a | b);
}
template <class T> DEVICE T op_XOR(T a, T b) {
    return (T)(a ^ b);
}
template <class T> DEVICE T op_MAX(T a, T b) {
    return a != a || a >= b ? a : b;
}
template <class T> DEVICE T op_MIN(T a, T b) {
    return a != a || a <= b ? a : b;
}
#if FAST && __CUDA_ARCH__ >= 800
DEVICE f32 op_MAX(f32 a, f32 b) {
    f32 larger;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
    return larger;
}
DEVICE f32 op_MIN(f32 a, f32 b) {
    f32 lesser;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(lesser) : "f"(a), "f"(b));
    return lesser;
}
#endif
template <class T> DEVICE bool op_EQUAL(T a, T b) {
    return a == b;
}
template <class T> DEVICE bool op_NOT_EQUAL(T a, T b) {
    return a != b;
}
template <class T> DEVICE bool op_LESS(T a, T b) {
    return a < b;
}
template <class T> DEVICE bool op_LESS_EQUAL(T a, T b) {
    return a <= b;
}

template <class T> DEVICE bool is_negative(T a) {
    return a < (T)0;
}

template <class T> DEVICE int shift_count(T b) {
    return is_negative(b) ? 0 : (int)smaller(b, (T)(8 * sizeof(T) - 1));
}
template <class T> DEVICE T op_SHIFT_LEFT(T a, T b) {
    return (T)((u64)a << shift_count(b));
}
template <class T> DEVICE T op_SHIFT_RIGHT(T a, T b) {
    return (T)(a >> shift_count(b));
}

/* A zero divisor or a negative exponent gives some value here; the caller reports it. */
template <class T> DEVICE T op_DIV(T a, T b) {
    if (b == 0)
        return 0;
    return is_negative(b) && b == (T)-1 ? op_NEG(a) : (T)(a / b);
}
template <class T> DEVICE T op_MOD(T a, T b) {
    return op_SUB(a, op_MUL(op_DIV(a, b), b));
}

template <class T> DEVICE bool truncation_is_not_floor(T rest, T b) {
    return rest != 0 && is_negative(rest) != is_negative(b);
}
template <class T> DEVICE T op_FLOOR_DIV(T a, T b) {
    return op_SUB(op_DIV(a, b), (T)truncation_is_not_floor(op_MOD(a, b), b));
}
template <class T> DEVICE T op_FLOOR_MOD(T a, T b) {
    T rest = op_MOD(a, b);
    return truncation_is_not_floor(rest, b) ? op_ADD(rest, b) : rest;
}

template <class T> DEVICE T op_POW(T base, T exponent) {
    T power = 1;
    for (; exponent > 0; exponent = (T)(exponent >> 1), base = op_MUL(base, base))
        if (exponent & 1)
            power = op_MUL(power, base);
    return power;
}

/* The step of a sum of products, for kernels that are not bound to round as separate ops would.
 * Kernels are compiled without contraction, so floats ask for the fused instruction here. */
template <class T> DEVICE T multiply_add(T a, T b, T sum) {
    return op_ADD(op_MUL(a, b), sum);
}
DEVICE f32 multiply_add(f32 a, f32 b, f32 sum) {
    return fmaf(a, b, sum);
}
DEVICE f64 multiply_add(f64 a, f64 b, f64 sum) {
    return fma(a, b, sum);
}
