/* Loads a SavedModel in the steps of TensorFlow's own loader: choose a graph by its tags, restore
 * its variables, run its init op. */
#include "formats/savedmodel/savedmodel.h"

#include <string.h>

#include "base/platform/library.h"
#include "formats/graphdef/text/schema.h"
#include "formats/savedmodel/model.h"
#include "graph/metadata.h"

enum { META_GRAPHS = 2, KEY = 1, VALUE = 2, NAME = 1 };
enum { OP_LIST = 2, TAGS = 4, TENSORFLOW_VERSION = 5 }; /* the fields of a MetaInfoDef */
enum { NODE_LIST = 1, ANY_LIST = 5, ITEM = 1 };         /* of a CollectionDef and its lists */
enum { ASSET_TENSOR = 1, ASSET_FILE = 2, SIGNATURE_OUTPUTS = 2 };

/* Gives the value of that key in a map field, or an empty message. */
static rn_message map_get(rn_message message, uint32_t number, const char *key) {
    rn_message value = {0};
    for (rn_field field; rn_message_seek(&message, number, &field);)
        if (rn_message_equals(rn_message_body(rn_field_body(&field), KEY), key))
            value = rn_message_body(rn_field_body(&field), VALUE);
    return value;
}

rn_message rn_saved_collection(const rn_saved_model *model, const char *name, uint32_t kind) {
    return rn_message_body(map_get(model->meta_graph, RN_META_COLLECTION, name), kind);
}

rn_status rn_saved_find_edge(rn_saved_model *model, rn_message name, rn_tf_edge *out) {
    rn_tf_file *file = &model->importer.file;
    const char *text = rn_message_text(&file->arena, name);
    return text ? rn_tf_find_edge(file, text, out) : RN_OUT_OF_MEMORY;
}

/* ---- Recognising ---- */

/* Gives a bit for each of the first fields that the message has as a string or a message. Writers
 * differ in the order of fields, so only these sets tell TensorFlow's messages apart. */
static unsigned nested_fields(rn_message message) {
    unsigned found = 0;
    for (rn_field field; rn_message_next(&message, &field);)
        found |=
            field.type == RN_WIRE_BYTES && field.number <= RN_META_OBJECTS ? 1U << field.number : 0;
    return message.file->damage ? 0 : found;
}

static bool is_meta_graph_tag(uint8_t byte) {
    return (byte & 7) == RN_WIRE_BYTES && byte >> 3 && byte >> 3 <= RN_META_OBJECTS;
}

/* Where a MetaGraphDef has its saver, a GraphDef has a number. With no saver, it starts as a
 * GraphDef does, but where a node has its op it has a list of ops, or nothing. */
static bool is_meta_graph(const uint8_t *bytes, size_t size) {
    rn_proto file = {.start = bytes};
    rn_message root = rn_proto_root(&file, size);
    unsigned fields = size && is_meta_graph_tag(*bytes) ? nested_fields(root) : 0;
    if (!(fields & 1U << RN_META_GRAPH) || !(fields & 1U << RN_META_INFO))
        return false;
    if (fields & 1U << RN_META_SAVER)
        return true;
    rn_message ops = rn_message_body(rn_message_body(root, RN_META_INFO), OP_LIST);
    return rn_message_count(root, RN_META_INFO) == 1 && (!rn_message_size(ops) || *ops.at == '\n');
}

/* Most open with version 1 and a MetaGraphDef. Only the start of that is read, so that a file that
 * is cut short is recognised. An ONNX model that opens so has its producer's name there. */
static bool is_saved_model(const uint8_t *bytes, size_t size) {
    static const char opening[] = "\x08\x01\x12";
    size_t at = sizeof opening - 1;
    rn_proto file = {.start = bytes};
    if (*bytes == (META_GRAPHS << 3 | RN_WIRE_BYTES))
        return nested_fields(rn_proto_root(&file, size)) == 1U << META_GRAPHS;
    if (size <= at || memcmp(bytes, opening, at) != 0 || !bytes[at])
        return false;
    while (at < size && bytes[at] & 0x80)
        at++;
    return at + 1 >= size || is_meta_graph_tag(bytes[at + 1]);
}

bool rn_saved_model_recognises(const uint8_t *bytes, size_t size) {
    return size && (is_saved_model(bytes, size) || is_meta_graph(bytes, size));
}

bool rn_saved_model_recognises_text(const uint8_t *bytes, size_t size) {
    return rn_tf_text_recognises(rn_tf_saved_model_schema, bytes, size) ||
           rn_tf_text_recognises(rn_tf_meta_graph_schema, bytes, size);
}

/* ---- Choosing by tags ---- */

