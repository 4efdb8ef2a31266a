/* The arguments of the generated kernels. The host compiles this as C, and NVRTC as CUDA.
 *
 * Every kernel takes an rn_buffers, one of the _params structs, and then the programs that
 * codegen/program.c has printed for it. Sizes, strides and constants are all in those and not in
 * the source, so a new shape seldom needs a new kernel. */
#ifndef RN_DEVICES_CUDA_KERNELS_PARAMS_H
#define RN_DEVICES_CUDA_KERNELS_PARAMS_H

enum {
    RN_CUDA_THREADS = 256, /* in a block, unless its launch says otherwise */
    RN_CUDA_VECTOR_BYTES = 16,
    RN_CUDA_RANK = 8,
    RN_CUDA_BUFFERS = 16,
    RN_CUDA_TRANSPOSE_TILE = 32,
    RN_CUDA_MATMUL_TILE = 16,
    RN_CUDA_SORT_CHUNK = 2 * RN_CUDA_THREADS,
    RN_CUDA_FOLD_ITEMS = 4, /* the fewest vectors that are worth a thread */
    RN_CUDA_SCAN_ITEMS = 8,
    RN_CUDA_PARTIALS = RN_CUDA_BUFFERS - 2, /* the first of two buffers for partial results */
    RN_CUDA_PARTIAL_BYTES = 24              /* the size of the largest accumulator */
};

enum { RN_CUDA_FAULT_DIVISION = 1, RN_CUDA_FAULT_POWER, RN_CUDA_FAULT_INDEX }; /* as rn_fault */

/* The first fault on a stream. Zeroed, it says that there was none. */
typedef struct rn_fault_record {
    const void *culprit; /* the host's rn_kernel, which the GPU only copies */
    long long index, length;
    unsigned fault, padding;
} rn_fault_record;

typedef struct rn_buffers {
    void *at[RN_CUDA_BUFFERS];
    /* The rest is for a kernel that can fault. */
    rn_fault_record *record;        /* in the GPU's memory, where atomics are safe */
    rn_fault_record *pinned_record; /* a copy that the host reads with no download, or NULL */
    const void *culprit;            /* what it writes there to name itself */
} rn_buffers;

/* A GPU has no integer division, so a 32-bit one is done by a multiplication and a shift. */
typedef struct rn_divider {
    long long by;
    unsigned multiplier, shift;
} rn_divider;

/* An iteration space, and the strides of a view over it. Both list the innermost axis first. */
typedef struct rn_walk {
    long long count;
    rn_divider dims[RN_CUDA_RANK];
    int rank;
} rn_walk;

typedef struct rn_strides {
    long long offset, steps[RN_CUDA_RANK];
} rn_strides;

typedef struct rn_map_params {
    long long count;
} rn_map_params;

/* Each set of arrays has a row of the table: its first block << 32 | its length, and then the
 * address of each operand. */
enum { RN_CUDA_FOREACH_WORDS = 300 };

typedef struct rn_foreach_params {
    unsigned long long table[RN_CUDA_FOREACH_WORDS];
    int set_count;
} rn_foreach_params;

/* A transposition walks over tiles, whose rows are dense in the output and whose columns are dense
 * in the input. Its last two views give a tile's first column and row. */
enum { RN_MOVE_FROM, RN_MOVE_TO, RN_MOVE_COLUMN, RN_MOVE_ROW, RN_MOVE_VIEWS };

/* Any other copy walks over runs of its innermost axis, and takes blocks [first_block, end_block).
 */
typedef struct rn_piece_params {
    rn_walk walk;
    rn_strides views[RN_MOVE_COLUMN + 1];
    long long columns, from_step, to_step;
    unsigned first_block, end_block;
} rn_piece_params;

typedef struct rn_move_params {
    rn_walk walk;
    rn_strides views[RN_MOVE_VIEWS];
    long long rows, columns, to_row_step, from_column_step;
} rn_move_params;

/* Numbers for a normalisation, as the bits of the type that it computes in. `shrink` is a power of
 * two that keeps the sum of a row finite, and `root_epsilon` has been multiplied by it. */
typedef struct rn_norm_params {
    unsigned long long length, shrink, root_epsilon;
} rn_norm_params;

