/* Pooling of f32 images and its gradient, a vector of channels at a time. */
#include <string.h>

#include "devices/cpu/cpu.h"

/* An average sums each side of its window in f32, and a longer one would lose accuracy. */
enum { LONGEST_AVERAGED_SIDE = 1024 };

enum { PREFETCH_ROWS = 2 }; /* of the output */

/* The cells of one window that lie in the image: the first, and how many. */
typedef struct cells {
    int64_t first, count;
} cells;

static cells cells_in_image(const rn_window *w, int64_t output) {
    int64_t start = output * w->stride - w->pad_before;
    if (start >= 0 && start + (w->size - 1) * w->dilation < w->input)
        return (cells){start, w->size};
    int64_t skipped = start < 0 ? rn_cpu_divide_up(-start, w->dilation) : 0;
    int64_t end = RN_MIN(w->size, rn_cpu_divide_up(w->input - start, w->dilation));
    return (cells){start + skipped * w->dilation, end - skipped};
}

/* Works on a run whose first pixel is element `pooled` of the output, and whose first cell is
 * element `cell` of the images. */
typedef void run_visitor(const rn_cpu_call *call, const rn_cpu_pooling_row *run, int64_t pooled,
                         int64_t cell);

static bool covers_once(const rn_window *w) {
    return w->stride == w->size && w->dilation == 1 && w->pad_before >= 0 &&
           w->output * w->size - w->pad_before >= w->input;
}

static bool tiles(const rn_image_desc *d) {
    return covers_once(&d->rows) && covers_once(&d->columns);
}

/* Visits the runs of rows [first, end) of the output, which has at least `limit` rows. */
static void visit_rows(const rn_cpu_call *call, int64_t first, int64_t end, int64_t limit,
                       run_visitor *visit) {
    const rn_image_desc *d = &((const rn_cpu_kernel *)call->kernel)->desc->image;
    const rn_window *w = &d->columns;
    int64_t width = w->input * d->channels, image = first / d->rows.output,
            row = first % d->rows.output;
    int64_t last_whole = (w->input + w->pad_before - (w->size - 1) * w->dilation - 1) / w->stride;
    rn_cpu_pooling_row run = {.channels = d->channels,
                              .pixel_stride = w->stride * d->channels,
                              .row_stride = d->rows.dilation * width,
                              .column_stride = w->dilation * d->channels,
                              .average = d->average,
                              .is_partition = tiles(d)};
    for (int64_t i = first; i < end; i++, row++) {
        if (row == d->rows.output) {
            row = 0;
            image++;
        }
        cells rows = cells_in_image(&d->rows, row);
        run.rows = rows.count;
        /* The processor does not foresee a walk along several short rows at once. */
        run.prefetch_offset =
            i + 2 * PREFETCH_ROWS < limit ? PREFETCH_ROWS * d->rows.stride * width : 0;
        for (int64_t column = 0; column < w->output; column += run.pixels) {
            cells columns = cells_in_image(w, column);
            run.columns = columns.count;
            run.pixels = columns.count == w->size ? RN_MIN(last_whole + 1, w->output) - column : 1;
            visit(call, &run, (i * w->output + column) * d->channels,
                  (image * d->rows.input + rows.first) * width + columns.first * d->channels);
        }
    }
}

static void pool_run(const rn_cpu_call *call, const rn_cpu_pooling_row *run, int64_t pooled,
                     int64_t cell) {
    const rn_cpu_kernel *kernel = call->kernel;
    kernel->isa->pool(run, (float *)call->operands[1] + pooled,
                      (const float *)call->operands[0] + cell);
}

/* An item is a row of the output. */
static rn_fault pool_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    visit_rows(call, first, end, end, pool_run);
    return RN_NO_FAULT;
}

static bool takes_pooling(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    const rn_image_desc *d = &desc->image;
    return desc->operands[0].dtype == RN_F32 &&
           (!d->average || RN_MAX(d->rows.size, d->columns.size) <= LONGEST_AVERAGED_SIDE);
}

static rn_status prepare_pooling(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_image_desc *d = &kernel->desc->image;
    double reads =
        (double)kernel->desc->operands[1].count * (double)d->rows.size * (double)d->columns.size;
    rn_cpu_set_task(kernel, pool_rows, d->batch * d->rows.output, 0.03 * reads);
    return RN_OK;
}

const rn_cpu_method rn_cpu_pooling_method = {"pooling", sizeof(rn_cpu_kernel), takes_pooling,
                                             prepare_pooling};

/* ---- The gradient ---- */

static void send_run_back(const rn_cpu_call *call, const rn_cpu_pooling_row *run, int64_t pooled,
                          int64_t cell) {
    const rn_cpu_kernel *kernel = call->kernel;
    kernel->isa->pool_grad(run, (float *)call->operands[kernel->desc->input_count] + cell,
                           (const float *)call->operands[0] + pooled,
                           run->average ? NULL : (const float *)call->operands[1] + cell);
}

static int64_t extent(const rn_window *w) {
    return (w->size - 1) * w->dilation + 1;
}

/* How many rows of the images are zeroed for the output's rows before row i. */
static int64_t rows_zeroed(const rn_window *w, int64_t i) {
    int64_t row = i % w->output;
    int64_t reached = (row - 1) * w->stride + RN_MAX(extent(w), w->stride) - w->pad_before;
    return i / w->output * w->input + (row ? RN_MIN(RN_MAX(reached, 0), w->input) : 0);
}

/* Rows of the output whose windows overlap must go in order, and so make up one item. */
static int64_t rows_in_item(const rn_window *w) {
    return extent(w) > w->stride ? w->output : 1;
}

static rn_fault send_rows_back(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_window *w = &desc->image.rows;
    size_t row_bytes = (size_t)(desc->image.columns.input * desc->image.channels) * sizeof(float);
    first *= rows_in_item(w);
    end *= rows_in_item(w);
    if (tiles(&desc->image))
        visit_rows(call, first, end, end, send_run_back);
    for (int64_t i = first; i < end && !tiles(&desc->image); i++) {
        int64_t from = rows_zeroed(w, i), to = rows_zeroed(w, i + 1);
        memset(rn_cpu_element(call->operands[desc->input_count], from, row_bytes), 0,
               (size_t)(to - from) * row_bytes);
        visit_rows(call, i, i + 1, end, send_run_back);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_pool_grad(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_image_desc *d = &kernel->desc->image;
    double writes =
        (double)kernel->desc->operands[0].count * (double)d->rows.size * (double)d->columns.size;
    rn_cpu_set_task(kernel, send_rows_back, d->batch * d->rows.output / rows_in_item(&d->rows),
                    0.25 * writes);
    return RN_OK;
}

const rn_cpu_method rn_cpu_pool_grad_method = {"pooling gradient", sizeof(rn_cpu_kernel),
                                               takes_pooling, prepare_pool_grad};
