/* Cloning: replays the nodes of one graph in another, or in the same one, through a map of values.
 *
 * To copy `y = relu(x @ w)` so that it reads `z` in place of `x`:
 *
 *     rn_cloner_start(&c, graph, NULL, graph, "again");
 *     rn_cloner_substitute(&c, x, z);
 *     rn_clone_node(&c, matmul);      adds again/y/matmul = z @ w
 *     rn_clone_node(&c, relu);        adds again/y = relu(again/y/matmul)
 *     rn_cloner_release(&c);
 *
 * A copy keeps the names, the device request, the colocation and the source location of its
 * original, and a constant shares its tensor. Shapes are inferred again, because a substitute may
 * be known better or worse than the value that it replaces.
 *
 * Nodes are cloned in the order of their ids. A cond or a loop is cloned by cloning the nodes of
 * its regions and then the node itself, so there is no recursion over the graph. The functions that
 * add nodes also keep their error in the target's builder. The caller commits the target, and must
 * keep the source alive until then. */
#ifndef RN_GRAPH_CLONE_H
#define RN_GRAPH_CLONE_H

#include "graph/graph.h"

typedef struct rn_cloner {
    const rn_graph *source;
    rn_graph *target;
    const char *prefix;
    int source_depth;         /* regions nested no deeper than this are not copied */
    rn_region *target_region; /* where their nodes go */

    /* Each maps something of the source to what stands for it in the target. */
    rn_map values, requests, regions;
    rn_map anonymous; /* the set of values whose names are not copied */
    int64_t *dims;    /* the codes of named dimensions; NULL within one graph */

    /* The latest run of consecutive nodes that were copied unchanged, one for one. */
    struct {
        size_t first, source_end, target_end;
    } run;
    rn_arena arena;
} rn_cloner;

/* The nodes of `region`, which is NULL for the top level, will go to the region that is now open in
 * the target, and regions nested in it will be copied. With a `prefix`, the copy of "y" is named
 * "prefix/y" and counts as a generated name. A name that is taken gets a suffix. Release the cloner
 * even after a failure. */
rn_status rn_cloner_start(rn_cloner *c, const rn_graph *source, const rn_region *region,
                          rn_graph *target, const char *prefix);
void rn_cloner_release(rn_cloner *c);

/* From now on, copies read `substitute` where their originals read `value`. */
rn_status rn_cloner_substitute(rn_cloner *c, const rn_value *value, const rn_value *substitute);
/* The copy of this value will get a generated name in place of its own. */
rn_status rn_cloner_drop_names(rn_cloner *c, const rn_value *value);
/* The copy of a value, or its substitute. If it has neither, this is the value itself within one
 * graph, and otherwise NULL. */
const rn_value *rn_cloner_find(const rn_cloner *c, const rn_value *value);

/* Copies a node. Everything that it reads must have a copy or a substitute, unless the source is
 * the target. A result that has a substitute keeps it. */
rn_status rn_clone_node(rn_cloner *c, const rn_node *node);
/* Substitutes a new input for a value. The input takes the value's type and names. */
rn_status rn_clone_as_input(rn_cloner *c, const rn_value *value);
/* Substitutes a new variable for a constant. It takes the constant's names and starts as it. */
rn_status rn_clone_as_variable(rn_cloner *c, const rn_value *constant);
/* Calls an expansion's op again, in place of copying the nodes that it once added. It may add
 * different ones: `adam` updates whichever variables its loss now depends on. The results and the
 * random ops keep their names. */
rn_status rn_clone_expansion(rn_cloner *c, const rn_expansion *expansion);

/* Makes a new graph, lets `fill` clone into it, and commits it. Either graph may be freed first. */
typedef rn_status rn_clone_filler(rn_cloner *c, void *context);
rn_status rn_graph_clone_with(const rn_graph *graph, rn_clone_filler *fill, void *context,
                              rn_graph **out);

#endif
