/* Generates the kernels that work along an axis: reductions, scans, normalisations and top-k. */
#include "devices/cuda/codegen/codegen.h"

enum {
    BLOCK_LOG2 = 8,
    WARP_LOG2 = 5,
    FOLD_ITEMS = 4,   /* the fewest elements that are worth a thread */
    SLICE_ROUNDS = 4, /* a slice with fewer rounds of work is not worth another launch */
    MAX_SLICES = 512
};
_Static_assert(1 << BLOCK_LOG2 == RN_CUDA_THREADS, "BLOCK_LOG2 must follow the block's size");

/* Spreads the rows over threads, so that each thread gets at least `items` elements if it can. */
static rn_axis_params spread_rows(const rn_cuda_jit *jit, const rn_axis_desc *axis, int items) {
    int64_t rows = axis->outer * axis->inner, threads = jit->max_blocks * RN_CUDA_THREADS;
    int stride_log2 = RN_MIN(rn_cuda_log2_above(axis->inner), WARP_LOG2);
    int threads_log2 =
        RN_MIN(rn_cuda_log2_above(rn_cuda_tiles(axis->length, items)), BLOCK_LOG2 - stride_log2);
    /* If there are enough rows to fill the GPU, more than a warp for each only adds barriers. */
    while (stride_log2 + threads_log2 > WARP_LOG2 && rows >= threads >> (threads_log2 - 1))
        threads_log2--;

    int64_t groups = rn_cuda_tiles(rows, RN_CUDA_THREADS >> threads_log2);
    int64_t slices =
        RN_MIN(jit->max_blocks / groups, axis->length / (SLICE_ROUNDS * items << threads_log2));
    int64_t slice_length = rn_cuda_tiles(axis->length, RN_MAX(1, RN_MIN(slices, MAX_SLICES)));
    slices = rn_cuda_tiles(axis->length, slice_length);
    return (rn_axis_params){.rows = rows,
                            .length = axis->length,
                            .slice_length = slice_length,
                            .tiles = groups * slices,
                            .inner = rn_cuda_divider(axis->inner),
                            .slices = rn_cuda_divider(slices),
                            .epsilon = axis->epsilon,
                            .stride_log2 = stride_log2,
                            .threads_log2 = threads_log2,
                            .stage = RN_STAGE_WHOLE,
                            .exclusive = axis->exclusive,
                            .reverse = axis->reverse};
}

/* A kernel that folds each row `folds` times: a softmax finds a maximum, and then a sum. */
typedef struct axis_kernel {
    const char *entry;
    int folds, items;
    bool reduces;
    rn_cuda_buffer output;
} axis_kernel;

static rn_status add_stages(rn_cuda_jit *jit, const rn_axis_desc *axis, axis_kernel kernel) {
    rn_axis_params params = spread_rows(jit, axis, kernel.items);
    rn_cuda_launch launch = {
        .entry = kernel.entry, .buffer_count = 2, .buffers = {rn_cuda_operand(0), kernel.output}};
    int64_t slices = params.slices.by;
    if (slices == 1)
        return rn_cuda_add_launch(jit, launch, params.tiles, &params, sizeof params);
    for (int i = 0; i < kernel.folds; i++)
        launch.buffers[launch.buffer_count++] =
            rn_cuda_add_scratch(jit, params.rows * slices, RN_CUDA_PARTIAL_BYTES);
    for (params.stage = 0; params.stage <= kernel.folds; params.stage++) {
        if (kernel.reduces && params.stage == kernel.folds)
            params.tiles /= slices;
        RN_TRY(rn_cuda_add_launch(jit, launch, params.tiles, &params, sizeof params));
    }
    return RN_OK;
}

