/* Integer depthwise convolution, in f32. A dot product would need the bytes of different pixels
 * side by side, and a multiply-add of floats is then the fastest way to one product in each lane.
 * It is exact, because every sum of a small window is below 2^24.
 *
 * The input is read in place through a table of pixels, a strip of columns and channels at a time,
 * and each row of the strip is requantised from the L1 cache. */
#include "devices/cpu/conv/windows.h"
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/integer/epilogue.h"

enum {
    MAX_TAPS = (1 << 24) / (UINT8_MAX * UINT8_MAX),
    MAX_STRIP_PIXELS = 56,
    MAX_STRIP_SUMS = 4096, /* half of an L1 cache */
    CHANNEL_UNIT = 32,     /* a pair of the widest vectors */
    MAX_PREFETCHED_BYTES = 128 << 10,
    MAX_TABLE_ENTRIES = 1 << 16
};

static const double nanoseconds_per_tap = 0.04;

typedef struct depthwise_kernel {
    rn_cpu_kernel base;
    rn_cpu_integer_epilogue epilogue;
    int64_t strip_pixels, strip_channels;
    int64_t span; /* of the table */
    /* Whole vectors of the input's last pixels would reach past its end, unless the channels fill
     * them. So many of its last bytes are then read from a copy. */
    int64_t tail_bytes;
    size_t filter, table, sums, padding, tail; /* in the workspace */
} depthwise_kernel;

static void *workspace_at(const rn_cpu_call *call, size_t offset) {
    return call->workspace + offset;
}

static const uint8_t *input_tail(const rn_cpu_call *call) {
    const depthwise_kernel *kernel = call->kernel;
    return rn_cpu_element(call->operands[RN_INTEGER_A],
                          kernel->base.desc->operands[RN_INTEGER_A].count - kernel->tail_bytes, 1);
}

/* Gives the run its weights, less their zero points, and starts each sum at the term for the
 * input's zero point. */
static void convert_filter(const rn_cpu_call *call, const rn_cpu_byte_depthwise_row *run,
                           float *filter, float *starts) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->desc;
    rn_operand zeros = desc->operands[RN_INTEGER_B_ZERO];
    int64_t taps = run->rows * run->columns;
    for (int64_t j = 0; j < run->pitch; j++) {
        int64_t at = RN_MIN(run->channel + j, zeros.count - 1);
        starts[j] = (float)-rn_cpu_byte_at(call->operands[RN_INTEGER_B_ZERO], zeros.dtype, at);
    }
    if (run->channels < run->pitch)
        memset(filter, 0, (size_t)(taps * run->pitch) * sizeof *filter);
    rn_cpu_requantization job = {
        .stages = RN_CPU_FROM_BYTES | RN_CPU_BIASES,
        .from = {.data = rn_cpu_element(call->operands[RN_INTEGER_B], run->channel, 1),
                 .stride = desc->image.channels,
                 .dtype = zeros.dtype},
        .to = {.data = filter, .stride = run->pitch, .dtype = RN_F32},
        .biases = starts};
    rn_cpu_requantize(kernel->isa, &job, taps, run->channels);
    float zero = (float)rn_cpu_byte_at(call->operands[RN_INTEGER_A_ZERO],
                                       desc->operands[RN_INTEGER_A].dtype, 0);
    memset(starts, 0, (size_t)run->pitch * sizeof *starts);
    for (int64_t i = 0; i < taps; i++)
        for (int64_t j = 0; j < run->pitch; j++)
            starts[j] -= zero * filter[i * run->pitch + j];
}

/* `line` counts the output's rows over all images. */
static void list_pixels(const rn_cpu_call *call, int64_t line, int64_t column) {
    const depthwise_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const void **table = workspace_at(call, kernel->table);
    int64_t image = line / d->rows.output * d->rows.input * d->columns.input * d->channels;
    rn_cpu_list_pixels_of(table, d, rn_cpu_element(call->operands[RN_INTEGER_A], image, 1), 1,
                          workspace_at(call, kernel->padding), line % d->rows.output, column,
                          d->rows.size, kernel->span);
    for (int64_t i = 0; kernel->tail_bytes && i < d->rows.size * kernel->span; i++) {
        uintptr_t offset = (uintptr_t)table[i] - (uintptr_t)input_tail(call);
        if (offset < (uintptr_t)kernel->tail_bytes)
            table[i] = workspace_at(call, kernel->tail + offset);
    }
}

static void convolve_channels(const rn_cpu_call *call, int64_t channel, int64_t first,
                              int64_t end) {
    const depthwise_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_image_desc *d = &desc->image;
    float starts[RN_CPU_MAX_REQUANTIZED_COLUMNS], *filter = workspace_at(call, kernel->filter);
    rn_cpu_byte_depthwise_row run = {.input = workspace_at(call, kernel->table),
                                     .span = kernel->span,
                                     .is_signed = desc->operands[RN_INTEGER_A].dtype == RN_I8,
                                     .channel = channel,
                                     .channels =
                                         RN_MIN(d->channels - channel, kernel->strip_channels),
                                     .rows = d->rows.size,
                                     .columns = d->columns.size,
                                     .stride = d->columns.stride,
                                     .dilation = d->columns.dilation,
                                     .filter = filter,
                                     .starts = starts,
                                     .out = workspace_at(call, kernel->sums),
                                     .pitch = kernel->strip_channels};
    convert_filter(call, &run, filter, starts);
    rn_cpu_column_parameters parameters;
    rn_cpu_requantization job = rn_cpu_requantizer_bind(
        &kernel->epilogue.requantizer, call->operands, channel, run.channels, &parameters);
    job.from = (rn_cpu_rows){.data = run.out, .stride = run.pitch, .dtype = RN_F32};
    /* The sums are already the floats that the first stages would make of them. */
    if (job.stages & RN_CPU_TO_FLOATS && !kernel->epilogue.requantizer.offset.is_used)
        job.stages &= ~(unsigned)(RN_CPU_OFFSETS | RN_CPU_TO_FLOATS);
    else
        job.stages |= RN_CPU_FROM_WHOLE_FLOATS;
    for (int64_t line = first; line < end; line++)
        for (int64_t column = 0; column < d->columns.output; column += run.pixels) {
            run.pixels = RN_MIN(d->columns.output - column, kernel->strip_pixels);
            list_pixels(call, line, column);
            kernel->base.isa->byte_depthwise(&run);
            rn_cpu_rect rect = {line * d->columns.output + column, run.pixels, channel,
                                run.channels};
            rn_cpu_integer_epilogue_store(&kernel->epilogue, call, &job, &rect);
            rn_cpu_integer_epilogue_finish(&kernel->epilogue, call, &rect);
        }
}

