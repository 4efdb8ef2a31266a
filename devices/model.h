/* A model of how long work takes on a device: a roofline with latencies, calibrated on an H100. It
 * serves simulated GPUs, cost placement and the timelines of runs that are only planned.
 * docs/placement.md has the figures, and how well they predict. */
#ifndef RN_DEVICES_MODEL_H
#define RN_DEVICES_MODEL_H

#include "devices/backend.h"

/* The units that do a product's arithmetic. The last two are tensor cores. */
typedef enum rn_math_unit {
    RN_UNIT_F64,
    RN_UNIT_F32,
    RN_UNIT_TF32,
    RN_UNIT_F16,
    RN_UNITS
} rn_math_unit;

/* Rates are those that large work attains, by the second, and times are in seconds. */
typedef struct rn_speeds {
    double flops[RN_UNITS];
    double bandwidth, cache_bytes;
    double bus, staging; /* from pinned memory to the GPU; from ordinary memory to pinned */
    double kernel_latency, copy_latency;
    /* What the host spends on queueing one step, or all the steps of a replay; and on learning of
     * the end. `replay` is 0 where there is none. */
    double launch, replay, wait;
    double start_up; /* with all of its libraries, before the first run */

    int processors;      /* threads, or multiprocessors */
    int capability;      /* 0 for the CPU */
    double clock_ratio;  /* how much longer a cycle is than on the H100 */
    bool tf32, is_plain; /* as in rn_cuda_card, to choose the routes that it would */
} rn_speeds;

rn_speeds rn_cpu_speeds(int threads);
rn_speeds rn_gpu_speeds(const rn_device *gpu, const rn_device_config *config);

/* What a kernel or a copy costs. */
typedef struct rn_cost {
    double busy;        /* the device's time */
    double launch;      /* the host's, to queue it by itself */
    unsigned libraries; /* the rn_library_bits of what it needs */
    uint32_t code;      /* tells apart the kernels that have to be compiled; or 0 */
} rn_cost;

/* model_kernels.c */
rn_cost rn_model_kernel(const rn_speeds *speeds, const rn_kernel_desc *desc);

/* A kernel that only moves that many bytes, read and written together. */
double rn_model_traffic(const rn_speeds *speeds, double bytes);
/* A copy between a GPU and ordinary host memory. */
rn_cost rn_model_copy(const rn_speeds *gpu, uint64_t bytes);
/* What the host pays for a step among many, which is nothing if they are replayed. */
static inline double rn_launch_in_steady_run(const rn_speeds *speeds, rn_cost cost) {
    return speeds->replay > 0 ? 0 : cost.launch;
}

/* The time to start those rn_library_bits, and `gpus` contexts. */
double rn_model_start(unsigned libraries, int gpus);
/* On an H100's host, NVRTC took 0.07 to 0.4 s for a kernel; this is the geometric mean. */
#define RN_COMPILE_SECONDS 0.17

#endif
