/* The files that `load` reads, which stay open while a graph is being built. */
#include <string.h>

#include "graph/graph.h"

static rn_status open_file(rn_graph *graph, const char *path, rn_tensor_file **out) {
    size_t length = strlen(path);
    *out = rn_map_get(&graph->files, path, length);
    if (*out)
        return RN_OK;
    RN_TRY(rn_graph_note_file(graph, path));
    RN_TRY(rn_graph_should_defer(graph, path)
               ? rn_tensor_file_open_lazily(path, graph->settings.weights, out)
               : rn_tensor_file_open(path, out));
    rn_status status = rn_map_put(&graph->files, path, length, *out);
    if (status)
        rn_tensor_file_close(*out);
    return status;
}

/* Unlike rn_tensor_wrap, this takes elements that an imported file left unaligned. */
static rn_status borrow(const rn_map *weights, const char *name, rn_tensor **out) {
    const rn_tensor *weight = name ? rn_map_get(weights, name, strlen(name)) : NULL;
    if (!weight)
        return rn_fail(RN_NOT_FOUND, "there is no tensor '%s'", name ? name : "");
    *out = rn_alloc(sizeof **out);
    if (!*out)
        return rn_out_of_memory();
    **out = (rn_tensor){
        .dtype = weight->dtype, .shape = weight->shape, .data = weight->data, .gpu = RN_HOST};
    return RN_OK;
}

rn_status rn_graph_read_weights(rn_graph *graph, const char *path, const char *name,
                                rn_tensor **out) {
    if (graph->weights)
        return borrow(graph->weights, name, out);
    const char *joined;
    RN_TRY(rn_graph_locate(graph, path, &joined));
    rn_tensor_file *file = NULL;
    rn_status status = open_file(graph, joined, &file);
    /* A TensorProto has no index, so it cannot be kept open and is loaded whole. A file that is
     * really damaged fails again with the same message. */
    if (status == RN_BAD_FILE)
        return rn_tensor_load(joined, name, out);
    return status ? status : rn_tensor_file_get(file, name, out);
}

void rn_graph_close_files(rn_graph *graph) {
    for (size_t i = 0; i < graph->files.capacity; i++)
        if (graph->files.entries[i].key)
            rn_tensor_file_close(graph->files.entries[i].value);
    rn_map_release(&graph->files);
    graph->files = (rn_map){0};
}
