/* Direct convolution as an indirect GEMM. Each output pixel's window is a row of the left operand,
 * and the filter is the weights:
 *
 *     [pixels, taps * channels] x [taps * channels, out_channels] = [pixels, out_channels] */
#include "devices/cpu/conv/conv.h"

#include <stdio.h>

/* An item is one box, by one block of one group's output channels. */
static rn_fault convolve(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_conv_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const rn_cpu_gemm *gemm = &kernel->gemm;
    const rn_cpu_windows *windows = &kernel->windows;
    int64_t groups = gemm->weights.matrices.dims[0], per_box = groups * kernel->column_blocks;
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end; i++) {
        rn_cpu_box box = rn_cpu_windows_box(windows, i / per_box);
        int64_t group = i % per_box / kernel->column_blocks;
        int64_t column = i % kernel->column_blocks * gemm->block_columns;
        const void *box_input = rn_cpu_windows_input(windows, call, &box, call->thread_state);
        const void *input = rn_cpu_element(box_input, group * (d->channels / groups), gemm->size);
        rn_cpu_rect rect = {.row = box.pixel,
                            .rows = box.pixels,
                            .column = group * gemm->weights.n + column,
                            .columns = RN_MIN(gemm->weights.n - column, gemm->block_columns)};
        rn_fault found =
            rn_cpu_gemm_run(gemm, call, input, windows->window_offsets, group, column, &rect);
        fault = rn_cpu_greater_fault(fault, found);
    }
    return fault;
}

/* A 1x1 convolution ignores the shape of its images. As one long row of pixels, they can be cut
 * anywhere, so the threads get equal parts even of small images. */
static rn_status flatten_pointwise(rn_cpu_kernel *kernel) {
    const rn_image_desc *d = &kernel->desc->image;
    if (kernel->mode.is_pooled || !rn_cpu_is_pointwise(&d->rows) ||
        !rn_cpu_is_pointwise(&d->columns))
        return RN_OK;
    rn_kernel_desc *flat = rn_arena_copy(&kernel->arena, kernel->desc, 1, sizeof *flat);
    if (!flat)
        return RN_OUT_OF_MEMORY;
    int64_t pixels = d->batch * d->rows.output * d->columns.output;
    flat->image.columns.input = flat->image.columns.output = pixels;
    flat->image.batch = flat->image.rows.input = flat->image.rows.output = 1;
    kernel->desc = flat;
    return RN_OK;
}

static rn_status prepare_conv(rn_cpu_kernel *base, rn_constant *const *constants) {
    RN_TRY(flatten_pointwise(base));
    rn_cpu_conv_kernel *kernel = (rn_cpu_conv_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    rn_cpu_gemm *gemm = &kernel->gemm;
    gemm->depthwise = rn_cpu_is_depthwise(base->desc);
    if (gemm->depthwise)
        snprintf(base->name, sizeof base->name, "%s depthwise convolution", base->isa->name);
    int64_t groups = gemm->depthwise ? 1 : d->groups, n = d->out_channels / groups;
    gemm->weights =
        (rn_cpu_weights){.k = d->rows.size * d->columns.size * (d->channels / d->groups),
                         .n = n,
                         .row_stride = d->out_channels,
                         .column_stride = 1,
                         .matrices = {1, {groups}},
                         .offsets = {.strides = {n}}};
    gemm->pooled = base->mode.is_pooled;
    gemm->run_length = rn_cpu_windows_run_length(d);
    int64_t pixels = d->batch * d->rows.output * d->columns.output;
    RN_TRY(rn_cpu_gemm_prepare(base, constants[1], groups, pixels, d->out_channels, gemm));
    RN_TRY(rn_cpu_windows_prepare(base, gemm->block_rows, &kernel->windows));
    base->has_thread_state = kernel->windows.staged;
    gemm->depth_offsets = kernel->windows.tap_offsets;
    kernel->column_blocks = rn_cpu_divide_up(n, gemm->block_columns);
    rn_cpu_set_task(base, convolve, kernel->windows.boxes * groups * kernel->column_blocks,
                    gemm->nanoseconds);
    return RN_OK;
}

rn_cpu_conv_kernel *rn_cpu_conv_find_direct(rn_kernel *kernel) {
    rn_cpu_kernel *found = (rn_cpu_kernel *)kernel;
    while (found && found->task != convolve)
        found = (rn_cpu_kernel *)found->inner;
    return (rn_cpu_conv_kernel *)found;
}

bool rn_cpu_conv_can_pool(rn_cpu *cpu, const rn_kernel_desc *desc) {
    const rn_image_desc *d = &desc->image;
    int64_t k = d->rows.size * d->columns.size * d->channels;
    return cpu->isa && desc->operands[0].dtype == RN_F32 && d->groups == 1 &&
           rn_cpu_windows_accept(cpu, desc, NULL) &&
           !rn_cpu_prefers_dots(&cpu->isa->f32_gemm, k, rn_cpu_windows_run_length(d),
                                d->out_channels) &&
           (k <= RN_CPU_MAX_BLOCK_DEPTH || rn_cpu_winograd_method.takes(cpu, desc, NULL));
}

const rn_cpu_method rn_cpu_conv_method = {"convolution", sizeof(rn_cpu_conv_kernel),
                                          rn_cpu_windows_accept, prepare_conv};
