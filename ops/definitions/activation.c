/* Activation functions. */
#include "ops/definitions/elementwise.h"

#define FEATURES(set) \
    { .name = "features", .kind = RN_PARAM_TENSOR, .dtypes = (set), .alias = "x" }

/* NaN is not negative, so it passes through. */
static const rn_value *if_negative(rn_builder *b, const rn_value *x, const rn_value *instead) {
    return rn_select(b, RN_BINARY(b, less, x, rn_like(b, x, 0)), instead, x);
}

static const rn_value *is_positive(rn_builder *b, const rn_value *x) {
    return RN_BINARY(b, greater, x, rn_like(b, x, 0));
}

/* The slope of the sigmoid where its value is s. */
static const rn_value *sigmoid_slope(rn_builder *b, const rn_value *s) {
    return rn_mul(b, s, rn_one_minus(b, s));
}

RN_DERIVATIVE(sigmoid, rn_mul(b, dy, sigmoid_slope(b, y)))
RN_OPCODE_OP(sigmoid, SIGMOID, "1 / (1 + exp(-x)).", RN_X(RN_FLOATS), .grad = grad_sigmoid);

/* The derivative uses y rather than x, so that x need not be stored and relu can still fuse into
 * the matrix product before it. */
RN_DERIVATIVE(relu, rn_only_where(b, is_positive(b, y), dy))
RN_FORMULA_OP(relu, RN_BINARY(b, maximum, x, rn_like(b, x, 0)), "maximum(x, 0).",
              RN_PARAMS(FEATURES(RN_NUMBERS)), .grad = grad_relu);

RN_DERIVATIVE(relu6, rn_only_where(b,
                                   RN_BINARY(b, logical_and, is_positive(b, y),
                                             RN_BINARY(b, less, y, rn_like(b, y, 6))),
                                   dy))
RN_FORMULA_OP(relu6, RN_BINARY(b, minimum, RN_UNARY(b, relu, x), rn_like(b, x, 6)),
              "Clamps x between 0 and 6.", RN_PARAMS(FEATURES(RN_NUMBERS)), .grad = grad_relu6);

RN_DERIVATIVE(leaky_relu, rn_select(b, is_positive(b, x), dy,
                                    rn_mul(b, dy, rn_real_arg(b, call, 1, dy->dtype))))
RN_FORMULA_OP(leaky_relu, if_negative(b, x, rn_times(b, x, call->args[1].real)),
              "x, or alpha * x where x is negative.",
              RN_PARAMS(FEATURES(RN_FLOATS),
                        {.name = "alpha", .kind = RN_PARAM_REAL, .default_value = "0.2"}),
              .grad = grad_leaky_relu);

RN_DERIVATIVE(elu, rn_select(b, is_positive(b, y), dy, rn_mul(b, dy, rn_plus(b, y, 1))))
RN_FORMULA_OP(elu, if_negative(b, x, RN_UNARY(b, expm1, x)),
              "x, or exp(x) - 1 where x is negative.", RN_PARAMS(FEATURES(RN_FLOATS)),
              .grad = grad_elu);

static const double selu_alpha = 1.6732632423543772, selu_scale = 1.0507009873554805;

static const rn_value *selu(rn_builder *b, const rn_value *x) {
    return rn_times(b, if_negative(b, x, rn_times(b, RN_UNARY(b, expm1, x), selu_alpha)),
                    selu_scale);
}

RN_DERIVATIVE(selu,
              rn_mul(b, dy,
                     rn_select(b, RN_BINARY(b, less, y, rn_like(b, y, 0)),
                               rn_plus(b, y, selu_alpha *selu_scale), rn_like(b, y, selu_scale))))
RN_FORMULA_OP(selu, selu(b, rn_widen(b, x)), "The scaled elu of self-normalising networks.",
              RN_PARAMS(FEATURES(RN_FLOATS)), .grad = grad_selu);

static const double gelu_cubic = 0.044715, root_8_over_pi = 1.5957691216057308;

/* Gives 1 + erf(x / sqrt(2)), which is twice the normal distribution function. */
static const rn_value *twice_normal_cdf(rn_builder *b, const rn_value *x) {
    const double root_half = 0.7071067811865476;
    return rn_plus(b, RN_UNARY(b, erf, rn_times(b, x, root_half)), 1);
}

/* GELU's tanh approximation of the normal distribution function. It computes (1 + tanh(u)) / 2 as
 * sigmoid(2u), which keeps its precision where u is very negative. */
static const rn_value *approximate_normal_cdf(rn_builder *b, const rn_value *x) {
    const rn_value *cubic = rn_mul(b, x, rn_plus(b, rn_times(b, rn_mul(b, x, x), gelu_cubic), 1));
    return RN_UNARY(b, sigmoid, rn_times(b, cubic, root_8_over_pi));
}

