/* Indirect convolution: tables of offsets let a GEMM read each window where it lies, with no im2col
 * buffer. The output is cut into boxes. Only the input under one box is ever copied (staged), and
 * only when it needs padding. A tap is one position in the filter's window. */
#ifndef RN_DEVICES_CPU_CONV_WINDOWS_H
#define RN_DEVICES_CPU_CONV_WINDOWS_H

#include "devices/cpu/cpu.h"

/* A box is output pixels that are adjacent in memory: whole images, whole rows, or part of
 * a row. */
typedef struct rn_cpu_box {
    int64_t image, images, row, rows, column, columns;
    int64_t pixel, pixels; /* the first of them in the whole output, and how many */
} rn_cpu_box;

/* The windows over the kernel's input 0. Element k of the window of a box's pixel i is at
 * window_offsets[i] + tap_offsets[k] from the box's input. For a later group of channels, add the
 * group's first channel. */
typedef struct rn_cpu_windows {
    /* The geometry that is cut into boxes. With fused pooling, one pixel here stands for the four
     * windows under a maximum, which are consecutive in window_offsets. */
    rn_image_desc image;
    int64_t *window_offsets, *tap_offsets;
    int64_t boxes, boxes_down, boxes_across;
    rn_cpu_box largest;
    size_t size;    /* of an element */
    int64_t copies; /* of each input channel: a depthwise convolution reads one for each output */
    /* The layout that the offsets refer to: that of the input, or of a staged copy in the
     * workspace. */
    bool staged;
    int64_t pixel_stride, row_stride, image_stride;
    size_t buffer, buffer_bytes;
} rn_cpu_windows;

/* Along one axis, the part of a box's input that is not padding: where it starts in the image,
 * where it goes in the staged copy, and its length. */
typedef struct rn_cpu_unpadded_range {
    int64_t from, to, count;
} rn_cpu_unpadded_range;

/* Records what a thread has staged in its workspace. It starts zeroed. */
typedef struct rn_cpu_staging {
    bool used;
    int64_t pixel; /* the first of the box */
    rn_cpu_unpadded_range rows, columns;
} rn_cpu_staging;

/* How many input pixels the windows of so many adjacent outputs span, along one axis. */
static inline int64_t rn_cpu_window_span(const rn_window *w, int64_t outputs) {
    return (outputs - 1) * w->stride + (w->size - 1) * w->dilation + 1;
}

static inline bool rn_cpu_is_pointwise(const rn_window *w) {
    return w->size == 1 && w->stride == 1 && w->pad_before == 0 && w->output == w->input;
}

/* Whether the convolution runs on the depthwise loops, whose vectors lie along the channels. */
static inline bool rn_cpu_is_depthwise(const rn_kernel_desc *desc) {
    const rn_image_desc *d = &desc->image;
    return d->groups > 1 && d->channels == d->groups && desc->operands[0].dtype == RN_F32;
}

/* A window's elements come in runs of this many that are adjacent in memory. */
static inline int64_t rn_cpu_windows_run_length(const rn_image_desc *d) {
    bool whole_rows = d->groups == 1 && d->columns.dilation == 1;
    return d->channels / d->groups * (whole_rows ? d->columns.size : 1);
}

/* Fills in the pointers of an rn_cpu_pixel_table with `rows` by `span` pixels of an f32 image. They
 * start at the window of output pixel (row, column). The rows are a dilation apart, and the columns
 * adjacent. */
void rn_cpu_list_pixels(const float **table, const rn_image_desc *d, const float *image,
                        const float *zeros, int64_t row, int64_t column, int64_t rows,
                        int64_t span);
/* The same for elements of any size. */
void rn_cpu_list_pixels_of(const void **table, const rn_image_desc *d, const void *image,
                           size_t size, const void *zeros, int64_t row, int64_t column,
                           int64_t rows, int64_t span);

/* The `takes` of a method that uses these windows. */
bool rn_cpu_windows_accept(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants);
/* Cuts the output into boxes of at most `pixels` windows, and reserves workspace for staging. */
rn_status rn_cpu_windows_prepare(rn_cpu_kernel *kernel, int64_t pixels, rn_cpu_windows *out);
rn_cpu_box rn_cpu_windows_box(const rn_cpu_windows *windows, int64_t index);
/* Returns the box's input, after staging it if it needs that. */
const void *rn_cpu_windows_input(const rn_cpu_windows *windows, const rn_cpu_call *call,
                                 const rn_cpu_box *box, rn_cpu_staging *staging);

#endif
