/* Ops that give the same elements another shape. */
#include "ops/emit.h"
#include "ops/gradient.h"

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
        if (dim < 0)
            p.unknown[p.unknown_count++] = dim;
        else if (dim == 0)
            p.has_zero = true;
        else
            p.known = rn_dim_multiply(p.known, dim);
    }
    return p;
}

static void cancel_names(product *a, product *b) {
    for (int i = a->unknown_count - 1; i >= 0; i--) {
        int match = 0;
        while (match < b->unknown_count && b->unknown[match] != a->unknown[i])
            match++;
        if (match == b->unknown_count || a->unknown[i] == RN_UNKNOWN)
            continue;
        a->unknown[i] = a->unknown[--a->unknown_count];
        b->unknown[match] = b->unknown[--b->unknown_count];
    }
}

static bool may_be_equal(const product *a, const product *b) {
    if (a->has_zero)
        return b->has_zero || b->unknown_count;
    if (b->has_zero)
        return a->unknown_count;
    if (a->unknown_count)
        return b->unknown_count || b->known % a->known == 0;
    return b->unknown_count ? a->known % b->known == 0 : a->known == b->known;
}

/* Finds the size that a -1 stands for, so that `rest` times it equals `all`. As in TensorFlow,
 * zeros cancel, so that an empty batch keeps its other sizes. Gives false if no size fits. */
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
        if (rn_arg_is_symbolic(&call->args[1], i))
            rn_label_append(&wanted, "%s?", i ? ", " : "");
        else
            rn_label_append(&wanted, "%s%" PRId64, i ? ", " : "", call->args[1].ints[i]);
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
        else if (open_axis >= 0)
            return rn_refuse("only one size may be -1");
        else
            open_axis = i;
        if (dim == 0 && copies_zeros) {
            if (has_rank && i >= shape->rank)
                return rn_refuse("there is no axis %d for a 0 to copy", i);
            dim = has_rank ? shape->dims[i] : RN_UNKNOWN;
        }
        RN_TRY(rn_shape_append(out, dim));
    }
    if (!has_rank && open_axis >= 0)
        out->dims[open_axis] = RN_UNKNOWN;
    if (!has_rank || out->rank == RN_UNKNOWN)
        return RN_OK;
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
    .lower = rn_lower_alias,
    .grad = rn_grad_reshaped,
};

static rn_status infer_squeeze(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, 0);
    bool listed = call->args[1].count > 0;
    unsigned axes = 0;
    /* As in TensorFlow, an axis may be listed twice. */
    for (int i = 0, axis; i < call->args[1].count; i++) {
        RN_TRY(rn_check_axis(call->args[1].ints[i], shape->rank, &axis));
        axes |= 1U << axis;
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (!listed && dim == 1)
            axes |= 1U << axis;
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
    .params = RN_PARAMS(RN_ANY_TENSOR("input"),
                        {.name = "axis", .kind = RN_PARAM_INTS, .default_value = "none"}),
    .flags = RN_MOVES_DATA,
    .infer = infer_squeeze,
    .lower = rn_lower_alias,
    .grad = rn_grad_reshaped,
};

static rn_status infer_expand_dims(const rn_call *call, rn_shape *out) {
    unsigned axes;
    *out = *rn_call_shape(call, 0);
    for (int i = 0; i < call->args[1].count; i++)
        RN_TRY(rn_shape_append(out, 1));
    RN_TRY(rn_check_axes(&call->args[1], out->rank, &axes));
    for (int axis = 0, kept = 0; axis < out->rank; axis++)
        out->dims[axis] = rn_has_axis(axes, axis) ? 1 : rn_call_shape(call, 0)->dims[kept++];
    return RN_OK;
}

const rn_op_def rn_op_expand_dims = {
    .name = "expand_dims",
    .summary = "Adds an axis of size 1 at each listed place of the result.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), {.name = "axis", .kind = RN_PARAM_INTS}),
    .flags = RN_MOVES_DATA,
    .infer = infer_expand_dims,
    .lower = rn_lower_alias,
    .grad = rn_grad_reshaped,
};
