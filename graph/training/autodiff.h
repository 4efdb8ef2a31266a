/* Reverse-mode differentiation of a graph. */
#ifndef RN_GRAPH_TRAINING_AUTODIFF_H
#define RN_GRAPH_TRAINING_AUTODIFF_H

#include "graph/graph.h"

/* Adds the nodes that compute the gradient of the sum of the ys with respect to each x. An entry of
 * `out` is NULL if no y has a gradient for that x. `seeds` holds the gradient that each y starts
 * with, or is NULL to start with ones. */
rn_status rn_graph_differentiate(rn_graph *graph, rn_values ys, const rn_value *const *seeds,
                                 rn_values xs, const rn_value **out);
/* The same for a loss, which starts with `scale` unless that is NULL. */
rn_status rn_graph_differentiate_loss(rn_graph *graph, const rn_value *loss, const rn_value *scale,
                                      rn_values xs, const rn_value **out);

#endif
