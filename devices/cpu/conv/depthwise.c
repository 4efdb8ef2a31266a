/* Depthwise convolution of f32 with one output for each channel. It reads the input through an
 * indirection table of pixels, so nothing is copied or packed. */
#include "devices/cpu/conv/windows.h"
#include "devices/cpu/gemm/gemm.h"

enum {
    /* A run is adjacent output pixels in one row. These keep it in the cache for the epilogue. */
    MAX_RUN_PIXELS = 256,
    MAX_RUN_ELEMENTS = 32768,
    MAX_TABLE_ENTRIES = 1 << 16
};

typedef struct depthwise_kernel {
    rn_cpu_kernel base;
    rn_cpu_epilogue epilogue;
    int64_t run_pixels, runs_across;
    const float *zeros;
    size_t table; /* in the workspace */
} depthwise_kernel;

/* The width of the table for a run, whose pixels the loop rounds up to whole groups. */
static int64_t span_of(const rn_window *w, int64_t pixels) {
    return rn_cpu_window_span(w, rn_cpu_round_up(pixels, RN_CPU_DEPTHWISE_PIXELS));
}

/* An item is a run of pixels in a row of the output. */
static rn_fault convolve_runs(const rn_cpu_call *call, int64_t first, int64_t end) {
    const depthwise_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_image_desc *d = &desc->image;
    const float **table = (void *)(call->workspace + kernel->table);
    rn_cpu_depthwise_row run = {.input = {.pixels = table, .channels = d->channels},
                                .rows = d->rows.size,
                                .columns = d->columns.size,
                                .stride = d->columns.stride,
                                .dilation = d->columns.dilation,
                                .filter = call->operands[1]};
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end; i++) {
        int64_t line = i / kernel->runs_across;
        int64_t column = i % kernel->runs_across * kernel->run_pixels;
        int64_t pixel = line * d->columns.output + column, at = pixel * d->channels;
        int64_t image = line / d->rows.output * d->rows.input * d->columns.input * d->channels;
        run.pixels = RN_MIN(d->columns.output - column, kernel->run_pixels);
        run.input.span = span_of(&d->columns, run.pixels);
        run.out = (float *)call->operands[desc->input_count] + at;
        rn_cpu_epilogue_bias_clamp(&kernel->epilogue, call, at, 0, sizeof(float), &run.bias_clamp);
        rn_cpu_list_pixels(table, d, (const float *)call->operands[0] + image, kernel->zeros,
                           line % d->rows.output, column, run.rows, run.input.span);
        kernel->base.isa->depthwise(&run);
        rn_cpu_rect rect = {pixel, run.pixels, 0, d->channels};
        fault = rn_cpu_greater_fault(fault, rn_cpu_epilogue_run(&kernel->epilogue, call, &rect));
    }
    return fault;
}

static int64_t choose_run_pixels(const rn_image_desc *d) {
    int64_t most = RN_MIN(rn_cpu_divide_up(MAX_RUN_ELEMENTS, d->channels), MAX_RUN_PIXELS);
    return rn_cpu_balanced_size(d->columns.output, most, RN_CPU_DEPTHWISE_PIXELS);
}

static bool takes_depthwise(rn_cpu *cpu, const rn_kernel_desc *desc,
                            rn_constant *const *constants) {
    const rn_image_desc *d = &desc->image;
    return rn_cpu_is_depthwise(desc) && d->out_channels == d->channels &&
           rn_cpu_windows_accept(cpu, desc, constants) &&
           span_of(&d->columns, choose_run_pixels(d)) <= MAX_TABLE_ENTRIES / d->rows.size;
}

static rn_status prepare_depthwise(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    depthwise_kernel *kernel = (depthwise_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    kernel->run_pixels = choose_run_pixels(d);
    kernel->runs_across = rn_cpu_divide_up(d->columns.output, kernel->run_pixels);
    kernel->zeros = RN_NEW(&base->arena, float, d->channels);
    if (!kernel->zeros)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_cpu_epilogue_prepare(base, d->channels, true, &kernel->epilogue));
    kernel->table = rn_cpu_reserve_workspace(
        base, (size_t)(d->rows.size * span_of(&d->columns, kernel->run_pixels)) * sizeof(float *));
    int64_t lines = d->batch * d->rows.output;
    int64_t vectors =
        lines * d->columns.output * rn_cpu_divide_up(d->channels, base->isa->f32_gemm.lanes);
    rn_cpu_set_task(base, convolve_runs, lines * kernel->runs_across,
                    RN_CPU_NANOSECONDS_PER_CYCLE * (double)vectors *
                        (double)(d->rows.size * d->columns.size));
    return RN_OK;
}

const rn_cpu_method rn_cpu_depthwise_method = {"depthwise convolution", sizeof(depthwise_kernel),
                                               takes_depthwise, prepare_depthwise};
