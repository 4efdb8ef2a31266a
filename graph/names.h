/* The names under which a graph's values are fed and fetched. */
#ifndef RN_GRAPH_NAMES_H
#define RN_GRAPH_NAMES_H

#include "graph/graph.h"

/* What made-up names start with now. */
static inline const char *rn_graph_prefix(const rn_graph *graph) {
    return graph->prefix ? graph->prefix : "unnamed";
}

/* Names a value that is not yet committed. An earlier name of it goes on working. */
rn_status rn_graph_name(rn_graph *graph, const rn_value *value, const char *name);
/* Takes a name for something that cannot be fetched; `what` is a constant such as "a list". */
rn_status rn_graph_reserve_name(rn_graph *graph, const char *name, const char *what);
/* Keeps a name from being made up, until something is given it. */
rn_status rn_graph_promise_name(rn_graph *graph, const char *name);
/* The name that the same value was given before this one, or NULL. */
const char *rn_graph_earlier_name(const rn_graph *graph, const char *name);
/* The first of stem, stem_1, stem_2, ... that is free: `stem` itself, or a string in `arena`. */
rn_status rn_graph_free_name(rn_graph *graph, rn_arena *arena, const char *stem, const char **out);
/* "name" for result 0, and "name:index" for the others. NULL when out of memory. */
const char *rn_result_name(rn_arena *arena, const char *name, size_t index);
/* Gives the node and each of its results a name such as "y/matmul", unless it has one. */
rn_status rn_graph_make_up_names(rn_graph *graph, const rn_node_record *record);

/* `names` is a graph's map, or a copy of it. The first gives NULL where the second fails. */
const rn_port *rn_names_get(const rn_map *names, const char *name);
rn_status rn_names_find(const rn_map *names, const char *name, const rn_port **out);

#endif
