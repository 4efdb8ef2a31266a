/* Takes a tile of queries through the keys, block by block. attention.h describes the two forms. */
#include <float.h>
#include <math.h>

#include "devices/cpu/attention/attention.h"
#include "devices/cpu/movement/copy.h"

typedef rn_cpu_attention_tile tile;
typedef rn_cpu_attention_block block;

void rn_cpu_attention_load(const tile *t, int operand, int64_t index, int64_t count, float *out) {
    const rn_dtype dtype = t->desc->operands[operand].dtype;
    const size_t size = t->kernel->widenings[operand].from_size;
    const int64_t step = t->kernel->layout.matrices[operand].column_step;
    const void *from = rn_cpu_element(t->operands[operand], index, size);
    if (step != 1) {
        void *packed = t->arrays[RN_CPU_UNCONVERTED];
        for (int64_t i = 0; i < count; i++)
            rn_cpu_copy_element(rn_cpu_element(packed, i, size),
                                rn_cpu_element(from, i * step, size), size);
        from = packed;
    }
    if (dtype == RN_F32)
        memcpy(out, from, (size_t)count * size);
    else
        rn_cpu_cast_run(&t->kernel->widenings[operand], out, from, count);
}

static void fill(float *to, int64_t count, float value) {
    for (int64_t i = 0; i < count; i++)
        to[i] = value;
}

void rn_cpu_attention_load_transposed(const tile *t, int operand, int64_t first, int64_t count,
                                      float *out) {
    const rn_cpu_attention *kernel = t->kernel;
    const rn_head_matrix *matrix = &kernel->layout.matrices[operand];
    const int64_t *starts = t->starts[operand], width = t->padded_rows;
    if (t->desc->operands[operand].dtype == RN_F32 && matrix->column_step == 1 &&
        kernel->group == 1 && t->rows >= kernel->lanes) {
        if (t->rows < width)
            fill(out, count * width, 0);
        kernel->base.isa->transpose(out, width,
                                    (const float *)t->operands[operand] + *starts + first,
                                    matrix->row_step, count, t->rows);
        return;
    }
    const bool is_shared = !matrix->row_step && !kernel->group_steps[operand];
    float *rows = t->arrays[RN_CPU_STAGED_ROWS];
    for (int64_t row = 0; row < (is_shared ? 1 : width); row++)
        rn_cpu_attention_load(t, operand, starts[row] + first * matrix->column_step, count,
                              rows + row * count);
    kernel->base.isa->transpose(out, width, rows, is_shared ? 0 : count, count, width);
}

/* The scale goes into the queries, of which there are fewer than scores. */
static void begin(const tile *t) {
    const rn_cpu_attention *kernel = t->kernel;
    const int64_t size = t->desc->attention.size;
    float *queries = t->arrays[RN_CPU_QUERIES];
    for (int64_t row = 0; kernel->goes_by_row && row < t->rows; row++)
        rn_cpu_attention_load(t, RN_QUERIES, t->starts[RN_QUERIES][row], size,
                              queries + row * size);
    if (!kernel->goes_by_row)
        rn_cpu_attention_load_transposed(t, RN_QUERIES, 0, size, queries);
    kernel->base.isa->scale_row(queries, queries, t->padded_rows * size,
                                (float)t->desc->attention.scale);
    /* A maximum of -inf would make a NaN of a score of -inf, whose weight is to be 0. */
    const int64_t states = t->padded_rows * (kernel->goes_by_row ? kernel->lanes : 1);
    fill(t->arrays[RN_CPU_MAXIMA], states, -FLT_MAX);
    fill(t->arrays[RN_CPU_TOTALS], states, 0);
}

/* The block's keys or values. */
typedef struct matrix {
    const float *data;
    const rn_cpu_attention_source *source;
} matrix;

