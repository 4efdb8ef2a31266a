/* The public calls that make a changed copy of a graph. Both are ways of pruning it. */
#include "graph/assumptions.h"
#include "graph/prune.h"
#include "graph/training/trainable.h"

static rn_status check_values(const rn_graph *graph, const rn_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!values || !values[i])
            return rn_fail(RN_INVALID_ARGUMENT, "value %zu is NULL", i);
        const rn_node *node = rn_port_of(values[i])->node;
        if (node->graph != graph || node->region)
            return rn_fail(RN_INVALID_ARGUMENT, "the value '%s' belongs to %s", values[i]->name,
                           node->graph != graph ? "another graph" : "the body of a cond or a loop");
    }
    return count > RN_MAX_NODES ? rn_fail(RN_LIMIT_EXCEEDED, "there are too many values") : RN_OK;
}

static bool is_marked(const void *marks, const rn_value *value) {
    return ((const bool *)marks)[rn_port_of(value)->id];
}

/* Variables need no check here, since a copy works out their initial values again. */
static rn_status check_replaceable(const rn_graph *graph, rn_values values, const char *verb) {
    if (!graph->assumptions)
        return RN_OK;
    bool *marks = rn_zalloc_array(graph->ports.count, sizeof *marks);
    if (!marks)
        return rn_out_of_memory();
    for (int i = 0; i < values.count; i++)
        marks[rn_port_of(values.items[i])->id] = true;
    rn_snapshot snapshot;
    rn_status status = rn_snapshot_take(graph, &snapshot);
    if (!status)
        status = rn_check_assumptions(
            &snapshot,
            &(rn_replacements){.verb = verb, .is_replaced = is_marked, .context = marks});
    rn_snapshot_release(&snapshot);
    rn_free(marks);
    return status;
}

rn_status rn_graph_cut(const rn_graph *graph, const rn_value *const *inputs, size_t input_count,
                       const rn_value *const *outputs, size_t output_count, rn_graph **copy) {
    RN_REQUIRE(copy);
    *copy = NULL;
    RN_REQUIRE(graph);
    RN_TRY(check_values(graph, inputs, input_count));
    RN_TRY(check_values(graph, outputs, output_count));
    const rn_prune_options options = {.inputs = {inputs, (int)input_count},
                                      .outputs = {outputs, (int)output_count}};
    RN_TRY(check_replaceable(graph, options.inputs, "feed"));
    return rn_graph_prune(graph, &options, copy);
}

/* A value that is already a variable is accepted, and needs no change. */
static rn_status list_constants(const rn_value *const *values, size_t count, rn_value_list *out) {
    for (size_t i = 0; i < count; i++) {
        rn_node_kind kind = rn_port_of(values[i])->node->kind;
        if (kind == RN_NODE_CONSTANT)
            RN_TRY(RN_PUSH(*out, values[i]));
        else if (kind != RN_NODE_VARIABLE)
            return rn_fail(RN_INVALID_ARGUMENT,
                           "only a constant can become a variable, and '%s' is made by %s",
                           values[i]->name, rn_value_op(values[i]));
    }
    return RN_OK;
}

/* Where the file says which constants are weights, there is no need to guess. */
static rn_status list_weights(const rn_graph *graph, rn_value_list *out) {
    for (size_t id = 0; id < graph->nodes.count; id++)
        if (graph->nodes.items[id].is_trainable)
            RN_TRY(RN_PUSH(*out, &graph->nodes.items[id].node->results->value));
    return out->count ? RN_OK : rn_graph_find_weights(graph, out);
}

rn_status rn_graph_unfreeze(const rn_graph *graph, const rn_value *const *constants, size_t count,
                            rn_graph **copy) {
    RN_REQUIRE(copy);
    *copy = NULL;
    RN_REQUIRE(graph);
    RN_TRY(check_values(graph, constants, count));
    RN_TRY(rn_graph_status(graph));
    rn_value_list chosen = {0};
    rn_status status =
        count ? list_constants(constants, count, &chosen) : list_weights(graph, &chosen);
    const rn_prune_options options = {.variables = {chosen.items, (int)chosen.count},
                                      .keeps_names = true};
    if (!status && count)
        status = check_replaceable(graph, options.variables, "make a variable of");
    if (!status)
        status = rn_graph_prune(graph, &options, copy);
    rn_free(chosen.items);
    return status;
}
