/* Cache blocking for the GEMM driver. When a kernel is prepared, this chooses its microkernel, the
 * size of its blocks, and whether its weights are prepacked, packed in each launch, or read in
 * place. gemm.c has a diagram. */
#include "devices/cpu/gemm/gemm.h"

enum {
    BLOCK_BYTES = 160 * 1024, /* a block of weights, which should stay in the L2 cache */
    USUAL_BLOCK_ROWS = 240,   /* when there is no packing for more rows to repay */
    MAX_BLOCK_COLUMNS = 1024,
    MAX_DOT_DEPTH = 4096, /* dot products can go deeper, as each lane keeps a sum of its own */

    BLOCKS_PER_WORKER = 3, /* enough for work stealing to even out the load */
    MANY_BLOCKS = 12,      /* with this many for each worker, one more or fewer hardly matters */
    BRIEF_NANOSECONDS = 15000, /* a worker with less to do is better off with a single block */
    /* How many weights it is worth reading again, to keep one activation in its thread's cache. */
    WEIGHTS_PER_ACTIVATION = 6,

    FEW_ROWS = 2 * RN_CPU_TILE_ROWS, /* too few to repay packing the weights */
    NEAR_ROWS_BYTES = 512,           /* rows of weights this close are as fast as packed ones */
    MIN_TRANSPOSED_RUN_VECTORS = 4,  /* for dot products to beat packing transposed weights */
    COLD_OUTPUT_BYTES = 512 * 1024,  /* a thread's part of a larger result is not in its caches */
    WEIGHT_READING_ROWS = 2          /* reading the weights takes as long as so many more rows */
};

/* ---- Choosing the microkernel ---- */

/* A rough model of the microkernels, in cycles for one row of the result. The register-tile
 * microkernel does two vector multiply-adds in a cycle. Its depthwise variant must also load a
 * vector for each. Dot products must beat a product that is one vector wide. */
static const double cycles_per_vector = 0.5, depthwise_cycles_per_vector = 1.5;
static const double narrow_cycles_per_k = 0.55;

/* The dot-product microkernel multiplies and stores for each column. For each tile of columns it
 * also loads the row, and adds up the lanes. */
static double dot_cycles(int64_t lanes, int64_t k, int64_t run_length, int64_t n) {
    const double multiply = 0.4, store = 1.5, load = 0.7, add_lanes = 4;
    int64_t runs = k / run_length;
    double vectors = (double)(runs * rn_cpu_divide_up(run_length, lanes));
    double tiles = (double)rn_cpu_divide_up(n, lanes / RN_CPU_DOT_ROWS);
    return (multiply * vectors + store) * (double)n + (load * vectors + add_lanes) * tiles;
}

bool rn_cpu_prefers_dots(const rn_cpu_microkernels *microkernels, int64_t k, int64_t run_length,
                         int64_t n) {
    return microkernels->multiply_dots && n < microkernels->lanes &&
           dot_cycles(microkernels->lanes, k, run_length, n) < narrow_cycles_per_k * (double)k;
}

/* Dot products read transposed weights in place, so they also serve a product that has too few rows
 * to repay packing those. */
static bool should_use_dots(const rn_cpu_gemm *gemm, int64_t rows, bool are_weights_constant) {
    const rn_cpu_microkernels *microkernels = gemm->microkernels;
    const rn_cpu_weights *w = &gemm->weights;
    if (gemm->depthwise || gemm->pooled || !microkernels->multiply_dots)
        return false;
    bool is_transposed = w->row_stride == 1 && w->column_stride > 1;
    bool has_long_runs = gemm->run_length >= MIN_TRANSPOSED_RUN_VECTORS * microkernels->lanes;
    bool has_few_rows = !gemm->is_tile && rows <= 2 * FEW_ROWS;
    if (!are_weights_constant && is_transposed && has_long_runs && has_few_rows)
        return true;
    return rn_cpu_prefers_dots(microkernels, w->k, gemm->run_length, w->n);
}

static void choose_microkernel(rn_cpu_gemm *gemm, int64_t count, int64_t rows,
                               bool are_weights_constant) {
    const rn_cpu_microkernels *microkernels = gemm->microkernels;
    const rn_cpu_weights *w = &gemm->weights;
    double row_cycles;
    if (should_use_dots(gemm, rows, are_weights_constant)) {
        gemm->multiply = microkernels->multiply_dots;
        gemm->panel_width = 1;
        row_cycles = dot_cycles(microkernels->lanes, w->k, gemm->run_length, w->n);
    } else {
        gemm->multiply =
            gemm->depthwise ? microkernels->multiply_depthwise : microkernels->multiply;
        gemm->panel_width = rn_cpu_panel_width(microkernels, w->n);
        double vectors = (double)w->k * (double)rn_cpu_divide_up(w->n, microkernels->lanes);
        row_cycles = vectors * (gemm->depthwise ? depthwise_cycles_per_vector : cycles_per_vector);
    }
    gemm->nanoseconds = RN_CPU_NANOSECONDS_PER_CYCLE * (double)count *
                        (double)(rows + WEIGHT_READING_ROWS) * row_cycles;
    int64_t bytes = rn_shape_count(&w->matrices) * w->k * w->n * (int64_t)gemm->size;
    gemm->nanoseconds = RN_MAX(gemm->nanoseconds, rn_cpu_reading_nanoseconds(bytes));
}

