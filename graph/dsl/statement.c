/* Executes statements. */
#include "graph/dsl/evaluator.h"

#include "graph/initializer.h"
#include "ops/table.h"

/* Evaluates a right-hand side. The first name on the left is the prefix of the names that it
 * makes. */
static rn_status evaluate_right_side(rn_evaluator *ev, const rn_statement *statement,
                                     rn_object *out) {
    const rn_expr *name = statement->names->first, *value = statement->value;
    while (name && rn_is_dropped(name))
        name = name->next;
    if (!name || ev->dialect)
        return rn_evaluate(ev, value, out);
    RN_TRY(rn_check_unbound(ev, name));
    RN_TRY(rn_qualify(ev, name, &ev->graph->prefix));
    if (value->kind != RN_EXPR_CALL)
        return rn_evaluate(ev, value, out);
    return rn_evaluate_call(ev, value, ev->graph->prefix, out);
}

/* ---- The statements ---- */

static rn_status execute_input(rn_evaluator *ev, const rn_execution *e) {
    rn_type type;
    RN_TRY(rn_evaluate_type(ev, e->statement->value, &type));
    for (const rn_expr *name = e->statement->names->first; name; name = name->next) {
        rn_builder *b = NULL;
        RN_TRY(rn_evaluator_builder(ev, name->location, &b));
        const rn_value *input = rn_graph_add_input(ev->graph, &type);
        RN_TRY_AT(ev, e->statement->value->location, b->status);
        RN_TRY(rn_define(ev, e, name, (rn_object){.term = RN_VAL(input)}));
    }
    return RN_OK;
}

static rn_status execute_var(rn_evaluator *ev, const rn_execution *e) {
    const rn_expr *name = e->statement->names->first;
    rn_object object;
    RN_TRY(evaluate_right_side(ev, e->statement, &object));
    if (object.def || object.op)
        return rn_refuse_at(ev, e->statement->value->location, "expected a tensor, found %s",
                            rn_object_description(&object));
    const rn_value *value = NULL;
    RN_TRY(rn_make_tensor(ev, name->location, &object.term, &value));
    value = rn_graph_add_variable(ev->graph, rn_graph_detach_sizes(ev->graph, value));
    RN_TRY_AT(ev, e->statement->value->location, ev->graph->builder.status);
    return rn_define(ev, e, name, (rn_object){.term = RN_VAL(value)});
}

static rn_status execute_const(rn_evaluator *ev, const rn_execution *e) {
    rn_object object;
    RN_TRY(rn_evaluate_const(ev, e->statement, &object));
    return rn_define(ev, e, e->statement->names->first, object);
}

static rn_status execute_bind(rn_evaluator *ev, const rn_execution *e) {
    rn_object object;
    RN_TRY(evaluate_right_side(ev, e->statement, &object));
    return rn_define(ev, e, e->statement->names->first, object);
}

/* A tensor unpacks along its first axis, as in `rows, columns = shape(x)`. */
static rn_status unstack(rn_evaluator *ev, rn_location location, int64_t count, rn_object *object) {
    const rn_value *value = object->term.value;
    const rn_shape *shape = &value->shape;
    if (shape->rank == 0 || (shape->rank > 0 && shape->dims[0] != count))
        return rn_refuse_at(ev, location, "this is one tensor, %s, not %lld values",
                            rn_type_label(value->dtype, shape, ev->graph->builder.dim_names).text,
                            (long long)count);
    return rn_apply_at(ev, location, &rn_op_unstack, RN_TERMS(RN_VAL(value), RN_INT(count)),
                       object);
}

rn_status rn_prepare_unpacking(rn_evaluator *ev, const rn_expr *names, rn_location location,
                               rn_object *object) {
    if (object->term.kind == RN_TERM_VALUE)
        RN_TRY(unstack(ev, location, (int64_t)names->count, object));
    if (!rn_term_is_list(&object->term))
        return rn_refuse_at(ev, location, "cannot unpack %s", rn_object_description(object));
    if (object->term.count == names->count)
        return RN_OK;
    return rn_refuse_at(ev, names->location, "the left side takes %zu, but the right gives %zu",
                        names->count, object->term.count);
}

