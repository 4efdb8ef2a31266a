/* Evaluates calls: an op is applied, and a def is inlined. */
#include "graph/dsl/evaluator.h"

#include "ops/table.h"

enum { MAX_CALL_DEPTH = 64 };

/* ---- Ops ---- */

/* Several results make a tuple. A list of results that has others after it is one item of that. */
static rn_status results_object(rn_evaluator *ev, rn_results results, rn_object *out) {
    bool several = results.count > 1 || results.listed;
    *out = (rn_object){.term = several ? RN_VALS(results.values, results.count)
                                       : RN_VAL(results.values[0]),
                       .is_tuple = several};
    int others = results.count - results.listed;
    if (!results.listed || !others)
        return RN_OK;
    rn_term *items = RN_NEW(&ev->arena, rn_term, 1 + others);
    if (!items)
        return RN_OUT_OF_MEMORY;
    items[0] = RN_VALS(results.values, results.listed);
    for (int i = 0; i < others; i++)
        items[1 + i] = RN_VAL(results.values[results.listed + i]);
    out->term = RN_ITEMS(items, 1 + others);
    return RN_OK;
}

/* The path that `load` is given starts at the file where it was written. */
static rn_status rebase_file_argument(rn_evaluator *ev, const rn_term **terms, size_t count) {
    rn_term *copies = rn_arena_copy(&ev->arena, *terms, count, sizeof *copies);
    if (!copies)
        return RN_OUT_OF_MEMORY;
    *terms = copies;
    for (size_t i = 0; i < count; i++)
        if (copies[i].keyword ? !strcmp(copies[i].keyword, rn_op_load.params->name) : i == 0)
            RN_TRY(rn_rebase_path(ev, &copies[i]));
    return RN_OK;
}

rn_status rn_apply_at(rn_evaluator *ev, rn_location location, const rn_op_def *op,
                      const rn_term *terms, size_t count, rn_object *out) {
    rn_builder *b = NULL;
    RN_TRY(rn_evaluator_builder(ev, location, &b));
    if (rn_is_expanding(ev))
        RN_TRY_AT(ev, location, rn_evaluator_count_items(ev, &RN_ITEMS(terms, count)));
    if (op == &rn_op_load && ev->modules.count)
        RN_TRY(rebase_file_argument(ev, &terms, count));
    rn_results results = rn_apply(b, op, terms, count);
    RN_TRY_AT(ev, location, b->status);
    return results_object(ev, results, out);
}

static const rn_expr *value_of(const rn_expr *argument) {
    return argument->kind == RN_EXPR_KEYWORD ? argument->first : argument;
}

rn_status rn_evaluate_arguments(rn_evaluator *ev, const rn_expr *call, rn_term *out) {
    for (const rn_expr *argument = call->first; argument; argument = argument->next, out++) {
        RN_TRY(rn_evaluate_term(ev, value_of(argument), out));
        if (argument->kind == RN_EXPR_KEYWORD)
            out->keyword = argument->name;
    }
    return RN_OK;
}

static rn_status call_op(rn_evaluator *ev, const rn_expr *call, const rn_op_def *op,
                         rn_object *out) {
    rn_term *terms = RN_NEW(&ev->arena, rn_term, call->count);
    if (!terms)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_evaluate_arguments(ev, call, terms));
    return rn_apply_at(ev, call->location, op, terms, call->count, out);
}

/* ---- Defs ---- */

typedef struct actual {
    bool given;
    rn_object object;
} actual;

static rn_status find_parameter(const rn_evaluator *ev, const rn_expr *header,
                                const rn_expr *keyword, size_t *out_index) {
    *out_index = 0;
    for (const rn_expr *parameter = header->first; parameter; parameter = parameter->next) {
        if (strcmp(parameter->name, keyword->name) == 0)
            return RN_OK;
        ++*out_index;
    }
    rn_guess guess = {.typo = keyword->name};
    for (const rn_expr *parameter = header->first; parameter; parameter = parameter->next)
        rn_guess_offer(&guess, parameter->name);
    return rn_refuse_at(ev, keyword->location, "'%s' has no parameter '%s'%s", header->name,
                        keyword->name, rn_guess_hint(&guess).text);
}

/* Evaluates the arguments in the caller's frame, and matches them to the def's parameters. */
static rn_status evaluate_actuals(rn_evaluator *ev, const rn_expr *call, const rn_expr *header,
                                  actual *actuals) {
    size_t position = 0;
    for (const rn_expr *argument = call->first; argument; argument = argument->next) {
        size_t index = position++;
        if (argument->kind == RN_EXPR_KEYWORD)
            RN_TRY(find_parameter(ev, header, argument, &index));
        if (index >= header->count)
            return rn_refuse_at(ev, argument->location,
                                "'%s' takes at most %zu argument%s, not %zu", header->name,
                                header->count, header->count == 1 ? "" : "s", call->count);
        if (actuals[index].given)
            return rn_refuse_at(ev, argument->location, "'%s' is given twice", argument->name);
        actuals[index].given = true;
        RN_TRY(rn_evaluate(ev, value_of(argument), &actuals[index].object));
    }
    return RN_OK;
}

static rn_status check_actuals(const rn_evaluator *ev, rn_location location, const rn_expr *header,
                               const actual *actuals) {
    for (const rn_expr *parameter = header->first; parameter;
         parameter = parameter->next, actuals++)
        if (!actuals->given && parameter->kind != RN_EXPR_KEYWORD)
            return rn_refuse_at(ev, location, "'%s' is missing its argument '%s'", header->name,
                                parameter->name);
    return RN_OK;
}

