/* Where a kernel takes the rows, by dependence analysis of its loop nest.
 *
 * Every kernel is a nest of loops that reads and writes through strides. The rows stay apart if
 * they lie along one loop whose steps are independent, and every operand is at the same row in each
 * step. In the product [m, k] @ [k, n], rows along m stay apart, and rows along k are summed. */
#include <string.h>

#include "graph/rows/analysis.h"
#include "ops/view.h"

enum { MOST_LOOPS = RN_MAX_RANK + 3 };

/* How an operand is read or written: an rn_view with room for a product's loops. */
typedef struct access {
    int64_t offset, strides[MOST_LOOPS];
} access;

typedef struct nest {
    int depth;
    int64_t sizes[MOST_LOOPS];
    unsigned serial, summed; /* the loops whose steps depend on each other, or are added up */
    int input_count;
    const rn_row_fact *const *inputs;
    access reads[RN_MAX_MAP_INPUTS], write;
} nest;

static access access_of(const rn_view *view) {
    access made = {.offset = view->offset};
    memcpy(made.strides, view->strides, sizeof view->strides);
    return made;
}

/* If step i of the loop is always within row i / places % prime of an operand whose rows are
 * `stride` apart, this gives `places`. It gives 0 if the offset or another loop can move to another
 * row. */
static int64_t places_for_each_row(const nest *n, int loop, const access *at, int64_t stride,
                                   int64_t prime) {
    int64_t step = at->strides[loop], period = stride * prime;
    if (step <= 0 || stride % step || n->sizes[loop] / prime % (stride / step))
        return 0;
    int64_t least = at->offset % period, most = least + stride - step;
    for (int other = 0; other < n->depth; other++) {
        if (other == loop || at->strides[other] % period == 0)
            continue;
        int64_t reach = (n->sizes[other] - 1) * at->strides[other];
        *(reach < 0 ? &least : &most) += reach;
    }
    return least >= 0 && most < stride ? stride / step : 0;
}

/* The same for all the inputs together. One without rows must be broadcast along the loop. */
static int64_t places_in_inputs(const nest *n, int loop, int64_t prime, int64_t otherwise) {
    int64_t places = 0;
    for (int i = 0; i < n->input_count; i++) {
        const rn_row_fact *input = n->inputs[i];
        if (input->kind != RN_ROWS_APART && !n->reads[i].strides[loop])
            continue;
        if (input->kind != RN_ROWS_APART)
            return 0;
        int64_t own = places_for_each_row(n, loop, &n->reads[i], input->stride, prime);
        if (!own || (places && own != places))
            return 0;
        places = own;
    }
    return places ? places : otherwise;
}

/* A broadcast is the same in every step, so it could put the rows anywhere along its loop. It puts
 * them `*stride` apart, and any other nest sets that. */
static rn_row_kind follow_nest(const rn_row_analysis *a, const nest *n, int64_t *stride) {
    int loop = 0, found = 0;
    for (int i = 0; i < n->depth; i++) {
        if (rn_is_size_of_rows(a, n->sizes[i])) {
            loop = i;
            found++;
        }
    }
    bool reads_rows = false;
    for (int i = 0; i < n->input_count; i++)
        reads_rows |= n->inputs[i]->kind == RN_ROWS_APART;
    if (found != 1)
        return found || reads_rows ? RN_ROWS_MIXED : RN_ROWS_SHARED;
    int64_t step = n->write.strides[loop];
    int64_t places = places_in_inputs(n, loop, a->prime, step ? *stride / step : 1);
    if (!places || n->serial >> loop & 1)
        return n->summed >> loop & 1 && places ? RN_ROWS_PARTIAL : RN_ROWS_MIXED;
    *stride = places * step;
    bool is_aligned = places_for_each_row(n, loop, &n->write, *stride, a->prime) == places;
    return is_aligned ? RN_ROWS_APART : RN_ROWS_MIXED;
}

/* ---- The nest of each family ---- */

static void set_loops(nest *n, const rn_shape *shape) {
    n->depth = shape->rank;
    memcpy(n->sizes, shape->dims, sizeof shape->dims);
}

