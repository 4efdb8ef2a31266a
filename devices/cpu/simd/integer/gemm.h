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
    /* A single row waits for memory, and does best to ask for its weights this far ahead. */
    PREFETCH_BYTES = 2048
};

typedef vi tile[RN_CPU_TILE_ROWS][PANEL_VECTORS];

RN_CPU_INLINE vi vi_load_quad(const uint8_t *p) {
    int32_t quad;
    memcpy(&quad, p, sizeof quad);
    return vi_set(quad);
}

RN_CPU_INLINE void add_step(tile partials, bool is_first, const uint8_t *const *rows, int64_t k,
                            const int8_t *panel) {
    vi b[PANEL_VECTORS];
    EACH_VECTOR(v) b[v] = vi_load(panel + k * PANEL_WIDTH + v * LANES * RN_CPU_QUAD);
    EACH_ROW(i) {
        vi a = vi_load_quad(rows[i] + k);
        EACH_VECTOR(v) {
            partials[i][v] = is_first ? vi_first_dot(a, b[v]) : vi_dot(partials[i][v], a, b[v]);
        }
    }
}

/* Partial sums of 32 bits last for the whole depth. Those of 16 last for one run of quads, and are
 * then added to the sums in memory. */
static void multiply_tile(const rn_cpu_integer_block *block, const uint8_t *a, int32_t *sums) {
    const int64_t depth = block->quads * RN_CPU_QUAD;
    const uint8_t *rows[RN_CPU_TILE_ROWS], *run_length = block->run_lengths;
    const int8_t *panel = block->b;
    const int32_t *earlier = block->accumulate ? sums : rn_cpu_zero_sums;
    EACH_ROW(i) rows[i] = a + i * depth;
    for (int64_t start = 0; start < depth;) {
        int64_t end = SHORT_PARTIALS ? start + (int64_t)*run_length++ * RN_CPU_QUAD : depth;
        tile partials;
        add_step(partials, true, rows, start, panel);
        for (int64_t k = start + RN_CPU_QUAD; k < end; k += RN_CPU_QUAD)
            add_step(partials, false, rows, k, panel);
        start = end;
        EACH_ROW(i) EACH_VECTOR(v) {
            int64_t at = i * RN_CPU_SUM_COLUMNS + v * LANES;
            vi total = vi_total(partials[i][v]);
            vi_store(sums + at, vi_add(vi_load(earlier + at), total));
        }
        earlier = sums;
    }
}

/* Each step has partial sums of its own, so that none waits for a multiplication before it. */
static void multiply_row(const rn_cpu_integer_block *block, const uint8_t *a, int32_t *sums) {
    const int32_t *earlier = block->accumulate ? sums : rn_cpu_zero_sums;
    vi totals[PANEL_VECTORS];
    EACH_VECTOR(v) totals[v] = vi_load(earlier + v * LANES);
    for (int64_t i = 0; i < block->quads; i++) {
        const int8_t *b = block->b + i * STEP_BYTES;
        for (size_t line = 0; line < STEP_BYTES; line += RN_CPU_CACHE_LINE)
            RN_PREFETCH(b + PREFETCH_BYTES + line);
        vi quad = vi_load_quad(a + i * RN_CPU_QUAD);
        EACH_VECTOR(v) {
            vi partial = vi_first_dot(quad, vi_load(b + v * LANES * RN_CPU_QUAD));
            totals[v] = vi_add(totals[v], vi_total(partial));
        }
    }
    EACH_VECTOR(v) vi_store(sums + v * LANES, totals[v]);
}

static void multiply(const rn_cpu_integer_block *block) {
    int64_t depth = block->quads * RN_CPU_QUAD, i = 0;
    for (; i + RN_CPU_TILE_ROWS <= block->rows; i += RN_CPU_TILE_ROWS)
        multiply_tile(block, block->a + i * depth, block->sums + i * RN_CPU_SUM_COLUMNS);
    for (; i < block->rows; i++)
        multiply_row(block, block->a + i * depth, block->sums + i * RN_CPU_SUM_COLUMNS);
}

#endif
