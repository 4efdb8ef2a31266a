/* What resample.c asks of its inner loop. */
#ifndef RN_DEVICES_CPU_MOVEMENT_RESAMPLE_H
#define RN_DEVICES_CPU_MOVEMENT_RESAMPLE_H

#include <stdint.h>

enum { RN_CPU_MOST_TAPS = 64 }; /* as many as the op `resize` ever offers */

/* Each of the cells is a sum of `count` weighted runs of x, which are added in order:
 *
 *   out[cell * width + j] = sum over tap of weights[at] * x[sources[at] * step + j]
 *
 * where `at` is tap * stride + cell, and j is below the width. */
typedef struct rn_cpu_taps {
    const int64_t *sources;
    const void *weights;
    int64_t count, stride, cells, step, width;
} rn_cpu_taps;

#endif
