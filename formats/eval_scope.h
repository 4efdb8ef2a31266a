/* The evaluation scope in which an importer turns one node of a file into runnel's ops.
 *
 * Both importers follow one convention. An op is a row of a table, whose formula is one expression
 * in the .rnl language. Its names are the node's inputs and attributes, and its value is the node's
 * output, or a list of them:
 *
 *     "where(x < 0, alpha * expm1(x), x)"
 *
 * Anything longer than an expression is a def in the prelude, which is the .rnl files under
 * formats/. A def sees only its own parameters. It is parsed when a file first calls it, so a model
 * pays only for the ops that it has. In the prelude a def starts with "def" and ends with "}", each
 * at the start of a line.
 *
 * Formulas and defs are the importer's own text, never a file's. They differ from a graph's source
 * in three ways: a name may be bound again, names are not given to the graph's nodes, and a number
 * stays a literal. They may also call the builtins of builtins.c, and those of their format.
 *
 * The first failure is kept in the graph's builder. After it the functions here do nothing, and
 * give `none`, NULL or 0. */
#ifndef RN_FORMATS_EVAL_SCOPE_H
#define RN_FORMATS_EVAL_SCOPE_H

#include "graph/dsl/evaluator.h"

typedef struct rn_eval_scope rn_eval_scope;

enum { RN_MAX_BUILTIN_ARGUMENTS = 4 };

/* One call of a builtin. */
typedef struct rn_builtin_call {
    rn_eval_scope *scope;
    rn_builder *b;
    int variant;
    const rn_expr *written;                   /* the call's syntax */
    rn_object args[RN_MAX_BUILTIN_ARGUMENTS]; /* `none` where one is left out */
} rn_builtin_call;

/* A function of formulas that is written in C, because it works on what is known at load. */
typedef struct rn_builtin {
    char name[16]; /* empty at the end of a table */
    rn_term (*run)(const rn_builtin_call *c);
    int variant;  /* tells apart the builtins that share `run` */
    bool is_lazy; /* it gets no `args`, and evaluates those of `written` that it needs */
} rn_builtin;

extern const rn_builtin rn_common_builtins[];

/* What a format adds to the language. */
typedef struct rn_format_dialect {
    const char *const *prelude; /* the texts of its .rnl files, ended by NULL */
    const rn_builtin *builtins;
    /* Optional: resolves a name that a formula uses and nothing has bound. Defs do not see
     * these. */
    rn_term (*read_name)(void *node, const char *name);
} rn_format_dialect;

/* The syntax trees that one import has needed so far. It starts zeroed, except for `dialect`. */
typedef struct rn_syntax_cache {
    const rn_format_dialect *dialect;
    rn_map formulas, defs;
    rn_arena arena;
} rn_syntax_cache;

void rn_syntax_cache_release(rn_syntax_cache *cache);

/* A scope must not be moved in memory while it is open. */
struct rn_eval_scope {
    rn_evaluator evaluator;
    rn_builder *b;
    rn_syntax_cache *cache;
    void *node; /* the importer's state for the node, which its builtins read */
};

void rn_eval_open(rn_eval_scope *scope, rn_graph *graph, rn_syntax_cache *cache, void *node);
void rn_eval_close(rn_eval_scope *scope);

#define rn_eval_refuse(scope, ...) \
    ((void)((scope)->b->status || ((scope)->b->status = rn_fail(RN_INVALID_ARGUMENT, __VA_ARGS__))))

/* ---- Formulas, which are string constants ---- */

const rn_expr *rn_eval_parse(rn_eval_scope *scope, const char *formula);
rn_term rn_eval_expr(rn_eval_scope *scope, const rn_expr *expr);
/* Parses a formula, or finds it in the cache, and evaluates it. */
rn_term rn_eval(rn_eval_scope *scope, const char *formula);
/* Gives the formulas a name for one of the node's inputs or attributes. */
void rn_eval_bind(rn_eval_scope *scope, const rn_expr *name, rn_term term);

/* ---- Defs ---- */

/* Gives NULL if the prelude has no def of that name. */
const rn_statement *rn_eval_find_def(rn_eval_scope *scope, const char *name);
/* Calls a def or an op, with arguments by position. */
rn_term rn_eval_apply(rn_eval_scope *scope, const rn_object *callee, const rn_term *terms,
                      size_t count);
/* Calls a def of the prelude by name: rn_eval_def(scope, "lgamma", RN_TERMS(RN_VAL(x))). */
rn_term rn_eval_def(rn_eval_scope *scope, const char *name, const rn_term *terms, size_t count);

/* ---- Reading terms, which may be anything that a file put in an attribute ---- */

/* A tensor, or a literal made into one. NULL for `none`. */
const rn_value *rn_eval_tensor(rn_eval_scope *scope, rn_term term);
/* The items of a list, each as a tensor. */
rn_values rn_eval_tensors(rn_eval_scope *scope, rn_term list);
/* An integer or a flag. `name` is for the error if it is neither. */
int64_t rn_eval_int(rn_eval_scope *scope, rn_term term, const char *name);
/* Where a string stands in `choices`, such as "sum|mean". */
int rn_eval_choice(rn_eval_scope *scope, rn_term term, const char *name, const char *choices);
/* The items of a list or the elements of a tensor, which may be RN_UNKNOWN; 0 for `none`. */
int64_t rn_term_count(rn_term term);
/* RN_UNKNOWN unless it is a tensor whose rank is known. */
int rn_term_rank(rn_term term);

/* Allocates a list that lasts as long as the scope. Gives NULL after a failure. */
rn_term *rn_eval_new_terms(rn_eval_scope *scope, size_t count);

/* ---- builtins.c ---- */

/* Reshapes a vector to [size, 1, ...] with `rank` axes, so that it broadcasts along the first. */
rn_term rn_eval_column(rn_eval_scope *scope, rn_term vector, int rank);
/* Shapes a vector so that it broadcasts along axis 1 of x, where NCHW has its channels. */
rn_term rn_eval_along_channels(rn_eval_scope *scope, rn_term vector, rn_term x);

#endif
