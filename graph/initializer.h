/* Initial values of variables that are sized by an input, such as zeros([shape(x)[-1], 8]). */
#ifndef RN_GRAPH_INITIALIZER_H
#define RN_GRAPH_INITIALIZER_H

#include "graph/graph.h"

/* A variable is initialised before any input is fed. This gives a value equal to `initial`, in
 * which whatever was known of the inputs at load has become a constant. It still depends on an
 * input if more than that was read. Like a builder, it gives NULL after a failure. */
const rn_value *rn_graph_detach_sizes(rn_graph *graph, const rn_value *initial);

#endif
