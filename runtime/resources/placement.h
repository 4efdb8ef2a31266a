/* The placement policy for ops and variables, and the reasons that it gives. It follows
 * TensorFlow's, with allow_soft_placement as the option `soft_placement`. Call all of it under the
 * compile lock. */
#ifndef RN_RUNTIME_RESOURCES_PLACEMENT_H
#define RN_RUNTIME_RESOURCES_PLACEMENT_H

#include "runtime/resources/resources.h"

/* An op or a variable that is to be placed. */
typedef struct rn_placement_request {
    const rn_node *node;
    const rn_device_spec *spec; /* what is asked for */
    const rn_node *leader;      /* the node that it is colocated with, or NULL */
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
/* Logs why the node fell back, if it did and the session has not logged that cause yet. */
void rn_placement_log_obstacle(rn_resources *resources, const rn_node *node,
                               const rn_placement *decision);

/* Whether it rules out any device of a session. */
bool rn_spec_pins(const rn_device_spec *spec);
/* The spec that allows only this device. */
rn_device_spec rn_spec_of_device(const rn_device_set *devices, int device);

/* Decides where a variable lives, if that is still open, and takes its memory there. */
rn_status rn_place_variable(rn_resources *resources, const rn_node *node, bool will_be_updated);

#endif
