/* Putting the live steps in order, with the copies and waits that their devices call for. */
#include "runtime/compiler/ir.h"

typedef struct scheduling {
    rn_ir *ir;
    size_t after_last_wait[RN_MAX_DEVICES]; /* a position in the schedule */
    bool is_busy[RN_MAX_DEVICES];
} scheduling;

static rn_status append(scheduling *s, rn_step *step) {
    step->position = s->ir->schedule.count;
    s->is_busy[step->device] = step->kind != RN_STEP_WAIT;
    return RN_PUSH(s->ir->schedule, step);
}

static rn_status append_wait(scheduling *s, int device) {
    rn_step *wait = rn_step_create(s->ir, RN_STEP_WAIT, RN_NO_INDEX, 0, 0);
    if (!wait)
        return RN_OUT_OF_MEMORY;
    wait->device = device;
    s->after_last_wait[device] = s->ir->schedule.count + 1;
    return append(s, wait);
}

/* Adds a step, after a wait for any download that it reads. */
static rn_status append_when_ready(scheduling *s, rn_step *step) {
    for (int i = 0; i < step->desc.input_count; i++) {
        const rn_step *copy = step->operands[i]->producer;
        if (copy && copy->kind == RN_STEP_COPY && copy->device != step->operands[i]->device &&
            copy->position >= s->after_last_wait[copy->device])
            RN_TRY(append_wait(s, copy->device));
    }
    return append(s, step);
}

static rn_status append_copy(scheduling *s, rn_buffer *from, int device, rn_buffer **out) {
    rn_step *copy = rn_step_create(s->ir, RN_STEP_COPY, RN_NO_INDEX, 1, 1);
    rn_buffer *to = rn_buffer_create(s->ir, from->operand);
    if (!copy || !to)
        return RN_OUT_OF_MEMORY;
    if (!from->name && from->producer)
        from->name = from->producer->blame->name;
    to->name = from->name;
    to->device = device;
    to->producer = copy;
    copy->operands[0] = from;
    copy->operands[1] = *out = to;
    copy->device = rn_copying_device(device, from->device);
    return append_when_ready(s, copy);
}

static rn_status copy_once(scheduling *s, rn_buffer *original, rn_buffer *from, int device,
                           rn_buffer **out) {
    rn_buffer **link = &original;
    while (*link && (*link)->device != device)
        link = &(*link)->next_copy;
    if (!*link)
        RN_TRY(append_copy(s, from, device, link));
    *out = *link;
    return RN_OK;
}

/* The buffer's contents on a device. From one GPU to another they go by way of the host. */
static rn_status bring(scheduling *s, rn_buffer *buffer, int device, rn_buffer **out) {
    rn_buffer *from = buffer;
    if (buffer->device != device)
        RN_TRY(copy_once(s, buffer, buffer, RN_CPU, &from));
    return copy_once(s, buffer, from, device, out);
}

static rn_status append_work(scheduling *s, rn_step *step) {
    bool reads_on_host = step->kind == RN_STEP_KERNEL && step->desc.family == RN_RANDOM;
    for (int i = 0; i < step->desc.input_count && !reads_on_host; i++)
        if (!step->operands[i]->is_constant)
            RN_TRY(bring(s, step->operands[i], step->device, &step->operands[i]));
    return append_when_ready(s, step);
}

/* An export is computed straight into its slot, unless its buffer already has another home. */
static rn_status deliver(scheduling *s, int slot, rn_buffer **buffer) {
    int device = s->ir->slots[slot].wanted_device;
    if (device == RN_NO_DEVICE)
        device = (*buffer)->device;
    if (!(*buffer)->operand.count) {
        *buffer = rn_buffer_create(s->ir, (*buffer)->operand);
        if (!*buffer)
            return RN_OUT_OF_MEMORY;
        (*buffer)->device = device;
    }
    if (!(*buffer)->is_constant)
        RN_TRY(bring(s, *buffer, device, buffer));
    if ((*buffer)->is_constant || (*buffer)->slot != RN_NO_INDEX)
        RN_TRY(append_copy(s, *buffer, device, buffer));
    (*buffer)->slot = slot;
    return RN_OK;
}

rn_status rn_schedule_steps(rn_ir *ir) {
    scheduling s = {.ir = ir};
    for (size_t i = 0; i < ir->steps.count; i++)
        if (ir->steps.items[i]->live)
            RN_TRY(append_work(&s, ir->steps.items[i]));
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        RN_TRY(deliver(&s, ir->segment->outputs.items[i].slot, &ir->outputs[i]));
    for (int device = RN_FIRST_GPU; device < RN_MAX_DEVICES; device++)
        if (s.is_busy[device])
            RN_TRY(append_wait(&s, device));
    return RN_OK;
}
