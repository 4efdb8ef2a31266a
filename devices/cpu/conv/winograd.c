/* 3x3 convolution of f32 by Winograd's F(2x2, 3x3): each tile of 2x2 output pixels takes 16
 * multiplications for a pair of channels, in place of 36. Cells and filter are transformed into 16
 * points each, there is one matrix product for each point, and its results are transformed back.
 *
 * The filter is transformed a piece at a time in every launch, which costs less than fetching 16/9
 * as many weights from memory. So it stays as the direct convolution packed it, and that takes over
 * when a result is not finite, since here infinities cancel into NaN. */

#include "devices/cpu/conv/conv.h"

enum {
    TAPS = 9,
    PIECE = 4096,       /* elements of one point of a piece of the filter */
    KEPT_FILTER = 5120, /* the same of a whole filter that a thread transforms only once */
    MOST_DEPTH = 128,   /* of a piece: deeper sums would be less accurate than the direct ones */
    KEPT_BLOCK_TILES = 48,
    BLOCK_TILES = 96,
    BLOCK_ELEMENTS = 16384, /* of one point of a block's cells */
    FILTER_TILES = 8,       /* take as long to multiply as the filter does to transform */
    LEAST_CHANNELS = 8
};

typedef struct winograd_kernel {
    rn_cpu_kernel base; /* its inner kernel is the direct convolution */
    rn_cpu_epilogue epilogue;
    int64_t tiles_down, tiles_across, tiles, block_tiles;
    int64_t width, panels, depth, pieces; /* a piece of the filter is `depth` by `width` */
    bool keeps_filter;
    const float *zeros;
    const int64_t *row_offsets, *depth_offsets;
    size_t cell_points, filter_points, sums, cells; /* in the workspace */
} winograd_kernel;

typedef struct thread_state {
    int64_t block_end; /* in tiles, of the block whose cells are transformed */
    bool has_filter, met_infinity;
} thread_state;

/* An odd number of lines keeps the points from falling into one set of the cache. */
static int64_t point_stride(int64_t rows, int64_t step) {
    const int64_t line = RN_CPU_CACHE_LINE / sizeof(float);
    return (rn_cpu_divide_up(rows * step, line) | 1) * line;
}

/* The `index`th set of points from `buffer` on. */
static rn_cpu_winograd_points points_at(const rn_cpu_call *call, size_t buffer, int64_t index,
                                        int64_t rows, int64_t step) {
    int64_t between = point_stride(rows, step);
    return (rn_cpu_winograd_points){(float *)(call->workspace + buffer) +
                                        index * RN_CPU_WINOGRAD_POINTS * between,
                                    step, between};
}

static rn_cpu_winograd_points cell_points(const rn_cpu_call *call, int64_t piece) {
    const winograd_kernel *k = call->kernel;
    return points_at(call, k->cell_points, piece, k->block_tiles, k->depth);
}

static rn_cpu_winograd_points filter_points(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const winograd_kernel *k = call->kernel;
    int64_t index = k->keeps_filter ? panel * k->pieces + piece : 0;
    return points_at(call, k->filter_points, index, k->depth, k->width);
}

/* The tiles from `tile` to the end of their row, or to `end`. */
typedef struct tile_row {
    int64_t image, row, column, tiles; /* the middle two in pixels */
} tile_row;

static tile_row find_tile_row(const winograd_kernel *k, int64_t tile, int64_t end) {
    int64_t line = tile / k->tiles_across, across = tile % k->tiles_across;
    return (tile_row){line / k->tiles_down, 2 * (line % k->tiles_down), 2 * across,
                      RN_MIN(k->tiles_across - across, end - tile)};
}

static void transform_cells(const rn_cpu_call *call, int64_t first, int64_t end) {
    const winograd_kernel *k = call->kernel;
    const rn_image_desc *d = &k->base.desc->image;
    const float **table = (void *)(call->workspace + k->cells);
    tile_row r;
    for (int64_t tile = first; tile < end; tile += r.tiles) {
        r = find_tile_row(k, tile, end);
        rn_cpu_pixel_table cells = {table, 2 * r.tiles + 2, d->channels};
        int64_t image = r.image * d->rows.input * d->columns.input * d->channels;
        rn_cpu_list_pixels(table, d, (const float *)call->operands[0] + image, k->zeros, r.row,
                           r.column, 4, cells.span);
        for (int64_t piece = 0, channel = 0; piece < k->pieces; piece++, channel += k->depth) {
            rn_cpu_winograd_points to = cell_points(call, piece);
            to.data += (tile - first) * to.stride;
            k->base.isa->winograd.transform_input(to, &cells, r.tiles, channel,
                                                  RN_MIN(d->channels - channel, k->depth));
        }
    }
}

