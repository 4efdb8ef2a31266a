/* Reading a shape, and giving the same elements another shape or dtype. */
#include "ops/definitions/elementwise.h"

#define OUT_TYPE \
    { "out_type", RN_PARAM_DTYPE, RN_INDEX_DTYPES, "i32", .alias = "dtype" }

/* At load a size may still be the negative code of an unknown or named dimension. */
static const rn_value *sizes_constant(rn_builder *b, const int64_t *sizes, const rn_type *type) {
    int32_t narrow[RN_MAX_RANK] = {0};
    if (type->dtype == RN_I64) return rn_constant_value(b, RN_I64, &type->shape, sizes);
    for (int64_t i = 0; i < rn_shape_count(&type->shape); i++) {
        if (sizes[i] <= INT32_MAX) narrow[i] = (int32_t)sizes[i];
        else rn_builder_check(b, rn_refuse("%" PRId64 " is past i32; use out_type=i64", sizes[i]));
    }
    return rn_constant_value(b, RN_I32, &type->shape, narrow);
}

static rn_status infer_shape(const rn_call *call, rn_shape *out) {
    *out = (rn_shape){1, {rn_call_shape(call, 0)->rank}};
    return RN_OK;
}

static void lower_shape(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    *out = sizes_constant(b, rn_call_shape(call, 0)->dims, types);
}

const rn_op_def rn_op_shape = {
    .name = "shape",
    .summary = "The size of each axis.",
    .params = RN_PARAMS(RN_SHAPE_OF("input"), OUT_TYPE),
    .infer = infer_shape,
    .lower = lower_shape,
};

static rn_status infer_scalar(const rn_call *call, rn_shape *out) {
    (void)call;
    *out = (rn_shape){0};
    return RN_OK;
}

static void lower_size(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    const rn_shape *shape = rn_call_shape(call, 0);
    int64_t size = 1;
    for (int axis = 0; axis < shape->rank; axis++) size = rn_dim_multiply(size, shape->dims[axis]);
    *out = sizes_constant(b, &size, types);
}

const rn_op_def rn_op_size = {
    .name = "size",
    .summary = "The number of elements.",
    .params = RN_PARAMS(RN_SHAPE_OF("input"), OUT_TYPE),
    .infer = infer_scalar,
    .lower = lower_size,
};

static void lower_rank(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    *out = rn_integer(b, types->dtype, rn_call_shape(call, 0)->rank);
}

const rn_op_def rn_op_rank = {
    .name = "rank",
    .summary = "The number of axes.",
    .params = RN_PARAMS(RN_SHAPE_OF("input"), OUT_TYPE),
    .infer = infer_scalar,
    .lower = lower_rank,
};

static rn_dtype dtype_of_sizes(const rn_call *call, int index) {
    (void)index;
    for (int param = 0; param < 2; param++)
        if (call->args[param].tensor_count && rn_call_tensor(call, param)->dtype == RN_I64)
            return RN_I64;
    return RN_I32;
}

static rn_status broadcast_sizes(const rn_call *call, rn_shape *out) {
    rn_shape other;
    RN_TRY(rn_shape_from_arg(call, 0, out));
    RN_TRY(rn_shape_from_arg(call, 1, &other));
    return rn_shape_broadcast(out, &other);
}

static rn_status infer_broadcast_shape(const rn_call *call, rn_shape *out) {
    RN_TRY(broadcast_sizes(call, out));
    *out = (rn_shape){1, {out->rank}};
    return RN_OK;
}

static void lower_broadcast_shape(rn_builder *b, const rn_call *call, const rn_type *types,
                                  const rn_value **out) {
    rn_shape both;
    if (rn_builder_check(b, broadcast_sizes(call, &both)))
        *out = sizes_constant(b, both.dims, types);
}

const rn_op_def rn_op_broadcast_dynamic_shape = {
    .name = "broadcast_dynamic_shape",
    .summary = "The shape that tensors of two shapes broadcast to; i64 if either is, or else i32.",
    .params = RN_PARAMS(RN_SIZES("shape_x"), RN_SIZES("shape_y")),
    .result_dtype = dtype_of_sizes,
    .infer = infer_broadcast_shape,
    .lower = lower_broadcast_shape,
};

