/* Selects the nodes of the main graph that some tensors need, by a depth-first search that stops at
 * those that are fed. Nothing else is analysed or built, so it can be no obstacle. */
#include <string.h>

#include "formats/graphdef/file.h"

rn_status rn_tf_find_edge(const rn_tf_file *file, const char *name, rn_tf_edge *out) {
    size_t length = strcspn(name, ":");
    const char *digits = name + length + 1;
    uint64_t port = 0;
    out->node = rn_map_get(&file->names, name, length);
    if (!out->node || (name[length] && (!rn_parse_unsigned(digits, strlen(digits), &port) ||
                                        port > RN_TF_MAX_PORT)))
        return rn_fail(RN_BAD_FILE, "the graph has no tensor '%.200s'", name);
    out->port = (int)port;
    return RN_OK;
}

rn_status rn_tf_feed_edge(rn_tf_file *file, rn_tf_edge edge, const rn_value *value) {
    rn_tf_feed *feed = RN_NEW(&file->arena, rn_tf_feed, 1);
    if (!feed)
        return RN_OUT_OF_MEMORY;
    *feed = (rn_tf_feed){edge.port, value, edge.node->feeds};
    edge.node->feeds = feed;
    return RN_OK;
}

const rn_value *rn_tf_fed_value(rn_tf_edge edge) {
    const rn_tf_feed *feed = edge.node->feeds;
    while (feed && feed->port != edge.port && edge.port != RN_TF_CONTROL)
        feed = feed->next;
    return feed ? feed->value : NULL;
}

static rn_tf_node *push_if_new(rn_tf_edge edge, rn_tf_node *top) {
    if (!edge.node->is_left_out || rn_tf_fed_value(edge))
        return top;
    edge.node->is_left_out = false;
    edge.node->pass.link = top;
    return edge.node;
}

rn_status rn_tf_select(rn_tf_file *file, const rn_tf_edges *roots) {
    for (size_t i = 0; i < file->main.node_count; i++)
        file->main.nodes[i].is_left_out = roots != NULL;
    rn_tf_node *top = NULL;
    for (size_t i = 0; roots && i < roots->count; i++)
        top = push_if_new(roots->items[i], top);
    while (top) {
        const rn_tf_node *node = top;
        top = top->pass.link;
        for (int i = 0; i < node->input_count; i++)
            top = push_if_new(node->inputs[i], top);
    }
    return rn_tf_plan_body(file, &file->main);
}
