/* Has an attention kernel read its inputs where they already lie, and write its result where it is
 * wanted. So splitting and merging the heads, repeating grouped ones, and adding a token to a cache
 * of keys cost no kernel. */
#include <math.h>

#include "runtime/compiler/passes/rewrite/attention_draft.h"

bool rn_map_scales(rn_rewriter *r, const rn_step *map, int input, double *factor) {
    rn_opcode opcode = rn_kernel_lone_opcode(&map->desc);
    if ((opcode != RN_EW_MUL && (opcode != RN_EW_DIV || input)) ||
        map->operands[input]->is_constant || !rn_known_number(r, map->operands[!input], factor))
        return false;
    if (opcode == RN_EW_DIV)
        *factor = 1 / *factor;
    return fabs(*factor) <= RN_MODERATE && fabs(*factor) >= 1 / RN_MODERATE;
}

/* The kernels are fastest where neighbouring columns are neighbours in memory. */
static bool is_as_fast(const rn_draft_operand *after, const rn_draft_operand *before) {
    return after->matrix.column_step == 1 || after->matrix.column_step == 0 ||
           before->matrix.column_step != 1;
}

/* A head's keys must all be stored somewhere. If they could be a broadcast, a few bytes could ask
 * for a kernel that runs for days, which neither the memory limit nor cancelling would stop. */
static bool repeats_keys(int slot, const rn_head_matrix *matrix, const rn_buffer *source) {
    return (slot == RN_KEYS || slot == RN_APPENDED_KEYS) &&
           matrix->rows * matrix->columns > source->operand.count;
}

static bool read_through(rn_attention_draft *draft, int slot, rn_buffer *source, rn_shape shape,
                         rn_view view) {
    rn_draft_operand operand;
    if (!rn_draft_compose(draft, slot, (rn_view_set){shape, {view}, 1}, &operand) ||
        !is_as_fast(&operand, &draft->operands[slot]) ||
        repeats_keys(slot, &operand.matrix, source))
        return false;
    operand.buffer = source;
    draft->operands[slot] = operand;
    return true;
}

static bool read_input_of(rn_attention_draft *draft, int slot, const rn_step *map, int input) {
    return read_through(draft, slot, map->operands[input], map->desc.map, map->desc.views[input]);
}

/* ONNX writes `cache[i]` as a gather of one constant index. */
static bool absorb_gather(rn_rewriter *r, rn_attention_draft *draft, int slot) {
    const rn_step *step = rn_producer_nearby(r, draft->operands[slot].buffer, RN_GATHER);
    double index;
    if (!step || step->operands[1]->operand.count != 1 ||
        !rn_known_number(r, step->operands[1], &index))
        return false;
    const rn_gather_desc *gather = &step->desc.gather;
    int64_t length = gather->lengths[0];
    if (index < 0 && gather->wrap_negative)
        index += (double)length;
    return index >= 0 && index < (double)length &&
           read_through(draft, slot, step->operands[0],
                        (rn_shape){2, {gather->outer, gather->inner}},
                        (rn_view){(int64_t)index * gather->inner, {length * gather->inner, 1}});
}

static bool absorb_map(rn_rewriter *r, rn_attention_draft *draft, int slot, rn_dtype dtype) {
    const rn_buffer *buffer = draft->operands[slot].buffer;
    const rn_step *map = rn_producer_nearby(r, buffer, RN_MAP);
    if (!map)
        return false;
    bool undoes_cast = slot < RN_FIRST_MASK && rn_kernel_lone_opcode(&map->desc) == RN_EW_CAST &&
                       buffer->operand.dtype == RN_F32 && map->operands[0]->operand.dtype == dtype;
    if (rn_kernel_is_move(&map->desc) || undoes_cast)
        return read_input_of(draft, slot, map, 0);
    if (slot != RN_QUERIES && (slot != RN_KEYS || draft->desc.appended))
        return false;
    for (int input = 0; input < map->desc.input_count; input++) {
        double factor;
        if (rn_map_scales(r, map, input, &factor) &&
            fabs(log2(fabs(draft->desc.scale * factor))) <= log2(RN_MODERATE) &&
            read_input_of(draft, slot, map, input)) {
            draft->desc.scale *= factor;
            return true;
        }
    }
    return false;
}

/* ---- Appended keys and values ---- */

/* A piece of a concatenation fills `width` neighbouring cells in each of the result's `lines`.
 * That numbers the piece's points, and so leads to its source. */
