/* Arithmetic, logic and activations. */
#include "formats/onnx/expansion.h"

/* Before opset 7, `axis` said where in a's shape that of b begins. */
static void align(rn_onnx_call *n) {
    if (rn_onnx_has(n, "axis"))
        rn_onnx_do(n, "trailing = relu(rank(a) - rank(b) - axis % maximum(rank(a), 1));"
                      "b = reshape(b, concat([shape(b), ones([trailing], i32)]))");
}

static void divide(rn_onnx_call *n) {
    align(n);
    rn_onnx_do(n, rn_onnx_is_of(n, "a", RN_INTEGERS) ? "y = truncatediv(a, b)" : "y = a / b");
}

static void power(rn_onnx_call *n) {
    align(n);
    const rn_value *a = rn_onnx_value_of(n, "a"), *b = rn_onnx_value_of(n, "b");
    if (a && b && a->dtype == b->dtype)
        rn_onnx_do(n, "y = a ** b");
    else if (!rn_onnx_is_of(n, "a", RN_INTEGERS) || rn_onnx_is_of(n, "b", RN_INTEGERS))
        rn_onnx_do(n, "y = a ** cast(b, T)");
    else
        rn_onnx_do(n, "y = cast(cast(a, f64) ** cast(b, f64), T)");
}

static void modulo(rn_onnx_call *n) {
    rn_onnx_do(n, rn_onnx_int(n, "fmod") ? "y = truncatemod(a, b)" : "y = a % b");
}

/* runnel's shifts stop at the width less one. In ONNX any other count leaves only the sign's fill.
 */
static void shift(rn_onnx_call *n) {
    const rn_value *a = rn_onnx_value_of(n, "a");
    if (a)
        rn_onnx_let(n, "bits", RN_INT(8 * (int64_t)rn_dtype_size(a->dtype)));
    rn_onnx_do(n, "fits = (b >= 0) & (b < bits)");
    rn_onnx_do(n, rn_onnx_choice(n, "direction", "LEFT|RIGHT")
                      ? "y = where(fits, a >> b, -cast(a < 0, T))"
                      : "y = where(fits, a << b, 0)");
}

/* Runs the formula with each later input as x. */
static void fold(rn_onnx_call *n, const char *formula) {
    rn_values inputs = rn_onnx_values(n, "inputs");
    rn_onnx_let(n, "count", RN_INT(inputs.count));
    rn_onnx_do(n, "y = inputs[0]");
    for (int i = 1; i < inputs.count; i++) {
        rn_onnx_let(n, "x", RN_VAL(inputs.items[i]));
        rn_onnx_do(n, formula);
    }
}

static void sum(rn_onnx_call *n) {
    fold(n, "y = y + x");
}
static void largest(rn_onnx_call *n) {
    fold(n, "y = maximum(y, x)");
}
static void smallest(rn_onnx_call *n) {
    fold(n, "y = minimum(y, x)");
}

static void clip(rn_onnx_call *n) {
    rn_onnx_as_scalar(n, "min");
    rn_onnx_as_scalar(n, "max");
    if (rn_onnx_has(n, "min"))
        rn_onnx_do(n, "x = maximum(x, min)");
    if (rn_onnx_has(n, "max"))
        rn_onnx_do(n, "x = minimum(x, max)");
}

static void gelu(rn_onnx_call *n) {
    rn_onnx_let(n, "approximate", RN_FLAG(rn_onnx_choice(n, "approximate", "none|tanh")));
}

static void slope_of_channels(rn_onnx_call *n) {
    if (n->opset < 7 && rn_onnx_rank(n, "slope") == 1)
        rn_onnx_as_channels(n, "slope");
}

