/* Device and pinned memory, with a record of which bytes have been written, and by whom.
 *
 * Device memory is mapped without access, so that the host faults on it. An allocation is opened
 * when queued work first touches it, and closed again before the waiting call returns. */
#ifndef RN_TESTS_DOUBLES_MACHINE_MEMORY_H
#define RN_TESTS_DOUBLES_MACHINE_MEMORY_H

#include "tests/doubles/machine/object.h"

/* Which kernel threads last wrote and read a cell; see machine/access.c. */
typedef struct dbl_stamps {
    uint32_t write, read;
} dbl_stamps;

typedef struct dbl_block {
    dbl_object object;
    char *start;
    size_t size;
    char *mapping; /* with a margin on either side of the allocation */
    size_t mapping_size;
    uint8_t *written;      /* a flag for each byte */
    dbl_stamps *stamps[3]; /* for cells of 1, 2 and 4 bytes */
    size_t shadow_size;    /* of the mapping at stamps[0], which holds all four arrays */
    bool is_open;          /* queued work can touch it without a fault */
    /* Pinned memory has the state of each page, and the host's touches; see machine/pinned.h. */
    uint8_t *pages;
    struct dbl_touch *touches;
} dbl_block;

/* Allocates in the current context. Returns NULL if the GPU or the host has too little memory. */
dbl_block *dbl_block_create(dbl_kind kind, size_t size);
void dbl_block_destroy(dbl_block *block);
/* The allocation whose mapping holds the address, or NULL. */
dbl_block *dbl_block_near(dbl_kind kind, const void *address);

static inline bool dbl_within(const void *address, size_t bytes, const void *start, size_t size) {
    size_t offset = (uintptr_t)address - (uintptr_t)start;
    return offset <= size && bytes <= size - offset;
}

static inline bool dbl_overlap(const void *a, size_t a_size, const void *b, size_t b_size) {
    return a_size && b_size && (dbl_within(a, 1, b, b_size) || dbl_within(b, 1, a, a_size));
}

/* Returns the context's allocation that holds the whole range. If none does, that is a finding. */
dbl_block *dbl_device_block(const dbl_context *context, const void *address, size_t bytes,
                            const char *what);
/* Checks a range that is given as host memory, and returns whether it is pinned. Device memory,
 * freed memory and an overrun of pinned memory are findings. */
bool dbl_check_host_range(const void *address, size_t bytes);

/* Queued work uses these to open allocations, and to track which bytes have been written. */
void dbl_block_open(dbl_block *block);
void dbl_close_blocks(void);
void dbl_check_written(const dbl_block *block, const void *address, size_t bytes, const char *what);
void dbl_set_written(dbl_block *block, const void *address, size_t bytes, bool written);

/* Page protection, and the handler that explains the faults that it causes. */
size_t dbl_page_size(void);
/* Maps zeroed pages with that access, in place of those at `at` unless that is NULL. */
void *dbl_map(void *at, size_t size, int access);
void dbl_protect(void *start, size_t size, bool open);
void dbl_catch_faults(void);

#endif
