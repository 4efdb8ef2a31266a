/* Heap memory, growing arrays and arenas. All of the library's allocation goes through here. */
#ifndef RN_BASE_MEMORY_H
#define RN_BASE_MEMORY_H

#include "base/status.h"

enum { RN_ALIGNMENT = 64 }; /* a cache line, and the widest vector */

/* Each gives NULL only on failure, even for 0 bytes, and sets no message. */
void *rn_alloc(size_t bytes);
void *rn_zalloc(size_t bytes);
void *rn_zalloc_array(size_t count, size_t item_size);
char *rn_strdup(const char *text);
void rn_free(void *memory);

/* Aligned to RN_ALIGNMENT, not zeroed, and released only by rn_aligned_free. */
void *rn_aligned_alloc(size_t bytes);
/* The same, but zeroed. The pages of a large one take no memory until they are written. */
void *rn_aligned_zalloc(size_t bytes);
/* As rn_aligned_alloc, for a block that will all be written: a large one gets large pages, which
 * fault in ten times faster. */
void *rn_dense_alloc(size_t bytes);
void rn_aligned_free(void *memory);

static inline size_t rn_align_up(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

#ifdef __GNUC__
#define RN_PREFETCH(address) __builtin_prefetch(address)
#define RN_PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2) /* into the second cache */
#else
#define RN_PREFETCH(address) ((void)(address))
#define RN_PREFETCH_FAR(address) ((void)(address))
#endif

typedef struct rn_extent {
    const void *start;
    size_t bytes;
} rn_extent;

/* Asks the caches for the first lines of some memory. `start` may be NULL. */
void rn_prefetch(rn_extent extent);

/* A growing array, empty when zeroed. Release it with rn_free(list.items). */
#define RN_LIST(type)           \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Appends an item, and is an expression of type rn_status. */
#define RN_PUSH(list, ...)                                                                    \
    (rn_list_reserve(&(list).items, &(list).capacity, (list).count + 1, sizeof *(list).items) \
         ? RN_OUT_OF_MEMORY                                                                   \
         : ((list).items[(list).count] = (__VA_ARGS__), (list).count++, RN_OK))

/* `items` is the address of the array's pointer. */
rn_status rn_list_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Many small objects that die together. Empty when zeroed; what it hands out never moves. */
typedef struct rn_arena {
    struct rn_arena_block *blocks;
    size_t used, size; /* of the newest block */
} rn_arena;

/* These give NULL on failure and set the message. Memory is zeroed. */
void *rn_arena_alloc(rn_arena *arena, size_t count, size_t item_size);
void *rn_arena_copy(rn_arena *arena, const void *items, size_t count, size_t item_size);
char *rn_arena_printf(rn_arena *arena, const char *format, ...) RN_PRINTF(2, 3);
/* What is in use of the newest block. */
rn_extent rn_arena_newest(const rn_arena *arena);
/* Frees every object, and keeps the newest block for the next. */
void rn_arena_reset(rn_arena *arena);
void rn_arena_release(rn_arena *arena);

#define RN_NEW(arena, type, count) ((type *)rn_arena_alloc(arena, (size_t)(count), sizeof(type)))

#endif
