/* The GEMM microkernel: a register tile of C, accumulated by outer products. With AVX2 a tile of
 * f32 is 6 rows by 2 vectors of 8 lanes. Each k loads two vectors of B, broadcasts six elements of
 * A, and does twelve fused multiply-adds:
 *
 *                         b[k][0..7]   b[k][8..15]
 *                       +------------+------------+
 *     a[0][k] broadcast | sum(0, 0)  | sum(0, 1)  |     sum(r, v) += a[r][k] * b[k][vector v]
 *     a[1][k] broadcast | sum(1, 0)  | sum(1, 1)  |
 *       ...             |    ...     |    ...     |
 *     a[5][k] broadcast | sum(5, 0)  | sum(5, 1)  |
 *                       +------------+------------+
 *
 * That fills 15 of the 16 vector registers. The sums stay there for the whole depth of the block.
 * Then they get the bias and the clamp, as in relu(x @ w + b), and are stored once.
 *
 * Start reading at NAME(microkernel). It is inlined with constant `rows` and `vectors` for each
 * size of tile, so its loops unroll. Smaller tiles cover the edges of a block.
 *
 * This file is a template, included once for each float type. Its parameters are the macros `real`,
 * its vector `vreal`, V(operation), NAME(function), WIDTH (the lanes), and FOR_F32. */

#define CALL(function, ...) NAME(function)(__VA_ARGS__)
#define PANEL ((int64_t)PANEL_VECTORS * WIDTH)

/* The hardware prefetcher misses short rows that lie pages apart, so packing prefetches this many
 * rows ahead. */
#define PACK_AHEAD 16
#define EACH_COLUMN(v) EACH_OF(vectors, v)
#define EACH_SUM(r, v) EACH_OF(rows, r) EACH_COLUMN(v)
/* Like EACH_SUM, but also advances a pointer by `stride` from each row to the next. */
#define EACH_SUM_AT(r, v, pointer, stride)                                             \
    RN_CPU_UNROLL for (int64_t r = 0; r < rows; r++, pointer += r < rows ? stride : 0) \
        EACH_COLUMN(v)
#define SUM(r, v) sums[(r)*vectors + (v)]

RN_CPU_INLINE void NAME(add_matrix)(vreal *sums, int rows, int vectors, int lanes,
                                    const real *terms, int64_t stride) {
    EACH_SUM_AT(r, v, terms, stride) {
        SUM(r, v) = V(add)(SUM(r, v), V(load_some)(terms + v * WIDTH, lanes));
    }
}

/* Applies the fused bias and clamp to a tile, and stores it at element `at` of c. Each vector holds
 * `lanes` columns. */
RN_CPU_INLINE void NAME(store_sums)(const rn_cpu_gemm_block *block, int64_t at, int64_t column,
                                    vreal *sums, int rows, int vectors, int lanes) {
    const rn_cpu_bias_clamp *bias_clamp = &block->bias_clamp;
    const real *bias = bias_clamp->bias, *residual = bias_clamp->residual;
    int64_t stride = block->c_stride;
    real *c = (real *)block->c + at;
    if (block->accumulate)
        CALL(add_matrix, sums, rows, vectors, lanes, c, stride);
    if (bias)
        CALL(add_matrix, sums, rows, vectors, lanes, bias + column, 0);
    if (residual)
        CALL(add_matrix, sums, rows, vectors, lanes, residual + at, stride);
    if (bias_clamp->has_low)
        EACH_SUM(r, v) SUM(r, v) = V(max)(V(set)(bias_clamp->low), SUM(r, v));
    if (bias_clamp->has_high)
        EACH_SUM(r, v) SUM(r, v) = V(min)(V(set)(bias_clamp->high), SUM(r, v));
    EACH_SUM_AT(r, v, c, stride) V(store_some)(c + v * WIDTH, lanes, SUM(r, v));
}

/* Stores a tile that reaches past the last column. Every size of tile shares this one copy. */
RN_CPU_NOINLINE void NAME(store_edge_tile)(const rn_cpu_gemm_block *source, int64_t at,
                                           int64_t column, const vreal *sums, int rows,
                                           int vectors) {
    const rn_cpu_gemm_block block = *source;
    for (int v = 0; v < vectors; v++, at += WIDTH, column += WIDTH) {
        int lanes = (int)RN_MIN(block.columns - column, WIDTH);
        for (int r = 0; r < rows; r++) {
            vreal sum = SUM(r, v);
            CALL(store_sums, &block, at + r * block.c_stride, column, &sum, 1, 1, lanes);
        }
    }
}