static bool uses_dots(const rn_cpu_gemm *gemm) {
    return gemm->panel_width == 1;
}

/* ---- Choosing the blocks ---- */

static int64_t choose_depth(const rn_cpu_gemm *gemm) {
    int64_t k = gemm->weights.k;
    if (gemm->pooled)
        return k; /* Only finished sums can be pooled. */
    if (!uses_dots(gemm))
        return rn_cpu_balanced_size(k, RN_CPU_MAX_BLOCK_DEPTH, 1);
    /* A block of dot products holds whole runs, or whole vectors of the only run. */
    int64_t unit = gemm->run_length < k ? gemm->run_length : gemm->microkernels->lanes;
    return rn_cpu_balanced_size(k, MAX_DOT_DEPTH, unit);
}

/* The width of the register tiles, of which a block's width is a multiple. */
static int64_t tile_columns(const rn_cpu_gemm *gemm, int64_t rows, int workers) {
    const rn_cpu_microkernels *microkernels = gemm->microkernels;
    int64_t single_row = RN_CPU_SINGLE_ROW_VECTORS * microkernels->lanes;
    bool has_full_panels = gemm->panel_width == microkernels->tile_columns;
    if (rows == 1 && has_full_panels && gemm->weights.n >= workers * single_row)
        return single_row;
    return RN_MAX(gemm->panel_width, microkernels->lanes);
}

static int64_t count_blocks(const rn_cpu_gemm *gemm, int64_t count, int64_t rows) {
    return count * rn_cpu_divide_up(rows, gemm->block_rows) *
           rn_cpu_divide_up(gemm->weights.n, gemm->block_columns);
}

/* With many parts, each is rounded to whole register tiles. With few, it matters more that they are
 * nearly equal. */
static void cut_rows(rn_cpu_gemm *gemm, int64_t rows, int64_t parts) {
    int64_t unit = parts > MANY_BLOCKS ? rn_cpu_tile_rows(gemm->microkernels, gemm->weights.n) : 2;
    gemm->block_rows = rn_cpu_round_up(rn_cpu_divide_up(rows, parts), unit);
}

/* Shrinks the blocks until every worker has a few, and all have the same number. It narrows them
 * first, unless the threads divide the rows and a block is taller than the product is wide. */
static void balance_blocks(rn_cpu_gemm *gemm, int64_t count, int64_t rows, int64_t column_unit,
                           int workers) {
    int64_t n = gemm->weights.n;
    int64_t wanted_each = gemm->nanoseconds / workers < BRIEF_NANOSECONDS ? 1 : BLOCKS_PER_WORKER;
    int64_t part_unit = gemm->splits_rows && count % workers ? workers : 1;
    int64_t row_parts = rn_cpu_round_up(rn_cpu_divide_up(rows, gemm->block_rows), part_unit);
    for (;;) {
        cut_rows(gemm, rows, row_parts);
        int64_t blocks = count_blocks(gemm, count, rows);
        bool is_balanced = blocks >= workers * wanted_each && blocks % workers == 0;
        if (is_balanced || blocks >= (int64_t)workers * MANY_BLOCKS)
            return;
        bool can_narrow = gemm->block_columns > column_unit;
        bool can_shorten = gemm->block_rows > FEW_ROWS;
        bool should_shorten = can_shorten && gemm->splits_rows && n <= gemm->block_rows;
        if (can_narrow && !should_shorten)
            gemm->block_columns =
                rn_cpu_balanced_size(n, gemm->block_columns - column_unit, column_unit);
        else if (can_shorten)
            row_parts += part_unit;
        else
            return;
    }
}

/* A thread that keeps to the same rows finds them in its own cache from one layer to the next. The
 * price is that every thread reads all of the weights, and packs them if they need it. */
static bool should_split_rows(const rn_cpu_gemm *gemm, int64_t rows, int workers,
                              bool packs_each_launch) {
    double k = (double)gemm->weights.k, n = (double)gemm->weights.n;
    if (rows < (int64_t)workers * RN_CPU_TILE_ROWS)
        return false;
    if (packs_each_launch)
        return (double)rows >= n;
    return k * n * workers < WEIGHTS_PER_ACTIVATION * (double)rows * (k + n);
}

