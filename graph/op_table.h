/* The ops that users can call by name: those of ops/table.h, and those that differentiate a graph.
 * The language, the C builder and the op reference are all made from this table. */
#ifndef RN_GRAPH_OP_TABLE_H
#define RN_GRAPH_OP_TABLE_H

#include "ops/table.h"

/* The ops that are not in RN_GRADIENT_OPS are defined in graph/training/. */
#define RN_TRAINING_OPS(X) X(gradients) RN_GRADIENT_OPS(X) X(sgd) X(adam) X(adamw)

RN_TRAINING_OPS(RN_DECLARE_OP)

/* Finds an op by its name or a synonym. Returns NULL if there is none that users may call. */
const rn_op_def *rn_op_find(const char *name);
/* The same among a graph's custom ops too. The graph may be NULL. */
const rn_op_def *rn_graph_find_op(const rn_graph *graph, const char *name);
/* Finds cond or while_loop. They take defs, so only the language can call them. */
const rn_op_def *rn_control_op_find(const char *name);
/* Offers every name that rn_graph_find_op knows as a correction for a misspelt one. */
void rn_op_offer_names(const rn_graph *graph, rn_guess *guess);

#endif
