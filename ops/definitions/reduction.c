/* Reductions over any axes. */
#include "ops/definitions/reduction.h"

#include <math.h>

enum { INPUT, AXIS, KEEPDIMS };

rn_status rn_infer_reduction(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, INPUT);
    unsigned axes;
    RN_TRY(rn_check_axes(&call->args[AXIS], shape->rank, &axes));
    for (int i = 0; i < call->result_count; i++)
        out[i] = rn_shape_reduce(shape, axes, call->args[KEEPDIMS].integer);
    return RN_OK;
}

unsigned rn_reduced_axes(const rn_call *call) {
    return rn_axes_of(&call->args[AXIS], rn_call_shape(call, INPUT)->rank);
}

/* Gives the identity as a real. A cast to an integer dtype saturates, so an infinity becomes that
 * dtype's limit. */
static double identity_of(rn_opcode combine) {
    if (combine == RN_EW_MAX || combine == RN_EW_MIN)
        return combine == RN_EW_MAX ? -INFINITY : INFINITY;
    return combine == RN_EW_MUL || combine == RN_EW_AND;
}

/* Finds the last run [from, to) of axes that one kernel can reduce. False if none is left. */
static bool last_run(const rn_shape *shape, unsigned axes, int *from, int *to) {
    *to = shape->rank;
    while (*to > 0 && (!rn_has_axis(axes, *to - 1) || shape->dims[*to - 1] == 1))
        --*to;
    *from = *to;
    while (*from > 0 && (rn_has_axis(axes, *from - 1) || shape->dims[*from - 1] == 1))
        --*from;
    return *to > 0;
}

const rn_value *rn_emit_reduce(rn_builder *b, const rn_value *x, unsigned axes, rn_opcode combine) {
    if (b->status)
        return NULL;
    rn_type whole = {x->dtype, rn_shape_reduce(&x->shape, axes, true)};
    if (rn_shape_count(&x->shape) == 0)
        return rn_emit_fill(b, &whole, identity_of(combine));
    bool rounds = combine == RN_EW_ADD || combine == RN_EW_MUL;
    for (int from, to; x && last_run(&x->shape, axes, &from, &to);) {
        rn_kernel_desc desc = rn_axis_kernel(RN_REDUCE, &x->shape, from, to);
        desc.axis.combine = combine;
        rn_shape shape = rn_shape_reduce(&x->shape, (1U << to) - (1U << from), true);
        if (rounds && !rn_shape_equal(&shape, &whole.shape))
            x = rn_widen(b, x);
        if (x)
            x = rn_emit_one(b, desc, &x, &(rn_type){x->dtype, shape});
    }
    return x;
}

const rn_value *rn_as_result(rn_builder *b, const rn_value *reduced, const rn_type *type) {
    return rn_alias(b, rn_cast(b, reduced, type->dtype), &type->shape);
}

static void lower_reduction(rn_builder *b, const rn_call *call, const rn_type *types,
                            const rn_value **out) {
    rn_opcode combine = (rn_opcode)call->op->variant;
    *out = rn_as_result(
        b, rn_emit_reduce(b, rn_call_tensor(call, INPUT), rn_reduced_axes(call), combine), types);
}

static const rn_value *spread_sum(rn_builder *b, const rn_call *call, const rn_value *dy,
                                  const rn_type *type) {
    rn_shape kept = rn_shape_reduce(&type->shape, rn_reduced_axes(call), true);
    return rn_emit_broadcast(b, rn_alias(b, dy, &kept), &type->shape);
}

const rn_value *rn_over_axes(rn_builder *b, const rn_call *call, const rn_op_def *op,
                             const rn_value *x) {
    return rn_apply_first(
        b, op, RN_TERMS(RN_VAL(x), rn_arg_term(call, AXIS), rn_arg_term(call, KEEPDIMS)));
}

