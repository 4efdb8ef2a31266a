/* Max and average pooling of f32 images, and their gradients. Each output row is cut into runs of
 * equally large windows, which the loops of simd/pooling.h take a vector of channels at a time. */
#include <string.h>

#include "devices/cpu/conv/clipping.h"
#include "devices/cpu/conv/windows.h"

/* An average adds along each side of its window in f32, which a longer side would
 * make inaccurate. */
enum { LONGEST_AVERAGED_SIDE = 1024 };

enum { PREFETCH_ROWS = 2 }; /* of the output */
enum { BYTE_PIECE = 16 };   /* channels: the vector that every processor has */

/* For each element of each window. */
static const double pooling_nanoseconds = 0.03, gradient_nanoseconds = 0.25;

/* Processes one run. `output` and `input` are the positions of its first output and
 * input elements. */
typedef void run_visitor(const rn_cpu_call *call, const rn_cpu_pooling_row *run, int64_t output,
                         int64_t input);

static bool covers_once(const rn_window *w) {
    return w->stride == w->size && w->dilation == 1 && w->pad_before >= 0 &&
           w->output * w->size - w->pad_before >= w->input;
}

static bool is_partition(const rn_image_desc *d) {
    return covers_once(&d->rows) && covers_once(&d->columns);
}

/* Visits the runs of output rows [first, end). Nothing is prefetched for rows from `limit` on. */
static void visit_rows(const rn_cpu_call *call, int64_t first, int64_t end, int64_t limit,
                       run_visitor *visit) {
    const rn_image_desc *d = &((const rn_cpu_kernel *)call->kernel)->desc->image;
    const rn_window *w = &d->columns;
    int64_t width = w->input * d->channels;
    int64_t image = first / d->rows.output, row = first % d->rows.output;
    /* The last output column whose window ends inside the image. */
    int64_t last_whole = (w->input + w->pad_before - (w->size - 1) * w->dilation - 1) / w->stride;
    rn_cpu_pooling_row run = {.channels = d->channels,
                              .pixel_stride = w->stride * d->channels,
                              .row_stride = d->rows.dilation * width,
                              .column_stride = w->dilation * d->channels,
                              .average = d->average,
                              .is_partition = is_partition(d)};
    for (int64_t i = first; i < end; i++, row++) {
        if (row == d->rows.output) {
            row = 0;
            image++;
        }
        rn_cpu_clipped_window rows = rn_cpu_clip_window(&d->rows, row);
        run.rows = rows.count;
        /* The hardware prefetcher does not follow a walk along several short rows at once. */
        run.prefetch_offset =
            i + 2 * PREFETCH_ROWS < limit ? PREFETCH_ROWS * d->rows.stride * width : 0;
        for (int64_t column = 0; column < w->output; column += run.pixels) {
            rn_cpu_clipped_window columns = rn_cpu_clip_window(w, column);
            run.columns = columns.count;
            run.pixels = columns.count == w->size ? RN_MIN(last_whole + 1, w->output) - column : 1;
            visit(call, &run, (i * w->output + column) * d->channels,
                  (image * d->rows.input + rows.first) * width + columns.first * d->channels);
        }
    }
}

static void pool_run(const rn_cpu_call *call, const rn_cpu_pooling_row *run, int64_t output,
                     int64_t input) {
    const rn_cpu_kernel *kernel = call->kernel;
    kernel->isa->pool(run, (float *)call->operands[1] + output,
                      (const float *)call->operands[0] + input);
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
    rn_cpu_set_task(kernel, pool_rows, d->batch * d->rows.output, pooling_nanoseconds * reads);
    return RN_OK;
}

const rn_cpu_method rn_cpu_pooling_method = {"pooling", sizeof(rn_cpu_kernel), takes_pooling,
                                             prepare_pooling};

/* ---- Maxima of bytes ---- */

/* A piece of a constant size is vectorised, and stays in a register. Flipping the sign bit orders
 * signed bytes as unsigned ones. */
RN_CPU_INLINE void pool_piece(const rn_cpu_pooling_row *run, uint8_t *out, const uint8_t *x,
                              uint8_t flip, size_t count) {
    uint8_t most[BYTE_PIECE] = {0};
    for (int64_t i = 0; i < run->rows; i++)
        for (int64_t j = 0; j < run->columns; j++)
            for (size_t c = 0; c < count; c++) {
                uint8_t value = (x + i * run->row_stride + j * run->column_stride)[c] ^ flip;
                most[c] = RN_MAX(most[c], value);
            }
    RN_CPU_INDEPENDENT for (size_t c = 0; c < count; c++) {
        out[c] = most[c] ^ flip;
    }
}

