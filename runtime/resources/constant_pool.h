/* A session's constants, given and folded, known by a fingerprint of how they came to be. Plans
 * share them by counting, under the compile lock. One whose readers all have their own form of it,
 * as packed or uploaded weights, stays in the pool without its data. */
#ifndef RN_RUNTIME_RESOURCES_CONSTANT_POOL_H
#define RN_RUNTIME_RESOURCES_CONSTANT_POOL_H

#include "runtime/resources/device_set.h"

typedef struct rn_pooled_constant {
    rn_constant constant;
    rn_fingerprint id;
    rn_allocation own;              /* empty if the data is the graph's */
    size_t refcount, data_refcount; /* the second counts some of the first */
} rn_pooled_constant;

/* Empty when zeroed. */
typedef struct rn_constant_pool {
    rn_map by_id;
} rn_constant_pool;

/* A new reference, which keeps the data; a constant that the pool lacked has none yet. */
rn_status rn_constant_pool_acquire(rn_constant_pool *pool, rn_fingerprint id, size_t bytes,
                                   rn_pooled_constant **out);
void rn_constant_pool_retain(rn_pooled_constant *pooled, bool keeps_data);
void rn_constant_pool_release(rn_constant_pool *pool, rn_pooled_constant *pooled, bool kept_data);

#endif