static rn_status execute_unpack(rn_evaluator *ev, const rn_execution *e) {
    const rn_statement *statement = e->statement;
    rn_object object;
    RN_TRY(evaluate_right_side(ev, statement, &object));
    RN_TRY(rn_prepare_unpacking(ev, statement->names, statement->value->location, &object));
    size_t index = 0;
    for (const rn_expr *name = statement->names->first; name; name = name->next) {
        rn_term item = rn_term_item(&object.term, index++);
        RN_TRY(rn_define(ev, e, name,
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

static rn_status execute_with(rn_evaluator *ev, const rn_execution *e) {
    RN_TRY(enter_scope(ev, e->statement->value));
    RN_TRY(rn_evaluate_statements(ev, e->statement->body));
    return rn_graph_leave_scope(ev->graph);
}

static rn_status execute_def(rn_evaluator *ev, const rn_execution *e) {
    return rn_define(ev, e, e->statement->value,
                     (rn_object){.def = e->statement, .closure = ev->frame});
}

/* A def that was returned would outlive the frame that it was written in. */
static rn_status execute_return(rn_evaluator *ev, const rn_execution *e) {
    rn_object *result = &ev->frame->result;
    RN_TRY(rn_evaluate(ev, e->statement->value, result));
    ev->frame->has_returned = true;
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

static rn_status execute_output(rn_evaluator *ev, const rn_execution *e) {
    const rn_expr *value = e->statement->value;
    for (const rn_expr *item = value->kind == RN_EXPR_TUPLE ? value->first : value; item;
         item = item->next) {
        rn_term term;
        RN_TRY(rn_evaluate_term(ev, item, &term));
        RN_TRY_AT(ev, item->location, add_outputs(ev->graph, &term));
    }
    return RN_OK;
}

/* In an imported file, a block may still bind a const again. */
static bool binds_known_name(const rn_evaluator *ev, const rn_statement *statement) {
    if (statement->kind != RN_STATEMENT_BIND || !ev->frame->block)
        return false;
    const rn_object *earlier = rn_find_binding(ev, statement->names->first->name);
    return earlier && !rn_is_callable(earlier);
}

rn_status rn_evaluate_statements(rn_evaluator *ev, const rn_statement *statements) {
    static const struct {
        rn_executor *execute;
        bool is_imported; /* an import gives only defs and consts, and skips what makes nodes */
    } kinds[] = {[RN_STATEMENT_INPUT] = {execute_input, false},
                 [RN_STATEMENT_VAR] = {execute_var, false},
                 [RN_STATEMENT_BIND] = {execute_bind, false},
                 [RN_STATEMENT_UNPACK] = {execute_unpack, false},
                 [RN_STATEMENT_WITH] = {execute_with, false},
                 [RN_STATEMENT_DEF] = {execute_def, true},
                 [RN_STATEMENT_RETURN] = {execute_return, false},
                 [RN_STATEMENT_OUTPUT] = {execute_output, false},
                 [RN_STATEMENT_CONST] = {execute_const, true},
                 [RN_STATEMENT_FOR] = {rn_execute_for, true},
                 [RN_STATEMENT_IF] = {rn_execute_if, true},
                 [RN_STATEMENT_IMPORT] = {rn_execute_import, true}};
    for (const rn_statement *statement = statements; statement && !ev->frame->has_returned;
         statement = statement->next) {
        RN_TRY_AT(ev, statement->location, rn_evaluator_nest(ev));
        rn_execution e = {statement, ++ev->executions, ev->graph->ports.count};
        if (kinds[statement->kind].is_imported || !rn_is_importing(ev))
            RN_TRY(kinds[statement->kind].execute(ev, &e));
        else if (binds_known_name(ev, statement))
            RN_TRY(execute_const(ev, &e));
        ev->graph->prefix = ev->frame->scope;
        ev->nesting--;
        if (!ev->frame->def)
            RN_TRY_AT(ev, statement->location, rn_graph_commit(ev->graph));
    }
    return RN_OK;
}
