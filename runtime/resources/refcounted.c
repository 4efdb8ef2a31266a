/* Allocating refcounted buffers from free lists, which later iterations and runs reuse. The lists
 * are filled from slabs, so the items that a long loop collects lie side by side in memory. */
#include "runtime/resources/refcounted.h"

#include "base/memory.h"

/* Up to 1 MiB a buffer is rounded up to its size class, so it serves any tensor of that class. That
 * is also the most that a slab holds. */
enum { SMALLEST_POWER = 6, LAST_ROUNDED_POWER = 20, POWERS = 64 };

/* Buffers of one size that share an allocation. */
typedef struct rn_slab {
    struct rn_slab *next;
    rn_allocation allocation;
    size_t count;
    rn_refcounted buffers[];
} slab;

typedef struct rn_size_class {
    rn_refcounted *free;
    slab *slabs; /* the newest first */
    size_t buffer_count;
} size_class;

static void list_free_buffers(size_class *class, slab *from) {
    for (size_t i = from->count; i-- > 0;) {
        if (from->buffers[i].refcount)
            continue;
        from->buffers[i].next = class->free;
        class->free = &from->buffers[i];
    }
}

static void free_slab(size_class *class, slab **link) {
    slab *gone = *link;
    *link = gone->next;
    class->buffer_count -= gone->count;
    rn_allocation_release(&gone->allocation);
    rn_free(gone);
}

static size_t count_free(const slab *from) {
    size_t count = 0;
    for (size_t i = 0; i < from->count; i++)
        count += !from->buffers[i].refcount;
    return count;
}

static void free_idle_slabs(size_class *class) {
    class->free = NULL;
    for (slab **link = &class->slabs; *link;) {
        if (count_free(*link) == (*link)->count) {
            free_slab(class, link);
        } else {
            list_free_buffers(class, *link);
            link = &(*link)->next;
        }
    }
}

/* A slab adds a quarter to its class, which bounds the memory that is taken too early. */
static rn_status add_slab(size_class *class, rn_device *device, size_t bytes) {
    size_t count = RN_MAX(RN_MIN(class->buffer_count / 4, (1 << LAST_ROUNDED_POWER) / bytes), 1);
    slab *added = rn_zalloc(sizeof *added + count * sizeof *added->buffers);
    if (!added)
        return rn_out_of_memory();
    rn_status status = rn_allocation_reserve(&added->allocation, device, count * bytes);
    if (status) {
        rn_free(added);
        return status;
    }
    for (size_t i = 0; i < count; i++)
        added->buffers[i] = (rn_refcounted){.memory = (char *)added->allocation.memory + i * bytes,
                                            .bytes = bytes,
                                            .free_list = &class->free};
    added->count = count;
    added->next = class->slabs;
    class->slabs = added;
    class->buffer_count += count;
    list_free_buffers(class, added);
    return RN_OK;
}

/* A class that is not rounded may have a free buffer that is too small. That one is replaced, so
 * its buffers only ever grow, and a run that repeats the last allocates nothing. */
static rn_status refill(size_class *class, rn_device *device, int power, size_t bytes) {
    if (class->free) {
        slab **link = &class->slabs;
        while ((*link)->buffers != class->free)
            link = &(*link)->next;
        class->free = class->free->next;
        free_slab(class, link);
    }
    if (power <= LAST_ROUNDED_POWER)
        bytes = RN_MAX((size_t)1 << power, device->alignment);
    return add_slab(class, device, bytes);
}

static int power_of(size_t bytes) {
    int power = SMALLEST_POWER;
    while (UINT64_C(1) << power < bytes)
        power++;
    return power;
}

bool rn_refcounted_would_free(const rn_free_lists *free_lists, int device, size_t bytes,
                              const rn_refcounted *buffer) {
    if (!free_lists->classes)
        return false;
    const size_class *class = &free_lists->classes[device * POWERS + power_of(bytes)];
    bool comes_back = buffer && buffer->refcount == 1 && buffer->free_list == &class->free;
    const rn_refcounted *next = comes_back ? buffer : class->free;
    return next && next->bytes < bytes;
}

rn_status rn_refcounted_renew(rn_free_lists *free_lists, const rn_device_set *devices, int device,
                              size_t bytes, rn_refcounted **buffer) {
    if (!free_lists->classes) {
        size_t count = (size_t)devices->count * POWERS;
        free_lists->classes = rn_zalloc_array(count, sizeof(size_class));
        if (!free_lists->classes)
            return rn_out_of_memory();
        free_lists->count = count;
    }
    int power = power_of(bytes);
    size_class *class = &free_lists->classes[device * POWERS + power];
    rn_refcounted_release(*buffer); /* it goes to the front of its free list */
    *buffer = NULL;
    if (!class->free || class->free->bytes < bytes)
        RN_TRY(refill(class, devices->items[device], power, bytes));
    *buffer = class->free;
    class->free = (*buffer)->next;
    (*buffer)->refcount = 1;
    return RN_OK;
}

size_t rn_free_lists_bytes(const rn_free_lists *free_lists, int device) {
    size_t bytes = 0;
    for (int power = 0; free_lists->classes && power < POWERS; power++)
        for (const slab *s = free_lists->classes[device * POWERS + power].slabs; s; s = s->next)
            bytes += count_free(s) * s->buffers->bytes;
    return bytes;
}

void rn_free_lists_clear(rn_free_lists *free_lists) {
    for (size_t i = 0; i < free_lists->count; i++)
        free_idle_slabs(&free_lists->classes[i]);
}

void rn_free_lists_release(rn_free_lists *free_lists) {
    rn_free_lists_clear(free_lists);
    rn_free(free_lists->classes);
    *free_lists = (rn_free_lists){0};
}
