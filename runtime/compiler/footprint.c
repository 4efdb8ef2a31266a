/* A plan's footprint: each buffer that it touches, with its size and its live range, for reports.
 */
#include "runtime/compiler/emit.h"

typedef struct surveying {
    const rn_ir *ir;
    RN_LIST(rn_plan_buffer) buffers;
    size_t *listed; /* by the number of a buffer: its place in the list, plus one */
} surveying;

static rn_plan_buffer describe(const rn_ir *ir, const rn_buffer *buffer, size_t position) {
    static const rn_buffer_kind kinds[] = {[RN_SLOT_FEED] = RN_BUFFER_FEED,
                                           [RN_SLOT_FETCH] = RN_BUFFER_FETCH,
                                           [RN_SLOT_READ] = RN_BUFFER_VARIABLE,
                                           [RN_SLOT_WRITE] = RN_BUFFER_VARIABLE,
                                           [RN_SLOT_REFCOUNTED] = RN_BUFFER_INTERMEDIATE};
    /* The slots after the program's own are the undo logs. */
    bool has_role = buffer->slot != RN_NO_INDEX && (size_t)buffer->slot < ir->program->slots.count;
    const rn_slot_info *slot = has_role ? &ir->program->slots.items[buffer->slot] : NULL;
    return (rn_plan_buffer){.name = slot ? slot->port->value.name : rn_buffer_label(buffer),
                            .kind = slot ? kinds[slot->role] : RN_BUFFER_INTERMEDIATE,
                            .device = buffer->device,
                            .bytes = rn_buffer_bytes(buffer),
                            .owner = (uintptr_t)slot,
                            .first_step = position,
                            .end_step = position + 1};
}

/* Whether the step writes its result over that input. */
static bool is_overwritten(const rn_step *step, const rn_buffer *input) {
    if (!rn_buffer_is_in_arena(input) || !rn_step_can_overwrite(step, input))
        return false;
    const rn_buffer *output = rn_step_output(step);
    return output != input && rn_buffer_is_in_arena(output) && output->offset == input->offset;
}

static rn_status note_use(surveying *s, const rn_buffer *buffer, size_t position, size_t end) {
    if (buffer->is_constant || !buffer->operand.count || rn_step_is_in_place(buffer->producer))
        return RN_OK;
    if (!s->listed[buffer->number]) {
        RN_TRY(RN_PUSH(s->buffers, describe(s->ir, buffer, position)));
        s->listed[buffer->number] = s->buffers.count;
    }
    s->buffers.items[s->listed[buffer->number] - 1].end_step = end;
    return RN_OK;
}

static rn_status note_step(surveying *s, const rn_step *step) {
    size_t at = step->position;
    for (int i = 0; i < rn_step_operand_count(step); i++)
        RN_TRY(note_use(s, step->operands[i], at, at + !is_overwritten(step, step->operands[i])));
    if (!step->kernel || !step->kernel->scratch_bytes)
        return RN_OK;
    return RN_PUSH(s->buffers, (rn_plan_buffer){.name = step->blame->name,
                                                .kind = RN_BUFFER_SCRATCH,
                                                .device = step->device,
                                                .bytes = step->kernel->scratch_bytes,
                                                .first_step = at,
                                                .end_step = at + 1});
}

/* A constant takes room for its plain data if the host reads that, and for each derived form. */
static rn_status note_constant(surveying *s, const rn_plan_constant *constant) {
    const rn_constant *data = &constant->pooled->constant;
    for (int device = 0; device < s->ir->devices->count; device++) {
        uint64_t bytes = rn_constant_bytes_on(data, s->ir->devices->items[device]->gpu);
        if (device == RN_CPU && constant->keeps_data)
            bytes += data->bytes;
        if (bytes)
            RN_TRY(RN_PUSH(s->buffers, (rn_plan_buffer){.name = constant->name,
                                                        .kind = RN_BUFFER_CONSTANT,
                                                        .device = device,
                                                        .bytes = bytes,
                                                        .owner = constant->pooled->id.low | 1}));
    }
    return RN_OK;
}

static rn_status survey(surveying *s, rn_plan *plan) {
    const rn_ir *ir = s->ir;
    for (size_t i = 0; i < plan->constants.count; i++)
        RN_TRY(note_constant(s, &plan->constants.items[i]));
    for (size_t i = 0; i < ir->segment->inputs.count; i++)
        RN_TRY(note_use(s, ir->inputs[i], 0, 0));
    for (size_t i = 0; i < plan->step_count; i++)
        RN_TRY(note_step(s, ir->schedule.items[i]));
    plan->buffers =
        rn_arena_copy(&plan->arena, s->buffers.items, s->buffers.count, sizeof *plan->buffers);
    plan->buffer_count = s->buffers.count;
    return plan->buffers ? RN_OK : RN_OUT_OF_MEMORY;
}

rn_status rn_plan_record_buffers(rn_plan *plan, const rn_ir *ir) {
    surveying s = {.ir = ir, .listed = rn_zalloc_array((size_t)ir->buffer_count, sizeof(size_t))};
    rn_status status = s.listed ? survey(&s, plan) : rn_out_of_memory();
    rn_free(s.listed);
    rn_free(s.buffers.items);
    return status;
}
