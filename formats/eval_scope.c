/* Evaluating an importer's formulas for one node, and parsing the prelude's defs on demand. */
#include "formats/eval_scope.h"

#include <string.h>

void rn_syntax_cache_release(rn_syntax_cache *cache) {
    rn_map_release(&cache->formulas);
    rn_map_release(&cache->defs);
    rn_arena_release(&cache->arena);
}

/* ---- The prelude ---- */

typedef struct prelude_def {
    const char *text;
    rn_statement *syntax; /* NULL until it is first needed */
} prelude_def;

#define DEF_START "\ndef "
#define DEF_END "\n}"

/* Finds where each def starts, without parsing any. */
static rn_status index_prelude(rn_syntax_cache *cache) {
    for (const char *const *file = cache->dialect->prelude; *file; file++) {
        for (const char *at = strstr(*file, DEF_START); at; at = strstr(at, DEF_START)) {
            prelude_def *def = RN_NEW(&cache->arena, prelude_def, 1);
            if (!def)
                return RN_OUT_OF_MEMORY;
            def->text = at;
            at += strlen(DEF_START);
            RN_TRY(rn_map_put(&cache->defs, at, (size_t)(strchr(at, '(') - at), def));
        }
    }
    return RN_OK;
}

static rn_status find_def(rn_syntax_cache *cache, const char *name, const rn_statement **out) {
    if (!cache->defs.count)
        RN_TRY(index_prelude(cache));
    prelude_def *def = rn_map_get(&cache->defs, name, strlen(name));
    if (def && !def->syntax) {
        const char *end = strstr(def->text, DEF_END) + strlen(DEF_END);
        rn_source source = {"<prelude>", def->text, (size_t)(end - def->text)};
        rn_statement *syntax = NULL;
        RN_TRY(rn_parse_program(&source, &cache->arena, &syntax));
        def->syntax = syntax;
    }
    *out = def ? def->syntax : NULL;
    return RN_OK;
}

const rn_statement *rn_eval_find_def(rn_eval_scope *scope, const char *name) {
    const rn_statement *def = NULL;
    if (!scope->b->status)
        scope->b->status = find_def(scope->cache, name, &def);
    return def;
}

rn_term rn_eval_apply(rn_eval_scope *scope, const rn_object *callee, const rn_term *terms,
                      size_t count) {
    if (scope->b->status)
        return RN_NONE;
    rn_object *arguments = RN_NEW(&scope->evaluator.arena, rn_object, count), result;
    for (size_t i = 0; arguments && i < count; i++)
        arguments[i].term = terms[i];
    rn_status status = arguments ? rn_call_object(&scope->evaluator, (rn_location){0}, callee,
                                                  arguments, count, &result)
                                 : RN_OUT_OF_MEMORY;
    return rn_builder_check(scope->b, status) ? result.term : RN_NONE;
}

rn_term rn_eval_def(rn_eval_scope *scope, const char *name, const rn_term *terms, size_t count) {
    rn_object callee = {.def = rn_eval_find_def(scope, name)};
    if (!callee.def && !scope->b->status)
        scope->b->status = rn_fail(RN_INTERNAL, "the prelude has no def '%s'", name);
    return rn_eval_apply(scope, &callee, terms, count);
}

/* ---- What the evaluator asks of its dialect. It is the first member of a scope. ---- */

static const rn_builtin *find_builtin(const rn_builtin *builtin, const char *name) {
    for (; *builtin->name; builtin++)
        if (*builtin->name == *name && !strcmp(builtin->name, name))
            return builtin;
    return NULL;
}

static rn_status evaluate_arguments(rn_evaluator *ev, rn_builtin_call *c) {
    if (c->written->count > RN_COUNT(c->args))
        return rn_fail(RN_INTERNAL, "'%s' has too many arguments", c->written->name);
    rn_object *next = c->args;
    for (const rn_expr *argument = c->written->first; argument; argument = argument->next)
        RN_TRY(rn_evaluate(ev, argument, next++));
    return RN_OK;
}

static bool call_builtin(rn_evaluator *ev, const rn_expr *call, rn_object *out) {
    rn_eval_scope *scope = (rn_eval_scope *)ev;
    const rn_builtin *builtin = find_builtin(rn_common_builtins, call->name);
    if (!builtin)
        builtin = find_builtin(scope->cache->dialect->builtins, call->name);
    if (!builtin)
        return false;
    rn_builtin_call c = {
        .scope = scope, .b = scope->b, .variant = builtin->variant, .written = call};
    if (builtin->is_lazy || rn_builder_check(scope->b, evaluate_arguments(ev, &c)))
        *out = (rn_object){.term = builtin->run(&c)};
    return true;
}

