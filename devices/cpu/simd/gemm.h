/* The microkernels of products and convolutions. This file is included once for each float type,
 * with `real`, its vector `vreal`, V(operation), NAME(function) and WIDTH, the lanes, defined;
 * and once with FOR_F32. */

#define PANEL ((int64_t)PANEL_VECTORS * WIDTH)
/* A lone row takes this many vectors at once, so that its sums do not wait for each other. */
#define ROW_VECTORS 8
/* The processor does not foresee short rows that lie pages apart, so packing looks this many on. */
#define PACK_AHEAD 16
#define EACH_COLUMN(v) EACH_OF(vectors, v)
#define EACH_SUM(r, v) EACH_OF(rows, r) EACH_COLUMN(v)
/* The same, moving a pointer on by `step` for each row. */
#define EACH_SUM_AT(r, v, pointer, step) \
    RN_CPU_UNROLL for (int64_t r = 0; r < rows; r++, pointer += r < rows ? step : 0) EACH_COLUMN(v)
#define SUM(r, v) sums[(r)*vectors + (v)]

RN_CPU_INLINE void NAME(add_matrix)(vreal *sums, int rows, int vectors, int lanes,
                                    const real *terms, int64_t step) {
    EACH_SUM_AT(r, v, terms, step) {
        SUM(r, v) = V(add)(SUM(r, v), V(load_some)(terms + v * WIDTH, lanes));
    }
}

/* Stores a tile of sums at `at`, each vector of which holds `lanes` columns. */
RN_CPU_INLINE void NAME(store_sums)(const rn_cpu_gemm_block *block, int64_t at, int64_t column,
                                    vreal *sums, int rows, int vectors, int lanes) {
    const rn_cpu_bias_clamp *bias_clamp = &block->bias_clamp;
    const real *bias = bias_clamp->bias, *residual = bias_clamp->residual;
    int64_t step = block->c_stride;
    real *c = (real *)block->c + at;
    if (block->accumulate)
        NAME(add_matrix)(sums, rows, vectors, lanes, c, step);
    if (bias)
        NAME(add_matrix)(sums, rows, vectors, lanes, bias + column, 0);
    if (residual)
        NAME(add_matrix)(sums, rows, vectors, lanes, residual + at, step);
    if (bias_clamp->has_low)
        EACH_SUM(r, v) SUM(r, v) = V(max)(V(set)(bias_clamp->low), SUM(r, v));
    if (bias_clamp->has_high)
        EACH_SUM(r, v) SUM(r, v) = V(min)(V(set)(bias_clamp->high), SUM(r, v));
    EACH_SUM_AT(r, v, c, step) V(store_some)(c + v * WIDTH, lanes, SUM(r, v));
}

/* For a tile that reaches past the last column. */
RN_CPU_NOINLINE void NAME(store_edge_tile)(const rn_cpu_gemm_block *given, int64_t at,
                                           int64_t column, const vreal *sums, int rows,
                                           int vectors) {
    const rn_cpu_gemm_block block = *given;
    for (int v = 0; v < vectors; v++, at += WIDTH, column += WIDTH) {
        int lanes = (int)RN_MIN(block.columns - column, WIDTH);
        for (int r = 0; r < rows; r++) {
            vreal sum = SUM(r, v);
            NAME(store_sums)(&block, at + r * block.c_stride, column, &sum, 1, 1, lanes);
        }
    }
}

RN_CPU_INLINE void NAME(store_tile)(const rn_cpu_gemm_block *block, int64_t row, int64_t column,
                                    vreal *sums, int rows, int vectors) {
    int64_t at = row * block->c_stride + column;
    if (column + vectors * WIDTH <= block->columns) {
        NAME(store_sums)(block, at, column, sums, rows, vectors, WIDTH);
    } else {
        vreal spilled[RN_CPU_TILE_ROWS * PANEL_VECTORS];
        EACH_SUM(r, v) spilled[r * vectors + v] = SUM(r, v);
        NAME(store_edge_tile)(block, at, column, spilled, rows, vectors);
    }
}

#ifndef EACH_TILE
/* Some rows and columns of a block that tiles of one size cover. */
typedef struct sweep {
    int64_t row, column, column_end;
    const void *b; /* at that column */
} sweep;

typedef void tile_function(const rn_cpu_gemm_block *block, sweep *s);

/* By rows, and by vectors less one. Rows without an entry are done as several smaller tiles. */
typedef tile_function *const tile_table[RN_CPU_NARROW_TILE_ROWS + 1][PANEL_VECTORS];