static rn_label fold_name(rn_opcode combine, rn_dtype dtype) {
    if (combine == RN_EW_AND)
        combine = RN_EW_MIN;
    if (combine == RN_EW_OR)
        combine = RN_EW_MAX;
    if (combine == RN_EW_ADD && dtype == RN_F64)
        return rn_label_printf("CompensatedSum");
    bool rounds = rn_dtype_in(dtype, RN_FLOATS) && (combine == RN_EW_ADD || combine == RN_EW_MUL);
    return rn_label_printf("fold_%s<%s>", rn_opcodes[combine].name, rounds ? "f64" : "Wide");
}

static void print_kernel(rn_cuda_jit *jit, rn_dtype dtype, const char *fold, const char *out,
                         const char *source) {
    rn_cuda_emit_type(jit, dtype);
    rn_cuda_emit(jit, rn_cuda_fold_source);
    rn_text_printf(&jit->source, "typedef %s Fold;\ntypedef %s Out;\n", fold, out);
    rn_cuda_emit(jit, source);
}

rn_status rn_cuda_generate_reduce(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_dtype dtype = desc->operands[0].dtype;
    rn_label fold = fold_name(desc->axis.combine, dtype);
    if (desc->family == RN_ARG_REDUCE)
        fold = rn_label_printf("FirstBest<%s>", fold.text);
    print_kernel(jit, dtype, fold.text, rn_cuda_type_name(desc->operands[1].dtype),
                 rn_cuda_reduce_source);
    return add_stages(jit, &desc->axis,
                      (axis_kernel){"reduce_rows", 1, FOLD_ITEMS, true, rn_cuda_operand(1)});
}

static rn_status add_scan(rn_cuda_jit *jit, const rn_axis_desc *axis, rn_cuda_buffer output) {
    return add_stages(jit, axis, (axis_kernel){"scan_rows", 1, RN_CUDA_SCAN_ITEMS, false, output});
}

rn_status rn_cuda_generate_scan(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_dtype dtype = desc->operands[0].dtype;
    print_kernel(jit, dtype, fold_name(desc->axis.combine, dtype).text, "T", rn_cuda_scan_source);
    return add_scan(jit, &desc->axis, rn_cuda_operand(1));
}

rn_status rn_cuda_generate_normalize(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    static const char *const methods[] = {[RN_SOFTMAX] = "Softmax<false>",
                                          [RN_LOG_SOFTMAX] = "Softmax<true>",
                                          [RN_STANDARDIZE] = "Standardize<true>",
                                          [RN_ROOT_MEAN_SQUARE] = "Standardize<false>"};
    rn_dtype dtype = desc->operands[0].dtype;
    rn_text_printf(&jit->source, "#define METHOD %s\n", methods[desc->axis.normalization]);
    print_kernel(jit, dtype, fold_name(RN_EW_ADD, dtype).text, "T", rn_cuda_normalize_source);
    return add_stages(jit, &desc->axis,
                      (axis_kernel){"normalize_rows", 2, FOLD_ITEMS, false, rn_cuda_operand(1)});
}

rn_status rn_cuda_generate_compact(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    print_kernel(jit, RN_BOOL, "fold_ADD<Index>", "Index", rn_cuda_scan_source);
    rn_cuda_emit(jit, rn_cuda_compact_source);
    rn_move_params params = {.walk = rn_cuda_walk(&desc->compact),
                             .rows = desc->operands[1].count / desc->compact.rank};
    int64_t count = params.walk.count;
    rn_cuda_buffer counts = rn_cuda_add_scratch(jit, count, sizeof(int64_t));
    RN_TRY(add_scan(jit, &(rn_axis_desc){.outer = 1, .length = count, .inner = 1}, counts));
    rn_cuda_launch launch = {
        .entry = "write_coordinates",
        .buffer_count = 4,
        .buffers = {rn_cuda_operand(0), counts, rn_cuda_operand(1), rn_cuda_operand(2)}};
    return rn_cuda_add_launch(jit, launch, rn_cuda_tiles(count, RN_CUDA_THREADS), &params,
                              sizeof params);
}

/* ---- Top-k ---- */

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
