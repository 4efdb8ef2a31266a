/* The gradients of the ops on tensor lists. A read adds to one item of the list's gradient, and a
 * write takes that item out again, so each costs what the op itself does. */
#include "graph/training/backward.h"

enum { LIST, INDEX, ITEM };

static const rn_value *shape_of(rn_builder *b, const rn_value *x) {
    return RN_CALL(b, shape, RN_VAL(x), RN_TYPE(RN_I64));
}

static const rn_value *row_count(rn_builder *b, const rn_value *x) {
    return RN_CALL(b, gather, RN_VAL(shape_of(b, x)), RN_INT(0));
}

static const rn_value *row_shape(rn_builder *b, const rn_value *x) {
    return RN_CALL(b, slice, RN_VAL(shape_of(b, x)), RN_INTS((int64_t[]){1}, 1),
                   RN_INTS((int64_t[]){-1}, 1));
}

/* A gradient's item, or zeros like `like`. */
static const rn_value *item_like(rn_builder *b, const rn_value *list, rn_term index,
                                 const rn_value *like) {
    if (!like)
        return NULL;
    bool is_fixed = rn_shape_is_known(&like->shape) && !like->feeds_may_resize;
    return RN_CALL(b, tensor_list_get_item, RN_VAL(list), index, RN_TYPE(like->dtype),
                   is_fixed ? RN_DIMS(&like->shape) : RN_VAL(shape_of(b, like)));
}

static const rn_value *with_item(rn_builder *b, const rn_value *list, rn_term index,
                                 const rn_value *item) {
    return RN_CALL(b, tensor_list_set_item, RN_VAL(list), index, RN_VAL(item));
}

static const rn_value *without_item(rn_builder *b, const rn_value *list, rn_term index) {
    return RN_CALL(b, tensor_list_set_item, RN_VAL(list), index);
}

static const rn_value *unwritten_like(rn_builder *b, const rn_value *list) {
    return RN_UNARY(b, tensor_list, RN_UNARY(b, tensor_list_length, list));
}

const rn_value *rn_zero_list(rn_backward *s, const rn_value *list) {
    return unwritten_like(s->b, rn_recall(s, list));
}

/* ---- Lists of lists, which the tape of nested loops is ---- */

static const rn_value *added_lists(rn_backward *s, const rn_value *sum, const rn_value *other,
                                   const rn_value *item);

/* The gradient of an inner list is an item of the outer one's, and reads as 0 if it is unwritten.
 */
typedef struct inner_list {
    rn_backward *s;
    const rn_value *stored;
    const rn_value *added, *item; /* a gradient to add to it, and a sample of the inner items */
    const rn_value *like;         /* or else the inner list itself */
} inner_list;

static rn_status if_unwritten(rn_graph *graph, void *context, const rn_value *const *variables,
                              const rn_value **out) {
    const inner_list *l = context;
    (void)variables;
    *out = l->added ? l->added : unwritten_like(&graph->builder, l->like);
    return RN_OK;
}

static rn_status if_written(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const inner_list *l = context;
    (void)graph;
    (void)variables;
    *out = l->added ? added_lists(l->s, l->stored, l->added, l->item) : l->stored;
    return RN_OK;
}

static const rn_value *inner_gradient(inner_list l, const rn_value *list, rn_term index) {
    rn_builder *b = l.s->b;
    const rn_value *gradient = NULL;
    l.stored = RN_CALL(b, tensor_list_get_item, RN_VAL(list), index, RN_TYPE(RN_I64),
                       RN_DIMS(&(rn_shape){0}));
    const rn_value *is_unwritten = RN_CALL(b, equal, RN_VAL(l.stored), RN_INT(0));
    rn_graph_add_cond(l.s->graph, is_unwritten, if_unwritten, if_written, &l, 1, &gradient);
    return gradient;
}

/* `item` is a sample of the forward list's items. */
static const rn_value *added_to_item(rn_backward *s, const rn_value *list, rn_term index,
                                     const rn_value *dy, const rn_value *item) {
    rn_builder *b = s->b;
    if (!dy || !rn_is_handle(dy))
        return with_item(b, list, index, rn_add(b, item_like(b, list, index, dy), dy));
    inner_list inner = {.s = s, .added = dy, .item = rn_state_of(s, item)->item};
    return with_item(b, list, index, inner_gradient(inner, list, index));
}

/* ---- Loops over several items ---- */