static rn_status check_depth(const rn_evaluator *ev, rn_location location,
                             const rn_statement *def) {
    for (const rn_frame *frame = ev->frame; frame->def; frame = frame->caller)
        if (frame->def == def)
            return rn_refuse_at(
                ev, location,
                "'%s' calls itself; a def is expanded where it is called, so it cannot "
                "be recursive",
                def->value->name);
    if (ev->frame->depth < MAX_CALL_DEPTH)
        return RN_OK;
    return rn_fail_at(ev, location, RN_LIMIT_EXCEEDED,
                      "the depth of def calls passes the limit of %d", MAX_CALL_DEPTH);
}

/* Names the scope of a call inside the statement that binds y: "y/name", then "y/name_1" and so
 * on. */
static rn_status generate_scope(rn_evaluator *ev, const char *name, const char **out) {
    const char *stem = NULL;
    RN_TRY(rn_evaluator_join(ev, rn_graph_prefix(ev->graph), name, &stem));
    size_t *uses = rn_map_get(&ev->scopes, stem, strlen(stem));
    *out = uses ? rn_arena_printf(&ev->arena, "%s_%zu", stem, ++*uses) : stem;
    if (uses)
        return *out ? RN_OK : RN_OUT_OF_MEMORY;
    uses = RN_NEW(&ev->arena, size_t, 1);
    return uses ? rn_map_put(&ev->scopes, stem, strlen(stem), uses) : RN_OUT_OF_MEMORY;
}

/* A loop variable takes the name of the parameter that it is first passed as. */
static rn_status name_loop_variable(rn_evaluator *ev, const rn_expr *parameter,
                                    const rn_term *term) {
    if (ev->dialect || term->kind != RN_TERM_VALUE || term->value->name ||
        rn_port_of(term->value)->node->kind != RN_NODE_PARAMETER)
        return RN_OK;
    const char *name = NULL;
    RN_TRY(rn_evaluator_join(ev, ev->frame->scope, parameter->name, &name));
    RN_TRY(rn_graph_unused_name(ev->graph, &ev->arena, name, &name));
    return rn_graph_name(ev->graph, term->value, name);
}

/* Binds the parameters and evaluates the body. This runs in the def's own frame, so that a default
 * value sees the parameters before it. */
static rn_status expand(rn_evaluator *ev, const rn_statement *def, actual *actuals) {
    for (const rn_expr *parameter = def->value->first; parameter; parameter = parameter->next) {
        if (!actuals->given)
            RN_TRY(rn_evaluate(ev, parameter->first, &actuals->object));
        RN_TRY_AT(ev, parameter->location,
                  name_loop_variable(ev, parameter, &actuals->object.term));
        RN_TRY(rn_bind(ev, parameter, &actuals++->object));
    }
    return rn_evaluate_statements(ev, def->body);
}

static rn_status enter_def(rn_evaluator *ev, rn_location location, const rn_object *callee,
                           actual *actuals, const char *scope, rn_object *out) {
    const rn_expr *header = callee->def->value;
    RN_TRY(check_actuals(ev, location, header, actuals));
    RN_TRY(check_depth(ev, location, callee->def));
    if (ev->dialect)
        scope = ev->graph->prefix;
    else if (!scope)
        RN_TRY_AT(ev, location, generate_scope(ev, header->name, &scope));
    rn_frame frame = {.scope = scope,
                      .outer = callee->closure,
                      .caller = ev->frame,
                      .file = callee->closure ? callee->closure->file : NULL,
                      .def = callee->def,
                      .called_at = location,
                      .depth = ev->frame->depth + 1};
    const char *prefix = ev->graph->prefix;
    ev->graph->prefix = scope;
    ev->frame = &frame;
    rn_status status = expand(ev, callee->def, actuals);
    ev->frame = frame.caller;
    ev->graph->prefix = prefix;
    rn_map_release(&frame.bindings);
    *out = frame.result;
    return status;
}

rn_status rn_evaluate_call(rn_evaluator *ev, const rn_expr *call, const char *scope,
                           rn_object *out) {
    if (ev->dialect && ev->dialect->call_builtin(ev, call, out))
        return ev->graph->builder.status;
    rn_object callee;
    RN_TRY(rn_look_up_callee(ev, call, &callee));
    if (callee.op == &rn_op_cond || callee.op == &rn_op_while_loop)
        return rn_evaluate_control(ev, call, callee.op, out);
    if (callee.op)
        return call_op(ev, call, callee.op, out);
    actual *actuals = RN_NEW(&ev->arena, actual, callee.def->value->count);
    if (!actuals)
        return RN_OUT_OF_MEMORY;
    RN_TRY(evaluate_actuals(ev, call, callee.def->value, actuals));
    return enter_def(ev, call->location, &callee, actuals, scope, out);
}

rn_status rn_call_object(rn_evaluator *ev, rn_location location, const rn_object *callee,
                         const rn_object *arguments, size_t count, rn_object *out) {
    if (callee->op) {
        rn_term *terms = RN_NEW(&ev->arena, rn_term, count);
        if (!terms)
            return RN_OUT_OF_MEMORY;
        for (size_t i = 0; i < count; i++)
            terms[i] = arguments[i].term;
        return rn_apply_at(ev, location, callee->op, terms, count, out);
    }
    const rn_expr *header = callee->def->value;
    if (count > header->count)
        return rn_refuse_at(ev, location, "'%s' takes at most %zu argument%s, not %zu",
                            header->name, header->count, header->count == 1 ? "" : "s", count);
    actual *actuals = RN_NEW(&ev->arena, actual, header->count);
    if (!actuals)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        actuals[i] = (actual){true, arguments[i]};
    return enter_def(ev, location, callee, actuals, NULL, out);
}
