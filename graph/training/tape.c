/* The tape: how a backward region gets the values that the forward region computed.
 *
 * A node never changes, so a cond or a loop gets a twin, which is a copy with more results. A
 * loop's twin also counts its steps, and keeps each value of its body in a list, with an item for
 * each step. A cond's twin gives the values of both branches, with a dummy for those of the other
 * one. Everything is recorded, since a run computes only the results that it needs.
 *
 * A run that has both computes only the twin (runtime/program/twins.c). So the forward pass is made
 * once, and the gradient sees the random numbers that the loss saw. */
#include "graph/clone_map.h"
#include "graph/training/backward.h"

static rn_port_state *state_of_node(rn_backward *s, const rn_node *node) {
    return rn_state_of(s, &node->results->value);
}

bool rn_keeps_variable(const rn_node *loop, int position) {
    const rn_region *body = &loop->regions[RN_BODY];
    return rn_skip_identities(body->results.items[position]) == body->parameters.items[position];
}

static void mark_live(rn_backward *s, const rn_region *region, rn_values values) {
    for (int i = 0; i < values.count; i++) {
        const rn_node *node = rn_port_of(values.items[i])->node;
        if (node->region == region)
            state_of_node(s, node)->is_live = true;
    }
}

rn_status rn_live_nodes(rn_backward *s, const rn_region *region, const rn_node ***out_nodes,
                        int *out_count) {
    int total = 0;
    for (const rn_node *node = region->first; node; node = node->next)
        total++;
    const rn_node **nodes = RN_NEW(&s->arena, const rn_node *, total + 1);
    if (!nodes)
        return RN_OUT_OF_MEMORY;
    nodes[0] = region->first;
    for (int i = 1; i < total; i++)
        nodes[i] = nodes[i - 1]->next;
    mark_live(s, region, region->parameters);
    mark_live(s, region, region->results);
    int first_kept = total;
    for (int i = total; i-- > 0;) {
        const rn_node *node = nodes[i];
        if (!state_of_node(s, node)->is_live)
            continue;
        nodes[--first_kept] = node;
        for (int p = 0; node->kind == RN_NODE_OP && node->call.op->params[p].name; p++)
            mark_live(s, region, rn_call_values(&node->call, p));
    }
    *out_nodes = nodes + first_kept;
    *out_count = total - first_kept;
    return RN_OK;
}

/* Copies a node of a region into the open one. */
static rn_status copy_here(rn_cloner *c, const rn_node *node) {
    c->source_depth = node->region->depth;
    c->target_region = c->target->region;
    return rn_clone_node(c, node);
}

/* ---- Building a twin ---- */

typedef struct twinning {
    rn_backward *s;
    rn_cloner *copies;
    const rn_node *owner;
    rn_region *regions;
    rn_value_list values; /* the twin's results, as its branches or its body give them */
} twinning;

static rn_status add_twin(rn_backward *s, rn_cloner *copies, const rn_node *owner);

/* Unless `is_recorded` is false, the copy's results join the twin's. */
static rn_status copy_node(twinning *t, const rn_node *node, bool is_recorded) {
    RN_TRY(node->regions ? add_twin(t->s, t->copies, node) : copy_here(t->copies, node));
    const rn_value *first = rn_cloner_find(t->copies, &node->results->value);
    rn_node *copy = rn_node_record_of(t->s->graph, first)->node;
    if (rn_node_is_random(node))
        copy->original = rn_original_of(node);
    state_of_node(t->s, node)->first_record = (int)t->values.count;
    for (int i = 0; is_recorded && i < copy->result_count; i++)
        RN_TRY(RN_PUSH(t->values, &copy->results[i].value));
    return RN_OK;
}

/* Leaves the copy open. Its parameters come first, and have the shapes of the region's own. */
static rn_status copy_region(twinning *t, int side, bool is_recorded) {
    rn_graph *graph = t->s->graph;
    const rn_region *region = &t->owner->regions[side];
    rn_region *copy = &t->regions[side];
    const rn_node **nodes;
    int count;
    RN_TRY(rn_live_nodes(t->s, region, &nodes, &count));
    RN_TRY(rn_graph_open_region(graph, copy));
    for (int i = 0; i < region->parameters.count; i++) {
        const rn_value *own = region->parameters.items[i], *parameter = NULL;
        const rn_value *initial = rn_cloner_find(t->copies, t->owner->call.args[0].tensors[i]);
        RN_TRY(rn_graph_add_parameter(graph, i, initial, &own->shape, &parameter));
        RN_TRY(rn_cloner_substitute(t->copies, own, parameter));
        state_of_node(t->s, rn_port_of(own)->node)->first_record = (int)t->values.count;
        if (is_recorded)
            RN_TRY(RN_PUSH(t->values, parameter));
    }
    for (int i = 0; i < count; i++)
        if (nodes[i]->kind == RN_NODE_OP)
            RN_TRY(copy_node(t, nodes[i], is_recorded));
    RN_TRY(rn_counterpart_values(t->copies, region->parameters, &copy->parameters));
    return rn_counterpart_values(t->copies, region->results, &copy->results);
}

