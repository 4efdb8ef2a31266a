/* Linking a program's segments and actions into one list, and finding each slot's last use. */
#include <string.h>

#include "ops/table.h"
#include "runtime/program/program.h"

/* For each segment, the first from it on that every run passes exactly once. */
static void find_outer_segments(const rn_program *program, int *outer) {
    int depth = 0, opened_at = 0;
    for (int i = 0; i < program->segment_count; i++)
        outer[i] = i;
    for (const rn_program_op *op = program->ops.items; op < program->ops.items + program->ops.count;
         op++) {
        rn_action_kind kind = op->action ? op->action->kind : RN_ACTION_SEGMENT;
        bool opens = kind == RN_ACTION_ENTER_LOOP ||
                     (kind == RN_ACTION_BRANCH && op->node->call.op == &rn_op_cond);
        if (opens && !depth++)
            opened_at = op->segment;
        if (kind != RN_ACTION_END_LABEL || --depth)
            continue;
        while (opened_at < op->segment)
            outer[opened_at++] = op->segment;
    }
}

/* The last segment that fills or reads each slot, or before which an action does. */
static void find_last_uses(const rn_program *program, int *last) {
    for (size_t i = 0; i < program->values.count; i++) {
        const rn_program_value *value = &program->values.items[i];
        if (value->slot != RN_NO_INDEX)
            last[value->slot] = program->ops.items[value->op].segment;
    }
    for (const rn_program_op *op = program->ops.items; op < program->ops.items + program->ops.count;
         op++)
        for (int i = 0; op->action && i < op->action->count; i++)
            last[op->action->from[i]] = RN_MAX(last[op->action->from[i]], op->segment);
    for (int i = 0; i < program->segment_count; i++) {
        const rn_segment *segment = &program->segments[i];
        for (size_t j = 0; j < segment->inputs.count; j++)
            last[segment->inputs.items[j].slot] = RN_MAX(last[segment->inputs.items[j].slot], i);
    }
}

/* A slot is released after its last use, so that a network with a cond in every layer takes the
 * memory of a few layers, not of all. */
static rn_status list_last_uses(rn_program *program) {
    int *outer = RN_NEW(&program->arena, int, program->segment_count);
    int *last = RN_NEW(&program->arena, int, program->slots.count);
    if (!outer || !last)
        return RN_OUT_OF_MEMORY;
    find_outer_segments(program, outer);
    find_last_uses(program, last);
    for (size_t i = 0; i < program->slots.count; i++)
        if (program->slots.items[i].role == RN_SLOT_REFCOUNTED)
            RN_TRY(RN_PUSH(program->segments[outer[last[i]]].last_uses, (int)i));
    return RN_OK;
}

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
    if (program->has_actions)
        RN_TRY(list_last_uses(program));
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
    program->start = program->segment_count ? firsts[0] : NULL;
    for (rn_action *at = program->start; at; at = at->next)
        while (at->next && is_empty(program, at->next))
            at->next = at->next->next;
    return RN_OK;
}
