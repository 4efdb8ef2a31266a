/* Integer depthwise convolution, on the f32 depthwise loop. No instruction adds the products of
 * bytes in different pixels, and a multiply-add of floats is then the fastest way to one product
 * for each lane. It is exact, because every sum of a small window is below 2^24.
 *
 * It works down a strip of columns and channels of the output at a time. Each input row under it is
 * converted once, less its zero point, into a ring of rows that stays in the cache. */
#include <math.h>

#include "devices/cpu/conv/windows.h"
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/integer/epilogue.h"

enum {
    MAX_TAPS = (1 << 24) / (UINT8_MAX * UINT8_MAX),
    MAX_STRIP_PIXELS = 56,
    RING_BYTES = 24 << 10, /* with a row of sums, this fits in an L1 cache */
    CHANNEL_UNIT = 32,     /* a tile of the widest requantisation */
    MAX_RING_PIXELS = 1 << 14
};

static const double nanoseconds_per_tap = 0.04;

typedef struct depthwise_kernel {
    rn_cpu_kernel base;
    rn_cpu_integer_epilogue epilogue;
    int64_t strip_pixels, strip_channels, strips_across, channel_strips;
    int64_t ring_rows, span; /* the ring has so many rows of so many pixels */
    const float *zeros;
    size_t ring, filter, table, sums; /* in the workspace */
} depthwise_kernel;

/* Some columns and channels of one image's output. */
typedef struct strip {
    int64_t image, column, pixels, channel, channels;
    int64_t x, first, end; /* its first input column, and which of its span are in the image */
} strip;

static float *workspace_at(const rn_cpu_call *call, size_t offset) {
    return (void *)(call->workspace + offset);
}

static void convert_filter(const rn_cpu_call *call, const strip *s, float *biases) {
    const depthwise_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    rn_operand zeros = desc->operands[RN_INTEGER_B_ZERO];
    for (int64_t j = 0; j < rn_cpu_round_up(s->channels, CHANNEL_UNIT); j++) {
        int64_t at = RN_MIN(s->channel + j, zeros.count - 1);
        biases[j] = (float)-rn_cpu_byte_at(call->operands[RN_INTEGER_B_ZERO], zeros.dtype, at);
    }
    rn_cpu_requantization job = {
        .stages = RN_CPU_FROM_BYTES | RN_CPU_BIASES,
        .from = {.data = rn_cpu_element(call->operands[RN_INTEGER_B], s->channel, 1),
                 .stride = desc->image.channels,
                 .dtype = zeros.dtype},
        .biases = biases,
        .to = {.data = workspace_at(call, kernel->filter), .stride = s->channels, .dtype = RN_F32}};
    rn_cpu_requantize(kernel->base.isa, &job, desc->image.rows.size * desc->image.columns.size,
                      s->channels);
}

static float *ring_row(const rn_cpu_call *call, const strip *s, int64_t y) {
    const depthwise_kernel *kernel = call->kernel;
    return workspace_at(call, kernel->ring) + y % kernel->ring_rows * kernel->span * s->channels;
}

/* Converts input rows [first, end) into the ring. */
static void convert_rows(const rn_cpu_call *call, const strip *s, int64_t first, int64_t end) {
    const depthwise_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    rn_dtype dtype = kernel->base.desc->operands[RN_INTEGER_A].dtype;
    rn_cpu_requantization job = {
        .stages = RN_CPU_FROM_BYTES,
        .from = {.stride = d->channels,
                 .dtype = dtype,
                 .zero = (float)rn_cpu_byte_at(call->operands[RN_INTEGER_A_ZERO], dtype, 0)},
        .to = {.stride = s->channels, .dtype = RN_F32}};
    for (int64_t y = first; y < end && s->first < s->end; y++) {
        int64_t pixel = (s->image * d->rows.input + y) * d->columns.input + s->x + s->first;
        job.from.data =
            rn_cpu_element(call->operands[RN_INTEGER_A], pixel * d->channels + s->channel, 1);
        job.to.data = ring_row(call, s, y) + s->first * s->channels;
        rn_cpu_requantize(kernel->base.isa, &job, s->end - s->first, s->channels);
    }
}

static void list_pixels(const rn_cpu_call *call, const strip *s, int64_t top, const float **table) {
    const depthwise_kernel *kernel = call->kernel;
    const rn_window *w = &kernel->base.desc->image.rows;
    int64_t span = kernel->span, channels = s->channels;
    for (int64_t i = 0; i < w->size; i++) {
        int64_t y = top + i * w->dilation;
        const float **pixels = table + i * span;
        bool is_inside = y >= 0 && y < w->input;
        const float *row = is_inside ? ring_row(call, s, y) : NULL;
        int64_t j = 0;
        for (; j < s->first; j++)
            pixels[j] = kernel->zeros;
        for (; is_inside && j < s->end; j++)
            pixels[j] = row + j * channels;
        for (; j < span; j++)
            pixels[j] = kernel->zeros;
    }
}

