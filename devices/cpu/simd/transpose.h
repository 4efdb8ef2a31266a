/* The in-register transpose of 4-byte elements, by repeated perfect shuffles. */
#ifndef RN_DEVICES_CPU_SIMD_TRANSPOSE_H
#define RN_DEVICES_CPU_SIMD_TRANSPOSE_H

#include "devices/cpu/simd/vector.h"

/* Transposes a square of LANES by LANES. A round zips each row of the top half with one of the
 * bottom half, and log2(LANES) rounds make a transpose. Only the first `count` rows of the result
 * are stored. */
RN_CPU_INLINE void transpose_square(float *to, int64_t to_stride, const float *from,
                                    int64_t from_stride, int count) {
    vf rows[LANES], zipped[LANES];
    EACH_OF(LANES, i) rows[i] = vf_load_some(from + i * from_stride, count);
    RN_CPU_UNROLL for (int left = LANES; left > 1; left /= 2) {
        EACH_OF(LANES / 2, i) {
            zipped[2 * i] = vf_zip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vf_zip_high(rows[i], rows[i + LANES / 2]);
        }
        EACH_OF(LANES, i) rows[i] = zipped[i];
    }
    EACH_OF(LANES, i) {
        if (i < count)
            vf_store(to + i * to_stride, rows[i]);
    }
}

/* Needs at least LANES columns. A square at the edge is moved back to overlap the one before it. */
static void transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                      int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row += LANES)
        for (int64_t column = 0; column < columns; column += LANES) {
            int64_t i = RN_MAX(RN_MIN(row, rows - LANES), 0), j = RN_MIN(column, columns - LANES);
            float *square = to + i * to_stride + j;
            const float *source = from + j * from_stride + i;
            if (rows < LANES)
                transpose_square(square, to_stride, source, from_stride, (int)rows);
            else
                transpose_square(square, to_stride, source, from_stride, LANES);
        }
}

#endif
