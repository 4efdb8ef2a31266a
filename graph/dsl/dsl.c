/* The entry points of the language. Each sets up an evaluator, parses its text, and evaluates
 * that. */
#include "graph/dsl/dsl.h"

#include "base/platform/float_mode.h"
#include "graph/dsl/evaluator.h"

static void set_up(rn_evaluator *ev, rn_graph *graph) {
    *ev = (rn_evaluator){.graph = graph,
                         .top = {.outer = &ev->model.imports, .file = &ev->model},
                         .frame = &ev->top};
}

static rn_status start(rn_evaluator *ev, rn_graph *graph, const char *name, const void *bytes,
                       size_t size) {
    set_up(ev, graph);
    return rn_source_decode(&ev->arena, name, bytes, size, &ev->model.source);
}

static rn_status finish(rn_evaluator *ev, rn_status status) {
    rn_map_release(&ev->top.bindings);
    rn_map_release(&ev->model.imports.bindings);
    rn_release_modules(ev);
    rn_map_release(&ev->scopes);
    rn_arena_release(&ev->arena);
    return status;
}

rn_status rn_dsl_read(rn_graph *graph, const char *name, const uint8_t *bytes, size_t size) {
    rn_evaluator ev;
    rn_statement *program = NULL;
    rn_status status = start(&ev, graph, name, bytes, size);
    if (!status)
        status = rn_parse_program(&ev.model.source, &ev.arena, &program);
    if (!status)
        status = rn_promise_quoted_names(graph, program);
    ev.program = ev.model.program = program;
    graph->location.file = name;
    if (!status)
        status = rn_evaluate_statements(&ev, program);
    if (!status)
        status = rn_check_defines(&ev);
    graph->location.file = graph->prefix = NULL;
    return finish(&ev, status);
}

rn_status rn_dsl_read_type(rn_graph *graph, const char *text, rn_type *out) {
    rn_evaluator ev;
    rn_expr *type = NULL;
    rn_status status = start(&ev, graph, "<type>", text, strlen(text));
    if (!status)
        status = rn_parse_type(&ev.model.source, &ev.arena, &type);
    if (!status)
        status = rn_evaluate_type(&ev, type, out);
    return finish(&ev, status);
}

static rn_status apply(rn_evaluator *ev, const rn_op_def *op, const rn_term *leading, size_t count,
                       rn_results *out) {
    rn_expr *call = NULL;
    RN_TRY(rn_parse_arguments(&ev->model.source, &ev->arena, &call));
    rn_term *terms = RN_NEW(&ev->arena, rn_term, count + call->count);
    if (!terms)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        terms[i] = leading[i];
    RN_TRY(rn_evaluate_arguments(ev, call, terms + count));
    *out = rn_apply(&ev->graph->builder, op, terms, count + call->count);
    return ev->graph->builder.status;
}

rn_status rn_dsl_apply(rn_graph *graph, const rn_op_def *op, const rn_term *leading, size_t count,
                       const char *text, rn_results *out) {
    rn_evaluator ev;
    rn_status status = start(&ev, graph, "<attributes>", text, strlen(text));
    if (!status)
        status = apply(&ev, op, leading, count, out);
    return finish(&ev, status);
}

static rn_status evaluate(rn_evaluator *ev, const rn_expr *expr, const rn_term *terms, size_t count,
                          const rn_value **out) {
    rn_expr *names = RN_NEW(&ev->arena, rn_expr, count);
    if (!names)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        rn_object object = {.term = terms[i]};
        object.term.keyword = NULL;
        names[i] = (rn_expr){.kind = RN_EXPR_NAME, .name = terms[i].keyword};
        RN_TRY(rn_bind(ev, &names[i], &object));
    }
    rn_term term;
    RN_TRY(rn_evaluate_term(ev, expr, &term));
    return term.kind == RN_TERM_NONE ? RN_OK : rn_make_tensor(ev, expr->location, &term, out);
}

rn_status rn_dsl_evaluate(rn_graph *graph, const rn_source *source, const rn_expr *expr,
                          const rn_term *terms, size_t count, const rn_value **out) {
    *out = NULL;
    rn_evaluator ev;
    set_up(&ev, graph);
    ev.model.source = *source;
    /* Its nodes are located at the statement that is being evaluated, if there is one. */
    ev.keeps_location = true;
    return finish(&ev, evaluate(&ev, expr, terms, count, out));
}

static rn_status read_literal(rn_evaluator *ev, rn_dtype dtype, rn_tensor **out) {
    rn_expr *expr = NULL;
    RN_TRY(rn_parse_expression(&ev->model.source, &ev->arena, &expr));
    rn_term term;
    RN_TRY(rn_evaluate_term(ev, expr, &term));
    return rn_literal_to_tensor(&term, dtype, out);
}

rn_status rn_tensor_parse(const char *literal, rn_dtype dtype, rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(literal);
    rn_evaluator ev;
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = start(&ev, NULL, "<literal>", literal, strlen(literal));
    if (!status)
        status = read_literal(&ev, dtype, tensor);
    return rn_float_mode_leave(&host, finish(&ev, status));
}
