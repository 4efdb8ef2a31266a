/* Generates attention as one kernel. The sizes of a head and the kinds of mask are in the source.
 * Lengths, batches, strides and causality are arguments, so they compile nothing new. */
#include "devices/cuda/codegen/attention.h"

#include <math.h>

#include "devices/cuda/kernels/attention_params.h"
#include "ops/attention.h"

_Static_assert(+RN_CUDA_MASKS == +RN_MAX_MASKS &&
                   +RN_CUDA_ATTENTION_OPERANDS == +RN_MAX_ATTENTION_OPERANDS,
               "the kernels' limits must be the descriptors'");

extern const char rn_cuda_attention_params_source[], rn_cuda_attention_source[],
    rn_cuda_attention_tiles_source[], rn_cuda_attention_tensor_source[],
    rn_cuda_attention_query_source[];

/* What a block may have on every card without asking the driver for more. */
enum { SHARED_BYTES = 48 << 10 };

/* One of the three kernels, as it is set up for a descriptor. */
typedef struct form {
    const char *entry, *source;
    unsigned threads;
    int64_t tile_queries; /* that a block takes */
    int64_t widest;       /* the most elements that it loads at once */
} form;

static int64_t round_up(int64_t count, int64_t unit) {
    return rn_cuda_tiles(count, unit) * unit;
}

static int64_t vector_width(const rn_kernel_desc *desc) {
    return RN_CUDA_VECTOR_BYTES / (int64_t)rn_dtype_size(desc->operands[RN_QUERIES].dtype);
}

static bool is_mask(const rn_kernel_desc *desc, int operand) {
    return operand >= RN_FIRST_MASK && operand < rn_attention_masks_end(desc);
}

/* Each half of many values becomes a head of its own, which computes the same scores. */
static rn_attention_layout layout_for_tiles(const rn_kernel_desc *desc) {
    rn_attention_layout layout = rn_attention_layout_of(desc);
    if (desc->attention.value_size <= RN_CUDA_MAX_TILE_VALUES)
        return layout;
    int axis = layout.heads.shape.rank++;
    layout.heads.shape.dims[axis] = 2;
    int appended_values = desc->attention.appended ? desc->input_count - 1 : RN_VALUES;
    for (int i = RN_VALUES; i <= desc->input_count; i++) {
        if (i != RN_VALUES && i != appended_values && i != desc->input_count)
            continue;
        rn_head_matrix *matrix = &layout.matrices[i];
        matrix->columns /= 2;
        layout.heads.views[i].strides[axis] = matrix->columns * matrix->column_step;
    }
    return layout;
}

/* Whether every row of an operand is made of whole, aligned vectors. */
static bool has_vectors(const rn_attention_layout *layout, int operand, int64_t width) {
    const rn_head_matrix *matrix = &layout->matrices[operand];
    const rn_view *starts = &layout->heads.views[operand];
    int64_t all = starts->offset | matrix->columns | (matrix->rows > 1 ? matrix->row_step : 0);
    for (int axis = 0; axis < layout->heads.shape.rank; axis++)
        all |= starts->strides[axis];
    return matrix->column_step == 1 && all % width == 0;
}

static void emit_mask(rn_cuda_jit *jit, const rn_kernel_desc *desc, int input) {
    const rn_attention_mask *mask = &desc->attention.masks[input - RN_FIRST_MASK];
    rn_dtype dtype = desc->operands[input].dtype;
    const char *type = rn_cuda_type_name(dtype);
    if (dtype == RN_BOOL) {
        rn_text_printf(&jit->source, " CHOOSE(%d, %d)", input, mask->inverted);
    } else if (!desc->attention.literal) {
        rn_text_printf(&jit->source, " COMBINE(%d, %s, add_or_hide)", input, type);
    } else {
        rn_text_printf(&jit->source, " COMBINE(%d, %s, op_%s)", input, type,
                       rn_opcodes[mask->combine].name);
        if (input < rn_attention_first_weight_mask(desc))
            rn_text_printf(&jit->source, " ROUND(%s)", type);
    }
}

