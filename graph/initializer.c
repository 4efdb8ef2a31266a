/* Detaches an initial value from the inputs, by applying its ops again to constants. */
#include "graph/initializer.h"

#include "ops/table.h"

/* This bounds the recursion. An initialiser is a few ops deep, and what is deeper stays as it is.
 */
enum { MAX_DEPTH = 64 };

typedef struct detacher {
    rn_graph *graph;
    rn_map copies; /* from a node's id to the results of its copy */
    int depth;
} detacher;

static rn_value_swap detach;

static rn_status copy_node(detacher *d, const rn_node *node, const rn_value **results) {
    rn_builder *b = &d->graph->builder;
    rn_call call;
    RN_TRY(rn_call_substitute(b, &node->call, detach, d, &call));
    RN_TRY(b->status);
    RN_TRY(b->vtable->apply(b, &call, results));
    return rn_map_put(&d->copies, &node->id, sizeof node->id, results);
}

static const rn_value *copy_of(detacher *d, const rn_port *port) {
    rn_builder *b = &d->graph->builder;
    const rn_node *node = port->node;
    const rn_value **results = rn_map_get(&d->copies, &node->id, sizeof node->id);
    if (!results) {
        results = rn_new_values(b, node->result_count);
        d->depth++;
        if (results)
            rn_builder_check(b, copy_node(d, node, results));
        d->depth--;
    }
    return results && !b->status ? results[port->index] : NULL;
}

/* `param` is the parameter that reads the value, or NULL. */
static const rn_value *detach(void *context, const rn_value *value, const rn_param *param) {
    static const char use[] = "sized a variable";
    detacher *d = context;
    rn_builder *b = &d->graph->builder;
    if (b->status)
        return NULL;
    const rn_node *cause = rn_node_record_of(d->graph, value)->varies_with;
    if (!cause)
        return value;
    if (value->data && !value->symbols) {
        rn_graph_assume_contents(d->graph, value, use);
        return rn_constant_value(b, value->dtype, &value->shape, value->data);
    }
    const rn_node *node = rn_port_of(value)->node;
    if (param && param->flags & RN_SHAPE_ONLY && !(param->flags & RN_LOOSE_LIST) &&
        rn_shape_is_known(&value->shape)) {
        rn_graph_assume_shape(d->graph, value, use);
        return RN_CALL(b, zeros, RN_DIMS(&value->shape), RN_TYPE(value->dtype));
    }
    bool can_copy = node->kind == RN_NODE_OP && cause != node && !(node->call.op->flags & RN_ACTS);
    return can_copy && d->depth < MAX_DEPTH ? copy_of(d, rn_port_of(value)) : value;
}

const rn_value *rn_graph_detach_sizes(rn_graph *graph, const rn_value *initial) {
    detacher d = {.graph = graph};
    const rn_value *detached = detach(&d, initial, NULL);
    rn_map_release(&d.copies);
    if (detached)
        rn_port_record_of(graph, initial)->read = true;
    return detached;
}
