/* Requantisation: the arithmetic that takes sums, bytes or floats to bytes or floats, in one pass.
 * Each stage is the very f32 operations of the code that it stands for, so it gives the same bits.
 *
 * The loop has a branch for each stage, and those cost as much as the arithmetic. So the commonest
 * forms get copies of it in which most stages are a constant. */
#ifndef RN_DEVICES_CPU_SIMD_REQUANTIZE_H
#define RN_DEVICES_CPU_SIMD_REQUANTIZE_H

#include "devices/cpu/simd/vector.h"

#define EACH_OF_PAIR(v) EACH_OF(2, v)

/* The rows that a pass is at, and its column. */
typedef struct requantized_place {
    const char *from, *residual;
    char *to;
    int64_t column;
} requantized_place;

RN_CPU_INLINE void load_floats(vf *x, const void *row, int64_t column) {
    EACH_OF_PAIR(v) x[v] = vf_load((const float *)row + column + v * LANES);
}

RN_CPU_INLINE void load_bytes(vf *x, const void *row, int64_t column, bool is_signed, float zero) {
    const uint8_t *bytes = (const uint8_t *)row + column;
    if (is_signed)
        EACH_OF_PAIR(v) x[v] = vf_load_i8(bytes + v * LANES);
    else
        EACH_OF_PAIR(v) x[v] = vf_load_u8(bytes + v * LANES);
    EACH_OF_PAIR(v) x[v] = vf_sub(vf_from_int(x[v]), vf_set(zero));
}

/* Quantises, but for the cast. With whole zero points it also leaves out the rounding and the zero
 * point, since those can as well come after the clamp. */
RN_CPU_INLINE void clamp_pair(vf *x, const rn_cpu_quantizer *q, bool divides, unsigned stages) {
    if (divides)
        EACH_OF_PAIR(v) x[v] = vf_div(x[v], vf_set(q->divisor));
    float zero = stages & RN_CPU_WHOLE_ZEROS ? q->zero : 0;
    if (!(stages & RN_CPU_WHOLE_ZEROS))
        EACH_OF_PAIR(v) x[v] = vf_add(vf_round(x[v]), vf_set(q->zero));
    EACH_OF_PAIR(v) x[v] = vf_clamp(x[v], q->low - zero, q->high - zero);
    if (stages & RN_CPU_MAY_BE_NAN)
        EACH_OF_PAIR(v) x[v] = vf_select(vf_is_nan(x[v]), vf_set(-zero), x[v]);
}

RN_CPU_INLINE void round_pair(vf *x, const rn_cpu_requantization *r, unsigned stages) {
    clamp_pair(x, &r->rounding, stages & RN_CPU_ROUNDING_DIVIDES, stages);
    if (stages & RN_CPU_WHOLE_ZEROS)
        EACH_OF_PAIR(v) x[v] = vf_round(x[v]);
    else
        EACH_OF_PAIR(v) x[v] = vf_sub(vf_from_int(vf_to_int(x[v])), vf_set(r->rounded_zero));
    EACH_OF_PAIR(v) x[v] = vf_mul(x[v], vf_set(r->rounded_scale));
}

/* Adding 1.5 * 2^23 rounds a small float, and leaves the integer in the low bits. */
RN_CPU_INLINE void store_pair(uint8_t *to, vf *x, const rn_cpu_quantizer *q, unsigned stages) {
    const float rounder = 0x1.8p23F;
    clamp_pair(x, q, stages & RN_CPU_DIVIDES, stages);
    if (stages & RN_CPU_WHOLE_ZEROS)
        EACH_OF_PAIR(v)
        x[v] = vf_sub_bits(vf_add(x[v], vf_set(rounder)), vf_set(rounder - q->zero));
    else
        EACH_OF_PAIR(v) x[v] = vf_to_int(x[v]);
    vf_store_bytes(to, x[0], x[1]);
}

