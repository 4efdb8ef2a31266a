/* What matrix products and convolutions share: the right operand cut into blocks and packed for the
 * microkernels, and the walk over those blocks. */
#ifndef RN_DEVICES_CPU_GEMM_GEMM_H
#define RN_DEVICES_CPU_GEMM_GEMM_H

#include "devices/cpu/gemm/epilogue.h"
#include "devices/cpu/movement/copy.h"

enum { RN_MAX_BLOCK_ROWS = 960, RN_MAX_BLOCK_DEPTH = 384 };

/* Input 1: some matrices of k by n. */
typedef struct rn_weights {
    int64_t k, n, row, column; /* sizes, then strides */
    rn_shape matrices;
    rn_view starts;
} rn_weights;

typedef struct rn_product {
    /* Its user fills in these. Element k of a row of the left operand is at offsets[k]; or, given a
     * step, at k * a_step, and then the table covers only one block's depth. Each `run` of them in
     * turn are adjacent. */
    rn_weights weights;
    bool depthwise, pooled; /* the second as in rn_block: a region then counts the maxima */
    bool is_slice;          /* of more rows, which must not be summed differently for being few */
    const int64_t *offsets;
    int64_t a_step, run;

    const rn_microkernels *microkernels;
    void (*multiply)(const rn_block *block);
    size_t size;
    int64_t block_rows, block_columns, block_depth;
    bool by_rows;  /* threads had better share out the rows than the columns */
    int64_t width; /* of a packed panel; 1 for dot products */
    void *packed;  /* all the weights, or NULL if each block is packed when it is needed */
    bool in_place; /* or is not even packed */
    size_t buffer; /* in the workspace, for that block */
    bool cold;     /* as in rn_block */
    double nanoseconds;
    rn_epilogue epilogue;
} rn_product;

/* For `rows` rows by each of `count` matrices, into a result that has `columns` columns. Chooses
 * the blocks, packs constant weights, and takes the start of the workspace. */
rn_status rn_product_prepare(rn_cpu_kernel *kernel, rn_constant *weights, int64_t count,
                             int64_t rows, int64_t columns, rn_product *product);
/* Makes a prepared product keep its weights, which are the constant or what `gather` makes of it.
 */
rn_status rn_product_pack(rn_cpu_kernel *kernel, rn_constant *constant, const rn_move *gather,
                          rn_product *product);
/* Computes one region of the result, epilogue and all, from the rows that are `starts` from `a` and
 * the columns of one matrix from `column` on, which starts a block. */
rn_fault rn_product_run(const rn_product *product, const rn_cpu_call *call, const void *a,
                        const int64_t *starts, int64_t matrix, int64_t column,
                        const rn_region *region);
/* Whether the columns are so few that vectors are better laid along runs of the depth. */
bool rn_prefers_dots(const rn_microkernels *microkernels, int64_t k, int64_t run, int64_t n);
/* 0, step, 2 * step and so on, in the kernel's arena. NULL without memory. */
const int64_t *rn_list_multiples(rn_cpu_kernel *kernel, int64_t count, int64_t step);

/* Packs `depth` rows of some columns as panels, each row of a panel padded with zeros. */
void rn_pack_panels(const rn_isa *isa, size_t size, void *to, int64_t width, rn_grid from,
                    int64_t depth, int64_t columns);

/* The same of a product's weights, from the element at `from` on. */
void rn_pack_block(const rn_isa *isa, const rn_product *product, void *to, const void *from,
                   int64_t depth, int64_t columns);

/* The elements in one packed matrix. */
static inline int64_t rn_packed_count(const rn_product *product) {
    return rn_round_up(product->weights.n, product->width) * product->weights.k;
}

static inline const rn_microkernels *rn_microkernels_for(const rn_isa *isa, size_t size) {
    return size == sizeof(float) ? &isa->f32_product : &isa->f64_product;
}

/* The size of the fewest equal parts of `count` that are multiples of `unit`, and about `most`. */
static inline int64_t rn_even_part(int64_t count, int64_t most, int64_t unit) {
    return rn_round_up(rn_divide_up(count, rn_divide_up(count, most)), unit);
}

/* The columns in each of the even panels that make up `n`. */
static inline int64_t rn_panel_width(const rn_microkernels *microkernels, int64_t n) {
    return rn_even_part(n, microkernels->panel, microkernels->lanes);
}

static inline int64_t rn_tile_rows(const rn_microkernels *microkernels, int64_t n) {
    return n > microkernels->lanes ? RN_TILE_ROWS : RN_NARROW_TILE_ROWS;
}
/* The slower weights are prefetched the better, and a tile can do a cache line in each step. */
static inline int64_t rn_ahead_tiles(int64_t rows) {
    return RN_MIN(RN_MAX(rows / RN_TILE_ROWS, 4), 16);
}

#endif
