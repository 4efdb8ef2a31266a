/* Ops that read or write at indices: gathering, and scattering, which is its adjoint. */
#include "ops/definitions/lookup.h"

rn_status rn_lookup_shape(const rn_lookup *l, rn_shape *out) {
    const rn_shape *data = &l->data->shape, *indices = &l->indices->shape;
    *out = (rn_shape){0};
    RN_TRY(rn_shape_extend(out, data, 0, l->axis));
    for (int axis = 0; axis < l->batch_dims; axis++)
        if (!rn_dim_merge(&out->dims[axis], indices->dims[axis]))
            return rn_refuse("batch axis %d has size %" PRId64 ", and %" PRId64 " in the indices",
                             axis, data->dims[axis], indices->dims[axis]);
    RN_TRY(rn_shape_extend(out, indices, l->batch_dims, l->index_rank));
    return rn_shape_extend(out, data, l->axis + l->depth, data->rank);
}

rn_gather_desc rn_lookup_kernel(rn_builder *b, const rn_lookup *l) {
    const rn_shape *shape = &l->data->shape;
    const rn_value *indices = l->indices;
    rn_gather_desc gather = {
        .batch = rn_shape_product(shape, 0, l->batch_dims),
        .outer = rn_shape_product(shape, l->batch_dims, l->axis),
        .count = rn_shape_product(&indices->shape, l->batch_dims, l->index_rank),
        .inner = rn_shape_product(shape, l->axis + l->depth, shape->rank),
        .lengths = {1},
        .depth = RN_MAX(l->depth, 1),
        .wrap_negative = l->wrap_negative && rn_dtype_in(indices->dtype, RN_SIGNED)};
    for (int level = 0; level < l->depth; level++) {
        gather.lengths[level] = shape->dims[l->axis + level];
        if (gather.lengths[level] == 0 && !b->status)
            b->status = rn_refuse("every index is out of range: axis %d is empty", l->axis + level);
    }
    return gather;
}

const rn_value *rn_kernel_indices(rn_builder *b, const rn_value *indices) {
    return !indices || rn_dtype_in(indices->dtype, RN_INDEX_DTYPES) ? indices
                                                                    : rn_cast(b, indices, RN_I64);
}

/* An index of depth 0 selects all of the data. It becomes index 0 of an added axis of size 1. */
const rn_value *rn_lookup_indices(rn_builder *b, const rn_lookup *l) {
    if (l->depth == 0) {
        int64_t count = rn_shape_product(&l->indices->shape, 0, l->index_rank);
        return rn_emit_fill(b, &(rn_type){RN_I32, {1, {count}}}, 0);
    }
    const rn_value *indices = rn_kernel_indices(b, l->indices), *coordinates[RN_MAX_RANK];
    if (!indices || !l->is_by_element || l->depth == 1)
        return indices;
    const rn_shape *shape = &indices->shape;
    for (int axis = l->axis; axis < shape->rank; axis++) {
        const rn_value *places =
            axis == l->along ? indices : rn_emit_iota(b, shape->dims[axis], shape->rank - axis);
        places = rn_emit_broadcast(b, rn_cast(b, places, RN_I64), shape);
        coordinates[axis] = rn_alias(b, places, &(rn_shape){1, {rn_shape_count(shape)}});
    }
    return RN_CALL(b, stack, RN_VALS(coordinates + l->axis, l->depth), RN_INT(1));
}

static rn_status check_batch_dims(int64_t batch_dims, int most, rn_lookup *l) {
    int64_t count = batch_dims < 0 ? batch_dims + l->indices->shape.rank : batch_dims;
    if (count < 0 || count > most)
        return rn_refuse("'batch_dims' must be from 0 to %d, not %" PRId64, most, batch_dims);
    l->batch_dims = l->axis = (int)count;
    return RN_OK;
}

static rn_status describe_gather(const rn_call *call, rn_lookup *l) {
    enum { AXIS = 2, BATCH_DIMS, NEGATIVE };
    *l = (rn_lookup){.data = rn_call_tensor(call, 0),
                     .indices = rn_call_tensor(call, 1),
                     .depth = 1,
                     .index_rank = rn_call_shape(call, 1)->rank,
                     .wrap_negative = call->args[NEGATIVE].integer};
    int rank = l->data->shape.rank;
    RN_TRY(rn_check_rank(call, 0, 1, RN_MAX_RANK));
    RN_TRY(check_batch_dims(call->args[BATCH_DIMS].integer, RN_MIN(l->index_rank, rank - 1), l));
    if (call->args[AXIS].given)
        RN_TRY(rn_check_axis(call->args[AXIS].integer, rank, &l->axis));
    return l->axis < l->batch_dims ? rn_refuse("axis %d is a batch axis", l->axis) : RN_OK;
}

