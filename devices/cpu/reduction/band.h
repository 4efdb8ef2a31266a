/* Bands: the items of the kernels that walk along one axis of [outer, length, inner]. A band is a
 * run of adjacent columns of one [length, inner] matrix. */
#ifndef RN_DEVICES_CPU_REDUCTION_BAND_H
#define RN_DEVICES_CPU_REDUCTION_BAND_H

#include "devices/cpu/cpu.h"

typedef struct rn_cpu_band {
    int64_t start; /* the position of its first element */
    int64_t columns;
} rn_cpu_band;

static inline int64_t rn_cpu_count_bands(const rn_axis_desc *axis, int64_t width) {
    return axis->outer * rn_cpu_divide_up(axis->inner, width);
}

static inline rn_cpu_band rn_cpu_find_band(const rn_axis_desc *axis, int64_t width, int64_t index) {
    if (axis->inner <= width)
        return (rn_cpu_band){index * axis->length * axis->inner, axis->inner};
    int64_t across = rn_cpu_divide_up(axis->inner, width), column = index % across * width;
    return (rn_cpu_band){index / across * axis->length * axis->inner + column,
                         RN_MIN(axis->inner - column, width)};
}

#endif
