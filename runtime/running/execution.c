/* The course of a run: bind, then plan and walk each segment and take each action, then deliver and
 * commit. */
#include "runtime/running/execution.h"

#include <string.h>

#include "base/platform/system.h"
#include "runtime/actions/actions.h"
#include "runtime/reports/report.h"

rn_status rn_slot_download(const rn_execution *e, rn_slot *slot) {
    size_t bytes = rn_slot_bytes(slot);
    RN_TRY(rn_block_reserve(&slot->mirror, e->planner->machine->devices[RN_CPU], bytes));
    slot->contents = slot->mirror.memory;
    RN_TRY(rn_workspace_copy(e->workspace, RN_CPU, slot->mirror.memory, slot->device, slot->data,
                             bytes));
    if (!e->is_first_visit)
        return RN_OK;
    const char *name = rn_program_of(e)->slots.items[slot - e->run->slots].port->value.name;
    return rn_report_add_copy(e->report, name, slot->device, RN_CPU, bytes, 0);
}

/* Brings to the host the imports whose contents decide a shape. */
static rn_status read_contents(const rn_execution *e, const rn_segment *segment) {
    for (size_t i = 0; i < segment->imports.count; i++) {
        const rn_passage *import = &segment->imports.items[i];
        if (import->needs_data)
            RN_TRY(rn_slot_read(e, &e->run->slots[import->slot]));
    }
    return RN_OK;
}

static rn_status bind_exports(const rn_execution *e, const rn_segment *segment,
                              const rn_plan *plan) {
    const rn_program *program = rn_program_of(e);
    for (size_t i = 0; i < segment->exports.count; i++) {
        size_t index = (size_t)segment->exports.items[i].slot;
        const rn_slot_info *info = &program->slots.items[index];
        rn_slot *slot = &e->run->slots[index];
        if (info->role == RN_SLOT_WRITE) {
            if (rn_shape_equal(&slot->type.shape, &plan->exports[i].type.shape))
                continue;
            return rn_fail(RN_INVALID_ARGUMENT, "the variable '%s' is %s, and cannot become %s",
                           info->port->value.name, rn_shape_label(&slot->type.shape).text,
                           rn_shape_label(&plan->exports[i].type.shape).text);
        }
        slot->type = plan->exports[i].type;
        slot->device = plan->exports[i].device;
        if (info->role == RN_SLOT_FETCH && e->mode != RN_RUN_DRY)
            RN_TRY(rn_bind_fetch(e, index - program->feed_count));
        else if (info->role == RN_SLOT_SHARED)
            RN_TRY(rn_slot_use_share(e, slot));
        else
            RN_TRY(rn_slot_use_own_memory(e, slot));
    }
    return RN_OK;
}

static rn_status bind_arenas(const rn_execution *e, const rn_plan *plan) {
    rn_workspace *workspace = e->workspace;
    rn_slot *arenas = e->run->slots + rn_program_of(e)->slots.count;
    for (int i = 0; i < workspace->machine->device_count; i++) {
        if (!plan->uses_device[i])
            continue;
        if (!workspace->streams[i] || workspace->arenas[i].bytes < plan->arena_bytes[i])
            RN_TRY(rn_workspace_reserve(workspace, i, plan->arena_bytes[i]));
        arenas[i].data = workspace->arenas[i].memory;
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
    if (!run->plans[index] || !rn_plan_suits(run->plans[index], segment, run->slots)) {
        rn_mutex_lock(&e->planner->lock);
        rn_status status = rn_run_switch_plan(e->planner, e->workspace, run, index);
        rn_mutex_unlock(&e->planner->lock);
        RN_TRY(status);
    }
    if (is_only_planned(e, index))
        return RN_OK;
    RN_TRY(bind_exports(e, segment, run->plans[index]));
    return bind_arenas(e, run->plans[index]);
}

/* What earlier runs left is there only for speed. Between segments the arenas hold nothing. */
static void make_room(const rn_execution *e, int index) {
    rn_mutex_lock(&e->planner->lock);
    rn_run_make_room(e->planner, e->run, index);
    rn_mutex_unlock(&e->planner->lock);
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        rn_block_release(&e->workspace->arenas[i]);
}

static uint64_t memory_used(const rn_machine *machine) {
    uint64_t used = 0;
    for (int i = 0; i < machine->device_count; i++)
        used += atomic_load(&machine->devices[i]->memory_used);
    return used;
}

static rn_status execute_segment(const rn_execution *e, int index) {
    RN_TRY(read_contents(e, &rn_program_of(e)->segments[index]));
    rn_status status = ready_segment(e, index);
    if (status == RN_OUT_OF_MEMORY) {
        uint64_t used = memory_used(e->planner->machine);
        make_room(e, index);
        if (memory_used(e->planner->machine) != used)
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
    if (segment->exports.count || e->report)
        RN_TRY(execute_segment(e, index));
    for (size_t i = 0; i < segment->spent.count; i++)
        rn_slot_let_go(&e->run->slots[segment->spent.items[i]]);
    return RN_OK;
}

static rn_status take_reported(const rn_execution *e, const rn_action *action,
                               const rn_action **next) {
    rn_execution visit = *e;
    RN_TRY(rn_report_visit(e->report, action, &visit.is_first_visit));
    if (action->kind == RN_DO_SEGMENT)
        return pass_segment(&visit, action->to);
    double start = rn_system_seconds();
    RN_TRY(rn_take_action(&visit, action, next));
    double seconds = e->mode == RN_RUN_DRY ? 0 : rn_system_seconds() - start;
    if (action->kind != RN_DO_OP && action->kind != RN_DO_FINISH)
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
        else if (action->kind == RN_DO_SEGMENT)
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
        memset(e->run->drawn, 0, e->planner->graph.node_count * sizeof *e->run->drawn);
    rn_status status = take_actions(e);
    if (program->acts)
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
        rn_state_lock(&e->planner->state, program->writes_variables);
    }
    rn_status status = rn_execute_segments(e);
    if (program->uses_variables)
        rn_state_unlock(&e->planner->state);
    if (status)
        rn_abandon_fetches(e);
    return status;
}
