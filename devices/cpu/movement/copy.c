/* Strided copies, and the kernels that are nothing more: moves and assembly. */
#include "devices/cpu/movement/copy.h"

#include <string.h>

#include "ops/view.h"

enum { SHORT_ROW = 8, BLOCK_BYTES = 16384, TRANSPOSED_SIDE = 64 };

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

static rn_cpu_strided_2d turned(rn_cpu_strided_2d grid) {
    return (rn_cpu_strided_2d){grid.data, grid.column, grid.row};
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
        by_size[size](turned(to), turned(from), columns, rows);
    } else if (dense_rows) {
        for (int64_t i = 0; i < rows; i++)
            memcpy(rn_cpu_element(to.data, i * to.row, size),
                   rn_cpu_element(from.data, i * from.row, size), (size_t)columns * size);
    } else if (size == sizeof(float) && to.column == 1 && from.row == 1 && from.column != 0 &&
               RN_MIN(3 * rows, columns) >= isa->f32_gemm.lanes) {
        isa->transpose(to.data, to.row, from.data, from.column, rows, columns);
    } else {
        by_size[size](to, from, rows, columns);
    }
}

int rn_cpu_transposed_axis(const rn_view *view, const rn_shape *shape) {
    int64_t last = view->strides[shape->rank - 1];
    for (int axis = 0; axis < shape->rank - 1 && (last < -1 || last > 1); axis++)
        if (view->strides[axis] == 1)
            return axis;
    return -1;
}

/* Makes `axis` count blocks of `block` points. */
static void cut_axis(rn_cpu_copy_plan *move, int axis, int64_t block) {
    move->blocks.dims[axis] = rn_cpu_divide_up(move->blocks.dims[axis], block);
    move->from.strides[axis] *= block;
    move->to.strides[axis] *= block;
}

static void swap_axes(int64_t *values, int a, int b) {
    int64_t kept = values[a];
    values[a] = values[b];
    values[b] = kept;
}

rn_cpu_copy_plan rn_cpu_copy_prepare(const rn_cpu *cpu, size_t size, const rn_shape *shape,
                                     const rn_view *from, const rn_view *to) {
    rn_view views[2] = {*from, *to};
    rn_cpu_copy_plan move = {.size = size, .blocks = *shape};
    rn_views_simplify(&move.blocks, views, 2);
    move.from = views[0];
    move.to = views[1];
    int transposed = rn_cpu_transposed_axis(&move.from, &move.blocks), other = transposed;
    if (move.blocks.rank == 1) { /* becomes a single row */
        move.blocks = (rn_shape){2, {move.blocks.dims[0], 1}};
        other = 1;
    }
    int row = move.blocks.rank - 2, column = row + 1;
    if (other >= 0) {
        swap_axes(move.blocks.dims, other, row);
        swap_axes(move.from.strides, other, row);
        swap_axes(move.to.strides, other, row);
    }
    move.rows = move.blocks.dims[row];
    move.columns = move.blocks.dims[column];
    move.from_block = (rn_cpu_strided_2d){NULL, move.from.strides[row], move.from.strides[column]};
    move.to_block = (rn_cpu_strided_2d){NULL, move.to.strides[row], move.to.strides[column]};
    int64_t block = BLOCK_BYTES / (int64_t)size;
    int64_t least_rows = transposed >= 0 ? RN_MIN(move.rows, TRANSPOSED_SIDE) : 1;
    move.block_columns = RN_MIN(move.columns, block / least_rows);
    move.block_rows = RN_MIN(move.rows, block / move.block_columns);
    cut_axis(&move, row, move.block_rows);
    cut_axis(&move, column, move.block_columns);
    double each = move.from_block.column == 1 ? 0.04 * (double)size : 0.5;
    move.split = rn_cpu_split_work(cpu->threads, rn_shape_count(&move.blocks),
                                   each * (double)rn_shape_count(shape));
    return move;
}

typedef struct move_call {
    const rn_cpu_copy_plan *move;
    const rn_cpu_isa *isa;
    void *to;
    const void *from;
} move_call;

