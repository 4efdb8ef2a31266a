/* The loop that importers build: a counter, a state, and rows that are gathered from each step. */
#ifndef RN_FORMATS_COUNTED_LOOP_H
#define RN_FORMATS_COUNTED_LOOP_H

#include "graph/graph.h"

typedef struct rn_counted_loop {
    const rn_value *count; /* of steps: an i64 scalar, or NULL if only `is_open` ends it */
    rn_values state;       /* before the first step */
    int row_count;
    bool is_open; /* it also ends once state[0] is false, and the state may change its shapes */
    /* Builds step t, which counts from 0. Gives the next state, and after it at least `row_count`
     * rows. A failure is left in the graph's builder. */
    rn_values (*step)(const void *context, const rn_value *t, rn_values state);
    const void *context;
} rn_counted_loop;

/* Gives the last state, and after it each row of all the steps, stacked; or after a failure
 * nothing. A loop that is known to take one step is unrolled. */
rn_values rn_counted_loop_build(rn_graph *graph, const rn_counted_loop *loop);

#endif
