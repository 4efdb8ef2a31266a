/* Imports the initialisers and nodes of one scope. Those that fail are replaced by stand-ins. */
#include <string.h>

#include "formats/onnx/model.h"
#include "ops/formula.h"

enum { MOST_OPERANDS = 1 << 20 };

/* Gives the declared type, or else the guess. Returns true if it used the guess. */
static bool guess_type(const rn_onnx_scope *scope, rn_message name, rn_dtype guess, rn_type *out) {
    const rn_onnx_value *entry = rn_onnx_map_get(&scope->values, name);
    char reason[RN_MESSAGE_SIZE];
    memcpy(reason, rn_error_message(), strlen(rn_error_message()) + 1);
    bool is_declared = entry && rn_onnx_declared_type(entry->info, NULL, out) == RN_OK;
    rn_set_error("%s", reason);
    if (!is_declared)
        *out = (rn_type){guess, {.rank = RN_UNKNOWN}};
    return !is_declared;
}

/* Notes a node that has just failed, whose error is in the builder. */
static rn_status note_guess(rn_onnx_model *model, const rn_import_node *node, rn_onnx_doubts *out) {
    out->guessed = rn_arena_copy(&model->arena, node, 1, sizeof *node);
    out->reason = rn_arena_printf(&model->arena, "%s",
                                  model->graph->builder.status ? rn_error_message() : "");
    return out->guessed && out->reason ? RN_OK : RN_OUT_OF_MEMORY;
}

/* ---- Initialisers ---- */

rn_status rn_onnx_define_source(rn_onnx_scope *scope, const rn_import_node *source, rn_message name,
                                const rn_value *value) {
    rn_graph *graph = scope->model->graph;
    rn_onnx_doubts doubts = {0};
    if (graph->builder.status == RN_UNSUPPORTED) {
        rn_type type = {RN_F32, {.rank = RN_UNKNOWN}};
        RN_TRY(note_guess(scope->model, source, &doubts));
        doubts.is_dtype_guessed = true;
        RN_TRY(rn_import_stand_ins(graph, source, (rn_values){0}, &type, 1, &value));
    }
    RN_TRY(graph->builder.status);
    return rn_onnx_define(scope, source, name, value, doubts);
}

/* An initialiser that is also an input is only a default. If a feed could have another shape, or
 * could change shapes or branches, then its value must not be treated as known at load. */
static const rn_value *as_default(rn_graph *graph, const rn_value *value, rn_message info) {
    rn_type type;
    if (!value || rn_onnx_declared_type(info, NULL, &type) || type.dtype != value->dtype)
        return value;
    bool may_vary = !rn_shape_is_known(&type.shape);
    if (!may_vary && rn_dtype_in(value->dtype, RN_FLOATS))
        return value;
    value = RN_UNARY(&graph->builder, identity, value);
    if (!value)
        return NULL;
    rn_graph_declare_shape(graph, value, may_vary ? &type.shape : &value->shape);
    return value;
}

static rn_status import_initializer(rn_onnx_scope *scope, rn_message name, rn_message proto,
                                    bool is_sparse) {
    rn_onnx_model *model = scope->model;
    const rn_onnx_value *entry = rn_onnx_map_get(&scope->values, name);
    if (entry && entry->is_defined)
        return RN_OK;
    const char *text = rn_message_text(&model->arena, name);
    if (!text)
        return RN_OUT_OF_MEMORY;
    rn_import_node source = rn_import_begin(model->graph, text, "initializer");
    const rn_value *value = (is_sparse ? rn_onnx_sparse_tensor : rn_onnx_tensor)(model, proto);
    /* Before IR version 4, every initialiser had to be listed as an input. */
    if (entry && !scope->owner && model->ir_version >= 4)
        value = as_default(model->graph, value, entry->info);
    return rn_onnx_define_source(scope, &source, name, value);
}

