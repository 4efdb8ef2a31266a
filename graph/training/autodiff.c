/* Reverse-mode automatic differentiation, or backpropagation, as a transformation of the graph.
 *
 * A forward pass marks the values that depend on the xs. A backward pass then visits the nodes in
 * reverse topological order, and each op's `grad` rule adds the nodes that turn the gradients of
 * its results into partial gradients for its inputs. A value that several nodes read gets a partial
 * gradient from each, and its gradient is their sum. For y = x * x:
 *
 *     seed      dy = ones_like(y)
 *     multiply  gives x two partial gradients, dy * x and x * dy
 *     x         dx = add_n([dy * x, x * dy]) */
#include "graph/training/autodiff.h"

#include "ops/gradient.h"

typedef struct port_state {
    bool requires_grad;     /* it is a differentiable function of some x */
    rn_value_list partials; /* one from each reader, until they are replaced by their sum */
} port_state;

/* The pass covers only the nodes from the first x to the last y. */
typedef struct backward_pass {
    rn_graph *graph;
    rn_builder *b;
    size_t first_node, end_node, first_port, end_port;
    port_state *ports;
} backward_pass;

static port_state *state_of(const backward_pass *s, const rn_value *value) {
    return &s->ports[rn_port_of(value)->id - s->first_port];
}

static bool requires_grad(const backward_pass *s, const rn_value *value) {
    return rn_port_of(value)->id >= s->first_port && state_of(s, value)->requires_grad;
}

static const rn_node *node_at(const backward_pass *s, size_t id) {
    return s->graph->nodes.items[id].node;
}

/* The nodes of the statement being read may have no names yet. */
static const char *label_of(const rn_node *node) {
    return node->name ? node->name : rn_node_op_name(node);
}

/* Moves g->param and g->item on to the next tensor of the call that requires a gradient. */
static bool next_differentiable(const backward_pass *s, rn_grad *g) {
    for (const rn_param *params = g->call->op->params; params[g->param].name; g->param++) {
        const rn_arg *arg = &g->call->args[g->param];
        while (!(params[g->param].flags & RN_SHAPE_ONLY) && ++g->item < arg->tensor_count)
            if (requires_grad(s, arg->tensors[g->item]))
                return true;
        g->item = -1;
    }
    return false;
}

static bool passes_gradients(const backward_pass *s, const rn_node *node) {
    return node->kind == RN_NODE_OP && node->call.op->grad != rn_grad_none &&
           next_differentiable(s, &(rn_grad){.call = &node->call, .item = -1});
}

static void mark_requires_grad(const backward_pass *s, const rn_node *node) {
    if (!passes_gradients(s, node))
        return;
    for (int i = 0; i < node->result_count; i++) {
        const rn_value *result = &node->results[i].value;
        state_of(s, result)->requires_grad |=
            rn_dtype_in(result->dtype, RN_FLOATS) || node->results[i].is_list;
    }
}

/* The gradient of a node asks for the same device as the node, and is named after it. */
static rn_status enter_gradient_scope(const backward_pass *s, const rn_node *node) {
    const char *part = rn_arena_printf(s->b->arena, "%s_grad", label_of(node));
    return part ? rn_graph_enter_part(s->graph, node->request, part) : RN_OUT_OF_MEMORY;
}

static rn_status add_partial(const backward_pass *s, const rn_value *value,
                             const rn_value *partial) {
    partial = rn_cast(s->b, partial, value->dtype);
    if (!partial)
        return s->b->status;
    return RN_PUSH(state_of(s, value)->partials, partial);
}

/* Sums a value's partial gradients. Returns NULL if it has none. */
static const rn_value *accumulate(const backward_pass *s, const rn_value *value) {
    rn_value_list *partials = &state_of(s, value)->partials;
    if (partials->count > 1) {
        partials->items[0] = RN_CALL(s->b, add_n, RN_VALS(partials->items, partials->count));
        partials->count = 1;
    }
    return partials->count ? partials->items[0] : NULL;
}

static rn_status check_rule(const rn_node *node, const rn_param *param) {
    if (node->call.op->grad && rn_param_is_tensor(param))
        return RN_OK;
    if (node->call.op->flags & RN_ACTS)
        return rn_fail(
            RN_UNSUPPORTED,
            "gradients do not pass through %s; stop_gradient makes its result count as a constant",
            node->call.op->name);
    return rn_fail(RN_UNSUPPORTED,
                   "the op %s has no gradient for its argument '%s'; stop_gradient makes a value "
                   "count as a constant",
                   node->call.op->name, param->name);
}

