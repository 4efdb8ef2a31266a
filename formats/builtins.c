/* The builtins of every importer's formulas: choices, loops and questions that are settled at load.
 *
 * The prelude is expanded at load like any other source, so it needs these where the graph's shape
 * depends on an attribute, a rank or a dtype. */
#include "formats/counted_loop.h"
#include "formats/eval_scope.h"
#include "ops/formula.h"

/* Gives the name that an error uses for an argument: its own if it is a name, or else the
 * builtin's. */
static const char *name_of(const rn_builtin_call *c, const rn_expr *argument) {
    return argument->kind == RN_EXPR_NAME ? argument->name : c->written->name;
}

static rn_term evaluate_if_any(const rn_builtin_call *c, const rn_expr *expr) {
    return expr ? rn_eval_expr(c->scope, expr) : RN_NONE;
}

/* ---- Choices, which evaluate only the side that they take ---- */

/* when(condition, if_true, if_false=none) */
static rn_term when(const rn_builtin_call *c) {
    const rn_expr *condition = c->written->first, *if_true = condition->next;
    bool holds = rn_eval_int(c->scope, rn_eval_expr(c->scope, condition), name_of(c, condition));
    return evaluate_if_any(c, holds ? if_true : if_true->next);
}

/* default(x, otherwise) is x, unless that is `none`. */
static rn_term or_default(const rn_builtin_call *c) {
    rn_term x = rn_eval_expr(c->scope, c->written->first);
    return x.kind == RN_TERM_NONE ? rn_eval_expr(c->scope, c->written->first->next) : x;
}

/* match(word, 'sum', a, 'min|max', b) is the value after the first string that lists the word. A
 * last value with no string before it is for any other word, which is otherwise refused. */
static rn_term match(const rn_builtin_call *c) {
    const rn_expr *subject = c->written->first, *words = subject->next;
    rn_term word = rn_eval_expr(c->scope, subject);
    for (; words && words->next; words = words->next->next)
        if (word.kind == RN_TERM_STRING && rn_choice_index(words->literal.string, word.string) >= 0)
            return rn_eval_expr(c->scope, words->next);
    if (words)
        return rn_eval_expr(c->scope, words);
    rn_label all = {""};
    for (words = subject->next; words; words = words->next->next)
        rn_label_append(&all, "%s%s", *all.text ? "|" : "", words->literal.string);
    rn_eval_choice(c->scope, word, name_of(c, subject), all.text);
    return RN_NONE;
}

/* ---- Errors ---- */

/* required(x) is x, for a parameter that only some forms of an op need. */
static rn_term required(const rn_builtin_call *c) {
    if (c->args[0].term.kind == RN_TERM_NONE)
        rn_eval_refuse(c->scope, "'%s' is missing", name_of(c, c->written->first));
    return c->args[0].term;
}

/* refuse(message) is for a node that is wrong, and lack(what) for one that runnel cannot run. */
static rn_term fail(const rn_builtin_call *c) {
    rn_status status = (rn_status)c->variant;
    c->b->status = rn_fail(status, status == RN_UNSUPPORTED ? "runnel lacks %s" : "%s",
                           c->args[0].term.string);
    return RN_NONE;
}

/* ---- Questions ---- */

static const rn_value *tensor_at(const rn_builtin_call *c, int index) {
    return c->args[index].term.kind == RN_TERM_VALUE ? c->args[index].term.value : NULL;
}

/* given(x) is whether x is not `none`. */
static rn_term given(const rn_builtin_call *c) {
    return RN_FLAG(c->args[0].term.kind != RN_TERM_NONE);
}

/* is_float(x) and the like are whether x is a tensor of such a dtype. */
static rn_term has_dtype(const rn_builtin_call *c) {
    const rn_value *x = tensor_at(c, 0);
    return RN_FLAG(x && rn_dtype_in(x->dtype, (unsigned)c->variant));
}

static rn_term same_dtype(const rn_builtin_call *c) {
    const rn_value *x = tensor_at(c, 0), *y = tensor_at(c, 1);
    return RN_FLAG(x && y && x->dtype == y->dtype);
}

