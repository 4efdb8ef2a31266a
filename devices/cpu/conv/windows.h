/* The windows of a convolution, read where they lie. Only the cells under one box of output pixels
 * are ever copied, and only to put padding around them. */
#ifndef RN_DEVICES_CPU_CONV_WINDOWS_H
#define RN_DEVICES_CPU_CONV_WINDOWS_H

#include "devices/cpu/cpu.h"

/* Output pixels that follow each other in memory: whole images, whole rows, or part of a row. */
typedef struct rn_cpu_box {
    int64_t image, images, row, rows, column, columns;
    int64_t pixel, pixels; /* the first of them in the whole output, and how many */
} rn_cpu_box;

/* Of the images that are input 0. Element k of the window of a box's pixel i is starts[i] + taps[k]
 * from the box's cells, and for a later group of channels as much further on. */
typedef struct rn_cpu_windows {
    /* What is cut into boxes. With pooling, a pixel here has the four windows of its maximum, which
     * follow each other in `starts`. */
    rn_image_desc image;
    int64_t *window_offsets, *tap_offsets;
    int64_t boxes, boxes_down, boxes_across;
    rn_cpu_box largest;
    size_t size;
    int64_t copies; /* of each input channel: a depthwise convolution reads one for each output */
    /* How the cells are laid out: in the input, or else in the workspace. */
    bool staged;
    int64_t pixel_stride, row_stride, image_stride;
    size_t buffer, buffer_bytes;
} rn_cpu_windows;

/* Along one axis, a box's cells that are not padding: the first, where it goes, and how many. */
typedef struct rn_cpu_unpadded_range {
    int64_t from, to, count;
} rn_cpu_unpadded_range;

/* What a thread's workspace holds. It starts zeroed. */
typedef struct rn_cpu_staging {
    bool used;
    int64_t pixel; /* the first of the box */
    rn_cpu_unpadded_range rows, columns;
} rn_cpu_staging;

/* Whether the convolution runs on the microkernels that go along the channels. */
static inline bool rn_cpu_is_depthwise(const rn_kernel_desc *desc) {
    const rn_image_desc *d = &desc->image;
    return d->groups > 1 && d->channels == d->groups && desc->operands[0].dtype == RN_F32;
}

/* How many elements of a window in turn are adjacent. */
static inline int64_t rn_cpu_windows_run_length(const rn_image_desc *d) {
    bool whole_rows = d->groups == 1 && d->columns.dilation == 1;
    return d->channels / d->groups * (whole_rows ? d->columns.size : 1);
}

/* Fills in an rn_cpu_pixel_table for `rows` by `span` cells of an f32 image, from the first of the
 * window of output pixel (row, column) on. Rows are a dilation apart, and columns adjacent. */
void rn_cpu_list_pixels(const float **cells, const rn_image_desc *d, const float *image,
                        const float *zeros, int64_t row, int64_t column, int64_t rows,
                        int64_t span);

/* As in rn_cpu_method. */
bool rn_cpu_windows_accept(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants);
/* Cuts the output into boxes of at most `pixels` windows, and adds to the kernel's workspace. */
rn_status rn_cpu_windows_prepare(rn_cpu_kernel *kernel, int64_t pixels, rn_cpu_windows *out);
rn_cpu_box rn_cpu_windows_box(const rn_cpu_windows *windows, int64_t index);
/* Where the box's cells are, once they have been padded if need be. */
const void *rn_cpu_windows_input(const rn_cpu_windows *windows, const rn_cpu_call *call,
                                 const rn_cpu_box *box, rn_cpu_staging *staging);

#endif
