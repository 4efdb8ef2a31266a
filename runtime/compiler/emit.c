/* Emitting the plan: each scheduled step becomes a launch, and each buffer an address. */
#include "runtime/compiler/emit.h"

static rn_address arena_address(const rn_ir *ir, int device, uint64_t offset) {
    return (rn_address){.slot = (int)ir->program->slots.count + device, .offset = (size_t)offset};
}

static rn_address address_of(const rn_ir *ir, const rn_step *step, int operand) {
    const rn_buffer *buffer = step->operands[operand];
    if (buffer->is_constant && operand < step->desc.input_count)
        return (rn_address){.slot = RN_NO_INDEX, .fixed = step->constant_addresses[operand]};
    if (buffer->slot != RN_NO_INDEX)
        return (rn_address){.slot = buffer->slot, .offset = buffer->offset};
    return arena_address(ir, buffer->device, buffer->offset);
}

static rn_plan_step emit_step(const rn_ir *ir, const rn_step *step, rn_address *addresses) {
    int count = rn_step_operand_count(step);
    for (int i = 0; i < count; i++)
        addresses[i] = address_of(ir, step, i);
    addresses[count] = step->kernel && step->kernel->scratch_bytes
                           ? arena_address(ir, step->device, step->scratch_offset)
                           : (rn_address){.slot = RN_NO_INDEX, .fixed = NULL};
    rn_plan_step emitted = {.kind = step->kind,
                            .device = step->device,
                            .kernel = step->kernel,
                            .sequence = step->sequence,
                            .addresses = addresses,
                            .address_count = count + 1,
                            .outcome = RN_NO_INDEX,
                            .blame = step->blame,
                            .draw = step->draw};
    if (step->undoes) {
        emitted.undoes = step->undoes->position;
        addresses[count] =
            (rn_address){.slot = step->operands[0]->slot, .offset = step->scratch_offset};
    }
    if (step->kind == RN_STEP_ALL_REDUCE)
        emitted.reduced = step->operands[0]->operand;
    if (step->kind == RN_STEP_COPY) {
        const rn_buffer *from = step->operands[0];
        emitted.copy.name = from->name ? from->name : "";
        emitted.copy.bytes = rn_buffer_bytes(from);
        emitted.copy.from = from->device;
        emitted.copy.to = step->operands[1]->device;
    }
    return emitted;
}

static rn_status emit_steps(const rn_ir *ir, rn_plan *plan) {
    size_t address_count = 0;
    for (size_t i = 0; i < ir->schedule.count; i++)
        address_count += (size_t)rn_step_operand_count(ir->schedule.items[i]) + 1;
    rn_address *addresses = RN_NEW(&plan->arena, rn_address, address_count);
    plan->steps = RN_NEW(&plan->arena, rn_plan_step, ir->schedule.count);
    if (!addresses || !plan->steps)
        return RN_OUT_OF_MEMORY;
    plan->undo_step_count = ir->undo_step_count;
    plan->step_count = ir->schedule.count - ir->undo_step_count;
    for (size_t i = 0; i < ir->schedule.count; i++) {
        rn_plan_step *step = &plan->steps[i];
        *step = emit_step(ir, ir->schedule.items[i], addresses);
        addresses += step->address_count;
        int widest = step->sequence ? step->sequence->address_count : step->address_count;
        plan->max_addresses = RN_MAX(plan->max_addresses, widest);
        plan->uses_device[step->device] = true;
    }
    return RN_OK;
}

rn_status rn_emit_signature(const rn_ir *ir) {
    rn_plan *plan = ir->plan;
    const rn_segment *segment = ir->segment;
    plan->inputs = rn_arena_copy(&plan->arena, ir->signature->inputs, segment->inputs.count,
                                 sizeof *plan->inputs);
    plan->outputs = RN_NEW(&plan->arena, rn_plan_output, segment->outputs.count);
    if (!plan->inputs || !plan->outputs)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < segment->inputs.count; i++) {
        rn_plan_input *input = &plan->inputs[i];
        if (!segment->inputs.items[i].needs_data)
            continue;
        size_t bytes = rn_shape_bytes(input->type.dtype, &input->type.shape);
        input->contents = rn_arena_copy(&plan->arena, input->contents, bytes, 1);
        if (!input->contents)
            return RN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        plan->outputs[i].wanted_device = ir->signature->outputs[i].wanted_device;
    return RN_OK;
}

/* An output that later segments read gets its memory only as the plan runs, which would be too late
 * to fall back to another device. */
static rn_status check_room_for_outputs(const rn_ir *ir, int device) {
    const rn_device *gpu = ir->devices->items[device];
    uint64_t needed = 0;
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        if (ir->signature->outputs[i].wanted_device == RN_NO_DEVICE &&
            ir->outputs[i]->device == device)
            needed += rn_buffer_bytes(ir->outputs[i]);
    uint64_t left = gpu->memory_limit - atomic_load(&gpu->memory_used);
    if (needed > left)
        left += rn_free_lists_bytes(ir->signature->free_lists, device);
    if (needed <= left)
        return RN_OK;
    return rn_fail(
        RN_OUT_OF_MEMORY, "out of memory on %s: %s of results does not fit in the %s left",
        rn_device_label(gpu).text, rn_bytes_label(needed).text, rn_bytes_label(left).text);
}

static rn_status reserve_memory(rn_ir *ir, rn_plan *plan, int device) {
    plan->arena_bytes[device] = ir->arena_bytes[device];
    plan->uses_device[device] |= plan->arena_bytes[device] > 0;
    if (plan->uses_device[device])
        RN_TRY(rn_context_reserve(ir->context, device, plan->arena_bytes[device]));
    return device == RN_CPU ? RN_OK : check_room_for_outputs(ir, device);
}

static void count_queued_steps(rn_plan *plan) {
    bool downloads = false;
    for (size_t i = 0; i < plan->step_count; i++) {
        const rn_plan_step *step = &plan->steps[i];
        downloads |= step->kind == RN_STEP_COPY && step->device != step->copy.to;
        if (downloads || step->kind != RN_STEP_WAIT)
            plan->queued_step_count = i + 1;
    }
}

rn_status rn_emit_plan(rn_ir *ir) {
    RN_TRY(emit_steps(ir, ir->plan));
    for (int i = 0; i < ir->devices->count; i++)
        RN_TRY(rn_ir_check_memory(ir, i, reserve_memory(ir, ir->plan, i)));
    RN_TRY(rn_emit_signature(ir));
    for (size_t i = 0; i < ir->segment->outputs.count; i++) {
        ir->plan->outputs[i].type = ir->output_types[i];
        ir->plan->outputs[i].device = ir->outputs[i]->device;
        ir->plan->outputs[i].is_in_place = rn_step_is_in_place(ir->outputs[i]->producer);
    }
    ir->plan->shape_hashes = RN_NEW(&ir->plan->arena, uint64_t, ir->segment->ops.count);
    if (!ir->plan->shape_hashes)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < ir->segment->ops.count; i++)
        ir->plan->shape_hashes[i] = ir->ops[i].shape_hash;
    RN_TRY(rn_plan_record_outcomes(ir->plan, ir));
    RN_TRY(rn_plan_record_buffers(ir->plan, ir));
    count_queued_steps(ir->plan);
    return rn_plan_estimate(ir->plan, ir);
}