/* A loop that visits each of `indices`, the last first, and updates two values. */
typedef struct walk {
    void (*visit)(rn_builder *b, const struct walk *w, rn_term at, rn_term index,
                  const rn_value **state);
    const rn_value *indices, *list, *rows;
    const rn_value *item; /* a sample of the items */
    rn_backward *s;
} walk;

static rn_status has_more(rn_graph *graph, void *context, const rn_value *const *variables,
                          const rn_value **out) {
    (void)context;
    *out = RN_CALL(&graph->builder, less, RN_INT(0), RN_VAL(variables[0]));
    return RN_OK;
}

static rn_status visit_one(rn_graph *graph, void *context, const rn_value *const *variables,
                           const rn_value **out) {
    const walk *w = context;
    rn_builder *b = &graph->builder;
    out[0] = RN_CALL(b, subtract, RN_VAL(variables[0]), RN_INT(1));
    out[1] = variables[1];
    out[2] = variables[2];
    w->visit(b, w, RN_VAL(out[0]), RN_VAL(RN_BINARY(b, gather, w->indices, out[0])), out + 1);
    return RN_OK;
}

/* Gives the first value. `second` is updated in place, and may be NULL. */
static const rn_value *walk_over(rn_builder *b, walk w, const rn_value *first,
                                 const rn_value **second) {
    const rn_value *count = RN_CALL(b, size, RN_VAL(w.indices), RN_TYPE(RN_I64));
    const rn_value *initial[] = {count, first, second ? *second : count}, *out[3] = {NULL};
    rn_loop loop = {
        .initial = initial, .count = 3, .test = has_more, .body = visit_one, .context = &w};
    rn_graph_add_loop(rn_graph_of(b), &loop, out);
    if (second)
        *second = out[2];
    return out[1];
}

static void add_row(rn_builder *b, const walk *w, rn_term at, rn_term index,
                    const rn_value **state) {
    *state = added_to_item(w->s, *state, index, RN_CALL(b, gather, RN_VAL(w->rows), at), w->item);
}

static void add_item(rn_builder *b, const walk *w, rn_term at, rn_term index,
                     const rn_value **state) {
    (void)at;
    const rn_value *dy =
        RN_CALL(b, tensor_list_get_item, RN_VAL(w->list), index, RN_TYPE(w->item->dtype));
    *state = added_to_item(w->s, *state, index, dy, w->item);
}

/* Moves an item from the first list to the second, so that a repeated index has it only once. */
static void take_row(rn_builder *b, const walk *w, rn_term at, rn_term index,
                     const rn_value **state) {
    const rn_value *row = RN_CALL(b, tensor_list_get_item, RN_VAL(state[0]), index,
                                  RN_TYPE(w->item->dtype), RN_VAL(row_shape(b, w->rows)));
    state[0] = without_item(b, state[0], index);
    state[1] = with_item(b, state[1], at, row);
}

/* The second value is where the item's rows end. */
static void cut_rows(rn_builder *b, const walk *w, rn_term at, rn_term index,
                     const rn_value **state) {
    (void)at;
    const rn_value *item =
        RN_CALL(b, tensor_list_get_item, RN_VAL(w->list), index, RN_TYPE(w->item->dtype), RN_NONE);
    const rn_value *end = state[1], *begin = rn_sub(b, end, row_count(b, item));
    state[0] =
        with_item(b, state[0], index,
                  RN_CALL(b, strided_slice, RN_VAL(w->rows), RN_VALS(&begin, 1), RN_VALS(&end, 1)));
    state[1] = begin;
}

static const rn_value *added_lists(rn_backward *s, const rn_value *sum, const rn_value *other,
                                   const rn_value *item) {
    rn_builder *b = s->b;
    const rn_value *indices =
        RN_BINARY(b, tensor_list_written, other, RN_UNARY(b, tensor_list_length, sum));
    walk each = {.visit = add_item, .indices = indices, .list = other, .item = item, .s = s};
    return walk_over(b, each, sum, NULL);
}

const rn_value *rn_sum_list_partials(rn_backward *s, const rn_value *list) {
    const rn_port_state *state = rn_state_of(s, list);
    const rn_value *sum = NULL;
    for (const rn_partial *p = state->partials.first; p; p = p->next)
        if (p->form == RN_PARTIAL_WHOLE)
            sum = sum ? added_lists(s, sum, p->value, state->item) : p->value;
    if (!sum)
        sum = rn_zero_list(s, list);
    for (const rn_partial *p = state->partials.first; p; p = p->next) {
        walk rows = {.visit = add_row, .indices = p->key, .rows = p->value, .s = s};
        if (p->form == RN_PARTIAL_ITEM)
            sum = added_to_item(s, sum, RN_VAL(p->key), p->value, state->item);
        else if (p->form == RN_PARTIAL_ITEMS)
            sum = walk_over(s->b, rows, sum, NULL);
    }
    return sum;
}

