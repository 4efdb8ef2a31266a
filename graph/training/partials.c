/* Partial gradients, and their sums.
 *
 * If each step of a loop reads x[i], a whole partial for x at each step would take time in the
 * square of the steps. So such a step gives only its indices and its rows. They are collected, and
 * scattered once after the loop. Likewise the steps' products with one matrix give their factors,
 * and one tall product after the loop replaces a thin one and a sum in every step. */
#include "graph/training/backward.h"
#include "ops/slicing.h"

static void append(rn_partials *queue, rn_partial *partial) {
    partial->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = partial;
    queue->last = partial;
}

/* A capture keeps its own partials, and so does a float outside the regions, which may be an x. */
const rn_value *rn_receiver_of(const rn_backward *s, const rn_value *value) {
    for (;;) {
        const rn_node *node = rn_port_of(value)->node;
        bool has_own = s->region ? node->region != s->region : !rn_is_handle(value);
        if (has_own || rn_skip_identities(value) == value)
            return value;
        value = rn_call_tensor(&node->call, 0);
    }
}

static rn_partials *partials_of(rn_backward *s, const rn_value *value) {
    return &rn_state_of(s, value)->partials;
}

void rn_add_partial(rn_backward *s, const rn_value *to, rn_partial partial) {
    if (!rn_is_handle(to))
        partial.value = rn_cast(s->b, partial.value, to->dtype);
    if (!partial.value || !rn_requires_grad(s, to))
        return;
    rn_partial *kept = rn_arena_copy(&s->arena, &partial, 1, sizeof partial);
    if (kept)
        append(partials_of(s, rn_receiver_of(s, to)), kept);
    else
        rn_builder_check(s->b, RN_OUT_OF_MEMORY);
}

/* Removes the partials of one form from the queue, and gives their values and then their keys. */
static rn_values remove_form(rn_builder *b, rn_partials *queue, rn_partial_form form) {
    int count = 0;
    for (const rn_partial *p = queue->first; p; p = p->next)
        count += p->form == form;
    const rn_value **found = count ? rn_new_values(b, 2 * count) : NULL;
    if (!found)
        return (rn_values){0};
    rn_partial *next = queue->first;
    *queue = (rn_partials){0};
    for (int i = 0; next;) {
        rn_partial *p = next;
        next = p->next;
        if (p->form != form) {
            append(queue, p);
            continue;
        }
        found[i] = p->value;
        found[count + i++] = p->key;
    }
    return (rn_values){found, count};
}

static const rn_value *joined(rn_builder *b, const rn_value *const *vectors, int count) {
    return count == 1 ? *vectors : RN_CALL(b, concat, RN_VALS(vectors, count), RN_INT(0));
}

rn_partial rn_take_partials(rn_backward *s, const rn_value *value, rn_partial_form form) {
    rn_values found = remove_form(s->b, partials_of(s, value), form);
    rn_partial all = {.form = form};
    if (found.count) {
        all.value = joined(s->b, found.items, found.count);
        all.key = joined(s->b, found.items + found.count, found.count);
    }
    return all;
}

/* ---- Making a small partial whole ---- */

static const rn_value *flattened(rn_builder *b, const rn_value *x) {
    return RN_CALL(b, reshape, RN_VAL(x), RN_INTS((int64_t[]){-1}, 1));
}

static const rn_value *with_columns(rn_builder *b, const rn_value *vector, int64_t columns) {
    const int64_t sizes[] = {-1, columns};
    return RN_CALL(b, reshape, RN_VAL(vector), RN_INTS(sizes, 2));
}

static const rn_value *scattered_rows(rn_builder *b, const rn_value *x, rn_partial p) {
    const rn_value *rows =
        RN_CALL(b, gather, RN_VAL(x), RN_VAL(p.key), RN_NONE, RN_NONE, RN_FLAG(1));
    return RN_CALL_ADJOINT(b, gather, RN_VAL(x), RN_VAL(p.key), RN_NONE, RN_NONE, RN_FLAG(1),
                           RN_VAL(RN_BINARY(b, reshape_like, p.value, rows)));
}

static const rn_value *made_whole(rn_builder *b, const rn_value *x, rn_partial p) {
    if (p.form == RN_PARTIAL_ROWS)
        return scattered_rows(b, x, p);
    if (p.form == RN_PARTIAL_ELEMENTS)
        return RN_BINARY(b, reshape_like, scattered_rows(b, flattened(b, x), p), x);
    return RN_CALL(b, matmul, RN_VAL(with_columns(b, p.key, x->shape.dims[0])),
                   RN_VAL(with_columns(b, p.value, x->shape.dims[1])), RN_FLAG(1));
}

static const rn_value *sum_tensor_partials(rn_backward *s, const rn_value *value) {
    for (rn_partial_form form = RN_PARTIAL_ELEMENTS; form <= RN_PARTIAL_FACTORS; form++) {
        rn_partial small = rn_take_partials(s, value, form);
        if (small.value)
            rn_add_partial(s, value,
                           (rn_partial){.value = made_whole(s->b, rn_recall(s, value), small)});
    }
    rn_values terms = remove_form(s->b, partials_of(s, value), RN_PARTIAL_WHOLE);
    if (terms.count > 1)
        return RN_CALL(s->b, add_n, RN_VALS(terms.items, terms.count));
    return terms.count ? terms.items[0] : NULL;
}

