/* The built-in matrix products: floats on the microkernels, and integers. */
#include "devices/cpu/gemm/matmul.h"

#include <string.h>

#include "ops/view.h"

typedef struct matmul_kernel {
    rn_cpu_kernel base;
    rn_matmul_desc shape;
    rn_view matrices;      /* which of the weights' matrices each batch takes */
    const int64_t *starts; /* of a block's rows */
    int64_t row_blocks, column_blocks;
    rn_cpu_gemm product;
} matmul_kernel;

static rn_fault multiply_block(const rn_cpu_call *call, int64_t batch, int64_t row,
                               int64_t column) {
    const matmul_kernel *kernel = call->kernel;
    const rn_matmul_desc *s = &kernel->shape;
    const rn_cpu_gemm *p = &kernel->product;
    rn_cpu_rect region = {batch * s->m + row, RN_MIN(s->m - row, p->block_rows), column,
                          RN_MIN(s->n - column, p->block_columns)};
    const void *a = rn_cpu_element(call->operands[0],
                                   rn_cpu_matrix_locate(&s->a, &s->batch, batch, row, 0), p->size);
    int64_t matrix = rn_view_position(&kernel->matrices, &s->batch, batch);
    return rn_cpu_gemm_run(p, call, a, kernel->starts, matrix, column, &region);
}

static rn_fault multiply_blocks(const rn_cpu_call *call, int64_t first, int64_t end) {
    const matmul_kernel *kernel = call->kernel;
    int64_t down = kernel->row_blocks, across = kernel->column_blocks;
    bool by_rows = kernel->product.by_rows;
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end; i++) {
        int64_t block = i % (down * across);
        int64_t row = (by_rows ? block / across : block % down) * kernel->product.block_rows;
        int64_t column = (by_rows ? block % across : block / down) * kernel->product.block_columns;
        fault = rn_cpu_greater_fault(fault, multiply_block(call, i / (down * across), row, column));
    }
    return fault;
}

/* For a product so small that sharing and finding its blocks would show in its time. */
static rn_status launch_only_block(const rn_kernel *base, rn_stream *stream, void *const *operands,
                                   void *scratch) {
    (void)stream;
    const matmul_kernel *kernel = (const matmul_kernel *)base;
    const rn_matmul_desc *s = &kernel->shape;
    const rn_cpu_gemm *p = &kernel->product;
    rn_cpu_call call = {.kernel = kernel, .operands = operands, .workspace = scratch};
    rn_fault fault =
        rn_cpu_gemm_run(p, &call, rn_cpu_element(operands[0], s->a.batches.offset, p->size),
                        kernel->starts, 0, 0, &(rn_cpu_rect){0, s->m, 0, s->n});
    return fault ? rn_fault_status(fault, 0, 0) : RN_OK;
}

/* Leaves out the axes along which `b` is broadcast, so that each matrix is packed once. */
static rn_cpu_weights distinct_matrices(const rn_matmul_desc *s, rn_view *out_matrices) {
    rn_cpu_strided_2d grid = rn_cpu_matrix_strides(&s->b);
    rn_cpu_weights w = {s->k, s->n, grid.row, grid.column, s->batch, s->b.batches};
    for (int axis = 0; axis < s->batch.rank; axis++)
        if (!w.starts.strides[axis])
            w.matrices.dims[axis] = 1;
    *out_matrices = rn_view_broadcast(&w.matrices, &s->batch);
    return w;
}

