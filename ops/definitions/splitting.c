/* Ops that cut a tensor into parts along one axis. */
#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

enum { INPUT, PARTS, AXIS, UNEVEN };

static rn_status count_parts(int64_t count, int *out_count) {
    if (count < 1 || count > INT32_MAX)
        return rn_refuse("it cannot make %" PRId64 " parts", count);
    *out_count = (int)count;
    return RN_OK;
}

static rn_status count_splits(const rn_call *call, int *out_count) {
    const rn_arg *parts = &call->args[PARTS];
    if (parts->count == RN_UNKNOWN || (!parts->is_list && parts->symbols))
        return rn_refuse("the number of parts must be known when the graph is built");
    return count_parts(parts->is_list ? parts->count : parts->integer, out_count);
}

static rn_status split_evenly(const rn_call *call, int64_t dim, int axis, rn_shape *out) {
    int count = call->result_count;
    int64_t size = (dim + count - 1) / count, last = dim - size * (count - 1);
    if (dim >= 0 && (call->args[UNEVEN].integer ? last < 0 : last != size))
        return rn_refuse("axis %d has size %" PRId64 ", which does not divide into %d parts", axis,
                         dim, count);
    for (int i = 0; i < count && count > 1; i++)
        out[i].dims[axis] = dim < 0 ? RN_UNKNOWN : i == count - 1 ? last : size;
    return RN_OK;
}

static rn_status split_as_listed(const rn_call *call, int64_t dim, int axis, rn_shape *out) {
    const rn_arg *sizes = &call->args[PARTS];
    int64_t sum = 0;
    int open = -1;
    for (int i = 0; i < sizes->count; i++) {
        if (rn_arg_is_symbolic(sizes, i) || sizes->ints[i] != -1) {
            RN_TRY(rn_check_dim(call, PARTS, i, &out[i].dims[axis]));
            sum = rn_dim_add(sum, out[i].dims[axis]);
            continue;
        }
        if (open >= 0)
            return rn_refuse("only one size may be -1");
        open = i;
    }
    bool known = dim >= 0 && sum >= 0;
    if (known && (open >= 0 ? sum > dim : sum != dim))
        return rn_refuse("the sizes add up to %" PRId64 ", and axis %d has size %" PRId64, sum,
                         axis, dim);
    if (open >= 0)
        out[open].dims[axis] = known ? dim - sum : RN_UNKNOWN;
    return RN_OK;
}

static rn_status infer_split(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, INPUT);
    int axis;
    RN_TRY(rn_check_axis(call->args[AXIS].integer, shape->rank, &axis));
    for (int i = 0; i < call->result_count; i++)
        out[i] = *shape;
    if (call->args[PARTS].is_list)
        return split_as_listed(call, shape->dims[axis], axis, out);
    return split_evenly(call, shape->dims[axis], axis, out);
}

/* Lowers split and unstack. The parts of an unstack do not have the axis. */
static void lower_parts(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, INPUT);
    int rank = x->shape.rank, axis = rn_axis_of(call->args[AXIS].integer, rank);
    rn_view view = rn_view_dense(&x->shape);
    int64_t stride = view.strides[axis];
    bool drops_axis = types->shape.rank < rank;
    for (int later = axis + 1; drops_axis && later < rank; later++)
        view.strides[later - 1] = view.strides[later];
    for (int i = 0; i < call->result_count; i++) {
        out[i] = rn_emit_move(b, x, &view, &types[i].shape);
        view.offset += stride * (drops_axis ? 1 : types[i].shape.dims[axis]);
    }
}

static const rn_value *grad_parts(rn_builder *b, const rn_grad *g) {
    const rn_op_def *join = g->call->op == &rn_op_split ? &rn_op_concat : &rn_op_stack;
    return rn_apply_first(
        b, join, RN_TERMS(RN_VALS(g->dy, g->call->result_count), rn_arg_term(g->call, AXIS)));
}

const rn_op_def rn_op_split = {
    .name = "split",
    .summary = "Cuts an axis into that many equal parts, or into the listed sizes, one of which "
               "may be -1. With uneven, the last of the equal parts may be smaller.",
    .params = RN_PARAMS(RN_ANY_TENSOR("value"), RN_SIZES("num_or_size_splits"),
                        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "0"},
                        RN_OPTION("uneven")),
    .results = "list",
    .flags = RN_MOVES_DATA,
    .count_results = count_splits,
    .infer = infer_split,
    .lower = lower_parts,
    .grad = grad_parts,
};

static rn_status count_unstacked(const rn_call *call, int *out_count) {
    const rn_shape *shape = rn_call_shape(call, INPUT);
    const rn_arg *num = &call->args[PARTS];
    if (num->given && !num->symbols)
        return count_parts(num->integer, out_count);
    if (shape->rank != RN_UNKNOWN && !call->args[AXIS].symbols) {
        int axis;
        RN_TRY(rn_check_axis(call->args[AXIS].integer, shape->rank, &axis));
        if (shape->dims[axis] >= 0)
            return count_parts(shape->dims[axis], out_count);
    }
    return rn_refuse("the size of the axis is not known when the graph is built, so give 'num'");
}

static rn_status infer_unstack(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, INPUT);
    int axis;
    RN_TRY(rn_check_axis(call->args[AXIS].integer, shape->rank, &axis));
    if (shape->dims[axis] >= 0 && shape->dims[axis] != call->result_count)
        return rn_refuse("axis %d has size %" PRId64 ", not %d", axis, shape->dims[axis],
                         call->result_count);
    for (int i = 0; i < call->result_count; i++)
        out[i] = rn_shape_reduce(shape, 1U << axis, false);
    return RN_OK;
}

const rn_op_def rn_op_unstack = {
    .name = "unstack",
    .summary =
        "One tensor for each index along the axis. Give num if its size is not known at load.",
    .params = RN_PARAMS(RN_ANY_TENSOR("value"),
                        {.name = "num", .kind = RN_PARAM_INT, .default_value = "none"},
                        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "0"}),
    .results = "list",
    .flags = RN_MOVES_DATA,
    .count_results = count_unstacked,
    .infer = infer_unstack,
    .lower = lower_parts,
    .grad = grad_parts,
};
