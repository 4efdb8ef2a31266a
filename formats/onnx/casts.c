/* Changes of dtype: by value, or by bits. */
#include "formats/onnx/expansion.h"

static void cast(rn_onnx_call *n) {
    rn_onnx_as_dtype(n, "to");
}

static void cast_like(rn_onnx_call *n) {
    const rn_value *like = rn_onnx_value_of(n, "like");
    const rn_onnx_value *given = rn_onnx_input(n->node, 1);
    if (given && given->guessed)
        rn_onnx_refuse(n, "the dtype to cast to is not known");
    if (like)
        rn_onnx_let(n, "to", RN_TYPE(like->dtype));
}

/* ---- Bits. No kernel reinterprets memory, so a float is taken apart by exact arithmetic. ---- */

/* Binds `unit` to the lowest bit of the exponent, and `top` to that field's largest value. */
static void describe_float(rn_onnx_call *n, rn_dtype dtype) {
    int fraction = dtype == RN_F64 ? 52 : dtype == RN_F32 ? 23 : dtype == RN_F16 ? 10 : 7;
    int exponent = 8 * (int)rn_dtype_size(dtype) - 1 - fraction;
    rn_onnx_let(n, "unit", RN_INT(INT64_C(1) << fraction));
    rn_onnx_let(n, "top", RN_INT((INT64_C(1) << exponent) - 1));
    rn_onnx_do(n, "bias = top // 2; sign_bit = -(top + 1) * unit");
}

/* The logarithm may be one off. A normal number's leading 1 carries into the exponent. */
static void float_to_bits(rn_onnx_call *n) {
    rn_onnx_do(
        n, "x = cast(x, f64); a = abs(x); e = floor(log(a) * 1.4426950408889634);"
           "e = where(a < 2 ** e, e - 1, where(a < 2 ** (e + 1), e, e + 1));"
           "e = clip(e, 1 - bias, bias);"
           "bits = cast(e + (bias - 1), i64) * unit + cast(a / 2 ** e * unit, i64);"
           "bits = where(is_nan(x), top * unit + unit // 2, where(is_inf(x), top * unit, bits));"
           "x = where((x < 0) | (1 / x < 0), bits | sign_bit, bits)");
}

static void bits_to_float(rn_onnx_call *n) {
    rn_onnx_do(n, "bits = cast(x, i64); e = bits // unit & top; fraction = cast(bits % unit, f64);"
                  "a = (fraction / unit + cast(e > 0, f64)) * 2 ** cast(maximum(e, 1) - bias, f64);"
                  "a = where(e < top, a, where(fraction == 0, constant(inf, f64), nan));"
                  "x = where((bits & sign_bit) == 0, a, -a)");
}

static void cast_bits(rn_onnx_call *n) {
    cast(n);
    const rn_value *x = rn_onnx_value_of(n, "x");
    rn_dtype to = (rn_dtype)rn_onnx_get(n, "to").number.i;
    if (!x || n->b->status || x->dtype == to)
        return;
    if (rn_dtype_size(x->dtype) != rn_dtype_size(to))
        rn_onnx_refuse(n, "%s and %s differ in width", rn_dtype_name(x->dtype), rn_dtype_name(to));
    if (rn_dtype_in(x->dtype, RN_FLOATS)) {
        describe_float(n, x->dtype);
        float_to_bits(n);
    }
    if (rn_dtype_in(to, RN_FLOATS)) {
        describe_float(n, to);
        bits_to_float(n);
    }
}

const rn_onnx_op rn_onnx_cast_ops[] = {
    {.signature = "Cast(x, to)", .rule = cast, .formula = "y = cast(x, to)"},
    {.signature = "CastLike(x, like)", .rule = cast_like, .formula = "y = cast(x, to)"},
    {.signature = "BitCast(x, to)", .rule = cast_bits, .formula = "y = cast(x, to)"},
    {0}};
