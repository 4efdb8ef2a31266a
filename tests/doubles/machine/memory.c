/* Device and pinned memory, as mappings whose page protection catches the host's mistakes. */
#include "tests/doubles/machine/memory.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/doubles/machine/pinned.h"

/* The driver promises only this alignment, so device memory is given no more than that. */
enum { ALIGNMENT = 256, MARGIN = 1 << 16 };

/* A quarantine: recently freed addresses are not reused, so that a stale pointer is recognised. */
static struct {
    char *mapping;
    size_t size;
} freed[512];
static size_t free_count;

static bool was_freed(const void *address) {
    for (size_t i = 0; i < DBL_COUNT(freed); i++)
        if (dbl_within(address, 1, freed[i].mapping, freed[i].size))
            return true;
    return false;
}

dbl_block *dbl_block_near(dbl_kind kind, const void *address) {
    for (dbl_object *object = dbl_objects[kind]; object; object = object->next) {
        dbl_block *block = (dbl_block *)object;
        if (dbl_within(address, 1, block->mapping, block->mapping_size))
            return block;
    }
    return NULL;
}

/* ---- Faults ---- */

static struct sigaction earlier_action;

static void explain_fault(int signal_number, siginfo_t *info, void *context) {
    (void)context;
    const void *address = info->si_addr;
    bool is_from_host = dbl_lock_unless_held();
    dbl_block *pinned = dbl_block_near(DBL_PINNED, address);
    if (is_from_host)
        dbl_origin = "on the host";
    if (dbl_block_near(DBL_MEMORY, address))
        dbl_finding("host dereference", "%p is device memory", address);
    if (pinned && !dbl_within(address, 1, pinned->start, pinned->size))
        dbl_finding("overrun", "%p is outside its pinned allocation", address);
    if (was_freed(address))
        dbl_finding("use after free", "%p has been freed", address);
    /* If the fault is not ours, the instruction faults again, and the earlier handler gets it. */
    if (pinned)
        dbl_pinned_fault(pinned, address, is_from_host);
    else
        sigaction(signal_number, &earlier_action, NULL);
    if (is_from_host)
        dbl_leave(NULL);
}

/* Test frameworks set their own handler for each test, so this one is installed again and again. */
void dbl_catch_faults(void) {
    struct sigaction found,
        ours = {.sa_sigaction = explain_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &ours, &found);
    if (found.sa_sigaction != explain_fault)
        earlier_action = found;
}

/* ---- Allocations ---- */

size_t dbl_page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}
static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

void *dbl_map(void *at, size_t size, int access) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    void *mapping = mmap(at, size, access, flags, -1, 0);
    DBL_MODELLED(mapping != MAP_FAILED, "the host cannot map %zu bytes", size);
    return mapping;
}

void dbl_protect(void *start, size_t size, bool open) {
    int status = mprotect(start, size, open ? PROT_READ | PROT_WRITE : PROT_NONE);
    DBL_MODELLED(status == 0, "the host cannot protect %zu bytes", size);
}

static void set_open(dbl_block *block, bool open) {
    dbl_protect(block->mapping + MARGIN, block->mapping_size - 2 * MARGIN, open);
    block->is_open = open;
}

static void add_shadows(dbl_block *block) {
    size_t cells = round_up(block->size, 4);
    block->shadow_size = (cells + cells / 2 + cells / 4) * sizeof(dbl_stamps) + cells;
    block->stamps[0] = dbl_map(NULL, block->shadow_size, PROT_READ | PROT_WRITE);
    block->stamps[1] = block->stamps[0] + cells;
    block->stamps[2] = block->stamps[1] + cells / 2;
    block->written = (uint8_t *)(block->stamps[2] + cells / 4);
}

