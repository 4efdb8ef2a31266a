/* Cuts a convolution's output into boxes, and finds or pads the cells under each. */
#include "devices/cpu/conv/windows.h"

#include <string.h>

#include "devices/cpu/gemm/gemm.h"

/* How many cells `outputs` adjacent windows reach over. */
static int64_t reach(const rn_window *w, int64_t outputs) {
    return (outputs - 1) * w->stride + (w->size - 1) * w->dilation + 1;
}

static rn_cpu_unpadded_range real_cells(const rn_window *w, int64_t output, int64_t outputs) {
    int64_t start = output * w->stride - w->pad_before, from = RN_MAX(start, 0);
    return (rn_cpu_unpadded_range){from, from - start,
                                   RN_MIN(start + reach(w, outputs), w->input) - from};
}

static bool same_place(rn_cpu_unpadded_range a, rn_cpu_unpadded_range b) {
    return a.to == b.to && a.count == b.count;
}

/* The zeros stay from one box to the next, as long as the real cells go in the same place. */
static const void *stage(const rn_cpu_windows *w, const rn_cpu_call *call, const rn_cpu_box *b,
                         rn_cpu_staging *staging) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_image_desc *d = &w->image;
    char *buffer = call->workspace + w->buffer;
    if (staging->used && staging->pixel == b->pixel)
        return buffer;
    rn_cpu_unpadded_range rows = real_cells(&d->rows, b->row, b->rows),
                          cells = real_cells(&d->columns, b->column, b->columns);
    if (!staging->used || !same_place(rows, staging->rows) || !same_place(cells, staging->columns))
        memset(buffer, 0, w->buffer_bytes);
    *staging = (rn_cpu_staging){true, b->pixel, rows, cells};
    int64_t count = cells.count * d->channels;
    for (int64_t i = 0; i < b->images && count > 0; i++)
        for (int64_t y = 0; y < rows.count; y++) {
            int64_t pixel =
                ((b->image + i) * d->rows.input + rows.from + y) * d->columns.input + cells.from;
            int64_t at =
                i * w->image_stride + (rows.to + y) * w->row_stride + cells.to * w->pixel_stride;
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
    return w->pad_before != 0 || reach(w, w->output) > w->input;
}

static void lay_out_cells(rn_cpu_kernel *kernel, rn_cpu_windows *w) {
    const rn_image_desc *d = &w->image;
    bool depthwise = rn_cpu_is_depthwise(kernel->desc);
    int64_t lanes = kernel->isa->f32_gemm.lanes;
    int64_t height = d->rows.input, width = d->columns.input;
    w->copies = depthwise ? d->out_channels / d->channels : 1;
    /* A depthwise microkernel reads whole vectors, so it may run over into the buffer's slack. */
    w->staged = is_padded(&d->rows) || is_padded(&d->columns) || w->copies > 1 ||
                (depthwise && d->channels % lanes);
    if (w->staged) {
        height = reach(&d->rows, w->largest.rows);
        width = reach(&d->columns, w->largest.columns);
    }
    w->pixel_stride = d->channels * w->copies;
    w->row_stride = width * w->pixel_stride;
    w->image_stride = height * w->row_stride;
    if (!w->staged)
        return;
    w->buffer_bytes = (size_t)(w->largest.images * w->image_stride + lanes) * w->size;
    w->buffer = rn_cpu_reserve_workspace(kernel, w->buffer_bytes);
}

/* A smaller box has the first pixels of the largest, so one table serves them all. */
static rn_status list_offsets(rn_cpu_kernel *kernel, rn_cpu_windows *w) {
    const rn_image_desc *d = &kernel->desc->image;
    int64_t channels = d->channels / d->groups, side = kernel->desc->is_pooled ? 2 : 1;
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

/* One window for each two. */
static rn_window paired(const rn_window *w) {
    return (rn_window){w->input, w->output / 2, reach(w, 2), 2 * w->stride, 1, w->pad_before};
}

rn_status rn_cpu_windows_prepare(rn_cpu_kernel *kernel, int64_t pixels, rn_cpu_windows *out) {
    rn_image_desc *d = &out->image;
    *d = kernel->desc->image;
    if (kernel->desc->is_pooled) {
        d->rows = paired(&d->rows);
        d->columns = paired(&d->columns);
        pixels = rn_cpu_divide_up(pixels, 4);
    }
    out->size = rn_dtype_size(kernel->desc->operands[0].dtype);
    out->largest = largest_box(d, pixels);
    out->boxes_down = rn_cpu_divide_up(d->rows.output, out->largest.rows);
    out->boxes_across = rn_cpu_divide_up(d->columns.output, out->largest.columns);
    out->boxes =
        rn_cpu_divide_up(d->batch, out->largest.images) * out->boxes_down * out->boxes_across;
    lay_out_cells(kernel, out);
    return list_offsets(kernel, out);
}

void rn_cpu_list_pixels(const float **cells, const rn_image_desc *d, const float *image,
                        const float *zeros, int64_t row, int64_t column, int64_t rows,
                        int64_t span) {
    int64_t channels = d->channels, width = d->columns.input;
    int64_t x = column * d->columns.stride - d->columns.pad_before;
    int64_t first = RN_MIN(RN_MAX(-x, 0), span), end = RN_MIN(width - x, span);
    for (int64_t i = 0; i < rows; i++, cells += span) {
        int64_t y = row * d->rows.stride - d->rows.pad_before + i * d->rows.dilation, j = 0;
        for (; j < first; j++)
            cells[j] = zeros;
        if (y >= 0 && y < d->rows.input)
            for (; j < end; j++)
                cells[j] = image + (y * width + x + j) * channels;
        for (; j < span; j++)
            cells[j] = zeros;
    }
}

/* Strides or dilations that reach far outside the image would make the padded copy mostly zeros. */
static bool stays_near(const rn_window *w) {
    return RN_MAX(reach(w, w->output), w->stride) <= 4 * (w->input + w->output + w->size) + 128;
}

bool rn_cpu_windows_accept(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return stays_near(&desc->image.rows) && stays_near(&desc->image.columns);
}
