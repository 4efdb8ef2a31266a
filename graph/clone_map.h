/* Inside the cloner: finding or making the target's counterpart of each thing that a node refers
 * to. What these allocate is in the target's arena. */
#ifndef RN_GRAPH_CLONE_MAP_H
#define RN_GRAPH_CLONE_MAP_H

#include "graph/clone.h"

/* The copy of a value or its substitute, or NULL if it has neither. */
const rn_value *rn_mapped_value(const rn_cloner *c, const rn_value *value);
/* Makes a new value the copy of `value`, and gives it the same names. */
rn_status rn_record_copy(rn_cloner *c, const rn_value *value, const rn_value *copy);
/* As rn_cloner_find, for each value. It fails if one has no counterpart. */
rn_status rn_counterpart_values(const rn_cloner *c, rn_values values, rn_values *out);
/* A value's type, with the target's codes for named dimensions. */
rn_type rn_counterpart_type(const rn_cloner *c, const rn_value *value);
/* Replaces a string by a copy. NULL stays as it is. */
rn_status rn_counterpart_string(const rn_cloner *c, const char **string);
/* The copy points to nothing in the source, and the numbers that are tensors are read again. */
rn_status rn_counterpart_call(const rn_cloner *c, const rn_call *call, rn_call *out);
/* A request whose leader has no copy takes over the leader's own request. */
rn_status rn_counterpart_request(rn_cloner *c, const rn_request *request, const rn_request **out);

/* Whether a region gets a copy of its own. If not, its nodes go to the cloner's target region. */
static inline bool rn_region_is_copied(const rn_cloner *c, const rn_region *region) {
    return region && region->depth > c->source_depth;
}

/* The copies of the two regions of a cond or a loop. They are made, empty, on first use. */
rn_status rn_counterpart_regions(rn_cloner *c, const rn_node *owner, rn_region **out);
/* Sends the target's next nodes to the counterpart of a region. */
rn_status rn_open_counterpart_region(rn_cloner *c, const rn_region *region);

#endif
