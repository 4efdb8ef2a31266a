/* Building the report that rn_session_explain and rn_session_profile give. It copies all that it is
 * told, so it outlives its session. */
#ifndef RN_RUNTIME_REPORTS_REPORT_H
#define RN_RUNTIME_REPORTS_REPORT_H

#include "runtime/plan.h"
#include "runtime/reports/timeline.h"

/* The bytes in use on a device from some moment on. */
typedef struct rn_memory_level {
    const char *device;
    double moment;
    uint64_t bytes;
} rn_memory_level;

struct rn_report {
    rn_arena arena;
    RN_LIST(rn_placement_info) placements;
    RN_LIST(rn_copy_info) copies;
    rn_memory_info memory[RN_MAX_DEVICES];
    uint64_t arena_bytes[RN_MAX_DEVICES];
    const char *descriptions[RN_MAX_DEVICES];
    size_t device_count;
    bool is_simulated;
    RN_LIST(rn_buffer_info) buffers;
    RN_LIST(rn_memory_level) levels; /* by device, and then by time */
    rn_map identities;               /* of the buffers outside the arenas */
    rn_timeline timeline;
    rn_map sources; /* by the name of a value */
    rn_map visits;  /* the actions that have been taken, by their addresses */
    bool lost_text;
};

/* report.c */
rn_status rn_report_create(const rn_device_set *devices, rn_report **out);
/* The report's own copy of a text; or "", and then its status is that memory ran out. */
const char *rn_report_keep(rn_report *report, const char *text);
rn_status rn_report_status(const rn_report *report);

/* memory.c. `steps` has when each of the plan's steps ran, or is NULL for a later iteration. */
rn_status rn_report_add_buffers(rn_report *report, const rn_plan *plan, const rn_interval *steps);
/* Adds up the memory, at the end of the run. */
rn_status rn_report_finish(rn_report *report, const rn_device_set *devices);

/* recording.c. `times` has each step's, or is NULL for a plan that was not run. Each plan
 * moves the clock on. */
rn_status rn_report_add_plan(rn_report *report, const rn_plan *plan, const rn_step_time *times);
/* For a later iteration of a loop: its time goes to the ops that are listed, and it adds no events.
 */
rn_status rn_report_repeat_plan(rn_report *report, const rn_plan *plan, const rn_step_time *times);
rn_status rn_report_visit(rn_report *report, const rn_action *action, bool *out_is_first);
/* Lists an op that the host carries out between segments. */
rn_status rn_report_add_action(rn_report *report, const rn_node *node);
/* Adds measured time to an op that is listed. */
void rn_report_add_seconds(rn_report *report, const rn_node *node, double seconds);
/* Lists the ops of the branches and the bodies that the run did not enter. */
rn_status rn_report_add_unreached(rn_report *report, const rn_program *program);
/* These two are for what the executor does outside any plan. A wait in a later iteration of a loop
 * is counted, but is no event. */
rn_status rn_report_add_copy(rn_report *report, const char *tensor, int from, int to, size_t bytes);
rn_status rn_report_add_wait(rn_report *report, int device, bool is_event);

#endif
