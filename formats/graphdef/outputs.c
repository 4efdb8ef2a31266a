/* Guesses a GraphDef's outputs, which the file does not list, by ranking the nodes that nothing
 * reads. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "ops/table.h"

typedef enum likelihood {
    NEVER,
    LEFT_OVER,   /* a constant, an input, an assignment, or a part of a conditional */
    MAY_FAIL,    /* a gradient, one side of a Switch, or an op that runnel lacks, such as a saver */
    CONSTANT,    /* computed, but from no input */
    LOOP_RESULT, /* an Exit, which a loop has for each variable, wanted or not */
    LIKELY
} likelihood;

/* Gradients are recognised by the name that TensorFlow gives their scope. */
static bool is_gradient(const rn_tf_node *node) {
    const char *scope = strstr(node->name, "gradients/");
    return scope && (scope == node->name || scope[-1] == '/');
}

/* Two kinds of reader do not count: a NoOp that nothing reads, which only names a group of nodes,
 * and a gradient, since a loss is still an output. */
static bool is_read(const rn_tf_node *node) {
    for (const rn_tf_use *use = node->uses; use; use = use->next)
        if ((use->reader->kind != RN_TF_NO_OP || use->reader->uses) &&
            (is_gradient(node) || !is_gradient(use->reader)))
            return true;
    return false;
}

/* `varies` says, for each of the graph's nodes, whether it depends on a feed or a stand-in. */
static likelihood rate(const rn_tf_instance *top, const rn_tf_node *node, const bool *varies) {
    rn_values outputs = top->outputs[node->index];
    if (!outputs.count || is_read(node) || !rn_tf_main_output_count(node->op, 1) ||
        rn_tf_is_built_by(node, rn_tf_build_table_init))
        return NEVER;
    const rn_node *made = rn_port_of(outputs.items[0])->node;
    if (rn_port_of(outputs.items[0])->is_list)
        return NEVER;
    const rn_tf_node *origin = node->source.node ? node->source.node : node;
    if (made->kind != RN_NODE_OP || origin->kind == RN_TF_CONST || rn_tf_is_write(origin) ||
        rn_tf_resource_of(top->importer, outputs.items[0]) ||
        !strcmp(origin->op, "ReadVariableOp") ||
        (node->source.node && (node->depth || node->kind != RN_TF_IDENTITY)))
        return LEFT_OVER;
    if (made->call.op == &rn_op_unsupported || is_gradient(node) || node->depth)
        return MAY_FAIL;
    if (!varies[made->id])
        return CONSTANT;
    return node->kind == RN_TF_EXIT ? LOOP_RESULT : LIKELY;
}

static void find_varying(const rn_graph *graph, bool *varies) {
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const rn_node *node = graph->nodes.items[id].node;
        varies[id] = node->kind == RN_NODE_INPUT || node->call.op == &rn_op_unsupported;
        for (int p = 0; node->kind == RN_NODE_OP && node->call.op->params[p].name; p++)
            for (int i = 0; i < node->call.args[p].tensor_count; i++)
                varies[id] |= varies[rn_port_of(node->call.args[p].tensors[i])->node->id];
    }
}

static rn_status add_outputs(const rn_tf_instance *top, const bool *varies) {
    const rn_tf_node *end = top->body->nodes + top->body->node_count;
    likelihood best = LEFT_OVER;
    for (const rn_tf_node *node = top->body->nodes; node < end; node++) {
        likelihood own = rate(top, node, varies);
        best = RN_MAX(best, own);
    }
    for (const rn_tf_node *node = top->body->nodes; node < end; node++) {
        if (rate(top, node, varies) != best)
            continue;
        rn_values outputs = top->outputs[node->index];
        int count = rn_tf_main_output_count(node->op, outputs.count);
        for (int i = 0; i < count; i++)
            if (!rn_port_of(outputs.items[i])->is_list)
                RN_TRY(rn_graph_add_output(top->importer->graph, outputs.items[i]));
    }
    return RN_OK;
}

rn_status rn_tf_guess_outputs(const rn_tf_instance *top) {
    const rn_graph *graph = top->importer->graph;
    bool *varies = rn_zalloc_array(graph->nodes.count, sizeof *varies);
    if (!varies)
        return rn_out_of_memory();
    find_varying(graph, varies);
    rn_status status = add_outputs(top, varies);
    rn_free(varies);
    return status;
}
