/* Importing a GraphDef, from its bytes to a committed graph. */
#include "formats/graphdef/graphdef.h"

#include "formats/graphdef/table.h"
#include "graph/names.h"

bool rn_graphdef_recognises(const uint8_t *bytes, size_t size) {
    enum { NODE = 1 << 3 | RN_WIRE_BYTES, LIBRARY = 2 << 3 | RN_WIRE_BYTES };
    enum { VERSIONS = 4 << 3 | RN_WIRE_BYTES };
    return size && (*bytes == NODE || *bytes == LIBRARY || *bytes == VERSIONS);
}

/* Reserves the names of nodes inside loops and conditionals, so that fetching one gets an error
 * that explains why, rather than "no such name". */
static rn_status reserve_inner_names(rn_graph *graph, const rn_tf_body *top) {
    for (size_t i = 0; i < top->node_count; i++)
        if (!top->nodes[i].is_named)
            RN_TRY(rn_graph_reserve_name(graph, top->nodes[i].name,
                                         "a node inside a loop or a conditional"));
    return RN_OK;
}

static rn_status import(rn_tf_importer *importer, rn_tf_instance *top) {
    rn_graph *graph = importer->graph;
    RN_TRY(rn_tf_file_open(&importer->file, importer->blob));
    if (!importer->file.main.node_count)
        return rn_fail(RN_BAD_FILE, "the graph has no nodes");
    RN_TRY(rn_tf_instance_create(importer, &importer->file.main, top));
    rn_tf_build_block(top, top->body->block);
    RN_TRY(graph->builder.status);
    RN_TRY(reserve_inner_names(graph, top->body));
    RN_TRY(rn_tf_guess_outputs(top));
    return rn_graph_commit(graph);
}

rn_status rn_graphdef_read(rn_graph *graph, const char *path, rn_blob *blob) {
    rn_tf_importer importer = {
        .graph = graph, .blob = blob, .formulas = {.dialect = &rn_tf_dialect}};
    rn_tf_instance main_graph = {0};
    rn_status status = import(&importer, &main_graph);
    graph->prefix = NULL;
    rn_tf_instance_release(&main_graph);
    rn_tf_file_release(&importer.file);
    rn_syntax_cache_release(&importer.formulas);
    rn_free(importer.has_effect.items);
    return rn_annotate(status, "%s", path);
}