#if PANEL_VECTORS == 4
#define EACH_WIDER(X, kind, rows) X(kind, rows, 2) X(kind, rows, 3) X(kind, rows, 4)
#else
#define EACH_WIDER(X, kind, rows) X(kind, rows, 2)
#endif
#define EACH_WIDTH(X, kind, rows) X(kind, rows, 1) EACH_WIDER(X, kind, rows)
#define EACH_LOW_TILE(X) EACH_WIDTH(X, dense, 1) EACH_WIDTH(X, dense, 2) EACH_WIDTH(X, dense, 4)
#define EACH_TILE(X) EACH_LOW_TILE(X) EACH_WIDER(X, dense, 6) X(dense, 8, 1)
#define EACH_DEPTHWISE_TILE(X) EACH_WIDTH(X, depthwise, 1) EACH_WIDTH(X, depthwise, 6)

enum { dense_is_depthwise, depthwise_is_depthwise };
#define AS_TILE(kind, rows, vectors)                                                        \
    static void NAME(kind##_##rows##x##vectors)(const rn_cpu_gemm_block *block, sweep *s) { \
        NAME(tiles)(block, s, rows, vectors, kind##_is_depthwise);                          \
    }
#define AS_TILE_ENTRY(kind, rows, vectors) [rows][vectors - 1] = NAME(kind##_##rows##x##vectors),
#endif

RN_CPU_INLINE void NAME(prefetch_tile)(const real *tile, int64_t step, int rows, int vectors) {
    EACH_SUM_AT(r, v, tile, step) {
        if (v * (int64_t)sizeof(vreal) % RN_CPU_CACHE_LINE == 0)
            RN_PREFETCH(tile + v * WIDTH);
    }
}

/* Adds the products of one k. */
RN_CPU_INLINE void NAME(step)(vreal *sums, const real *const *a, int64_t offset, const real *b,
                              int64_t panel_stride, int rows, int vectors, bool depthwise) {
    vreal weights[ROW_VECTORS];
    EACH_COLUMN(v) {
        weights[v] = V(load)(b + v / PANEL_VECTORS * panel_stride + v % PANEL_VECTORS * WIDTH);
    }
    EACH_SUM(r, v) {
        const real *x = a[r] + offset;
        vreal factor = depthwise ? V(load)(x + v * WIDTH) : V(set)(*x);
        SUM(r, v) = V(fma)(factor, weights[v], SUM(r, v));
    }
}

/* Keeps the sums of `rows` by `vectors` in registers over the whole depth of the block. */
RN_CPU_INLINE void NAME(tile)(const rn_cpu_gemm_block *block, int64_t row, int64_t column,
                              const real *b, int rows, int vectors, bool depthwise) {
    vreal sums[RN_CPU_TILE_ROWS * PANEL_VECTORS];
    const real *a[RN_CPU_NARROW_TILE_ROWS];
    const int64_t *offset = block->depth_offsets, *end = offset + block->depth;
    int64_t b_stride = block->b_stride, panel_stride = block->panel_stride;
    bool looks_ahead = rows == RN_CPU_TILE_ROWS && !depthwise;
    /* In a step of two vectors the loop's own instructions count. So there only two tiles prefetch,
     * and the others are unrolled. */
    bool is_short = looks_ahead && vectors == 2;
    int64_t prefetch_tiles = is_short ? RN_MIN(block->prefetch_tiles, 2) : block->prefetch_tiles;
    uintptr_t ahead = (uintptr_t)b, ahead_step = 0;
    if (looks_ahead && row < prefetch_tiles * rows) {
        ahead_step =
            ((uint32_t)vectors * (uint32_t)sizeof(vreal) - 1) / (uint32_t)prefetch_tiles + 1;
        ahead +=
            (uintptr_t)block->prefetch_offset + (uintptr_t)(row / rows * block->depth) * ahead_step;
    }
    if (looks_ahead && block->is_output_cold) {
        int64_t step = block->c_stride, at = row * step + column;
        NAME(prefetch_tile)((const real *)block->c + at, step, rows, vectors);
        if (block->bias_clamp.residual)
            NAME(prefetch_tile)((const real *)block->bias_clamp.residual + at, step, rows, vectors);
    }
    const int64_t *starts = block->row_offsets + row;
    EACH_OF(rows, r) a[r] = (const real *)block->a + starts[r] + (depthwise ? column : 0);
    EACH_SUM(r, v) SUM(r, v) = V(set)(0);
    int64_t b_at = 0;
    if (is_short && !ahead_step) {
        RN_CPU_UNROLL_BY_4 for (; offset != end; offset++, b_at += b_stride)
            NAME(step)(sums, a, *offset, b + b_at, panel_stride, rows, vectors, depthwise);
    } else {
        do {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the end of the weights */
            if (looks_ahead)
                RN_PREFETCH_FAR((const void *)ahead);
            NAME(step)(sums, a, *offset, b + b_at, panel_stride, rows, vectors, depthwise);
            b_at += b_stride;
            ahead += ahead_step;
        } while (++offset < end);
    }

#ifdef FOR_F32
    if (rows % 4 == 0 && block->pooled) {
        EACH_OF(rows / 4, r) EACH_COLUMN(v) {
            SUM(r, v) = vf_maximum(vf_maximum(SUM(4 * r, v), SUM(4 * r + 1, v)),
                                   vf_maximum(SUM(4 * r + 2, v), SUM(4 * r + 3, v)));
        }
        NAME(store_tile)(block, row / 4, column, sums, rows / 4, vectors);
        return;
    }
#endif
    NAME(store_tile)(block, row, column, sums, rows, vectors);
}

/* A few rows of `a` stay in the first cache while `b` streams from the second. */
RN_CPU_INLINE void NAME(tiles)(const rn_cpu_gemm_block *block, sweep *s, int rows, int vectors,
                               bool depthwise) {
    int64_t row = s->row, panels = (vectors + PANEL_VECTORS - 1) / PANEL_VECTORS;
    for (; row + rows <= block->rows; row += rows)
        for (int64_t column = s->column, at = 0; column < s->column_end;
             column += vectors * WIDTH, at += panels * block->panel_stride)
            NAME(tile)(block, row, column, (const real *)s->b + at, rows, vectors, depthwise);
    s->row = row;
}

/* Does all the rows of the sweep's columns, in the tallest tiles that fit. */
RN_CPU_INLINE void NAME(go_down)(const rn_cpu_gemm_block *block, sweep *s, tile_table tiles,
                                 int64_t vectors) {
    s->row = 0;
    for (int64_t rows = RN_CPU_NARROW_TILE_ROWS; s->row < block->rows; rows--) {
        rows = RN_MIN(rows, block->rows - s->row);
        if (tiles[rows][vectors - 1] && (!block->pooled || rows % 4 == 0))
            tiles[rows][vectors - 1](block, s);
    }
}

/* The whole panels, and then what is left. */
RN_CPU_NOINLINE void NAME(cover)(const rn_cpu_gemm_block *block, tile_table tiles, int64_t column,
                                 const real *b) {
    sweep s = {.column = column, .column_end = column, .b = b};
    for (; s.column_end + block->panel_width < block->columns + WIDTH;
         s.column_end += block->panel_width)
        b += block->panel_stride;
    if (s.column < s.column_end)
        NAME(go_down)(block, &s, tiles, block->panel_width / WIDTH);
    if (s.column_end >= block->columns)
        return;
    s.column = s.column_end;
    s.column_end = block->columns;
    s.b = b;
    NAME(go_down)(block, &s, tiles, (s.column_end - s.column + WIDTH - 1) / WIDTH);
}

EACH_TILE(AS_TILE)
AS_TILE(dense, 1, 8)

static void NAME(multiply)(const rn_cpu_gemm_block *block) {
    static tile_table tiles = {EACH_TILE(AS_TILE_ENTRY)};
    const int64_t long_row = (int64_t)ROW_VECTORS * WIDTH;
    int64_t done =
        block->rows == 1 && block->panel_width == PANEL ? block->columns / long_row * long_row : 0;
    if (done)
        NAME(dense_1x8)(block, &(sweep){.column_end = done, .b = block->b});
    NAME(cover)(block, tiles, done, (const real *)block->b + done / PANEL * block->panel_stride);
}

#ifdef FOR_F32
EACH_DEPTHWISE_TILE(AS_TILE)

static void NAME(multiply_depthwise)(const rn_cpu_gemm_block *block) {
    static tile_table tiles = {EACH_DEPTHWISE_TILE(AS_TILE_ENTRY)};
    NAME(cover)(block, tiles, 0, block->b);
}
#endif

static void NAME(pack)(void *to, int64_t panel, const void *from, int64_t step, int64_t depth,
                       int64_t columns) {
    for (int64_t k = 0; k < depth; k++) {
        const real *row = (const real *)from + k * step;
        const real *later = k + PACK_AHEAD < depth ? row + PACK_AHEAD * step : row;
        real *out = (real *)to + k * panel;
        for (int64_t j = 0, left = panel; j < columns; j += WIDTH, out += WIDTH, left -= WIDTH) {
            if (!left) {
                left = panel;
                out += (depth - 1) * panel;
            }
            int lanes = (int)RN_MIN(columns - j, WIDTH);
            vreal x = lanes == WIDTH ? V(load)(row + j) : V(load_part)(row + j, lanes, V(set)(0));
            RN_PREFETCH(later + j);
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
