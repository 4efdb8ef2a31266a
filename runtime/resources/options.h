/* A session's options. */
#ifndef RN_RUNTIME_RESOURCES_OPTIONS_H
#define RN_RUNTIME_RESOURCES_OPTIONS_H

#include "devices/backend.h"

typedef struct rn_seed {
    bool given;
    uint64_t value;
} rn_seed;

#define RN_PLACEMENT_NAMES "gpu-first|cost"
typedef enum rn_placement_policy { RN_PLACE_GPU_FIRST, RN_PLACE_BY_COST } rn_placement_policy;

struct rn_options {
    rn_device_config devices;
    bool log_device_placement, soft_placement, defer_gpu_start, optimize, constant_folding;
    int placement; /* rn_placement_policy */
    rn_seed seed;
    uint32_t set_explicitly; /* a bit for each row of the table */
};

/* A copy of `options`, which may be NULL, with the environment filling in what was not set. */
rn_status rn_options_resolve(const rn_options *options, rn_options **out);

#endif
