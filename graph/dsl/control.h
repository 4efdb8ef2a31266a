/* What the language's cond and while_loop share. They expand the defs that they are given inside
 * regions. */
#ifndef RN_GRAPH_DSL_CONTROL_H
#define RN_GRAPH_DSL_CONTROL_H

#include "graph/control.h"
#include "graph/dsl/evaluator.h"

/* One call of either. */
typedef struct rn_control {
    rn_evaluator *ev;
    const rn_expr *call;
    rn_object *arguments;
    const rn_expr **written; /* each argument, or NULL if it was left out */
    size_t count;
    const rn_value *max_iterations; /* of a loop, which then counts them in one more variable */
    int variable_count;             /* not counting that one */
    bool error_has_location;        /* its error already says where */
} rn_control;

/* The first three are required. Those past the names are kept, in order. */
rn_status rn_control_read(rn_control *c, const char *const *names, size_t name_count);
/* Refuses a value where a def or an op is needed, and the other way round. */
rn_status rn_control_check(const rn_control *c, size_t index, bool to_call);
/* A literal takes the dtype, unless that is RN_NO_DTYPE. */
rn_status rn_control_tensor(const rn_control *c, size_t index, const rn_term *term, rn_dtype dtype,
                            const rn_value **out);
/* The owner's node is written where the call is, not where its last def ended. */
rn_status rn_control_restore_location(const rn_control *c);

/* cond.c and loop.c */
rn_status rn_evaluate_cond(rn_control *c, rn_object *out);
rn_status rn_evaluate_loop(rn_control *c, rn_object *out);

#endif
