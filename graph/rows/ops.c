/* The row analysis of one op: lowers it with the facts of its arguments, and then settles what its
 * kernels cannot show, such as a size that was computed from the number of rows. */
#include "graph/rows/ops.h"

#include "graph/rows/reductions.h"
#include "ops/call.h"
#include "ops/definitions/reduction.h"

/* Data that is larger decides no shape, and is not kept from one op to the next. */
enum { MOST_KEPT = 4096 };

static bool is_size(const rn_param *param) {
    return param->kind == RN_PARAM_INT || param->kind == RN_PARAM_INTS ||
           param->flags & RN_NEEDS_DATA;
}

/* The shape of a mixed value may depend on the number of rows in any way, but for a scalar's. */
static const rn_value *read_argument(void *context, const rn_value *value, const rn_param *param) {
    rn_row_visit *v = context;
    const rn_row_fact *fact = rn_fact_of(v->a, value);
    bool reads_data = !(param->flags & RN_SHAPE_ONLY);
    if (reads_data || fact->kind != RN_ROWS_MIXED || fact->value.shape.rank || fact->is_effect)
        rn_fact_inherit(&v->inherited, fact);
    v->inherited.feeds |= fact->feeds;
    v->inherited.is_sample |= fact->is_sample;
    v->inherited.is_selected |= fact->is_selected;
    v->tracer.sees_rows |= fact->kind != RN_ROWS_SHARED || fact->counts;
    v->reads_positions |= reads_data && fact->span;
    if (reads_data && fact->counts) {
        v->has_count = true;
        v->has_counted_size |= is_size(param);
        v->tracer.reads_count |= !is_size(param) && !rn_param_is_tensor(param);
    }
    return &fact->value;
}

/* ---- Ops that need not be lowered ---- */

bool rn_fact_is_zero(const rn_row_fact *fact) {
    const rn_value *value = &fact->value;
    if (!value->data || fact->counts || fact->is_sample || rn_fact_failed(fact))
        return false;
    for (int64_t i = 0, count = rn_shape_count(&value->shape); i < count; i++)
        if (rn_scalar_cast(rn_scalar_load(value->dtype, value->data, i), value->dtype, RN_BOOL).i)
            return false;
    return true;
}

/* Under a condition that is known, as a fed `training` is, the side that is not taken may mix. This
 * gives the other side its place. */
static rn_status drop_untaken_side(const rn_row_visit *v, rn_call *call) {
    const rn_row_fact *condition = rn_row_argument(v, 0);
    if (v->a->across_ranks || !condition->value.data || condition->value.shape.rank ||
        condition->counts || condition->is_sample)
        return RN_OK;
    int taken = rn_fact_is_zero(condition) ? 2 : 1;
    rn_arg *args = rn_arena_copy(&v->a->scratch, call->args, 3, sizeof *args);
    if (!args)
        return RN_OUT_OF_MEMORY;
    const rn_row_fact *untaken = rn_row_argument(v, 3 - taken);
    if (untaken->kind != RN_ROWS_MIXED || untaken->is_effect)
        return RN_OK;
    for (int axis = 0; axis < untaken->value.shape.rank; axis++)
        if (rn_is_size_of_rows(v->a, untaken->value.shape.dims[axis]) &&
            !rn_shape_equal(&untaken->value.shape, &rn_row_argument(v, taken)->value.shape))
            return RN_OK;
    args[3 - taken] = args[taken];
    call->args = args;
    return RN_OK;
}

static void pass_first_argument(rn_row_visit *v) {
    rn_row_fact fact = *rn_row_argument(v, 0);
    rn_values dependencies = {0};
    if (v->node->call.op == &rn_op_with_dependencies)
        dependencies = rn_call_values(&v->node->call, 1);
    for (int i = 0; i < dependencies.count; i++)
        if (rn_fact_of(v->a, dependencies.items[i])->is_effect)
            rn_fact_inherit(&fact, rn_fact_of(v->a, dependencies.items[i]));
    v->a->notes[v->node->id].role = fact.counts ? RN_ROLE_COUNTS : RN_ROLE_NONE;
    rn_rows_record(v->a, v->node->results, &fact);
}

