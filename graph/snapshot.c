/* A graph as it was at one moment. */
#include "graph/snapshot.h"

#include "graph/names.h"

rn_status rn_snapshot_take(const rn_graph *graph, rn_snapshot *out) {
    *out = (rn_snapshot){0};
    RN_TRY(rn_graph_status(graph));
    if (graph->scopes.count > 1)
        return rn_fail(RN_INVALID_ARGUMENT,
                       "the graph still has a scope open; close it with rn_graph_pop_device");
    out->graph = (rn_graph *)graph; /* only the count of references changes */
    rn_graph_retain(out->graph);
    out->nodes = rn_zalloc_array(graph->nodes.count, sizeof *out->nodes);
    out->dim_names = rn_zalloc_array(graph->dim_names.count, sizeof *out->dim_names);
    if (!out->nodes || !out->dim_names)
        return rn_out_of_memory();
    out->assumptions = graph->assumptions;
    out->model_files = graph->model_files;
    out->node_count = graph->nodes.count;
    out->port_count = graph->ports.count;
    out->dim_name_count = graph->dim_names.count;
    for (size_t i = 0; i < out->node_count; i++) {
        out->nodes[i] = graph->nodes.items[i].node;
        out->has_control_flow |= out->nodes[i]->regions != NULL;
    }
    for (size_t i = 0; i < out->dim_name_count; i++)
        out->dim_names[i] = graph->dim_names.items[i];
    return rn_map_copy(&graph->names, &out->names);
}

rn_status rn_snapshot_find(const rn_snapshot *snapshot, const char *name, const rn_port **out) {
    return rn_names_find(&snapshot->names, name, out);
}

void rn_snapshot_release(rn_snapshot *snapshot) {
    rn_map_release(&snapshot->names);
    rn_free(snapshot->dim_names);
    rn_free(snapshot->nodes);
    rn_graph_free(snapshot->graph);
    *snapshot = (rn_snapshot){0};
}
