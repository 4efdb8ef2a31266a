/* Scheduling: lists the live steps in order, with the copies and waits that their devices call for.
 * A tensor is copied to a device once, just before its first reader there. The host waits for a GPU
 * only when it needs something that was downloaded, and at the end. */
#include "runtime/compiler/passes/in_place.h"
#include "runtime/compiler/passes/passes.h"

/* A buffer's contents on another device. */
typedef struct replica {
    rn_buffer *buffer;
    struct replica *next;
} replica;

typedef struct scheduler {
    rn_ir *ir;
    rn_step_list order, undo;
    replica **replicas;                     /* by the number of the original buffer */
    size_t after_last_wait[RN_MAX_DEVICES]; /* a position in the schedule */
    bool is_busy[RN_MAX_DEVICES];
} scheduler;

static rn_status append(scheduler *s, rn_step *step) {
    step->position = s->ir->schedule.count;
    s->is_busy[step->device] = step->kind != RN_STEP_WAIT;
    return RN_PUSH(s->ir->schedule, step);
}

static rn_status append_wait(scheduler *s, int device) {
    rn_step *wait = rn_step_create(s->ir, RN_STEP_WAIT, RN_NO_INDEX, 0, 0);
    if (!wait)
        return RN_OUT_OF_MEMORY;
    wait->device = device;
    s->after_last_wait[device] = s->ir->schedule.count + 1;
    return append(s, wait);
}

/* Adds a step, after a wait for any download that it reads. */
static rn_status append_when_ready(scheduler *s, rn_step *step) {
    for (int i = 0; i < step->desc.input_count; i++) {
        const rn_step *copy = step->operands[i]->producer;
        if (copy && copy->kind == RN_STEP_COPY && copy->device != step->operands[i]->device &&
            copy->position >= s->after_last_wait[copy->device])
            RN_TRY(append_wait(s, copy->device));
    }
    return append(s, step);
}

static rn_status append_copy(scheduler *s, rn_buffer *from, int device, rn_buffer **out) {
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
    copy->operands[1] = to;
    copy->device = rn_copying_device(device, from->device);
    *out = to;
    return append_when_ready(s, copy);
}

/* The original's contents on a device. If they are not there yet, they are copied from `from`. */
static rn_status replicate(scheduler *s, rn_buffer *original, rn_buffer *from, int device,
                           rn_buffer **out) {
    *out = original;
    if (original->device == device)
        return RN_OK;
    replica **link = &s->replicas[original->number];
    while (*link && (*link)->buffer->device != device)
        link = &(*link)->next;
    if (!*link) {
        *link = RN_NEW(&s->ir->arena, replica, 1);
        if (!*link)
            return RN_OUT_OF_MEMORY;
        RN_TRY(append_copy(s, from, device, &(*link)->buffer));
    }
    *out = (*link)->buffer;
    return RN_OK;
}

/* From one GPU to another, the contents go by way of the host. */
static rn_status bring(scheduler *s, rn_buffer *buffer, int device, rn_buffer **out) {
    rn_buffer *from = buffer;
    if (buffer->device != device)
        RN_TRY(replicate(s, buffer, buffer, RN_CPU, &from));
    return replicate(s, buffer, from, device, out);
}

/* A constant is not copied at each run: it is uploaded once, when its reader is prepared. */
static rn_status append_work(scheduler *s, rn_step *step) {
    for (int i = 0; i < step->desc.input_count; i++) {
        int device = rn_step_reads_on_host(step, i) ? RN_CPU : step->device;
        if (!step->operands[i]->is_constant)
            RN_TRY(bring(s, step->operands[i], device, &step->operands[i]));
    }
    return append_when_ready(s, step);
}

/* An output is computed straight into its slot, unless its buffer already has another home. */
static rn_status deliver(scheduler *s, size_t index) {
    rn_buffer **buffer = &s->ir->outputs[index];
    int device = s->ir->signature->outputs[index].wanted_device;
    int slot = s->ir->segment->outputs.items[index].slot;
    if ((*buffer)->slot == slot) /* it is updated in place */
        return RN_OK;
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

/* The host's steps for random numbers read nothing, so they can all go first. There they do not
 * interrupt a GPU's stretch of steps, which it may want to take as one sequence. */
static rn_status append_steps(scheduler *s, bool of_rng_state) {
    for (size_t i = 0; i < s->order.count; i++) {
        rn_step *step = s->order.items[i];
        if ((step->kind == RN_STEP_RNG_STATE) == of_rng_state)
            RN_TRY(append_work(s, step));
    }
    return RN_OK;
}

static rn_status schedule(scheduler *s) {
    rn_ir *ir = s->ir;
    RN_TRY(rn_order_for_updates(ir, &s->order, &s->undo));
    s->replicas = RN_NEW(&ir->arena, replica *, ir->buffer_count);
    if (!s->replicas)
        return RN_OUT_OF_MEMORY;
    RN_TRY(append_steps(s, true));
    RN_TRY(append_steps(s, false));
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        RN_TRY(deliver(s, i));
    for (int device = RN_FIRST_GPU; device < RN_MAX_DEVICES; device++)
        if (s->is_busy[device])
            RN_TRY(append_wait(s, device));
    for (size_t i = 0; i < s->undo.count; i++)
        RN_TRY(append(s, s->undo.items[i]));
    ir->undo_step_count = s->undo.count;
    ir->stage = RN_IR_SCHEDULED;
    rn_ir_count_readers(ir);
    return RN_OK;
}

rn_status rn_schedule_steps(rn_ir *ir) {
    scheduler s = {.ir = ir};
    rn_status status = schedule(&s);
    rn_free(s.order.items);
    rn_free(s.undo.items);
    return status;
}
