/* Allocating refcounted buffers from free lists, which later iterations and runs reuse. */
#include "runtime/resources/refcounted.h"

#include "base/memory.h"

/* Up to 1 MiB a buffer is rounded up to its size class, so it serves any tensor of that class. */
enum { SMALLEST_POWER = 6, LAST_ROUNDED_POWER = 20, POWERS = 64 };

rn_status rn_refcounted_renew(rn_free_lists *free_lists, const rn_device_set *devices, int device,
                              size_t bytes, rn_refcounted **buffer) {
    if (!free_lists->free) {
        size_t count = (size_t)devices->count * POWERS;
        free_lists->free = rn_zalloc_array(count, sizeof(rn_refcounted *));
        if (!free_lists->free)
            return rn_out_of_memory();
        free_lists->count = count;
    }
    int power = SMALLEST_POWER;
    while (UINT64_C(1) << power < bytes)
        power++;
    rn_refcounted **free_list = &free_lists->free[device * POWERS + power];
    rn_refcounted_release(*buffer); /* it goes to the front of its free list */
    rn_refcounted *taken = *buffer = *free_list ? *free_list : rn_zalloc(sizeof *taken);
    if (!taken)
        return rn_out_of_memory();
    *free_list = taken->next;
    taken->free_list = free_list;
    taken->refcount = 1;
    if (bytes <= taken->allocation.bytes && taken->allocation.memory)
        return RN_OK;
    return rn_allocation_reserve(&taken->allocation, devices->items[device],
                                 power <= LAST_ROUNDED_POWER ? (size_t)1 << power : bytes);
}

void rn_free_lists_clear(rn_free_lists *free_lists) {
    for (rn_refcounted **free_list = free_lists->free;
         free_list && free_list < free_lists->free + free_lists->count; free_list++) {
        while (*free_list) {
            rn_refcounted *buffer = *free_list;
            *free_list = buffer->next;
            rn_allocation_release(&buffer->allocation);
            rn_free(buffer);
        }
    }
}

void rn_free_lists_release(rn_free_lists *free_lists) {
    rn_free_lists_clear(free_lists);
    rn_free(free_lists->free);
    *free_lists = (rn_free_lists){0};
}