/* Asks for the input under some rows of the output. Another core has often written it, and the
 * loops, which take a few bytes of each line, would wait for one line after another. */
static void prefetch_input(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_window *w = &desc->image.rows;
    int64_t width = desc->image.columns.input * desc->image.channels;
    int64_t top = first / w->output * w->input + first % w->output * w->stride - w->pad_before;
    int64_t bytes = RN_MIN(rn_cpu_window_span(w, end - first) * width, MAX_PREFETCHED_BYTES);
    int64_t last = RN_MIN(top * width + bytes, desc->operands[RN_INTEGER_A].count);
    for (int64_t at = RN_MAX(top, 0) * width; at < last; at += RN_CPU_CACHE_LINE)
        RN_PREFETCH_FAR(rn_cpu_element(call->operands[RN_INTEGER_A], at, 1));
}

/* An item is a row of the output. Each thread so has the pixels that it has in the pointwise
 * convolutions before and after. */
static rn_fault convolve_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const depthwise_kernel *kernel = call->kernel;
    int64_t channels = kernel->base.desc->image.channels;
    prefetch_input(call, first, end);
    memset(workspace_at(call, kernel->padding), *(const uint8_t *)call->operands[RN_INTEGER_A_ZERO],
           (size_t)channels + CHANNEL_UNIT);
    memcpy(workspace_at(call, kernel->tail), input_tail(call), (size_t)kernel->tail_bytes);
    for (int64_t channel = 0; channel < channels; channel += kernel->strip_channels)
        convolve_channels(call, channel, first, end);
    return RN_NO_FAULT;
}

static int64_t choose_strip_pixels(const rn_window *w) {
    return rn_cpu_balanced_size(w->output, MAX_STRIP_PIXELS, RN_CPU_DEPTHWISE_PIXELS);
}

static bool takes_depthwise(rn_cpu *cpu, const rn_kernel_desc *desc,
                            rn_constant *const *constants) {
    const rn_image_desc *d = &desc->image;
    return d->groups > 1 && d->channels == d->groups && d->out_channels == d->groups &&
           d->rows.size * d->columns.size <= MAX_TAPS &&
           rn_cpu_windows_accept(cpu, desc, constants) &&
           rn_cpu_window_span(&d->columns, choose_strip_pixels(&d->columns)) <=
               MAX_TABLE_ENTRIES / d->rows.size;
}

static size_t reserve(depthwise_kernel *kernel, int64_t count, size_t size) {
    return rn_cpu_reserve_workspace(&kernel->base, (size_t)count * size);
}

static rn_status prepare_depthwise(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    depthwise_kernel *kernel = (depthwise_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    int64_t pixels = kernel->strip_pixels = choose_strip_pixels(&d->columns);
    int64_t taps = d->rows.size * d->columns.size, padded_channels = d->channels + CHANNEL_UNIT;
    int64_t most = MAX_STRIP_SUMS / pixels / CHANNEL_UNIT * CHANNEL_UNIT;
    kernel->strip_channels = rn_cpu_balanced_size(
        d->channels, RN_MIN(most, RN_CPU_MAX_REQUANTIZED_COLUMNS), CHANNEL_UNIT);
    kernel->span = rn_cpu_window_span(&d->columns, pixels);
    if (d->channels % base->isa->f32_gemm.lanes)
        kernel->tail_bytes = RN_MIN(base->desc->operands[RN_INTEGER_A].count, padded_channels);
    RN_TRY(rn_cpu_integer_epilogue_prepare(base, &kernel->epilogue));
    kernel->filter = reserve(kernel, taps * kernel->strip_channels, sizeof(float));
    kernel->sums = reserve(kernel, pixels * kernel->strip_channels, sizeof(float));
    kernel->table = reserve(kernel, d->rows.size * kernel->span, sizeof(void *));
    kernel->padding = reserve(kernel, padded_channels, 1);
    kernel->tail = reserve(kernel, kernel->tail_bytes + CHANNEL_UNIT, 1);
    int64_t lines = d->batch * d->rows.output;
    double products = (double)(lines * d->columns.output * d->channels) * (double)taps;
    /* Coarsely, because each range converts the filter again. */
    base->task = convolve_rows;
    base->split = rn_cpu_split_work_coarsely(base->threads, lines, nanoseconds_per_tap * products);
    return RN_OK;
}

const rn_cpu_method rn_cpu_integer_depthwise_method = {
    "8-bit depthwise convolution", sizeof(depthwise_kernel), takes_depthwise, prepare_depthwise};
