/* Building TensorFlow 1's conditionals and loops as cond and while_loop. */
#include "formats/graphdef/table.h"

typedef struct building {
    rn_tf_instance *instance;
    const rn_tf_construct *construct;
} building;

/* Forgets the nodes' outputs, because a region's values are out of scope once it is closed. */
static void forget(rn_tf_instance *instance, rn_tf_nodes nodes) {
    for (size_t i = 0; i < nodes.count; i++)
        instance->outputs[nodes.items[i]->index] = (rn_values){0};
}

static void forget_block(rn_tf_instance *instance, rn_tf_block block) {
    for (size_t i = 0; i < block.count; i++) {
        const rn_tf_step *step = &block.steps[i];
        if (step->node)
            instance->outputs[step->node->index] = (rn_values){0};
        else
            forget(instance, step->construct->members);
    }
}

/* ---- Conditionals ---- */

static int input_from(const rn_tf_node *merge, int side) {
    if (rn_tf_gate_of(merge->inputs[side]).port == side)
        return side;
    for (int i = 0; i < merge->data_count; i++)
        if (rn_tf_gate_of(merge->inputs[i]).port == side)
            return i;
    return -1;
}

static void build_side(void *context, int side, const rn_value **out) {
    const building *w = context;
    rn_tf_instance *instance = w->instance;
    rn_tf_build_block(instance, w->construct->blocks[side]);
    for (size_t i = 0; !instance->b->status && i < w->construct->ends.count; i++) {
        const rn_tf_node *merge = w->construct->ends.items[i];
        int index = input_from(merge, side);
        if (index < 0)
            instance->b->status = rn_fail(RN_UNSUPPORTED, "it merges only one branch");
        else
            out[i] =
                rn_tf_after_controls(instance, merge, rn_tf_value(instance, merge->inputs[index]));
    }
    forget_block(instance, w->construct->blocks[side]);
}

/* A Merge's second output says which input it took. */
static void give_value_index(rn_tf_call *c, const rn_tf_construct *cond) {
    int64_t *indices = rn_tf_allocate(c->instance, (size_t)cond->block_count, sizeof *indices);
    for (int i = 0; indices && i < cond->block_count; i++)
        indices[rn_tf_gate_of(c->node->inputs[i]).port] = i;
    rn_term selector = RN_VAL(rn_tf_value(c->instance, cond->gate->inputs[1]));
    rn_tf_give_term(c, rn_eval_def(&c->scope, "merged_input",
                                   RN_TERMS(RN_INTS(indices, cond->block_count), selector)));
}

/* ---- Loops ---- */

static rn_tf_edge next_of(const rn_tf_node *merge) {
    return rn_tf_loop_input(merge, RN_TF_NEXT_ITERATION);
}

static void bind_merges(const building *w, const rn_value *const *values) {
    const rn_tf_nodes *merges = &w->construct->variables;
    for (size_t i = 0; i < merges->count; i++)
        w->instance->outputs[merges->items[i]->index] = (rn_values){&values[i], 1};
}

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const building *w = context;
    bind_merges(w, variables);
    rn_tf_build_block(w->instance, w->construct->blocks[RN_TEST]);
    *out = rn_tf_value(w->instance, (rn_tf_edge){w->construct->test, 0});
    forget(w->instance, w->construct->members);
    return graph->builder.status;
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const building *w = context;
    bind_merges(w, variables);
    rn_tf_build_block(w->instance, w->construct->blocks[RN_BODY]);
    for (size_t i = 0; i < w->construct->variables.count; i++)
        out[i] = rn_tf_value(w->instance, next_of(w->construct->variables.items[i]));
    forget(w->instance, w->construct->members);
    return graph->builder.status;
}

