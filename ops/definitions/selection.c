/* Ops that pick elements by a condition or by their size, and one_hot. */
#include "ops/definitions/elementwise.h"

#define CONDITION(name, set) \
    { name, RN_PARAM_TENSOR, (set), .flags = RN_OWN_DTYPE }

/* ---- By a condition ---- */

static const rn_value *grad_select(rn_builder *b, const rn_grad *g) {
    const rn_value *condition = rn_call_tensor(g->call, 0), *dy = g->dy[0];
    const rn_value *zero = rn_like(b, dy, 0);
    return rn_unbroadcast(b, g,
                          g->param == 1 ? rn_select(b, condition, dy, zero)
                                        : rn_select(b, condition, zero, dy));
}

const rn_op_def rn_op_select = {
    .name = "where",
    .params =
        RN_PARAMS(CONDITION("condition", RN_BOOLS), {"x", RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE},
                  {"y", RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE}),
    .flags = RN_INTERNAL_OP,
    .variant = RN_EW_SELECT,
    .infer = rn_infer_broadcast,
    .lower = rn_lower_opcode,
    .grad = grad_select,
};

static rn_dtype gives_i64(const rn_call *call, int index) {
    (void)call;
    (void)index;
    return RN_I64;
}

static rn_status infer_compact(const rn_call *call, rn_shape *out) {
    const rn_shape *shape = rn_call_shape(call, 0);
    RN_TRY(rn_check_rank(call, 0, 1, RN_MAX_RANK));
    out[0] = (rn_shape){2, {rn_shape_count(shape), shape->rank}};
    out[1] = (rn_shape){0};
    return RN_OK;
}

static void lower_compact(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    const rn_value *truths = rn_cast(b, rn_call_tensor(call, 0), RN_BOOL);
    rn_kernel_desc desc = {RN_COMPACT, 1, 2, .compact = *rn_call_shape(call, 0)};
    if (rn_shape_count(&desc.compact)) rn_emit(b, &desc, &truths, types, out);
    else
        for (int i = 0; i < 2; i++) out[i] = rn_emit_fill(b, &types[i], 0);
}

/* Has room for the coordinates of every element, so that its shape does not depend on the data. */
const rn_op_def rn_op_compact = {
    .name = "compact",
    .params = RN_PARAMS({"condition", RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE}),
    .results = "coordinates, count",
    .flags = RN_INTERNAL_OP,
    .result_dtype = gives_i64,
    .infer = infer_compact,
    .lower = lower_compact,
};

static const rn_value *true_coordinates(rn_builder *b, const rn_value *condition) {
    rn_results found = rn_apply(b, &rn_op_compact, RN_TERMS(RN_VAL(condition)));
    if (!found.values) return NULL;
    return RN_CALL(b, strided_slice, RN_VAL(found.values[0]), RN_INT(0), RN_VAL(found.values[1]));
}

static void build_where(rn_builder *b, const rn_call *call, const rn_value **out) {
    const rn_value *condition = rn_call_tensor(call, 0);
    const rn_value *x = rn_call_tensor(call, 1), *y = rn_call_tensor(call, 2);
    if (x && y) *out = rn_select(b, condition, x, y);
    else if (x || y) rn_builder_check(b, rn_refuse("give both 'x' and 'y', or neither"));
    else *out = true_coordinates(b, condition);
}

const rn_op_def rn_op_where = {
    .name = "where",
    .summary = "x where the condition is true, and y elsewhere. With no x and y, the i64 "
               "coordinates of the true or nonzero elements, a row for each.",
    .params = RN_PARAMS(CONDITION("condition", RN_ANY_DTYPE),
                        {"x", RN_PARAM_TENSOR, RN_ANY_DTYPE, .fallback = "none"},
                        {"y", RN_PARAM_TENSOR, RN_ANY_DTYPE, .fallback = "none"}),
    .build = build_where,
};

