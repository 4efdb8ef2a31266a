/* The inside of a session. */
#ifndef RN_RUNTIME_SESSION_H
#define RN_RUNTIME_SESSION_H

#include "runtime/executor/cache.h"

struct rn_session {
    rn_resources resources;
    rn_cache cache;
    rn_context_pool contexts;
};

/* Begins a public call. End it with rn_context_leave. */
static inline rn_status rn_session_enter(rn_session *session, rn_context **out) {
    return rn_context_enter(&session->contexts, session->resources.devices, out);
}

#endif
