/* In-place updates of variables, with an undo log.
 *
 * A scatter gives a changed copy of its input. If that input is a variable, and the copy is its new
 * value, the scatter can write to the variable itself. Two promises must then be kept in other
 * ways. Reads see the old value, so the scatter waits for them. And a failed run changes nothing,
 * so a gather first saves what is about to be overwritten:
 *
 *     %1 = elementwise %indices        in the log
 *     %2 = gather %variable, %1        in the log
 *     %3 = scatter %rows, %1, %variable
 *     ...
 *     %4 = scatter %2, %1, %3          only if the run does not commit */
#include "runtime/compiler/passes/in_place.h"

#include "ops/view.h"

enum { UPDATES, INDICES, BASE }; /* a scatter's inputs */

typedef struct buffer_facts {
    int reads_left;    /* by steps that are not yet in the order, and as an output */
    bool is_awaited;   /* its producer has been put off */
    int variable_slot; /* if it is to be written in place, which slot 0 never is; or else 0 */
    rn_buffer *in_log; /* the latest copy of it there */
} buffer_facts;

typedef struct ordering {
    rn_ir *ir;
    buffer_facts *facts; /* by the number of a buffer */
    rn_step_list ready, waiting;
} ordering;

static buffer_facts *facts_of(const ordering *o, const rn_buffer *buffer) {
    return &o->facts[buffer->number];
}

static bool is_chosen(const ordering *o, const rn_step *step) {
    return step->desc.output_count && facts_of(o, rn_step_output(step))->variable_slot;
}

/* ---- Choosing ---- */

/* What a scatter on that device made the buffer from, or NULL. No gather can skip an index. */
static rn_buffer *base_of(const rn_buffer *buffer, int device) {
    const rn_step *step = buffer->producer;
    bool scatters = rn_step_is_live_kernel(step) && step->desc.family == RN_SCATTER &&
                    step->desc.input_count > BASE && step->device == device &&
                    !step->desc.gather.skips_negative;
    return scatters ? step->operands[BASE] : NULL;
}

static int segment_index(const rn_ir *ir) {
    return ir->segment->is_unrolled ? ir->program->segment_count - 1
                                    : (int)(ir->segment - ir->program->segments);
}

bool rn_output_replaces(const rn_ir *ir, size_t output, const rn_buffer *old) {
    const rn_slot_info *slots = ir->program->slots.items;
    const rn_slot_info *written = &slots[ir->segment->outputs.items[output].slot];
    return written->role == RN_SLOT_WRITE && old->slot != RN_NO_INDEX &&
           slots[old->slot].role == RN_SLOT_READ && slots[old->slot].port == written->port;
}

/* Whether a chain of scatters makes the output from the variable's old value, which nothing needs
 * after this segment, and with a log that is smaller than a copy would be. */
static bool can_be_in_place(const rn_ir *ir, size_t output) {
    const int device = ir->signature->outputs[output].wanted_device;
    const rn_buffer *buffer = ir->outputs[output];
    int64_t saved = 0;
    for (; base_of(buffer, device); buffer = base_of(buffer, device))
        saved += buffer->producer->operands[UPDATES]->operand.count;
    return saved && saved < buffer->operand.count && rn_output_replaces(ir, output, buffer) &&
           (ir->segment->is_unrolled ||
            !rn_program_reads_slot_after(ir->program, buffer->slot, segment_index(ir)));
}

static void mark_chain(const ordering *o, size_t output, int slot) {
    for (rn_buffer *at = o->ir->outputs[output]; at->producer; at = at->producer->operands[BASE])
        facts_of(o, at)->variable_slot = slot;
}

/* ---- Ordering, by list scheduling ---- */

static bool must_wait(const ordering *o, const rn_step *step) {
    for (int i = 0; i < step->desc.input_count; i++)
        if (facts_of(o, step->operands[i])->is_awaited)
            return true;
    return is_chosen(o, step) && facts_of(o, step->operands[BASE])->reads_left > 1;
}

/* Puts a step in one of the two lists. */
static rn_status enqueue(ordering *o, rn_step *step) {
    bool waits = must_wait(o, step);
    for (int i = 0; !waits && i < step->desc.input_count; i++)
        facts_of(o, step->operands[i])->reads_left--;
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++)
        facts_of(o, step->operands[i])->is_awaited = waits;
    rn_step_list *list = waits ? &o->waiting : &o->ready;
    return RN_PUSH(*list, step);
}

/* Tries the waiting steps again, until none of them can go. */
static rn_status retry(ordering *o) {
    for (size_t count = SIZE_MAX; o->waiting.count < count;) {
        count = o->waiting.count;
        o->waiting.count = 0;
        for (size_t i = 0; i < count; i++)
            RN_TRY(enqueue(o, o->waiting.items[i]));
    }
    return RN_OK;
}

/* The first step that still waits is a scatter whose old and new values are both needed at once.
 * Its variable is copied after all. */
static rn_status flush(ordering *o) {
    RN_TRY(retry(o));
    while (o->waiting.count) {
        int slot = facts_of(o, rn_step_output(o->waiting.items[0]))->variable_slot;
        for (size_t i = 0; i < o->ir->segment->outputs.count; i++)
            if (o->ir->segment->outputs.items[i].slot == slot)
                mark_chain(o, i, 0);
        RN_TRY(retry(o));
    }
    return RN_OK;
}

