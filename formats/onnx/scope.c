/* The names of a model's values, and the types that it declares for them. */
#include <string.h>

#include "formats/onnx/model.h"
#include "graph/names.h"

enum { TYPE_TENSOR = 1, TENSOR_ELEMENT_TYPE = 1, TENSOR_SHAPE, SHAPE_DIM = 1 };
enum { TYPE_OPTIONAL = 9, OPTIONAL_ELEMENT = 1 };
enum { DIM_VALUE = 1, DIM_PARAM };

static const void *key_of(rn_message name) {
    return name.at ? (const void *)name.at : "";
}

void *rn_onnx_map_get(const rn_map *map, rn_message name) {
    return rn_map_get(map, key_of(name), rn_message_size(name));
}

rn_status rn_onnx_map_put(rn_map *map, rn_message name, void *value) {
    return rn_map_put(map, key_of(name), rn_message_size(name), value);
}

rn_label rn_onnx_label(rn_message name) {
    int shown = (int)RN_MIN(rn_message_size(name), sizeof(rn_label));
    return rn_label_printf("%.*s", shown, (const char *)key_of(name));
}

rn_status rn_onnx_entry(rn_onnx_scope *scope, rn_message name, rn_onnx_value **out) {
    *out = rn_onnx_map_get(&scope->values, name);
    if (*out)
        return RN_OK;
    *out = RN_NEW(&scope->arena, rn_onnx_value, 1);
    return *out ? rn_onnx_map_put(&scope->values, name, *out) : RN_OUT_OF_MEMORY;
}

rn_status rn_onnx_look_up(const rn_onnx_scope *scope, rn_message name, const rn_onnx_value **out) {
    rn_onnx_model *model = scope->model;
    for (; scope; scope = scope->outer) {
        *out = rn_onnx_map_get(&scope->values, name);
        if (*out && (*out)->is_defined)
            return RN_OK;
    }
    rn_set_error("nothing defines '%s'", rn_onnx_label(name).text);
    model->is_broken = true;
    return RN_BAD_FILE;
}

/* A value inside a subgraph or a call is prefixed by its node's name. The result is NULL if that
 * would be too long, or would take a name that the model may use later. */
static rn_status name_in_graph(const rn_onnx_scope *scope, rn_message name, const char **out) {
    rn_onnx_model *model = scope->model;
    *out = rn_message_text(&model->arena, name);
    if (*out && scope->owner)
        *out = rn_arena_printf(&model->arena, "%.*s/%s", RN_MAX_NAME / 4, scope->owner->import.name,
                               *out);
    if (!*out)
        return RN_OUT_OF_MEMORY;
    if (scope->owner)
        RN_TRY(rn_graph_unused_name(model->graph, &model->arena, *out, out));
    const rn_onnx_scope *top = scope;
    while (top->owner)
        top = top->owner->scope;
    size_t length = strlen(*out);
    if (length > RN_MAX_NAME || (top != scope && rn_map_get(&top->values, *out, length)))
        *out = NULL;
    return RN_OK;
}

rn_status rn_onnx_define(rn_onnx_scope *scope, const rn_import_node *node, rn_message name,
                         const rn_value *value, rn_onnx_doubts doubts) {
    rn_graph *graph = scope->model->graph;
    rn_onnx_value *entry = NULL;
    RN_TRY(rn_onnx_entry(scope, name, &entry));
    if (entry->is_defined)
        return rn_fail(RN_BAD_FILE, "'%s' is defined twice", rn_onnx_label(name).text);
    const char *text = NULL;
    /* A constant is outside every region, so naming it here would add a node to the region. */
    bool stays_bare = value && graph->region && rn_port_of(value)->node->kind == RN_NODE_CONSTANT;
    if (!stays_bare && !rn_onnx_is_container(scope->model, value))
        RN_TRY(name_in_graph(scope, name, &text));
    entry->value = text && value ? rn_import_name(graph, node, value, text) : value;
    entry->doubts = doubts;
    entry->is_defined = true;
    return graph->builder.status;
}

rn_status rn_onnx_declare(rn_onnx_scope *scope, rn_message message, uint32_t field) {
    for (rn_field found; rn_message_seek(&message, field, &found);) {
        rn_message info = rn_field_body(&found);
        rn_onnx_value *entry = NULL;
        RN_TRY(rn_onnx_entry(scope, rn_message_body(info, INFO_NAME), &entry));
        entry->info = info;
    }
    return RN_OK;
}

/* Exporters write 0, -1, "?" or "None" for a size that they do not know. They also give one name to
 * sizes that differ, so each use of a name is a dimension of its own. */
static rn_status read_dim(rn_message dim, rn_graph *graph, int64_t *out) {
    int64_t size = rn_message_int(dim, DIM_VALUE);
    rn_label name = rn_onnx_label(rn_message_body(dim, DIM_PARAM));
    *out = size > 0 ? size : RN_UNKNOWN;
    if (!graph || size > 0 || !*name.text || rn_choice_index("?|None|-1", name.text) >= 0)
        return RN_OK;
    return rn_graph_distinct_dim(graph, name.text, out);
}

/* An optional tensor is taken for its tensor. */
static rn_message tensor_in(rn_message type) {
    rn_message optional = rn_message_body(type, TYPE_OPTIONAL);
    return rn_message_body(optional.at ? rn_message_body(optional, OPTIONAL_ELEMENT) : type,
                           TYPE_TENSOR);
}

int64_t rn_onnx_declared_code(rn_message info) {
    return rn_message_int(tensor_in(rn_message_body(info, INFO_TYPE)), TENSOR_ELEMENT_TYPE);
}

rn_status rn_onnx_declared_type(rn_message info, rn_graph *graph, rn_type *out) {
    return rn_onnx_tensor_type(rn_message_body(info, INFO_TYPE), graph, out);
}

rn_status rn_onnx_tensor_type(rn_message type, rn_graph *graph, rn_type *out) {
    rn_message tensor = tensor_in(type);
    if (!tensor.at)
        return rn_fail(RN_UNSUPPORTED, "it is not declared as a tensor, and only those can be fed");
    RN_TRY(rn_tensor_proto_dtype(rn_message_int(tensor, TENSOR_ELEMENT_TYPE), &out->dtype));
    rn_message shape = rn_message_body(tensor, TENSOR_SHAPE);
    out->shape = (rn_shape){.rank = shape.at ? 0 : RN_UNKNOWN};
    for (rn_field dim; rn_message_seek(&shape, SHAPE_DIM, &dim);) {
        if (out->shape.rank == RN_MAX_RANK)
            return rn_fail(RN_UNSUPPORTED, "the rank passes the limit of %d", RN_MAX_RANK);
        RN_TRY(read_dim(rn_field_body(&dim), graph, &out->shape.dims[out->shape.rank++]));
    }
    return rn_shape_check_size(out->dtype, &out->shape);
}

void rn_onnx_scope_release(rn_onnx_scope *scope) {
    rn_map_release(&scope->values);
    rn_arena_release(&scope->arena);
}
