/* Clips a pool's windows to the image. */
#ifndef RN_DEVICES_CPU_CONV_CLIPPING_H
#define RN_DEVICES_CPU_CONV_CLIPPING_H

#include "devices/cpu/cpu.h"

/* Along one axis, the part of a window that lies inside the image: its first pixel, and
 * how many. */
typedef struct rn_cpu_clipped_window {
    int64_t first, count;
} rn_cpu_clipped_window;

static inline rn_cpu_clipped_window rn_cpu_clip_window(const rn_window *w, int64_t output) {
    int64_t start = output * w->stride - w->pad_before;
    if (start >= 0 && start + (w->size - 1) * w->dilation < w->input)
        return (rn_cpu_clipped_window){start, w->size};
    int64_t skipped = start < 0 ? rn_cpu_divide_up(-start, w->dilation) : 0;
    int64_t end = RN_MIN(w->size, rn_cpu_divide_up(w->input - start, w->dilation));
    return (rn_cpu_clipped_window){start + skipped * w->dilation, end - skipped};
}

#endif
