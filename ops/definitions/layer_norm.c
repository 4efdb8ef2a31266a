/* Layer normalisation and RMS normalisation, which differ in whether the mean is subtracted. */
#include "ops/emit.h"
#include "ops/gradient.h"

/* ---- Broadcasting the gain and the offset ---- */

/* Weights may have just the normalised axes, as in Keras. Any other shape broadcasts to x. */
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

/* Gives the gain or the offset the shape of x. */
const rn_op_def rn_op_layer_weights = {
    .name = "layer_weights",
    .params = RN_PARAMS({.name = "weights", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        WEIGHTS_PARAMS),
    .flags = RN_INTERNAL_OP,
    .infer = infer_layer_weights,
    .lower = lower_layer_weights,
    RN_LINEAR(layer_weights, sum_for_weights, WEIGHTS_PARAMS),
};

/* ---- The ops. Their variant is an rn_normalization. ---- */

/* Only layer_norm has an offset. The axes and epsilon follow the weights. */
enum { X, GAIN, OFFSET };

static bool subtracts_mean(const rn_call *call) {
    return call->op->variant == RN_STANDARDIZE;
}

static int axis_param(const rn_call *call) {
    return subtracts_mean(call) ? OFFSET + 1 : GAIN + 1;
}

static int epsilon_param(const rn_call *call) {
    return axis_param(call) + 1;
}

static rn_status infer_norm(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, X);
    for (int param = GAIN; param < axis_param(call); param++)
        RN_TRY(check_weights(call, param, out, &call->args[axis_param(call)]));
    return RN_OK;
}

static const rn_value *layer_weights(rn_builder *b, const rn_call *call, int param) {
    return RN_CALL(b, layer_weights, rn_arg_term(call, param), rn_arg_term(call, X),
                   rn_arg_term(call, axis_param(call)));
}

static const rn_value *mean_over_axes(rn_builder *b, const rn_call *call, const rn_value *x) {
    return RN_CALL(b, reduce_mean, RN_VAL(x), rn_arg_term(call, axis_param(call)), RN_FLAG(true));
}

static const rn_value *centred(rn_builder *b, const rn_call *call, const rn_value *x) {
    return subtracts_mean(call) ? rn_sub(b, x, mean_over_axes(b, call, x)) : x;
}

/* 1 / sqrt(mean(x * x) + epsilon), for an x that is centred already. */
static const rn_value *inverse_deviation(rn_builder *b, const rn_call *call, const rn_value *x) {
    if (!x)
        return NULL;
    const rn_value *mean_square = mean_over_axes(b, call, rn_mul(b, x, x));
    const rn_value *epsilon = rn_real_arg(b, call, epsilon_param(call), x->dtype);
    return RN_UNARY(b, rsqrt, rn_add(b, mean_square, epsilon));
}

/* Halves are widened first, since their squares overflow from 256 on. */
static const rn_value *normalize_in_steps(rn_builder *b, const rn_call *call) {
    const rn_value *x = centred(b, call, rn_widen(b, rn_call_tensor(call, X)));
    return rn_cast(b, rn_mul(b, x, inverse_deviation(b, call, x)), call->dtype);
}

/* Describes the one kernel that normalises x. Gives false if the axes are not adjacent. */
static bool describe_kernel(const rn_call *call, rn_kernel_desc *out) {
    const rn_shape *shape = rn_call_shape(call, X);
    const rn_arg *axis = &call->args[axis_param(call)];
    unsigned axes = rn_axes_of(axis, shape->rank);
    int from = 0;
    while (from < shape->rank && !rn_has_axis(axes, from))
        from++;
    int to = from + axis->count;
    if (axes != (1U << to) - (1U << from))
        return false;
    *out = rn_axis_kernel(RN_NORMALIZE, shape, from, to);
    out->output_count = 1;
    out->axis.normalization = (rn_normalization)call->op->variant;
    out->axis.epsilon = call->args[epsilon_param(call)].real;
    return true;
}

