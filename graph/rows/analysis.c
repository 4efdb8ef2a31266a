/* The driver of the row analysis: gives the feeds their facts, and visits the nodes in order. */
#include "graph/rows/analysis.h"

#include "graph/op_table.h"
#include "ops/table.h"

void rn_fact_fail(rn_row_fact *fact, rn_row_kind kind, const rn_node *node) {
    rn_fact_inherit(fact, &(rn_row_fact){.kind = kind, .cause = node});
}

void rn_fact_inherit(rn_row_fact *fact, const rn_row_fact *from) {
    fact->is_effect |= from->is_effect;
    if (from->kind >= RN_ROWS_LOST)
        fact->feeds |= from->feeds;
    if (!rn_fact_failed(from) || from->kind <= fact->kind)
        return;
    fact->kind = from->kind;
    fact->cause = from->cause;
    fact->error = from->error;
    fact->is_lookup = from->is_lookup;
}

void rn_rows_record(rn_row_analysis *a, const rn_port *port, const rn_row_fact *fact) {
    if (a->is_fed[port->id])
        return;
    rn_row_fact *kept = &a->facts[port->id];
    *kept = *fact;
    kept->value.name = port->value.name;
    kept->value.dtype = port->value.dtype;
}

static rn_status visit(rn_row_analysis *a, const rn_node *node) {
    a->visits++;
    if (node->kind == RN_NODE_OP) {
        a->notes[node->id].is_visited = true;
        return node->call.op->flags & RN_ACTS ? rn_rows_visit_action(a, node)
                                              : rn_rows_visit_op(a, node);
    }
    rn_row_fact fact = {.value = node->results->value};
    if (node->kind == RN_NODE_INPUT)
        rn_fact_fail(&fact, RN_ROWS_LOST, node);
    if (node->kind != RN_NODE_PARAMETER)
        rn_rows_record(a, node->results, &fact);
    return RN_OK;
}

const rn_expansion *rn_backward_pass_at(const rn_graph *graph, size_t id) {
    const rn_expansion *expansion = graph->nodes.items[id].ends;
    const rn_op_def *op = expansion ? expansion->call.op : NULL;
    return op && (op == &rn_op_gradients || op->build == rn_op_sgd.build) ? expansion : NULL;
}

/* Across ranks a backward pass is built again from the loss, so only its arguments count. A
 * gradient has its rows where its x does. */
static void summarise_backward_pass(rn_row_analysis *a, const rn_expansion *expansion) {
    const rn_call *call = &expansion->call;
    const rn_node *last = a->graph->nodes.items[expansion->last_node].node;
    rn_row_fact inherited = {0};
    for (int p = 0; call->op->params[p].name; p++)
        for (int i = 0; i < call->args[p].tensor_count; i++)
            rn_fact_inherit(&inherited, rn_fact_of(a, call->args[p].tensors[i]));
    inherited.is_effect = rn_fact_failed(&inherited);
    for (size_t id = expansion->first_node; id <= expansion->last_node; id++) {
        const rn_node *node = a->graph->nodes.items[id].node;
        rn_row_fact inner = {0};
        rn_fact_fail(&inner, RN_ROWS_LOST, last);
        for (int i = 0; node->kind == RN_NODE_OP && i < node->result_count; i++)
            rn_rows_record(a, &node->results[i], &inner);
        a->notes[id] = (rn_row_note){0};
    }
    for (int i = 0; i < call->result_count; i++) {
        rn_row_fact fact = {.value.shape = expansion->results[i]->shape};
        if (call->op == &rn_op_gradients)
            fact = *rn_fact_of(a, call->args[1].tensors[i]);
        fact.value.data = NULL;
        fact.counts = 0;
        rn_fact_inherit(&fact, &inherited);
        rn_rows_record(a, rn_port_of(expansion->results[i]), &fact);
    }
    a->notes[expansion->last_node].is_visited = true;
}

