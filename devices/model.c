/* The speeds of devices, and their fixed costs. Whatever is not worked out from a card's figures
 * was measured on one machine: an H100 SXM with driver 580 and CUDA 13.0, beside a 16-core Xeon. */
#include "devices/model.h"

#include <math.h>

#include "devices/cuda/routes/route.h"

rn_speeds rn_cpu_speeds(int threads) {
    /* Threads share the memory bus, so four have about twice the bandwidth of one. */
    double flops = 100e9 * threads;
    return (rn_speeds){.flops = {flops / 2, flops, flops, flops},
                       .bandwidth = 10e9 * sqrt(threads),
                       .kernel_latency = 0.15e-6,
                       .processors = threads};
}

/* Each row holds from its compute capability up to the next. The operations are those of one
 * multiprocessor in a cycle: on its lanes, and on its tensor cores for f16 with sums in f32. The
 * bus is the widest PCI Express of its day. */
static const struct generation {
    uint16_t capability, f64, f32, f16, bus_gbs, cache_mib;
} generations[] = {
    {0, 8, 256, 256, 16, 2},    {60, 64, 128, 128, 16, 4}, {61, 8, 256, 256, 16, 2},
    {70, 64, 128, 1024, 16, 6}, {75, 4, 128, 1024, 16, 4}, {80, 64, 128, 2048, 32, 40},
    {86, 4, 256, 512, 32, 4},   {89, 4, 256, 512, 32, 32}, {90, 128, 256, 4096, 64, 50},
    {110, 4, 256, 512, 64, 32},
};

static double known_or(double figure, double guess) {
    return figure > 0 ? figure : guess;
}

/* A real GPU tells only these figures. */
static rn_card card_of(const rn_device *gpu) {
    if (gpu->card)
        return *gpu->card;
    return (rn_card){.multiprocessors = known_or(gpu->info.processors, 1),
                     .clock_mhz = known_or(gpu->info.clock_mhz, 1500),
                     .memory_gbs = known_or(gpu->info.bandwidth / 1e9, 300),
                     .bus_gbs = gpu->info.bus_bandwidth / 1e9};
}

/* The shares of the peaks that the H100 attained: 51 of 67 TFLOP/s in f32, and much the same share
 * on its tensor cores; 3.0 of 3.35 TB/s in memory; 53 of 64 GB/s on the bus. */
#define ARITHMETIC_SHARE 0.77
#define MEMORY_SHARE 0.9
#define BUS_SHARE 0.83

static void set_rates(rn_speeds *s, const rn_card *card, const struct generation *usual) {
    double cycles = card->multiprocessors * card->clock_mhz * 1e6;
    double f16 = known_or(card->f16_tflops * 1e12, cycles * usual->f16);
    s->flops[RN_UNIT_F64] = known_or(card->f64_tflops * 1e12, cycles * usual->f64);
    s->flops[RN_UNIT_F32] = known_or(card->f32_tflops * 1e12, cycles * usual->f32);
    s->flops[RN_UNIT_TF32] = known_or(card->tf32_tflops * 1e12, f16 / 2);
    s->flops[RN_UNIT_F16] = f16;
    for (int unit = 0; unit < RN_UNITS; unit++)
        s->flops[unit] *= ARITHMETIC_SHARE;
    s->bandwidth = MEMORY_SHARE * card->memory_gbs * 1e9;
    s->cache_bytes = known_or(card->cache_mib, usual->cache_mib) * (1 << 20);
    s->bus = BUS_SHARE * known_or(card->bus_gbs, usual->bus_gbs) * 1e9;
    /* With the H100's bus, this gives the 13.3 GB/s of a copy from ordinary memory. */
    s->staging = known_or(card->staging_gbs, 17.8) * 1e9;
}

rn_speeds rn_gpu_speeds(const rn_device *gpu, const rn_device_config *config) {
    enum { HOPPER = 90 }; /* the first to let a replayed kernel begin before the last has ended */
    const rn_card card = card_of(gpu);
    const rn_cuda_card routing = rn_cuda_card_of(gpu, config);
    const struct generation *usual = &generations[RN_COUNT(generations) - 1];
    while (usual->capability > routing.capability)
        usual--;
    bool overlaps = config->gpu_replay && routing.capability >= HOPPER;
    rn_speeds speeds = {.kernel_latency = overlaps ? 0.9e-6 : 1.3e-6,
                        .copy_latency = 4e-6,
                        .launch = 3.5e-6,
                        .replay = config->gpu_replay ? 5e-6 : 0,
                        .wait = 4e-6,
                        .start_up = rn_model_start(~0U, 1),
                        .processors = routing.processors,
                        .capability = routing.capability,
                        .clock_ratio = 1980 / card.clock_mhz,
                        .tf32 = routing.tf32,
                        .is_plain = routing.is_plain};
    set_rates(&speeds, &card, usual);
    return speeds;
}

double rn_model_traffic(const rn_speeds *speeds, double bytes) {
    return speeds->kernel_latency + bytes / speeds->bandwidth;
}

/* The bus reaches only pinned memory, so the host copies the bytes as well. */
rn_cost rn_model_copy(const rn_speeds *gpu, uint64_t bytes) {
    double seconds = (double)bytes / gpu->bus + (double)bytes / gpu->staging;
    return (rn_cost){.busy = gpu->copy_latency + seconds, .launch = gpu->launch};
}

/* cuDNN and NVRTC were measured only together, at 0.4 s. */
double rn_model_start(unsigned libraries, int gpus) {
    double seconds = gpus ? 0.2 + 0.1 * gpus : 0;
    seconds += libraries & RN_LIBRARY_CUBLAS ? 0.2 : 0;
    seconds += libraries & RN_LIBRARY_CUDNN ? 0.2 : 0;
    seconds += libraries & RN_LIBRARY_NVRTC ? 0.2 : 0;
    return seconds;
}
