/* Pooling as a reduction, through the elementwise loops, along the channels of one window at a
 * time. It takes what conv/pooling.c does not: 64-bit dtypes, 32-bit integers and vast averages. */
#include "devices/cpu/conv/clipping.h"
#include "devices/cpu/reduction/keys.h"

/* The gradients of overlapping windows add to the same pixels, so its items are bands of channels.
 */
enum { GRADIENT_BAND = 64 };

static const double nanoseconds_per_tap = 0.3;

typedef struct pool_kernel {
    rn_cpu_keyed_kernel keyed; /* for the gradient of a maximum */
    size_t size;
    bool widens; /* an average of f32 is found in f64 */
    rn_cpu_cast widen, narrow;
    rn_cpu_loop *combine;
} pool_kernel;

/* The pixels of one window that lie inside the image. */
typedef struct window {
    int64_t first, rows, row_step, columns, column_step;
} window;

static window find_window(const rn_image_desc *d, int64_t image, int64_t row, int64_t column) {
    rn_cpu_clipped_window down = rn_cpu_clip_window(&d->rows, row);
    rn_cpu_clipped_window across = rn_cpu_clip_window(&d->columns, column);
    int64_t line = d->columns.input * d->channels;
    return (window){(image * d->rows.input + down.first) * line + across.first * d->channels,
                    down.count, d->rows.dilation * line, across.count,
                    d->columns.dilation * d->channels};
}

#define EACH_IN_WINDOW(w, at)                                                   \
    for (int64_t i = 0; i < (w).rows; i++)                                      \
        for (int64_t j = 0, at = (w).first + i * (w).row_step; j < (w).columns; \
             j++, at += (w).column_step)

static void divide(double *sums, int64_t count, window w) {
    for (int64_t i = 0; i < count; i++)
        sums[i] /= (double)(w.rows * w.columns);
}

static void pool_window(const pool_kernel *kernel, void *out, const void *x, window w,
                        int64_t count) {
    double total[RN_CPU_CHUNK], more[RN_CPU_CHUNK];
    EACH_IN_WINDOW(w, at) {
        const void *pixel = rn_cpu_element(x, at, kernel->size);
        if (kernel->widens || at == w.first)
            rn_cpu_cast_run(&kernel->widen, at == w.first ? total : more, pixel, count);
        if (at != w.first)
            (void)kernel->combine(total, total, kernel->widens ? more : pixel, NULL, count);
    }
    if (kernel->keyed.base.desc->image.average)
        divide(total, count, w);
    rn_cpu_cast_run(&kernel->narrow, out, total, count);
}

/* An item is a row of the output. */
static rn_fault pool_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const pool_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->keyed.base.desc->image;
    for (int64_t i = first; i < end; i++)
        for (int64_t column = 0; column < d->columns.output; column++) {
            window w = find_window(d, i / d->rows.output, i % d->rows.output, column);
            int64_t at = (i * d->columns.output + column) * d->channels;
            for (int64_t c = 0; c < d->channels; c += RN_CPU_CHUNK)
                pool_window(kernel, rn_cpu_element(call->operands[1], at + c, kernel->size),
                            rn_cpu_element(call->operands[0], c, kernel->size), w,
                            RN_MIN(d->channels - c, RN_CPU_CHUNK));
        }
    return RN_NO_FAULT;
}

static void add_average_gradient(const pool_kernel *kernel, void *dx, const void *dy, window w,
                                 int64_t count) {
    double wide[GRADIENT_BAND], each[GRADIENT_BAND];
    rn_cpu_cast_run(&kernel->widen, wide, dy, count);
    divide(wide, count, w);
    rn_cpu_cast_run(&kernel->narrow, each, wide, count);
    EACH_IN_WINDOW(w, at) {
        void *pixel = rn_cpu_element(dx, at, kernel->size);
        (void)kernel->combine(pixel, pixel, each, NULL, count);
    }
}

/* This is an argmax over the window. Only f64 needs it. */
static void add_maximum_gradient(const pool_kernel *kernel, double *dx, const double *dy,
                                 const void *x, window w, int64_t count) {
    int64_t best[GRADIENT_BAND], places[GRADIENT_BAND], keys[GRADIENT_BAND];
    for (int64_t c = 0; c < count; c++) {
        best[c] = INT64_MIN;
        places[c] = w.first;
    }
    EACH_IN_WINDOW(w, at) {
        rn_cpu_load_keys(&kernel->keyed, keys, x, at, count);
        kernel->keyed.base.isa->portable->keep_greater(best, places, keys, count, at);
    }
    for (int64_t c = 0; c < count; c++)
        dx[places[c] + c] += dy[c];
}

/* An item is a band of the channels of one image. */
static rn_fault pool_grad_bands(const rn_cpu_call *call, int64_t first, int64_t end) {
    const pool_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->keyed.base.desc;
    const rn_image_desc *d = &desc->image;
    int64_t bands = rn_cpu_divide_up(d->channels, GRADIENT_BAND);
    int64_t pixels = d->rows.input * d->columns.input, windows = d->rows.output * d->columns.output;
    void *dx = call->operands[desc->input_count];
    for (int64_t i = first; i < end; i++) {
        int64_t image = i / bands, c = i % bands * GRADIENT_BAND;
        int64_t count = RN_MIN(d->channels - c, GRADIENT_BAND);
        for (int64_t pixel = image * pixels; pixel < (image + 1) * pixels; pixel++)
            memset(rn_cpu_element(dx, pixel * d->channels + c, kernel->size), 0,
                   (size_t)count * kernel->size);
        for (int64_t at = 0; at < windows; at++) {
            window w = find_window(d, image, at / d->columns.output, at % d->columns.output);
            const void *dy = rn_cpu_element(call->operands[0],
                                            (image * windows + at) * d->channels + c, kernel->size);
            w.first += c;
            if (d->average)
                add_average_gradient(kernel, dx, dy, w, count);
            else
                add_maximum_gradient(kernel, dx, dy, call->operands[1], w, count);
        }
    }
    return RN_NO_FAULT;
}

static rn_status prepare_pool(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    pool_kernel *kernel = (pool_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    bool is_gradient = base->desc->family == RN_POOL_GRAD;
    rn_dtype dtype = base->desc->operands[0].dtype, wide = d->average ? RN_F64 : dtype;
    rn_cpu_describe_keys(base, false);
    kernel->size = rn_dtype_size(dtype);
    kernel->widens = wide != dtype;
    kernel->widen = rn_cpu_cast_find(base->isa, dtype, wide);
    kernel->narrow = rn_cpu_cast_find(base->isa, wide, dtype);
    kernel->combine =
        rn_cpu_loop_find(base->isa, d->average ? RN_EW_ADD : RN_EW_MAX, is_gradient ? dtype : wide);
    double taps = (double)base->desc->operands[!is_gradient].count * (double)d->rows.size *
                  (double)d->columns.size;
    int64_t items = is_gradient ? rn_cpu_divide_up(d->channels, GRADIENT_BAND) : d->rows.output;
    rn_cpu_set_task(base, is_gradient ? pool_grad_bands : pool_rows, d->batch * items,
                    nanoseconds_per_tap * taps);
    return RN_OK;
}

const rn_cpu_method rn_cpu_wide_pool_method = {"wide pooling", sizeof(pool_kernel), NULL,
                                               prepare_pool};
