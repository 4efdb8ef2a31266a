/* Matrix products of floats on the built-in GEMM: the outer half of the driver, which divides
 * the result into cache blocks for the threads. gemm.c computes each block. */
#include "devices/cpu/gemm/matmul.h"

#include "ops/view.h"

typedef struct matmul_kernel {
    rn_cpu_kernel base;
    rn_matmul_desc shape;
    rn_view matrices;           /* which matrix of the weights each product of the batch uses */
    const int64_t *row_offsets; /* of a block's rows of the left operand, from its first */
    int64_t row_blocks, column_blocks;
    rn_cpu_gemm gemm;
} matmul_kernel;

static rn_fault multiply_block(const rn_cpu_call *call, int64_t batch, int64_t row,
                               int64_t column) {
    const matmul_kernel *kernel = call->kernel;
    const rn_matmul_desc *product = &kernel->shape;
    const rn_cpu_gemm *gemm = &kernel->gemm;
    rn_cpu_rect rect = {.row = batch * product->m + row,
                        .rows = RN_MIN(product->m - row, gemm->block_rows),
                        .column = column,
                        .columns = RN_MIN(product->n - column, gemm->block_columns)};
    int64_t a_start = rn_cpu_matrix_locate(&product->a, &product->batch, batch, row, 0);
    const void *a = rn_cpu_element(call->operands[0], a_start, gemm->size);
    int64_t matrix = rn_view_position(&kernel->matrices, &product->batch, batch);
    return rn_cpu_gemm_run(gemm, call, a, kernel->row_offsets, matrix, column, &rect);
}

/* An item is a block. Consecutive items go along the rows of blocks if the threads divide the rows,
 * and otherwise down the columns, so that a thread reuses its weights. */
static rn_fault multiply_blocks(const rn_cpu_call *call, int64_t first, int64_t end) {
    const matmul_kernel *kernel = call->kernel;
    int64_t row_blocks = kernel->row_blocks, column_blocks = kernel->column_blocks;
    bool splits_rows = kernel->gemm.splits_rows;
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end; i++) {
        int64_t batch = i / (row_blocks * column_blocks), block = i % (row_blocks * column_blocks);
        int64_t down = splits_rows ? block / column_blocks : block % row_blocks;
        int64_t across = splits_rows ? block % column_blocks : block / row_blocks;
        int64_t row = down * kernel->gemm.block_rows, column = across * kernel->gemm.block_columns;
        fault = rn_cpu_greater_fault(fault, multiply_block(call, batch, row, column));
    }
    return fault;
}

/* A product of one block skips the parallel for and the search for the block, which took a quarter
 * of the time in a chain of tiny layers. */
static rn_status launch_single_block(const rn_kernel *base, rn_stream *stream,
                                     void *const *operands, void *scratch) {
    (void)stream;
    const matmul_kernel *kernel = (const matmul_kernel *)base;
    const rn_matmul_desc *product = &kernel->shape;
    const rn_cpu_gemm *gemm = &kernel->gemm;
    rn_cpu_call call = {.kernel = kernel, .operands = operands, .workspace = scratch};
    const void *a = rn_cpu_element(operands[0], product->a.batches.offset, gemm->size);
    rn_cpu_rect whole = {.rows = product->m, .columns = product->n};
    rn_fault fault = rn_cpu_gemm_run(gemm, &call, a, kernel->row_offsets, 0, 0, &whole);
    return fault ? rn_fault_status(fault, 0, 0) : RN_OK;
}

/* Leaves out the axes along which `b` is broadcast, so that each matrix is packed once. */
static rn_cpu_weights distinct_matrices(const rn_matmul_desc *product, rn_view *out_matrices) {
    rn_cpu_strided_2d strides = rn_cpu_matrix_strides(&product->b);
    rn_cpu_weights w = {.k = product->k,
                        .n = product->n,
                        .row_stride = strides.row,
                        .column_stride = strides.column,
                        .matrices = product->batch,
                        .offsets = product->b.batches};
    for (int axis = 0; axis < product->batch.rank; axis++)
        if (!w.offsets.strides[axis])
            w.matrices.dims[axis] = 1;
    *out_matrices = rn_view_broadcast(&w.matrices, &product->batch);
    return w;
}

static rn_status prepare_matmul(rn_cpu_kernel *base, rn_constant *const *constants) {
    matmul_kernel *kernel = (matmul_kernel *)base;
    const rn_matmul_desc *product = &kernel->shape;
    rn_cpu_gemm *gemm = &kernel->gemm;
    kernel->shape = base->desc->matmul;
    rn_matmul_fold_batch(&kernel->shape, INT64_MAX);
    int64_t batches = rn_shape_count(&product->batch);
    gemm->weights = distinct_matrices(product, &kernel->matrices);
    gemm->a_stride = rn_cpu_matrix_strides(&product->a).column;
    const rn_matmul_desc *given = &base->desc->matmul;
    gemm->is_tile = base->mode.is_tile && !(given->batch.rank && given->b.batches.strides[0]);
    gemm->run_length = gemm->a_stride == 1 ? product->k : 1;
    RN_TRY(rn_cpu_gemm_prepare(base, constants[1], batches, product->m, product->n, gemm));
    gemm->depth_offsets = rn_cpu_list_multiples(base, gemm->block_depth, gemm->a_stride);
    kernel->row_offsets = rn_cpu_list_multiples(base, RN_MIN(gemm->block_rows, product->m),
                                                rn_cpu_matrix_strides(&product->a).row);
    if (!gemm->depth_offsets || !kernel->row_offsets)
        return RN_OUT_OF_MEMORY;
    kernel->row_blocks = rn_cpu_divide_up(product->m, gemm->block_rows);
    kernel->column_blocks = rn_cpu_divide_up(product->n, gemm->block_columns);
    int64_t blocks = batches * kernel->row_blocks * kernel->column_blocks;
    rn_cpu_set_task(base, multiply_blocks, blocks, gemm->nanoseconds);
    if (blocks == 1)
        base->base.launch = launch_single_block;
    return RN_OK;
}

const rn_cpu_method rn_cpu_matmul_method = {"gemm", sizeof(matmul_kernel), NULL, prepare_matmul};
