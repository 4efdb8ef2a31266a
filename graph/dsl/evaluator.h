/* Evaluating syntax trees, which adds their nodes to a graph. */
#ifndef RN_GRAPH_DSL_EVALUATOR_H
#define RN_GRAPH_DSL_EVALUATOR_H

#include "graph/dsl/syntax.h"
#include "graph/names.h"

typedef struct rn_frame rn_frame;

/* What an expression gives. It is a term, unless it is something to call. */
typedef struct rn_object {
    rn_term term;
    bool is_tuple; /* a list that stands for several results */
    const rn_op_def *op;
    const rn_statement *def;
    const rn_frame *closure; /* where the def was written, and so the names that it sees */
} rn_object;

/* The top level, or one call of a def. */
struct rn_frame {
    rn_map bindings;
    const char *scope;     /* that its names are fetched under; NULL at the top level */
    const rn_frame *outer; /* the def's home */
    rn_frame *caller;
    const rn_statement *def;
    rn_location called_at;
    int depth;
    rn_object result;
};

typedef struct rn_evaluator rn_evaluator;

/* What an importer adds to the language; see formats/eval_scope.h. With a dialect, a statement only
 * binds its names, and gives none to the graph. Failures are left in the graph's builder. */
typedef struct rn_dialect {
    /* These two give false if the dialect has no such name. */
    bool (*call_builtin)(rn_evaluator *ev, const rn_expr *call, rn_object *out);
    bool (*read_name)(rn_evaluator *ev, const char *name, rn_term *out);
    /* A def of the prelude, or NULL. */
    const rn_statement *(*find_def)(rn_evaluator *ev, const char *name);
} rn_dialect;

struct rn_evaluator {
    rn_graph *graph; /* NULL where only literals are allowed */
    rn_arena arena;  /* for syntax, terms and names, none of which the graph keeps */
    rn_source source;
    const rn_statement *program;
    rn_frame top, *frame;
    rn_map scopes; /* that calls have been given */
    int nesting;
    size_t steps, executions;
    const rn_dialect *dialect; /* optional */
};

/* ---- Errors, limits and names: evaluator.c ---- */

/* Adds the place, its line and the calls that led there to this thread's error. */
void rn_evaluator_locate_error(const rn_evaluator *ev, rn_location location);

#define rn_fail_at(ev, location, status, ...) \
    (rn_set_error(__VA_ARGS__), rn_evaluator_locate_error(ev, location), (rn_status)(status))
#define rn_refuse_at(ev, location, ...) rn_fail_at(ev, location, RN_INVALID_ARGUMENT, __VA_ARGS__)
/* RN_TRY for a call whose error does not yet say where. */
#define RN_TRY_AT(ev, location, expression)                             \
    do {                                                                \
        rn_status unlocated_ = (expression);                            \
        if (unlocated_)                                                 \
            return rn_evaluator_locate_error(ev, location), unlocated_; \
    } while (0)

/* Counts one more level, which the caller takes off `nesting` again. */
rn_status rn_evaluator_nest(rn_evaluator *ev);
/* Counts work that the length of the source does not bound. */
rn_status rn_evaluator_count_steps(rn_evaluator *ev, size_t steps);
/* Counts a list's items as steps. Lists share them, so [a, a] doubles one at no cost until
 * something walks it. */
rn_status rn_evaluator_count_items(rn_evaluator *ev, const rn_term *term);
/* "scope/name" */
rn_status rn_evaluator_join(rn_evaluator *ev, const char *scope, const char *name,
                            const char **out);
/* Says where the nodes made next were written, and gives the builder for them. */
rn_status rn_evaluator_builder(rn_evaluator *ev, rn_location location, rn_builder **out);
/* "a tensor", "a def" and so on. */
const char *rn_object_description(const rn_object *object);

/* Refuses a name that the current frame has bound already. */
rn_status rn_check_unbound(const rn_evaluator *ev, const rn_expr *name);
rn_status rn_bind(rn_evaluator *ev, const rn_expr *name, const rn_object *object);
/* What `name` is bound to where it is written, or NULL. */
const rn_object *rn_find_binding(const rn_evaluator *ev, const char *name);
/* A binding, or else a dtype, or else an op or what the dialect says. */
rn_status rn_look_up(rn_evaluator *ev, const rn_expr *name, rn_object *out);
/* A def or an op, so that `shape = shape(x)` hides nothing. */
rn_status rn_look_up_callee(rn_evaluator *ev, const rn_expr *name, rn_object *out);

/* ---- expression.c ---- */

rn_status rn_evaluate(rn_evaluator *ev, const rn_expr *expr, rn_object *out);
/* Refuses a def or an op that is not called. */
rn_status rn_evaluate_term(rn_evaluator *ev, const rn_expr *expr, rn_term *out);
/* A tensor as it is, or a literal or list as a new one. */
rn_status rn_make_tensor(rn_evaluator *ev, rn_location location, const rn_term *term,
                         const rn_value **out);
rn_status rn_evaluate_type(rn_evaluator *ev, const rn_expr *expr, rn_type *out);

/* ---- call.c ---- */

rn_status rn_apply_at(rn_evaluator *ev, rn_location location, const rn_op_def *op,
                      const rn_term *terms, size_t count, rn_object *out);
/* `out` has room for the children of `call`. */
rn_status rn_evaluate_arguments(rn_evaluator *ev, const rn_expr *call, rn_term *out);
/* A def's names go under `scope`, or if that is NULL under one that is made up. */
rn_status rn_evaluate_call(rn_evaluator *ev, const rn_expr *call, const char *scope,
                           rn_object *out);

/* Calls a def or an op that was passed as a value, on arguments by position. */
rn_status rn_call_object(rn_evaluator *ev, rn_location location, const rn_object *callee,
                         const rn_object *arguments, size_t count, rn_object *out);

/* ---- control.c ---- */

/* A call of cond or while_loop. */
rn_status rn_evaluate_control(rn_evaluator *ev, const rn_expr *call, const rn_op_def *op,
                              rn_object *out);

/* ---- subscript.c and statement.c ---- */

rn_status rn_evaluate_index(rn_evaluator *ev, const rn_expr *expr, rn_object *out);
/* Keeps made-up names clear of those that the statements will bind. */
rn_status rn_promise_quoted_names(rn_graph *graph, const rn_statement *statement);
rn_status rn_evaluate_statements(rn_evaluator *ev, const rn_statement *statements);

#endif
