/* Groups nodes into conditionals and loops, which are called constructs, one depth at a time.
 *
 * At each depth, a node that is nested deeper is "inner", and a Merge or Exit that returns to this
 * depth is an "end". Each connected component of inner nodes and ends, found by union-find, is one
 * construct. Nodes that only forward a tensor, such as a Switch, and constants stay outside where
 * they can, because constructs may share them. A block is a branch, a loop's test or a loop's
 * body. */
#include <limits.h>

#include "formats/graphdef/file.h"

static rn_status plan_block(rn_tf_file *file, rn_tf_nodes nodes, int depth, rn_tf_block *out);

static bool is_end(const rn_tf_node *node, int depth) {
    return node->closes && node->depth == depth;
}

static bool is_inner(const rn_tf_node *node, size_t stamp) {
    return node->pass.stamp == stamp && node->pass.is_inner;
}

static bool must_be_inner(const rn_tf_node *node, int depth) {
    if (node->depth <= depth)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (is_inner(node->inputs[i].node, node->pass.stamp))
            return true;
    return node->kind < RN_TF_CONST || node->kind > RN_TF_ENTER;
}

static rn_tf_node *unit_of(rn_tf_node *node) {
    while (node->pass.unit != node)
        node = node->pass.unit = node->pass.unit->pass.unit;
    return node;
}

/* Gives the gate through which a member is nested below `depth`. */
static rn_tf_edge gate_at(const rn_tf_node *member, int depth) {
    rn_tf_edge gate = is_end(member, depth) ? rn_tf_gate_of(member->inputs[0]) : member->gate;
    while (gate.node && gate.node->depth > depth)
        gate = gate.node->gate;
    return gate;
}

/* Numbers the nodes in stages, to split a construct that would depend on itself. An end's stage is
 * the largest number of ends on any path to it. An inner node's is that of the first end that needs
 * it. Loops are not split. */
static void find_stages(rn_tf_nodes nodes, int depth) {
    for (size_t i = 0; i < nodes.count; i++) {
        rn_tf_node *node = nodes.items[i];
        for (int k = 0; k < node->input_count; k++) {
            const rn_tf_node *read = node->inputs[k].node;
            if (read->pass.stamp == node->pass.stamp)
                node->pass.stage = RN_MAX(node->pass.stage, read->pass.stage + is_end(read, depth));
        }
    }
    for (size_t i = 0; i < nodes.count; i++) {
        rn_tf_node *node = nodes.items[i];
        const rn_tf_node *gate = gate_at(node, depth).node;
        if (gate && gate->kind == RN_TF_ENTER)
            node->pass.stage = 0;
        else if (!is_end(node, depth))
            node->pass.stage = INT_MAX;
    }
    for (size_t i = nodes.count; i-- > 0;) {
        const rn_tf_node *node = nodes.items[i];
        for (int k = 0; k < node->input_count; k++) {
            rn_tf_node *read = node->inputs[k].node;
            if (is_inner(read, node->pass.stamp))
                read->pass.stage = RN_MIN(read->pass.stage, node->pass.stage);
        }
    }
}

/* Finds the connected components, or units. Each lists its members in the order of `nodes`, and its
 * first member represents it. */
static void find_units(rn_tf_file *file, rn_tf_nodes nodes, int depth, bool by_stage) {
    size_t stamp = rn_tf_begin_pass(file, nodes);
    for (size_t i = 0; i < nodes.count; i++)
        nodes.items[i]->pass.is_inner = must_be_inner(nodes.items[i], depth);
    if (by_stage)
        find_stages(nodes, depth);
    for (size_t i = 0; i < nodes.count; i++) {
        rn_tf_node *node = nodes.items[i];
        for (int k = 0; (node->pass.is_inner || is_end(node, depth)) && k < node->input_count; k++)
            if (is_inner(node->inputs[k].node, stamp) &&
                node->inputs[k].node->pass.stage == node->pass.stage)
                unit_of(node->inputs[k].node)->pass.unit = unit_of(node);
    }
    for (size_t i = 0; i < nodes.count; i++)
        nodes.items[i]->pass.link = unit_of(nodes.items[i]);
    for (size_t i = nodes.count; i-- > 0;) {
        rn_tf_node *node = nodes.items[i], *root = node->pass.link;
        node->pass.next = root->pass.member;
        root->pass.member = node;
    }
    for (size_t i = 0; i < nodes.count; i++)
        nodes.items[i]->pass.unit = nodes.items[i]->pass.link->pass.member;
}

