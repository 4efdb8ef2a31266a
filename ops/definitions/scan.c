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

/* The opposite of the flag `reverse`, which may be a tensor. */
static rn_term other_way(rn_builder *b, const rn_call *call, int param) {
    const rn_value *reverse = rn_call_tensor(call, param);
    return reverse ? RN_VAL(RN_UNARY(b, logical_not, reverse))
                   : RN_FLAG(!call->args[param].integer);
}

static const rn_value *grad_cumsum(rn_builder *b, const rn_grad *g) {
    return RN_CALL(b, cumsum, RN_VAL(g->dy[0]), rn_arg_term(g->call, AXIS),
                   rn_arg_term(g->call, EXCLUSIVE), other_way(b, g->call, REVERSE));
}

/* ---- The gradient of cumprod ----
 *
 * linear_scan(factors, axis, terms, reverse) solves the linear recurrence y[0] = 0, y[i + 1] =
 * factors[i] * y[i] + terms[i]. With it the gradient needs no division, and its own gradient is
 * another linear_scan, so derivatives of every order are exact where elements are 0. */

enum { FACTORS = INPUT, TERMS = EXCLUSIVE };

/* Moves the elements of [outer, length, inner] along the middle axis, and fills in zeros. */
static const rn_value *shifted(rn_builder *b, const rn_value *x, int64_t distance, bool reverse) {
    int64_t before = reverse ? -distance : distance;
    return RN_CALL(b, pad, RN_VAL(x), RN_INTS(((const int64_t[]){0, 0, before, -before, 0, 0}), 6));
}

/* A product that is 0 if either factor is, even if the other has overflowed. */
static const rn_value *times_or_zero(rn_builder *b, const rn_value *x, const rn_value *y) {
    const rn_value *zero = rn_like(b, x, 0);
    const rn_value *neither_is_zero = RN_BINARY(b, logical_and, RN_BINARY(b, not_equal, x, zero),
                                                RN_BINARY(b, not_equal, y, zero));
    return rn_only_where(b, neither_is_zero, rn_mul(b, x, y));
}

/* Hillis and Steele's scan: each round doubles the stretch that every element has summed. */
static void lower_linear_scan(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    rn_axis_desc axis = along_axis(RN_SCAN, call).axis;
    const rn_shape rows = {3, {axis.outer, axis.length, axis.inner}};
    bool reverse = call->args[REVERSE].integer;
    const rn_value *factors = rn_alias(b, rn_call_tensor(call, FACTORS), &rows);
    const rn_value *sums = rn_alias(b, rn_call_tensor(call, TERMS), &rows);
    for (int64_t distance = 1; distance < axis.length; distance *= 2) {
        sums = rn_add(b, sums, times_or_zero(b, factors, shifted(b, sums, distance, reverse)));
        factors = times_or_zero(b, factors, shifted(b, factors, distance, reverse));
    }
    *out = rn_alias(b, shifted(b, sums, 1, reverse), &types->shape);
}

static const rn_value *scan_back(rn_builder *b, const rn_call *call, const rn_value *factors,
                                 const rn_value *terms) {
    return RN_CALL(b, linear_scan, RN_VAL(factors), rn_arg_term(call, AXIS), RN_VAL(terms),
                   other_way(b, call, REVERSE));
}

static const rn_value *grad_linear_scan(rn_builder *b, const rn_grad *g) {
    const rn_value *back = scan_back(b, g->call, rn_call_tensor(g->call, FACTORS), g->dy[0]);
    return g->param == TERMS ? back : rn_mul(b, g->y[0], back);
}

const rn_op_def rn_op_linear_scan = {
    .name = "linear_scan",
    .params = RN_PARAMS({.name = "factors", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "axis", .kind = RN_PARAM_INT},
                        {.name = "terms", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        RN_OPTION("reverse")),
    .flags = RN_INTERNAL_OP,
    .infer = rn_infer_along_axes,
    .lower = lower_linear_scan,
    .grad = grad_linear_scan,
};

/* An element's gradient is the product of the elements before it, times the sum over each later
 * result of its gradient and the elements between the two. */
static const rn_value *grad_cumprod(rn_builder *b, const rn_grad *g) {
    const rn_value *x = rn_widen(b, rn_grad_tensor(g)), *dy = rn_widen(b, g->dy[0]);
    const rn_value *before = RN_CALL(b, cumprod, RN_VAL(x), rn_arg_term(g->call, AXIS),
                                     RN_FLAG(true), rn_arg_term(g->call, REVERSE));
    const rn_value *exclusive = RN_CALL(b, cast, rn_arg_term(g->call, EXCLUSIVE), RN_TYPE(RN_BOOL));
    const rn_value *after = scan_back(b, g->call, x, rn_select(b, exclusive, dy, rn_mul(b, dy, x)));
    after = rn_select(b, exclusive, after, rn_add(b, after, dy));
    return rn_cast(b, rn_mul(b, before, after), g->call->dtype);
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
