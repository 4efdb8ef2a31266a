/* The CPU's attention kernel: divides the work into tiles of queries and chunks of keys, and turns
 * what they give into the result. attention.h has the algorithm. */
#include "devices/cpu/attention/attention.h"

#include <math.h>
#include <stdatomic.h>

#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/movement/copy.h"

typedef rn_cpu_attention_tile tile;

/* With fewer tiles than half of this, their keys are cut into chunks, as in flash-decoding. That
 * depends on the shapes alone, so that the number of threads changes no bit of the result. */
enum { WANTED_ITEMS = 64 };
/* In blocks. Across the rows, each chunk transposes the queries and the sums again. */
enum { LEAST_CHUNK_BY_ROW = 2, LEAST_CHUNK_ACROSS = 8 };

/* On a Zen 3, a row by itself costs a tenth of what a vector of them does. */
enum { LEAST_ROWS_ACROSS = 10 };

/* Rows that lie a multiple of 1 KiB apart fall into a few sets of the L1 cache. The product by the
 * values walks down their columns, so such values are copied, with a cache line between rows. */
enum { CROWDED_STEP = 256, ROW_GAP = 16 };

/* On a Zen 3 core, for heads of 64. */
static const double nanoseconds_per_product = 0.025, nanoseconds_per_product_by_row = 0.05;

static bool holds_keys(const rn_kernel_desc *desc, int operand) {
    return operand == RN_KEYS || operand == RN_VALUES ||
           (operand >= rn_attention_masks_end(desc) && operand < desc->input_count);
}

/* ---- One item ---- */

static void locate_tile(tile *t, int64_t index) {
    const rn_cpu_attention *kernel = t->kernel;
    const rn_view_set *heads = &kernel->layout.heads;
    const int64_t head = index / kernel->tiles_in_head;
    t->first_row = (index - head * kernel->tiles_in_head) * kernel->tile_rows;
    t->rows = RN_MIN(kernel->tile_rows, kernel->rows - t->first_row);
    t->padded_rows = kernel->goes_by_row ? t->rows : rn_cpu_round_up(t->rows, kernel->lanes);
    t->is_exact = t->was_inexact = false;
    for (int i = 0; i < heads->view_count; i++) {
        const int64_t query_step = kernel->layout.matrices[i].row_step;
        const int64_t group_step = kernel->group_steps[i];
        int64_t start = t->starts[i][0] = rn_view_position(&heads->views[i], &heads->shape, head);
        if (holds_keys(t->desc, i))
            continue;
        int64_t member = t->first_row % kernel->group;
        start += t->first_row / kernel->group * query_step;
        for (int64_t row = 0; row < t->padded_rows; row++) {
            t->starts[i][row] = start + member * group_step;
            if (row + 1 < t->rows && ++member == kernel->group) {
                member = 0;
                start += query_step;
            }
        }
    }
}

/* Adds what a later chunk of keys gives a row to what the earlier ones do. */
static void merge(float *into, const float *from, int64_t length) {
    const float maximum = RN_MAX(into[RN_CPU_PARTIAL_MAXIMUM], from[RN_CPU_PARTIAL_MAXIMUM]);
    const float own = expf(into[RN_CPU_PARTIAL_MAXIMUM] - maximum);
    const float other = expf(from[RN_CPU_PARTIAL_MAXIMUM] - maximum);
    into[RN_CPU_PARTIAL_MAXIMUM] = maximum;
    RN_CPU_INDEPENDENT for (int64_t i = RN_CPU_PARTIAL_TOTAL; i < length; i++) into[i] =
        into[i] * own + from[i] * other;
}

