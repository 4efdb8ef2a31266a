/* The evaluator: a tree-walking interpreter whose effect is to add nodes to a graph.
 *
 * It computes no tensors. For `y = relu(x @ w + b)` it walks the tree in parser.h like this:
 *
 *     x, w       looks the names up, and finds their values in the graph
 *     @          rn_apply(matmul, x, w) checks the shapes, and adds a node of f32[n, 3]
 *     + b        rn_apply(add, that, b) adds a second node
 *     relu(...)  finds the op in the table, and adds a third
 *     y =        binds y to the third node's result, and gives it that name in the graph
 *
 * graph/node.h shows the result. An operator on two literals, such as `2 * 3`, is folded at once
 * and adds no node. A def is inlined: each call evaluates its body again, in a new frame. */
#ifndef RN_GRAPH_DSL_EVALUATOR_H
#define RN_GRAPH_DSL_EVALUATOR_H

#include "graph/dsl/syntax.h"
#include "graph/names.h"

typedef struct rn_frame rn_frame;

/* The value of an expression. It is a term, unless it is an op or a def to be called. */
typedef struct rn_object {
    rn_term term;
    bool is_tuple; /* a list that stands for several results */
    const rn_op_def *op;
    const rn_statement *def;
    const rn_frame *closure; /* the frame where the def was written, whose names it sees */
} rn_object;

/* An activation record: the top level, or one call of a def. */
struct rn_frame {
    rn_map bindings;
    const char *scope;     /* the prefix of its names in the graph; NULL at the top level */
    const rn_frame *outer; /* the def's closure */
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
    rn_map scopes; /* from each generated scope to the number of times it was reused */
    int nesting;
    size_t steps, executions;
    const rn_dialect *dialect; /* optional */
};

/* ---- Errors, limits and names: evaluator.c ---- */

/* Adds the location, its source line and the calls that led there to this thread's error. */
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

/* Counts one more level of nesting, which bounds the recursion. The caller decrements `nesting`. */
rn_status rn_evaluator_nest(rn_evaluator *ev);
/* Counts work against a limit, because nested defs and lists can expand exponentially. */
rn_status rn_evaluator_count_steps(rn_evaluator *ev, size_t steps);
/* Counts a list's items as steps, at every depth. Lists share their items, so [a, a] doubles the
 * length of `a` at no cost until something walks it. */
rn_status rn_evaluator_count_items(rn_evaluator *ev, const rn_term *term);
/* Makes the string "scope/name". */
rn_status rn_evaluator_join(rn_evaluator *ev, const char *scope, const char *name,
                            const char **out);
/* Sets the source location of the nodes that are added next, and gives the builder for them. */
rn_status rn_evaluator_builder(rn_evaluator *ev, rn_location location, rn_builder **out);
/* Describes an object for a message: "a tensor", "a def" and so on. */
const char *rn_object_description(const rn_object *object);

/* Refuses a name that the current frame has bound already. */
rn_status rn_check_unbound(const rn_evaluator *ev, const rn_expr *name);
rn_status rn_bind(rn_evaluator *ev, const rn_expr *name, const rn_object *object);
/* What `name` is bound to in the current frame or those that enclose it, or NULL. */
const rn_object *rn_find_binding(const rn_evaluator *ev, const char *name);
/* Finds a name among the bindings, or else the dtypes, or else the dialect's names and the ops. */
rn_status rn_look_up(rn_evaluator *ev, const rn_expr *name, rn_object *out);
/* Finds only a def or an op, so that `shape` can still be called after `shape = shape(x)`. */
rn_status rn_look_up_callee(rn_evaluator *ev, const rn_expr *name, rn_object *out);

/* ---- expression.c ---- */

rn_status rn_evaluate(rn_evaluator *ev, const rn_expr *expr, rn_object *out);
/* As rn_evaluate, but refuses a def or an op that is not called. */
rn_status rn_evaluate_term(rn_evaluator *ev, const rn_expr *expr, rn_term *out);
/* Gives a tensor as it is, and makes a new tensor of a literal or a list. */
rn_status rn_make_tensor(rn_evaluator *ev, rn_location location, const rn_term *term,
                         const rn_value **out);
rn_status rn_evaluate_type(rn_evaluator *ev, const rn_expr *expr, rn_type *out);

/* ---- call.c ---- */

rn_status rn_apply_at(rn_evaluator *ev, rn_location location, const rn_op_def *op,
                      const rn_term *terms, size_t count, rn_object *out);
/* Evaluates each child of `call` into `out`, which must have room for them. */
rn_status rn_evaluate_arguments(rn_evaluator *ev, const rn_expr *call, rn_term *out);
/* Calls an op or a def. A def's names go under `scope`, which is generated if it is NULL. */
rn_status rn_evaluate_call(rn_evaluator *ev, const rn_expr *call, const char *scope,
                           rn_object *out);

/* Calls a def or an op that was passed as a value, on arguments by position. */
rn_status rn_call_object(rn_evaluator *ev, rn_location location, const rn_object *callee,
                         const rn_object *arguments, size_t count, rn_object *out);

/* ---- control.c ---- */

/* Evaluates a call of cond or while_loop. */
rn_status rn_evaluate_control(rn_evaluator *ev, const rn_expr *call, const rn_op_def *op,
                              rn_object *out);

/* ---- subscript.c and statement.c ---- */

rn_status rn_evaluate_index(rn_evaluator *ev, const rn_expr *expr, rn_object *out);
/* Keeps generated names from taking the backquoted names that the statements will bind. */
rn_status rn_promise_quoted_names(rn_graph *graph, const rn_statement *statement);
rn_status rn_evaluate_statements(rn_evaluator *ev, const rn_statement *statements);

#endif