/* Makes a list of values longer, and gives it back for the new ones to be filled in. */
static const rn_value **lengthen(rn_builder *b, rn_values *values, int count) {
    const rn_value **longer = rn_new_values(b, count);
    for (int i = 0; longer && i < values->count; i++)
        longer[i] = values->items[i];
    *values = (rn_values){longer, count};
    return longer;
}

static const rn_value *empty_list(rn_builder *b) {
    return RN_CALL(b, tensor_list, RN_INT(0));
}

static rn_status join_twin_cond(twinning *t, const rn_value ***out) {
    rn_graph *graph = t->s->graph;
    rn_builder *b = t->s->b;
    for (int side = RN_THEN; side <= RN_ELSE; side++) {
        RN_TRY(copy_region(t, side, true));
        graph->region = t->regions[side].parent;
    }
    int count = (int)t->values.count;
    for (rn_region *branch = t->regions; branch < t->regions + 2; branch++) {
        const rn_value **results = lengthen(b, &branch->results, count);
        graph->region = branch;
        for (int i = t->owner->result_count; results && i < count; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list has `count` values */
            const rn_port *port = rn_port_of(t->values.items[i]);
            if (port->node->region == branch)
                results[i] = &port->value;
            else
                results[i] = port->is_list ? empty_list(b) : rn_integer(b, port->value.dtype, 0);
        }
        graph->region = branch->parent;
    }
    *out = rn_new_values(b, count);
    RN_TRY(b->status);
    const rn_value *predicate = rn_cloner_find(t->copies, rn_call_tensor(&t->owner->call, 0));
    return rn_graph_join_branches(graph, predicate, t->regions, *out);
}

/* The variables after the loop's own are the count of steps, and then the lists. */
static rn_status add_tape_variables(twinning *t, rn_region *region, rn_values initial) {
    const rn_value **parameters = lengthen(t->s->b, &region->parameters, initial.count);
    RN_TRY(t->s->b->status);
    t->s->graph->region = region;
    for (int i = t->owner->result_count; i < initial.count; i++)
        RN_TRY(rn_graph_add_parameter(t->s->graph, i, initial.items[i], &(rn_shape){0},
                                      &parameters[i]));
    return RN_OK;
}

static rn_status join_twin_loop(twinning *t, const rn_value ***out) {
    rn_graph *graph = t->s->graph;
    rn_builder *b = t->s->b;
    rn_region *test = &t->regions[RN_TEST], *body = &t->regions[RN_BODY];
    const rn_value *zero = rn_integer(b, RN_I64, 0), *empty = empty_list(b);
    int counter = t->owner->result_count;
    RN_TRY(RN_PUSH(t->values, zero));
    RN_TRY(copy_region(t, RN_TEST, false));
    graph->region = test->parent;
    RN_TRY(copy_region(t, RN_BODY, true));
    int count = (int)t->values.count;
    rn_values initial;
    RN_TRY(rn_counterpart_values(t->copies, rn_call_values(&t->owner->call, 0), &initial));
    const rn_value **starts = lengthen(b, &initial, count);
    const rn_value **results = lengthen(b, &body->results, count);
    *out = rn_new_values(b, count);
    if (!starts || !results || !*out)
        return b->status;
    for (int i = counter; i < count; i++)
        starts[i] = i == counter ? zero : empty;
    RN_TRY(add_tape_variables(t, test, initial));
    RN_TRY(add_tape_variables(t, body, initial));
    const rn_value *step = body->parameters.items[counter];
    results[counter] = RN_CALL(b, add, RN_VAL(step), RN_INT(1));
    for (int i = counter + 1; i < count; i++)
        results[i] = RN_CALL(b, tensor_list_set_item, RN_VAL(body->parameters.items[i]),
                             RN_VAL(step), RN_VAL(t->values.items[i]));
    graph->region = body->parent;
    RN_TRY(b->status);
    return rn_graph_join_loop(graph, initial, t->regions, *out);
}

static rn_status build_twin(twinning *t) {
    const rn_node *owner = t->owner;
    const rn_value **results = NULL;
    for (int i = 0; i < owner->result_count; i++)
        RN_TRY(RN_PUSH(t->values, &owner->results[i].value));
    RN_TRY(owner->call.op == &rn_op_cond ? join_twin_cond(t, &results)
                                         : join_twin_loop(t, &results));
    rn_node *twin = rn_node_record_of(t->s->graph, *results)->node;
    const rn_node *original =
        rn_port_of(rn_cloner_find(t->copies, &rn_original_of(owner)->results->value))->node;
    twin->original = original->region == twin->region ? rn_original_of(original) : NULL;
    state_of_node(t->s, owner)->twin = twin;
    state_of_node(t->s, owner)->records = results;
    for (int i = 0; i < owner->result_count; i++)
        RN_TRY(rn_cloner_substitute(t->copies, &owner->results[i].value, results[i]));
    return RN_OK;
}

