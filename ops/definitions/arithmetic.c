/* Arithmetic, element by element. */
#include "ops/definitions/elementwise.h"

void rn_lower_opcode(rn_builder *b, const rn_call *call, const rn_type *types,
                     const rn_value **out) {
    const rn_value *inputs[3];
    for (int i = 0; i < rn_opcodes[call->op->variant].arity; i++)
        inputs[i] = rn_call_tensor(call, i);
    *out = rn_emit_opcode(b, (rn_opcode)call->op->variant, inputs, types);
}

RN_PARTIALS(add, dz, dz)
RN_OPCODE_OP(add, ADD, "x + y.", RN_X_Y(RN_NUMBERS), .grad = grad_add);

RN_PARTIALS(subtract, dz, rn_neg(b, dz))
RN_OPCODE_OP(subtract, SUB, "x - y.", RN_X_Y(RN_NUMBERS), .grad = grad_subtract);

RN_PARTIALS(multiply, rn_mul(b, dz, y), rn_mul(b, dz, x))
RN_OPCODE_OP(multiply, MUL, "x * y.", RN_X_Y(RN_NUMBERS), .grad = grad_multiply);

RN_OPCODE_OP(floordiv, FLOOR_DIV, "x // y: the quotient, rounded down.", RN_X_Y(RN_NUMBERS),
             .grad = rn_grad_none);

RN_PARTIALS(floormod, dz, rn_neg(b, rn_mul(b, dz, RN_BINARY(b, floordiv, x, y))))
RN_OPCODE_OP(floormod, FLOOR_MOD, "x % y: the remainder, with the sign of y. Also called mod.",
             RN_X_Y(RN_NUMBERS), .grad = grad_floormod);

RN_PARTIALS(truncatemod, dz, rn_neg(b, rn_mul(b, dz, RN_BINARY(b, truncatediv, x, y))))
RN_OPCODE_OP(truncatemod, MOD, "The remainder, with the sign of x.", RN_X_Y(RN_NUMBERS),
             .grad = grad_truncatemod);

RN_PARTIALS(maximum, rn_only_where(b, RN_BINARY(b, greater_equal, x, y), dz),
            rn_only_where(b, RN_BINARY(b, less, x, y), dz))
RN_OPCODE_OP(maximum, MAX, "The larger of x and y; NaN if either is.", RN_X_Y(RN_NUMBERS),
             .grad = grad_maximum);

RN_PARTIALS(minimum, rn_only_where(b, RN_BINARY(b, less_equal, x, y), dz),
            rn_only_where(b, RN_BINARY(b, greater, x, y), dz))
RN_OPCODE_OP(minimum, MIN, "The smaller of x and y; NaN if either is.", RN_X_Y(RN_NUMBERS),
             .grad = grad_minimum);

RN_DERIVATIVE(negative, rn_neg(b, dy))
RN_OPCODE_OP(negative, NEG, "-x.", RN_X(RN_NUMBERS), .grad = grad_negative);

RN_DERIVATIVE(abs, rn_mul(b, dy, RN_UNARY(b, sign, x)))
RN_OPCODE_OP(abs, ABS, "The absolute value.", RN_X(RN_NUMBERS), .grad = grad_abs);

RN_OPCODE_OP(sign, SIGN, "-1, 0 or 1; NaN for NaN.", RN_X(RN_NUMBERS), .grad = rn_grad_none);

RN_DERIVATIVE(square, rn_mul(b, dy, rn_times(b, x, 2)))
RN_FORMULA_OP(square, rn_mul(b, x, x), "x * x.", RN_X(RN_NUMBERS), .grad = grad_square);

RN_DERIVATIVE(reciprocal, rn_neg(b, rn_mul(b, rn_mul(b, dy, y), y)))
RN_FORMULA_OP(reciprocal, rn_div(b, rn_like(b, x, 1), x), "1 / x.", RN_X(RN_FLOATS),
              .grad = grad_reciprocal);

RN_PARTIALS(squared_difference, rn_mul(b, dz, rn_times(b, rn_sub(b, x, y), 2)),
            rn_mul(b, dz, rn_times(b, rn_sub(b, y, x), 2)))