/* ---- What the kernels cannot show ---- */

/* Finds the axis of the rows. After a reshape they may lie along none. */
static bool find_axis(const rn_row_analysis *a, rn_row_fact *fact) {
    const rn_shape *shape = &fact->value.shape;
    int found = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (rn_is_size_of_rows(a, shape->dims[axis])) {
            fact->axis = axis;
            found++;
        }
    }
    if (found != 1)
        return !found && fact->kind != RN_ROWS_APART;
    int64_t most = shape->dims[fact->axis] / a->prime;
    int64_t step = rn_shape_product(shape, fact->axis + 1, shape->rank);
    if (!rn_shape_count(shape)) {
        fact->kind = RN_ROWS_APART;
        fact->places = most;
        return true;
    }
    fact->places = fact->stride / step;
    return fact->kind == RN_ROWS_APART && fact->stride % step == 0 && most % fact->places == 0 &&
           most % a->prime;
}

/* A count of rows may size the axis of the rows, and nothing else: x[:, :n] and roll(x, n, 1) read
 * other elements in a smaller batch. So the shape rule is tried with 1 in each count's place. If it
 * then fails, the other arguments force the size. */
static rn_status sizes_only_rows(rn_row_visit *v, const rn_row_fact *result, bool *out) {
    const rn_op_def *op = v->call.op;
    *out = op->lower == rn_lower_alias || op == &rn_op_broadcast_dynamic_shape;
    if (*out || result->kind != RN_ROWS_APART)
        return RN_OK;
    rn_arena *arena = &v->a->scratch;
    rn_arg *args = rn_arena_copy(arena, v->call.args, (size_t)rn_op_param_count(op), sizeof *args);
    rn_shape *shapes = RN_NEW(arena, rn_shape, v->call.result_count);
    for (int p = 0; args && op->params[p].name; p++) {
        if (!args[p].ints || !args[p].tensor_count)
            continue;
        int64_t *ints = rn_arena_copy(arena, args[p].ints, (size_t)args[p].count, sizeof *ints);
        if (!ints)
            return RN_OUT_OF_MEMORY;
        for (int i = 0; i < args[p].count; i++)
            ints[i] = rn_row_argument(v, p)->counts >> i % 64 & 1 ? 1 : ints[i];
        args[p].ints = ints;
        args[p].integer = args[p].count == 1 ? ints[0] : 0;
    }
    if (!args || !shapes)
        return RN_OUT_OF_MEMORY;
    rn_call call = {op, args, v->call.dtype, v->call.result_count};
    *out = op == &rn_op_broadcast_to || op->infer(&call, shapes);
    if (*out || shapes->rank != result->value.shape.rank)
        return RN_OK;
    *out = true;
    for (int axis = 0; axis < shapes->rank; axis++)
        *out &= (shapes->dims[axis] != result->value.shape.dims[axis]) == (axis == result->axis);
    return RN_OK;
}

/* ---- Ops that mix rows in one process, but need not across ranks ---- */

static bool reduces_rows(const rn_row_visit *v) {
    return rn_can_reduce_across_ranks(v->call.op) && !v->reads_positions &&
           rn_row_argument(v, 0)->kind == RN_ROWS_APART &&
           rn_has_axis(rn_reduced_axes(&v->call), rn_row_argument(v, 0)->axis);
}

/* A rank draws for the whole batch, and takes its own rows as one slice. */
static bool can_draw_across_ranks(const rn_row_visit *v, const rn_row_fact *result) {
    return !v->inherited.is_selected &&
           result->places * v->a->prime == result->value.shape.dims[result->axis];
}

