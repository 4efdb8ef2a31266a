/* The table of loaders, which tells a file's format by its content, and the public calls that read
 * and write graphs. This is the only file that knows whether the build has formats/. */
#include <string.h>

#include "base/deferred.h"
#include "base/platform/float_mode.h"
#include "base/platform/library.h"
#include "graph/dsl/dsl.h"
#include "graph/dsl/source.h"
#ifdef RN_HAVE_FORMATS
#include "formats/formats.h"
#endif

typedef struct loader {
    bool (*recognises)(const uint8_t *bytes, size_t size);
    /* Builds the graph, and may retain the blob. */
    rn_status (*read)(rn_graph *graph, const char *path, rn_blob *blob);
    bool is_saved_model;
} loader;

static rn_status read_language(rn_graph *graph, const char *path, rn_blob *blob) {
    return rn_dsl_read(graph, path, blob->bytes, blob->size);
}

#ifdef RN_HAVE_FORMATS

/* Source comes after the other kinds of text, since any text might be source. */
static const loader loaders[] = {{rn_foreign_recognises, rn_foreign_read, false},
                                 {rn_saved_model_recognises, rn_saved_model_read, true},
                                 {rn_saved_model_recognises_text, rn_saved_model_read_text, true},
                                 {rn_graphdef_recognises_text, rn_graphdef_read_text, false},
                                 {rn_source_is_text, read_language, false},
                                 {rn_graphdef_recognises, rn_graphdef_read, false},
                                 {rn_onnx_matches, rn_onnx_read, false}};

static rn_status refuse_binary(const char *path) {
    return rn_fail(RN_BAD_FILE, "%s is a binary file, but neither a GraphDef nor an ONNX model",
                   path);
}

static rn_status refuse_saved_model(const char *path) {
    return rn_fail(RN_BAD_FILE, "%s is damaged: it does not start as a SavedModel does", path);
}

static rn_status save(const rn_graph *graph, const char *path) {
    return rn_export_save(graph, path);
}

#else

#define NO_FORMATS "this runnel was built with RUNNEL_FORMATS=OFF, and has no "

static const loader loaders[] = {{rn_source_is_text, read_language, false}};

static rn_status refuse_binary(const char *path) {
    return rn_fail(RN_UNSUPPORTED,
                   "%s is a binary file, but " NO_FORMATS "importer for a GraphDef or an ONNX "
                   "model; `runnel convert` from a full build turns either into .rnl",
                   path);
}

static rn_status refuse_saved_model(const char *path) {
    return rn_fail(RN_UNSUPPORTED, "%s is a SavedModel, but " NO_FORMATS "importers", path);
}

static rn_status save(const rn_graph *graph, const char *path) {
    (void)graph;
    return rn_fail(RN_UNSUPPORTED, "cannot write %s: " NO_FORMATS "exporter", path);
}

#endif

/* A .npy file has a signature. Safetensors starts with a 64-bit length and a brace. */
static bool holds_tensors(const rn_blob *blob) {
    return blob->size > 8 &&
           (!memcmp(blob->bytes, "\x93NUMPY", 6) || !memcmp(blob->bytes + 4, "\0\0\0\0{", 5));
}

/* `is_in_folder` says that the file was found in a folder, which only a SavedModel's can be. */
static rn_status read_blob(rn_graph *graph, const char *path, rn_blob *blob, bool is_in_folder) {
    if (!is_in_folder && holds_tensors(blob))
        return rn_fail(RN_BAD_FILE,
                       "%s is a binary file of tensors, and holds no graph; a .rnl "
                       "model can load() them as its weights",
                       path);
    const loader *found = loaders;
    while ((is_in_folder && !found->is_saved_model) || !found->recognises(blob->bytes, blob->size))
        if (++found == loaders + RN_COUNT(loaders))
            return is_in_folder ? refuse_saved_model(path) : refuse_binary(path);
    if (!found->is_saved_model && (graph->settings.signature || graph->settings.tags))
        return rn_fail(RN_INVALID_ARGUMENT, "%s is not a SavedModel, so it has no %s", path,
                       graph->settings.tags ? "tags" : "signatures");
    if (found->read != read_language && graph->settings.define)
        return rn_fail(RN_INVALID_ARGUMENT, "%s is not source, so it has no const to define", path);
    return found->read(graph, path, blob);
}

/* Gives the file of a SavedModel's folder, or else the path itself. */
static const char *model_file(rn_arena *arena, const char *path) {
    static const char *const names[] = {"saved_model.pb", "saved_model.pbtxt"};
    for (size_t i = 0; *path && i < RN_COUNT(names); i++) {
        const char *inside = rn_path_join(arena, path, names[i]);
        if (!inside || rn_path_is_file(inside))
            return inside;
    }
    return path;
}

/* Users name the folder of a hub's model as they would a SavedModel's. */
static rn_status explain_unreadable(rn_arena *arena, const char *path, rn_status status) {
    rn_names names = {0};
    if (status == RN_IO_ERROR && !rn_folder_names(arena, path, &names) && names.count)
        rn_set_error("'%s' is a folder with no saved_model.pb; name the model's own file", path);
    rn_free(names.items);
    return status;
}

