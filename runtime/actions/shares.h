/* Memory that loop variables and the items of lists share by counting, so that passing a tensor on
 * copies nothing. It belongs to one run at a time, and takes no lock. */
#ifndef RN_RUNTIME_ACTIONS_SHARES_H
#define RN_RUNTIME_ACTIONS_SHARES_H

#include "runtime/machine.h"

typedef struct rn_share {
    rn_block block;
    size_t references;
    struct rn_share **shelf, *next; /* where it waits while nothing holds it */
} rn_share;

/* The shares that are free, by device and by the power of two that holds them. Empty when zeroed.
 */
typedef struct rn_shelves {
    rn_share **free;
    size_t count;
} rn_shelves;

/* A tensor in memory. Without a share, that memory lasts for the whole run. */
typedef struct rn_held {
    rn_type type;
    int device;
    char *data;
    rn_share *share;
} rn_held;

/* Makes *share memory that nothing else holds, keeping the one that is there if it will do. */
rn_status rn_share_renew(rn_shelves *shelves, const rn_machine *machine, int device, size_t bytes,
                         rn_share **share);
/* Frees the shares that nothing holds. */
void rn_shelves_clear(rn_shelves *shelves);
/* Nothing may hold any. */
void rn_shelves_release(rn_shelves *shelves);

/* These two take NULL. */
static inline rn_share *rn_share_retain(rn_share *share) {
    if (share)
        share->references++;
    return share;
}

static inline void rn_share_drop(rn_share *share) {
    if (!share || --share->references)
        return;
    share->next = *share->shelf;
    *share->shelf = share;
}

#endif
