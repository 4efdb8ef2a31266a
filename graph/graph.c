/* A graph's life: it is created, its new nodes are committed, and its last reference frees it. */
#include "graph/graph.h"

#include "graph/names.h"

static rn_status start_graph(rn_graph *graph) {
    atomic_init(&graph->references, 1);
    graph->builder = (rn_builder){.vtable = &rn_graph_builder_vtable, .arena = &graph->arena};
    graph->folder = "";
    graph->leaves = RN_NEW(&graph->arena, rn_leaves, 1);
    if (!graph->leaves)
        return RN_OUT_OF_MEMORY;
    rn_mutex_init(&graph->leaves->mutex);
    return rn_graph_enter_device(graph, NULL);
}

rn_status rn_graph_create(rn_graph **graph) {
    RN_REQUIRE(graph);
    return rn_graph_create_with((rn_custom_list){0}, graph);
}

rn_status rn_graph_create_with(rn_custom_list custom_ops, rn_graph **graph) {
    *graph = NULL;
    rn_graph *made = rn_zalloc(sizeof *made);
    if (!made) {
        rn_custom_ops_free(custom_ops.owner);
        return rn_out_of_memory();
    }
    made->custom_ops = custom_ops;
    rn_status status = start_graph(made);
    if (status)
        rn_graph_free(made);
    else
        *graph = made;
    return status;
}

rn_status rn_graph_commit(rn_graph *graph) {
    RN_TRY(graph->builder.status);
    rn_value_list *leaves = &graph->leaves->values;
    RN_TRY(rn_list_reserve(&leaves->items, &leaves->capacity, graph->ports.count,
                           sizeof *leaves->items));
    for (size_t id = graph->committed_nodes; id < graph->nodes.count; id++)
        RN_TRY(rn_graph_generate_names(graph, &graph->nodes.items[id]));
    graph->committed_nodes = graph->nodes.count;
    graph->committed_ports = graph->ports.count;
    graph->leaves->stale = true;
    return RN_OK;
}

void rn_graph_retain(rn_graph *graph) {
    atomic_fetch_add(&graph->references, 1);
}

void rn_graph_free(rn_graph *graph) {
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1)
        return;
    rn_graph_close_files(graph);
    for (size_t i = 0; i < graph->nodes.count; i++)
        rn_shared_tensor_release(graph->nodes.items[i].tensor);
    if (graph->leaves) {
        rn_mutex_destroy(&graph->leaves->mutex);
        rn_free(graph->leaves->values.items);
    }
    rn_free(graph->nodes.items);
    rn_free(graph->ports.items);
    rn_free(graph->inputs.items);
    rn_free(graph->variables.items);
    rn_free(graph->outputs.items);
    rn_free(graph->dim_names.items);
    rn_free(graph->scopes.items);
    rn_free(graph->metadata.items);
    rn_map_release(&graph->metadata_by_key);
    rn_map_release(&graph->names);
    rn_map_release(&graph->dims);
    rn_arena_release(&graph->arena);
    rn_custom_ops_free(graph->custom_ops.owner);
    rn_free(graph);
}