const rn_value *rn_undo_reduction(rn_builder *b, const rn_call *call, const rn_op_def *op,
                                  const rn_value *reduced) {
    if (!reduced)
        return NULL;
    rn_arguments arguments = rn_arguments_of(call);
    arguments.terms[INPUT] = RN_VAL(rn_cast(b, rn_call_tensor(call, INPUT), reduced->dtype));
    arguments.terms[KEEPDIMS + 1] = RN_VAL(reduced);
    return rn_apply_to(b, &op->adjoints->op, &arguments);
}

const rn_value *rn_spread(rn_builder *b, const rn_call *call, const rn_value *reduced) {
    return rn_undo_reduction(b, call, &rn_op_reduce_sum, reduced);
}

/* Equal extremes share the gradient evenly. */
static const rn_value *grad_extreme(rn_builder *b, const rn_grad *g) {
    const rn_value *dy = rn_widen(b, g->dy[0]);
    const rn_value *is_extreme =
        RN_BINARY(b, equal, rn_grad_tensor(g), rn_spread(b, g->call, g->y[0]));
    if (!dy)
        return NULL;
    const rn_value *ties =
        rn_over_axes(b, g->call, &rn_op_reduce_sum, rn_cast(b, is_extreme, dy->dtype));
    return rn_only_where(b, is_extreme, rn_spread(b, g->call, rn_div(b, dy, ties)));
}

/* Gives the permutation that puts the kept axes first and the reduced axes last. */
static rn_shape row_order(const rn_call *call) {
    rn_shape order = {0};
    for (int reduced = 0; reduced < 2; reduced++)
        for (int axis = 0; axis < rn_call_shape(call, INPUT)->rank; axis++)
            if (rn_has_axis(rn_reduced_axes(call), axis) == reduced)
                order.dims[order.rank++] = axis;
    return order;
}

static rn_status infer_rows(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, INPUT);
    unsigned axes;
    RN_TRY(rn_check_axes(&call->args[AXIS], shape->rank, &axes));
    rn_shape kept = rn_shape_reduce(shape, axes, false),
             reduced = rn_shape_reduce(shape, ~axes, false);
    *out = (rn_shape){2, {rn_shape_count(&kept), rn_shape_count(&reduced)}};
    return RN_OK;
}

static void lower_rows(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    rn_shape order = row_order(call);
    *out = rn_alias(b, RN_CALL(b, transpose, rn_arg_term(call, INPUT), RN_DIMS(&order)),
                    &types->shape);
}

static const rn_value *from_rows(rn_builder *b, const rn_call *call, const rn_value *rows,
                                 const rn_type *type) {
    rn_shape order = row_order(call), moved = order;
    for (int axis = 0; axis < order.rank; axis++)
        moved.dims[axis] = type->shape.dims[order.dims[axis]];
    return RN_CALL_ADJOINT(b, transpose, rn_arg_term(call, INPUT), RN_DIMS(&order),
                           RN_VAL(rn_alias(b, rows, &moved)));
}

/* Rearranges a tensor as a matrix, with one row of elements for each result of a reduction. */
const rn_op_def rn_op_reduction_rows = {
    .name = "reduction_rows",
    .params = RN_PARAMS(RN_OPERAND(RN_FLOATS), RN_OVER_AXES),
    .flags = RN_INTERNAL_OP,
    .infer = infer_rows,
    .lower = lower_rows,
    RN_LINEAR(reduction_rows, from_rows, RN_OVER_AXES),
};

/* An element's gradient is the product of the elements before it times the product of those after
 * it. The simpler y / x fails where x is 0. */
static const rn_value *grad_product(rn_builder *b, const rn_grad *g) {
    const rn_value *rows = rn_over_axes(b, g->call, &rn_op_reduction_rows, rn_grad_tensor(g));
    const rn_value *before = RN_CALL(b, cumprod, RN_VAL(rows), RN_INT(1), RN_FLAG(true));
    const rn_value *after =
        RN_CALL(b, cumprod, RN_VAL(rows), RN_INT(1), RN_FLAG(true), RN_FLAG(true));
    const rn_value *others =
        rn_undo_reduction(b, g->call, &rn_op_reduction_rows, rn_mul(b, before, after));
    return rn_mul(b, rn_spread(b, g->call, g->dy[0]), others);
}

