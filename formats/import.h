/* What the importers of other formats share.
 *
 * For each node of its file an importer calls rn_import_begin, builds through graph->builder, and
 * names the results with rn_import_name. If building failed, rn_import_stand_ins first puts a
 * stand-in for each result, so that the failure matters only to a run that needs one. */
#ifndef RN_FORMATS_IMPORT_H
#define RN_FORMATS_IMPORT_H

#include "graph/graph.h"
#include "tensor/files/protobuf.h"

/* A node of the file. Its strings must last until the graph is committed. */
typedef struct rn_import_node {
    const char *name, *op;
    size_t first_id; /* the id of the first of the graph's nodes that are made for it */
} rn_import_node;

/* Starts a node. The graph's nodes that follow get generated names, prefixed by `name`. */
rn_import_node rn_import_begin(rn_graph *graph, const char *name, const char *op);

/* Names a result, and gives the value that has the name. That is `value` itself if it was made for
 * this node and has no name yet. Otherwise it is an identity of it, so that feeding one name does
 * not affect the readers of another. */
const rn_value *rn_import_name(rn_graph *graph, const rn_import_node *node, const rn_value *value,
                               const char *name);

/* Makes stand-ins of those types: results that can be fed but not computed. Their reason is the
 * builder's failure, which is cleared; if it has none, the op is one that runnel lacks. Running out
 * of memory and exceeding the limit on nodes are returned instead. `inputs` may hold NULLs. */
rn_status rn_import_stand_ins(rn_graph *graph, const rn_import_node *node, rn_values inputs,
                              const rn_type *types, int count, const rn_value **out);

/* A constant of a checked shape, whose little-endian elements are `bytes`, somewhere in `blob`. */
const rn_value *rn_import_constant(rn_graph *graph, rn_blob *blob, rn_bytes bytes,
                                   const rn_type *type);

/* Makes an attribute a keyword argument of a custom op. `value` is `none` if the importer cannot
 * read it, which is an error, since the op would silently get its default. */
rn_term rn_import_custom_attribute(rn_builder *b, const rn_op_def *op, const char *name,
                                   rn_term value);

/* Adds a string field to the graph's metadata, unless it is empty. */
rn_status rn_import_metadata(rn_graph *graph, const char *key, rn_message value);

#endif