static rn_status apply_rule(const backward_pass *s, const rn_node *node) {
    const rn_value **y = RN_NEW(s->b->arena, const rn_value *, 2 * node->result_count);
    if (!y)
        return RN_OUT_OF_MEMORY;
    const rn_value **dy = y + node->result_count;
    for (int i = 0; i < node->result_count; i++) {
        y[i] = &node->results[i].value;
        dy[i] = accumulate(s, y[i]);
        if (!dy[i] && requires_grad(s, y[i]))
            dy[i] = RN_UNARY(s->b, zeros_like, y[i]);
    }
    rn_results kept = {0};
    for (rn_grad g = {.call = &node->call, .y = y, .dy = dy, .item = -1, .kept = &kept};
         next_differentiable(s, &g);) {
        RN_TRY(s->b->status);
        RN_TRY(check_rule(node, &node->call.op->params[g.param]));
        RN_TRY(add_partial(s, rn_grad_tensor(&g), node->call.op->grad(s->b, &g)));
    }
    return RN_OK;
}

static rn_status backpropagate(const backward_pass *s, const rn_node *node) {
    bool has_gradient = false;
    for (int i = 0; i < node->result_count; i++)
        has_gradient |= state_of(s, &node->results[i].value)->partials.count > 0;
    if (!has_gradient)
        return RN_OK;
    RN_TRY(enter_gradient_scope(s, node));
    for (int i = 0; i < node->result_count; i++)
        accumulate(s, &node->results[i].value);
    if (passes_gradients(s, node))
        rn_builder_check(s->b, apply_rule(s, node));
    rn_graph_leave_part(s->graph);
    return rn_annotate(s->b->status, "at '%s'", label_of(node));
}

/* The seed is the gradient that a y starts with. It always reads y's shape, so that a run of the
 * gradients makes any updates that a run of y would. A seed of ones marks y as a loss. */
static rn_status add_seed(const backward_pass *s, const rn_value *y, const rn_value *given) {
    RN_TRY(enter_gradient_scope(s, rn_port_of(y)->node));
    const rn_value *seed =
        given ? RN_BINARY(s->b, broadcast_like, given, y) : RN_UNARY(s->b, ones_like, y);
    if (seed && !given) {
        rn_node *node = rn_node_record_of(s->graph, seed)->node;
        node->gradient_seed = node;
    }
    rn_status status = add_partial(s, y, seed);
    rn_graph_leave_part(s->graph);
    return status;
}

static rn_status run_passes(const backward_pass *s, rn_values ys, const rn_value *const *seeds,
                            rn_values xs, const rn_value **out) {
    for (int i = 0; i < xs.count; i++)
        state_of(s, xs.items[i])->requires_grad = rn_dtype_in(xs.items[i]->dtype, RN_FLOATS);
    for (size_t id = s->first_node; id < s->end_node; id++)
        mark_requires_grad(s, node_at(s, id));
    for (int i = 0; i < ys.count; i++)
        if (requires_grad(s, ys.items[i]))
            RN_TRY(add_seed(s, ys.items[i], seeds ? seeds[i] : NULL));
    for (size_t id = s->end_node; id-- > s->first_node;)
        RN_TRY(backpropagate(s, node_at(s, id)));
    for (int i = 0; i < xs.count; i++)
        out[i] = accumulate(s, xs.items[i]);
    return RN_OK;
}

rn_status rn_graph_differentiate(rn_graph *graph, rn_values ys, const rn_value *const *seeds,
                                 rn_values xs, const rn_value **out) {
    backward_pass s = {.graph = graph, .b = &graph->builder, .first_node = SIZE_MAX};
    if (!xs.count)
        return RN_OK;
    for (int i = 0; i < xs.count + ys.count; i++) {
        size_t id = rn_port_of(i < xs.count ? xs.items[i] : ys.items[i - xs.count])->node->id;
        if (i < xs.count)
            s.first_node = RN_MIN(s.first_node, id);
        s.end_node = RN_MAX(s.end_node, id + 1);
    }
    const rn_node *last = node_at(&s, s.end_node - 1);
    s.first_port = node_at(&s, s.first_node)->results->id;
    s.end_port = last->results->id + (size_t)last->result_count;
    s.ports = rn_zalloc_array(s.end_port - s.first_port, sizeof *s.ports);
    if (!s.ports)
        return rn_out_of_memory();
    rn_status status = run_passes(&s, ys, seeds, xs, out);
    for (size_t i = 0; i < s.end_port - s.first_port; i++)
        rn_free(s.ports[i].partials.items);
    rn_free(s.ports);
    return status;
}
