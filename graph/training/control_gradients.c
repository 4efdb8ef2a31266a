/* The gradient of a cond is a cond on the same predicate, and that of a loop is a loop that visits
 * the same steps, the last first. Each backward region recalls the forward one's values from the
 * tape, and applies the usual rules to its nodes. For `h = f(h, w)`, repeated:
 *
 *     step = the number of steps;  dw = 0
 *     while step > 0:  step -= 1;  h = tape[step];  dh, more = f'(h, w, dh);  dw += more
 *
 * Which captures get partial gradients, and in what forms, is known only once the region is built.
 * So the results and the loop variables for them are added last. */
#include "graph/training/backward.h"

enum { TENSOR_FORMS = RN_PARTIAL_FACTORS + 1 };

/* A value whose gradient a region adds to: a capture, or a variable that a loop never changes. */
typedef struct outer_value {
    const rn_value *inner, *outer; /* as the region knows it, and as the nodes around it do */
    rn_partials before;            /* what `inner` had, while the region's own are collected */
    const rn_value *list;          /* of a list: its gradient so far, which the region continues */
    rn_partial given[2][TENSOR_FORMS]; /* by each region */
    int results[TENSOR_FORMS];         /* where each form is among the backward node's results */
} outer_value;

typedef struct reversal {
    rn_backward *s;
    const rn_node *node;
    rn_region *regions;
    outer_value *outers;
    int outer_count;
    /* The results of the two branches; or a loop's initial values and its body's results. */
    const rn_value **values[2];
    const rn_value **parameters, **out;
    int count;
} reversal;

static bool is_active(rn_backward *s, const rn_value *value) {
    return rn_state_of(s, value)->reaches_y;
}

static void add_whole(rn_backward *s, const rn_value *to, const rn_value *gradient) {
    rn_add_partial(s, to, (rn_partial){.value = gradient});
}

static rn_status start(reversal *r) {
    rn_backward *s = r->s;
    rn_values captures = rn_call_values(&r->node->call, 1);
    int most_outers = captures.count + r->node->result_count;
    int most = 1 + r->node->result_count + 2 * TENSOR_FORMS * most_outers;
    r->regions = RN_NEW(&s->graph->arena, rn_region, 2);
    r->outers = RN_NEW(&s->arena, outer_value, most_outers);
    if (!r->regions || !r->outers)
        return RN_OUT_OF_MEMORY;
    r->values[0] = rn_new_values(s->b, most);
    r->values[1] = rn_new_values(s->b, most);
    r->parameters = rn_new_values(s->b, most);
    r->out = rn_new_values(s->b, most);
    for (int i = 0; i < captures.count; i++)
        if (is_active(s, captures.items[i]))
            r->outers[r->outer_count++] =
                (outer_value){.inner = captures.items[i], .outer = captures.items[i]};
    return s->b->status;
}

/* A list's gradient is handed to the region, since adding two lists would visit all their items. */
static void set_partials_aside(reversal *r, bool needs_lists) {
    for (outer_value *o = r->outers; o < r->outers + r->outer_count; o++) {
        rn_partials *own = &rn_state_of(r->s, o->inner)->partials;
        if (rn_is_handle(o->inner)) {
            const rn_value *holder = rn_receiver_of(r->s, o->outer);
            o->list = rn_accumulate(r->s, holder);
            if (!o->list && needs_lists)
                o->list = rn_zero_list(r->s, o->outer);
            rn_state_of(r->s, holder)->partials = (rn_partials){0};
        }
        o->before = *own;
        *own = (rn_partials){0};
    }
}

