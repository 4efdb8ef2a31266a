/* Memory that loop variables and the items of lists share by counting, so that passing a tensor on
 * copies nothing. It belongs to one run at a time, and takes no lock. */
#ifndef RN_RUNTIME_RESOURCES_REFCOUNTED_H
#define RN_RUNTIME_RESOURCES_REFCOUNTED_H

#include "runtime/resources/device_set.h"

typedef struct rn_refcounted {
    rn_allocation allocation;
    size_t refcount;
    struct rn_refcounted **free_list, *next; /* where it waits while nothing holds it */
} rn_refcounted;

/* The shares that are free, by device and by the power of two that holds them. Empty when zeroed.
 */
typedef struct rn_free_lists {
    rn_refcounted **free;
    size_t count;
} rn_free_lists;

/* A tensor in memory. Without a share, that memory lasts for the whole run. */
typedef struct rn_tensor_ref {
    rn_type type;
    int device;
    char *data;
    rn_refcounted *buffer;
} rn_tensor_ref;

/* Makes *share memory that nothing else holds, keeping the one that is there if it will do. */
rn_status rn_refcounted_renew(rn_free_lists *free_lists, const rn_device_set *devices, int device,
                              size_t bytes, rn_refcounted **buffer);
/* Frees the shares that nothing holds. */
void rn_free_lists_clear(rn_free_lists *free_lists);
/* Nothing may hold any. */
void rn_free_lists_release(rn_free_lists *free_lists);

/* These two take NULL. */
static inline rn_refcounted *rn_refcounted_retain(rn_refcounted *buffer) {
    if (buffer)
        buffer->refcount++;
    return buffer;
}

static inline void rn_refcounted_release(rn_refcounted *buffer) {
    if (!buffer || --buffer->refcount)
        return;
    buffer->next = *buffer->free_list;
    *buffer->free_list = buffer;
}

#endif
