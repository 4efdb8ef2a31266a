/* Attention in memory that does not grow with the length, as in FlashAttention.
 *
 * The queries that meet the same keys are the rows of a head, and a thread takes a tile of them
 * through the keys a block at a time. For each row it keeps the greatest score so far, the total of
 * exp(score - greatest), and the sum of the values with those weights. When the greatest rises, the
 * other two are scaled down to match. That is the online softmax, and the result is sum / total.
 *
 * A tile is computed in one of two forms. Across the rows, the lanes of a vector are queries, and
 * both products are GEMMs that read the keys and the values where they lie:
 *
 *     scores [keys, rows]  =  keys [keys, size]   @  queries' [size, rows]
 *     sums   [size, rows] +=  values' [size, keys] @  weights [keys, rows]
 *
 * With too few rows to fill a vector, as when a model generates, each row goes by itself, and the
 * lanes are keys. */
#ifndef RN_DEVICES_CPU_ATTENTION_ATTENTION_H
#define RN_DEVICES_CPU_ATTENTION_ATTENTION_H

#include "devices/cpu/cpu.h"
#include "devices/cpu/elementwise/loops.h"
#include "ops/attention.h"

/* A block's keys are a multiple of the GEMM's tile and of every vector. With 64 rows, its scores
 * take 24 KiB, and stay in the L1 cache. */
enum { RN_CPU_ATTENTION_KEYS = 96, RN_CPU_ATTENTION_ROWS = 64 };

/* How a block of the keys or of the values is read, as f32. */
typedef struct rn_cpu_attention_source {
    bool is_staged; /* it is first converted or packed into the workspace */
    int64_t row_step;
    const int64_t *row_offsets, *column_offsets;
} rn_cpu_attention_source;

/* The arrays of a thread's workspace. */
typedef enum rn_cpu_attention_array {
    RN_CPU_QUERIES,
    RN_CPU_SCORES,
    RN_CPU_SUMS,
    RN_CPU_MAXIMA,
    RN_CPU_TOTALS,
    RN_CPU_MASK,
    RN_CPU_STAGED_KEYS,
    RN_CPU_STAGED_VALUES,
    RN_CPU_STAGED_ROWS, /* on their way into or out of a transpose */
    RN_CPU_UNCONVERTED, /* one strided row, in its own dtype */
    RN_CPU_PARTIAL,
    RN_CPU_ATTENTION_ARRAYS
} rn_cpu_attention_array;

typedef struct rn_cpu_attention {
    rn_cpu_kernel base;
    rn_attention_layout layout;
    /* Row r of a head is query r / group, of the r % group-th of the heads that share its keys. */
    int64_t group, group_steps[RN_MAX_ATTENTION_OPERANDS];
    int64_t rows, tile_rows, tiles_in_head;
    int64_t chunks, chunk_keys; /* with few tiles, the keys are divided among threads too */
    int64_t lanes, padded_value_size;
    bool goes_by_row;
    rn_cpu_cast widenings[RN_MAX_ATTENTION_OPERANDS]; /* of each operand to f32 */
    rn_cpu_loop *combines[RN_MAX_MASKS];
    rn_cpu_gemm_block product; /* what the products have in common */
    rn_cpu_attention_source sources[RN_MAX_ATTENTION_OPERANDS];
    const int64_t *score_rows, *score_columns;        /* the offsets of weights that go by row */
    size_t arrays[RN_CPU_ATTENTION_ARRAYS], partials; /* offsets in the scratch */
} rn_cpu_attention;

typedef struct rn_cpu_attention_tile {
    const rn_cpu_attention *kernel;
    const rn_kernel_desc *desc;
    void *const *operands;
    float *arrays[RN_CPU_ATTENTION_ARRAYS];
    int64_t first_row, rows;
    int64_t padded_rows; /* to whole vectors, by repeating the last */
    /* Where each row starts in each operand. Keys and values have only the first entry. */
    int64_t starts[RN_MAX_ATTENTION_OPERANDS][RN_CPU_ATTENTION_ROWS];
    bool has_sums;    /* some block has been taken */
    bool is_exact;    /* only a score of -inf counts as hidden, and not one that is merely huge */
    bool was_inexact; /* keys were skipped for such a score */
} rn_cpu_attention_tile;

/* Some rows of a tile and some keys, and the layout of their scores. */
typedef struct rn_cpu_attention_block {
    int64_t first_row, rows, first_key, keys;
    bool is_transposed; /* [keys, rows]; otherwise there is one row */
    float *scores;
} rn_cpu_attention_block;

/* What some keys give a row: its maximum, its total and then its sums. */
enum { RN_CPU_PARTIAL_MAXIMUM, RN_CPU_PARTIAL_TOTAL, RN_CPU_PARTIAL_SUMS };

static inline int64_t rn_cpu_partial_length(const rn_cpu_attention *kernel) {
    return RN_CPU_PARTIAL_SUMS + kernel->padded_value_size;
}

/* ---- attention.c ---- */

extern const rn_cpu_method rn_cpu_attention_method;

/* Whether the whole kernel is faster than the products and the softmax that it stands for. */
bool rn_cpu_attention_is_faster(const rn_cpu_isa *isa, const rn_kernel_desc *desc);

/* ---- blocks.c ---- */

/* Reads elements of a row of an operand as f32, from that index on. */
void rn_cpu_attention_load(const rn_cpu_attention_tile *tile, int operand, int64_t index,
                           int64_t count, float *out);
/* Reads so many columns of all the tile's rows, from that one on, as [columns, padded rows]. */
void rn_cpu_attention_load_transposed(const rn_cpu_attention_tile *tile, int operand, int64_t first,
                                      int64_t count, float *out);
/* Takes the tile through keys [first, end), and writes a partial result for each row. */
void rn_cpu_attend(rn_cpu_attention_tile *tile, int64_t first, int64_t end, float *partials);

/* ---- masks.c ---- */

/* Narrows the block to leave out keys that none of its rows sees, which may be all of them. */
void rn_cpu_drop_hidden_keys(rn_cpu_attention_tile *tile, rn_cpu_attention_block *block);
/* These two apply the masks that come before the softmax, and those that come after it. */
void rn_cpu_mask_scores(const rn_cpu_attention_tile *tile, const rn_cpu_attention_block *block);
void rn_cpu_mask_weights(const rn_cpu_attention_tile *tile, const rn_cpu_attention_block *block);
/* For a row whose softmax is NaN: whether the masks let any of that reach the result. */
bool rn_cpu_row_keeps_nan(const rn_cpu_attention_tile *tile, int64_t row);

/* A score below this has a weight of 0 beside any that is not, as exp(-1e29) is. */
#define RN_CPU_HUGE_SCORE 1e30F

#endif