static bool read_name(rn_evaluator *ev, const char *name, rn_term *out) {
    rn_eval_scope *scope = (rn_eval_scope *)ev;
    if (ev->frame->def || !scope->cache->dialect->read_name)
        return false;
    *out = scope->cache->dialect->read_name(scope->node, name);
    return true;
}

static const rn_statement *look_up_def(rn_evaluator *ev, const char *name) {
    return rn_eval_find_def((rn_eval_scope *)ev, name);
}

/* ---- Formulas ---- */

void rn_eval_open(rn_eval_scope *scope, rn_graph *graph, rn_syntax_cache *cache, void *node) {
    static const rn_dialect dialect = {call_builtin, read_name, look_up_def};
    /* With a program, even an empty one, a formula does not see the names in the graph. */
    static const rn_statement no_program = {.kind = RN_STATEMENT_OUTPUT};
    *scope = (rn_eval_scope){.evaluator = {.graph = graph,
                                           .program = &no_program,
                                           .frame = &scope->evaluator.top,
                                           .dialect = &dialect},
                             .b = &graph->builder,
                             .cache = cache,
                             .node = node};
}

void rn_eval_close(rn_eval_scope *scope) {
    rn_map_release(&scope->evaluator.top.bindings);
    rn_arena_release(&scope->evaluator.arena);
}

const rn_expr *rn_eval_parse(rn_eval_scope *scope, const char *formula) {
    if (scope->b->status)
        return NULL;
    rn_source source = {"<formula>", formula, strlen(formula)};
    rn_expr *syntax = rn_map_get(&scope->cache->formulas, formula, source.length);
    if (syntax)
        return syntax;
    if (rn_builder_check(scope->b, rn_parse_expression(&source, &scope->cache->arena, &syntax)))
        scope->b->status = rn_map_put(&scope->cache->formulas, formula, source.length, syntax);
    return scope->b->status ? NULL : syntax;
}

rn_term rn_eval_expr(rn_eval_scope *scope, const rn_expr *expr) {
    rn_term term = RN_NONE;
    if (!scope->b->status)
        rn_builder_check(scope->b, rn_evaluate_term(&scope->evaluator, expr, &term));
    return scope->b->status ? RN_NONE : term;
}

rn_term rn_eval(rn_eval_scope *scope, const char *formula) {
    return rn_eval_expr(scope, rn_eval_parse(scope, formula));
}

void rn_eval_bind(rn_eval_scope *scope, const rn_expr *name, rn_term term) {
    if (!scope->b->status)
        scope->b->status = rn_bind(&scope->evaluator, name, &(rn_object){.term = term});
}

/* ---- Reading terms ---- */

const rn_value *rn_eval_tensor(rn_eval_scope *scope, rn_term term) {
    return term.kind == RN_TERM_NONE ? NULL : rn_term_to_value(scope->b, &term, RN_NO_DTYPE);
}

rn_values rn_eval_tensors(rn_eval_scope *scope, rn_term list) {
    if (!rn_term_is_list(&list))
        rn_eval_refuse(scope, "expected a list, not %s", rn_term_description(&list));
    const rn_value **values = rn_new_values(scope->b, (int)list.count);
    for (size_t i = 0; values && i < list.count; i++) {
        rn_term item = rn_term_item(&list, i);
        values[i] = rn_term_to_value(scope->b, &item, RN_NO_DTYPE);
    }
    return scope->b->status ? (rn_values){0} : (rn_values){values, (int)list.count};
}

int64_t rn_eval_int(rn_eval_scope *scope, rn_term term, const char *name) {
    if (term.kind == RN_TERM_INT || term.kind == RN_TERM_FLAG)
        return term.number.i;
    rn_eval_refuse(scope, "'%s' must be an integer, not %s", name, rn_term_description(&term));
    return 0;
}

int rn_eval_choice(rn_eval_scope *scope, rn_term term, const char *name, const char *choices) {
    const char *word = term.kind == RN_TERM_STRING ? term.string : "";
    int index = rn_choice_index(choices, word);
    if (index < 0)
        rn_eval_refuse(scope, "'%s' must be one of %s, not \"%.60s\"", name, choices, word);
    return RN_MAX(index, 0);
}

int64_t rn_term_count(rn_term term) {
    if (term.kind == RN_TERM_VALUE)
        return term.value ? rn_shape_count(&term.value->shape) : 0;
    return rn_term_is_list(&term) ? (int64_t)term.count : term.kind != RN_TERM_NONE;
}

int rn_term_rank(rn_term term) {
    return term.kind == RN_TERM_VALUE && term.value ? term.value->shape.rank : RN_UNKNOWN;
}

rn_term *rn_eval_new_terms(rn_eval_scope *scope, size_t count) {
    rn_term *terms = scope->b->status ? NULL : RN_NEW(&scope->evaluator.arena, rn_term, count);
    return rn_builder_check(scope->b, terms ? RN_OK : RN_OUT_OF_MEMORY) ? terms : NULL;
}
