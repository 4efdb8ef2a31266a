/* Walking the steps of a plan. */
#include <stddef.h>
#include <string.h>

#include "base/platform/system.h"
#include "runtime/executor/run.h"

static rn_status wait_for(const rn_execution *e, const rn_plan *plan, int device) {
    rn_stream *stream = e->context->streams[device];
    const rn_kernel *culprit = NULL;
    rn_status status = stream->device->vtable->wait(stream, &culprit);
    if (!status)
        return RN_OK;
    /* A failure of no known kernel is laid at the door of the last one that might have caused it.
     */
    const rn_node *last = NULL;
    for (const rn_plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (culprit && step->kernel == culprit)
            return rn_blame_node(status, step->blame);
        if (step->kernel && step->device == device)
            last = step->blame;
    }
    if (!last)
        return rn_annotate(status, "waiting for %s", stream->device->info.name);
    return rn_annotate(status, "waiting for %s to compute '%s' and the ops before it",
                       stream->device->info.name, last->name);
}

static void draw(const rn_execution *e, const rn_plan_step *step, uint64_t *out) {
    rn_state *state = &e->resources->state;
    /* A variable starts the same whatever has run before it. */
    if (rn_program_of(e)->initializes)
        rn_state_start_stream(state, step->blame, &step->draw, out);
    else
        rn_state_draw(state, step->blame, &step->draw, e->mode == RN_RUN_REAL, out);
    if (!step->blame->region || rn_run_moves_streams(e))
        return;
    /* Each step of a loop still gets numbers of its own. */
    uint64_t *drawn = &e->run->drawn[step->blame->id];
    out[1] += *drawn;
    *drawn += step->draw.count;
}

/* Planning and initialising are a rank's own business, so they leave the others out. */
static rn_status all_reduce(const rn_execution *e, const rn_plan_step *step,
                            void *const *operands) {
    const rn_collective *group = &e->resources->state.group;
    size_t count = (size_t)step->reduced.count;
    memcpy(operands[1], operands[0], count * rn_dtype_size(step->reduced.dtype));
    if (e->mode == RN_RUN_DRY || rn_program_of(e)->initializes)
        return RN_OK;
    int code = group->all_reduce(group->context, step->reduced.dtype, operands[1], count);
    if (!code)
        return RN_OK;
    return rn_blame_node(rn_fail(RN_IO_ERROR, "the group's all_reduce failed with code %d", code),
                         step->blame);
}

static rn_status take_step(const rn_execution *e, const rn_plan *plan, const rn_plan_step *step) {
    RN_TRY(rn_check_not_cancelled(e));
    void **operands = e->run->operands.items;
    for (int i = 0; i < step->address_count; i++) {
        const rn_address *address = &step->addresses[i];
        operands[i] = address->slot == RN_NO_INDEX
                          ? address->fixed
                          : e->run->slots[address->slot].data + address->offset;
    }
    rn_status status = RN_OK;
    switch (step->kind) {
    case RN_STEP_KERNEL:
        status = step->kernel->launch(step->kernel, e->context->streams[step->device], operands,
                                      operands[step->address_count - 1]);
        return status ? rn_blame_node(status, step->blame) : RN_OK;
    case RN_STEP_COPY:
        status = rn_context_start_copy(e->context, step->copy.to, operands[1], step->copy.from,
                                       operands[0], step->copy.bytes);
        return rn_annotate(status, "copying '%s'", step->copy.name);
    case RN_STEP_RNG_STATE:
        draw(e, step, operands[0]);
        break;
    case RN_STEP_ALL_REDUCE:
        return all_reduce(e, step, operands);
    case RN_STEP_WAIT:
        return wait_for(e, plan, step->device);
    }
    return status;
}

static rn_status take_timed_step(const rn_execution *e, const rn_plan *plan, size_t index,
                                 rn_step_time *out) {
    out->start = rn_system_seconds();
    RN_TRY(take_step(e, plan, &plan->steps[index]));
    out->launched = rn_system_seconds();
    RN_TRY(wait_for(e, plan, plan->steps[index].device));
    out->end = rn_system_seconds();
    return RN_OK;
}

/* The kernels of a long plan leave the caches between runs, and a small one would then spend most
 * of its time waiting for its own memory. */
enum { LONG_PLAN = 4096, STEPS_AHEAD = 2 };

/* It takes two stages, as a kernel must arrive before it can say what it reads. */
static void look_ahead(const rn_plan_step *step) {
    const rn_plan_step *soon = step + STEPS_AHEAD, *later = soon + STEPS_AHEAD;
    rn_prefetch((rn_extent){later->kernel, sizeof(rn_kernel)});
    /* Of a descriptor, most launches read only the counts and pointers at its start. */
    rn_prefetch((rn_extent){later->desc, offsetof(rn_kernel_desc, pieces)});
    rn_prefetch((rn_extent){later->addresses, (size_t)later->address_count * sizeof(rn_address)});
    if (!soon->kernel)
        return;
    rn_prefetch(soon->kernel->self);
    rn_prefetch(soon->kernel->tables);
    rn_prefetch(soon->kernel->weights);
    for (int i = 0; soon->device == RN_CPU && i < soon->address_count; i++)
        if (soon->addresses[i].slot == RN_NO_INDEX)
            rn_prefetch((rn_extent){soon->addresses[i].fixed, 1});
}

rn_status rn_execute_plan(const rn_execution *e, const rn_plan *plan, rn_step_time *times) {
    size_t looking = plan->step_count > LONG_PLAN ? plan->step_count - (size_t)2 * STEPS_AHEAD : 0;
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < plan->step_count; i++) {
        if (i < looking)
            look_ahead(&plan->steps[i]);
        status =
            times ? take_timed_step(e, plan, i, &times[i]) : take_step(e, plan, &plan->steps[i]);
    }
    /* Nothing may still be writing to the caller's tensors when the run returns. */
    if (status)
        rn_context_drain(e->context);
    return status;
}
