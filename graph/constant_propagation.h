/* Small values worked out at load, so that the shapes they decide are checked at load too. */
#ifndef RN_GRAPH_CONSTANT_PROPAGATION_H
#define RN_GRAPH_CONSTANT_PROPAGATION_H

#include "base/memory.h"
#include "graph/node.h"

/* Fills in the `data` and `symbols` of a new op's results, in `arena`, if its arguments allow. An
 * op that would fail is left for a run to report, so only lack of memory is an error. */
rn_status rn_propagate_constants(rn_node *node, rn_arena *arena);

#endif
