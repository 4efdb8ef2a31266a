/* The CPU device, and what its kernels have in common.
 *
 * A method is one algorithm for a family of kernel descriptors, such as Winograd's for
 * convolutions. Preparing a descriptor picks a method (kernel.c), which makes every decision that
 * depends on the shapes and divides the work into independent items. Launching the kernel then runs
 * its task on ranges of those items, on the thread pool (thread_pool.h).
 *
 * A launch allocates nothing. Its caller passes one block of scratch memory, laid out as
 *
 *   | shared by all threads | each thread's state | workspace 0 | workspace 1 | ... | */
#ifndef RN_DEVICES_CPU_CPU_H
#define RN_DEVICES_CPU_CPU_H

#include "base/memory.h"
#include "devices/cpu/gemm/openblas.h"
#include "devices/cpu/integer/isa.h"
#include "devices/cpu/isa.h"
#include "devices/cpu/thread_pool.h"

/* Methods estimate their time in nanoseconds. The estimates only decide how work is divided among
 * threads, so they are rough, and assume a clock of about 3.3 GHz. */
#define RN_CPU_NANOSECONDS_PER_CYCLE 0.3

typedef struct rn_cpu {
    rn_device base;
    const rn_device_config *config;
    const rn_cpu_isa *isa; /* NULL if only the reference kernels are to run */
    const rn_cpu_integer_isa *integer_isa;
    const rn_cpu_narrow_loops *pair_loops; /* for products of bf16; may be NULL */
    rn_cpu_thread_pool *threads;
    rn_cpu_openblas openblas;
    bool declined_openblas; /* set once the reason has been logged */
} rn_cpu;

/* Like rn_cpu_open, but with a given instruction set. */
rn_status rn_cpu_open_with(const rn_device_config *config, const rn_cpu_isa *isa, rn_backend **out);

/* What one thread sees of a launch. */
typedef struct rn_cpu_call {
    const void *kernel;
    void *const *operands;
    char *shared;       /* scratch that all the threads share */
    char *workspace;    /* scratch of this thread's own */
    void *thread_state; /* kept between the thread's ranges; zeroed at each launch */
} rn_cpu_call;

/* Computes a kernel's items [first, end). The result must not depend on how the items are grouped
 * into ranges, so a task carries on after a fault, and returns the greatest that it met. */
typedef rn_fault rn_cpu_task(const rn_cpu_call *call, int64_t first, int64_t end);

/* How a kernel serves a fused group. See groups/groups.h. */
typedef struct rn_cpu_mode {
    bool is_tile; /* each thread launches it on work of its own, so it uses no others */
    /* An RN_CONV, with an even number of output rows and columns, keeps the maximum of each 2x2 of
     * them. Those maxima are the product that its epilogue sees. */
    bool is_pooled;
} rn_cpu_mode;

/* The base of every CPU kernel. A method puts it first in a struct of its own. */
typedef struct rn_cpu_kernel {
    rn_kernel base;
    /* What every launch reads, for groups/prefetch.c: the struct, its tables and its weights. */
    size_t size;
    rn_extent tables, weights;

    rn_cpu *cpu;
    const rn_cpu_isa *isa;
    const rn_kernel_desc *desc;
    rn_cpu_mode mode;
    const rn_cpu_thread_pool *threads; /* to split its work for; NULL for a tile */
    rn_cpu_task *task;
    rn_cpu_split split;
    size_t shared_bytes, workspace_bytes;
    bool has_thread_state; /* of RN_CPU_CACHE_LINE bytes for each thread */
    size_t thread_states;  /* their offset in the shared scratch */
    /* A kernel may launch others as its steps. It owns them in a list, newest first. */
    rn_kernel *inner, *previous_inner;
    rn_arena arena;
    char name[64];
} rn_cpu_kernel;

/* One algorithm for some of a family's descriptors. */
typedef struct rn_cpu_method {
    const char *name; /* follows the instruction set's in the kernel's name */
    size_t kernel_size;
    /* Whether the method suits the descriptor. NULL if it suits them all. */
    bool (*takes)(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants);
    /* Gets a kernel that is zeroed beyond its base. Sets its task, or replaces its launch. */
    rn_status (*prepare)(rn_cpu_kernel *kernel, rn_constant *const *constants);
} rn_cpu_method;

