/* Ops that scale a tensor to a sum or a length of 1: softmax and l2_normalize. */
#include "ops/emit.h"
#include "ops/gradient.h"

static void lower_softmax(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    int axis = rn_axis_of(call->args[1].integer, types->shape.rank);
    rn_kernel_desc desc = rn_axis_kernel(RN_NORMALIZE, &types->shape, axis, axis + 1);
    desc.axis.normalization = (rn_normalization)call->op->variant;
    *out = rn_emit_one(b, desc, call->args[0].tensors, types);
}

/* Sums over the axes that parameter `param` lists, and keeps them with size 1. */
static const rn_value *sum_along(rn_builder *b, const rn_call *call, int param, const rn_value *x) {
    return RN_CALL(b, reduce_sum, RN_VAL(x), rn_arg_term(call, param), RN_FLAG(true));
}

/* dx = y * (dy - sum(dy * y)) */
static const rn_value *grad_softmax(rn_builder *b, const rn_grad *g) {
    const rn_value *y = rn_widen(b, g->y[0]), *dy = rn_widen(b, g->dy[0]);
    return rn_mul(b, y, rn_sub(b, dy, sum_along(b, g->call, 1, rn_mul(b, dy, y))));
}

/* dx = dy - exp(y) * sum(dy) */
static const rn_value *grad_log_softmax(rn_builder *b, const rn_grad *g) {
    const rn_value *y = rn_widen(b, g->y[0]), *dy = rn_widen(b, g->dy[0]);
    return rn_sub(b, dy, rn_mul(b, RN_UNARY(b, exp, y), sum_along(b, g->call, 1, dy)));
}

static const rn_param softmax_params[] = {
    {.name = "logits", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .alias = "x"},
    {.name = "axis", .kind = RN_PARAM_INT, .default_value = "-1"},
    {0}};

const rn_op_def rn_op_softmax = {
    .name = "softmax",
    .summary = "exp(x) over its sum along the axis, without overflow.",
    .params = softmax_params,
    .variant = RN_SOFTMAX,
    .infer = rn_infer_along_axes,
    .lower = lower_softmax,
    .grad = grad_softmax,
};

const rn_op_def rn_op_log_softmax = {
    .name = "log_softmax",
    .summary = "The logarithm of softmax, without underflow.",
    .params = softmax_params,
    .variant = RN_LOG_SOFTMAX,
    .infer = rn_infer_along_axes,
    .lower = lower_softmax,
    .grad = grad_log_softmax,
};

static void lower_l2_normalize(rn_builder *b, const rn_call *call, const rn_type *types,
                               const rn_value **out) {
    const rn_value *x = rn_widen(b, rn_call_tensor(call, 0));
    const rn_value *sum = sum_along(b, call, 1, rn_mul(b, x, x));
    sum = RN_BINARY(b, maximum, sum, rn_like(b, x, call->args[2].real));
    *out = rn_cast(b, rn_mul(b, x, RN_UNARY(b, rsqrt, sum)), types->dtype);
}

static const rn_value *grad_l2_normalize(rn_builder *b, const rn_grad *g) {
    const rn_value *x = rn_widen(b, rn_grad_tensor(g)), *y = rn_widen(b, g->y[0]);
    const rn_value *dy = rn_widen(b, g->dy[0]);
    if (!dy)
        return NULL;
    const rn_value *sum = sum_along(b, g->call, 1, rn_mul(b, x, x));
    const rn_value *least = rn_real_arg(b, g->call, 2, dy->dtype);
    const rn_value *along = rn_only_where(b, RN_BINARY(b, greater_equal, sum, least),
                                          sum_along(b, g->call, 1, rn_mul(b, dy, y)));
    return rn_mul(b, rn_sub(b, dy, rn_mul(b, y, along)),
                  RN_UNARY(b, rsqrt, RN_BINARY(b, maximum, sum, least)));
}

const rn_op_def rn_op_l2_normalize = {
    .name = "l2_normalize",
    .summary = "x over the square root of its sum of squares, or of epsilon if that is more.",
    .params = RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "axis", .kind = RN_PARAM_INTS, .default_value = "none"},
                        {.name = "epsilon", .kind = RN_PARAM_REAL, .default_value = "1e-12"}),
    .infer = rn_infer_along_axes,
    .lower = lower_l2_normalize,
    .grad = grad_l2_normalize,
};
