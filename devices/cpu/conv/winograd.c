/* 3x3 convolution of f32 by Winograd's minimal filtering algorithm F(2x2, 3x3). A tile of 2x2
 * output pixels takes 16 multiplications for each pair of channels, in place of 36:
 *
 *     4x4 input tile --> 16 points --+
 *                                    +--> 16 GEMMs over the channels --> 2x2 output tile
 *     3x3 filter     --> 16 points --+
 *
 * The filter is transformed in every launch, a piece at a time, which costs less than fetching 16/9
 * as many weights from memory. So it stays as the direct convolution prepacked it. That kernel also
 * takes over when a result is not finite, because the transforms turn infinities into NaN. */
#include "devices/cpu/conv/conv.h"

enum {
    TAPS = 9,
    PIECE_ELEMENTS = 4096,  /* in one point of a piece of the filter */
    MAX_KEPT_FILTER = 5120, /* in one point of a filter that each thread transforms once */
    MAX_PIECE_DEPTH = 128,  /* deeper sums would be less accurate than the direct convolution's */
    KEPT_BLOCK_TILES = 48,  /* the tiles in a block when the transformed filter is kept */
    MAX_BLOCK_TILES = 96,
    BLOCK_ELEMENTS = 16384, /* in one point of a block's transformed input */
    FILTER_TILES = 8,       /* transforming the filter takes as long as multiplying so many tiles */
    MANY_BLOCKS = 4,        /* with more for each worker, blocks are whole register tiles */
    MIN_CHANNELS = 8
};

typedef struct winograd_kernel {
    rn_cpu_kernel base; /* its inner kernel is the direct convolution */
    rn_cpu_epilogue epilogue;
    int64_t tiles_down, tiles_across, tiles, block_tiles;
    int64_t width, panels, depth, pieces; /* a piece of the filter is `depth` by `width` */
    bool keeps_filter;
    const float *zeros;
    const int64_t *row_offsets, *depth_offsets;
    size_t input_points, filter_points, sums, table; /* in the workspace */
} winograd_kernel;

typedef struct thread_state {
    int64_t block_end; /* the tile that ends the block whose input is transformed now */
    bool has_filter, met_non_finite;
} thread_state;

/* The distance between points is an odd number of cache lines, so that they fall in different sets
 * of the cache. */
static int64_t point_stride(int64_t rows, int64_t stride) {
    const int64_t line = RN_CPU_CACHE_LINE / sizeof(float);
    return (rn_cpu_divide_up(rows * stride, line) | 1) * line;
}

/* The `index`th set of points from `buffer` on. */
static rn_cpu_winograd_points points_at(const rn_cpu_call *call, size_t buffer, int64_t index,
                                        int64_t rows, int64_t stride) {
    int64_t between = point_stride(rows, stride);
    return (rn_cpu_winograd_points){(float *)(call->workspace + buffer) +
                                        index * RN_CPU_WINOGRAD_POINTS * between,
                                    stride, between};
}

static rn_cpu_winograd_points input_points(const rn_cpu_call *call, int64_t piece) {
    const winograd_kernel *kernel = call->kernel;
    return points_at(call, kernel->input_points, piece, kernel->block_tiles, kernel->depth);
}

static rn_cpu_winograd_points filter_points(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const winograd_kernel *kernel = call->kernel;
    int64_t index = kernel->keeps_filter ? panel * kernel->pieces + piece : 0;
    return points_at(call, kernel->filter_points, index, kernel->depth, kernel->width);
}

/* The tiles from `tile` to the end of their row, or to `end`. */
typedef struct tile_row {
    int64_t image, row, column, tiles; /* the row and column count pixels */
} tile_row;

static tile_row find_tile_row(const winograd_kernel *kernel, int64_t tile, int64_t end) {
    int64_t line = tile / kernel->tiles_across, across = tile % kernel->tiles_across;
    return (tile_row){line / kernel->tiles_down, 2 * (line % kernel->tiles_down), 2 * across,
                      RN_MIN(kernel->tiles_across - across, end - tile)};
}

static void transform_input(const rn_cpu_call *call, int64_t first, int64_t end) {
    const winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const float **table = (void *)(call->workspace + kernel->table);
    tile_row r;
    for (int64_t tile = first; tile < end; tile += r.tiles) {
        r = find_tile_row(kernel, tile, end);
        rn_cpu_pixel_table input = {table, 2 * r.tiles + 2, d->channels};
        int64_t image = r.image * d->rows.input * d->columns.input * d->channels;
        rn_cpu_list_pixels(table, d, (const float *)call->operands[0] + image, kernel->zeros, r.row,
                           r.column, 4, input.span);
        for (int64_t piece = 0, channel = 0; piece < kernel->pieces;
             piece++, channel += kernel->depth) {
            rn_cpu_winograd_points to = input_points(call, piece);
            to.data += (tile - first) * to.stride;
            kernel->base.isa->winograd.transform_input(
                to, &input, r.tiles, channel, RN_MIN(d->channels - channel, kernel->depth));
        }
    }
}

