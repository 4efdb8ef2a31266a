/* Rows of bf16 by weights of bf16, on an instruction that adds two products to each f32 sum. Both
 * already lie in pairs along the depth: see narrow/loops.h. The file that includes this defines vf,
 * its LANES, vf_zero, vf_add, vf_store, and vf_add_pair_products(sums, weights, pair). */
#ifndef RN_DEVICES_CPU_SIMD_BF16_KERNELS_H
#define RN_DEVICES_CPU_SIMD_BF16_KERNELS_H

#include <string.h>

#define EACH(count, i) RN_CPU_UNROLL for (int64_t i = 0; i < (count); i++)

/* The instruction is slow to finish, so even and odd pairs have sums of their own. */
enum { CHAINS = 2, VECTORS = RN_CPU_NARROW_VECTORS, WIDTH = VECTORS * LANES };

RN_CPU_INLINE void multiply_pairs(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x,
                                  float *out, int64_t out_stride, int rows) {
    const uint32_t *words = panel->words, *pairs = x.values;
    int64_t length = panel->groups * panel->group_size / 2;
    vf sums[RN_CPU_ROUNDED_ROWS][CHAINS][VECTORS];
    EACH(rows, r) EACH(CHAINS, c) EACH(VECTORS, v) sums[r][c][v] = vf_zero();
    for (int64_t i = 0; i < length; i += CHAINS) {
        EACH(CHAINS, c) EACH(rows, r) EACH(VECTORS, v) {
            sums[r][c][v] = vf_add_pair_products(sums[r][c][v], words + (i + c) * WIDTH + v * LANES,
                                                 pairs[r * length + i + c]);
        }
    }
    EACH(rows, r) {
        float totals[WIDTH];
        EACH(VECTORS, v) vf_store(totals + v * LANES, vf_add(sums[r][0][v], sums[r][1][v]));
        memcpy(out + r * out_stride, totals, (size_t)panel->columns * sizeof *out);
    }
}

static void multiply_row(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x, float *out,
                         int64_t out_stride) {
    multiply_pairs(panel, x, out, out_stride, 1);
}

static void multiply_tile(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x, float *out,
                          int64_t out_stride) {
    multiply_pairs(panel, x, out, out_stride, RN_CPU_ROUNDED_ROWS);
}

const rn_cpu_narrow_loops ISA = {.multiply_rounded_row = multiply_row,
                                 .multiply_rounded_tile = multiply_tile};

#endif
