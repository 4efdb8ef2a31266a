/* Schedules the threads of a kernel, and holds them to the rules of barriers and shuffles. */
#include "tests/doubles/machine/launch.h"

#include <stdio.h>

#include "tests/doubles/machine/fiber.h"
#include "tests/doubles/machine/ptx.h"

typedef enum state { READY, AT_BARRIER, IN_WARP_CALL, EXITED } state;

typedef struct thread {
    dbl_fiber fiber;
    dbl_dim3 index;
    state state;
    int site;      /* which barrier in the source it waits at */
    unsigned mask; /* the lanes that it waits for */
    int source;    /* the lane to shuffle from, or one of those below */
    uint64_t value, result;
    dbl_collective *collective;
    uint64_t *operands; /* of the collective, whose variant is `value` */
} thread;

enum { BALLOT = -1, SYNC_WARP = -2, COLLECTIVE = -3 };

dbl_builtins dbl_indices;

static const dbl_launch *launch;
static thread threads[DBL_MAX_THREADS], *current;
static unsigned thread_count;
static dbl_fiber scheduler;

const char *dbl_kernel_place(void) {
    static char text[256];
    snprintf(text, sizeof text, "kernel %s, block (%u, %u, %u), thread (%u, %u, %u)",
             launch->kernel->name, dbl_indices.block.x, dbl_indices.block.y, dbl_indices.block.z,
             current->index.x, current->index.y, current->index.z);
    return text;
}

void dbl_kernel_finding(const char *kind, const char *what) {
    dbl_finding(kind, "%s %s", dbl_kernel_place(), what);
}

/* ---- On a kernel's thread ---- */

unsigned dbl_thread_number(void) {
    return (unsigned)(current - threads);
}

static uint64_t stop(state why) {
    current->state = why;
    dbl_fiber_switch(&current->fiber, &scheduler);
    return current->result;
}

static void run_kernels(void) {
    for (;;) {
        launch->kernel->call((void **)launch->arguments.start);
        stop(EXITED);
    }
}

/* Returns the number of threads whose predicate holds. */
int dbl_barrier(int site, int predicate) {
    current->site = site;
    current->value = predicate != 0;
    return (int)stop(AT_BARRIER);
}

uint64_t dbl_warp_call(unsigned mask, int source, uint64_t value) {
    if (!(mask >> dbl_thread_number() % DBL_WARP & 1))
        dbl_kernel_finding("divergent barrier", "is not in the mask of its own warp call");
    current->mask = mask;
    current->source = source;
    current->value = value;
    return stop(IN_WARP_CALL);
}

void dbl_warp_collective(dbl_collective *collective, uint64_t *operands, int variant) {
    current->collective = collective;
    current->operands = operands;
    dbl_warp_call(UINT32_MAX, COLLECTIVE, (uint64_t)variant);
}

/* ---- On the scheduler ---- */

static void run_collective(thread *first, unsigned lanes) {
    uint64_t *operands[DBL_WARP];
    for (int lane = 0; lane < DBL_WARP; lane++) {
        current = &first[lane];
        if (!(lanes >> lane & 1) || current->collective != first->collective ||
            current->value != first->value)
            dbl_kernel_finding("divergent barrier", "misses an instruction of its whole warp");
        operands[lane] = current->operands;
    }
    first->collective(operands, (int)first->value);
}

static bool takes_part(unsigned warp, unsigned mask, int lane) {
    unsigned index = warp * DBL_WARP + (unsigned)lane;
    return mask >> lane & 1 && index < thread_count && threads[index].state != EXITED;
}

