/* Blocks, packs and multiplies. The depth of a block depends on k alone, so an element's sum is the
 * same for every batch size and number of threads. */
#include "devices/cpu/product.h"

#include <string.h>

enum {
    BLOCK_BYTES = 160 * 1024, /* of weights, which stay in the second cache */
    USUAL_BLOCK_ROWS = 240,
    MAX_BLOCK_COLUMNS = 1024,
    BLOCKS_PER_WORKER = 3,
    MANY_BLOCKS = 12,           /* for each worker: then one more or less matters little */
    BRIEF_NANOSECONDS = 15000,  /* for a worker, which is better off with one block */
    NEAR_ROWS_BYTES = 512,      /* rows of weights this far apart are as good as packed */
    DOT_DEPTH = 4096,           /* of a block of dot products, whose lanes add apart */
    PACKED_TOGETHER = 8,        /* panels */
    COLD_BYTES = 512 * 1024,    /* of a result, for each thread */
    FEW_ROWS = 2 * RN_TILE_ROWS /* too few to repay packing */
};

const int64_t *rn_list_multiples(rn_cpu_kernel *kernel, int64_t count, int64_t step) {
    int64_t *list = RN_NEW(&kernel->arena, int64_t, count);
    for (int64_t i = 0; list && i < count; i++) list[i] = i * step;
    return list;
}

void rn_pack_panels(const rn_isa *isa, size_t size, void *to, int64_t width, rn_grid from,
                    int64_t depth, int64_t columns) {
    if (from.column == 1 && width > 1) {
        rn_microkernels_for(isa, size)->pack(to, width, from.data, from.row, depth, columns);
        return;
    }
    for (int64_t j = 0; j < columns; j += width) {
        rn_grid panel = {rn_element(to, j * depth, size), width, 1};
        rn_grid source = {rn_element(from.data, j * from.column, size), from.row, from.column};
        if (columns - j < width) memset(panel.data, 0, (size_t)(depth * width) * size);
        rn_copy_grid(isa, size, panel, source, depth, RN_MIN(columns - j, width));
    }
}

static void pack(const rn_isa *isa, const rn_product *p, void *to, const void *from, int64_t depth,
                 int64_t columns) {
    rn_grid source = {(void *)from, p->weights.row, p->weights.column};
    rn_pack_panels(isa, p->size, to, p->width, source, depth, columns);
}

static int64_t packed_count(const rn_product *p) {
    return rn_round_up(p->weights.n, p->width) * p->weights.k;
}

typedef struct packing {
    const rn_cpu_kernel *kernel;
    const rn_product *product;
    void *to;
    const void *from;
} packing;

/* An item is a panel. Those of one matrix go together, which reads its rows in order. */
static void pack_items(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing *job = context;
    const rn_product *p = job->product;
    const rn_weights *w = &p->weights;
    for (int64_t panels = rn_divide_up(w->n, p->width), count; first < end; first += count) {
        int64_t column = first % panels * p->width;
        int64_t start = rn_view_locate(&w->starts, &w->matrices, first / panels);
        count = RN_MIN(RN_MIN(end - first, panels - first % panels), PACKED_TOGETHER);
        pack(job->kernel->isa, p, rn_element(job->to, first * p->width * w->k, p->size),
             rn_element(job->from, start + column * w->column, p->size), w->k,
             RN_MIN(w->n - column, count * p->width));
    }
}

static void pack_matrices(packing job) {
    const rn_product *p = job.product;
    rn_pool *pool = job.kernel->cpu->pool;
    int64_t panels = rn_shape_count(&p->weights.matrices) * rn_divide_up(p->weights.n, p->width);
    rn_split split = rn_pool_split(pool, panels, 0.5 * (double)(panels * p->width * p->weights.k));
    split.grains = split.workers;
    rn_pool_share(pool, &split, pack_items, &job);
}

