/* Ops that work along one axis: the index of an extreme, and running sums and products. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { INPUT, AXIS, EXCLUSIVE, REVERSE, OUTPUT_TYPE = EXCLUSIVE };

static rn_kernel_desc along_axis(rn_family family, const rn_call *call) {
    const rn_shape *shape = rn_call_shape(call, INPUT);
    int axis = rn_axis_of(call->args[AXIS].integer, shape->rank);
    rn_kernel_desc desc = rn_axis_kernel(family, shape, axis, axis + 1);
    desc.axis.combine = (rn_opcode)call->op->variant;
    return desc;
}

static rn_status infer_arg_reduction(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, INPUT);
    int axis;
    RN_TRY(rn_check_axis(call->args[AXIS].integer, shape->rank, &axis));
    if (shape->dims[axis] == 0)
        return rn_refuse("axis %d is empty, so it has no index", axis);
    if (call->args[OUTPUT_TYPE].integer == RN_I32 && shape->dims[axis] - 1 > INT32_MAX)
        return rn_refuse("axis %d has indices past i32; use output_type=i64", axis);
    *out = rn_shape_reduce(shape, 1U << axis, false);
    return RN_OK;
}

static void lower_arg_reduction(rn_builder *b, const rn_call *call, const rn_type *types,
                                const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, INPUT);
    if (call->dtype == RN_BOOL)
        x = rn_cast(b, x, RN_U8);
    rn_type indices = {RN_I64, types->shape};
    *out = rn_cast(b, rn_emit_one(b, along_axis(RN_ARG_REDUCE, call), &x, &indices), types->dtype);
}

#define ARG_REDUCTION(op, opcode, text)                                                       \
    const rn_op_def rn_op_##op = {                                                            \
        .name = #op,                                                                          \
        .summary = text,                                                                      \
        .params = RN_PARAMS(                                                                  \
            {.name = "input", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE, .alias = "x"}, \
            {.name = "axis", .kind = RN_PARAM_INT, .default_value = "0"},                     \
            {.name = "output_type",                                                           \
             .kind = RN_PARAM_DTYPE,                                                          \
             .dtypes = RN_INDEX_DTYPES,                                                       \
             .default_value = "i64",                                                          \
             .alias = "dtype"}),                                                              \
        .variant = RN_EW_##opcode,                                                            \
        .infer = infer_arg_reduction,                                                         \
        .lower = lower_arg_reduction}

ARG_REDUCTION(argmax, MAX, "The index of the first largest element, or of the first NaN.");
ARG_REDUCTION(argmin, MIN, "The index of the first smallest element, or of the first NaN.");

static void lower_scan(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    rn_kernel_desc desc = along_axis(RN_SCAN, call);
    desc.axis.exclusive = call->args[EXCLUSIVE].integer;
    desc.axis.reverse = call->args[REVERSE].integer;
    *out = rn_emit_one(b, desc, call->args[INPUT].tensors, types);
}

/* The running sum in the other direction. */
static const rn_value *sum_back(rn_builder *b, const rn_call *call, const rn_value *x) {
    const rn_value *reverse = rn_call_tensor(call, REVERSE);
    rn_term other_way =
        reverse ? RN_VAL(RN_UNARY(b, logical_not, reverse)) : RN_FLAG(!call->args[REVERSE].integer);
    return RN_CALL(b, cumsum, RN_VAL(x), rn_arg_term(call, AXIS), rn_arg_term(call, EXCLUSIVE),
                   other_way);
}

static const rn_value *grad_cumsum(rn_builder *b, const rn_grad *g) {
    return sum_back(b, g->call, g->dy[0]);
}

/* Dividing by an element removes it from the products, unless it is 0. For the first 0, the
 * products are computed again without it. The elements after that have a gradient of 0. */
static const rn_value *grad_cumprod(rn_builder *b, const rn_grad *g) {
    const rn_value *x = rn_grad_tensor(g), *dy = g->dy[0];
    const rn_value *is_zero = RN_BINARY(b, equal, x, rn_like(b, x, 0));
    rn_arguments again = rn_arguments_of(g->call);
    const rn_value *zeros_so_far = RN_CALL(b, cumsum, RN_VAL(rn_cast(b, is_zero, RN_I64)),
                                           again.terms[AXIS], RN_FLAG(false), again.terms[REVERSE]);
    const rn_value *is_first =
        RN_BINARY(b, logical_and, is_zero, RN_CALL(b, equal, RN_VAL(zeros_so_far), RN_INT(1)));
    again.terms[INPUT] = RN_VAL(rn_select(b, is_first, rn_like(b, x, 1), x));
    const rn_value *without =
        sum_back(b, g->call, rn_mul(b, dy, rn_apply_to(b, &rn_op_cumprod, &again)));
    const rn_value *with = sum_back(b, g->call, rn_mul(b, dy, g->y[0]));
    return rn_select(b, is_first, without, RN_BINARY(b, divide_no_nan, with, x));
}

#define SCAN(op, opcode, text)                                                            \
    const rn_op_def rn_op_##op = {                                                        \
        .name = #op,                                                                      \
        .summary = text,                                                                  \
        .params = RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS}, \
                            {.name = "axis", .kind = RN_PARAM_INT, .default_value = "0"}, \
                            RN_OPTION("exclusive"), RN_OPTION("reverse")),                \
        .variant = RN_EW_##opcode,                                                        \
        .infer = rn_infer_along_axes,                                                     \
        .lower = lower_scan,                                                              \
        .grad = grad_##op}

SCAN(cumsum, ADD, "The running sum; an exclusive one leaves out the element itself.");
SCAN(cumprod, MUL, "The running product.");
