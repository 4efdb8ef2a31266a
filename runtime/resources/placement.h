/* The rule of placement, for ops and variables alike, and the words that explain it. All of this is
 * under the compile lock. */
#ifndef RN_RUNTIME_RESOURCES_PLACEMENT_H
#define RN_RUNTIME_RESOURCES_PLACEMENT_H

#include "runtime/resources/resources.h"

/* Something to place. */
typedef struct rn_placement_request {
    const rn_node *node;
    const rn_device_spec *spec; /* what is asked for */
    const rn_node *leader;      /* if that is because it follows this node */
    bool updates_leader;
    /* Tries a GPU: RN_OK, or RN_UNSUPPORTED or RN_OUT_OF_MEMORY with a message that says why not.
     */
    rn_status (*try_gpu)(void *context, int device);
    void *context;
} rn_placement_request;

/* The first device that the spec allows and that can do the work, GPUs before the CPU. If there is
 * none, it falls back, or fails when placement is strict. */
rn_status rn_placement_decide(rn_resources *resources, const rn_placement_request *candidate,
                              rn_placement *out);
/* Logs the decision's obstacle, if it has one that the session has not logged yet. */
void rn_placement_log_obstacle(rn_resources *resources, const rn_node *node,
                               const rn_placement *decision);

/* Whether it rules out any device of a session. */
bool rn_spec_pins(const rn_device_spec *spec);
/* The spec that allows only this device. */
rn_device_spec rn_spec_of_device(const rn_device_set *devices, int device);

/* Decides where a variable lives, if that is still open, and takes its memory there. */
rn_status rn_place_variable(rn_resources *resources, const rn_node *node, bool will_be_updated);

#endif
