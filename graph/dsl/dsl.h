/* The graph language: whole programs, and the pieces of it that the C calls take as strings. */
#ifndef RN_GRAPH_DSL_DSL_H
#define RN_GRAPH_DSL_DSL_H

#include "graph/dsl/syntax.h"
#include "graph/graph.h"

/* Adds a program to the graph. `name` is what errors call it. */
rn_status rn_dsl_read(rn_graph *graph, const char *name, const uint8_t *bytes, size_t size);
/* Reads a type such as "f32[batch, 3]". */
rn_status rn_dsl_read_type(rn_graph *graph, const char *text, rn_type *out);
/* Applies an op to the `leading` terms, followed by the arguments in `text`, such as "axis=1". */
rn_status rn_dsl_apply(rn_graph *graph, const rn_op_def *op, const rn_term *leading, size_t count,
                       const char *text, rn_results *out);
/* Evaluates an expression that was parsed from `source`. Each of the `terms` is bound to its
 * keyword. Gives a tensor, or NULL for `none`. */
rn_status rn_dsl_evaluate(rn_graph *graph, const rn_source *source, const rn_expr *expr,
                          const rn_term *terms, size_t count, const rn_value **out);

#endif