rn_status rn_onnx_import_initializers(rn_onnx_scope *scope, rn_message graph) {
    for (rn_field field; rn_message_next(&graph, &field);) {
        bool is_sparse = field.number == GRAPH_SPARSE_INITIALIZER;
        if (!is_sparse && field.number != GRAPH_INITIALIZER)
            continue;
        rn_message proto = rn_field_body(&field);
        rn_message name = rn_message_body(is_sparse ? rn_message_body(proto, SPARSE_VALUES) : proto,
                                          RN_TENSOR_PROTO_NAME);
        rn_status status = import_initializer(scope, name, proto, is_sparse);
        RN_TRY(rn_annotate(status, "the initialiser '%s'", rn_onnx_label(name).text));
    }
    return RN_OK;
}

/* ---- Nodes ---- */

static rn_status read_operands(rn_onnx_node *node) {
    size_t inputs = rn_message_count(node->proto, NODE_INPUT);
    size_t outputs = rn_message_count(node->proto, NODE_OUTPUT);
    if (inputs + outputs > MOST_OPERANDS)
        return rn_fail(RN_LIMIT_EXCEEDED, "it passes the limit of %d operands", MOST_OPERANDS);
    node->inputs = RN_NEW(&node->arena, const rn_onnx_value *, inputs);
    node->output_names = RN_NEW(&node->arena, rn_message, outputs);
    node->outputs = RN_NEW(&node->arena, const rn_value *, outputs);
    if (!node->inputs || !node->output_names || !node->outputs)
        return RN_OUT_OF_MEMORY;
    rn_message fields = node->proto;
    for (rn_field field; rn_message_next(&fields, &field);) {
        if (field.number == NODE_OUTPUT)
            node->output_names[node->output_count++] = rn_field_body(&field);
        if (field.number != NODE_INPUT)
            continue;
        const rn_onnx_value *input = NULL;
        if (rn_message_size(rn_field_body(&field)))
            RN_TRY(rn_onnx_look_up(node->scope, field.body, &input));
        node->inputs[node->input_count++] = input && input->value ? input : NULL;
    }
    return RN_OK;
}

/* A node with no name takes the name of its output. */
static rn_status begin_node(rn_onnx_node *node) {
    rn_onnx_model *model = node->scope->model;
    rn_message name = rn_message_body(node->proto, NODE_NAME), outputs = node->proto;
    for (rn_field output;
         !rn_message_size(name) && rn_message_seek(&outputs, NODE_OUTPUT, &output);)
        name = rn_field_body(&output);
    const char *text = rn_message_text(&model->arena, name);
    const char *op = rn_onnx_function_key(&model->arena, rn_message_body(node->proto, NODE_DOMAIN),
                                          rn_message_body(node->proto, NODE_OP_TYPE),
                                          rn_message_body(node->proto, NODE_OVERLOAD));
    if (!text || !op)
        return RN_OUT_OF_MEMORY;
    node->import = rn_import_begin(model->graph, text, op);
    const rn_message *function = rn_map_get(&model->functions, op, strlen(op));
    if (function)
        node->function = *function;
    return RN_OK;
}

