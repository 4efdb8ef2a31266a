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
 * and adds no node. A def is inlined: each call evaluates its body again, in a new frame. So is
 * each pass of a `for`, which leaves no trace of a loop in the graph. */
#ifndef RN_GRAPH_DSL_EVALUATOR_H
#define RN_GRAPH_DSL_EVALUATOR_H

#include "graph/dsl/syntax.h"
#include "graph/names.h"

typedef struct rn_frame rn_frame;
typedef struct rn_source_file rn_source_file;

/* The value of an expression. It is a term, unless it is an op or a def to be called. A string's
 * `count` is the number of the file that it was written in, where a path in it starts. */
typedef struct rn_object {
    rn_term term;
    bool is_tuple; /* a list that stands for several results */
    const rn_op_def *op;
    const rn_statement *def;
    const rn_frame *closure; /* the frame where the def was written, whose names it sees */
} rn_object;

static inline bool rn_is_callable(const rn_object *object) {
    return object->def || object->op;
}

typedef struct rn_binding {
    const rn_expr *name;
    rn_object object;
    size_t since;           /* the number of the execution that first bound it */
    const char *graph_name; /* which fetches its last value; or NULL */
    bool is_inherited;      /* a block bound again a name from around the def, which this hides */
    bool is_rebound;        /* by a block that is still open */
    struct rn_binding *next_rebound;
    const rn_source_file *file;  /* where it was written */
    const rn_source_file *rival; /* another imported file that has the name too, or NULL */
} rn_binding;

/* An activation record: the top level of a file, one call of a def, or one pass of a `for`. A pass
 * has the scope, the def and the depth of the frame that its loop is in. */
struct rn_frame {
    rn_map bindings;
    const char *scope;     /* the prefix of its names in the graph; NULL at the top level */
    const rn_frame *outer; /* the def's closure, the loop's frame, or the file's imports */
    rn_frame *caller;      /* or for a pass, the loop's frame */
    rn_source_file *file;  /* NULL in an importer's formula */
    const rn_statement *def;
    rn_location called_at;
    int depth;
    rn_object result;
    bool has_returned;

    const rn_statement *loop; /* of a pass */
    rn_term item;             /* of a pass: what the loop's names were bound to */
    const char *passes;       /* what the names of a pass end in, such as ".3" or ".3.0" */
    size_t block;             /* the execution that opened the innermost `for` or `if`, or 0 */
    rn_binding *rebound;      /* those of its bindings that have `is_rebound` */
};

/* The model's own source, or a file that it imports. */
struct rn_source_file {
    rn_source source;
    const rn_statement *program;
    size_t number;                  /* 0 for the model's own */
    const rn_source_file *importer; /* the first to import it; NULL for the model's own */
    rn_location imported_at;
    rn_frame imports; /* the names that it imports, which its own may hide */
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
    rn_source_file model;
    const rn_statement *program;         /* NULL for the pieces that the C calls take */
    RN_LIST(struct rn_module *) modules; /* the imported files */
    rn_frame top, *frame;
    rn_map scopes; /* from each generated scope to the number of times it was reused */
    int nesting;
    size_t steps, executions;
    const rn_dialect *dialect; /* optional */
    bool keeps_location;       /* leaves the graph's location alone */
};

/* One execution of one statement. */
typedef struct rn_execution {
    const rn_statement *statement;
    size_t number;     /* counts executions from 1 */
    size_t first_port; /* the first that it can have added */
} rn_execution;

/* Whether the same syntax may be evaluated many times, so that its work must be counted. */
static inline bool rn_is_expanding(const rn_evaluator *ev) {
    return ev->frame->caller;
}

/* Whether the statements are those of an imported file, outside its defs. */
static inline bool rn_is_importing(const rn_evaluator *ev) {
    return !ev->frame->def && ev->frame->file && ev->frame->file->importer;
}

/* ---- Errors and limits: evaluator.c ---- */

/* Adds the imports that led to a file to this thread's error. */
void rn_trace_imports(const rn_source_file *file);
/* Adds the location, its source line and the calls, passes and imports that led there. */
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
/* Counts a string that has just been made, and is NULL if that failed. */
rn_status rn_evaluator_count_text(rn_evaluator *ev, const char *text);
/* Makes the string "scope/name". */
rn_status rn_evaluator_join(rn_evaluator *ev, const char *scope, const char *name,
                            const char **out);
