/* A SavedModel's signatures: describing them, choosing one, and giving its keys to the inputs and
 * outputs of the graph. */
#include <stdlib.h>
#include <string.h>

#include "formats/savedmodel/model.h"
#include "graph/metadata.h"
#include "graph/names.h"
#include "ops/formula.h"

enum { KEY = 1, VALUE = 2, INPUTS = 1, OUTPUTS = 2 };
enum { TENSOR_NAME = 1, TENSOR_DTYPE = 2, TENSOR_SHAPE = 3 }; /* the fields of a TensorInfo */

/* An entry of a map whose keys are strings. */
typedef struct entry {
    const char *key;
    rn_message value;
} entry;

typedef struct entries {
    entry *items;
    size_t count;
} entries;

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const entry *)a)->key, ((const entry *)b)->key);
}

/* A file has a map's entries in any order, so they are sorted. */
static rn_status read_map(rn_saved_model *model, rn_message message, uint32_t number,
                          entries *out) {
    rn_arena *arena = &model->importer.file.arena;
    *out = (entries){RN_NEW(arena, entry, rn_message_count(message, number)), 0};
    if (!out->items)
        return RN_OUT_OF_MEMORY;
    for (rn_field field; rn_message_seek(&message, number, &field);) {
        const char *key = rn_message_text(arena, rn_message_body(rn_field_body(&field), KEY));
        if (!key)
            return RN_OUT_OF_MEMORY;
        /* These two name the init op and the train op, and are not for callers. */
        if (strcmp(key, RN_INIT_SIGNATURE) != 0 && strcmp(key, "__saved_model_train_op") != 0)
            out->items[out->count++] = (entry){key, rn_message_body(rn_field_body(&field), VALUE)};
    }
    qsort(out->items, out->count, sizeof *out->items, compare_keys);
    return RN_OK;
}

/* A sparse or ragged tensor has no name of its own, only components. */
static rn_status read_type(rn_message info, rn_type *out) {
    rn_message shape = rn_message_body(info, TENSOR_SHAPE);
    out->shape.rank = RN_UNKNOWN;
    if (!rn_message_body(info, TENSOR_NAME).at)
        return rn_fail(RN_UNSUPPORTED, "runnel has no sparse or ragged tensors");
    if (shape.at)
        RN_TRY(rn_tf_read_shape(shape, &out->shape));
    return rn_tf_check_dtype(rn_message_int(info, TENSOR_DTYPE), &out->dtype);
}

/* ---- Describing ---- */

static rn_label type_label(rn_message info) {
    rn_type type;
    if (!read_type(info, &type))
        return rn_type_label(type.dtype, &type.shape, NULL);
    if (!rn_message_body(info, TENSOR_NAME).at)
        return rn_label_printf("sparse or ragged");
    bool is_string = rn_message_int(info, TENSOR_DTYPE) == RN_TF_DT_STRING;
    return rn_label_printf("%s%s", is_string ? "string" : "other",
                           type.shape.rank ? rn_shape_label(&type.shape).text : "");
}

/* A line for each key, such as "input x: f32[?, 3]". */
static rn_status describe(rn_saved_model *model, const entry *signature, rn_text *text) {
    text->length = 0;
    for (uint32_t side = INPUTS; side <= OUTPUTS; side++) {
        entries keys;
        RN_TRY(read_map(model, signature->value, side, &keys));
        for (size_t i = 0; i < keys.count; i++)
            rn_text_printf(text, "%s%s %s: %s", text->length ? "\n" : "",
                           side == INPUTS ? "input" : "output", keys.items[i].key,
                           type_label(keys.items[i].value).text);
    }
    RN_TRY(rn_text_status(text));
    const char *key = rn_arena_printf(&model->importer.file.arena, "signature:%s", signature->key);
    if (!key)
        return RN_OUT_OF_MEMORY;
    return rn_graph_add_metadata(model->importer.graph, (rn_bytes){key, strlen(key)},
                                 (rn_bytes){text->chars, text->length});
}

rn_status rn_saved_describe_signatures(rn_saved_model *model) {
    entries signatures;
    RN_TRY(read_map(model, model->meta_graph, RN_META_SIGNATURE, &signatures));
    rn_text text = {0};
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < signatures.count; i++)
        status = describe(model, &signatures.items[i], &text);
    rn_text_release(&text);
    return status;
}

/* ---- Inputs ---- */

/* TensorFlow goes by the node and not by the signature, so a placeholder's own type comes first. */
static rn_status input_type(rn_saved_model *model, rn_message info, rn_tf_node *node,
                            rn_type *out) {
    if (!rn_tf_is_built_by(node, rn_tf_build_placeholder) &&
        !rn_tf_is_built_by(node, rn_tf_build_default))
        return read_type(info, out);
    rn_tf_instance top = {.importer = &model->importer};
    return rn_tf_declared_type(&(rn_tf_call){.instance = &top, .node = node}, out);
}

/* The value keeps TensorFlow's name too. */
static rn_status feed_new_input(rn_saved_model *model, const entry *key, rn_tf_edge edge,
                                const rn_type *type) {
    rn_graph *graph = model->importer.graph;
    rn_import_begin(graph, key->key, "input");
    const rn_value *value = rn_graph_add_input(graph, type);
    const char *name = rn_tf_output_name(&model->importer, edge);
    RN_TRY(graph->builder.status);
    if (*name && (edge.port || strcmp(edge.node->name, key->key) != 0))
        RN_TRY(rn_graph_name(graph, value, name));
    return rn_tf_feed_edge(&model->importer.file, edge, value);
}

