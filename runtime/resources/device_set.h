/* A session's devices, and the options that they were opened with. The set is refcounted, since a
 * tensor on a GPU may outlive its session. */
#ifndef RN_RUNTIME_RESOURCES_DEVICE_SET_H
#define RN_RUNTIME_RESOURCES_DEVICE_SET_H

#include "base/platform/thread.h"
#include "devices/model.h"
#include "graph/device_spec.h"
#include "runtime/resources/allocation.h"
#include "runtime/resources/options.h"

/* The runtime knows a device by its index in `items`. */
enum { RN_NO_DEVICE = -1, RN_CPU = 0, RN_FIRST_GPU = 1, RN_MAX_DEVICES = 1 + RN_MAX_GPUS };

typedef struct rn_device_set {
    rn_options *options;
    rn_backend *gpus, *cpu;
    rn_device *items[RN_MAX_DEVICES];
    rn_speeds speeds[RN_MAX_DEVICES];
    int count;
    /* A context for copies between tensors, outside any run. It is kept, because pinning its
     * staging memory costs more than such a copy does. */
    struct rn_context *copier;
    rn_mutex copier_lock;
    atomic_int refcount;
} rn_device_set;

rn_status rn_device_set_open(const rn_options *options, rn_device_set **out);
rn_device_set *rn_device_set_retain(rn_device_set *devices);
void rn_device_set_release(rn_device_set *devices);

static inline bool rn_device_set_is_simulated(const rn_device_set *devices) {
    return devices->options->devices.sim_gpus.count > 0;
}

/* Whether they only count memory, and do no work; see devices/meta.h. */
static inline bool rn_device_set_is_meta(const rn_device_set *devices) {
    return devices->items[RN_CPU]->real != NULL;
}

/* Without a GPU there is no choice to make, whatever the option says. */
static inline bool rn_device_set_places_by_cost(const rn_device_set *devices) {
    return devices->options->placement == RN_PLACE_BY_COST && devices->gpus->device_count > 0;
}

/* The device that a tensor's `gpu` field stands for. */
rn_status rn_device_set_find_gpu(const rn_device_set *devices, int gpu, int *out_device);
/* The first device from `first` on that the spec allows, or RN_NO_DEVICE. */
int rn_device_set_match(const rn_device_set *devices, const rn_device_spec *spec, int first);
/* Adds a clause that says why the spec allows no device. */
void rn_device_set_explain_absence(const rn_device_set *devices, const rn_device_spec *spec,
                                   rn_text *text);
/* "/device:CPU:0, /device:GPU:0" */
rn_label rn_device_set_label(const rn_device_set *devices);

#endif