/* This recurses only as deep as regions nest. */
static rn_status add_twin(rn_backward *s, rn_cloner *copies, const rn_node *owner) {
    twinning t = {.s = s,
                  .copies = copies,
                  .owner = owner,
                  .regions = RN_NEW(&s->graph->arena, rn_region, 2)};
    if (!t.regions)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_graph_enter_part(s->graph, owner->request, NULL));
    rn_status status = build_twin(&t);
    rn_graph_leave_part(s->graph);
    rn_free(t.values.items);
    return status;
}

rn_status rn_add_twin(rn_backward *s, const rn_node *owner) {
    rn_graph *graph = s->graph;
    rn_region *open = graph->region;
    graph->region = (rn_region *)owner->region;
    rn_cloner copies;
    rn_status status = rn_cloner_start(&copies, graph, NULL, graph, s->recalled.prefix);
    if (!status)
        status = add_twin(s, &copies, owner);
    rn_cloner_release(&copies);
    graph->region = open;
    return status;
}

/* ---- Reading the records ---- */

const rn_value *rn_step_count(rn_backward *s, const rn_node *loop) {
    return state_of_node(s, loop)->records[loop->result_count];
}

const rn_value *rn_declared_like(rn_backward *s, const rn_value *fresh, const rn_value *forward) {
    if (!fresh)
        return NULL;
    rn_graph_declare_shape(s->graph, fresh, &forward->shape);
    rn_port *port = rn_port_record_of(s->graph, fresh)->port;
    port->value.feeds_may_resize = forward->feeds_may_resize;
    return fresh;
}

static rn_status read_records(rn_backward *s, const rn_node *node, const rn_value *step) {
    rn_port_state *state = state_of_node(s, node);
    const rn_value **records = state_of_node(s, node->region->owner)->records + state->first_record;
    const rn_node *recorded = node->regions ? state->twin : node;
    state->records = rn_new_values(s->b, recorded->result_count);
    state->varies = true;
    for (int i = 0; !s->b->status && i < recorded->result_count; i++) {
        const rn_value *like = &recorded->results[i].value;
        const rn_value *value = step ? RN_CALL(s->b, tensor_list_get_item, RN_VAL(records[i]),
                                               RN_VAL(step), RN_TYPE(like->dtype))
                                     : RN_UNARY(s->b, identity, records[i]);
        state->records[i] = rn_declared_like(s, value, like);
        if (value && i < node->result_count)
            RN_TRY(rn_cloner_substitute(&s->recalled, &node->results[i].value, value));
    }
    return s->b->status;
}

/* The value that a node merely passes on, or NULL. */
static const rn_value *passed_on(const rn_node *node) {
    if (node->kind == RN_NODE_PARAMETER)
        return rn_keeps_variable(node->region->owner, node->position) ? rn_parameter_initial(node)
                                                                      : NULL;
    const rn_value *result = &node->results->value;
    return rn_skip_identities(result) == result ? NULL : rn_call_tensor(&node->call, 0);
}

static bool varies_in(rn_backward *s, const rn_region *region, const rn_value *value) {
    const rn_node *node = rn_port_of(value)->node;
    return node->region == region && state_of_node(s, node)->varies;
}

/* What is known at load must stay so. What is the same at every step is not worth a copy at each.
 */
static bool is_computed_again(rn_backward *s, const rn_node *node, const rn_value *step) {
    if (node->kind != RN_NODE_OP || node->call.op->flags & (RN_DRAWS | RN_ACTS))
        return false;
    bool varies = !step;
    for (int p = 0; node->call.op->params[p].name; p++)
        for (int i = 0; i < node->call.args[p].tensor_count; i++)
            varies |= varies_in(s, node->region, node->call.args[p].tensors[i]);
    state_of_node(s, node)->varies = varies;
    return !varies || node->results->value.data;
}

rn_status rn_recall_region(rn_backward *s, const rn_region *region, const rn_value *step) {
    const rn_node **nodes;
    int count;
    RN_TRY(rn_live_nodes(s, region, &nodes, &count));
    for (int i = 0; i < count; i++) {
        const rn_node *node = nodes[i];
        const rn_value *source = passed_on(node), *result = &node->results->value;
        if (source && rn_shape_equal(&source->shape, &result->shape)) {
            state_of_node(s, node)->varies = varies_in(s, region, source);
            RN_TRY(rn_cloner_substitute(&s->recalled, result, rn_recall(s, source)));
        } else if (is_computed_again(s, node, step)) {
            RN_TRY(copy_here(&s->recalled, node));
        } else {
            RN_TRY(read_records(s, node, step));
        }
    }
    return RN_OK;
}
