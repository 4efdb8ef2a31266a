/* The vector loops of conv/winograd_guard.c, which explains the bounds that they compute. */
#ifndef RN_DEVICES_CPU_SIMD_WINOGRAD_GUARD_H
#define RN_DEVICES_CPU_SIMD_WINOGRAD_GUARD_H

#include <float.h>

#include "devices/cpu/simd/vector.h"

/* The magnitudes in a column of four pixels, lane by lane: the largest, and the sums of the upper
 * and the lower three. */
typedef struct column_sizes {
    vf peak, upper, lower;
} column_sizes;

RN_CPU_INLINE column_sizes measure_column(const rn_cpu_pixel_table *from, int64_t column) {
    const float *pixels[4];
    vf peak = vf_set(0), sums[4];
    EACH_OF(4, i) {
        pixels[i] = from->pixels[i * from->span + column];
        sums[i] = peak;
    }
    EACH_VECTOR(c, lanes, from->channels, {
        vf x[4];
        EACH_OF(4, i) {
            x[i] = vf_abs(vf_load_or(pixels[i] + c, lanes, vf_set(0)));
            sums[i] = vf_add(sums[i], x[i]);
        }
        peak = vf_max(peak, vf_max(vf_max(x[0], x[1]), vf_max(x[2], x[3])));
    });
    vf middle = vf_add(sums[1], sums[2]);
    return (column_sizes){peak, vf_add(middle, sums[0]), vf_add(middle, sums[3])};
}

RN_CPU_INLINE vf lesser_of_three(vf a, vf b, vf c, vf d) {
    return vf_add(vf_add(b, c), vf_min(a, d));
}

static void winograd_measure_input(rn_cpu_winograd_sizes *sizes, const rn_cpu_pixel_table *from,
                                   int64_t tiles) {
    column_sizes a = measure_column(from, 0), b = measure_column(from, 1);
    for (int64_t t = 0; t < tiles; t++) {
        column_sizes c = measure_column(from, 2 * t + 2), d = measure_column(from, 2 * t + 3);
        vf peak = vf_max(vf_max(a.peak, b.peak), vf_max(c.peak, d.peak));
        vf mass = vf_min(lesser_of_three(a.upper, b.upper, c.upper, d.upper),
                         lesser_of_three(a.lower, b.lower, c.lower, d.lower));
        for (int left = LANES; left > 1; left /= 2) {
            peak = vf_max(vf_zip_low(peak, peak), vf_zip_high(peak, peak));
            mass = vf_add(vf_zip_low(mass, mass), vf_zip_high(mass, mass));
        }
        sizes[t] = (rn_cpu_winograd_sizes){vf_first(peak), vf_first(mass)};
        a = c;
        b = d;
    }
}

static void winograd_measure_filter(float *peaks, float *shortfalls, float fraction,
                                    rn_cpu_winograd_points from, int64_t rows, int64_t columns) {
    const vf zero = vf_set(0);
    EACH_VECTOR(j, lanes, columns, {
        vf peak = zero, shortfall = zero;
        for (int64_t i = 0; i < rows; i++)
            peak = vf_max(peak, vf_abs(vf_load_some(from.data + i * from.stride + j, lanes)));
        vf bar = vf_mul(peak, vf_set(fraction));
        for (int64_t i = 0; i < rows; i++) {
            vf size = vf_abs(vf_load_some(from.data + i * from.stride + j, lanes));
            shortfall = vf_add(shortfall, vf_max(vf_sub(bar, size), zero));
        }
        vf_store_some(peaks + j, lanes, peak);
        vf_store_some(shortfalls + j, lanes, shortfall);
    });
}

/* Whether each lane of `size` is at least that of `enough`. */
RN_CPU_INLINE bool is_enough(vf size, vf enough) {
    return vmask_all(vf_less(vf_sub(enough, size), vf_set(FLT_TRUE_MIN)));
}

RN_CPU_NOINLINE void recheck_tile(const rn_cpu_winograd_output *run, float sums[4][LANES],
                                  int64_t pixel, int64_t channel, int lanes) {
    vf enough = vf_mul(vf_load_or(run->limits + channel, lanes, vf_set(0)),
                       vf_set(run->sizes[pixel / 2].peak));
    for (int64_t i = 0; i < run->rows; i++)
        for (int64_t j = 0; j < RN_MIN(run->pixels - pixel, 2); j++)
            if (!is_enough(vf_abs(vf_load(sums[2 * i + j])), enough))
                run->recheck(run, i, pixel + j, channel, lanes, sums[2 * i + j]);
}

RN_CPU_INLINE void guard_tile(const rn_cpu_winograd_output *run, vf sums[2][2], int64_t pixel,
                              int64_t channel, int lanes) {
    const rn_cpu_winograd_sizes *sizes = &run->sizes[pixel / 2];
    vf spreads = vf_load_or(run->spreads + channel, lanes, vf_set(0));
    if (is_enough(vf_set(sizes->mass), vf_mul(spreads, vf_set(sizes->peak))))
        return;
    float spilled[4][LANES];
    EACH_OF(4, i) vf_store(spilled[i], sums[i / 2][i % 2]);
    recheck_tile(run, spilled, pixel, channel, lanes);
    EACH_OF(4, i) sums[i / 2][i % 2] = vf_load(spilled[i]);
}

#endif
