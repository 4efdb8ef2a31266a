/* A program's own ops. A set only grows, at the head of a list, so a graph can keep the head that
 * it was made with while the program adds more. */
#ifndef RN_GRAPH_CUSTOM_OPS_H
#define RN_GRAPH_CUSTOM_OPS_H

#include "ops/op.h"

/* The ops that a set had at one moment. It is empty when zeroed. */
typedef struct rn_custom_list {
    rn_custom_ops *owner; /* a counted reference */
    const struct rn_custom_entry *newest;
} rn_custom_list;

/* Each gives another reference. `ops` may be NULL. */
rn_custom_list rn_custom_list_of(const rn_custom_ops *ops);
rn_custom_list rn_custom_list_copy(rn_custom_list list);

/* Gives NULL if there is no op of that name. */
const rn_op_def *rn_custom_find(rn_custom_list list, const char *name);
void rn_custom_offer_names(rn_custom_list list, rn_guess *guess);
/* The position of the result of that name, or -1. The only result has any name. */
int rn_custom_result_index(const rn_op_def *op, const char *name);

#endif