extern const rn_cpu_method rn_cpu_move_method, rn_cpu_map_method, rn_cpu_assemble_method,
    rn_cpu_reduce_method, rn_cpu_arg_reduce_method, rn_cpu_scan_method, rn_cpu_normalize_method,
    rn_cpu_gather_method, rn_cpu_top_k_method, rn_cpu_blas_method, rn_cpu_matmul_method,
    rn_cpu_integer_matmul_method, rn_cpu_conv_method, rn_cpu_winograd_method,
    rn_cpu_depthwise_method, rn_cpu_pooling_method, rn_cpu_random_method, rn_cpu_compact_method,
    rn_cpu_scatter_method, rn_cpu_conv_input_grad_method, rn_cpu_conv_filter_grad_method,
    rn_cpu_pool_grad_method, rn_cpu_widened_method, rn_cpu_narrow_matmul_method,
    rn_cpu_tiny_matmul_method, rn_cpu_tied_gather_method, rn_cpu_wide_pool_method,
    rn_cpu_resample_method, rn_cpu_fourier_method, rn_cpu_suppress_method;

/* Whether its method takes an RN_NARROW_MATMUL. */
bool rn_cpu_takes_narrow_product(const rn_cpu_isa *isa, const rn_kernel_desc *desc);
extern const rn_cpu_method rn_cpu_integer_gemm_method, rn_cpu_integer_depthwise_method,
    rn_cpu_requantize_method, rn_cpu_lookup_method, rn_cpu_byte_pooling_method;

/* Prepares a kernel with the first method that takes the descriptor. */
rn_status rn_cpu_prepare(rn_device *device, const rn_kernel_desc *desc,
                         rn_constant *const *constants, rn_kernel **out);
/* The same, for a fused group. */
rn_status rn_cpu_prepare_as(rn_cpu *cpu, const rn_kernel_desc *desc, rn_cpu_mode mode,
                            rn_constant *const *constants, rn_kernel **out);
/* Prepares a kernel with the given method, which may set scratch_bytes to ask for a minimum. */
rn_status rn_cpu_prepare_with(rn_cpu *cpu, const rn_cpu_method *method, const rn_kernel_desc *desc,
                              rn_cpu_mode mode, rn_constant *const *constants, rn_kernel **out);
/* Prepares a new `inner` kernel, which has no constants and is destroyed with its owner. */
rn_status rn_cpu_prepare_inner(rn_cpu_kernel *kernel, const rn_kernel_desc *desc);
/* Makes another kernel its newest `inner`. */
void rn_cpu_adopt_inner(rn_cpu_kernel *kernel, rn_kernel *inner);
/* These two come before and after filling in a kernel of that size. The first gives NULL when out
 * of memory. The second destroys the kernel if `status` is a failure, and passes that on. */
rn_cpu_kernel *rn_cpu_kernel_create(rn_cpu *cpu, size_t size);
rn_status rn_cpu_kernel_finish(rn_cpu_kernel *kernel, rn_status status, rn_kernel **out);
/* `nanoseconds` is a rough time for all the items on one thread. */
void rn_cpu_set_task(rn_cpu_kernel *kernel, rn_cpu_task *task, int64_t items, double nanoseconds);
/* Reserves scratch that all threads share, and returns its offset. */
size_t rn_cpu_reserve_shared(rn_cpu_kernel *kernel, size_t bytes);
/* Reserves room in each thread's workspace, and returns its offset. */
size_t rn_cpu_reserve_workspace(rn_cpu_kernel *kernel, size_t bytes);
/* The default launch: runs the kernel's task on all of its items. */
rn_status rn_cpu_launch(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                        void *scratch);

/* The same for a gather or a scatter, whose indices it checks first. */
rn_status rn_cpu_launch_with_indices(const rn_kernel *kernel, rn_stream *stream,
                                     void *const *operands, void *scratch);

static inline void *rn_cpu_thread_state(const rn_cpu_kernel *kernel, void *scratch, int worker) {
    return (char *)scratch + kernel->thread_states + (size_t)worker * RN_CPU_CACHE_LINE;
}

static inline int64_t rn_cpu_divide_up(int64_t count, int64_t unit) {
    return (count + unit - 1) / unit;
}
static inline int64_t rn_cpu_round_up(int64_t count, int64_t unit) {
    return rn_cpu_divide_up(count, unit) * unit;
}

static inline rn_fault rn_cpu_greater_fault(rn_fault a, rn_fault b) {
    return RN_MAX(a, b);
}

/* The address of an element. Like strchr, it drops const and leaves that to the caller. */
static inline void *rn_cpu_element(const void *data, int64_t index, size_t size) {
    return (char *)data + index * (int64_t)size;
}

#endif
