/* Finds the variables that a program updates in part, as `assign(v, scatter(v, ...))` does, by
 * tracing each one's new value back to its old. The compiler tries to make such an update in place
 * (compiler/passes/in_place.c). */
#include "ops/emit.h"
#include "runtime/program/program.h"

static bool scatters(const rn_op_def *def) {
    return def->lower == rn_op_scatter_elements.lower;
}

/* The op whose result this one passes on, but for the part that it scatters into; or NULL. */
static rn_program_op *origin_of(const rn_program *program, const rn_program_op *op) {
    if (op->fed || op->action || op->node->kind != RN_NODE_OP)
        return NULL;
    const rn_op_def *def = op->node->call.op;
    bool assigns = def == &rn_op_assign;
    if (!assigns && !scatters(def) && def != &rn_op_identity && def->lower != rn_lower_alias)
        return NULL;
    return &program->ops.items[program->values.items[op->inputs[assigns]].op];
}

static bool leads_to(const rn_program *program, const rn_program_op *op, const rn_node *variable) {
    bool has_scatter = false;
    for (const rn_program_op *origin; (origin = origin_of(program, op)); op = origin)
        has_scatter |= scatters(op->node->call.op);
    return has_scatter && op->node == variable && !op->fed;
}

void rn_program_note_partial_update(rn_program *program, rn_segment_value result) {
    rn_slot_info *slot = &program->slots.items[result.slot];
    rn_program_op *op = &program->ops.items[program->values.items[result.value].op];
    slot->is_partial = leads_to(program, op, slot->port->node);
    /* A scatter that is not asked to run elsewhere goes where the variable is. */
    for (; slot->is_partial && origin_of(program, op); op = origin_of(program, op)) {
        const rn_request *request = op->node->request;
        if (scatters(op->node->call.op) && !request->colocated && !*request->text)
            op->updates = slot->port->node;
    }
}

bool rn_program_reads_slot_after(const rn_program *program, int slot, int segment) {
    for (int i = segment + 1; i < program->segment_count; i++) {
        const rn_segment *later = &program->segments[i];
        for (size_t j = 0; !later->is_unrolled && j < later->inputs.count; j++)
            if (later->inputs.items[j].slot == slot)
                return true;
    }
    /* An earlier action counts too, as it may have passed on a reference to the slot's memory. */
    for (size_t i = 0; program->has_actions && i < program->ops.count; i++) {
        const rn_action *action = program->ops.items[i].action;
        for (int j = 0; action && j < action->count; j++)
            if (action->from[j] == slot)
                return true;
    }
    return false;
}
