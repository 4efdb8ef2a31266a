/* Refcounting the constant pool's entries. */
#include "runtime/resources/constant_pool.h"

#include "base/memory.h"

rn_status rn_constant_pool_acquire(rn_constant_pool *pool, rn_fingerprint id, uint64_t bytes,
                                   rn_pooled_constant **out) {
    rn_pooled_constant *pooled = rn_map_get(&pool->by_id, &id, sizeof id);
    if (!pooled) {
        pooled = rn_alloc(sizeof *pooled);
        if (!pooled)
            return rn_out_of_memory();
        *pooled = (rn_pooled_constant){.constant.bytes = bytes, .id = id};
        rn_status status = rn_map_put(&pool->by_id, &pooled->id, sizeof id, pooled);
        if (status) {
            rn_free(pooled);
            return status;
        }
    }
    rn_constant_pool_retain(pooled, true);
    *out = pooled;
    return RN_OK;
}

void rn_constant_pool_retain(rn_pooled_constant *pooled, bool keeps_data) {
    pooled->refcount++;
    pooled->data_refcount += keeps_data;
}

void rn_constant_pool_release(rn_constant_pool *pool, rn_pooled_constant *pooled, bool kept_data) {
    if (kept_data && !--pooled->data_refcount) {
        rn_allocation_release(&pooled->own);
        if (pooled->pinned)
            rn_blob_unpin(pooled->pinned);
        pooled->pinned = NULL;
        pooled->constant.data = NULL;
    }
    if (--pooled->refcount)
        return;
    rn_map_remove(&pool->by_id, &pooled->id, sizeof pooled->id);
    rn_constant_release(&pooled->constant);
    rn_free(pooled);
}
