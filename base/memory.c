/* Heap allocation, growable arrays, and arenas (bump allocators). */
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/system.h"

void *rn_alloc(size_t bytes) {
    return bytes > PTRDIFF_MAX ? NULL : malloc(bytes ? bytes : 1);
}

void *rn_zalloc(size_t bytes) {
    return bytes > PTRDIFF_MAX ? NULL : calloc(1, bytes ? bytes : 1);
}

void *rn_zalloc_array(size_t count, size_t item_size) {
    return item_size && count > SIZE_MAX / item_size ? NULL : rn_zalloc(count * item_size);
}

char *rn_strdup(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = rn_alloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void rn_free(void *memory) {
    free(memory);
}

/* Windows has no aligned_alloc. So this allocates extra, and stores the distance back to malloc's
 * address in the four bytes before the aligned block. */
static void *alloc_aligned_to(size_t alignment, size_t bytes, void *(*alloc)(size_t)) {
    uint8_t *start = bytes > PTRDIFF_MAX ? NULL : alloc(bytes + alignment);
    if (!start)
        return NULL;
    uint32_t shift = (uint32_t)(alignment - (uintptr_t)start % alignment);
    memcpy(start + shift - sizeof shift, &shift, sizeof shift);
    return start + shift;
}

/* Filling fresh memory costs mostly page faults, which huge pages save. From this size on, a block
 * holds a whole one wherever it starts. */
enum { HUGE_PAGES_FROM = 4 << 20 };

static void *alloc_array(size_t bytes, void *(*alloc)(size_t)) {
    void *memory = alloc_aligned_to(RN_ALIGNMENT, bytes, alloc);
    if (memory && bytes >= HUGE_PAGES_FROM)
        rn_system_prefer_large_pages(memory, bytes);
    return memory;
}

void *rn_aligned_alloc(size_t bytes) {
    return alloc_array(bytes, rn_alloc);
}

void *rn_aligned_zalloc(size_t bytes) {
    return alloc_array(bytes, rn_zalloc);
}

enum { SMALL_PAGE = 4096 };

/* Huge pages take 2 MiB each, so the last one is used only if three quarters of it are needed. */
void *rn_dense_alloc(size_t bytes) {
    const size_t page = (size_t)2 << 20, paged = (bytes + page / 4) / page * page;
    /* Threads that share a block of a few pages run up to a tenth faster if it starts one. */
    if (!paged)
        return alloc_aligned_to(bytes < SMALL_PAGE ? RN_ALIGNMENT : SMALL_PAGE, bytes, rn_alloc);
    void *memory = alloc_aligned_to(page, RN_MAX(bytes, paged), rn_alloc);
    if (memory)
        rn_system_prefer_large_pages(memory, paged);
    return memory;
}

void rn_aligned_free(void *memory) {
    if (!memory)
        return;
    uint32_t shift;
    memcpy(&shift, (uint8_t *)memory - sizeof shift, sizeof shift);
    free((uint8_t *)memory - shift);
}

/* The hardware prefetcher takes over after the start of a longer read. */
enum { MAX_PREFETCH_BYTES = 2048 };

void rn_prefetch(rn_extent extent) {
    const char *start = extent.start;
    size_t bytes = start ? RN_MIN(extent.bytes, MAX_PREFETCH_BYTES) : 0;
    for (size_t at = 0; at < bytes; at += RN_ALIGNMENT - (uintptr_t)(start + at) % RN_ALIGNMENT)
        RN_PREFETCH_FAR(start + at);
}

rn_status rn_list_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return RN_OK;
    size_t grown = RN_MAX(needed, RN_MAX(8, *capacity * 2));
    if (grown > PTRDIFF_MAX / item_size)
        return rn_out_of_memory();
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, grown * item_size);
    if (!memory)
        return rn_out_of_memory();
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return RN_OK;
}

enum { ARENA_ALIGNMENT = 8, FIRST_BLOCK = 2048, LARGEST_BLOCK = 256 * 1024 };

typedef struct rn_arena_block {
    struct rn_arena_block *next;
    _Alignas(ARENA_ALIGNMENT) unsigned char bytes[];
} rn_arena_block;

static bool add_block(rn_arena *arena, size_t needed) {
    size_t size = RN_MIN(RN_MAX(arena->size * 2, FIRST_BLOCK), LARGEST_BLOCK);
    size = RN_MAX(size, needed);
    rn_arena_block *block = rn_zalloc(sizeof *block + size);
    if (!block)
        return false;
    block->next = arena->blocks;
    *arena = (rn_arena){block, 0, size};
    return true;
}

void *rn_arena_alloc(rn_arena *arena, size_t count, size_t item_size) {
    /* Small operands cannot overflow, so most calls skip the division. */
    bool is_valid_size =
        (count | item_size) < 1 << 15 || !item_size || count <= PTRDIFF_MAX / item_size;
    size_t bytes = rn_align_up(count * item_size, ARENA_ALIGNMENT);
    bool fits = arena->blocks && bytes <= arena->size - arena->used;
    if (!is_valid_size || (!fits && !add_block(arena, bytes))) {
        (void)rn_out_of_memory();
        return NULL;
    }
    arena->used += bytes;
    return arena->blocks->bytes + arena->used - bytes;
}

void *rn_arena_copy(rn_arena *arena, const void *items, size_t count, size_t item_size) {
    void *copy = rn_arena_alloc(arena, count, item_size);
    if (copy && count && item_size)
        memcpy(copy, items, count * item_size);
    return copy;
}

char *rn_arena_printf(rn_arena *arena, const char *format, ...) {
    char first[200]; /* most texts are short, and so are formatted only once */
    va_list args;
    va_start(args, format);
    int length = vsnprintf(first, sizeof first, format, args);
    va_end(args);
    size_t size = length < 0 ? SIZE_MAX : (size_t)length + 1;
    char *text = rn_arena_alloc(arena, size, 1);
    if (!text)
        return NULL;
    if (size <= sizeof first)
        return memcpy(text, first, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

rn_extent rn_arena_newest(const rn_arena *arena) {
    return (rn_extent){arena->blocks ? arena->blocks->bytes : NULL, arena->used};
}

static void free_blocks(rn_arena_block *block) {
    for (rn_arena_block *next; block; block = next) {
        next = block->next;
        rn_free(block);
    }
}

void rn_arena_reset(rn_arena *arena) {
    if (!arena->blocks)
        return;
    free_blocks(arena->blocks->next);
    arena->blocks->next = NULL;
    memset(arena->blocks->bytes, 0, arena->used);
    arena->used = 0;
}

void rn_arena_release(rn_arena *arena) {
    free_blocks(arena->blocks);
    *arena = (rn_arena){0};
}
