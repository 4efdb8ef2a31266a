/* Cancel tokens, and the errors of a call that has been stopped. */
#include "base/cancellation.h"

#include <math.h>

#include "base/memory.h"
#include "base/platform/system.h"

struct rn_cancel_token {
    atomic_bool is_cancelled;
    double deadline; /* on the monotonic clock */
};

rn_status rn_cancel_token_create(double seconds, rn_cancel_token **token) {
    RN_REQUIRE(token);
    *token = NULL;
    if (isnan(seconds))
        return rn_fail(RN_INVALID_ARGUMENT, "'seconds' is NaN; for no deadline, pass INFINITY");
    *token = rn_alloc(sizeof **token);
    if (!*token)
        return rn_out_of_memory();
    atomic_init(&(*token)->is_cancelled, false);
    (*token)->deadline = rn_system_seconds() + seconds;
    return RN_OK;
}

void rn_cancel_token_cancel(rn_cancel_token *token) {
    if (token)
        atomic_store(&token->is_cancelled, true);
}

void rn_cancel_token_free(rn_cancel_token *token) {
    rn_free(token);
}

rn_status rn_cancellation_status(const rn_cancellation *cancellation) {
    const rn_cancel_token *token = cancellation->token;
    if (atomic_load(&cancellation->is_cancelled) || (token && atomic_load(&token->is_cancelled)))
        return rn_fail(RN_CANCELLED, "the run was cancelled");
    /* Reading the clock costs as much as a small kernel, so it is done only for a deadline. */
    if (token && token->deadline < INFINITY && rn_system_seconds() >= token->deadline)
        return rn_fail(RN_DEADLINE_EXCEEDED, "the run passed its deadline");
    return RN_OK;
}
