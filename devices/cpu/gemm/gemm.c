/* Cuts a product into blocks, and multiplies them. The depth of a block does not depend on the
 * threads, so neither does an element's sum. */
#include "devices/cpu/gemm/gemm.h"

enum {
    BLOCK_BYTES = 160 * 1024, /* of weights, which stay in the second cache */
    USUAL_BLOCK_ROWS = 240,
    MAX_BLOCK_COLUMNS = 1024,
    BLOCKS_PER_WORKER = 3,
    MANY_BLOCKS = 12,               /* for each worker: then one more or less matters little */
    BRIEF_NANOSECONDS = 15000,      /* for a worker, which is better off with one block */
    NEAR_ROWS_BYTES = 512,          /* rows of weights this far apart are as good as packed */
    DOT_DEPTH = 4096,               /* of a block of dot products, whose lanes add apart */
    COLD_BYTES = 512 * 1024,        /* of a result, for each thread */
    FEW_ROWS = 2 * RN_CPU_TILE_ROWS /* too few to repay packing */
};

const int64_t *rn_cpu_list_multiples(rn_cpu_kernel *kernel, int64_t count, int64_t step) {
    int64_t *list = RN_NEW(&kernel->arena, int64_t, count);
    for (int64_t i = 0; list && i < count; i++)
        list[i] = i * step;
    return list;
}

/* Rough cycles for a row. A tile of dot products also has to add up its lanes. */
static double dot_cycles(int64_t lanes, int64_t k, int64_t run, int64_t n) {
    int64_t runs = k / run;
    double vectors = (double)(runs * rn_cpu_divide_up(run, lanes));
    double tiles = (double)rn_cpu_divide_up(n, lanes / RN_CPU_DOT_ROWS);
    return (0.4 * vectors + 1.5) * (double)n + (0.7 * vectors + 4) * tiles;
}

bool rn_cpu_prefers_dots(const rn_cpu_microkernels *microkernels, int64_t k, int64_t run,
                         int64_t n) {
    return microkernels->multiply_by_dots && n < microkernels->lanes &&
           dot_cycles(microkernels->lanes, k, run, n) < 0.55 * (double)k;
}

/* Only finished sums can be pooled. Dot products take whole runs, or part of the only one. */
static int64_t choose_depth(const rn_cpu_gemm *p) {
    int64_t k = p->weights.k;
    if (p->pooled)
        return k;
    if (p->width > 1)
        return rn_cpu_balanced_size(k, RN_CPU_MAX_BLOCK_DEPTH, 1);
    return rn_cpu_balanced_size(k, DOT_DEPTH, p->run < k ? p->run : p->microkernels->lanes);
}

static int64_t count_blocks(const rn_cpu_gemm *p, int64_t count, int64_t rows) {
    return count * rn_cpu_divide_up(rows, p->block_rows) *
           rn_cpu_divide_up(p->weights.n, p->block_columns);
}

/* Many blocks are whole tiles. A few are as equal as can be. */
static void cut_rows(rn_cpu_gemm *p, int64_t rows, int64_t parts) {
    int64_t unit = parts > MANY_BLOCKS ? rn_cpu_tile_rows(p->microkernels, p->weights.n) : 2;
    p->block_rows = rn_cpu_round_up(rn_cpu_divide_up(rows, parts), unit);
}

/* Cuts further, the longer side first, until every worker has a few blocks, and as many. */
static void cut_for_workers(rn_cpu_gemm *p, int64_t count, int64_t rows, int64_t unit,
                            int workers) {
    int64_t n = p->weights.n, parts = rn_cpu_divide_up(rows, p->block_rows);
    int64_t wanted = p->nanoseconds / workers < BRIEF_NANOSECONDS ? 1 : BLOCKS_PER_WORKER;
    int64_t step = p->by_rows && count % workers ? workers : 1;
    for (parts = rn_cpu_round_up(parts, step);;) {
        cut_rows(p, rows, parts);
        int64_t blocks = count_blocks(p, count, rows);
        bool can_narrow = p->block_columns > unit, can_shorten = p->block_rows > FEW_ROWS;
        bool enough = blocks >= workers * wanted;
        if (blocks >= (int64_t)workers * MANY_BLOCKS || (enough && blocks % workers == 0))
            return;
        if (can_narrow && (!can_shorten || !p->by_rows || n > p->block_rows))
            p->block_columns = rn_cpu_balanced_size(n, p->block_columns - unit, unit);
        else if (can_shorten)
            parts += step;
        else
            return;
    }
}

