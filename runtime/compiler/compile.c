/* Making a plan: runs the passes over a draft, prepares its kernels, and keeps what a run needs. */
#include "runtime/plan.h"

#include <string.h>

#include "runtime/compiler/passes/slices.h"

typedef struct planning {
    rn_ir ir;
    rn_plan *plan;
    int starved; /* the GPU that ran out of memory, or RN_NO_DEVICE */
} planning;

static rn_status note_starvation(planning *p, int device, rn_status status) {
    if (status == RN_OUT_OF_MEMORY && device != RN_CPU)
        p->starved = device;
    return status;
}

/* A constant, while a step that reads it is prepared. */
typedef struct offer {
    rn_ir *ir;
    rn_buffer *buffer;
    int device;
} offer;

static rn_status work_out_offer(void *context) {
    const offer *o = context;
    return rn_buffer_evaluate(o->ir, o->buffer);
}

static rn_status upload_offer(void *context, const rn_constant *constant, void *memory) {
    const offer *o = context;
    return rn_context_copy(o->ir->context, o->device, memory, RN_CPU, constant->data,
                           constant->bytes);
}

static rn_status offer_constant(planning *p, const rn_step *step, int input, rn_constant **out) {
    rn_buffer *buffer = step->operands[input];
    offer *o = RN_NEW(&p->ir.arena, offer, 1);
    if (!o)
        return RN_OUT_OF_MEMORY;
    *o = (offer){&p->ir, buffer, step->device};
    RN_TRY(rn_buffer_enter_pool(&p->ir, buffer));
    *out = &buffer->pooled->constant;
    (*out)->evaluate = work_out_offer;
    (*out)->context = o;
    return RN_OK;
}

static rn_status hold_constant(rn_plan *plan, rn_pooled_constant *pooled, bool keeps_data) {
    RN_TRY(RN_PUSH(plan->constants, (rn_plan_constant){pooled, keeps_data}));
    pooled->refcount++;
    pooled->data_refcount += keeps_data;
    return RN_OK;
}

/* The plan keeps the form of a constant that the step reads, and the draft lets go of the rest. */
static rn_status keep_constant(planning *p, const rn_step *step, int input, rn_address *out) {
    rn_buffer *buffer = step->operands[input];
    rn_pooled_constant *pooled = buffer->pooled;
    rn_constant *constant = &pooled->constant;
    bool is_absorbed = step->kernel && input < 32 && step->kernel->absorbed_inputs >> input & 1;
    bool keeps_data = !is_absorbed && (!step->kernel || step->device == RN_CPU);
    RN_TRY(hold_constant(p->plan, pooled, keeps_data));
    *out = (rn_address){.slot = RN_NO_INDEX, .fixed = NULL};
    if (keeps_data) {
        RN_TRY(rn_buffer_evaluate(&p->ir, buffer));
        out->fixed = (void *)constant->data;
    } else if (!is_absorbed) {
        const rn_fingerprint as_it_is = {0};
        rn_status status =
            rn_constant_derive(constant, p->ir.resources->devices->items[step->device], as_it_is,
                               constant->bytes, upload_offer, constant->context, &out->fixed);
        RN_TRY(rn_blame_node(note_starvation(p, step->device, status), step->blame));
    }
    buffer->readers--;
    return RN_OK;
}

static rn_status prepare_kernel(planning *p, rn_step *step, rn_constant *const *constants,
                                rn_plan_step *kept) {
    rn_arena *arena = &p->plan->arena;
    rn_device *device = p->ir.resources->devices->items[step->device];
    if (step->chain)
        return rn_chain_prepare(device, step->chain, constants, arena, &step->kernel);
    rn_kernel_desc *desc = rn_arena_copy(arena, &step->desc, 1, sizeof *desc);
    if (!desc)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_kernel_keep(desc, arena));
    kept->desc = desc;
    return device->vtable->prepare(device, desc, constants, &step->kernel);
}

static rn_status prepare_step(planning *p, rn_step *step, rn_plan_step *kept) {
    int input_count = step->desc.input_count;
    rn_constant **constants = RN_NEW(&p->plan->arena, rn_constant *, input_count);
    kept->addresses = RN_NEW(&p->plan->arena, rn_address, rn_step_operand_count(step) + 1);
    if (!constants || !kept->addresses)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < input_count; i++)
        if (step->operands[i]->is_constant)
            RN_TRY(offer_constant(p, step, i, &constants[i]));
    rn_status status =
        step->kind == RN_STEP_KERNEL ? prepare_kernel(p, step, constants, kept) : RN_OK;
    if (status)
        return rn_blame_node(note_starvation(p, step->device, status), step->blame);
    kept->kernel = step->kernel;
    for (int i = 0; i < input_count; i++)
        if (constants[i])
            RN_TRY(keep_constant(p, step, i, &kept->addresses[i]));
    for (int i = 0; i < input_count; i++)
        if (constants[i])
            rn_buffer_release_if_unused(&p->ir, step->operands[i]);
    return RN_OK;
}

