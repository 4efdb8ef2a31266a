/* ONNX's changes of dtype: by value, or by bits. */
#include "formats/onnx/expansion.h"

static rn_term cast_like(rn_onnx_call *n) {
    const rn_onnx_value *like = rn_onnx_input(n->node, 1);
    if (like && like->guessed)
        rn_onnx_refuse(n, "the dtype to cast to is not known");
    return rn_eval(&n->scope, "cast(x, dtype_of(like))");
}

/* Calls one of the defs of casts.rnl, with the widths of a float's fraction and exponent. */
static rn_term convert_bits(rn_onnx_call *n, const char *def, rn_term x, rn_dtype dtype) {
    int fraction = dtype == RN_F64 ? 52 : dtype == RN_F32 ? 23 : dtype == RN_F16 ? 10 : 7;
    int exponent = 8 * (int)rn_dtype_size(dtype) - 1 - fraction;
    return rn_eval_def(&n->scope, def, RN_TERMS(x, RN_INT(fraction), RN_INT(exponent)));
}

static rn_term cast_bits(rn_onnx_call *n) {
    rn_dtype to = rn_onnx_dtype(n, rn_onnx_argument(n, "to"), "to");
    const rn_value *x = rn_onnx_tensor_argument(n, "x");
    if (!x)
        return RN_NONE;
    if (rn_dtype_size(x->dtype) != rn_dtype_size(to))
        rn_onnx_refuse(n, "%s and %s differ in width", rn_dtype_name(x->dtype), rn_dtype_name(to));
    rn_term y = RN_VAL(x);
    if (x->dtype != to && rn_dtype_in(x->dtype, RN_FLOATS))
        y = convert_bits(n, "float_to_bits", y, x->dtype);
    if (x->dtype != to && rn_dtype_in(to, RN_FLOATS))
        y = convert_bits(n, "bits_to_float", y, to);
    return RN_VAL(RN_CALL(n->b, cast, y, RN_TYPE(to)));
}

const rn_onnx_op rn_onnx_cast_ops[] = {
    {.signature = "Cast(x, to)", .formula = "cast(x, onnx_dtype(to))"},
    {.signature = "CastLike(x, like)", .build = cast_like},
    {.signature = "BitCast(x, to)", .build = cast_bits},
    {0}};
