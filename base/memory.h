/* Heap allocation, growable arrays, and arenas (bump allocators). All allocation goes through
 * here. */
#ifndef RN_BASE_MEMORY_H
#define RN_BASE_MEMORY_H

#include "base/status.h"

enum { RN_ALIGNMENT = 64 }; /* the size of a cache line, and of the widest SIMD vector */

/* These return NULL only on failure, even for 0 bytes, and do not set the error message. */
void *rn_alloc(size_t bytes);
void *rn_zalloc(size_t bytes);
void *rn_zalloc_array(size_t count, size_t item_size);
char *rn_strdup(const char *text);
void rn_free(void *memory);

/* Returns uninitialised memory aligned to RN_ALIGNMENT. Only rn_aligned_free may release it. */
void *rn_aligned_alloc(size_t bytes);
/* Like rn_aligned_alloc, but zeroed. The pages of a large block take no memory until written. */
void *rn_aligned_zalloc(size_t bytes);
/* Like rn_aligned_alloc, for a block that will be written in full. A large one asks for huge pages,
 * which fault in ten times faster. */
void *rn_dense_alloc(size_t bytes);
/* How much to allocate in place of a block that is too small. It grows by an eighth at least, so
 * that one which gains a little at every run, as a decoder's cache does, seldom needs fresh pages.
 */
static inline uint64_t rn_grown_bytes(uint64_t old_bytes, uint64_t needed) {
    return RN_MAX(needed, old_bytes + old_bytes / 8);
}
void rn_aligned_free(void *memory);

static inline size_t rn_align_up(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

#ifdef __GNUC__
#define RN_PREFETCH(address) __builtin_prefetch(address)
#define RN_PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2) /* into the L2 cache */
#else
#define RN_PREFETCH(address) ((void)(address))
#define RN_PREFETCH_FAR(address) ((void)(address))
#endif

typedef struct rn_extent {
    const void *start;
    size_t bytes;
} rn_extent;

/* Prefetches the first cache lines of a range of memory. `start` may be NULL. */
void rn_prefetch(rn_extent extent);

/* A growable array. A zeroed one is empty. Release it with rn_free(list.items). */
#define RN_LIST(type)           \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Appends an item. The expression has the type rn_status. */
#define RN_PUSH(list, ...)                                                                    \
    (rn_list_reserve(&(list).items, &(list).capacity, (list).count + 1, sizeof *(list).items) \
         ? RN_OUT_OF_MEMORY                                                                   \
         : ((list).items[(list).count] = (__VA_ARGS__), (list).count++, RN_OK))

/* Grows an array to hold at least `needed` items. `items` is the address of its pointer. */
rn_status rn_list_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* An arena holds many small objects that are freed together, and never moves them. A zeroed one is
 * empty. */
typedef struct rn_arena {
    struct rn_arena_block *blocks;
    size_t used, size; /* of the newest block */
} rn_arena;

/* These return zeroed or copied memory. On failure they return NULL and set the error message. */
void *rn_arena_alloc(rn_arena *arena, size_t count, size_t item_size);
void *rn_arena_copy(rn_arena *arena, const void *items, size_t count, size_t item_size);
char *rn_arena_printf(rn_arena *arena, const char *format, ...) RN_PRINTF(2, 3);
/* Returns the used part of the newest block. */
rn_extent rn_arena_newest(const rn_arena *arena);
/* Frees every object, but keeps the newest block for reuse. */
void rn_arena_reset(rn_arena *arena);
void rn_arena_release(rn_arena *arena);

#define RN_NEW(arena, type, count) ((type *)rn_arena_alloc(arena, (size_t)(count), sizeof(type)))

#endif
