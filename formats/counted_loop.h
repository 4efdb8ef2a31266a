/* The loop that importers build: a counter, a state, and rows that are gathered from each step. */
#ifndef RN_FORMATS_COUNTED_LOOP_H
#define RN_FORMATS_COUNTED_LOOP_H

#include "graph/graph.h"

typedef struct rn_counted_loop {
    /* the number of steps, an i64 scalar; NULL if only `is_open` ends the loop */
    const rn_value *count;
    rn_values state; /* before the first step */
    int row_count;
    /* If true, the loop also ends once state[0] is false, and the state may change its shapes. */
    bool is_open;
    /* Builds step t, which counts from 0. Gives the next state, and after it at least `row_count`
     * rows. A failure is left in the graph's builder. */
    rn_values (*step)(const void *context, const rn_value *t, rn_values state);
    const void *context;
} rn_counted_loop;

/* Gives the last state, and after it each row of all the steps, stacked; or after a failure
 * nothing. A loop that is known to take one step is unrolled. */
rn_values rn_counted_loop_build(rn_graph *graph, const rn_counted_loop *loop);

#endif
