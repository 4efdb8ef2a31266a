/* The pool of constants. */
#include "runtime/planning/pool.h"

#include "base/memory.h"

rn_status rn_pool_enter(rn_pool *pool, rn_fingerprint id, size_t bytes, rn_pooled **out) {
    rn_pooled *pooled = rn_map_get(&pool->by_id, &id, sizeof id);
    if (!pooled) {
        pooled = rn_alloc(sizeof *pooled);
        if (!pooled)
            return rn_out_of_memory();
        *pooled = (rn_pooled){.constant.bytes = bytes, .id = id};
        rn_status status = rn_map_put(&pool->by_id, &pooled->id, sizeof id, pooled);
        if (status) {
            rn_free(pooled);
            return status;
        }
    }
    pooled->references++;
    pooled->data_references++;
    *out = pooled;
    return RN_OK;
}

void rn_pool_drop(rn_pool *pool, rn_pooled *pooled, bool kept_data) {
    if (kept_data && !--pooled->data_references) {
        rn_block_release(&pooled->own);
        pooled->constant.data = NULL;
    }
    if (--pooled->references)
        return;
    rn_map_remove(&pool->by_id, &pooled->id, sizeof pooled->id);
    rn_constant_release(&pooled->constant);
    rn_free(pooled);
}
