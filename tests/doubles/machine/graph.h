/* Graphs and executable graphs: lists of recorded work, which a replay copies into a stream. */
#ifndef RN_TESTS_DOUBLES_MACHINE_GRAPH_H
#define RN_TESTS_DOUBLES_MACHINE_GRAPH_H

#include "tests/doubles/machine/stream.h"

/* The most streams that one capture can span. */
enum { DBL_MAX_BRANCHES = 8 };

/* A vector clock: how many nodes of each of a capture's streams lie at or before some point. Two
 * graphs have the same topology if their nodes have the same clocks. */
typedef struct dbl_clock {
    uint32_t nodes[DBL_MAX_BRANCHES];
} dbl_clock;

typedef struct dbl_node {
    uint64_t id; /* an executable's node keeps the id of the node that it was instantiated from */
    dbl_clock clock;
    dbl_work *work;
} dbl_node;

/* They are in the order of capture, which puts each after those that it depends on. */
typedef struct dbl_nodes {
    dbl_node *items;
    size_t count, capacity;
} dbl_nodes;

/* The list takes the work. */
void dbl_nodes_add(dbl_nodes *nodes, dbl_work *work, dbl_clock clock);
void dbl_nodes_free(dbl_nodes *nodes);

/* Its kind is DBL_GRAPH or DBL_EXECUTABLE. */
typedef struct dbl_graph {
    dbl_object object;
    dbl_nodes nodes;
    dbl_mark last_launch;
} dbl_graph;

/* Creates a graph in the current context, with copies of the nodes. */
dbl_graph *dbl_graph_create(dbl_kind kind, const dbl_nodes *nodes);
void dbl_graph_destroy(dbl_graph *graph);
/* Returns the node other work, which it takes. Launches that are already queued keep the old work.
 */
void dbl_node_replace(dbl_node *node, dbl_work *work);
/* It is a finding if the node's module, generator or event has been destroyed. */
void dbl_node_check_owner(const dbl_node *node);
/* Queues a copy of each node, after the executable's previous launch. */
void dbl_graph_launch(dbl_graph *executable, dbl_stream *stream);

#endif