static rn_term dtype_of(const rn_builtin_call *c) {
    const rn_value *x = rn_eval_tensor(c->scope, c->args[0].term);
    return x ? RN_TYPE(x->dtype) : RN_NONE;
}

/* known_rank(x) and known_count(x) are -1 where they are not known at load. */
static rn_term known_rank(const rn_builtin_call *c) {
    return RN_INT(rn_term_rank(c->args[0].term));
}

static rn_term known_count(const rn_builtin_call *c) {
    return RN_INT(rn_term_count(c->args[0].term));
}

/* known_size(x, axis) is -1 if it is unknown, and another negative number for each named size. */
static rn_term known_size(const rn_builtin_call *c) {
    int64_t rank = rn_term_rank(c->args[0].term), axis = c->args[1].term.number.i;
    if (axis < -rank || axis >= rank)
        return RN_INT(RN_UNKNOWN);
    return RN_INT(c->args[0].term.value->shape.dims[axis < 0 ? axis + rank : axis]);
}

/* ---- Conversions, which add no node where there is nothing to convert ---- */

/* as(x, like) is x in the dtype that `like` is or has. If either is `none`, it is x. */
static rn_term as(const rn_builtin_call *c) {
    rn_term x = c->args[0].term, like = c->args[1].term;
    if (x.kind == RN_TERM_NONE || (like.kind != RN_TERM_VALUE && like.kind != RN_TERM_DTYPE))
        return x;
    rn_dtype dtype = like.kind == RN_TERM_VALUE ? like.value->dtype : (rn_dtype)like.number.i;
    return RN_VAL(rn_cast(c->b, rn_eval_tensor(c->scope, x), dtype));
}

/* widen(x) is f32 where x is f16 or bf16. */
static rn_term widen(const rn_builtin_call *c) {
    return tensor_at(c, 0) ? RN_VAL(rn_widen(c->b, tensor_at(c, 0))) : c->args[0].term;
}

/* scalar(x) reshapes a tensor of one element to a scalar, and is `none` for an empty tensor. */
static rn_term scalar(const rn_builtin_call *c) {
    rn_term x = c->args[0].term;
    if (x.kind != RN_TERM_VALUE || x.value->shape.rank == 0)
        return x;
    return rn_term_count(x) ? RN_VAL(RN_CALL(c->b, reshape, x, RN_ITEMS(&x, 0))) : RN_NONE;
}

/* quotient(x, y) divides as C does, so that integers round toward zero. */
static rn_term quotient(const rn_builtin_call *c) {
    const rn_value *y = tensor_at(c, 1);
    const rn_op_def *op =
        y && rn_dtype_in(y->dtype, RN_FLOATS) ? &rn_op_divide : &rn_op_truncatediv;
    return RN_VAL(rn_apply_first(c->b, op, RN_TERMS(c->args[0].term, c->args[1].term)));
}

rn_term rn_eval_column(rn_eval_scope *scope, rn_term vector, int rank) {
    static const int64_t column[RN_MAX_RANK] = {-1, 1, 1, 1, 1, 1, 1, 1};
    return RN_VAL(RN_CALL(scope->b, reshape, vector, RN_INTS(column, rank)));
}

rn_term rn_eval_along_channels(rn_eval_scope *scope, rn_term vector, rn_term x) {
    int rank = rn_term_rank(x);
    if (rank == RN_UNKNOWN)
        return rn_eval_def(scope, "along_channels_of_any_rank", RN_TERMS(vector, x));
    return rank <= 2 ? vector : rn_eval_column(scope, vector, rank - 1);
}

/* along_channels(vector, x) */
static rn_term along_channels(const rn_builtin_call *c) {
    return rn_eval_along_channels(c->scope, c->args[0].term, c->args[1].term);
}

/* ---- Lists, and loops that are unrolled at load ----
 *
 * `items` is a list, or a number n that stands for 0, 1, ... n - 1. */

static size_t count_items(const rn_builtin_call *c, const rn_term *items) {
    if (rn_term_is_list(items))
        return items->count;
    int64_t count = rn_eval_int(c->scope, *items, c->written->name);
    return (size_t)RN_MAX(count, 0);
}

