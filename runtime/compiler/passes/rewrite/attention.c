/* Finds attention where a graph spells it out, as exporters do.
 *
 * The search starts at a matrix product, and climbs from one of its factors through a softmax to
 * another product. The casts, transposes, scales and masks on the way become part of one kernel.
 * Each mask keeps its own arithmetic, so a row that is wholly masked gives what the graph gave,
 * whether that is NaN, zeros or the mean of the values. */
#include <string.h>

#include "runtime/compiler/passes/rewrite/attention_draft.h"

/* Far more steps than any exporter puts between the two products. It bounds the recursion. */
enum { MAX_STEPS = 16 };

/* It is passed by value, so that a guess that leads nowhere leaves no trace. */
typedef struct search {
    rn_rewriter *r;
    rn_attention_draft draft;
    int steps;
    bool is_past_softmax;
    bool takes_masks; /* none can come before a scale, a narrowing cast or a guard against NaN */
    int readers;      /* that the scores must have, as they must be needed for nothing else */
} search;

static bool climb(search s, rn_attention_draft *out);

/* ---- Products ---- */

/* The steps of a factor: along the product's m or n, and along its k. */
typedef struct factor {
    rn_buffer *buffer;
    rn_view batches;
    int64_t size, step, depth_step;
} factor;

static factor factor_of(const rn_step *product, int side) {
    const rn_matmul_desc *p = &product->desc.matmul;
    const rn_matrix *matrix = side ? &p->b : &p->a;
    bool runs_along_depth = matrix->transposed == side;
    return (factor){.buffer = product->operands[side],
                    .batches = matrix->batches,
                    .size = side ? p->n : p->m,
                    .step = runs_along_depth ? matrix->leading : 1,
                    .depth_step = runs_along_depth ? 1 : matrix->leading};
}

static bool is_plain_product(const rn_step *product) {
    return !product->desc.code_length && product->desc.matmul.batch.rank + 2 <= RN_MAX_RANK &&
           rn_dtype_in(rn_step_output(product)->operand.dtype, RN_FLOATS);
}

/* The last product, of which that side holds the weights, and the other the values. */
static rn_attention_draft start_draft(const rn_step *product, int side) {
    const rn_matmul_desc *p = &product->desc.matmul;
    const factor weights = factor_of(product, side);
    const factor values = factor_of(product, !side);
    rn_attention_draft draft = {
        .rows = p->batch,
        .desc = {.keys = p->k, .value_size = values.size, .scale = 1, .literal = true}};
    const int axis = draft.rows.rank++;
    draft.rows.dims[axis] = weights.size;
    rn_draft_operand *scores = &draft.operands[RN_SCORES];
    *scores = (rn_draft_operand){weights.buffer, weights.batches, {1, p->k, 0, weights.depth_step}};
    scores->start.strides[axis] = weights.step;
    draft.operands[RN_VALUES] = (rn_draft_operand){
        values.buffer, values.batches, {p->k, values.size, values.depth_step, values.step}};
    draft.operands[RN_VALUES].start.strides[axis] = 0;
    rn_draft_operand *result = &draft.operands[RN_ATTENDED];
    *result =
        (rn_draft_operand){NULL, rn_view_dense(&draft.rows), {1, values.size, 0, side ? p->n : 1}};
    for (int i = 0; i < axis + !side; i++)
        result->start.strides[i] *= values.size;
    return draft;
}

/* The keys are the factor that changes along a row of scores. */
static bool take_first_product(rn_attention_draft *draft, const rn_step *product) {
    const rn_matmul_desc *p = &product->desc.matmul;
    const factor factors[] = {factor_of(product, 0), factor_of(product, 1)};
    rn_view_set points = {p->batch, {factors[0].batches, factors[1].batches}, 2};
    for (int side = 0; side < 2; side++) {
        points.views[side].strides[points.shape.rank] = factors[side].step;
        points.views[!side].strides[points.shape.rank] = 0;
        points.shape.dims[points.shape.rank++] = factors[side].size;
    }
    rn_draft_operand found[2];
    if (!rn_draft_compose(draft, RN_SCORES, points, found))
        return false;
    const int keys = found[0].matrix.column_step == 0;
    draft->desc.size = p->k;
    draft->operands[RN_SCORES] = (rn_draft_operand){0};
    draft->operands[RN_QUERIES] = (rn_draft_operand){
        factors[!keys].buffer, found[!keys].start, {1, p->k, 0, factors[!keys].depth_step}};
    draft->operands[RN_KEYS] = (rn_draft_operand){
        factors[keys].buffer,
        found[keys].start,
        {draft->desc.keys, p->k, found[keys].matrix.column_step, factors[keys].depth_step}};
    return found[!keys].matrix.column_step == 0;
}

