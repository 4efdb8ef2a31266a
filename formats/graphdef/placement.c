/* A node's device and its colocation, as scopes of the graph.
 *
 * TensorFlow's colocation has no direction: "_class" joins nodes into groups, and a device that any
 * member asks for is the group's. Here the member that is built first leads the others. */
#include <string.h>

#include "formats/graphdef/importer.h"

static rn_tf_node *group_of(rn_tf_node *node) {
    while (node->group != node)
        node = node->group = node->group->group;
    return node;
}

/* A frozen graph may still name nodes that were pruned from it, and those names are ignored. */
static void join_named(rn_tf_node *node, const rn_map *names) {
    static const char mark[] = "loc:@";
    const size_t skipped = sizeof mark - 1;
    rn_message list = rn_tf_own_field(node, "_class", RN_TF_LIST);
    for (rn_field field; rn_message_seek(&list, RN_TF_STRING, &field);) {
        rn_message text = rn_field_body(&field);
        size_t size = rn_message_size(text);
        if (size <= skipped || memcmp(text.at, mark, skipped) != 0)
            continue;
        rn_tf_node *other = rn_map_get(names, text.at + skipped, size - skipped);
        if (other)
            group_of(node)->group = group_of(other);
    }
}

void rn_tf_find_groups(rn_tf_body *body, const rn_map *names) {
    rn_tf_node *end = body->nodes + body->node_count;
    for (rn_tf_node *node = body->nodes; node < end; node++)
        node->group = node;
    for (rn_tf_node *node = body->nodes; node < end; node++)
        join_named(node, names);
    for (rn_tf_node *node = body->nodes; node < end; node++) {
        node->group = group_of(node);
        if (*node->device && !node->group->group_device)
            node->group->group_device = node->device;
    }
}

void rn_tf_enter_placement(rn_tf_call *c) {
    rn_graph *graph = c->instance->importer->graph;
    const rn_tf_node *group = c->node->group;
    const char *device = *c->node->device ? c->node->device : group->group_device;
    const rn_value *leader = c->instance->leaders[group->index];
    if (device && !c->b->status)
        rn_builder_check(c->b, rn_graph_enter_device(graph, device));
    if (leader && !c->b->status)
        rn_builder_check(c->b, rn_graph_enter_colocation(graph, leader));
}

void rn_tf_leave_placement(rn_tf_call *c) {
    rn_graph *graph = c->instance->importer->graph;
    while (graph->scopes.count > c->scope_count)
        rn_graph_leave_scope(graph);
    const rn_value **leader = &c->instance->leaders[c->node->group->index];
    if (!*leader && !graph->region && !c->b->status)
        *leader = c->outputs.items[0];
}
