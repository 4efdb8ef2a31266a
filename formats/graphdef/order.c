/* Sorting nodes, or units of them, so that each comes after those that it reads. */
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
        node->pass.stamp = file->last_stamp;
        node->pass.unit = node;
    }
    return file->last_stamp;
}

/* Moves on to the next other unit of the pass that this one reads; NULL after the last. */
static rn_tf_node *next_needed(rn_tf_node *unit) {
    for (; unit->pass.member; unit->pass.member = unit->pass.member->pass.next) {
        const rn_tf_node *member = unit->pass.member;
        while (unit->pass.input < member->input_count) {
            const rn_tf_node *read = member->inputs[unit->pass.input++].node;
            bool loops_back = member->kind == RN_TF_MERGE && read->kind == RN_TF_NEXT_ITERATION;
            if (loops_back || read->pass.stamp != unit->pass.stamp)
                continue;
            if (read->pass.unit != unit || read == member)
                return read->pass.unit;
        }
        unit->pass.input = 0;
    }
    return NULL;
}

static rn_tf_node *open_unit(rn_tf_node *unit, rn_tf_node *below) {
    unit->pass.state = RN_TF_OPEN;
    unit->pass.member = unit;
    unit->pass.below = below;
    return unit;
}

const rn_tf_node *rn_tf_sort_units(rn_tf_nodes nodes, rn_tf_nodes *out) {
    const rn_tf_node *on_cycle = NULL;
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.items[i]->pass.unit->pass.state != RN_TF_UNSEEN)
            continue;
        for (rn_tf_node *top = open_unit(nodes.items[i]->pass.unit, NULL); top;) {
            rn_tf_node *needed = next_needed(top);
            if (!needed) {
                top->pass.state = RN_TF_SORTED;
                out->items[out->count++] = top;
                top = top->pass.below;
            } else if (needed->pass.state == RN_TF_UNSEEN) {
                top = open_unit(needed, top);
            } else if (needed->pass.state == RN_TF_OPEN && !on_cycle) {
                on_cycle = needed;
            }
        }
    }
    return on_cycle;
}

rn_status rn_tf_sort_body(rn_tf_file *file, rn_tf_body *body) {
    rn_tf_nodes nodes;
    RN_TRY(rn_tf_new_nodes(file, body->node_count, &nodes));
    RN_TRY(rn_tf_new_nodes(file, body->node_count, &body->sorted));
    for (; nodes.count < body->node_count; nodes.count++)
        nodes.items[nodes.count] = &body->nodes[nodes.count];
    rn_tf_begin_pass(file, nodes);
    const rn_tf_node *on_cycle = rn_tf_sort_units(nodes, &body->sorted);
    if (!on_cycle)
        return RN_OK;
    return rn_fail(RN_BAD_FILE,
                   "node '%.200s' depends on itself, by a cycle that is not a loop's NextIteration",
                   on_cycle->name);
}
