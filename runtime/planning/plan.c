/* Making a plan: runs the passes over a draft, prepares its kernels, and keeps what a run needs. */
#include "runtime/planning/plan.h"

#include <string.h>

#include "runtime/planning/slices.h"

typedef struct planning {
    rn_draft draft;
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
    rn_draft *draft;
    rn_buffer *buffer;
    int device;
} offer;

static rn_status work_out_offer(void *context) {
    const offer *o = context;
    return rn_buffer_work_out(o->draft, o->buffer);
}

static rn_status upload_offer(void *context, const rn_constant *constant, void *memory) {
    const offer *o = context;
    return rn_workspace_copy(o->draft->workspace, o->device, memory, RN_CPU, constant->data,
                             constant->bytes);
}

static rn_status offer_constant(planning *p, const rn_step *step, int input, rn_constant **out) {
    rn_buffer *buffer = step->operands[input];
    offer *o = RN_NEW(&p->draft.arena, offer, 1);
    if (!o)
        return RN_OUT_OF_MEMORY;
    *o = (offer){&p->draft, buffer, step->device};
    RN_TRY(rn_buffer_enter_pool(&p->draft, buffer));
    *out = &buffer->pooled->constant;
    (*out)->evaluate = work_out_offer;
    (*out)->context = o;
    return RN_OK;
}

static rn_status hold_constant(rn_plan *plan, rn_pooled *pooled, bool keeps_data) {
    RN_TRY(RN_PUSH(plan->constants, (rn_plan_constant){pooled, keeps_data}));
    pooled->references++;
    pooled->data_references += keeps_data;
    return RN_OK;
}

/* The plan keeps the form of a constant that the step reads, and the draft lets go of the rest. */
static rn_status keep_constant(planning *p, const rn_step *step, int input, rn_address *out) {
    rn_buffer *buffer = step->operands[input];
    rn_pooled *pooled = buffer->pooled;
    rn_constant *constant = &pooled->constant;
    bool is_absorbed = step->kernel && input < 32 && step->kernel->absorbed_inputs >> input & 1;
    bool keeps_data = !is_absorbed && (!step->kernel || step->device == RN_CPU);
    RN_TRY(hold_constant(p->plan, pooled, keeps_data));
    *out = (rn_address){.slot = RN_NO_INDEX, .fixed = NULL};
    if (keeps_data) {
        RN_TRY(rn_buffer_work_out(&p->draft, buffer));
        out->fixed = (void *)constant->data;
    } else if (!is_absorbed) {
        const rn_fingerprint as_it_is = {0};
        rn_status status =
            rn_constant_derive(constant, p->draft.planner->machine->devices[step->device], as_it_is,
                               constant->bytes, upload_offer, constant->context, &out->fixed);
        RN_TRY(rn_blame_node(note_starvation(p, step->device, status), step->blame));
    }
    buffer->readers--;
    return RN_OK;
}

static rn_status prepare_kernel(planning *p, rn_step *step, rn_constant *const *constants,
                                rn_plan_step *kept) {
    rn_arena *arena = &p->plan->arena;
    rn_device *device = p->draft.planner->machine->devices[step->device];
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
            rn_buffer_let_go_if_spent(&p->draft, step->operands[i]);
    return RN_OK;
}

static rn_address arena_address(const planning *p, int device, size_t offset) {
    return (rn_address){.slot = (int)p->draft.program->slots.count + device, .offset = offset};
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
    kept->note = RN_NO_INDEX;
    kept->blame = step->blame;
    kept->draw = step->draw;
    if (step->kind == RN_STEP_SHARE)
        kept->shared = step->operands[0]->operand;
    if (step->kind == RN_STEP_COPY) {
        const rn_buffer *from = step->operands[0];
        kept->copy.name = from->name ? from->name : "";
        kept->copy.bytes = rn_buffer_bytes(from);
        kept->copy.from = from->device;
        kept->copy.to = step->operands[1]->device;
    }
    p->plan->most_addresses = RN_MAX(p->plan->most_addresses, count + 1);
    p->plan->uses_device[step->device] = true;
}

static rn_status keep_passages(rn_plan *plan, const rn_draft *draft) {
    const rn_segment *segment = draft->segment;
    plan->imports = RN_NEW(&plan->arena, rn_plan_passage, segment->imports.count);
    plan->exports = RN_NEW(&plan->arena, rn_plan_passage, segment->exports.count);
    if (!plan->imports || !plan->exports)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < segment->imports.count; i++) {
        const rn_slot *slot = &draft->slots[segment->imports.items[i].slot];
        plan->imports[i] = (rn_plan_passage){.type = slot->type, .device = slot->device};
        if (!segment->imports.items[i].needs_data)
            continue;
        plan->imports[i].contents =
            rn_arena_copy(&plan->arena, slot->contents, rn_slot_bytes(slot), 1);
        if (!plan->imports[i].contents)
            return RN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < segment->exports.count; i++)
        plan->exports[i] = (rn_plan_passage){
            .type = draft->export_types[i],
            .device = draft->exports[i]->device,
            .wanted_device = draft->slots[segment->exports.items[i].slot].wanted_device};
    return RN_OK;
}

bool rn_plan_suits(const rn_plan *plan, const rn_segment *segment, const rn_slot *slots) {
    for (size_t i = 0; i < segment->imports.count; i++) {
        const rn_plan_passage *import = &plan->imports[i];
        const rn_slot *slot = &slots[segment->imports.items[i].slot];
        if (!rn_shape_equal(&import->type.shape, &slot->type.shape) ||
            import->device != slot->device)
            return false;
        size_t bytes = import->contents ? rn_slot_bytes(slot) : 0;
        if (bytes && memcmp(import->contents, slot->contents, bytes) != 0)
            return false;
    }
    for (size_t i = 0; i < segment->exports.count; i++)
        if (plan->exports[i].wanted_device != slots[segment->exports.items[i].slot].wanted_device)
            return false;
    return true;
}