static void store_row(const tile *t, int64_t row, float *partial) {
    const int result = t->desc->input_count;
    const rn_dtype dtype = t->desc->operands[result].dtype;
    const size_t size = t->kernel->widenings[result].from_size;
    const int64_t count = t->desc->attention.value_size;
    const int64_t step = t->kernel->layout.matrices[result].column_step;
    const float total = partial[RN_CPU_PARTIAL_TOTAL], factor = 1 / total;
    void *to = rn_cpu_element(t->operands[result], t->starts[result][row], size);
    void *dense = step == 1 ? to : t->arrays[RN_CPU_UNCONVERTED];
    float *sums = partial + RN_CPU_PARTIAL_SUMS, *means = dtype == RN_F32 ? dense : sums;
    if (total > 0 || rn_cpu_row_keeps_nan(t, row))
        t->kernel->base.isa->scale_row(means, sums, count, factor);
    else
        memset(means, 0, (size_t)count * sizeof *means);
    if (dtype != RN_F32)
        (void)t->kernel->base.isa->from_f32[dtype](dense, means, means, NULL, count);
    for (int64_t i = 0; step != 1 && i < count; i++)
        rn_cpu_copy_element(rn_cpu_element(to, i * step, size), rn_cpu_element(dense, i, size),
                            size);
}

/* Keys that a huge finite mask hides do count for a row that has no others, so then the tile is
 * computed again. */
static void finish_tile(tile *t, float *partials) {
    const int64_t length = rn_cpu_partial_length(t->kernel);
    for (int64_t row = 0; t->was_inexact && !t->is_exact && row < t->rows; row++) {
        t->is_exact = partials[row * length + RN_CPU_PARTIAL_MAXIMUM] < -RN_CPU_HUGE_SCORE / 2;
        if (t->is_exact)
            rn_cpu_attend(t, 0, t->desc->attention.keys, partials);
    }
    for (int64_t row = 0; row < t->rows; row++)
        store_row(t, row, partials + row * length);
}

/* What the chunks of one tile tell each other. */
typedef struct progress {
    atomic_int chunks_done;
    atomic_bool was_inexact;
} progress;

/* Whichever thread ends a tile's last chunk merges them all, in their order. */
static void attend_chunk(tile *t, char *shared, int64_t index, int64_t chunk) {
    const rn_cpu_attention *kernel = t->kernel;
    const int64_t length = rn_cpu_partial_length(kernel), each = kernel->tile_rows * length;
    const int64_t first = chunk * kernel->chunk_keys;
    float *partials = (float *)(shared + kernel->partials) + index * kernel->chunks * each;
    progress *p = (progress *)shared + index;
    rn_cpu_attend(t, first, RN_MIN(first + kernel->chunk_keys, t->desc->attention.keys),
                  partials + chunk * each);
    if (t->was_inexact)
        p->was_inexact = true;
    if (++p->chunks_done < kernel->chunks)
        return;
    for (chunk = 1; chunk < kernel->chunks; chunk++)
        for (int64_t row = 0; row < t->rows; row++) {
            const float *later = partials + chunk * each + row * length;
            if (later[RN_CPU_PARTIAL_TOTAL] != 0)
                merge(partials + row * length, later, length);
        }
    t->was_inexact = p->was_inexact;
    finish_tile(t, partials);
}

/* An item is one chunk of the keys, for one tile. */
static rn_fault attend_items(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_attention *kernel = call->kernel;
    tile t;
    t.kernel = kernel;
    t.desc = kernel->base.desc;
    t.operands = call->operands;
    for (int i = 0; i < RN_CPU_ATTENTION_ARRAYS; i++)
        t.arrays[i] = (float *)(call->workspace + kernel->arrays[i]);
    for (int64_t item = first; item < end; item++) {
        locate_tile(&t, item / kernel->chunks);
        if (kernel->chunks > 1) {
            attend_chunk(&t, call->shared, item / kernel->chunks, item % kernel->chunks);
            continue;
        }
        rn_cpu_attend(&t, 0, t.desc->attention.keys, t.arrays[RN_CPU_PARTIAL]);
        finish_tile(&t, t.arrays[RN_CPU_PARTIAL]);
    }
    return RN_NO_FAULT;
}

static rn_status launch_chunked(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                                void *scratch) {
    memset(scratch, 0, ((const rn_cpu_attention *)kernel)->partials);
    return rn_cpu_launch(kernel, stream, operands, scratch);
}

/* ---- Preparing ---- */