/* Constant weights may be halves, though the product is in f32. */
static rn_status derive_packed(void *context, const rn_constant *constant, void *memory) {
    const packing *job = context;
    rn_operand source = job->kernel->desc->operands[1];
    float *widened = NULL;
    if (rn_dtype_in(source.dtype, RN_HALVES)) {
        widened = rn_alloc((size_t)source.count * sizeof *widened);
        if (!widened) return rn_out_of_memory();
        rn_loop *widen = job->kernel->isa->to_f32[source.dtype];
        (void)widen(widened, constant->data, constant->data, NULL, source.count);
    }
    pack_matrices((packing){job->kernel, job->product, memory, widened ? widened : constant->data});
    rn_free(widened);
    return RN_OK;
}

static rn_status pack_constant(rn_cpu_kernel *kernel, rn_constant *constant, rn_product *p) {
    const rn_weights *w = &p->weights;
    const int64_t facts[] = {
        kernel->desc->operands[1].dtype, p->width, w->k, w->n, w->row, w->column, w->starts.offset};
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, facts, sizeof facts);
    for (int axis = 0; axis < w->matrices.rank; axis++) {
        if (w->matrices.dims[axis] == 1) continue;
        rn_fingerprint_add_int(&layout, w->matrices.dims[axis]);
        rn_fingerprint_add_int(&layout, w->starts.strides[axis]);
    }
    size_t bytes = (size_t)(rn_shape_count(&w->matrices) * packed_count(p)) * p->size;
    kernel->base.absorbed_inputs = 1U << 1;
    return rn_constant_derive(constant, &kernel->cpu->base, layout, bytes, derive_packed,
                              &(packing){.kernel = kernel, .product = p}, &p->packed);
}

/* Rough cycles for a row. A tile of dot products also has to add up its lanes. */
static double dot_cycles(int64_t lanes, int64_t k, int64_t run, int64_t n) {
    double vectors = (double)(k / run * rn_divide_up(run, lanes));
    double tiles = (double)rn_divide_up(n, lanes / RN_DOT_ROWS);
    return (0.4 * vectors + 1.5) * (double)n + (0.7 * vectors + 4) * tiles;
}

bool rn_prefers_dots(const rn_microkernels *microkernels, int64_t k, int64_t run, int64_t n) {
    return microkernels->multiply_by_dots && n < microkernels->lanes &&
           dot_cycles(microkernels->lanes, k, run, n) < 0.55 * (double)k;
}

/* Only finished sums can be pooled. Dot products take whole runs, or part of the only one. */
static int64_t choose_depth(const rn_product *p) {
    int64_t k = p->weights.k;
    if (p->pooled) return k;
    if (p->width > 1) return rn_even_part(k, RN_MAX_BLOCK_DEPTH, 1);
    return rn_even_part(k, DOT_DEPTH, p->run < k ? p->run : p->microkernels->lanes);
}

static int64_t count_blocks(const rn_product *p, int64_t count, int64_t rows) {
    return count * rn_divide_up(rows, p->block_rows) * rn_divide_up(p->weights.n, p->block_columns);
}

/* Many blocks are whole tiles. A few are as equal as can be. */
static void cut_rows(rn_product *p, int64_t rows, int64_t parts) {
    int64_t unit = parts > MANY_BLOCKS ? rn_tile_rows(p->microkernels, p->weights.n) : 2;
    p->block_rows = rn_round_up(rn_divide_up(rows, parts), unit);
}

/* Cuts further, the longer side first, until every worker has a few blocks, and as many. */
static void cut_for_workers(rn_product *p, int64_t count, int64_t rows, int64_t unit, int workers) {
    int64_t n = p->weights.n, parts = rn_divide_up(rows, p->block_rows);
    int64_t wanted = p->nanoseconds / workers < BRIEF_NANOSECONDS ? 1 : BLOCKS_PER_WORKER;
    int64_t step = p->by_rows && count % workers ? workers : 1;
    for (parts = rn_round_up(parts, step);;) {
        cut_rows(p, rows, parts);
        int64_t blocks = count_blocks(p, count, rows);
        bool can_narrow = p->block_columns > unit, can_shorten = p->block_rows > FEW_ROWS;
        bool enough = blocks >= workers * wanted;
        if (blocks >= (int64_t)workers * MANY_BLOCKS || (enough && blocks % workers == 0)) return;
        if (can_narrow && (!can_shorten || !p->by_rows || n > p->block_rows))
            p->block_columns = rn_even_part(n, p->block_columns - unit, unit);
        else if (can_shorten) parts += step;
        else return;
    }
}