/* A team of 2^team_log2 threads holds each row in registers. */
typedef struct rn_row_params {
    long long rows;
    rn_norm_params norm;
    int length, team_log2;
} rn_row_params;

/* A row is the `length` vectors that are reduced together. It gets 2^threads_log2 threads, whose
 * numbers are 2^stride_log2 apart, so that adjacent threads read adjacent addresses (coalescing).
 * With few rows, each is cut into `slices` for separate blocks, and the work takes several
 * launches. Stage s does the kernel's fold number s for each slice, and reads the earlier folds
 * from their partial results. */
enum { RN_STAGE_WHOLE = -1 };

typedef struct rn_axis_params {
    long long rows, length, slice_length, tiles;
    rn_divider inner, slices;
    rn_norm_params norm;
    int stride_log2, threads_log2, stage;
} rn_axis_params;

typedef struct rn_gather_params {
    long long count, lengths[RN_CUDA_RANK];
    rn_divider inner, tuples, outer;
    rn_divider vectors; /* how many threads share the `inner` elements */
    rn_divider shards;  /* of a scatter: a power of two */
    long long runs;     /* in one table */
    int depth, wrap_negative;
} rn_gather_params;

/* One pass of a radix sort, by the digit at bit `shift`, of `segments` lists of `length` keys. Each
 * list is cut into `tiles`. */
enum { RN_CUDA_DIGIT_BITS = 8, RN_CUDA_RADIX_TILE = 8 * RN_CUDA_THREADS };
enum {
    RN_SORT_KEYS,
    RN_SORT_POSITIONS,
    RN_SORT_NEXT_KEYS,
    RN_SORT_NEXT_POSITIONS,
    RN_SORT_COUNTS,
    RN_SORT_TOTALS,
    RN_SORT_BUFFERS
};

typedef struct rn_sort_params {
    long long segments, length;
    rn_divider tiles;
    int shift, is_first;
} rn_sort_params;

/* Each row has `count` candidates, which are cut into `slices`. Each slice gives its best k, and so
 * the row has `chosen` for the next round. */
enum { RN_CUDA_SELECT_SLICE = 32 * RN_CUDA_THREADS };

typedef struct rn_select_params {
    long long length, count, chosen;
    rn_divider slices;
    int k, is_first;
} rn_select_params;

/* Each row is cut into `runs` of `span` elements, and a run keeps its `kept` best indices. */
typedef struct rn_top_k_params {
    long long rows, length, span, merged_runs, merged_kept;
    rn_divider runs, kept;
    int span_log2;
} rn_top_k_params;

typedef struct rn_matmul_params {
    rn_walk batch;
    rn_strides batches[2];
    long long m, n, k, a_row_step, a_column_step, b_row_step, b_column_step, tiles;
    rn_divider row_tiles, column_tiles;
} rn_matmul_params;

typedef struct rn_window_params {
    long long input, size, stride, dilation, pad_before;
    rn_divider output;
} rn_window_params;

typedef struct rn_image_params {
    long long count, channels, group_channels;
    long long pixels; /* of the output */
    long long parts;  /* how many partial sums a filter's gradient splits the pixels into */
    rn_divider out_channels, group_out_channels;
    rn_window_params rows, columns;
    rn_divider channel_vectors, column_groups; /* of the output, for the kernels of pool.cu */
} rn_image_params;

/* The buffers of a resampling's tables, each for the rows and then for the columns. */
enum { RN_RESAMPLE_SOURCES = 1, RN_RESAMPLE_WEIGHTS = 3 };

typedef struct rn_resampled_params {
    rn_divider output;
    long long step; /* between its cells in the input */
    int number;     /* 0 for the rows, and 1 for the columns */
} rn_resampled_params;

typedef struct rn_resample_params {
    long long count, image_step;
    rn_divider vectors, rows, columns;
    rn_resampled_params axes[2]; /* in the order in which they are blended */
} rn_resample_params;

enum { RN_CUDA_DRAW_BITS, RN_CUDA_DRAW_UNIFORM, RN_CUDA_DRAW_NORMAL }; /* as rn_distribution */

typedef struct rn_random_params {
    long long count;
    unsigned long long seed_and_offset[2]; /* used when no buffer holds them */
    int distribution;
} rn_random_params;

#endif
