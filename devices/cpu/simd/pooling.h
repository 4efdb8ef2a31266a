/* The vector loops of max and average pooling and of their gradients. Vectors lie along the
 * channels. */
#ifndef RN_DEVICES_CPU_SIMD_POOLING_H
#define RN_DEVICES_CPU_SIMD_POOLING_H

#include "devices/cpu/simd/vector.h"

enum { POOL_PIXELS = 4 };

#define EACH_PIXEL(p) RN_CPU_UNROLL for (int p = 0; p < pixels; p++)

/* Pools one vector of channels of a few pixels. An average sums each row of its window separately,
 * which keeps a large window accurate. */
RN_CPU_INLINE void pool_pixels(const rn_cpu_pooling_row *run, float *out, const float *x,
                               int pixels, int lanes, bool average) {
    vf results[POOL_PIXELS], sums[POOL_PIXELS];
    EACH_PIXEL(p) results[p] = vf_set(average ? 0 : -INFINITY);
    for (int64_t i = 0; i < run->rows; i++) {
        EACH_PIXEL(p) sums[p] = vf_set(0);
        for (int64_t j = 0; j < run->columns; j++) {
            const float *pixel = x + i * run->row_stride + j * run->column_stride;
            EACH_PIXEL(p) {
                RN_PREFETCH(pixel + p * run->pixel_stride + run->prefetch_offset);
                vf value = vf_load_some(pixel + p * run->pixel_stride, lanes);
                if (average)
                    sums[p] = vf_add(sums[p], value);
                else
                    results[p] = vf_maximum(value, results[p]);
            }
        }
        if (average)
            EACH_PIXEL(p) results[p] = vf_add(results[p], sums[p]);
    }
    vf window_size = vf_set((float)(run->rows * run->columns));
    EACH_PIXEL(p) {
        vf_store_some(out + p * run->channels, lanes,
                      average ? vf_div(results[p], window_size) : results[p]);
    }
}

RN_CPU_INLINE void pool_run(rn_cpu_pooling_row run, float *out, const float *x, bool average) {
    int64_t p = 0;
    for (; p + POOL_PIXELS <= run.pixels; p += POOL_PIXELS)
        EACH_VECTOR(c, lanes, run.channels,
                    pool_pixels(&run, out + p * run.channels + c, x + p * run.pixel_stride + c,
                                POOL_PIXELS, lanes, average));
    for (; p < run.pixels; p++)
        EACH_VECTOR(c, lanes, run.channels,
                    pool_pixels(&run, out + p * run.channels + c, x + p * run.pixel_stride + c, 1,
                                lanes, average));
}

/* The 2x2 maximum is unrolled, since loops over its window would cost more than the work. */
static void pool_2x2(rn_cpu_pooling_row run, float *out, const float *x) {
    for (int64_t p = 0; p < run.pixels; p++, out += run.channels)
        EACH_VECTOR(c, lanes, run.channels, {
            const float *top = x + p * run.pixel_stride + c, *bottom = top + run.row_stride;
            vf first =
                vf_maximum(vf_load_some(top + run.column_stride, lanes), vf_load_some(top, lanes));
            vf second = vf_maximum(vf_load_some(bottom + run.column_stride, lanes),
                                   vf_load_some(bottom, lanes));
            vf_store_some(out + c, lanes, vf_maximum(second, first));
        });
}

static bool is_2x2_maximum(const rn_cpu_pooling_row *run) {
    return !run->average && run->rows == 2 && run->columns == 2;
}

static void pool(const rn_cpu_pooling_row *run, float *out, const float *x) {
    if (is_2x2_maximum(run))
        pool_2x2(*run, out, x);
    else if (run->average)
        pool_run(*run, out, x, true);
    else
        pool_run(*run, out, x, false);
}

#define EACH_IN_WINDOW(at)                                              \
    for (int64_t i = 0; i < run->rows; i++)                             \
        for (int64_t j = 0, at = i * run->row_stride; j < run->columns; \
             j++, at += run->column_stride)

RN_CPU_INLINE void add_gradient(const rn_cpu_pooling_row *run, float *dx, int lanes, vf term) {
    vf_store_some(dx, lanes, vf_add(run->is_partition ? vf_set(0) : vf_load_some(dx, lanes), term));
}

/* Returns dy in the lanes where `value` is the maximum, or is NaN, and zero elsewhere. It clears
 * those lanes of dy, so that only the first of equal maxima gets the gradient. */
RN_CPU_INLINE vf take_if_maximum(vf *dy, vf value, vf maximum) {
    vf none = vf_set(0), for_number = vf_select(vf_is_nan(maximum), none, *dy);
    vf taken =
        vf_select(vf_is_nan(value), *dy, vf_select(vf_less(value, maximum), none, for_number));
    *dy = vf_xor(*dy, taken);
    return taken;
}

/* Each of the next three handles one vector of channels of one window. */
RN_CPU_INLINE void max_gradient(const rn_cpu_pooling_row *run, float *dx, vf dy, const float *x,
                                int lanes) {
    vf maximum = vf_set(-INFINITY);
    EACH_IN_WINDOW(at) {
        RN_PREFETCH(x + at + run->prefetch_offset);
        maximum = vf_maximum(vf_load_some(x + at, lanes), maximum);
    }
    EACH_IN_WINDOW(at) {
        add_gradient(run, dx + at, lanes,
                     take_if_maximum(&dy, vf_load_some(x + at, lanes), maximum));
    }
}

RN_CPU_INLINE void max_2x2_gradient(const rn_cpu_pooling_row *run, float *dx, vf dy, const float *x,
                                    int lanes) {
    const int64_t at[] = {0, run->column_stride, run->row_stride,
                          run->row_stride + run->column_stride};
    vf values[4];
    EACH_OF(4, i) values[i] = vf_load_some(x + at[i], lanes);
    vf maximum = vf_maximum(vf_maximum(values[0], values[1]), vf_maximum(values[2], values[3]));
    EACH_OF(4, i) add_gradient(run, dx + at[i], lanes, take_if_maximum(&dy, values[i], maximum));
}

RN_CPU_INLINE void average_gradient(const rn_cpu_pooling_row *run, float *dx, vf dy, int lanes) {
    vf each = vf_div(dy, vf_set((float)(run->rows * run->columns)));
    EACH_IN_WINDOW(at) add_gradient(run, dx + at, lanes, each);
}

static void pool_grad(const rn_cpu_pooling_row *row, float *dx, const float *dy, const float *x) {
    const rn_cpu_pooling_row run = *row;
    for (int64_t p = 0, at = 0; p < run.pixels; p++, at += run.pixel_stride, dy += run.channels)
        EACH_VECTOR(c, lanes, run.channels, {
            vf gradient = vf_load_some(dy + c, lanes);
            if (is_2x2_maximum(&run))
                max_2x2_gradient(&run, dx + at + c, gradient, x + at + c, lanes);
            else if (run.average)
                average_gradient(&run, dx + at + c, gradient, lanes);
            else
                max_gradient(&run, dx + at + c, gradient, x + at + c, lanes);
        });
}

#endif