rn_status rn_lookup_slices(const rn_call *call, int64_t batch_dims, bool wrap_negative,
                           rn_lookup *l) {
    *l = (rn_lookup){.data = rn_call_tensor(call, 0),
                     .indices = rn_call_tensor(call, 1),
                     .index_rank = rn_call_shape(call, 1)->rank - 1,
                     .wrap_negative = wrap_negative};
    int rank = l->data->shape.rank;
    RN_TRY(rn_check_rank(call, 0, 1, RN_MAX_RANK));
    RN_TRY(rn_check_rank(call, 1, 1, RN_MAX_RANK));
    RN_TRY(check_batch_dims(batch_dims, RN_MIN(l->index_rank, rank - 1), l));
    int64_t depth = l->indices->shape.dims[l->index_rank];
    if (depth > rank - l->axis)
        return rn_refuse("the last axis of the indices must have a size from 0 to %d, not %" PRId64,
                         rank - l->axis, depth);
    l->depth = depth < 0 ? RN_UNKNOWN : (int)depth;
    return RN_OK;
}

static rn_status describe_gather_nd(const rn_call *call, rn_lookup *l) {
    enum { BATCH_DIMS = 2, NEGATIVE };
    return rn_lookup_slices(call, call->args[BATCH_DIMS].integer, call->args[NEGATIVE].integer, l);
}

/* Leading axes of equal size in the data and the indices are batch axes, and need no
 * coordinates. */
rn_status rn_lookup_elements(const rn_call *call, int64_t along, rn_lookup *l) {
    const rn_shape *data = rn_call_shape(call, 0), *indices = rn_call_shape(call, 1);
    *l = (rn_lookup){.data = rn_call_tensor(call, 0),
                     .indices = rn_call_tensor(call, 1),
                     .index_rank = data->rank,
                     .wrap_negative = true,
                     .is_by_element = true};
    RN_TRY(rn_check_rank(call, 1, data->rank, data->rank));
    RN_TRY(rn_check_axis(along, data->rank, &l->along));
    for (int axis = 0; axis < data->rank; axis++)
        if (axis != l->along && data->dims[axis] >= 0 && indices->dims[axis] > data->dims[axis])
            return rn_refuse("axis %d has size %" PRId64 ", and %" PRId64 " in the indices", axis,
                             data->dims[axis], indices->dims[axis]);
    while (l->axis < l->along && data->dims[l->axis] == indices->dims[l->axis])
        l->axis++;
    l->batch_dims = l->axis;
    l->depth = data->rank - l->axis;
    return RN_OK;
}

static rn_status describe_elements(const rn_call *call, rn_lookup *l) {
    enum { AXIS = 2 };
    return rn_lookup_elements(call, call->args[AXIS].integer, l);
}

static rn_status describe_masked(const rn_call *call, rn_lookup *l) {
    enum { MASK = 2, AXIS };
    const rn_shape *mask = rn_call_shape(call, MASK), *shape = rn_call_shape(call, 0);
    *l = (rn_lookup){.data = rn_call_tensor(call, 0),
                     .indices = rn_call_tensor(call, 1),
                     .depth = mask->rank,
                     .index_rank = 1};
    RN_TRY(rn_check_axis(call->args[AXIS].integer, shape->rank, &l->axis));
    bool fits = l->axis + mask->rank <= shape->rank;
    for (int axis = 0; fits && axis < mask->rank; axis++)
        fits = rn_dim_merge(&(int64_t){mask->dims[axis]}, shape->dims[l->axis + axis]);
    if (fits)
        return RN_OK;
    return rn_refuse("a mask of shape %s does not match %s from axis %d on",
                     rn_shape_label(mask).text, rn_shape_label(shape).text, l->axis);
}

enum { GATHER, GATHER_ND, ELEMENTS, MASKED };
static rn_status (*const describers[])(const rn_call *,
                                       rn_lookup *) = {[GATHER] = describe_gather,
                                                       [GATHER_ND] = describe_gather_nd,
                                                       [ELEMENTS] = describe_elements,
                                                       [MASKED] = describe_masked};

static rn_status infer_lookup(const rn_call *call, rn_shape *out) {
    rn_lookup l;
    RN_TRY(describers[call->op->variant](call, &l));
    *out = (rn_shape){.rank = RN_UNKNOWN};
    return l.depth == RN_UNKNOWN ? RN_OK : rn_lookup_shape(&l, out);
}

static void lower_lookup(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    rn_lookup l;
    if (!rn_builder_check(b, describers[call->op->variant](call, &l)))
        return;
    rn_kernel_desc desc = {
        .family = RN_GATHER, .input_count = 2, .gather = rn_lookup_kernel(b, &l)};
    *out = rn_emit_one(b, desc, (const rn_value *[]){l.data, rn_lookup_indices(b, &l)}, types);
}

