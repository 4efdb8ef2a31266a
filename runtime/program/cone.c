/* Finds the cone of some values: every node that they may depend on. Pruning keeps facts about only
 * those, so a small program costs little however large its graph is. Otherwise, initialising or
 * fetching n values one at a time would take time in n squared. */
#include <stdlib.h>

#include "runtime/program/program.h"
#include "runtime/program/pruning.h"

static rn_status visit(rn_pruning *pruning, const rn_node *node) {
    const rn_port_facts *page = pruning->pages[node->results->id / RN_FACTS_PER_PAGE];
    if (page && rn_facts_of(pruning, &node->results->value)->is_in_cone)
        return RN_OK;
    for (int i = 0; i < node->result_count; i++) {
        rn_port_facts **entry = &pruning->pages[node->results[i].id / RN_FACTS_PER_PAGE];
        if (!*entry)
            *entry = RN_NEW(&pruning->arena, rn_port_facts, RN_FACTS_PER_PAGE);
        if (!*entry)
            return RN_OUT_OF_MEMORY;
    }
    rn_facts_of(pruning, &node->results->value)->is_in_cone = true;
    return RN_PUSH(pruning->nodes, node);
}

static rn_status visit_region(rn_pruning *pruning, const rn_region *region) {
    for (const rn_node *node = region->first; node; node = node->next)
        RN_TRY(visit(pruning, node));
    for (int i = 0; i < region->results.count; i++)
        RN_TRY(visit(pruning, rn_port_of(region->results.items[i])->node));
    return RN_OK;
}

static rn_status visit_neighbours(rn_pruning *pruning, const rn_node *node) {
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
        RN_TRY(visit(pruning, in.port->node));
    for (int side = 0; node->regions && side < 2; side++)
        RN_TRY(visit_region(pruning, &node->regions[side]));
    if (node->kind == RN_NODE_VARIABLE && pruning->initializes)
        RN_TRY(visit(pruning, rn_port_of(node->initial)->node));
    if (node->regions && node->original)
        RN_TRY(visit(pruning, node->original));
    return node->request->colocated ? visit(pruning, node->request->colocated) : RN_OK;
}

static int compare_ids(const void *a, const void *b) {
    size_t x = (*(const rn_node *const *)a)->id, y = (*(const rn_node *const *)b)->id;
    return (x > y) - (x < y);
}

rn_status rn_pruning_open(rn_pruning *pruning, const rn_port *const *ports, size_t count) {
    const rn_snapshot *graph = pruning->graph;
    pruning->pages =
        RN_NEW(&pruning->arena, rn_port_facts *, graph->port_count / RN_FACTS_PER_PAGE + 1);
    if (!pruning->pages)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; pruning->feeds_inner_values && i < graph->node_count; i++)
        RN_TRY(visit(pruning, graph->nodes[i]));
    for (size_t i = 0; i < count; i++)
        RN_TRY(visit(pruning, ports[i]->node));
    for (size_t i = 0; i < pruning->nodes.count; i++) /* the list grows on the way */
        RN_TRY(visit_neighbours(pruning, pruning->nodes.items[i]));
    if (pruning->nodes.count)
        qsort(pruning->nodes.items, pruning->nodes.count, sizeof(rn_node *), compare_ids);
    return RN_OK;
}

void rn_pruning_release(rn_pruning *pruning) {
    rn_free(pruning->nodes.items);
    rn_arena_release(&pruning->arena);
}
