/* Finding the weights of a frozen model, so that it can be fine-tuned. */
#ifndef RN_GRAPH_TRAINING_TRAINABLE_H
#define RN_GRAPH_TRAINING_TRAINABLE_H

#include "graph/graph.h"

/* Appends the constants that training would have changed. It fails if there are none, unless the
 * graph already has variables. */
rn_status rn_graph_find_weights(const rn_graph *graph, rn_value_list *out);

#endif
