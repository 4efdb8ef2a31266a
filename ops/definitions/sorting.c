/* Sorting, by the top-k kernel, and searching in what is sorted, by bisection. */
#include "ops/emit.h"
#include "ops/gradient.h"

/* ---- Sorting ---- */

enum { VALUES, AXIS, DIRECTION };
enum { ASCENDING, DESCENDING };

/* top_k gives a stable descending order. Reversing both its input and its result gives a stable
 * ascending one, in which NaN comes last. */
static void lower_sort(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, VALUES);
    int axis = rn_axis_of(call->args[AXIS].integer, x->shape.rank);
    int64_t length = types->shape.dims[axis];
    bool ascends = call->args[DIRECTION].integer == ASCENDING;
    bool gives_indices = call->op == &rn_op_argsort;
    if (ascends)
        x = RN_CALL(b, reverse, RN_VAL(x), RN_INT(axis));
    rn_results top = rn_apply(b, &rn_op_top_k,
                              RN_TERMS(RN_VAL(x), RN_INT(length), RN_NONE, RN_NONE, RN_INT(axis)));
    if (!top.values)
        return;
    *out = top.values[gives_indices];
    if (ascends)
        *out = RN_CALL(b, reverse, RN_VAL(*out), RN_INT(axis));
    if (ascends && gives_indices)
        *out = RN_CALL(b, subtract, RN_INT(length - 1), RN_VAL(*out));
}

static const rn_value *grad_sort(rn_builder *b, const rn_grad *g) {
    rn_arguments arguments = rn_arguments_of(g->call);
    const rn_value *order = rn_apply_to(b, &rn_op_argsort, &arguments);
    return RN_CALL_ADJOINT(b, gather_elements, arguments.terms[VALUES], RN_VAL(order),
                           arguments.terms[AXIS], RN_VAL(g->dy[0]));
}

#define SORT_PARAMS                                                                  \
    {.name = "values", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "x"}, \
        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "-1"}, {             \
        .name = "direction", .kind = RN_PARAM_CHOICE, .default_value = "ASCENDING",  \
        .choices = "ASCENDING|DESCENDING"                                            \
    }

const rn_op_def rn_op_sort = {
    .name = "sort",
    .summary =
        "Sorts along an axis, in \"ASCENDING\" or \"DESCENDING\" order. NaN counts as larger "
        "than any number.",
    .params = RN_PARAMS(SORT_PARAMS),
    .infer = rn_infer_along_axes,
    .lower = lower_sort,
    .grad = grad_sort,
};

const rn_op_def rn_op_argsort = {
    .name = "argsort",
    .summary = "The i32 indices that sort along an axis. Equal elements always keep their order.",
    .params = RN_PARAMS(SORT_PARAMS, RN_OPTION("stable")),
    .result_dtype = rn_gives_i32,
    .infer = rn_infer_along_axes,
    .lower = lower_sort,
};

/* ---- Searching ---- */

enum { SEQUENCE, SOUGHT, SIDE, OUT_TYPE };
enum { LEFT, RIGHT };

/* Bisection takes a gather and a map for each of its steps, so a sequence of up to this length,
 * such as the bounds of a few buckets, is instead compared with every value in one pass. */
enum { MOST_COMPARED = 16 };

static rn_status infer_search(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, SEQUENCE, 1, RN_MAX_RANK));
    rn_shape rows = *rn_call_shape(call, SEQUENCE);
    *out = *rn_call_shape(call, SOUGHT);
    if (rows.dims[rows.rank - 1] > INT32_MAX && call->args[OUT_TYPE].integer == RN_I32)
        return rn_refuse("the sequence is too long for i32; ask for i64");
    rows.dims[rows.rank - 1] = RN_UNKNOWN;
    if (rows.rank > 1 && rn_shape_merge(out, &rows))
        return rn_refuse("the sequences and the values may differ only in their last axis");
    return RN_OK;
}

/* Whether an element of the sequence comes before the value's place. */
static const rn_value *comes_before(rn_builder *b, const rn_call *call, const rn_value *element,
                                    const rn_value *value) {
    if (call->args[SIDE].integer == LEFT)
        return RN_BINARY(b, less, element, value);
    return RN_UNARY(b, logical_not, RN_BINARY(b, less, value, element));
}

static const rn_value *count_before(rn_builder *b, const rn_call *call, const rn_value *sequences,
                                    const rn_value *values, rn_dtype dtype) {
    const rn_value *is_before =
        comes_before(b, call, RN_CALL(b, expand_dims, RN_VAL(sequences), RN_INT(1)),
                     RN_CALL(b, expand_dims, RN_VAL(values), RN_INT(2)));
    return RN_CALL(b, reduce_sum, RN_VAL(rn_cast(b, is_before, dtype)), RN_INT(2));
}

/* Each place lies from `low` to `low + left`. Every value halves `left` alike, so the steps depend
 * only on the length, and all values take them together. */
static const rn_value *bisect(rn_builder *b, const rn_call *call, const rn_value *sequences,
                              const rn_value *values, rn_dtype dtype) {
    const rn_value *low = rn_emit_fill(b, &(rn_type){dtype, values->shape}, 0);
    for (int64_t left = sequences->shape.dims[1]; left > 0; left /= 2) {
        const rn_value *middle = rn_add(b, low, rn_integer(b, dtype, left / 2));
        const rn_value *element =
            RN_CALL(b, gather, RN_VAL(sequences), RN_VAL(middle), RN_INT(1), RN_INT(1));
        low = rn_select(b, comes_before(b, call, element, values),
                        rn_add(b, low, rn_integer(b, dtype, left - left / 2)), low);
    }
    return low;
}

static void lower_search(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    const rn_shape *shape = rn_call_shape(call, SEQUENCE);
    int64_t rows = rn_shape_product(shape, 0, shape->rank - 1),
            length = shape->dims[shape->rank - 1];
    int64_t count = rn_shape_count(&types->shape) / rows;
    const rn_value *sequences =
        rn_alias(b, rn_call_tensor(call, SEQUENCE), &(rn_shape){2, {rows, length}});
    const rn_value *values =
        rn_alias(b, rn_call_tensor(call, SOUGHT), &(rn_shape){2, {rows, count}});
    if (b->status)
        return;
    bool compares = length <= MOST_COMPARED;
    *out = rn_alias(b, (compares ? count_before : bisect)(b, call, sequences, values, types->dtype),
                    &types->shape);
}

const rn_op_def rn_op_searchsorted = {
    .name = "searchsorted",
    .summary = "Where each value would go in an ascending sequence: before its equals, or with "
               "\"right\" after them. One vector serves values of any shape; otherwise each row of "
               "values has its own.",
    .params = RN_PARAMS(
        {.name = "sorted_sequence", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS},
        {.name = "values", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS},
        {.name = "side", .kind = RN_PARAM_CHOICE, .default_value = "left", .choices = "left|right"},
        {.name = "out_type",
         .kind = RN_PARAM_DTYPE,
         .dtypes = RN_INDEX_DTYPES,
         .default_value = "i32"}),
    .infer = infer_search,
    .lower = lower_search,
};
