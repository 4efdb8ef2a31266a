/* The top of an ONNX file: its opset, its functions, and its graph's inputs and outputs. */
#include "formats/onnx/model.h"

#include <string.h>

#include "formats/onnx/metadata.h"
#include "formats/onnx/onnx.h"

/* Writers put fields in order, so the IR version comes first. A TensorProto may start the same way,
 * but its next field is a number. */
bool rn_onnx_matches(const uint8_t *bytes, size_t size) {
    enum { IR_VERSION_TAG = MODEL_IR_VERSION << 3 };
    if (size && bytes[0] == IR_VERSION_TAG)
        return !rn_tensor_proto_matches(bytes, size);
    rn_proto file = {.start = bytes};
    rn_message model = rn_proto_root(&file, size);
    return rn_message_size(rn_message_body(model, MODEL_GRAPH)) &&
           rn_message_int(model, MODEL_IR_VERSION) > 0 && !file.damage;
}

int64_t rn_onnx_opset(rn_message message, uint32_t field, int64_t otherwise) {
    for (rn_field import; rn_message_seek(&message, field, &import);) {
        rn_message opset = rn_field_body(&import);
        if (rn_onnx_is_default_domain(rn_message_body(opset, OPSET_DOMAIN)))
            otherwise = rn_message_int(opset, OPSET_VERSION);
    }
    return otherwise;
}

const char *rn_onnx_function_key(rn_arena *arena, rn_message domain, rn_message name,
                                 rn_message overload) {
    if (rn_onnx_is_default_domain(domain))
        domain = (rn_message){0};
    const char *parts[] = {rn_message_text(arena, domain), rn_message_text(arena, name),
                           rn_message_text(arena, overload)};
    if (!parts[0] || !parts[1] || !parts[2])
        return NULL;
    return rn_arena_printf(arena, "%s%s%s%s%s", parts[0], *parts[0] ? "::" : "", parts[1],
                           *parts[2] ? ":" : "", parts[2]);
}

static rn_status list_functions(rn_onnx_model *model, rn_message proto) {
    for (rn_field field; rn_message_seek(&proto, MODEL_FUNCTION, &field);) {
        rn_message function = rn_field_body(&field);
        rn_message *kept = rn_arena_copy(&model->arena, &function, 1, sizeof function);
        const char *key = rn_onnx_function_key(
            &model->arena, rn_message_body(function, FUNCTION_DOMAIN),
            rn_message_body(function, FUNCTION_NAME), rn_message_body(function, FUNCTION_OVERLOAD));
        if (!kept || !key)
            return RN_OUT_OF_MEMORY;
        RN_TRY(rn_map_put(&model->functions, key, strlen(key), kept));
    }
    return RN_OK;
}

static rn_status import_input(rn_onnx_scope *scope, rn_message info, rn_message name) {
    rn_graph *graph = scope->model->graph;
    const char *text = rn_message_text(&scope->model->arena, name);
    if (!text)
        return RN_OUT_OF_MEMORY;
    rn_import_node source = rn_import_begin(graph, text, "input");
    rn_type type;
    rn_builder_check(&graph->builder, rn_onnx_declared_type(info, graph, &type));
    return rn_onnx_define_source(scope, &source, name, rn_graph_add_input(graph, &type));
}

/* An input that has an initialiser is defined already, and need not be fed. */
static rn_status import_inputs(rn_onnx_scope *scope, rn_message graph) {
    for (rn_field field; rn_message_seek(&graph, GRAPH_INPUT, &field);) {
        rn_message info = rn_field_body(&field), name = rn_message_body(info, INFO_NAME);
        const rn_onnx_value *entry = rn_onnx_map_get(&scope->values, name);
        rn_status status = entry && entry->is_defined ? RN_OK : import_input(scope, info, name);
        RN_TRY(rn_annotate(status, "the input '%s'", rn_onnx_label(name).text));
    }
    return RN_OK;
}

static rn_status import_output(rn_onnx_scope *scope, rn_message name) {
    const rn_onnx_value *defined = NULL;
    rn_status status = rn_onnx_look_up(scope, name, &defined);
    RN_TRY(rn_annotate(status, "among the outputs"));
    rn_onnx_value *output = rn_onnx_map_get(&scope->values, name);
    if (rn_onnx_is_container(scope->model, output->value))
        RN_TRY(rn_onnx_container_output(scope->model, name, &output->value));
    return rn_graph_add_output(scope->model->graph, output->value);
}

static rn_status import_graph(rn_onnx_scope *scope, rn_message graph) {
    /* Only the inputs are declared so far, so an initialiser that has a declaration is an input. */
    RN_TRY(rn_onnx_declare(scope, graph, GRAPH_INPUT));
    RN_TRY(rn_onnx_import_initializers(scope, graph));
    RN_TRY(import_inputs(scope, graph));
    RN_TRY(rn_onnx_declare(scope, graph, GRAPH_VALUE_INFO));
    RN_TRY(rn_onnx_declare(scope, graph, GRAPH_OUTPUT));
    RN_TRY(rn_onnx_import_nodes(scope, graph, GRAPH_NODE));
    for (rn_field field; rn_message_seek(&graph, GRAPH_OUTPUT, &field);)
        RN_TRY(import_output(scope, rn_message_body(rn_field_body(&field), INFO_NAME)));
    return rn_graph_commit(scope->model->graph);
}

static rn_status import_model(rn_onnx_model *model) {
    rn_message proto = rn_proto_root(&model->file, model->blob->size);
    rn_message graph = rn_message_body(proto, MODEL_GRAPH);
    model->ir_version = rn_message_int(proto, MODEL_IR_VERSION);
    /* Files list their opsets from IR version 3 on. The list follows the graph, so a truncated file
     * lacks it. */
    bool lacks_opsets = model->ir_version >= 3 && !rn_message_count(proto, MODEL_OPSET);
    if (!graph.at || lacks_opsets)
        return rn_fail(RN_BAD_FILE,
                       "it starts like an ONNX model, but ends at offset %zu with no %s",
                       model->blob->size, graph.at ? "opset" : "graph");
    RN_TRY(rn_onnx_read_metadata(model->graph, proto));
    RN_TRY(list_functions(model, proto));
    /* A model that imports only other domains gets the newest opset, as in ONNX Runtime. */
    int64_t opset = rn_onnx_opset(proto, MODEL_OPSET, model->ir_version >= 3 ? INT64_MAX : 1);
    rn_onnx_scope top = {.model = model, .opset = opset};
    rn_status status = import_graph(&top, graph);
    rn_onnx_scope_release(&top);
    return status;
}

rn_status rn_onnx_read(rn_graph *graph, const char *path, rn_blob *blob) {
    rn_onnx_model model = {.graph = graph,
                           .blob = blob,
                           .file = {.start = blob->bytes, .arena = &model.arena},
                           .formulas = {.dialect = &rn_onnx_dialect},
                           .on_disk = blob->size};
    rn_status status = import_model(&model);
    /* Everything after the damage reads as empty, so the damage is the cause of any other
     * failure. */
    if (model.file.damage)
        status = rn_proto_status(&model.file);
    graph->prefix = NULL;
    rn_onnx_close_files(&model);
    rn_map_release(&model.functions);
    rn_map_release(&model.containers);
    rn_syntax_cache_release(&model.formulas);
    rn_arena_release(&model.arena);
    return rn_annotate(status, "%s", path);
}
