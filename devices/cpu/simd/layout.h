/* The loops of transposes and of pooling. */
#ifndef RN_DEVICES_CPU_SIMD_LAYOUT_H
#define RN_DEVICES_CPU_SIMD_LAYOUT_H

#include "devices/cpu/simd/vector.h"

/* Zipping the two halves of a square's rows, once for each bit of LANES, transposes it. Only the
 * first `count` rows of the result are wanted. */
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

/* There are at least LANES columns. The last squares overlap those before them. */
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

enum { POOL_PIXELS = 4 };

#define EACH_PIXEL(p) RN_CPU_UNROLL for (int p = 0; p < pixels; p++)

/* One vector of channels of a few pixels. An average sums each row of its window apart, which
 * keeps a large window accurate. */
RN_CPU_INLINE void pool_pixels(const rn_cpu_pooling_row *run, float *out, const float *x,
                               int pixels, int lanes, bool average) {
    vf results[POOL_PIXELS], sums[POOL_PIXELS];
    EACH_PIXEL(p) results[p] = vf_set(average ? 0 : -INFINITY);
    for (int64_t i = 0; i < run->rows; i++) {
        EACH_PIXEL(p) sums[p] = vf_set(0);
        for (int64_t j = 0; j < run->columns; j++) {
            const float *cell = x + i * run->row_stride + j * run->column_stride;
            EACH_PIXEL(p) {
                RN_PREFETCH(cell + p * run->pixel_stride + run->prefetch_offset);
                vf value = vf_load_some(cell + p * run->pixel_stride, lanes);
                if (average)
                    sums[p] = vf_add(sums[p], value);
                else
                    results[p] = vf_maximum(value, results[p]);
            }
        }
        if (average)
            EACH_PIXEL(p) results[p] = vf_add(results[p], sums[p]);
    }
    vf cells = vf_set((float)(run->rows * run->columns));
    EACH_PIXEL(p)
    vf_store_some(out + p * run->channels, lanes, average ? vf_div(results[p], cells) : results[p]);
}

RN_CPU_INLINE void pool_run(rn_cpu_pooling_row run, float *out, const float *x, bool average) {
    int64_t p = 0;
    for (; p + POOL_PIXELS <= run.pixels; p += POOL_PIXELS)
        EACH_VECTOR(c, lanes, run.channels,
                    pool_pixels(&run, out + p * run.channels + c, x + p * run.pixel_stride + c,
                                POOL_PIXELS, lanes, average));
    for (; p < run.pixels; p++)
        EACH_VECTOR(c, lanes, run.channels,
                    pool_pixels(&run, out + p * run.channels + c, x + p * run.pixel_stride + c, 1,
                                lanes, average));
}

/* Of four cells, without the loops that would cost more than they do. */
static void pool_2x2(rn_cpu_pooling_row run, float *out, const float *x) {
    for (int64_t p = 0; p < run.pixels; p++, out += run.channels)
        EACH_VECTOR(c, lanes, run.channels, {
            const float *top = x + p * run.pixel_stride + c, *bottom = top + run.row_stride;
            vf first =
                vf_maximum(vf_load_some(top + run.column_stride, lanes), vf_load_some(top, lanes));
            vf second = vf_maximum(vf_load_some(bottom + run.column_stride, lanes),
                                   vf_load_some(bottom, lanes));
            vf_store_some(out + c, lanes, vf_maximum(second, first));
        });
}

static bool is_2x2_maximum(const rn_cpu_pooling_row *run) {
    return !run->average && run->rows == 2 && run->columns == 2;
}

static void pool(const rn_cpu_pooling_row *run, float *out, const float *x) {
    if (is_2x2_maximum(run))
        pool_2x2(*run, out, x);
    else if (run->average)
        pool_run(*run, out, x, true);
    else
        pool_run(*run, out, x, false);
}

#define EACH_CELL(at)                                                   \
    for (int64_t i = 0; i < run->rows; i++)                             \
        for (int64_t j = 0, at = i * run->row_stride; j < run->columns; \
             j++, at += run->column_stride)

RN_CPU_INLINE void give(const rn_cpu_pooling_row *run, float *dx, int lanes, vf term) {
    vf_store_some(dx, lanes, vf_add(run->is_partition ? vf_set(0) : vf_load_some(dx, lanes), term));
}

/* What a cell takes of dy, each lane of which is zeroed once some cell has taken it. */
RN_CPU_INLINE vf share_of_maximum(vf *dy, vf value, vf most) {
    vf none = vf_set(0), for_number = vf_select(vf_is_nan(most), none, *dy);
    vf taken = vf_select(vf_is_nan(value), *dy, vf_select(vf_less(value, most), none, for_number));
    *dy = vf_xor(*dy, taken);
    return taken;
}

/* These take one vector of channels of one window. */
RN_CPU_INLINE void give_to_maximum(const rn_cpu_pooling_row *run, float *dx, vf dy, const float *x,
                                   int lanes) {
    vf most = vf_set(-INFINITY);
    EACH_CELL(at) {
        RN_PREFETCH(x + at + run->prefetch_offset);
        most = vf_maximum(vf_load_some(x + at, lanes), most);
    }
    EACH_CELL(at)
    give(run, dx + at, lanes, share_of_maximum(&dy, vf_load_some(x + at, lanes), most));
}

RN_CPU_INLINE void give_to_2x2(const rn_cpu_pooling_row *run, float *dx, vf dy, const float *x,
                               int lanes) {
    const int64_t at[] = {0, run->column_stride, run->row_stride,
                          run->row_stride + run->column_stride};
    vf values[4];
    EACH_OF(4, i) values[i] = vf_load_some(x + at[i], lanes);
    vf most = vf_maximum(vf_maximum(values[0], values[1]), vf_maximum(values[2], values[3]));
    EACH_OF(4, i) give(run, dx + at[i], lanes, share_of_maximum(&dy, values[i], most));
}

RN_CPU_INLINE void give_to_all(const rn_cpu_pooling_row *run, float *dx, vf dy, int lanes) {
    vf share = vf_div(dy, vf_set((float)(run->rows * run->columns)));
    EACH_CELL(at) give(run, dx + at, lanes, share);
}

static void pool_grad(const rn_cpu_pooling_row *given, float *dx, const float *dy, const float *x) {
    const rn_cpu_pooling_row run = *given;
    for (int64_t p = 0, at = 0; p < run.pixels; p++, at += run.pixel_stride, dy += run.channels)
        EACH_VECTOR(c, lanes, run.channels, {
            vf gradient = vf_load_some(dy + c, lanes);
            if (is_2x2_maximum(&run))
                give_to_2x2(&run, dx + at + c, gradient, x + at + c, lanes);
            else if (run.average)
                give_to_all(&run, dx + at + c, gradient, lanes);
            else
                give_to_maximum(&run, dx + at + c, gradient, x + at + c, lanes);
        });
}

#endif