const rn_value *rn_accumulate(rn_backward *s, const rn_value *value) {
    rn_partials *queue = partials_of(s, value);
    rn_partial *first = queue->first;
    if (!first || s->b->status)
        return NULL;
    if (!first->next && first->form == RN_PARTIAL_WHOLE)
        return first->value;
    const rn_value *sum =
        rn_is_handle(value) ? rn_sum_list_partials(s, value) : sum_tensor_partials(s, value);
    *queue = (rn_partials){0};
    *first = (rn_partial){.value = sum};
    append(queue, first);
    return sum;
}

const rn_value *rn_gradient_or_zeros(rn_backward *s, const rn_value *value) {
    const rn_value *sum = rn_accumulate(s, value);
    if (sum)
        return sum;
    return rn_is_handle(value) ? rn_zero_list(s, value)
                               : RN_UNARY(s->b, zeros_like, rn_recall(s, value));
}

/* ---- The ops that give small partials ---- */

static bool is_literal(const rn_call *call, int param, int64_t number) {
    return !call->args[param].tensor_count && call->args[param].integer == number;
}

/* The indices of the rows that a call selects, or NULL if it may select anything else. */
static const rn_value *selected_rows(const rn_call *call) {
    enum { BEGIN = 1, ELLIPSIS_MASK = 6, NEW_AXIS_MASK, SHRINK_AXIS_MASK };
    if (call->op == &rn_op_gather && is_literal(call, RN_GATHER_AXIS, 0) &&
        is_literal(call, RN_GATHER_BATCH_DIMS, 0))
        return rn_call_tensor(call, RN_GATHER_INDICES);
    bool is_one_index = call->op == &rn_op_strided_slice && call->args[BEGIN].count == 1 &&
                        is_literal(call, ELLIPSIS_MASK, 0) && is_literal(call, NEW_AXIS_MASK, 0) &&
                        is_literal(call, SHRINK_AXIS_MASK, 1);
    return is_one_index ? rn_call_tensor(call, BEGIN) : NULL;
}

/* Makes the same selection from a tensor of flat positions, which is built outside the loop. */
static const rn_value *selected_positions(rn_backward *s, const rn_call *call) {
    rn_builder *b = s->b;
    const rn_value *x = rn_call_tensor(call, 0);
    rn_region *open = s->graph->region;
    s->graph->region = (rn_region *)rn_port_of(x)->node->region;
    const rn_value *all = RN_UNARY(b, range, RN_CALL(b, size, RN_VAL(x), RN_TYPE(RN_I64)));
    all = RN_BINARY(b, reshape, all, RN_CALL(b, shape, RN_VAL(x), RN_TYPE(RN_I64)));
    s->graph->region = open;
    rn_arguments arguments = rn_arguments_of(call);
    arguments.terms[0] = RN_VAL(all);
    return rn_apply_to(b, call->op, &arguments);
}

static bool is_selection(const rn_op_def *op) {
    return op == &rn_op_gather || op == &rn_op_gather_nd || op == &rn_op_gather_elements ||
           op == &rn_op_slice || op == &rn_op_strided_slice;
}

/* Whether it multiplies rows by a matrix of a known size. */
static bool is_layer(const rn_grad *g) {
    enum { MATRIX = 1, TRANSPOSE_A, TRANSPOSE_B };
    const rn_shape *shape = &rn_grad_tensor(g)->shape;
    return g->call->op == &rn_op_matmul && g->param == MATRIX && shape->rank == 2 &&
           shape->dims[0] > 0 && shape->dims[1] > 0 && is_literal(g->call, TRANSPOSE_A, 0) &&
           !g->call->args[TRANSPOSE_B].tensor_count;
}

rn_partial rn_small_partial(rn_backward *s, const rn_grad *g) {
    enum { TRANSPOSE_B = 3 };
    rn_builder *b = s->b;
    const rn_call *call = g->call;
    if (!s->open_loops || rn_port_of(rn_grad_tensor(g))->node->region == s->graph->region)
        return (rn_partial){0};
    if (is_layer(g)) {
        const rn_value *rows = flattened(b, rn_call_tensor(call, 0)), *dy = flattened(b, g->dy[0]);
        bool is_transposed = call->args[TRANSPOSE_B].integer;
        return (rn_partial){.form = RN_PARTIAL_FACTORS,
                            .value = is_transposed ? rows : dy,
                            .key = is_transposed ? dy : rows};
    }
    if (!is_selection(call->op) || g->param)
        return (rn_partial){0};
    const rn_value *rows = selected_rows(call);
    const rn_value *key = rows ? rn_cast(b, rows, RN_I64) : selected_positions(s, call);
    return (rn_partial){.form = rows ? RN_PARTIAL_ROWS : RN_PARTIAL_ELEMENTS,
                        .value = flattened(b, g->dy[0]),
                        .key = flattened(b, key)};
}