static matrix read_block(const tile *t, const block *b, int role) {
    const rn_head_matrix *matrices = t->kernel->layout.matrices;
    const bool is_appended = b->first_key >= matrices[role].rows;
    const int operand = is_appended ? rn_attention_masks_end(t->desc) + role - RN_KEYS : role;
    const int64_t step = matrices[operand].row_step, columns = matrices[operand].columns;
    const int64_t first = b->first_key - (is_appended ? matrices[role].rows : 0);
    const int64_t start = t->starts[operand][0] + first * step;
    const rn_cpu_attention_source *source = &t->kernel->sources[operand];
    if (!source->is_staged)
        return (matrix){(const float *)t->operands[operand] + start, source};
    float *staged = t->arrays[role == RN_KEYS ? RN_CPU_STAGED_KEYS : RN_CPU_STAGED_VALUES];
    if (step == source->row_step && step == columns && matrices[operand].column_step == 1) {
        rn_cpu_attention_load(t, operand, start, b->keys * columns, staged);
        return (matrix){staged, source};
    }
    for (int64_t key = 0; key < b->keys; key++) {
        float *row = staged + key * source->row_step;
        rn_cpu_attention_load(t, operand, start + key * step, columns, row);
        fill(row + columns, source->row_step - columns, 0);
    }
    return (matrix){staged, source};
}

/* One operand of a product, read through tables. */
typedef struct indirect {
    const float *data;
    const int64_t *row_offsets, *depth_offsets;
    int64_t rows, depth;
} indirect;

/* c = a @ b, or c += a @ b. */
static void multiply(const tile *t, float *c, bool accumulates, const indirect *a, const float *b,
                     int64_t b_stride) {
    rn_cpu_gemm_block product = t->kernel->product;
    product.rows = a->rows;
    product.depth = a->depth;
    product.columns = t->kernel->goes_by_row ? t->kernel->padded_value_size : t->padded_rows;
    product.a = a->data;
    product.row_offsets = a->row_offsets;
    product.depth_offsets = a->depth_offsets;
    product.b = b;
    product.b_stride = b_stride;
    product.c = c;
    product.c_stride = product.columns;
    product.accumulate = accumulates;
    t->kernel->base.isa->f32_gemm.multiply(&product);
}

static void attend_across_rows(const tile *t, const block *b, matrix keys, matrix values) {
    const int64_t width = t->padded_rows, value_size = t->desc->attention.value_size;
    float *scores = b->scores, *sums = t->arrays[RN_CPU_SUMS];
    const indirect by_key = {keys.data, keys.source->row_offsets, keys.source->column_offsets,
                             b->keys, t->desc->attention.size};
    multiply(t, scores, false, &by_key, t->arrays[RN_CPU_QUERIES], width);
    rn_cpu_mask_scores(t, b);
    for (int64_t row = 0; row < width; row += t->kernel->lanes)
        t->kernel->base.isa->online_softmax(
            &(rn_cpu_softmax_step){.scores = scores + row,
                                   .sums = sums + row,
                                   .maxima = t->arrays[RN_CPU_MAXIMA] + row,
                                   .totals = t->arrays[RN_CPU_TOTALS] + row,
                                   .score_count = b->keys,
                                   .sum_count = t->has_sums ? value_size : 0,
                                   .stride = width});
    rn_cpu_mask_weights(t, b);
    const indirect by_feature = {values.data, values.source->column_offsets,
                                 values.source->row_offsets, value_size, b->keys};
    multiply(t, sums, t->has_sums, &by_feature, scores, width);
}

static void weigh_row(const tile *t, const block *b, matrix keys) {
    const rn_cpu_attention *kernel = t->kernel;
    const int64_t size = t->desc->attention.size, row = b->first_row, lanes = kernel->lanes;
    const int64_t vectors = rn_cpu_divide_up(b->keys, lanes);
    kernel->base.isa->score_keys(b->scores, t->arrays[RN_CPU_QUERIES] + row * size, size, keys.data,
                                 keys.source->row_step, b->keys);
    rn_cpu_mask_scores(t, b);
    fill(b->scores + b->keys, vectors * lanes - b->keys, -INFINITY);
    kernel->base.isa->online_softmax(
        &(rn_cpu_softmax_step){.scores = b->scores,
                               .sums = t->arrays[RN_CPU_SUMS] + row * kernel->padded_value_size,
                               .maxima = t->arrays[RN_CPU_MAXIMA] + row * lanes,
                               .totals = t->arrays[RN_CPU_TOTALS] + row * lanes,
                               .score_count = vectors,
                               .sum_count = t->has_sums ? kernel->padded_value_size / lanes : 0,
                               .stride = lanes,
                               .is_one_query = true});
    rn_cpu_mask_weights(t, b);
}

