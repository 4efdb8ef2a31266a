/* Decides by a cost model where Winograd's method pays, and cuts its work into blocks that fit the
 * cache. */
#include "devices/cpu/conv/winograd.h"

enum {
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
    if (rn_cpu_prefers_dots(&cpu->isa->f32_gemm, RN_CPU_WINOGRAD_TAPS * d->channels,
                            rn_cpu_windows_run_length(d), d->out_channels))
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
static int64_t count_blocks(const rn_cpu_winograd_kernel *kernel, int64_t fewest, int workers) {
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
static void choose_blocks(rn_cpu_winograd_kernel *kernel, int workers) {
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

static size_t reserve_points(rn_cpu_winograd_kernel *kernel, int64_t count, int64_t rows,
                             int64_t stride) {
    int64_t elements = count * RN_CPU_WINOGRAD_POINTS * rn_cpu_winograd_stride(rows, stride);
    return rn_cpu_reserve_workspace(&kernel->base, (size_t)elements * sizeof(float));
}

static rn_status prepare_guard(rn_cpu_winograd_kernel *kernel, const rn_constant *filter) {
    rn_cpu_kernel *base = &kernel->base;
    int64_t count = 2 * base->desc->image.out_channels;
    kernel->sizes =
        rn_cpu_reserve_workspace(base, (size_t)kernel->block_tiles * sizeof(rn_cpu_winograd_sizes));
    if (!base->base.absorbed_inputs) {
        kernel->shared_bounds = rn_cpu_reserve_shared(base, (size_t)count * sizeof(float));
        return RN_OK;
    }
    kernel->constant_bounds = RN_NEW(&base->arena, float, count);
    if (!kernel->constant_bounds)
        return RN_OUT_OF_MEMORY;
    /* A kernel that is only explained has no packed weights to measure. */
    kernel->is_sparse =
        !filter->meta &&
        rn_cpu_winograd_find_bounds(&(rn_cpu_call){.kernel = kernel}, kernel->constant_bounds);
    return RN_OK;
}

static rn_status prepare_winograd(rn_cpu_kernel *base, rn_constant *const *constants) {
    rn_cpu_winograd_kernel *kernel = (rn_cpu_winograd_kernel *)base;
    const rn_image_desc *d = &base->desc->image;
    RN_TRY(rn_cpu_prepare_with(base->cpu, &rn_cpu_conv_method, base->desc, base->mode, constants,
                               &base->inner));
    base->base.absorbed_inputs = base->inner->absorbed_inputs;
    base->base.scratch_bytes = base->inner->scratch_bytes;
    base->base.launch = rn_cpu_winograd_launch;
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
    RN_TRY(prepare_guard(kernel, constants[1]));
    kernel->input_points =
        reserve_points(kernel, kernel->pieces, kernel->block_tiles, kernel->depth);
    kernel->filter_points =
        reserve_points(kernel, kernel->keeps_filter ? kernel->panels * kernel->pieces : 1,
                       kernel->depth, kernel->width);
    kernel->sums = reserve_points(kernel, 1, kernel->block_tiles, kernel->width);
    int64_t table_entries = 4 * (2 * kernel->block_tiles + 2); /* the input of one row of tiles */
    kernel->table = rn_cpu_reserve_workspace(base, (size_t)table_entries * sizeof(float *));
    rn_cpu_set_task(base, rn_cpu_winograd_task,
                    rn_cpu_divide_up(kernel->tiles, kernel->block_tiles) * kernel->panels,
                    nanoseconds);
    return RN_OK;
}

const rn_cpu_method rn_cpu_winograd_method = {
    "Winograd convolution", sizeof(rn_cpu_winograd_kernel), takes_winograd, prepare_winograd};