/* Threads that each keep to their own rows find them in their own caches from layer to layer. That
 * is worth reading a few times as many constant weights for. */
static bool is_better_by_rows(const rn_cpu_gemm *p, int64_t rows, int workers, bool packs) {
    double k = (double)p->weights.k, n = (double)p->weights.n;
    if (rows < (int64_t)workers * RN_CPU_TILE_ROWS)
        return false;
    return packs ? (double)rows >= n : k * n * workers < 6 * (double)rows * (k + n);
}

static void choose_blocks(rn_cpu_gemm *p, int64_t count, int64_t rows, int workers, bool packs) {
    int64_t n = p->weights.n, block = BLOCK_BYTES / (int64_t)p->size;
    int64_t lanes = p->microkernels->lanes, long_row = 8 * lanes;
    int64_t unit = RN_MAX(p->width, lanes); /* a tile's columns */
    if (rows == 1 && p->width == p->microkernels->panel && n >= workers * long_row)
        unit = long_row;
    p->block_depth = choose_depth(p);
    int64_t columns = RN_MAX(RN_MIN(block / p->block_depth, MAX_BLOCK_COLUMNS) / unit, 1) * unit;
    p->block_columns = rn_cpu_balanced_size(n, columns, unit);
    int64_t cached_rows = block / (p->block_depth + p->block_columns);
    int64_t usual_rows = packs ? RN_CPU_MAX_BLOCK_ROWS : USUAL_BLOCK_ROWS;
    cut_rows(
        p, rows,
        rn_cpu_divide_up(rows, RN_MAX(usual_rows, RN_MIN(cached_rows, RN_CPU_MAX_BLOCK_ROWS))));
    p->by_rows = is_better_by_rows(p, rows, workers, packs);
    if (workers > 1)
        cut_for_workers(p, count, rows, unit, workers);
}

/* They also spare a few rows the turning of weights that are transposed. */
static bool takes_dots(const rn_cpu_gemm *p, int64_t rows, bool constant) {
    const rn_cpu_microkernels *m = p->microkernels;
    const rn_cpu_weights *w = &p->weights;
    if (p->depthwise || p->pooled || !m->multiply_by_dots)
        return false;
    bool transposed = !constant && w->row == 1 && w->column > 1 && p->run >= 4 * m->lanes;
    return (transposed && !p->is_slice && rows <= 2 * FEW_ROWS) ||
           rn_cpu_prefers_dots(m, w->k, p->run, w->n);
}

static void choose_microkernel(rn_cpu_gemm *p, int64_t count, int64_t rows, bool constant) {
    const rn_cpu_microkernels *m = p->microkernels;
    const rn_cpu_weights *w = &p->weights;
    bool dots = takes_dots(p, rows, constant);
    p->multiply = dots ? m->multiply_by_dots : p->depthwise ? m->multiply_depthwise : m->multiply;
    p->width = dots ? 1 : rn_cpu_panel_width(m, w->n);
    /* Two vectors of multiply-adds a cycle, and the time to read the weights. */
    double vectors = (double)w->k * (double)rn_cpu_divide_up(w->n, m->lanes);
    double cycles =
        dots ? dot_cycles(m->lanes, w->k, p->run, w->n) : vectors * (p->depthwise ? 1.5 : 0.5);
    p->nanoseconds = 0.3 * (double)count * (double)(rows + 2) * cycles;
}

/* Whether weights that are not constants are as good where they are as packed. */
static bool lie_well(const rn_cpu_gemm *p, int64_t rows) {
    const rn_cpu_weights *w = &p->weights;
    if (p->width == 1)
        return w->row == 1;
    return w->column == 1 && w->n % p->microkernels->lanes == 0 &&
           (rows <= FEW_ROWS || w->row * (int64_t)p->size <= NEAR_ROWS_BYTES);
}

