/* Reductions that take several passes: variances, and the logarithm of a sum. */
#include "ops/definitions/reduction.h"

enum { INPUT };

typedef struct moments {
    const rn_value *mean, *variance;
} moments;

/* Computes the mean and then the variance, in two passes. The one-pass formula, mean(x * x) -
 * mean(x) ** 2, suffers from cancellation. */
static moments moments_of(rn_builder *b, const rn_call *call) {
    const rn_value *x = rn_widen(b, rn_call_tensor(call, INPUT));
    const rn_value *centre = rn_emit_mean(b, x, rn_reduced_axes(call));
    return (moments){centre, rn_emit_mean(b, RN_BINARY(b, squared_difference, x, centre),
                                          rn_reduced_axes(call))};
}

static void lower_variance(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    *out = rn_as_result(b, moments_of(b, call).variance, types);
}

static void lower_std(rn_builder *b, const rn_call *call, const rn_type *types,
                      const rn_value **out) {
    *out = rn_as_result(b, RN_UNARY(b, sqrt, moments_of(b, call).variance), types);
}

static void lower_moments(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    moments both = moments_of(b, call);
    out[0] = rn_as_result(b, both.mean, &types[0]);
    out[1] = rn_as_result(b, both.variance, &types[1]);
}

/* Gives the input's gradient, from the gradient `dv` of the variance. */
static const rn_value *through_variance(rn_builder *b, const rn_call *call, const rn_value *dv) {
    const rn_value *x = rn_widen(b, rn_call_tensor(call, INPUT));
    const rn_value *centred =
        rn_sub(b, x, rn_spread(b, call, rn_over_axes(b, call, &rn_op_reduce_mean, x)));
    return rn_mul(b, centred,
                  rn_undo_reduction(b, call, &rn_op_reduce_mean, rn_times(b, rn_widen(b, dv), 2)));
}

static const rn_value *grad_variance(rn_builder *b, const rn_grad *g) {
    return through_variance(b, g->call, g->dy[0]);
}

static const rn_value *grad_std(rn_builder *b, const rn_grad *g) {
    const rn_value *half = rn_times(b, rn_widen(b, g->dy[0]), 0.5);
    return through_variance(b, g->call, RN_BINARY(b, divide_no_nan, half, rn_widen(b, g->y[0])));
}

static const rn_value *grad_moments(rn_builder *b, const rn_grad *g) {
    const rn_value *through_mean =
        rn_undo_reduction(b, g->call, &rn_op_reduce_mean, rn_widen(b, g->dy[0]));
    return rn_add(b, through_mean, through_variance(b, g->call, g->dy[1]));
}

RN_REDUCTION(reduce_variance, lower_variance, ADD, RN_FLOATS,
             "The mean squared distance from the mean.", .grad = grad_variance);
RN_REDUCTION(reduce_std, lower_std, ADD, RN_FLOATS, "The square root of reduce_variance.",
             .grad = grad_std);

const rn_op_def rn_op_moments = {
    .name = "moments",
    .summary = "reduce_mean and reduce_variance together.",
    .params =
        RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                  {.name = "axes", .kind = RN_PARAM_INTS, .alias = "axis"}, RN_OPTION("keepdims")),
    .results = "mean, variance",
    .infer = rn_infer_reduction,
    .lower = lower_moments,
    .grad = grad_moments,
};

static void lower_logsumexp(rn_builder *b, const rn_call *call, const rn_type *types,
                            const rn_value **out) {
    const rn_value *x = rn_widen(b, rn_call_tensor(call, INPUT));
    const rn_value *most = rn_emit_reduce(b, x, rn_reduced_axes(call), RN_EW_MAX);
    const rn_value *shift = rn_select(b, RN_UNARY(b, is_finite, most), most, rn_like(b, x, 0));
    const rn_value *sum =
        rn_emit_reduce(b, RN_UNARY(b, exp, rn_sub(b, x, shift)), rn_reduced_axes(call), RN_EW_ADD);
    *out = rn_as_result(b, rn_add(b, RN_UNARY(b, log, sum), shift), types);
}

static const rn_value *grad_reduce_logsumexp(rn_builder *b, const rn_grad *g) {
    const rn_value *excess = rn_sub(b, rn_grad_tensor(g), rn_spread(b, g->call, g->y[0]));
    return rn_mul(b, rn_spread(b, g->call, g->dy[0]), RN_UNARY(b, exp, excess));
}

RN_REDUCTION(reduce_logsumexp, lower_logsumexp, ADD, RN_FLOATS,
             "The logarithm of the sum of exp(x), without overflow.",
             .grad = grad_reduce_logsumexp);
