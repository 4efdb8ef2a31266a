/* An execution context: what one call in flight has to itself, so that calls can run side by side.
 * That is a stream and an arena on each device. TensorRT has the same thing under the same name.
 *
 * A session keeps a lock-free pool of contexts, as many as there have ever been calls at once. */
#ifndef RN_RUNTIME_RESOURCES_CONTEXT_H
#define RN_RUNTIME_RESOURCES_CONTEXT_H

#include "base/platform/float_mode.h"
#include "runtime/resources/device_set.h"

/* Ready for use when zeroed but for `devices`. */
typedef struct rn_context {
    /* Other threads read only these two, so the padding keeps the rest in its own thread's cache.
     */
    struct rn_context *next; /* never changes once the context is in the pool */
    _Atomic(const void *) last_thread;
    char padding[2 * RN_ALIGNMENT];

    atomic_bool is_taken;
    rn_cancellation cancellation; /* cleared as a call begins */
    rn_float_mode caller_mode;
    rn_device_set *devices;
    struct rn_context *real; /* if those are meta devices, where constants are computed */
    rn_stream *streams[RN_MAX_DEVICES];
    rn_allocation arenas[RN_MAX_DEVICES];
    /* The executor keeps its last run here, so that repeating it needs no lookup in the cache. */
    struct rn_run *last_run;
} rn_context;

/* ---- context_pool.c ---- */

typedef struct rn_context_pool {
    _Atomic(rn_context *) first;
    atomic_uint generation; /* the process, counted in forks, in which it is known to be sound */
} rn_context_pool;

void rn_context_pool_init(rn_context_pool *pool);
/* Whether this is the child of a fork that caught another thread inside a call. That thread's locks
 * and half-written data are then beyond repair. */
bool rn_context_pool_is_abandoned(rn_context_pool *pool);
/* Begins a public call: takes a context, and sets the default floating-point mode. */
rn_status rn_context_enter(rn_context_pool *pool, rn_device_set *devices, rn_context **out);
/* Ends the call, and passes `status` on. */
rn_status rn_context_leave(rn_context *context, rn_status status);

/* ---- context.c ---- */

/* Makes sure of the device's stream, and of an arena of at least `bytes`. */
rn_status rn_context_reserve(rn_context *context, int device, uint64_t bytes);
/* Starts a copy within a device, or between one and the host, on a stream that exists. */
rn_status rn_context_start_copy(rn_context *context, int to_device, void *to, int from_device,
                                const void *from, size_t bytes);
/* The same, creating the stream if need be, and waiting for it. */
rn_status rn_context_copy(rn_context *context, int to_device, void *to, int from_device,
                          const void *from, size_t bytes);
/* After a failure: lets every stream finish, keeping the error message. */
void rn_context_drain(rn_context *context);
/* Takes NULL. */
void rn_context_free(rn_context *context);

static inline rn_context *rn_context_real(rn_context *context) {
    return context->real ? context->real : context;
}

/* The device whose stream carries a copy. */
static inline int rn_copying_device(int to_device, int from_device) {
    return to_device == RN_CPU ? from_device : to_device;
}

#endif
