/* Convolution as a product whose rows are the windows. */
#include "devices/cpu/conv/conv.h"

#include <stdio.h>

/* Each box has an item for each block of each group's output channels. */
static rn_fault convolve(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_conv_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const rn_cpu_gemm *p = &kernel->gemm;
    const rn_cpu_windows *windows = &kernel->windows;
    int64_t groups = p->weights.matrices.dims[0], per_box = groups * kernel->column_blocks;
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end; i++) {
        rn_cpu_box box = rn_cpu_windows_box(windows, i / per_box);
        int64_t group = i % per_box / kernel->column_blocks;
        int64_t column = i % kernel->column_blocks * p->block_columns;
        const void *cells =
            rn_cpu_element(rn_cpu_windows_input(windows, call, &box, call->thread_state),
                           group * (d->channels / groups), p->size);
        rn_cpu_rect region = {box.pixel, box.pixels, group * p->weights.n + column,
                              RN_MIN(p->weights.n - column, p->block_columns)};
        fault = rn_cpu_greater_fault(fault, rn_cpu_gemm_run(p, call, cells, windows->window_offsets,
                                                            group, column, &region));
    }
    return fault;
}

static bool is_pointwise(const rn_window *w) {
    return w->size == 1 && w->stride == 1 && w->pad_before == 0 && w->output == w->input;
}

/* Where each window is just its own pixel, they make one long row, which can be cut anywhere. */
static rn_status flatten(rn_cpu_kernel *kernel) {
    const rn_image_desc *d = &kernel->desc->image;
    if (kernel->desc->is_pooled || !is_pointwise(&d->rows) || !is_pointwise(&d->columns))
        return RN_OK;
    rn_kernel_desc *flat = rn_arena_copy(&kernel->arena, kernel->desc, 1, sizeof *flat);
    if (!flat)
        return RN_OUT_OF_MEMORY;
    flat->image.columns.input = flat->image.columns.output *= d->batch * d->rows.output;
    flat->image.batch = flat->image.rows.input = flat->image.rows.output = 1;
    kernel->desc = flat;
    return RN_OK;
}

static rn_status prepare_conv(rn_cpu_kernel *base, rn_constant *const *constants) {
    RN_TRY(flatten(base));
    rn_cpu_conv_kernel *kernel = (rn_cpu_conv_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    rn_cpu_gemm *p = &kernel->gemm;
    p->depthwise = rn_cpu_is_depthwise(base->desc);
    if (p->depthwise)
        snprintf(base->name, sizeof base->name, "%s depthwise convolution", base->isa->name);
    int64_t groups = p->depthwise ? 1 : d->groups, n = d->out_channels / groups;
    p->weights = (rn_cpu_weights){.k = d->rows.size * d->columns.size * (d->channels / d->groups),
                                  .n = n,
                                  .row_stride = d->out_channels,
                                  .column_stride = 1,
                                  .matrices = {1, {groups}},
                                  .offsets = {.strides = {n}}};
    p->pooled = base->desc->is_pooled;
    p->run_length = rn_cpu_windows_run_length(d);
    int64_t pixels = d->batch * d->rows.output * d->columns.output;
    RN_TRY(rn_cpu_gemm_prepare(base, constants[1], groups, pixels, d->out_channels, p));
    RN_TRY(rn_cpu_windows_prepare(base, p->block_rows, &kernel->windows));
    base->has_thread_state = kernel->windows.staged;
    p->depth_offsets = kernel->windows.tap_offsets;
    kernel->column_blocks = rn_cpu_divide_up(n, p->block_columns);
    rn_cpu_set_task(base, convolve, kernel->windows.boxes * groups * kernel->column_blocks,
                    p->nanoseconds);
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