/* A mask of padding has one row for all queries, which a thread then reads only once. */
static void emit_masks(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                       const rn_attention_layout *layout) {
    unsigned shared_rows = 0;
    unsigned dense_rows = 0;
    for (int i = RN_FIRST_MASK; is_mask(desc, i); i++) {
        shared_rows |= (unsigned)(layout->matrices[i].row_step == 0) << i;
        dense_rows |= (unsigned)(layout->matrices[i].column_step == 1) << i;
    }
    rn_text_printf(&jit->source, "enum { SHARED_ROWS = %u, DENSE_ROWS = %u };\n", shared_rows,
                   dense_rows);
    rn_cuda_emit(jit, "#define SCORE_MASKS");
    for (int i = RN_FIRST_MASK; i < rn_attention_first_weight_mask(desc); i++)
        emit_mask(jit, desc, i);
    rn_cuda_emit(jit, "\n#define WEIGHT_MASKS");
    for (int i = rn_attention_first_weight_mask(desc); is_mask(desc, i); i++)
        emit_mask(jit, desc, i);
    rn_cuda_emit(jit, "\n");
}

static void emit_source(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                        const rn_attention_layout *layout, const form *kernel) {
    const rn_attention_desc *a = &desc->attention;
    const int result = desc->input_count;
    uint32_t inputs = 0;
    bool vectors_in = true;
    for (int i = 0; i < result; i++) {
        inputs |= (uint32_t)!is_mask(desc, i) << i;
        vectors_in &= is_mask(desc, i) || has_vectors(layout, i, kernel->widest);
    }
    bool vectors_out = has_vectors(layout, result, vector_width(desc));
    jit->aligned_operands = (vectors_in ? inputs : 0) | (uint32_t)vectors_out << result;

    rn_cuda_emit_type(jit, desc->operands[RN_QUERIES].dtype);
    rn_text_printf(&jit->source,
                   "enum { SIZE = %d, VALUE_SIZE = %d, OPERANDS = %d, APPENDS = %d };\n"
                   "enum { VECTORS_IN = %d, VECTORS_OUT = %d, LITERAL = %d, ZEROES_NAN = %d };\n",
                   (int)a->size, (int)layout->matrices[result].columns, result + 1, a->appended > 0,
                   vectors_in, vectors_out, a->literal, a->zeroes_nan);
    emit_masks(jit, desc, layout);
    rn_cuda_emit(jit, rn_cuda_attention_params_source);
    rn_cuda_emit(jit, rn_cuda_attention_source);
    rn_cuda_emit(jit, kernel->source);
}

static rn_status generate(rn_cuda_jit *jit, const rn_kernel_desc *desc, rn_attention_layout *layout,
                          const form *kernel) {
    const rn_attention_desc *a = &desc->attention;
    rn_view_set *heads = &layout->heads;
    rn_views_simplify(&heads->shape, heads->views, heads->view_count);
    emit_source(jit, desc, layout, kernel);

    rn_attention_params params = {
        .heads = rn_cuda_walk(&heads->shape),
        .queries = a->queries,
        .keys = a->keys,
        .first_appended = a->keys - a->appended,
        .reach = a->causal ? a->keys - a->queries : a->keys,
        .tiles = rn_cuda_divider(rn_cuda_tiles(a->queries, kernel->tile_queries)),
        .scale = (float)a->scale};
    for (int i = 0; i < heads->view_count; i++) {
        params.starts[i] = rn_cuda_strides(&heads->views[i], heads->shape.rank);
        params.row_steps[i] = layout->matrices[i].row_step;
        params.column_steps[i] = layout->matrices[i].column_step;
    }
    for (int i = 0; i < RN_MAX_MASKS; i++)
        params.fills[i] = a->literal ? (float)a->masks[i].fill : -INFINITY;
    rn_cuda_launch launch = rn_cuda_launch_over(kernel->entry, desc);
    launch.threads = kernel->threads;
    return rn_cuda_add_threads(jit, launch, params.heads.count * params.tiles.by * kernel->threads,
                               &params, sizeof params);
}

/* ---- The three forms ---- */

