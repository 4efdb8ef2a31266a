/* The state of the row analysis while it visits one op. */
#ifndef RN_GRAPH_ROWS_OPS_H
#define RN_GRAPH_ROWS_OPS_H

#include "graph/rows/analysis.h"

typedef struct rn_row_visit {
    rn_row_analysis *a;
    const rn_node *node;
    rn_row_tracer tracer;
    rn_call call;          /* with facts for its tensors, and its numbers resolved */
    rn_row_fact inherited; /* what all the results take from the arguments */
    bool has_counted_size; /* a size or another integer parameter depends on the number of rows */
    bool has_count;        /* some argument does */
    bool reads_positions;  /* some argument has a `span` */
    rn_row_note note;
} rn_row_visit;

/* A literal has no rows. */
static inline const rn_row_fact *rn_row_argument(const rn_row_visit *v, int param) {
    static const rn_row_fact literal = {.kind = RN_ROWS_SHARED};
    const rn_value *tensor = rn_call_tensor(&v->node->call, param);
    return tensor ? rn_fact_of(v->a, tensor) : &literal;
}

/* Whether every element is known to be 0, in any part of the batch. */
bool rn_fact_is_zero(const rn_row_fact *fact);

/* ---- positions.c ---- */

/* Corrects a result's fact for an op that makes or reads positions, and finds its bounds. */
void rn_rows_follow_positions(rn_row_visit *v, rn_row_fact *result);

#endif