static rn_cpu_winograd_points find_taps(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const winograd_kernel *k = call->kernel;
    const rn_image_desc *d = &k->base.desc->image;
    float *packed = ((const rn_cpu_conv_kernel *)k->base.inner)->gemm.prepacked;
    int64_t column = panel * k->width, step = packed ? k->width : d->out_channels;
    float *taps =
        packed ? packed + column * TAPS * d->channels : (float *)call->operands[1] + column;
    return (rn_cpu_winograd_points){taps + piece * k->depth * step, step, d->channels * step};
}

static void transform_filter(const rn_cpu_call *call, int64_t panel, int64_t piece) {
    const winograd_kernel *k = call->kernel;
    const rn_image_desc *d = &k->base.desc->image;
    k->base.isa->winograd.transform_filter(filter_points(call, panel, piece),
                                           find_taps(call, panel, piece),
                                           RN_MIN(d->channels - piece * k->depth, k->depth),
                                           RN_MIN(d->out_channels - panel * k->width, k->width));
}

/* The products of the points share the prefetching of the next piece's taps, half a tap each. */
static void look_ahead(rn_cpu_gemm_block *block, rn_cpu_winograd_points taps, int64_t point) {
    bool whole = block->rows >= 4 * RN_CPU_TILE_ROWS;
    int64_t tap = whole ? point : point / 2, half = whole ? 0 : point % 2 * (block->depth / 2);
    uintptr_t start = (uintptr_t)taps.data +
                      (size_t)(tap * taps.point_stride + half * taps.stride) * sizeof(float);
    block->prefetch_offset = (int64_t)(start - (uintptr_t)block->b);
    block->prefetch_tiles = tap < TAPS ? rn_cpu_prefetch_tiles(block->rows) : 0;
}

static void multiply_points(const rn_cpu_call *call, rn_cpu_winograd_points sums, int64_t tiles,
                            int64_t panel, int64_t piece) {
    const winograd_kernel *k = call->kernel;
    const rn_image_desc *d = &k->base.desc->image;
    const rn_cpu_microkernels *microkernels = &k->base.isa->f32_gemm;
    rn_cpu_winograd_points cells = cell_points(call, piece),
                           filter = filter_points(call, panel, piece);
    int64_t columns = RN_MIN(d->out_channels - panel * k->width, k->width);
    rn_cpu_gemm_block block = {.rows = tiles,
                               .columns = rn_cpu_round_up(columns, microkernels->lanes),
                               .depth = RN_MIN(d->channels - piece * k->depth, k->depth),
                               .row_offsets = k->row_offsets,
                               .depth_offsets = k->depth_offsets,
                               .b_stride = k->width,
                               .panel_width = k->width,
                               .c_stride = sums.stride,
                               .accumulate = piece > 0};
    int64_t next = panel * k->pieces + piece + 1;
    bool looks_ahead =
        k->base.base.absorbed_inputs && !k->keeps_filter && next < k->panels * k->pieces;
    rn_cpu_winograd_points taps =
        looks_ahead ? find_taps(call, next / k->pieces, next % k->pieces) : filter;
    for (int64_t point = 0; point < RN_CPU_WINOGRAD_POINTS; point++) {
        block.a = cells.data + point * cells.point_stride;
        block.b = filter.data + point * filter.point_stride;
        block.c = sums.data + point * sums.point_stride;
        if (looks_ahead)
            look_ahead(&block, taps, point);
        microkernels->multiply(&block);
    }
}