/* Threads that each keep to their own rows find them in their own caches from layer to layer. That
 * is worth reading a few times as many constant weights for. */
static bool is_better_by_rows(const rn_product *p, int64_t rows, int workers, bool packs) {
    double k = (double)p->weights.k, n = (double)p->weights.n;
    if (rows < (int64_t)workers * RN_TILE_ROWS) return false;
    return packs ? (double)rows >= n : k * n < 3 * (double)rows * (k + n);
}

static void choose_blocks(rn_product *p, int64_t count, int64_t rows, int workers, bool packs) {
    int64_t n = p->weights.n, block = BLOCK_BYTES / (int64_t)p->size;
    int64_t unit = p->width > 1 ? p->width : p->microkernels->lanes,
            long_row = 8 * p->microkernels->lanes; /* a tile's columns */
    if (rows == 1 && p->width == p->microkernels->panel && n >= workers * long_row) unit = long_row;
    p->block_depth = choose_depth(p);
    int64_t columns = RN_MAX(RN_MIN(block / p->block_depth, MAX_BLOCK_COLUMNS) / unit, 1) * unit;
    p->block_columns = rn_even_part(n, columns, unit);
    int64_t cached_rows = block / (p->block_depth + p->block_columns);
    int64_t usual_rows = packs ? RN_MAX_BLOCK_ROWS : USUAL_BLOCK_ROWS;
    cut_rows(p, rows,
             rn_divide_up(rows, RN_MAX(usual_rows, RN_MIN(cached_rows, RN_MAX_BLOCK_ROWS))));
    p->by_rows = is_better_by_rows(p, rows, workers, packs);
    if (workers > 1) cut_for_workers(p, count, rows, unit, workers);
}

/* They also spare a few rows the turning of weights that are transposed. */
static bool takes_dots(const rn_product *p, int64_t rows, bool constant) {
    const rn_microkernels *m = p->microkernels;
    const rn_weights *w = &p->weights;
    if (p->depthwise || p->pooled || !m->multiply_by_dots) return false;
    bool transposed = !constant && w->row == 1 && w->column > 1 && p->run >= 4 * m->lanes;
    return (transposed && rows <= 2 * FEW_ROWS) || rn_prefers_dots(m, w->k, p->run, w->n);
}

static void choose_microkernel(rn_product *p, int64_t count, int64_t rows, bool constant) {
    const rn_microkernels *m = p->microkernels;
    const rn_weights *w = &p->weights;
    bool dots = takes_dots(p, rows, constant);
    p->multiply = dots ? m->multiply_by_dots : p->depthwise ? m->multiply_depthwise : m->multiply;
    p->width = dots ? 1 : rn_panel_width(m, w->n);
    /* Two vectors of multiply-adds a cycle, and the time to read the weights. */
    double vectors = (double)w->k * (double)rn_divide_up(w->n, m->lanes);
    double cycles =
        dots ? dot_cycles(m->lanes, w->k, p->run, w->n) : vectors * (p->depthwise ? 1.5 : 0.5);
    p->nanoseconds = 0.3 * (double)count * (double)(rows + 2) * cycles;
}

/* Whether weights that are not constants are as good where they are as packed. */
static bool lie_well(const rn_product *p, int64_t rows) {
    const rn_weights *w = &p->weights;
    if (p->width == 1) return w->row == 1;
    return w->column == 1 && w->n % p->microkernels->lanes == 0 &&
           (rows <= FEW_ROWS || w->row * (int64_t)p->size <= NEAR_ROWS_BYTES);
}