/* ---- The steps between them ---- */

static bool is_along_keys(rn_attention_draft *draft, const rn_axis_desc *axis) {
    const rn_view_set along = {{3, {axis->outer, axis->length, axis->inner}}, {{0, {0, 1, 0}}}, 1};
    rn_draft_operand place;
    if (axis->length != draft->desc.keys || !rn_draft_compose(draft, RN_SCORES, along, &place))
        return false;
    return rn_views_agree(&place.start, &draft->rows, &(rn_view){0}, &draft->rows) &&
           (place.matrix.column_step == 1 || axis->length == 1);
}

static bool climb_softmax(search s, const rn_step *step, rn_attention_draft *out) {
    if (s.is_past_softmax || step->desc.code_length || step->desc.input_count > 1 ||
        step->desc.axis.normalization != RN_SOFTMAX || !is_along_keys(&s.draft, &step->desc.axis))
        return false;
    s.is_past_softmax = true;
    s.takes_masks = true;
    s.draft.desc.weight_masks = s.draft.mask_count;
    s.draft.operands[RN_SCORES].buffer = step->operands[0];
    return climb(s, out);
}

enum { NO_MASK = -1 };

/* Goes on to one input of a map. Another may be a mask, which applies before those found so far. */
static bool climb_input(search s, const rn_step *map, int input, int mask, rn_attention_mask how,
                        rn_attention_draft *out) {
    rn_attention_draft *draft = &s.draft;
    rn_draft_operand found[RN_MAX_MAP_INPUTS];
    if ((mask != NO_MASK && (!s.takes_masks || draft->mask_count == RN_MAX_MASKS)) ||
        !rn_draft_compose(draft, RN_SCORES, rn_view_set_of_map(&map->desc), found))
        return false;
    draft->operands[RN_SCORES] = found[input];
    draft->operands[RN_SCORES].buffer = map->operands[input];
    if (mask != NO_MASK) {
        rn_draft_operand *masks = &draft->operands[RN_FIRST_MASK];
        size_t count = (size_t)draft->mask_count++;
        memmove(masks + 1, masks, count * sizeof *masks);
        memmove(draft->desc.masks + 1, draft->desc.masks, count * sizeof how);
        masks[0] = found[mask];
        masks[0].buffer = map->operands[mask];
        draft->desc.masks[0] = how;
    }
    return climb(s, out);
}

static bool climb_past(search s, const rn_step *map, int input, rn_attention_draft *out) {
    return climb_input(s, map, input, NO_MASK, (rn_attention_mask){0}, out);
}

/* Whether a select's condition is is_nan of that input, as in PyTorch's guard for masked rows. */
static bool tests_for_nan(const rn_rewriter *r, const rn_step *select, int input) {
    const rn_step *test = rn_producer_nearby(r, select->operands[0], RN_MAP);
    if (!test || rn_kernel_lone_opcode(&test->desc) != RN_EW_NOT_EQUAL ||
        select->operands[0]->readers > 1)
        return false;
    const rn_kernel_desc *map = &select->desc;
    bool is_it = rn_views_agree(&map->views[0], &map->map, &map->views[input], &map->map);
    for (int i = 0; i < 2; i++)
        is_it &= test->operands[i] == select->operands[input] &&
                 rn_view_is_dense(&test->desc.views[i], &test->desc.map);
    return is_it;
}

static bool climb_select(search s, const rn_step *map, int input, rn_attention_draft *out) {
    rn_attention_mask how = {.combine = RN_EW_SELECT, .inverted = input == 2};
    if (!input || !rn_known_number(s.r, map->operands[3 - input], &how.fill) ||
        (!s.is_past_softmax && how.fill != 0))
        return false;
    if (s.is_past_softmax || !how.inverted || !tests_for_nan(s.r, map, input))
        return climb_input(s, map, input, 0, how, out);
    s.draft.desc.zeroes_nan = true;
    s.takes_masks = false;
    s.readers = 3;
    return climb_past(s, map, input, out);
}

