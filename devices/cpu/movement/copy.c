/* Strided copies by cache blocking. A transpose is cut into blocks whose source and destination
 * both stay in the L1 cache, and 4-byte elements are transposed in vector registers. */
#include "devices/cpu/movement/copy.h"

#include <string.h>

#include "devices/cpu/elementwise/loops.h"
#include "ops/view.h"

enum {
    SHORT_ROW = 8, /* rows shorter than this are copied column by column */
    BLOCK_BYTES = 16384,
    SMALL_BLOCK = 256, /* elements, too few to repay finding where they are */
    /* Rows that are a multiple of this apart crowd into a few sets of the L1 cache. */
    CROWDING_BYTES = 512,
    TRANSPOSED_SIDE = 64 /* the least height of a block that is transposed */
};

static const double nanoseconds_per_dense_byte = 0.04, nanoseconds_per_strided_element = 0.5;

RN_CPU_INLINE void copy_sized(char *out, const char *table, const int64_t *slices, int64_t count,
                              size_t bytes) {
    for (int64_t i = 0; i < count; i++)
        rn_cpu_copy_element(rn_cpu_element(out, i, bytes), rn_cpu_element(table, slices[i], bytes),
                            bytes);
}

void rn_cpu_copy_slices(void *out, const void *table, const int64_t *slices, int64_t count,
                        size_t bytes) {
    if (bytes == 4)
        copy_sized(out, table, slices, count, 4);
    else if (bytes == 8)
        copy_sized(out, table, slices, count, 8);
    else
        copy_sized(out, table, slices, count, bytes);
}

static rn_cpu_strided_2d transposed_2d(rn_cpu_strided_2d matrix) {
    return (rn_cpu_strided_2d){matrix.data, matrix.column, matrix.row};
}

/* The vector transpose needs a vector of columns, and pays from a third of a vector of rows. */
static bool suits_vector_transpose(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                                   rn_cpu_strided_2d from, int64_t rows, int64_t columns) {
    return size == sizeof(float) && to.column == 1 && from.row == 1 && from.column != 0 &&
           RN_MIN(3 * rows, columns) >= isa->f32_gemm.lanes;
}

RN_CPU_INLINE void copy_sized_rows(size_t size, rn_cpu_strided_2d to, rn_cpu_strided_2d from,
                                   int64_t rows, size_t bytes) {
    RN_CPU_UNROLL_BY_4 for (int64_t i = 0; i < rows; i++) {
        rn_cpu_copy_element(rn_cpu_element(to.data, i * to.row, size),
                            rn_cpu_element(from.data, i * from.row, size), bytes);
    }
}

/* Rows of a word or two, such as pixels, get loops of their own. */
static void copy_rows(size_t size, rn_cpu_strided_2d to, rn_cpu_strided_2d from, int64_t rows,
                      int64_t columns) {
    size_t bytes = (size_t)columns * size;
    if (bytes == 4)
        copy_sized_rows(size, to, from, rows, 4);
    else if (bytes == 8)
        copy_sized_rows(size, to, from, rows, 8);
    else
        copy_sized_rows(size, to, from, rows, bytes);
}

static void copy_elements(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                          rn_cpu_strided_2d from, int64_t rows, int64_t columns) {
    isa->portable->copy[rn_cpu_bits_dtype(size) - RN_U8](&to, &from, rows, columns);
}

/* Reading down crowded rows would evict each cache line before its next element is wanted. So they
 * are first copied side by side. */
RN_CPU_NOINLINE void transpose_crowded(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                                       rn_cpu_strided_2d from, int64_t rows, int64_t columns) {
    uint64_t block[BLOCK_BYTES / sizeof(uint64_t)];
    copy_rows(size, (rn_cpu_strided_2d){block, rows, 1}, transposed_2d(from), columns, rows);
    copy_elements(isa, size, to, (rn_cpu_strided_2d){block, 1, rows}, rows, columns);
}