static void settle_across_ranks(rn_row_visit *v, rn_row_fact *result) {
    if (reduces_rows(v) || result->kind == RN_ROWS_PARTIAL) {
        v->note.role = reduces_rows(v) ? RN_ROLE_REDUCES : RN_ROLE_SUMS;
        *result =
            (rn_row_fact){.value = {.dtype = result->value.dtype, .shape = result->value.shape}};
        v->tracer.makes_count = v->tracer.reads_count = false;
    }
    if (rn_node_is_random(v->node) && result->kind == RN_ROWS_APART && find_axis(v->a, result)) {
        v->note.role = RN_ROLE_DRAWS;
        result->kind = can_draw_across_ranks(v, result) ? result->kind : RN_ROWS_MIXED;
    }
    if (v->tracer.reads_count && (v->tracer.makes_count || v->has_counted_size))
        result->kind = RN_ROWS_MIXED;
    v->note.reads_count = v->tracer.reads_count;
}

static bool is_update(const rn_op_def *op) {
    return op->params[0].name && op->params[0].flags & RN_UPDATED;
}

/* Batches run one after another. So each would draw anew what all rows should share, and would see
 * the updates of those before it. */
static void settle_in_turn(const rn_row_visit *v, rn_row_fact *result) {
    const rn_op_def *op = v->call.op;
    bool adds_zero = (op == &rn_op_assign_add || op == &rn_op_assign_sub) &&
                     rn_fact_is_zero(rn_row_argument(v, 1));
    if (v->tracer.reads_count || result->kind == RN_ROWS_PARTIAL || (is_update(op) && !adds_zero) ||
        (rn_node_is_random(v->node) && result->kind == RN_ROWS_SHARED))
        result->kind = RN_ROWS_MIXED;
}

static rn_status settle(rn_row_visit *v, rn_row_fact *result) {
    rn_rows_follow_positions(v, result);
    if (is_update(v->call.op)) {
        v->tracer.reads_count |= result->counts != 0;
        result->value.data = NULL;
        result->counts = 0;
    }
    if (v->a->across_ranks)
        settle_across_ranks(v, result);
    else
        settle_in_turn(v, result);
    bool is_sound =
        result->kind < RN_ROWS_MIXED && (!v->tracer.sees_rows || find_axis(v->a, result));
    if (is_sound && v->has_counted_size)
        RN_TRY(sizes_only_rows(v, result, &is_sound));
    if (!is_sound)
        result->kind = RN_ROWS_MIXED;
    if (result->value.data && (result->counts || v->has_count))
        v->note.role = RN_ROLE_COUNTS;
    return RN_OK;
}

/* ---- One visit ---- */

static bool keeps_size_of_feeds(const rn_row_analysis *a, const rn_row_fact *fact) {
    return fact->kind >= RN_ROWS_LOST || rn_may_hide_rows(a, fact);
}

/* Such numbers are places in the whole of the data, and mean nothing in a batch of it. */
static bool picks_rows_by_feed(const rn_row_visit *v) {
    if (v->call.op->lower != rn_op_gather.lower || rn_row_argument(v, 0)->kind != RN_ROWS_APART)
        return false;
    const rn_port *indices = rn_port_of(rn_call_tensor(&v->node->call, 1));
    for (const rn_op_def *op; !v->a->is_fed[indices->id] && (op = indices->node->call.op) &&
                              (op->flags & RN_MOVES_DATA || op == &rn_op_cast);)
        indices = rn_port_of(rn_call_tensor(&indices->node->call, 0));
    return v->a->is_fed[indices->id];
}

/* A whole feed that is read by row, as in labels[:n], clashes although any size would run. */
static void fail(const rn_row_visit *v, rn_row_fact *result) {
    rn_row_fact failure = {
        .kind = RN_ROWS_MIXED, .cause = v->node, .is_lookup = picks_rows_by_feed(v)};
    if (failure.is_lookup || (v->inherited.feeds && (v->reads_positions || v->has_counted_size)))
        failure.kind = RN_ROWS_CONFLICT;
    rn_fact_inherit(result, &failure);
}

