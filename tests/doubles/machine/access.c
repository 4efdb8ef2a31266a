/* Checks every load and store of a kernel: where it points, what was written there, and races.
 *
 * Each thread has a new stamp for each phase, from one rising count, and memory keeps the stamps of
 * its last writer and of one reader. Comparing a stamp with the first of this launch, block and
 * phase tells whether a barrier lies between two accesses, whatever order the threads ran in. */
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/machine/fiber.h"
#include "tests/doubles/machine/hooks.h"
#include "tests/doubles/machine/launch.h"
#include "tests/doubles/machine/pinned.h"
#include "tests/doubles/machine/stream.h"

static const dbl_launch *launch;
static const char *stack;
static uint32_t next_stamp = 1, launch_stamp, block_stamp, phase_stamp, own_stamp;
static uint32_t synced_warps; /* the warps that have called __syncwarp in this phase */
static bool fenced;           /* __threadfence was called, so atomics may order the blocks */
static dbl_stamps *shared_stamps;
static dbl_block *touched[32];
static size_t touched_count;
static char *last_byte_stored;
/* The first stamp of the launches that may still be running, and who has waited for those. */
static uint32_t overlap_stamp;
static bool thread_has_waited[DBL_MAX_THREADS], any_has_waited;

/* The addresses of the shared state space count through the static variables, and then this. */
_Alignas(16) char dbl_dynamic_shared[DBL_MAX_SHARED];

/* ---- From the scheduler ---- */

static void forget_stamps(dbl_kind kind) {
    for (dbl_object *object = dbl_objects[kind]; object; object = object->next) {
        dbl_block *block = (dbl_block *)object;
        memset(block->stamps[0], 0, (size_t)(block->written - (uint8_t *)block->stamps[0]));
    }
}

void dbl_access_begin_launch(const dbl_launch *next) {
    if (next_stamp > UINT32_MAX / 2) {
        forget_stamps(DBL_MEMORY);
        forget_stamps(DBL_PINNED);
        next_stamp = 1;
        overlap_stamp = 1;
    }
    launch = next;
    launch_stamp = next_stamp;
    if (!launch->overlaps)
        overlap_stamp = launch_stamp;
    any_has_waited = false;
    fenced = false;
    touched_count = 0;
    last_byte_stored = NULL;
    shared_stamps =
        dbl_allocate((launch->shared.size + launch->dynamic_shared) * sizeof *shared_stamps);
}

void dbl_access_begin_block(void) {
    block_stamp = next_stamp;
    memset(thread_has_waited, 0, sizeof thread_has_waited);
}

void dbl_access_begin_phase(unsigned threads) {
    DBL_MODELLED(next_stamp < UINT32_MAX - threads, "a launch of this size");
    phase_stamp = next_stamp;
    next_stamp += threads;
    synced_warps = 0;
}

void dbl_access_begin_thread(unsigned thread, char *its_stack) {
    own_stamp = phase_stamp + thread;
    stack = its_stack;
}

void dbl_access_sync_warp(unsigned warp) {
    synced_warps |= 1U << warp;
}

void dbl_access_wait_for_previous(void) {
    thread_has_waited[own_stamp - phase_stamp] = true;
    any_has_waited = true;
}

void dbl_access_end_launch(void) {
    if (launch->overlaps && !any_has_waited)
        dbl_kernel_finding("missing wait", "ends without waiting for the launch that it overlaps");
    if (last_byte_stored && dbl_is_wrong("nvrtc"))
        *last_byte_stored ^= 0x40;
    free(shared_stamps);
}

/* ---- Races ---- */

/* Whether nothing orders the access with that stamp before this thread's. */
static bool is_concurrent(uint32_t stamp, uint32_t first_that_counts) {
    if (stamp < first_that_counts || stamp == own_stamp)
        return false;
    if (stamp < block_stamp)
        return !fenced;
    if (stamp < phase_stamp)
        return false;
    uint32_t warp = (stamp - phase_stamp) / DBL_WARP;
    return warp != (own_stamp - phase_stamp) / DBL_WARP || !(synced_warps >> warp & 1);
}

_Noreturn static void report_race(uint32_t stamp, const char *now, const char *before) {
    if (stamp < block_stamp)
        dbl_finding("data race", "%s %s what another block %s", dbl_kernel_place(), now, before);
    dbl_finding("missing barrier", "%s %s what thread %u %s", dbl_kernel_place(), now,
                stamp - phase_stamp, before);
}

