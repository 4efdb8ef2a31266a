/* Topological sorting by depth-first search. Nodes that are already in order keep that order. */
#ifndef RN_FORMATS_TOPOLOGICAL_SORT_H
#define RN_FORMATS_TOPOLOGICAL_SORT_H

typedef enum rn_visit_state { RN_UNVISITED, RN_VISITING, RN_VISITED } rn_visit_state;

/* The first member of each struct that is sorted. It starts zeroed. The search keeps its stack in
 * these, so it neither allocates nor recurses, however long a chain is. */
typedef struct rn_vertex {
    rn_visit_state state;
    struct rn_vertex *reader; /* the vertex from which the search reached this one */
} rn_vertex;

typedef struct rn_topological_sort {
    /* Gives the vertices that `vertex` reads, one at each call, and then NULL. */
    rn_vertex *(*next_input)(rn_vertex *vertex);
    /* Gets each vertex once, after those that it reads. */
    void (*append)(void *sorted, rn_vertex *vertex);
    void *sorted;
    /* The first vertex that was found on a cycle, or NULL. An edge that closes one is ignored. */
    const rn_vertex *on_cycle;
} rn_topological_sort;

/* Appends `root`, and before it all that it depends on, unless they have been appended. */
void rn_topological_visit(rn_topological_sort *sort, rn_vertex *root);

#endif