/* Takes the heads that share their keys out of the layout, to be more rows of one head. */
static void find_rows(rn_cpu_attention *kernel, const rn_kernel_desc *desc, int64_t lanes) {
    kernel->layout = rn_attention_layout_of(desc);
    rn_view_set *heads = &kernel->layout.heads;
    rn_views_simplify(&heads->shape, heads->views, heads->view_count);
    const int last = heads->shape.rank - 1;
    bool shares_keys = true;
    for (int i = 0; i < heads->view_count; i++)
        shares_keys &= !holds_keys(desc, i) || !heads->views[i].strides[last];
    kernel->group = shares_keys ? heads->shape.dims[--heads->shape.rank] : 1;
    for (int i = 0; i < heads->view_count; i++)
        kernel->group_steps[i] = shares_keys ? heads->views[i].strides[last] : 0;
    kernel->rows = kernel->group * desc->attention.queries;
    kernel->goes_by_row = kernel->rows < RN_MIN(lanes, LEAST_ROWS_ACROSS);
}

static rn_status plan_source(rn_cpu_attention *kernel, int operand) {
    const rn_head_matrix *matrix = &kernel->layout.matrices[operand];
    const rn_kernel_desc *desc = kernel->base.desc;
    const bool holds_values = operand == RN_VALUES || operand == rn_attention_masks_end(desc) + 1;
    const int64_t width = holds_values ? kernel->padded_value_size : matrix->columns;
    rn_cpu_attention_source *source = &kernel->sources[operand];
    const bool is_crowded = holds_values && !kernel->goes_by_row && matrix->column_step == 1 &&
                            matrix->row_step % CROWDED_STEP == 0;
    source->is_staged =
        is_crowded || desc->operands[operand].dtype != RN_F32 ||
        (kernel->goes_by_row && (matrix->column_step != 1 || width > matrix->columns));
    source->row_step = source->is_staged ? width : matrix->row_step;
    if (is_crowded && width % CROWDED_STEP == 0)
        source->row_step += ROW_GAP;
    if (kernel->goes_by_row)
        return RN_OK;
    source->row_offsets =
        rn_cpu_list_multiples(&kernel->base, RN_CPU_ATTENTION_KEYS, source->row_step);
    source->column_offsets = rn_cpu_list_multiples(&kernel->base, matrix->columns,
                                                   source->is_staged ? 1 : matrix->column_step);
    return source->row_offsets && source->column_offsets ? RN_OK : RN_OUT_OF_MEMORY;
}

static void reserve_arrays(rn_cpu_attention *kernel) {
    const int64_t rows = kernel->tile_rows, keys = RN_CPU_ATTENTION_KEYS;
    const int64_t size = kernel->base.desc->attention.size, value_size = kernel->padded_value_size;
    const int64_t longest = RN_MAX(RN_MAX(size, value_size), keys);
    const int64_t floats[RN_CPU_ATTENTION_ARRAYS] = {
        [RN_CPU_QUERIES] = rows * size,
        [RN_CPU_SCORES] = rows * keys,
        [RN_CPU_SUMS] = rows * value_size,
        [RN_CPU_MAXIMA] = rows * kernel->lanes,
        [RN_CPU_TOTALS] = rows * kernel->lanes,
        [RN_CPU_MASK] = rows * keys,
        [RN_CPU_STAGED_KEYS] = keys * size,
        [RN_CPU_STAGED_VALUES] = keys * (value_size + ROW_GAP),
        [RN_CPU_STAGED_ROWS] = rows * longest,
        [RN_CPU_UNCONVERTED] = longest,
        [RN_CPU_PARTIAL] = rows * rn_cpu_partial_length(kernel)};
    for (int i = 0; i < RN_CPU_ATTENTION_ARRAYS; i++)
        kernel->arrays[i] =
            rn_cpu_reserve_workspace(&kernel->base, (size_t)floats[i] * sizeof(float));
}

