/* The course of one run. For `y = relu(x @ w + b)`, with x fed and y fetched, rn_execute:
 *
 *   1. finds the program for those two names, in cache.c;
 *   2. points slot 0 at the caller's x;
 *   3. takes the program's one action, which is to run its one segment. That finds the plan for
 *      the shape of x, points slot 1 at the caller's y, and launches the plan's steps;
 *   4. commits the variables that were updated, of which there are none here. */
#include "runtime/executor/executor.h"

#include <string.h>

#include "base/platform/system.h"
#include "runtime/executor/control_flow/actions.h"

/* ---- One segment ---- */

/* Brings to the host the inputs whose contents decide a shape. */
static rn_status read_contents(rn_run *run, const rn_segment *segment) {
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_segment_value *input = &segment->inputs.items[i];
        if (input->needs_data)
            RN_TRY(rn_slot_read(run, &run->slots[input->slot]));
    }
    return RN_OK;
}

static rn_status bind_output(rn_run *run, size_t index, const rn_plan_output *output) {
    const rn_slot_info *info = &run->program->slots.items[index];
    rn_slot *slot = &run->slots[index];
    if (info->role == RN_SLOT_WRITE)
        return rn_bind_update(run, index, output);
    slot->type = output->type;
    slot->device = output->device;
    if (info->role == RN_SLOT_FETCH && run->request.mode != RN_RUN_DRY)
        return rn_bind_fetch(run, index - run->program->feed_count);
    if (info->role == RN_SLOT_REFCOUNTED)
        return rn_slot_use_refcounted(run, slot);
    return rn_slot_use_own_memory(run, slot);
}

static rn_status bind_arenas(rn_run *run, const rn_plan *plan) {
    rn_context *context = run->context;
    rn_slot *arenas = run->slots + run->program->slots.count;
    for (int i = 0; i < context->devices->count; i++) {
        if (!plan->uses_device[i])
            continue;
        if (!context->streams[i] || context->arenas[i].bytes < plan->arena_bytes[i]) {
            RN_TRY(rn_run_wait(run));
            RN_TRY(rn_context_reserve(context, i, plan->arena_bytes[i]));
        }
        arenas[i].data = context->arenas[i].memory;
    }
    return RN_OK;
}

static bool is_last(const rn_program *program, int index) {
    return index + 1 == program->segment_count || program->segments[index + 1].is_unrolled;
}

/* A dry run executes a segment only because later ones cannot be compiled without its results. */
static bool is_only_compiled(const rn_run *run, int index) {
    return run->request.mode == RN_RUN_DRY && is_last(run->program, index);
}

/* Gives the segment its plan and its memory. */
static rn_status ready_segment(rn_run *run, int index) {
    RN_TRY(rn_run_find_plan(run, index));
    if (is_only_compiled(run, index) || run->plans[index]->is_declined)
        return RN_OK;
    const rn_segment *segment = &run->program->segments[index];
    const rn_plan *plan = run->plans[index];
    for (size_t i = 0; i < segment->outputs.count; i++)
        RN_TRY(bind_output(run, (size_t)segment->outputs.items[i].slot, &plan->outputs[i]));
    if (plan->undo_step_count)
        RN_TRY(rn_bind_undo_logs(run, index));
    return bind_arenas(run, plan);
}

static uint64_t memory_used(const rn_device_set *devices) {
    uint64_t used = 0;
    for (int i = 0; i < devices->count; i++)
        used += atomic_load(&devices->items[i]->memory_used);
    return used;
}

/* Frees what is kept only for speed, and gives whether there was any. Between two segments the
 * arenas hold nothing of value. */
static bool make_room(rn_run *run, int index) {
    uint64_t used = memory_used(run->resources->devices);
    rn_cache_make_room(run, index);
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        rn_allocation_release(&run->context->arenas[i]);
    return memory_used(run->resources->devices) != used;
}

