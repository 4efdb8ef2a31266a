/* Control dependencies: a node's control inputs, and the Switch that it depends on.
 *
 * It only matters whether a node ran if it has an effect: it is a check, or an op that runnel
 * lacks, or it reads one of those. Control inputs from all other nodes are dropped. */
#include "formats/graphdef/importer.h"
#include "ops/table.h"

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
    if (op == &rn_op_assert || op == &rn_op_check_numerics)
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

void rn_tf_add_control_dependencies(rn_tf_instance *instance, const rn_tf_node *node,
                                    const rn_value **outputs, size_t count) {
    rn_builder *b = instance->b;
    if (b->status || node->input_count == node->data_count)
        return;
    rn_value_list effects = {0};
    rn_builder_check(b, list_effects(instance, node, &effects));
    rn_term dependencies = RN_VALS(effects.items, effects.count);
    if (effects.count > 1 && count > 1)
        dependencies = RN_VAL(RN_CALL(b, with_dependencies, RN_FLAG(true), dependencies));
    for (size_t i = 0; effects.count && i < count; i++)
        outputs[i] = RN_CALL(b, with_dependencies, RN_VAL(outputs[i]), dependencies);
    rn_free(effects.items);
}

const rn_value *rn_tf_after_controls(rn_tf_instance *instance, const rn_tf_node *node,
                                     const rn_value *value) {
    rn_tf_add_control_dependencies(instance, node, &value, 1);
    return value;
}

/* Nodes that only forward a tensor are not guarded, because the branches of a cond read them
 * too. */
void rn_tf_guard_outputs(rn_tf_call *c) {
    rn_builder *b = c->b;
    rn_tf_edge gate = c->node->gate;
    if (b->status || c->instance->importer->graph->region || c->node->kind != RN_TF_OTHER)
        return;
    for (; gate.node && gate.node->kind == RN_TF_SWITCH; gate = gate.node->gate) {
        rn_tf_reject(c->instance, c->node,
                     rn_tf_charge_work(&c->instance->importer->file, 2 + c->outputs.count));
        const rn_value *is_taken = rn_tf_value(c->instance, gate.node->inputs[1]);
        if (!gate.port)
            is_taken = RN_CALL(b, logical_not, RN_VAL(is_taken));
        const rn_value *check =
            RN_CALL(b, assert, RN_VAL(is_taken),
                    RN_STRING("it is on the side of a Switch that was not taken"));
        for (size_t i = 0; i < c->outputs.count; i++)
            c->outputs.items[i] =
                RN_CALL(b, with_dependencies, RN_VAL(c->outputs.items[i]), RN_VAL(check));
    }
}
