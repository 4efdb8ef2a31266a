/* Graphs, and their replay. */
#include "tests/doubles/machine/graph.h"

#include <stdlib.h>

void dbl_nodes_add(dbl_nodes *nodes, dbl_work *work, dbl_clock clock) {
    static uint64_t node_count;
    if (nodes->count == nodes->capacity) {
        nodes->capacity = 2 * nodes->capacity + 16;
        nodes->items = dbl_reallocate(nodes->items, nodes->capacity * sizeof *nodes->items);
    }
    nodes->items[nodes->count++] = (dbl_node){.id = ++node_count, .clock = clock, .work = work};
}

void dbl_nodes_free(dbl_nodes *nodes) {
    for (size_t i = 0; i < nodes->count; i++)
        free(nodes->items[i].work);
    free(nodes->items);
}

dbl_graph *dbl_graph_create(dbl_kind kind, const dbl_nodes *nodes) {
    dbl_graph *graph = dbl_create(kind, sizeof *graph, dbl_current());
    dbl_node *copies = dbl_allocate(nodes->count * sizeof *copies);
    for (size_t i = 0; i < nodes->count; i++) {
        copies[i] = nodes->items[i];
        copies[i].work = dbl_work_copy(nodes->items[i].work);
    }
    graph->nodes = (dbl_nodes){.items = copies, .count = nodes->count, .capacity = nodes->count};
    dbl_counts.live_graphs++;
    return graph;
}

void dbl_graph_destroy(dbl_graph *graph) {
    dbl_nodes_free(&graph->nodes);
    dbl_counts.live_graphs--;
    dbl_destroy(graph);
}

void dbl_node_replace(dbl_node *node, dbl_work *work) {
    free(node->work);
    node->work = work;
}

void dbl_node_check_owner(const dbl_node *node) {
    const dbl_work *work = node->work;
    if (work->owner.serial && !dbl_resolve(work->owner))
        dbl_finding("use after free", "the %s of a node from %s has been destroyed",
                    dbl_kind_name(work->owner.kind), work->origin);
}

void dbl_graph_launch(dbl_graph *executable, dbl_stream *stream) {
    dbl_follow(stream, executable->last_launch);
    for (size_t i = 0; i < executable->nodes.count; i++) {
        const dbl_node *node = &executable->nodes.items[i];
        dbl_node_check_owner(node);
        dbl_queue(stream, dbl_work_copy(node->work));
        node->work->replays++;
    }
    executable->last_launch = dbl_mark_end(stream);
    dbl_counts.graph_launches++;
    dbl_counts.replayed_nodes += (int64_t)executable->nodes.count;
}
