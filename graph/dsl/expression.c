/* Evaluates lists, operators and types. */
#include "graph/dsl/evaluator.h"

#include "ops/table.h"

/* Where an op would be an error, its name may be that of a dimension, as `size` often is. */
static rn_status require_term(rn_evaluator *ev, const rn_expr *expr, rn_object *object) {
    if (object->op && expr->kind == RN_EXPR_NAME && !rn_find_binding(ev, expr->name))
        RN_TRY(rn_read_dimension(ev, expr, object));
    if (!rn_is_callable(object))
        return RN_OK;
    return rn_refuse_at(
        ev, expr->location, "'%s' is %s, not a value; it needs arguments in parentheses",
        object->def ? object->def->value->name : object->op->name, rn_object_description(object));
}

rn_status rn_evaluate_term(rn_evaluator *ev, const rn_expr *expr, rn_term *out) {
    rn_object object;
    RN_TRY(rn_evaluate(ev, expr, &object));
    RN_TRY(require_term(ev, expr, &object));
    *out = object.term;
    return RN_OK;
}

rn_status rn_make_tensor(rn_evaluator *ev, rn_location location, const rn_term *term,
                         const rn_value **out) {
    if (term->kind != RN_TERM_VALUE && !rn_term_is_list(term) && !rn_term_is_number(term))
        return rn_refuse_at(ev, location, "expected a tensor, found %s", rn_term_description(term));
    rn_builder *b = NULL;
    RN_TRY(rn_evaluator_builder(ev, location, &b));
    if (rn_is_expanding(ev))
        RN_TRY_AT(ev, location, rn_evaluator_count_items(ev, term));
    *out = rn_term_to_value(b, term, RN_NO_DTYPE);
    RN_TRY_AT(ev, location, b->status);
    return RN_OK;
}

/* ---- Lists ---- */

static rn_status evaluate_list(rn_evaluator *ev, const rn_expr *list, rn_object *out) {
    rn_term *items = RN_NEW(&ev->arena, rn_term, list->count);
    if (!items)
        return RN_OUT_OF_MEMORY;
    out->term = RN_ITEMS(items, list->count);
    out->is_tuple = list->kind == RN_EXPR_TUPLE;
    for (const rn_expr *item = list->first; item; item = item->next, items++) {
        RN_TRY(rn_evaluate_term(ev, item, items));
        if (item->kind != RN_EXPR_LIST)
            RN_TRY_AT(ev, item->location, rn_evaluator_count_items(ev, items));
    }
    return RN_OK;
}

/* ---- Operators ---- */

static int depth_of(const rn_term *term) {
    return term->kind != RN_TERM_LIST ? 0 : term->count ? 1 + depth_of(term->items) : 1;
}

/* Constant folding of an operator on two numeric literals. Lists broadcast as arrays do. */
static rn_status fold(rn_evaluator *ev, const rn_operator *operation, const rn_term *a,
                      const rn_term *b, rn_term *out) {
    int a_depth = depth_of(a), b_depth = depth_of(b);
    if (!a_depth && !b_depth)
        return rn_operator_fold(operation, a, b, out);
    /* The operand with fewer levels broadcasts as a list of one item. */
    rn_term left = a_depth < b_depth ? RN_ITEMS(a, 1) : *a;
    rn_term right = b_depth < a_depth ? RN_ITEMS(b, 1) : *b;
    size_t count = left.count == 1 ? right.count : left.count;
    if (right.count != count && right.count != 1)
        return rn_fail(RN_INVALID_ARGUMENT, "'%s' cannot broadcast lists of %zu and of %zu items",
                       operation->symbol, left.count, right.count);
    RN_TRY(rn_evaluator_count_steps(ev, count));
    rn_term *items = RN_NEW(&ev->arena, rn_term, count);
    if (!items)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        RN_TRY(fold(ev, operation, &left.items[i % left.count], &right.items[i % right.count],
                    &items[i]));
    *out = RN_ITEMS(items, count);
    return RN_OK;
}

