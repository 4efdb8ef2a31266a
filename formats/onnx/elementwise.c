/* ONNX's arithmetic, logic and activations. */
#include <float.h>

#include "formats/onnx/expansion.h"

/* aligned(a, b, axis) reshapes b to broadcast with a. Before opset 7, `axis` gave the axis of a
 * that the first axis of b lines up with. */
rn_term rn_onnx_aligned(const rn_builtin_call *c) {
    rn_term a = c->args[0].term, b = c->args[1].term, axis = c->args[2].term;
    return axis.kind == RN_TERM_NONE ? b
                                     : rn_eval_def(c->scope, "aligned_at", RN_TERMS(a, b, axis));
}

static rn_term shift(rn_onnx_call *n) {
    const rn_value *a = rn_onnx_tensor_argument(n, "a");
    int64_t width = a ? 8 * (int64_t)rn_dtype_size(a->dtype) : 0;
    return rn_eval_def(&n->scope, "shifted",
                       RN_TERMS(RN_VAL(a), rn_onnx_argument(n, "b"),
                                rn_onnx_argument(n, "direction"), RN_INT(width)));
}

/* Whether an exponent is known to keep its value in the dtype of the base. */
static bool fits_in(const rn_value *exponent, rn_dtype dtype) {
    if (!rn_is_known_number(exponent))
        return false;
    rn_scalar number = rn_scalar_load(exponent->dtype, exponent->data, 0);
    rn_scalar converted = rn_scalar_cast(number, exponent->dtype, dtype);
    return rn_is_number(exponent, rn_scalar_cast(converted, dtype, RN_F64).f);
}

/* An exponent of another dtype must not be rounded to the base's, which could make an odd one even.
 * But it is nearly always a small constant, and then the power need not be computed in f64. */
static rn_term power(rn_onnx_call *n) {
    const rn_value *a = rn_onnx_tensor_argument(n, "a"), *b = rn_onnx_tensor_argument(n, "b");
    if (!a || !b)
        return RN_NONE;
    bool is_float = rn_dtype_in(a->dtype, RN_FLOATS);
    bool converts = a->dtype == b->dtype || (!is_float && rn_dtype_in(b->dtype, RN_INTEGERS));
    if (!converts && is_float && fits_in(b, a->dtype)) {
        rn_graph_assume_contents(rn_graph_of(n->b), b, "been converted to the base's dtype");
        converts = true;
    }
    return rn_eval(&n->scope, converts ? "a ** as(aligned(a, b, axis), a)"
                                       : "as(cast(a, f64) ** cast(aligned(a, b, axis), f64), a)");
}

/* A bound that is left out is the dtype's finite limit, so infinities are clipped all the same. */
static rn_term bounded(rn_onnx_call *n, const rn_op_def *op, rn_term x, rn_term bound) {
    static const double largest[RN_BOOL + 1] = {
        [RN_F16] = 65504, [RN_BF16] = 0x1.fep127, [RN_F32] = FLT_MAX, [RN_F64] = DBL_MAX};
    const rn_value *value = rn_eval_tensor(&n->scope, x);
    if (bound.kind == RN_TERM_NONE && value && rn_dtype_in(value->dtype, RN_FLOATS))
        bound = RN_REAL(op == &rn_op_minimum ? largest[value->dtype] : -largest[value->dtype]);
    return bound.kind == RN_TERM_NONE ? x : RN_VAL(rn_apply_first(n->b, op, RN_TERMS(x, bound)));
}

static rn_term clip(rn_onnx_call *n) {
    rn_term x = rn_onnx_argument(n, "x");
    x = bounded(n, &rn_op_maximum, x, rn_eval(&n->scope, "scalar(min)"));
    return bounded(n, &rn_op_minimum, x, rn_eval(&n->scope, "scalar(max)"));
}

