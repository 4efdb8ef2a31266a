/* Helpers for shape rules: checking axes and ranks, and merging and broadcasting dimensions. */
#include "ops/rules.h"

rn_status rn_check_axis(int64_t axis, int rank, int *out_axis) {
    if (axis < -rank || axis >= rank)
        return rn_refuse("axis %" PRId64 " is outside rank %d", axis, rank);
    *out_axis = rn_axis_of(axis, rank);
    return RN_OK;
}

rn_status rn_check_axes(const rn_arg *axes, int rank, unsigned *out_set) {
    *out_set = axes->given ? 0 : (1U << rank) - 1;
    for (int i = 0; i < axes->count; i++) {
        int axis;
        RN_TRY(rn_check_axis(axes->ints[i], rank, &axis));
        if (rn_has_axis(*out_set, axis))
            return rn_refuse("axis %d is listed twice", axis);
        *out_set |= 1U << axis;
    }
    return RN_OK;
}

unsigned rn_axes_of(const rn_arg *axes, int rank) {
    unsigned set;
    return rn_check_axes(axes, rank, &set) ? 0 : set;
}

bool rn_dim_merge(int64_t *dim, int64_t other) {
    if (*dim >= 0)
        return other < 0 || other == *dim;
    if (other >= 0 || *dim == RN_UNKNOWN)
        *dim = other;
    return true;
}

int64_t rn_dim_add(int64_t a, int64_t b) {
    if (a == 0 || b == 0)
        return a + b;
    if (a < 0 || b < 0)
        return RN_UNKNOWN;
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

int64_t rn_dim_multiply(int64_t a, int64_t b) {
    if (a == 0 || b == 0 || a == 1 || b == 1)
        return a * b;
    if (a < 0 || b < 0)
        return RN_UNKNOWN;
    return a > INT64_MAX / b ? INT64_MAX : a * b;
}

rn_status rn_check_dim(const rn_call *call, int param, int index, int64_t *out_dim) {
    *out_dim = rn_arg_dim(&call->args[param], index);
    if (*out_dim >= 0 || rn_arg_is_symbolic(&call->args[param], index))
        return RN_OK;
    return rn_refuse("'%s' cannot be negative, and has %" PRId64, call->op->params[param].name,
                     *out_dim);
}

rn_status rn_check_count(const rn_call *call, int param, int count) {
    if (call->args[param].count == count)
        return RN_OK;
    return rn_refuse("'%s' must have %d number%s, not %d", call->op->params[param].name, count,
                     count == 1 ? "" : "s", call->args[param].count);
}

rn_status rn_check_rank(const rn_call *call, int param, int least, int most) {
    if (!call->args[param].given)
        return RN_OK;
    int rank = rn_call_shape(call, param)->rank;
    if (rank >= least && rank <= most)
        return RN_OK;
    const char *bound = rank < least ? "at least " : "at most ";
    return rn_refuse("'%s' must have rank %s%d, not %d", call->op->params[param].name,
                     least == most ? "" : bound, rank < least ? least : most, rank);
}

rn_status rn_shape_insert(rn_shape *shape, int axis, int64_t dim) {
    if (shape->rank == RN_MAX_RANK)
        return rn_fail(RN_LIMIT_EXCEEDED, "the result's rank is past the limit of %d", RN_MAX_RANK);
    for (int later = shape->rank++; later > axis; later--)
        shape->dims[later] = shape->dims[later - 1];
    shape->dims[axis] = dim;
    return RN_OK;
}

rn_status rn_shape_append(rn_shape *shape, int64_t dim) {
    return rn_shape_insert(shape, shape->rank, dim);
}

rn_status rn_shape_extend(rn_shape *shape, const rn_shape *source, int from, int to) {
    for (int axis = from; axis < to; axis++)
        RN_TRY(rn_shape_append(shape, source->dims[axis]));
    return RN_OK;
}

rn_shape rn_shape_reduce(const rn_shape *shape, unsigned set, bool keep) {
    rn_shape reduced = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!rn_has_axis(set, axis))
            reduced.dims[reduced.rank++] = shape->dims[axis];
        else if (keep)
            reduced.dims[reduced.rank++] = 1;
    }
    return reduced;
}

rn_status rn_shape_from_arg(const rn_call *call, int param, rn_shape *out) {
    *out = (rn_shape){0};
    for (int i = 0; i < call->args[param].count; i++) {
        int64_t dim;
        RN_TRY(rn_check_dim(call, param, i, &dim));
        RN_TRY(rn_shape_append(out, dim));
    }
    return RN_OK;
}

