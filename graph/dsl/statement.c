/* Executes statements, and gives the values that they bind their names in the graph. */
#include "graph/dsl/evaluator.h"

#include "ops/table.h"

/* One execution of one statement. */
typedef struct execution {
    const rn_statement *statement;
    size_t number;     /* counts executions from 1 */
    size_t first_port; /* the first that it can have added */
} execution;

/* ---- Naming ---- */

/* The name "_" discards what it is bound to, and may be used again. */
static bool is_dropped(const rn_expr *name) {
    return !name->is_quoted && !strcmp(name->name, "_");
}

rn_status rn_promise_quoted_names(rn_graph *graph, const rn_statement *statement) {
    for (; statement; statement = statement->next) {
        if (statement->kind == RN_STATEMENT_WITH)
            RN_TRY(rn_promise_quoted_names(graph, statement->body));
        const rn_expr *name = statement->names ? statement->names->first : NULL;
        for (; name; name = name->next)
            if (name->is_quoted)
                RN_TRY(rn_graph_promise_name(graph, name->name));
    }
    return RN_OK;
}

/* The name that a binding has in the graph. Generated scopes are not reserved, so inside a def it
 * may need a suffix. */
static rn_status qualify(rn_evaluator *ev, const rn_expr *name, const char **out) {
    *out = name->name;
    if (!ev->frame->scope)
        return RN_OK;
    RN_TRY_AT(ev, name->location, rn_evaluator_join(ev, ev->frame->scope, name->name, out));
    return rn_graph_unused_name(ev->graph, &ev->arena, *out, out);
}

static bool has_named(const rn_evaluator *ev, const execution *e, const rn_value *value) {
    return ev->graph->ports.items[rn_port_of(value)->id].named_by == e->number;
}

/* A value that this statement made takes the name, unless the statement has already named it. Any
 * other value gets an identity node to carry the name, so that feeding one name does not feed the
 * other. */
static rn_status name_tensor(rn_evaluator *ev, const execution *e, rn_location location,
                             const char *name, rn_term *term) {
    const rn_value *value = NULL;
    RN_TRY(rn_make_tensor(ev, location, term, &value));
    if (rn_port_of(value)->id < e->first_port || has_named(ev, e, value)) {
        value = RN_CALL(&ev->graph->builder, identity, RN_VAL(value));
        RN_TRY_AT(ev, location, ev->graph->builder.status);
    }
    *term = RN_VAL(value);
    ev->graph->ports.items[rn_port_of(value)->id].named_by = e->number;
    RN_TRY_AT(ev, location, rn_graph_name(ev->graph, value, name));
    return RN_OK;
}

static bool is_tensor(const rn_term *term) {
    return term->kind == RN_TERM_VALUE || rn_term_is_numeric(term);
}

/* Several results are fetched as name, name:1 and so on. */
static rn_status name_results(rn_evaluator *ev, const execution *e, rn_location location,
                              const char *name, rn_term *list) {
    rn_term *items = RN_NEW(&ev->arena, rn_term, list->count);
    if (!items)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < list->count; i++) {
        const char *item_name = rn_result_name(&ev->arena, name, i);
        if (!item_name)
            return RN_OUT_OF_MEMORY;
        items[i] = rn_term_item(list, i);
        if (is_tensor(&items[i]))
            RN_TRY(name_tensor(ev, e, location, item_name, &items[i]));
    }
    *list = RN_ITEMS(items, list->count);
    return RN_OK;
}

static rn_status define(rn_evaluator *ev, const execution *e, const rn_expr *name,
                        rn_object object) {
    if (is_dropped(name))
        return RN_OK;
    if (ev->dialect)
        return rn_bind(ev, name, &object);
    RN_TRY(rn_check_unbound(ev, name));
    const char *qualified = NULL;
    RN_TRY(qualify(ev, name, &qualified));
    if (is_tensor(&object.term)) {
        object.is_tuple = false;
        RN_TRY(name_tensor(ev, e, name->location, qualified, &object.term));
    } else if (object.is_tuple) {
        RN_TRY(name_results(ev, e, name->location, qualified, &object.term));
    } else {
        RN_TRY_AT(ev, name->location,
                  rn_graph_reserve_name(ev->graph, qualified, rn_object_description(&object)));
    }
    return rn_bind(ev, name, &object);
}

