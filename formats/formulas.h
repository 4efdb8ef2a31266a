/* The formulas in which importers write an op of another format. They are in the .rnl language,
 * and are string constants of the importer's, never text from a file.
 *
 * Unlike in a graph, a name may be bound again, and a number stays a literal. The first failure is
 * kept in the graph's builder: after it the functions here do nothing, and give `none` or NULL. */
#ifndef RN_FORMATS_FORMULAS_H
#define RN_FORMATS_FORMULAS_H

#include "graph/dsl/evaluator.h"

/* So that each text is parsed once for a file. Empty when zeroed. */
typedef struct rn_syntax_cache {
    rn_map trees;
    rn_arena arena;
} rn_syntax_cache;

void rn_syntax_cache_release(rn_syntax_cache *cache);

/* The names and terms of one node's formulas. It must not move while it is open. */
typedef struct rn_worksheet {
    rn_evaluator evaluator;
    rn_builder *b;
    rn_syntax_cache *cache;
} rn_worksheet;

/* `dialect` may be NULL. Its functions get `context`. */
void rn_worksheet_open(rn_worksheet *sheet, rn_graph *graph, rn_syntax_cache *cache,
                       const rn_dialect *dialect, void *context);
void rn_worksheet_close(rn_worksheet *sheet);

const rn_expr *rn_worksheet_parse(rn_worksheet *sheet, const char *expression);
rn_term rn_worksheet_evaluate(rn_worksheet *sheet, const rn_expr *expression);
/* Both of those. */
rn_term rn_worksheet_get(rn_worksheet *sheet, const char *expression);
void rn_worksheet_let(rn_worksheet *sheet, const char *name, rn_term term);
/* Runs statements that bind names, such as "a = x + 1; b, c = split(a, 2)". */
void rn_worksheet_do(rn_worksheet *sheet, const char *statements);

#endif