static void append_tags(rn_text *text, rn_message meta_graph) {
    rn_message info = rn_message_body(meta_graph, RN_META_INFO);
    const char *comma = "";
    for (rn_field field; rn_message_seek(&info, TAGS, &field); comma = ",") {
        rn_message tag = rn_field_body(&field);
        rn_text_printf(text, "%s%.*s", comma, (int)RN_MIN(rn_message_size(tag), RN_MAX_NAME),
                       tag.at ? (const char *)tag.at : "");
    }
}

/* Gives what follows the first tag of a list with commas. */
static const char *later_tags(const char *tags) {
    const char *comma = strchr(tags, ',');
    return comma ? comma + 1 : "";
}

static bool has_tags(const char *all, const char *some) {
    for (; *some; some = later_tags(some)) {
        size_t length = strcspn(some, ",");
        const char *at = all;
        while (*at && (strcspn(at, ",") != length || strncmp(at, some, length) != 0))
            at = later_tags(at);
        if (!*at)
            return false;
    }
    return true;
}

/* `choices` gets every graph's tags, with spaces between the graphs. */
static rn_status choose_meta_graph(rn_saved_model *model, rn_text *choices) {
    rn_graph *graph = model->importer.graph;
    rn_message root = model->importer.file.root;
    const char *asked = graph->settings.tags, *wanted = asked ? asked : "serve";
    size_t count = rn_message_count(root, META_GRAPHS);
    for (rn_field field; rn_message_seek(&root, META_GRAPHS, &field);) {
        rn_text_printf(choices, "%s", choices->length ? " " : "");
        size_t start = choices->length;
        append_tags(choices, rn_field_body(&field));
        RN_TRY(rn_text_status(choices));
        const char *own = rn_text_chars(choices) + start;
        bool fits = (!asked && count == 1) || (has_tags(own, wanted) && has_tags(wanted, own));
        if (!fits || model->meta_graph.at)
            continue;
        model->meta_graph = rn_field_body(&field);
        RN_TRY(rn_graph_add_metadata_text(graph, "tags", own));
    }
    if (!count)
        return rn_fail(RN_BAD_FILE, "it holds no graph");
    if (!model->meta_graph.at)
        return rn_fail(RN_NOT_FOUND, "no graph has just the tags '%.200s'; choose among: %.1000s",
                       wanted, rn_text_chars(choices));
    if (count == 1)
        return RN_OK;
    return rn_graph_add_metadata_text(graph, "all_tags", rn_text_chars(choices));
}

/* ---- The init op ---- */

/* An asset's tensor is a string, which TensorFlow feeds with the file's path. */
static rn_status feed_asset(rn_saved_model *model, rn_message definition) {
    rn_tf_importer *importer = &model->importer;
    rn_tf_resource *asset = RN_NEW(&importer->file.arena, rn_tf_resource, 1);
    const char *name =
        rn_message_text(&importer->file.arena, rn_message_body(definition, ASSET_FILE));
    if (!asset || !name)
        return RN_OUT_OF_MEMORY;
    *asset = (rn_tf_resource){.name = name, .asset = name};
    rn_tf_edge edge;
    RN_TRY(rn_saved_find_edge(
        model, rn_message_body(rn_message_body(definition, ASSET_TENSOR), NAME), &edge));
    rn_import_begin(importer->graph, edge.node->name, edge.node->op);
    const rn_value *handle = rn_tf_new_handle(importer, asset);
    RN_TRY(importer->graph->builder.status);
    return rn_tf_feed_edge(&importer->file, edge, handle);
}

/* TensorFlow 1 lists the assets in a collection, each wrapped in an Any. */
static rn_status feed_assets(rn_saved_model *model) {
    rn_message fields = model->meta_graph;
    rn_message old = rn_saved_collection(model, "saved_model_assets", ANY_LIST);
    for (rn_field field; rn_message_seek(&fields, RN_META_ASSET, &field);)
        RN_TRY(feed_asset(model, rn_field_body(&field)));
    for (rn_field field; rn_message_seek(&old, ITEM, &field);)
        RN_TRY(feed_asset(model, rn_message_body(rn_field_body(&field), VALUE)));
    return RN_OK;
}

/* The init op has been kept in three places over the years. */
static rn_message init_op_name(const rn_saved_model *model) {
    static const char collections[][20] = {"saved_model_main_op", "legacy_init_op"};
    rn_message signature = map_get(model->meta_graph, RN_META_SIGNATURE, RN_INIT_SIGNATURE);
    rn_message name =
        rn_message_body(map_get(signature, SIGNATURE_OUTPUTS, RN_INIT_SIGNATURE), NAME);
    for (size_t i = 0; !name.at && i < RN_COUNT(collections); i++)
        name = rn_message_body(rn_saved_collection(model, collections[i], NODE_LIST), ITEM);
    return name;
}

