/* A card: the figures of a GPU from which its speeds are modelled. Simulated GPUs are made from
 * cards, which are built in or read from a file. */
#ifndef RN_DEVICES_CARD_H
#define RN_DEVICES_CARD_H

#include "base/status.h"

/* A count of simulated GPUs asks for the first. */
#define RN_CARD_NAMES "t4|rtx3050|rtx4090|a100|h100"

/* The fields have the names and the units of a file's keys. */
typedef struct rn_card {
    char description[80];
    double capability; /* 8.6 */
    double multiprocessors, clock_mhz, memory_gib, memory_gbs;
    /* Each of the rest may be 0, for what is usual at that compute capability. */
    double bus_gbs, cache_mib;
    double f32_tflops, f64_tflops, tf32_tflops, f16_tflops; /* peak rates */
    double host_threads;                                    /* of the machine that it is in */
    double staging_gbs; /* that host's copying between ordinary and pinned memory */
} rn_card;

/* `index` is a place in RN_CARD_NAMES. */
rn_card rn_built_in_card(int index);
rn_status rn_card_load(const char *path, rn_card *out);

/* As rn_device_info counts it: 86. */
static inline int rn_card_capability(const rn_card *card) {
    return (int)(card->capability * 10 + 0.5);
}

#endif