/* Finishes the warp call of that thread, if all the lanes that it names have made it too. */
static bool release_warp(unsigned index) {
    unsigned warp = index / DBL_WARP, mask = threads[index].mask, lanes = 0, ballot = 0;
    int kind = threads[index].source < 0 ? threads[index].source : 0;
    thread *first = &threads[warp * DBL_WARP];
    for (int lane = 0; lane < DBL_WARP; lane++) {
        if (!takes_part(warp, mask, lane))
            continue;
        const thread *other = &first[lane];
        if (other->state != IN_WARP_CALL || other->mask != mask)
            return false;
        if ((other->source < 0 ? other->source : 0) != kind)
            return false;
        lanes |= 1U << lane;
        ballot |= (unsigned)(other->value != 0) << lane;
    }
    for (int lane = 0; lane < DBL_WARP; lane++) {
        if (!(lanes >> lane & 1))
            continue;
        thread *self = &first[lane];
        self->state = READY;
        /* What comes from a lane that takes no part is undefined; all ones is a NaN. */
        if (kind < 0)
            self->result = ballot;
        else
            self->result = lanes >> self->source & 1 ? first[self->source].value : UINT64_MAX;
    }
    if (kind == COLLECTIVE)
        run_collective(first, lanes);
    if (kind == SYNC_WARP)
        dbl_access_sync_warp(warp);
    return true;
}

/* Releases the block when no thread can go on. All threads must then be at the same barrier. */
static void release_barrier(thread *waiter) {
    uint64_t count = 0;
    for (current = threads; current < threads + thread_count; current++) {
        if (current->state == IN_WARP_CALL)
            dbl_kernel_finding("divergent barrier",
                               "waits for lanes that never join its warp call");
        if (current->state == EXITED && waiter->state == AT_BARRIER)
            dbl_kernel_finding("divergent barrier", "has exited while others wait at a barrier");
        if (current->state == AT_BARRIER && current->site != waiter->site)
            dbl_kernel_finding("divergent barrier", "waits at another barrier than the others");
        count += current->value;
    }
    for (unsigned i = 0; i < thread_count; i++) {
        threads[i].state = READY;
        threads[i].result = count;
    }
    dbl_access_begin_phase(thread_count);
}

/* Runs each thread that can go on until it stops. Returns one that waits, or NULL if none does. */
static thread *run_ready_threads(void) {
    thread *waiter = NULL;
    for (unsigned i = thread_count; i-- > 0;) {
        current = &threads[i];
        if (current->state == READY) {
            dbl_indices.thread = current->index;
            dbl_access_begin_thread(i, current->fiber.stack);
            dbl_fiber_switch(&scheduler, &current->fiber);
        }
        if (current->state != EXITED)
            waiter = current;
    }
    return waiter;
}

static void run_block(void) {
    for (unsigned i = 0; i < thread_count; i++)
        threads[i].state = READY;
    dbl_access_begin_block();
    dbl_access_begin_phase(thread_count);
    for (thread *waiter; (waiter = run_ready_threads());) {
        bool moved = false;
        for (unsigned i = 0; i < thread_count; i++)
            if (threads[i].state == IN_WARP_CALL && release_warp(i))
                moved = true;
        if (!moved)
            release_barrier(waiter);
    }
    dbl_ptx_end_block();
}

static dbl_dim3 unflatten(uint64_t index, dbl_dim3 dims) {
    return (dbl_dim3){(unsigned)(index % dims.x), (unsigned)(index / dims.x % dims.y),
                      (unsigned)(index / dims.x / dims.y)};
}

void dbl_run_launch(const dbl_launch *next) {
    launch = next;
    dbl_indices.grid_dim = launch->grid;
    dbl_indices.block_dim = launch->block;
    thread_count = launch->block.x * launch->block.y * launch->block.z;
    for (unsigned i = 0; i < thread_count; i++) {
        if (!threads[i].fiber.stack)
            dbl_fiber_create(&threads[i].fiber, run_kernels);
        threads[i].index = unflatten(i, launch->block);
    }
    dbl_access_begin_launch(launch);
    for (uint64_t block = (uint64_t)launch->grid.x * launch->grid.y * launch->grid.z;
         block-- > 0;) {
        dbl_indices.block = unflatten(block, launch->grid);
        run_block();
    }
    dbl_access_end_launch();
}