/* Without an init op the tables are filled as a GraphDef's are. */
static rn_status initialize(rn_saved_model *model) {
    rn_message name = init_op_name(model);
    rn_tf_edge op = {0};
    if (name.at)
        RN_TRY(rn_saved_find_edge(model, name, &op));
    else
        RN_TRY(rn_tf_list_table_initializers(&model->importer.file.main, &model->roots));
    if (op.node && op.node->input_count)
        RN_TRY(RN_PUSH(model->roots, op));
    if (model->roots.count)
        RN_TRY(feed_assets(model));
    return rn_tf_initialize(&model->importer, &model->roots);
}

/* ---- Loading ---- */

/* Records the model's files, whether or not they are read, so that no output replaces one. */
static rn_status note_files(rn_tf_importer *importer, const char *subfolder, const char *pattern) {
    rn_arena *arena = &importer->file.arena;
    const char *own = importer->graph->folder;
    const char *folder = rn_path_join(arena, *own ? own : ".", subfolder);
    rn_names names = {0};
    rn_status status = folder ? rn_folder_names(arena, folder, &names) : RN_OUT_OF_MEMORY;
    for (size_t i = 0; !status && i < names.count; i++) {
        if (!rn_name_matches(names.items[i], pattern))
            continue;
        const char *path = rn_path_join(arena, folder, names.items[i]);
        status = path ? rn_graph_note_file(importer->graph, path) : RN_OUT_OF_MEMORY;
    }
    rn_free(names.items);
    return status;
}

/* A checkpoint's bundle has the name of its MetaGraphDef, less the extension. */
static rn_status find_files(rn_tf_importer *importer, const char *path, bool is_checkpoint) {
    rn_arena *arena = &importer->file.arena;
    const char *folder = importer->graph->folder, *dot = strrchr(rn_path_file_name(path), '.');
    if (!folder)
        return RN_OK;
    int stem = (int)(dot ? (size_t)(dot - path) : strlen(path));
    importer->bundle.prefix = is_checkpoint ? rn_arena_printf(arena, "%.*s", stem, path)
                                            : rn_path_join(arena, folder, "variables/variables");
    if (!importer->bundle.prefix)
        return RN_OUT_OF_MEMORY;
    static const char parts[][2][18] = {{"variables", "variables.*"},
                                        {"assets", "*"},
                                        {".", "fingerprint.pb"},
                                        {".", "keras_metadata.pb"}};
    for (size_t i = 0; !is_checkpoint && i < RN_COUNT(parts); i++)
        RN_TRY(note_files(importer, parts[i][0], parts[i][1]));
    return RN_OK;
}

static rn_status load(rn_saved_model *model, const char *path, rn_text *tags) {
    rn_tf_importer *importer = &model->importer;
    rn_graph *graph = importer->graph;
    bool is_checkpoint = is_meta_graph(importer->blob->bytes, importer->blob->size);
    if (is_checkpoint && graph->settings.tags)
        return rn_fail(RN_NOT_FOUND, "a checkpoint has no tags");
    if (is_checkpoint)
        model->meta_graph = importer->file.root;
    else
        RN_TRY(choose_meta_graph(model, tags));
    rn_message info = rn_message_body(model->meta_graph, RN_META_INFO);
    RN_TRY(
        rn_import_metadata(graph, "tensorflow_version", rn_message_body(info, TENSORFLOW_VERSION)));
    if (graph->settings.nodes)
        RN_TRY(rn_import_metadata(graph, "meta_graph_def", model->meta_graph));
    RN_TRY(rn_saved_describe_signatures(model));
    RN_TRY(find_files(importer, path, is_checkpoint));
    RN_TRY(rn_tf_read_graph(&importer->file, rn_message_body(model->meta_graph, RN_META_GRAPH)));
    RN_TRY(rn_saved_follow_restore(model));
    RN_TRY(rn_saved_mark_trainable(model));
    RN_TRY(initialize(model));
    return rn_saved_build(model);
}

rn_status rn_saved_model_read(rn_graph *graph, const char *path, rn_blob *blob) {
    rn_saved_model model = {0};
    rn_text tags = {0};
    rn_tf_importer_open(&model.importer, graph, blob);
    rn_status status = rn_tf_importer_close(&model.importer, load(&model, path, &tags));
    rn_text_release(&tags);
    rn_free(model.roots.items);
    return model.importer.is_other_file_at_fault ? status : rn_annotate(status, "%s", path);
}

rn_status rn_saved_model_read_text(rn_graph *graph, const char *path, rn_blob *blob) {
    bool is_checkpoint = rn_tf_text_recognises(rn_tf_meta_graph_schema, blob->bytes, blob->size);
    return rn_tf_text_read(is_checkpoint ? rn_tf_meta_graph_schema : rn_tf_saved_model_schema,
                           rn_saved_model_read, graph, path, blob);
}
