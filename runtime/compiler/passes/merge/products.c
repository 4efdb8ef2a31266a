/* Horizontal fusion: on a GPU, products of one input by several constants become one product.
 *
 *     q = x @ wq + bq                     all = x @ concat(wq, wk, wv) + concat(bq, bk, bv)
 *     k = x @ wk + bk
 *     v = x @ wv + bv                     attention(all[:, :n], all[:, n:2 * n], all[:, 2 * n:])
 *
 * That is one launch in place of three, and a wider product fills the GPU better. The constants are
 * joined while planning. A product takes part only if all its readers can read their columns where
 * they lie, as copying them out would cost the launch that was saved. */
#include <string.h>

#include "ops/epilogue.h"
#include "runtime/compiler/passes/merge/columns.h"
#include "runtime/compiler/passes/passes.h"
#include "runtime/compiler/passes/rewrite/rewrite.h"

/* All the results are alive at once, which bounds how many are merged. The second bound keeps the
 * search linear for an input with thousands of readers. */
enum { MAX_MERGED = 8, MAX_SEARCHED = 64 };
enum { ROWS, WEIGHTS, BIAS };

/* A list of the steps that read a buffer, in their order. Some may have died since. */
typedef struct reading {
    rn_step *step;
    struct reading *next;
} reading;

/* What a step was before it was changed. */
typedef struct undo {
    rn_step *step;
    rn_kernel_desc desc;
    rn_buffer **operands;
} undo;

typedef struct merger {
    rn_ir *ir;
    reading **readings; /* by the number of a buffer, for those that the pass started with */
    int buffer_count;
    rn_step *products[MAX_MERGED];
    int count;
    int64_t columns; /* of them all */
    RN_LIST(undo) undos;
} merger;

static rn_status index_readers(merger *m) {
    rn_ir *ir = m->ir;
    m->buffer_count = ir->buffer_count;
    m->readings = RN_NEW(&ir->arena, reading *, ir->buffer_count);
    if (!m->readings)
        return RN_OUT_OF_MEMORY;
    for (size_t i = ir->steps.count; i-- > 0;) {
        rn_step *step = ir->steps.items[i];
        for (int j = 0; step->live && step->device != RN_CPU && j < step->desc.input_count; j++) {
            reading **list = &m->readings[step->operands[j]->number];
            if (*list && (*list)->step == step)
                continue;
            *list = rn_arena_copy(&ir->arena, &(reading){step, *list}, 1, sizeof **list);
            if (!*list)
                return RN_OUT_OF_MEMORY;
        }
    }
    return RN_OK;
}

/* ---- Pointing the readers at the merged result ---- */

/* Gives the step arrays of its own, which may be changed. */
static rn_status begin_change(merger *m, rn_step *step) {
    RN_TRY(RN_PUSH(m->undos, (undo){step, step->desc, step->operands}));
    rn_buffer **operands = rn_arena_copy(&m->ir->arena, step->operands,
                                         (size_t)rn_step_operand_count(step), sizeof(rn_buffer *));
    if (!operands)
        return RN_OUT_OF_MEMORY;
    step->operands = operands;
    return rn_kernel_keep(&step->desc, &m->ir->arena);
}

static void undo_changes(merger *m) {
    while (m->undos.count) {
        const undo *last = &m->undos.items[--m->undos.count];
        last->step->desc = last->desc;
        last->step->operands = last->operands;
    }
}

static bool is_supported(const merger *m, const rn_step *step) {
    rn_device *device = m->ir->devices->items[step->device];
    const char *reason;
    return device->vtable->supports(device, &step->desc, &reason);
}

/* Has every reader of the product read `merged` from that column on. *out_did says whether all of
 * them could, which a result of the plan cannot. */
static rn_status repoint(merger *m, const rn_step *product, rn_buffer *merged, int64_t first,
                         int64_t total, bool *out_did) {
    const rn_buffer *result = rn_step_output(product);
    int64_t count = product->desc.matmul.n;
    rn_columns columns = {result->operand.count / count, count, first, total};
    int reads = 0;
    *out_did = false;
    for (const reading *r = m->readings[result->number]; r; r = r->next) {
        if (!rn_step_is_live_kernel(r->step) || r->step->device != product->device)
            continue;
        RN_TRY(begin_change(m, r->step));
        for (int i = 0; i < r->step->desc.input_count; i++) {
            if (r->step->operands[i] != result)
                continue;
            if (!rn_read_columns(&r->step->desc, i, &columns))
                return RN_OK;
            r->step->operands[i] = merged;
            reads++;
        }
        if (!is_supported(m, r->step))
            return RN_OK;
    }
    *out_did = reads == result->readers;
    return RN_OK;
}