RN_FORMULA_OP(squared_difference, RN_UNARY(b, square, rn_sub(b, x, rn_call_tensor(call, 1))),
              "The square of x - y.", RN_X_Y(RN_NUMBERS), .grad = grad_squared_difference);

static rn_dtype quotient_dtype(const rn_call *call, int index) {
    (void)index;
    return rn_dtype_in(call->dtype, RN_FLOATS) ? call->dtype : RN_F64;
}

static void lower_divide(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, 0), *y = rn_call_tensor(call, 1);
    /* y * (y / y) equals y, and raises the error of an integer division by zero where y is 0. */
    if (call->dtype != types->dtype)
        y = rn_mul(b, y, RN_BINARY(b, truncatediv, y, y));
    const rn_value *inputs[] = {rn_cast(b, x, types->dtype), rn_cast(b, y, types->dtype)};
    *out = rn_emit_opcode(b, RN_EW_DIV, inputs, types);
}

RN_PARTIALS(divide, rn_div(b, dz, y), rn_neg(b, rn_mul(b, dz, rn_div(b, z, y))))
RN_ELEMENTWISE_OP(divide, lower_divide, "x / y; integers give f64. Also called truediv.",
                  RN_X_Y(RN_NUMBERS), .result_dtype = quotient_dtype, .grad = grad_divide);

static const rn_value *divide_no_nan(rn_builder *b, const rn_value *x, const rn_value *y) {
    const rn_value *zero = rn_like(b, x, 0);
    return rn_select(b, RN_BINARY(b, equal, y, zero), zero, rn_div(b, x, y));
}

RN_PARTIALS(divide_no_nan, RN_BINARY(b, divide_no_nan, dz, y),
            rn_neg(b, rn_mul(b, dz, RN_BINARY(b, divide_no_nan, z, y))))
RN_FORMULA_OP(divide_no_nan, divide_no_nan(b, x, rn_call_tensor(call, 1)),
              "x / y, but 0 where y is 0.", RN_X_Y(RN_FLOATS), .grad = grad_divide_no_nan);

static void lower_truncatediv(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, 0), *y = rn_call_tensor(call, 1);
    if (rn_dtype_in(call->dtype, RN_INTEGERS)) {
        *out = rn_emit_opcode(b, RN_EW_DIV, (const rn_value *[]){x, y}, types);
        return;
    }
    const rn_value *quotient = rn_div(b, rn_widen(b, x), rn_widen(b, y));
    const rn_value *whole = RN_UNARY(b, floor, RN_UNARY(b, abs, quotient));
    *out = rn_cast(b, rn_mul(b, whole, RN_UNARY(b, sign, quotient)), types->dtype);
}

RN_ELEMENTWISE_OP(truncatediv, lower_truncatediv, "The quotient, rounded toward zero.",
                  RN_X_Y(RN_NUMBERS), .grad = rn_grad_none);

/* Squares and cubes are common, and far cheaper as products. */
static void lower_pow(rn_builder *b, const rn_call *call, const rn_type *types,
                      const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, 0), *y = rn_call_tensor(call, 1);
    if (!rn_is_number(y, 2) && !rn_is_number(y, 3)) {
        *out = rn_emit_opcode(b, RN_EW_POW, (const rn_value *[]){x, y}, types);
        return;
    }
    const rn_value *base = rn_widen(b, rn_alias(b, x, &types->shape));
    const rn_value *power = rn_mul(b, base, base);
    *out = rn_cast(b, rn_is_number(y, 3) ? rn_mul(b, power, base) : power, types->dtype);
}

/* The derivative of x ** 0 is 0 even at x = 0, where the power that y multiplies is infinite. */
static const rn_value *times_exponent(rn_builder *b, const rn_value *y, const rn_value *power) {
    return rn_only_where(b, RN_BINARY(b, not_equal, y, rn_like(b, y, 0)), rn_mul(b, y, power));
}

/* Computes y * x ** (y - 1). It is an op so that its lowering can see whether y is a constant. */
static void lower_pow_slope(rn_builder *b, const rn_call *call, const rn_type *types,
                            const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, 0), *y = rn_call_tensor(call, 1);
    (void)types;
    if (rn_is_number(y, 2) || rn_is_number(y, 3)) {
        *out = rn_mul(b, y, rn_is_number(y, 3) ? rn_mul(b, x, x) : x);
        return;
    }
    *out = times_exponent(b, y, RN_BINARY(b, pow, x, rn_plus(b, y, -1)));
}

