/* The row analysis of conditionals, loops and tensor lists. Where two paths meet their facts are
 * joined, and a loop is followed to a fixed point. */
#include "graph/rows/analysis.h"
#include "ops/rules.h"
#include "ops/table.h"

/* A loop whose values grow is followed step by step, but only while the whole analysis has visited
 * fewer nodes than this, which takes a fraction of a second. */
enum { MOST_VISITS = 100000 };

static const rn_row_fact *argument(const rn_row_analysis *a, const rn_node *node, int param) {
    return rn_fact_of(a, rn_call_tensor(&node->call, param));
}

static bool is_laid_out_alike(const rn_row_fact *a, const rn_row_fact *b) {
    if (a->kind != b->kind || a->span != b->span || a->in_first_column != b->in_first_column)
        return false;
    if (a->span && (a->least != b->least || a->most != b->most))
        return false;
    return a->kind != RN_ROWS_APART || (a->axis == b->axis && a->places == b->places);
}

/* Makes `fact` true of either value. It keeps its own sizes and data, as a sample. */
static void join(rn_row_fact *fact, const rn_row_fact *other, const rn_node *node) {
    rn_fact_inherit(fact, other);
    if (!fact->is_blank && !other->is_blank && !is_laid_out_alike(fact, other))
        rn_fact_fail(fact, RN_ROWS_MIXED, node);
    fact->counts |= other->counts;
    fact->feeds |= other->feeds;
    fact->is_selected |= other->is_selected;
    fact->is_sample = true;
    fact->is_bounded = fact->span != 0;
}

/* A predicate or an index must be the same for every part of the batch. */
static void require_shared(rn_row_fact *fact, const rn_row_fact *control, const rn_node *node) {
    rn_fact_inherit(fact, control);
    if (control->kind != RN_ROWS_SHARED || control->counts)
        rn_fact_fail(fact, RN_ROWS_MIXED, node);
}

static int64_t number_in(const rn_row_fact *fact, int64_t index, int64_t otherwise) {
    const rn_value *value = &fact->value;
    if (!value->data || index >= rn_shape_count(&value->shape))
        return otherwise;
    return rn_scalar_cast(rn_scalar_load(value->dtype, value->data, index), value->dtype, RN_I64).i;
}

static rn_status visit_cond(rn_row_analysis *a, const rn_node *node) {
    const rn_row_fact *predicate = argument(a, node, 0);
    bool is_known = predicate->value.data && !predicate->is_sample && !a->across_ranks;
    int first = number_in(predicate, 0, true) ? RN_THEN : RN_ELSE;
    const rn_region *taken = &node->regions[first], *other = &node->regions[1 - first];
    RN_TRY(rn_rows_visit_region(a, taken));
    if (!is_known)
        RN_TRY(rn_rows_visit_region(a, other));
    for (int i = 0; i < node->result_count; i++) {
        rn_row_fact fact = *rn_fact_of(a, taken->results.items[i]);
        if (!is_known)
            join(&fact, rn_fact_of(a, other->results.items[i]), node);
        require_shared(&fact, predicate, node);
        rn_rows_record(a, &node->results[i], &fact);
    }
    return RN_OK;
}

static rn_status visit_with(rn_row_analysis *a, const rn_region *region, const rn_row_fact *facts) {
    for (int i = 0; i < region->parameters.count; i++)
        rn_rows_record(a, rn_port_of(region->parameters.items[i]), &facts[i]);
    return rn_rows_visit_region(a, region);
}

/* Takes the body's results as the loop's variables. Says whether that taught anything new, and
 * whether any has grown. */
static void take_step(const rn_row_analysis *a, const rn_node *node, rn_row_fact *variables,
                      bool *out_changed, bool *out_grew) {
    for (int i = 0; i < node->result_count; i++) {
        rn_row_fact next = *rn_fact_of(a, node->regions[RN_BODY].results.items[i]);
        join(&next, &variables[i], node);
        *out_changed |= next.kind != variables[i].kind || next.counts != variables[i].counts ||
                        next.is_blank < variables[i].is_blank;
        *out_grew |= next.length != variables[i].length ||
                     !rn_shape_equal(&next.value.shape, &variables[i].value.shape);
        variables[i] = next;
    }
}

/* The body is visited at least twice, since a slice such as x[i:] keeps the rows only at first. */
static rn_status visit_loop(rn_row_analysis *a, const rn_node *node) {
    rn_row_fact *variables = RN_NEW(&a->arena, rn_row_fact, node->result_count), control = {0};
    if (!variables)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < node->result_count; i++) {
        variables[i] = *rn_fact_of(a, node->call.args[0].tensors[i]);
        variables[i].is_sample = true;
    }
    const rn_region *test = &node->regions[RN_TEST];
    bool changed = true, grew = false, is_exact = true;
    for (int step = 0;; step++) {
        RN_TRY(visit_with(a, test, variables));
        const rn_row_fact *predicate = rn_fact_of(a, test->results.items[0]);
        require_shared(&control, predicate, node);
        is_exact &= predicate->value.data != NULL;
        bool has_ended = is_exact && !number_in(predicate, 0, true);
        bool can_follow = grew && is_exact && a->visits < MOST_VISITS;
        if ((has_ended && step > 0) || (step >= 2 && !changed && !can_follow))
            break;
        RN_TRY(visit_with(a, &node->regions[RN_BODY], variables));
        changed = grew = false;
        take_step(a, node, variables, &changed, &grew);
    }
    for (int i = 0; i < node->result_count; i++) {
        rn_fact_inherit(&variables[i], &control);
        rn_rows_record(a, &node->results[i], &variables[i]);
    }
    return RN_OK;
}

