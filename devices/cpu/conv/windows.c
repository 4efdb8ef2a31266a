/* Indirect convolution's tables: cuts the output into boxes, lists the offsets of the windows and
 * taps, and stages a zero-padded copy of a box's input where it needs one. */
#include "devices/cpu/conv/windows.h"

#include <string.h>

#include "devices/cpu/gemm/gemm.h"

static rn_cpu_unpadded_range unpadded_range(const rn_window *w, int64_t output, int64_t outputs) {
    int64_t start = output * w->stride - w->pad_before, from = RN_MAX(start, 0);
    return (rn_cpu_unpadded_range){from, from - start,
                                   RN_MIN(start + rn_cpu_window_span(w, outputs), w->input) - from};
}

static bool same_staged_range(rn_cpu_unpadded_range a, rn_cpu_unpadded_range b) {
    return a.to == b.to && a.count == b.count;
}

/* Copies the box's input into the middle of a buffer of zeros. The zeros are written again only
 * when the padding differs from the previous box's. */
static const void *stage(const rn_cpu_windows *w, const rn_cpu_call *call, const rn_cpu_box *b,
                         rn_cpu_staging *staging) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_image_desc *d = &w->image;
    char *buffer = call->workspace + w->buffer;
    if (staging->used && staging->pixel == b->pixel)
        return buffer;
    rn_cpu_unpadded_range rows = unpadded_range(&d->rows, b->row, b->rows);
    rn_cpu_unpadded_range columns = unpadded_range(&d->columns, b->column, b->columns);
    if (!staging->used || !same_staged_range(rows, staging->rows) ||
        !same_staged_range(columns, staging->columns))
        memset(buffer, 0, w->buffer_bytes);
    *staging = (rn_cpu_staging){true, b->pixel, rows, columns};
    int64_t count = columns.count * d->channels;
    for (int64_t i = 0; i < b->images && count > 0; i++)
        for (int64_t y = 0; y < rows.count; y++) {
            int64_t pixel =
                ((b->image + i) * d->rows.input + rows.from + y) * d->columns.input + columns.from;
            int64_t at =
                i * w->image_stride + (rows.to + y) * w->row_stride + columns.to * w->pixel_stride;
            void *from = rn_cpu_element(call->operands[0], pixel * d->channels, w->size);
            void *to = rn_cpu_element(buffer, at, w->size);
            if (w->copies == 1)
                memcpy(to, from, (size_t)count * w->size);
            else
                rn_cpu_copy_2d(kernel->isa, w->size, (rn_cpu_strided_2d){to, w->copies, 1},
                               (rn_cpu_strided_2d){from, 1, 0}, count, w->copies);
        }
    return buffer;
}

static int64_t window_start(const rn_cpu_windows *w, const rn_image_desc *d, int64_t image,
                            int64_t row, int64_t column) {
    return image * w->image_stride + row * d->rows.stride * w->row_stride +
           column * d->columns.stride * w->pixel_stride;
}

const void *rn_cpu_windows_input(const rn_cpu_windows *windows, const rn_cpu_call *call,
                                 const rn_cpu_box *box, rn_cpu_staging *staging) {
    if (windows->staged)
        return stage(windows, call, box, staging);
    int64_t start = window_start(windows, &windows->image, box->image, box->row, box->column);
    return rn_cpu_element(call->operands[0], start, windows->size);
}

rn_cpu_box rn_cpu_windows_box(const rn_cpu_windows *windows, int64_t index) {
    const rn_image_desc *image = &windows->image;
    rn_cpu_box b = windows->largest;
    b.image = index / windows->boxes_across / windows->boxes_down * b.images;
    b.row = index / windows->boxes_across % windows->boxes_down * b.rows;
    b.column = index % windows->boxes_across * b.columns;
    b.images = RN_MIN(b.images, image->batch - b.image);
    b.rows = RN_MIN(b.rows, image->rows.output - b.row);
    b.columns = RN_MIN(b.columns, image->columns.output - b.column);
    b.pixel = (b.image * image->rows.output + b.row) * image->columns.output + b.column;
    b.pixels = b.images * b.rows * b.columns;
    return b;
}

static rn_cpu_box largest_box(const rn_image_desc *d, int64_t pixels) {
    int64_t width = d->columns.output, height = d->rows.output;
    rn_cpu_box b = {.images = 1, .rows = 1, .columns = rn_cpu_balanced_size(width, pixels, 1)};
    if (b.columns == width)
        b.rows = rn_cpu_balanced_size(height, pixels / width, 1);
    if (b.columns == width && b.rows == height)
        b.images = rn_cpu_balanced_size(d->batch, pixels / width / height, 1);
    b.pixels = b.images * b.rows * b.columns;
    return b;
}

static bool is_padded(const rn_window *w) {
    return w->pad_before != 0 || rn_cpu_window_span(w, w->output) > w->input;
}

