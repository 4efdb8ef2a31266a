/* A copy on the host of a session's state, or of part of it. Saving, restoring and broadcasting all
 * work on one, and it enters or leaves the session atomically. */
#ifndef RN_RUNTIME_STATE_STATE_COPY_H
#define RN_RUNTIME_STATE_STATE_COPY_H

#include "runtime/session.h"

/* It covers the nodes from `first` up to `end`, and the arrays have an entry for each. That is the
 * whole graph, but for the calls on one variable, which must not cost more in a larger one. */
typedef struct rn_state_copy {
    rn_resources *resources;
    rn_cache *cache;
    rn_context *context;
    size_t first, end;
    rn_tensor **values; /* its own; NULL for a node that it says nothing of */
    bool has_streams;
    uint64_t seed, *drawn;
} rn_state_copy;

/* An empty copy, which holds one of the session's contexts until it is released. Release it even
 * after a failure.
 */
rn_status rn_state_copy_init(rn_state_copy *copy, rn_session *session);
void rn_state_copy_release(rn_state_copy *copy);

/* Fills it. Variables that no run has needed yet get their initial values. */
rn_status rn_state_copy_take(rn_state_copy *copy);
/* Gives the session what it holds, which must fit. A failure changes no value. */
rn_status rn_state_copy_apply(const rn_state_copy *copy);

#endif
