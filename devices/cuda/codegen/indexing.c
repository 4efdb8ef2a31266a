/* Generates the kernels that follow indices: gathering, and scattering by shards or by sorting. */
#include "devices/cuda/codegen/radix_sort.h"

enum { MAX_SHARDS = 256 };

/* Emits the source that reads the indices and copies runs. T must have been declared. The count is
 * left for each launch to set. */
static rn_gather_params emit_indices(rn_cuda_jit *jit, const rn_kernel_desc *desc, int width) {
    const rn_gather_desc *gather = &desc->gather;
    rn_text_printf(&jit->source, "typedef %s Given;\nenum { V = %d };\n",
                   rn_dtype_name(desc->operands[1].dtype), width);
    rn_cuda_emit(jit, rn_cuda_tuples_source);
    rn_cuda_emit(jit, rn_cuda_runs_source);
    rn_gather_params params = {.inner = rn_cuda_divider(gather->inner),
                               .tuples = rn_cuda_divider(gather->count),
                               .outer = rn_cuda_divider(gather->outer),
                               .vectors = rn_cuda_divider(rn_cuda_tiles(gather->inner, width)),
                               .runs = 1,
                               .depth = gather->depth,
                               .wrap_negative = gather->wrap_negative};
    for (int level = 0; level < gather->depth; level++) {
        params.lengths[level] = gather->lengths[level];
        params.runs *= gather->lengths[level];
    }
    return params;
}

static rn_status add_points(rn_cuda_jit *jit, rn_cuda_launch launch, rn_gather_params params,
                            int64_t count) {
    params.count = count;
    return rn_cuda_add_threads(jit, launch, count, &params, sizeof params);
}

static int64_t count_tuples(const rn_gather_desc *gather) {
    return gather->batch * gather->outer * gather->count;
}

rn_status rn_cuda_generate_gather(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_cuda_emit_word(jit, desc->operands[0].dtype);
    rn_gather_params params = emit_indices(jit, desc, rn_cuda_vector_width(jit, desc->operands, 1));
    rn_cuda_emit(jit, rn_cuda_gather_source);
    return add_points(jit, rn_cuda_launch_over("gather_runs", desc), params,
                      count_tuples(&desc->gather) * params.vectors.by);
}

/* ---- Scattering ---- */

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

/* Emits what both ways share, and adds the launch that gives the result its first contents. */
static rn_status start_result(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                              rn_gather_params *out_params) {
    int width = rn_cuda_vector_width(jit, desc->operands, 1);
    print_combine(jit, desc->gather.combine, desc->operands[0].dtype);
    *out_params = emit_indices(jit, desc, width);
    rn_cuda_emit(jit, rn_cuda_scatter_source);
    if (desc->gather.is_in_place)
        return RN_OK;
    rn_cuda_launch start = {.entry = "start_result",
                            .buffer_count = desc->input_count - 1,
                            .buffers = {rn_cuda_operand(desc->input_count), rn_cuda_operand(2)}};
    out_params->count = desc->operands[desc->input_count].count;
    return rn_cuda_add_threads(jit, start, rn_cuda_tiles(out_params->count, width), out_params,
                               sizeof *out_params);
}

/* Every shard reads all of the indices, so there are only as many shards as it takes to fill the
 * GPU. */
static int64_t count_shards(const rn_cuda_jit *jit, int64_t columns, int64_t most) {
    int64_t shards = 1;
    int64_t threads = jit->max_blocks * RN_CUDA_THREADS;
    while (2 * shards <= RN_MIN(most, MAX_SHARDS) && shards * columns < threads)
        shards *= 2;
    return shards;
}

rn_status rn_cuda_generate_scatter(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_gather_desc *scatter = &desc->gather;
    rn_gather_params params;
    RN_TRY(start_result(jit, desc, &params));
    rn_cuda_emit(jit, rn_cuda_scatter_shards_source);
    int64_t columns = scatter->batch * scatter->outer * scatter->inner;
    int64_t shards = count_shards(jit, columns, RN_MIN(scatter->count, params.runs));
    params.shards = rn_cuda_divider(shards);

    rn_cuda_buffer runs = rn_cuda_add_scratch(jit, count_tuples(scatter), jit->index_bytes);
    rn_cuda_launch find = {
        .entry = "find_runs", .buffer_count = 2, .buffers = {runs, rn_cuda_operand(1)}};
    RN_TRY(add_points(jit, find, params, count_tuples(scatter)));
    rn_cuda_launch update = {
        .entry = "scatter_shards",
        .buffer_count = 3,
        .buffers = {rn_cuda_operand(0), runs, rn_cuda_operand(desc->input_count)}};
    return add_points(jit, update, params, shards * columns);
}

rn_status rn_cuda_generate_sorted_scatter(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_gather_desc *scatter = &desc->gather;
    rn_gather_params params;
    RN_TRY(start_result(jit, desc, &params));
    rn_text_printf(&jit->source, "typedef u%zu Key;\n", 8 * jit->index_bytes);
    rn_cuda_sort sort = rn_cuda_sort_begin(jit, scatter->batch, scatter->count, jit->index_bytes);
    rn_cuda_emit(jit, rn_cuda_scatter_sorted_source);

    rn_cuda_launch find = {
        .entry = "write_runs", .buffer_count = 2, .buffers = {sort.keys, rn_cuda_operand(1)}};
    RN_TRY(add_points(jit, find, params, scatter->batch * scatter->count));
    RN_TRY(rn_cuda_sort_by_bits(jit, &sort, 0, rn_cuda_log2_above(params.runs)));
    rn_cuda_launch update = {.entry = "apply_sorted",
                             .buffer_count = 4,
                             .buffers = {rn_cuda_operand(0), sort.keys, sort.positions,
                                         rn_cuda_operand(desc->input_count)}};
    return add_points(jit, update, params, count_tuples(scatter) * params.vectors.by);
}