static void pool_byte_run(const rn_cpu_call *call, const rn_cpu_pooling_row *run, int64_t output,
                          int64_t input) {
    uint8_t flip =
        ((const rn_cpu_kernel *)call->kernel)->desc->operands[0].dtype == RN_I8 ? 0x80 : 0;
    for (int64_t pixel = 0; pixel < run->pixels; pixel++) {
        uint8_t *out = (uint8_t *)call->operands[1] + output + pixel * run->channels;
        const uint8_t *x = (const uint8_t *)call->operands[0] + input + pixel * run->pixel_stride;
        int64_t c = 0;
        for (; c + BYTE_PIECE <= run->channels; c += BYTE_PIECE)
            pool_piece(run, out + c, x + c, flip, BYTE_PIECE);
        if (c < run->channels)
            pool_piece(run, out + c, x + c, flip, (size_t)run->channels % BYTE_PIECE);
    }
}

static rn_fault pool_byte_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    visit_rows(call, first, end, end, pool_byte_run);
    return RN_NO_FAULT;
}

static bool takes_bytes(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return rn_dtype_in(desc->operands[0].dtype, RN_ONLY(RN_U8) | RN_ONLY(RN_I8));
}

static rn_status prepare_bytes(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    RN_TRY(prepare_pooling(kernel, constants));
    kernel->task = pool_byte_rows;
    return RN_OK;
}

const rn_cpu_method rn_cpu_byte_pooling_method = {"8-bit pooling", sizeof(rn_cpu_kernel),
                                                  takes_bytes, prepare_bytes};

/* ---- The gradient ---- */

static void pool_grad_run(const rn_cpu_call *call, const rn_cpu_pooling_row *run, int64_t output,
                          int64_t input) {
    const rn_cpu_kernel *kernel = call->kernel;
    kernel->isa->pool_grad(run, (float *)call->operands[kernel->desc->input_count] + input,
                           (const float *)call->operands[0] + output,
                           run->average ? NULL : (const float *)call->operands[1] + input);
}

/* dx is zeroed just ahead of its use, while it is in the cache. This is how many of its rows have
 * been zeroed before output row i. */
static int64_t rows_zeroed(const rn_window *w, int64_t i) {
    int64_t row = i % w->output;
    int64_t reached =
        (row - 1) * w->stride + RN_MAX(rn_cpu_window_span(w, 1), w->stride) - w->pad_before;
    return i / w->output * w->input + (row ? RN_MIN(RN_MAX(reached, 0), w->input) : 0);
}

/* Output rows whose windows overlap add to the same rows of dx, so then a whole image is
 * one item. */
static int64_t rows_in_item(const rn_window *w) {
    return rn_cpu_window_span(w, 1) > w->stride ? w->output : 1;
}

static rn_fault pool_grad_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_window *w = &desc->image.rows;
    size_t row_bytes = (size_t)(desc->image.columns.input * desc->image.channels) * sizeof(float);
    first *= rows_in_item(w);
    end *= rows_in_item(w);
    if (is_partition(&desc->image)) {
        visit_rows(call, first, end, end, pool_grad_run);
        return RN_NO_FAULT;
    }
    for (int64_t i = first; i < end; i++) {
        int64_t from = rows_zeroed(w, i), to = rows_zeroed(w, i + 1);
        memset(rn_cpu_element(call->operands[desc->input_count], from, row_bytes), 0,
               (size_t)(to - from) * row_bytes);
        visit_rows(call, i, i + 1, end, pool_grad_run);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_pool_grad(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_image_desc *d = &kernel->desc->image;
    double writes =
        (double)kernel->desc->operands[0].count * (double)d->rows.size * (double)d->columns.size;
    rn_cpu_set_task(kernel, pool_grad_rows, d->batch * d->rows.output / rows_in_item(&d->rows),
                    gradient_nanoseconds * writes);
    return RN_OK;
}

const rn_cpu_method rn_cpu_pool_grad_method = {"pooling gradient", sizeof(rn_cpu_kernel),
                                               takes_pooling, prepare_pool_grad};