/* What later segments read gets its memory only as the plan runs, too late to fall back. */
static rn_status check_room_for_carries(const rn_draft *draft, int device) {
    const rn_device *gpu = draft->planner->machine->devices[device];
    uint64_t more = 0, used = atomic_load(&gpu->memory_used);
    for (size_t i = 0; i < draft->segment->exports.count; i++) {
        const rn_slot *slot = &draft->slots[draft->segment->exports.items[i].slot];
        size_t bytes = rn_buffer_bytes(draft->exports[i]);
        const rn_block *block = slot->own.device == gpu ? &slot->own : &slot->former;
        size_t held = block->device == gpu ? block->bytes : 0;
        if (slot->wanted_device == RN_NO_DEVICE && draft->exports[i]->device == device)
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
static rn_status check_room_for_operands(const rn_draft *draft, const rn_step *step) {
    uint64_t limit = draft->planner->machine->devices[RN_CPU]->memory_limit;
    for (int i = 0; i < rn_step_operand_count(step); i++) {
        const rn_buffer *buffer = step->operands[i];
        size_t bytes = rn_buffer_bytes(buffer);
        if (buffer->device == RN_CPU && rn_buffer_is_in_arena(buffer) && bytes > limit)
            return rn_workspace_reserve(draft->workspace, RN_CPU, bytes);
    }
    return RN_OK;
}

static rn_status fill_plan(planning *p) {
    rn_draft *draft = &p->draft;
    rn_plan *plan = p->plan;
    const rn_machine *machine = draft->planner->machine;
    RN_TRY(rn_draft_lower(draft));
    rn_draft_mark_live(draft);
    RN_TRY(rn_draft_place(draft));
    if (machine->options->optimize) {
        RN_TRY(rn_draft_select_composites(draft));
        RN_TRY(rn_draft_rewrite(draft));
        RN_TRY(rn_draft_fuse(draft));
        RN_TRY(rn_draft_slice(draft));
    }
    rn_draft_count_folds(draft);
    RN_TRY(rn_draft_schedule(draft));
    plan->steps = RN_NEW(&plan->arena, rn_plan_step, draft->schedule.count);
    if (!plan->steps)
        return RN_OUT_OF_MEMORY;
    plan->step_count = draft->schedule.count;
    for (size_t i = 0; i < plan->step_count; i++)
        RN_TRY(check_room_for_operands(draft, draft->schedule.items[i]));
    for (size_t i = 0; i < plan->step_count; i++)
        RN_TRY(prepare_step(p, draft->schedule.items[i], &plan->steps[i]));
    for (size_t i = 0; i < draft->held.count; i++)
        if (draft->held.items[i]->is_table)
            RN_TRY(hold_constant(plan, draft->held.items[i]->pooled, true));
    RN_TRY(rn_draft_lay_out(draft));
    for (size_t i = 0; i < plan->step_count; i++)
        keep_step(p, draft->schedule.items[i], &plan->steps[i]);
    for (int i = 0; i < machine->device_count; i++) {
        plan->arena_bytes[i] = draft->arena_bytes[i];
        plan->uses_device[i] |= plan->arena_bytes[i] > 0;
        if (plan->uses_device[i])
            RN_TRY(note_starvation(
                p, i, rn_workspace_reserve(draft->workspace, i, plan->arena_bytes[i])));
        if (i != RN_CPU)
            RN_TRY(note_starvation(p, i, check_room_for_carries(draft, i)));
    }
    RN_TRY(keep_passages(plan, draft));
    return rn_plan_take_notes(plan, draft);
}

/* What the GPU has room for; or, as the estimate is rough, less than what has just failed. */
static uint64_t smaller_budget(const rn_workspace *workspace, int device, uint64_t estimate) {
    const rn_device *gpu = workspace->machine->devices[device];
    uint64_t taken = atomic_load(&gpu->memory_used) - workspace->arenas[device].bytes;
    uint64_t room = gpu->memory_limit - taken;
    return room < estimate ? room : estimate / 4 * 3;
}

rn_status rn_plan_create(rn_planner *planner, rn_workspace *workspace, const rn_program *program,
                         const rn_segment *segment, const rn_slot *slots, rn_plan **out) {
    uint64_t budgets[RN_MAX_DEVICES];
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        budgets[i] = UINT64_MAX;
    for (;;) {
        planning p = {{.planner = planner,
                       .workspace = workspace,
                       .program = program,
                       .segment = segment,
                       .slots = slots,
                       .budgets = budgets},
                      rn_zalloc(sizeof(rn_plan)),
                      RN_NO_DEVICE};
        rn_status status = p.plan ? fill_plan(&p) : rn_out_of_memory();
        rn_draft_release(&p.draft);
        if (status)
            rn_plan_free(planner, p.plan);
        else
            *out = p.plan;
        if (p.starved == RN_NO_DEVICE || !budgets[p.starved] ||
            !planner->machine->options->soft_placement)
            return status;
        budgets[p.starved] = smaller_budget(workspace, p.starved, p.draft.estimates[p.starved]);
    }
}

void rn_plan_free(rn_planner *planner, rn_plan *plan) {
    if (!plan)
        return;
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kernel)
            plan->steps[i].kernel->destroy(plan->steps[i].kernel);
    for (size_t i = 0; i < plan->constants.count; i++)
        rn_pool_drop(&planner->constants, plan->constants.items[i].pooled,
                     plan->constants.items[i].keeps_data);
    rn_free(plan->constants.items);
    rn_arena_release(&plan->arena);
    rn_free(plan);
}
