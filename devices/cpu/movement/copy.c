/* Strided copies by cache blocking. A transpose is cut into blocks whose source and destination
 * both stay in the L1 cache, and 4-byte elements are transposed in vector registers. */
#include "devices/cpu/movement/copy.h"

#include <string.h>

#include "ops/view.h"

enum {
    SHORT_ROW = 8, /* rows shorter than this are copied column by column */
    BLOCK_BYTES = 16384,
    TRANSPOSED_SIDE = 64 /* the least height of a block that is transposed */
};

static const double nanoseconds_per_dense_byte = 0.04, nanoseconds_per_strided_element = 0.5;

#define COPY_ELEMENTS(name, type)                                                 \
    static void name(rn_cpu_strided_2d to, rn_cpu_strided_2d from, int64_t rows,  \
                     int64_t columns) {                                           \
        for (int64_t i = 0; i < rows; i++) {                                      \
            type *out = (type *)to.data + i * to.row;                             \
            const type *in = (const type *)from.data + i * from.row, first = *in; \
            if (to.column == 1 && from.column == 0)                               \
                for (int64_t j = 0; j < columns; j++)                             \
                    out[j] = first;                                               \
            else                                                                  \
                for (int64_t j = 0; j < columns; j++)                             \
                    out[j * to.column] = in[j * from.column];                     \
        }                                                                         \
    }

COPY_ELEMENTS(copy_1, uint8_t)
COPY_ELEMENTS(copy_2, uint16_t)
COPY_ELEMENTS(copy_4, uint32_t)
COPY_ELEMENTS(copy_8, uint64_t)

static rn_cpu_strided_2d transposed_2d(rn_cpu_strided_2d matrix) {
    return (rn_cpu_strided_2d){matrix.data, matrix.column, matrix.row};
}

/* The vector transpose needs a vector of columns, and pays from a third of a vector of rows. */
static bool suits_vector_transpose(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                                   rn_cpu_strided_2d from, int64_t rows, int64_t columns) {
    return size == sizeof(float) && to.column == 1 && from.row == 1 && from.column != 0 &&
           RN_MIN(3 * rows, columns) >= isa->f32_gemm.lanes;
}

