/* Waiting for GPUs as seldom as possible. A plan ends with a wait, but between two segments the
 * host needs nothing from a GPU unless it downloads something. So that wait is put off, and the
 * steps of a loop pile up on the stream. Faults are kept on the GPU, and found by whichever wait
 * comes next. */
#include "runtime/executor/run.h"

/* Queued work cannot be cancelled, so there is never more than this of it, in modelled seconds. A
 * wait takes microseconds, which is nothing beside that. */
#define MAX_QUEUED_SECONDS 0.25

static const rn_plan_step *find_culprit(const rn_run *run, const rn_kernel *culprit) {
    for (int i = 0; culprit && i < run->program->segment_count; i++) {
        const rn_plan *plan = run->plans[i];
        for (size_t j = 0; plan && j < plan->step_count; j++)
            if (plan->steps[j].kernel == culprit)
                return &plan->steps[j];
    }
    return NULL;
}

static const rn_node *last_on_device(const rn_plan *plan, int device) {
    for (size_t i = plan ? plan->step_count : 0; i-- > 0;)
        if (plan->steps[i].kernel && plan->steps[i].device == device)
            return plan->steps[i].blame;
    return NULL;
}

/* A GPU works in the background, so most of its failures show only here. If the device cannot tell
 * which kernel failed, the message names the last one that it was given. */
rn_status rn_run_wait_for(rn_run *run, const rn_plan *plan, int device) {
    rn_stream *stream = run->context->streams[device];
    const rn_kernel *culprit = NULL;
    run->busy_devices &= ~(UINT32_C(1) << device);
    if (!run->busy_devices)
        run->queued_seconds = 0;
    rn_status status = stream->device->vtable->wait(stream, &culprit);
    if (!status)
        return RN_OK;
    const rn_plan_step *step = find_culprit(run, culprit);
    if (step)
        return rn_blame_node(status, step->blame);
    const rn_node *last = last_on_device(plan, device);
    if (!last)
        return rn_annotate(status, "waiting for %s", stream->device->info.name);
    return rn_annotate(status, "waiting for %s to compute '%s' and the ops before it",
                       stream->device->info.name, last->name);
}

rn_status rn_run_wait(rn_run *run) {
    for (int device = RN_FIRST_GPU; run->busy_devices; device++) {
        if (!(run->busy_devices >> device & 1))
            continue;
        RN_TRY(rn_run_wait_for(run, run->last_queued, device));
        if (run->request.report)
            RN_TRY(rn_report_add_wait(run->request.report, device, run->is_first_visit));
    }
    run->last_queued = NULL;
    return RN_OK;
}

rn_status rn_run_leave_queued(rn_run *run, const rn_plan *plan) {
    for (size_t i = plan->queued_step_count; i < plan->step_count; i++)
        run->busy_devices |= UINT32_C(1) << plan->steps[i].device;
    run->last_queued = plan;
    run->queued_seconds += plan->modelled_seconds;
    return run->queued_seconds > MAX_QUEUED_SECONDS ? rn_run_wait(run) : RN_OK;
}

rn_status rn_run_start_copy(rn_run *run, int to_device, void *to, int from_device, const void *from,
                            size_t bytes) {
    int device = rn_copying_device(to_device, from_device);
    RN_TRY(rn_context_reserve(run->context, device, 0));
    run->busy_devices |= UINT32_C(1) << device;
    return rn_context_start_copy(run->context, to_device, to, from_device, from, bytes);
}

rn_status rn_run_finish_work(rn_run *run, rn_status status) {
    if (!status && run->busy_devices)
        status = rn_run_wait(run);
    /* Nothing may still be writing to the caller's tensors when the run returns. */
    if (status && run->busy_devices)
        rn_context_drain(run->context);
    run->busy_devices = 0;
    run->queued_seconds = 0;
    run->last_queued = NULL;
    return status;
}
