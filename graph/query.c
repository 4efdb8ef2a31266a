/* The public calls that read a graph and its values. */
#include "graph/names.h"

#include "base/platform/fork.h"

const char *rn_node_op_name(const rn_node *node) {
    static const char *const kinds[] = {[RN_NODE_INPUT] = "input",
                                        [RN_NODE_CONSTANT] = "constant",
                                        [RN_NODE_VARIABLE] = "variable",
                                        [RN_NODE_PARAMETER] = "parameter"};
    return node->kind == RN_NODE_OP ? node->call.op->name : kinds[node->kind];
}

bool rn_node_needs(const rn_node *node, int group, rn_values *out) {
    if (node->kind != RN_NODE_OP) {
        *out = (rn_values){&node->initial, 1};
        return node->kind == RN_NODE_VARIABLE && group == 0;
    }
    if (node->regions ? group > 2 : !node->call.op->params[group].name)
        return false;
    *out = node->regions && group ? node->regions[group - 1].results
                                  : rn_call_values(&node->call, group);
    return true;
}

static const rn_value_list *leaves_of(const rn_graph *graph) {
    rn_leaves *leaves = graph->leaves;
    rn_fork_delay();
    rn_mutex_lock(&leaves->mutex);
    if (leaves->stale) {
        leaves->values.count = 0;
        for (size_t id = 0; id < graph->committed_ports; id++) {
            const rn_port_record *record = &graph->ports.items[id];
            const rn_port *port = record->port;
            bool is_result = port->node->kind != RN_NODE_INPUT && !port->is_list;
            if (is_result && record->named_by_user && !record->read)
                leaves->values.items[leaves->values.count++] = &port->value;
        }
        leaves->stale = false;
    }
    rn_mutex_unlock(&leaves->mutex);
    rn_fork_allow();
    return &leaves->values;
}

static const rn_value_list *values_of(const rn_graph *graph, rn_graph_list list) {
    static const rn_value_list empty = {0};
    switch (list) {
    case RN_INPUTS:
        return &graph->inputs;
    case RN_OUTPUTS:
        return graph->outputs.count ? &graph->outputs : leaves_of(graph);
    case RN_VARIABLES:
        return &graph->variables;
    default:
        return &empty;
    }
}

size_t rn_graph_count(const rn_graph *graph, rn_graph_list list) {
    if (!graph)
        return 0;
    if (list == RN_NODES)
        return graph->committed_ports;
    const rn_value_list *values = values_of(graph, list);
    size_t count = values->count;
    /* A call that failed may have left a value with no name. */
    while (count && rn_port_of(values->items[count - 1])->id >= graph->committed_ports)
        count--;
    return count;
}

const rn_value *rn_graph_at(const rn_graph *graph, rn_graph_list list, size_t index) {
    if (index >= rn_graph_count(graph, list))
        return NULL;
    if (list == RN_NODES)
        return &graph->ports.items[index].port->value;
    const rn_value_list *values = values_of(graph, list);
    return values->items ? values->items[index] : NULL;
}

rn_status rn_graph_find(const rn_graph *graph, const char *name, const rn_value **value) {
    RN_REQUIRE(value);
    *value = NULL;
    RN_REQUIRE(graph);
    RN_REQUIRE(name);
    const rn_port *port = NULL;
    RN_TRY(rn_names_find(&graph->names, name, &port));
    *value = &port->value;
    return RN_OK;
}

static const rn_node *node_of(const rn_value *value) {
    return rn_port_of(value)->node;
}

const char *rn_value_name(const rn_value *value) {
    return value ? value->name : NULL;
}

const char *rn_value_op(const rn_value *value) {
    return value ? rn_node_op_name(node_of(value)) : NULL;
}

const char *rn_value_device(const rn_value *value) {
    return value ? node_of(value)->request->text : NULL;
}

rn_dtype rn_value_dtype(const rn_value *value) {
    return value ? value->dtype : RN_NO_DTYPE;
}

int rn_value_rank(const rn_value *value) {
    return value ? value->shape.rank : 0;
}

static int64_t dim_of(const rn_value *value, int axis) {
    return axis >= 0 && axis < rn_value_rank(value) ? value->shape.dims[axis] : 0;
}

int64_t rn_value_dim(const rn_value *value, int axis) {
    return RN_MAX(dim_of(value, axis), RN_UNKNOWN);
}

const char *rn_value_dim_name(const rn_value *value, int axis) {
    int64_t dim = dim_of(value, axis);
    return dim < RN_UNKNOWN ? node_of(value)->graph->dim_names.items[rn_dim_name_index(dim)] : NULL;
}

const rn_value *rn_value_input(const rn_value *value, size_t index) {
    if (!value)
        return NULL;
    const rn_node *node = node_of(value);
    if (node->kind != RN_NODE_OP)
        return index == 0 ? node->initial : NULL;
    for (int p = 0; node->call.op->params[p].name; p++) {
        const rn_arg *arg = &node->call.args[p];
        if (index < (size_t)arg->tensor_count)
            return arg->tensors[index];
        index -= (size_t)arg->tensor_count;
    }
    return NULL;
}

const rn_value *rn_value_result(const rn_value *value, size_t index) {
    if (!value || index >= (size_t)node_of(value)->result_count)
        return NULL;
    return &node_of(value)->results[index].value;
}

const rn_value *rn_value_objective(const rn_value *value) {
    const rn_node *seed = value ? node_of(value)->gradient_seed : NULL;
    return seed ? rn_call_tensor(&seed->call, 0) : NULL;
}
