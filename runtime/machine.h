/* A session's devices and the options they were opened with. Tensors on a GPU share it by counting,
 * so it can outlive the session. */
#ifndef RN_RUNTIME_MACHINE_H
#define RN_RUNTIME_MACHINE_H

#include "base/platform/thread.h"
#include "devices/model.h"
#include "graph/device_spec.h"
#include "runtime/options.h"

/* The runtime knows a device by its place in `devices`. */
enum { RN_NO_DEVICE = -1, RN_CPU = 0, RN_FIRST_GPU = 1, RN_MAX_DEVICES = 1 + RN_MAX_GPUS };

typedef struct rn_machine {
    rn_options *options;
    rn_backend *gpus, *cpu;
    rn_device *devices[RN_MAX_DEVICES];
    rn_speeds speeds[RN_MAX_DEVICES];
    int device_count;
    /* For copies between tensors outside any run; kept, as pinning its memory costs more than they
     * do. */
    struct rn_workspace *copier;
    rn_mutex copier_lock;
    atomic_int references;
} rn_machine;

rn_status rn_machine_open(const rn_options *options, rn_machine **out);
rn_machine *rn_machine_retain(rn_machine *machine);
void rn_machine_release(rn_machine *machine);

static inline bool rn_machine_is_simulated(const rn_machine *machine) {
    return machine->options->devices.sim_gpus.count > 0;
}

/* With no GPU there is nothing to weigh. */
static inline bool rn_machine_places_by_cost(const rn_machine *machine) {
    return machine->options->placement == RN_PLACE_BY_COST && machine->gpus->device_count > 0;
}

/* The device that a tensor's `gpu` field stands for. */
rn_status rn_machine_find_gpu(const rn_machine *machine, int gpu, int *out_device);
/* The first device from `first` on that the spec allows, or RN_NO_DEVICE. */
int rn_machine_match(const rn_machine *machine, const rn_device_spec *spec, int first);
/* Adds why the spec allows none, as a clause. */
void rn_machine_explain_absence(const rn_machine *machine, const rn_device_spec *spec,
                                rn_text *text);
/* "/device:CPU:0, /device:GPU:0" */
rn_label rn_machine_label(const rn_machine *machine);

/* Device memory that only ever grows. Empty when zeroed. */
typedef struct rn_block {
    rn_device *device;
    void *memory;
    size_t bytes;
} rn_block;

/* Keeps no contents, and after a failure no memory. */
rn_status rn_block_reserve(rn_block *block, rn_device *device, size_t bytes);
void rn_block_release(rn_block *block);

#endif
