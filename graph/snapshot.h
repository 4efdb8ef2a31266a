/* A graph as it was at one moment: what a session keeps, while the graph grows or is freed. */
#ifndef RN_GRAPH_SNAPSHOT_H
#define RN_GRAPH_SNAPSHOT_H

#include "graph/files.h"
#include "graph/node.h"

typedef struct rn_snapshot {
    rn_graph *graph; /* a counted reference, which keeps the nodes alive */
    const rn_node **nodes;
    size_t node_count, port_count;
    const char **dim_names;
    size_t dim_name_count;
    rn_map names;
    const rn_model_file *model_files;
    const rn_assumption *assumptions;
    bool has_control_flow;
} rn_snapshot;

/* Fails with the graph's own error if it has one. */
rn_status rn_snapshot_take(const rn_graph *graph, rn_snapshot *out);
/* As rn_graph_find. */
rn_status rn_snapshot_find(const rn_snapshot *snapshot, const char *name, const rn_port **out);
/* It also accepts a snapshot that is zeroed or half made. */
void rn_snapshot_release(rn_snapshot *snapshot);

#endif
