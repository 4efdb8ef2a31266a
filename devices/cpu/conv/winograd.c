/* 3x3 convolution of f32 by Winograd's minimal filtering algorithm F(2x2, 3x3). A tile of 2x2
 * output pixels takes 16 multiplications for each pair of channels, in place of 36:
 *
 *     4x4 input tile --> 16 points --+
 *                                    +--> 16 GEMMs over the channels --> 2x2 output tile
 *     3x3 filter     --> 16 points --+
 *
 * The filter is transformed in every launch, a piece at a time, which costs less than fetching 16/9
 * as many weights from memory. So it stays as the direct convolution prepacked it. That kernel also
 * takes over when a result is not finite, because the transforms turn infinities into NaN.
 * winograd_guard.c bounds the error of the finite ones. */
#include "devices/cpu/conv/winograd.h"

#include "devices/cpu/conv/winograd_guard.h"

enum {
    /* With fewer than one weight in so many that counts, the guard would redo most sums. */
    MAX_SPARSITY = 16
};

typedef struct thread_state {
    int64_t block_end; /* the tile that ends the block whose input is transformed now */
    bool has_filter, met_non_finite;
} thread_state;

/* The `index`th set of points from `buffer` on. */
static rn_cpu_winograd_points points_at(const rn_cpu_call *call, size_t buffer, int64_t index,
                                        int64_t rows, int64_t stride) {
    int64_t between = rn_cpu_winograd_stride(rows, stride);
    return (rn_cpu_winograd_points){(float *)(call->workspace + buffer) +
                                        index * RN_CPU_WINOGRAD_POINTS * between,
                                    stride, between};
}

static rn_cpu_winograd_points input_points(const rn_cpu_call *call, int64_t piece) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    return points_at(call, kernel->input_points, piece, kernel->block_tiles, kernel->depth);
}

static rn_cpu_winograd_points filter_points(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    int64_t index = kernel->keeps_filter ? panel * kernel->pieces + piece : 0;
    return points_at(call, kernel->filter_points, index, kernel->depth, kernel->width);
}

/* The tiles from `tile` to the end of their row, or to `end`. */
typedef struct tile_row {
    int64_t image, row, column, tiles; /* the row and column count pixels */
} tile_row;

static tile_row find_tile_row(const rn_cpu_winograd_kernel *kernel, int64_t tile, int64_t end) {
    int64_t line = tile / kernel->tiles_across, across = tile % kernel->tiles_across;
    return (tile_row){line / kernel->tiles_down, 2 * (line % kernel->tiles_down), 2 * across,
                      RN_MIN(kernel->tiles_across - across, end - tile)};
}

static rn_cpu_winograd_sizes *tile_sizes(const rn_cpu_call *call) {
    return (void *)(call->workspace + ((const rn_cpu_winograd_kernel *)call->kernel)->sizes);
}

static const float *image_of(const rn_cpu_call *call, tile_row r) {
    const rn_image_desc *d = &((const rn_cpu_winograd_kernel *)call->kernel)->base.desc->image;
    return (const float *)call->operands[0] +
           r.image * d->rows.input * d->columns.input * d->channels;
}

static void transform_input(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const float **table = (void *)(call->workspace + kernel->table);
    tile_row r;
    for (int64_t tile = first; tile < end; tile += r.tiles) {
        r = find_tile_row(kernel, tile, end);
        rn_cpu_pixel_table input = {table, 2 * r.tiles + 2, d->channels};
        rn_cpu_list_pixels(table, d, image_of(call, r), kernel->zeros, r.row, r.column, 4,
                           input.span);
        for (int64_t piece = 0, channel = 0; piece < kernel->pieces;
             piece++, channel += kernel->depth) {
            rn_cpu_winograd_points to = input_points(call, piece);
            to.data += (tile - first) * to.stride;
            kernel->base.isa->winograd.transform_input(
                to, &input, r.tiles, channel, RN_MIN(d->channels - channel, kernel->depth));
        }
        kernel->base.isa->winograd.measure_input(tile_sizes(call) + (tile - first), &input,
                                                 r.tiles);
    }
}

