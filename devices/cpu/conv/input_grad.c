/* The gradient of a convolution's input, which is also the transposed convolution, by polyphase
 * decomposition. Input pixels that lie a whole number of strides apart form a phase, and the same
 * taps read them all. With a stride of 2 and three taps:
 *
 *     phase 0:  dx[2i]     = w[2] dy[i - 1] + w[0] dy[i]
 *     phase 1:  dx[2i + 1] = w[1] dy[i]
 *
 * So each phase is an ordinary convolution of dy with its own taps, flipped. No work goes on the
 * zeros that upsampling dy would insert. */
#include <string.h>

#include "devices/cpu/conv/conv.h"
#include "ops/view.h"

/* A phase along one axis. */
typedef struct axis_phase {
    int64_t first_pixel, last_tap, tap_step;
    rn_window window; /* over dy; it has no output if the phase has no pixel */
} axis_phase;

typedef struct phase {
    rn_kernel_desc desc;
    rn_operand operands[3];
    rn_kernel *conv;
    rn_cpu_copy_plan flip;       /* makes the phase's filter from the whole one */
    rn_cpu_copy_plan interleave; /* copies the phase's result to its pixels of dx */
} phase;

typedef struct input_kernel {
    rn_cpu_kernel base;
    int64_t phase_count;
    phase *phases;
    bool strided;                         /* otherwise the one phase writes the result itself */
    int64_t covered;                      /* the elements of the result that are in some phase */
    size_t filter, result, inner_scratch; /* in the shared scratch */
} input_kernel;

