/* The scopes inside a node: its subgraphs, or the body of the function that it calls. */
#include "formats/onnx/model.h"

static rn_message name_of(const rn_field *attribute) {
    return rn_message_body(rn_field_body(attribute), ATTRIBUTE_NAME);
}

/* A referenced attribute is read again at each use, so its size is charged again. */
static rn_onnx_attribute resolve(const rn_onnx_scope *scope, rn_message attribute) {
    rn_message reference = rn_message_body(attribute, ATTRIBUTE_REFERENCE);
    if (!rn_message_size(reference))
        return (rn_onnx_attribute){attribute, scope};
    const rn_onnx_attribute *found =
        scope->call ? rn_onnx_map_get(&scope->call->attributes, reference) : NULL;
    if (!found)
        return (rn_onnx_attribute){.scope = scope};
    scope->model->read += rn_message_size(found->proto);
    return *found;
}

rn_onnx_attribute rn_onnx_find_attribute(const rn_onnx_node *node, const char *name) {
    rn_message fields = node->proto;
    for (rn_field field; rn_message_seek(&fields, NODE_ATTRIBUTE, &field);)
        if (rn_message_equals(name_of(&field), name))
            return resolve(node->scope, field.body);
    return (rn_onnx_attribute){.scope = node->scope};
}

static rn_status open_scope(const rn_onnx_node *node, rn_onnx_scope *out) {
    *out = (rn_onnx_scope){
        .model = node->scope->model, .owner = node, .depth = node->scope->depth + 1};
    return out->depth <= RN_ONNX_MAX_DEPTH ? RN_OK : rn_onnx_reject(out->model, rn_onnx_too_deep());
}

/* Restores the node's name as the prefix for the values that it makes after the scope. */
static rn_status close_scope(rn_onnx_scope *scope, rn_status status) {
    const rn_import_node *owner = &scope->owner->import;
    rn_import_begin(scope->model->graph, owner->name, owner->op);
    rn_onnx_scope_release(scope);
    return status;
}

static rn_status bind_input(rn_onnx_scope *scope, rn_message name, const rn_onnx_value *given) {
    rn_onnx_value *entry = NULL;
    RN_TRY(rn_onnx_entry(scope, name, &entry));
    if (given) {
        entry->value = given->value;
        entry->doubts = given->doubts;
        if (!entry->info.at)
            entry->info = given->info;
    }
    entry->is_defined = true;
    return RN_OK;
}

/* ---- Subgraphs ---- */

static rn_status import_subgraph(rn_onnx_scope *scope, rn_onnx_doubts *doubts, rn_message graph,
                                 rn_values inputs, int count, const rn_value **out) {
    for (uint32_t field = GRAPH_INPUT; field <= GRAPH_VALUE_INFO; field++)
        RN_TRY(rn_onnx_declare(scope, graph, field));
    rn_message fields = graph;
    rn_field field;
    for (int i = 0; i < inputs.count && rn_message_seek(&fields, GRAPH_INPUT, &field); i++)
        RN_TRY(bind_input(scope, rn_message_body(field.body, INFO_NAME),
                          &(rn_onnx_value){.value = inputs.items[i], .doubts = *doubts}));
    RN_TRY(rn_onnx_import_initializers(scope, graph));
    RN_TRY(rn_onnx_import_nodes(scope, graph, GRAPH_NODE));
    for (int i = 0; i < count; i++) {
        const rn_onnx_value *output = NULL;
        if (!rn_message_seek(&graph, GRAPH_OUTPUT, &field))
            return RN_BAD_FILE; /* the file is damaged */
        RN_TRY(rn_onnx_look_up(scope, rn_message_body(field.body, INFO_NAME), &output));
        out[i] = output->value;
        rn_onnx_add_doubts(doubts, &output->doubts);
        if (!out[i])
            return rn_fail(RN_INVALID_ARGUMENT, "a subgraph gives a missing argument");
    }
    return RN_OK;
}