static rn_status read_path(rn_graph *graph, const char *path, rn_blob **blob) {
    const char *file = model_file(&graph->arena, path);
    if (!file)
        return RN_OUT_OF_MEMORY;
    rn_status status = graph->settings.weights && rn_graph_should_defer(graph, file)
                           ? rn_blob_hold(file, true, blob)
                           : rn_blob_read_and_hold(file, RN_SMALLEST_DEFERRED_FILE, blob);
    RN_TRY(explain_unreadable(&graph->arena, file, status));
    RN_TRY(rn_graph_note_model(graph, file));
    return read_blob(graph, file, *blob, file != path);
}

static rn_status read_settings(const rn_setting *settings, size_t count, rn_load_settings *out) {
    const char **fields[] = {&out->tags, &out->signature, &out->nodes, &out->define, &out->weights};
    for (size_t i = 0; i < count; i++) {
        const char *key = settings && settings[i].key ? settings[i].key : "";
        int index = rn_choice_index("tags|signature|nodes|define|weights", key);
        if (!settings || index < 0)
            return rn_fail(RN_INVALID_ARGUMENT,
                           "there is no setting '%.200s'; there are tags, signature, nodes, define "
                           "and weights",
                           key);
        if (settings[i].value)
            *fields[index] = settings[i].value;
        if (out->define && !strchr(out->define, '='))
            return rn_fail(RN_INVALID_ARGUMENT, "a define is NAME=VALUE, not '%.200s'",
                           out->define);
    }
    if (out->weights && strcmp(out->weights, "lazy") != 0)
        return rn_fail(RN_INVALID_ARGUMENT, "the setting 'weights' can only be 'lazy'");
    out->all = settings;
    out->count = count;
    if (out->nodes && (strcmp(out->nodes, "all") != 0 || out->signature))
        return rn_fail(RN_INVALID_ARGUMENT,
                       "the setting 'nodes' can only be 'all', and takes the place of a signature");
    return RN_OK;
}

/* Closes the files of a graph that was read, or frees the graph if reading failed. */
static rn_status finish(rn_graph **graph, rn_status status) {
    if (status) {
        rn_graph_free(*graph);
        *graph = NULL;
    } else {
        rn_graph_close_files(*graph);
        (*graph)->folder = "";
        (*graph)->path = NULL;
        (*graph)->settings = (rn_load_settings){0};
        (*graph)->is_imported = false;
    }
    return status;
}

rn_status rn_graph_parse(const char *source, rn_graph **graph) {
    return rn_custom_ops_parse(NULL, source, graph);
}

rn_status rn_custom_ops_parse(const rn_custom_ops *ops, const char *source, rn_graph **graph) {
    RN_REQUIRE(graph);
    *graph = NULL;
    RN_REQUIRE(source);
    RN_TRY(rn_graph_create_with(rn_custom_list_of(ops), graph));
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = rn_dsl_read(*graph, "<source>", (const uint8_t *)source, strlen(source));
    return rn_float_mode_leave(&host, finish(graph, status));
}

rn_status rn_graph_load(const char *path, rn_graph **graph) {
    return rn_custom_ops_load(NULL, path, NULL, 0, graph);
}

rn_status rn_graph_load_with(const char *path, const rn_setting *settings, size_t setting_count,
                             rn_graph **graph) {
    return rn_custom_ops_load(NULL, path, settings, setting_count, graph);
}

rn_status rn_custom_ops_load(const rn_custom_ops *ops, const char *path, const rn_setting *settings,
                             size_t setting_count, rn_graph **graph) {
    RN_REQUIRE(graph);
    *graph = NULL;
    RN_REQUIRE(path);
    RN_TRY(rn_graph_create_with(rn_custom_list_of(ops), graph));
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_blob *blob = NULL;
    rn_status status = read_settings(settings, setting_count, &(*graph)->settings);
    if (!status)
        status = read_path(*graph, path, &blob);
    rn_blob_release(blob);
    return rn_float_mode_leave(&host, finish(graph, status));
}

rn_status rn_graph_decode(const void *bytes, size_t size, rn_graph **graph) {
    return rn_custom_ops_decode(NULL, bytes, size, graph);
}

rn_status rn_custom_ops_decode(const rn_custom_ops *ops, const void *bytes, size_t size,
                               rn_graph **graph) {
    RN_REQUIRE(graph);
    *graph = NULL;
    RN_REQUIRE(bytes);
    RN_TRY(rn_graph_create_with(rn_custom_list_of(ops), graph));
    (*graph)->folder = NULL;
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_blob *blob = NULL;
    rn_status status = rn_blob_copy(bytes, size, &blob);
    if (!status)
        status = read_blob(*graph, "<bytes>", blob, false);
    rn_blob_release(blob);
    return rn_float_mode_leave(&host, finish(graph, status));
}

rn_status rn_graph_save(const rn_graph *graph, const char *path) {
    RN_REQUIRE(graph);
    RN_REQUIRE(path);
    const rn_model_file *file = rn_model_files_find(graph->model_files, path);
    if (file && !file->is_source)
        return rn_model_files_protect(file, path);
    return save(graph, path);
}
