/* What all the runs of one session share: its graph, devices, variables and constants. */
#ifndef RN_RUNTIME_RESOURCES_RESOURCES_H
#define RN_RUNTIME_RESOURCES_RESOURCES_H

#include "runtime/resources/constant_pool.h"
#include "runtime/resources/state.h"

typedef struct rn_resources {
    rn_snapshot graph;
    rn_device_set *devices;
    rn_state state;
    /* For cost placement: the nanoseconds that each GPU would have saved; see start_up.h. */
    atomic_uint_least64_t forgone[RN_MAX_DEVICES];
    atomic_uint_least64_t variables_forgo; /* in each run, while any awaits the first GPU; or 0 */

    /* The compile lock guards the rest, and the session's cache. Take it after the state's lock. */
    rn_mutex lock;
    rn_constant_pool constants;
    rn_map texts; /* the reasons for placements, interned; see placement.h */
    rn_arena text_arena;
    int compilations;    /* so far, which numbers the files of the option `dump` */
    bool has_overflowed; /* something has been kept off a GPU because that was full */
    /* For cost placement: what updating every variable takes on the CPU and on the first GPU. */
    double update_seconds[RN_FIRST_GPU + 1];
} rn_resources;

/* Takes zeroed resources. Release them even after a failure. */
rn_status rn_resources_init(rn_resources *resources, const rn_graph *graph,
                            const rn_options *options);
void rn_resources_release(rn_resources *resources);

/* Puts "model.rnl:3:9: computing 'y'" before the message. RN_OK and a NULL node change nothing. */
rn_status rn_blame_node(rn_status status, const rn_node *node);

#endif
