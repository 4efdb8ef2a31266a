/* The vector loops of depthwise convolution, for f32. Vectors lie along the channels, and the sums
 * of a few adjacent output pixels stay in registers. */
#ifndef RN_DEVICES_CPU_SIMD_DEPTHWISE_H
#define RN_DEVICES_CPU_SIMD_DEPTHWISE_H

#include "devices/cpu/simd/vector.h"

enum { WIDEST_COMMON_WINDOW = 7 };

#define EACH_OUTPUT(p) EACH_OF(RN_CPU_DEPTHWISE_PIXELS, p)

/* Applies the fused bias and clamp, and stores the first `count` pixels from element `at` on. */
RN_CPU_INLINE void store_depthwise(const rn_cpu_depthwise_row *run, vf *sums, int64_t count,
                                   int64_t at, int64_t channel, int lanes) {
    const float *bias = run->bias_clamp.bias, *residual = run->bias_clamp.residual;
    int64_t step = run->input.channels;
    if (bias)
        EACH_OUTPUT(p) sums[p] = vf_add(sums[p], vf_load_some(bias + channel, lanes));
    EACH_OUTPUT(p) {
        if (p == count)
            break;
        if (residual)
            sums[p] = vf_add(sums[p], vf_load_some(residual + at + p * step, lanes));
        vf_store_some(run->out + at + p * step, lanes,
                      vf_clamp(sums[p], run->bias_clamp.low, run->bias_clamp.high));
    }
}

RN_CPU_INLINE void add_any_window(const rn_cpu_depthwise_row *run, vf *sums,
                                  const float *const *table, int64_t channel, int lanes) {
    const float *filter = run->filter + channel;
    for (int64_t i = 0; i < run->rows; i++)
        for (int64_t j = 0; j < run->columns; j++) {
            vf weight = vf_load_some(filter + (i * run->columns + j) * run->input.channels, lanes);
            const float *const *input_pixel = table + i * run->input.span + j * run->dilation;
            EACH_OUTPUT(p) {
                sums[p] = vf_fma(vf_load_some(input_pixel[p * run->stride] + channel, lanes),
                                 weight, sums[p]);
            }
        }
}

/* Adds row i of a window that has `size` adjacent columns. The windows of the output pixels
 * overlap, so each input pixel is loaded once for all of them. */
RN_CPU_INLINE void add_window_row(const rn_cpu_depthwise_row *run, vf *sums,
                                  const float *const *table, int64_t channel, int64_t i, int size,
                                  int stride) {
    vf weights[WIDEST_COMMON_WINDOW];
    EACH_OF(size, j) {
        weights[j] = vf_load(run->filter + (size * i + j) * run->input.channels + channel);
    }
    EACH_OF((RN_CPU_DEPTHWISE_PIXELS - 1) * stride + size, x) {
        vf input_pixel = vf_load(table[i * run->input.span + x] + channel);
        EACH_OUTPUT(p) {
            int64_t j = x - p * stride;
            if (j >= 0 && j < size)
                sums[p] = vf_fma(input_pixel, weights[j], sums[p]);
        }
    }
}

RN_CPU_INLINE void add_common_window(const rn_cpu_depthwise_row *run, vf *sums,
                                     const float *const *table, int64_t channel, int size,
                                     int stride) {
    if (size == 3)
        EACH_OF(3, i) add_window_row(run, sums, table, channel, i, size, stride);
    else
        for (int64_t i = 0; i < run->rows; i++)
            add_window_row(run, sums, table, channel, i, size, stride);
}

/* Computes channels [first, end). Constant `size` and `stride` specialise it for a common window
 * and whole vectors, and zeros give the general loop. */
RN_CPU_INLINE void depthwise_channels(rn_cpu_depthwise_row run, int64_t first, int64_t end,
                                      int size, int stride) {
    for (int64_t pixel = 0; pixel < run.pixels; pixel += RN_CPU_DEPTHWISE_PIXELS) {
        const float *const *table = run.input.pixels + pixel * run.stride;
        int64_t count = run.pixels - pixel, at = pixel * run.input.channels;
        for (int64_t c = first; c < end; c += LANES) {
            int lanes = size ? LANES : (int)RN_MIN(end - c, LANES);
            vf sums[RN_CPU_DEPTHWISE_PIXELS];
            EACH_OUTPUT(p) sums[p] = vf_set(0);
            if (size)
                add_common_window(&run, sums, table, c, size, stride);
            else if (lanes == LANES)
                add_any_window(&run, sums, table, c, LANES);
            else
                add_any_window(&run, sums, table, c, lanes);
            store_depthwise(&run, sums, count, at + c, c, lanes);
        }
    }
}

static void depthwise(const rn_cpu_depthwise_row *run) {
    int64_t size = run->dilation == 1 ? run->columns : 0, stride = run->stride;
    int64_t channels = run->input.channels, done = channels / LANES * LANES;
    if (size == 3 && run->rows == 3 && stride == 1)
        depthwise_channels(*run, 0, done, 3, 1);
    else if (size == 3 && run->rows == 3 && stride == 2)
        depthwise_channels(*run, 0, done, 3, 2);
    else if (size == 5 && stride == 1)
        depthwise_channels(*run, 0, done, 5, 1);
    else if (size == 5 && stride == 2)
        depthwise_channels(*run, 0, done, 5, 2);
    else if (size == 7 && stride == 1)
        depthwise_channels(*run, 0, done, 7, 1);
    else
        done = 0;
    if (done < channels)
        depthwise_channels(*run, done, channels, 0, 0);
}

#endif