/* For attend_tiles: a thread's queries, and a tile's keys. The first that fits in shared memory is
 * taken. Heads of 64 get the first, which is the one that was timed on an H100. */
static const struct tile {
    int rows, keys;
} tiles[] = {{4, 64}, {4, 32}, {3, 32}, {2, 32}, {2, 16}};

enum { QUERIES_PER_ROW = 8, LANES = 16, PADDING = 4 };

static bool fits(const struct tile *tile, int64_t size, int64_t values) {
    int64_t queries = (int64_t)QUERIES_PER_ROW * tile->rows;
    int64_t keys_or_weights =
        RN_MAX(tile->keys * (size + PADDING), queries * (tile->keys + PADDING));
    int64_t cells = queries * (size + PADDING) + keys_or_weights + tile->keys * values;
    return cells * (int64_t)sizeof(float) <= SHARED_BYTES;
}

rn_status rn_cuda_generate_attention_tiles(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_attention_layout layout = layout_for_tiles(desc);
    int64_t size = round_up(desc->attention.size, 2 * PADDING);
    int64_t values = round_up(layout.matrices[RN_VALUES].columns, 2 * LANES);
    const struct tile *tile = tiles;
    while (tile + 1 < tiles + RN_COUNT(tiles) && !fits(tile, size, values))
        tile++;
    rn_text_printf(&jit->source,
                   "enum { PADDED_SIZE = %d, PADDED_VALUES = %d, WIDTH = %d };\n"
                   "enum { ROWS = %d, TILE_KEYS = %d };\n",
                   (int)size, (int)values, values % (4 * LANES) ? 2 : 4, tile->rows, tile->keys);
    return generate(jit, desc, &layout,
                    &(form){.entry = "attend_tiles",
                            .source = rn_cuda_attention_tiles_source,
                            .threads = RN_CUDA_ATTENTION_THREADS,
                            .tile_queries = (int64_t)QUERIES_PER_ROW * tile->rows,
                            .widest = vector_width(desc)});
}

rn_status rn_cuda_generate_attention_tensor(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    enum { FRAGMENT = 16, WARP = 32 };
    rn_attention_layout layout = layout_for_tiles(desc);
    int64_t size = round_up(desc->attention.size, FRAGMENT);
    int64_t values = round_up(layout.matrices[RN_VALUES].columns, FRAGMENT);
    /* Larger heads leave registers for fewer scores, and for prefetching fewer keys. */
    int keys = size + values <= 128 ? 64 : size + values <= 256 ? 32 : 16;
    rn_text_printf(&jit->source,
                   "#define HALF \"%s\"\n"
                   "enum { PADDED_SIZE = %d, PADDED_VALUES = %d, TILE_KEYS = %d };\n",
                   rn_dtype_name(desc->operands[RN_QUERIES].dtype), (int)size, (int)values, keys);
    return generate(jit, desc, &layout,
                    &(form){.entry = "attend_on_tensor_cores",
                            .source = rn_cuda_attention_tensor_source,
                            .threads = RN_CUDA_ATTENTION_THREADS,
                            .tile_queries = RN_CUDA_ATTENTION_THREADS / WARP * FRAGMENT,
                            .widest = vector_width(desc)});
}

rn_status rn_cuda_generate_attention_query(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    enum { WARP = 32 };
    rn_attention_layout layout = rn_attention_layout_of(desc);
    int64_t size = RN_MAX(desc->attention.size, desc->attention.value_size);
    /* The threads that share a key are a power of two, and within one warp. */
    int64_t width = vector_width(desc);
    while (width * WARP < size)
        width *= 2;
    int group = 1;
    while (group * width < size)
        group *= 2;
    rn_text_printf(&jit->source, "enum { WIDTH = %d, GROUP = %d };\n", (int)width, group);
    return generate(jit, desc, &layout,
                    &(form){.entry = "attend_one_query",
                            .source = rn_cuda_attention_query_source,
                            .threads = RN_CUDA_ONE_QUERY_THREADS,
                            .tile_queries = 1,
                            .widest = width});
}
