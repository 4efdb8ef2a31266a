/* Activity analysis: finds the values that lie on a differentiable path from an x to a y. A loop
 * carries each fact back to its start, so both sweeps are repeated to a fixed point. */
#include "graph/training/backward.h"

const rn_value *rn_skip_identities(const rn_value *value) {
    for (;;) {
        const rn_call *call = &rn_port_of(value)->node->call;
        if (call->op != &rn_op_identity && call->op != &rn_op_with_dependencies)
            return value;
        value = rn_call_tensor(call, 0);
    }
}

bool rn_next_differentiable(rn_backward *s, rn_grad *g) {
    for (const rn_param *params = g->call->op->params; params[g->param].name; g->param++) {
        const rn_arg *arg = &g->call->args[g->param];
        while (!(params[g->param].flags & RN_SHAPE_ONLY) && ++g->item < arg->tensor_count)
            if (rn_requires_grad(s, arg->tensors[g->item]))
                return true;
        g->item = -1;
    }
    return false;
}

bool rn_passes_gradients(rn_backward *s, const rn_node *node) {
    return node->kind == RN_NODE_OP && node->call.op->grad != rn_grad_none &&
           rn_next_differentiable(s, &(rn_grad){.call = &node->call, .item = -1});
}

/* Marks one end of an edge of the dataflow from the other, and says whether that is news. */
typedef bool edge_rule(rn_backward *s, const rn_value *from, const rn_value *to);

/* A sample of the items of `to`, or NULL if it is no list. Any i64 that is computed from a list's
 * handle may be that handle. */
static const rn_value *item_of(rn_backward *s, const rn_value *from, const rn_value *to) {
    enum { ITEM = 2 };
    const rn_call *call = &rn_port_of(to)->node->call;
    const rn_value *item = rn_state_of(s, from)->item;
    if (!rn_is_handle(to))
        return NULL;
    if (!item)
        return rn_port_of(to)->is_list ? from : NULL;
    if (call->op == &rn_op_tensor_list_set_item && from == rn_call_tensor(call, ITEM))
        return from;
    return call->op == &rn_op_tensor_list_get_item ? rn_state_of(s, item)->item : item;
}

static bool mark_forward(rn_backward *s, const rn_value *from, const rn_value *to) {
    rn_port_state *target = rn_state_of(s, to);
    if (!rn_requires_grad(s, from))
        return false;
    /* Of a list that holds both tensors and lists, the sample must be a list. */
    const rn_value *item = item_of(s, from, to);
    bool is_deeper = item && target->item && rn_is_handle(item) && !rn_is_handle(target->item);
    if (target->requires_grad && !is_deeper)
        return false;
    target->item = item;
    target->requires_grad = target->item || rn_dtype_in(to->dtype, RN_FLOATS);
    return target->requires_grad;
}

static bool mark_backward(rn_backward *s, const rn_value *from, const rn_value *to) {
    rn_port_state *source = rn_state_of(s, from);
    if (!source->requires_grad || source->reaches_y || !rn_state_of(s, to)->reaches_y)
        return false;
    source->reaches_y = true;
    return true;
}

/* Applies the rule to the edges into a node's results. Says whether a loop's variable changed. */
static bool follow_edges(rn_backward *s, const rn_node *node, edge_rule *rule) {
    bool has_changed = false;
    for (int i = 0; node->regions && i < node->result_count; i++) {
        const rn_value *result = &node->results[i].value;
        if (node->call.op == &rn_op_cond) {
            rule(s, node->regions[RN_THEN].results.items[i], result);
            rule(s, node->regions[RN_ELSE].results.items[i], result);
            continue;
        }
        const rn_region *body = &node->regions[RN_BODY];
        const rn_value *variable = body->parameters.items[i];
        has_changed |= rule(s, node->call.args[0].tensors[i], variable);
        has_changed |= rule(s, body->results.items[i], variable);
        has_changed |= rule(s, variable, result);
    }
    if (node->regions || !rn_passes_gradients(s, node))
        return has_changed;
    for (rn_grad g = {.call = &node->call, .item = -1}; rn_next_differentiable(s, &g);)
        for (int i = 0; i < node->result_count; i++)
            rule(s, rn_grad_tensor(&g), &node->results[i].value);
    return false;
}

static bool sweep(rn_backward *s, edge_rule *rule) {
    bool has_changed = false;
    for (size_t i = 0; i < s->end_node - s->first_node; i++) {
        size_t id = rule == mark_forward ? s->first_node + i : s->end_node - 1 - i;
        has_changed |= follow_edges(s, s->graph->nodes.items[id].node, rule);
    }
    return has_changed;
}

void rn_find_activity(rn_backward *s, rn_values ys, rn_values xs) {
    for (int i = 0; i < xs.count; i++)
        rn_state_of(s, xs.items[i])->requires_grad = rn_dtype_in(xs.items[i]->dtype, RN_FLOATS);
    while (sweep(s, mark_forward))
        continue;
    for (int i = 0; i < ys.count; i++)
        rn_state_of(s, ys.items[i])->reaches_y = rn_requires_grad(s, ys.items[i]);
    while (sweep(s, mark_backward))
        continue;
}