static void describe_map(nest *n, const rn_shape *shape, const rn_view *views) {
    rn_view dense = rn_view_dense(shape);
    set_loops(n, shape);
    for (int i = 0; i < n->input_count; i++)
        n->reads[i] = access_of(&views[i]);
    n->write = access_of(&dense);
}

static access access_of_matrix(const rn_matrix *matrix, int row_loop, int column_loop) {
    access made = {.offset = matrix->batches.offset};
    memcpy(made.strides, matrix->batches.strides, sizeof matrix->batches.strides);
    made.strides[row_loop] = rn_matrix_row_stride(matrix);
    made.strides[column_loop] = rn_matrix_column_stride(matrix);
    return made;
}

static void describe_product(nest *n, const rn_matmul_desc *product) {
    enum { M = RN_MAX_RANK, N, K };
    n->depth = MOST_LOOPS;
    for (int loop = 0; loop < M; loop++)
        n->sizes[loop] = loop < product->batch.rank ? product->batch.dims[loop] : 1;
    n->sizes[M] = product->m;
    n->sizes[N] = product->n;
    n->sizes[K] = product->k;
    n->serial = n->summed = 1U << K;
    n->reads[0] = access_of_matrix(&product->a, M, K);
    n->reads[1] = access_of_matrix(&product->b, K, N);
    int64_t stride = 1;
    for (int loop = N; loop >= 0; stride *= n->sizes[loop--])
        n->write.strides[loop] = stride;
}

/* The loops of the families whose operands are dense, with a letter for each: batch, outer, length,
 * count, inner and depth. An operand is spelled by its axes. */
static const char loop_letters[] = "bolcid";

static const struct layout {
    const char *inputs[3], *result;
    const char *serial;
    char summed; /* if the kernel adds */
} layouts[RN_FAMILY_COUNT] = {
    [RN_REDUCE] = {{"oli"}, "oi", "l", 'l'},
    [RN_ARG_REDUCE] = {{"oli"}, "oi", "l", 0},
    [RN_SCAN] = {{"oli"}, "oli", "l", 0},
    [RN_NORMALIZE] = {{"oli"}, "oli", "l", 0},
    [RN_TOP_K] = {{"ol"}, "oc", "lc", 0},
    [RN_GATHER] = {{"boli", "bcd"}, "boci", "ld", 0},
    [RN_SCATTER] = {{"boci", "bcd", "boli"}, "boli", "lcd", 'c'},
    /* An image is "l" on the input's side and "c" on the result's, and a filter is "d". */
    [RN_CONV] = {{"bl", "d"}, "bc", "lcd", 0},
    [RN_CONV_INPUT_GRAD] = {{"bc", "d"}, "bl", "lcd", 0},
    [RN_POOL] = {{"bl"}, "bc", "lc", 0},
    [RN_POOL_GRAD] = {{"bc", "bl", "bc"}, "bl", "lc", 0},
};

static int loop_of(char letter) {
    return (int)(strchr(loop_letters, letter) - loop_letters);
}

static rn_shape sizes_of_loops(const rn_kernel_desc *desc) {
    if (desc->family == RN_TOP_K)
        return (rn_shape){6, {1, desc->top_k.rows, desc->top_k.length, desc->top_k.k, 1, 1}};
    if (rn_family_has_windows(desc->family)) {
        const rn_image_desc *image = &desc->image;
        int64_t input = image->rows.input * image->columns.input * image->channels;
        int64_t channels = RN_MAX(image->out_channels, 1);
        if (desc->family == RN_POOL || desc->family == RN_POOL_GRAD)
            channels = image->channels;
        int64_t output = image->rows.output * image->columns.output * channels;
        return (rn_shape){6, {image->batch, 1, input, output, 1, 1}};
    }
    if (desc->family != RN_GATHER && desc->family != RN_SCATTER)
        return (rn_shape){6, {1, desc->axis.outer, desc->axis.length, 1, desc->axis.inner, 1}};
    const rn_gather_desc *g = &desc->gather;
    int64_t length = 1;
    for (int i = 0; i < g->depth; i++)
        length *= g->lengths[i];
    return (rn_shape){6, {g->batch, g->outer, length, g->count, g->inner, g->depth}};
}

