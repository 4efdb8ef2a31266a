/* Refcounted buffers, which hold what segments pass on, loop variables and the items of tensor
 * lists, so that passing a tensor on copies nothing. They belong to one run, and so need no lock.
 */
#ifndef RN_RUNTIME_RESOURCES_REFCOUNTED_H
#define RN_RUNTIME_RESOURCES_REFCOUNTED_H

#include "runtime/resources/device_set.h"

typedef struct rn_refcounted {
    char *memory;
    size_t bytes, refcount;
    struct rn_refcounted **free_list, *next; /* where it goes when its refcount is 0 */
} rn_refcounted;

/* The buffers that nothing holds, in one free list for each device and power-of-two size class.
 * Empty when zeroed. */
typedef struct rn_free_lists {
    struct rn_size_class *classes;
    size_t count;
} rn_free_lists;

/* A tensor in memory. If it has no buffer, that memory lasts for the whole run. */
typedef struct rn_tensor_ref {
    rn_type type;
    int device;
    char *data;
    rn_refcounted *buffer;
} rn_tensor_ref;

/* Replaces *buffer by one that nothing else holds, which may be the same one. */
rn_status rn_refcounted_renew(rn_free_lists *free_lists, const rn_device_set *devices, int device,
                              size_t bytes, rn_refcounted **buffer);
/* Whether that would free the memory of a buffer that is too small. */
bool rn_refcounted_would_free(const rn_free_lists *free_lists, int device, size_t bytes,
                              const rn_refcounted *buffer);
/* The size of the buffers on that device that nothing holds. */
size_t rn_free_lists_bytes(const rn_free_lists *free_lists, int device);
/* Frees those of them that do not share a slab with one that is held. */
void rn_free_lists_clear(rn_free_lists *free_lists);
/* Every buffer must have been released. */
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
