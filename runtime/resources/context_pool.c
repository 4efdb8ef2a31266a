/* Handing execution contexts to calls, from a lock-free list that only grows. */
#include "base/platform/fork.h"
#include "runtime/resources/context.h"

enum { ABANDONED = 0 }; /* in place of a generation */

void rn_context_pool_init(rn_context_pool *pool) {
    atomic_init(&pool->first, NULL);
    atomic_init(&pool->generation, rn_fork_generation());
}

bool rn_context_pool_is_abandoned(rn_context_pool *pool) {
    unsigned now = rn_fork_generation();
    unsigned seen = atomic_load(&pool->generation);
    if (seen == now || seen == ABANDONED)
        return seen == ABANDONED;
    unsigned verdict = now;
    for (const rn_context *context = atomic_load(&pool->first); context; context = context->next)
        if (atomic_load(&context->is_taken))
            verdict = ABANDONED;
    /* The first verdict stands, as a later one may have seen a context that the child took. */
    atomic_compare_exchange_strong(&pool->generation, &seen, verdict);
    return atomic_load(&pool->generation) == ABANDONED;
}

static bool try_take(rn_context *context) {
    return !atomic_load_explicit(&context->is_taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(&context->is_taken, true, memory_order_acquire);
}

/* A thread prefers the context that it had last, whose arenas are still in its cache. */
static rn_context *take(rn_context_pool *pool, rn_device_set *devices) {
    const void *thread = rn_error_message(); /* a thread-local address identifies the thread */
    rn_context *first = atomic_load_explicit(&pool->first, memory_order_acquire);
    for (rn_context *context = first; context; context = context->next)
        if (atomic_load_explicit(&context->last_thread, memory_order_relaxed) == thread &&
            try_take(context))
            return context;
    for (rn_context *context = first; context; context = context->next) {
        if (!try_take(context))
            continue;
        atomic_store_explicit(&context->last_thread, thread, memory_order_relaxed);
        return context;
    }
    rn_context *context = rn_zalloc(sizeof *context);
    if (!context)
        return NULL;
    atomic_init(&context->is_taken, true);
    atomic_init(&context->last_thread, thread);
    context->devices = devices;
    do
        context->next = first;
    while (!atomic_compare_exchange_weak(&pool->first, &first, context));
    return context;
}

rn_status rn_context_enter(rn_context_pool *pool, rn_device_set *devices, rn_context **out) {
    if (rn_context_pool_is_abandoned(pool))
        return rn_fail(RN_UNAVAILABLE, "another thread was using this session when the process "
                                       "forked, so the child must create a session of its own");
    rn_context *context = take(pool, devices);
    if (!context)
        return rn_out_of_memory();
    atomic_store_explicit(&context->cancellation.is_cancelled, false, memory_order_relaxed);
    context->cancellation.token = NULL;
    rn_float_mode_enter(&context->caller_mode);
    *out = context;
    return RN_OK;
}

rn_status rn_context_leave(rn_context *context, rn_status status) {
    status = rn_float_mode_leave(&context->caller_mode, status);
    atomic_store_explicit(&context->is_taken, false, memory_order_release);
    return status;
}