RN_CPU_INLINE void NAME(store_tile)(const rn_cpu_gemm_block *block, int64_t row, int64_t column,
                                    vreal *sums, int rows, int vectors) {
    int64_t at = row * block->c_stride + column;
    if (column + vectors * WIDTH <= block->columns) {
        CALL(store_sums, block, at, column, sums, rows, vectors, WIDTH);
    } else {
        vreal spilled[RN_CPU_TILE_ROWS * PANEL_VECTORS];
        EACH_SUM(r, v) spilled[r * vectors + v] = SUM(r, v);
        CALL(store_edge_tile, block, at, column, spilled, rows, vectors);
    }
}

#ifndef EACH_DENSE_TILE
/* The part of a block that tiles of one size are to cover: from `row` down, in some columns. */
typedef struct tile_range {
    int64_t row, column, column_end;
    const void *b; /* the weights of the first column */
} tile_range;

typedef void tile_function(const rn_cpu_gemm_block *block, tile_range *range);

/* The function for each size of tile, at [rows][vectors - 1]. A height that has none is made up of
 * shorter tiles. */
typedef tile_function *const tile_table[RN_CPU_NARROW_TILE_ROWS + 1][PANEL_VECTORS];

#if PANEL_VECTORS == 4
#define EACH_WIDER(X, kind, rows) X(kind, rows, 2) X(kind, rows, 3) X(kind, rows, 4)
#else
#define EACH_WIDER(X, kind, rows) X(kind, rows, 2)
#endif
#define EACH_WIDTH(X, kind, rows) X(kind, rows, 1) EACH_WIDER(X, kind, rows)
#define EACH_SHORT_TILE(X) EACH_WIDTH(X, dense, 1) EACH_WIDTH(X, dense, 2) EACH_WIDTH(X, dense, 4)
#define EACH_DENSE_TILE(X) EACH_SHORT_TILE(X) EACH_WIDER(X, dense, 6) X(dense, 8, 1)
#define EACH_DEPTHWISE_TILE(X) EACH_WIDTH(X, depthwise, 1) EACH_WIDTH(X, depthwise, 6)