static rn_address arena_address(const planning *p, int device, size_t offset) {
    return (rn_address){.slot = (int)p->ir.program->slots.count + device, .offset = offset};
}

static void keep_step(planning *p, const rn_step *step, rn_plan_step *kept) {
    int count = rn_step_operand_count(step);
    rn_address *addresses = kept->addresses;
    for (int i = 0; i < count; i++) {
        const rn_buffer *buffer = step->operands[i];
        if (rn_buffer_is_in_arena(buffer))
            addresses[i] = arena_address(p, buffer->device, buffer->offset);
        else if (!buffer->is_constant)
            addresses[i] = (rn_address){.slot = buffer->slot, .offset = 0};
    }
    addresses[count] = step->kernel && step->kernel->scratch_bytes
                           ? arena_address(p, step->device, step->scratch_offset)
                           : (rn_address){.slot = RN_NO_INDEX, .fixed = NULL};
    kept->kind = step->kind;
    kept->device = step->device;
    kept->address_count = count + 1;
    kept->outcome = RN_NO_INDEX;
    kept->blame = step->blame;
    kept->draw = step->draw;
    if (step->kind == RN_STEP_ALL_REDUCE)
        kept->reduced = step->operands[0]->operand;
    if (step->kind == RN_STEP_COPY) {
        const rn_buffer *from = step->operands[0];
        kept->copy.name = from->name ? from->name : "";
        kept->copy.bytes = rn_buffer_bytes(from);
        kept->copy.from = from->device;
        kept->copy.to = step->operands[1]->device;
    }
    p->plan->max_addresses = RN_MAX(p->plan->max_addresses, count + 1);
    p->plan->uses_device[step->device] = true;
}

static rn_status keep_signature(rn_plan *plan, const rn_ir *ir) {
    const rn_segment *segment = ir->segment;
    plan->inputs = RN_NEW(&plan->arena, rn_plan_value, segment->inputs.count);
    plan->outputs = RN_NEW(&plan->arena, rn_plan_value, segment->outputs.count);
    if (!plan->inputs || !plan->outputs)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_slot *slot = &ir->slots[segment->inputs.items[i].slot];
        plan->inputs[i] = (rn_plan_value){.type = slot->type, .device = slot->device};
        if (!segment->inputs.items[i].needs_data)
            continue;
        plan->inputs[i].contents =
            rn_arena_copy(&plan->arena, slot->contents, rn_slot_bytes(slot), 1);
        if (!plan->inputs[i].contents)
            return RN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        plan->outputs[i] = (rn_plan_value){
            .type = ir->output_types[i],
            .device = ir->outputs[i]->device,
            .wanted_device = ir->slots[segment->outputs.items[i].slot].wanted_device};
    return RN_OK;
}

bool rn_plan_matches(const rn_plan *plan, const rn_segment *segment, const rn_slot *slots) {
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_plan_value *input = &plan->inputs[i];
        const rn_slot *slot = &slots[segment->inputs.items[i].slot];
        if (!rn_shape_equal(&input->type.shape, &slot->type.shape) || input->device != slot->device)
            return false;
        size_t bytes = input->contents ? rn_slot_bytes(slot) : 0;
        if (bytes && memcmp(input->contents, slot->contents, bytes) != 0)
            return false;
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        if (plan->outputs[i].wanted_device != slots[segment->outputs.items[i].slot].wanted_device)
            return false;
    return true;
}

/* What later segments read gets its memory only as the plan runs, too late to fall back. */
static rn_status check_room_for_carries(const rn_ir *ir, int device) {
    const rn_device *gpu = ir->resources->devices->items[device];
    uint64_t more = 0, used = atomic_load(&gpu->memory_used);
    for (size_t i = 0; i < ir->segment->outputs.count; i++) {
        const rn_slot *slot = &ir->slots[ir->segment->outputs.items[i].slot];
        size_t bytes = rn_buffer_bytes(ir->outputs[i]);
        const rn_allocation *block = slot->own.device == gpu ? &slot->own : &slot->former;
        size_t held = block->device == gpu ? block->bytes : 0;
        if (slot->wanted_device == RN_NO_DEVICE && ir->outputs[i]->device == device)
            more += bytes - RN_MIN(bytes, held);
    }
    if (more <= gpu->memory_limit - used)
        return RN_OK;
    return rn_fail(RN_OUT_OF_MEMORY,
                   "out of memory on %s: %s of results does not fit in the %s left",
                   rn_device_label(gpu).text, rn_bytes_label(more).text,
                   rn_bytes_label(gpu->memory_limit - used).text);
}