static void stamp_cells(dbl_stamps *cells, size_t count, bool is_write, uint32_t first) {
    for (dbl_stamps *cell = cells; cell < cells + count; cell++) {
        if (is_concurrent(cell->write, first))
            report_race(cell->write, is_write ? "writes" : "reads", "wrote");
        /* A concurrent reader's stamp is kept, since a later write by this thread races with it. */
        bool has_reader = is_concurrent(cell->read, first);
        if (is_write && has_reader)
            report_race(cell->read, "writes", "read");
        if (is_write)
            cell->write = own_stamp;
        else if (!has_reader)
            cell->read = own_stamp;
    }
}

/* Until it has waited, a thread may only read, and only what no overlapping launch wrote. */
static void check_overlap(const dbl_block *block, size_t offset, size_t bytes, bool is_write) {
    if (is_write)
        dbl_kernel_finding("missing wait", "writes before griddepcontrol.wait");
    for (int shift = 0; shift < (int)DBL_COUNT(block->stamps); shift++)
        for (size_t cell = offset >> shift; cell <= (offset + bytes - 1) >> shift; cell++)
            if (block->stamps[shift][cell].write >= overlap_stamp)
                dbl_kernel_finding("missing wait", "reads the result of a launch that it overlaps "
                                                   "before griddepcontrol.wait");
}

/* ---- Loads and stores ---- */

static bool is_dynamic_shared(const void *address) {
    return dbl_within(address, 1, dbl_dynamic_shared, sizeof dbl_dynamic_shared);
}

static bool is_shared(const void *address, size_t bytes) {
    if (!is_dynamic_shared(address))
        return dbl_within(address, bytes, launch->shared.start, launch->shared.size);
    if (!dbl_within(address, bytes, dbl_dynamic_shared, launch->dynamic_shared))
        dbl_kernel_finding("overrun", "passes the end of the launch's dynamic shared memory");
    return true;
}

size_t dbl_shared_address(const char *pointer) {
    if (is_dynamic_shared(pointer))
        return launch->shared.size + (size_t)(pointer - dbl_dynamic_shared);
    if (!is_shared(pointer, 1))
        dbl_kernel_finding("undefined behaviour", "takes other memory for shared memory");
    return (size_t)(pointer - launch->shared.start);
}

char *dbl_shared_pointer(uint64_t address) {
    if (address >= launch->shared.size + launch->dynamic_shared)
        dbl_kernel_finding("overrun", "passes the end of shared memory");
    return address < launch->shared.size ? launch->shared.start + address
                                         : dbl_dynamic_shared + (address - launch->shared.size);
}

void dbl_access_unwrite_shared(const char *address, size_t bytes) {
    memset(shared_stamps + dbl_shared_address(address), 0, bytes * sizeof *shared_stamps);
}

static void access_shared(const char *address, size_t bytes, bool is_write) {
    dbl_stamps *cells = shared_stamps + dbl_shared_address(address);
    stamp_cells(cells, bytes, is_write, block_stamp);
    for (size_t i = 0; i < bytes; i++)
        if (cells[i].write < block_stamp)
            dbl_kernel_finding("unwritten memory", "reads shared memory that no thread has written "
                                                   "yet, perhaps for a missing barrier");
}

static dbl_block *global_block(const char *address, size_t bytes) {
    size_t known = touched_count < DBL_COUNT(touched) ? touched_count : DBL_COUNT(touched);
    for (size_t i = 0; i < known; i++)
        if (dbl_within(address, bytes, touched[i]->start, touched[i]->size))
            return touched[i];
    /* Under unified addressing, kernels can reach pinned host memory. */
    dbl_block *block = dbl_block_near(DBL_PINNED, address);
    if (block)
        dbl_check_host_range(address, bytes);
    else
        block = dbl_device_block(dbl_running_context(), address, bytes, dbl_kernel_place());
    dbl_block_open(block);
    return touched[touched_count++ % DBL_COUNT(touched)] = block;
}

