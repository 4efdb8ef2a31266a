/* A gradient gives a cond or a loop a twin, which has the same results and then more
 * (graph/training/tape.c). Of such a family, a program computes only the member with the most
 * results, at the place of the first one. The others' results are aliases of its own. */
#include "runtime/program/assembly.h"

static rn_port_facts *facts_of_node(const rn_pruning *pruning, const rn_node *node) {
    return rn_facts_of(pruning, &node->results->value);
}

void rn_pruning_choose_twins(const rn_pruning *pruning) {
    for (size_t i = 0; i < pruning->nodes.count; i++) {
        const rn_node *node = pruning->nodes.items[i];
        if (!node->regions || !node->original)
            continue;
        const rn_node **chosen = &facts_of_node(pruning, node->original)->twin;
        if (!*chosen || node->result_count > (*chosen)->result_count)
            *chosen = node;
    }
}

const rn_node *rn_chosen_twin(const rn_pruning *pruning, const rn_node *node) {
    return node->regions ? facts_of_node(pruning, rn_original_of(node))->twin : NULL;
}

/* What only the twin reads is constants and an empty list, which come after the original. */
static rn_status assemble_early(rn_assembly *a, const rn_node *twin) {
    for (rn_input_cursor in = rn_node_inputs(twin); rn_input_next(&in);)
        if (in.port->node->id > twin->original->id)
            RN_TRY(rn_assemble_node(a, in.port->node));
    return rn_assemble_actions(a, twin);
}

rn_status rn_assemble_twin(rn_assembly *a, const rn_node *node, const rn_node *twin) {
    rn_port_facts *facts = facts_of_node(&a->pruning, twin);
    if (!facts->is_twin_assembled)
        RN_TRY(assemble_early(a, twin));
    facts->is_twin_assembled = true;
    for (int i = 0; node != twin && i < node->result_count; i++)
        rn_assemble_alias(a, &node->results[i].value, &twin->results[i].value);
    return RN_OK;
}
