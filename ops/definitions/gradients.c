/* Stopping gradients, and clipping them. */
#include "ops/definitions/elementwise.h"

RN_FORMULA_OP(stop_gradient, x, "The same tensor, which gradients treat as a constant.",
              RN_PARAMS(RN_ANY_TENSOR("input")), .flags = RN_MOVES_DATA, .grad = rn_grad_none);

/* Gives the L2 norm of all the tensors together, in f64 if any of them is, and otherwise in f32. */
static const rn_value *global_norm(rn_builder *b, rn_values list) {
    rn_dtype dtype = RN_F32;
    for (int i = 0; i < list.count; i++)
        if (list.items[i]->dtype == RN_F64)
            dtype = RN_F64;
    const rn_value **sums = rn_new_values(b, list.count);
    for (int i = 0; sums && i < list.count; i++)
        sums[i] = RN_UNARY(b, reduce_sum, RN_UNARY(b, square, rn_cast(b, list.items[i], dtype)));
    return RN_UNARY(b, sqrt, RN_CALL(b, add_n, RN_VALS(sums, list.count)));
}

static void build_global_norm(rn_builder *b, const rn_call *call, const rn_value **out) {
    *out = global_norm(b, rn_call_values(call, 0));
}

const rn_op_def rn_op_global_norm = {
    .name = "global_norm",
    .summary =
        "The square root of the sum of the squares of all the tensors' elements; at least f32.",
    .params = RN_PARAMS(RN_FLOAT_LIST("t_list", NULL, 0)),
    .build = build_global_norm,
};

static void build_clip(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_values list = rn_call_values(call, 0);
    if (!call->args[1].symbols && !(call->args[1].real > 0))
        b->status = rn_refuse("'clip_norm' must be above 0");
    const rn_value *norm = out[list.count] = global_norm(b, list);
    if (!norm)
        return;
    const rn_value *limit = rn_real_arg(b, call, 1, norm->dtype);
    const rn_value *scale = rn_select(b, RN_BINARY(b, greater, norm, limit), rn_div(b, limit, norm),
                                      rn_like(b, norm, 1));
    /* A norm that is not finite makes everything NaN, as in TensorFlow, so that it is noticed. */
    scale = rn_add(b, scale, rn_sub(b, norm, norm));
    for (int i = 0; i < list.count; i++) {
        const rn_value *scaled = rn_mul(b, rn_cast(b, list.items[i], norm->dtype), scale);
        out[i] = rn_cast(b, scaled, list.items[i]->dtype);
    }
}

const rn_op_def rn_op_clip_by_global_norm = {
    .name = "clip_by_global_norm",
    .summary =
        "Scales the tensors alike, so that their global_norm is at most clip_norm. Also gives "
        "the norm that they had.",
    .params = RN_PARAMS(RN_FLOAT_LIST("t_list", NULL, RN_RESULT_EACH),
                        {.name = "clip_norm", .kind = RN_PARAM_REAL}),
    .results = "list, global_norm",
    .build = build_clip,
};
