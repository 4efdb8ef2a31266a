/* Conditionals and loops: nodes that own regions of the graph.
 *
 * A callback builds a region's nodes through graph->builder, as anywhere else. They may read any
 * value of the regions around them, and nothing outside may read them. Constants and inputs belong
 * to no region, wherever they are made. To add other nodes further out, set graph->region to one of
 * its parents (NULL is the top), and put it back afterwards.
 *
 * The functions here keep their error in builder.status too. After a failure the open regions and
 * scopes are as they were before the call, so a caller may clear the status and go on. */
#ifndef RN_GRAPH_CONTROL_H
#define RN_GRAPH_CONTROL_H

#include "graph/graph.h"

enum { RN_MAX_REGION_DEPTH = 64 };

/* Fills `out`: the results of a branch, the one of a loop's test, or a loop's next variables.
 * `variables` is NULL for a branch. A failure may be returned, or left in builder.status. */
typedef rn_status rn_region_builder(rn_graph *graph, void *context,
                                    const rn_value *const *variables, const rn_value **out);

/* The predicate is a bool of one element. The branches give `count` results each, at least one, of
 * the same dtypes; a result's shape is what the two agree on. */
rn_status rn_graph_add_cond(rn_graph *graph, const rn_value *predicate,
                            rn_region_builder *build_then, rn_region_builder *build_else,
                            void *context, int count, const rn_value **out);

/* These build a cond in steps, for a caller that learns the count as it goes. They only return
 * their errors. `branches` are two regions in graph->arena. Open each in turn, build it, set its
 * `results` and go back to its `parent`; then join them. */
rn_status rn_graph_open_region(rn_graph *graph, rn_region *region);
rn_status rn_graph_join_branches(rn_graph *graph, const rn_value *predicate, rn_region *branches,
                                 const rn_value **out);

typedef struct rn_loop {
    const rn_value *const *initial;
    int count; /* at least one */
    /* The shape invariant of each variable, in which only an unknown size or rank may change
     * between steps. NULL takes the shapes of the initial values. A run that breaks an invariant
     * fails. */
    const rn_shape *shapes;
    rn_region_builder *test; /* gives a bool of one element, before each step */
    rn_region_builder *body;
    void *context;
} rn_loop;

/* `out` gets the variables as they are when the test first fails. */
rn_status rn_graph_add_loop(rn_graph *graph, const rn_loop *loop, const rn_value **out);

/* These build a loop in steps, in the same way. Each region starts with a parameter for each loop
 * variable, which the caller lists in its `parameters`. */
rn_status rn_graph_add_parameter(rn_graph *graph, int position, const rn_value *initial,
                                 const rn_shape *shape, const rn_value **out);
rn_status rn_graph_join_loop(rn_graph *graph, rn_values initial, rn_region *regions,
                             const rn_value **out);

#endif