static rn_fault write_pixels(const rn_cpu_call *call, rn_cpu_winograd_points sums, int64_t first,
                             int64_t end, int64_t channel) {
    const winograd_kernel *k = call->kernel;
    const rn_image_desc *d = &k->base.desc->image;
    int shift = k->base.desc->is_pooled; /* from the convolution's pixels to the result's */
    int64_t width = d->columns.output >> shift;
    rn_cpu_winograd_output run = {.channels = RN_MIN(d->out_channels - channel, k->width),
                                  .row_stride = width * d->out_channels,
                                  .pixel_stride = d->out_channels,
                                  .pooled = shift};
    rn_fault fault = RN_NO_FAULT;
    tile_row r;
    for (int64_t tile = first; tile < end; tile += r.tiles, sums.data += r.tiles * sums.stride) {
        r = find_tile_row(k, tile, end);
        int64_t pixel = ((r.image * d->rows.output + r.row) >> shift) * width + (r.column >> shift);
        int64_t at = pixel * d->out_channels + channel;
        run.out = (float *)call->operands[k->base.desc->input_count] + at;
        run.rows = RN_MIN(d->rows.output - r.row, 2);
        run.pixels = RN_MIN(d->columns.output - r.column, 2 * r.tiles);
        rn_cpu_epilogue_bias_clamp(&k->epilogue, call, at, channel, sizeof(float), &run.bias_clamp);
        if (!k->base.isa->winograd.transform_output(&run, sums))
            ((thread_state *)call->thread_state)->met_infinity = true;
        for (int64_t i = 0; k->epilogue.program && i < run.rows >> shift; i++) {
            rn_cpu_rect region = {pixel + i * width, run.pixels >> shift, channel, run.channels};
            fault = rn_cpu_greater_fault(fault, rn_cpu_epilogue_run(&k->epilogue, call, &region));
        }
    }
    return fault;
}

/* Each block of tiles has an item for each panel of output channels. */
static rn_fault convolve_tiles(const rn_cpu_call *call, int64_t first, int64_t end) {
    const winograd_kernel *k = call->kernel;
    thread_state *m = call->thread_state;
    for (int64_t i = 0; k->keeps_filter && !m->has_filter && i < k->panels * k->pieces; i++)
        transform_filter(call, i / k->pieces, i % k->pieces);
    m->has_filter = true;
    rn_cpu_winograd_points sums = points_at(call, k->sums, 0, k->block_tiles, k->width);
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end && !m->met_infinity; i++) {
        int64_t tile = i / k->panels * k->block_tiles, panel = i % k->panels;
        int64_t block_end = RN_MIN(tile + k->block_tiles, k->tiles);
        if (m->block_end != block_end)
            transform_cells(call, tile, block_end);
        m->block_end = block_end;
        for (int64_t piece = 0; piece < k->pieces; piece++) {
            if (!k->keeps_filter)
                transform_filter(call, panel, piece);
            multiply_points(call, sums, block_end - tile, panel, piece);
        }
        fault = rn_cpu_greater_fault(fault,
                                     write_pixels(call, sums, tile, block_end, panel * k->width));
    }
    return fault;
}

static rn_status launch_winograd(const rn_kernel *base, rn_stream *stream, void *const *operands,
                                 void *scratch) {
    const winograd_kernel *k = (const winograd_kernel *)base;
    const rn_kernel *direct = k->base.inner;
    rn_status status = rn_cpu_launch(base, stream, operands, scratch);
    for (int i = 0; i < k->base.split.workers; i++)
        if (((const thread_state *)rn_cpu_thread_state(&k->base, scratch, i))->met_infinity)
            return direct->launch(direct, stream, operands, scratch);
    return status;
}

static bool is_plain_3(const rn_window *w) {
    return w->size == 3 && w->stride == 1 && w->dilation == 1;
}

/* Rough cycles for so many tiles. */
static double winograd_cycles(const rn_image_desc *d, double tiles, int64_t lanes) {
    double in = (double)d->channels, out = (double)rn_cpu_divide_up(d->out_channels, lanes);
    return tiles * (8.5 * in * out + 40 * (in / (double)lanes + out)) + 40 * in * out;
}

static bool takes_winograd(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    const rn_image_desc *d = &desc->image;
    if (!cpu->config->winograd || desc->operands[0].dtype != RN_F32 || d->groups > 1 ||
        !is_plain_3(&d->rows) || !is_plain_3(&d->columns) || d->channels < LEAST_CHANNELS)
        return false;
    if (rn_cpu_prefers_dots(&cpu->isa->f32_gemm, TAPS * d->channels, rn_cpu_windows_run_length(d),
                            d->out_channels))
        return false;
    int64_t lanes = cpu->isa->f32_gemm.lanes;
    /* Rounding must depend neither on the batch, nor on whether pooling crops an odd row. */
    int64_t down = d->rows.output / 2, across = d->columns.output / 2;
    double tiles = (double)(down * across);
    double direct = 18 * tiles * (double)(d->channels * rn_cpu_divide_up(d->out_channels, lanes));
    return winograd_cycles(d, tiles, lanes) < direct && rn_cpu_windows_accept(cpu, desc, constants);
}

