/* Generates top-k, which is also the sort, in three ways: by merging sorted runs, by selection, and
 * by a radix sort. routes/indexing.c says which is used when. */
#include "devices/cuda/codegen/radix_sort.h"

/* ---- Merging ---- */

/* Describes the rows as cut into sorted runs of 2^span_log2 elements. */
static rn_top_k_params runs_of(const rn_top_k_desc *top, int span_log2) {
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it counts up from 0 */
    int64_t span = INT64_C(1) << span_log2;
    return (rn_top_k_params){.rows = top->rows,
                             .length = top->length,
                             .span = span,
                             .merged_runs = rn_cuda_tiles(top->length, 2 * span),
                             .merged_kept = RN_MIN(top->k, 2 * span),
                             .runs = rn_cuda_divider(rn_cuda_tiles(top->length, span)),
                             .kept = rn_cuda_divider(RN_MIN(top->k, span)),
                             .span_log2 = span_log2};
}

static int64_t index_count(rn_top_k_params runs) {
    return runs.rows * runs.runs.by * runs.kept.by;
}

static rn_status add_top_k_launch(rn_cuda_jit *jit, const char *entry, rn_top_k_params params,
                                  int64_t tiles, rn_cuda_buffer runs, rn_cuda_buffer output) {
    rn_cuda_launch launch = {
        .entry = entry, .buffer_count = 3, .buffers = {rn_cuda_operand(0), runs, output}};
    return rn_cuda_add_launch(jit, launch, tiles, &params, sizeof params);
}

rn_status rn_cuda_generate_top_k(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_top_k_desc *top = &desc->top_k;
    rn_cuda_emit_type(jit, desc->operands[0].dtype);
    rn_cuda_emit(jit, rn_cuda_top_k_source);
    int last = rn_cuda_log2_above(top->length);
    int first = rn_cuda_log2_above(RN_MIN(top->length, RN_CUDA_SORT_CHUNK));

    /* The rounds of merging alternate between two buffers, and the last one writes the output's
     * indices. */
    int64_t most = 0;
    for (int round = first; round < last; round++)
        most = RN_MAX(most, index_count(runs_of(top, round)));
    rn_cuda_buffer turns[2];
    for (int i = 0; i < 2; i++)
        turns[i] = rn_cuda_add_scratch(jit, most, sizeof(int32_t));
    rn_cuda_buffer indices = rn_cuda_operand(2), from = first == last ? indices : turns[first % 2];

    rn_top_k_params runs = runs_of(top, first);
    int64_t chunks = rn_cuda_tiles(runs.rows * runs.runs.by * runs.span, RN_CUDA_SORT_CHUNK);
    RN_TRY(add_top_k_launch(jit, "sort_runs", runs, chunks, from, from));
    for (int round = first + 1; round <= last; round++) {
        rn_cuda_buffer to = round == last ? indices : turns[round % 2];
        RN_TRY(add_top_k_launch(jit, "merge_runs", runs,
                                rn_cuda_tiles(index_count(runs), RN_CUDA_THREADS), from, to));
        runs = runs_of(top, round);
        from = to;
    }
    return add_top_k_launch(jit, "write_values", runs,
                            rn_cuda_tiles(index_count(runs), RN_CUDA_THREADS), indices,
                            rn_cuda_operand(1));
}

/* ---- By keys ---- */

static size_t key_bytes(rn_dtype dtype) {
    return RN_MAX(rn_dtype_size(dtype), sizeof(uint32_t));
}

static void emit_ranks(rn_cuda_jit *jit, rn_dtype dtype) {
    rn_cuda_emit_type(jit, dtype);
    rn_text_printf(&jit->source, "typedef u%zu Key;\n", 8 * key_bytes(dtype));
    rn_cuda_emit(jit, rn_cuda_ranks_source);
}

/* Each round cuts the candidates to k for each slice, until there is one slice. */
rn_status rn_cuda_generate_selection(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_top_k_desc *top = &desc->top_k;
    emit_ranks(jit, desc->operands[0].dtype);
    rn_cuda_emit(jit, rn_cuda_fold_source);
    rn_cuda_emit(jit, rn_cuda_select_source);
    rn_cuda_launch launch = {.entry = "select_best", .buffer_count = 4};
    rn_select_params params = {
        .length = top->length, .chosen = top->length, .k = (int)top->k, .is_first = true};
    launch.buffers[3] = rn_cuda_operand(1);
    do {
        int64_t slices = rn_cuda_tiles(params.chosen, RN_CUDA_SELECT_SLICE);
        int64_t in_last = params.chosen - (slices - 1) * RN_CUDA_SELECT_SLICE;
        params.count = params.chosen;
        params.chosen = (slices - 1) * top->k + RN_MIN(top->k, in_last);
        params.slices = rn_cuda_divider(slices);
        launch.buffers[1] = launch.buffers[2];
        launch.buffers[2] =
            slices == 1 ? rn_cuda_operand(2)
                        : rn_cuda_add_scratch(jit, top->rows * params.chosen, sizeof(int32_t));
        RN_TRY(rn_cuda_add_threads(jit, launch, top->rows * slices * RN_CUDA_THREADS, &params,
                                   sizeof params));
        params.is_first = false;
    } while (params.slices.by > 1);
    return RN_OK;
}

rn_status rn_cuda_generate_radix_top_k(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    enum { F16_KEY_BITS = 19 }; /* a sign, the exponent of an f32, and ten bits of fraction */
    const rn_top_k_desc *top = &desc->top_k;
    rn_dtype dtype = desc->operands[0].dtype;
    int end_bit = 8 * (int)key_bytes(dtype);
    int bits = dtype == RN_F16 ? F16_KEY_BITS : 8 * (int)rn_dtype_size(dtype);
    emit_ranks(jit, dtype);
    rn_cuda_sort sort = rn_cuda_sort_begin(jit, top->rows, top->length, key_bytes(dtype));
    rn_cuda_emit(jit, rn_cuda_top_k_sorted_source);
    rn_top_k_params params = {
        .rows = top->rows, .length = top->length, .kept = rn_cuda_divider(top->k)};
    rn_cuda_launch launch = rn_cuda_launch_over("write_keys", desc);
    launch.buffers[launch.buffer_count++] = sort.keys;
    RN_TRY(rn_cuda_add_threads(jit, launch, top->rows * top->length, &params, sizeof params));
    RN_TRY(rn_cuda_sort_by_bits(jit, &sort, end_bit - bits, end_bit));
    launch.entry = "write_best";
    launch.buffers[launch.buffer_count - 1] = sort.positions;
    return rn_cuda_add_threads(jit, launch, top->rows * top->k, &params, sizeof params);
}