static void lower_layer_norm(rn_builder *b, const rn_call *call, const rn_type *types,
                             const rn_value **out) {
    rn_kernel_desc desc;
    *out = describe_kernel(call, &desc) ? rn_emit_one(b, desc, call->args[X].tensors, types)
                                        : normalize_in_steps(b, call);
    if (call->args[GAIN].given && call->args[OFFSET].given) { /* Halves round only after both. */
        const rn_value *gain = rn_widen(b, layer_weights(b, call, GAIN));
        const rn_value *offset = rn_widen(b, layer_weights(b, call, OFFSET));
        *out = rn_cast(b, rn_add(b, rn_mul(b, rn_widen(b, *out), gain), offset), types->dtype);
    } else if (call->args[GAIN].given) {
        *out = rn_mul(b, *out, layer_weights(b, call, GAIN));
    } else if (call->args[OFFSET].given) {
        *out = rn_add(b, *out, layer_weights(b, call, OFFSET));
    }
}

/* The gain stays outside the composite, where it can fuse with the elementwise ops that follow. */
static void lower_rms_norm(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    (void)types;
    rn_kernel_desc desc;
    *out = normalize_in_steps(b, call);
    if (describe_kernel(call, &desc))
        rn_emit_composite(b, &desc, call->args[X].tensors, *out);
    if (call->args[GAIN].given)
        *out = rn_mul(b, *out, layer_weights(b, call, GAIN));
}

/* With s for the normalised x, and h for dy * gain: (centred(h) - s * mean(h * s)) / deviation */
static const rn_value *gradient_of_x(rn_builder *b, const rn_call *call, const rn_value *s,
                                     const rn_value *dy) {
    const rn_value *x = centred(b, call, rn_widen(b, rn_call_tensor(call, X)));
    const rn_value *h = rn_widen(b, dy);
    if (call->args[GAIN].given)
        h = rn_mul(b, h, rn_widen(b, layer_weights(b, call, GAIN)));
    s = rn_widen(b, s);
    const rn_value *inverse = inverse_deviation(b, call, x), *centred_h = centred(b, call, h);
    const rn_value *along = mean_over_axes(b, call, rn_mul(b, h, s));
    return rn_mul(b, rn_sub(b, centred_h, rn_mul(b, s, along)), inverse);
}

static const rn_value *grad_norm(rn_builder *b, const rn_grad *g) {
    const rn_call *call = g->call;
    rn_arguments unweighted = rn_arguments_of(call);
    for (int param = GAIN; param < axis_param(call); param++)
        unweighted.terms[param] = RN_NONE;
    const rn_value *dy = g->dy[0];
    if (g->param == X)
        return gradient_of_x(b, call, rn_apply_to(b, call->op, &unweighted), dy);
    if (g->param == GAIN)
        dy = rn_mul(b, dy, rn_apply_to(b, call->op, &unweighted));
    return RN_CALL_ADJOINT(b, layer_weights, RN_VAL(rn_grad_tensor(g)), unweighted.terms[X],
                           unweighted.terms[axis_param(call)], RN_VAL(dy));
}

#define NORM_INPUT \
    { .name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS }
#define NORM_WEIGHTS(keyword, other_keyword)                                                    \
    {                                                                                           \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .default_value = "none", \
        .alias = other_keyword                                                                  \
    }
#define NORM_AXIS \
    { .name = "axis", .kind = RN_PARAM_INTS, .default_value = "-1", .alias = "axes" }
#define NORM_EPSILON \
    { .name = "epsilon", .kind = RN_PARAM_REAL, .default_value = "1e-5" }

const rn_op_def rn_op_layer_norm = {
    .name = "layer_norm",
    .summary = "(x - mean) / sqrt(variance + epsilon) over the axes, times gamma, plus beta. Those "
               "two have just the normalised axes, or else broadcast to x.",
    .params = RN_PARAMS(NORM_INPUT, NORM_WEIGHTS("gamma", "scale"), NORM_WEIGHTS("beta", "offset"),
                        NORM_AXIS, NORM_EPSILON),
    .variant = RN_STANDARDIZE,
    .infer = infer_norm,
    .lower = lower_layer_norm,
    .grad = grad_norm,
};

const rn_op_def rn_op_rms_norm = {
    .name = "rms_norm",
    .summary = "x / sqrt(mean(x * x) + epsilon) over the axes, times gain, which has just the "
               "normalised axes, or else broadcasts to x.",
    .params = RN_PARAMS(NORM_INPUT, NORM_WEIGHTS("gain", "scale"), NORM_AXIS, NORM_EPSILON),
    .variant = RN_ROOT_MEAN_SQUARE,
    .infer = infer_norm,
    .lower = lower_rms_norm,
    .grad = grad_norm,
};
