/* One error for all the imported ops that something needs and runnel cannot compute. */
#ifndef RN_GRAPH_UNSUPPORTED_H
#define RN_GRAPH_UNSUPPORTED_H

#include "graph/node.h"

/* Empty when zeroed. */
typedef struct rn_unsupported {
    RN_LIST(const rn_node *) examples; /* the first of each op type */
    size_t unlisted;                   /* nodes of yet other types */
    rn_status status;
} rn_unsupported;

/* Takes any node that is needed, and notes it if it is a stand-in. */
void rn_unsupported_note(rn_unsupported *found, const rn_node *node);
/* Releases the list. RN_OK if nothing was noted. */
rn_status rn_unsupported_finish(rn_unsupported *found);

#endif
