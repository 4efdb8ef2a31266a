/* Clones every node and output of a graph. It is all in the header, as the fuzzer links no test
 * library. */
#ifndef RN_TESTS_SUPPORT_WHOLE_CLONE_H
#define RN_TESTS_SUPPORT_WHOLE_CLONE_H

#include "graph/clone.h"

static inline rn_status clone_everything(rn_cloner *c, void *context) {
    (void)context;
    const rn_graph *source = c->source;
    for (size_t id = 0; id < source->nodes.count; id++)
        RN_TRY(rn_clone_node(c, source->nodes.items[id].node));
    for (size_t i = 0; i < source->outputs.count; i++)
        RN_TRY(rn_graph_add_output(c->target, rn_cloner_find(c, source->outputs.items[i])));
    return RN_OK;
}

static inline rn_status clone_graph(const rn_graph *graph, rn_graph **out) {
    return rn_graph_clone_with(graph, clone_everything, NULL, out);
}

#endif