/* A piece of the filter before its transform, in the prepacked weights or else in the operand. */
static rn_cpu_winograd_points find_taps(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    float *packed = ((const rn_cpu_conv_kernel *)kernel->base.inner)->gemm.prepacked;
    int64_t column = panel * kernel->width, stride = packed ? kernel->width : d->out_channels;
    float *taps =
        packed ? packed + column * TAPS * d->channels : (float *)call->operands[1] + column;
    return (rn_cpu_winograd_points){taps + piece * kernel->depth * stride, stride,
                                    d->channels * stride};
}

static void transform_filter(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const winograd_kernel *kernel = call->kernel;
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
    block->prefetch_tiles = tap < TAPS ? rn_cpu_prefetch_tiles(block->rows) : 0;
}

/* Runs one GEMM for each point: [tiles, depth] by [depth, width]. */
static void multiply_points(const rn_cpu_call *call, rn_cpu_winograd_points sums, int64_t tiles,
                            int64_t panel, int64_t piece) {
    const winograd_kernel *kernel = call->kernel;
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
    const winograd_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    int shift = kernel->base.mode.is_pooled; /* pooling halves each coordinate */
    int64_t width = d->columns.output >> shift;
    rn_cpu_winograd_output run = {.channels = RN_MIN(d->out_channels - channel, kernel->width),
                                  .row_stride = width * d->out_channels,
                                  .pixel_stride = d->out_channels,
                                  .pooled = shift};
    rn_fault fault = RN_NO_FAULT;
    tile_row r;
    for (int64_t tile = first; tile < end; tile += r.tiles, sums.data += r.tiles * sums.stride) {
        r = find_tile_row(kernel, tile, end);
        int64_t pixel = ((r.image * d->rows.output + r.row) >> shift) * width + (r.column >> shift);
        int64_t at = pixel * d->out_channels + channel;
        run.out = (float *)call->operands[kernel->base.desc->input_count] + at;
        run.rows = RN_MIN(d->rows.output - r.row, 2);
        run.pixels = RN_MIN(d->columns.output - r.column, 2 * r.tiles);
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
static rn_fault convolve_tiles(const rn_cpu_call *call, int64_t first, int64_t end) {
    const winograd_kernel *kernel = call->kernel;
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

static rn_status launch_winograd(const rn_kernel *base, rn_stream *stream, void *const *operands,
                                 void *scratch) {
    const winograd_kernel *kernel = (const winograd_kernel *)base;
    const rn_kernel *direct = kernel->base.inner;
    rn_status status = rn_cpu_launch(base, stream, operands, scratch);
    for (int i = 0; i < kernel->base.split.workers; i++)
        if (((const thread_state *)rn_cpu_thread_state(&kernel->base, scratch, i))->met_non_finite)
            return direct->launch(direct, stream, operands, scratch);
    return status;
}

static bool is_dense_3_wide(const rn_window *w) {
    return w->size == 3 && w->stride == 1 && w->dilation == 1;
}

/* A rough model, in cycles. A multiply-add of a vector takes half of one, so for each input channel
 * and vector of outputs a tile takes 18 directly, and here 8 and some overhead. */
static const double direct_tile_cycles = 18, winograd_tile_cycles = 8.5;
static const double transform_cycles = 40; /* for one vector of a tile or of the filter */

static double winograd_cycles(const rn_image_desc *d, double tiles, int64_t lanes) {
    double in = (double)d->channels, out = (double)rn_cpu_divide_up(d->out_channels, lanes);
    double multiplying = winograd_tile_cycles * in * out;
    double transforming = transform_cycles * (in / (double)lanes + out);
    return tiles * (multiplying + transforming) + transform_cycles * in * out;
}

static bool takes_winograd(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    const rn_image_desc *d = &desc->image;
    if (!cpu->config->winograd || desc->operands[0].dtype != RN_F32 || d->groups > 1 ||
        !is_dense_3_wide(&d->rows) || !is_dense_3_wide(&d->columns) || d->channels < MIN_CHANNELS)
        return false;
    if (rn_cpu_prefers_dots(&cpu->isa->f32_gemm, TAPS * d->channels, rn_cpu_windows_run_length(d),
                            d->out_channels))
        return false;
    int64_t lanes = cpu->isa->f32_gemm.lanes;
    /* The choice changes the rounding. So it counts the whole tiles of one image, which depend
     * neither on the batch nor on whether pooling crops an odd row. */
    int64_t down = d->rows.output / 2, across = d->columns.output / 2;
    double tiles = (double)(down * across);
    double direct = direct_tile_cycles * tiles *
                    (double)(d->channels * rn_cpu_divide_up(d->out_channels, lanes));
    return winograd_cycles(d, tiles, lanes) < direct && rn_cpu_windows_accept(cpu, desc, constants);
}

/* Tries counts of blocks from `fewest` up, and returns the one that gives the busiest worker the
 * least to do. */
static int64_t count_blocks(const winograd_kernel *kernel, int64_t fewest, int workers) {
    int64_t best = fewest, least_work = INT64_MAX;
    for (int64_t blocks = fewest; blocks < fewest + workers; blocks++) {
        int64_t item =
            rn_cpu_divide_up(kernel->tiles, blocks) + (kernel->keeps_filter ? 1 : FILTER_TILES);
        int64_t work = rn_cpu_divide_up(blocks * kernel->panels, workers) * item;
        if (work < least_work) {
            best = blocks;
            least_work = work;
        }
    }
    return best;
}

/* If the filter is transformed again for each block, the blocks are larger, to repay that. */
static void choose_blocks(winograd_kernel *kernel, int workers) {
    const rn_image_desc *d = &kernel->base.desc->image;
    const rn_cpu_microkernels *microkernels = &kernel->base.isa->f32_gemm;
    int64_t tile = rn_cpu_tile_rows(microkernels, d->out_channels);
    kernel->width = rn_cpu_panel_width(microkernels, d->out_channels);
    kernel->panels = rn_cpu_divide_up(d->out_channels, kernel->width);
    kernel->depth = rn_cpu_balanced_size(
        d->channels, RN_MIN(PIECE_ELEMENTS / kernel->width, MAX_PIECE_DEPTH), microkernels->lanes);
    kernel->pieces = rn_cpu_divide_up(d->channels, kernel->depth);
    kernel->keeps_filter =
        kernel->pieces * kernel->depth * kernel->panels * kernel->width <= MAX_KEPT_FILTER;
    int64_t most =
        kernel->keeps_filter ? KEPT_BLOCK_TILES : BLOCK_ELEMENTS / d->channels / tile * tile;
    int64_t blocks =
        rn_cpu_divide_up(kernel->tiles, RN_MIN(RN_MAX(most, 4 * tile), MAX_BLOCK_TILES));
    blocks = count_blocks(kernel, blocks, workers);
    kernel->block_tiles = rn_cpu_divide_up(kernel->tiles, blocks);
    if (blocks > MANY_BLOCKS * (int64_t)workers)
        kernel->block_tiles = rn_cpu_round_up(kernel->block_tiles, tile);
}

static size_t reserve_points(winograd_kernel *kernel, int64_t count, int64_t rows, int64_t stride) {
    int64_t elements = count * RN_CPU_WINOGRAD_POINTS * point_stride(rows, stride);
    return rn_cpu_reserve_workspace(&kernel->base, (size_t)elements * sizeof(float));
}

static rn_status prepare_winograd(rn_cpu_kernel *base, rn_constant *const *constants) {
    winograd_kernel *kernel = (winograd_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    RN_TRY(rn_cpu_prepare_with(base->cpu, &rn_cpu_conv_method, base->desc, base->mode, constants,
                               &base->inner));
    base->base.absorbed_inputs = base->inner->absorbed_inputs;
    base->base.scratch_bytes = base->inner->scratch_bytes;
    base->base.launch = launch_winograd;
    base->has_thread_state = true;
    kernel->tiles_down = rn_cpu_divide_up(d->rows.output, 2);
    kernel->tiles_across = rn_cpu_divide_up(d->columns.output, 2);
    kernel->tiles = d->batch * kernel->tiles_down * kernel->tiles_across;
    double nanoseconds = RN_CPU_NANOSECONDS_PER_CYCLE *
                         winograd_cycles(d, (double)kernel->tiles, base->isa->f32_gemm.lanes);
    choose_blocks(kernel, rn_cpu_useful_threads(base->threads, nanoseconds));
    kernel->zeros = RN_NEW(&base->arena, float, d->channels);
    kernel->row_offsets = rn_cpu_list_multiples(base, kernel->block_tiles, kernel->depth);
    kernel->depth_offsets = rn_cpu_list_multiples(base, kernel->depth, 1);
    if (!kernel->zeros || !kernel->row_offsets || !kernel->depth_offsets)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_cpu_epilogue_prepare(base, d->out_channels, true, &kernel->epilogue));
    kernel->input_points =
        reserve_points(kernel, kernel->pieces, kernel->block_tiles, kernel->depth);
    kernel->filter_points =
        reserve_points(kernel, kernel->keeps_filter ? kernel->panels * kernel->pieces : 1,
                       kernel->depth, kernel->width);
    kernel->sums = reserve_points(kernel, 1, kernel->block_tiles, kernel->width);
    int64_t table_entries = 4 * (2 * kernel->block_tiles + 2); /* the input of one row of tiles */
    kernel->table = rn_cpu_reserve_workspace(base, (size_t)table_entries * sizeof(float *));
    rn_cpu_set_task(base, convolve_tiles,
                    rn_cpu_divide_up(kernel->tiles, kernel->block_tiles) * kernel->panels,
                    nanoseconds);
    return RN_OK;
}

const rn_cpu_method rn_cpu_winograd_method = {"Winograd convolution", sizeof(winograd_kernel),
                                              takes_winograd, prepare_winograd};
