/* The stages of an import that a GraphDef and a SavedModel share: running the init op, and building
 * the main graph. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "graph/names.h"

void rn_tf_importer_open(rn_tf_importer *importer, rn_graph *graph, rn_blob *blob) {
    *importer = (rn_tf_importer){.graph = graph,
                                 .blob = blob,
                                 .formulas = {.dialect = &rn_tf_dialect},
                                 .bundle = {.graph = graph}};
    rn_tf_file_open(&importer->file, blob);
    importer->file.custom_ops = graph->custom_ops;
}

rn_status rn_tf_importer_close(rn_tf_importer *importer, rn_status status) {
    /* All that follows damage reads as empty, so the damage is the cause of any other failure. */
    if (importer->file.proto.damage)
        status = rn_proto_status(&importer->file.proto);
    if (!status)
        status = rn_graph_commit(importer->graph);
    importer->graph->prefix = NULL;
    rn_tf_instance_release(&importer->top);
    rn_tf_file_release(&importer->file);
    rn_syntax_cache_release(&importer->formulas);
    rn_bundle_close(&importer->bundle);
    rn_map_release(&importer->resources);
    rn_map_release(&importer->handles);
    rn_free(importer->written.items);
    rn_free(importer->has_effect.items);
    return status;
}

/* `name` is NULL for the nodes to keep their own names. */
static rn_status build(rn_tf_importer *importer, const rn_tf_edges *roots, const char *name) {
    rn_tf_instance *top = &importer->top;
    RN_TRY(rn_tf_select(&importer->file, roots));
    RN_TRY(rn_tf_find_assigned(importer));
    rn_tf_instance_release(top);
    RN_TRY(rn_tf_instance_create(importer, &importer->file.main, top));
    top->name = name;
    rn_tf_build_block(top, top->body->block);
    return importer->graph->builder.status;
}

/* ---- Initialising ---- */

rn_status rn_tf_initialize(rn_tf_importer *importer, const rn_tf_edges *roots) {
    rn_tf_body *top = &importer->file.main;
    importer->is_initializing = true;
    if (roots->count)
        RN_TRY(build(importer, roots, "init"));
    importer->is_initializing = false;
    for (size_t i = 0; i < importer->written.count; i++) {
        rn_tf_resource *variable = importer->written.items[i];
        variable->initial[0] = variable->latest ? variable->latest->value : NULL;
    }
    rn_tf_forget_writes(importer);
    for (size_t i = 0; i < top->node_count; i++)
        top->nodes[i].feeds = NULL;
    return RN_OK;
}

rn_status rn_tf_list_table_initializers(const rn_tf_body *top, rn_tf_edges *out) {
    for (rn_tf_node *node = top->nodes; node < top->nodes + top->node_count; node++)
        if (rn_tf_is_built_by(node, rn_tf_build_table_init) && node->data_count &&
            !strncmp(node->inputs[0].node->op, "HashTable", strlen("HashTable")))
            RN_TRY(RN_PUSH(*out, (rn_tf_edge){node, RN_TF_CONTROL}));
    return RN_OK;
}

/* ---- The main graph ---- */

/* Reserves the names of nodes inside loops and conditionals, so that fetching one gets an error
 * that explains why, rather than "no such name". */
static rn_status reserve_inner_names(rn_graph *graph, const rn_tf_body *top) {
    for (size_t i = 0; i < top->sorted.count; i++) {
        const rn_tf_node *node = top->sorted.items[i];
        if (!node->is_named && !rn_map_get(&graph->names, node->name, strlen(node->name)))
            RN_TRY(
                rn_graph_reserve_name(graph, node->name, "a node inside a loop or a conditional"));
    }
    return RN_OK;
}

rn_status rn_tf_build_main(rn_tf_importer *importer, const rn_tf_edges *outputs) {
    RN_TRY(build(importer, outputs, NULL));
    RN_TRY(reserve_inner_names(importer->graph, &importer->file.main));
    RN_TRY(rn_tf_list_nodes(&importer->top));
    return outputs ? RN_OK : rn_tf_guess_outputs(&importer->top);
}
