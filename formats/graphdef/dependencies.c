/* Control dependencies: a node's control inputs, and the Switch that it depends on.
 *
 * It only matters whether a node ran if it has an effect: it is a check, an update, or an op that
 * runnel lacks, or it reads one of those. Control inputs from all other nodes are dropped. */
#include "formats/graphdef/resources/resources.h"
#include "graph/names.h"
#include "ops/formula.h"

static bool any_has_effect(const rn_tf_importer *importer, rn_values values) {
    for (int i = 0; i < values.count; i++)
        if (importer->has_effect.items[rn_port_of(values.items[i])->node->id])
            return true;
    return false;
}

static bool node_has_effect(const rn_tf_importer *importer, const rn_node *node) {
    if (node->kind != RN_NODE_OP)
        return false;
    const rn_op_def *op = node->call.op;
    if (op == &rn_op_assert || op == &rn_op_check_numerics || op->params->flags & RN_UPDATED)
        return true;
    /* A loop pushes values on a stack only for its gradient to pop, so a push is not an effect. */
    if (op == &rn_op_unsupported)
        return rn_choice_index("Const|StackPush|StackPushV2", node->call.args[0].string) < 0;
    for (int i = 0; node->regions && i < 2; i++)
        if (any_has_effect(importer, node->regions[i].results))
            return true;
    for (int p = 0; op->params[p].name; p++)
        if (any_has_effect(importer, rn_call_values(&node->call, p)))
            return true;
    return false;
}

static rn_status list_effects(rn_tf_instance *instance, const rn_tf_node *node,
                              rn_value_list *out) {
    rn_tf_importer *importer = instance->importer;
    while (importer->has_effect.count < importer->graph->nodes.count) {
        bool has_effect = node_has_effect(
            importer, importer->graph->nodes.items[importer->has_effect.count].node);
        RN_TRY(RN_PUSH(importer->has_effect, has_effect));
    }
    for (int i = node->data_count; i < node->input_count; i++) {
        rn_values outputs = instance->outputs[node->inputs[i].node->index];
        if (outputs.count > 1)
            RN_TRY(rn_tf_charge_work(&importer->file, (size_t)outputs.count / 16));
        for (int k = 0; k < outputs.count; k++)
            if (any_has_effect(importer, (rn_values){&outputs.items[k], 1}))
                RN_TRY(RN_PUSH(*out, outputs.items[k]));
    }
    return RN_OK;
}

void rn_tf_depend_on(rn_tf_instance *instance, rn_values effects, const rn_value **outputs,
                     size_t count) {
    rn_builder *b = instance->b;
    rn_term dependencies = RN_VALS(effects.items, effects.count);
    if (effects.count > 1 && count > 1)
        dependencies = RN_VAL(RN_CALL(b, with_dependencies, RN_FLAG(true), dependencies));
    for (size_t i = 0; !b->status && effects.count && i < count; i++) {
        rn_tf_resource *resource = rn_tf_resource_of(instance->importer, outputs[i]);
        const rn_value *value = RN_CALL(b, with_dependencies, RN_VAL(outputs[i]), dependencies);
        outputs[i] = rn_tf_tag(instance->importer, value, resource);
    }
}

/* The init op is not run, so its nodes need only be built in order. */
void rn_tf_add_control_dependencies(rn_tf_instance *instance, const rn_tf_node *node,
                                    const rn_value **outputs, size_t count) {
    if (instance->b->status || node->input_count == node->data_count ||
        instance->importer->is_initializing)
        return;
    rn_value_list effects = {0};
    rn_builder_check(instance->b, list_effects(instance, node, &effects));
    rn_tf_depend_on(instance, (rn_values){effects.items, (int)effects.count}, outputs, count);
    rn_free(effects.items);
}

const rn_value *rn_tf_after_controls(rn_tf_instance *instance, const rn_tf_node *node,
                                     const rn_value *value) {
    rn_tf_add_control_dependencies(instance, node, &value, 1);
    return value;
}

/* ---- The dead side of a Switch ---- */

/* An index past the last side of a _SwitchN takes the last. */
static const rn_value *is_taken(rn_tf_call *c, rn_tf_edge gate) {
    rn_builder *b = c->b;
    const rn_value *selector = rn_tf_value(c->instance, gate.node->inputs[1]);
    if (gate.node->kind == RN_TF_SWITCH)
        return gate.port ? selector : RN_UNARY(b, logical_not, selector);
    rn_message sides = rn_tf_attribute_of(c->instance, gate.node, "num_outs");
    bool is_last = gate.port + 1 == rn_message_int(sides, RN_TF_INT);
    return rn_apply_first(b, is_last ? &rn_op_greater_equal : &rn_op_equal,
                          RN_TERMS(RN_VAL(rn_cast(b, selector, RN_U32)), RN_INT(gate.port)));
}

static bool is_side(rn_tf_edge gate) {
    return gate.node && gate.node->kind != RN_TF_ENTER;
}

static void guard(rn_tf_call *c, rn_tf_edge gate, const rn_value **values, size_t count) {
    for (; !c->b->status && is_side(gate); gate = gate.node->gate) {
        rn_tf_reject(c->instance, c->node,
                     rn_tf_charge_work(&c->instance->importer->file, 2 + count));
        const rn_value *check =
            RN_CALL(c->b, assert, RN_VAL(is_taken(c, gate)),
                    RN_STRING("it is on the side of a Switch that was not taken"));
        rn_tf_depend_on(c->instance, (rn_values){&check, 1}, values, count);
    }
}

/* The branches of a cond read the nodes that compute nothing from outside, whichever side is taken.
 * So for their readers those stay unguarded. */
static bool may_be_shared(const rn_tf_node *node) {
    return node->kind >= RN_TF_CONST && node->kind <= RN_TF_ENTER && node->uses;
}

/* A dead NoOp is no error to TensorFlow, since it can only be a target. */
void rn_tf_guard_outputs(rn_tf_call *c) {
    rn_tf_node *node = c->node;
    if (c->instance->importer->graph->region || may_be_shared(node) || node->kind == RN_TF_NO_OP)
        return;
    bool has_sides = node->kind == RN_TF_SWITCH || node->kind == RN_TF_SWITCH_N;
    for (size_t i = 0; has_sides && i < c->outputs.count; i++)
        guard(c, rn_tf_gate_of((rn_tf_edge){node, (int)i}), &c->outputs.items[i], 1);
    if (!has_sides)
        guard(c, node->gate, c->outputs.items, c->outputs.count);
}

void rn_tf_guard_fetches(rn_tf_call *c, int port) {
    rn_graph *graph = c->instance->importer->graph;
    const rn_value *value = c->outputs.items[port], *guarded = value;
    if (c->b->status || !may_be_shared(c->node) || c->node->kind == RN_TF_NO_OP ||
        !rn_is_usable_prefix(value->name))
        return;
    guard(c, rn_tf_gate_of((rn_tf_edge){c->node, port}), &guarded, 1);
    if (c->b->status && !c->instance->importer->is_rejected)
        rn_import_stand_ins(graph, &c->import, (rn_values){0},
                            &(rn_type){value->dtype, value->shape}, 1, &guarded);
    if (!c->b->status && guarded != value)
        rn_builder_check(c->b, rn_graph_name_fetched(graph, guarded, value->name));
}
