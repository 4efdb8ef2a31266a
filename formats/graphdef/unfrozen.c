/* Recognises TensorFlow's other kinds of file, and gives the Python that freezes each. */
#include <string.h>

#include "base/platform/library.h"
#include "formats/graphdef/graphdef.h"
#include "tensor/files/protobuf.h"

#define IMPORTS                                                       \
    "  import tensorflow as tf\n"                                     \
    "  from tensorflow.python.framework.convert_to_constants import " \
    "convert_variables_to_constants_v2\n"
#define WRITE(graph) "  tf.io.write_graph(" graph ", \".\", \"frozen.pb\", as_text=False)"
#define FREEZE "  frozen = convert_variables_to_constants_v2(function)\n" WRITE("frozen.graph")

#define CHECKPOINT_RECIPE                                                                     \
    "  import tensorflow.compat.v1 as tf\n"                                                   \
    "  with tf.Session(graph=tf.Graph()) as session:\n"                                       \
    "      tf.train.import_meta_graph(path + \".meta\").restore(session, path)\n"             \
    "      graph = tf.graph_util.convert_variables_to_constants(session, session.graph_def, " \
    "[\"OUTPUT\"])\n" WRITE("graph")

typedef enum file_kind { OTHER, SAVED_MODEL, KERAS, CHECKPOINT, TEXT } file_kind;

static const struct {
    const char *description, *recipe;
} kinds[] = {
    [SAVED_MODEL] = {"a SavedModel",
                     IMPORTS "  model = tf.saved_model.load(path)\n"
                             "  function = model.signatures[\"serving_default\"]\n" FREEZE},
    [KERAS] = {"a Keras model", IMPORTS
               "  model = tf.keras.models.load_model(path, compile=False)\n"
               "  inputs = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in model.inputs]\n"
               "  call = tf.function(lambda *x: model(list(x) if x[1:] else x[0]))\n"
               "  function = call.get_concrete_function(*inputs)\n" FREEZE},
    [CHECKPOINT] = {"part of a checkpoint", CHECKPOINT_RECIPE},
    [TEXT] = {"a GraphDef in text format",
              "  import tensorflow as tf\n"
              "  from google.protobuf import text_format\n"
              "  graph = text_format.Parse(open(path).read(), tf.compat.v1.GraphDef())\n" WRITE(
                  "graph")},
};

/* ---- Recognising ---- */

static bool holds_at(const uint8_t *bytes, size_t size, size_t offset, const char *text) {
    size_t length = strlen(text);
    return offset <= size && length <= size - offset && !memcmp(bytes + offset, text, length);
}

static size_t skip_blanks(const uint8_t *bytes, size_t size, size_t at) {
    for (bool in_comment = false; at < size; at++) {
        in_comment = bytes[at] == '#' || (in_comment && bytes[at] != '\n');
        if (!in_comment && !(bytes[at] && strchr(" \t\r\n", bytes[at])))
            break;
    }
    return at;
}

/* No statement of the graph language starts with a name and then a brace or a colon. */
static file_kind kind_of_text(const uint8_t *bytes, size_t size) {
    static const struct {
        char field[27];
        uint8_t kind;
    } openings[] = {{"node", TEXT},
                    {"library", TEXT},
                    {"versions", TEXT},
                    {"saved_model_schema_version", SAVED_MODEL},
                    {"meta_info_def", CHECKPOINT},
                    {"model_checkpoint_path", CHECKPOINT}};
    size_t start = skip_blanks(bytes, size, holds_at(bytes, size, 0, "\xef\xbb\xbf") ? 3 : 0);
    for (size_t i = 0; i < RN_COUNT(openings); i++) {
        if (!holds_at(bytes, size, start, openings[i].field))
            continue;
        size_t next = skip_blanks(bytes, size, start + strlen(openings[i].field));
        if (holds_at(bytes, size, next, "{") || holds_at(bytes, size, next, ":"))
            return (file_kind)openings[i].kind;
    }
    return OTHER;
}

/* A MetaGraphDef starts as a GraphDef does. But where a node has its op it has a list of ops, or
 * nothing, and its second field is a graph. */