rn_status rn_shape_merge(rn_shape *shape, const rn_shape *other) {
    rn_shape merged = *shape;
    bool agree = shape->rank == other->rank;
    for (int axis = 0; agree && axis < shape->rank; axis++)
        agree = rn_dim_merge(&merged.dims[axis], other->dims[axis]);
    if (!agree)
        return rn_refuse("the shapes %s and %s must be the same", rn_shape_label(shape).text,
                         rn_shape_label(other).text);
    *shape = merged;
    return RN_OK;
}

/* The size `back` axes from the end; 1 beyond the rank. */
static int64_t trailing_dim(const rn_shape *shape, int back) {
    return back <= shape->rank ? shape->dims[shape->rank - back] : 1;
}

/* Either of two different unknown sizes may turn out to be 1, so neither name can be kept. */
static int64_t broadcast_dim(int64_t a, int64_t b) {
    if (a == b || b == 1)
        return a;
    if (a == 1)
        return b;
    return a < 0 && b < 0 ? RN_UNKNOWN : RN_MAX(a, b);
}

bool rn_shapes_may_agree(const rn_shape *a, const rn_shape *b) {
    if (a->rank != b->rank)
        return a->rank == RN_UNKNOWN || b->rank == RN_UNKNOWN;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] >= 0 && b->dims[axis] >= 0 && a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

rn_status rn_shape_broadcast(rn_shape *shape, const rn_shape *other) {
    rn_shape both = {.rank = RN_MAX(shape->rank, other->rank)};
    for (int back = 1; back <= both.rank; back++) {
        int64_t a = trailing_dim(shape, back), b = trailing_dim(other, back);
        if (a >= 0 && b >= 0 && a != b && a != 1 && b != 1)
            return rn_refuse("the shapes %s and %s do not broadcast: %" PRId64 " meets %" PRId64,
                             rn_shape_label(shape).text, rn_shape_label(other).text, a, b);
        both.dims[both.rank - back] = broadcast_dim(a, b);
    }
    *shape = both;
    return RN_OK;
}

rn_status rn_check_fits(const rn_call *call, int param, const rn_shape *shape) {
    if (!call->args[param].given)
        return RN_OK;
    const rn_shape *part = rn_call_shape(call, param);
    bool fits = part->rank <= shape->rank;
    for (int back = 1; fits && back <= part->rank; back++) {
        int64_t dim = trailing_dim(part, back);
        fits = dim == 1 || rn_dim_merge(&dim, trailing_dim(shape, back));
    }
    if (fits)
        return RN_OK;
    return rn_refuse("'%s' has shape %s, which does not broadcast to %s",
                     call->op->params[param].name, rn_shape_label(part).text,
                     rn_shape_label(shape).text);
}

rn_dtype rn_gives_bool(const rn_call *call, int index) {
    (void)call;
    (void)index;
    return RN_BOOL;
}

rn_dtype rn_gives_i32(const rn_call *call, int index) {
    (void)call;
    (void)index;
    return RN_I32;
}

rn_dtype rn_gives_i64(const rn_call *call, int index) {
    (void)call;
    (void)index;
    return RN_I64;
}

rn_status rn_infer_scalar(const rn_call *call, rn_shape *out) {
    (void)call;
    *out = (rn_shape){0};
    return RN_OK;
}

rn_status rn_infer_along_axes(const rn_call *call, rn_shape *out) {
    unsigned axes;
    *out = *rn_call_shape(call, 0);
    return rn_check_axes(&call->args[1], out->rank, &axes);
}

rn_status rn_infer_alike(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, 0);
    for (int i = 1; i < call->args[0].tensor_count; i++)
        RN_TRY(rn_shape_merge(out, &call->args[0].tensors[i]->shape));
    return RN_OK;
}

rn_status rn_infer_broadcast(const rn_call *call, rn_shape *out) {
    *out = (rn_shape){0};
    for (int i = 0; call->op->params[i].name; i++)
        if (call->op->params[i].kind == RN_PARAM_TENSOR && call->args[i].given)
            RN_TRY(rn_shape_broadcast(out, rn_call_shape(call, i)));
    return RN_OK;
}

rn_status rn_infer_listed(const rn_call *call, rn_shape *out) {
    return rn_shape_from_arg(call, 0, out);
}

rn_status rn_infer_each(const rn_call *call, rn_shape *out) {
    for (int i = 0; i < call->args[0].tensor_count; i++)
        out[i] = call->args[0].tensors[i]->shape;
    return RN_OK;
}