RN_REDUCTION(reduce_sum, lower_reduction, ADD, RN_NUMBERS, "The sum over the axes, or over all.",
             RN_LINEAR(reduce_sum, spread_sum, RN_OVER_AXES));
RN_REDUCTION(reduce_prod, lower_reduction, MUL, RN_NUMBERS, "The product.", .grad = grad_product);
RN_REDUCTION(reduce_max, lower_reduction, MAX, RN_NUMBERS, "The largest element; NaN if any is.",
             .grad = grad_extreme);
RN_REDUCTION(reduce_min, lower_reduction, MIN, RN_NUMBERS, "The smallest element; NaN if any is.",
             .grad = grad_extreme);
RN_REDUCTION(reduce_all, lower_reduction, AND, RN_BOOLS, "Whether every element is true.",
             .grad = rn_grad_none);
RN_REDUCTION(reduce_any, lower_reduction, OR, RN_BOOLS, "Whether some element is true.",
             .grad = rn_grad_none);

const rn_value *rn_emit_mean(rn_builder *b, const rn_value *x, unsigned axes) {
    if (b->status)
        return NULL;
    rn_shape averaged = rn_shape_reduce(&x->shape, ~axes, false);
    int64_t count = rn_shape_count(&averaged);
    if (rn_dtype_in(x->dtype, RN_FLOATS)) {
        const rn_value *sum = rn_emit_reduce(b, rn_widen(b, x), axes, RN_EW_ADD);
        return rn_div(b, sum, rn_like(b, sum, (double)count));
    }
    rn_dtype wide = rn_dtype_in(x->dtype, RN_SIGNED) ? RN_I64 : RN_U64;
    const rn_value *sum = rn_emit_reduce(b, rn_cast(b, x, wide), axes, RN_EW_ADD);
    return RN_BINARY(b, truncatediv, sum, rn_integer(b, wide, RN_MAX(count, 1)));
}

static void lower_mean(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    *out =
        rn_as_result(b, rn_emit_mean(b, rn_call_tensor(call, INPUT), rn_reduced_axes(call)), types);
}

static const rn_value *spread_mean(rn_builder *b, const rn_call *call, const rn_value *dy,
                                   const rn_type *type) {
    rn_shape averaged = rn_shape_reduce(&type->shape, ~rn_reduced_axes(call), false);
    const rn_value *wide = rn_widen(b, dy);
    const rn_value *scaled = rn_div(b, wide, rn_like(b, wide, (double)rn_shape_count(&averaged)));
    return spread_sum(b, call, rn_cast(b, scaled, type->dtype), type);
}

RN_REDUCTION(reduce_mean, lower_mean, ADD, RN_NUMBERS,
             "The mean. That of integers is an integer, rounded toward zero.",
             RN_LINEAR(reduce_mean, spread_mean, RN_OVER_AXES));

static void lower_count_nonzero(rn_builder *b, const rn_call *call, const rn_type *types,
                                const rn_value **out) {
    const rn_value *ones = rn_cast(b, rn_cast(b, rn_call_tensor(call, INPUT), RN_BOOL), RN_I64);
    *out = rn_as_result(b, rn_emit_reduce(b, ones, rn_reduced_axes(call), RN_EW_ADD), types);
}

const rn_op_def rn_op_count_nonzero = {
    .name = "count_nonzero",
    .summary = "How many elements are not zero.",
    .params = RN_PARAMS(
        {.name = "input", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE, .alias = "x"},
        RN_OVER_AXES,
        {.name = "dtype", .kind = RN_PARAM_DTYPE, .dtypes = RN_NUMBERS, .default_value = "i64"}),
    .infer = rn_infer_reduction,
    .lower = lower_count_nonzero,
    .grad = rn_grad_none,
};
