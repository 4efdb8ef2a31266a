/* Generates the kernels that slide a window over each channel by itself: pools, their gradients,
 * and depthwise convolutions. */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/codegen/program.h"

/* These follow the prototype, which on an H100 took a depthwise 3x3 filter in 80 us to cuDNN's
 * 1,372. A thread makes several outputs only if there are enough to fill the GPU, which there was
 * 2^20, or about 8,000 for each multiprocessor. */
enum { BLOCK_THREADS = 128, WIDE_OUTPUTS_EACH = 7900, WIDE = 4, WIDE_STRIDED = 2 };

enum {
    MAX_UNROLLED_SIDE = 7, /* a line of the window is held in registers */
    MAX_WIDE_SIDE = 5,
    MAX_VECTOR = 8,
    MIN_VECTORS = 1 << 14 /* a larger window with fewer outputs needs all the threads it can get */
};

rn_image_params rn_cuda_image_params(const rn_kernel_desc *desc) {
    const rn_image_desc *image = &desc->image;
    bool pools = desc->family == RN_POOL || desc->family == RN_POOL_GRAD;
    int64_t out_channels = pools ? image->channels : image->out_channels;
    int64_t groups = pools ? 1 : image->groups;
    return (rn_image_params){.count = desc->operands[desc->input_count].count,
                             .channels = image->channels,
                             .group_channels = image->channels / groups,
                             .pixels = image->batch * image->rows.output * image->columns.output,
                             .out_channels = rn_cuda_divider(out_channels),
                             .group_out_channels = rn_cuda_divider(out_channels / groups),
                             .rows = rn_cuda_window(&image->rows),
                             .columns = rn_cuda_window(&image->columns)};
}

/* Whether every coordinate along an axis of the padded image fits 32 bits, with room to spare. */
static bool is_narrow(const rn_window *w) {
    enum { MAX_STEP = 1 << 14, MAX_REACH = 1 << 28 };
    return w->size <= MAX_STEP && w->stride <= MAX_STEP && w->dilation <= MAX_STEP &&
           w->input <= MAX_REACH && w->output <= MAX_REACH / w->stride &&
           w->pad_before >= -MAX_REACH && w->pad_before <= MAX_REACH;
}

static bool is_small(const rn_window *w) {
    return is_narrow(w) && w->size <= MAX_UNROLLED_SIDE;
}

static int channel_width(const rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    int width = rn_cuda_vector_width(jit, desc->operands, rn_kernel_operand_count(desc));
    return rn_cuda_width_dividing(RN_MIN(width, MAX_VECTOR), desc->image.channels);
}

/* Declares the types, V and the Epilogue. The threads count vectors of the output. */
static rn_status emit_common(rn_cuda_jit *jit, const rn_kernel_desc *desc, int width,
                             rn_image_params *params) {
    int64_t channels = params->out_channels.by;
    params->count /= width;
    params->channel_vectors = rn_cuda_divider(channels / width);
    rn_cuda_emit_type(jit, rn_core_input(desc).dtype);
    rn_text_printf(&jit->source, "enum { V = %d };\n", width);
    rn_cuda_emit(jit, rn_cuda_fold_source);
    if (is_narrow(&desc->image.rows) && is_narrow(&desc->image.columns))
        rn_cuda_emit(jit, "#define NARROW_REACH\n");
    rn_cuda_emit(jit, rn_cuda_window_source);
    return rn_cuda_emit_epilogue(jit, desc, (rn_cuda_calling){width, channels});
}

static rn_status add_window_launch(rn_cuda_jit *jit, const rn_kernel_desc *desc, const char *entry,
                                   const rn_image_params *params) {
    rn_cuda_launch launch = rn_cuda_launch_over(entry, desc);
    launch.threads = BLOCK_THREADS;
    return rn_cuda_add_threads(jit, launch, params->count, params, sizeof *params);
}

/* Sets the sizes of the unrolled kernel, whose threads count groups of outputs along a line. */
static void unroll_window(rn_cuda_jit *jit, const rn_kernel_desc *desc, rn_image_params *params) {
    const rn_window *columns = &desc->image.columns;
    bool overlaps =
        columns->dilation == 1 && columns->stride <= 2 && columns->size <= MAX_WIDE_SIDE;
    int wide = 1;
    bool fills_gpu =
        rn_core_result(desc).count >= (int64_t)WIDE_OUTPUTS_EACH * jit->card.processors;
    if (overlaps && fills_gpu && columns->output > 1)
        wide = columns->stride == 1 ? WIDE : WIDE_STRIDED;
    params->column_groups = rn_cuda_divider(rn_cuda_tiles(columns->output, wide));
    params->count = params->count / columns->output * params->column_groups.by;
    rn_text_printf(
        &jit->source, "#define COLUMNS %d\nenum { ROWS = %d, WIDE = %d, STRIDE = %d };\n",
        (int)columns->size, (int)desc->image.rows.size, wide, wide > 1 ? (int)columns->stride : 1);
}

rn_status rn_cuda_generate_window(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_image_desc *image = &desc->image;
    rn_image_params params = rn_cuda_image_params(desc);
    bool filters = desc->family == RN_CONV;
    bool multiplies = params.out_channels.by != image->channels;
    bool unrolls =
        jit->is_fast && !multiplies && is_small(&image->rows) && is_small(&image->columns);
    int width = channel_width(jit, desc);
    if (multiplies || (!unrolls && params.count / width < MIN_VECTORS))
        width = 1;
    if (filters && width > 1)
        jit->aligned_operands |= 1U << 1;
    RN_TRY(rn_cuda_emit_prologue(jit, desc, (rn_cuda_calling){width, image->channels}));
    RN_TRY(emit_common(jit, desc, width, &params));
    bool sums = filters || image->average;
    rn_text_printf(&jit->source, "#define METHOD %s\ntypedef %s<Wide> Fold;\n",
                   filters ? "DEPTHWISE"
                   : sums  ? "AVERAGE"
                           : "MAXIMUM",
                   sums ? "CompensatedSum" : "fold_MAX");
    if (unrolls)
        unroll_window(jit, desc, &params);
    rn_cuda_emit(jit, rn_cuda_pool_source);
    return add_window_launch(jit, desc, unrolls ? "slide_window" : "fold_windows", &params);
}

rn_status rn_cuda_generate_pool_grad(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_image_params params = rn_cuda_image_params(desc);
    int width = channel_width(jit, desc);
    if (width > 1)
        jit->aligned_operands |= (1U << rn_core_input_count(desc)) - 1;
    RN_TRY(emit_common(jit, desc, width, &params));
    rn_text_printf(&jit->source, "enum { AVERAGE = %d };\n", desc->image.average);
    rn_cuda_emit(jit, rn_cuda_pool_grad_source);
    return add_window_launch(jit, desc, "pool_gradient", &params);
}
