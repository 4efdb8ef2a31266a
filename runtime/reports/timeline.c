/* Turning steps into events, on the modelled clock or the measured one. */
#include "runtime/reports/timeline.h"

#include <math.h>

static rn_status add_event(rn_timeline *t, rn_event_kind kind, rn_timeline_step s, int device,
                           double start, double end) {
    return RN_PUSH(t->events,
                   (rn_event_info){kind, s.name, t->devices[device], s.id, start, end - start});
}

/* Keeps the host busy from now until `end`. */
static rn_status occupy_host(rn_timeline *t, rn_event_kind kind, rn_timeline_step s, double end) {
    double start = t->timing.seconds;
    t->timing.seconds = end;
    return add_event(t, kind, s, RN_CPU, start, end);
}

static rn_status wait_until(rn_timeline *t, int device, double end) {
    return occupy_host(t, RN_EVENT_WAIT, (rn_timeline_step){NULL, t->devices[device], RN_NO_ID},
                       end);
}

static rn_event_kind kind_of(const rn_plan_step *step) {
    bool crosses = step->kind == RN_STEP_COPY && step->copy.from != step->copy.to;
    return crosses ? RN_EVENT_COPY : RN_EVENT_KERNEL;
}

static double modelled_duration(const rn_speeds *speeds, const rn_plan_step *step) {
    if (step->kind != RN_STEP_COPY)
        return step->modelled_seconds;
    if (kind_of(step) == RN_EVENT_COPY)
        return rn_model_copy(speeds, step->copy.bytes);
    return rn_model_traffic(speeds, 2 * (double)step->copy.bytes);
}

rn_status rn_timeline_model(rn_timeline *t, rn_timeline_step s, double *out_seconds) {
    int device = s.step->device;
    const rn_speeds *speeds = &t->speeds[device];
    double *idle_from = &t->idle_from[device];
    *out_seconds = 0;
    if (s.step->kind == RN_STEP_RNG_STATE)
        return RN_OK;
    if (s.step->kind == RN_STEP_WAIT)
        return wait_until(t, device, fmax(t->timing.seconds, *idle_from) + speeds->wait);
    *out_seconds = modelled_duration(speeds, s.step);
    if (device == RN_CPU)
        return occupy_host(t, RN_EVENT_KERNEL, s, t->timing.seconds + *out_seconds);

    if (!t->has_started[device])
        t->timing.warm_up_seconds += speeds->start_up;
    t->has_started[device] = true;
    RN_TRY(occupy_host(t, RN_EVENT_LAUNCH, s, t->timing.seconds + speeds->launch));
    double start = fmax(t->timing.seconds, *idle_from);
    *idle_from = start + *out_seconds;
    RN_TRY(add_event(t, kind_of(s.step), s, device, start, *idle_from));
    /* An upload is done with the host's memory before it returns. */
    bool uploads = s.step->kind == RN_STEP_COPY && s.step->copy.from == RN_CPU;
    return uploads ? wait_until(t, device, *idle_from) : RN_OK;
}

rn_status rn_timeline_record(rn_timeline *t, rn_timeline_step s, rn_step_time time,
                             double *out_seconds) {
    int device = s.step->device;
    double start = time.start - t->origin, end = time.end - t->origin;
    *out_seconds = end - start;
    t->timing.seconds = start;
    if (s.step->kind == RN_STEP_RNG_STATE)
        return RN_OK;
    if (s.step->kind == RN_STEP_WAIT)
        return wait_until(t, device, end);
    if (device == RN_CPU)
        return occupy_host(t, RN_EVENT_KERNEL, s, end);
    RN_TRY(occupy_host(t, RN_EVENT_LAUNCH, s, time.launched - t->origin));
    RN_TRY(add_event(t, kind_of(s.step), s, device, start, end));
    return wait_until(t, device, end);
}

rn_status rn_timeline_record_planning(rn_timeline *t, double moment) {
    return occupy_host(t, RN_EVENT_PLANNING, (rn_timeline_step){NULL, "", RN_NO_ID},
                       fmax(moment - t->origin, t->timing.seconds));
}
