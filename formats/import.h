/* What the importers of other formats share.
 *
 * For each node of its file an importer calls rn_import_begin, builds through graph->builder, and
 * names the results with rn_import_name. If building failed, rn_import_give_up first puts a
 * stand-in for each result, so that the failure matters only to a run that needs one. */
#ifndef RN_FORMATS_IMPORT_H
#define RN_FORMATS_IMPORT_H

#include "graph/graph.h"
#include "tensor/files/protobuf.h"

/* A node of the file. Its strings must last until the graph is committed. */
typedef struct rn_import_node {
    const char *name, *op;
    size_t first_id; /* of the graph's nodes that are made for it */
} rn_import_node;

/* The nodes that follow get made-up names under `name`. */
rn_import_node rn_import_begin(rn_graph *graph, const char *name, const char *op);

/* Gives the value that answers to `name`: `value`, if it was made for this node and has no name
 * yet, or else its identity, so that feeding one name changes nothing that reads another. */
const rn_value *rn_import_name(rn_graph *graph, const rn_import_node *node, const rn_value *value,
                               const char *name);

/* Makes results of those types, which no run can compute. The reason is the builder's failure,
 * which is cleared; if it has none, the op is one that runnel lacks. Running out of memory and
 * passing the limit of nodes are not cleared, but returned. `inputs` may hold NULLs. */
rn_status rn_import_give_up(rn_graph *graph, const rn_import_node *node, rn_values inputs,
                            const rn_type *types, int count, const rn_value **out);

/* A constant of a checked shape, whose little-endian elements are `bytes`, somewhere in `blob`. */
const rn_value *rn_import_constant(rn_graph *graph, rn_blob *blob, rn_bytes bytes,
                                   const rn_type *type);

#endif
