/* ONNX's changes of dtype: by value, or by bits. */
#include "formats/onnx/expansion.h"

static rn_term cast_like(rn_onnx_call *n) {
    const rn_onnx_value *like = rn_onnx_input(n->node, 1);
    if (like && like->guessed)
        rn_onnx_refuse(n, "the dtype to cast to is not known");
    return rn_eval(&n->scope, "cast(x, dtype_of(like))");
}

static rn_term cast_bits(rn_onnx_call *n) {
    rn_dtype to = rn_onnx_dtype(n, rn_onnx_argument(n, "to"), "to");
    const rn_value *x = rn_onnx_tensor_argument(n, "x");
    if (!x)
        return RN_NONE;
    if (rn_dtype_size(x->dtype) != rn_dtype_size(to))
        rn_onnx_refuse(n, "%s and %s differ in width", rn_dtype_name(x->dtype), rn_dtype_name(to));
    bool has_bools = x->dtype == RN_BOOL || to == RN_BOOL;
    return RN_VAL(rn_apply_first(n->b, has_bools ? &rn_op_cast : &rn_op_bitcast,
                                 RN_TERMS(RN_VAL(x), RN_TYPE(to))));
}

const rn_onnx_op rn_onnx_cast_ops[] = {
    {.signature = "Cast(x, to)", .formula = "cast(x, onnx_dtype(to))"},
    {.signature = "CastLike(x, like)", .build = cast_like},
    {.signature = "BitCast(x, to)", .build = cast_bits},
    {0}};
