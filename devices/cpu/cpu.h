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
    const rn_isa *isa; /* NULL for the reference kernels alone */
    rn_pool *pool;
    rn_openblas openblas;
    bool declined_openblas; /* and has logged why */
} rn_cpu;

/* rn_cpu_open, with the loops given. */
rn_status rn_cpu_open_with(const rn_device_config *config, const rn_isa *isa, rn_backend **out);

/* What one thread sees of a launch. */
typedef struct rn_cpu_call {
    const void *kernel;
    void *const *operands;
    char *shared;    /* scratch for all the threads */
    char *workspace; /* and for this one */
    void *memo;      /* what this thread keeps from one range to the next; starts zeroed */
} rn_cpu_call;

/* Does a kernel's items [first, end). How they are grouped must not change a result, so a task goes
 * on after a fault, and returns the greatest. */
typedef rn_fault rn_cpu_task(const rn_cpu_call *call, int64_t first, int64_t end);

/* Each method keeps it at the start of a struct of its own. */
typedef struct rn_cpu_kernel {
    rn_kernel base;
    rn_cpu *cpu;
    const rn_isa *isa;
    const rn_kernel_desc *desc;
    rn_cpu_task *task;
    rn_split split;
    size_t shared_bytes, workspace_bytes;
    bool has_memos;     /* of RN_CACHE_LINE bytes each */
    size_t memos;       /* in the shared scratch */
    rn_kernel *inner;   /* the latest kernel that it has prepared as one of its steps, or NULL */
    rn_kernel *earlier; /* if it is such a step itself, the one prepared before it */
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

extern const rn_cpu_method rn_cpu_move, rn_cpu_map, rn_cpu_assemble, rn_cpu_reduce,
    rn_cpu_arg_reduce, rn_cpu_scan, rn_cpu_normalize, rn_cpu_gather, rn_cpu_top_k, rn_cpu_blas,
    rn_cpu_matmul, rn_cpu_integer_matmul, rn_cpu_conv, rn_cpu_winograd, rn_cpu_depthwise,
    rn_cpu_pooling, rn_cpu_random, rn_cpu_compact, rn_cpu_scatter, rn_cpu_conv_input_grad,
    rn_cpu_conv_filter_grad, rn_cpu_pool_grad, rn_cpu_widened;

/* Prepares by the first method that takes the descriptor. */
rn_status rn_cpu_prepare(rn_device *device, const rn_kernel_desc *desc,
                         rn_constant *const *constants, rn_kernel **out);
/* Prepares by that method. It may set scratch_bytes, to have at least so much. */
rn_status rn_cpu_prepare_by(rn_cpu *cpu, const rn_cpu_method *method, const rn_kernel_desc *desc,
                            rn_constant *const *constants, rn_kernel **out);
/* Prepares a new `inner`, which has no constants and is destroyed with the kernel. */
rn_status rn_cpu_prepare_inner(rn_cpu_kernel *kernel, const rn_kernel_desc *desc);
/* `nanoseconds` is a rough time for all the items on one thread. */
void rn_cpu_set_task(rn_cpu_kernel *kernel, rn_cpu_task *task, int64_t items, double nanoseconds);
/* Returns the offset of that many more bytes of shared scratch. */
size_t rn_cpu_reserve(rn_cpu_kernel *kernel, size_t bytes);
/* The same of each thread's workspace. */
size_t rn_cpu_reserve_workspace(rn_cpu_kernel *kernel, size_t bytes);
/* Runs the kernel's task on all its items. It is the launch of a kernel that sets no other. */
rn_status rn_cpu_launch(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                        void *scratch);

static inline void *rn_cpu_memo(const rn_cpu_kernel *kernel, void *scratch, int worker) {
    return (char *)scratch + kernel->memos + (size_t)worker * RN_CACHE_LINE;
}

static inline int64_t rn_divide_up(int64_t count, int64_t unit) {
    return (count + unit - 1) / unit;
}
static inline int64_t rn_round_up(int64_t count, int64_t unit) {
    return rn_divide_up(count, unit) * unit;
}

static inline rn_fault rn_greater_fault(rn_fault a, rn_fault b) {
    return RN_MAX(a, b);
}

/* The address of an element. As strchr does, it leaves constness to the caller. */
static inline void *rn_element(const void *data, int64_t index, size_t size) {
    return (char *)data + index * (int64_t)size;
}

#endif
