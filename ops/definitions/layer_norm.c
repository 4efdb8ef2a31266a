/* Layer normalisation, and the spreading of its weights over the axes. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { X, GAMMA, BETA, AXIS, EPSILON };

/* Gamma or beta may have just the normalised axes, as in Keras. Any other broadcasts to x. */
static rn_shape weights_as_broadcast(const rn_shape *weights, const rn_shape *x,
                                     const rn_arg *axis) {
    if (weights->rank != axis->count)
        return *weights;
    unsigned axes = rn_axes_of(axis, x->rank);
    rn_shape spread = {.rank = x->rank};
    for (int i = 0, taken = 0; i < spread.rank; i++)
        spread.dims[i] = rn_has_axis(axes, i) ? weights->dims[taken++] : 1;
    return spread;
}

static rn_status check_weights(const rn_call *call, int param, const rn_shape *x,
                               const rn_arg *axis) {
    unsigned axes;
    RN_TRY(rn_check_axes(axis, x->rank, &axes));
    rn_shape normalised = rn_shape_reduce(x, ~axes, false);
    bool lies_along_axes =
        call->args[param].given && rn_call_shape(call, param)->rank == axis->count;
    return rn_check_fits(call, param, lies_along_axes ? &normalised : x);
}

static rn_status infer_layer_norm(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, X);
    RN_TRY(check_weights(call, GAMMA, out, &call->args[AXIS]));
    return check_weights(call, BETA, out, &call->args[AXIS]);
}

enum { WEIGHTS, WEIGHTS_LIKE, WEIGHTS_AXIS };

static rn_status infer_layer_weights(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, WEIGHTS_LIKE);
    return check_weights(call, WEIGHTS, out, &call->args[WEIGHTS_AXIS]);
}

static const rn_value *ready_to_broadcast(rn_builder *b, const rn_call *call) {
    const rn_value *weights = rn_call_tensor(call, WEIGHTS);
    rn_shape shape = weights_as_broadcast(&weights->shape, rn_call_shape(call, WEIGHTS_LIKE),
                                          &call->args[WEIGHTS_AXIS]);
    return rn_alias(b, weights, &shape);
}

static void lower_layer_weights(rn_builder *b, const rn_call *call, const rn_type *types,
                                const rn_value **out) {
    *out = rn_emit_broadcast(b, ready_to_broadcast(b, call), &types->shape);
}

static const rn_value *sum_for_weights(rn_builder *b, const rn_call *call, const rn_value *dy,
                                       const rn_type *type) {
    return rn_alias(b, RN_BINARY(b, sum_like, dy, ready_to_broadcast(b, call)), &type->shape);
}

#define WEIGHTS_PARAMS                        \
    {.name = "like",                          \
     .kind = RN_PARAM_TENSOR,                 \
     .dtypes = RN_FLOATS,                     \
     .flags = RN_OWN_DTYPE | RN_SHAPE_ONLY},  \
    {                                         \
        .name = "axis", .kind = RN_PARAM_INTS \
    }