/* Keeps the error of a node that is wrong for its operands, for an If around it. */
static rn_status note_fault(rn_onnx_node *node) {
    if (!node->doubts.fault)
        node->doubts.fault =
            rn_arena_printf(&node->scope->model->arena, "%.60s, at the node '%.200s': %s",
                            node->import.op, node->import.name, rn_error_message());
    return node->doubts.fault ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status guess_output_types(rn_onnx_node *node, rn_type *types) {
    const rn_onnx_value *first = rn_onnx_input(node, 0);
    for (int i = 0; i < node->output_count; i++) {
        node->doubts.is_dtype_guessed |= guess_type(
            node->scope, node->output_names[i], first ? first->value->dtype : RN_F32, &types[i]);
        if (types[i].shape.rank == RN_UNKNOWN && !node->doubts.guessed)
            RN_TRY(note_guess(node->scope->model, &node->import, &node->doubts));
    }
    return RN_OK;
}

/* A failure that may be due to a guessed type is attributed to the node whose type was guessed. */
static rn_status use_stand_ins(rn_onnx_node *node, rn_status status) {
    rn_onnx_model *model = node->scope->model;
    if (model->is_broken || status == RN_OUT_OF_MEMORY)
        return status;
    const rn_import_node *blamed = status == RN_INVALID_ARGUMENT ? node->doubts.guessed : NULL;
    if (status == RN_INVALID_ARGUMENT && !blamed)
        RN_TRY(note_fault(node));
    if (blamed)
        status = *node->doubts.reason ? rn_fail(RN_UNSUPPORTED, "%s", node->doubts.reason)
                                      : RN_NOT_FOUND;
    model->graph->builder.status = status == RN_NOT_FOUND ? RN_OK : status;
    const rn_value **inputs = RN_NEW(&node->arena, const rn_value *, node->input_count);
    rn_type *types = RN_NEW(&node->arena, rn_type, node->output_count);
    if (!inputs || !types)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? node->inputs[i]->value : NULL;
    RN_TRY(guess_output_types(node, types));
    return rn_import_stand_ins(model->graph, blamed ? blamed : &node->import,
                               (rn_values){inputs, node->input_count}, types, node->output_count,
                               node->outputs);
}

/* Limits the total work. Each call imports its function again, so a small file could otherwise take
 * unbounded time and memory. */
static rn_status charge_work(const rn_onnx_node *node) {
    enum { COST_OF_A_NODE = 64, FREE_MIB = 32, MOST_READINGS = 2 * RN_ONNX_MAX_DEPTH };
    enum { FREE_NODES = 100000, NODES_PER_BYTE = 4 };
    rn_onnx_model *model = node->scope->model;
    uint64_t size = model->blob->size;
    model->read += COST_OF_A_NODE + rn_message_size(node->proto) + rn_message_size(node->function);
    if (model->read > (FREE_MIB << 20) + MOST_READINGS * size)
        return rn_fail(RN_LIMIT_EXCEEDED,
                       "inlining passes the limit of %d MiB and %d times the file's size", FREE_MIB,
                       MOST_READINGS);
    if (node->scope->call && model->graph->ports.count > FREE_NODES + NODES_PER_BYTE * size)
        return rn_fail(RN_LIMIT_EXCEEDED,
                       "inlining passes the limit of %d nodes and %d for each byte of the file",
                       FREE_NODES, NODES_PER_BYTE);
    return RN_OK;
}

static rn_status import_node(rn_onnx_node *node) {
    RN_TRY(charge_work(node));
    RN_TRY(read_operands(node));
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            rn_onnx_add_doubts(&node->doubts, &node->inputs[i]->doubts);
    rn_status status = node->function.at ? rn_onnx_inline_function(node) : rn_onnx_expand(node);
    if (status)
        RN_TRY(use_stand_ins(node, status));
    for (int i = 0; i < node->output_count; i++)
        if (rn_message_size(node->output_names[i]))
            RN_TRY(rn_onnx_define(node->scope, &node->import, node->output_names[i],
                                  node->outputs[i], node->doubts));
    return rn_proto_status(&node->scope->model->file);
}

static rn_status import_in_order(rn_onnx_scope *scope, const rn_onnx_nodes *nodes) {
    /* The model's own names are reserved first, so that no value in a subgraph takes one. */
    for (size_t i = 0; !scope->owner && i < nodes->count; i++) {
        rn_message outputs = nodes->items[i];
        for (rn_field output; rn_message_seek(&outputs, NODE_OUTPUT, &output);)
            RN_TRY(rn_onnx_entry(scope, rn_field_body(&output), &(rn_onnx_value *){NULL}));
    }
    for (size_t i = 0; i < nodes->count; i++) {
        rn_onnx_node node = {.scope = scope, .proto = nodes->items[i]};
        RN_TRY(begin_node(&node));
        rn_status status = import_node(&node);
        rn_arena_release(&node.arena);
        /* With deep nesting, naming every enclosing node would push the cause out of the
         * message. */
        if (status && strlen(rn_error_message()) > RN_MESSAGE_SIZE / 4)
            return status;
        RN_TRY(rn_annotate(status, "the node '%.200s' (%.60s)", node.import.name, node.import.op));
    }
    return RN_OK;
}

rn_status rn_onnx_import_nodes(rn_onnx_scope *scope, rn_message message, uint32_t field) {
    rn_onnx_nodes nodes = {0};
    rn_status status = rn_onnx_order(message, field, &nodes);
    if (!status)
        status = import_in_order(scope, &nodes);
    rn_free(nodes.items);
    return rn_onnx_reject(scope->model, status);
}