static access dense_access(const nest *n, const char *axes) {
    access made = {0};
    int64_t stride = 1;
    for (size_t i = strlen(axes); i--; stride *= n->sizes[loop_of(axes[i])])
        made.strides[loop_of(axes[i])] = stride;
    return made;
}

static bool adds(const rn_kernel_desc *desc) {
    if (desc->family == RN_SCATTER)
        return desc->gather.combine == RN_EW_ADD && desc->input_count == 2;
    return desc->family == RN_REDUCE && desc->axis.combine == RN_EW_ADD;
}

static void describe_dense(nest *n, const rn_kernel_desc *desc) {
    const struct layout *layout = &layouts[desc->family];
    rn_shape sizes = sizes_of_loops(desc);
    set_loops(n, &sizes);
    for (int i = 0; i < n->input_count; i++)
        n->reads[i] = dense_access(n, layout->inputs[i]);
    n->write = dense_access(n, layout->result);
    for (const char *letter = layout->serial; *letter; letter++)
        n->serial |= 1U << loop_of(*letter);
    n->summed = adds(desc) ? 1U << loop_of(layout->summed) : 0;
}

/* Each piece is a map of its own, and all must put the rows in the same places. Those that are
 * broadcast come second, and follow the others. */
static rn_row_kind follow_pieces(const rn_row_analysis *a, const rn_kernel_desc *desc,
                                 const rn_row_fact *const *inputs, int64_t *stride) {
    rn_row_kind kind = RN_ROWS_SHARED;
    for (int i = 0, followed = 0; i < 2 * desc->piece_count; i++) {
        const rn_piece *piece = &desc->pieces[i % desc->piece_count];
        if ((inputs[piece->input]->kind == RN_ROWS_APART) != (i < desc->piece_count))
            continue;
        nest n = {.input_count = 1, .inputs = &inputs[piece->input]};
        describe_map(&n, &piece->shape, &piece->from);
        n.write = access_of(&piece->to);
        int64_t before = *stride;
        rn_row_kind own = follow_nest(a, &n, stride);
        if (followed++ && (own != kind || *stride != before))
            return RN_ROWS_MIXED;
        kind = own;
    }
    return kind;
}

static bool keeps_sums(const rn_kernel_desc *desc) {
    if (desc->family != RN_MAP)
        return desc->family == RN_REDUCE && adds(desc);
    return rn_kernel_is_move(desc) || rn_kernel_lone_opcode(desc) == RN_EW_CAST;
}

static rn_row_kind follow_kernel(const rn_row_analysis *a, const rn_kernel_desc *desc,
                                 const rn_row_fact *const *inputs, rn_row_fact *result) {
    rn_row_kind worst = RN_ROWS_SHARED;
    for (int i = 0; i < desc->input_count; i++)
        worst = RN_MAX(worst, inputs[i]->kind);
    if (worst >= RN_ROWS_PARTIAL)
        return worst == RN_ROWS_PARTIAL && keeps_sums(desc) ? worst : RN_ROWS_MIXED;
    if (desc->family == RN_ASSEMBLE)
        return follow_pieces(a, desc, inputs, &result->stride);
    nest n = {.input_count = desc->family == RN_RANDOM ? 0 : desc->input_count, .inputs = inputs};
    if (desc->family == RN_MAP)
        describe_map(&n, &desc->map, desc->views);
    else if (desc->family == RN_RANDOM)
        describe_map(&n, &result->value.shape, NULL);
    else if (desc->family == RN_MATMUL && !desc->code_length)
        describe_product(&n, &desc->matmul);
    else if (layouts[desc->family].result && !desc->code_length)
        describe_dense(&n, desc);
    else
        return worst == RN_ROWS_SHARED ? worst : RN_ROWS_MIXED;
    return follow_nest(a, &n, &result->stride);
}

void rn_rows_through_kernel(const rn_row_analysis *a, const rn_kernel_desc *desc,
                            const rn_row_fact *const *inputs, rn_row_fact *result) {
    const rn_shape *shape = &result->value.shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (rn_is_size_of_rows(a, shape->dims[axis]))
            result->stride = rn_shape_product(shape, axis, shape->rank) / a->prime;
    result->kind = follow_kernel(a, desc, inputs, result);
}
