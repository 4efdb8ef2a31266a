/* A program under construction, as the files that assemble it see it. */
#ifndef RN_RUNTIME_PROGRAM_ASSEMBLY_H
#define RN_RUNTIME_PROGRAM_ASSEMBLY_H

#include "runtime/program/program.h"
#include "runtime/program/pruning.h"

typedef struct rn_assembly {
    rn_pruning pruning;
    rn_program *program;
    RN_LIST(rn_segment_value) results;
} rn_assembly;

/* program.c */
rn_status rn_assemble_node(rn_assembly *a, const rn_node *node);
/* The same for an op that a segment computes. */
rn_status rn_assemble_computed(rn_assembly *a, const rn_node *node);
/* Adds an op of the program's own, which from then on gives the node's one result. It has a value
 * for each of its parameters, and goes by the node's name. */
rn_status rn_assemble_extra_op(rn_assembly *a, const rn_node *node, const rn_op_def *def,
                               const int *inputs);
/* Gives the op that is to be added next a result. It comes from `slot` if the op is a source. */
rn_status rn_assemble_value(rn_assembly *a, const rn_port *port, int slot);
rn_status rn_assemble_op(rn_assembly *a, rn_program_op op);

/* control_flow.c: whether the node only adds to or compares a loop's counters. */
bool rn_is_counter_node(const rn_assembly *a, const rn_node *node);
/* Adds such a node, or one whose op is RN_ACTS, with the nodes of its regions. */
rn_status rn_assemble_actions(rn_assembly *a, const rn_node *node);
rn_status rn_assemble_dynamic_slice(rn_assembly *a, const rn_node *node);

/* twins.c: adds a node that has a chosen twin, or is one. */
rn_status rn_assemble_twin(rn_assembly *a, const rn_node *node, const rn_node *twin);

/* hoisting.c: call it just before the loop is entered, once its invariants have their aliases. */
rn_status rn_hoist_input_products(rn_assembly *a, const rn_node *loop);
/* Adds a node of the body that has been hoisted. */
rn_status rn_assemble_hoisted_row(rn_assembly *a, const rn_node *node);

static inline int rn_value_index(const rn_assembly *a, const rn_value *value) {
    return rn_facts_of(&a->pruning, value)->value - 1;
}

/* Makes a value of the graph an alias of one that the program has already, unless it is fed. */
static inline void rn_assemble_alias(rn_assembly *a, const rn_value *value, const rn_value *same) {
    rn_port_facts *facts = rn_facts_of(&a->pruning, value);
    if (!facts->feed)
        facts->value = rn_value_index(a, same) + 1;
}

#endif
