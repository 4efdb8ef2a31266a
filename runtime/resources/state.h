/* A session's mutable state: its variables, and the position of each random op in its stream. */
#ifndef RN_RUNTIME_RESOURCES_STATE_H
#define RN_RUNTIME_RESOURCES_STATE_H

#include "base/platform/thread.h"
#include "graph/snapshot.h"
#include "runtime/resources/device_set.h"

/* The device that a node is placed on, and why. */
typedef struct rn_placement {
    int device;
    const char *reason;
    const char *obstacle;  /* why it fell back from a better device, or NULL */
    rn_log_level severity; /* the level at which that is logged */
} rn_placement;

/* Variables are double-buffered. A run writes the new value to `spare`, and the two are swapped
 * only if the whole run succeeds, so a failed run changes nothing. One that is only ever updated in
 * part needs no spare: see compiler/passes/in_place.c. */
typedef struct rn_variable {
    rn_placement place; /* has no reason until it is first needed; set under the compile lock */
    rn_allocation current, spare;
    bool initialized;
    bool awaits_gpu;  /* cost placement keeps it on the CPU only until a GPU is worth starting */
    bool keeps_spare; /* some run has replaced its whole value, and may do so again */
    bool has_updater; /* some op of the graph updates it */
} rn_variable;

static inline void rn_variable_commit(rn_variable *variable) {
    rn_allocation old = variable->current;
    variable->current = variable->spare;
    variable->spare = old;
    variable->initialized = true;
}

typedef struct rn_state {
    struct rn_node_state {
        rn_variable *variable;
        atomic_uint_least64_t drawn;
    } * nodes;
    rn_variable *variables;
    size_t variable_count;
    atomic_uint_least64_t seed;
    const char *position;     /* the last that was restored; under the compile lock */
    rn_collective collective; /* zeroed unless it trains together with other ranks */

    rn_mutex mutex;
    rn_condition changed;
    int readers, waiting_writers;
    bool writing;
} rn_state;

void rn_state_init(rn_state *state);
/* Makes room for the graph's variables, which get their values when they are first needed. */
rn_status rn_state_fill(rn_state *state, const rn_snapshot *graph, rn_seed seed);
void rn_state_release(rn_state *state);

static inline rn_variable *rn_state_variable(const rn_state *state, const rn_node *node) {
    return state->nodes[node->id].variable;
}

/* A readers-writer lock for the variables' values. A run that updates any is a writer. */
void rn_state_lock(rn_state *state, bool to_write);
/* The same, but it stops waiting, and fails, when the run's token says so. */
rn_status rn_state_lock_for_run(rn_state *state, bool to_write,
                                const rn_cancellation *cancellation);
void rn_state_unlock(rn_state *state);

/* What one run of a random op takes from its stream. */
typedef struct rn_draw {
    rn_seed seed; /* the op's own, if it has one */
    uint64_t count;
} rn_draw;

/* Writes the Philox key and the offset at which every stream starts. */
void rn_state_start_stream(const rn_state *state, const rn_node *node, const rn_draw *draw,
                           uint64_t *out);
/* The same for the op's next numbers, which are used up if `advance` is set. */
void rn_state_draw(rn_state *state, const rn_node *node, const rn_draw *draw, bool advance,
                   uint64_t *out);

#endif
