/* The course of a run: bind, then plan and walk each segment and take each action, then deliver and
 * commit. */
#include "runtime/executor/run.h"

#include <string.h>

#include "base/platform/system.h"
#include "runtime/executor/control_flow/actions.h"
#include "runtime/reports/report.h"

rn_status rn_slot_download(const rn_execution *e, rn_slot *slot) {
    size_t bytes = rn_slot_bytes(slot);
    RN_TRY(rn_allocation_reserve(&slot->mirror, e->resources->devices->items[RN_CPU], bytes));
    slot->contents = slot->mirror.memory;
    RN_TRY(
        rn_context_copy(e->context, RN_CPU, slot->mirror.memory, slot->device, slot->data, bytes));
    if (!e->is_first_visit)
        return RN_OK;
    const char *name = rn_program_of(e)->slots.items[slot - e->run->slots].port->value.name;
    return rn_report_add_copy(e->report, name, slot->device, RN_CPU, bytes, 0);
}

/* Brings to the host the imports whose contents decide a shape. */
static rn_status read_contents(const rn_execution *e, const rn_segment *segment) {
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_segment_value *input = &segment->inputs.items[i];
        if (input->needs_data)
            RN_TRY(rn_slot_read(e, &e->run->slots[input->slot]));
    }
    return RN_OK;
}

static rn_status bind_outputs(const rn_execution *e, const rn_segment *segment,
                              const rn_plan *plan) {
    const rn_program *program = rn_program_of(e);
    for (size_t i = 0; i < segment->outputs.count; i++) {
        size_t index = (size_t)segment->outputs.items[i].slot;
        const rn_slot_info *info = &program->slots.items[index];
        rn_slot *slot = &e->run->slots[index];
        if (info->role == RN_SLOT_WRITE) {
            if (rn_shape_equal(&slot->type.shape, &plan->outputs[i].type.shape))
                continue;
            return rn_fail(RN_INVALID_ARGUMENT, "the variable '%s' is %s, and cannot become %s",
                           info->port->value.name, rn_shape_label(&slot->type.shape).text,
                           rn_shape_label(&plan->outputs[i].type.shape).text);
        }
        slot->type = plan->outputs[i].type;
        slot->device = plan->outputs[i].device;
        if (info->role == RN_SLOT_FETCH && e->mode != RN_RUN_DRY)
            RN_TRY(rn_bind_fetch(e, index - program->feed_count));
        else if (info->role == RN_SLOT_REFCOUNTED)
            RN_TRY(rn_slot_use_refcounted(e, slot));
        else
            RN_TRY(rn_slot_use_own_memory(e, slot));
    }
    return RN_OK;
}

static rn_status bind_arenas(const rn_execution *e, const rn_plan *plan) {
    rn_context *context = e->context;
    rn_slot *arenas = e->run->slots + rn_program_of(e)->slots.count;
    for (int i = 0; i < context->devices->count; i++) {
        if (!plan->uses_device[i])
            continue;
        if (!context->streams[i] || context->arenas[i].bytes < plan->arena_bytes[i])
            RN_TRY(rn_context_reserve(context, i, plan->arena_bytes[i]));
        arenas[i].data = context->arenas[i].memory;
    }
    return RN_OK;
}

static rn_status report_plan(const rn_execution *e, const rn_plan *plan,
                             const rn_step_time *times) {
    return (e->is_first_visit ? rn_report_add_plan : rn_report_repeat_plan)(e->report, plan, times);
}

static rn_status execute_timed(const rn_execution *e, const rn_plan *plan) {
    rn_step_time *times = rn_zalloc_array(plan->step_count, sizeof *times);
    rn_status status = times ? rn_execute_plan(e, plan, times) : rn_out_of_memory();
    if (!status)
        status = report_plan(e, plan, times);
    rn_free(times);
    return status;
}

/* A dry run computes only what later segments need to be planned. */
static bool is_only_planned(const rn_execution *e, int index) {
    return e->mode == RN_RUN_DRY && index + 1 == rn_program_of(e)->segment_count;
}

/* Gives the segment its plan and its memory. */
static rn_status ready_segment(const rn_execution *e, int index) {
    const rn_segment *segment = &rn_program_of(e)->segments[index];
    rn_run *run = e->run;
    if (!run->plans[index] || !rn_plan_matches(run->plans[index], segment, run->slots)) {
        rn_mutex_lock(&e->resources->lock);
        rn_status status = rn_run_switch_plan(e->resources, e->context, run, index);
        rn_mutex_unlock(&e->resources->lock);
        RN_TRY(status);
    }
    if (is_only_planned(e, index))
        return RN_OK;
    RN_TRY(bind_outputs(e, segment, run->plans[index]));
    return bind_arenas(e, run->plans[index]);
}