/* The file does not say which variables change shape, so all are allowed to. */
static void build_loop(building *w, const rn_value **out) {
    rn_tf_instance *instance = w->instance;
    const rn_tf_nodes *variables = &w->construct->variables;
    const rn_value **initial = rn_tf_allocate(instance, variables->count, sizeof(const rn_value *));
    const rn_value **results = rn_tf_allocate(instance, variables->count, sizeof(const rn_value *));
    rn_shape *shapes = rn_tf_allocate(instance, variables->count, sizeof *shapes);
    for (size_t i = 0; !instance->b->status && i < variables->count; i++) {
        initial[i] = rn_tf_value(instance, rn_tf_loop_input(variables->items[i], RN_TF_ENTER));
        if (initial[i] && !rn_port_of(initial[i])->is_list)
            shapes[i].rank = RN_UNKNOWN;
    }
    rn_loop loop = {initial, (int)variables->count, shapes, build_test, build_body, w};
    if (rn_graph_add_loop(instance->importer->graph, &loop, results))
        return;
    bind_merges(w, results);
    for (size_t i = 0; i < w->construct->ends.count; i++)
        out[i] = rn_tf_value(instance, rn_tf_origin(w->construct->ends.items[i]->inputs[0]));
}

/* ---- Either ---- */

static void build_results(building *w, const rn_value **out) {
    const rn_tf_construct *construct = w->construct;
    rn_tf_instance *instance = w->instance;
    if (instance->b->status)
        return;
    if (!construct->block_count)
        instance->b->status = rn_fail(RN_UNSUPPORTED, "the Switch, Merge, Enter and Exit nodes "
                                                      "here make no nested conditional or loop");
    else if (construct->gate->kind == RN_TF_ENTER)
        build_loop(w, out);
    else
        rn_tf_choose(instance->importer->graph, rn_tf_value(instance, construct->gate->inputs[1]),
                     construct->block_count, build_side, w, (int)construct->ends.count, out);
    forget(w->instance, w->construct->members);
}

/* The first Merge or Exit builds the whole construct. If that fails, each of them becomes a
 * stand-in with the same reason. */
static void build_ends(rn_tf_instance *instance, const rn_tf_construct *construct) {
    const rn_value **results =
        rn_tf_allocate(instance, construct->ends.count, sizeof(const rn_value *));
    size_t first_id = instance->importer->graph->nodes.count;
    rn_label failure = {""};
    for (size_t i = 0; !instance->b->status && i < construct->ends.count; i++) {
        rn_tf_call c;
        rn_tf_begin_node(instance, construct->ends.items[i], &c);
        rn_tf_reject(instance, c.node,
                     rn_tf_charge_work(&instance->importer->file, (size_t)rn_tf_count_outputs(&c)));
        c.import.first_id = first_id;
        if (!i)
            build_results(&(building){.instance = instance, .construct = construct}, results);
        if (!i && c.b->status)
            failure = rn_label_printf("%s", rn_error_message());
        if (*failure.text && !c.b->status)
            c.b->status = rn_fail(RN_UNSUPPORTED, "%s", failure.text);
        rn_tf_give(&c, results[i]);
        if (!c.b->status && c.node->kind == RN_TF_MERGE)
            give_value_index(&c, construct);
        rn_tf_finish_node(&c);
    }
}

void rn_tf_build_construct(rn_tf_instance *instance, const rn_tf_construct *construct) {
    if (rn_tf_descend(instance, construct->members.items[0])) {
        if (construct->ends.count)
            build_ends(instance, construct);
        else if (construct->block_count)
            rn_tf_build_block(instance, construct->blocks[0]);
    }
    instance->importer->depth--;
}

/* A Merge that closes no conditional may take any input, provided that all are always computed. */
void rn_tf_build_merge(rn_tf_call *c) {
    for (int i = 0; c->node->data_count > 1 && i < c->node->data_count; i++) {
        const rn_tf_node *gate = rn_tf_gate_of(c->node->inputs[i]).node;
        if (gate || c->node->inputs[i].node->kind == RN_TF_NEXT_ITERATION)
            c->b->status =
                rn_fail(RN_UNSUPPORTED, "its inputs are not the branches of one conditional");
    }
    rn_tf_evaluate(c, "(x0, constant(0))");
}

/* A Switch only forwards its input. The cond is built at the Merge. */
void rn_tf_build_switch(rn_tf_call *c) {
    int count = c->node->kind == RN_TF_SWITCH ? 2 : RN_MAX(c->node->used_ports, 1);
    for (int i = 0; i < count; i++)
        rn_tf_give(c, rn_tf_forwarded(c, 0));
}