/* Evaluates a right-hand side. The first name on the left is the prefix of the names that it
 * makes. */
static rn_status evaluate_right_side(rn_evaluator *ev, const rn_statement *statement,
                                     rn_object *out) {
    const rn_expr *name = statement->names->first, *value = statement->value;
    while (name && is_dropped(name))
        name = name->next;
    if (!name || ev->dialect)
        return rn_evaluate(ev, value, out);
    RN_TRY(rn_check_unbound(ev, name));
    RN_TRY(qualify(ev, name, &ev->graph->prefix));
    if (value->kind != RN_EXPR_CALL)
        return rn_evaluate(ev, value, out);
    return rn_evaluate_call(ev, value, ev->graph->prefix, out);
}

/* ---- The statements ---- */

static rn_status execute_input(rn_evaluator *ev, const execution *e) {
    rn_type type;
    RN_TRY(rn_evaluate_type(ev, e->statement->value, &type));
    for (const rn_expr *name = e->statement->names->first; name; name = name->next) {
        rn_builder *b = NULL;
        RN_TRY(rn_evaluator_builder(ev, name->location, &b));
        const rn_value *input = rn_graph_add_input(ev->graph, &type);
        RN_TRY_AT(ev, e->statement->value->location, b->status);
        RN_TRY(define(ev, e, name, (rn_object){.term = RN_VAL(input)}));
    }
    return RN_OK;
}

static rn_status execute_var(rn_evaluator *ev, const execution *e) {
    const rn_expr *name = e->statement->names->first;
    rn_object object;
    RN_TRY(evaluate_right_side(ev, e->statement, &object));
    if (object.def || object.op)
        return rn_refuse_at(ev, e->statement->value->location, "expected a tensor, found %s",
                            rn_object_description(&object));
    const rn_value *value = NULL;
    RN_TRY(rn_make_tensor(ev, name->location, &object.term, &value));
    value = rn_graph_add_variable(ev->graph, value);
    RN_TRY_AT(ev, e->statement->value->location, ev->graph->builder.status);
    return define(ev, e, name, (rn_object){.term = RN_VAL(value)});
}

static rn_status execute_bind(rn_evaluator *ev, const execution *e) {
    rn_object object;
    RN_TRY(evaluate_right_side(ev, e->statement, &object));
    return define(ev, e, e->statement->names->first, object);
}

/* A tensor unpacks along its first axis, as in `rows, columns = shape(x)`. */
static rn_status unstack(rn_evaluator *ev, const rn_statement *statement, rn_object *object) {
    const rn_value *value = object->term.value;
    int64_t count = (int64_t)statement->names->count;
    const rn_shape *shape = &value->shape;
    if (shape->rank == 0 || (shape->rank > 0 && shape->dims[0] != count))
        return rn_refuse_at(ev, statement->value->location,
                            "this is one tensor, %s, not %lld values",
                            rn_type_label(value->dtype, shape, ev->graph->builder.dim_names).text,
                            (long long)count);
    return rn_apply_at(ev, statement->value->location, &rn_op_unstack,
                       RN_TERMS(RN_VAL(value), RN_INT(count)), object);
}

static rn_status execute_unpack(rn_evaluator *ev, const execution *e) {
    const rn_statement *statement = e->statement;
    rn_object object;
    RN_TRY(evaluate_right_side(ev, statement, &object));
    if (object.term.kind == RN_TERM_VALUE)
        RN_TRY(unstack(ev, statement, &object));
    if (!rn_term_is_list(&object.term))
        return rn_refuse_at(ev, statement->value->location, "cannot unpack %s",
                            rn_object_description(&object));
    if (object.term.count != statement->names->count)
        return rn_refuse_at(ev, statement->location,
                            "the left side takes %zu, but the right gives %zu",
                            statement->names->count, object.term.count);
    size_t index = 0;
    for (const rn_expr *name = statement->names->first; name; name = name->next) {
        rn_term item = rn_term_item(&object.term, index++);
        RN_TRY(define(ev, e, name,
                      (rn_object){.term = item, .is_tuple = item.kind == RN_TERM_VALUES}));
    }
    return RN_OK;
}

