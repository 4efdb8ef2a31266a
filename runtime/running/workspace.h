/* What one run in flight needs of each device: a stream and an arena. */
#ifndef RN_RUNTIME_RUNNING_WORKSPACE_H
#define RN_RUNTIME_RUNNING_WORKSPACE_H

#include "runtime/machine.h"

/* Ready for use when zeroed but for `machine`. */
typedef struct rn_workspace {
    rn_machine *machine;
    rn_stream *streams[RN_MAX_DEVICES];
    rn_block arenas[RN_MAX_DEVICES];
    atomic_bool is_cancelled; /* set by any thread, and cleared as a run begins */
} rn_workspace;

/* Makes sure of the device's stream, and of an arena of at least `bytes`. */
rn_status rn_workspace_reserve(rn_workspace *workspace, int device, size_t bytes);
/* Starts a copy within a device or between one and the host, on a stream that exists. */
rn_status rn_workspace_start_copy(rn_workspace *workspace, int to_device, void *to, int from_device,
                                  const void *from, size_t bytes);
/* The same, creating the stream if need be, and waiting for it. */
rn_status rn_workspace_copy(rn_workspace *workspace, int to_device, void *to, int from_device,
                            const void *from, size_t bytes);
/* After a failure: lets every stream finish, keeping the error message. */
void rn_workspace_drain(rn_workspace *workspace);
void rn_workspace_release(rn_workspace *workspace);

/* The device whose stream carries a copy. */
static inline int rn_copying_device(int to_device, int from_device) {
    return to_device == RN_CPU ? from_device : to_device;
}

#endif
