/* Finds which conditionals and loops each node is nested in, by one pass in topological order.
 *
 * TensorFlow 1 has no nested graphs, only Switch, Merge, Enter and Exit nodes. A "gate" is where a
 * tensor enters a branch or a loop: one port of a Switch, or an Enter. Every node that reads the
 * tensor is nested in that gate, until a Merge or an Exit closes it. */
#include <string.h>

#include "formats/graphdef/file.h"

static rn_message attribute(const rn_tf_node *node, const char *name) {
    return rn_tf_find_attribute(node->attributes, name, strlen(name));
}

static bool is_switch(const rn_tf_node *node) {
    return node->kind == RN_TF_SWITCH || node->kind == RN_TF_SWITCH_N;
}

rn_tf_edge rn_tf_gate_of(rn_tf_edge edge) {
    const rn_tf_node *node = edge.node;
    if (node->kind == RN_TF_ENTER)
        return (rn_tf_edge){edge.node, 0};
    if (!is_switch(node) || edge.port == RN_TF_CONTROL)
        return node->gate;
    /* A loop's test and body have the same depth, so the loop's own Switch is not a gate. */
    return rn_tf_origin(node->inputs[1]).node->kind == RN_TF_LOOP_COND ? node->gate : edge;
}

bool rn_tf_gates_agree(const rn_tf_node *a, const rn_tf_node *b) {
    if (a == b || a->kind != b->kind)
        return a == b;
    if (is_switch(a)) {
        rn_tf_edge one = rn_tf_origin(a->inputs[1]), other = rn_tf_origin(b->inputs[1]);
        return one.node == other.node && one.port == other.port;
    }
    rn_message one = rn_message_body(attribute(a, "frame_name"), RN_TF_STRING);
    rn_message other = rn_message_body(attribute(b, "frame_name"), RN_TF_STRING);
    size_t size = rn_message_size(one);
    return size == rn_message_size(other) &&
           (!size || !memcmp(one.at, other.at, RN_MIN(size, RN_MAX_NAME)));
}

static int64_t side_count(const rn_tf_node *switch_node) {
    if (switch_node->kind == RN_TF_SWITCH)
        return 2;
    return rn_message_int(attribute(switch_node, "num_outs"), RN_TF_INT);
}

rn_tf_edge rn_tf_loop_input(const rn_tf_node *merge, rn_tf_kind kind) {
    if (merge->kind != RN_TF_MERGE || merge->data_count != 2)
        return (rn_tf_edge){0};
    bool back_first = merge->inputs[0].node->kind == RN_TF_NEXT_ITERATION;
    rn_tf_edge enter = merge->inputs[back_first], back = merge->inputs[!back_first];
    if (enter.node->kind != RN_TF_ENTER || back.node->kind != RN_TF_NEXT_ITERATION)
        return (rn_tf_edge){0};
    return kind == RN_TF_ENTER ? enter : back;
}

static int depth_behind(rn_tf_edge gate) {
    return gate.node ? gate.node->depth + 1 : 0;
}

static rn_tf_edge deepest_gate(const rn_tf_node *node, int input_count) {
    rn_tf_edge deepest = {0};
    for (int i = 0; i < input_count; i++) {
        if (node->inputs[i].node->kind == RN_TF_NEXT_ITERATION)
            continue;
        rn_tf_edge gate = rn_tf_gate_of(node->inputs[i]);
        if (depth_behind(gate) > depth_behind(deepest))
            deepest = gate;
    }
    return deepest;
}

/* Whether a Merge's inputs come from the sides of one conditional. */
static bool joins_sides(const rn_tf_node *merge, const rn_tf_node *gate) {
    if (!is_switch(gate) || side_count(gate) != merge->data_count ||
        merge->data_count > RN_TF_MAX_SIDES)
        return false;
    for (int i = 0; i < merge->data_count; i++) {
        rn_tf_edge own = rn_tf_gate_of(merge->inputs[i]);
        if (!own.node || !rn_tf_gates_agree(own.node, gate) || own.port >= merge->data_count)
            return false;
    }
    return true;
}

static rn_status find_gate(rn_tf_node *node) {
    bool is_merge = node->kind == RN_TF_MERGE;
    /* A Merge runs whether or not its control inputs did. */
    node->gate = deepest_gate(node, is_merge ? node->data_count : node->input_count);
    /* A ControlTrigger also runs in a branch that is not taken, so only a loop can enclose it. */
    while (node->gate.node && is_switch(node->gate.node) && !strcmp(node->op, "ControlTrigger"))
        node->gate = node->gate.node->gate;
    const rn_tf_node *gate = node->gate.node;
    if (gate && is_merge)
        node->closes = joins_sides(node, gate);
    if (gate && node->kind == RN_TF_EXIT)
        node->closes = gate->kind == RN_TF_ENTER;
    if (gate && node->closes)
        node->gate = gate->gate;
    node->depth = depth_behind(node->gate);
    if (node->depth <= RN_TF_MAX_DEPTH)
        return RN_OK;
    return rn_fail(RN_LIMIT_EXCEEDED,
                   "node '%.200s': conditionals and loops nest past the limit of %d", node->name,
                   RN_TF_MAX_DEPTH);
}

rn_status rn_tf_find_gates(rn_tf_body *body) {
    for (size_t i = 0; i < body->sorted.count; i++) {
        rn_tf_node *node = body->sorted.items[i];
        if (node->kind == RN_TF_IDENTITY || node->kind == RN_TF_ENTER || is_switch(node))
            node->source = rn_tf_origin(node->inputs[0]);
        RN_TRY(find_gate(node));
    }
    return RN_OK;
}