static rn_status record(rn_row_visit *v, int index, rn_row_fact result) {
    const rn_port *port = &v->node->results[index];
    bool fails_here = rn_fact_failed(&result);
    result.kind = fails_here ? RN_ROWS_SHARED : result.kind;
    result.is_effect = false;
    rn_fact_inherit(&result, &v->inherited);
    if (fails_here)
        fail(v, &result);
    result.is_effect |= is_update(v->node->call.op) && rn_fact_failed(&result);
    result.is_sample = v->inherited.is_sample;
    result.is_selected =
        v->inherited.is_selected && (result.kind == RN_ROWS_APART || result.counts);
    result.feeds = keeps_size_of_feeds(v->a, &result) ? v->inherited.feeds : 0;
    rn_value *value = &result.value;
    if (value->data && rn_shape_count(&value->shape) > MOST_KEPT) {
        value->data = NULL;
    } else if (value->data) {
        size_t bytes = rn_shape_bytes(value->dtype, &value->shape);
        value->data = rn_arena_copy(&v->a->arena, value->data, bytes, 1);
        if (!value->data)
            return RN_OUT_OF_MEMORY;
    }
    rn_rows_record(v->a, port, &result);
    return RN_OK;
}

static bool has_all_numbers(const rn_call *call) {
    for (int p = 0; call->op->params[p].name; p++) {
        const rn_arg *arg = &call->args[p];
        for (int i = 0; rn_param_needs_data(&call->op->params[p]) && i < arg->tensor_count; i++)
            if (!arg->tensors[i]->data && rn_shape_count(&arg->tensors[i]->shape))
                return false;
    }
    return true;
}

/* Leaves `out` empty, and a failure in v->inherited, if the op cannot be lowered. */
static rn_status lower(rn_row_visit *v, const rn_value **out) {
    rn_builder *b = &v->tracer.builder;
    rn_call call = v->node->call;
    if (call.op == &rn_op_select)
        RN_TRY(drop_untaken_side(v, &call));
    RN_TRY(rn_call_substitute(b, &call, read_argument, v, &call));
    if (call.op == &rn_op_unsupported || !has_all_numbers(&call))
        rn_fact_fail(&v->inherited, RN_ROWS_LOST, v->node);
    if (v->inherited.kind >= RN_ROWS_LOST)
        return RN_OK;
    rn_status status = rn_call_resolve(b, &call, &v->call);
    if (!status)
        status = rn_call_lower(b, &call, out);
    if (!status || status == RN_OUT_OF_MEMORY)
        return status;
    rn_fact_fail(&v->inherited, RN_ROWS_CONFLICT, v->node);
    v->inherited.error = rn_arena_printf(&v->a->arena, "%s", rn_error_message());
    return v->inherited.error ? RN_OK : RN_OUT_OF_MEMORY;
}

rn_status rn_rows_visit_op(rn_row_analysis *a, const rn_node *node) {
    rn_row_visit v = {
        .a = a, .node = node, .tracer = rn_row_tracer_start(a), .note.is_visited = true};
    if (node->call.op == &rn_op_with_dependencies || node->results->is_list) {
        pass_first_argument(&v);
        return RN_OK;
    }
    const rn_value **results = RN_NEW(&a->scratch, const rn_value *, node->result_count);
    if (!results)
        return RN_OUT_OF_MEMORY;
    RN_TRY(lower(&v, results));
    for (int i = 0; i < node->result_count; i++) {
        rn_row_fact result = {.value = {.shape.rank = RN_UNKNOWN}};
        if (v.inherited.kind < RN_ROWS_LOST) {
            result = *(const rn_row_fact *)results[i];
            RN_TRY(settle(&v, &result));
        }
        RN_TRY(record(&v, i, result));
    }
    a->notes[node->id] = v.note;
    return RN_OK;
}