dbl_block *dbl_block_create(dbl_kind kind, size_t size) {
    dbl_context *context = dbl_current();
    bool on_device = kind == DBL_MEMORY;
    if (size > (on_device ? context->memory - context->used : (size_t)1 << 36))
        return NULL;
    dbl_catch_faults();
    dbl_block *block = dbl_create(kind, sizeof *block, context);
    size_t offset = on_device ? ALIGNMENT : 0;
    block->size = size;
    block->mapping_size = round_up(offset + size, dbl_page_size()) + 2 * MARGIN;
    block->mapping = dbl_map(NULL, block->mapping_size, PROT_NONE);
    block->start = block->mapping + MARGIN + offset;
    add_shadows(block);
    if (on_device) {
        context->used += size;
        dbl_counts.live_bytes += (int64_t)size;
    } else {
        block->pages = dbl_allocate(size / dbl_page_size() + 1);
        set_open(block, true);
    }
    return block;
}

void dbl_block_destroy(dbl_block *block) {
    if (block->object.kind == DBL_MEMORY) {
        block->object.context->used -= block->size;
        dbl_counts.live_bytes -= (int64_t)block->size;
    } else {
        dbl_pinned_forget(block);
        free(block->pages);
    }
    munmap(block->stamps[0], block->shadow_size);
    size_t slot = free_count++ % DBL_COUNT(freed);
    if (freed[slot].mapping)
        munmap(freed[slot].mapping, freed[slot].size);
    freed[slot].mapping = dbl_map(block->mapping, block->mapping_size, PROT_NONE);
    freed[slot].size = block->mapping_size;
    dbl_destroy(block);
}

/* ---- Checks ---- */

static void check_bounds(const dbl_block *block, const void *address, size_t bytes,
                         const char *what) {
    if (!dbl_within(address, bytes, block->start, block->size))
        dbl_finding("overrun", "%s takes %zu bytes at offset %td of an allocation of %zu", what,
                    bytes, (const char *)address - block->start, block->size);
}

dbl_block *dbl_device_block(const dbl_context *context, const void *address, size_t bytes,
                            const char *what) {
    dbl_block *block = dbl_block_near(DBL_MEMORY, address);
    if (!block && was_freed(address))
        dbl_finding("use after free", "%s is at %p, which has been freed", what, address);
    if (!block)
        dbl_finding("host pointer", "%s is at %p, not in device memory", what, address);
    if (block->object.context != context)
        dbl_finding("memory of another GPU", "%s is on GPU %d, and is used on GPU %d", what,
                    block->object.context->ordinal, context->ordinal);
    check_bounds(block, address, bytes, what);
    return block;
}

bool dbl_check_host_range(const void *address, size_t bytes) {
    DBL_REQUIRE(address, "the host pointer is NULL");
    if (dbl_block_near(DBL_MEMORY, address))
        dbl_finding("host dereference", "%p is device memory, given as host memory", address);
    const dbl_block *pinned = dbl_block_near(DBL_PINNED, address);
    if (!pinned && was_freed(address))
        dbl_finding("use after free", "the host side is at %p, which has been freed", address);
    if (pinned)
        check_bounds(pinned, address, bytes, "the host side");
    return pinned != NULL;
}

void dbl_block_open(dbl_block *block) {
    if (block->is_open)
        return;
    if (block->object.kind == DBL_PINNED)
        dbl_pinned_open(block);
    else
        set_open(block, true);
}

void dbl_close_blocks(void) {
    for (dbl_object *object = dbl_objects[DBL_MEMORY]; object; object = object->next)
        if (((dbl_block *)object)->is_open)
            set_open((dbl_block *)object, false);
}

void dbl_check_written(const dbl_block *block, const void *address, size_t bytes,
                       const char *what) {
    const uint8_t *gap = memchr(block->written + ((const char *)address - block->start), 0, bytes);
    if (gap)
        dbl_finding("unwritten memory", "%s reads byte %td of an allocation of %zu", what,
                    gap - block->written, block->size);
}

void dbl_set_written(dbl_block *block, const void *address, size_t bytes, bool written) {
    memset(block->written + ((const char *)address - block->start), written, bytes);
}
