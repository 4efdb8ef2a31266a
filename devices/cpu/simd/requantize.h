/* Requantisation: the arithmetic that takes sums, bytes or floats to bytes or floats, in one pass.
 * Each stage is the very f32 operations of the code that it stands for, so it gives the same bits.
 *
 * The loop has a branch for each stage, and those cost as much as the arithmetic. So the commonest
 * forms get copies of it in which most stages are a constant. */
#ifndef RN_DEVICES_CPU_SIMD_REQUANTIZE_H
#define RN_DEVICES_CPU_SIMD_REQUANTIZE_H

#include "devices/cpu/simd/vector.h"

/* A tile is two vectors of each of these rows. One vector's stages wait for each other, so several
 * vectors go through them side by side. */
#ifdef ONLY_GENERAL_LOOPS
enum { REQUANTIZED_ROWS = 1 };
#else
enum { REQUANTIZED_ROWS = 2 };
#endif

#define EACH_OF_TILE(v) EACH_OF(2 * REQUANTIZED_ROWS, v)

typedef vf requantized_tile[2 * REQUANTIZED_ROWS];

/* A tile's first row, and the bytes from one to the next. With a step of 0 it is one row. */
typedef struct tile_rows {
    char *first;
    int64_t step;
} tile_rows;

RN_CPU_INLINE void *vector_of(tile_rows m, int64_t column, int64_t size, int64_t v) {
    return m.first + v / 2 * m.step + (column + v % 2 * LANES) * size;
}

RN_CPU_INLINE void load_floats(vf *x, tile_rows m, int64_t column) {
    EACH_OF_TILE(v) x[v] = vf_load(vector_of(m, column, sizeof(float), v));
}

RN_CPU_INLINE void load_bytes(vf *x, tile_rows m, int64_t column, const rn_cpu_rows *matrix) {
    if (matrix->dtype == RN_I8)
        EACH_OF_TILE(v) x[v] = vf_load_i8(vector_of(m, column, 1, v));
    else
        EACH_OF_TILE(v) x[v] = vf_load_u8(vector_of(m, column, 1, v));
    EACH_OF_TILE(v) x[v] = vf_sub(vf_from_int(x[v]), vf_set(matrix->zero));
}

/* Quantises, but for the cast. With whole zero points it also leaves out the rounding and the zero
 * point, since those can as well come after the clamp. */
RN_CPU_INLINE void clamp_tile(vf *x, const rn_cpu_quantizer *q, bool divides, unsigned stages) {
    if (divides)
        EACH_OF_TILE(v) x[v] = vf_div(x[v], vf_set(q->divisor));
    float zero = stages & RN_CPU_WHOLE_ZEROS ? q->zero : 0;
    if (!(stages & RN_CPU_WHOLE_ZEROS))
        EACH_OF_TILE(v) x[v] = vf_add(vf_round(x[v]), vf_set(q->zero));
    EACH_OF_TILE(v) x[v] = vf_clamp(x[v], q->low - zero, q->high - zero);
    if (stages & RN_CPU_MAY_BE_NAN)
        EACH_OF_TILE(v) x[v] = vf_select(vf_is_nan(x[v]), vf_set(-zero), x[v]);
}

RN_CPU_INLINE void round_tile(vf *x, const rn_cpu_requantization *r, unsigned stages) {
    clamp_tile(x, &r->rounding, stages & RN_CPU_ROUNDING_DIVIDES, stages);
    if (stages & RN_CPU_WHOLE_ZEROS)
        EACH_OF_TILE(v) x[v] = vf_round(x[v]);
    else
        EACH_OF_TILE(v) x[v] = vf_sub(vf_from_int(vf_to_int(x[v])), vf_set(r->rounded_zero));
    EACH_OF_TILE(v) x[v] = vf_mul(x[v], vf_set(r->rounded_scale));
}

/* Adding 1.5 * 2^23 rounds a small float, and leaves the integer in the low bits. */
RN_CPU_INLINE void quantize_tile(vf *x, const rn_cpu_quantizer *q, unsigned stages) {
    const vf rounder = vf_set(0x1.8p23F), origin = vf_sub(rounder, vf_set(q->zero));
    clamp_tile(x, q, stages & RN_CPU_DIVIDES, stages);
    if (stages & RN_CPU_WHOLE_ZEROS)
        EACH_OF_TILE(v) x[v] = vf_sub_bits(vf_add(x[v], rounder), origin);
    else
        EACH_OF_TILE(v) x[v] = vf_to_int(x[v]);
}

RN_CPU_INLINE vf load_parameters(const void *parameters, int64_t column, int64_t v) {
    return vf_load((const float *)parameters + column + v % 2 * LANES);
}

RN_CPU_INLINE void scale_tile(vf *x, const rn_cpu_requantization *r, unsigned stages,
                              int64_t column) {
    if (stages & RN_CPU_FROM_WHOLE_FLOATS)
        EACH_OF_TILE(v) x[v] = vf_to_int(x[v]);
    if (stages & RN_CPU_OFFSETS)
        EACH_OF_TILE(v) x[v] = vf_add_bits(x[v], load_parameters(r->offsets, column, v));
    if (stages & RN_CPU_TO_FLOATS)
        EACH_OF_TILE(v) x[v] = vf_from_int(x[v]);
    if (stages & RN_CPU_SCALES)
        EACH_OF_TILE(v) x[v] = vf_mul(x[v], load_parameters(r->scales, column, v));
    if (stages & RN_CPU_BIASES)
        EACH_OF_TILE(v) x[v] = vf_add(x[v], load_parameters(r->biases, column, v));
}