/* A piece of the filter before its transform, in the prepacked weights or else in the operand. */
static rn_cpu_winograd_points find_taps(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    float *packed = ((const rn_cpu_conv_kernel *)kernel->base.inner)->gemm.prepacked;
    int64_t column = panel * kernel->width, stride = packed ? kernel->width : d->out_channels;
    float *taps = packed ? packed + column * RN_CPU_WINOGRAD_TAPS * d->channels
                         : (float *)call->operands[1] + column;
    return (rn_cpu_winograd_points){taps + piece * kernel->depth * stride, stride,
                                    d->channels * stride};
}

bool rn_cpu_winograd_find_bounds(const rn_cpu_call *call, float *bounds) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    int64_t rows = RN_CPU_WINOGRAD_TAPS * d->channels;
    double weights = (double)(rows * d->out_channels), substantial = weights;
    for (int64_t panel = 0, column = 0; panel < kernel->panels; panel++, column += kernel->width)
        substantial -= rn_cpu_winograd_measure(
            kernel->base.isa, bounds + column, bounds + d->out_channels + column,
            find_taps(call, panel, 0), rows, RN_MIN(d->out_channels - column, kernel->width));
    return substantial * MAX_SPARSITY < weights;
}

static void transform_filter(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    kernel->base.isa->winograd.transform_filter(
        filter_points(call, panel, piece), find_taps(call, panel, piece),
        RN_MIN(d->channels - piece * kernel->depth, kernel->depth),
        RN_MIN(d->out_channels - panel * kernel->width, kernel->width));
}

/* The 16 GEMMs of one piece prefetch the nine taps of the next. A tall GEMM takes a whole tap, and
 * a short one half of a tap. */
static void prefetch_taps(rn_cpu_gemm_block *block, rn_cpu_winograd_points taps, int64_t point) {
    bool whole = block->rows >= 4 * RN_CPU_TILE_ROWS;
    int64_t tap = whole ? point : point / 2, half = whole ? 0 : point % 2 * (block->depth / 2);
    uintptr_t start = (uintptr_t)taps.data +
                      (size_t)(tap * taps.point_stride + half * taps.stride) * sizeof(float);
    block->prefetch_offset = (int64_t)(start - (uintptr_t)block->b);
    block->prefetch_tiles = tap < RN_CPU_WINOGRAD_TAPS ? rn_cpu_prefetch_tiles(block->rows) : 0;
}

/* Runs one GEMM for each point: [tiles, depth] by [depth, width]. */
static void multiply_points(const rn_cpu_call *call, rn_cpu_winograd_points sums, int64_t tiles,
                            int64_t panel, int64_t piece) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const rn_cpu_microkernels *microkernels = &kernel->base.isa->f32_gemm;
    rn_cpu_winograd_points input = input_points(call, piece);
    rn_cpu_winograd_points filter = filter_points(call, panel, piece);
    int64_t columns = RN_MIN(d->out_channels - panel * kernel->width, kernel->width);
    rn_cpu_gemm_block block = {.rows = tiles,
                               .columns = rn_cpu_round_up(columns, microkernels->lanes),
                               .depth = RN_MIN(d->channels - piece * kernel->depth, kernel->depth),
                               .row_offsets = kernel->row_offsets,
                               .depth_offsets = kernel->depth_offsets,
                               .b_stride = kernel->width,
                               .panel_width = kernel->width,
                               .c_stride = sums.stride,
                               .accumulate = piece > 0};
    int64_t next = panel * kernel->pieces + piece + 1;
    bool prefetches = kernel->base.base.absorbed_inputs && !kernel->keeps_filter &&
                      next < kernel->panels * kernel->pieces;
    rn_cpu_winograd_points taps =
        prefetches ? find_taps(call, next / kernel->pieces, next % kernel->pieces) : filter;
    for (int64_t point = 0; point < RN_CPU_WINOGRAD_POINTS; point++) {
        block.a = input.data + point * input.point_stride;
        block.b = filter.data + point * filter.point_stride;
        block.c = sums.data + point * sums.point_stride;
        if (prefetches)
            prefetch_taps(&block, taps, point);
        microkernels->multiply(&block);
    }
}

