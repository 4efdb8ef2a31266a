/* The parts of a draft, and which of them are needed. */
#include "runtime/compiler/ir.h"

rn_buffer *rn_buffer_create(rn_ir *ir, rn_operand operand) {
    rn_buffer *buffer = RN_NEW(&ir->arena, rn_buffer, 1);
    if (buffer)
        *buffer =
            (rn_buffer){.operand = operand, .slot = RN_NO_INDEX, .reader_device = RN_NO_DEVICE};
    return buffer;
}

rn_step *rn_step_create(rn_ir *ir, rn_step_kind kind, int op, int input_count, int output_count) {
    rn_step *step = RN_NEW(&ir->arena, rn_step, 1);
    rn_buffer **operands = RN_NEW(&ir->arena, rn_buffer *, input_count + output_count);
    if (!step || !operands)
        return NULL;
    *step = (rn_step){.kind = kind,
                      .desc = {.input_count = input_count, .output_count = output_count},
                      .operands = operands,
                      .op = op,
                      .blame = op == RN_NO_INDEX ? NULL : ir->ops[op].source->node};
    return step;
}

rn_fingerprint rn_buffer_id(rn_id_kind kind, size_t number) {
    rn_fingerprint id = {.high = kind};
    rn_fingerprint_add_int(&id, (int64_t)number);
    return id;
}

rn_fingerprint rn_work_id(const rn_kernel_desc *desc, rn_buffer *const *inputs) {
    rn_fingerprint work = {.high = RN_ID_KERNEL};
    rn_kernel_fingerprint(desc, &work);
    for (int i = 0; i < desc->input_count; i++)
        rn_fingerprint_add(&work, &inputs[i]->id, sizeof work);
    return work;
}

rn_status rn_step_add_outputs(rn_ir *ir, rn_step *step, rn_fingerprint work) {
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++) {
        rn_buffer *output = step->operands[i] = rn_buffer_create(ir, step->desc.operands[i]);
        if (!output)
            return RN_OUT_OF_MEMORY;
        output->producer = step;
        output->id = work;
        rn_fingerprint_add_int(&output->id, i);
    }
    rn_step_decide_folding(ir, step);
    return RN_OK;
}

void rn_eliminate_dead_code(rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        step->live = false;
        for (int j = 0; j < rn_step_operand_count(step); j++)
            step->operands[j]->readers = 0;
    }
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        ir->outputs[i]->readers = 0;
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        ir->outputs[i]->readers++;
    for (size_t i = ir->steps.count; i-- > 0;) {
        rn_step *step = ir->steps.items[i];
        for (int j = step->desc.input_count; j < rn_step_operand_count(step); j++)
            step->live |= step->operands[j]->readers && !step->operands[j]->is_constant;
        for (int j = 0; j < step->desc.input_count; j++)
            step->operands[j]->readers += step->live;
    }
}

void rn_ir_release(rn_ir *ir) {
    for (size_t i = 0; i < ir->held.count; i++) {
        rn_buffer *buffer = ir->held.items[i];
        if (buffer->pooled)
            rn_constant_pool_release(&ir->resources->constants, buffer->pooled, true);
        buffer->pooled = NULL;
    }
    rn_free(ir->held.items);
    rn_free(ir->steps.items);
    rn_free(ir->schedule.items);
    rn_arena_release(&ir->arena);
}