static const rn_value *scatter(rn_builder *b, const rn_call *call, const rn_value *dy,
                               const rn_type *type) {
    rn_lookup l;
    if (!rn_builder_check(b, describers[call->op->variant](call, &l)))
        return NULL;
    return rn_emit_scatter_add(b, rn_lookup_kernel(b, &l), dy, rn_lookup_indices(b, &l), type);
}

#define BATCHED                                                         \
    {.name = "batch_dims", .kind = RN_PARAM_INT, .default_value = "0"}, \
        RN_OPTION("negative_indices")
#define GATHER_PARAMS \
    RN_INDICES("indices"), {.name = "axis", .kind = RN_PARAM_INT, .default_value = "none"}, BATCHED
#define GATHER_ND_PARAMS RN_INDICES("indices"), BATCHED
#define MASKED_PARAMS                            \
    RN_INDICES("indices"),                       \
        {.name = "mask",                         \
         .kind = RN_PARAM_TENSOR,                \
         .dtypes = RN_BOOLS,                     \
         .flags = RN_OWN_DTYPE | RN_SHAPE_ONLY}, \
    {                                            \
        .name = "axis", .kind = RN_PARAM_INT     \
    }

const rn_op_def rn_op_gather = {
    .name = "gather",
    .summary = "The slices at the indices along an axis, by default the first after the batch "
               "axes. With negative_indices, -1 is the last.",
    .params = RN_PARAMS(RN_ANY_TENSOR("params"), GATHER_PARAMS),
    .flags = RN_MOVES_DATA,
    .variant = GATHER,
    .infer = infer_lookup,
    .lower = lower_lookup,
    RN_LINEAR(gather, scatter, GATHER_PARAMS),
};

const rn_op_def rn_op_gather_nd = {
    .name = "gather_nd",
    .summary = "The slices at the coordinates that lie along the last axis of the indices.",
    .params = RN_PARAMS(RN_ANY_TENSOR("params"), GATHER_ND_PARAMS),
    .flags = RN_MOVES_DATA,
    .variant = GATHER_ND,
    .infer = infer_lookup,
    .lower = lower_lookup,
    RN_LINEAR(gather_nd, scatter, GATHER_ND_PARAMS),
};

#define ELEMENT_PARAMS                                             \
    RN_INDICES("indices"), {                                       \
        .name = "axis", .kind = RN_PARAM_INT, .default_value = "0" \
    }

const rn_op_def rn_op_gather_elements = {
    .name = "gather_elements",
    .summary = "For each index, the element at its own coordinates but with the index in place of "
               "that along the axis. -1 is the last.",
    .params = RN_PARAMS(RN_ANY_TENSOR("params"), ELEMENT_PARAMS),
    .flags = RN_MOVES_DATA,
    .variant = ELEMENTS,
    .infer = infer_lookup,
    .lower = lower_lookup,
    RN_LINEAR(gather_elements, scatter, ELEMENT_PARAMS),
};

/* The mask is a parameter only so that its shape is checked. */
const rn_op_def rn_op_take_masked = {
    .name = "boolean_mask",
    .params = RN_PARAMS(RN_ANY_TENSOR("tensor"), MASKED_PARAMS),
    .flags = RN_INTERNAL_OP,
    .variant = MASKED,
    .infer = infer_lookup,
    .lower = lower_lookup,
    RN_LINEAR(take_masked, scatter, MASKED_PARAMS),
};

static void build_embedding_lookup(rn_builder *b, const rn_call *call, const rn_value **out) {
    *out = RN_CALL(b, gather, rn_arg_term(call, 0), rn_arg_term(call, 1));
}

const rn_op_def rn_op_embedding_lookup = {
    .name = "embedding_lookup",
    .summary = "The row of params for each id.",
    .params = RN_PARAMS(RN_ANY_TENSOR("params"), RN_INDICES("ids")),
    .build = build_embedding_lookup,
};

static void build_scatter_nd(rn_builder *b, const rn_call *call, const rn_value **out) {
    const rn_value *like = RN_CALL(b, zeros, rn_arg_term(call, 2), RN_TYPE(call->dtype));
    *out = RN_CALL_ADJOINT(b, gather_nd, RN_VAL(like), rn_arg_term(call, 0), RN_NONE, RN_NONE,
                           rn_arg_term(call, 1));
}

const rn_op_def rn_op_scatter_nd = {
    .name = "scatter_nd",
    .summary = "Zeros of that shape, to which the updates are added where gather_nd would read.",
    .params = RN_PARAMS(RN_INDICES("indices"),
                        {.name = "updates", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS},
                        RN_SIZES("shape")),
    .build = build_scatter_nd,
};