static rn_status report_plan(const rn_run *run, const rn_plan *plan, const rn_step_time *times) {
    if (run->is_first_visit)
        return rn_report_add_plan(run->request.report, plan, times);
    return rn_report_repeat_plan(run->request.report, plan, times);
}

static rn_status execute_timed(rn_run *run, const rn_plan *plan) {
    rn_step_time *times = rn_zalloc_array(plan->step_count, sizeof *times);
    rn_status status = times ? rn_execute_plan(run, plan, times) : rn_out_of_memory();
    if (!status)
        status = report_plan(run, plan, times);
    rn_free(times);
    return status;
}

static rn_status execute_plan(rn_run *run, int index, const rn_plan *plan) {
    if (run->request.mode != RN_RUN_DRY)
        return run->request.report ? execute_timed(run, plan) : rn_execute_plan(run, plan, NULL);
    RN_TRY(report_plan(run, plan, NULL));
    if (!is_only_compiled(run, index) && !rn_device_set_is_meta(run->resources->devices))
        return rn_execute_plan(run, plan, NULL);
    /* The report has counted its waits, which would also have finished the work before it. */
    for (const rn_plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->kind == RN_STEP_WAIT && run->busy_devices >> step->device & 1)
            RN_TRY(rn_run_wait_for(run, run->last_queued, step->device));
    return RN_OK;
}

static rn_status execute_without_waiting(rn_run *run, int index, const rn_plan *plan) {
    /* Other threads may be changing the cache's fields, so those are not copied. */
    rn_plan shortened = {0};
    memcpy(&shortened, plan, offsetof(rn_plan, next));
    shortened.step_count = plan->queued_step_count;
    RN_TRY(execute_plan(run, index, &shortened));
    return rn_run_leave_queued(run, plan);
}

static rn_status execute_segment(rn_run *run, int index) {
    RN_TRY(read_contents(run, &run->program->segments[index]));
    rn_status status = ready_segment(run, index);
    if (status == RN_OUT_OF_MEMORY) {
        RN_TRY(rn_run_wait(run));
        if (make_room(run, index))
            status = ready_segment(run, index);
    }
    RN_TRY(status);
    const rn_plan *plan = run->plans[index];
    run->steps_begun = 0;
    if (plan->queued_step_count < plan->step_count && !is_last(run->program, index))
        status = execute_without_waiting(run, index, plan);
    else if (!plan->is_declined)
        status = execute_plan(run, index, plan);
    if (plan->undo_step_count)
        run->steps_to_undo[index] = run->steps_begun;
    return status;
}

/* A segment with no outputs has no steps, and matters only to a report. */
static rn_status run_segment(rn_run *run, int index) {
    const rn_segment *segment = &run->program->segments[index];
    if (segment->outputs.count || run->request.report)
        RN_TRY(execute_segment(run, index));
    for (size_t i = 0; i < segment->last_uses.count; i++)
        rn_slot_release(&run->slots[segment->last_uses.items[i]]);
    return RN_OK;
}

/* ---- The interpreter ---- */

static rn_status take_reported_action(rn_run *run, const rn_action *action,
                                      const rn_action **next) {
    rn_report *report = run->request.report;
    RN_TRY(rn_report_visit(report, action, &run->is_first_visit));
    if (action->kind == RN_ACTION_SEGMENT)
        return run_segment(run, action->to);
    double start = rn_system_seconds();
    RN_TRY(rn_take_action(run, action, next));
    double seconds = run->request.mode == RN_RUN_DRY ? 0 : rn_system_seconds() - start;
    if (action->kind != RN_ACTION_HOST_OP && action->kind != RN_ACTION_END_LABEL)
        return RN_OK;
    /* A dynamic slice is listed with the segment that reads it. */
    bool is_slice = action->kind == RN_ACTION_HOST_OP && action->host_op == RN_HOST_dynamic_slice;
    if (run->is_first_visit && !is_slice && !run->program->ops.items[action->op].is_unlisted)
        RN_TRY(rn_report_add_action(report, action->node));
    rn_report_add_seconds(report, action->node, seconds);
    return RN_OK;
}