/* ---- Finding the products ---- */

/* Its epilogue is at most a constant bias and a clamp, which are alike for every column. */
static bool is_candidate(const merger *m, const rn_step *step) {
    const rn_kernel_desc *desc = &step->desc;
    if (!rn_step_is_live_kernel(step) || desc->family != RN_MATMUL ||
        rn_step_output(step)->fold.is_static || rn_step_output(step)->number >= m->buffer_count)
        return false;
    for (int axis = 0; axis < desc->matmul.batch.rank; axis++)
        if (desc->matmul.batch.dims[axis] > 1 && desc->matmul.b.batches.strides[axis])
            return false;
    rn_bias_clamp epilogue = rn_match_bias_clamp(desc, desc->matmul.n);
    return step->operands[WEIGHTS]->is_constant && epilogue.is_whole && !epilogue.residual &&
           desc->input_count == BIAS + (epilogue.bias != 0) &&
           (!epilogue.bias || step->operands[BIAS]->is_constant);
}

static bool are_alike(const rn_step *first, const rn_step *second) {
    const rn_matmul_desc *p = &first->desc.matmul, *q = &second->desc.matmul;
    rn_bias_clamp one = rn_match_bias_clamp(&first->desc, p->n);
    rn_bias_clamp other = rn_match_bias_clamp(&second->desc, q->n);
    return first->operands[ROWS] == second->operands[ROWS] && first->device == second->device &&
           p->m == q->m && p->k == q->k && rn_shape_equal(&p->batch, &q->batch) &&
           p->a.leading == q->a.leading && p->a.transposed == q->a.transposed &&
           memcmp(&p->a.batches, &q->a.batches, sizeof p->a.batches) == 0 && one.low == other.low &&
           one.high == other.high;
}

/* Tries each product alone, as the left half of a result twice as wide. */
static rn_status gather_products(merger *m, const reading *from) {
    m->count = 0;
    m->columns = 0;
    for (int seen = 0; from && seen < MAX_SEARCHED && m->count < MAX_MERGED;
         from = from->next, seen++) {
        rn_step *step = from->step;
        if (!is_candidate(m, step) || (m->count && !are_alike(m->products[0], step)))
            continue;
        bool can_merge;
        rn_status status = repoint(m, step, NULL, 0, 2 * step->desc.matmul.n, &can_merge);
        undo_changes(m);
        RN_TRY(status);
        if (!can_merge && !m->count)
            return RN_OK;
        m->products[m->count] = step;
        m->count += can_merge;
        m->columns += can_merge ? step->desc.matmul.n : 0;
    }
    return RN_OK;
}

/* ---- Merging ---- */

/* Joins the weights, as [columns, k], or the biases. `none` stands in for a missing bias. */
static rn_buffer *join(const merger *m, rn_rewriter *r, int input, rn_buffer *none) {
    rn_piece pieces[MAX_MERGED];
    rn_buffer *inputs[MAX_MERGED];
    int64_t length = input == WEIGHTS ? r->step->desc.matmul.k : 1;
    int64_t done = 0;
    for (int i = 0; i < m->count; i++) {
        const rn_kernel_desc *desc = &m->products[i]->desc;
        const rn_matrix *b = &desc->matmul.b;
        rn_view from = {b->batches.offset, {rn_matrix_column_stride(b), rn_matrix_row_stride(b)}};
        if (input == BIAS)
            from =
                input < desc->input_count ? (rn_view){desc->views[BIAS].offset, {1}} : (rn_view){0};
        inputs[i] = input < desc->input_count ? m->products[i]->operands[input] : none;
        pieces[i] = (rn_piece){i, {2, {desc->matmul.n, length}}, from, {done, {length, 1}}};
        done += desc->matmul.n * length;
    }
    rn_kernel_desc assembly = {
        .family = RN_ASSEMBLE, .input_count = m->count, .piece_count = m->count, .pieces = pieces};
    rn_buffer *joined =
        rn_add_kernel(r, &assembly, inputs, (rn_operand){none->operand.dtype, done});
    return joined && joined->is_constant ? joined : NULL;
}

