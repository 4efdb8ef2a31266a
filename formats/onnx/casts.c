/* ONNX's changes of dtype: by value, or by bits. */
#include "formats/onnx/expansion.h"
#include "formats/onnx/quantization.h"

/* An integer of under 8 bits keeps the lowest of them, and its sign is the highest of those. */
static rn_term cast_to_packed(rn_onnx_call *n, int64_t code) {
    rn_dtype dtype = RN_NO_DTYPE;
    rn_builder_check(n->b, rn_tensor_proto_dtype(code, &dtype));
    rn_term spare = RN_INT(8 - rn_tensor_proto_packed_bits(code));
    const rn_value *x =
        rn_cast(n->b, rn_cast(n->b, rn_onnx_tensor_argument(n, "x"), RN_I64), dtype);
    x = RN_CALL(n->b, right_shift, RN_VAL(RN_CALL(n->b, left_shift, RN_VAL(x), spare)), spare);
    return RN_VAL(rn_onnx_note_packed(n->node->scope->model, x, code));
}

static rn_term cast(rn_onnx_call *n) {
    rn_term to = rn_onnx_argument(n, "to");
    if (to.kind == RN_TERM_INT && rn_tensor_proto_packed_bits(to.number.i))
        return cast_to_packed(n, to.number.i);
    return rn_eval(&n->scope, "cast(x, onnx_dtype(to))");
}

static rn_term cast_like(rn_onnx_call *n) {
    const rn_onnx_value *like = rn_onnx_input(n->node, 1);
    if (like && like->doubts.guessed && like->doubts.is_dtype_guessed)
        rn_onnx_refuse(n, "the dtype to cast to is not known");
    int64_t code = like ? rn_onnx_packed_input(n->node, like->value) : 0;
    return code ? cast_to_packed(n, code) : rn_eval(&n->scope, "cast(x, dtype_of(like))");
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

const rn_onnx_op rn_onnx_cast_ops[] = {{.signature = "Cast(x, to)", .build = cast},
                                       {.signature = "CastLike(x, like)", .build = cast_like},
                                       {.signature = "BitCast(x, to)", .build = cast_bits},
                                       {0}};
