/* The vector loops of depthwise convolution, for bytes. They multiply in f32, with vectors along
 * the channels; integer/depthwise.c says why. */
#ifndef RN_DEVICES_CPU_SIMD_BYTE_DEPTHWISE_H
#define RN_DEVICES_CPU_SIMD_BYTE_DEPTHWISE_H

#include "devices/cpu/simd/vector.h"

RN_CPU_INLINE vf load_byte_pixel(const uint8_t *p, bool is_signed) {
    return vf_from_int(is_signed ? vf_load_i8(p) : vf_load_u8(p));
}

/* A 3x3 window that slides along a row, with its weights and one column of the input. */
typedef struct sliding_window {
    vf weights[3][3], column[3];
    const uint8_t *const *rows[3];
    int64_t channel;
    bool is_signed;
} sliding_window;

RN_CPU_INLINE void slide_to(sliding_window *w, int64_t x) {
    EACH_OF(3, i) w->column[i] = load_byte_pixel(w->rows[i][x] + w->channel, w->is_signed);
}

/* Adds the input's column as column j of a window. */
RN_CPU_INLINE vf add_column(const sliding_window *w, int j, vf sum) {
    EACH_OF(3, i) sum = vf_fma(w->column[i], w->weights[i][j], sum);
    return sum;
}

/* Each input column is loaded once. It ends one window, and goes into the others that hold it. */
RN_CPU_INLINE void slide_window(const rn_cpu_byte_depthwise_row run, int stride, bool is_signed) {
    for (int64_t c = 0; c < run.channels; c += LANES) {
        sliding_window w = {.channel = run.channel + c, .is_signed = is_signed};
        EACH_OF(3, i) {
            w.rows[i] = run.input + i * run.span;
            EACH_OF(3, j) w.weights[i][j] = vf_load(run.filter + (3 * i + j) * run.pitch + c);
        }
        vf start = vf_load(run.starts + c);
        slide_to(&w, 0);
        vf begun = add_column(&w, 0, start), nearly_done = begun;
        if (stride == 1) {
            slide_to(&w, 1);
            nearly_done = add_column(&w, 1, begun);
            begun = add_column(&w, 0, start);
        }
        for (int64_t p = 0; p < run.pixels; p++) {
            if (stride == 2) {
                slide_to(&w, 2 * p + 1);
                nearly_done = add_column(&w, 1, begun);
            }
            slide_to(&w, stride * p + 2);
            vf_store(run.out + p * run.pitch + c, add_column(&w, 2, nearly_done));
            if (stride == 1)
                nearly_done = add_column(&w, 1, begun);
            begun = add_column(&w, 0, start);
        }
    }
}

RN_CPU_INLINE void add_byte_windows(const rn_cpu_byte_depthwise_row *run, int64_t pixel, int64_t c,
                                    bool is_signed) {
    vf sums[RN_CPU_DEPTHWISE_PIXELS];
    EACH_OF(RN_CPU_DEPTHWISE_PIXELS, p) sums[p] = vf_load(run->starts + c);
    for (int64_t i = 0; i < run->rows; i++)
        for (int64_t j = 0; j < run->columns; j++) {
            vf weight = vf_load(run->filter + (i * run->columns + j) * run->pitch + c);
            const uint8_t *const *tap =
                run->input + i * run->span + pixel * run->stride + j * run->dilation;
            EACH_OF(RN_CPU_DEPTHWISE_PIXELS, p) {
                vf x = load_byte_pixel(tap[p * run->stride] + run->channel + c, is_signed);
                sums[p] = vf_fma(x, weight, sums[p]);
            }
        }
    EACH_OF(RN_CPU_DEPTHWISE_PIXELS, p) vf_store(run->out + (pixel + p) * run->pitch + c, sums[p]);
}

RN_CPU_INLINE void convolve_bytes(const rn_cpu_byte_depthwise_row *run, bool is_signed) {
#ifdef ONLY_GENERAL_LOOPS
    const bool slides = false;
#else
    bool slides = run->rows == 3 && run->columns == 3 && run->dilation == 1;
#endif
    if (slides && run->stride == 1)
        slide_window(*run, 1, is_signed);
    else if (slides && run->stride == 2)
        slide_window(*run, 2, is_signed);
    else
        for (int64_t pixel = 0; pixel < run->pixels; pixel += RN_CPU_DEPTHWISE_PIXELS)
            for (int64_t c = 0; c < run->channels; c += LANES)
                add_byte_windows(run, pixel, c, is_signed);
}

static void byte_depthwise(const rn_cpu_byte_depthwise_row *run) {
    if (run->is_signed)
        convolve_bytes(run, true);
    else
        convolve_bytes(run, false);
}

#endif
