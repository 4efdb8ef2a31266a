/* The events of one run on the host, the devices and the buses between them.
 *
 * They are measured, or else read off a modelled clock. On that clock the host queues a GPU's work
 * and goes on; each GPU does its steps in order; and the host stops only to wait or to upload. */
#ifndef RN_RUNTIME_REPORTS_TIMELINE_H
#define RN_RUNTIME_REPORTS_TIMELINE_H

#include "runtime/plan.h"
#include "runtime/resources/context.h"

/* When a step began, when its call returned, and when its device had finished it. */
typedef struct rn_step_time {
    double start, launched, end;
} rn_step_time;

typedef struct rn_interval {
    double start, end;
} rn_interval;

typedef struct rn_timeline {
    rn_timing_info timing; /* its seconds are the host's clock */
    RN_LIST(rn_event_info) events;
    const char *devices[RN_MAX_DEVICES];
    rn_speeds speeds[RN_MAX_DEVICES];
    double idle_from[RN_MAX_DEVICES];
    uint32_t started;        /* a bit for each GPU */
    unsigned libraries;      /* that it has needed */
    RN_LIST(uint32_t) codes; /* of the kernels that have to be compiled */
    double origin;           /* on the system's clock */
} rn_timeline;

/* A step as the timeline names it. The name outlives the timeline. */
typedef struct rn_timeline_step {
    const rn_plan_step *step;
    const char *name;
    size_t id;
    rn_step_cost cost;
} rn_timeline_step;

/* Each gives the time for which the step kept its device or its bus busy. */
rn_status rn_timeline_model(rn_timeline *timeline, rn_timeline_step step, double *out_seconds);
rn_status rn_timeline_record(rn_timeline *timeline, rn_timeline_step step, rn_step_time time,
                             double *out_seconds);
/* Accounts for the host's time from the last recorded step until `moment`. */
rn_status rn_timeline_record_planning(rn_timeline *timeline, double moment);

#endif
