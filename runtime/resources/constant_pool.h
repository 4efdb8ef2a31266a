/* The constant pool: a session's constants, given and folded, keyed by a hash of how they are
 * computed. Plans share them by refcount, under the compile lock. When every reader of a constant
 * has a prepacked or uploaded form of it, its plain data is freed and only those forms stay. */
#ifndef RN_RUNTIME_RESOURCES_CONSTANT_POOL_H
#define RN_RUNTIME_RESOURCES_CONSTANT_POOL_H

#include "base/deferred.h"
#include "runtime/resources/device_set.h"

typedef struct rn_pooled_constant {
    rn_constant constant;
    rn_fingerprint id;
    rn_allocation own;              /* empty if the data is the graph's */
    rn_blob *pinned;                /* the deferred blob that holds the data, or NULL */
    size_t refcount, data_refcount; /* all references, and those that need the plain data */
    uint64_t mark;                  /* of the last weighing of the caches that counted it */
} rn_pooled_constant;

/* Empty when zeroed. */
typedef struct rn_constant_pool {
    rn_map by_id;
} rn_constant_pool;

/* Finds or adds the constant, and takes a reference that keeps its data. A new one has no data yet.
 */
rn_status rn_constant_pool_acquire(rn_constant_pool *pool, rn_fingerprint id, uint64_t bytes,
                                   rn_pooled_constant **out);
void rn_constant_pool_retain(rn_pooled_constant *pooled, bool keeps_data);
void rn_constant_pool_release(rn_constant_pool *pool, rn_pooled_constant *pooled, bool kept_data);

#endif
