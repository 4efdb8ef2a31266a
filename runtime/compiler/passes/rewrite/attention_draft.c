/* Converts between an attention kernel and its draft, and composes the views of a draft. */
#include "runtime/compiler/passes/rewrite/attention_draft.h"

_Static_assert(+RN_DRAFT_SLOTS <= +RN_MAX_MAP_INPUTS, "a view set must hold a draft's views");

static bool holds_keys(int slot) {
    return slot == RN_KEYS || slot == RN_VALUES || slot == RN_APPENDED_KEYS ||
           slot == RN_APPENDED_VALUES;
}

rn_attention_draft rn_draft_of(const rn_step *attention) {
    const rn_kernel_desc *desc = &attention->desc;
    const rn_attention_layout layout = rn_attention_layout_of(desc);
    const int masks_end = rn_attention_masks_end(desc);
    rn_attention_draft draft = {.rows = layout.heads.shape,
                                .desc = desc->attention,
                                .mask_count = masks_end - RN_FIRST_MASK};
    int axis = draft.rows.rank++;
    draft.rows.dims[axis] = desc->attention.queries;
    draft.operands[RN_POSITION].start.strides[axis] = desc->attention.causal;
    for (int i = 0; i <= desc->input_count; i++) {
        int slot = i < masks_end ? i : RN_ATTENDED - (desc->input_count - i);
        rn_draft_operand *operand = &draft.operands[slot];
        *operand =
            (rn_draft_operand){attention->operands[i], layout.heads.views[i], layout.matrices[i]};
        if (holds_keys(slot))
            continue;
        operand->start.strides[axis] = operand->matrix.row_step;
        operand->matrix.rows = 1;
    }
    return draft;
}

static rn_view_set simplest_rows(const rn_attention_draft *draft) {
    rn_view_set rows = {.shape = draft->rows, .view_count = RN_DRAFT_SLOTS};
    for (int i = 0; i < RN_DRAFT_SLOTS; i++)
        rows.views[i] = draft->operands[i].start;
    rn_views_simplify(&rows.shape, rows.views, rows.view_count);
    return rows;
}

static bool push_axis(rn_view_set *walk, int via, int64_t size, int64_t step) {
    if (size == 1 || walk->shape.rank == RN_MAX_RANK)
        return size == 1;
    walk->views[via].strides[walk->shape.rank] = step;
    walk->shape.dims[walk->shape.rank++] = size;
    return true;
}

/* Gives the steps of `source` along the walk's last axis. False if that axis has been split. */
static bool pop_axis(rn_view_set *walk, const rn_view_set *source, int64_t size, int64_t *steps) {
    if (size == 1)
        return true;
    int axis = --walk->shape.rank;
    for (int i = 0; i < source->view_count; i++)
        steps[i] = source->views[i].strides[axis];
    return walk->shape.dims[axis] == size;
}

bool rn_draft_compose(rn_attention_draft *draft, int slot, rn_view_set source,
                      rn_draft_operand *out) {
    const rn_head_matrix matrix = draft->operands[slot].matrix;
    rn_view_set walk = simplest_rows(draft);
    int64_t row_steps[RN_MAX_MAP_INPUTS] = {0};
    int64_t column_steps[RN_MAX_MAP_INPUTS] = {0};
    if (!push_axis(&walk, slot, matrix.rows, matrix.row_step) ||
        !push_axis(&walk, slot, matrix.columns, matrix.column_step) ||
        !rn_view_set_compose(&walk, slot, &source) ||
        !pop_axis(&walk, &source, matrix.columns, column_steps) ||
        !pop_axis(&walk, &source, matrix.rows, row_steps))
        return false;
    draft->rows = walk.shape;
    for (int i = 0; i < RN_DRAFT_SLOTS; i++)
        draft->operands[i].start = walk.views[i];
    for (int i = 0; i < source.view_count; i++)
        out[i] = (rn_draft_operand){
            NULL, source.views[i], {matrix.rows, matrix.columns, row_steps[i], column_steps[i]}};
    return true;
}

/* ---- The kernel ---- */

enum { NO_AXIS = -1 };

/* The queries are the longest axis whose rows all meet the same keys and values. So heads that
 * share those may be taken for queries too. A causal attention must get its own queries back. */
static int choose_queries(const rn_view_set *rows) {
    int best = NO_AXIS;
    for (int axis = 0; axis < rows->shape.rank; axis++) {
        if (rows->views[RN_POSITION].strides[axis])
            return axis;
        bool shares_keys = true;
        for (int slot = 0; slot < RN_DRAFT_SLOTS; slot++)
            shares_keys &= !holds_keys(slot) || !rows->views[slot].strides[axis];
        if (shares_keys && (best == NO_AXIS || rows->shape.dims[axis] > rows->shape.dims[best]))
            best = axis;
    }
    return best;
}

/* Drops the axis of the queries from a list of sizes or strides, whose last is then the heads'. */
static int without_queries(const int64_t *all, int rank, int queries, int64_t *out) {
    int kept = 0;
    for (int axis = 0; axis < rank; axis++)
        if (axis != queries)
            out[kept++] = all[axis];
    return RN_MAX(kept, 1);
}

static rn_view view_of(const rn_attention_draft *draft, const rn_view_set *rows, int queries,
                       int slot) {
    const rn_view *start = &rows->views[slot];
    const rn_head_matrix *matrix = &draft->operands[slot].matrix;
    rn_view view = {.offset = start->offset};
    int rank = without_queries(start->strides, rows->shape.rank, queries, view.strides);
    if (holds_keys(slot))
        view.strides[rank] = matrix->row_step;
    else if (queries != NO_AXIS)
        view.strides[rank] = start->strides[queries];
    view.strides[rank + 1] = matrix->column_step;
    return view;
}

bool rn_draft_finish(rn_rewriter *r, const rn_attention_draft *draft) {
    const rn_view_set rows = simplest_rows(draft);
    const int queries = choose_queries(&rows);
    rn_view views[RN_MAX_ATTENTION_OPERANDS];
    rn_buffer *inputs[RN_MAX_ATTENTION_OPERANDS];
    rn_kernel_desc desc = {.family = RN_ATTENTION, .views = views, .attention = draft->desc};
    rn_attention_desc *a = &desc.attention;
    a->batch = (rn_shape){.dims = {1}};
    a->batch.rank = without_queries(rows.shape.dims, rows.shape.rank, queries, a->batch.dims) - 1;
    a->heads = a->batch.dims[a->batch.rank];
    a->key_heads = a->heads;
    a->queries = queries == NO_AXIS ? 1 : rows.shape.dims[queries];
    a->causal &= draft->desc.queries > 1;
    if (a->batch.rank + 3 > RN_MAX_RANK || (a->causal && a->queries != draft->desc.queries))
        return false;
    for (int slot = 0; slot < RN_ATTENDED; slot++) {
        rn_buffer *buffer = draft->operands[slot].buffer;
        if (!buffer)
            continue;
        if ((slot == RN_QUERIES || holds_keys(slot)) &&
            buffer->operand.dtype != rn_step_output(r->step)->operand.dtype)
            return false;
        views[desc.input_count] = view_of(draft, &rows, queries, slot);
        inputs[desc.input_count++] = buffer;
    }
    a->result = view_of(draft, &rows, queries, RN_ATTENDED);
    return rn_replace_kernel(r, &desc, inputs);
}