/* All the rows read the keys before any reads the values, as only one of the two fits the L1 cache.
 * The GEMM's short tiles have too few sums to hide their latency, so it gets six rows or one. */
static void attend_by_row(const tile *t, const block *b, matrix keys, matrix values) {
    const rn_cpu_attention *kernel = t->kernel;
    for (int64_t row = 0; row < t->rows; row++)
        weigh_row(
            t, &(block){row, 1, b->first_key, b->keys, false, b->scores + kernel->score_rows[row]},
            keys);
    for (int64_t row = 0, rows; row < t->rows; row += rows) {
        rows = t->rows - row < RN_CPU_TILE_ROWS ? 1 : RN_CPU_TILE_ROWS;
        const indirect weights = {b->scores, kernel->score_rows + row, kernel->score_columns, rows,
                                  b->keys};
        multiply(t, t->arrays[RN_CPU_SUMS] + row * kernel->padded_value_size, t->has_sums, &weights,
                 values.data, values.source->row_step);
    }
}

static void attend_block(tile *t, const block *b) {
    if (!t->has_sums)
        begin(t);
    const matrix keys = read_block(t, b, RN_KEYS), values = read_block(t, b, RN_VALUES);
    (b->is_transposed ? attend_across_rows : attend_by_row)(t, b, keys, values);
    t->has_sums = true;
}

static void write_partials(const tile *t, float *partials) {
    const rn_cpu_attention *kernel = t->kernel;
    const int64_t length = rn_cpu_partial_length(kernel), value_size = kernel->padded_value_size;
    const int64_t states = kernel->goes_by_row ? kernel->lanes : 1;
    const float *sums = t->arrays[RN_CPU_SUMS];
    if (!t->has_sums) {
        fill(partials, t->rows * length, 0);
        for (int64_t row = 0; row < t->rows; row++)
            partials[row * length + RN_CPU_PARTIAL_MAXIMUM] = -FLT_MAX;
        return;
    }
    if (!kernel->goes_by_row)
        kernel->base.isa->transpose(partials + RN_CPU_PARTIAL_SUMS, length, sums, t->padded_rows,
                                    t->padded_rows, value_size);
    for (int64_t row = 0; row < t->rows; row++) {
        float *partial = partials + row * length, total = 0;
        for (int64_t i = 0; i < states; i++)
            total += t->arrays[RN_CPU_TOTALS][row * states + i];
        partial[RN_CPU_PARTIAL_MAXIMUM] = t->arrays[RN_CPU_MAXIMA][row * states];
        partial[RN_CPU_PARTIAL_TOTAL] = total;
        if (kernel->goes_by_row)
            memcpy(partial + RN_CPU_PARTIAL_SUMS, sums + row * value_size,
                   (size_t)value_size * sizeof *sums);
    }
}

void rn_cpu_attend(tile *t, int64_t first, int64_t end, float *partials) {
    const int64_t first_appended = t->kernel->layout.matrices[RN_KEYS].rows;
    block all = {0,           t->padded_rows,          first,
                 end - first, !t->kernel->goes_by_row, t->arrays[RN_CPU_SCORES]};
    if (all.keys > RN_CPU_ATTENTION_KEYS)
        rn_cpu_drop_hidden_keys(t, &all);
    end = first + all.keys;
    t->has_sums = false;
    while (first < end) {
        int64_t stop = RN_MIN(first + RN_CPU_ATTENTION_KEYS, end);
        if (first < first_appended)
            stop = RN_MIN(stop, first_appended);
        block b = {0, all.rows, first, stop - first, all.is_transposed, all.scores};
        rn_cpu_drop_hidden_keys(t, &b);
        if (b.keys)
            attend_block(t, &b);
        first = stop;
    }
    write_partials(t, partials);
}