/* These give AS_TILE a false or a true for each kind of tile. */
enum { dense_is_depthwise, depthwise_is_depthwise };
#define AS_TILE(kind, rows, vectors)                                            \
    static void NAME(kind##_##rows##x##vectors)(const rn_cpu_gemm_block *block, \
                                                tile_range *range) {            \
        CALL(run_tiles, block, range, rows, vectors, kind##_is_depthwise);      \
    }
#define AS_TILE_ENTRY(kind, rows, vectors) [rows][vectors - 1] = NAME(kind##_##rows##x##vectors),
#endif

RN_CPU_INLINE void NAME(prefetch_tile)(const real *tile, int64_t stride, int rows, int vectors) {
    EACH_SUM_AT(r, v, tile, stride) {
        if (v * (int64_t)sizeof(vreal) % RN_CPU_CACHE_LINE == 0)
            RN_PREFETCH(tile + v * WIDTH);
    }
}

/* One k of the microkernel: adds the outer product of a column of A and a row of B to the sums. */
RN_CPU_INLINE void NAME(add_outer_product)(vreal *sums, const real *const *a, int64_t offset,
                                           const real *b, int64_t panel_stride, int rows,
                                           int vectors, bool depthwise) {
    vreal weights[RN_CPU_SINGLE_ROW_VECTORS];
    EACH_COLUMN(v) {
        weights[v] = V(load)(b + v / PANEL_VECTORS * panel_stride + v % PANEL_VECTORS * WIDTH);
    }
    EACH_SUM(r, v) {
        const real *x = a[r] + offset;
        vreal factor = depthwise ? V(load)(x + v * WIDTH) : V(set)(*x);
        SUM(r, v) = V(fma)(factor, weights[v], SUM(r, v));
    }
}

/* Starts to fetch a tile of c and of the residual, which then have the whole depth to arrive in. */
RN_CPU_INLINE void NAME(prefetch_output)(const rn_cpu_gemm_block *block, int64_t row,
                                         int64_t column, int rows, int vectors) {
    int64_t stride = block->c_stride, at = row * stride + column;
    CALL(prefetch_tile, (const real *)block->c + at, stride, rows, vectors);
    const real *residual = block->bias_clamp.residual;
    if (residual)
        CALL(prefetch_tile, residual + at, stride, rows, vectors);
}

/* The microkernel. It computes the tile of `rows` by `vectors` at (row, column) of the block. */
RN_CPU_INLINE void NAME(microkernel)(const rn_cpu_gemm_block *block, int64_t row, int64_t column,
                                     const real *b, int rows, int vectors, bool depthwise) {
    vreal sums[RN_CPU_TILE_ROWS * PANEL_VECTORS];
    const real *a[RN_CPU_NARROW_TILE_ROWS];
    const int64_t *offset = block->depth_offsets, *end = offset + block->depth;
    int64_t b_stride = block->b_stride, panel_stride = block->panel_stride;

    /* Full-height tiles prefetch the next block's weights, a little with each k. In a tile that is
     * two vectors wide, that and the loop's own overhead were a quarter of the instructions. So
     * there only two tiles prefetch, and the others unroll their loop. */
    bool may_prefetch = rows == RN_CPU_TILE_ROWS && !depthwise;
    bool is_two_wide = may_prefetch && vectors == 2;
    int64_t prefetch_tiles = is_two_wide ? RN_MIN(block->prefetch_tiles, 2) : block->prefetch_tiles;
    uintptr_t prefetch_at = (uintptr_t)b, prefetch_stride = 0;
    if (may_prefetch && row < prefetch_tiles * rows) {
        uint32_t panel_row_bytes = (uint32_t)vectors * (uint32_t)sizeof(vreal);
        prefetch_stride = (panel_row_bytes - 1) / (uint32_t)prefetch_tiles + 1;
        prefetch_at += (uintptr_t)block->prefetch_offset +
                       (uintptr_t)(row / rows * block->depth) * prefetch_stride;
    }
    if (may_prefetch && block->is_output_cold)
        CALL(prefetch_output, block, row, column, rows, vectors);

    const int64_t *row_offsets = block->row_offsets + row;
    EACH_OF(rows, r) a[r] = (const real *)block->a + row_offsets[r] + (depthwise ? column : 0);
    EACH_SUM(r, v) SUM(r, v) = V(set)(0);
    int64_t b_at = 0;
    if (is_two_wide && !prefetch_stride) {
        RN_CPU_UNROLL_BY_4 for (; offset != end; offset++, b_at += b_stride) {
            CALL(add_outer_product, sums, a, *offset, b + b_at, panel_stride, rows, vectors,
                 depthwise);
        }
    } else {
        do {
            if (may_prefetch)
                /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the weights */
                RN_PREFETCH_FAR((const void *)prefetch_at);
            CALL(add_outer_product, sums, a, *offset, b + b_at, panel_stride, rows, vectors,
                 depthwise);
            b_at += b_stride;
            prefetch_at += prefetch_stride;
        } while (++offset < end);
    }

#ifdef FOR_F32
    /* Fused 2x2 max pooling: each four rows are the windows under one maximum. */
    if (rows % 4 == 0 && block->pooled) {
        EACH_OF(rows / 4, r) EACH_COLUMN(v) {
            SUM(r, v) = vf_maximum(vf_maximum(SUM(4 * r, v), SUM(4 * r + 1, v)),
                                   vf_maximum(SUM(4 * r + 2, v), SUM(4 * r + 3, v)));
        }
        CALL(store_tile, block, row / 4, column, sums, rows / 4, vectors);
        return;
    }
#endif
    CALL(store_tile, block, row, column, sums, rows, vectors);
}

/* Covers as many of the range's rows as tiles of one size can. Columns are the inner loop, so a
 * tile's rows of A stay in the L1 cache while B streams from L2. */
RN_CPU_INLINE void NAME(run_tiles)(const rn_cpu_gemm_block *block, tile_range *range, int rows,
                                   int vectors, bool depthwise) {
    int64_t row = range->row, panels = (vectors + PANEL_VECTORS - 1) / PANEL_VECTORS;
    for (; row + rows <= block->rows; row += rows)
        for (int64_t column = range->column, at = 0; column < range->column_end;
             column += vectors * WIDTH, at += panels * block->panel_stride)
            CALL(microkernel, block, row, column, (const real *)range->b + at, rows, vectors,
                 depthwise);
    range->row = row;
}

/* Covers every row of the range's columns, with the tallest tiles that fit. */
RN_CPU_INLINE void NAME(cover_rows)(const rn_cpu_gemm_block *block, tile_range *range,
                                    tile_table tiles, int64_t vectors) {
    range->row = 0;
    for (int64_t rows = RN_CPU_NARROW_TILE_ROWS; range->row < block->rows; rows--) {
        rows = RN_MIN(rows, block->rows - range->row);
        if (tiles[rows][vectors - 1] && (!block->pooled || rows % 4 == 0))
            tiles[rows][vectors - 1](block, range);
    }
}

/* Covers the block from `column` on: first the panels of full width, then a narrower one if any. */
RN_CPU_NOINLINE void NAME(cover_block)(const rn_cpu_gemm_block *block, tile_table tiles,
                                       int64_t column, const real *b) {
    tile_range range = {.column = column, .column_end = column, .b = b};
    for (; range.column_end + block->panel_width < block->columns + WIDTH;
         range.column_end += block->panel_width)
        b += block->panel_stride;
    if (range.column < range.column_end)
        CALL(cover_rows, block, &range, tiles, block->panel_width / WIDTH);
    if (range.column_end >= block->columns)
        return;
    range.column = range.column_end;
    range.column_end = block->columns;
    range.b = b;
    CALL(cover_rows, block, &range, tiles, (range.column_end - range.column + WIDTH - 1) / WIDTH);
}

EACH_DENSE_TILE(AS_TILE)
AS_TILE(dense, 1, 8)
_Static_assert(RN_CPU_SINGLE_ROW_VECTORS == 8, "the tile above must be as wide");

/* The entry point. A block of a single row starts with the extra-wide tiles. */
static void NAME(multiply)(const rn_cpu_gemm_block *block) {
    static tile_table tiles = {EACH_DENSE_TILE(AS_TILE_ENTRY)};
    const int64_t single_row_columns = (int64_t)RN_CPU_SINGLE_ROW_VECTORS * WIDTH;
    bool is_single_row = block->rows == 1 && block->panel_width == PANEL;
    int64_t done = is_single_row ? block->columns / single_row_columns * single_row_columns : 0;
    if (done)
        CALL(dense_1x8, block, &(tile_range){.column_end = done, .b = block->b});
    CALL(cover_block, block, tiles, done,
         (const real *)block->b + done / PANEL * block->panel_stride);
}

#ifdef FOR_F32
EACH_DEPTHWISE_TILE(AS_TILE)

static void NAME(multiply_depthwise)(const rn_cpu_gemm_block *block) {
    static tile_table tiles = {EACH_DEPTHWISE_TILE(AS_TILE_ENTRY)};
    CALL(cover_block, block, tiles, 0, block->b);
}
#endif

/* Packs row by row, so that it reads the source in order. gemm/packing.c shows the layout. */
static void NAME(pack)(void *to, int64_t panel_width, const void *from, int64_t stride,
                       int64_t depth, int64_t columns) {
    for (int64_t k = 0; k < depth; k++) {
        const real *row = (const real *)from + k * stride;
        const real *upcoming = k + PACK_AHEAD < depth ? row + PACK_AHEAD * stride : row;
        real *out = (real *)to + k * panel_width;
        for (int64_t j = 0, left = panel_width; j < columns;
             j += WIDTH, out += WIDTH, left -= WIDTH) {
            if (!left) { /* Go on to the same row of the next panel. */
                left = panel_width;
                out += (depth - 1) * panel_width;
            }
            int lanes = (int)RN_MIN(columns - j, WIDTH);
            vreal x = lanes == WIDTH ? V(load)(row + j) : V(load_part)(row + j, lanes, V(set)(0));
            RN_PREFETCH(upcoming + j);
            V(store)(out, x);
        }
    }
}

#undef real
#undef vreal
#undef V
#undef NAME
#undef WIDTH
#undef FOR_F32
