/* Constant propagation: small values are evaluated at load, so that the shapes which they decide
 * can be checked at load too. */
#ifndef RN_GRAPH_CONSTANT_PROPAGATION_H
#define RN_GRAPH_CONSTANT_PROPAGATION_H

#include "base/memory.h"
#include "graph/node.h"

/* Fills in the `data` and `symbols` of a new op's results, in `arena`, if its arguments are
 * constant enough. An op that would fail is left for a run to report, so the only error is lack of
 * memory. */
rn_status rn_propagate_constants(rn_node *node, rn_arena *arena);

#endif
