/* Collects the stand-ins that something needs, to report them in one error. A stand-in is the node
 * that an importer leaves for an op that runnel cannot compute. */
#ifndef RN_GRAPH_UNSUPPORTED_H
#define RN_GRAPH_UNSUPPORTED_H

#include "graph/node.h"

/* It is empty when zeroed. */
typedef struct rn_unsupported {
    RN_LIST(const rn_node *) examples; /* the first of each op type */
    size_t unlisted;                   /* nodes of further types, for which there was no room */
    rn_status status;
} rn_unsupported;

/* Call this for each node that is needed. It ignores all but stand-ins. */
void rn_unsupported_note(rn_unsupported *found, const rn_node *node);
/* Releases the list, and gives the error, or RN_OK if there was no stand-in. */
rn_status rn_unsupported_finish(rn_unsupported *found);

#endif
