/* The names under which a graph's values are fed and fetched, and the names of its dimensions. */
#ifndef RN_GRAPH_NAMES_H
#define RN_GRAPH_NAMES_H

#include <string.h>

#include "graph/graph.h"

/* The current prefix of generated names. */
static inline const char *rn_graph_prefix(const rn_graph *graph) {
    return graph->prefix ? graph->prefix : "unnamed";
}

/* A prefix must leave room for the name of an op after it. */
static inline bool rn_is_usable_prefix(const char *name) {
    return strlen(name) <= RN_MAX_NAME / 2;
}

/* Names a value that is not yet committed. Its earlier names go on working. */
rn_status rn_graph_name(rn_graph *graph, const rn_value *value, const char *name);
/* Gives `copy` the names of `original`, which may be in another graph. `prefix` may be NULL, and is
 * as for rn_cloner_start. */
rn_status rn_graph_copy_names(rn_graph *graph, const rn_value *copy, const rn_value *original,
                              const char *prefix);
/* Takes a name for something that cannot be fetched. `what` is a static string such as "a list". */
rn_status rn_graph_reserve_name(rn_graph *graph, const char *name, const char *what);
/* Keeps a name from being generated, because a later statement is going to give it. */
rn_status rn_graph_promise_name(rn_graph *graph, const char *name);
/* Frees a name for the last value that a block bound to it, and gives the name to use. The value
 * that had it becomes "NAME.before". An input keeps its name for feeds, and a variable as its key,
 * so after those the name to use is "NAME:fetched" or "NAME.after". No session may exist yet. */
rn_status rn_graph_vacate_name(rn_graph *graph, const char *name, const char **out);
/* The name that the same value was given before this one, or NULL. */
const char *rn_graph_earlier_name(const rn_graph *graph, const char *name);
/* Appends all of a value's names, the latest first. */
rn_status rn_value_names(const rn_value *value, rn_names *out);
/* The first of stem, stem_1, stem_2, ... that is unused: `stem` itself, or a string in `arena`. */
rn_status rn_graph_unused_name(rn_graph *graph, rn_arena *arena, const char *stem,
                               const char **out);
/* "name" for result 0, and "name:index" for the others. Returns NULL when out of memory. */
const char *rn_result_name(rn_arena *arena, const char *name, size_t index);
/* Gives the node and each of its results a name such as "y/matmul", unless it has one. */
rn_status rn_graph_generate_names(rn_graph *graph, const rn_node_record *record);

/* These look a name up in a graph's map of names, or in a copy of it. Where there is no such value,
 * the first returns NULL, and the second fails and suggests a name. */
const rn_port *rn_names_get(const rn_map *names, const char *name);
rn_status rn_names_find(const rn_map *names, const char *name, const rn_port **out);

/* An imported name may mean one value to a feed and another to a fetch, as a key does that a
 * signature has among both its inputs and its outputs. This names the second "NAME:fetched". */
rn_status rn_graph_name_fetched(rn_graph *graph, const rn_value *value, const char *name);
/* As rn_names_find, for a fetch. */
rn_status rn_names_find_fetch(const rn_map *names, const char *name, const rn_port **out);

/* The code that stands for a named dimension in this graph's shapes. */
rn_status rn_graph_named_dim(rn_graph *graph, const char *name, int64_t *out_dim);
/* A new code, for a dimension that need not agree with others of the same name. */
rn_status rn_graph_distinct_dim(rn_graph *graph, const char *name, int64_t *out_dim);

#endif