rn_status rn_onnx_import_subgraph(rn_onnx_node *node, const char *attribute, rn_values inputs,
                                  int count, const rn_value **out) {
    RN_TRY(node->scope->model->graph->builder.status);
    rn_onnx_attribute found = rn_onnx_find_attribute(node, attribute);
    rn_message graph = rn_message_body(found.proto, ATTRIBUTE_GRAPH);
    size_t takes = rn_message_count(graph, GRAPH_INPUT);
    size_t gives = rn_message_count(graph, GRAPH_OUTPUT);
    if (takes < (size_t)inputs.count || gives < (size_t)count)
        return rn_fail(RN_INVALID_ARGUMENT,
                       "'%s' must be a graph with %d inputs and %d outputs, not %zu and %zu",
                       attribute, inputs.count, count, takes, gives);
    rn_onnx_scope scope;
    RN_TRY(open_scope(node, &scope));
    scope.outer = found.scope;
    scope.call = found.scope->call;
    scope.opset = found.scope->opset;
    return close_scope(&scope, import_subgraph(&scope, &node->doubts, graph, inputs, count, out));
}

/* ---- Functions ---- */

static rn_status note_attributes(rn_onnx_node *call, rn_message message, uint32_t number) {
    for (rn_field field; rn_message_seek(&message, number, &field);) {
        rn_onnx_attribute found = resolve(call->scope, rn_field_body(&field));
        if (!found.proto.at)
            continue;
        rn_onnx_attribute *kept = rn_arena_copy(&call->arena, &found, 1, sizeof found);
        RN_TRY(kept ? rn_onnx_map_put(&call->attributes, name_of(&field), kept) : RN_OUT_OF_MEMORY);
    }
    return RN_OK;
}

static rn_status import_function(rn_onnx_scope *scope, rn_onnx_node *call) {
    RN_TRY(note_attributes(call, call->function, FUNCTION_DEFAULT));
    RN_TRY(note_attributes(call, call->proto, NODE_ATTRIBUTE));
    RN_TRY(rn_onnx_declare(scope, call->function, FUNCTION_VALUE_INFO));
    rn_message inputs = call->function, outputs = call->function;
    rn_field field;
    int taken = 0;
    for (; rn_message_seek(&inputs, FUNCTION_INPUT, &field); taken++)
        RN_TRY(bind_input(scope, rn_field_body(&field), rn_onnx_input(call, taken)));
    if (call->input_count > taken)
        return rn_fail(RN_INVALID_ARGUMENT, "it has more inputs than the function's %d", taken);
    RN_TRY(rn_onnx_import_nodes(scope, call->function, FUNCTION_NODE));
    for (int i = 0; i < call->output_count; i++) {
        const rn_onnx_value *output = NULL;
        if (!rn_message_seek(&outputs, FUNCTION_OUTPUT, &field))
            return rn_fail(RN_INVALID_ARGUMENT, "it has more outputs than the function's %d", i);
        if (!rn_message_size(call->output_names[i]))
            continue;
        RN_TRY(rn_onnx_look_up(scope, rn_field_body(&field), &output));
        call->outputs[i] = output->value;
        rn_onnx_add_doubts(&call->doubts, &output->doubts);
        if (!output->value)
            return rn_fail(RN_INVALID_ARGUMENT, "it gives a missing argument");
    }
    return RN_OK;
}

rn_status rn_onnx_inline_function(rn_onnx_node *node) {
    for (const rn_onnx_node *call = node->scope->call; call; call = call->scope->call)
        if (call->function.at == node->function.at)
            return rn_onnx_reject(node->scope->model,
                                  rn_fail(RN_BAD_FILE, "the function calls itself"));
    rn_onnx_scope scope;
    RN_TRY(open_scope(node, &scope));
    scope.call = node;
    scope.opset = rn_onnx_opset(node->function, FUNCTION_OPSET, node->scope->opset);
    rn_status status = import_function(&scope, node);
    rn_map_release(&node->attributes);
    return close_scope(&scope, status);
}