static rn_status order_steps(ordering *o) {
    for (size_t i = 0; i < o->ir->steps.count; i++) {
        rn_step *step = o->ir->steps.items[i];
        if (!step->live)
            continue;
        for (int j = 0; j < step->desc.input_count; j++) {
            buffer_facts *input = facts_of(o, step->operands[j]);
            if (!input->reads_left)
                input->reads_left = step->operands[j]->readers;
        }
        RN_TRY(enqueue(o, step));
        /* Every rank must make its all-reduces in the same order. */
        if (step->kind == RN_STEP_ALL_REDUCE && must_wait(o, step))
            RN_TRY(flush(o));
    }
    return flush(o);
}

/* ---- The log ---- */

/* Adds a kernel step beside the scatter, with one output. */
static rn_status add_step(rn_ir *ir, const rn_step *scatter, rn_kernel_desc desc,
                          rn_buffer *const *inputs, rn_operand result, rn_step_list *list) {
    rn_step *step;
    RN_TRY(rn_step_create_beside(ir, scatter, desc, inputs, result, &step));
    rn_step_output(step)->device = step->device;
    return RN_PUSH(*list, step);
}

/* Puts the output of the list's last step in the log, and gives it. */
static rn_buffer *keep_in_log(rn_ir *ir, const rn_step_list *list) {
    rn_buffer *buffer = rn_step_output(list->items[list->count - 1]);
    buffer->slot = rn_log_slot(ir->program, ir->devices, segment_index(ir), buffer->device);
    buffer->offset = rn_ir_reserve_log(ir, buffer->device, rn_buffer_bytes(buffer));
    return buffer;
}

/* Scatters at the same indices, such as those of a model's caches, share one copy of them. */
static rn_status log_indices(const ordering *o, rn_step *scatter, rn_step_list *order) {
    rn_buffer *indices = scatter->operands[INDICES];
    rn_buffer **copy = &facts_of(o, indices)->in_log;
    if (!*copy || (*copy)->device != scatter->device) {
        const rn_view in_order = {.strides = {1}};
        const rn_kernel_desc move = rn_move_kernel(
            indices->operand.dtype, (rn_shape){1, {indices->operand.count}}, &in_order);
        RN_TRY(add_step(o->ir, scatter, move, &indices, indices->operand, order));
        *copy = keep_in_log(o->ir, order);
    }
    scatter->operands[INDICES] = *copy;
    scatter->desc.constant_inputs &= ~(UINT32_C(1) << INDICES);
    return RN_OK;
}

static rn_status log_scatter(const ordering *o, rn_step *scatter, rn_step_list *order,
                             rn_step_list *undo) {
    rn_ir *ir = o->ir;
    rn_buffer *result = rn_step_output(scatter);
    RN_TRY(log_indices(o, scatter, order));
    rn_buffer *indices = scatter->operands[INDICES];
    rn_kernel_desc desc = {.family = RN_GATHER, .input_count = 2, .gather = scatter->desc.gather};
    desc.gather.combine = RN_EW_STORE;
    RN_TRY(add_step(ir, scatter, desc, (rn_buffer *[]){scatter->operands[BASE], indices},
                    scatter->operands[UPDATES]->operand, order));
    rn_buffer *saved = keep_in_log(ir, order);

    desc.family = RN_SCATTER;
    desc.input_count = 3;
    desc.gather.is_in_place = true;
    RN_TRY(add_step(ir, scatter, desc, (rn_buffer *[]){saved, indices, result}, result->operand,
                    undo));
    rn_step *restore = undo->items[undo->count - 1];
    restore->undoes = scatter;
    scatter->desc.gather.is_in_place = true;
    result->slot = facts_of(o, result)->variable_slot;
    rn_step_output(restore)->slot = result->slot;
    return RN_OK;
}

static rn_status order_and_log(ordering *o, rn_step_list *order, rn_step_list *undo) {
    rn_ir *ir = o->ir;
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        if (can_be_in_place(ir, i))
            mark_chain(o, i, ir->segment->outputs.items[i].slot);
    RN_TRY(order_steps(o));
    for (size_t i = 0; i < o->ready.count; i++) {
        rn_step *step = o->ready.items[i];
        if (is_chosen(o, step))
            RN_TRY(log_scatter(o, step, order, undo));
        RN_TRY(RN_PUSH(*order, step));
    }
    return RN_OK;
}

rn_status rn_order_for_updates(rn_ir *ir, rn_step_list *order, rn_step_list *undo) {
    if (!ir->program->writes_variables || !ir->options->optimize) {
        for (size_t i = 0; i < ir->steps.count; i++)
            if (ir->steps.items[i]->live)
                RN_TRY(RN_PUSH(*order, ir->steps.items[i]));
        return RN_OK;
    }
    ordering o = {.ir = ir, .facts = RN_NEW(&ir->arena, buffer_facts, ir->buffer_count)};
    rn_status status = o.facts ? order_and_log(&o, order, undo) : RN_OUT_OF_MEMORY;
    rn_free(o.ready.items);
    rn_free(o.waiting.items);
    return status;
}
