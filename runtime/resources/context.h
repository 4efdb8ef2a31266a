/* What one run in flight needs of each device: a stream and an arena. */
#ifndef RN_RUNTIME_RESOURCES_CONTEXT_H
#define RN_RUNTIME_RESOURCES_CONTEXT_H

#include "runtime/resources/device_set.h"

/* Ready for use when zeroed but for `machine`. */
typedef struct rn_context {
    rn_device_set *devices;
    rn_stream *streams[RN_MAX_DEVICES];
    rn_allocation arenas[RN_MAX_DEVICES];
    atomic_bool is_cancelled; /* set by any thread, and cleared as a run begins */
} rn_context;

/* Makes sure of the device's stream, and of an arena of at least `bytes`. */
rn_status rn_context_reserve(rn_context *context, int device, size_t bytes);
/* Starts a copy within a device or between one and the host, on a stream that exists. */
rn_status rn_context_start_copy(rn_context *context, int to_device, void *to, int from_device,
                                const void *from, size_t bytes);
/* The same, creating the stream if need be, and waiting for it. */
rn_status rn_context_copy(rn_context *context, int to_device, void *to, int from_device,
                          const void *from, size_t bytes);
/* After a failure: lets every stream finish, keeping the error message. */
void rn_context_drain(rn_context *context);
void rn_context_release(rn_context *context);

/* The device whose stream carries a copy. */
static inline int rn_copying_device(int to_device, int from_device) {
    return to_device == RN_CPU ? from_device : to_device;
}

#endif
