/* The GEMM driver's inner half: computes one cache block of C = A B, in the manner of GotoBLAS.
 *
 *          A: m by k              B: k by n                C: m by n
 *      +------+------+       +--+--+--+--+--+--+      +--------+--------+
 *      |  A0  |  A1  |       |   B0   |  |  |  |      | block  |        |
 *      +------+------+   x   +--+--+--+--+--+--+  =   +--------+--------+
 *      |      |      |       |   B1   |  |  |  |      |        |        |
 *      +------+------+       +--+--+--+--+--+--+      +--------+--------+
 *                             \/ one panel
 *
 * A thread computes a block of C in one pass for each block of the depth:
 *
 *     block  = A0 B0
 *     block += A1 B1     the last pass also adds the bias and clamps, as in relu(x @ w + b)
 *
 * B0 is sized to stay in the L2 cache. It is packed into panels as wide as a register tile, so that
 * the microkernel (simd/gemm.h) reads it in order. A is never packed: the microkernel reads it
 * through two tables of offsets. The depth of a block does not depend on the number of threads, and
 * so neither does the rounding of a sum. */
#include "devices/cpu/gemm/gemm.h"

/* Points the block at prepacked weights, and at those of the block that will follow it: the next
 * one down the same panels, or else the first one of the next columns. */
static void use_prepacked_weights(const rn_cpu_gemm *gemm, rn_cpu_gemm_block *block, int64_t matrix,
                                  int64_t k, int64_t column) {
    const rn_cpu_weights *w = &gemm->weights;
    int64_t width = gemm->panel_width, size = (int64_t)gemm->size;
    int64_t matrix_start = matrix ? matrix * rn_cpu_packed_count(gemm) : 0; /* saves a division */
    block->b =
        rn_cpu_element(gemm->prepacked, matrix_start + column * w->k + k * width, gemm->size);
    block->panel_stride = w->k * width;
    if (k + block->depth < w->k)
        block->prefetch_offset = block->depth * width * size;
    else if (column + gemm->block_columns < w->n)
        block->prefetch_offset = (gemm->block_columns * w->k - k * width) * size;
    if (block->prefetch_offset)
        block->prefetch_tiles = rn_cpu_prefetch_tiles(block->rows);
}

/* Points the block at weights that came with the launch, packing them first if need be. */
static void use_operand_weights(const rn_cpu_gemm *gemm, const rn_cpu_call *call,
                                rn_cpu_gemm_block *block, int64_t matrix, int64_t k,
                                int64_t column) {
    const rn_cpu_weights *w = &gemm->weights;
    int64_t matrix_start = rn_view_position(&w->offsets, &w->matrices, matrix);
    int64_t first = matrix_start + k * w->row_stride + column * w->column_stride;
    block->b = rn_cpu_element(call->operands[1], first, gemm->size);
    if (gemm->reads_in_place) {
        block->b_stride = w->row_stride;
        block->panel_stride = gemm->panel_width * w->column_stride;
        return;
    }
    const rn_cpu_kernel *kernel = call->kernel;
    char *packed = call->workspace + gemm->pack_buffer;
    rn_cpu_pack_block(kernel->isa, gemm, packed, block->b, block->depth, block->columns);
    block->b = packed;
    block->panel_stride = block->depth * gemm->panel_width;
}

rn_fault rn_cpu_gemm_run(const rn_cpu_gemm *gemm, const rn_cpu_call *call, const void *a,
                         const int64_t *row_offsets, int64_t matrix, int64_t column,
                         const rn_cpu_rect *rect) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_cpu_epilogue *epilogue = &gemm->epilogue;
    void *output = call->operands[kernel->desc->input_count];
    int64_t at = rect->row * epilogue->columns + rect->column;

    /* The fields are set one by one, since zeroing them all would slow a tiny product. */
    rn_cpu_gemm_block block;
    block.pooled = gemm->pooled;
    block.rows = rect->rows * (gemm->pooled ? 4 : 1);
    block.columns = rect->columns;
    block.row_offsets = row_offsets;
    block.is_output_cold = gemm->is_output_cold;
    block.c = rn_cpu_element(output, at, gemm->size);
    block.c_stride = epilogue->columns;

    for (int64_t k = 0; k < gemm->weights.k; k += block.depth) {
        block.depth = RN_MIN(gemm->weights.k - k, gemm->block_depth);
        block.depth_offsets = gemm->depth_offsets + (gemm->a_stride ? 0 : k);
        block.a =
            rn_cpu_element(a, k * gemm->a_stride + (gemm->depthwise ? column : 0), gemm->size);
        block.run_length = RN_MIN(gemm->run_length, block.depth);
        block.accumulate = k > 0;

        bool is_last_pass = k + block.depth == gemm->weights.k;
        block.bias_clamp = (rn_cpu_bias_clamp){0};
        if (is_last_pass)
            rn_cpu_epilogue_bias_clamp(epilogue, call, at, rect->column, gemm->size,
                                       &block.bias_clamp);

        block.b_stride = block.panel_width = gemm->panel_width;
        block.prefetch_offset = block.prefetch_tiles = 0;
        if (gemm->prepacked)
            use_prepacked_weights(gemm, &block, matrix, k, column);
        else
            use_operand_weights(gemm, call, &block, matrix, k, column);
        gemm->multiply(&block);
    }
    return epilogue->program ? rn_cpu_epilogue_run(epilogue, call, rect) : RN_NO_FAULT;
}