/* What earlier runs left is there only for speed. Between segments the arenas hold nothing. */
static void make_room(const rn_execution *e, int index) {
    rn_mutex_lock(&e->resources->lock);
    rn_run_make_room(e->resources, e->run, index);
    rn_mutex_unlock(&e->resources->lock);
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        rn_allocation_release(&e->context->arenas[i]);
}

static uint64_t memory_used(const rn_device_set *devices) {
    uint64_t used = 0;
    for (int i = 0; i < devices->count; i++)
        used += atomic_load(&devices->items[i]->memory_used);
    return used;
}

static rn_status execute_segment(const rn_execution *e, int index) {
    RN_TRY(read_contents(e, &rn_program_of(e)->segments[index]));
    rn_status status = ready_segment(e, index);
    if (status == RN_OUT_OF_MEMORY) {
        uint64_t used = memory_used(e->resources->devices);
        make_room(e, index);
        if (memory_used(e->resources->devices) != used)
            status = ready_segment(e, index);
    }
    RN_TRY(status);
    const rn_plan *plan = e->run->plans[index];
    if (e->mode == RN_RUN_DRY)
        RN_TRY(report_plan(e, plan, NULL));
    if (is_only_planned(e, index))
        return RN_OK;
    return e->report && e->mode != RN_RUN_DRY ? execute_timed(e, plan)
                                              : rn_execute_plan(e, plan, NULL);
}

/* A segment that gives nothing has no steps, and matters only to a report. */
static rn_status pass_segment(const rn_execution *e, int index) {
    const rn_segment *segment = &rn_program_of(e)->segments[index];
    if (segment->outputs.count || e->report)
        RN_TRY(execute_segment(e, index));
    for (size_t i = 0; i < segment->last_uses.count; i++)
        rn_slot_release(&e->run->slots[segment->last_uses.items[i]]);
    return RN_OK;
}

static rn_status take_reported(const rn_execution *e, const rn_action *action,
                               const rn_action **next) {
    rn_execution visit = *e;
    RN_TRY(rn_report_visit(e->report, action, &visit.is_first_visit));
    if (action->kind == RN_ACTION_SEGMENT)
        return pass_segment(&visit, action->to);
    double start = rn_system_seconds();
    RN_TRY(rn_take_action(&visit, action, next));
    double seconds = e->mode == RN_RUN_DRY ? 0 : rn_system_seconds() - start;
    if (action->kind != RN_ACTION_HOST_OP && action->kind != RN_ACTION_END_LABEL)
        return RN_OK;
    /* A slice is listed with the segment that reads its window. */
    if (visit.is_first_visit && action->perform != rn_perform_slice)
        RN_TRY(rn_report_add_action(e->report, action->node));
    rn_report_add_seconds(e->report, action->node, seconds);
    return RN_OK;
}

static rn_status take_actions(const rn_execution *e) {
    for (const rn_action *action = rn_program_of(e)->start, *next; action; action = next) {
        next = action->next;
        if (e->report)
            RN_TRY(take_reported(e, action, &next));
        else if (action->kind == RN_ACTION_SEGMENT)
            RN_TRY(pass_segment(e, action->to));
        else
            RN_TRY(rn_take_action(e, action, &next));
    }
    return e->report ? rn_report_add_unreached(e->report, rn_program_of(e)) : RN_OK;
}

rn_status rn_execute_segments(const rn_execution *e) {
    const rn_program *program = rn_program_of(e);
    if (program->uses_variables)
        RN_TRY(rn_bind_variables(e));
    if (e->run->drawn && !rn_run_moves_streams(e))
        memset(e->run->drawn, 0, e->resources->graph.node_count * sizeof *e->run->drawn);
    rn_status status = take_actions(e);
    if (program->has_actions)
        rn_end_actions(e);
    if (status || e->mode == RN_RUN_DRY)
        return status;
    RN_TRY(rn_finish_fetches(e));
    if (program->writes_variables && e->mode == RN_RUN_REAL)
        rn_commit_variables(e);
    return RN_OK;
}

rn_status rn_execute(const rn_execution *e) {
    const rn_program *program = rn_program_of(e);
    RN_TRY(rn_bind_feeds(e));
    RN_TRY(rn_begin_fetches(e));
    if (program->uses_variables) {
        RN_TRY(rn_ready_variables(e));
        rn_state_lock(&e->resources->state, program->writes_variables);
    }
    rn_status status = rn_execute_segments(e);
    if (program->uses_variables)
        rn_state_unlock(&e->resources->state);
    if (status)
        rn_abandon_fetches(e);
    return status;
}