/* ---- Tensor lists ---- */

/* A list may be indexed by time, but not by row. */
static rn_row_fact items_of(rn_row_fact tensor, const rn_node *node) {
    rn_shape *shape = &tensor.value.shape;
    if (shape->rank < 1 || (tensor.kind == RN_ROWS_APART && tensor.axis == 0)) {
        rn_fact_fail(&tensor, shape->rank < 1 ? RN_ROWS_LOST : RN_ROWS_MIXED, node);
        return tensor;
    }
    tensor.length = shape->dims[0];
    *shape = rn_shape_reduce(shape, 1, false);
    tensor.axis--;
    return tensor;
}

static rn_row_fact stack_of(rn_row_fact items, int64_t length, const rn_node *node) {
    if (items.kind < RN_ROWS_LOST && (length < 0 || rn_shape_insert(&items.value.shape, 0, length)))
        rn_fact_fail(&items, RN_ROWS_LOST, node);
    items.axis++;
    return items;
}

static rn_row_fact written(const rn_row_analysis *a, const rn_node *node) {
    const rn_op_def *op = node->call.op;
    if (op == &rn_op_tensor_list_from_tensor)
        return items_of(*argument(a, node, 0), node);
    int param = op != &rn_op_tensor_list;
    rn_row_fact index = {0}, list = {.is_blank = true};
    if (node->call.args[param].tensor_count)
        index = *argument(a, node, param);
    int64_t last = index.value.dtype ? number_in(&index, 0, 0) : node->call.args[param].integer;
    if (op != &rn_op_tensor_list) {
        list = *argument(a, node, node->call.args[2].given ? 2 : 0);
        list.length = 0;
        if (op == &rn_op_tensor_list_scatter)
            list = items_of(list, node);
        join(&list, argument(a, node, 0), node);
        last = RN_MAX(RN_MAX(last + 1, list.length), argument(a, node, 0)->length);
    }
    list.length = last;
    require_shared(&list, &index, node);
    return list;
}

static rn_row_fact read_from(const rn_row_analysis *a, const rn_node *node) {
    const rn_op_def *op = node->call.op;
    rn_row_fact list = *argument(a, node, 0);
    if (list.is_blank)
        rn_fact_fail(&list, RN_ROWS_LOST, node);
    if (op == &rn_op_tensor_list_stack)
        return stack_of(list, list.length, node);
    if (op == &rn_op_tensor_list_concat) {
        if (list.kind < RN_ROWS_LOST && list.value.shape.rank > 0)
            list.value.shape.dims[0] *= list.length;
        return list;
    }
    if (node->call.args[1].tensor_count)
        require_shared(&list, argument(a, node, 1), node);
    if (op == &rn_op_tensor_list_get_item)
        return list;
    return stack_of(list, rn_shape_count(&argument(a, node, 1)->value.shape), node);
}

static rn_status visit_length(rn_row_analysis *a, const rn_node *node) {
    const rn_row_fact *list = argument(a, node, 0);
    rn_row_fact fact = {.is_sample = true};
    fact.value.data =
        rn_arena_copy(&a->arena, &(int32_t){(int32_t)list->length}, 1, sizeof(int32_t));
    rn_fact_inherit(&fact, list);
    rn_rows_record(a, node->results, &fact);
    return fact.value.data ? RN_OK : RN_OUT_OF_MEMORY;
}

/* A check that holds for each batch holds for the whole, and one that fails is an error anyway. */
rn_status rn_rows_visit_action(rn_row_analysis *a, const rn_node *node) {
    const rn_op_def *op = node->call.op;
    if (node->regions)
        return op == &rn_op_cond ? visit_cond(a, node) : visit_loop(a, node);
    if (op == &rn_op_tensor_list_length)
        return visit_length(a, node);
    rn_row_fact fact = {0};
    bool reads_list =
        node->call.args[0].tensor_count && rn_port_of(rn_call_tensor(&node->call, 0))->is_list;
    if (op == &rn_op_check_numerics || op == &rn_op_print) {
        fact = *argument(a, node, 0);
    } else if (op->flags & RN_GIVES_LIST || reads_list) {
        fact = op->flags & RN_GIVES_LIST ? written(a, node) : read_from(a, node);
        if (fact.counts || fact.span)
            rn_fact_fail(&fact, RN_ROWS_MIXED, node);
        fact.value.data = NULL;
        fact.is_bounded = false;
    } else if (op != &rn_op_assert) {
        rn_fact_fail(&fact, RN_ROWS_LOST, node);
    }
    for (int i = 0; i < node->result_count; i++)
        rn_rows_record(a, &node->results[i], &fact);
    return RN_OK;
}
