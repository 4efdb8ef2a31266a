/* The transforms of Winograd's F(2x2, 3x3), for f32. Each is a 1-D transform, applied along the
 * rows and along the columns. In one dimension, inputs d0..d3 and taps g0..g2 give two outputs:
 *
 *     input:    d0 - d2    d1 + d2               d2 - d1               d1 - d3
 *     filter:   g0         (g0 + g1 + g2) / 2    (g0 - g1 + g2) / 2    g2
 *     product:  m0         m1                    m2                    m3
 *
 *     output:   y0 = m0 + m1 + m2,  y1 = m1 - m2 - m3 */
#ifndef RN_DEVICES_CPU_SIMD_WINOGRAD_H
#define RN_DEVICES_CPU_SIMD_WINOGRAD_H

#include "devices/cpu/simd/winograd_guard.h"

typedef struct quad {
    vf at[4];
} quad;

RN_CPU_INLINE quad input_1d(vf a, vf b, vf c, vf d) {
    return (quad){{vf_sub(a, c), vf_add(b, c), vf_sub(c, b), vf_sub(b, d)}};
}

RN_CPU_INLINE quad filter_1d(vf a, vf b, vf c) {
    vf ends = vf_mul(vf_add(a, c), vf_set(0.5F));
    return (quad){{a, vf_fma(b, vf_set(0.5F), ends), vf_fma(b, vf_set(-0.5F), ends), c}};
}

/* The first output never touches the fourth input, nor the second output the first. So an output
 * depends only on its own window, even in its rounding. */
RN_CPU_INLINE vf output_1d(int64_t output, vf a, vf b, vf c, vf d) {
    return output ? vf_sub(vf_sub(b, c), d) : vf_add(vf_add(b, c), a);
}

/* Stores a row of points, and returns where the next row goes. */
RN_CPU_INLINE float *store_points(float *to, int64_t stride, quad points) {
    EACH_OF(4, j) vf_store(to + j * stride, points.at[j]);
    return to + 4 * stride;
}

RN_CPU_INLINE void input_tile(float *to, int64_t stride, const float *const *table, int64_t span,
                              int64_t channel, int lanes) {
    quad rows[4];
    EACH_OF(4, i) {
        vf x[4];
        EACH_OF(4, j) x[j] = vf_load_some(table[i * span + j] + channel, lanes);
        rows[i] = input_1d(x[0], x[1], x[2], x[3]);
    }
    quad columns[4];
    EACH_OF(4, j) {
        columns[j] = input_1d(rows[0].at[j], rows[1].at[j], rows[2].at[j], rows[3].at[j]);
    }
    EACH_OF(4, i) {
        quad row = {{columns[0].at[i], columns[1].at[i], columns[2].at[i], columns[3].at[i]}};
        to = store_points(to, stride, row);
    }
}

static void winograd_input(rn_cpu_winograd_points to, const rn_cpu_pixel_table *from, int64_t tiles,
                           int64_t first, int64_t count) {
    const rn_cpu_pixel_table input = *from;
    for (int64_t t = 0; t < tiles; t++)
        EACH_VECTOR(c, lanes, count,
                    input_tile(to.data + t * to.stride + c, to.point_stride, input.pixels + 2 * t,
                               input.span, first + c, lanes));
}

RN_CPU_INLINE void transform_taps(float *to, int64_t stride, const float *taps, int64_t tap_stride,
                                  int lanes) {
    quad columns[3];
    EACH_OF(3, j) {
        vf x[3];
        EACH_OF(3, i) x[i] = vf_load_or(taps + (3 * i + j) * tap_stride, lanes, vf_set(0));
        columns[j] = filter_1d(x[0], x[1], x[2]);
    }
    EACH_OF(4, i) {
        to = store_points(to, stride,
                          filter_1d(columns[0].at[i], columns[1].at[i], columns[2].at[i]));
    }
}

static void winograd_filter(rn_cpu_winograd_points to, rn_cpu_winograd_points from, int64_t rows,
                            int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        EACH_VECTOR(j, lanes, columns,
                    transform_taps(to.data + i * to.stride + j, to.point_stride,
                                   from.data + i * from.stride + j, from.point_stride, lanes));
}

RN_CPU_INLINE void store_pixel(const rn_cpu_winograd_output *run, vf sum, int64_t at,
                               int64_t channel, int lanes) {
    const float *bias = run->bias_clamp.bias, *residual = run->bias_clamp.residual;
    if (bias)
        sum = vf_add(sum, vf_load_some(bias + channel, lanes));
    if (residual)
        sum = vf_add(sum, vf_load_some(residual + at, lanes));
    vf_store_some(run->out + at, lanes, vf_clamp(sum, run->bias_clamp.low, run->bias_clamp.high));
}

/* Transforms and stores one tile. Returns the total of its four sums, which the caller checks for
 * infinities and NaN. */
RN_CPU_INLINE vf output_tile(const rn_cpu_winograd_output *run, const float *points, int64_t stride,
                             int64_t pixel, int64_t channel, int lanes) {
    vf halves[2][4];
    EACH_OF(4, i) {
        vf x[4];
        EACH_OF(4, j) x[j] = vf_load(points + j * stride);
        EACH_OF(2, j) halves[j][i] = output_1d(j, x[0], x[1], x[2], x[3]);
        points += i < 3 ? 4 * stride : 0;
    }
    vf sums[2][2];
    EACH_OF(2, i) EACH_OF(2, j) {
        sums[i][j] = output_1d(i, halves[j][0], halves[j][1], halves[j][2], halves[j][3]);
    }
    vf total = vf_add(vf_add(sums[0][0], sums[0][1]), vf_add(sums[1][0], sums[1][1]));
    guard_tile(run, sums, pixel, channel, lanes);
    if (run->pooled) {
        vf maximum = vf_max(vf_max(sums[0][0], sums[0][1]), vf_max(sums[1][0], sums[1][1]));
        store_pixel(run, maximum, pixel / 2 * run->pixel_stride + channel, channel, lanes);
        return total;
    }
    EACH_OF(2, i) EACH_OF(2, j) {
        int64_t at = i * run->row_stride + (pixel + j) * run->pixel_stride + channel;
        if (i < run->rows && pixel + j < run->pixels)
            store_pixel(run, sums[i][j], at, channel, lanes);
    }
    return total;
}

static bool winograd_output(const rn_cpu_winograd_output *to, rn_cpu_winograd_points from) {
    const rn_cpu_winograd_output run = *to;
    /* 0 * total is NaN unless the total is finite, so this stays zero while every tile is. Adding
     * up the totals would not do: whether that overflowed would depend on how the threads cut the
     * row. */
    vf zeros = vf_set(0);
    for (int64_t pixel = 0; pixel < run.pixels; pixel += 2)
        EACH_VECTOR(c, lanes, run.channels, {
            const float *points = from.data + pixel / 2 * from.stride + c;
            vf total = output_tile(&run, points, from.point_stride, pixel, c, lanes);
            zeros = vf_fma(total, vf_set(0), zeros);
        });
    return vmask_all(vf_less(zeros, vf_set(1)));
}

#endif
