/* What matrix products and convolutions share: the right operand cut into blocks and packed for the
 * microkernels, and the walk over those blocks. */
#ifndef RN_DEVICES_CPU_GEMM_GEMM_H
#define RN_DEVICES_CPU_GEMM_GEMM_H

#include "devices/cpu/gemm/epilogue.h"
#include "devices/cpu/movement/copy.h"

enum { RN_CPU_MAX_BLOCK_ROWS = 960, RN_CPU_MAX_BLOCK_DEPTH = 384 };

/* Input 1: some matrices of k by n. */
typedef struct rn_cpu_weights {
    int64_t k, n, row, column; /* sizes, then strides */
    rn_shape matrices;
    rn_view starts;
} rn_cpu_weights;

typedef struct rn_cpu_gemm {
    /* Its user fills in these. Element k of a row of the left operand is at offsets[k]; or, given a
     * step, at k * a_step, and then the table covers only one block's depth. Each `run` of them in
     * turn are adjacent. */
    rn_cpu_weights weights;
    bool depthwise,
        pooled;    /* the second as in rn_cpu_gemm_block: a region then counts the maxima */
    bool is_slice; /* of more rows, which must not be summed differently for being few */
    const int64_t *offsets;
    int64_t a_step, run;

    const rn_cpu_microkernels *microkernels;
    void (*multiply)(const rn_cpu_gemm_block *block);
    size_t size;
    int64_t block_rows, block_columns, block_depth;
    bool by_rows;  /* threads had better share out the rows than the columns */
    int64_t width; /* of a packed panel; 1 for dot products */
    void *packed;  /* all the weights, or NULL if each block is packed when it is needed */
    bool in_place; /* or is not even packed */
    size_t buffer; /* in the workspace, for that block */
    bool cold;     /* as in rn_cpu_gemm_block */
    double nanoseconds;
    rn_cpu_epilogue epilogue;
} rn_cpu_gemm;

/* For `rows` rows by each of `count` matrices, into a result that has `columns` columns. Chooses
 * the blocks, packs constant weights, and takes the start of the workspace. */
rn_status rn_cpu_gemm_prepare(rn_cpu_kernel *kernel, rn_constant *weights, int64_t count,
                              int64_t rows, int64_t columns, rn_cpu_gemm *product);
/* Makes a prepared product keep its weights, which are the constant or what `gather` makes of it.
 */
rn_status rn_cpu_gemm_prepack(rn_cpu_kernel *kernel, rn_constant *constant,
                              const rn_cpu_copy_plan *gather, rn_cpu_gemm *product);
/* Computes one region of the result, epilogue and all, from the rows that are `starts` from `a` and
 * the columns of one matrix from `column` on, which starts a block. */
rn_fault rn_cpu_gemm_run(const rn_cpu_gemm *product, const rn_cpu_call *call, const void *a,
                         const int64_t *starts, int64_t matrix, int64_t column,
                         const rn_cpu_rect *region);
/* Whether the columns are so few that vectors are better laid along runs of the depth. */
bool rn_cpu_prefers_dots(const rn_cpu_microkernels *microkernels, int64_t k, int64_t run,
                         int64_t n);
/* 0, step, 2 * step and so on, in the kernel's arena. NULL without memory. */
const int64_t *rn_cpu_list_multiples(rn_cpu_kernel *kernel, int64_t count, int64_t step);

/* Packs `depth` rows of some columns as panels, each row of a panel padded with zeros. */
void rn_cpu_pack_panels(const rn_cpu_isa *isa, size_t size, void *to, int64_t width,
                        rn_cpu_strided_2d from, int64_t depth, int64_t columns);

/* The same of a product's weights, from the element at `from` on. */
void rn_cpu_pack_block(const rn_cpu_isa *isa, const rn_cpu_gemm *product, void *to,
                       const void *from, int64_t depth, int64_t columns);

/* The elements in one packed matrix. */
static inline int64_t rn_cpu_packed_count(const rn_cpu_gemm *product) {
    return rn_cpu_round_up(product->weights.n, product->width) * product->weights.k;
}

static inline const rn_cpu_microkernels *rn_cpu_microkernels_for(const rn_cpu_isa *isa,
                                                                 size_t size) {
    return size == sizeof(float) ? &isa->f32_gemm : &isa->f64_gemm;
}

/* The size of the fewest equal parts of `count` that are multiples of `unit`, and about `most`. */
static inline int64_t rn_cpu_balanced_size(int64_t count, int64_t most, int64_t unit) {
    return rn_cpu_round_up(rn_cpu_divide_up(count, rn_cpu_divide_up(count, most)), unit);
}

/* The columns in each of the even panels that make up `n`. */
static inline int64_t rn_cpu_panel_width(const rn_cpu_microkernels *microkernels, int64_t n) {
    return rn_cpu_balanced_size(n, microkernels->panel, microkernels->lanes);
}

static inline int64_t rn_cpu_tile_rows(const rn_cpu_microkernels *microkernels, int64_t n) {
    return n > microkernels->lanes ? RN_CPU_TILE_ROWS : RN_CPU_NARROW_TILE_ROWS;
}
/* The slower weights are prefetched the better, and a tile can do a cache line in each step. */
static inline int64_t rn_cpu_prefetch_tiles(int64_t rows) {
    return RN_MIN(RN_MAX(rows / RN_CPU_TILE_ROWS, 4), 16);
}

#endif