static rn_status enter_scope(rn_evaluator *ev, const rn_expr *call) {
    bool is_call = call->kind == RN_EXPR_CALL && call->count == 1;
    bool is_device = is_call && strcmp(call->name, "device") == 0;
    if (!is_device && !(is_call && strcmp(call->name, "colocate_with") == 0))
        return rn_refuse_at(ev, call->location, "expected device(\"GPU:0\") or colocate_with(x)");
    rn_location location = call->first->location;
    rn_term term;
    RN_TRY(rn_evaluate_term(ev, call->first, &term));
    if (is_device && (term.kind == RN_TERM_STRING || term.kind == RN_TERM_NONE))
        RN_TRY_AT(ev, location,
                  rn_graph_enter_device(ev->graph, term.kind == RN_TERM_NONE ? NULL : term.string));
    else if (!is_device && term.kind == RN_TERM_VALUE)
        RN_TRY_AT(ev, location, rn_graph_enter_colocation(ev->graph, term.value));
    else
        return rn_refuse_at(ev, location, "expected %s, found %s",
                            is_device ? "a string such as \"GPU:0\", or none" : "a tensor",
                            rn_term_description(&term));
    return RN_OK;
}

static rn_status execute_with(rn_evaluator *ev, const execution *e) {
    RN_TRY(enter_scope(ev, e->statement->value));
    RN_TRY(rn_evaluate_statements(ev, e->statement->body));
    return rn_graph_leave_scope(ev->graph);
}

static rn_status execute_def(rn_evaluator *ev, const execution *e) {
    return define(ev, e, e->statement->value,
                  (rn_object){.def = e->statement, .closure = ev->frame});
}

/* A def that was returned would outlive the frame that it was written in. */
static rn_status execute_return(rn_evaluator *ev, const execution *e) {
    rn_object *result = &ev->frame->result;
    RN_TRY(rn_evaluate(ev, e->statement->value, result));
    if (!result->def)
        return RN_OK;
    return rn_refuse_at(ev, e->statement->value->location, "a def cannot be returned");
}

static rn_status add_outputs(rn_graph *graph, const rn_term *term) {
    if (term->kind == RN_TERM_VALUE)
        return rn_graph_add_output(graph, term->value);
    if (term->kind == RN_TERM_STRING) {
        const rn_port *port = NULL;
        RN_TRY(rn_names_find(&graph->names, term->string, &port));
        return rn_graph_add_output(graph, &port->value);
    }
    if (!rn_term_is_list(term))
        return rn_fail(RN_INVALID_ARGUMENT, "an output is a tensor, not %s",
                       rn_term_description(term));
    for (size_t i = 0; i < term->count; i++) {
        rn_term item = rn_term_item(term, i);
        RN_TRY(add_outputs(graph, &item));
    }
    return RN_OK;
}

static rn_status execute_output(rn_evaluator *ev, const execution *e) {
    const rn_expr *value = e->statement->value;
    for (const rn_expr *item = value->kind == RN_EXPR_TUPLE ? value->first : value; item;
         item = item->next) {
        rn_term term;
        RN_TRY(rn_evaluate_term(ev, item, &term));
        RN_TRY_AT(ev, item->location, add_outputs(ev->graph, &term));
    }
    return RN_OK;
}

rn_status rn_evaluate_statements(rn_evaluator *ev, const rn_statement *statements) {
    static rn_status (*const executors[])(rn_evaluator *, const execution *) = {
        [RN_STATEMENT_INPUT] = execute_input,   [RN_STATEMENT_VAR] = execute_var,
        [RN_STATEMENT_BIND] = execute_bind,     [RN_STATEMENT_UNPACK] = execute_unpack,
        [RN_STATEMENT_WITH] = execute_with,     [RN_STATEMENT_DEF] = execute_def,
        [RN_STATEMENT_RETURN] = execute_return, [RN_STATEMENT_OUTPUT] = execute_output};
    for (const rn_statement *statement = statements; statement; statement = statement->next) {
        RN_TRY_AT(ev, statement->location, rn_evaluator_nest(ev));
        execution e = {statement, ++ev->executions, ev->graph->ports.count};
        RN_TRY(executors[statement->kind](ev, &e));
        ev->graph->prefix = ev->frame->scope;
        ev->nesting--;
        if (!ev->frame->def)
            RN_TRY_AT(ev, statement->location, rn_graph_commit(ev->graph));
    }
    return RN_OK;
}