/* After `two = 2`, the error for `two * x` should not advise casting x. */
static rn_status check_named_numbers(const rn_evaluator *ev, rn_location location,
                                     const rn_term operands[2]) {
    if (ev->dialect)
        return RN_OK; /* an importer's constants all have names */
    if (operands[0].kind != RN_TERM_VALUE || operands[1].kind != RN_TERM_VALUE)
        return RN_OK;
    for (int i = 0; i < 2; i++) {
        const rn_value *own = operands[i].value, *other = operands[1 - i].value;
        const rn_node *node = rn_port_of(own)->node;
        bool is_narrower = own->dtype == RN_I32 || rn_dtype_in(other->dtype, RN_FLOATS);
        if (own->dtype != other->dtype && is_narrower && node->kind == RN_NODE_CONSTANT &&
            node->named_by_user && !own->shape.rank)
            return rn_refuse_at(
                ev, location,
                "'%s' is %s and the other side is %s; dtypes never mix, and a number "
                "with a name keeps its own, so cast it to %s",
                own->name, rn_dtype_name(own->dtype), rn_dtype_name(other->dtype),
                rn_dtype_name(other->dtype));
    }
    return RN_OK;
}

/* Applies an operator. For a prefix operator, `count` is 1 and both entries hold its operand. */
static rn_status operate(rn_evaluator *ev, const rn_expr *step, const rn_term operands[2],
                         size_t count, rn_term *out) {
    const rn_operator *operation = step->operation;
    rn_term both = RN_ITEMS(operands, 2);
    if (operation->op != &rn_op_matmul && rn_term_is_numeric(&both)) {
        RN_TRY_AT(ev, step->location, fold(ev, operation, &operands[0], &operands[1], out));
        return RN_OK;
    }
    RN_TRY(check_named_numbers(ev, step->location, operands));
    const rn_value *value = rn_term_first_value(&both);
    bool on_bools = operation->op_on_bools && value && value->dtype == RN_BOOL;
    rn_object result;
    RN_TRY(rn_apply_at(ev, step->location, on_bools ? operation->op_on_bools : operation->op,
                       operands, count, &result));
    *out = result.term;
    return RN_OK;
}

static rn_status evaluate_prefix(rn_evaluator *ev, const rn_expr *step, rn_term *out) {
    rn_term operands[2];
    RN_TRY(rn_evaluate_term(ev, step->first, &operands[0]));
    operands[1] = operands[0];
    return operate(ev, step, operands, 1, out);
}

/* Whether the object is a string, a dtype or none, which only == and != take. */
static bool is_word(const rn_object *object) {
    rn_term_kind kind = object->term.kind;
    return !rn_is_callable(object) &&
           (kind == RN_TERM_STRING || kind == RN_TERM_DTYPE || kind == RN_TERM_NONE);
}

/* Folds == and != on such words. Anything may be compared with none, to see if it was given. */
static bool compare_words(const rn_operator *operation, rn_object *left, const rn_object *right) {
    if (operation->op != &rn_op_equal && operation->op != &rn_op_not_equal)
        return false;
    const rn_term *a = &left->term, *b = &right->term;
    bool has_none =
        (is_word(left) && a->kind == RN_TERM_NONE) || (is_word(right) && b->kind == RN_TERM_NONE);
    bool are_alike = is_word(left) && is_word(right) && a->kind == b->kind;
    if (!has_none && !are_alike)
        return false;
    bool is_same =
        are_alike && (has_none || (a->kind == RN_TERM_STRING ? !strcmp(a->string, b->string)
                                                             : a->number.i == b->number.i));
    *left = (rn_object){.term = RN_FLAG(is_same == (operation->op == &rn_op_equal))};
    return true;
}

static rn_status evaluate_chain(rn_evaluator *ev, const rn_expr *chain, rn_object *out) {
    RN_TRY(rn_evaluate(ev, chain->first, out));
    for (const rn_expr *step = chain->first->next; step; step = step->next) {
        rn_object right;
        RN_TRY(rn_evaluate(ev, step->first, &right));
        if (compare_words(step->operation, out, &right))
            continue;
        RN_TRY(require_term(ev, chain->first, out));
        RN_TRY(require_term(ev, step->first, &right));
        rn_term operands[2] = {out->term, right.term};
        *out = (rn_object){0};
        RN_TRY(operate(ev, step, operands, 2, &out->term));
    }
    return RN_OK;
}

