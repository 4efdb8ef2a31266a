/* What the language's cond and while_loop share. Each inlines the defs that it is given into
 * regions. */
#ifndef RN_GRAPH_DSL_CONTROL_H
#define RN_GRAPH_DSL_CONTROL_H

#include "graph/control.h"
#include "graph/dsl/evaluator.h"

/* One call of cond or while_loop. */
typedef struct rn_control {
    rn_evaluator *ev;
    const rn_expr *call;
    rn_object *arguments;
    const rn_expr **written; /* each argument's syntax, or NULL if it was left out */
    size_t count;
    const rn_value *max_iterations; /* if set, the loop has one more variable, as a counter */
    int variable_count;             /* not including the counter */
    bool error_has_location;        /* so the caller must not add one */
} rn_control;

/* Evaluates the arguments, and matches them to `names`, of which the first three are required. Any
 * further arguments follow those in order. */
rn_status rn_control_read(rn_control *c, const char *const *names, size_t name_count);
/* Refuses a value where a def or an op is needed, and the other way round. */
rn_status rn_control_check(const rn_control *c, size_t index, bool to_call);
/* Makes a tensor for argument `index`. A literal takes the dtype, unless that is RN_NO_DTYPE. */
rn_status rn_control_tensor(const rn_control *c, size_t index, const rn_term *term, rn_dtype dtype,
                            const rn_value **out);
/* Gives the next nodes the location of the call again, in place of where its last def ended. */
rn_status rn_control_restore_location(const rn_control *c);

/* cond.c and loop.c */
rn_status rn_evaluate_cond(rn_control *c, rn_object *out);
rn_status rn_evaluate_loop(rn_control *c, rn_object *out);

#endif
