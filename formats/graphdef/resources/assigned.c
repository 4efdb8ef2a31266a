/* Finds which variables are assigned, by a backward dataflow pass from the writes to the handles. A
 * function is analysed once, and its arguments then stand for it at every call. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"

/* Whether a handle may come out of the node again. */
static bool passes_handles(const rn_tf_node *node) {
    rn_tf_builder *build = node->rule ? node->rule->build : NULL;
    return node->callee || build == rn_tf_build_forward || build == rn_tf_build_identities ||
           build == rn_tf_build_switch || build == rn_tf_build_call || build == rn_tf_build_while;
}

bool rn_tf_may_assign(const rn_tf_node *node, int input) {
    if (node->is_saver)
        return false;
    if (rn_tf_is_write(node))
        return input == 0;
    return (node->assigned_inputs && node->assigned_inputs[input]) ||
           (node->is_assigned && passes_handles(node));
}

static rn_status analyse(rn_tf_file *file, rn_tf_body *body, int depth);

/* The arguments are the node's last inputs. A call that is wrong is refused when it is built. */
static rn_status add_callee(rn_tf_file *file, rn_tf_node *node, rn_tf_body *function, int depth) {
    if (!function || depth > RN_TF_MAX_DEPTH)
        return RN_OK;
    if (!function->is_analysed) {
        function->is_analysed = true;
        RN_TRY(rn_tf_parse_body(file, function));
        RN_TRY(analyse(file, function, depth + 1));
    }
    if (function->argument_count > (size_t)node->data_count)
        return RN_OK;
    RN_TRY(rn_tf_charge_work(file, function->argument_count / 16));
    if (!node->assigned_inputs)
        node->assigned_inputs = RN_NEW(&file->arena, bool, node->data_count);
    if (!node->assigned_inputs)
        return RN_OUT_OF_MEMORY;
    bool *inputs = node->assigned_inputs + node->data_count - function->argument_count;
    for (size_t i = 0; i < function->argument_count; i++)
        inputs[i] |= function->nodes[i].is_assigned;
    return RN_OK;
}

static rn_status add_callees(rn_tf_file *file, rn_tf_node *node, int depth) {
    RN_TRY(add_callee(file, node, node->callee, depth));
    for (int i = 0; node->rule && node->rule->build && i < node->attributes.count; i++) {
        rn_message value = node->attributes.items[i].value;
        rn_message list = rn_message_body(value, RN_TF_LIST);
        RN_TRY(add_callee(file, node, rn_tf_function(file, rn_message_body(value, RN_TF_FUNCTION)),
                          depth));
        for (rn_field field; rn_message_seek(&list, RN_TF_LISTED_FUNCTION, &field);)
            RN_TRY(add_callee(file, node, rn_tf_function(file, rn_field_body(&field)), depth));
    }
    return RN_OK;
}

static rn_status analyse(rn_tf_file *file, rn_tf_body *body, int depth) {
    for (size_t i = 0; i < body->node_count; i++)
        body->nodes[i].is_assigned = false;
    for (size_t i = body->sorted.count; i--;) {
        rn_tf_node *node = body->sorted.items[i];
        if (node->data_count && !node->is_saver)
            RN_TRY(add_callees(file, node, depth));
        for (int k = 0; k < node->data_count; k++)
            node->inputs[k].node->is_assigned |= rn_tf_may_assign(node, k);
    }
    return RN_OK;
}

rn_status rn_tf_find_assigned(rn_tf_importer *importer) {
    rn_tf_body *top = &importer->file.main;
    bool is_analysed = false;
    for (size_t i = 0; i < top->sorted.count; i++) {
        const rn_tf_node *node = top->sorted.items[i];
        if (!rn_tf_makes_resource(node))
            continue;
        if (!is_analysed)
            RN_TRY(analyse(&importer->file, top, 0));
        is_analysed = true;
        rn_tf_resource *resource = NULL;
        RN_TRY(rn_tf_find_resource(importer, node, &resource));
        resource->is_assigned |= node->is_assigned && !importer->is_initializing;
    }
    return RN_OK;
}
