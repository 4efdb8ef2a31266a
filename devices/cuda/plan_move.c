/* Plans the kernels that move elements: strided copies, assembly, gathering and scattering. */
#include "devices/cuda/plan.h"

#include "ops/view.h"

enum { TILE = RN_CUDA_TRANSPOSE_TILE, LEAST_TILED_SIDE = 12, MOST_SHARDS = 256 };

/* The axis that is dense in the input, if the output's is another and both fill tiles; or -1. */
static int transposed_axis(const rn_shape *shape, const rn_view *views) {
    int last = shape->rank - 1;
    if (views[RN_MOVE_TO].strides[last] != 1 || views[RN_MOVE_FROM].strides[last] == 1 ||
        shape->dims[last] < LEAST_TILED_SIDE)
        return -1;
    for (int axis = 0; axis < last; axis++)
        if (views[RN_MOVE_FROM].strides[axis] == 1 && shape->dims[axis] >= LEAST_TILED_SIDE)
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

static rn_status add_piece(rn_cuda_plan *plan, const rn_piece *piece, int output) {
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
    rn_cuda_step step = {.entry = tiled ? "move_tiles" : "move_points",
                         .buffer_count = 2,
                         .buffers = {rn_cuda_operand(piece->input), rn_cuda_operand(output)}};
    int64_t tiles = rn_cuda_tiles(params.walk.count, tiled ? 1 : RN_CUDA_THREADS);
    return rn_cuda_plan_add(plan, step, tiles, &params, sizeof params);
}

static rn_status add_pieces(rn_cuda_plan *plan, const rn_kernel_desc *desc, const rn_piece *pieces,
                            int count) {
    rn_cuda_plan_print_word(plan, desc->operands[desc->input_count].dtype);
    rn_cuda_plan_print(plan, rn_cuda_move_source);
    for (int i = 0; i < count; i++)
        RN_TRY(add_piece(plan, &pieces[i], desc->input_count));
    return RN_OK;
}

rn_status rn_cuda_plan_move(rn_cuda_plan *plan, const rn_kernel_desc *desc) {
    int input = desc->code[0].slot;
    plan->name = "NVRTC copy";
    return add_pieces(plan, desc,
                      &(rn_piece){input, desc->map, desc->views[input], rn_view_dense(&desc->map)},
                      1);
}

rn_status rn_cuda_plan_assemble(rn_cuda_plan *plan, const rn_kernel_desc *desc) {
    return add_pieces(plan, desc, desc->pieces, desc->piece_count);
}

/* Prints the source that reads the indices, which needs T. */
static rn_gather_params plan_indices(rn_cuda_plan *plan, const rn_kernel_desc *desc) {
    const rn_gather_desc *gather = &desc->gather;
    rn_text_printf(&plan->source, "typedef %s Given;\n", rn_dtype_name(desc->operands[1].dtype));
    rn_cuda_plan_print(plan, rn_cuda_gather_source);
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

static rn_status add_points(rn_cuda_plan *plan, rn_cuda_step step, const rn_gather_params *params) {
    return rn_cuda_plan_add(plan, step, rn_cuda_tiles(params->count, RN_CUDA_THREADS), params,
                            sizeof *params);
}

rn_status rn_cuda_plan_gather(rn_cuda_plan *plan, const rn_kernel_desc *desc) {
    rn_cuda_plan_print_word(plan, desc->operands[0].dtype);
    rn_gather_params params = plan_indices(plan, desc);
    return add_points(plan, rn_cuda_step_over("gather_points", desc), &params);
}

static void print_combine(rn_cuda_plan *plan, rn_opcode combine, rn_dtype dtype) {
    if (combine == RN_EW_STORE) {
        rn_cuda_plan_print_word(plan, dtype);
        rn_cuda_plan_print(plan, "DEVICE T combine(T, T update) { return update; }\n");
        return;
    }
    rn_cuda_plan_print_type(plan, dtype);
    rn_text_printf(&plan->source,
                   "DEVICE T combine(T a, T b) { return cast<T>(op_%s(widen(a), widen(b))); }\n",
                   rn_opcodes[combine].name);
}

/* Each shard looks at every update, so there are only as many as fill the GPU. */
static int64_t count_shards(const rn_cuda_plan *plan, int64_t columns, int64_t most) {
    int64_t shards = 1, threads = plan->most_blocks * RN_CUDA_THREADS;
    while (2 * shards <= RN_MIN(most, MOST_SHARDS) && shards * columns < threads)
        shards *= 2;
    return shards;
}

rn_status rn_cuda_plan_scatter(rn_cuda_plan *plan, const rn_kernel_desc *desc) {
    const rn_gather_desc *scatter = &desc->gather;
    print_combine(plan, scatter->combine, desc->operands[0].dtype);
    rn_gather_params params = plan_indices(plan, desc);
    rn_cuda_plan_print(plan, rn_cuda_scatter_source);
    int64_t tables = scatter->batch * scatter->outer, columns = tables * scatter->inner;
    int64_t shards = count_shards(plan, columns, RN_MIN(scatter->count, params.count / columns));
    params.shards = rn_cuda_divider(shards);

    rn_cuda_buffer result = rn_cuda_operand(desc->input_count);
    rn_cuda_step start = {.entry = "start_result",
                          .buffer_count = desc->input_count - 1,
                          .buffers = {result, rn_cuda_operand(2)}};
    RN_TRY(add_points(plan, start, &params));

    params.count = tables * scatter->count;
    rn_cuda_buffer runs = rn_cuda_plan_scratch(plan, params.count, sizeof(int64_t));
    rn_cuda_step find = {
        .entry = "find_runs", .buffer_count = 2, .buffers = {runs, rn_cuda_operand(1)}};
    RN_TRY(add_points(plan, find, &params));

    params.count = shards * columns;
    rn_cuda_step update = {.entry = "scatter_shards",
                           .buffer_count = 3,
                           .buffers = {rn_cuda_operand(0), runs, result}};
    return add_points(plan, update, &params);
}