/* Taps this far apart read the same phase. It is stride / gcd(stride, dilation). */
static int64_t tap_step(const rn_window *w) {
    int64_t divisor = w->stride;
    for (int64_t rest = w->dilation; rest;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return w->stride / divisor;
}

static int64_t count_phases(const rn_window *w) {
    return RN_MIN(tap_step(w), w->size);
}

static axis_phase phase_of_tap(const rn_window *w, int64_t first_tap) {
    axis_phase p = {.tap_step = tap_step(w)};
    int64_t taps = rn_cpu_divide_up(w->size - first_tap, p.tap_step);
    p.last_tap = first_tap + (taps - 1) * p.tap_step;
    int64_t lead =
        p.last_tap * w->dilation - w->pad_before; /* the pixel that it reads for output 0 */
    p.first_pixel = (lead % w->stride + w->stride) % w->stride;
    p.window = (rn_window){.input = w->output,
                           .output = rn_cpu_divide_up(w->input - p.first_pixel, w->stride),
                           .size = taps,
                           .stride = 1,
                           .dilation = w->dilation / (w->stride / p.tap_step),
                           .pad_before = (lead - p.first_pixel) / w->stride};
    return p;
}

/* Copies the phase's taps in reverse order, with each group's input and output
 * channels exchanged. */
static rn_cpu_copy_plan plan_flip(const rn_cpu_kernel *kernel, size_t size, const axis_phase *rows,
                                  const axis_phase *columns) {
    const rn_image_desc *d = &kernel->desc->image;
    int64_t depth = d->channels / d->groups, width = d->out_channels / d->groups;
    int64_t tap = depth * d->out_channels, line = d->columns.size * tap;
    rn_shape shape = {5, {rows->window.size, columns->window.size, width, d->groups, depth}};
    rn_view to = rn_view_dense(&shape);
    rn_view from = {rows->last_tap * line + columns->last_tap * tap,
                    {0, 0, 1, width, d->out_channels}};
    if (shape.dims[0] > 1)
        from.strides[0] = -rows->tap_step * line;
    if (shape.dims[1] > 1)
        from.strides[1] = -columns->tap_step * tap;
    return rn_cpu_copy_prepare(kernel->threads, size, &shape, &from, &to);
}

static rn_cpu_copy_plan plan_interleave(const rn_cpu_kernel *kernel, size_t size,
                                        const axis_phase *rows, const axis_phase *columns) {
    const rn_image_desc *d = &kernel->desc->image;
    int64_t line = d->columns.input * d->channels;
    rn_shape shape = {4, {d->batch, rows->window.output, columns->window.output, d->channels}};
    rn_view from = rn_view_dense(&shape);
    rn_view to = {rows->first_pixel * line + columns->first_pixel * d->channels,
                  {d->rows.input * line, 0, 0, 1}};
    if (shape.dims[1] > 1)
        to.strides[1] = d->rows.stride * line;
    if (shape.dims[2] > 1)
        to.strides[2] = d->columns.stride * d->channels;
    return rn_cpu_copy_prepare(kernel->threads, size, &shape, &from, &to);
}

static rn_status add_phase(input_kernel *kernel, axis_phase rows, axis_phase columns) {
    if (rows.window.output < 1 || columns.window.output < 1)
        return RN_OK;
    const rn_image_desc *d = &kernel->base.desc->image;
    rn_operand dy = kernel->base.desc->operands[0];
    int64_t taps = rows.window.size * columns.window.size;
    int64_t pixels = d->batch * rows.window.output * columns.window.output;
    phase *p = &kernel->phases[kernel->phase_count];
    p->operands[0] = dy;
    p->operands[1] = (rn_operand){dy.dtype, taps * d->channels / d->groups * d->out_channels};
    p->operands[2] = (rn_operand){dy.dtype, pixels * d->channels};
    p->desc = (rn_kernel_desc){.family = RN_CONV,
                               .input_count = 2,
                               .output_count = 1,
                               .operands = p->operands,
                               .image = {.batch = d->batch,
                                         .channels = d->out_channels,
                                         .out_channels = d->channels,
                                         .groups = d->groups,
                                         .rows = rows.window,
                                         .columns = columns.window}};
    p->flip = plan_flip(&kernel->base, rn_dtype_size(dy.dtype), &rows, &columns);
    p->interleave = plan_interleave(&kernel->base, rn_dtype_size(dy.dtype), &rows, &columns);
    RN_TRY(rn_cpu_prepare_inner(&kernel->base, &p->desc));
    p->conv = kernel->base.inner;
    kernel->phase_count++;
    kernel->covered += p->operands[2].count;
    return RN_OK;
}

static rn_status launch_phases(const rn_kernel *base, rn_stream *stream, void *const *operands,
                               void *scratch) {
    const input_kernel *kernel = (const input_kernel *)base;
    rn_operand result = kernel->base.desc->operands[2];
    if (kernel->covered < result.count)
        memset(operands[2], 0, (size_t)result.count * rn_dtype_size(result.dtype));
    void *inner[] = {operands[0], (char *)scratch + kernel->filter,
                     kernel->strided ? (char *)scratch + kernel->result : operands[2]};
    for (const phase *p = kernel->phases; p < kernel->phases + kernel->phase_count; p++) {
        if (!base->absorbed_inputs)
            rn_cpu_copy_run(&p->flip, kernel->base.cpu, inner[1], operands[1]);
        RN_TRY(p->conv->launch(p->conv, stream, inner, (char *)scratch + kernel->inner_scratch));
        if (kernel->strided)
            rn_cpu_copy_run(&p->interleave, kernel->base.cpu, operands[2], inner[2]);
    }
    return RN_OK;
}

/* The phases run one after another, so they share their scratch. */
static void reserve_scratch(input_kernel *kernel) {
    size_t size = rn_dtype_size(kernel->base.desc->operands[0].dtype);
    size_t filter = 0, result = 0, inner = 0;
    for (const phase *p = kernel->phases; p < kernel->phases + kernel->phase_count; p++) {
        filter = RN_MAX(filter, (size_t)p->operands[1].count * size);
        result = RN_MAX(result, (size_t)p->operands[2].count * size);
        inner = RN_MAX(inner, p->conv->scratch_bytes);
    }
    if (!kernel->base.base.absorbed_inputs)
        kernel->filter = rn_cpu_reserve_shared(&kernel->base, filter);
    if (kernel->strided)
        kernel->result = rn_cpu_reserve_shared(&kernel->base, result);
    kernel->inner_scratch = rn_cpu_reserve_shared(&kernel->base, inner);
}

/* A constant filter, as a transposed convolution has, is flipped and prepacked once. */
static rn_status prepack_filter(input_kernel *kernel, rn_constant *filter) {
    const phase *end = kernel->phases + kernel->phase_count;
    for (const phase *p = kernel->phases; p < end; p++)
        if (!rn_cpu_conv_find_direct(p->conv))
            return RN_OK;
    for (const phase *p = kernel->phases; p < end; p++) {
        rn_cpu_conv_kernel *conv = rn_cpu_conv_find_direct(p->conv);
        RN_TRY(rn_cpu_gemm_prepack(&conv->base, filter, &p->flip, &conv->gemm));
    }
    kernel->base.base.absorbed_inputs = 1U << 1;
    return RN_OK;
}

static rn_status prepare_input_grad(rn_cpu_kernel *base, rn_constant *const *constants) {
    input_kernel *kernel = (input_kernel *)base;
    const rn_window *rows = &base->desc->image.rows, *columns = &base->desc->image.columns;
    int64_t down = count_phases(rows), across = count_phases(columns);
    base->base.launch = launch_phases;
    kernel->strided = rows->stride > 1 || columns->stride > 1;
    kernel->phases = RN_NEW(&base->arena, phase, down * across);
    if (!kernel->phases)
        return RN_OUT_OF_MEMORY;
    for (int64_t i = 0; i < down; i++)
        for (int64_t j = 0; j < across; j++)
            RN_TRY(add_phase(kernel, phase_of_tap(rows, i), phase_of_tap(columns, j)));
    if (constants[1])
        RN_TRY(prepack_filter(kernel, constants[1]));
    reserve_scratch(kernel);
    return RN_OK;
}

const rn_cpu_method rn_cpu_conv_input_grad_method = {
    "convolution input gradient", sizeof(input_kernel), rn_cpu_windows_accept, prepare_input_grad};
