/* Generates the kernels that move elements: strided copies and assembly. */
#include "devices/cuda/codegen/codegen.h"

#include "ops/view.h"

enum { TILE = RN_CUDA_TRANSPOSE_TILE, MIN_TILED_SIDE = 12 };

/* A launch has room for one of these numbers of pieces. The most fill its 4 KiB of arguments. */
enum { FEW_PIECES = 2, MOST_PIECES = 8 };

/* Recognises a transpose that is worth tiling. It returns the axis that is contiguous in the input,
 * if the output's contiguous axis is another and both are long enough. Otherwise it returns -1. */
static int transposed_axis(const rn_shape *shape, const rn_view *views) {
    int last = shape->rank - 1;
    if (views[RN_MOVE_TO].strides[last] != 1 || views[RN_MOVE_FROM].strides[last] == 1 ||
        shape->dims[last] < MIN_TILED_SIDE)
        return -1;
    for (int axis = 0; axis < last; axis++)
        if (views[RN_MOVE_FROM].strides[axis] == 1 && shape->dims[axis] >= MIN_TILED_SIDE)
            return axis;
    return -1;
}

/* Makes `axis` count tiles of that size, and view `position` give a tile's start along it. */
static void tile_axis(rn_shape *shape, rn_view *views, int axis, int position, int64_t size) {
    shape->dims[axis] = rn_cuda_tiles(shape->dims[axis], size);
    views[position].strides[axis] = 1;
    for (int i = 0; i < RN_MOVE_VIEWS; i++)
        views[i].strides[axis] *= size;
}

static rn_status add_transpose(rn_cuda_jit *jit, rn_cuda_launch launch, rn_shape shape,
                               rn_view *views, int rows) {
    int columns = shape.rank - 1;
    rn_move_params params = {.rows = shape.dims[rows],
                             .columns = shape.dims[columns],
                             .to_row_step = views[RN_MOVE_TO].strides[rows],
                             .from_column_step = views[RN_MOVE_FROM].strides[columns]};
    tile_axis(&shape, views, rows, RN_MOVE_ROW, TILE);
    tile_axis(&shape, views, columns, RN_MOVE_COLUMN, TILE);
    params.walk = rn_cuda_walk(&shape);
    for (int i = 0; i < RN_MOVE_VIEWS; i++)
        params.views[i] = rn_cuda_strides(&views[i], shape.rank);
    return rn_cuda_add_launch(jit, launch, params.walk.count, &params, sizeof params);
}

/* The pieces that wait to be launched together. */
typedef struct batch {
    int output, width, capacity;
    int count;
    int64_t blocks;
    rn_cuda_launch launch;
    rn_piece_params pieces[MOST_PIECES];
} batch;

static rn_status launch_batch(rn_cuda_jit *jit, batch *b) {
    if (!b->count)
        return RN_OK;
    for (int i = b->count; i < b->capacity; i++)
        b->pieces[i].end_block = (unsigned)b->blocks;
    b->launch.entry = "move_pieces";
    b->launch.buffer_count = 1 + b->count;
    b->launch.buffers[0] = rn_cuda_operand(b->output);
    int64_t threads = b->blocks * RN_CUDA_THREADS;
    b->count = 0;
    b->blocks = 0;
    return rn_cuda_add_threads(jit, b->launch, threads, b->pieces,
                               (size_t)b->capacity * sizeof *b->pieces);
}

static rn_status add_piece(rn_cuda_jit *jit, batch *b, const rn_piece *piece) {
    rn_shape shape = piece->shape;
    rn_view views[RN_MOVE_VIEWS] = {[RN_MOVE_FROM] = piece->from, [RN_MOVE_TO] = piece->to};
    rn_views_simplify(&shape, views, 2);
    int rows = transposed_axis(&shape, views);
    if (rows >= 0) {
        rn_cuda_launch launch = {
            .entry = "move_tiles",
            .buffer_count = 2,
            .buffers = {rn_cuda_operand(piece->input), rn_cuda_operand(b->output)}};
        return add_transpose(jit, launch, shape, views, rows);
    }
    int last = shape.rank - 1;
    rn_piece_params *params = &b->pieces[b->count++];
    *params = (rn_piece_params){.columns = shape.dims[last],
                                .from_step = views[RN_MOVE_FROM].strides[last],
                                .to_step = views[RN_MOVE_TO].strides[last],
                                .first_block = (unsigned)b->blocks};
    tile_axis(&shape, views, last, RN_MOVE_COLUMN, b->width);
    params->walk = rn_cuda_walk(&shape);
    for (int i = 0; i <= RN_MOVE_COLUMN; i++)
        params->views[i] = rn_cuda_strides(&views[i], shape.rank);
    b->blocks += rn_cuda_tiles(params->walk.count, RN_CUDA_THREADS);
    params->end_block = (unsigned)b->blocks;
    b->launch.buffers[b->count] = rn_cuda_operand(piece->input);
    return b->count == b->capacity ? launch_batch(jit, b) : RN_OK;
}

static rn_status add_pieces(rn_cuda_jit *jit, const rn_kernel_desc *desc, const rn_piece *pieces,
                            int count) {
    const rn_operand *output = &desc->operands[desc->input_count];
    batch b = {.output = desc->input_count,
               .width = rn_cuda_vector_width(jit, output, 1),
               .capacity = count <= FEW_PIECES ? FEW_PIECES : MOST_PIECES};
    rn_cuda_emit_word(jit, output->dtype);
    rn_text_printf(&jit->source, "enum { V = %d, PIECES = %d };\n", b.width, b.capacity);
    rn_cuda_emit(jit, rn_cuda_runs_source);
    rn_cuda_emit(jit, rn_cuda_move_source);
    for (int i = 0; i < count; i++)
        RN_TRY(add_piece(jit, &b, &pieces[i]));
    return launch_batch(jit, &b);
}

rn_status rn_cuda_generate_move(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    int input = desc->code[0].slot;
    jit->name = "NVRTC copy";
    return add_pieces(
        jit, desc, &(rn_piece){input, desc->map, desc->views[input], rn_view_dense(&desc->map)}, 1);
}

rn_status rn_cuda_generate_assemble(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    return add_pieces(jit, desc, desc->pieces, desc->piece_count);
}