/* ---- The rules ---- */

static const rn_value *index_of(rn_builder *b, const rn_call *call) {
    const rn_value *index = rn_call_tensor(call, INDEX);
    return index ? index : rn_integer(b, RN_I64, call->args[INDEX].integer);
}

static rn_partial reverse_reader(rn_backward *s, const rn_grad *g) {
    rn_builder *b = s->b;
    const rn_op_def *op = g->call->op;
    const rn_value *dy = g->dy[0], *list = rn_call_tensor(g->call, LIST);
    if (op == &rn_op_tensor_list_get_item)
        return (rn_partial){.form = RN_PARTIAL_ITEM, .value = dy, .key = index_of(b, g->call)};
    if (op == &rn_op_tensor_list_gather)
        return (rn_partial){.form = RN_PARTIAL_ITEMS, .value = dy, .key = index_of(b, g->call)};
    if (op == &rn_op_tensor_list_stack)
        return (rn_partial){.value = RN_UNARY(b, tensor_list_from_tensor, dy)};
    const rn_value *length = RN_UNARY(b, tensor_list_length, list), *end = row_count(b, dy);
    walk items = {.visit = cut_rows,
                  .indices = RN_UNARY(b, range, length),
                  .list = list,
                  .rows = dy,
                  .item = g->y[0]};
    return (rn_partial){.value = walk_over(b, items, RN_UNARY(b, tensor_list, length), &end)};
}

/* Gives the gradient of what is written, and leaves in *list that of the list before. */
static const rn_value *reverse_writer(rn_builder *b, const rn_call *call, const rn_value *x,
                                      const rn_value **list) {
    const rn_value *after = *list;
    if (call->op == &rn_op_tensor_list_set_item) {
        *list = without_item(b, after, rn_arg_term(call, INDEX));
        return item_like(b, after, rn_arg_term(call, INDEX), x);
    }
    const rn_value *count = row_count(b, x), *rows = after;
    if (call->op == &rn_op_tensor_list_scatter) {
        rows = RN_UNARY(b, tensor_list, count);
        walk each = {.visit = take_row, .indices = index_of(b, call), .rows = x, .item = x};
        *list = walk_over(b, each, after, &rows);
    }
    return RN_CALL(b, tensor_list_gather, RN_VAL(rows), RN_VAL(RN_UNARY(b, range, count)),
                   RN_TYPE(x->dtype), RN_VAL(row_shape(b, x)));
}

rn_status rn_reverse_list_op(rn_backward *s, const rn_node *node, const rn_grad *g) {
    const rn_op_def *op = node->call.op;
    const rn_value *first = rn_call_tensor(&node->call, 0), *list = g->dy[0];
    int param = op == &rn_op_tensor_list_from_tensor ? 0 : ITEM;
    const rn_value *x =
        op->flags & RN_GIVES_LIST ? rn_call_tensor(&node->call, param) : &node->results->value;
    bool is_nested = x && rn_is_handle(x) && rn_requires_grad(s, x);
    bool is_of_one = op == &rn_op_tensor_list_get_item || op == &rn_op_tensor_list_set_item;
    if (!(op->flags & RN_ACTS) || (is_nested && !is_of_one))
        return rn_fail(RN_UNSUPPORTED,
                       "gradients do not pass through a tensor list that is used as a number");
    if (!(op->flags & RN_GIVES_LIST)) {
        rn_add_partial(s, first, reverse_reader(s, g));
        return s->b->status;
    }
    const rn_value *dx = reverse_writer(s->b, g->call, rn_call_tensor(g->call, param), &list);
    if (is_nested)
        dx = inner_gradient((inner_list){.s = s, .like = rn_call_tensor(g->call, ITEM)}, g->dy[0],
                            rn_arg_term(g->call, INDEX));
    if (x && rn_requires_grad(s, x))
        rn_add_partial(s, x, (rn_partial){.value = rn_declared_like(s, dx, x)});
    if (param == ITEM)
        rn_add_partial(s, first, (rn_partial){.value = list});
    return s->b->status;
}