/* Gamma or beta in the shape of x. */
const rn_op_def rn_op_layer_weights = {
    .name = "layer_weights",
    .params = RN_PARAMS({.name = "weights", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        WEIGHTS_PARAMS),
    .flags = RN_INTERNAL_OP,
    .infer = infer_layer_weights,
    .lower = lower_layer_weights,
    RN_LINEAR(layer_weights, sum_for_weights, WEIGHTS_PARAMS),
};

static const rn_value *layer_weights(rn_builder *b, const rn_call *call, int param) {
    return RN_CALL(b, layer_weights, rn_arg_term(call, param), rn_arg_term(call, X),
                   rn_arg_term(call, AXIS));
}

/* Neighbouring axes take one kernel. */
static const rn_value *standardize(rn_builder *b, const rn_call *call, unsigned axes) {
    const rn_value *x = rn_call_tensor(call, X);
    double epsilon = call->args[EPSILON].real;
    int from = 0;
    while (from < x->shape.rank && !rn_has_axis(axes, from))
        from++;
    int to = from + call->args[AXIS].count;
    if (axes == (1U << to) - (1U << from)) {
        rn_kernel_desc desc = rn_axis_kernel(RN_NORMALIZE, &x->shape, from, to);
        desc.axis.normalization = RN_STANDARDIZE;
        desc.axis.epsilon = epsilon;
        return rn_emit_one(b, desc, &x, &(rn_type){x->dtype, x->shape});
    }
    x = rn_widen(b, x);
    rn_results moments =
        rn_apply(b, &rn_op_moments, RN_TERMS(RN_VAL(x), rn_arg_term(call, AXIS), RN_FLAG(true)));
    if (!moments.values)
        return NULL;
    const rn_value *inverse =
        RN_UNARY(b, rsqrt, rn_add(b, moments.values[1], rn_like(b, x, epsilon)));
    return rn_cast(b, rn_mul(b, rn_sub(b, x, moments.values[0]), inverse), call->dtype);
}

static void lower_layer_norm(rn_builder *b, const rn_call *call, const rn_type *types,
                             const rn_value **out) {
    unsigned axes = rn_axes_of(&call->args[AXIS], types->shape.rank);
    *out = standardize(b, call, axes);
    if (call->args[GAMMA].given)
        *out = rn_mul(b, *out, layer_weights(b, call, GAMMA));
    if (call->args[BETA].given)
        *out = rn_add(b, *out, layer_weights(b, call, BETA));
}

/* For s, x standardised, and h, dy * gamma: (h - mean(h) - s * mean(h * s)) / deviation */
static const rn_value *through_layer_norm(rn_builder *b, const rn_call *call, const rn_value *s,
                                          const rn_value *dy) {
    rn_term axis = rn_arg_term(call, AXIS), keep = RN_FLAG(true);
    const rn_value *x = rn_widen(b, rn_call_tensor(call, X)), *h = rn_widen(b, dy);
    if (call->args[GAMMA].given)
        h = rn_mul(b, h, rn_widen(b, layer_weights(b, call, GAMMA)));
    s = rn_widen(b, s);
    if (!s)
        return NULL;
    const rn_value *variance = RN_CALL(b, reduce_variance, RN_VAL(x), axis, keep);
    const rn_value *inverse =
        RN_UNARY(b, rsqrt, rn_add(b, variance, rn_real_arg(b, call, EPSILON, s->dtype)));
    const rn_value *centred = rn_sub(b, h, RN_CALL(b, reduce_mean, RN_VAL(h), axis, keep));
    const rn_value *along = RN_CALL(b, reduce_mean, RN_VAL(rn_mul(b, h, s)), axis, keep);
    return rn_mul(b, rn_sub(b, centred, rn_mul(b, s, along)), inverse);
}

static const rn_value *grad_layer_norm(rn_builder *b, const rn_grad *g) {
    rn_arguments plain = rn_arguments_of(g->call);
    plain.terms[GAMMA] = plain.terms[BETA] = RN_NONE;
    const rn_value *dy = g->dy[0];
    if (g->param == X)
        return through_layer_norm(b, g->call, rn_apply_to(b, &rn_op_layer_norm, &plain), dy);
    if (g->param == GAMMA)
        dy = rn_mul(b, dy, rn_apply_to(b, &rn_op_layer_norm, &plain));
    return RN_CALL_ADJOINT(b, layer_weights, RN_VAL(rn_grad_tensor(g)), plain.terms[X],
                           plain.terms[AXIS], RN_VAL(dy));
}

const rn_op_def rn_op_layer_norm = {
    .name = "layer_norm",
    .summary = "(x - mean) / sqrt(variance + epsilon) over the axes, times gamma, plus beta. Those "
               "two have just the normalised axes, or else broadcast to x.",
    .params =
        RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                  {.name = "gamma",
                   .kind = RN_PARAM_TENSOR,
                   .dtypes = RN_FLOATS,
                   .default_value = "none",
                   .alias = "scale"},
                  {.name = "beta",
                   .kind = RN_PARAM_TENSOR,
                   .dtypes = RN_FLOATS,
                   .default_value = "none",
                   .alias = "offset"},
                  {.name = "axis", .kind = RN_PARAM_INTS, .default_value = "-1", .alias = "axes"},
                  {.name = "epsilon", .kind = RN_PARAM_REAL, .default_value = "1e-5"}),
    .infer = infer_layer_norm,
    .lower = lower_layer_norm,
    .grad = grad_layer_norm,
};