static void choose_blocks(rn_cpu_gemm *gemm, int64_t count, int64_t rows, int workers,
                          bool packs_each_launch) {
    int64_t cached_elements = BLOCK_BYTES / (int64_t)gemm->size;
    gemm->block_depth = choose_depth(gemm);

    int64_t unit = tile_columns(gemm, rows, workers);
    int64_t cached_columns = RN_MIN(cached_elements / gemm->block_depth, MAX_BLOCK_COLUMNS);
    int64_t most_columns = RN_MAX(cached_columns / unit, 1) * unit;
    gemm->block_columns = rn_cpu_balanced_size(gemm->weights.n, most_columns, unit);

    /* Each block packs its weights anew, so a taller one packs less in all. A block may also be
     * tall if its rows of A and C fit in the cache. */
    int64_t usual_rows = packs_each_launch ? RN_CPU_MAX_BLOCK_ROWS : USUAL_BLOCK_ROWS;
    int64_t cached_rows = cached_elements / (gemm->block_depth + gemm->block_columns);
    int64_t most_rows = RN_MAX(usual_rows, RN_MIN(cached_rows, RN_CPU_MAX_BLOCK_ROWS));
    cut_rows(gemm, rows, rn_cpu_divide_up(rows, most_rows));

    gemm->splits_rows = should_split_rows(gemm, rows, workers, packs_each_launch);
    if (workers > 1)
        balance_blocks(gemm, count, rows, unit, workers);
}

/* ---- Choosing how the weights are read ---- */

/* Large weights whose panels would be over three quarters padding are not worth keeping packed. But
 * halves must be, because prepacking is also what widens them. */
static bool should_prepack(const rn_cpu_gemm *gemm, const rn_operand *operands) {
    bool is_mostly_padding = 4 * gemm->weights.n < gemm->panel_width;
    bool wastes_memory = is_mostly_padding && rn_cpu_packed_count(gemm) > BLOCK_BYTES;
    return !wastes_memory || operands[1].dtype != operands[0].dtype;
}

static bool needs_no_packing(const rn_cpu_gemm *gemm, int64_t rows) {
    const rn_cpu_weights *w = &gemm->weights;
    if (uses_dots(gemm))
        return w->row_stride == 1;
    bool has_whole_vectors = w->column_stride == 1 && w->n % gemm->microkernels->lanes == 0;
    bool has_near_rows = w->row_stride * (int64_t)gemm->size <= NEAR_ROWS_BYTES;
    return has_whole_vectors && (rows <= FEW_ROWS || has_near_rows);
}

rn_status rn_cpu_gemm_prepare(rn_cpu_kernel *kernel, rn_constant *weights, int64_t count,
                              int64_t rows, int64_t columns, rn_cpu_gemm *gemm) {
    const rn_operand *operands = kernel->desc->operands;
    int64_t n = gemm->weights.n;
    gemm->size = rn_dtype_size(operands[0].dtype);
    gemm->microkernels = rn_cpu_microkernels_for(kernel->isa, gemm->size);
    choose_microkernel(gemm, count, rows, weights != NULL);

    int workers = rn_cpu_useful_threads(kernel->threads, gemm->nanoseconds);
    int64_t output_bytes = count * rows * n * (int64_t)gemm->size;
    gemm->is_output_cold = !gemm->pooled && output_bytes / workers > COLD_OUTPUT_BYTES;

    bool prepacks = weights && should_prepack(gemm, operands);
    gemm->reads_in_place = !prepacks && needs_no_packing(gemm, rows);
    bool packs_each_launch = !prepacks && !gemm->reads_in_place;
    choose_blocks(gemm, count, rows, workers, packs_each_launch);

    RN_TRY(rn_cpu_epilogue_prepare(kernel, columns, !uses_dots(gemm), &gemm->epilogue));
    if (packs_each_launch) {
        int64_t width = rn_cpu_round_up(RN_MIN(gemm->block_columns, n), gemm->panel_width);
        size_t bytes = (size_t)(gemm->block_depth * width) * gemm->size;
        gemm->pack_buffer = rn_cpu_reserve_workspace(kernel, bytes);
    }
    return prepacks ? rn_cpu_gemm_prepack(kernel, weights, NULL, gemm) : RN_OK;
}

const int64_t *rn_cpu_list_multiples(rn_cpu_kernel *kernel, int64_t count, int64_t stride) {
    int64_t *list = RN_NEW(&kernel->arena, int64_t, count);
    for (int64_t i = 0; list && i < count; i++)
        list[i] = i * stride;
    return list;
}
