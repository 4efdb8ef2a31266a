/* Values that hold positions of rows, such as range(n) and the coordinates that a mask selects.
 *
 * A lookup along the rows mixes them, unless each row looks up itself. So the analysis follows
 * positions from where they are made to where they are used, as in
 * gather_nd(x, stack([range(n), labels], axis=1)) and boolean_mask(x, mask). */
#include "graph/rows/ops.h"
#include "ops/emit.h"
#include "ops/gradient.h"

static bool leads_with_rows(const rn_row_analysis *a, const rn_row_fact *fact) {
    return fact->kind == RN_ROWS_APART && fact->axis == 0 &&
           fact->places * a->prime == fact->value.shape.dims[0];
}

static void put_rows(rn_row_fact *fact, int axis, int64_t places) {
    const rn_shape *shape = &fact->value.shape;
    fact->kind = RN_ROWS_APART;
    fact->stride = places * rn_shape_product(shape, axis + 1, shape->rank);
    fact->value.data = NULL;
    fact->counts = 0;
}

/* A mask is taken to select a prime number of elements too. */
bool rn_rows_make_positions(rn_row_visit *v, rn_row_fact *result) {
    const rn_op_def *op = v->call.op;
    const rn_row_fact *first = rn_row_argument(v, 0);
    if (op == &rn_op_count_true && leads_with_rows(v->a, first)) {
        *result = (rn_row_fact){.value = result->value, .counts = 1};
        result->value.data = &v->a->prime;
        return true;
    }
    if (op == &rn_op_compact && leads_with_rows(v->a, first)) {
        put_rows(result, 0, 1);
        result->span = first->value.shape.dims[0];
        result->in_first_column = first->value.shape.rank > 1;
        v->inherited.is_selected = true;
        return true;
    }
    if (op != &rn_op_range || result->value.shape.dims[0] != v->a->prime)
        return false;
    const rn_value *delta = rn_call_tensor(&v->call, 2);
    if ((v->call.args[1].given && !rn_fact_is_zero(first)) || !rn_is_number(delta, 1))
        return false;
    put_rows(result, 0, 1);
    result->span = v->a->prime;
    return true;
}

static bool looks_up_own_rows(const rn_row_visit *v) {
    const rn_op_def *op = v->call.op;
    bool is_gather = op == &rn_op_gather;
    if (!is_gather && op != &rn_op_gather_nd && op != &rn_op_take_masked)
        return false;
    const rn_row_fact *data = rn_row_argument(v, 0), *indices = rn_row_argument(v, 1);
    const rn_shape *shape = &indices->value.shape;
    bool has_other_axes =
        v->call.args[2].integer || (op != &rn_op_gather_nd && v->call.args[3].integer);
    bool is_one_column = is_gather || shape->dims[shape->rank - 1] == 1;
    return !has_other_axes && leads_with_rows(v->a, data) && !data->span &&
           indices->span == data->value.shape.dims[0] && indices->in_first_column != is_one_column;
}

static bool joins_first_column(const rn_row_visit *v, const rn_row_fact *result) {
    const rn_arg *items = &v->node->call.args[0];
    const rn_shape *shape = &result->value.shape;
    if (v->call.op != &rn_op_stack && v->call.op != &rn_op_concat)
        return false;
    for (int i = 1; i < items->tensor_count; i++)
        if (rn_fact_of(v->a, items->tensors[i])->span)
            return false;
    return rn_axis_of(v->call.args[1].integer, shape->rank) == shape->rank - 1 &&
           rn_shape_count(&rn_row_argument(v, 0)->value.shape) * shape->dims[shape->rank - 1] ==
               rn_shape_count(shape);
}

/* Positions differ in a smaller batch, so nothing may read them but a lookup in the same rows. */
void rn_rows_follow_positions(const rn_row_visit *v, rn_row_fact *result) {
    const rn_op_def *op = v->call.op;
    const rn_row_fact *first = rn_row_argument(v, 0);
    bool only_moves = op->lower == rn_lower_alias || op == &rn_op_broadcast_to ||
                      op == &rn_op_tile || op == &rn_op_transpose || op == &rn_op_strided_slice;
    bool is_kept = (only_moves && !first->in_first_column) || op == &rn_op_identity ||
                   (op == &rn_op_cast && rn_dtype_in(result->value.dtype, RN_INDEX_DTYPES));
    if (looks_up_own_rows(v)) {
        put_rows(result, rn_row_argument(v, 1)->axis, rn_row_argument(v, 1)->places);
    } else if (first->span && (is_kept || joins_first_column(v, result))) {
        result->span = first->span;
        result->in_first_column = first->in_first_column || (!is_kept && result->stride > 1);
    } else {
        result->kind = RN_ROWS_MIXED;
    }
}