static bool climb_scale(search s, const rn_step *map, int input, rn_attention_draft *out) {
    double scale;
    if (!s.is_past_softmax || !rn_map_scales(s.r, map, input, &scale))
        return false;
    s.draft.desc.scale *= scale;
    s.takes_masks = false;
    return climb_past(s, map, input, out);
}

static bool climb_cast(search s, const rn_step *map, rn_attention_draft *out) {
    rn_dtype from = map->operands[0]->operand.dtype;
    rn_dtype to = rn_step_output(map)->operand.dtype;
    /* The score of a masked key may overflow in a narrower type. */
    s.takes_masks &= !s.is_past_softmax || rn_dtype_size(to) > rn_dtype_size(from);
    return rn_dtype_in(from, RN_FLOATS) && climb_past(s, map, 0, out);
}

/* Whether the kernel can combine that input of the opcode, as its scores or weights, with a mask.
 */
static bool combines(const search *s, rn_opcode opcode, int input) {
    if (!s->is_past_softmax)
        return opcode == RN_EW_MUL;
    return opcode == RN_EW_ADD || opcode == RN_EW_MUL || opcode == RN_EW_MAX ||
           (!input && (opcode == RN_EW_SUB || opcode == RN_EW_DIV));
}

static bool climb_map(const search *s, const rn_step *map, int input, rn_attention_draft *out) {
    rn_opcode opcode = rn_kernel_lone_opcode(&map->desc);
    if (rn_kernel_is_move(&map->desc))
        return climb_past(*s, map, input, out);
    if (opcode == RN_EW_CAST)
        return climb_cast(*s, map, out);
    if (opcode == RN_EW_SELECT)
        return climb_select(*s, map, input, out);
    return combines(s, opcode, input) &&
           (climb_scale(*s, map, input, out) ||
            climb_input(*s, map, input, !input, (rn_attention_mask){.combine = opcode}, out));
}

static bool climb(search s, rn_attention_draft *out) {
    const rn_buffer *scores = s.draft.operands[RN_SCORES].buffer;
    const rn_step *step = scores->producer;
    if (!step || !rn_producer_nearby(s.r, scores, step->desc.family) ||
        step->desc.output_count > 1 || scores->readers != s.readers || s.steps++ == MAX_STEPS ||
        scores->operand.count != rn_shape_count(&s.draft.rows) * s.draft.desc.keys)
        return false;
    s.readers = 1;
    if (step->desc.family == RN_NORMALIZE)
        return climb_softmax(s, step, out);
    if (step->desc.family == RN_MATMUL) {
        *out = s.draft;
        return s.is_past_softmax && is_plain_product(step) && take_first_product(out, step);
    }
    for (int input = 0; step->desc.family == RN_MAP && input < step->desc.input_count; input++)
        if (climb_map(&s, step, input, out))
            return true;
    return false;
}

/* A quick look for a softmax, which spares most products the search. */
static bool may_be_weights(const rn_rewriter *r, const rn_buffer *buffer, int depth) {
    const rn_step *map = rn_producer_nearby(r, buffer, RN_MAP);
    rn_opcode opcode = map ? rn_kernel_lone_opcode(&map->desc) : RN_EW_ADD;
    bool passes = opcode == RN_EW_MUL || opcode == RN_EW_SELECT || opcode == RN_EW_CAST ||
                  (map && rn_kernel_is_move(&map->desc));
    for (int i = 0; passes && depth && i < map->desc.input_count; i++)
        if (may_be_weights(r, map->operands[i], depth - 1))
            return true;
    return rn_producer_nearby(r, buffer, RN_NORMALIZE) != NULL;
}

bool rn_find_attention(rn_rewriter *r) {
    for (int side = 0; side < 2 && is_plain_product(r->step); side++) {
        if (!may_be_weights(r, r->step->operands[side], RN_MAX_MASKS + 2))
            continue;
        search s = {.r = r, .draft = start_draft(r->step, side), .takes_masks = true, .readers = 1};
        rn_attention_draft draft;
        if (!climb(s, &draft))
            continue;
        rn_draft_absorb(r, &draft, rn_step_output(r->step)->operand.dtype);
        return rn_draft_finish(r, &draft);
    }
    return false;
}
