/* The loops of a depthwise convolution, for f32. */
#ifndef RN_DEVICES_CPU_SIMD_DEPTHWISE_H
#define RN_DEVICES_CPU_SIMD_DEPTHWISE_H

#include "devices/cpu/simd/vector.h"

#define EACH_OUTPUT(p) EACH_OF(RN_DEPTHWISE_PIXELS, p)

/* One vector of channels of a few pixels. Where the window is a constant, the compiler loads a cell
 * once for all the pixels that read it. */
RN_INLINE void depthwise_pixels(const rn_depthwise_run *run, int64_t pixel, int64_t channel,
                                int lanes) {
    int64_t channels = run->input.channels;
    const float *const *cells = run->input.cells + pixel * run->stride;
    const float *filter = run->filter + channel;
    vf sums[RN_DEPTHWISE_PIXELS];
    EACH_OUTPUT(p) sums[p] = vf_set(0);
    for (int64_t i = 0; i < run->rows; i++)
        for (int64_t j = 0; j < run->columns; j++) {
            vf weight = vf_load_some(filter + (i * run->columns + j) * channels, lanes);
            const float *const *cell = cells + i * run->input.span + j * run->dilation;
            EACH_OUTPUT(p)
            sums[p] = vf_fma(vf_load_some(cell[p * run->stride] + channel, lanes), weight, sums[p]);
        }
    EACH_OUTPUT(p) {
        if (pixel + p == run->pixels) break;
        int64_t at = (pixel + p) * channels + channel;
        vf_store_some(run->out + at, lanes, vf_finish(&run->finish, sums[p], channel, at, lanes));
    }
}

RN_OUT_OF_LINE void depthwise_some(const rn_depthwise_run *run, int64_t first, int64_t end) {
    for (int64_t pixel = 0; pixel < run->pixels; pixel += RN_DEPTHWISE_PIXELS)
        EACH_VECTOR(c, lanes, end - first, depthwise_pixels(run, pixel, first + c, lanes));
}

RN_INLINE void depthwise_3x3(rn_depthwise_run run, int64_t stride, int64_t end) {
    run.rows = run.columns = 3, run.stride = stride, run.dilation = 1;
    for (int64_t pixel = 0; pixel < run.pixels; pixel += RN_DEPTHWISE_PIXELS)
        for (int64_t c = 0; c < end; c += LANES) depthwise_pixels(&run, pixel, c, LANES);
}

static void depthwise(const rn_depthwise_run *run) {
    bool common = run->rows == 3 && run->columns == 3 && run->dilation == 1 && run->stride <= 2;
    int64_t channels = run->input.channels, done = common ? channels / LANES * LANES : 0;
    if (common && run->stride == 1) depthwise_3x3(*run, 1, done);
    else if (common) depthwise_3x3(*run, 2, done);
    if (done < channels) depthwise_some(run, done, channels);
}

#endif