static void lower_alias(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    *out = rn_alias(b, rn_call_tensor(call, 0), &types->shape);
}

RN_ELEMENTWISE_OP(identity, lower_alias, "The same tensor.", RN_PARAMS(RN_ANY_TENSOR("input")),
                  .flags = RN_MOVES_DATA, .grad = rn_grad_same);

static void lower_cast(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    if (call->dtype == types->dtype) *out = rn_call_tensor(call, 0);
    else *out = rn_emit_opcode(b, RN_EW_CAST, call->args[0].tensors, types);
}

RN_ELEMENTWISE_OP(cast, lower_cast,
                  "Converts to a dtype. Integers wrap; a float is rounded toward zero and "
                  "saturates, and NaN becomes 0.",
                  RN_PARAMS({"x", RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE},
                            {"dtype", RN_PARAM_DTYPE, .dtypes = RN_ANY_DTYPE}),
                  .grad = rn_grad_same);

/* A count of elements, as far as it is known. */
typedef struct product {
    int64_t known; /* of the sizes above zero */
    bool has_zero;
    int unknown_count;
    int64_t unknown[RN_MAX_RANK];
} product;

static product product_of(const rn_shape *shape) {
    product p = {.known = 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (dim < 0) p.unknown[p.unknown_count++] = dim;
        else if (dim == 0) p.has_zero = true;
        else p.known = rn_dim_multiply(p.known, dim);
    }
    return p;
}

static void cancel_names(product *a, product *b) {
    for (int i = a->unknown_count - 1; i >= 0; i--) {
        int match = 0;
        while (match < b->unknown_count && b->unknown[match] != a->unknown[i]) match++;
        if (match == b->unknown_count || a->unknown[i] == RN_UNKNOWN) continue;
        a->unknown[i] = a->unknown[--a->unknown_count];
        b->unknown[match] = b->unknown[--b->unknown_count];
    }
}

static bool may_be_equal(const product *a, const product *b) {
    if (a->has_zero) return b->has_zero || b->unknown_count;
    if (b->has_zero) return a->unknown_count;
    if (a->unknown_count) return b->unknown_count || b->known % a->known == 0;
    return b->unknown_count ? a->known % b->known == 0 : a->known == b->known;
}

/* The size that makes `rest` hold as much as `all`. As in TensorFlow zeros cancel, so that an empty
 * batch keeps its other sizes. False if there is none. */
static bool missing_size(const product *all, const product *rest, int64_t *out) {
    *out = RN_UNKNOWN;
    if (all->unknown_count || rest->unknown_count) {
        bool one_name_left = all->unknown_count == 1 && !rest->unknown_count;
        if (one_name_left && all->known == rest->known && all->has_zero == rest->has_zero)
            *out = all->unknown[0];
        return true;
    }
    if (all->has_zero != rest->has_zero) {
        *out = 0;
        return all->has_zero;
    }
    *out = all->known / rest->known;
    return all->known % rest->known == 0;
}

static rn_status refuse_reshape(const rn_call *call) {
    const rn_shape *shape = rn_call_shape(call, 0);
    rn_label wanted = {""};
    for (int i = 0; i < call->args[1].count; i++) {
        if (rn_arg_is_symbolic(&call->args[1], i)) rn_label_append(&wanted, "%s?", i ? ", " : "");
        else rn_label_append(&wanted, "%s%" PRId64, i ? ", " : "", call->args[1].ints[i]);
    }
    rn_label count = rn_label_printf("%" PRId64 " ", rn_shape_count(shape));
    return rn_refuse("the %selements of %s do not fit the shape [%s]",
                     rn_shape_is_known(shape) ? count.text : "", rn_shape_label(shape).text,
                     wanted.text);
}

