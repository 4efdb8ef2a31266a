/* Generates the kernels that work along an axis: reductions, scans and normalisations. */
#include <math.h>

#include "devices/cuda/codegen/program.h"

enum {
    BLOCK_LOG2 = 8,
    WARP_LOG2 = 5,
    SLICE_ROUNDS = 4, /* a slice with fewer rounds of work is not worth another launch */
    MAX_SLICES = 512,
    MAX_VECTOR = 8 /* each element of a vector may need an accumulator */
};
_Static_assert(1 << BLOCK_LOG2 == RN_CUDA_THREADS, "BLOCK_LOG2 must follow the block's size");

/* Spreads the rows over threads, so that each thread gets at least `items` vectors if it can. */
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
                            .stride_log2 = stride_log2,
                            .threads_log2 = threads_log2,
                            .stage = RN_STAGE_WHOLE};
}

/* ---- Rows that stream from memory ---- */

/* A kernel that folds each row `folds` times: a softmax finds a maximum, and then a sum. */
typedef struct axis_kernel {
    int folds, items;
    int width; /* of a vector */
    rn_norm_params norm;
} axis_kernel;

static bool reduces(const rn_kernel_desc *desc) {
    return desc->family == RN_REDUCE || desc->family == RN_ARG_REDUCE;
}

/* The number of elements that lie side by side in memory: of one row, or else of different rows. */
static int64_t contiguous_extent(const rn_axis_desc *axis) {
    return axis->inner == 1 ? axis->length : axis->inner;
}

/* A reduction's output is small, so it has no say. */
static int axis_width(const rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    int operands = reduces(desc) ? desc->input_count : rn_kernel_operand_count(desc);
    int width = RN_MIN(rn_cuda_vector_width(jit, desc->operands, operands), MAX_VECTOR);
    return rn_cuda_width_dividing(width, contiguous_extent(&desc->axis));
}

/* Declares the types, the folds, V, the Prologue and the Epilogue. */
static rn_status emit_common(rn_cuda_jit *jit, const rn_kernel_desc *desc, int width) {
    bool is_along = desc->axis.inner == 1;
    rn_cuda_calling calling = {width, contiguous_extent(&desc->axis)};
    rn_cuda_emit_type(jit, rn_core_input(desc).dtype);
    rn_text_printf(&jit->source, "enum { V = %d, ALONG = %d };\n", width, is_along);
    rn_cuda_emit(jit, rn_cuda_fold_source);
    RN_TRY(rn_cuda_emit_prologue(jit, desc, calling));
    if (reduces(desc) && is_along)
        calling = (rn_cuda_calling){.width = 1};
    return rn_cuda_emit_epilogue(jit, desc, calling);
}

static rn_status add_stages(rn_cuda_jit *jit, const rn_kernel_desc *desc, rn_cuda_launch launch,
                            axis_kernel kernel) {
    rn_axis_desc vectors = desc->axis;
    bool is_along = vectors.inner == 1;
    *(is_along ? &vectors.length : &vectors.inner) /= kernel.width;
    rn_axis_params params = spread_rows(jit, &vectors, kernel.items);
    params.norm = kernel.norm;
    int64_t slices = params.slices.by;
    if (slices == 1)
        return rn_cuda_add_launch(jit, launch, params.tiles, &params, sizeof params);
    launch.buffer_count = RN_CUDA_PARTIALS + kernel.folds;
    for (int i = 0; i < kernel.folds; i++)
        launch.buffers[RN_CUDA_PARTIALS + i] = rn_cuda_add_scratch(
            jit, desc->axis.outer * desc->axis.inner * slices, RN_CUDA_PARTIAL_BYTES);
    for (params.stage = 0; params.stage <= kernel.folds; params.stage++) {
        if (reduces(desc) && params.stage == kernel.folds)
            params.tiles /= slices;
        RN_TRY(rn_cuda_add_launch(jit, launch, params.tiles, &params, sizeof params));
    }
    return RN_OK;
}

