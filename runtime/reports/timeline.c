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
    return occupy_host(t, RN_EVENT_WAIT,
                       (rn_timeline_step){.name = t->devices[device], .id = RN_NO_ID}, end);
}

static rn_event_kind kind_of(const rn_plan_step *step) {
    bool crosses = step->kind == RN_STEP_COPY && step->copy.from != step->copy.to;
    return crosses ? RN_EVENT_COPY : RN_EVENT_KERNEL;
}

/* Adds what only the first run pays: starting the GPU and its libraries, and compiling. */
static rn_status note_warm_up(rn_timeline *t, int device, rn_cost cost) {
    t->started |= UINT32_C(1) << device;
    t->libraries |= cost.libraries;
    int gpus = 0;
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        gpus += (int)(t->started >> i & 1);
    t->timing.warm_up_seconds = rn_model_start(t->libraries, gpus);
    bool is_new = cost.code != 0;
    for (size_t i = 0; is_new && i < t->codes.count; i++)
        is_new = t->codes.items[i] != cost.code;
    t->timing.compile_seconds += is_new ? RN_COMPILE_SECONDS : 0;
    return is_new ? RN_PUSH(t->codes, cost.code) : RN_OK;
}

static rn_status model_launch(rn_timeline *t, rn_timeline_step s) {
    if (s.cost.cost.launch <= 0)
        return RN_OK;
    t->timing.replays += s.cost.is_replayed;
    rn_timeline_step replay = {.name = "replay", .id = RN_NO_ID};
    return occupy_host(t, RN_EVENT_LAUNCH, s.cost.is_replayed ? replay : s,
                       t->timing.seconds + s.cost.cost.launch);
}

rn_status rn_timeline_model(rn_timeline *t, rn_timeline_step s, double *out_seconds) {
    int device = s.step->device;
    double *idle_from = &t->idle_from[device];
    *out_seconds = s.cost.cost.busy;
    if (s.step->kind == RN_STEP_RNG_STATE)
        return RN_OK;
    if (s.step->kind == RN_STEP_WAIT)
        return wait_until(t, device, fmax(t->timing.seconds, *idle_from) + t->speeds[device].wait);
    if (device == RN_CPU)
        return occupy_host(t, RN_EVENT_KERNEL, s, t->timing.seconds + *out_seconds);

    RN_TRY(note_warm_up(t, device, s.cost.cost));
    RN_TRY(model_launch(t, s));
    double start = fmax(t->timing.seconds, *idle_from);
    *idle_from = start + *out_seconds;
    RN_TRY(add_event(t, kind_of(s.step), s, device, start, *idle_from));
    /* The host takes part in an upload, as it copies the bytes to pinned memory. */
    bool uploads = s.step->kind == RN_STEP_COPY && s.step->copy.from == RN_CPU;
    if (!uploads)
        return RN_OK;
    return wait_until(t, device,
                      s.cost.is_replayed ? t->timing.seconds + *out_seconds : *idle_from);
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
    return occupy_host(t, RN_EVENT_PLANNING, (rn_timeline_step){.name = "", .id = RN_NO_ID},
                       fmax(moment - t->origin, t->timing.seconds));
}
