/* Creating the IR's buffers and steps, and keeping count of their uses. */
#include "runtime/compiler/ir.h"

#include "ops/view.h"

rn_buffer *rn_buffer_create(rn_ir *ir, rn_operand operand) {
    rn_buffer *buffer = RN_NEW(&ir->arena, rn_buffer, 1);
    if (buffer)
        *buffer =
            (rn_buffer){.number = ir->buffer_count++, .operand = operand, .slot = RN_NO_INDEX};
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
                      .blame = op == RN_NO_INDEX ? NULL : ir->ops[op].source->node,
                      .live = true};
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
        rn_buffer *output = rn_buffer_create(ir, step->desc.operands[i]);
        if (!output)
            return RN_OUT_OF_MEMORY;
        output->producer = step;
        output->id = work;
        rn_fingerprint_add_int(&output->id, i);
        step->operands[i] = output;
    }
    return RN_OK;
}

rn_status rn_step_create_beside(rn_ir *ir, const rn_step *beside, rn_kernel_desc desc,
                                rn_buffer *const *inputs, rn_operand output, rn_step **out) {
    rn_operand *operands = RN_NEW(&ir->arena, rn_operand, desc.input_count + 1);
    rn_step *step = *out = rn_step_create(ir, RN_STEP_KERNEL, beside->op, desc.input_count, 1);
    if (!operands || !step)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < desc.input_count; i++) {
        step->operands[i] = inputs[i];
        operands[i] = inputs[i]->operand;
    }
    operands[desc.input_count] = output;
    desc.operands = operands;
    desc.output_count = 1;
    RN_TRY(rn_kernel_keep(&desc, &ir->arena));
    rn_kernel_simplify(&desc);
    step->desc = desc;
    step->device = beside->device;
    return rn_step_add_outputs(ir, step, rn_work_id(&desc, inputs));
}

bool rn_step_reads_in_order(const rn_step *map, int input) {
    return rn_view_is_whole(&map->desc.views[input], &map->desc.map,
                            map->operands[input]->operand.count);
}

void rn_step_count_reads(const rn_step *step, int change) {
    for (int i = 0; i < step->desc.input_count; i++)
        step->operands[i]->readers += change;
}

bool rn_step_can_overwrite(const rn_step *step, const rn_buffer *input) {
    const rn_kernel_desc *desc = &step->desc;
    if (step->kind != RN_STEP_KERNEL || desc->family != RN_MAP || desc->output_count > 1)
        return false;
    for (int i = 0; i < desc->input_count; i++)
        if (step->operands[i] == input && !rn_view_is_dense(&desc->views[i], &desc->map))
            return false;
    const rn_buffer *output = rn_step_output(step);
    return input->operand.count == output->operand.count &&
           rn_buffer_bytes(input) == rn_buffer_bytes(output);
}

void rn_ir_count_readers(const rn_ir *ir) {
    const rn_step_list *order = rn_ir_order(ir);
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        ir->outputs[i]->readers = 0;
    for (size_t i = 0; i < order->count; i++)
        for (int j = 0; j < rn_step_operand_count(order->items[i]); j++)
            order->items[i]->operands[j]->readers = 0;
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        ir->outputs[i]->readers++;
    for (size_t i = 0; i < order->count; i++)
        if (order->items[i]->live)
            rn_step_count_reads(order->items[i], +1);
}

static void note_constants(rn_step *step) {
    step->desc.constant_inputs = 0;
    for (int input = 0; input < RN_MIN(step->desc.input_count, 32); input++)
        step->desc.constant_inputs |= (uint32_t)step->operands[input]->is_constant << input;
}

void rn_ir_note_constants(const rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        note_constants(ir->steps.items[i]);
        if (ir->steps.items[i]->whole)
            note_constants(ir->steps.items[i]->whole);
    }
}

size_t rn_ir_reserve_log(const rn_ir *ir, int device, size_t bytes) {
    size_t offset = ir->plan->log_bytes[device];
    ir->plan->log_bytes[device] += rn_align_up(bytes, ir->devices->items[device]->alignment);
    return offset;
}

rn_status rn_ir_check_memory(rn_ir *ir, int device, rn_status status) {
    if (status == RN_OUT_OF_MEMORY && device != RN_CPU)
        ir->full_gpu = device;
    return status;
}

void rn_ir_release(rn_ir *ir) {
    for (size_t i = 0; i < ir->pooled.count; i++) {
        rn_fold_state *fold = &ir->pooled.items[i]->fold;
        if (fold->pooled)
            rn_constant_pool_release(&ir->resources->constants, fold->pooled, true);
        fold->pooled = NULL;
    }
    rn_free(ir->pooled.items);
    rn_free(ir->steps.items);
    rn_free(ir->schedule.items);
    rn_arena_release(&ir->arena);
}