static const rn_value *gelu(rn_builder *b, const rn_value *x, bool approximate) {
    if (approximate)
        return rn_mul(b, x, approximate_normal_cdf(b, x));
    return rn_mul(b, rn_times(b, x, 0.5), twice_normal_cdf(b, x));
}

static const rn_value *exact_gelu_slope(rn_builder *b, const rn_value *x) {
    const double over_root_2_pi = 0.3989422804014327;
    const rn_value *bell = RN_UNARY(b, exp, rn_times(b, rn_mul(b, x, x), -0.5));
    return rn_add(b, rn_times(b, twice_normal_cdf(b, x), 0.5),
                  rn_mul(b, x, rn_times(b, bell, over_root_2_pi)));
}

static const rn_value *approximate_gelu_slope(rn_builder *b, const rn_value *x) {
    const rn_value *s = approximate_normal_cdf(b, x);
    const rn_value *inner = rn_plus(b, rn_times(b, rn_mul(b, x, x), 3 * gelu_cubic), 1);
    return rn_add(b, s,
                  rn_mul(b, rn_mul(b, x, sigmoid_slope(b, s)), rn_times(b, inner, root_8_over_pi)));
}

static const rn_value *gelu_slope(rn_builder *b, const rn_value *x, const rn_arg *approximate) {
    if (!approximate->tensor_count)
        return approximate->integer ? approximate_gelu_slope(b, x) : exact_gelu_slope(b, x);
    return rn_select(b, RN_UNARY(b, reduce_all, approximate->tensors[0]),
                     approximate_gelu_slope(b, x), exact_gelu_slope(b, x));
}

RN_DERIVATIVE(gelu, rn_mul(b, dy, gelu_slope(b, x, &call->args[1])))
RN_FORMULA_OP(gelu, gelu(b, rn_widen(b, x), call->args[1].integer),
              "x times the normal distribution function of x, or its tanh approximation.",
              RN_PARAMS(FEATURES(RN_FLOATS), RN_OPTION("approximate")), .grad = grad_gelu);

static const rn_value *silu(rn_builder *b, const rn_value *x, double beta) {
    return rn_mul(b, x, RN_UNARY(b, sigmoid, rn_times(b, x, beta)));
}

/* Gives the derivative of silu at u = beta * x. */
static const rn_value *silu_slope(rn_builder *b, const rn_value *u) {
    const rn_value *s = RN_UNARY(b, sigmoid, u);
    return rn_add(b, s, rn_mul(b, u, sigmoid_slope(b, s)));
}

RN_DERIVATIVE(silu, rn_mul(b, dy, silu_slope(b, rn_mul(b, x, rn_real_arg(b, call, 1, dy->dtype)))))
RN_FORMULA_OP(silu, silu(b, rn_widen(b, x), call->args[1].real),
              "x * sigmoid(beta * x). Also called swish.",
              RN_PARAMS(FEATURES(RN_FLOATS),
                        {.name = "beta", .kind = RN_PARAM_REAL, .default_value = "1.0"}),
              .grad = grad_silu);

/* log(1 + exp(-|x|)), which cannot overflow. */
static const rn_value *softplus_excess(rn_builder *b, const rn_value *x) {
    return RN_UNARY(b, log1p, RN_UNARY(b, exp, RN_UNARY(b, negative, RN_UNARY(b, abs, x))));
}

static const rn_value *softplus(rn_builder *b, const rn_value *x) {
    return rn_add(b, RN_UNARY(b, relu, x), softplus_excess(b, x));
}

RN_DERIVATIVE(softplus, rn_mul(b, dy, RN_UNARY(b, sigmoid, x)))
RN_FORMULA_OP(softplus, softplus(b, rn_widen(b, x)), "log(1 + exp(x)), without overflow.",
              RN_PARAMS(FEATURES(RN_FLOATS)), .grad = grad_softplus);

static const rn_value *log_sigmoid(rn_builder *b, const rn_value *x) {
    return rn_sub(b, RN_BINARY(b, minimum, x, rn_like(b, x, 0)), softplus_excess(b, x));
}

RN_DERIVATIVE(log_sigmoid, rn_mul(b, dy, RN_UNARY(b, sigmoid, rn_neg(b, x))))
RN_FORMULA_OP(log_sigmoid, log_sigmoid(b, rn_widen(b, x)), "log(sigmoid(x)), without underflow.",
              RN_X(RN_FLOATS), .grad = grad_log_sigmoid);

static const rn_value *softsign(rn_builder *b, const rn_value *x) {
    return rn_div(b, x, rn_plus(b, RN_UNARY(b, abs, x), 1));
}

RN_DERIVATIVE(softsign, rn_div(b, dy, RN_UNARY(b, square, rn_plus(b, RN_UNARY(b, abs, x), 1))))
RN_FORMULA_OP(softsign, softsign(b, rn_widen(b, x)), "x / (1 + abs(x)).",
              RN_PARAMS(FEATURES(RN_FLOATS)), .grad = grad_softsign);
