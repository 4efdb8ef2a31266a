/* Gives a program that has loops one more segment: the whole program, to be unrolled as it is
 * compiled. This file finds that segment's inputs and outputs, and by a backward dataflow analysis
 * the feeds that count its steps. compiler/passes/unroll/ does the unrolling. */
#include "runtime/program/program.h"

typedef struct marking {
    const rn_program *program;
    bool *values; /* whose contents decide whether a loop goes on */
    bool *slots;  /* the same, for the slots that moves fill */
    bool has_changed;
} marking;

static void mark(marking *m, int value) {
    int slot = m->program->values.items[value].slot;
    m->has_changed |= !m->values[value];
    m->values[value] = true;
    if (slot != RN_NO_INDEX)
        m->slots[slot] = true;
}

static bool has_marked_result(const marking *m, int op) {
    const rn_program *program = m->program;
    for (size_t i = (size_t)program->ops.items[op].first_result;
         i < program->values.count && program->values.items[i].op == op; i++)
        if (m->values[i])
            return true;
    return false;
}

static void mark_inputs(marking *m, int index) {
    const rn_program_op *op = &m->program->ops.items[index];
    const rn_action *jump = op->action && op->action->target ? op->action : NULL;
    for (int i = 0; jump && i < jump->count; i++)
        if (jump->kind == RN_ACTION_BRANCH ? op->node->call.op == &rn_op_while_loop
                                           : m->slots[jump->to + i])
            mark(m, op->inputs[i]);
    if (!has_marked_result(m, index))
        return;
    for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);)
        if (!(in.param->flags & RN_SHAPE_ONLY))
            mark(m, op->inputs[in.index]);
}

/* A plan is made for each value of a feed that is taken as known. So only those are that have few
 * values: a count of steps, a flag that decides a branch, and what decides a shape in any case. */
static void mark_known_feeds(marking *m) {
    const rn_program *program = m->program;
    do {
        m->has_changed = false;
        for (size_t i = program->ops.count; i-- > 0;)
            mark_inputs(m, (int)i);
    } while (m->has_changed);
    for (size_t i = 0; i < program->values.count; i++) {
        const rn_program_value *value = &program->values.items[i];
        const rn_value *type = &value->port->value;
        const rn_program_op *op = &program->ops.items[value->op];
        bool is_one =
            op->fed && rn_shape_is_known(&type->shape) && rn_shape_count(&type->shape) == 1;
        m->values[i] = is_one && (type->dtype == RN_BOOL
                                      ? op->decides_shape
                                      : m->values[i] && rn_dtype_in(type->dtype, RN_INTEGERS));
    }
    for (int i = 0; i < program->segment_count; i++)
        for (size_t j = 0; j < program->segments[i].inputs.count; j++) {
            const rn_segment_value *input = &program->segments[i].inputs.items[j];
            m->values[input->value] |= input->needs_data;
        }
}

static rn_status fill(marking *m, rn_segment *segment, const rn_segment_value *results,
                      size_t result_count) {
    const rn_program *program = m->program;
    mark_known_feeds(m);
    for (size_t i = 0; i < program->values.count; i++) {
        const rn_program_value *value = &program->values.items[i];
        if (rn_op_is_source(&program->ops.items[value->op]))
            RN_TRY(RN_PUSH(segment->inputs, (rn_segment_value){(int)i, value->slot, m->values[i]}));
    }
    for (size_t i = 0; i < result_count; i++)
        RN_TRY(RN_PUSH(segment->outputs, results[i]));
    return RN_OK;
}

static bool has_loop(const rn_program *program) {
    for (size_t i = 0; i < program->ops.count; i++) {
        const rn_action *action = program->ops.items[i].action;
        if (action && action->kind == RN_ACTION_ENTER_LOOP)
            return true;
    }
    return false;
}

rn_status rn_program_add_unrolled(rn_program *program, const rn_segment_value *results,
                                  size_t result_count) {
    if (program->initializes || program->lists_escape || !has_loop(program))
        return RN_OK;
    marking m = {.program = program,
                 .values = rn_zalloc_array(program->values.count, sizeof(bool)),
                 .slots = rn_zalloc_array(program->slots.count, sizeof(bool))};
    rn_segment *segment = &program->segments[program->segment_count++];
    segment->is_unrolled = true;
    rn_status status =
        m.values && m.slots ? fill(&m, segment, results, result_count) : rn_out_of_memory();
    rn_free(m.values);
    rn_free(m.slots);
    return status;
}