static void move_blocks(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const move_call *call = context;
    const rn_cpu_copy_plan *m = call->move;
    int64_t down = m->blocks.dims[m->blocks.rank - 2], across = m->blocks.dims[m->blocks.rank - 1];
    for (int64_t i = first; i < end; i++) {
        rn_cpu_strided_2d to = m->to_block, from = m->from_block;
        to.data = rn_cpu_element(call->to, rn_view_position(&m->to, &m->blocks, i), m->size);
        from.data = rn_cpu_element(call->from, rn_view_position(&m->from, &m->blocks, i), m->size);
        int64_t row = i / across % down * m->block_rows, column = i % across * m->block_columns;
        rn_cpu_copy_2d(call->isa, m->size, to, from, RN_MIN(m->rows - row, m->block_rows),
                       RN_MIN(m->columns - column, m->block_columns));
    }
}

void rn_cpu_copy_run(const rn_cpu_copy_plan *move, const rn_cpu *cpu, void *to, const void *from) {
    rn_cpu_parallel_for(cpu->threads, &move->split, move_blocks,
                        &(move_call){move, cpu->isa, to, from});
}

typedef struct move_kernel {
    rn_cpu_kernel base;
    rn_cpu_copy_plan move;
} move_kernel;

static rn_status launch_move(const rn_kernel *base, rn_stream *stream, void *const *operands,
                             void *scratch) {
    (void)stream;
    (void)scratch;
    const move_kernel *kernel = (const move_kernel *)base;
    const rn_kernel_desc *desc = kernel->base.desc;
    void *from = operands[desc->code[0].slot], *to = operands[desc->input_count];
    if (to != from)
        rn_cpu_copy_run(&kernel->move, kernel->base.cpu, to, from);
    return RN_OK;
}

static bool takes_move(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return rn_kernel_is_move(desc);
}

static rn_status prepare_move(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_kernel_desc *desc = kernel->desc;
    int input = desc->code[0].slot;
    rn_view dense = rn_view_dense(&desc->map);
    size_t size = rn_dtype_size(desc->operands[input].dtype);
    ((move_kernel *)kernel)->move =
        rn_cpu_copy_prepare(kernel->cpu, size, &desc->map, &desc->views[input], &dense);
    kernel->base.launch = launch_move;
    return RN_OK;
}

const rn_cpu_method rn_cpu_move_method = {"copy", sizeof(move_kernel), takes_move, prepare_move};

typedef struct assemble_kernel {
    rn_cpu_kernel base;
    rn_cpu_copy_plan *moves; /* one for each piece */
} assemble_kernel;

static rn_status launch_assemble(const rn_kernel *base, rn_stream *stream, void *const *operands,
                                 void *scratch) {
    (void)stream;
    (void)scratch;
    const assemble_kernel *kernel = (const assemble_kernel *)base;
    const rn_kernel_desc *desc = kernel->base.desc;
    for (int i = 0; i < desc->piece_count; i++)
        rn_cpu_copy_run(&kernel->moves[i], kernel->base.cpu, operands[desc->input_count],
                        operands[desc->pieces[i].input]);
    return RN_OK;
}

static rn_status prepare_assemble(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_kernel_desc *desc = kernel->desc;
    size_t size = rn_dtype_size(desc->operands[desc->input_count].dtype);
    rn_cpu_copy_plan *moves = RN_NEW(&kernel->arena, rn_cpu_copy_plan, desc->piece_count);
    if (!moves)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < desc->piece_count; i++) {
        const rn_piece *piece = &desc->pieces[i];
        moves[i] = rn_cpu_copy_prepare(kernel->cpu, size, &piece->shape, &piece->from, &piece->to);
    }
    ((assemble_kernel *)kernel)->moves = moves;
    kernel->base.launch = launch_assemble;
    return RN_OK;
}

const rn_cpu_method rn_cpu_assemble_method = {"assemble", sizeof(assemble_kernel), NULL,
                                              prepare_assemble};
