/* Refuses a feed that would come too late. Any value can be fed, but some were read at load: to
 * size a variable, say, or to choose the branch that an importer kept. Feeding one of those, or
 * what it is computed from, would change some of its uses and not the others. A taint analysis
 * finds them, in one pass over the nodes. */
#include "graph/assumptions.h"

/* The feeds that may make a value differ from what it was at load. Each is NULL if there is none.
 */
typedef struct taint {
    const rn_port *contents, *shape;
} taint;

static const rn_port *either(const rn_port *first, const rn_port *second) {
    return first ? first : second;
}

/* Contents that were unknown at load decided no size that was known then. */
static taint taint_of_results(const taint *taints, const rn_node *node) {
    taint result = {0};
    for (int index = 0; node->kind == RN_NODE_OP && node->call.op->params[index].name; index++) {
        const rn_param *param = &node->call.op->params[index];
        rn_values inputs = rn_call_values(&node->call, index);
        for (int i = 0; i < inputs.count; i++) {
            taint input = taints[rn_port_of(inputs.items[i])->id];
            bool decided_sizes = rn_param_needs_data(param) && inputs.items[i]->data;
            result.shape = either(result.shape, decided_sizes ? input.contents : input.shape);
            if (!(param->flags & RN_SHAPE_ONLY))
                result.contents = either(result.contents, input.contents);
        }
    }
    result.contents = either(result.contents, result.shape);
    return result;
}

/* A feed must have the shape that its value had at load, so it changes only the contents. Nothing
 * was concluded from the contents of an input or a variable. */
static void spread_taints(const rn_snapshot *graph, const rn_replacements *r, taint *taints) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const rn_node *node = graph->nodes[i];
        if (node->kind != RN_NODE_OP && node->kind != RN_NODE_CONSTANT)
            continue;
        taint inherited = taint_of_results(taints, node);
        for (const rn_port *port = node->results; port < node->results + node->result_count; port++)
            taints[port->id] =
                r->is_replaced(r->context, &port->value) ? (taint){port, NULL} : inherited;
    }
}

static rn_status check_variables(const rn_snapshot *graph, const rn_replacements *r,
                                 const taint *taints) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const rn_node *node = graph->nodes[i];
        if (node->kind != RN_NODE_VARIABLE || !r->is_needed(r->context, node))
            continue;
        taint initial = taints[rn_port_of(node->initial)->id];
        if (initial.contents)
            return rn_fail(RN_INVALID_ARGUMENT,
                           "cannot %s '%s': it has already %s the variable '%s'", r->verb,
                           either(initial.shape, initial.contents)->value.name,
                           initial.shape ? "sized" : "gone into the initial value of", node->name);
    }
    return RN_OK;
}

static rn_status check_list(const rn_assumption *assumption, const char *verb,
                            const taint *taints) {
    for (; assumption; assumption = assumption->next) {
        taint found = taints[rn_port_of(assumption->value)->id];
        const rn_port *feed = assumption->is_of_shape ? found.shape : found.contents;
        if (feed)
            return rn_fail(RN_INVALID_ARGUMENT, "cannot %s '%s': it has already %s, at load", verb,
                           feed->value.name, assumption->use);
    }
    return RN_OK;
}

rn_status rn_check_assumptions(const rn_snapshot *graph, const rn_replacements *replacements) {
    taint *taints = rn_zalloc_array(graph->port_count, sizeof *taints);
    if (!taints)
        return rn_out_of_memory();
    spread_taints(graph, replacements, taints);
    rn_status status =
        replacements->is_needed ? check_variables(graph, replacements, taints) : RN_OK;
    if (!status)
        status = check_list(graph->assumptions, replacements->verb, taints);
    rn_free(taints);
    return status;
}