static rn_status plan_cond(rn_tf_file *file, rn_tf_construct *cond, int depth) {
    int count = cond->ends.items[0]->data_count;
    for (size_t i = 0; i < cond->ends.count; i++)
        if (cond->ends.items[i]->data_count != count)
            return RN_OK;
    cond->blocks = RN_NEW(&file->arena, rn_tf_block, count);
    rn_tf_nodes *sides = RN_NEW(&file->arena, rn_tf_nodes, count);
    if (!cond->blocks || !sides)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < cond->members.count; i++) {
        int side = gate_at(cond->members.items[i], depth).port;
        if (side >= count)
            return RN_OK;
        sides[side].count++;
    }
    for (int side = 0; side < count; side++)
        RN_TRY(rn_tf_new_nodes(file, sides[side].count, &sides[side]));
    for (size_t i = 0; i < cond->members.count; i++) {
        rn_tf_node *member = cond->members.items[i];
        rn_tf_nodes *side = &sides[gate_at(member, depth).port];
        if (!is_end(member, depth))
            side->items[side->count++] = member;
    }
    for (int side = 0; side < count; side++)
        RN_TRY(plan_block(file, sides[side], depth + 1, &cond->blocks[side]));
    cond->block_count = count;
    return RN_OK;
}

static rn_tf_node *push_unseen(rn_tf_node *node, size_t stamp, rn_tf_node *top) {
    if (node->pass.stamp != stamp || node->vertex.state != RN_UNVISITED)
        return top;
    node->vertex.state = RN_VISITING;
    node->pass.link = top;
    return node;
}

/* Plans a loop's test or body: the nodes that it needs, given the variables. A node may be in
 * both. */
static rn_status plan_loop_part(rn_tf_file *file, rn_tf_construct *loop, int part, int depth) {
    size_t stamp = rn_tf_begin_pass(file, loop->members);
    rn_tf_node *top = part == RN_TEST ? push_unseen(loop->test, stamp, NULL) : NULL;
    for (size_t i = 0; i < loop->variables.count; i++) {
        rn_tf_node *merge = loop->variables.items[i];
        merge->vertex.state = RN_VISITED;
        if (part == RN_BODY)
            top = push_unseen(rn_tf_loop_input(merge, RN_TF_NEXT_ITERATION).node, stamp, top);
    }
    if (part == RN_BODY)
        loop->test->vertex.state = RN_VISITED;
    while (top) {
        const rn_tf_node *node = top;
        top = top->pass.link;
        for (int i = 0; i < node->input_count; i++)
            top = push_unseen(node->inputs[i].node, stamp, top);
    }
    rn_tf_nodes needed;
    RN_TRY(rn_tf_new_nodes(file, loop->members.count, &needed));
    for (size_t i = 0; i < loop->members.count; i++) {
        rn_tf_node *member = loop->members.items[i];
        if (member->vertex.state == RN_VISITING && !is_end(member, depth))
            needed.items[needed.count++] = member;
    }
    return plan_block(file, needed, depth + 1, &loop->blocks[part]);
}

static rn_status plan_loop(rn_tf_file *file, rn_tf_construct *loop, int depth) {
    loop->blocks = RN_NEW(&file->arena, rn_tf_block, 2);
    if (!loop->blocks)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_tf_new_nodes(file, loop->members.count, &loop->variables));
    size_t test_count = 0;
    for (size_t i = 0; i < loop->members.count; i++) {
        rn_tf_node *member = loop->members.items[i];
        if (member->depth != depth + 1)
            continue;
        if (rn_tf_loop_input(member, RN_TF_ENTER).node)
            loop->variables.items[loop->variables.count++] = member;
        if (member->kind == RN_TF_LOOP_COND && !test_count++)
            loop->test = member;
    }
    if (test_count != 1 || !loop->variables.count)
        return RN_OK;
    RN_TRY(plan_loop_part(file, loop, RN_TEST, depth));
    RN_TRY(plan_loop_part(file, loop, RN_BODY, depth));
    loop->block_count = 2;
    return RN_OK;
}