static rn_status dispatch(rn_evaluator *ev, const rn_expr *expr, rn_object *out) {
    switch (expr->kind) {
    case RN_EXPR_LITERAL:
        out->term = expr->literal;
        if (out->term.kind == RN_TERM_STRING && ev->frame->file)
            out->term.count = ev->frame->file->number;
        return RN_OK;
    case RN_EXPR_FORMAT:
        return rn_evaluate_format(ev, expr, &out->term);
    case RN_EXPR_NAME:
        return rn_look_up(ev, expr, out);
    case RN_EXPR_LIST:
    case RN_EXPR_TUPLE:
        return evaluate_list(ev, expr, out);
    case RN_EXPR_CHAIN:
        return evaluate_chain(ev, expr, out);
    case RN_EXPR_STEP:
        return evaluate_prefix(ev, expr, &out->term);
    case RN_EXPR_CALL:
        return rn_evaluate_call(ev, expr, NULL, out);
    case RN_EXPR_INDEX:
        return rn_evaluate_index(ev, expr, out);
    default:
        return rn_refuse_at(ev, expr->location, "expected a value");
    }
}

rn_status rn_evaluate(rn_evaluator *ev, const rn_expr *expr, rn_object *out) {
    *out = (rn_object){0};
    RN_TRY_AT(ev, expr->location, rn_evaluator_nest(ev));
    RN_TRY(dispatch(ev, expr, out));
    ev->nesting--;
    return RN_OK;
}

/* ---- Types ---- */

/* Succeeds if the term is one integer that is known at load. */
static bool read_size(rn_graph *graph, const rn_term *term, int64_t *out) {
    *out = term->number.i;
    if (term->kind != RN_TERM_VALUE)
        return term->kind == RN_TERM_INT;
    const rn_value *value = term->value;
    if (!value->data || value->symbols || value->shape.rank ||
        !rn_dtype_in(value->dtype, RN_SIGNED))
        return false;
    *out = rn_scalar_load(value->dtype, value->data, 0).i;
    rn_graph_assume_contents(graph, value, "sized an input");
    return true;
}

static rn_status evaluate_dimension(rn_evaluator *ev, const rn_expr *expr, int64_t *out) {
    if (expr->kind == RN_EXPR_ELLIPSIS)
        return rn_refuse_at(ev, expr->location, "'...' stands alone, for any rank, as in f32[...]");
    if (expr->kind == RN_EXPR_NAME) {
        const rn_object *bound = rn_find_binding(ev, expr->name);
        if (!bound || !read_size(ev->graph, &bound->term, out))
            return rn_graph_named_dim(ev->graph, expr->name, out);
    }
    rn_term term;
    RN_TRY(rn_evaluate_term(ev, expr, &term));
    if (term.kind == RN_TERM_NONE)
        term = RN_INT(RN_UNKNOWN);
    if (read_size(ev->graph, &term, out) && *out >= RN_UNKNOWN)
        return RN_OK;
    return rn_refuse_at(ev, expr->location, "a dimension is a size, a name, or ? for any size");
}

static rn_status refuse_dtype(const rn_evaluator *ev, const rn_expr *type) {
    rn_guess guess = {.typo = type->name};
    rn_label all = {""};
    for (rn_dtype dtype = RN_F16; rn_dtype_name(dtype); dtype++) {
        rn_guess_offer(&guess, rn_dtype_name(dtype));
        rn_label_append(&all, " %s", rn_dtype_name(dtype));
    }
    return rn_refuse_at(ev, type->location, "unknown dtype '%s' (there are:%s)%s", type->name,
                        all.text, rn_guess_hint(&guess).text);
}

rn_status rn_evaluate_type(rn_evaluator *ev, const rn_expr *expr, rn_type *out) {
    const rn_object *bound = rn_find_binding(ev, expr->name);
    *out = (rn_type){.dtype = bound && bound->term.kind == RN_TERM_DTYPE
                                  ? (rn_dtype)bound->term.number.i
                                  : rn_dtype_from_name(expr->name, strlen(expr->name))};
    if (!out->dtype)
        return refuse_dtype(ev, expr);
    if (expr->count > RN_MAX_RANK)
        return rn_fail_at(ev, expr->location, RN_LIMIT_EXCEEDED, "rank %zu passes the limit of %d",
                          expr->count, RN_MAX_RANK);
    if (expr->count == 1 && expr->first->kind == RN_EXPR_ELLIPSIS) {
        out->shape.rank = RN_UNKNOWN;
        return RN_OK;
    }
    for (const rn_expr *dim = expr->first; dim; dim = dim->next)
        RN_TRY(evaluate_dimension(ev, dim, &out->shape.dims[out->shape.rank++]));
    return RN_OK;
}