static void build_boolean_mask(rn_builder *b, const rn_call *call, const rn_value **out) {
    const rn_value *coordinates = true_coordinates(b, rn_call_tensor(call, 1));
    *out = RN_CALL(b, take_masked, rn_arg_term(call, 0), RN_VAL(coordinates), rn_arg_term(call, 1),
                   rn_arg_term(call, 2));
}

const rn_op_def rn_op_boolean_mask = {
    .name = "boolean_mask",
    .summary = "The slices where the mask is true. The mask's axes, from axis on, become one.",
    .params = RN_PARAMS(RN_ANY_TENSOR("tensor"), CONDITION("mask", RN_BOOLS),
                        {"axis", RN_PARAM_INT, .fallback = "0"}),
    .build = build_boolean_mask,
};

/* ---- By class ---- */

enum { HOT_INDICES, HOT_DEPTH, HOT_ON, HOT_OFF, HOT_AXIS, HOT_DTYPE };

static rn_dtype one_hot_dtype(const rn_call *call, int index) {
    (void)index;
    return call->dtype ? call->dtype : RN_F32;
}

static rn_status infer_one_hot(const rn_call *call, rn_shape *out) {
    int64_t depth;
    int axis;
    *out = *rn_call_shape(call, HOT_INDICES);
    RN_TRY(rn_check_dim(call, HOT_DEPTH, 0, &depth));
    RN_TRY(rn_check_axis(call->args[HOT_AXIS].integer, out->rank + 1, &axis));
    RN_TRY(rn_check_rank(call, HOT_ON, 0, 0));
    RN_TRY(rn_check_rank(call, HOT_OFF, 0, 0));
    return rn_shape_insert(out, axis, depth);
}

static void lower_one_hot(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    int rank = types->shape.rank, axis = rn_axis_of(call->args[HOT_AXIS].integer, rank);
    rn_shape spread = rn_shape_reduce(&types->shape, 1U << axis, true);
    const rn_value *indices = rn_alias(b, rn_call_tensor(call, HOT_INDICES), &spread);
    const rn_value *places = rn_emit_iota(b, types->shape.dims[axis], rank - axis);
    const rn_value *on = rn_call_tensor(call, HOT_ON), *off = rn_call_tensor(call, HOT_OFF);
    *out =
        rn_select(b, RN_BINARY(b, equal, rn_cast(b, indices, RN_I64), places),
                  on ? on : rn_real(b, types->dtype, 1), off ? off : rn_real(b, types->dtype, 0));
}

static const rn_value *grad_one_hot(rn_builder *b, const rn_grad *g) {
    rn_arguments mask = rn_arguments_of(g->call);
    mask.terms[HOT_ON] = RN_FLAG(g->param == HOT_ON);
    mask.terms[HOT_OFF] = RN_FLAG(g->param == HOT_OFF);
    mask.terms[HOT_DTYPE] = RN_TYPE(RN_BOOL);
    return RN_UNARY(b, reduce_sum,
                    rn_only_where(b, rn_apply_to(b, &rn_op_one_hot, &mask), g->dy[0]));
}

const rn_op_def rn_op_one_hot = {
    .name = "one_hot",
    .summary = "Adds an axis of that depth, with on_value (1) at each index and off_value (0) "
               "elsewhere; f32 by default. An index outside the depth turns nothing on.",
    .params = RN_PARAMS(RN_INDICES("indices"), {"depth", RN_PARAM_INT, .flags = RN_MAY_BE_SYMBOLIC},
                        {"on_value", RN_PARAM_TENSOR, RN_ANY_DTYPE, .fallback = "none"},
                        {"off_value", RN_PARAM_TENSOR, RN_ANY_DTYPE, .fallback = "none"},
                        {"axis", RN_PARAM_INT, .fallback = "-1"},
                        {"dtype", RN_PARAM_DTYPE, RN_ANY_DTYPE, "none", .flags = RN_SETS_DTYPE}),
    .result_dtype = one_hot_dtype,
    .infer = infer_one_hot,
    .lower = lower_one_hot,
    .grad = grad_one_hot,
};

