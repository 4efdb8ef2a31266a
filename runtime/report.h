/* Putting a report together. It copies what it is told, so it outlives its session. */
#ifndef RN_RUNTIME_REPORT_H
#define RN_RUNTIME_REPORT_H

#include "runtime/plan.h"

rn_status rn_report_create(const rn_machine *machine, rn_report **out);
/* `times` has each step's, or is NULL for a plan that was not run. Each plan moves the clock on. */
rn_status rn_report_add_plan(rn_report *report, const rn_plan *plan, const rn_step_time *times);
/* For a later step of a loop: its time goes to the ops that are listed, and it adds no events. */
rn_status rn_report_repeat_plan(rn_report *report, const rn_plan *plan, const rn_step_time *times);
rn_status rn_report_visit(rn_report *report, const rn_action *action, bool *out_is_first);
/* Lists an op that the host carries out between segments. */
rn_status rn_report_add_action(rn_report *report, const rn_node *node);
/* Adds measured time to an op that is listed. */
void rn_report_add_seconds(rn_report *report, const rn_node *node, double seconds);
/* Lists the ops of the branches and the bodies that the run did not enter. */
rn_status rn_report_add_unreached(rn_report *report, const rn_program *program);
rn_status rn_report_add_copy(rn_report *report, const char *tensor, int from, int to, size_t bytes,
                             double seconds);
/* Notes what each device holds now. */
void rn_report_finish(rn_report *report, const rn_machine *machine);

#endif
