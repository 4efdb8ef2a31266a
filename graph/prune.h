/* Pruning: a copy of a graph with only the nodes that some values need. */
#ifndef RN_GRAPH_PRUNE_H
#define RN_GRAPH_PRUNE_H

#include "graph/graph.h"

/* All of its values are at the top level of the graph. */
typedef struct rn_prune_options {
    rn_values inputs;    /* become inputs, so what only they need is dropped */
    rn_values variables; /* constants that become variables */
    rn_values outputs;   /* of the copy; if there are none, the graph's own */
    bool keeps_names;    /* also keep every input, and every named value that can be computed */
} rn_prune_options;

/* Fails with RN_UNSUPPORTED if something that is kept needs an op that runnel cannot run. But a
 * graph with no input of its own is cut after an unsupported front end, such as one that decodes a
 * WAV file. */
rn_status rn_graph_prune(const rn_graph *graph, const rn_prune_options *options, rn_graph **out);

#endif
