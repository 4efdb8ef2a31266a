/* Sorting nodes topologically, alone or in units that must stay together. */
#include <string.h>

#include "formats/graphdef/file.h"

rn_status rn_tf_new_nodes(rn_tf_file *file, size_t count, rn_tf_nodes *out) {
    *out = (rn_tf_nodes){RN_NEW(&file->arena, rn_tf_node *, count), 0};
    return out->items ? RN_OK : RN_OUT_OF_MEMORY;
}

size_t rn_tf_begin_pass(rn_tf_file *file, rn_tf_nodes nodes) {
    file->last_stamp++;
    for (size_t i = 0; i < nodes.count; i++) {
        rn_tf_node *node = nodes.items[i];
        memset(&node->pass, 0, sizeof node->pass);
        node->vertex = (rn_vertex){0};
        node->pass.stamp = file->last_stamp;
        node->pass.unit = node;
    }
    return file->last_stamp;
}

/* Gives the next of the pass's other units that this one reads, or NULL after the last. */
static rn_vertex *next_input(rn_vertex *vertex) {
    rn_tf_node *unit = (rn_tf_node *)vertex;
    for (; unit->pass.member; unit->pass.member = unit->pass.member->pass.next) {
        const rn_tf_node *member = unit->pass.member;
        while (unit->pass.input < member->input_count) {
            const rn_tf_node *read = member->inputs[unit->pass.input++].node;
            bool loops_back = member->kind == RN_TF_MERGE && read->kind == RN_TF_NEXT_ITERATION;
            if (loops_back || read->pass.stamp != unit->pass.stamp)
                continue;
            if (read->pass.unit != unit || read == member)
                return &read->pass.unit->vertex;
        }
        unit->pass.input = 0;
    }
    return NULL;
}

static void append(void *sorted, rn_vertex *unit) {
    rn_tf_nodes *units = sorted;
    units->items[units->count++] = (rn_tf_node *)unit;
}

const rn_tf_node *rn_tf_sort_units(rn_tf_nodes nodes, rn_tf_nodes *out) {
    for (size_t i = 0; i < nodes.count; i++)
        nodes.items[i]->pass.member = nodes.items[i];
    rn_topological_sort sort = {.next_input = next_input, .append = append, .sorted = out};
    for (size_t i = 0; i < nodes.count; i++)
        rn_topological_visit(&sort, &nodes.items[i]->pass.unit->vertex);
    return (const rn_tf_node *)sort.on_cycle;
}

rn_status rn_tf_sort_body(rn_tf_file *file, rn_tf_body *body) {
    rn_tf_nodes nodes;
    RN_TRY(rn_tf_new_nodes(file, body->node_count, &nodes));
    RN_TRY(rn_tf_new_nodes(file, body->node_count, &body->sorted));
    for (size_t i = 0; i < body->node_count; i++)
        if (!body->nodes[i].is_left_out)
            nodes.items[nodes.count++] = &body->nodes[i];
    rn_tf_begin_pass(file, nodes);
    const rn_tf_node *on_cycle = rn_tf_sort_units(nodes, &body->sorted);
    if (!on_cycle)
        return RN_OK;
    return rn_fail(RN_BAD_FILE,
                   "node '%.200s' depends on itself, by a cycle that is not a loop's NextIteration",
                   on_cycle->name);
}