static void access_global(char *address, size_t bytes, bool is_write) {
    dbl_block *block = global_block(address, bytes);
    size_t offset = (size_t)(address - block->start);
    if (launch->overlaps && !thread_has_waited[own_stamp - phase_stamp])
        check_overlap(block, offset, bytes, is_write);
    int shift = (offset | bytes) % 4 == 0 ? 2 : (offset | bytes) % 2 == 0;
    stamp_cells(block->stamps[shift] + (offset >> shift), bytes >> shift, is_write, launch_stamp);
    if (is_write)
        last_byte_stored = address + bytes - 1;
    /* The host's stores to pinned memory are not seen, so all of it counts as written. */
    if (block->object.kind == DBL_PINNED) {
        dbl_pinned_access(block, address, bytes, is_write);
        return;
    }
    for (uint8_t *flag = block->written + offset; flag < block->written + offset + bytes; flag++) {
        if (is_write)
            *flag = 1;
        else if (!*flag)
            dbl_check_written(block, address, bytes, dbl_kernel_place());
    }
}

void dbl_check_access(const void *address, size_t bytes, size_t alignment, bool is_write) {
    if (bytes == 0 || dbl_within(address, bytes, stack, DBL_STACK_SIZE))
        return;
    if (dbl_within(address, bytes, launch->arguments.start, launch->arguments.size))
        return;
    if (dbl_within(address, bytes, &dbl_indices, sizeof dbl_indices))
        return;
    if ((uintptr_t)address & (alignment - 1))
        dbl_kernel_finding("misaligned", "uses an address that does not suit its type");
    if (is_shared(address, bytes))
        access_shared(address, bytes, is_write);
    else if (is_write || !dbl_within(address, bytes, launch->image.start, launch->image.size))
        access_global((char *)address, bytes, is_write);
}

/* An atomic races with plain stores and not with other atomics, just as a load does. */
uint64_t dbl_atomic_load(const void *address, size_t bytes) {
    dbl_check_access(address, bytes, bytes, false);
    uint64_t bits = 0;
    memcpy(&bits, address, bytes);
    return bits;
}

void dbl_atomic_store(void *address, size_t bytes, uint64_t bits) {
    memcpy(address, &bits, bytes);
}
void dbl_fence(void) {
    fenced = true;
}
void dbl_trap(void) {
    dbl_kernel_finding("trap", "calls __trap");
}

/* ---- The compiler's hooks ---- */

#define DEFINE_SIZED(size)                       \
    static void read##size(void *at) {           \
        dbl_check_access(at, size, size, false); \
    }                                            \
    static void write##size(void *at) {          \
        dbl_check_access(at, size, size, true);  \
    }                                            \
    static void loose_read##size(void *at) {     \
        dbl_check_access(at, size, 1, false);    \
    }                                            \
    static void loose_write##size(void *at) {    \
        dbl_check_access(at, size, 1, true);     \
    }
DEFINE_SIZED(1)
DEFINE_SIZED(2)
DEFINE_SIZED(4)
DEFINE_SIZED(8)
DEFINE_SIZED(16)

static void read_range(void *at, size_t bytes) {
    dbl_check_access(at, bytes, 1, false);
}
static void write_range(void *at, size_t bytes) {
    dbl_check_access(at, bytes, 1, true);
}
static void ignore(void) {}

static void *checked_copy(void *to, void *from, size_t bytes) {
    read_range(from, bytes);
    write_range(to, bytes);
    return memmove(to, from, bytes);
}

static void *checked_fill(void *to, int byte, size_t bytes) {
    write_range(to, bytes);
    return memset(to, byte, bytes);
}

/* The undefined-behaviour sanitizer starts the data of every check with this. */
typedef struct source_place {
    const char *file;
    uint32_t line, column;
} source_place;

#define DEFINE_REPORT(name, kind, what)                                                    \
    static void name(const source_place *at) {                                             \
        dbl_finding(kind, "%s %s at %s:%u", dbl_kernel_place(), what, at->file, at->line); \
    }
DEFINE_REPORT(bad_alignment, "misaligned", "uses an address that does not suit its type")
DEFINE_REPORT(bad_index, "overrun", "indexes outside an array")
DEFINE_REPORT(bad_overflow, "undefined behaviour", "overflows a signed integer")
DEFINE_REPORT(bad_division, "undefined behaviour", "divides by zero, or overflows in a division")
DEFINE_REPORT(bad_shift, "undefined behaviour", "shifts by too much")

#define EXPORT_HOOK(theirs, ours) \
    __typeof__(ours) hook##theirs __asm__("__wrap_" #theirs) __attribute__((alias(#ours)));
DBL_HOOKS(EXPORT_HOOK)
