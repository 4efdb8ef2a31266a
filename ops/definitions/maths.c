/* Rounding, and the functions of a maths library. */
#include "ops/definitions/elementwise.h"

static void lower_rounding(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    if (rn_dtype_in(call->dtype, RN_INTEGERS))
        *out = rn_call_tensor(call, 0);
    else
        rn_lower_opcode(b, call, types, out);
}

#define ROUNDING(op, opcode, text)                                                           \
    RN_ELEMENTWISE_OP(op, lower_rounding, text, RN_X(RN_NUMBERS), .variant = RN_EW_##opcode, \
                      .grad = rn_grad_none)

ROUNDING(floor, FLOOR, "Rounds down.");
ROUNDING(ceil, CEIL, "Rounds up.");
ROUNDING(round, ROUND, "Rounds to the nearest integer, and halves to even. Also called rint.");

static const rn_value *squared(rn_builder *b, const rn_value *x) {
    return RN_UNARY(b, square, x);
}

/* 1 - x * x, as a product that does not cancel near 1. */
static const rn_value *one_minus_square(rn_builder *b, const rn_value *x) {
    return rn_mul(b, rn_one_minus(b, x), rn_plus(b, x, 1));
}

static const rn_value *over_root(rn_builder *b, const rn_value *dy, const rn_value *x) {
    return rn_div(b, dy, RN_UNARY(b, sqrt, x));
}

static const rn_value *erf_slope(rn_builder *b, const rn_value *x) {
    const double two_over_root_pi = 1.1283791670955126;
    return rn_times(b, RN_UNARY(b, exp, rn_neg(b, squared(b, x))), two_over_root_pi);
}

#define FUNCTION(op, opcode, text, gradient) \
    RN_DERIVATIVE(op, gradient)              \
    RN_OPCODE_OP(op, opcode, text, RN_X(RN_FLOATS), .grad = grad_##op)

FUNCTION(sqrt, SQRT, "The square root.", rn_div(b, rn_times(b, dy, 0.5), y));
FUNCTION(exp, EXP, "e to the power x.", rn_mul(b, dy, y));
FUNCTION(expm1, EXPM1, "exp(x) - 1, accurate near 0.", rn_mul(b, dy, RN_UNARY(b, exp, x)));
FUNCTION(log, LOG, "The natural logarithm.", rn_div(b, dy, x));
FUNCTION(log1p, LOG1P, "log(1 + x), accurate near 0.", rn_div(b, dy, rn_plus(b, x, 1)));
FUNCTION(sin, SIN, "The sine of an angle in radians.", rn_mul(b, dy, RN_UNARY(b, cos, x)));
FUNCTION(cos, COS, "The cosine of an angle in radians.",
         rn_neg(b, rn_mul(b, dy, RN_UNARY(b, sin, x))));
FUNCTION(tan, TAN, "The tangent of an angle in radians.",
         rn_mul(b, dy, rn_plus(b, squared(b, y), 1)));
FUNCTION(asin, ASIN, "The inverse sine.", over_root(b, dy, one_minus_square(b, x)));
FUNCTION(acos, ACOS, "The inverse cosine.", rn_neg(b, over_root(b, dy, one_minus_square(b, x))));
FUNCTION(atan, ATAN, "The inverse tangent.", rn_div(b, dy, rn_plus(b, squared(b, x), 1)));
FUNCTION(sinh, SINH, "The hyperbolic sine.", rn_mul(b, dy, RN_UNARY(b, cosh, x)));
FUNCTION(cosh, COSH, "The hyperbolic cosine.", rn_mul(b, dy, RN_UNARY(b, sinh, x)));
FUNCTION(tanh, TANH, "The hyperbolic tangent.", rn_mul(b, dy, one_minus_square(b, y)));
FUNCTION(asinh, ASINH, "The inverse hyperbolic sine.", rn_div(b, dy, RN_UNARY(b, cosh, y)));
FUNCTION(acosh, ACOSH, "The inverse hyperbolic cosine.", rn_div(b, dy, RN_UNARY(b, sinh, y)));
FUNCTION(atanh, ATANH, "The inverse hyperbolic tangent.", rn_div(b, dy, one_minus_square(b, x)));
FUNCTION(erf, ERF, "The error function.", rn_mul(b, dy, erf_slope(b, x)));
FUNCTION(erfc, ERFC, "1 - erf(x), accurate for large x.",
         rn_neg(b, rn_mul(b, dy, erf_slope(b, x))));

RN_DERIVATIVE(rsqrt, rn_mul(b, rn_times(b, dy, -0.5), rn_mul(b, squared(b, y), y)))
RN_FORMULA_OP(rsqrt, RN_UNARY(b, reciprocal, RN_UNARY(b, sqrt, rn_widen(b, x))), "1 / sqrt(x).",
              RN_X(RN_FLOATS), .grad = grad_rsqrt);

static const rn_value *over_squares(rn_builder *b, const rn_value *top, const rn_value *x,
                                    const rn_value *y) {
    return rn_div(b, top, rn_add(b, squared(b, x), squared(b, y)));
}

RN_PARTIALS(atan2, over_squares(b, rn_mul(b, dz, y), x, y),
            rn_neg(b, over_squares(b, rn_mul(b, dz, x), x, y)))
RN_OPCODE_OP(atan2, ATAN2, "The angle of the point (x, y), from -pi to pi.",
             RN_PARAMS({.name = "y", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                       {.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS}),
             .grad = grad_atan2);