/* As in TensorFlow, the exponent has no gradient where the base has no logarithm. */
static const rn_value *times_log(rn_builder *b, const rn_value *factor, const rn_value *x) {
    const rn_value *positive = RN_BINARY(b, greater, x, rn_like(b, x, 0));
    return rn_mul(b, factor, RN_UNARY(b, log, rn_select(b, positive, x, rn_like(b, x, 1))));
}

RN_PARTIALS(pow_slope,
            rn_mul(b, dz, times_exponent(b, y, RN_BINARY(b, pow_slope, x, rn_plus(b, y, -1)))),
            rn_mul(b, dz, rn_add(b, RN_BINARY(b, pow, x, rn_plus(b, y, -1)), times_log(b, z, x))))
RN_ELEMENTWISE_OP(pow_slope, lower_pow_slope, NULL, RN_X_Y(RN_FLOATS), .flags = RN_INTERNAL_OP,
                  .grad = grad_pow_slope);

RN_PARTIALS(pow, rn_mul(b, dz, RN_BINARY(b, pow_slope, x, y)), rn_mul(b, dz, times_log(b, z, x)))
RN_ELEMENTWISE_OP(pow, lower_pow, "x ** y. A negative power of an integer is an error.",
                  RN_X_Y(RN_NUMBERS), .grad = grad_pow);

/* The gradient goes to whichever of the three operands gave the result. In a tie between the tensor
 * and a bound, it goes to the tensor. */
static const rn_value *grad_clip_by_value(rn_builder *b, const rn_grad *g) {
    const rn_value *y = g->y[0], *gave = RN_BINARY(b, equal, y, rn_grad_tensor(g));
    for (int earlier = 0; earlier < g->param; earlier++)
        gave = RN_BINARY(b, logical_and, gave,
                         RN_BINARY(b, not_equal, y, rn_call_tensor(g->call, earlier)));
    return rn_unbroadcast(b, g, rn_only_where(b, gave, g->dy[0]));
}

RN_FORMULA_OP(
    clip_by_value,
    RN_BINARY(b, maximum, RN_BINARY(b, minimum, x, rn_call_tensor(call, 2)),
              rn_call_tensor(call, 1)),
    "Clamps each element to the bounds. Also called clip.",
    RN_PARAMS(
        {.name = "t", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "x"},
        {.name = "clip_value_min", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "min"},
        {.name = "clip_value_max", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "max"}),
    .grad = grad_clip_by_value);

static void lower_add_n(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    const rn_value *sum = rn_widen(b, rn_call_tensor(call, 0));
    for (int i = 1; i < call->args[0].tensor_count; i++)
        sum = rn_add(b, sum, rn_widen(b, call->args[0].tensors[i]));
    *out = rn_cast(b, sum, types->dtype);
}

const rn_op_def rn_op_add_n = {
    .name = "add_n",
    .summary = "The sum of a list of tensors of one shape.",
    .params = RN_PARAMS({.name = "inputs", .kind = RN_PARAM_TENSORS, .dtypes = RN_NUMBERS}),
    .infer = rn_infer_alike,
    .lower = lower_add_n,
    .grad = rn_grad_same,
};

static rn_status infer_bias_add(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, 0, 1, RN_MAX_RANK));
    RN_TRY(rn_check_rank(call, 1, 1, 1));
    *out = *rn_call_shape(call, 0);
    int64_t *channels = &out->dims[out->rank - 1], length = rn_call_shape(call, 1)->dims[0];
    if (rn_dim_merge(channels, length))
        return RN_OK;
    return rn_refuse("the last axis has size %" PRId64 ", and the bias %" PRId64, *channels,
                     length);
}

const rn_op_def rn_op_bias_add = {
    .name = "bias_add",
    .summary = "Adds a vector along the last axis.",
    .params =
        RN_PARAMS({.name = "value", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "x"},
                  {.name = "bias", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS}),
    .variant = RN_EW_ADD,
    .infer = infer_bias_add,
    .lower = rn_lower_opcode,
    .grad = grad_add,
};