static rn_term item_at(const rn_term *items, size_t index) {
    return rn_term_is_list(items) ? rn_term_item(items, index) : RN_INT((int64_t)index);
}

/* fold(f, start, items) is f(... f(f(start, items[0]), items[1]) ...). */
static rn_term fold(const rn_builtin_call *c) {
    const rn_term *items = &c->args[2].term;
    rn_term state = c->args[1].term;
    for (size_t i = 0, count = count_items(c, items); i < count && !c->b->status; i++)
        state = rn_eval_apply(c->scope, &c->args[0], RN_TERMS(state, item_at(items, i)));
    return state;
}

/* map(f, items) is [f(items[0]), f(items[1]), ...]. */
static rn_term map(const rn_builtin_call *c) {
    const rn_term *items = &c->args[1].term;
    size_t count = count_items(c, items);
    rn_term *results = rn_eval_new_terms(c->scope, count);
    for (size_t i = 0; results && i < count; i++)
        results[i] = rn_eval_apply(c->scope, &c->args[0], RN_TERMS(item_at(items, i)));
    return RN_ITEMS(results, count);
}

/* join(first, second) is one list with the items of both. */
static rn_term join(const rn_builtin_call *c) {
    const rn_term *first = &c->args[0].term, *second = &c->args[1].term;
    size_t split = count_items(c, first), count = split + count_items(c, second);
    rn_term *items = rn_eval_new_terms(c->scope, count);
    for (size_t i = 0; items && i < count; i++)
        items[i] = i < split ? item_at(first, i) : item_at(second, i - split);
    return RN_ITEMS(items, count);
}

/* ---- A loop in the graph ---- */

static rn_values call_step(const void *context, const rn_value *t, rn_values state) {
    const rn_builtin_call *c = context;
    rn_term results = rn_eval_apply(c->scope, &c->args[0],
                                    RN_TERMS(RN_VAL(t), RN_VALS(state.items, state.count)));
    return rn_eval_tensors(c->scope, results);
}

/* repeat(step, count, state, row_count=0) is an rn_counted_loop whose step is step(t, state). */
static rn_term repeat(const rn_builtin_call *c) {
    rn_counted_loop loop = {.count = rn_eval_tensor(c->scope, c->args[1].term),
                            .row_count = (int)c->args[3].term.number.i,
                            .step = call_step,
                            .context = c};
    loop.state = rn_eval_tensors(c->scope, c->args[2].term);
    rn_values results = rn_counted_loop_build(c->scope->evaluator.graph, &loop);
    return RN_VALS(results.items, results.count);
}

const rn_builtin rn_common_builtins[] = {
    {.name = "when", .run = when, .is_lazy = true},
    {.name = "default", .run = or_default, .is_lazy = true},
    {.name = "match", .run = match, .is_lazy = true},
    {.name = "given", .run = given},
    {.name = "as", .run = as},
    {.name = "required", .run = required},
    {.name = "refuse", .run = fail, .variant = RN_INVALID_ARGUMENT},
    {.name = "lack", .run = fail, .variant = RN_UNSUPPORTED},
    {.name = "is_float", .run = has_dtype, .variant = RN_FLOATS},
    {.name = "is_integer", .run = has_dtype, .variant = RN_INTEGERS},
    {.name = "is_signed", .run = has_dtype, .variant = RN_SIGNED},
    {.name = "is_bool", .run = has_dtype, .variant = RN_BOOLS},
    {.name = "same_dtype", .run = same_dtype},
    {.name = "dtype_of", .run = dtype_of},
    {.name = "known_rank", .run = known_rank},
    {.name = "known_count", .run = known_count},
    {.name = "known_size", .run = known_size},
    {.name = "widen", .run = widen},
    {.name = "scalar", .run = scalar},
    {.name = "quotient", .run = quotient},
    {.name = "along_channels", .run = along_channels},
    {.name = "fold", .run = fold},
    {.name = "map", .run = map},
    {.name = "join", .run = join},
    {.name = "repeat", .run = repeat},
    {.name = ""}};
