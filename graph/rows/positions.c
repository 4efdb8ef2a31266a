/* Values that hold positions of rows, such as range(n) and the coordinates that a mask selects.
 *
 * A lookup along the rows mixes them, unless each row looks up itself. So the analysis follows
 * positions from where they are made to where they are used, as in
 * gather_nd(x, stack([range(n), labels], axis=1)) and boolean_mask(x, mask). PyTorch exports such a
 * lookup as gather(reshape(x, [-1]), range(n) * width + columns), which interval arithmetic shows
 * to stay within each row. */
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

static void set_bounds(rn_row_fact *fact, int64_t least, int64_t most) {
    fact->is_bounded = true;
    fact->least = least;
    fact->most = most;
}

/* A mask is taken to select a prime number of elements too. */
static bool makes_positions(rn_row_visit *v, rn_row_fact *result) {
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
        set_bounds(result, 0, first->places - 1);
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
    set_bounds(result, 0, 0);
    return true;
}

/* Whether the op's second argument indexes the first axis of its first, each row within itself. */
static bool indexes_own_rows(const rn_row_visit *v, bool by_coordinates) {
    const rn_row_fact *data = rn_row_argument(v, 0), *indices = rn_row_argument(v, 1);
    const rn_shape *shape = &indices->value.shape;
    if (!leads_with_rows(v->a, data) || data->span || indices->span != data->value.shape.dims[0])
        return false;
    bool has_columns = by_coordinates && shape->dims[shape->rank - 1] > 1;
    return indices->in_first_column == has_columns && indices->least >= 0 &&
           indices->most < data->places;
}

static bool looks_up_own_rows(const rn_row_visit *v) {
    const rn_op_def *op = v->call.op;
    if (op != &rn_op_gather && op != &rn_op_gather_nd && op != &rn_op_take_masked)
        return false;
    bool has_other_axes =
        v->call.args[2].integer || (op != &rn_op_gather_nd && v->call.args[3].integer);
    return !has_other_axes && indexes_own_rows(v, op != &rn_op_gather);
}

static bool updates_own_rows(const rn_row_visit *v) {
    if (v->call.op->lower != rn_op_tensor_scatter_nd_update.lower ||
        v->call.op == &rn_op_scatter_elements)
        return false;
    const rn_row_fact *indices = rn_row_argument(v, 1), *updates = rn_row_argument(v, 2);
    return indexes_own_rows(v, true) && updates->kind == RN_ROWS_APART && !updates->span &&
           updates->axis == indices->axis && updates->places == indices->places;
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

/* Bounds are kept small enough that their sums and products cannot overflow. */
static bool find_bounds(rn_row_fact *fact) {
    const rn_value *value = &fact->value;
    if (value->data && !fact->counts && !fact->is_sample) {
        set_bounds(fact, INT64_MAX, INT64_MIN);
        for (int64_t i = 0, count = rn_shape_count(&value->shape); i < count; i++) {
            int64_t number = rn_scalar_load(value->dtype, value->data, i).i;
            set_bounds(fact, RN_MIN(fact->least, number), RN_MAX(fact->most, number));
        }
    }
    return fact->is_bounded && fact->least > INT32_MIN && fact->least <= fact->most &&
           fact->most < INT32_MAX && fact->span < INT32_MAX;
}

static bool computes_positions(const rn_row_visit *v, rn_row_fact *result) {
    if (v->call.op != &rn_op_add && v->call.op != &rn_op_multiply)
        return false;
    int which = !rn_row_argument(v, 0)->span;
    rn_row_fact positions = *rn_row_argument(v, which), other = *rn_row_argument(v, 1 - which);
    if (positions.in_first_column || other.span || !find_bounds(&positions) || !find_bounds(&other))
        return false;
    if (v->call.op == &rn_op_add) {
        result->span = positions.span;
        set_bounds(result, positions.least + other.least, positions.most + other.most);
        return true;
    }
    if (other.least != other.most || other.least < 1)
        return false;
    result->span = positions.span * other.least;
    set_bounds(result, positions.least * other.least, positions.most * other.least);
    return true;
}

static bool keeps_numbers(const rn_row_visit *v, const rn_row_fact *result) {
    const rn_op_def *op = v->call.op;
    if (op == &rn_op_cast || op == &rn_op_identity)
        return rn_dtype_in(result->value.dtype, RN_INDEX_DTYPES);
    bool only_moves = op->lower == rn_lower_alias || op == &rn_op_broadcast_to ||
                      op == &rn_op_tile || op == &rn_op_transpose || op == &rn_op_strided_slice;
    return only_moves && !rn_row_argument(v, 0)->in_first_column;
}

/* Positions differ in a smaller batch, so nothing may read them but a lookup in the same rows. */
void rn_rows_follow_positions(rn_row_visit *v, rn_row_fact *result) {
    const rn_op_def *op = v->call.op;
    const rn_row_fact *first = rn_row_argument(v, 0);
    const rn_shape *shape = &result->value.shape;
    result->span = 0;
    result->in_first_column = result->is_bounded = false;
    bool joins = first->span && joins_first_column(v, result);
    if (v->tracer.sees_rows && makes_positions(v, result)) {
        v->has_counted_size = v->tracer.reads_count = false;
    } else if (first->is_bounded && (joins || keeps_numbers(v, result))) {
        set_bounds(result, first->least, first->most);
        result->span = first->span;
        result->in_first_column = joins ? shape->dims[shape->rank - 1] > 1 : first->in_first_column;
    } else if (!v->reads_positions) {
        const rn_shape *along = &first->value.shape;
        if (op == &rn_op_argmax || op == &rn_op_argmin)
            set_bounds(result, 0,
                       along->dims[rn_axis_of(v->call.args[1].integer, along->rank)] - 1);
    } else if (looks_up_own_rows(v)) {
        put_rows(result, rn_row_argument(v, 1)->axis, rn_row_argument(v, 1)->places);
    } else if (updates_own_rows(v)) {
        put_rows(result, 0, first->places);
    } else if (!computes_positions(v, result)) {
        result->kind = RN_ROWS_MIXED;
    }
}
