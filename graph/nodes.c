/* Adding nodes to a graph. This file is a builder (ops/builder.h), whose calls become nodes. */
#include <string.h>

#include "graph/constant_propagation.h"
#include "graph/graph.h"
#include "graph/names.h"
#include "graph/training/autodiff.h"
#include "ops/call.h"
#include "ops/table.h"
#include "ops/tensor_list.h"

struct rn_shared_tensor {
    rn_tensor *tensor;
    atomic_int references;
};

void rn_shared_tensor_release(rn_shared_tensor *shared) {
    if (!shared || atomic_fetch_sub(&shared->references, 1) > 1)
        return;
    rn_tensor_free(shared->tensor);
    rn_free(shared);
}

static rn_status add_ports(rn_graph *graph, rn_node *node, const rn_type *types) {
    for (int i = 0; i < node->result_count; i++) {
        rn_port *port = &node->results[i];
        port->value.dtype = types[i].dtype;
        port->value.shape = types[i].shape;
        port->node = node;
        port->index = i;
        port->id = graph->ports.count;
        /* A value made in a region counts as read, so that it is never a default output. */
        RN_TRY(
            RN_PUSH(graph->ports, (rn_port_record){.port = port, .read = graph->region != NULL}));
    }
    return RN_OK;
}

static void join_region(rn_region *region, rn_node *node) {
    node->region = region;
    if (region->last)
        region->last->next = node;
    else
        region->first = node;
    region->last = node;
}

rn_status rn_graph_check_visible(const rn_graph *graph, const rn_value *value) {
    const rn_node *node = rn_port_of(value)->node;
    const rn_region *open = graph->region;
    while (node->region && open && open != node->region)
        open = open->parent;
    if (!node->region || open)
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT,
                   "'%s' is inside a branch or a loop, and cannot be read outside it",
                   value->name ? value->name : rn_node_op_name(node));
}

rn_status rn_graph_add_node(rn_graph *graph, rn_node_kind kind, const rn_type *types, int count,
                            rn_node **out) {
    if (graph->ports.count + (size_t)count > RN_MAX_NODES)
        return rn_fail(RN_LIMIT_EXCEEDED, "the graph passes the limit of %d nodes", RN_MAX_NODES);
    rn_node *node = RN_NEW(&graph->arena, rn_node, 1);
    rn_port *results = RN_NEW(&graph->arena, rn_port, count);
    if (!node || !results)
        return RN_OUT_OF_MEMORY;
    *node = (rn_node){.kind = kind,
                      .id = graph->nodes.count,
                      .graph = graph,
                      .request = rn_graph_request(graph),
                      .results = results,
                      .result_count = count};
    if (graph->location.file) {
        node->location = rn_arena_printf(&graph->arena, "%s:%u:%u", graph->location.file,
                                         graph->location.line, graph->location.column);
        if (!node->location)
            return RN_OUT_OF_MEMORY;
    }
    RN_TRY(RN_PUSH(graph->nodes, (rn_node_record){.node = node,
                                                  .prefix = rn_graph_prefix(graph),
                                                  .is_imported = graph->is_imported}));
    if (graph->region && (kind == RN_NODE_OP || kind == RN_NODE_PARAMETER))
        join_region(graph->region, node);
    *out = node;
    return add_ports(graph, node, types);
}

rn_status rn_graph_add_constant(rn_graph *graph, rn_shared_tensor *shared, const rn_value **out) {
    const rn_tensor *tensor = shared->tensor;
    rn_node *node = NULL;
    RN_TRY(rn_graph_add_node(graph, RN_NODE_CONSTANT, &(rn_type){tensor->dtype, tensor->shape}, 1,
                             &node));
    atomic_fetch_add(&shared->references, 1);
    graph->nodes.items[node->id].tensor = shared;
    node->results->value.data = tensor->data;
    node->deferred = tensor->data ? NULL : rn_tensor_blob(tensor);
    *out = &node->results->value;
    return RN_OK;
}

static rn_status add_constant(rn_builder *b, rn_tensor *tensor, const rn_value **out) {
    rn_shared_tensor *shared = rn_alloc(sizeof *shared);
    if (!shared) {
        rn_tensor_free(tensor);
        return rn_out_of_memory();
    }
    shared->tensor = tensor;
    atomic_init(&shared->references, 1);
    rn_status status = rn_graph_add_constant(rn_graph_of(b), shared, out);
    rn_shared_tensor_release(shared);
    return status;
}

static rn_status add_loaded(rn_builder *b, const char *path, const char *name,
                            const rn_value **out) {
    rn_tensor *tensor = NULL;
    RN_TRY(rn_graph_read_weights(rn_graph_of(b), path, name, &tensor));
    return add_constant(b, tensor, out);
}

