/* Executing a plan: for each step, turn its addresses into pointers and launch it. */
#include <string.h>

#include "base/platform/system.h"
#include "devices/group.h"
#include "runtime/executor/run.h"

static void **resolve_addresses(const rn_run *run, const rn_address *addresses, int count) {
    void **operands = run->operands;
    for (int i = 0; i < count; i++) {
        const rn_address *address = &addresses[i];
        operands[i] = address->slot == RN_NO_INDEX
                          ? address->fixed
                          : run->slots[address->slot].data + address->offset;
    }
    return operands;
}

static rn_status blame_step(rn_status status, const rn_plan_step *step) {
    if (step->kind == RN_STEP_COPY)
        return rn_annotate(status, "copying '%s'", step->copy.name);
    return rn_blame_node(status, step->blame);
}

static void write_rng_state(const rn_run *run, const rn_plan_step *step, uint64_t *out) {
    rn_state *state = &run->resources->state;
    /* A variable starts with the same value whatever has run before it. */
    if (run->program->initializes)
        rn_state_start_stream(state, step->blame, &step->draw, out);
    else
        rn_state_draw(state, step->blame, &step->draw, run->request.mode == RN_RUN_REAL, out);
    if (!step->blame->region || rn_run_advances_rng(run))
        return;
    /* The stream stays where it is, but each iteration of a loop still gets numbers of its own. */
    uint64_t *drawn = &run->drawn[step->blame->id];
    out[1] += *drawn;
    *drawn += step->draw.count;
}

/* One rank may explain a run or initialise a variable alone, so neither involves the others. */
static rn_status all_reduce(const rn_run *run, const rn_plan_step *step, void *const *operands) {
    const rn_collective *collective = &run->resources->state.collective;
    size_t count = (size_t)step->reduced.count;
    memcpy(operands[1], operands[0], count * rn_dtype_size(step->reduced.dtype));
    if (run->request.mode == RN_RUN_DRY || run->program->initializes)
        return RN_OK;
    int code = collective->all_reduce(collective->context, step->reduced.dtype, operands[1], count);
    return code ? rn_fail(RN_IO_ERROR, "the group's all_reduce failed with code %d", code) : RN_OK;
}

static rn_status launch_step(rn_run *run, const rn_plan *plan, const rn_plan_step *step) {
    void **operands = resolve_addresses(run, step->addresses, step->address_count);
    rn_status status = RN_OK;
    switch (step->kind) {
    case RN_STEP_KERNEL:
    case RN_STEP_GROUP:
        status = step->kernel->launch(step->kernel, run->context->streams[step->device], operands,
                                      operands[step->address_count - 1]);
        break;
    case RN_STEP_COPY:
        status = rn_context_start_copy(run->context, step->copy.to, operands[1], step->copy.from,
                                       operands[0], (size_t)step->copy.bytes);
        break;
    case RN_STEP_RNG_STATE:
        write_rng_state(run, step, operands[0]);
        break;
    case RN_STEP_ALL_REDUCE:
        status = all_reduce(run, step, operands);
        break;
    case RN_STEP_WAIT:
        return rn_run_wait_for(run, plan, step->device);
    }
    return status ? blame_step(status, step) : RN_OK;
}

static rn_status take_step(rn_run *run, const rn_plan *plan, const rn_plan_step *step) {
    RN_TRY(rn_check_not_cancelled(run));
    run->steps_begun++;
    return launch_step(run, plan, step);
}

/* Launches all the steps of the sequence that starts at `first`, with one call. */
static rn_status take_sequence(rn_run *run, const rn_plan_step *first) {
    RN_TRY(rn_check_not_cancelled(run));
    const rn_plan_sequence *sequence = first->sequence;
    void **operands = resolve_addresses(run, first->addresses, sequence->address_count);
    rn_stream *stream = run->context->streams[first->device];
    stream->failed_member = NULL;
    rn_status status = sequence->kernel->launch(sequence->kernel, stream, operands, NULL);
    size_t done = 0;
    while (status && done < sequence->step_count &&
           stream->failed_member != &sequence->members[done])
        done++;
    run->steps_begun += status ? RN_MIN(done + 1, sequence->step_count) : sequence->step_count;
    if (!status)
        return RN_OK;
    RN_TRY(rn_check_not_cancelled(run));
    if (done < sequence->step_count)
        return blame_step(status, &first[done]);
    return rn_annotate(status, "launching %s on %s", sequence->kernel->name,
                       stream->device->info.name);
}

static rn_status take_steps(rn_run *run, const rn_plan *plan) {
    const rn_plan_step *step = plan->steps;
    while (step < plan->steps + plan->step_count) {
        RN_TRY(step->sequence ? take_sequence(run, step) : take_step(run, plan, step));
        step += step->sequence ? step->sequence->step_count : 1;
    }
    return RN_OK;
}

/* A profile wants the time of each step, so it launches them one by one, and waits for each. */
static rn_status take_timed_steps(rn_run *run, const rn_plan *plan, rn_step_time *times) {
    for (size_t i = 0; i < plan->step_count; i++) {
        times[i].start = rn_system_seconds();
        RN_TRY(take_step(run, plan, &plan->steps[i]));
        times[i].launched = rn_system_seconds();
        RN_TRY(rn_run_wait_for(run, plan, plan->steps[i].device));
        times[i].end = rn_system_seconds();
    }
    return RN_OK;
}

rn_status rn_execute_plan(rn_run *run, const rn_plan *plan, rn_step_time *times) {
    rn_status status = times ? take_timed_steps(run, plan, times) : take_steps(run, plan);
    /* Nothing may still be writing to the caller's tensors when the run returns. */
    if (status)
        rn_context_drain(run->context);
    return status;
}

/* A scatter that was begun has had its old rows saved, so it does no harm to restore them whether
 * or not it ran. */
rn_status rn_undo_plan(rn_run *run, const rn_plan *plan, size_t steps_begun) {
    const rn_plan_step *first = plan->steps + plan->step_count;
    rn_status result = RN_OK;
    for (size_t i = plan->undo_step_count; i-- > 0;) {
        rn_status status =
            first[i].undoes < steps_begun ? launch_step(run, plan, &first[i]) : RN_OK;
        result = status ? status : result;
    }
    rn_context_drain(run->context);
    return result;
}
