/* Runs a kernel that NVRTC's double compiled for the host. nvrtc/prelude.cuh is the other side. */
#ifndef RN_TESTS_DOUBLES_MACHINE_LAUNCH_H
#define RN_TESTS_DOUBLES_MACHINE_LAUNCH_H

#include "tests/doubles/machine/call.h"

enum { DBL_WARP = 32, DBL_MAX_THREADS = 1024 };
/* The most shared memory that any card gives a block, which is an H100's 227 KiB. */
enum { DBL_MAX_SHARED = 227 << 10 };

typedef struct dbl_dim3 {
    unsigned x, y, z;
} dbl_dim3;

/* The kernels' threadIdx, blockIdx, blockDim and gridDim. */
typedef struct dbl_builtins {
    dbl_dim3 thread, block, block_dim, grid_dim;
} dbl_builtins;

extern dbl_builtins dbl_indices;

/* What a compiled object exports for each kernel, as dbl_kernel_NAME. */
typedef struct dbl_kernel {
    void (*call)(void **parameters);
    const char *name;
    int max_threads;
    int parameter_count;
    const size_t *parameter_sizes;
} dbl_kernel;

typedef struct dbl_launch {
    const dbl_kernel *kernel;
    dbl_dim3 grid, block;
    dbl_range image;       /* the loaded object, whose constants the kernel may read */
    dbl_range shared;      /* its zero-filled data, which is where __shared__ variables are */
    dbl_range arguments;   /* an array of pointers, and then what they point to */
    size_t dynamic_shared; /* the bytes of `extern __shared__` memory */
    bool overlaps; /* it may start before the launch before it ends: a programmatic dependency */
} dbl_launch;

/* Runs a queued launch. Its blocks run one by one in reverse, since CUDA promises no order. */
void dbl_run_launch(const dbl_launch *next);
/* Reports a finding that names the kernel and the thread at fault. */
_Noreturn void dbl_kernel_finding(const char *kind, const char *what);
/* Describes the running thread, as "kernel NAME, block (x, y, z), thread (x, y, z)". */
const char *dbl_kernel_place(void);

/* The running thread's number within its block. */
unsigned dbl_thread_number(void);
/* Waits until all 32 lanes of the warp have made the same call, and then runs `collective` once, on
 * the operands of them all. */
typedef void dbl_collective(uint64_t *const *lanes, int variant);
void dbl_warp_collective(dbl_collective *collective, uint64_t *operands, int variant);

/* Checks one load or store of the running thread. */
void dbl_check_access(const void *address, size_t bytes, size_t alignment, bool is_write);
/* The memory at an address of the shared state space, which __cvta_generic_to_shared gave. */
char *dbl_shared_pointer(uint64_t address);
/* Makes shared memory count as unwritten again. */
void dbl_access_unwrite_shared(const char *address, size_t bytes);
/* Notes that the running thread has waited for the launches before its own. */
void dbl_access_wait_for_previous(void);

/* The scheduler in launch.c calls these to inform the checks in access.c. A phase is what a block
 * does from one barrier to the next. */
void dbl_access_begin_launch(const dbl_launch *next);
void dbl_access_begin_block(void);
void dbl_access_begin_phase(unsigned threads);
void dbl_access_begin_thread(unsigned thread, char *its_stack);
void dbl_access_sync_warp(unsigned warp);
void dbl_access_end_launch(void);

#endif
