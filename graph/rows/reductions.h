/* Reductions over the rows of all ranks, built from those over a rank's own and all_reduce. */
#ifndef RN_GRAPH_ROWS_REDUCTIONS_H
#define RN_GRAPH_ROWS_REDUCTIONS_H

#include "ops/builder.h"

typedef struct rn_ranks {
    rn_builder *b;
    int rank, count;
    /* An f64 scalar: how many different shares the batch has. It is `count`, or 1 in a run where
     * every rank has the whole batch. */
    const rn_value *shares;
} rn_ranks;

bool rn_can_reduce_across_ranks(const rn_op_def *op);
/* Builds the results of a call of such an op, whose axes include that of the rows. */
void rn_reduce_across_ranks(const rn_ranks *r, const rn_call *call, const rn_value **out);
/* The sum of a value over the shares, in its own dtype. */
const rn_value *rn_sum_across_ranks(const rn_ranks *r, const rn_value *value);

#endif