static void lay_out_input(rn_cpu_kernel *kernel, rn_cpu_windows *w) {
    const rn_image_desc *d = &w->image;
    bool depthwise = rn_cpu_is_depthwise(kernel->desc);
    int64_t lanes = kernel->isa->f32_gemm.lanes;
    int64_t height = d->rows.input, width = d->columns.input;
    w->copies = depthwise ? d->out_channels / d->channels : 1;
    /* The depthwise microkernel reads whole vectors. If the channels do not fill them it reads past
     * the last pixel, so it needs a buffer with slack at the end. */
    w->staged = is_padded(&d->rows) || is_padded(&d->columns) || w->copies > 1 ||
                (depthwise && d->channels % lanes);
    if (w->staged) {
        height = rn_cpu_window_span(&d->rows, w->largest.rows);
        width = rn_cpu_window_span(&d->columns, w->largest.columns);
    }
    w->pixel_stride = d->channels * w->copies;
    w->row_stride = width * w->pixel_stride;
    w->image_stride = height * w->row_stride;
    if (!w->staged)
        return;
    w->buffer_bytes = (size_t)(w->largest.images * w->image_stride + lanes) * w->size;
    w->buffer = rn_cpu_reserve_workspace(kernel, w->buffer_bytes);
}

/* A smaller box's pixels are a prefix of the largest one's, so one table serves every box. */
static rn_status list_offsets(rn_cpu_kernel *kernel, rn_cpu_windows *w) {
    const rn_image_desc *d = &kernel->desc->image;
    int64_t channels = d->channels / d->groups, side = kernel->mode.is_pooled ? 2 : 1;
    int64_t *start = w->window_offsets =
        RN_NEW(&kernel->arena, int64_t, w->largest.pixels * side * side);
    int64_t *tap = w->tap_offsets =
        RN_NEW(&kernel->arena, int64_t, d->rows.size * d->columns.size * channels);
    if (!start || !tap)
        return RN_OUT_OF_MEMORY;
    for (int64_t i = 0; i < w->largest.images; i++)
        for (int64_t y = 0; y < w->largest.rows; y++)
            for (int64_t x = 0; x < w->largest.columns; x++)
                for (int64_t j = 0; j < side * side; j++)
                    *start++ = window_start(w, d, i, side * y + j / 2, side * x + j % 2);
    for (int64_t y = 0; y < d->rows.size; y++)
        for (int64_t x = 0; x < d->columns.size; x++)
            for (int64_t c = 0; c < channels; c++)
                *tap++ = y * d->rows.dilation * w->row_stride +
                         x * d->columns.dilation * w->pixel_stride + c;
    return RN_OK;
}

/* Merges each two adjacent windows into one that spans both, for fused 2x2 pooling. */
static rn_window pair_windows(const rn_window *w) {
    return (rn_window){.input = w->input,
                       .output = w->output / 2,
                       .size = rn_cpu_window_span(w, 2),
                       .stride = 2 * w->stride,
                       .dilation = 1,
                       .pad_before = w->pad_before};
}

rn_status rn_cpu_windows_prepare(rn_cpu_kernel *kernel, int64_t pixels, rn_cpu_windows *out) {
    rn_image_desc *d = &out->image;
    *d = kernel->desc->image;
    if (kernel->mode.is_pooled) {
        d->rows = pair_windows(&d->rows);
        d->columns = pair_windows(&d->columns);
        pixels = rn_cpu_divide_up(pixels, 4);
    }
    out->size = rn_dtype_size(kernel->desc->operands[0].dtype);
    out->largest = largest_box(d, pixels);
    out->boxes_down = rn_cpu_divide_up(d->rows.output, out->largest.rows);
    out->boxes_across = rn_cpu_divide_up(d->columns.output, out->largest.columns);
    out->boxes =
        rn_cpu_divide_up(d->batch, out->largest.images) * out->boxes_down * out->boxes_across;
    lay_out_input(kernel, out);
    return list_offsets(kernel, out);
}

void rn_cpu_list_pixels_of(const void **table, const rn_image_desc *d, const void *image,
                           size_t size, const void *zeros, int64_t row, int64_t column,
                           int64_t rows, int64_t span) {
    int64_t channels = d->channels, width = d->columns.input;
    int64_t x = column * d->columns.stride - d->columns.pad_before;
    int64_t first = RN_MIN(RN_MAX(-x, 0), span), end = RN_MIN(width - x, span);
    for (int64_t i = 0; i < rows; i++, table += span) {
        int64_t y = row * d->rows.stride - d->rows.pad_before + i * d->rows.dilation, j = 0;
        for (; j < first; j++)
            table[j] = zeros;
        if (y >= 0 && y < d->rows.input)
            for (; j < end; j++)
                table[j] = rn_cpu_element(image, (y * width + x + j) * channels, size);
        for (; j < span; j++)
            table[j] = zeros;
    }
}

void rn_cpu_list_pixels(const float **table, const rn_image_desc *d, const float *image,
                        const float *zeros, int64_t row, int64_t column, int64_t rows,
                        int64_t span) {
    rn_cpu_list_pixels_of((const void **)table, d, image, sizeof *image, zeros, row, column, rows,
                          span);
}

/* Padding, strides or dilations that reach far outside the image would make the staged copy huge
 * and mostly zeros. Such convolutions are left to the reference kernel. */
static bool stays_near_image(const rn_window *w) {
    enum { MAX_GROWTH = 4, ALWAYS_SMALL = 128 };
    int64_t staged = RN_MAX(rn_cpu_window_span(w, w->output), w->stride);
    return staged <= MAX_GROWTH * (w->input + w->output + w->size) + ALWAYS_SMALL;
}

bool rn_cpu_windows_accept(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return stays_near_image(&desc->image.rows) && stays_near_image(&desc->image.columns);
}
