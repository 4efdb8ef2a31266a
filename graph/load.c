/* Graphs from source text and from files, whose formats are told apart by content. */
#include <string.h>

#include "base/platform/file.h"
#include "base/platform/float_mode.h"
#include "formats/graphdef/graphdef.h"
#include "formats/onnx/onnx.h"
#include "graph/dsl/dsl.h"
#include "graph/dsl/source.h"

typedef struct format {
    bool (*recognises)(const uint8_t *bytes, size_t size);
    /* May retain the blob. */
    rn_status (*read)(rn_graph *graph, const char *path, rn_blob *blob);
} format;

static rn_status read_language(rn_graph *graph, const char *path, rn_blob *blob) {
    return rn_dsl_read(graph, path, blob->bytes, blob->size);
}

static const format formats[] = {{rn_unfrozen_recognises, rn_unfrozen_read},
                                 {rn_source_is_text, read_language},
                                 {rn_graphdef_recognises, rn_graphdef_read},
                                 {rn_onnx_matches, rn_onnx_read}};

static rn_status read_file(rn_graph *graph, const char *path, rn_blob *blob) {
    graph->folder = rn_path_folder(&graph->arena, path);
    if (!graph->folder)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < RN_COUNT(formats); i++)
        if (formats[i].recognises(blob->bytes, blob->size))
            return formats[i].read(graph, path, blob);
    return rn_fail(RN_BAD_FILE, "%s is a binary file, but neither a GraphDef nor an ONNX model",
                   path);
}

/* Hands over a graph that was read, or frees it. */
static rn_status finish(rn_graph **graph, rn_status status) {
    if (status) {
        rn_graph_free(*graph);
        *graph = NULL;
    } else {
        rn_graph_close_files(*graph);
        (*graph)->folder = "";
    }
    return status;
}

rn_status rn_graph_parse(const char *source, rn_graph **graph) {
    RN_REQUIRE(graph);
    *graph = NULL;
    RN_REQUIRE(source);
    RN_TRY(rn_graph_create(graph));
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = rn_dsl_read(*graph, "<source>", (const uint8_t *)source, strlen(source));
    return rn_float_mode_leave(&host, finish(graph, status));
}

rn_status rn_graph_load(const char *path, rn_graph **graph) {
    RN_REQUIRE(graph);
    *graph = NULL;
    RN_REQUIRE(path);
    RN_TRY(rn_unfrozen_check_folder(path));
    rn_blob *blob = NULL;
    RN_TRY(rn_blob_read(path, &blob));
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = rn_graph_create(graph);
    if (!status)
        status = read_file(*graph, path, blob);
    rn_blob_release(blob);
    return rn_float_mode_leave(&host, finish(graph, status));
}
