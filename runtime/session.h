/* The inside of a session. */
#ifndef RN_RUNTIME_SESSION_H
#define RN_RUNTIME_SESSION_H

#include "runtime/executor/cache.h"

/* What one caller at a time runs with. It remembers its last program, so that a steady run takes no
 * lock. */
typedef struct rn_lane {
    /* Other callers read only these two, so the rest stays in its own caller's cache. */
    struct rn_lane *next; /* never changes once the lane is in the list */
    _Atomic(const void *) last_caller;
    char apart[2 * RN_ALIGNMENT];

    atomic_bool taken;
    rn_context context;
    rn_run *run;
} rn_lane;

struct rn_session {
    rn_resources resources;
    rn_cache cache;
    _Atomic(rn_lane *) lanes; /* as many as there have ever been calls at once */
    atomic_uint generation;   /* of the process that it is known to be sound in; see visit.c */
};

#endif