static rn_fault transform_output(const rn_cpu_call *call, rn_cpu_winograd_points sums,
                                 int64_t first, int64_t end, int64_t channel) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    int shift = kernel->base.mode.is_pooled; /* pooling halves each coordinate */
    int64_t width = d->columns.output >> shift;
    const float *bounds = kernel->constant_bounds ? kernel->constant_bounds
                                                  : (float *)(call->shared + kernel->shared_bounds);
    rn_cpu_winograd_guard guard = {
        .image = d, .zeros = kernel->zeros, .filter = find_taps(call, channel / kernel->width, 0)};
    rn_cpu_winograd_output run = {.channels = RN_MIN(d->out_channels - channel, kernel->width),
                                  .row_stride = width * d->out_channels,
                                  .pixel_stride = d->out_channels,
                                  .pooled = shift,
                                  .spreads = bounds + channel,
                                  .limits = bounds + d->out_channels + channel,
                                  .recheck = rn_cpu_winograd_recheck,
                                  .context = &guard};
    rn_fault fault = RN_NO_FAULT;
    tile_row r;
    for (int64_t tile = first; tile < end; tile += r.tiles, sums.data += r.tiles * sums.stride) {
        r = find_tile_row(kernel, tile, end);
        int64_t pixel = ((r.image * d->rows.output + r.row) >> shift) * width + (r.column >> shift);
        int64_t at = pixel * d->out_channels + channel;
        run.out = (float *)call->operands[kernel->base.desc->input_count] + at;
        run.rows = RN_MIN(d->rows.output - r.row, 2);
        run.pixels = RN_MIN(d->columns.output - r.column, 2 * r.tiles);
        run.sizes = tile_sizes(call) + (tile - first);
        guard.cells = image_of(call, r);
        guard.row = r.row;
        guard.column = r.column;
        rn_cpu_epilogue_bias_clamp(&kernel->epilogue, call, at, channel, sizeof(float),
                                   &run.bias_clamp);
        if (!kernel->base.isa->winograd.transform_output(&run, sums))
            ((thread_state *)call->thread_state)->met_non_finite = true;
        for (int64_t i = 0; kernel->epilogue.program && i < run.rows >> shift; i++) {
            rn_cpu_rect rect = {pixel + i * width, run.pixels >> shift, channel, run.channels};
            fault =
                rn_cpu_greater_fault(fault, rn_cpu_epilogue_run(&kernel->epilogue, call, &rect));
        }
    }
    return fault;
}

/* An item is one block of tiles, by one panel of output channels. */
rn_fault rn_cpu_winograd_task(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_winograd_kernel *kernel = call->kernel;
    thread_state *state = call->thread_state;
    for (int64_t i = 0;
         kernel->keeps_filter && !state->has_filter && i < kernel->panels * kernel->pieces; i++)
        transform_filter(call, i / kernel->pieces, i % kernel->pieces);
    state->has_filter = true;
    rn_cpu_winograd_points sums =
        points_at(call, kernel->sums, 0, kernel->block_tiles, kernel->width);
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end && !state->met_non_finite; i++) {
        int64_t tile = i / kernel->panels * kernel->block_tiles, panel = i % kernel->panels;
        int64_t block_end = RN_MIN(tile + kernel->block_tiles, kernel->tiles);
        if (state->block_end != block_end)
            transform_input(call, tile, block_end);
        state->block_end = block_end;
        for (int64_t piece = 0; piece < kernel->pieces; piece++) {
            if (!kernel->keeps_filter)
                transform_filter(call, panel, piece);
            multiply_points(call, sums, block_end - tile, panel, piece);
        }
        fault = rn_cpu_greater_fault(
            fault, transform_output(call, sums, tile, block_end, panel * kernel->width));
    }
    return fault;
}

rn_status rn_cpu_winograd_launch(const rn_kernel *base, rn_stream *stream, void *const *operands,
                                 void *scratch) {
    const rn_cpu_winograd_kernel *kernel = (const rn_cpu_winograd_kernel *)base;
    const rn_kernel *direct = kernel->base.inner;
    if (kernel->constant_bounds
            ? kernel->is_sparse
            : rn_cpu_winograd_find_bounds(&(rn_cpu_call){.kernel = kernel, .operands = operands},
                                          (float *)((char *)scratch + kernel->shared_bounds)))
        return direct->launch(direct, stream, operands, scratch);
    rn_status status = rn_cpu_launch(base, stream, operands, scratch);
    for (int i = 0; i < kernel->base.split.workers; i++)
        if (((const thread_state *)rn_cpu_thread_state(&kernel->base, scratch, i))->met_non_finite)
            return direct->launch(direct, stream, operands, scratch);
    return status;
}