/* Sets the source location of the nodes that are added next, and gives the builder for them. */
rn_status rn_evaluator_builder(rn_evaluator *ev, rn_location location, rn_builder **out);
/* Describes an object for a message: "a tensor", "a def" and so on. */
const char *rn_object_description(const rn_object *object);

/* ---- bindings.c ---- */

/* The frame's own binding of a name, or NULL. */
rn_binding *rn_binding_in(const rn_frame *frame, const char *name);
/* Adds a binding to any frame. */
rn_status rn_bind_in(rn_evaluator *ev, rn_frame *frame, const rn_binding *binding,
                     rn_binding **out);
/* Refuses a name that the current frame has bound already. */
rn_status rn_check_unbound(const rn_evaluator *ev, const rn_expr *name);
rn_status rn_bind(rn_evaluator *ev, const rn_expr *name, const rn_object *object);
/* What `name` is bound to in the current frame or those that enclose it, or NULL. */
const rn_object *rn_find_binding(const rn_evaluator *ev, const char *name);
/* Finds a name among the bindings, or else the dtypes, or else the dialect's names, the ops and
 * the named dimensions. */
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

/* ---- known.c ---- */

/* What needs a value at load. Both are string literals. */
typedef struct rn_need {
    const char *use;    /* as in rn_assumption */
    const char *advice; /* for when the value is not known */
} rn_need;

/* Turns the tensors in a term into literals, and records that they can no longer be fed. */
rn_status rn_make_known(rn_evaluator *ev, rn_location location, const rn_need *need, rn_term *term);
/* Whether the expression calls the op `range`. */
bool rn_is_range(rn_evaluator *ev, const rn_expr *expr);
/* As rn_evaluate, but a `range` of integers gives a list, and adds no node. */
rn_status rn_evaluate_at_load(rn_evaluator *ev, const rn_expr *expr, const rn_need *need,
                              rn_object *out);
/* Appends a number, a string or a dtype as an f-string shows it. Gives false for anything else. */
bool rn_append_literal(rn_text *text, const rn_term *term, int width);
rn_status rn_evaluate_format(rn_evaluator *ev, const rn_expr *format, rn_term *out);
/* Gives the size of a named dimension, or leaves `out` alone if no input has one of that name. */
rn_status rn_read_dimension(rn_evaluator *ev, const rn_expr *name, rn_object *out);

/* ---- naming.c ---- */

/* Keeps generated names from taking the backquoted names that the statements will bind. */
rn_status rn_promise_quoted_names(rn_graph *graph, const rn_statement *statement);
/* The name "_" discards what it is bound to, and may be used again. */
bool rn_is_dropped(const rn_expr *name);
/* The name that a binding would have in the graph. */
rn_status rn_qualify(rn_evaluator *ev, const rn_expr *name, const char **out);
/* Binds a name for a statement, and names the object's tensors in the graph. */
rn_status rn_define(rn_evaluator *ev, const rn_execution *e, const rn_expr *name, rn_object object);
/* After a block, gives each name that it bound again to its last value in the graph too. */
rn_status rn_name_last_values(rn_evaluator *ev);

/* ---- blocks.c, import.c and defines.c ---- */

typedef rn_status rn_executor(rn_evaluator *ev, const rn_execution *e);
rn_executor rn_execute_for, rn_execute_if, rn_execute_import;
/* Makes a string that was written in an imported file a path from the model's folder. */
rn_status rn_rebase_path(rn_evaluator *ev, rn_term *path);
/* Whether the library of layers has a def of that name. */
bool rn_is_library_layer(const char *name);
/* The imported files, and NULL past the last. */
const rn_source_file *rn_imported_file(const rn_evaluator *ev, size_t index);
void rn_release_modules(rn_evaluator *ev);
/* Evaluates the value of a `const`, which the setting "define" may replace. */
rn_status rn_evaluate_const(rn_evaluator *ev, const rn_statement *statement, rn_object *out);
/* Refuses a "define" that names no const. */
rn_status rn_check_defines(const rn_evaluator *ev);

/* ---- subscript.c and statement.c ---- */

rn_status rn_evaluate_index(rn_evaluator *ev, const rn_expr *expr, rn_object *out);
/* Refuses what cannot be unpacked into these names. A tensor becomes the list of its rows. */
rn_status rn_prepare_unpacking(rn_evaluator *ev, const rn_expr *names, rn_location location,
                               rn_object *object);
rn_status rn_evaluate_statements(rn_evaluator *ev, const rn_statement *statements);

#endif