#define UNARY(name, op) \
    { .signature = #name "(x)", .formula = "y = " #op "(x)" }
#define BINARY(name, operator) \
    { .signature = #name "(a, b, axis=none)", .rule = align, .formula = "y = a " #operator" b" }

const rn_onnx_op rn_onnx_elementwise_ops[] = {
    BINARY(Add, +),
    BINARY(Sub, -),
    BINARY(Mul, *),
    {.signature = "Div(a, b, axis=none)", .rule = divide},
    {.signature = "Pow(a, b, axis=none)", .rule = power},
    {.signature = "Mod(a, b, fmod=false)", .rule = modulo},
    {.signature = "Sum(inputs)", .rule = sum},
    {.signature = "Mean(inputs)", .rule = sum, .formula = "y = y / count"},
    {.signature = "Max(inputs)", .rule = largest},
    {.signature = "Min(inputs)", .rule = smallest},
    {.signature = "Clip(x, min=none, max=none)", .rule = clip, .formula = "y = x"},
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
    {.signature = "Erf(x)", .formula = "y = erf(x)", .widens = true},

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
    {.signature = "BitShift(a, b, direction)", .rule = shift},
    UNARY(IsNaN, is_nan),
    {.signature = "IsInf(x, detect_negative=true, detect_positive=true)",
     .formula = "y = is_inf(x) & where(x > 0, detect_positive, detect_negative)"},
    {.signature = "Where(condition, a, b)", .formula = "y = where(condition, a, b)"},

    UNARY(Relu, relu),
    UNARY(Sigmoid, sigmoid),
    UNARY(Softplus, softplus),
    UNARY(Softsign, softsign),
    {.signature = "LeakyRelu(x, alpha=0.01)", .formula = "y = leaky_relu(x, alpha)"},
    {.signature = "PRelu(x, slope)",
     .rule = slope_of_channels,
     .formula = "y = where(x < 0, x * slope, x)"},
    {.signature = "ThresholdedRelu(x, alpha=1.0)", .formula = "y = where(x > alpha, x, 0)"},
    {.signature = "Elu(x, alpha=1.0)",
     .formula = "y = where(x < 0, alpha * expm1(x), x)",
     .widens = true},
    {.signature = "Celu(x, alpha=1.0)",
     .formula = "y = relu(x) + minimum(alpha * expm1(x / alpha), 0)",
     .widens = true},
    {.signature = "Selu(x, alpha=1.6732632423543772, gamma=1.0507009873554805)",
     .formula = "y = gamma * where(x < 0, alpha * expm1(x), x)",
     .widens = true},
    {.signature = "HardSigmoid(x, alpha=0.2, beta=0.5)",
     .formula = "y = clip(alpha * x + beta, 0, 1)",
     .widens = true},
    {.signature = "HardSwish(x)",
     .formula = "y = x * clip(x * (1 / 6) + 0.5, 0, 1)",
     .widens = true},
    {.signature = "Gelu(x, approximate='none')",
     .rule = gelu,
     .formula = "y = gelu(x, approximate)"},
    {.signature = "Mish(x)", .formula = "y = x * tanh(softplus(x))", .widens = true},
    {.signature = "Swish(x, alpha=1.0)", .formula = "y = silu(x, alpha)"},
    {.signature = "SwiGLU(a, b, alpha=1.0)", .formula = "y = silu(a, alpha) * b", .widens = true},
    {.signature = "GeGLU(a, b, approximate='none')",
     .rule = gelu,
     .formula = "y = gelu(a, approximate) * b",
     .widens = true},
    {.signature = "Shrink(x, bias=0.0, lambd=0.5)",
     .formula = "y = where(x < -lambd, x + bias, where(x > lambd, x - bias, 0))",
     .widens = true},

    /* Experimental until opset 10, and still found in published models. */
    {.signature = "Affine(x, alpha=1.0, beta=0.0)", .formula = "y = alpha * x + beta"},
    {.signature = "Scale(x, scale=1.0)", .formula = "y = scale * x"},
    {.signature = "ScaledTanh(x, alpha, beta)", .formula = "y = alpha * tanh(beta * x)"},
    {.signature = "ParametricSoftplus(x, alpha, beta)",
     .formula = "y = alpha * softplus(beta * x)"},
    {.signature = "ImageScaler(x, bias=[0], scale=1.0)",
     .formula = "y = scale * x + constant(bias, T)[:, none, none]"},
    {0}};