#define UNARY(name, op) \
    { .signature = #name "(x)", .formula = #op "(x)" }
#define BINARY(name, sign) \
    { .signature = #name "(a, b, axis=none)", .formula = "a " #sign " aligned(a, b, axis)" }
#define IS_APPROXIMATE "match(approximate, 'none', false, 'tanh', true)"

const rn_onnx_op rn_onnx_elementwise_ops[] = {
    BINARY(Add, +),
    BINARY(Sub, -),
    BINARY(Mul, *),
    {.signature = "Div(a, b, axis=none)", .formula = "quotient(a, aligned(a, b, axis))"},
    {.signature = "Pow(a, b, axis=none)", .build = power},
    {.signature = "Mod(a, b, fmod=false)", .formula = "when(fmod, truncatemod(a, b), a % b)"},
    {.signature = "Sum(inputs)", .formula = "fold(add, inputs[0], inputs[1:])"},
    {.signature = "Mean(inputs)",
     .formula = "fold(add, inputs[0], inputs[1:]) / known_count(inputs)"},
    {.signature = "Max(inputs)", .formula = "fold(maximum, inputs[0], inputs[1:])"},
    {.signature = "Min(inputs)", .formula = "fold(minimum, inputs[0], inputs[1:])"},
    {.signature = "Clip(x, min=none, max=none)", .build = clip},
    UNARY(Abs, abs),
    UNARY(Neg, negative),
    UNARY(Sign, sign),
    UNARY(Reciprocal, reciprocal),
    UNARY(Floor, floor),
    UNARY(Ceil, ceil),
    UNARY(Round, round),
    UNARY(Sqrt, sqrt),
    UNARY(Exp, exp),
    UNARY(Expm1, expm1),
    UNARY(Log, log),
    UNARY(Log1p, log1p),
    UNARY(Sin, sin),
    UNARY(Cos, cos),
    UNARY(Tan, tan),
    UNARY(Asin, asin),
    UNARY(Acos, acos),
    UNARY(Atan, atan),
    UNARY(Sinh, sinh),
    UNARY(Cosh, cosh),
    UNARY(Tanh, tanh),
    UNARY(Asinh, asinh),
    UNARY(Acosh, acosh),
    UNARY(Atanh, atanh),
    {.signature = "Erf(x)", .formula = "erf(x)", .widens = true},

    BINARY(Equal, ==),
    BINARY(Less, <),
    BINARY(LessOrEqual, <=),
    BINARY(Greater, >),
    BINARY(GreaterOrEqual, >=),
    BINARY(And, &),
    BINARY(Or, |),
    BINARY(Xor, ^),
    BINARY(BitwiseAnd, &),
    BINARY(BitwiseOr, |),
    BINARY(BitwiseXor, ^),
    UNARY(Not, logical_not),
    UNARY(BitwiseNot, invert),
    {.signature = "BitShift(a, b, direction)", .build = shift},
    UNARY(IsNaN, is_nan),
    {.signature = "IsInf(x, detect_negative=true, detect_positive=true)",
     .formula = "is_inf(x) & where(x > 0, detect_positive, detect_negative)"},
    {.signature = "Where(condition, a, b)", .formula = "where(condition, a, b)"},

    UNARY(Relu, relu),
    UNARY(Sigmoid, sigmoid),
    UNARY(Softplus, softplus),
    UNARY(Softsign, softsign),
    {.signature = "LeakyRelu(x, alpha=0.01)", .formula = "leaky_relu(x, alpha)"},
    {.signature = "PRelu(x, slope)",
     .formula =
         "where(x < 0, x * when(known_rank(slope) == 1, along_channels(slope, x), slope), x)",
     .before = 7},
    {.signature = "PRelu(x, slope)", .formula = "where(x < 0, x * slope, x)"},
    {.signature = "ThresholdedRelu(x, alpha=1.0)", .formula = "where(x > alpha, x, 0)"},
    {.signature = "Elu(x, alpha=1.0)",
     .formula = "where(x < 0, alpha * expm1(x), x)",
     .widens = true},
    {.signature = "Celu(x, alpha=1.0)",
     .formula = "relu(x) + minimum(alpha * expm1(x / alpha), 0)",
     .widens = true},
    {.signature = "Selu(x, alpha=1.6732632423543772, gamma=1.0507009873554805)",
     .formula = "gamma * where(x < 0, alpha * expm1(x), x)",
     .widens = true},
    {.signature = "HardSigmoid(x, alpha=0.2, beta=0.5)",
     .formula = "clip(alpha * x + beta, 0, 1)",
     .widens = true},
    {.signature = "HardSwish(x)", .formula = "x * clip(x * (1 / 6) + 0.5, 0, 1)", .widens = true},
    {.signature = "Gelu(x, approximate='none')", .formula = "gelu(x, " IS_APPROXIMATE ")"},
    {.signature = "Mish(x)", .formula = "x * tanh(softplus(x))", .widens = true},
    {.signature = "Swish(x, alpha=1.0)", .formula = "silu(x, alpha)"},
    {.signature = "SwiGLU(a, b, alpha=1.0)", .formula = "silu(a, alpha) * b", .widens = true},
    {.signature = "GeGLU(a, b, approximate='none')",
     .formula = "gelu(a, " IS_APPROXIMATE ") * b",
     .widens = true},
    {.signature = "Shrink(x, bias=0.0, lambd=0.5)",
     .formula = "where(x < -lambd, x + bias, where(x > lambd, x - bias, 0))",
     .widens = true},

    /* Experimental until opset 10, and still found in published models. */
    {.signature = "Affine(x, alpha=1.0, beta=0.0)", .formula = "alpha * x + beta"},
    {.signature = "Scale(x, scale=1.0)", .formula = "scale * x"},
    {.signature = "ScaledTanh(x, alpha, beta)", .formula = "alpha * tanh(beta * x)"},
    {.signature = "ParametricSoftplus(x, alpha, beta)", .formula = "alpha * softplus(beta * x)"},
    {.signature = "ImageScaler(x, bias=[0], scale=1.0)",
     .formula = "scale * x + constant(bias, dtype_of(x))[:, none, none]"},
    {0}};