RN_CPU_INLINE void requantize_tile(const rn_cpu_requantization *r, unsigned stages, tile_rows from,
                                   tile_rows residual, tile_rows to, int64_t column) {
    requantized_tile x, y;
    if (stages & RN_CPU_FROM_BYTES)
        load_bytes(x, from, column, &r->from);
    else
        load_floats(x, from, column);
    scale_tile(x, r, stages, column);
    if (stages & RN_CPU_ROUNDS)
        round_tile(x, r, stages);
    if (stages & RN_CPU_BYTE_RESIDUAL) {
        load_bytes(y, residual, column, &r->residual);
        EACH_OF_TILE(v) x[v] = vf_add(x[v], vf_mul(y[v], vf_set(r->residual_scale)));
    } else if (stages & RN_CPU_FLOAT_RESIDUAL) {
        load_floats(y, residual, column);
        EACH_OF_TILE(v) x[v] = vf_add(x[v], y[v]);
    }
    if (stages & RN_CPU_TO_BYTES) {
        quantize_tile(x, &r->quantizer, stages);
        EACH_OF(REQUANTIZED_ROWS, i) {
            vf_store_bytes(vector_of(to, column, 1, 2 * i), x[2 * i], x[2 * i + 1]);
        }
    } else {
        EACH_OF_TILE(v) vf_store(vector_of(to, column, sizeof(float), v), x[v]);
    }
}

RN_CPU_INLINE tile_rows rows_at(const rn_cpu_rows *m, bool has_bytes, int64_t row, bool is_whole) {
    int64_t step = m->stride * (has_bytes ? 1 : (int64_t)sizeof(float));
    return (tile_rows){(char *)m->data + row * step, is_whole ? step : 0};
}

/* The job is a copy, so that no store can change it and it stays in registers. */
RN_CPU_INLINE void requantize_as(const rn_cpu_requantization r, unsigned stages, int64_t rows,
                                 int64_t columns) {
    for (int64_t i = 0; i < rows;) {
        bool is_whole = i + REQUANTIZED_ROWS <= rows;
        tile_rows from = rows_at(&r.from, stages & RN_CPU_FROM_BYTES, i, is_whole), residual = {0};
        tile_rows to = rows_at(&r.to, stages & RN_CPU_TO_BYTES, i, is_whole);
        if (stages & (RN_CPU_BYTE_RESIDUAL | RN_CPU_FLOAT_RESIDUAL))
            residual = rows_at(&r.residual, stages & RN_CPU_BYTE_RESIDUAL, i, is_whole);
        for (int64_t column = 0; column < columns; column += 2 * LANES)
            requantize_tile(&r, stages, from, residual, to, column);
        i += is_whole ? REQUANTIZED_ROWS : 1;
    }
}

enum {
    FROM_SUMS = RN_CPU_OFFSETS | RN_CPU_TO_FLOATS | RN_CPU_SCALES,
    TO_BYTES = RN_CPU_TO_BYTES | RN_CPU_WHOLE_ZEROS,
    AFTER_RESIDUAL = RN_CPU_ROUNDS | RN_CPU_BYTE_RESIDUAL | TO_BYTES
};

/* X(name, the stages that it has, those that it may have) */
#ifdef ONLY_GENERAL_LOOPS
#define REQUANTIZED_FORMS(X) X(anything, 0, ~0U)
#else
#define REQUANTIZED_FORMS(X)                                                \
    X(convolution, FROM_SUMS | TO_BYTES, RN_CPU_BIASES)                     \
    X(depthwise, RN_CPU_SCALES | TO_BYTES, RN_CPU_BIASES)                   \
    X(residual, FROM_SUMS | AFTER_RESIDUAL | RN_CPU_DIVIDES, RN_CPU_BIASES) \
    X(dynamic, FROM_SUMS, RN_CPU_BIASES | RN_CPU_FLOAT_RESIDUAL)            \
    X(quantizing, RN_CPU_DIVIDES | RN_CPU_MAY_BE_NAN | TO_BYTES, 0)         \
    X(anything, 0, ~0U)
#endif

#define AS_REQUANTIZING_LOOP(name, fixed, optional)                                        \
    RN_CPU_NOINLINE void requantize_##name(const rn_cpu_requantization *job, int64_t rows, \
                                           int64_t columns) {                              \
        requantize_as(*job, (fixed) | (job->stages & (optional)), rows, columns);          \
    }
REQUANTIZED_FORMS(AS_REQUANTIZING_LOOP)

static void requantize(const rn_cpu_requantization *job, int64_t rows, int64_t columns) {
#define AS_REQUANTIZING_CHOICE(name, fixed, optional)       \
    if ((job->stages & ~(unsigned)(optional)) == (fixed)) { \
        requantize_##name(job, rows, columns);              \
        return;                                             \
    }
    REQUANTIZED_FORMS(AS_REQUANTIZING_CHOICE)
}

static void subtract_products(uint32_t *sums, const uint32_t *left, const int8_t *right,
                              int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++) {
        uint32_t factor = left[i], *row = sums + i * columns;
        RN_CPU_INDEPENDENT for (int64_t j = 0; j < columns; j++) {
            uint32_t other = (uint32_t)right[j];
            row[j] -= factor * other;
        }
    }
}

#endif
