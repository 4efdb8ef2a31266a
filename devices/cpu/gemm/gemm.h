/* The GEMM driver, which matrix products and convolutions share. It cuts a product into cache
 * blocks (blocking.c), packs the right operand into panels (packing.c), and runs the microkernels
 * on each block (gemm.c). The right operand is called the weights, whether or not it is
 * a constant. */
#ifndef RN_DEVICES_CPU_GEMM_GEMM_H
#define RN_DEVICES_CPU_GEMM_GEMM_H

#include "devices/cpu/gemm/epilogue.h"
#include "devices/cpu/movement/copy.h"

enum { RN_CPU_MAX_BLOCK_ROWS = 960, RN_CPU_MAX_BLOCK_DEPTH = 384 };

/* The kernel's input 1: one or more matrices of k rows and n columns. */
typedef struct rn_cpu_weights {
    int64_t k, n;
    int64_t row_stride, column_stride;
    rn_shape matrices; /* how many there are along each batch axis */
    rn_view offsets;   /* where each of them starts */
} rn_cpu_weights;

typedef struct rn_cpu_gemm {
    /* The caller fills in this first part. */
    rn_cpu_weights weights;
    bool depthwise;
    bool pooled;  /* as in rn_cpu_gemm_block; the rows of an output rectangle then count maxima */
    bool is_tile; /* of more rows, which must not be summed differently for being few */
    /* Element k of a row of the left operand is at depth_offsets[k]. If a_stride is not 0 it is at
     * k * a_stride, and the table need only cover the depth of one block. */
    const int64_t *depth_offsets;
    int64_t a_stride;
    int64_t run_length; /* the elements of such a row come in runs of so many adjacent ones */

    /* rn_cpu_gemm_prepare fills in the rest. */
    const rn_cpu_microkernels *microkernels;
    void (*multiply)(const rn_cpu_gemm_block *block);
    size_t size; /* of an element */
    int64_t block_rows, block_columns, block_depth;
    bool splits_rows;    /* threads should divide the rows among them, not the columns */
    int64_t panel_width; /* 1 for the dot-product microkernel */
    void *prepacked;     /* all of the weights, or NULL if they come with each launch */
    bool reads_in_place; /* weights that are not prepacked need no packing at all */
    size_t pack_buffer;  /* otherwise each block is packed at this offset in the workspace */
    bool is_output_cold; /* as in rn_cpu_gemm_block */
    double nanoseconds;
    rn_cpu_epilogue epilogue;
} rn_cpu_gemm;

/* Plans `count` products of `rows` rows each, into a result that is `columns` wide. It chooses the
 * microkernel and the blocks, and prepacks constant weights. It takes the start of the workspace,
 * so call it before reserving any. */
rn_status rn_cpu_gemm_prepare(rn_cpu_kernel *kernel, rn_constant *weights, int64_t count,
                              int64_t rows, int64_t columns, rn_cpu_gemm *gemm);
/* Prepacks the weights of a prepared GEMM. They are the constant itself or, if `gather` is not
 * NULL, what that copy makes of it. */
rn_status rn_cpu_gemm_prepack(rn_cpu_kernel *kernel, rn_constant *constant,
                              const rn_cpu_copy_plan *gather, rn_cpu_gemm *gemm);
/* Computes one block of the result, with its epilogue. Its rows of the left operand are at
 * `row_offsets` from `a`. Its weights are those of `matrix` from `column` on, which is a multiple
 * of block_columns. */
rn_fault rn_cpu_gemm_run(const rn_cpu_gemm *gemm, const rn_cpu_call *call, const void *a,
                         const int64_t *row_offsets, int64_t matrix, int64_t column,
                         const rn_cpu_rect *rect);
/* Whether there are so few columns that the dot-product microkernel, whose vectors lie along the
 * depth, is the faster one. */
bool rn_cpu_prefers_dots(const rn_cpu_microkernels *microkernels, int64_t k, int64_t run_length,
                         int64_t n);
/* The table 0, stride, 2 * stride, ..., in the kernel's arena. NULL if there is no memory. */
const int64_t *rn_cpu_list_multiples(rn_cpu_kernel *kernel, int64_t count, int64_t stride);

/* Packs `depth` rows of some columns into panels, padding the last panel's rows with zeros. */
void rn_cpu_pack_panels(const rn_cpu_isa *isa, size_t size, void *to, int64_t panel_width,
                        rn_cpu_strided_2d from, int64_t depth, int64_t columns);
/* Packs a block of a GEMM's weights, whose first element is at `from`. */
void rn_cpu_pack_block(const rn_cpu_isa *isa, const rn_cpu_gemm *gemm, void *to, const void *from,
                       int64_t depth, int64_t columns);

/* The least time in which one thread reads so many bytes of weights. A model's larger weights come
 * from memory each time, at about 12 GB/s for one core of a server. */
static inline double rn_cpu_reading_nanoseconds(int64_t bytes) {
    enum { CACHED_BYTES = 256 * 1024 };
    return bytes > CACHED_BYTES ? 0.08 * (double)bytes : 0;
}

/* The elements in one packed matrix, with its padding. */
static inline int64_t rn_cpu_packed_count(const rn_cpu_gemm *gemm) {
    return rn_cpu_round_up(gemm->weights.n, gemm->panel_width) * gemm->weights.k;
}

static inline const rn_cpu_microkernels *rn_cpu_microkernels_for(const rn_cpu_isa *isa,
                                                                 size_t size) {
    return size == sizeof(float) ? &isa->f32_gemm : &isa->f64_gemm;
}

/* Cuts `count` into the fewest equal parts of at most `most`, and returns their size rounded up to
 * a multiple of `unit`. 400 in parts of at most 384 gives 200 and 200, not 384 and 16. */
static inline int64_t rn_cpu_balanced_size(int64_t count, int64_t most, int64_t unit) {
    int64_t parts = rn_cpu_divide_up(count, most);
    return rn_cpu_round_up(rn_cpu_divide_up(count, parts), unit);
}

/* The width of the equal panels that cover `n` columns. */
static inline int64_t rn_cpu_panel_width(const rn_cpu_microkernels *microkernels, int64_t n) {
    return rn_cpu_balanced_size(n, microkernels->tile_columns, microkernels->lanes);
}

/* The rows of a register tile in a product with `n` columns. */
static inline int64_t rn_cpu_tile_rows(const rn_cpu_microkernels *microkernels, int64_t n) {
    return n > microkernels->lanes ? RN_CPU_TILE_ROWS : RN_CPU_NARROW_TILE_ROWS;
}

/* How many tiles of a block share the prefetching of the next block's weights. Spreading it over
 * more tiles hides it better. A tile prefetches at most one cache line for each k, and a row of
 * the widest panel has four, so it takes at least four tiles. */
static inline int64_t rn_cpu_prefetch_tiles(int64_t rows) {
    enum { MIN_TILES = 4, MAX_TILES = 16 };
    return RN_MIN(RN_MAX(rows / RN_CPU_TILE_ROWS, MIN_TILES), MAX_TILES);
}

#endif