/* `seeds` has a gradient, or NULL, for each of the region's results. */
static rn_status reverse_region(reversal *r, int side, const rn_value *step,
                                const rn_value *const *seeds) {
    rn_backward *s = r->s;
    const rn_region *region = &r->node->regions[side];
    const rn_node **nodes;
    int count;
    RN_TRY(rn_recall_region(s, region, step));
    const rn_region *around = s->region;
    s->region = region;
    for (const outer_value *o = r->outers; o < r->outers + r->outer_count; o++)
        add_whole(s, o->inner, o->list);
    for (int i = 0; i < region->results.count; i++)
        add_whole(s, region->results.items[i], seeds[i]);
    RN_TRY(rn_live_nodes(s, region, &nodes, &count));
    while (count-- > 0)
        if (nodes[count]->kind == RN_NODE_OP)
            RN_TRY(rn_backpropagate(s, nodes[count]));
    for (outer_value *o = r->outers; o < r->outers + r->outer_count; o++) {
        for (rn_partial_form form = RN_PARTIAL_ELEMENTS; form <= RN_PARTIAL_FACTORS; form++)
            o->given[side][form] = rn_take_partials(s, o->inner, form);
        o->given[side][RN_PARTIAL_WHOLE].value = rn_accumulate(s, o->inner);
        rn_state_of(s, o->inner)->partials = (rn_partials){0};
    }
    s->region = around;
    return s->b->status;
}

/* Gives the backward node's results to the values around it. `unpack` reads a small form's. */
typedef const rn_value *unpacker(rn_builder *b, const rn_value *result, rn_dtype dtype);

static void pass_outwards(reversal *r, unpacker *unpack) {
    rn_backward *s = r->s;
    for (outer_value *o = r->outers; o < r->outers + r->outer_count; o++)
        rn_state_of(s, o->inner)->partials = o->before;
    for (outer_value *o = r->outers; o < r->outers + r->outer_count; o++) {
        for (rn_partial_form form = RN_PARTIAL_WHOLE; form <= RN_PARTIAL_FACTORS; form++) {
            const rn_partial *given = &o->given[!o->given[0][form].value][form];
            if (!given->value)
                continue;
            const rn_value **results = r->out + o->results[form];
            rn_partial partial = {.form = form, .value = results[0]};
            if (form != RN_PARTIAL_WHOLE) {
                partial.value = unpack(s->b, results[0], given->value->dtype);
                partial.key = unpack(s->b, results[1], given->key->dtype);
            }
            rn_add_partial(s, o->outer, partial);
        }
    }
}

/* ---- Conditionals ---- */

static const rn_value *as_it_is(rn_builder *b, const rn_value *result, rn_dtype dtype) {
    (void)b;
    (void)dtype;
    return result;
}

static const rn_value *empty_like(rn_builder *b, const rn_value *vector) {
    return RN_CALL(b, zeros, RN_INTS((int64_t[]){0}, 1), RN_TYPE(vector->dtype));
}

/* A branch gives zeros, or nothing, where only the other has a partial. */
static void add_branch_results(reversal *r, outer_value *o, rn_partial_form form) {
    rn_backward *s = r->s;
    if (!o->given[RN_THEN][form].value && !o->given[RN_ELSE][form].value)
        return;
    o->results[form] = r->count;
    for (int side = RN_THEN; side <= RN_ELSE; side++) {
        const rn_partial *own = &o->given[side][form], *other = &o->given[!side][form];
        const rn_value **results = r->values[side] + r->count;
        s->graph->region = &r->regions[side];
        if (form == RN_PARTIAL_WHOLE) {
            results[0] = own->value ? own->value : rn_gradient_or_zeros(s, o->inner);
        } else {
            results[0] = own->value ? own->value : empty_like(s->b, other->value);
            results[1] = own->value ? own->key : empty_like(s->b, other->key);
        }
        s->graph->region = r->regions[side].parent;
    }
    r->count += form == RN_PARTIAL_WHOLE ? 1 : 2;
}

/* A reader may know more of the result's shape than is true of both branches. */
static const rn_value *seed_of_branches(rn_backward *s, const rn_value *result) {
    const rn_value *seed = rn_accumulate(s, result);
    if (!seed || rn_shape_equal(&seed->shape, &result->shape))
        return seed;
    return rn_declared_like(s, RN_UNARY(s->b, identity, seed), result);
}