void rn_cpu_copy_2d(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                    rn_cpu_strided_2d from, int64_t rows, int64_t columns) {
    bool dense_rows = to.column == 1 && from.column == 1;
    if (dense_rows && to.row == columns && from.row == columns) {
        columns *= rows;
        rows = 1;
    }
    if (dense_rows && columns > 1)
        copy_rows(size, to, from, rows, columns);
    else if (columns < SHORT_ROW && rows > columns)
        copy_elements(isa, size, transposed_2d(to), transposed_2d(from), columns, rows);
    else if (suits_vector_transpose(isa, size, to, from, rows, columns))
        isa->transpose(to.data, to.row, from.data, from.column, rows, columns);
    else if (from.row == 1 && from.column && from.column * (int64_t)size % CROWDING_BYTES == 0 &&
             rows >= SHORT_ROW && rows * columns * (int64_t)size <= BLOCK_BYTES)
        transpose_crowded(isa, size, to, from, rows, columns);
    else
        copy_elements(isa, size, to, from, rows, columns);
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

/* The axis to move next to the last, to be the rows of the blocks. A transpose wants the one that
 * is dense in its source, unless the blocks would be small and a longer axis can enlarge them. */
static int choose_row_axis(const rn_shape *shape, int transposed) {
    int last = shape->rank - 1, chosen = transposed >= 0 ? transposed : last - 1;
    for (int axis = last - 1; axis >= 0; axis--)
        if (shape->dims[chosen] * shape->dims[last] < SMALL_BLOCK &&
            shape->dims[axis] >= 4 * shape->dims[chosen])
            chosen = axis;
    return chosen;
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
    int row_axis = choose_row_axis(&plan.blocks, transposed);
    if (plan.blocks.rank == 1) { /* A vector becomes a matrix of one row. */
        plan.blocks = (rn_shape){2, {plan.blocks.dims[0], 1}};
        row_axis = 1;
    }
    int row = plan.blocks.rank - 2, column = row + 1;
    swap_axes(plan.blocks.dims, row_axis, row);
    swap_axes(plan.from.strides, row_axis, row);
    swap_axes(plan.to.strides, row_axis, row);
    plan.rows = plan.blocks.dims[row];
    plan.columns = plan.blocks.dims[column];
    plan.from_block = (rn_cpu_strided_2d){NULL, plan.from.strides[row], plan.from.strides[column]};
    plan.to_block = (rn_cpu_strided_2d){NULL, plan.to.strides[row], plan.to.strides[column]};
    int64_t block = BLOCK_BYTES / (int64_t)size;
    int64_t min_rows = transposed >= 0 ? RN_MIN(plan.rows, TRANSPOSED_SIDE) : 1;
    plan.block_columns = RN_MIN(plan.columns, block / min_rows);
    /* However short a row is, it brings a cache line with it. */
    int64_t line = RN_MIN(plan.to_block.row, RN_CPU_CACHE_LINE / (int64_t)size);
    plan.block_rows = RN_MIN(plan.rows, block / RN_MAX(plan.block_columns, line));
    cut_axis(&plan, row, plan.block_rows);
    cut_axis(&plan, column, plan.block_columns);
    bool is_dense = plan.from_block.column == 1 && plan.columns >= SHORT_ROW;
    double each =
        is_dense ? nanoseconds_per_dense_byte * (double)size : nanoseconds_per_strided_element;
    plan.split = rn_cpu_split_work(threads, rn_shape_count(&plan.blocks),
                                   each * (double)rn_shape_count(shape));
    return plan;
}

void rn_cpu_copy_blocks(const rn_cpu_copy_plan *plan, const rn_cpu_isa *isa, void *target,
                        const void *source, int64_t first, int64_t end) {
    int64_t down = plan->blocks.dims[plan->blocks.rank - 2],
            across = plan->blocks.dims[plan->blocks.rank - 1];
    for (int64_t i = first; i < end; i++) {
        rn_cpu_strided_2d to = plan->to_block, from = plan->from_block;
        to.data = rn_cpu_element(target, rn_view_position(&plan->to, &plan->blocks, i), plan->size);
        from.data =
            rn_cpu_element(source, rn_view_position(&plan->from, &plan->blocks, i), plan->size);
        int64_t row = i / across % down * plan->block_rows,
                column = i % across * plan->block_columns;
        rn_cpu_copy_2d(isa, plan->size, to, from, RN_MIN(plan->rows - row, plan->block_rows),
                       RN_MIN(plan->columns - column, plan->block_columns));
    }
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
    rn_cpu_copy_blocks(job->plan, job->isa, job->to, job->from, first, end);
}

void rn_cpu_copy_run(const rn_cpu_copy_plan *plan, const rn_cpu *cpu, void *to, const void *from) {
    rn_cpu_parallel_for(cpu->threads, &plan->split, copy_blocks,
                        &(copy_job){plan, cpu->isa, to, from});
}