static bool is_meta_graph(rn_message message) {
    rn_field info, graph;
    if (!rn_message_next(&message, &info) || info.number != 1 || info.type != RN_WIRE_BYTES ||
        !rn_message_next(&message, &graph) || graph.number != 2 || graph.type != RN_WIRE_BYTES)
        return false;
    rn_message ops = rn_message_body(info.body, 2);
    return rn_message_size(graph.body) && (!rn_message_size(ops) || *ops.at == '\n') &&
           !message.file->damage;
}

static file_kind kind_of_binary(const uint8_t *bytes, size_t size) {
    enum { ZIP_FIRST_NAME = 30 };
    static const char table_ending[] = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
    if (holds_at(bytes, size, 0, "\x89HDF\r\n\x1a\n"))
        return KERAS;
    if (holds_at(bytes, size, 0, "PK\3\4") &&
        (holds_at(bytes, size, ZIP_FIRST_NAME, "metadata.json") ||
         holds_at(bytes, size, ZIP_FIRST_NAME, "config.json")))
        return KERAS;
    if (holds_at(bytes, size, size - strlen(table_ending), table_ending))
        return CHECKPOINT;
    rn_proto file = {.start = bytes};
    rn_message root = rn_proto_root(&file, size);
    if (!holds_at(bytes, size, 0, "\x08\x01\x12"))
        return is_meta_graph(root) ? CHECKPOINT : OTHER;
    return is_meta_graph(rn_message_body(root, 2)) ? SAVED_MODEL : OTHER;
}

static file_kind kind_of(const uint8_t *bytes, size_t size) {
    file_kind kind = size ? kind_of_binary(bytes, size) : OTHER;
    return kind ? kind : kind_of_text(bytes, size);
}

bool rn_unfrozen_recognises(const uint8_t *bytes, size_t size) {
    return kind_of(bytes, size);
}

/* ---- Explaining ---- */

/* The first `length` bytes of `subject` are the path to use in the Python. */
static rn_status explain(const char *path, file_kind kind, const char *subject, size_t length) {
    rn_text quoted = {0};
    for (size_t i = 0; i < length; i++) {
        if (subject[i] == '\\' || subject[i] == '"')
            rn_text_append(&quoted, "\\", 1);
        rn_text_append(&quoted, &subject[i], 1);
    }
    rn_set_error(
        "%s is %s, and runnel reads a frozen GraphDef in binary. This Python writes one%s:\n"
        "  path = \"%s\"\n%s",
        path, kinds[kind].description,
        kind == CHECKPOINT ? ", given the name of the OUTPUT node" : "", rn_text_chars(&quoted),
        kinds[kind].recipe);
    rn_text_release(&quoted);
    return RN_UNSUPPORTED;
}

rn_status rn_unfrozen_read(rn_graph *graph, const char *path, rn_blob *blob) {
    file_kind kind = kind_of(blob->bytes, blob->size);
    const char *subject = path, *suffix = strrchr(rn_path_file_name(path), '.');
    if (kind == SAVED_MODEL)
        subject = graph->folder && *graph->folder ? graph->folder : ".";
    if (kind == CHECKPOINT && !suffix)
        subject = "model.ckpt";
    return explain(path, kind, subject,
                   kind == CHECKPOINT && suffix ? (size_t)(suffix - path) : strlen(subject));
}

rn_status rn_unfrozen_check_folder(const char *path) {
    rn_arena arena = {0};
    const char *binary = rn_path_join(&arena, path, "saved_model.pb");
    const char *text = rn_path_join(&arena, path, "saved_model.pbtxt");
    bool is_saved_model =
        *path && binary && text && (rn_path_is_file(binary) || rn_path_is_file(text));
    rn_arena_release(&arena);
    return is_saved_model ? explain(path, SAVED_MODEL, path, strlen(path)) : RN_OK;
}

rn_status rn_unfrozen_variable(bool is_captured) {
    return rn_fail(
        RN_UNSUPPORTED,
        "it is a variable, whose value is not in the file. This Python freezes the graph, "
        "given %s",
        is_captured ? "the concrete `function` that it came from:\n" IMPORTS FREEZE
                    : "the `path` of its checkpoint and the name of the OUTPUT "
                      "node:\n" CHECKPOINT_RECIPE);
}