rn_status rn_reverse_cond(rn_backward *s, const rn_node *cond) {
    reversal r = {.s = s, .node = cond};
    const rn_value **seeds = rn_new_values(s->b, cond->result_count);
    RN_TRY(start(&r));
    for (int i = 0; i < cond->result_count; i++)
        seeds[i] = seed_of_branches(s, &cond->results[i].value);
    set_partials_aside(&r, false);
    for (int side = RN_THEN; side <= RN_ELSE; side++) {
        RN_TRY(rn_graph_open_region(s->graph, &r.regions[side]));
        RN_TRY(reverse_region(&r, side, NULL, seeds));
        s->graph->region = r.regions[side].parent;
    }
    for (outer_value *o = r.outers; o < r.outers + r.outer_count; o++)
        for (rn_partial_form form = RN_PARTIAL_WHOLE; form <= RN_PARTIAL_FACTORS; form++)
            add_branch_results(&r, o, form);
    RN_TRY(s->b->status);
    for (int side = RN_THEN; side <= RN_ELSE; side++)
        r.regions[side].results = (rn_values){r.values[side], r.count};
    const rn_value *predicate = rn_recall(s, rn_call_tensor(&cond->call, 0));
    if (r.count)
        RN_TRY(rn_graph_join_branches(s->graph, predicate, r.regions, r.out));
    pass_outwards(&r, as_it_is);
    return s->b->status;
}

/* ---- Loops ---- */

enum { INITIAL, NEXT };

/* Adds a variable to the backward loop, whose body must be open. Gives its parameter. */
static const rn_value *add_variable(reversal *r, const rn_value *initial, const rn_shape *shape) {
    rn_builder *b = r->s->b;
    if (b->status)
        return NULL;
    const rn_value **parameter = &r->parameters[r->count];
    r->values[INITIAL][r->count] = initial;
    rn_builder_check(b, rn_graph_add_parameter(r->s->graph, r->count++, initial, shape, parameter));
    return *parameter;
}

/* Adds a variable that sums a tensor over the steps, or that lists it. */
static void collect(reversal *r, const rn_value *like, const rn_value *each) {
    rn_graph *graph = r->s->graph;
    rn_builder *b = r->s->b;
    graph->region = r->regions[RN_BODY].parent;
    const rn_value *initial =
        like ? RN_UNARY(b, zeros_like, like) : RN_CALL(b, tensor_list, RN_INT(0));
    graph->region = &r->regions[RN_BODY];
    const rn_value *all = add_variable(r, initial, like ? &like->shape : &(rn_shape){0});
    r->values[NEXT][r->count - 1] = like ? rn_add(b, all, each)
                                         : RN_CALL(b, tensor_list_set_item, RN_VAL(all),
                                                   RN_VAL(r->values[NEXT][0]), RN_VAL(each));
}

static void add_collectors(reversal *r, outer_value *o) {
    const rn_partial *given = o->given[RN_BODY];
    if (rn_is_handle(o->inner)) {
        r->values[NEXT][o->results[RN_PARTIAL_WHOLE]] = given->value;
        return;
    }
    o->results[RN_PARTIAL_WHOLE] = r->count;
    if (given->value)
        collect(r, rn_recall(r->s, o->outer), given->value);
    for (rn_partial_form form = RN_PARTIAL_ELEMENTS; form <= RN_PARTIAL_FACTORS; form++) {
        o->results[form] = r->count;
        if (!given[form].value)
            continue;
        collect(r, NULL, given[form].value);
        collect(r, NULL, given[form].key);
    }
}

static const rn_value *concatenated(rn_builder *b, const rn_value *list, rn_dtype dtype) {
    return RN_CALL(b, tensor_list_concat, RN_VAL(list), RN_TYPE(dtype),
                   RN_INTS((int64_t[]){-1}, 1));
}

/* `last` has the gradient of each variable that changes and is active, and otherwise NULL. The
 * backward loop's variables are the step, then those gradients, and then the rest. */