static rn_label fold_name(const rn_kernel_desc *desc) {
    rn_dtype dtype = rn_core_input(desc).dtype;
    rn_opcode combine = desc->axis.combine;
    if (combine == RN_EW_AND)
        combine = RN_EW_MIN;
    if (combine == RN_EW_OR)
        combine = RN_EW_MAX;
    if (desc->family == RN_ARG_REDUCE)
        return rn_label_printf("FirstBest<fold_%s<Wide>>", rn_opcodes[combine].name);
    if (combine == RN_EW_ADD && rn_dtype_in(dtype, RN_FLOATS))
        return (rn_label){"CompensatedSum<Wide>"};
    if (combine == RN_EW_MUL && rn_dtype_in(dtype, RN_FLOATS) && dtype != RN_F64)
        return (rn_label){"ScaledProduct"};
    return rn_label_printf("fold_%s<Wide>", rn_opcodes[combine].name);
}

static rn_status emit_fold(rn_cuda_jit *jit, const rn_kernel_desc *desc, int width,
                           const char *fold, const char *source) {
    RN_TRY(emit_common(jit, desc, width));
    rn_text_printf(&jit->source, "typedef %s Fold;\n", fold);
    rn_cuda_emit(jit, rn_cuda_axis_source);
    rn_cuda_emit(jit, source);
    return RN_OK;
}

rn_status rn_cuda_generate_reduce(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    axis_kernel kernel = {.folds = 1, .items = RN_CUDA_FOLD_ITEMS, .width = axis_width(jit, desc)};
    RN_TRY(emit_fold(jit, desc, kernel.width, fold_name(desc).text, rn_cuda_reduce_source));
    return add_stages(jit, desc, rn_cuda_launch_over("reduce_rows", desc), kernel);
}

static rn_status add_scan(rn_cuda_jit *jit, const rn_kernel_desc *desc, const char *fold,
                          rn_cuda_launch launch) {
    int width = desc->axis.inner == 1 ? axis_width(jit, desc) : 1;
    rn_text_printf(&jit->source, "enum { EXCLUSIVE = %d, REVERSE = %d };\n", desc->axis.exclusive,
                   desc->axis.reverse);
    RN_TRY(emit_fold(jit, desc, width, fold, rn_cuda_scan_source));
    return add_stages(
        jit, desc, launch,
        (axis_kernel){.folds = 1, .items = RN_CUDA_SCAN_ITEMS / width, .width = width});
}

rn_status rn_cuda_generate_scan(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    return add_scan(jit, desc, fold_name(desc).text, rn_cuda_launch_over("scan_rows", desc));
}

rn_status rn_cuda_generate_compact(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_move_params params = {.walk = rn_cuda_walk(&desc->compact),
                             .rows = desc->operands[1].count / desc->compact.rank};
    int64_t count = params.walk.count;
    rn_cuda_buffer counts = rn_cuda_add_scratch(jit, count, sizeof(int64_t));
    rn_kernel_desc counting = {.family = RN_SCAN,
                               .input_count = 1,
                               .output_count = 1,
                               .operands = (rn_operand[]){{RN_BOOL, count}, {RN_I64, count}},
                               .axis = {.outer = 1, .length = count, .inner = 1}};
    rn_cuda_launch launch = {
        .entry = "scan_rows",
        .buffer_count = 4,
        .buffers = {rn_cuda_operand(0), counts, rn_cuda_operand(1), rn_cuda_operand(2)}};
    RN_TRY(add_scan(jit, &counting, "fold_ADD<Index>", launch));
    rn_cuda_emit(jit, rn_cuda_compact_source);
    launch.entry = "write_coordinates";
    return rn_cuda_add_launch(jit, launch, rn_cuda_tiles(count, RN_CUDA_THREADS), &params,
                              sizeof params);
}

/* ---- Normalisations ---- */

/* The teams are the prototype's, which on an H100 ran at the speed of memory: 8 threads for a short
 * row, a warp for a longer one, and a block for the longest, or if the rows are few. */
enum {
    SHORT_TEAM_LOG2 = 3,
    MAX_SHORT_VECTORS = 32,
    MAX_HELD_VECTORS = 8, /* by one thread */
    FEW_ROWS = 512,
    MIN_SPREAD_VECTORS = 64,
    MIN_BLOCK_THREADS = 128
};