rn_status rn_cpu_gemm_prepare(rn_cpu_kernel *kernel, rn_constant *weights, int64_t count,
                              int64_t rows, int64_t columns, rn_cpu_gemm *p) {
    const rn_operand *operands = kernel->desc->operands;
    const rn_cpu_weights *w = &p->weights;
    p->size = rn_dtype_size(operands[0].dtype);
    p->microkernels = rn_cpu_microkernels_for(kernel->isa, p->size);
    choose_microkernel(p, count, rows, weights);
    int workers = rn_cpu_useful_threads(kernel->cpu->threads, p->nanoseconds);
    bool mostly_padding = 4 * w->n < p->width && rn_cpu_packed_count(p) > BLOCK_BYTES;
    bool packs_once = weights && (!mostly_padding || operands[1].dtype != operands[0].dtype);
    p->in_place = !packs_once && lie_well(p, rows);
    p->cold = !p->pooled && count * rows * w->n * (int64_t)p->size / workers > COLD_BYTES;
    choose_blocks(p, count, rows, workers, !packs_once && !p->in_place);
    RN_TRY(rn_cpu_epilogue_prepare(kernel, columns, p->width > 1, &p->epilogue));
    if (packs_once)
        return rn_cpu_gemm_prepack(kernel, weights, NULL, p);
    int64_t block = p->block_depth * rn_cpu_round_up(RN_MIN(p->block_columns, w->n), p->width);
    if (!p->in_place)
        p->buffer = rn_cpu_reserve_workspace(kernel, (size_t)block * p->size);
    return RN_OK;
}

/* Points the block at its weights, from row k on. */
static void find_weights(const rn_cpu_gemm *p, const rn_cpu_call *call, rn_cpu_gemm_block *block,
                         int64_t matrix, int64_t k, int64_t column) {
    const rn_cpu_weights *w = &p->weights;
    block->b_step = block->panel = p->width;
    block->ahead = block->ahead_tiles = 0;
    if (p->packed) {
        int64_t at = (matrix ? matrix * rn_cpu_packed_count(p) : 0) + column * w->k + k * p->width;
        block->b = rn_cpu_element(p->packed, at, p->size);
        block->panel_step = w->k * p->width;
        if (k + block->depth < w->k)
            block->ahead = block->depth * p->width * (int64_t)p->size;
        else if (column + p->block_columns < w->n)
            block->ahead = (p->block_columns * w->k - k * p->width) * (int64_t)p->size;
        if (block->ahead)
            block->ahead_tiles = rn_cpu_prefetch_tiles(block->rows);
        return;
    }
    int64_t start = rn_view_position(&w->starts, &w->matrices, matrix);
    block->b = rn_cpu_element(call->operands[1], start + k * w->row + column * w->column, p->size);
    if (p->in_place) {
        block->b_step = w->row;
        block->panel_step = p->width * w->column;
        return;
    }
    const rn_cpu_kernel *kernel = call->kernel;
    rn_cpu_pack_block(kernel->isa, p, call->workspace + p->buffer, block->b, block->depth,
                      block->columns);
    block->b = call->workspace + p->buffer;
    block->panel_step = block->depth * p->width;
}

rn_fault rn_cpu_gemm_run(const rn_cpu_gemm *p, const rn_cpu_call *call, const void *a,
                         const int64_t *starts, int64_t matrix, int64_t column,
                         const rn_cpu_rect *region) {
    const rn_cpu_epilogue *epilogue = &p->epilogue;
    void *output = call->operands[((const rn_cpu_kernel *)call->kernel)->desc->input_count];
    int64_t at = region->row * epilogue->columns + region->column;
    rn_cpu_gemm_block block; /* an initialiser's zeroing would show in the time of a tiny product */
    block.pooled = p->pooled;
    block.rows = region->rows * (p->pooled ? 4 : 1);
    block.columns = region->columns;
    block.starts = starts;
    block.cold = p->cold;
    block.c = rn_cpu_element(output, at, p->size);
    block.c_step = epilogue->columns;
    for (int64_t k = 0; k < p->weights.k; k += block.depth) {
        block.depth = RN_MIN(p->weights.k - k, p->block_depth);
        block.offsets = p->offsets + (p->a_step ? 0 : k);
        block.a = rn_cpu_element(a, k * p->a_step + (p->depthwise ? column : 0), p->size);
        block.run = RN_MIN(p->run, block.depth);
        block.accumulate = k > 0;
        block.finish = (rn_cpu_bias_clamp){0};
        if (k + block.depth == p->weights.k)
            rn_cpu_epilogue_bias_clamp(epilogue, call, at, region->column, p->size, &block.finish);
        find_weights(p, call, &block, matrix, k, column);
        p->multiply(&block);
    }
    return epilogue->program ? rn_cpu_epilogue_run(epilogue, call, region) : RN_NO_FAULT;
}