static rn_status build_body(reversal *r, const rn_value *const *last) {
    rn_backward *s = r->s;
    rn_values variables = r->node->regions[RN_BODY].parameters;
    const rn_value **seeds = rn_new_values(s->b, variables.count);
    const rn_value *remaining = add_variable(r, rn_step_count(s, r->node), &(rn_shape){0});
    RN_TRY(s->b->status);
    for (int i = 0; i < variables.count; i++)
        if (last[i])
            seeds[i] = add_variable(r, last[i], &variables.items[i]->shape);
    for (outer_value *o = r->outers; o < r->outers + r->outer_count; o++) {
        o->results[RN_PARTIAL_WHOLE] = r->count;
        if (o->list)
            o->list = add_variable(r, o->list, &(rn_shape){0});
    }
    r->values[NEXT][0] = RN_CALL(s->b, subtract, RN_VAL(remaining), RN_INT(1));
    RN_TRY(s->b->status);
    RN_TRY(reverse_region(r, RN_BODY, r->values[NEXT][0], seeds));
    for (int i = 0, at = 1; i < variables.count; i++)
        if (last[i])
            r->values[NEXT][at++] = rn_gradient_or_zeros(s, variables.items[i]);
    for (outer_value *o = r->outers; o < r->outers + r->outer_count; o++)
        add_collectors(r, o);
    r->regions[RN_BODY].parameters = (rn_values){r->parameters, r->count};
    r->regions[RN_BODY].results = (rn_values){r->values[NEXT], r->count};
    return s->b->status;
}

static rn_status build_test(reversal *r) {
    rn_builder *b = r->s->b;
    const rn_value **values = rn_new_values(b, r->count + 1);
    RN_TRY(b->status);
    for (int i = 0; i < r->count; i++)
        RN_TRY(rn_graph_add_parameter(r->s->graph, i, r->values[INITIAL][i],
                                      &r->parameters[i]->shape, &values[i]));
    values[r->count] = RN_CALL(b, less, RN_INT(0), RN_VAL(values[0]));
    r->regions[RN_TEST].parameters = (rn_values){values, r->count};
    r->regions[RN_TEST].results = (rn_values){values + r->count, 1};
    return b->status;
}

/* A variable that never changes is like a capture of its initial value. */
static void find_last_gradients(reversal *r, const rn_value **last) {
    rn_backward *s = r->s;
    for (int i = 0; i < r->node->result_count; i++) {
        const rn_value *variable = r->node->regions[RN_BODY].parameters.items[i];
        const rn_value *initial = r->node->call.args[0].tensors[i];
        const rn_value *result = &r->node->results[i].value;
        if (!is_active(s, variable))
            continue;
        if (rn_keeps_variable(r->node, i)) {
            add_whole(s, initial, rn_accumulate(s, result));
            r->outers[r->outer_count++] = (outer_value){.inner = variable, .outer = initial};
        } else {
            last[i] = rn_gradient_or_zeros(s, result);
        }
    }
}

rn_status rn_reverse_loop(rn_backward *s, const rn_node *loop) {
    reversal r = {.s = s, .node = loop};
    rn_graph *graph = s->graph;
    const rn_value **last = rn_new_values(s->b, loop->result_count);
    RN_TRY(start(&r));
    find_last_gradients(&r, last);
    set_partials_aside(&r, true);
    s->open_loops++;
    for (int side = RN_BODY; side >= RN_TEST; side--) {
        RN_TRY(rn_graph_open_region(graph, &r.regions[side]));
        RN_TRY(side == RN_BODY ? build_body(&r, last) : build_test(&r));
        graph->region = r.regions[side].parent;
    }
    s->open_loops--;
    RN_TRY(rn_graph_join_loop(graph, (rn_values){r.values[INITIAL], r.count}, r.regions, r.out));
    pass_outwards(&r, concatenated);
    for (int i = 0, at = 1; i < loop->result_count; i++)
        if (last[i])
            add_whole(s, loop->call.args[0].tensors[i], r.out[at++]);
    return s->b->status;
}