/* Only a GPU gains enough from unrolling to repay planning each length of a loop by itself. */
static rn_status try_unrolled(rn_run *run, bool *out_is_done) {
    const rn_device_set *devices = run->resources->devices;
    int last = run->program->segment_count - 1;
    /* Meta devices have no data with which to interpret a loop. */
    bool must_unroll = rn_device_set_is_meta(devices) && run->program->segments[last].is_unrolled;
    *out_is_done = must_unroll;
    if (!run->program->has_actions || !run->program->segments[last].is_unrolled ||
        devices->count == RN_FIRST_GPU || !devices->options->optimize ||
        !devices->options->constant_folding)
        return RN_OK;
    run->is_first_visit = run->request.report != NULL;
    RN_TRY(execute_segment(run, last));
    *out_is_done = must_unroll || !run->plans[last]->is_declined;
    return RN_OK;
}

static rn_status take_actions(rn_run *run) {
    rn_report *report = run->request.report;
    bool is_done = false;
    RN_TRY(try_unrolled(run, &is_done));
    run->is_first_visit = false;
    for (const rn_action *action = is_done ? NULL : run->program->start, *next; action;
         action = next) {
        next = action->next;
        if (report)
            RN_TRY(take_reported_action(run, action, &next));
        else if (action->kind == RN_ACTION_SEGMENT)
            RN_TRY(run_segment(run, action->to));
        else
            RN_TRY(rn_take_action(run, action, &next));
    }
    return report ? rn_report_add_unreached(report, run->program) : RN_OK;
}

rn_status rn_execute_program(rn_run *run) {
    const rn_program *program = run->program;
    if (program->uses_variables)
        rn_bind_variables(run);
    if (run->drawn && !rn_run_advances_rng(run))
        memset(run->drawn, 0, run->resources->graph.node_count * sizeof *run->drawn);
    rn_status status = take_actions(run);
    if (program->has_actions || program->segment_count > 1) {
        status = rn_run_finish_work(run, status);
        rn_end_actions(run);
    }
    if (!status && run->request.mode != RN_RUN_DRY)
        status = rn_finish_fetches(run);
    return program->writes_variables ? rn_finish_updates(run, status) : status;
}

/* ---- One call ---- */

rn_status rn_check_request(const rn_run_request *request) {
    if (request->feed_count && !request->feeds)
        return rn_fail(RN_INVALID_ARGUMENT, "'feeds' is NULL, with a count of %zu",
                       request->feed_count);
    if (request->fetch_count && !request->fetches)
        return rn_fail(RN_INVALID_ARGUMENT, "'fetches' is NULL, with a count of %zu",
                       request->fetch_count);
    for (size_t i = 0; i < request->feed_count; i++)
        if (!request->feeds[i].name)
            return rn_fail(RN_INVALID_ARGUMENT, "the name of feed %zu is NULL", i);
    for (size_t i = 0; i < request->fetch_count; i++)
        if (!request->fetches[i].name)
            return rn_fail(RN_INVALID_ARGUMENT, "the name of fetch %zu is NULL", i);
    return RN_OK;
}

rn_status rn_execute(rn_cache *cache, rn_context *context, const rn_run_request *request) {
    RN_TRY(rn_check_request(request));
    RN_TRY(rn_cache_find_run(cache, context, request));
    rn_run *run = context->last_run;
    run->context = context;
    run->request = *request;
    RN_TRY(rn_bind_feeds(run));
    RN_TRY(rn_begin_fetches(run));
    const rn_program *program = run->program;
    if (program->uses_variables) {
        RN_TRY(rn_ready_variables(run));
        RN_TRY(rn_state_lock_for_run(&run->resources->state, program->writes_variables,
                                     &context->cancellation));
    }
    rn_status status = rn_execute_program(run);
    if (program->uses_variables)
        rn_state_unlock(&run->resources->state);
    if (status)
        rn_abandon_fetches(run);
    return status;
}
