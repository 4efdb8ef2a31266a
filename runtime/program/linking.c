/* Linking a program's segments and actions into one list. */
#include <string.h>

#include "ops/table.h"
#include "runtime/program/program.h"

static bool is_list(const rn_program *program, int value) {
    return program->values.items[value].port->is_list;
}

/* Escape analysis: whether the op may put a list's handle anywhere but in a slot that is known to
 * hold one, where the garbage collector would not find it. */
static bool lets_list_escape(const rn_program *program, const rn_program_op *op) {
    const rn_op_def *def = op->node->call.op;
    bool passes_on = def == &rn_op_identity || def == &rn_op_with_dependencies;
    for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
        bool is_seen = in.param->flags & RN_SHAPE_ONLY || !strcmp(in.param->name, "list") ||
                       (passes_on && op->node->results->is_list);
        if (!is_seen && is_list(program, op->inputs[in.index]))
            return true;
    }
    for (int i = 0; op->action && op->action->positions && i < op->action->count; i++)
        if (is_list(program, op->inputs[i]) && !op->node->results[op->action->positions[i]].is_list)
            return true;
    return false;
}

static bool is_empty(const rn_program *program, const rn_action *action) {
    if (action->kind != RN_ACTION_SEGMENT)
        return false;
    const rn_segment *segment = &program->segments[action->to];
    return !segment->ops.count && !segment->outputs.count && !segment->last_uses.count;
}

rn_status rn_program_link(rn_program *program) {
    for (size_t i = 0; program->has_actions && i < program->ops.count; i++)
        program->lists_escape |= lets_list_escape(program, &program->ops.items[i]);
    rn_action *walks = RN_NEW(&program->arena, rn_action, program->segment_count);
    rn_action **firsts = RN_NEW(&program->arena, rn_action *, program->segment_count);
    if (!walks || !firsts)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < program->segment_count; i++) {
        walks[i] = (rn_action){.kind = RN_ACTION_SEGMENT, .to = i};
        firsts[i] = &walks[i];
    }
    for (size_t i = program->ops.count; i-- > 0;) {
        const rn_program_op *op = &program->ops.items[i];
        if (!op->action)
            continue;
        op->action->next = firsts[op->segment];
        firsts[op->segment] = op->action;
    }
    for (int i = 0; i + 1 < program->segment_count; i++)
        walks[i].next = firsts[i + 1];
    program->start = firsts[0];
    for (rn_action *at = program->start; at; at = at->next)
        while (at->next && is_empty(program, at->next))
            at->next = at->next->next;
    return RN_OK;
}