/* Preparing a kernel takes time and memory in step with its operands, so one that could never fit
 * is refused first. */
static rn_status check_room_for_operands(const rn_ir *ir, const rn_step *step) {
    uint64_t limit = ir->resources->devices->items[RN_CPU]->memory_limit;
    for (int i = 0; i < rn_step_operand_count(step); i++) {
        const rn_buffer *buffer = step->operands[i];
        size_t bytes = rn_buffer_bytes(buffer);
        if (buffer->device == RN_CPU && rn_buffer_is_in_arena(buffer) && bytes > limit)
            return rn_context_reserve(ir->context, RN_CPU, bytes);
    }
    return RN_OK;
}

static rn_status fill_plan(planning *p) {
    rn_ir *ir = &p->ir;
    rn_plan *plan = p->plan;
    const rn_device_set *devices = ir->resources->devices;
    RN_TRY(rn_lower_ops(ir));
    rn_eliminate_dead_code(ir);
    RN_TRY(rn_place_ops(ir));
    if (devices->options->optimize) {
        RN_TRY(rn_select_composites(ir));
        RN_TRY(rn_rewrite_kernels(ir));
        RN_TRY(rn_fuse_kernels(ir));
        RN_TRY(rn_slice_kernels(ir));
    }
    rn_count_pending_folds(ir);
    RN_TRY(rn_schedule_steps(ir));
    plan->steps = RN_NEW(&plan->arena, rn_plan_step, ir->schedule.count);
    if (!plan->steps)
        return RN_OUT_OF_MEMORY;
    plan->step_count = ir->schedule.count;
    for (size_t i = 0; i < plan->step_count; i++)
        RN_TRY(check_room_for_operands(ir, ir->schedule.items[i]));
    for (size_t i = 0; i < plan->step_count; i++)
        RN_TRY(prepare_step(p, ir->schedule.items[i], &plan->steps[i]));
    for (size_t i = 0; i < ir->held.count; i++)
        if (ir->held.items[i]->is_table)
            RN_TRY(hold_constant(plan, ir->held.items[i]->pooled, true));
    RN_TRY(rn_plan_memory(ir));
    for (size_t i = 0; i < plan->step_count; i++)
        keep_step(p, ir->schedule.items[i], &plan->steps[i]);
    for (int i = 0; i < devices->count; i++) {
        plan->arena_bytes[i] = ir->arena_bytes[i];
        plan->uses_device[i] |= plan->arena_bytes[i] > 0;
        if (plan->uses_device[i])
            RN_TRY(note_starvation(p, i, rn_context_reserve(ir->context, i, plan->arena_bytes[i])));
        if (i != RN_CPU)
            RN_TRY(note_starvation(p, i, check_room_for_carries(ir, i)));
    }
    RN_TRY(keep_signature(plan, ir));
    return rn_plan_record_outcomes(plan, ir);
}

/* What the GPU has room for; or, as the estimate is rough, less than what has just failed. */
static uint64_t smaller_budget(const rn_context *context, int device, uint64_t estimate) {
    const rn_device *gpu = context->devices->items[device];
    uint64_t taken = atomic_load(&gpu->memory_used) - context->arenas[device].bytes;
    uint64_t room = gpu->memory_limit - taken;
    return room < estimate ? room : estimate / 4 * 3;
}

rn_status rn_plan_create(rn_resources *resources, rn_context *context, const rn_program *program,
                         const rn_segment *segment, const rn_slot *slots, rn_plan **out) {
    uint64_t budgets[RN_MAX_DEVICES];
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        budgets[i] = UINT64_MAX;
    for (;;) {
        planning p = {{.resources = resources,
                       .context = context,
                       .program = program,
                       .segment = segment,
                       .slots = slots,
                       .budgets = budgets},
                      rn_zalloc(sizeof(rn_plan)),
                      RN_NO_DEVICE};
        rn_status status = p.plan ? fill_plan(&p) : rn_out_of_memory();
        rn_ir_release(&p.ir);
        if (status)
            rn_plan_free(resources, p.plan);
        else
            *out = p.plan;
        if (p.starved == RN_NO_DEVICE || !budgets[p.starved] ||
            !resources->devices->options->soft_placement)
            return status;
        budgets[p.starved] = smaller_budget(context, p.starved, p.ir.estimates[p.starved]);
    }
}

void rn_plan_free(rn_resources *resources, rn_plan *plan) {
    if (!plan)
        return;
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kernel)
            plan->steps[i].kernel->destroy(plan->steps[i].kernel);
    for (size_t i = 0; i < plan->constants.count; i++)
        rn_constant_pool_release(&resources->constants, plan->constants.items[i].pooled,
                                 plan->constants.items[i].keeps_data);
    rn_free(plan->constants.items);
    rn_arena_release(&plan->arena);
    rn_free(plan);
}
