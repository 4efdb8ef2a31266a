/* The CPU device, and what its kernels have in common. */
#ifndef RN_DEVICES_CPU_CPU_H
#define RN_DEVICES_CPU_CPU_H

#include "base/memory.h"
#include "devices/cpu/gemm/openblas.h"
#include "devices/cpu/isa.h"
#include "devices/cpu/thread_pool.h"

typedef struct rn_cpu {
    rn_device base;
    const rn_device_config *config;
    const rn_cpu_isa *isa; /* NULL for the reference kernels alone */
    rn_cpu_thread_pool *threads;
    rn_cpu_openblas openblas;
    bool declined_openblas; /* and has logged why */
} rn_cpu;

/* rn_cpu_open, with the loops given. */
rn_status rn_cpu_open_with(const rn_device_config *config, const rn_cpu_isa *isa, rn_backend **out);

/* What one thread sees of a launch. */
typedef struct rn_cpu_call {
    const void *kernel;
    void *const *operands;
    char *shared;       /* scratch for all the threads */
    char *workspace;    /* and for this one */
    void *thread_state; /* what this thread keeps from one range to the next; starts zeroed */
} rn_cpu_call;

/* Does a kernel's items [first, end). How they are grouped must not change a result, so a task goes
 * on after a fault, and returns the greatest. */
typedef rn_fault rn_cpu_task(const rn_cpu_call *call, int64_t first, int64_t end);

/* Each method keeps it at the start of a struct of its own. */
typedef struct rn_cpu_kernel {
    rn_kernel base;
    rn_cpu *cpu;
    const rn_cpu_isa *isa;
    const rn_kernel_desc *desc;
    rn_cpu_task *task;
    rn_cpu_split split;
    size_t shared_bytes, workspace_bytes;
    bool has_thread_state; /* of RN_CPU_CACHE_LINE bytes each */
    size_t thread_states;  /* in the shared scratch */
    rn_kernel *inner;      /* the latest kernel that it has prepared as one of its steps, or NULL */
    rn_kernel *earlier;    /* if it is such a step itself, the one prepared before it */
    rn_arena arena;
    char name[64];
} rn_cpu_kernel;

/* One way to run some of a family's descriptors. */
typedef struct rn_cpu_method {
    const char *name; /* follows the instruction set's in the kernel's name */
    size_t kernel_size;
    /* NULL if it takes them all. */
    bool (*takes)(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants);
    /* Gets a kernel that is zeroed beyond its base, and sets its task or else its launch. */
    rn_status (*prepare)(rn_cpu_kernel *kernel, rn_constant *const *constants);
} rn_cpu_method;

extern const rn_cpu_method rn_cpu_move_method, rn_cpu_map_method, rn_cpu_assemble_method,
    rn_cpu_reduce_method, rn_cpu_arg_reduce_method, rn_cpu_scan_method, rn_cpu_normalize_method,
    rn_cpu_gather_method, rn_cpu_top_k_method, rn_cpu_blas_method, rn_cpu_matmul_method,
    rn_cpu_integer_matmul_method, rn_cpu_conv_method, rn_cpu_winograd_method,
    rn_cpu_depthwise_method, rn_cpu_pooling_method, rn_cpu_random_method, rn_cpu_compact_method,
    rn_cpu_scatter_method, rn_cpu_conv_input_grad_method, rn_cpu_conv_filter_grad_method,
    rn_cpu_pool_grad_method, rn_cpu_widened_method;

/* Prepares by the first method that takes the descriptor. */
rn_status rn_cpu_prepare(rn_device *device, const rn_kernel_desc *desc,
                         rn_constant *const *constants, rn_kernel **out);
/* Prepares by that method. It may set scratch_bytes, to have at least so much. */
rn_status rn_cpu_prepare_with(rn_cpu *cpu, const rn_cpu_method *method, const rn_kernel_desc *desc,
                              rn_constant *const *constants, rn_kernel **out);
/* Prepares a new `inner`, which has no constants and is destroyed with the kernel. */
rn_status rn_cpu_prepare_inner(rn_cpu_kernel *kernel, const rn_kernel_desc *desc);
/* `nanoseconds` is a rough time for all the items on one thread. */
void rn_cpu_set_task(rn_cpu_kernel *kernel, rn_cpu_task *task, int64_t items, double nanoseconds);
/* Returns the offset of that many more bytes of shared scratch. */
size_t rn_cpu_reserve_shared(rn_cpu_kernel *kernel, size_t bytes);
/* The same of each thread's workspace. */
size_t rn_cpu_reserve_workspace(rn_cpu_kernel *kernel, size_t bytes);
/* Runs the kernel's task on all its items. It is the launch of a kernel that sets no other. */
rn_status rn_cpu_launch(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                        void *scratch);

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

/* The address of an element. As strchr does, it leaves constness to the caller. */
static inline void *rn_cpu_element(const void *data, int64_t index, size_t size) {
    return (char *)data + index * (int64_t)size;
}

#endif
