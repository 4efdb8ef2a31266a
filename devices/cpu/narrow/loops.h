/* The inner loops of products by narrow weights, which simd/narrow.h compiles for each instruction
 * set, and their arguments.
 *
 * The weights are packed into panels of two vectors, with a column in each lane. A lane is a 32-bit
 * word of the column's consecutive codes, as they were in the file. With 4 bits and 2 lanes:
 *
 *     column 0   column 1   column 2   column 3     column 0    column 1   ...
 *     k = 0..7   k = 0..7   k = 0..7   k = 0..7     k = 8..15   k = 8..15
 *
 * So the sums need no horizontal additions, and a vector of scales applies as it is. bf16 weights
 * lie in words of two, and f16 weights singly, as the processor converts those. The depth is cut
 * into groups, each of which lies within one block.
 *
 * A single row waits for memory, which serves several distant streams faster than one: by half, on
 * a Zen 3. So it takes a few panels at once, a group of each in turn. */
#ifndef RN_DEVICES_CPU_NARROW_LOOPS_H
#define RN_DEVICES_CPU_NARROW_LOOPS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum rn_cpu_narrow_format {
    RN_CPU_2_BITS,
    RN_CPU_4_BITS,
    RN_CPU_8_BITS,
    RN_CPU_F16_WEIGHTS,
    RN_CPU_BF16_WEIGHTS,
    RN_CPU_NARROW_FORMATS
} rn_cpu_narrow_format;

enum {
    RN_CPU_NARROW_VECTORS = 2,
    /* A group has one or the other of these lengths. Sums of the longer just fit in 16 bits. */
    RN_CPU_SHORT_GROUP = 16,
    RN_CPU_LONG_GROUP = 32,
    RN_CPU_ROUNDED_ROWS = 4,   /* in a tile of integer sums */
    RN_CPU_STREAMED_PANELS = 6 /* at most */
};

/* A panel's scales or zero points: two vectors for each block. */
typedef struct rn_cpu_block_numbers {
    const void *data; /* NULL for the default zero point */
    bool is_f16;
} rn_cpu_block_numbers;

/* Some groups of one panel. The first lies `groups_into_block` groups into the first block. */
typedef struct rn_cpu_narrow_panel {
    const void *words;
    rn_cpu_block_numbers scales, zero_points;
    int64_t groups, group_size, groups_per_block, groups_into_block;
    /* The result's columns. For a single row they may go on into the panels that follow, whose
     * words and numbers lie so many apart. */
    int64_t columns, words_apart, numbers_apart;
} rn_cpu_narrow_panel;

/* What is known of one group of a staged row: the sum of its values, and if those were rounded to
 * bytes, what they are multiples of. */
typedef struct rn_cpu_group_facts {
    float sum, step;
} rn_cpu_group_facts;

/* Rows of the input, padded to whole groups and staged in the form that a loop reads. */
typedef struct rn_cpu_staged_rows {
    void *values; /* floats or bytes */
    rn_cpu_group_facts *facts;
} rn_cpu_staged_rows;

typedef void rn_cpu_narrow_product(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x,
                                   float *out, int64_t out_stride);

/* Any may be NULL. Halves need no staging, and a format that cannot be widened is refused. */
typedef struct rn_cpu_narrow_loops {
    /* These two stage a row, whose padded floats they may overwrite. The first gives floats for
     * `multiply_row`, and the second bytes for the next two, with one step for each block. */
    void (*stage)(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows to, float *row);
    void (*round)(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows to, float *row);
    rn_cpu_narrow_product *multiply_row, *multiply_rounded_row, *multiply_rounded_tile;
    /* Writes the weights as f32, in rows of two vectors that lie `stride` apart. */
    void (*widen)(const rn_cpu_narrow_panel *panel, float *to, int64_t stride);
} rn_cpu_narrow_loops;

/* For processors that multiply pairs of bf16. These have only the two "rounded" products, which
 * take rows of bf16. */
extern const rn_cpu_narrow_loops rn_cpu_pairs_avx512, rn_cpu_pairs_neon;

struct rn_cpu_isa;
/* Gives those whose panels are the instruction set's, or NULL if the processor lacks them. */
const rn_cpu_narrow_loops *rn_cpu_pair_loops_find(const struct rn_cpu_isa *isa);

#endif