/* Makes the merged product as a step in no list, or gives NULL if its constants would not fold. */
static rn_status build(merger *m, rn_rewriter *r, rn_step **out) {
    const rn_step *model = r->step;
    for (int i = 0; i < m->count; i++)
        if (m->products[i]->desc.input_count > BIAS)
            model = m->products[i];
    rn_operand result = rn_step_output(model)->operand;
    /* Adding -0 changes no number, not even a zero's sign. */
    uint64_t zero = 0;
    rn_buffer *none;
    rn_scalar_store(result.dtype, &zero, 0,
                    rn_scalar_cast((rn_scalar){.f = -0.0}, RN_F64, result.dtype));
    RN_TRY(rn_buffer_create_constant(m->ir, (rn_operand){result.dtype, 1}, &zero, NULL, &none));
    rn_kernel_desc desc = model->desc;
    rn_buffer *inputs[] = {model->operands[ROWS], join(m, r, WEIGHTS, none),
                           desc.input_count > BIAS ? join(m, r, BIAS, none) : none};
    result.count = result.count / desc.matmul.n * m->columns;
    desc.matmul.n = m->columns;
    desc.matmul.b = (rn_matrix){.leading = desc.matmul.k, .transposed = true};
    desc.views = desc.code_length ? (const rn_view[]){{0}, {0}, {.strides = {0, 1}}} : NULL;
    rn_buffer *merged =
        inputs[WEIGHTS] && inputs[BIAS] ? rn_add_kernel(r, &desc, inputs, result) : NULL;
    *out = merged ? merged->producer : NULL;
    return r->status;
}

/* The first product's step becomes the merged one. The steps that join its constants are dead, and
 * are listed only so that folding counts their uses. */
static rn_status commit(merger *m, const rn_rewriter *r, const rn_step *merged) {
    rn_step *first = m->products[0];
    rn_buffer *result = rn_step_output(merged);
    for (int i = 0; i < m->count; i++) {
        rn_step *product = m->products[i];
        result->readers += rn_step_output(product)->readers;
        rn_step_output(product)->readers = 0;
        rn_step_count_reads(product, -1);
        product->live = product == first;
        product->fused_into = product == first ? NULL : first;
    }
    first->desc = merged->desc;
    first->operands = merged->operands;
    result->producer = first;
    result->device = first->device;
    rn_step_count_reads(first, +1);
    m->undos.count = 0;
    for (size_t i = 0; i + 1 < r->steps.count; i++) {
        r->steps.items[i]->live = false;
        RN_TRY(RN_PUSH(m->ir->steps, r->steps.items[i]));
    }
    return RN_OK;
}

static rn_status merge(merger *m, rn_rewriter *r) {
    rn_step *merged;
    RN_TRY(build(m, r, &merged));
    bool can_merge = merged && is_supported(m, merged);
    int64_t first = 0;
    for (int i = 0; can_merge && i < m->count; i++) {
        RN_TRY(repoint(m, m->products[i], rn_step_output(merged), first, m->columns, &can_merge));
        first += m->products[i]->desc.matmul.n;
    }
    return can_merge ? commit(m, r, merged) : RN_OK;
}

/* Merges the step with the products of its input that come after it. */
static rn_status merge_from(merger *m, const reading *from) {
    RN_TRY(gather_products(m, from));
    if (m->count < 2)
        return RN_OK;
    rn_rewriter r = {.ir = m->ir, .step = m->products[0]};
    rn_status status = merge(m, &r);
    undo_changes(m);
    rn_free(r.steps.items);
    return status;
}

/* It goes backward, so that a product's readers are merged before it is. */
static rn_status merge_all(merger *m) {
    RN_TRY(index_readers(m));
    for (int number = m->buffer_count; number-- > 0;)
        for (const reading *from = m->readings[number]; from && from->next; from = from->next)
            if (is_candidate(m, from->step) && from->step->operands[ROWS]->number == number)
                RN_TRY(merge_from(m, from));
    return RN_OK;
}

rn_status rn_merge_products(rn_ir *ir) {
    merger m = {.ir = ir};
    rn_status status = ir->devices->count > RN_FIRST_GPU ? merge_all(&m) : RN_OK;
    rn_free(m.undos.items);
    return status;
}
