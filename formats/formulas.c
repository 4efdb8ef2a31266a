/* Parsing an importer's formulas, and evaluating them for one node. */
#include "formats/formulas.h"

#include <string.h>

void rn_syntax_cache_release(rn_syntax_cache *cache) {
    rn_map_release(&cache->trees);
    rn_arena_release(&cache->arena);
}

void rn_worksheet_open(rn_worksheet *sheet, rn_graph *graph, rn_syntax_cache *cache,
                       const rn_dialect *dialect, void *context) {
    /* With a program, even an empty one, a formula does not see the names in the graph. */
    static const rn_statement no_program = {.kind = RN_STATEMENT_OUTPUT};
    *sheet = (rn_worksheet){.evaluator = {.graph = graph,
                                          .program = &no_program,
                                          .frame = &sheet->evaluator.top,
                                          .dialect = dialect,
                                          .context = context},
                            .b = &graph->builder,
                            .cache = cache};
}

void rn_worksheet_close(rn_worksheet *sheet) {
    rn_map_release(&sheet->evaluator.top.bindings);
    rn_arena_release(&sheet->evaluator.arena);
}

static const void *syntax_of(rn_worksheet *sheet, const char *text, bool is_program) {
    if (sheet->b->status)
        return NULL;
    rn_source source = {"<formula>", text, strlen(text)};
    void *syntax = rn_map_get(&sheet->cache->trees, text, source.length);
    if (syntax)
        return syntax;
    rn_statement *program = NULL;
    rn_expr *expression = NULL;
    sheet->b->status = is_program ? rn_parse_program(&source, &sheet->cache->arena, &program)
                                  : rn_parse_expression(&source, &sheet->cache->arena, &expression);
    syntax = is_program ? (void *)program : (void *)expression;
    if (!sheet->b->status)
        sheet->b->status = rn_map_put(&sheet->cache->trees, text, source.length, syntax);
    return sheet->b->status ? NULL : syntax;
}

const rn_expr *rn_worksheet_parse(rn_worksheet *sheet, const char *expression) {
    return syntax_of(sheet, expression, false);
}

rn_term rn_worksheet_evaluate(rn_worksheet *sheet, const rn_expr *expression) {
    rn_term term = RN_NONE;
    if (!sheet->b->status)
        rn_builder_check(sheet->b, rn_evaluate_term(&sheet->evaluator, expression, &term));
    return sheet->b->status ? RN_NONE : term;
}

rn_term rn_worksheet_get(rn_worksheet *sheet, const char *expression) {
    return rn_worksheet_evaluate(sheet, rn_worksheet_parse(sheet, expression));
}

void rn_worksheet_let(rn_worksheet *sheet, const char *name, rn_term term) {
    if (sheet->b->status)
        return;
    const rn_expr *key =
        rn_arena_copy(&sheet->evaluator.arena, &(rn_expr){.name = name}, 1, sizeof *key);
    sheet->b->status =
        key ? rn_bind(&sheet->evaluator, key, &(rn_object){.term = term}) : RN_OUT_OF_MEMORY;
}

void rn_worksheet_do(rn_worksheet *sheet, const char *statements) {
    for (const rn_statement *line = syntax_of(sheet, statements, true); line; line = line->next) {
        rn_term term = rn_worksheet_evaluate(sheet, line->value);
        bool unpacks = line->kind == RN_STATEMENT_UNPACK;
        if (!sheet->b->status && unpacks &&
            (!rn_term_is_list(&term) || term.count != line->names->count))
            sheet->b->status =
                rn_fail(RN_INVALID_ARGUMENT, "expected a list of %zu, for '%s' and the rest",
                        line->names->count, line->names->first->name);
        size_t index = 0;
        for (const rn_expr *name = line->names->first; name && !sheet->b->status; name = name->next)
            rn_worksheet_let(sheet, name->name, unpacks ? rn_term_item(&term, index++) : term);
    }
}
