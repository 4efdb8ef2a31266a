/* Ops that pick elements by a condition. */
#include "ops/definitions/elementwise.h"

#define CONDITION(keyword, set) \
    { .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = (set), .flags = RN_OWN_DTYPE }

static const rn_value *grad_select(rn_builder *b, const rn_grad *g) {
    const rn_value *condition = rn_call_tensor(g->call, 0), *dy = g->dy[0];
    const rn_value *zero = rn_like(b, dy, 0);
    return rn_unbroadcast(b, g,
                          g->param == 1 ? rn_select(b, condition, dy, zero)
                                        : rn_select(b, condition, zero, dy));
}

const rn_op_def rn_op_select = {
    .name = "where",
    .params = RN_PARAMS(CONDITION("condition", RN_BOOLS),
                        {.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE},
                        {.name = "y", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE}),
    .flags = RN_INTERNAL_OP,
    .variant = RN_EW_SELECT,
    .infer = rn_infer_broadcast,
    .lower = rn_lower_opcode,
    .grad = grad_select,
};

/* Gives the coordinates in out[0], and how many elements are true in out[1]. */
static void emit_compact(rn_builder *b, const rn_call *call, int64_t rows, const rn_value **out) {
    const rn_value *truths = rn_cast(b, rn_call_tensor(call, 0), RN_BOOL);
    rn_kernel_desc desc = {.family = RN_COMPACT,
                           .input_count = 1,
                           .output_count = 2,
                           .compact = *rn_call_shape(call, 0)};
    const rn_type types[] = {{RN_I64, {2, {rows, desc.compact.rank}}}, {.dtype = RN_I64}};
    if (rn_shape_count(&desc.compact))
        rn_emit(b, &desc, &truths, types, out);
    else
        for (int i = 0; i < 2; i++)
            out[i] = rn_emit_fill(b, &types[i], 0);
}

static rn_status infer_count_true(const rn_call *call, rn_shape *out) {
    *out = (rn_shape){0};
    return rn_check_rank(call, 0, 1, RN_MAX_RANK);
}

static void lower_count_true(rn_builder *b, const rn_call *call, const rn_type *types,
                             const rn_value **out) {
    (void)types;
    const rn_value *found[2];
    emit_compact(b, call, 1, found);
    *out = found[1];
}

/* Counts the true elements. Unlike count_nonzero, it needs no temporary of the input's size. */
const rn_op_def rn_op_count_true = {
    .name = "count_true",
    .params = RN_PARAMS({.name = "condition", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE}),
    .flags = RN_INTERNAL_OP,
    .result_dtype = rn_gives_i64,
    .infer = infer_count_true,
    .lower = lower_count_true,
};

static rn_status infer_compact(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, 0, 1, RN_MAX_RANK));
    *out = (rn_shape){2, {0, rn_call_shape(call, 0)->rank}};
    return rn_check_dim(call, 1, 0, &out->dims[0]);
}

static void lower_compact(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    const rn_value *found[2];
    emit_compact(b, call, types->shape.dims[0], found);
    *out = found[0];
}

const rn_op_def rn_op_compact = {
    .name = "compact",
    .params = RN_PARAMS({.name = "condition", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE},
                        {.name = "count", .kind = RN_PARAM_INT, .flags = RN_MAY_BE_SYMBOLIC}),
    .flags = RN_INTERNAL_OP,
    .result_dtype = rn_gives_i64,
    .infer = infer_compact,
    .lower = lower_compact,
};

/* The true elements are counted first, so that the result takes only the memory that it needs. */
static const rn_value *true_coordinates(rn_builder *b, const rn_value *condition) {
    return RN_BINARY(b, compact, condition, RN_UNARY(b, count_true, condition));
}

static void build_where(rn_builder *b, const rn_call *call, const rn_value **out) {
    const rn_value *condition = rn_call_tensor(call, 0);
    const rn_value *x = rn_call_tensor(call, 1), *y = rn_call_tensor(call, 2);
    if (x && y)
        *out = rn_select(b, condition, x, y);
    else if (x || y)
        rn_builder_check(b, rn_refuse("give both 'x' and 'y', or neither"));
    else
        *out = true_coordinates(b, condition);
}

const rn_op_def rn_op_where = {
    .name = "where",
    .summary = "x where the condition is true, and y elsewhere. With no x and y, the i64 "
               "coordinates of the true or nonzero elements, a row for each.",
    .params = RN_PARAMS(
        CONDITION("condition", RN_ANY_DTYPE),
        {.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE, .default_value = "none"},
        {.name = "y", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE, .default_value = "none"}),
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
                        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "0"}),
    .build = build_boolean_mask,
};