/* From the fewest blocks that fit on, finds how many leave the busiest worker the least to do. */
static int64_t count_blocks(const winograd_kernel *k, int64_t fewest, int workers) {
    int64_t best = fewest, least_work = INT64_MAX;
    for (int64_t blocks = fewest; blocks < fewest + workers; blocks++) {
        int64_t item = rn_cpu_divide_up(k->tiles, blocks) + (k->keeps_filter ? 1 : FILTER_TILES);
        int64_t work = rn_cpu_divide_up(blocks * k->panels, workers) * item;
        if (work < least_work) {
            best = blocks;
            least_work = work;
        }
    }
    return best;
}

/* Blocks are large where each has the filter transformed anew. */
static void choose_blocks(winograd_kernel *k, int workers) {
    const rn_image_desc *d = &k->base.desc->image;
    const rn_cpu_microkernels *microkernels = &k->base.isa->f32_gemm;
    int64_t tile = rn_cpu_tile_rows(microkernels, d->out_channels);
    k->width = rn_cpu_panel_width(microkernels, d->out_channels);
    k->panels = rn_cpu_divide_up(d->out_channels, k->width);
    k->depth = rn_cpu_balanced_size(d->channels, RN_MIN(PIECE / k->width, MOST_DEPTH),
                                    microkernels->lanes);
    k->pieces = rn_cpu_divide_up(d->channels, k->depth);
    k->keeps_filter = k->pieces * k->depth * k->panels * k->width <= KEPT_FILTER;
    int64_t most = k->keeps_filter ? KEPT_BLOCK_TILES : BLOCK_ELEMENTS / d->channels / tile * tile;
    int64_t blocks = rn_cpu_divide_up(k->tiles, RN_MIN(RN_MAX(most, 4 * tile), BLOCK_TILES));
    blocks = count_blocks(k, blocks, workers);
    k->block_tiles = rn_cpu_divide_up(k->tiles, blocks);
    if (blocks > 4 * (int64_t)workers)
        k->block_tiles = rn_cpu_round_up(k->block_tiles, tile);
}

static size_t reserve_points(winograd_kernel *k, int64_t count, int64_t rows, int64_t step) {
    int64_t elements = count * RN_CPU_WINOGRAD_POINTS * point_stride(rows, step);
    return rn_cpu_reserve_workspace(&k->base, (size_t)elements * sizeof(float));
}

static rn_status prepare_winograd(rn_cpu_kernel *base, rn_constant *const *constants) {
    winograd_kernel *k = (winograd_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    RN_TRY(
        rn_cpu_prepare_with(base->cpu, &rn_cpu_conv_method, base->desc, constants, &base->inner));
    base->base.absorbed_inputs = base->inner->absorbed_inputs;
    base->base.scratch_bytes = base->inner->scratch_bytes;
    base->base.launch = launch_winograd;
    base->has_thread_state = true;
    k->tiles_down = rn_cpu_divide_up(d->rows.output, 2);
    k->tiles_across = rn_cpu_divide_up(d->columns.output, 2);
    k->tiles = d->batch * k->tiles_down * k->tiles_across;
    double nanoseconds = 0.3 * winograd_cycles(d, (double)k->tiles, base->isa->f32_gemm.lanes);
    choose_blocks(k, rn_cpu_useful_threads(base->cpu->threads, nanoseconds));
    k->zeros = RN_NEW(&base->arena, float, d->channels);
    k->row_offsets = rn_cpu_list_multiples(base, k->block_tiles, k->depth);
    k->depth_offsets = rn_cpu_list_multiples(base, k->depth, 1);
    if (!k->zeros || !k->row_offsets || !k->depth_offsets)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_cpu_epilogue_prepare(base, d->out_channels, true, &k->epilogue));
    k->cell_points = reserve_points(k, k->pieces, k->block_tiles, k->depth);
    k->filter_points =
        reserve_points(k, k->keeps_filter ? k->panels * k->pieces : 1, k->depth, k->width);
    k->sums = reserve_points(k, 1, k->block_tiles, k->width);
    k->cells = rn_cpu_reserve_workspace(base, (size_t)(8 * k->block_tiles + 8) * sizeof(float *));
    rn_cpu_set_task(base, convolve_tiles, rn_cpu_divide_up(k->tiles, k->block_tiles) * k->panels,
                    nanoseconds);
    return RN_OK;
}

const rn_cpu_method rn_cpu_winograd_method = {"Winograd convolution", sizeof(winograd_kernel),
                                              takes_winograd, prepare_winograd};