/* An input that runnel has no tensor for, such as a string, is left to become a stand-in. Several
 * keys may name one input. */
static rn_status add_input(rn_saved_model *model, const entry *key) {
    rn_message name = rn_message_body(key->value, TENSOR_NAME);
    rn_tf_edge edge;
    rn_type type = {0};
    if (!name.at)
        return RN_OK;
    RN_TRY(rn_saved_find_edge(model, name, &edge));
    if (input_type(model, key->value, edge.node, &type))
        return RN_OK;
    if (!rn_tf_fed_value(edge))
        RN_TRY(feed_new_input(model, key, edge, &type));
    return rn_graph_name(model->importer.graph, rn_tf_fed_value(edge), key->key);
}

/* ---- Outputs ---- */

static rn_status add_root(rn_saved_model *model, const entry *key) {
    rn_message name = rn_message_body(key->value, TENSOR_NAME);
    rn_tf_edge edge;
    if (!name.at)
        return RN_OK;
    RN_TRY(rn_saved_find_edge(model, name, &edge));
    edge.node->used_ports = RN_MAX(edge.node->used_ports, edge.port + 1);
    return RN_PUSH(model->roots, edge);
}

static const rn_value *value_of_output(rn_saved_model *model, const entry *key) {
    rn_tf_importer *importer = &model->importer;
    rn_builder *b = &importer->graph->builder;
    rn_import_node node = rn_import_begin(importer->graph, key->key, "output");
    rn_message name = rn_message_body(key->value, TENSOR_NAME);
    rn_tf_edge edge;
    const rn_value *value = NULL;
    if (name.at && rn_builder_check(b, rn_saved_find_edge(model, name, &edge)))
        value = RN_UNARY(b, identity, rn_tf_edge_handle(&importer->top, edge));
    else if (!b->status)
        b->status = read_type(key->value, &(rn_type){0});
    if (!value)
        rn_import_stand_ins(importer->graph, &node, (rn_values){0},
                            &(rn_type){RN_U8, {.rank = RN_UNKNOWN}}, 1, &value);
    return value;
}

static rn_status add_output(rn_saved_model *model, const entry *key) {
    rn_graph *graph = model->importer.graph;
    const rn_value *value = value_of_output(model, key);
    RN_TRY(graph->builder.status);
    bool is_input_too = rn_names_get(&graph->names, key->key);
    RN_TRY(is_input_too ? rn_graph_name_fetched(graph, value, key->key)
                        : rn_graph_name(graph, value, key->key));
    return rn_graph_add_output(graph, value);
}

/* ---- Building ---- */

static rn_status promise_name(rn_saved_model *model, const entry *key) {
    return rn_graph_promise_name(model->importer.graph, key->key);
}

static rn_status for_each(rn_saved_model *model, entries keys,
                          rn_status (*step)(rn_saved_model *, const entry *)) {
    for (size_t i = 0; i < keys.count; i++) {
        rn_status status = step(model, &keys.items[i]);
        RN_TRY(rn_annotate(status, "the signature's key '%.200s'", keys.items[i].key));
    }
    return RN_OK;
}

/* The keys are promised first, so that no node takes one for its own name. */
static rn_status build_signature(rn_saved_model *model, const entry *signature) {
    entries inputs, outputs;
    RN_TRY(read_map(model, signature->value, INPUTS, &inputs));
    RN_TRY(read_map(model, signature->value, OUTPUTS, &outputs));
    RN_TRY(rn_graph_add_metadata_text(model->importer.graph, "signature", signature->key));
    model->roots.count = 0;
    RN_TRY(for_each(model, inputs, promise_name));
    RN_TRY(for_each(model, outputs, promise_name));
    RN_TRY(for_each(model, inputs, add_input));
    RN_TRY(for_each(model, outputs, add_root));
    RN_TRY(rn_tf_build_main(&model->importer, &model->roots));
    return for_each(model, outputs, add_output);
}

static rn_status refuse_choice(entries signatures, const char *wanted) {
    rn_text names = {0};
    for (size_t i = 0; i < signatures.count && names.length < RN_MESSAGE_SIZE; i++)
        rn_text_printf(&names, "%s%s", i ? ", " : "choose among: ", signatures.items[i].key);
    rn_set_error("it has no signature '%.200s'; %s", wanted,
                 signatures.count ? rn_text_chars(&names)
                                  : "it was saved without any, so pass signatures= to "
                                    "tf.saved_model.save");
    rn_text_release(&names);
    return RN_NOT_FOUND;
}

/* With no signature, a graph of TensorFlow 1 still has its nodes. One of TensorFlow 2 has none but
 * the saver's. */
rn_status rn_saved_build(rn_saved_model *model) {
    const rn_load_settings *settings = &model->importer.graph->settings;
    entries signatures;
    RN_TRY(read_map(model, model->meta_graph, RN_META_SIGNATURE, &signatures));
    bool is_bare = !signatures.count && !rn_message_count(model->meta_graph, RN_META_OBJECTS);
    if (settings->nodes || (is_bare && !settings->signature))
        return rn_tf_build_main(&model->importer, NULL);
    const char *wanted = settings->signature ? settings->signature : "serving_default";
    for (size_t i = 0; i < signatures.count; i++)
        if (!strcmp(signatures.items[i].key, wanted) ||
            (!settings->signature && signatures.count == 1))
            return build_signature(model, &signatures.items[i]);
    return refuse_choice(signatures, wanted);
}
