/* The dot-product microkernel, for f32 products with fewer columns than a vector has lanes. Its
 * vectors lie along the depth, and a horizontal sum of each gives one element of the result. */
#ifndef RN_DEVICES_CPU_SIMD_DOT_H
#define RN_DEVICES_CPU_SIMD_DOT_H

#include "devices/cpu/simd/vector.h"

/* A tile has as many elements as a vector has lanes. */
#define DOT_COLUMNS (LANES / RN_CPU_DOT_ROWS)

RN_CPU_INLINE vf fold_pair(vf a, vf b) {
    return vf_add(vf_zip_low(a, b), vf_zip_high(a, b));
}

/* Adds up the lanes of each of `count` vectors. The total of vector i goes to lane i * LANES /
 * count. */
RN_CPU_INLINE vf horizontal_sums(vf *sums, int count) {
    RN_CPU_UNROLL for (int half = count / 2; half > 0; half /= 2) {
        RN_CPU_UNROLL for (int i = 0; i < half; i++) {
            sums[i] = fold_pair(sums[i], sums[i + half]);
        }
    }
    RN_CPU_UNROLL for (int left = LANES / count; left > 1; left /= 2) {
        *sums = fold_pair(*sums, *sums);
    }
    return *sums;
}

RN_CPU_INLINE void add_products(vf *sums, const float *const *a, int64_t at, const float *b,
                                int64_t b_stride, int columns, int lanes) {
    vf weights[DOT_COLUMNS];
    EACH_OF(columns, j) weights[j] = vf_load_or(b + j * b_stride, lanes, vf_set(0));
    EACH_OF(RN_CPU_DOT_ROWS, r) {
        vf x = vf_load_or(a[r] + at, lanes, vf_set(0));
        EACH_OF(columns, j) sums[r * columns + j] = vf_fma(x, weights[j], sums[r * columns + j]);
    }
}

/* Given two NaNs, an instruction returns its first operand, and the compiler may order the operands
 * differently for each row of a tile. Without this, a NaN's sign would depend on how the threads
 * divide the rows. */
RN_CPU_INLINE vf canonicalize_nan(vf a) {
    return vf_select(vf_is_nan(a), vf_set(NAN), a);
}

/* Computes a tile of RN_CPU_DOT_ROWS by `columns`. Rows past the end of the block repeat the last
 * one, and are not stored. */
RN_CPU_INLINE void dot_tile(const rn_cpu_gemm_block *block, int64_t row, int64_t column,
                            int columns) {
    const float *a[RN_CPU_DOT_ROWS], *b = (const float *)block->b + column * block->panel_stride;
    vf sums[LANES];
    EACH_OF(RN_CPU_DOT_ROWS, r) {
        a[r] = (const float *)block->a + block->row_offsets[RN_MIN(row + r, block->rows - 1)];
    }
    EACH_OF(RN_CPU_DOT_ROWS * columns, i) sums[i] = vf_set(0);
    for (int64_t k = 0; k < block->depth; k += block->run_length)
        EACH_VECTOR(i, lanes, block->run_length,
                    add_products(sums, a, block->depth_offsets[k] + i, b + k + i,
                                 block->panel_stride, columns, lanes));
    float totals[LANES];
    vf_store(totals, canonicalize_nan(horizontal_sums(sums, RN_CPU_DOT_ROWS * columns)));
    EACH_OF(RN_CPU_DOT_ROWS, r) {
        if (row + r == block->rows)
            break;
        float *c = (float *)block->c + (row + r) * block->c_stride + column, results[DOT_COLUMNS];
        EACH_OF(columns, j) results[j] = totals[(r * columns + j) * (DOT_COLUMNS / columns)];
        if (block->accumulate)
            EACH_OF(columns, j) results[j] = isnan(c[j]) ? NAN : results[j] + c[j];
        memcpy(c, results, (size_t)columns * sizeof *c);
    }
}

static void multiply_dots(const rn_cpu_gemm_block *source) {
    const rn_cpu_gemm_block block = *source;
    for (int64_t row = 0; row < block.rows; row += RN_CPU_DOT_ROWS) {
        int64_t j = 0;
        for (; j + DOT_COLUMNS <= block.columns; j += DOT_COLUMNS)
            dot_tile(&block, row, j, DOT_COLUMNS);
        for (; DOT_COLUMNS > 2 && j + 2 <= block.columns; j += 2)
            dot_tile(&block, row, j, RN_MIN(2, DOT_COLUMNS));
        if (DOT_COLUMNS > 1 && j < block.columns)
            dot_tile(&block, row, j, 1);
    }
}

#endif