static rn_status prepare_matmul(rn_cpu_kernel *base, rn_constant *const *constants) {
    matmul_kernel *kernel = (matmul_kernel *)base;
    const rn_matmul_desc *s = &kernel->shape;
    rn_cpu_gemm *p = &kernel->product;
    kernel->shape = base->desc->matmul;
    rn_matmul_fold_batch(&kernel->shape, INT64_MAX);
    int64_t batches = rn_shape_count(&s->batch);
    p->weights = distinct_matrices(s, &kernel->matrices);
    p->a_step = rn_cpu_matrix_strides(&s->a).column;
    const rn_matmul_desc *given = &base->desc->matmul;
    p->is_slice =
        base->desc->is_for_one_thread && !(given->batch.rank && given->b.batches.strides[0]);
    p->run = p->a_step == 1 ? s->k : 1;
    RN_TRY(rn_cpu_gemm_prepare(base, constants[1], batches, s->m, s->n, p));
    p->offsets = rn_cpu_list_multiples(base, p->block_depth, p->a_step);
    kernel->starts =
        rn_cpu_list_multiples(base, RN_MIN(p->block_rows, s->m), rn_cpu_matrix_strides(&s->a).row);
    if (!p->offsets || !kernel->starts)
        return RN_OUT_OF_MEMORY;
    kernel->row_blocks = rn_cpu_divide_up(s->m, p->block_rows);
    kernel->column_blocks = rn_cpu_divide_up(s->n, p->block_columns);
    int64_t blocks = batches * kernel->row_blocks * kernel->column_blocks;
    rn_cpu_set_task(base, multiply_blocks, blocks, p->nanoseconds);
    if (blocks == 1)
        base->base.launch = launch_only_block;
    return RN_OK;
}

const rn_cpu_method rn_cpu_matmul_method = {"gemm", sizeof(matmul_kernel), NULL, prepare_matmul};

typedef struct integer_kernel {
    rn_cpu_kernel base;
    rn_cpu_epilogue epilogue;
} integer_kernel;

/* One row of the result. Both signs wrap alike. */
#define INTEGER_ROW(name, type)                                                      \
    static void name(type *out, rn_cpu_strided_2d a, rn_cpu_strided_2d b, int64_t n, \
                     int64_t depth) {                                                \
        memset(out, 0, (size_t)n * sizeof *out);                                     \
        for (int64_t k = 0; k < depth; k++) {                                        \
            const type factor = ((const type *)a.data)[k * a.column];                \
            const type *row = (const type *)b.data + k * b.row;                      \
            for (int64_t j = 0; j < n; j++)                                          \
                out[j] += factor * row[j * b.column];                                \
        }                                                                            \
    }

INTEGER_ROW(row_of_32_bits, uint32_t)
INTEGER_ROW(row_of_64_bits, uint64_t)

static rn_fault multiply_integers(const rn_cpu_call *call, int64_t first, int64_t end) {
    const integer_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_matmul_desc *s = &desc->matmul;
    size_t size = rn_dtype_size(desc->operands[0].dtype);
    rn_cpu_strided_2d a = rn_cpu_matrix_strides(&s->a), b = rn_cpu_matrix_strides(&s->b);
    for (int64_t i = first; i < end; i++) {
        int64_t batch = i / s->m;
        a.data = rn_cpu_element(call->operands[0],
                                rn_cpu_matrix_locate(&s->a, &s->batch, batch, i % s->m, 0), size);
        b.data = rn_cpu_element(call->operands[1],
                                rn_cpu_matrix_locate(&s->b, &s->batch, batch, 0, 0), size);
        void *out = rn_cpu_element(call->operands[desc->input_count], i * s->n, size);
        if (size == sizeof(uint32_t))
            row_of_32_bits(out, a, b, s->n, s->k);
        else
            row_of_64_bits(out, a, b, s->n, s->k);
    }
    return rn_cpu_epilogue_run(&kernel->epilogue, call,
                               &(rn_cpu_rect){first, end - first, 0, s->n});
}

static bool takes_integers(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return rn_dtype_in(desc->operands[0].dtype, RN_INTEGERS);
}

static rn_status prepare_integers(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_matmul_desc *s = &kernel->desc->matmul;
    int64_t rows = rn_shape_count(&s->batch) * s->m;
    rn_cpu_set_task(kernel, multiply_integers, rows, 0.3 * (double)(rows * s->n) * (double)s->k);
    return rn_cpu_epilogue_prepare(kernel, s->n, false, &((integer_kernel *)kernel)->epilogue);
}

const rn_cpu_method rn_cpu_integer_matmul_method = {"integer gemm", sizeof(integer_kernel),
                                                    takes_integers, prepare_integers};
