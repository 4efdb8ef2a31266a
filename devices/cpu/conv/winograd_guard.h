/* Keeps each result of Winograd's method about as accurate as a plain sum. */
#ifndef RN_DEVICES_CPU_CONV_WINOGRAD_GUARD_H
#define RN_DEVICES_CPU_CONV_WINOGRAD_GUARD_H

#include "devices/cpu/cpu.h"

/* A row of tiles, for one panel of output channels. */
typedef struct rn_cpu_winograd_guard {
    const rn_image_desc *image;
    const float *cells, *zeros;    /* the input image, and a pixel of padding */
    int64_t row, column;           /* of the first output pixel */
    rn_cpu_winograd_points filter; /* the panel's nine taps */
} rn_cpu_winograd_guard;

/* Fills in the `spreads` and `limits` of an rn_cpu_winograd_output from a panel of the filter.
 * Returns about how many of its weights are negligible beside their channel's largest. */
double rn_cpu_winograd_measure(const rn_cpu_isa *isa, float *spreads, float *limits,
                               rn_cpu_winograd_points filter, int64_t rows, int64_t columns);
/* The `recheck` of an rn_cpu_winograd_output whose context is a guard. */
void rn_cpu_winograd_recheck(const rn_cpu_winograd_output *run, int64_t row, int64_t pixel,
                             int64_t channel, int lanes, float *sums);

#endif