/* ---- By size ---- */

enum { TOP_INPUT, TOP_K, TOP_SORTED, TOP_INDEX_TYPE, TOP_AXIS, TOP_LARGEST };

static rn_dtype top_k_dtype(const rn_call *call, int index) {
    return index == 0 ? call->dtype : (rn_dtype)call->args[TOP_INDEX_TYPE].integer;
}

static rn_status infer_top_k(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, TOP_INPUT, 1, RN_MAX_RANK));
    out[0] = *rn_call_shape(call, TOP_INPUT);
    int axis;
    RN_TRY(rn_check_axis(call->args[TOP_AXIS].integer, out[0].rank, &axis));
    int64_t *k = &out[0].dims[axis], length = *k;
    RN_TRY(rn_check_dim(call, TOP_K, 0, k));
    if (length >= 0 && *k > length)
        return rn_refuse("k is %" PRId64 ", and axis %d has size %" PRId64, *k, axis, length);
    if (length > INT32_MAX)
        return rn_fail(RN_LIMIT_EXCEEDED, "axis %d is longer than the limit of %d", axis,
                       INT32_MAX);
    out[1] = out[0];
    return RN_OK;
}

/* Turns the order round if the smallest are wanted. Negating an integer could overflow. */
static const rn_value *ranked(rn_builder *b, const rn_call *call, const rn_value *x) {
    if (call->args[TOP_LARGEST].integer) return x;
    return rn_dtype_in(call->dtype, RN_FLOATS) ? rn_neg(b, x) : RN_UNARY(b, invert, x);
}

static void lower_top_k(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    int last = types->shape.rank - 1, axis = rn_axis_of(call->args[TOP_AXIS].integer, last + 1);
    const rn_value *x =
        rn_emit_swap(b, ranked(b, call, rn_call_tensor(call, TOP_INPUT)), axis, last);
    if (!x) return;
    rn_shape shape = x->shape;
    shape.dims[last] = call->args[TOP_K].integer;
    rn_kernel_desc desc = {
        RN_TOP_K, 1, 2,
        .top_k = {rn_shape_product(&shape, 0, last), x->shape.dims[last], shape.dims[last]}};
    rn_emit(b, &desc, &x, (rn_type[]){{x->dtype, shape}, {RN_I32, shape}}, out);
    out[0] = ranked(b, call, rn_emit_swap(b, out[0], axis, last));
    out[1] = rn_cast(b, rn_emit_swap(b, out[1], axis, last), types[1].dtype);
}

static const rn_value *grad_top_k(rn_builder *b, const rn_grad *g) {
    return RN_CALL_ADJOINT(b, gather_elements, RN_VAL(rn_grad_tensor(g)), RN_VAL(g->y[1]),
                           rn_arg_term(g->call, TOP_AXIS), RN_VAL(g->dy[0]));
}

const rn_op_def rn_op_top_k = {
    .name = "top_k",
    .summary =
        "The k largest or smallest along an axis, always in that order, and their indices. NaN "
        "comes before all numbers, and of equals the earlier comes first.",
    .params = RN_PARAMS({"input", RN_PARAM_TENSOR, RN_NUMBERS, .alias = "x"},
                        {"k", RN_PARAM_INT, .fallback = "1", .flags = RN_MAY_BE_SYMBOLIC},
                        {"sorted", RN_PARAM_FLAG, .fallback = "true"},
                        {"index_type", RN_PARAM_DTYPE, RN_INDEX_DTYPES, .fallback = "i32"},
                        {"axis", RN_PARAM_INT, .fallback = "-1"},
                        {"largest", RN_PARAM_FLAG, .fallback = "true"}),
    .results = "values, indices",
    .result_dtype = top_k_dtype,
    .infer = infer_top_k,
    .lower = lower_top_k,
    .grad = grad_top_k,
};