static rn_status infer_reshape(const rn_call *call, rn_shape *out) {
    enum { COPY_ZEROS = 2 };
    const rn_shape *shape = rn_call_shape(call, 0);
    const rn_arg *sizes = &call->args[1];
    int open_axis = -1;
    bool copies_zeros = call->args[COPY_ZEROS].integer || call->args[COPY_ZEROS].symbols;
    bool has_rank = shape->rank != RN_UNKNOWN && !call->args[COPY_ZEROS].symbols;
    *out = (rn_shape){.rank = sizes->count == RN_UNKNOWN ? RN_UNKNOWN : 0};
    for (int i = 0; i < sizes->count; i++) {
        int64_t dim = 1;
        if (rn_arg_is_symbolic(sizes, i) || sizes->ints[i] != -1)
            RN_TRY(rn_check_dim(call, 1, i, &dim));
        else if (open_axis >= 0) return rn_refuse("only one size may be -1");
        else open_axis = i;
        if (dim == 0 && copies_zeros) {
            if (has_rank && i >= shape->rank)
                return rn_refuse("there is no axis %d for a 0 to copy", i);
            dim = has_rank ? shape->dims[i] : RN_UNKNOWN;
        }
        RN_TRY(rn_shape_append(out, dim));
    }
    if (!has_rank && open_axis >= 0) out->dims[open_axis] = RN_UNKNOWN;
    if (!has_rank || out->rank == RN_UNKNOWN) return RN_OK;
    product have = product_of(shape), want = product_of(out);
    cancel_names(&have, &want);
    bool fits = open_axis < 0 ? may_be_equal(&have, &want)
                              : missing_size(&have, &want, &out->dims[open_axis]);
    return fits ? RN_OK : refuse_reshape(call);
}

const rn_op_def rn_op_reshape = {
    .name = "reshape",
    .summary = "The same elements in another shape. One size may be -1, for whatever is left. "
               "With copy_zeros, a 0 stands for the size that the axis has.",
    .params = RN_PARAMS(RN_ANY_TENSOR("tensor"), RN_SIZES("shape"), RN_OPTION("copy_zeros")),
    .flags = RN_MOVES_DATA | RN_ALWAYS_INFERS,
    .infer = infer_reshape,
    .lower = lower_alias,
    .grad = rn_grad_reshaped,
};

static rn_status infer_squeeze(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, 0);
    bool listed = call->args[1].count > 0;
    unsigned axes = 0;
    if (listed) RN_TRY(rn_check_axes(&call->args[1], shape->rank, &axes));
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (!listed && dim == 1) axes |= 1U << axis;
        if (rn_has_axis(axes, axis) && dim >= 0 && dim != 1)
            return rn_refuse("axis %d has size %" PRId64 ", not 1", axis, dim);
    }
    bool rank_is_known = listed || rn_shape_is_known(shape);
    *out = rank_is_known ? rn_shape_reduce(shape, axes, false) : (rn_shape){.rank = RN_UNKNOWN};
    return RN_OK;
}

const rn_op_def rn_op_squeeze = {
    .name = "squeeze",
    .summary = "Drops the listed axes, which must have size 1; or else all of that size.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), {"axis", RN_PARAM_INTS, .fallback = "none"}),
    .flags = RN_MOVES_DATA,
    .infer = infer_squeeze,
    .lower = lower_alias,
    .grad = rn_grad_reshaped,
};

static rn_status infer_expand_dims(const rn_call *call, rn_shape *out) {
    unsigned axes;
    *out = *rn_call_shape(call, 0);
    for (int i = 0; i < call->args[1].count; i++) RN_TRY(rn_shape_append(out, 1));
    RN_TRY(rn_check_axes(&call->args[1], out->rank, &axes));
    for (int axis = 0, kept = 0; axis < out->rank; axis++)
        out->dims[axis] = rn_has_axis(axes, axis) ? 1 : rn_call_shape(call, 0)->dims[kept++];
    return RN_OK;
}

const rn_op_def rn_op_expand_dims = {
    .name = "expand_dims",
    .summary = "Adds an axis of size 1 at each listed place of the result.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), {"axis", .kind = RN_PARAM_INTS}),
    .flags = RN_MOVES_DATA,
    .infer = infer_expand_dims,
    .lower = lower_alias,
    .grad = rn_grad_reshaped,
};
