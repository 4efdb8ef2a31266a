/* Reverse-mode automatic differentiation, or backpropagation, as a transformation of the graph.
 *
 * A forward pass marks the values that depend on the xs. A backward pass then visits the nodes in
 * reverse topological order, and each op's `grad` rule adds the nodes that turn the gradients of
 * its results into partial gradients for its inputs. A value that several nodes read gets a partial
 * gradient from each, and its gradient is their sum. For y = x * x:
 *
 *     seed      dy = ones_like(y)
 *     multiply  gives x two partial gradients, dy * x and x * dy
 *     x         dx = add_n([dy * x, x * dy])
 *
 * control_gradients.c takes the same pass through the regions of a cond or a loop. */
#include "graph/training/autodiff.h"

#include "graph/clone_map.h"
#include "graph/names.h"
#include "graph/training/backward.h"

static const rn_node *node_at(const rn_backward *s, size_t id) {
    return s->graph->nodes.items[id].node;
}

/* The nodes of the statement being read may have no names yet. */
static const char *label_of(const rn_node *node) {
    return node->name ? node->name : rn_node_op_name(node);
}

/* The gradient of a node asks for the same device as the node, and is named after it. */
static rn_status enter_gradient_scope(const rn_backward *s, const rn_node *node) {
    const char *part = rn_arena_printf(s->b->arena, "%s_grad", label_of(node));
    return part ? rn_graph_enter_part(s->graph, node->request, part) : RN_OUT_OF_MEMORY;
}

static bool is_differentiable_list(rn_backward *s, const rn_value *value) {
    return value && rn_is_handle(value) && rn_requires_grad(s, value);
}

static rn_status apply_rule(rn_backward *s, const rn_node *node) {
    const rn_value **y = rn_new_values(s->b, 2 * node->result_count);
    rn_call call = node->call;
    if (!y)
        return s->b->status;
    if (s->region)
        RN_TRY(rn_counterpart_call(&s->recalled, &node->call, &call));
    const rn_value **dy = y + node->result_count;
    for (int i = 0; i < node->result_count; i++) {
        const rn_value *result = &node->results[i].value;
        y[i] = rn_recall(s, result);
        dy[i] = rn_requires_grad(s, result) && (!i || !rn_is_handle(result))
                    ? rn_gradient_or_zeros(s, result)
                    : NULL;
    }
    rn_results kept = {0};
    rn_grad g = {.call = &call, .y = y, .dy = dy, .kept = &kept};
    RN_TRY(s->b->status);
    if (is_differentiable_list(s, &node->results->value) ||
        is_differentiable_list(s, rn_call_tensor(&node->call, 0)))
        return rn_reverse_list_op(s, node, &g);
    for (rn_grad own = {.call = &node->call, .item = -1}; rn_next_differentiable(s, &own);) {
        g.param = own.param;
        g.item = own.item;
        if (!call.op->grad || !rn_param_is_tensor(&call.op->params[g.param]))
            return rn_refuse_gradient(call.op, &call.op->params[g.param]);
        rn_partial partial = rn_small_partial(s, &g);
        if (!partial.value && !s->b->status)
            partial.value = call.op->grad(s->b, &g);
        rn_add_partial(s, rn_grad_tensor(&own), partial);
        RN_TRY(s->b->status);
    }
    return RN_OK;
}

/* One that is nested in another was given its twin along with that one. */
static rn_status reverse_regions(rn_backward *s, const rn_node *node) {
    rn_region *open = s->graph->region;
    if (!s->region) {
        s->recalled.prefix = rn_graph_prefix(s->graph);
        RN_TRY(rn_add_twin(s, node));
    }
    rn_status status =
        node->call.op == &rn_op_cond ? rn_reverse_cond(s, node) : rn_reverse_loop(s, node);
    s->graph->region = open;
    return status;
}

rn_status rn_backpropagate(rn_backward *s, const rn_node *node) {
    bool has_gradient = false;
    for (int i = 0; i < node->result_count; i++)
        has_gradient |= rn_state_of(s, &node->results[i].value)->partials.first != NULL;
    if (!has_gradient)
        return RN_OK;
    RN_TRY(enter_gradient_scope(s, node));
    for (int i = 0; i < node->result_count; i++)
        rn_accumulate(s, &node->results[i].value);
    if (!s->b->status && rn_passes_gradients(s, node))
        rn_builder_check(s->b, node->regions ? reverse_regions(s, node) : apply_rule(s, node));
    rn_graph_leave_part(s->graph);
    return rn_annotate(s->b->status, "at '%s'", label_of(node));
}

