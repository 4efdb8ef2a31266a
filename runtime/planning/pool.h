/* A session's constants, given and folded, known by a fingerprint of how they came to be. Plans
 * share them by counting, under the planning lock. One whose readers all have their own form of it,
 * as packed or uploaded weights, stays in the pool without its data. */
#ifndef RN_RUNTIME_PLANNING_POOL_H
#define RN_RUNTIME_PLANNING_POOL_H

#include "runtime/machine.h"

typedef struct rn_pooled {
    rn_constant constant;
    rn_fingerprint id;
    rn_block own;                       /* empty if the data is the graph's */
    size_t references, data_references; /* the second counts some of the first */
} rn_pooled;

/* Empty when zeroed. */
typedef struct rn_pool {
    rn_map by_id;
} rn_pool;

/* A new reference, which keeps the data; a constant that the pool lacked has none yet. */
rn_status rn_pool_enter(rn_pool *pool, rn_fingerprint id, size_t bytes, rn_pooled **out);
void rn_pool_drop(rn_pool *pool, rn_pooled *pooled, bool kept_data);

#endif
