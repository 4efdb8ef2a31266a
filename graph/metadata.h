/* What a loaded file says of itself, besides its computation: its metadata, and its own nodes. */
#ifndef RN_GRAPH_METADATA_H
#define RN_GRAPH_METADATA_H

#include "graph/graph.h"

/* Both are copied. A later value for a key replaces the earlier one. */
rn_status rn_graph_add_metadata(rn_graph *graph, rn_bytes key, rn_bytes value);
rn_status rn_graph_add_metadata_text(rn_graph *graph, const char *key, const char *value);
/* Gives a copy of a graph the metadata of its original. */
rn_status rn_graph_inherit_metadata(rn_graph *copy, const rn_graph *original);

#endif