static void convolve_band(const rn_cpu_call *call, const strip *s, int64_t first, int64_t end) {
    const depthwise_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const float **table = (void *)workspace_at(call, kernel->table);
    rn_cpu_depthwise_row run = {.input = {table, kernel->span, s->channels},
                                .pixels = s->pixels,
                                .rows = d->rows.size,
                                .columns = d->columns.size,
                                .stride = d->columns.stride,
                                .dilation = d->columns.dilation,
                                .filter = workspace_at(call, kernel->filter),
                                .out = workspace_at(call, kernel->sums),
                                .bias_clamp = {.low = -INFINITY, .high = INFINITY}};
    rn_cpu_column_parameters parameters;
    convert_filter(call, s, parameters.biases);
    rn_cpu_requantization job = rn_cpu_requantizer_bind(
        &kernel->epilogue.requantizer, call->operands, s->channel, s->channels, &parameters);
    job.from = (rn_cpu_rows){.data = run.out, .stride = s->channels, .dtype = RN_F32};
    job.stages |= RN_CPU_FROM_WHOLE_FLOATS;
    int64_t converted = 0;
    for (int64_t row = first; row < end; row++) {
        int64_t top = row * d->rows.stride - d->rows.pad_before;
        int64_t bottom = RN_MIN(top + kernel->ring_rows, d->rows.input);
        convert_rows(call, s, RN_MAX(top, converted), bottom);
        converted = RN_MAX(bottom, 0);
        list_pixels(call, s, top, table);
        kernel->base.isa->depthwise(&run);
        int64_t pixel = (s->image * d->rows.output + row) * d->columns.output + s->column;
        rn_cpu_rect rect = {pixel, s->pixels, s->channel, s->channels};
        rn_cpu_integer_epilogue_store(&kernel->epilogue, call, &job, &rect);
        rn_cpu_integer_epilogue_finish(&kernel->epilogue, call, &rect);
    }
}

static strip find_strip(const depthwise_kernel *kernel, int64_t image, int64_t index) {
    const rn_image_desc *d = &kernel->base.desc->image;
    strip s = {.image = image,
               .column = index / kernel->channel_strips * kernel->strip_pixels,
               .channel = index % kernel->channel_strips * kernel->strip_channels};
    s.pixels = RN_MIN(d->columns.output - s.column, kernel->strip_pixels);
    s.channels = RN_MIN(d->channels - s.channel, kernel->strip_channels);
    s.x = s.column * d->columns.stride - d->columns.pad_before;
    s.first = RN_MIN(RN_MAX(-s.x, 0), kernel->span);
    s.end = RN_MIN(d->columns.input - s.x, kernel->span);
    return s;
}

/* An item is a row of the output. Each thread so has the pixels that it has in the pointwise
 * convolutions before and after. */
static rn_fault convolve_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const depthwise_kernel *kernel = call->kernel;
    int64_t height = kernel->base.desc->image.rows.output;
    while (first < end) {
        int64_t row = first % height, rows = RN_MIN(height - row, end - first);
        for (int64_t i = 0; i < kernel->strips_across * kernel->channel_strips; i++) {
            strip s = find_strip(kernel, first / height, i);
            convolve_band(call, &s, row, row + rows);
        }
        first += rows;
    }
    return RN_NO_FAULT;
}

static int64_t choose_strip_pixels(const rn_window *w) {
    return rn_cpu_balanced_size(w->output, RN_MAX(MAX_STRIP_PIXELS / w->stride, 1),
                                RN_CPU_DEPTHWISE_PIXELS);
}

static bool takes_depthwise(rn_cpu *cpu, const rn_kernel_desc *desc,
                            rn_constant *const *constants) {
    const rn_image_desc *d = &desc->image;
    return d->groups > 1 && d->channels == d->groups && d->out_channels == d->groups &&
           d->rows.size * d->columns.size <= MAX_TAPS &&
           rn_cpu_windows_accept(cpu, desc, constants) &&
           rn_cpu_window_span(&d->columns, choose_strip_pixels(&d->columns)) <=
               MAX_RING_PIXELS / rn_cpu_window_span(&d->rows, 1);
}

static size_t reserve_floats(depthwise_kernel *kernel, int64_t pixels) {
    return rn_cpu_reserve_workspace(&kernel->base,
                                    (size_t)(pixels * kernel->strip_channels) * sizeof(float));
}

static rn_status prepare_depthwise(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    depthwise_kernel *kernel = (depthwise_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    kernel->strip_pixels = choose_strip_pixels(&d->columns);
    kernel->strips_across = rn_cpu_divide_up(d->columns.output, kernel->strip_pixels);
    kernel->ring_rows = rn_cpu_window_span(&d->rows, 1);
    kernel->span = rn_cpu_window_span(&d->columns, kernel->strip_pixels);
    int64_t ring_pixels = kernel->ring_rows * kernel->span, taps = d->rows.size * d->columns.size;
    int64_t fitting = RING_BYTES / (int64_t)sizeof(float) / ring_pixels / CHANNEL_UNIT;
    int64_t most = RN_MIN(RN_MAX(fitting, 1) * CHANNEL_UNIT, RN_CPU_MAX_REQUANTIZED_COLUMNS);
    kernel->strip_channels = rn_cpu_balanced_size(d->channels, most, CHANNEL_UNIT);
    kernel->channel_strips = rn_cpu_divide_up(d->channels, kernel->strip_channels);
    kernel->zeros = RN_NEW(&base->arena, float, kernel->strip_channels);
    if (!kernel->zeros)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_cpu_integer_epilogue_prepare(base, &kernel->epilogue));
    kernel->ring = reserve_floats(kernel, ring_pixels);
    kernel->filter = reserve_floats(kernel, taps);
    kernel->sums = reserve_floats(kernel, kernel->strip_pixels);
    kernel->table =
        rn_cpu_reserve_workspace(base, (size_t)(d->rows.size * kernel->span) * sizeof(float *));
    double nanoseconds = nanoseconds_per_tap *
                         (double)base->desc->operands[base->desc->input_count].count * (double)taps;
    /* Each range converts the filter and the rows above it again. */
    base->task = convolve_rows;
    base->split = rn_cpu_split_work_coarsely(base->threads, d->batch * d->rows.output, nanoseconds);
    return RN_OK;
}

const rn_cpu_method rn_cpu_integer_depthwise_method = {
    "8-bit depthwise convolution", sizeof(depthwise_kernel), takes_depthwise, prepare_depthwise};