static rn_status check_updates(const rn_graph *graph, const rn_call *call) {
    for (const rn_param *param = call->op->params; param->name; param++) {
        const rn_arg *arg = &call->args[param - call->op->params];
        for (int i = 0; (param->flags & RN_UPDATED) && i < arg->tensor_count; i++) {
            const rn_node *node = rn_port_of(arg->tensors[i])->node;
            if (node->kind != RN_NODE_VARIABLE)
                return rn_fail(RN_INVALID_ARGUMENT,
                               "%s can only change a variable, which '%s' is not; declare one with "
                               "'var'",
                               call->op->name, node->name ? node->name : rn_node_op_name(node));
            if (graph->region)
                return rn_fail(RN_UNSUPPORTED,
                               "a variable cannot be updated inside a branch or a loop; return its "
                               "new value, and assign that outside");
        }
    }
    return RN_OK;
}

static void inherit_gradient_seed(rn_node *node, const rn_value *input) {
    const rn_node *seed = rn_port_of(input)->node->gradient_seed;
    if (seed && (!node->gradient_seed || seed->id > node->gradient_seed->id))
        node->gradient_seed = seed;
}

/* Marks an op's arguments as read, and passes on to the op what they depend on. */
static void record_reads(rn_graph *graph, rn_node *node) {
    rn_node_record *record = &graph->nodes.items[node->id];
    const rn_param *params = node->call.op->params;
    bool may_resize = false;
    for (int p = 0; params[p].name; p++) {
        const rn_arg *arg = &node->call.args[p];
        for (int i = 0; i < arg->tensor_count; i++) {
            const rn_node *cause = rn_node_record_of(graph, arg->tensors[i])->varies_with;
            if (!record->varies_with)
                record->varies_with = params[p].flags & RN_UPDATED ? node : cause;
            inherit_gradient_seed(node, arg->tensors[i]);
            may_resize |= arg->tensors[i]->feeds_may_resize ||
                          (rn_param_needs_data(&params[p]) && arg->tensors[i]->data);
            rn_port_record_of(graph, arg->tensors[i])->read = true;
        }
    }
    for (int i = 0; i < node->result_count; i++)
        node->results[i].value.feeds_may_resize = may_resize;
}

rn_status rn_graph_add_call(rn_graph *graph, const rn_call *call, const rn_type *types,
                            rn_node **out) {
    for (int p = 0; call->op->params[p].name; p++)
        for (int i = 0; i < call->args[p].tensor_count; i++)
            RN_TRY(rn_graph_check_visible(graph, call->args[p].tensors[i]));
    RN_TRY(rn_graph_add_node(graph, RN_NODE_OP, types, call->result_count, out));
    (*out)->call = *call;
    record_reads(graph, *out);
    bool passes_list =
        call->op->flags & RN_MOVES_DATA && rn_port_of(call->args[0].tensors[0])->is_list;
    (*out)->results->is_list = passes_list || call->op->flags & RN_GIVES_LIST;
    return RN_OK;
}

/* A placeholder_with_default is meant to be fed, so nothing may be concluded from the shape or the
 * elements of its default. */
static rn_status keep_declared_shape(rn_builder *b, rn_node *placeholder) {
    rn_call resolved;
    RN_TRY(rn_call_resolve(b, &placeholder->call, &resolved));
    return rn_element_shape(&resolved.args[1], &placeholder->results->value.shape);
}

static rn_status add_op(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_graph *graph = rn_graph_of(b);
    RN_TRY(check_updates(graph, call));
    rn_type *types = rn_zalloc_array((size_t)call->result_count, sizeof *types);
    if (!types)
        return rn_out_of_memory();
    rn_node *node = NULL;
    rn_status status = rn_call_infer(b, call, types);
    if (!status)
        status = rn_graph_add_call(graph, call, types, &node);
    rn_free(types);
    if (status)
        return status;
    for (int i = 0; i < node->result_count; i++)
        out[i] = &node->results[i].value;
    if (call->op == &rn_op_placeholder_with_default)
        return keep_declared_shape(b, node);
    return rn_propagate_constants(node, &graph->arena);
}

static rn_status record_expansion(rn_graph *graph, rn_expansion made, const rn_value **results) {
    rn_arena *arena = &graph->arena;
    made.last_node = graph->nodes.count - 1;
    made.results =
        rn_arena_copy(arena, results, (size_t)made.call.result_count, sizeof(rn_value *));
    made.prefix = rn_arena_copy(arena, made.prefix, strlen(made.prefix) + 1, 1);
    const rn_expansion *kept = rn_arena_copy(arena, &made, 1, sizeof made);
    if (!made.results || !made.prefix || !kept)
        return RN_OUT_OF_MEMORY;
    graph->nodes.items[made.last_node].ends = kept;
    return RN_OK;
}

