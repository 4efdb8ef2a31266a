/* Ops that reorder or repeat a tensor's elements by reading it through a strided view. */
#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

/* Which axis of the input becomes axis `axis`. */
static int source_axis(const rn_arg *perm, int axis, int rank) {
    return perm->given ? rn_axis_of(perm->ints[axis], rank) : rank - 1 - axis;
}

static rn_status infer_transpose(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, 0);
    const rn_arg *perm = &call->args[1];
    unsigned axes;
    if (perm->given && perm->count != shape->rank)
        return rn_refuse("'perm' must list all %d axes, not %d", shape->rank, perm->count);
    RN_TRY(rn_check_axes(perm, shape->rank, &axes));
    *out = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        out->dims[axis] = shape->dims[source_axis(perm, axis, shape->rank)];
    return RN_OK;
}

static void lower_transpose(rn_builder *b, const rn_call *call, const rn_type *types,
                            const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, 0);
    rn_view dense = rn_view_dense(&x->shape), view = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        view.strides[axis] = dense.strides[source_axis(&call->args[1], axis, x->shape.rank)];
    *out = rn_emit_move(b, x, &view, &types->shape);
}

static const rn_value *untranspose(rn_builder *b, const rn_call *call, const rn_value *dy,
                                   const rn_type *type) {
    int64_t inverse[RN_MAX_RANK] = {0};
    int rank = type->shape.rank;
    for (int axis = 0; axis < rank; axis++)
        inverse[source_axis(&call->args[1], axis, rank)] = axis;
    return RN_CALL(b, transpose, RN_VAL(dy), RN_INTS(inverse, rank));
}

#define PERM \
    { .name = "perm", .kind = RN_PARAM_INTS, .default_value = "none" }

const rn_op_def rn_op_transpose = {
    .name = "transpose",
    .summary =
        "Axis i of the result is axis perm[i] of the input. With no perm, reverses the axes.",
    .params = RN_PARAMS(RN_ANY_TENSOR("a"), PERM),
    .flags = RN_MOVES_DATA,
    .infer = infer_transpose,
    .lower = lower_transpose,
    RN_LINEAR(transpose, untranspose, PERM),
};

static void lower_reverse(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    const rn_shape *shape = &types->shape;
    rn_view view = rn_view_dense(shape);
    for (int i = 0; i < call->args[1].count; i++) {
        int axis = rn_axis_of(call->args[1].ints[i], shape->rank);
        view.offset += (shape->dims[axis] - 1) * view.strides[axis];
        view.strides[axis] *= -1;
    }
    *out = rn_emit_move(b, rn_call_tensor(call, 0), &view, shape);
}

const rn_op_def rn_op_reverse = {
    .name = "reverse",
    .summary = "Reverses the order along each listed axis.",
    .params = RN_PARAMS(RN_ANY_TENSOR("tensor"), {.name = "axis", .kind = RN_PARAM_INTS}),
    .flags = RN_MOVES_DATA,
    .infer = rn_infer_along_axes,
    .lower = lower_reverse,
    .grad = rn_grad_itself,
};

static rn_status infer_broadcast_to(const rn_call *call, rn_shape *out) {
    enum { MUTUAL = 2 };
    RN_TRY(rn_shape_from_arg(call, 1, out));
    if (call->args[MUTUAL].integer)
        return rn_shape_broadcast(out, rn_call_shape(call, 0));
    return rn_check_fits(call, 0, out);
}

const rn_op_def rn_op_broadcast_to = {
    .name = "broadcast_to",
    .summary = "Repeats the tensor to fill a shape, as broadcasting would. With mutual, "
               "the shape is broadcast to the tensor's as well.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), RN_SIZES("shape"), RN_OPTION("mutual")),
    .flags = RN_MOVES_DATA,
    .infer = infer_broadcast_to,
    .lower = rn_lower_broadcast,
    .grad = rn_grad_summed,
};

static rn_status infer_tile(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, 0);
    RN_TRY(rn_check_count(call, 1, out->rank));
    for (int axis = 0; axis < out->rank; axis++) {
        int64_t times;
        RN_TRY(rn_check_dim(call, 1, axis, &times));
        out->dims[axis] = rn_dim_multiply(out->dims[axis], times);
    }
    return RN_OK;
}

/* Tiles one axis at a time, because one view of all of them could need twice the rank. */
static void lower_tile(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, 0);
    const rn_shape *from = &x->shape, *to = &types->shape;
    for (int axis = from->rank - 1; axis >= 0; axis--) {
        int64_t times = call->args[1].ints[axis];
        if (times == 1)
            continue;
        int64_t block = rn_shape_product(to, axis, to->rank) / times;
        rn_shape repeated = {3, {rn_shape_product(from, 0, axis), times, block}};
        x = rn_emit_move(b, x, &(rn_view){.strides = {block, 0, 1}}, &repeated);
    }
    *out = rn_alias(b, x, to);
}

static const rn_value *sum_tiles(rn_builder *b, const rn_call *call, const rn_value *dy,
                                 const rn_type *type) {
    const rn_shape *from = &dy->shape, *to = &type->shape;
    const rn_value *sum = rn_widen(b, dy);
    for (int axis = 0; axis < to->rank; axis++) {
        int64_t times = call->args[1].ints[axis];
        int64_t block = rn_shape_product(from, axis, from->rank) / times;
        rn_shape repeated = {3, {rn_shape_product(to, 0, axis), times, block}};
        sum = RN_CALL(b, reduce_sum, RN_VAL(rn_alias(b, sum, &repeated)), RN_INT(1));
    }
    return rn_alias(b, rn_cast(b, sum, type->dtype), to);
}

const rn_op_def rn_op_tile = {
    .name = "tile",
    .summary = "Repeats the tensor multiples[i] times along axis i.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), RN_SIZES("multiples")),
    .flags = RN_MOVES_DATA,
    .infer = infer_tile,
    .lower = lower_tile,
    RN_LINEAR(tile, sum_tiles, RN_SIZES("multiples")),
};