static rn_status gather_members(rn_tf_file *file, rn_tf_node *unit, int depth,
                                rn_tf_construct *out) {
    size_t count = 0, work = 0;
    for (const rn_tf_node *member = unit; member; member = member->pass.next, count++)
        work += 1 + (size_t)member->input_count / 4;
    RN_TRY(rn_tf_charge_work(file, work));
    RN_TRY(rn_tf_new_nodes(file, count, &out->members));
    RN_TRY(rn_tf_new_nodes(file, count, &out->ends));
    for (rn_tf_node *member = unit; member; member = member->pass.next) {
        out->members.items[out->members.count++] = member;
        if (is_end(member, depth))
            out->ends.items[out->ends.count++] = member;
    }
    return RN_OK;
}

static rn_status plan_construct(rn_tf_file *file, rn_tf_construct *construct, int depth) {
    const rn_tf_nodes *members = &construct->members;
    construct->gate = gate_at(members->items[0], depth).node;
    if (!construct->gate)
        return RN_OK;
    bool is_loop = construct->gate->kind == RN_TF_ENTER;
    if (!construct->ends.count && is_loop)
        return RN_OK;
    if (!construct->ends.count) {
        /* Without a Merge there is no choice to make, so the nodes are built as ordinary ones. */
        construct->blocks = RN_NEW(&file->arena, rn_tf_block, 1);
        construct->block_count = 1;
        return construct->blocks ? plan_block(file, *members, depth + 1, construct->blocks)
                                 : RN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < members->count; i++) {
        const rn_tf_node *gate = gate_at(members->items[i], depth).node;
        if (!gate || !rn_tf_gates_agree(gate, construct->gate))
            return RN_OK;
    }
    return is_loop ? plan_loop(file, construct, depth) : plan_cond(file, construct, depth);
}

/* A conditional's gradient reads both its result and its inner nodes, so as one unit they would
 * depend on themselves. Splitting the unit by stage keeps the conditional usable, and a gradient
 * node that then lacks an input becomes a stand-in. */
static rn_status plan_block(rn_tf_file *file, rn_tf_nodes nodes, int depth, rn_tf_block *out) {
    rn_tf_nodes units;
    RN_TRY(rn_tf_new_nodes(file, nodes.count, &units));
    find_units(file, nodes, depth, false);
    if (rn_tf_sort_units(nodes, &units)) {
        units.count = 0;
        find_units(file, nodes, depth, true);
        rn_tf_sort_units(nodes, &units);
    }
    rn_tf_step *steps = RN_NEW(&file->arena, rn_tf_step, units.count);
    if (!steps)
        return RN_OUT_OF_MEMORY;
    *out = (rn_tf_block){steps, units.count};
    for (size_t i = 0; i < units.count; i++) {
        rn_tf_node *unit = units.items[i];
        if (!unit->pass.is_inner && !is_end(unit, depth)) {
            steps[i].node = unit;
            continue;
        }
        /* Planning a construct overwrites the scratch state of its own members only. */
        rn_tf_construct *construct = RN_NEW(&file->arena, rn_tf_construct, 1);
        if (!construct)
            return RN_OUT_OF_MEMORY;
        steps[i].construct = construct;
        rn_status status = gather_members(file, unit, depth, construct);
        RN_TRY(rn_annotate(status, "node '%.200s'", unit->name));
        RN_TRY(plan_construct(file, construct, depth));
    }
    return RN_OK;
}

rn_status rn_tf_find_blocks(rn_tf_file *file, rn_tf_body *body) {
    return plan_block(file, body->sorted, 0, &body->block);
}
