/* Rewrites the views through which each family reads an input, for a matrix that has been widened.
 */
#include "runtime/compiler/passes/merge/columns.h"

#include <string.h>

#include "ops/attention.h"

/* Splits each stride into whole rows and a rest. That works if the rests never leave their row. */
static bool widen_view(rn_view *view, const rn_shape *shape, const rn_columns *c) {
    int64_t lowest = view->offset % c->count;
    int64_t highest = lowest;
    view->offset = view->offset / c->count * c->total + c->first + lowest;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t rest = view->strides[axis] % c->count;
        view->strides[axis] = view->strides[axis] / c->count * c->total + rest;
        lowest += RN_MIN(rest, 0) * (shape->dims[axis] - 1);
        highest += RN_MAX(rest, 0) * (shape->dims[axis] - 1);
    }
    return lowest >= 0 && highest < c->count;
}

/* The same for one of several views whose shape may change, so that an axis can be split. */
static bool widen_walk(rn_view_set *walk, int via, const rn_columns *c) {
    rn_view_set inner = {{2, {c->rows, c->count}}, {{c->first, {c->total, 1}}}, 1};
    if (!rn_view_set_compose(walk, via, &inner))
        return false;
    walk->views[via] = inner.views[0];
    return true;
}

static bool widen_map(rn_kernel_desc *desc, int input, const rn_columns *c) {
    rn_view_set walk = rn_view_set_of_map(desc);
    if (!widen_walk(&walk, input, c))
        return false;
    desc->map = walk.shape;
    memcpy((rn_view *)desc->views, walk.views, (size_t)walk.view_count * sizeof *walk.views);
    return true;
}

static bool widen_pieces(rn_kernel_desc *desc, int input, const rn_columns *c) {
    rn_piece *pieces = (rn_piece *)desc->pieces;
    for (rn_piece *piece = pieces; piece < pieces + desc->piece_count; piece++) {
        if (piece->input != input)
            continue;
        rn_view_set walk = {piece->shape, {piece->from, piece->to}, 2};
        if (!widen_walk(&walk, 0, c))
            return false;
        *piece = (rn_piece){input, walk.shape, walk.views[0], walk.views[1]};
    }
    return true;
}

/* An attention that was found may have its batch and its heads as one axis. This parts them again
 * where the input's rows end. */
static void split_heads(rn_kernel_desc *desc, int input, const rn_columns *c) {
    rn_attention_desc *a = &desc->attention;
    const int axis = a->batch.rank;
    int64_t stride = desc->views[input].strides[axis];
    int64_t in_a_row = stride > 0 && c->count % stride == 0 ? c->count / stride : a->heads;
    if (in_a_row >= a->heads || a->heads % in_a_row || a->heads != a->key_heads ||
        axis + 4 > RN_MAX_RANK)
        return;
    for (int i = 0; i <= desc->input_count; i++) {
        int64_t *strides =
            (i < desc->input_count ? (rn_view *)&desc->views[i] : &a->result)->strides;
        memmove(strides + axis + 1, strides + axis, 3 * sizeof *strides);
        strides[axis] *= in_a_row;
    }
    a->batch.dims[a->batch.rank++] = a->heads / in_a_row;
    a->heads = in_a_row;
    a->key_heads = in_a_row;
}

static bool widen_attention(rn_kernel_desc *desc, int input, const rn_columns *c) {
    const rn_attention_desc *attention = &desc->attention;
    if (input >= RN_FIRST_MASK && input < rn_attention_masks_end(desc))
        return false;
    split_heads(desc, input, c);
    rn_head_matrix matrix = rn_attention_layout_of(desc).matrices[input];
    rn_shape shape = attention->batch;
    shape.dims[shape.rank++] = input == RN_QUERIES ? attention->heads : attention->key_heads;
    shape.dims[shape.rank++] = matrix.rows;
    shape.dims[shape.rank++] = matrix.columns;
    return widen_view((rn_view *)&desc->views[input], &shape, c);
}

/* A left factor must be one matrix, since a batch with gaps might take more calls. */
static bool widen_product(rn_kernel_desc *desc, int input, const rn_columns *c) {
    rn_matmul_desc *p = &desc->matmul;
    if (input >= rn_core_input_count(desc)) {
        rn_shape shape = rn_product_rows(desc);
        return widen_view((rn_view *)&desc->views[input], &shape, c);
    }
    rn_matmul_fold_batch(p, INT64_MAX);
    rn_view rows = {p->a.batches.offset, {p->a.leading, 1}};
    if (input != 0 || p->a.transposed || rn_shape_count(&p->batch) > 1 ||
        !widen_view(&rows, &(rn_shape){2, {p->m, p->k}}, c) || (p->k > 1 && rows.strides[1] != 1))
        return false;
    p->a.batches.offset = rows.offset;
    p->a.leading = rows.strides[0];
    return true;
}

bool rn_read_columns(rn_kernel_desc *desc, int input, const rn_columns *columns) {
    typedef bool widener(rn_kernel_desc *, int, const rn_columns *);
    static widener *const wideners[RN_FAMILY_COUNT] = {[RN_MAP] = widen_map,
                                                       [RN_ASSEMBLE] = widen_pieces,
                                                       [RN_ATTENTION] = widen_attention,
                                                       [RN_MATMUL] = widen_product};
    if (!wideners[desc->family] || !wideners[desc->family](desc, input, columns))
        return false;
    ((rn_operand *)desc->operands)[input].count = columns->rows * columns->total;
    return true;
}