/* The seed is the gradient that a y starts with. It always reads y's shape, so that a run of the
 * gradients makes any updates that a run of y would. A seed of ones marks y as a loss. */
static rn_status add_seed(rn_backward *s, const rn_value *y, const rn_value *given) {
    RN_TRY(enter_gradient_scope(s, rn_port_of(y)->node));
    const rn_value *seed =
        given ? RN_BINARY(s->b, broadcast_like, given, y) : RN_UNARY(s->b, ones_like, y);
    if (seed && !given) {
        rn_node *node = rn_node_record_of(s->graph, seed)->node;
        node->gradient_seed = node;
    }
    if (seed && s->loss_scale)
        seed = rn_mul(s->b, seed, rn_cast(s->b, s->loss_scale, y->dtype));
    rn_add_partial(s, y, (rn_partial){.value = seed});
    rn_graph_leave_part(s->graph);
    return s->b->status;
}

static rn_status run_passes(rn_backward *s, rn_values ys, const rn_value *const *seeds,
                            rn_values xs, const rn_value **out) {
    RN_TRY(rn_cloner_start(&s->recalled, s->graph, NULL, s->graph, NULL));
    rn_find_activity(s, ys, xs);
    for (int i = 0; i < ys.count; i++)
        if (rn_requires_grad(s, ys.items[i]))
            RN_TRY(add_seed(s, ys.items[i], seeds ? seeds[i] : NULL));
    for (size_t id = s->end_node; id-- > s->first_node;) {
        const rn_node *node = node_at(s, id);
        if (!node->region || !node->region->owner)
            RN_TRY(rn_backpropagate(s, node));
    }
    for (int i = 0; i < xs.count; i++)
        out[i] = rn_accumulate(s, xs.items[i]);
    return s->b->status;
}

/* An x may be a constant that was made inside a region, and the pass needs all of that region. */
static void cover_regions(rn_backward *s) {
    for (size_t id = s->end_node; id-- > s->first_node;) {
        const rn_region *regions = node_at(s, id)->regions;
        for (int side = 0; regions && side < 2; side++)
            if (regions[side].first)
                s->first_node = RN_MIN(s->first_node, regions[side].first->id);
    }
}

static rn_status differentiate(rn_graph *graph, rn_values ys, const rn_value *const *seeds,
                               const rn_value *loss_scale, rn_values xs, const rn_value **out) {
    rn_backward s = {
        .graph = graph, .b = &graph->builder, .first_node = SIZE_MAX, .loss_scale = loss_scale};
    if (!xs.count)
        return RN_OK;
    for (int i = 0; i < xs.count + ys.count; i++) {
        size_t id = rn_port_of(i < xs.count ? xs.items[i] : ys.items[i - xs.count])->node->id;
        if (i < xs.count)
            s.first_node = RN_MIN(s.first_node, id);
        s.end_node = RN_MAX(s.end_node, id + 1);
    }
    cover_regions(&s);
    const rn_node *last = node_at(&s, s.end_node - 1);
    s.first_port = node_at(&s, s.first_node)->results->id;
    s.end_port = last->results->id + (size_t)last->result_count;
    s.ports = rn_zalloc_array(s.end_port - s.first_port, sizeof *s.ports);
    if (!s.ports)
        return rn_out_of_memory();
    rn_status status = run_passes(&s, ys, seeds, xs, out);
    rn_cloner_release(&s.recalled);
    rn_arena_release(&s.arena);
    rn_free(s.ports);
    return status;
}

rn_status rn_graph_differentiate(rn_graph *graph, rn_values ys, const rn_value *const *seeds,
                                 rn_values xs, const rn_value **out) {
    return differentiate(graph, ys, seeds, NULL, xs, out);
}

rn_status rn_graph_differentiate_loss(rn_graph *graph, const rn_value *loss, const rn_value *scale,
                                      rn_values xs, const rn_value **out) {
    return differentiate(graph, (rn_values){&loss, 1}, NULL, scale, xs, out);
}
