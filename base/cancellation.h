/* Cooperative cancellation: flags and a deadline that a run looks at between its steps. */
#ifndef RN_BASE_CANCELLATION_H
#define RN_BASE_CANCELLATION_H

#include <stdatomic.h>

#include "base/status.h"

/* What can stop one call. It is ready for use when zeroed. */
typedef struct rn_cancellation {
    atomic_bool is_cancelled;     /* along with all of its session's calls, by any thread */
    const rn_cancel_token *token; /* the caller's, or NULL */
} rn_cancellation;

/* The slow path of the next function. */
rn_status rn_cancellation_status(const rn_cancellation *cancellation);

/* Fails with RN_CANCELLED or RN_DEADLINE_EXCEEDED if the call must stop. */
static inline rn_status rn_check_cancellation(const rn_cancellation *cancellation) {
    bool is_cancelled = atomic_load_explicit(&cancellation->is_cancelled, memory_order_relaxed);
    return is_cancelled || cancellation->token ? rn_cancellation_status(cancellation) : RN_OK;
}

#endif