static rn_status visit_in_order(rn_row_analysis *a, const rn_node *node) {
    RN_TRY(visit(a, node));
    const rn_expansion *backward = a->across_ranks ? rn_backward_pass_at(a->graph, node->id) : NULL;
    if (backward)
        summarise_backward_pass(a, backward);
    return RN_OK;
}

rn_status rn_rows_visit_region(rn_row_analysis *a, const rn_region *region) {
    for (const rn_node *node = region->first; node; node = node->next)
        RN_TRY(visit_in_order(a, node));
    return RN_OK;
}

/* ---- The feeds ---- */

static bool divides_a_size(int64_t prime, const rn_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 0 && shape->dims[axis] % prime == 0)
            return true;
    return false;
}

/* The prime is above the sizes that windows and heads have, yet small enough that the size of a
 * batch of large pictures fits an i32. It must divide no other size. */
static int64_t choose_prime(const rn_graph *graph, const rn_feed *feeds, size_t count) {
    static const int64_t primes[] = {1013, 1019, 1031, 1033, 1039, 1049, 1051, 1061};
    size_t chosen = 0;
    for (bool clashes = true; clashes && chosen + 1 < RN_COUNT(primes); chosen += clashes) {
        clashes = false;
        for (size_t i = 0; i < count; i++)
            clashes |= divides_a_size(primes[chosen], &feeds[i].tensor->shape);
        for (size_t id = 0; id < graph->committed_ports; id++)
            clashes |= divides_a_size(primes[chosen], &graph->ports.items[id].port->value.shape);
    }
    return primes[chosen];
}

static rn_row_fact fact_of_feed(const rn_row_analysis *a, const rn_tensor *tensor, int axis) {
    rn_row_fact fact = {.value.shape = tensor->shape};
    if (axis < 0) {
        fact.value.data = rn_tensor_gpu(tensor) < 0 ? tensor->data : NULL;
        return fact;
    }
    fact.kind = RN_ROWS_APART;
    fact.axis = axis;
    fact.places = 1;
    fact.stride = rn_shape_product(&tensor->shape, axis + 1, tensor->shape.rank);
    fact.value.shape.dims[axis] = a->prime;
    return fact;
}

static rn_status add_feeds(rn_row_analysis *a, const rn_feed *feeds, const int *axes,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        const rn_value *value = NULL;
        RN_TRY(rn_graph_find(a->graph, feeds[i].name, &value));
        rn_row_fact fact = fact_of_feed(a, feeds[i].tensor, axes ? axes[i] : -1);
        if (feeds[i].tensor->dtype != value->dtype)
            fact.value.data = NULL;
        if (rn_may_hide_rows(a, &fact))
            fact.feeds = UINT64_C(1) << i % 64;
        rn_rows_record(a, rn_port_of(value), &fact);
        a->is_fed[rn_port_of(value)->id] = true;
    }
    return RN_OK;
}

rn_status rn_rows_analyse(rn_row_analysis *a, const rn_feed *feeds, const int *axes, size_t count) {
    const rn_graph *graph = a->graph;
    rn_arena_release(&a->arena);
    a->visits = 0;
    a->prime = choose_prime(graph, feeds, count);
    a->facts = RN_NEW(&a->arena, rn_row_fact, graph->ports.count);
    a->is_fed = RN_NEW(&a->arena, bool, graph->ports.count);
    a->notes = RN_NEW(&a->arena, rn_row_note, graph->nodes.count);
    if (!a->facts || !a->is_fed || !a->notes)
        return RN_OUT_OF_MEMORY;
    RN_TRY(add_feeds(a, feeds, axes, count));
    for (size_t id = 0; id < graph->committed_nodes; id++)
        if (!graph->nodes.items[id].node->region)
            RN_TRY(visit_in_order(a, graph->nodes.items[id].node));
    return RN_OK;
}

void rn_rows_release(rn_row_analysis *a) {
    rn_arena_release(&a->arena);
    rn_arena_release(&a->scratch);
}
