/* When cost placement starts a GPU: the ski-rental rule. Starting takes most of a second, and
 * nobody knows how often a run will be repeated. So work stays where it is until the time that the
 * GPU would have saved adds up to that of starting it. By the model, a session then never loses
 * more than one start to the best choice in hindsight. */
#ifndef RN_RUNTIME_RESOURCES_START_UP_H
#define RN_RUNTIME_RESOURCES_START_UP_H

#include "runtime/resources/resources.h"

/* What a plan gives up by leaving a GPU unstarted. It is all zeros if the plan gives up nothing. */
typedef struct rn_deferral {
    int gpu;
    uint64_t nanoseconds; /* in each run */
} rn_deferral;

/* How many more runs of such a plan it takes before the GPU is worth starting. It is 0 from then
 * on, and for a GPU that has been started. Any thread may ask. */
uint64_t rn_runs_until_start(const rn_resources *resources, rn_deferral deferral);
void rn_note_start(rn_resources *resources, int gpu);

/* Call it before each run that uses variables, with neither lock held. It counts the run, if it is
 * a real one, and moves the variables that await a GPU once that is worth starting. */
rn_status rn_start_for_variables(rn_resources *resources, struct rn_context *context, bool is_real);

/* Counts one run of the plan. */
static inline void rn_note_deferral(rn_resources *resources, rn_deferral deferral) {
    if (deferral.nanoseconds)
        atomic_fetch_add(&resources->forgone[deferral.gpu], deferral.nanoseconds);
}

/* Whether the plan should give way to one that uses the GPU. */
static inline bool rn_is_overdue(const rn_resources *resources, rn_deferral deferral) {
    return deferral.nanoseconds && !rn_runs_until_start(resources, deferral);
}

#endif