static void divide_work(rn_cpu_attention *kernel) {
    const rn_attention_desc *a = &kernel->base.desc->attention;
    /* Tiles are whole panels of the GEMM where the rows allow. */
    const int64_t unit = kernel->goes_by_row ? 1 : kernel->lanes;
    kernel->tile_rows = RN_MIN(rn_cpu_round_up(kernel->rows, unit), RN_CPU_ATTENTION_ROWS);
    kernel->tiles_in_head = rn_cpu_divide_up(kernel->rows, kernel->tile_rows);
    const int64_t heads = rn_shape_count(&kernel->layout.heads.shape);
    const int64_t tiles = heads * kernel->tiles_in_head;
    const int64_t least =
        RN_CPU_ATTENTION_KEYS * (kernel->goes_by_row ? LEAST_CHUNK_BY_ROW : LEAST_CHUNK_ACROSS);
    const int64_t chunks = RN_MAX(RN_MIN(WANTED_ITEMS / tiles, a->keys / least), 1);
    kernel->chunk_keys = rn_cpu_round_up(rn_cpu_divide_up(a->keys, chunks), RN_CPU_ATTENTION_KEYS);
    kernel->chunks = rn_cpu_divide_up(a->keys, kernel->chunk_keys);
    const double products = (double)heads * (double)rn_cpu_round_up(kernel->rows, unit) *
                            (double)a->keys * (double)(a->size + a->value_size);
    rn_cpu_set_task(&kernel->base, attend_items, tiles * kernel->chunks,
                    products * (kernel->goes_by_row ? nanoseconds_per_product_by_row
                                                    : nanoseconds_per_product));
    if (kernel->chunks == 1)
        return;
    const int64_t floats =
        tiles * kernel->chunks * kernel->tile_rows * rn_cpu_partial_length(kernel);
    rn_cpu_reserve_shared(&kernel->base, (size_t)tiles * sizeof(progress));
    kernel->partials = rn_cpu_reserve_shared(&kernel->base, (size_t)floats * sizeof(float));
    kernel->base.base.launch = launch_chunked;
}

static rn_status prepare(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    rn_cpu_attention *kernel = (rn_cpu_attention *)base;
    const rn_kernel_desc *desc = base->desc;
    kernel->lanes = base->isa->f32_gemm.lanes;
    kernel->padded_value_size = rn_cpu_round_up(desc->attention.value_size, kernel->lanes);
    find_rows(kernel, desc, kernel->lanes);
    divide_work(kernel);
    reserve_arrays(kernel);
    for (int i = 0; i < desc->input_count; i++)
        if (holds_keys(desc, i))
            RN_TRY(plan_source(kernel, i));
    for (int i = 0; i <= desc->input_count; i++)
        kernel->widenings[i] = rn_cpu_cast_find(base->isa, desc->operands[i].dtype, RN_F32);
    for (int i = 0; desc->attention.literal && i < rn_attention_masks_end(desc) - RN_FIRST_MASK;
         i++)
        kernel->combines[i] =
            rn_cpu_loop_find(base->isa, (int)desc->attention.masks[i].combine, RN_F32);
    /* The right operand is row-major, so its panels lie side by side. */
    kernel->product.panel_width = kernel->product.panel_stride = base->isa->f32_gemm.tile_columns;
    kernel->score_rows = rn_cpu_list_multiples(base, LEAST_ROWS_ACROSS, RN_CPU_ATTENTION_KEYS);
    kernel->score_columns = rn_cpu_list_multiples(base, RN_CPU_ATTENTION_KEYS, 1);
    return kernel->score_rows && kernel->score_columns ? RN_OK : RN_OUT_OF_MEMORY;
}

static bool takes(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    for (int i = 0; i < desc->input_count; i++)
        if (desc->operands[i].dtype == RN_F64)
            return false;
    return true;
}

const rn_cpu_method rn_cpu_attention_method = {"attention", sizeof(rn_cpu_attention), takes,
                                               prepare};

/* Both cases that it leaves to the products have few scores to store. A few rows read transposed
 * keys slowly, and a head of very few multiplications takes longer to set up than to compute. */
bool rn_cpu_attention_is_faster(const rn_cpu_isa *isa, const rn_kernel_desc *desc) {
    enum { TINY_HEAD = 2048, MANY_HEADS = 32 }; /* about where the two cross, on a Zen 3 */
    rn_cpu_attention kernel;
    find_rows(&kernel, desc, isa->f32_gemm.lanes);
    for (int i = 0; kernel.goes_by_row && i < desc->input_count; i++)
        if (holds_keys(desc, i) && kernel.layout.matrices[i].column_step > 1)
            return false;
    const rn_attention_desc *a = &desc->attention;
    const double products =
        (double)kernel.rows * (double)a->keys * (double)(a->size + a->value_size);
    return takes(NULL, desc, NULL) &&
           (products > TINY_HEAD || rn_shape_count(&kernel.layout.heads.shape) < MANY_HEADS);
}
