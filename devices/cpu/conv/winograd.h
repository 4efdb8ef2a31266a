/* The kernel of Winograd's method, which winograd_plan.c prepares and winograd.c runs. */
#ifndef RN_DEVICES_CPU_CONV_WINOGRAD_H
#define RN_DEVICES_CPU_CONV_WINOGRAD_H

#include "devices/cpu/conv/conv.h"

typedef struct rn_cpu_winograd_kernel {
    rn_cpu_kernel base; /* its inner kernel is the direct convolution */
    rn_cpu_epilogue epilogue;
    int64_t tiles_down, tiles_across, tiles, block_tiles;
    int64_t width, panels, depth, pieces; /* a piece of the filter is `depth` by `width` */
    bool keeps_filter;
    const float *zeros;
    const int64_t *row_offsets, *depth_offsets;
    size_t input_points, filter_points, sums, sizes, table; /* in the workspace */
    /* The guard's bounds are found once for a constant filter, and otherwise in each launch. */
    float *constant_bounds;
    size_t shared_bounds;
    bool is_sparse;
} rn_cpu_winograd_kernel;

/* The distance between points is an odd number of cache lines, so that they fall in different sets
 * of the cache. */
static inline int64_t rn_cpu_winograd_stride(int64_t rows, int64_t stride) {
    const int64_t line = RN_CPU_CACHE_LINE / sizeof(float);
    return (rn_cpu_divide_up(rows * stride, line) | 1) * line;
}

/* Fills in the guard's spreads and then its limits. Returns whether the filter is too sparse for
 * this method. */
bool rn_cpu_winograd_find_bounds(const rn_cpu_call *call, float *bounds);
rn_cpu_task rn_cpu_winograd_task;
rn_status rn_cpu_winograd_launch(const rn_kernel *base, rn_stream *stream, void *const *operands,
                                 void *scratch);

#endif