RN_CPU_INLINE void scale_pair(vf *x, const rn_cpu_requantization *r, unsigned stages,
                              int64_t column) {
    if (stages & RN_CPU_FROM_WHOLE_FLOATS)
        EACH_OF_PAIR(v) x[v] = vf_to_int(x[v]);
    vf y[2];
    if (stages & RN_CPU_OFFSETS) {
        load_floats(y, r->offsets, column);
        EACH_OF_PAIR(v) x[v] = vf_add_bits(x[v], y[v]);
    }
    if (stages & RN_CPU_TO_FLOATS)
        EACH_OF_PAIR(v) x[v] = vf_from_int(x[v]);
    if (stages & RN_CPU_SCALES) {
        load_floats(y, r->scales, column);
        EACH_OF_PAIR(v) x[v] = vf_mul(x[v], y[v]);
    }
    if (stages & RN_CPU_BIASES) {
        load_floats(y, r->biases, column);
        EACH_OF_PAIR(v) x[v] = vf_add(x[v], y[v]);
    }
}

RN_CPU_INLINE void requantize_pair(const rn_cpu_requantization *r, unsigned stages,
                                   requantized_place at) {
    vf x[2], y[2];
    if (stages & RN_CPU_FROM_BYTES)
        load_bytes(x, at.from, at.column, r->from.dtype == RN_I8, r->from.zero);
    else
        load_floats(x, at.from, at.column);
    scale_pair(x, r, stages, at.column);
    if (stages & RN_CPU_ROUNDS)
        round_pair(x, r, stages);
    if (stages & RN_CPU_BYTE_RESIDUAL) {
        load_bytes(y, at.residual, at.column, r->residual.dtype == RN_I8, r->residual.zero);
        EACH_OF_PAIR(v) x[v] = vf_add(x[v], vf_mul(y[v], vf_set(r->residual_scale)));
    } else if (stages & RN_CPU_FLOAT_RESIDUAL) {
        load_floats(y, at.residual, at.column);
        EACH_OF_PAIR(v) x[v] = vf_add(x[v], y[v]);
    }
    if (stages & RN_CPU_TO_BYTES)
        store_pair((uint8_t *)at.to + at.column, x, &r->quantizer, stages);
    else
        EACH_OF_PAIR(v) vf_store((float *)at.to + at.column + v * LANES, x[v]);
}

/* The job is a copy, so that no store can change it and it stays in registers. */
RN_CPU_INLINE void requantize_as(const rn_cpu_requantization r, unsigned stages, int64_t rows,
                                 int64_t columns) {
    const int64_t word = sizeof(float);
    int64_t from_step = r.from.stride * (stages & RN_CPU_FROM_BYTES ? 1 : word);
    int64_t residual_step = r.residual.stride * (stages & RN_CPU_BYTE_RESIDUAL ? 1 : word);
    int64_t to_step = r.to.stride * (stages & RN_CPU_TO_BYTES ? 1 : word);
    bool has_residual = stages & (RN_CPU_BYTE_RESIDUAL | RN_CPU_FLOAT_RESIDUAL);
    for (int64_t i = 0; i < rows; i++) {
        requantized_place at = {(const char *)r.from.data + i * from_step,
                                has_residual ? (const char *)r.residual.data + i * residual_step
                                             : NULL,
                                (char *)r.to.data + i * to_step, 0};
        do {
            requantize_pair(&r, stages, at);
            at.column += 2 * LANES;
        } while (at.column < columns);
    }
}

enum {
    FROM_SUMS = RN_CPU_OFFSETS | RN_CPU_TO_FLOATS | RN_CPU_SCALES,
    TO_BYTES = RN_CPU_TO_BYTES | RN_CPU_WHOLE_ZEROS,
    AFTER_RESIDUAL = RN_CPU_ROUNDS | RN_CPU_BYTE_RESIDUAL | TO_BYTES
};

/* X(name, the stages that it has, those that it may have) */
#define REQUANTIZED_FORMS(X)                                                \
    X(convolution, FROM_SUMS | TO_BYTES, RN_CPU_BIASES)                     \
    X(depthwise, RN_CPU_SCALES | TO_BYTES, RN_CPU_BIASES)                   \
    X(residual, FROM_SUMS | AFTER_RESIDUAL | RN_CPU_DIVIDES, RN_CPU_BIASES) \
    X(dynamic, FROM_SUMS, RN_CPU_BIASES | RN_CPU_FLOAT_RESIDUAL)            \
    X(quantizing, RN_CPU_DIVIDES | RN_CPU_MAY_BE_NAN | TO_BYTES, 0)         \
    X(anything, 0, ~0U)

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