void rn_cpu_copy_2d(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                    rn_cpu_strided_2d from, int64_t rows, int64_t columns) {
    static void (*const by_size[])(rn_cpu_strided_2d, rn_cpu_strided_2d, int64_t, int64_t) = {
        [1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8};
    bool dense_rows = to.column == 1 && from.column == 1;
    if (dense_rows && to.row == columns && from.row == columns) {
        columns *= rows;
        rows = 1;
    }
    if (columns < SHORT_ROW && rows > columns) {
        by_size[size](transposed_2d(to), transposed_2d(from), columns, rows);
    } else if (dense_rows) {
        for (int64_t i = 0; i < rows; i++)
            memcpy(rn_cpu_element(to.data, i * to.row, size),
                   rn_cpu_element(from.data, i * from.row, size), (size_t)columns * size);
    } else if (suits_vector_transpose(isa, size, to, from, rows, columns)) {
        isa->transpose(to.data, to.row, from.data, from.column, rows, columns);
    } else {
        by_size[size](to, from, rows, columns);
    }
}

int rn_cpu_transposed_axis(const rn_view *view, const rn_shape *shape) {
    int64_t last = view->strides[shape->rank - 1];
    if (last >= -1 && last <= 1)
        return -1;
    for (int axis = 0; axis < shape->rank - 1; axis++)
        if (view->strides[axis] == 1)
            return axis;
    return -1;
}

/* Cuts an axis into blocks of `block` points, so that it counts blocks from here on. */
static void cut_axis(rn_cpu_copy_plan *plan, int axis, int64_t block) {
    plan->blocks.dims[axis] = rn_cpu_divide_up(plan->blocks.dims[axis], block);
    plan->from.strides[axis] *= block;
    plan->to.strides[axis] *= block;
}

static void swap_axes(int64_t *values, int a, int b) {
    int64_t kept = values[a];
    values[a] = values[b];
    values[b] = kept;
}

rn_cpu_copy_plan rn_cpu_copy_prepare(const rn_cpu_thread_pool *threads, size_t size,
                                     const rn_shape *shape, const rn_view *from,
                                     const rn_view *to) {
    rn_view views[2] = {*from, *to};
    rn_cpu_copy_plan plan = {.size = size, .blocks = *shape};
    rn_views_simplify(&plan.blocks, views, 2);
    plan.from = views[0];
    plan.to = views[1];
    int transposed = rn_cpu_transposed_axis(&plan.from, &plan.blocks);
    /* This axis is moved next to the last, to be the rows of the blocks. */
    int row_axis = transposed;
    if (plan.blocks.rank == 1) { /* A vector becomes a matrix of one row. */
        plan.blocks = (rn_shape){2, {plan.blocks.dims[0], 1}};
        row_axis = 1;
    }
    int row = plan.blocks.rank - 2, column = row + 1;
    if (row_axis >= 0) {
        swap_axes(plan.blocks.dims, row_axis, row);
        swap_axes(plan.from.strides, row_axis, row);
        swap_axes(plan.to.strides, row_axis, row);
    }
    plan.rows = plan.blocks.dims[row];
    plan.columns = plan.blocks.dims[column];
    plan.from_block = (rn_cpu_strided_2d){NULL, plan.from.strides[row], plan.from.strides[column]};
    plan.to_block = (rn_cpu_strided_2d){NULL, plan.to.strides[row], plan.to.strides[column]};
    int64_t block = BLOCK_BYTES / (int64_t)size;
    int64_t min_rows = transposed >= 0 ? RN_MIN(plan.rows, TRANSPOSED_SIDE) : 1;
    plan.block_columns = RN_MIN(plan.columns, block / min_rows);
    plan.block_rows = RN_MIN(plan.rows, block / plan.block_columns);
    cut_axis(&plan, row, plan.block_rows);
    cut_axis(&plan, column, plan.block_columns);
    double each = plan.from_block.column == 1 ? nanoseconds_per_dense_byte * (double)size
                                              : nanoseconds_per_strided_element;
    plan.split = rn_cpu_split_work(threads, rn_shape_count(&plan.blocks),
                                   each * (double)rn_shape_count(shape));
    return plan;
}

typedef struct copy_job {
    const rn_cpu_copy_plan *plan;
    const rn_cpu_isa *isa;
    void *to;
    const void *from;
} copy_job;

static void copy_blocks(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const copy_job *job = context;
    const rn_cpu_copy_plan *plan = job->plan;
    int64_t down = plan->blocks.dims[plan->blocks.rank - 2],
            across = plan->blocks.dims[plan->blocks.rank - 1];
    for (int64_t i = first; i < end; i++) {
        rn_cpu_strided_2d to = plan->to_block, from = plan->from_block;
        to.data =
            rn_cpu_element(job->to, rn_view_position(&plan->to, &plan->blocks, i), plan->size);
        from.data =
            rn_cpu_element(job->from, rn_view_position(&plan->from, &plan->blocks, i), plan->size);
        int64_t row = i / across % down * plan->block_rows,
                column = i % across * plan->block_columns;
        rn_cpu_copy_2d(job->isa, plan->size, to, from, RN_MIN(plan->rows - row, plan->block_rows),
                       RN_MIN(plan->columns - column, plan->block_columns));
    }
}

void rn_cpu_copy_run(const rn_cpu_copy_plan *plan, const rn_cpu *cpu, void *to, const void *from) {
    rn_cpu_parallel_for(cpu->threads, &plan->split, copy_blocks,
                        &(copy_job){plan, cpu->isa, to, from});
}
