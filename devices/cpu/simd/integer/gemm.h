/* The microkernel of the 8-bit GEMM: a register tile of partial sums, to which each step adds the
 * products of one quad of each row and a panel's weights for that quad. */
#ifndef RN_DEVICES_CPU_SIMD_INTEGER_GEMM_H
#define RN_DEVICES_CPU_SIMD_INTEGER_GEMM_H

#include <string.h>

#include "base/memory.h"
#include "devices/cpu/integer/isa.h"

#define EACH_ROW(i) RN_CPU_UNROLL for (int64_t i = 0; i < RN_CPU_TILE_ROWS; i++)
#define EACH_VECTOR(v) RN_CPU_UNROLL for (int64_t v = 0; v < PANEL_VECTORS; v++)

#if !SHORT_PARTIALS
#define vi_first_dot(a, b) vi_dot(vi_set(0), a, b)
#endif

enum {
    PANEL_WIDTH = PANEL_VECTORS * LANES,
    STEP_BYTES = PANEL_WIDTH * RN_CPU_QUAD,
    PIECE_BYTES = 512, /* of a panel, which a single row reads before it turns to the next */
    PIECE_QUADS = PIECE_BYTES / STEP_BYTES
};

typedef vi tile[RN_CPU_TILE_ROWS][PANEL_VECTORS];

RN_CPU_INLINE vi vi_load_quad(const uint8_t *p) {
    int32_t quad;
    memcpy(&quad, p, sizeof quad);
    return vi_set(quad);
}

/* Where a tile has got to. Its rows are indexed from their ends, so that `k` counts up to 0. */
typedef struct tile_cursor {
    const uint8_t *row_ends[RN_CPU_TILE_ROWS];
    int64_t k;
    const uint8_t *run_length;
    const int8_t *b, *upcoming;
    int64_t upcoming_step;
} tile_cursor;

RN_CPU_INLINE void add_step(tile partials, bool is_first, tile_cursor *at) {
    vi b[PANEL_VECTORS];
    EACH_VECTOR(v) b[v] = vi_load(at->b + v * LANES * RN_CPU_QUAD);
    EACH_ROW(i) {
        vi a = vi_load_quad(at->row_ends[i] + at->k);
        EACH_VECTOR(v) {
            partials[i][v] = is_first ? vi_first_dot(a, b[v]) : vi_dot(partials[i][v], a, b[v]);
        }
    }
    if (is_first || !SHORT_PARTIALS) {
        RN_PREFETCH_FAR(at->upcoming);
        at->upcoming += at->upcoming_step;
    }
    at->k += RN_CPU_QUAD;
    at->b += STEP_BYTES;
}

/* Partial sums of 32 bits last for the whole depth. Those of 16 last for one run of quads, and are
 * then added to the sums in memory. */
RN_CPU_INLINE void multiply_tile(const rn_cpu_integer_block *block, tile_cursor *at,
                                 int32_t *sums) {
    at->run_length = block->run_lengths;
    const int32_t *earlier = block->accumulate ? sums : rn_cpu_zero_sums;
    do {
        int64_t end = SHORT_PARTIALS ? at->k + (int64_t)*at->run_length++ * RN_CPU_QUAD : 0;
        tile partials;
        add_step(partials, true, at);
        while (at->k < end)
            add_step(partials, false, at);
        EACH_ROW(i) EACH_VECTOR(v) {
            int64_t place = i * RN_CPU_SUM_COLUMNS + v * LANES;
            vi total = vi_total(partials[i][v]);
            vi_store(sums + place, vi_add(vi_load(earlier + place), total));
        }
        earlier = sums;
    } while (at->k < 0);
}

/* Each step has partial sums of its own, so that none waits for a multiplication before it. */
RN_CPU_INLINE void add_piece(const uint8_t *a, const int8_t *b, int64_t quads, int64_t ahead,
                             const int32_t *earlier, int32_t *sums) {
    vi totals[PANEL_VECTORS];
    EACH_VECTOR(v) totals[v] = vi_load(earlier + v * LANES);
    for (int64_t i = 0; i < quads; i++, b += STEP_BYTES) {
        for (int64_t line = 0; line < STEP_BYTES; line += RN_CPU_CACHE_LINE)
            RN_PREFETCH(b + ahead + line);
        vi quad = vi_load_quad(a + i * RN_CPU_QUAD);
        EACH_VECTOR(v) {
            vi partial = vi_first_dot(quad, vi_load(b + v * LANES * RN_CPU_QUAD));
            totals[v] = vi_add(totals[v], vi_total(partial));
        }
    }
    EACH_VECTOR(v) vi_store(sums + v * LANES, totals[v]);
}

/* A single row waits for memory, which serves several distant streams faster than one. So it reads
 * a piece of each panel in turn, and with the last pieces prefetches the panels that follow. */
static void multiply_row(const rn_cpu_integer_block *block, const uint8_t *a, int32_t *sums) {
    const int64_t panel_bytes = block->quads * STEP_BYTES, panels = block->panels;
    const int64_t piece = panels > 1 ? PIECE_QUADS : block->quads;
    const int32_t *earlier = block->accumulate ? sums : rn_cpu_zero_sums;
    for (int64_t i = 0; i < block->quads; i += piece, earlier = sums) {
        int64_t left = block->quads - i;
        int64_t ahead = PIECE_BYTES + (left > piece ? 0 : (panels - 1) * panel_bytes);
        for (int64_t j = 0; j < panels; j++)
            add_piece(a + i * RN_CPU_QUAD, block->b + j * panel_bytes + i * STEP_BYTES,
                      RN_MIN(left, piece), ahead, earlier + j * PANEL_WIDTH,
                      sums + j * PANEL_WIDTH);
    }
}

/* The tiles prefetch the next panel, each a part of it: a line for each run, or a share of one for
 * each step. */
static void multiply(const rn_cpu_integer_block *block) {
    int64_t depth = block->quads * RN_CPU_QUAD, tiles = block->rows / RN_CPU_TILE_ROWS, i = 0;
    const int8_t *next_panel = block->b + depth * PANEL_WIDTH;
    tile_cursor at = {.upcoming_step = RN_CPU_CACHE_LINE};
    if (!SHORT_PARTIALS)
        at.upcoming_step = RN_MIN(STEP_BYTES / RN_MAX(tiles, 1), RN_CPU_CACHE_LINE);
    int64_t share = depth * PANEL_WIDTH / RN_MAX(tiles, 1);
    for (; i < tiles * RN_CPU_TILE_ROWS; i += RN_CPU_TILE_ROWS) {
        EACH_ROW(row) at.row_ends[row] = block->a + (i + row + 1) * depth;
        at.k = -depth;
        at.b = block->b;
        at.upcoming = next_panel;
        multiply_tile(block, &at, block->sums + i * RN_CPU_SUM_COLUMNS);
        next_panel += share;
    }
    for (; i < block->rows; i++)
        multiply_row(block, block->a + i * depth, block->sums + i * RN_CPU_SUM_COLUMNS);
}

#endif
