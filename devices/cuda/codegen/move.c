/* Generates the kernels that move elements: strided copies, assembly, gathering and scattering. */
#include "devices/cuda/codegen/codegen.h"

#include "ops/view.h"

enum { TILE = RN_CUDA_TRANSPOSE_TILE, MIN_TILED_SIDE = 12, MAX_SHARDS = 256 };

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

/* Makes `axis` count tiles, and view `position` give a tile's start along it. */
static void tile_axis(rn_shape *shape, rn_view *views, int axis, int position) {
    shape->dims[axis] = rn_cuda_tiles(shape->dims[axis], TILE);
    views[position].strides[axis] = 1;
    for (int i = 0; i < RN_MOVE_VIEWS; i++)
        views[i].strides[axis] *= TILE;
}

static rn_status add_piece(rn_cuda_jit *jit, const rn_piece *piece, int output) {
    rn_shape shape = piece->shape;
    rn_view views[RN_MOVE_VIEWS] = {[RN_MOVE_FROM] = piece->from, [RN_MOVE_TO] = piece->to};
    rn_views_simplify(&shape, views, 2);
    rn_move_params params = {0};
    int rows = transposed_axis(&shape, views), columns = shape.rank - 1;
    bool tiled = rows >= 0;
    if (tiled) {
        params.rows = shape.dims[rows];
        params.columns = shape.dims[columns];
        params.to_row_step = views[RN_MOVE_TO].strides[rows];
        params.from_column_step = views[RN_MOVE_FROM].strides[columns];
        tile_axis(&shape, views, rows, RN_MOVE_ROW);
        tile_axis(&shape, views, columns, RN_MOVE_COLUMN);
    }
    params.walk = rn_cuda_walk(&shape);
    for (int i = 0; i < RN_MOVE_VIEWS; i++)
        params.views[i] = rn_cuda_strides(&views[i], shape.rank);
    rn_cuda_launch launch = {.entry = tiled ? "move_tiles" : "move_points",
                             .buffer_count = 2,
                             .buffers = {rn_cuda_operand(piece->input), rn_cuda_operand(output)}};
    int64_t tiles = rn_cuda_tiles(params.walk.count, tiled ? 1 : RN_CUDA_THREADS);
    return rn_cuda_add_launch(jit, launch, tiles, &params, sizeof params);
}

static rn_status add_pieces(rn_cuda_jit *jit, const rn_kernel_desc *desc, const rn_piece *pieces,
                            int count) {
    rn_cuda_emit_word(jit, desc->operands[desc->input_count].dtype);
    rn_cuda_emit(jit, rn_cuda_move_source);
    for (int i = 0; i < count; i++)
        RN_TRY(add_piece(jit, &pieces[i], desc->input_count));
    return RN_OK;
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

/* Emits the source that reads the indices. T must have been declared. */
static rn_gather_params emit_indices(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_gather_desc *gather = &desc->gather;
    rn_text_printf(&jit->source, "typedef %s Given;\n", rn_dtype_name(desc->operands[1].dtype));
    rn_cuda_emit(jit, rn_cuda_gather_source);
    rn_gather_params params = {.count = desc->operands[desc->input_count].count,
                               .inner = rn_cuda_divider(gather->inner),
                               .tuples = rn_cuda_divider(gather->count),
                               .outer = rn_cuda_divider(gather->outer),
                               .depth = gather->depth,
                               .wrap_negative = gather->wrap_negative};
    for (int level = 0; level < gather->depth; level++)
        params.lengths[level] = gather->lengths[level];
    return params;
}

static rn_status add_points(rn_cuda_jit *jit, rn_cuda_launch launch,
                            const rn_gather_params *params) {
    return rn_cuda_add_launch(jit, launch, rn_cuda_tiles(params->count, RN_CUDA_THREADS), params,
                              sizeof *params);
}

rn_status rn_cuda_generate_gather(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_cuda_emit_word(jit, desc->operands[0].dtype);
    rn_gather_params params = emit_indices(jit, desc);
    return add_points(jit, rn_cuda_launch_over("gather_points", desc), &params);
}

static void print_combine(rn_cuda_jit *jit, rn_opcode combine, rn_dtype dtype) {
    if (combine == RN_EW_STORE) {
        rn_cuda_emit_word(jit, dtype);
        rn_cuda_emit(jit, "DEVICE T combine(T, T update) { return update; }\n");
        return;
    }
    rn_cuda_emit_type(jit, dtype);
    rn_text_printf(&jit->source,
                   "DEVICE T combine(T a, T b) { return cast<T>(op_%s(widen(a), widen(b))); }\n",
                   rn_opcodes[combine].name);
}

/* Every shard reads all of the indices, so there are only as many shards as it takes to fill the
 * GPU. */
static int64_t count_shards(const rn_cuda_jit *jit, int64_t columns, int64_t most) {
    int64_t shards = 1, threads = jit->max_blocks * RN_CUDA_THREADS;
    while (2 * shards <= RN_MIN(most, MAX_SHARDS) && shards * columns < threads)
        shards *= 2;
    return shards;
}

rn_status rn_cuda_generate_scatter(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_gather_desc *scatter = &desc->gather;
    print_combine(jit, scatter->combine, desc->operands[0].dtype);
    rn_gather_params params = emit_indices(jit, desc);
    rn_cuda_emit(jit, rn_cuda_scatter_source);
    int64_t tables = scatter->batch * scatter->outer, columns = tables * scatter->inner;
    int64_t shards = count_shards(jit, columns, RN_MIN(scatter->count, params.count / columns));
    params.shards = rn_cuda_divider(shards);

    rn_cuda_buffer result = rn_cuda_operand(desc->input_count);
    rn_cuda_launch start = {.entry = "start_result",
                            .buffer_count = desc->input_count - 1,
                            .buffers = {result, rn_cuda_operand(2)}};
    RN_TRY(add_points(jit, start, &params));

    params.count = tables * scatter->count;
    rn_cuda_buffer runs = rn_cuda_add_scratch(jit, params.count, sizeof(int64_t));
    rn_cuda_launch find = {
        .entry = "find_runs", .buffer_count = 2, .buffers = {runs, rn_cuda_operand(1)}};
    RN_TRY(add_points(jit, find, &params));

    params.count = shards * columns;
    rn_cuda_launch update = {.entry = "scatter_shards",
                             .buffer_count = 3,
                             .buffers = {rn_cuda_operand(0), runs, result}};
    return add_points(jit, update, &params);
}