rn_status rn_product_prepare(rn_cpu_kernel *kernel, rn_constant *weights, int64_t count,
                             int64_t rows, int64_t columns, rn_product *p) {
    const rn_operand *operands = kernel->desc->operands;
    const rn_weights *w = &p->weights;
    p->size = rn_dtype_size(operands[0].dtype);
    p->microkernels = rn_microkernels_for(kernel->isa, p->size);
    choose_microkernel(p, count, rows, weights);
    int workers = rn_pool_workers(kernel->cpu->pool, p->nanoseconds);
    bool mostly_padding = 4 * w->n < p->width && packed_count(p) > BLOCK_BYTES;
    bool packs_once = weights && (!mostly_padding || operands[1].dtype != operands[0].dtype);
    p->in_place = !packs_once && lie_well(p, rows);
    p->cold = !p->pooled && count * rows * w->n * (int64_t)p->size / workers > COLD_BYTES;
    choose_blocks(p, count, rows, workers, !packs_once && !p->in_place);
    RN_TRY(rn_epilogue_prepare(kernel, columns, p->width > 1, &p->epilogue));
    if (packs_once) return pack_constant(kernel, weights, p);
    int64_t block = p->block_depth * rn_round_up(RN_MIN(p->block_columns, w->n), p->width);
    if (!p->in_place) p->buffer = rn_cpu_reserve_workspace(kernel, (size_t)block * p->size);
    return RN_OK;
}

/* Points the block at its weights, from row k on. */
static void find_weights(const rn_product *p, const rn_cpu_call *call, rn_block *block,
                         int64_t matrix, int64_t k, int64_t column) {
    const rn_weights *w = &p->weights;
    block->b_step = block->panel = p->width;
    block->ahead = block->ahead_tiles = 0;
    if (p->packed) {
        int64_t at = (matrix ? matrix * packed_count(p) : 0) + column * w->k + k * p->width;
        block->b = rn_element(p->packed, at, p->size);
        block->panel_step = w->k * p->width;
        if (k + block->depth < w->k) block->ahead = block->depth * p->width * (int64_t)p->size;
        else if (column + p->block_columns < w->n)
            block->ahead = (p->block_columns * w->k - k * p->width) * (int64_t)p->size;
        if (block->ahead) block->ahead_tiles = rn_ahead_tiles(block->rows);
        return;
    }
    int64_t start = rn_view_locate(&w->starts, &w->matrices, matrix);
    block->b = rn_element(call->operands[1], start + k * w->row + column * w->column, p->size);
    if (p->in_place) {
        block->b_step = w->row;
        block->panel_step = p->width * w->column;
        return;
    }
    const rn_cpu_kernel *kernel = call->kernel;
    pack(kernel->isa, p, call->workspace + p->buffer, block->b, block->depth, block->columns);
    block->b = call->workspace + p->buffer;
    block->panel_step = block->depth * p->width;
}

rn_fault rn_product_run(const rn_product *p, const rn_cpu_call *call, const void *a,
                        const int64_t *starts, int64_t matrix, int64_t column,
                        const rn_region *region) {
    const rn_epilogue *epilogue = &p->epilogue;
    void *output = call->operands[((const rn_cpu_kernel *)call->kernel)->desc->input_count];
    int64_t at = region->row * epilogue->columns + region->column;
    rn_block block; /* an initialiser's zeroing would show in the time of a tiny product */
    block.pooled = p->pooled;
    block.rows = region->rows * (p->pooled ? 4 : 1), block.columns = region->columns;
    block.starts = starts, block.cold = p->cold;
    block.c = rn_element(output, at, p->size), block.c_step = epilogue->columns;
    for (int64_t k = 0; k < p->weights.k; k += block.depth) {
        block.depth = RN_MIN(p->weights.k - k, p->block_depth);
        block.offsets = p->offsets + (p->a_step ? 0 : k);
        block.a = rn_element(a, k * p->a_step + (p->depthwise ? column : 0), p->size);
        block.run = RN_MIN(p->run, block.depth);
        block.accumulate = k > 0;
        block.finish = (rn_finish){0};
        if (k + block.depth == p->weights.k)
            rn_epilogue_finish(epilogue, call, at, region->column, p->size, &block.finish);
        find_weights(p, call, &block, matrix, k, column);
        p->multiply(&block);
    }
    return epilogue->program ? rn_epilogue_run(epilogue, call, region) : RN_NO_FAULT;
}
