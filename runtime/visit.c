/* A public call's time inside a session. */
#include "runtime/visit.h"

#include "base/platform/fork.h"

enum { ABANDONED = 0 }; /* in place of a generation */

bool rn_session_is_abandoned(rn_session *session) {
    unsigned now = rn_fork_generation(), seen = atomic_load(&session->generation);
    if (seen == now || seen == ABANDONED)
        return seen == ABANDONED;
    unsigned verdict = now;
    for (const rn_lane *lane = atomic_load(&session->lanes); lane; lane = lane->next)
        if (atomic_load(&lane->taken))
            verdict = ABANDONED;
    /* The first verdict stands, as a later one may have seen a lane that the child itself took. */
    atomic_compare_exchange_strong(&session->generation, &seen, verdict);
    return atomic_load(&session->generation) == ABANDONED;
}

static bool try_lane(rn_lane *lane) {
    return !atomic_load_explicit(&lane->taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(&lane->taken, true, memory_order_acquire);
}

static rn_lane *take_lane(rn_session *session) {
    const void *caller = rn_error_message(); /* an address of this thread's own */
    rn_lane *first = atomic_load_explicit(&session->lanes, memory_order_acquire);
    for (rn_lane *lane = first; lane; lane = lane->next)
        if (atomic_load_explicit(&lane->last_caller, memory_order_relaxed) == caller &&
            try_lane(lane))
            return lane;
    for (rn_lane *lane = first; lane; lane = lane->next) {
        if (!try_lane(lane))
            continue;
        atomic_store_explicit(&lane->last_caller, caller, memory_order_relaxed);
        return lane;
    }
    rn_lane *lane = rn_zalloc(sizeof *lane);
    if (!lane)
        return NULL;
    atomic_init(&lane->taken, true);
    atomic_init(&lane->last_caller, caller);
    lane->context.devices = session->resources.devices;
    do
        lane->next = first;
    while (!atomic_compare_exchange_weak(&session->lanes, &first, lane));
    return lane;
}

rn_status rn_visit_begin(rn_session *session, rn_visit *out) {
    out->lane = NULL;
    if (rn_session_is_abandoned(session))
        return rn_fail(RN_UNAVAILABLE, "another thread was using this session when the process "
                                       "forked, so the child must create a session of its own");
    out->lane = take_lane(session);
    if (!out->lane)
        return rn_out_of_memory();
    atomic_store_explicit(&out->lane->context.is_cancelled, false, memory_order_relaxed);
    rn_float_mode_enter(&out->host_mode);
    return RN_OK;
}

rn_status rn_visit_end(rn_visit *visit, rn_status status) {
    if (!visit->lane)
        return status;
    atomic_store_explicit(&visit->lane->taken, false, memory_order_release);
    return rn_float_mode_leave(&visit->host_mode, status);
}
