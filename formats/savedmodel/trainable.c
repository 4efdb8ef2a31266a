/* Finds which variables are trainable, so that fine-tuning need not guess.
 *
 * TensorFlow 1 lists them in a collection. TensorFlow 2 says so in its graph of Python objects, and
 * a variable's key in the bundle is its path there: "layer-1/kernel/.ATTRIBUTES/VARIABLE_VALUE". */
#include <string.h>

#include "formats/savedmodel/model.h"

enum { BYTES_LIST = 2, ITEM = 1, VARIABLE_NAME = 1 };
enum { OBJECT = 1, CHILD = 1, CHILD_ID = 1, CHILD_NAME = 2, VARIABLE = 7, TRAINABLE = 3 };

/* Each item is an encoded VariableDef. TensorFlow's loader does not read them, so one that is
 * damaged, or whose node was stripped from the graph, is passed over. */
static rn_status mark_collected(rn_saved_model *model) {
    rn_message list = rn_saved_collection(model, "trainable_variables", BYTES_LIST);
    for (rn_field field; rn_message_seek(&list, ITEM, &field);) {
        rn_proto item = {.start = field.body.at};
        rn_message name =
            rn_message_body(rn_proto_root(&item, rn_message_size(field.body)), VARIABLE_NAME);
        rn_tf_edge edge;
        rn_status status = rn_saved_find_edge(model, name, &edge);
        if (status == RN_OUT_OF_MEMORY)
            return status;
        if (status || !rn_tf_makes_resource(edge.node))
            continue;
        rn_tf_resource *variable = NULL;
        RN_TRY(rn_tf_find_resource(&model->importer, edge.node, &variable));
        variable->is_trainable = true;
    }
    return RN_OK;
}

/* ---- The object graph ---- */

typedef struct object {
    rn_message fields;
    rn_map children; /* by name; filled when a path first passes through */
} object;

typedef struct object_graph {
    object *objects;
    size_t count;
} object_graph;

static rn_status index_children(const object_graph *graph, object *parent) {
    rn_message fields = parent->fields;
    for (rn_field field; rn_message_seek(&fields, CHILD, &field);) {
        rn_message name = rn_message_body(rn_field_body(&field), CHILD_NAME);
        uint64_t id = (uint64_t)rn_message_int(rn_field_body(&field), CHILD_ID);
        if (name.at && id < graph->count)
            RN_TRY(
                rn_map_put(&parent->children, name.at, rn_message_size(name), &graph->objects[id]));
    }
    return RN_OK;
}

/* In a path, "." is written ".." and "/" is written ".S". */
static size_t read_step(const char **path, char *name) {
    const char *at = *path;
    size_t length = 0;
    for (; *at && *at != '/' && length < RN_MAX_NAME; at++) {
        bool is_escaped = *at == '.' && at[1];
        at += is_escaped;
        name[length++] = (char)(is_escaped && *at == 'S' ? '/' : *at);
    }
    *path = at + (*at == '/');
    return length;
}

static rn_status mark_by_path(const object_graph *graph, rn_tf_resource *variable) {
    static const char end[] = ".ATTRIBUTES/";
    object *at = graph->objects;
    for (const char *path = variable->saved->key; at && strncmp(path, end, sizeof end - 1) != 0;) {
        char name[RN_MAX_NAME];
        size_t length = read_step(&path, name);
        if (!at->children.count)
            RN_TRY(index_children(graph, at));
        at = length ? rn_map_get(&at->children, name, length) : NULL;
    }
    if (at && rn_message_int(rn_message_body(at->fields, VARIABLE), TRAINABLE))
        variable->is_trainable = true;
    return RN_OK;
}

rn_status rn_saved_mark_trainable(rn_saved_model *model) {
    RN_TRY(mark_collected(model));
    rn_message objects = rn_message_body(model->meta_graph, RN_META_OBJECTS);
    size_t count = rn_message_count(objects, OBJECT);
    object_graph graph = {RN_NEW(&model->importer.file.arena, object, count), 0};
    if (!graph.objects)
        return RN_OUT_OF_MEMORY;
    for (rn_field field; rn_message_seek(&objects, OBJECT, &field);)
        graph.objects[graph.count++].fields = rn_field_body(&field);
    const rn_map *resources = &model->importer.resources;
    rn_status status = RN_OK;
    for (size_t i = 0; graph.count && !status && i < resources->capacity; i++) {
        rn_tf_resource *resource = resources->entries[i].value;
        if (resources->entries[i].key && resource->saved->key)
            status = mark_by_path(&graph, resource);
    }
    for (size_t i = 0; i < graph.count; i++)
        rn_map_release(&graph.objects[i].children);
    return status;
}