static bool read_piece(rn_attention_draft *draft, int slot, const rn_step *concat, int number) {
    const rn_piece *piece = &concat->desc.pieces[number];
    rn_shape filled = piece->shape;
    rn_view to = piece->to;
    rn_views_simplify(&filled, &to, 1);
    int64_t lines = filled.rank == 1 && to.strides[0] <= 1 ? 1 : filled.dims[0];
    int64_t width = rn_shape_count(&filled) / lines;
    rn_shape whole = {2, {lines, rn_step_output(concat)->operand.count / lines}};
    rn_view_set points = {whole, {{-to.offset, {width, 1}}, {-to.offset, {0, 1}}}, 2};
    rn_draft_operand found[2]; /* the piece's point, and the cell within its line */
    if (!rn_views_agree(&to, &filled, &(rn_view){to.offset, {whole.dims[1], 1}},
                        &(rn_shape){2, {lines, width}}) ||
        !rn_draft_compose(draft, slot, points, found) ||
        !rn_heads_stay_within(&found[1].start, &draft->rows, &found[1].matrix, width))
        return false;
    draft->operands[slot] = found[0];
    return read_through(draft, slot, concat->operands[piece->input], piece->shape, piece->from);
}

/* A concatenation that something else reads, such as a new cache, is made anyway. */
static bool split_keys(const rn_rewriter *r, rn_attention_draft *draft, int slot, int later_slot) {
    rn_draft_operand *earlier = &draft->operands[slot];
    const rn_buffer *joined = earlier->buffer;
    const rn_step *concat = rn_producer_nearby(r, joined, RN_ASSEMBLE);
    if (!concat || concat->desc.piece_count != 2 || joined->readers > 1)
        return false;
    int64_t keys = earlier->matrix.rows;
    int64_t per_key = joined->operand.count / keys;
    int64_t appended = per_key ? rn_shape_count(&concat->desc.pieces[1].shape) / per_key : 0;
    if (appended < 1 || appended >= keys ||
        (draft->desc.appended && draft->desc.appended != appended))
        return false;
    draft->desc.appended = appended;
    rn_draft_operand *later = &draft->operands[later_slot];
    *later = *earlier;
    earlier->matrix.rows = keys - appended;
    later->matrix.rows = appended;
    later->start.offset += (keys - appended) * later->matrix.row_step;
    return read_piece(draft, slot, concat, 0) && read_piece(draft, later_slot, concat, 1);
}

static bool absorb_concatenations(const rn_rewriter *r, rn_attention_draft *draft) {
    rn_attention_draft split = *draft;
    if (draft->desc.appended || !split_keys(r, &split, RN_KEYS, RN_APPENDED_KEYS) ||
        !split_keys(r, &split, RN_VALUES, RN_APPENDED_VALUES))
        return false;
    *draft = split;
    return true;
}

bool rn_draft_absorb(rn_rewriter *r, rn_attention_draft *draft, rn_dtype dtype) {
    bool has_changed = false;
    for (bool goes_on = true; goes_on; has_changed |= goes_on) {
        for (int slot = 0; slot < RN_ATTENDED; slot++)
            while (draft->operands[slot].buffer &&
                   (absorb_map(r, draft, slot, dtype) || absorb_gather(r, draft, slot)))
                has_changed = true;
        goes_on = absorb_concatenations(r, draft);
    }
    return has_changed;
}

/* ---- The rules ---- */

bool rn_stride_attention(rn_rewriter *r) {
    rn_attention_draft draft = rn_draft_of(r->step);
    return rn_draft_absorb(r, &draft, rn_step_output(r->step)->operand.dtype) &&
           rn_draft_finish(r, &draft);
}

/* If the map reads each element once, gives where each one goes, in the order in which they lie. */
static bool invert(const rn_kernel_desc *map, rn_view_set *out) {
    const rn_view dense = rn_view_dense(&map->map);
    const int64_t *strides = map->views[0].strides;
    rn_view from = {.offset = map->views[0].offset};
    *out = (rn_view_set){.shape = map->map, .view_count = 1};
    for (int axis = 0; axis < map->map.rank; axis++) {
        int place = 0;
        for (int other = 0; other < map->map.rank; other++)
            place +=
                strides[other] > strides[axis] || (strides[other] == strides[axis] && other < axis);
        out->shape.dims[place] = map->map.dims[axis];
        out->views[0].strides[place] = dense.strides[axis];
        from.strides[place] = strides[axis];
    }
    return map->operands[0].count == map->operands[1].count && rn_view_is_dense(&from, &out->shape);
}

/* The step is a transpose of an attention's result, or a cast that undoes those of its inputs. */
bool rn_place_attention_result(rn_rewriter *r) {
    const rn_kernel_desc *map = &r->step->desc;
    if (!rn_kernel_is_move(map) && rn_kernel_lone_opcode(map) != RN_EW_CAST)
        return false;
    const rn_step *attention = rn_producer_nearby(r, r->step->operands[0], RN_ATTENTION);
    rn_dtype dtype = rn_step_output(r->step)->operand.dtype;
    rn_view_set places;
    if (!attention || r->step->operands[0]->readers > 1 || !rn_dtype_in(dtype, RN_FLOATS) ||
        !invert(map, &places))
        return false;
    rn_attention_draft draft = rn_draft_of(attention);
    rn_draft_absorb(r, &draft, dtype);
    return read_through(&draft, RN_ATTENDED, NULL, places.shape, places.views[0]) &&
           rn_draft_finish(r, &draft);
}