static int team_log2_of(int64_t vectors) {
    if (vectors <= MAX_SHORT_VECTORS)
        return RN_MIN(rn_cuda_log2_above(vectors), SHORT_TEAM_LOG2);
    return vectors <= MAX_HELD_VECTORS << WARP_LOG2 ? WARP_LOG2 : BLOCK_LOG2;
}

/* How many vectors a thread has room for. It does not depend on the number of rows. The length of a
 * softmax often changes from run to run, so that has only two sizes of kernel for each width. */
static int held_vectors(const rn_axis_desc *axis, int width) {
    enum { USUAL_ELEMENTS = 16 };
    int64_t vectors = axis->length / width;
    int needed = (int)rn_cuda_tiles(vectors, INT64_C(1) << team_log2_of(vectors));
    if (axis->normalization >= RN_STANDARDIZE)
        return needed;
    int usual = RN_MIN(USUAL_ELEMENTS / width, MAX_HELD_VECTORS);
    return needed <= usual ? usual : MAX_HELD_VECTORS;
}

static rn_status add_held_rows(rn_cuda_jit *jit, const rn_kernel_desc *desc, axis_kernel kernel) {
    const rn_axis_desc *axis = &desc->axis;
    int64_t vectors = axis->length / kernel.width;
    bool spreads = axis->outer < FEW_ROWS && vectors > MIN_SPREAD_VECTORS;
    rn_row_params params = {.rows = axis->outer,
                            .norm = kernel.norm,
                            .length = (int)axis->length,
                            .team_log2 = spreads ? BLOCK_LOG2 : team_log2_of(vectors)};
    rn_text_printf(&jit->source, "enum { ITEMS = %d };\n", held_vectors(axis, kernel.width));
    rn_cuda_emit(jit, rn_cuda_row_source);
    rn_cuda_launch launch = rn_cuda_launch_over("normalize_held_rows", desc);
    launch.threads = RN_MAX(1U << params.team_log2, (unsigned)MIN_BLOCK_THREADS);
    return rn_cuda_add_threads(jit, launch, axis->outer << params.team_log2, &params,
                               sizeof params);
}

static uint64_t wide_bits(rn_dtype dtype, double number) {
    uint64_t bits = 0;
    rn_scalar_store(dtype == RN_F64 ? RN_F64 : RN_F32, &bits, 0, (rn_scalar){.f = number});
    return bits;
}

static rn_norm_params norm_params(const rn_kernel_desc *desc) {
    rn_dtype dtype = rn_core_input(desc).dtype;
    double epsilon = desc->axis.epsilon;
    double shrink = dtype == RN_F64 ? 1 : ldexp(1, -1 - rn_cuda_log2_above(desc->axis.length));
    return (rn_norm_params){.length = wide_bits(dtype, (double)desc->axis.length),
                            .shrink = wide_bits(dtype, shrink),
                            .root_epsilon =
                                wide_bits(dtype, copysign(sqrt(fabs(epsilon)), epsilon) * shrink)};
}

rn_status rn_cuda_generate_normalize(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    static const char *const methods[] = {[RN_SOFTMAX] = "Softmax<false, Sum>",
                                          [RN_LOG_SOFTMAX] = "Softmax<true, Sum>",
                                          [RN_STANDARDIZE] = "Standardize<true, Sum>",
                                          [RN_ROOT_MEAN_SQUARE] = "Standardize<false, Sum>"};
    const rn_axis_desc *axis = &desc->axis;
    axis_kernel kernel = {.folds = 2,
                          .items = RN_CUDA_FOLD_ITEMS,
                          .width = axis_width(jit, desc),
                          .norm = norm_params(desc)};
    RN_TRY(emit_common(jit, desc, kernel.width));
    rn_cuda_emit(jit, rn_cuda_norms_source);
    rn_text_printf(&jit->source, "#define METHOD(Sum) %s\n", methods[axis->normalization]);
    if (jit->is_fast && axis->inner == 1 &&
        axis->length / kernel.width <= MAX_HELD_VECTORS << BLOCK_LOG2)
        return add_held_rows(jit, desc, kernel);
    rn_cuda_emit(jit, rn_cuda_axis_source);
    rn_cuda_emit(jit, rn_cuda_normalize_source);
    return add_stages(jit, desc, rn_cuda_launch_over("normalize_rows", desc), kernel);
}