static void expand(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_graph *graph = rn_graph_of(b);
    const rn_expansion made = {.call = *call,
                               .request = rn_graph_request(graph),
                               .prefix = rn_graph_prefix(graph),
                               .first_node = graph->nodes.count};
    call->op->build(b, call, out);
    if (!b->status && graph->nodes.count > made.first_node)
        b->status = record_expansion(graph, made, out);
}

static rn_status add_listed(rn_graph *graph, rn_node_kind kind, const rn_type *type,
                            rn_value_list *list, rn_node **out) {
    RN_TRY(rn_graph_add_node(graph, kind, type, 1, out));
    return RN_PUSH(*list, &(*out)->results->value);
}

static rn_status add_input(rn_graph *graph, const rn_type *type, const rn_value **out) {
    RN_TRY(rn_shape_check_size(type->dtype, &type->shape));
    rn_node *node = NULL;
    RN_TRY(add_listed(graph, RN_NODE_INPUT, type, &graph->inputs, &node));
    graph->nodes.items[node->id].varies_with = node;
    *out = &node->results->value;
    return RN_OK;
}

const rn_value *rn_graph_add_input(rn_graph *graph, const rn_type *type) {
    const rn_value *value = NULL;
    if (!graph->builder.status)
        rn_builder_check(&graph->builder, add_input(graph, type, &value));
    return value;
}

static rn_status add_variable(rn_graph *graph, const rn_value *initial, const rn_value **out) {
    if (graph->region)
        return rn_fail(RN_UNSUPPORTED, "a variable cannot be made inside a branch or a loop");
    RN_TRY(rn_graph_check_visible(graph, initial));
    const rn_node *cause = rn_node_record_of(graph, initial)->varies_with;
    if (cause)
        return rn_fail(RN_INVALID_ARGUMENT,
                       "a variable's initial value cannot depend on the %s '%s'",
                       cause->kind == RN_NODE_INPUT ? "input" : "update",
                       cause->name ? cause->name : rn_node_op_name(cause));
    if (!rn_shape_is_known(&initial->shape))
        return rn_fail(RN_INVALID_ARGUMENT,
                       "a variable's shape must be known at load, but its initial value is %s",
                       rn_type_label(initial->dtype, &initial->shape, NULL).text);
    rn_node *node = NULL;
    rn_type type = {initial->dtype, initial->shape};
    RN_TRY(add_listed(graph, RN_NODE_VARIABLE, &type, &graph->variables, &node));
    node->initial = initial;
    graph->ports.items[rn_port_of(initial)->id].read = true;
    *out = &node->results->value;
    return RN_OK;
}

const rn_value *rn_graph_add_variable(rn_graph *graph, const rn_value *initial) {
    const rn_value *value = NULL;
    if (!graph->builder.status)
        rn_builder_check(&graph->builder, add_variable(graph, initial, &value));
    return value;
}

void rn_graph_declare_shape(rn_graph *graph, const rn_value *value, const rn_shape *shape) {
    rn_port_record *record = rn_port_record_of(graph, value);
    record->has_declared_shape = true;
    record->port->value.shape = *shape;
    record->port->value.data = NULL;
    record->port->value.symbols = NULL;
}

static void assume(rn_graph *graph, rn_assumption assumption) {
    if (graph->builder.status)
        return;
    assumption.next = graph->assumptions;
    const rn_assumption *kept = rn_arena_copy(&graph->arena, &assumption, 1, sizeof assumption);
    if (rn_builder_check(&graph->builder, kept ? RN_OK : RN_OUT_OF_MEMORY))
        graph->assumptions = kept;
}

void rn_graph_assume_contents(rn_graph *graph, const rn_value *value, const char *use) {
    assume(graph, (rn_assumption){.value = value, .use = use});
}

void rn_graph_assume_shape(rn_graph *graph, const rn_value *value, const char *use) {
    assume(graph, (rn_assumption){.value = value, .is_of_shape = true, .use = use});
}

rn_status rn_graph_add_output(rn_graph *graph, const rn_value *value) {
    rn_port_record *record = &graph->ports.items[rn_port_of(value)->id];
    if (record->is_output)
        return RN_OK;
    record->is_output = true;
    return RN_PUSH(graph->outputs, value);
}

static rn_status differentiate(rn_builder *b, const rn_value *y, const rn_value *dy,
                               const rn_value *x, const rn_value **out) {
    return rn_graph_differentiate(rn_graph_of(b), (rn_values){&y, 1}, &dy, (rn_values){&x, 1}, out);
}

static const rn_graph_vtable graph_part = {
    .expand = expand, .load = add_loaded, .differentiate = differentiate};
const rn_builder_vtable rn_graph_builder_vtable = {
    .constant = add_constant, .apply = add_op, .graph = &graph_part};
