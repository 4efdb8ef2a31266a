/* Checks that replacing some values leaves true what was concluded from them at load. */
#ifndef RN_GRAPH_ASSUMPTIONS_H
#define RN_GRAPH_ASSUMPTIONS_H

#include "graph/snapshot.h"

/* The values that a run feeds, or that a copy of the graph makes into inputs or variables. */
typedef struct rn_replacements {
    const char *verb; /* completes "cannot", before a value's name */
    bool (*is_replaced)(const void *context, const rn_value *value);
    /* Whether a variable's initial value is used as it was at load. NULL says that none is. */
    bool (*is_needed)(const void *context, const rn_node *variable);
    const void *context;
} rn_replacements;

/* Fails if a replacement could contradict what was built into the graph at load. */
rn_status rn_check_assumptions(const rn_snapshot *graph, const rn_replacements *replacements);

#endif
