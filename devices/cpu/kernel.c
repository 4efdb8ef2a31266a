/* The dispatch table, which picks a method for each kernel descriptor, and the common launch,
 * which runs a kernel's task as a parallel for. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "devices/cpu/attention/attention.h"
#include "devices/cpu/cpu.h"
#include "ops/reference.h"

static rn_status launch_reference(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                                  void *scratch) {
    (void)stream;
    (void)scratch;
    return rn_reference_run(((const rn_cpu_kernel *)kernel)->desc, operands);
}

static rn_status prepare_reference(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    kernel->base.launch = launch_reference;
    snprintf(kernel->name, sizeof kernel->name, "reference %s",
             rn_family_name(kernel->desc->family));
    return RN_OK;
}

static const rn_cpu_method reference = {NULL, sizeof(rn_cpu_kernel), NULL, prepare_reference};

enum { MAX_METHODS = 5 };

/* Each family's methods, best first. A descriptor that none takes runs on the reference kernel. */
static const rn_cpu_method *const methods[RN_FAMILY_COUNT][MAX_METHODS] = {
    [RN_MAP] = {&rn_cpu_move_method, &rn_cpu_requantize_method, &rn_cpu_lookup_method,
                &rn_cpu_map_method},
    [RN_ASSEMBLE] = {&rn_cpu_assemble_method},
    [RN_REDUCE] = {&rn_cpu_reduce_method},
    [RN_ARG_REDUCE] = {&rn_cpu_arg_reduce_method},
    [RN_SCAN] = {&rn_cpu_widened_method, &rn_cpu_scan_method},
    [RN_NORMALIZE] = {&rn_cpu_normalize_method},
    [RN_GATHER] = {&rn_cpu_tied_gather_method, &rn_cpu_gather_method},
    [RN_TOP_K] = {&rn_cpu_top_k_method},
    [RN_MATMUL] = {&rn_cpu_widened_method, &rn_cpu_integer_matmul_method,
                   &rn_cpu_tiny_matmul_method, &rn_cpu_blas_method, &rn_cpu_matmul_method},
    [RN_CONV] = {&rn_cpu_widened_method, &rn_cpu_depthwise_method, &rn_cpu_winograd_method,
                 &rn_cpu_conv_method},
    [RN_INTEGER_MATMUL] = {&rn_cpu_integer_gemm_method},
    [RN_INTEGER_CONV] = {&rn_cpu_integer_depthwise_method, &rn_cpu_integer_gemm_method},
    [RN_POOL] = {&rn_cpu_byte_pooling_method, &rn_cpu_widened_method, &rn_cpu_pooling_method,
                 &rn_cpu_wide_pool_method},
    [RN_RANDOM] = {&rn_cpu_random_method},
    [RN_COMPACT] = {&rn_cpu_compact_method},
    [RN_SCATTER] = {&rn_cpu_scatter_method},
    [RN_CONV_INPUT_GRAD] = {&rn_cpu_widened_method, &rn_cpu_conv_input_grad_method},
    [RN_CONV_FILTER_GRAD] = {&rn_cpu_widened_method, &rn_cpu_conv_filter_grad_method},
    [RN_NARROW_MATMUL] = {&rn_cpu_narrow_matmul_method},
    [RN_POOL_GRAD] = {&rn_cpu_widened_method, &rn_cpu_pool_grad_method, &rn_cpu_wide_pool_method},
    [RN_SUPPRESS] = {&rn_cpu_suppress_method},
    [RN_RESAMPLE] = {&rn_cpu_resample_method},
    [RN_FOURIER] = {&rn_cpu_fourier_method},
    [RN_ATTENTION] = {&rn_cpu_attention_method},
};

static const rn_cpu_method *choose_method(rn_cpu *cpu, const rn_kernel_desc *desc, rn_cpu_mode mode,
                                          rn_constant *const *constants) {
    for (int i = 0; cpu->isa && i < MAX_METHODS; i++) {
        const rn_cpu_method *method = methods[desc->family][i];
        /* OpenBLAS would pack its operands again for every tile. */
        if (mode.is_tile && method == &rn_cpu_blas_method && cpu->config->blas == RN_BLAS_AUTO)
            continue;
        if (method && (!method->takes || method->takes(cpu, desc, constants)))
            return method;
    }
    return &reference;
}

static void destroy(rn_kernel *base) {
    rn_cpu_kernel *kernel = (rn_cpu_kernel *)base;
    while (kernel->inner) {
        rn_kernel *inner = kernel->inner;
        kernel->inner = ((rn_cpu_kernel *)inner)->previous_inner;
        inner->destroy(inner);
    }
    rn_arena_release(&kernel->arena);
    rn_free(kernel);
}

rn_cpu_kernel *rn_cpu_kernel_create(rn_cpu *cpu, size_t size) {
    rn_cpu_kernel *kernel = rn_zalloc(size);
    if (kernel)
        *kernel = (rn_cpu_kernel){
            .base = {.name = kernel->name, .launch = rn_cpu_launch, .destroy = destroy},
            .size = size,
            .cpu = cpu,
            .isa = cpu->isa,
            .threads = cpu->threads,
        };
    return kernel;
}

rn_status rn_cpu_kernel_finish(rn_cpu_kernel *kernel, rn_status status, rn_kernel **out) {
    if (status) {
        destroy(&kernel->base);
        return status;
    }
    kernel->workspace_bytes = rn_align_up(kernel->workspace_bytes, RN_ALIGNMENT);
    if (kernel->has_thread_state)
        kernel->thread_states =
            rn_cpu_reserve_shared(kernel, (size_t)kernel->split.workers * RN_CPU_CACHE_LINE);
    size_t bytes = kernel->shared_bytes + (size_t)kernel->split.workers * kernel->workspace_bytes;
    kernel->base.scratch_bytes = RN_MAX(kernel->base.scratch_bytes, bytes);
    kernel->tables = rn_arena_newest(&kernel->arena);
    *out = &kernel->base;
    return RN_OK;
}

/* A pooled descriptor is of the CPU's own making, so no plan keeps it alive. */
static rn_status keep_desc(rn_cpu_kernel *kernel) {
    rn_kernel_desc *desc = rn_arena_copy(&kernel->arena, kernel->desc, 1, sizeof *desc);
    kernel->desc = desc;
    return desc ? rn_kernel_keep(desc, &kernel->arena) : RN_OUT_OF_MEMORY;
}

rn_status rn_cpu_prepare_with(rn_cpu *cpu, const rn_cpu_method *method, const rn_kernel_desc *desc,
                              rn_cpu_mode mode, rn_constant *const *constants, rn_kernel **out) {
    rn_cpu_kernel *kernel = rn_cpu_kernel_create(cpu, method->kernel_size);
    if (!kernel)
        return rn_out_of_memory();
    kernel->desc = desc;
    kernel->mode = mode;
    if (mode.is_tile)
        kernel->threads = NULL;
    if (method->name)
        snprintf(kernel->name, sizeof kernel->name, "%s %s", cpu->isa->name, method->name);
    rn_status status = mode.is_pooled ? keep_desc(kernel) : RN_OK;
    if (!status)
        status = method->prepare(kernel, constants);
    return rn_cpu_kernel_finish(kernel, status, out);
}

rn_status rn_cpu_prepare_as(rn_cpu *cpu, const rn_kernel_desc *desc, rn_cpu_mode mode,
                            rn_constant *const *constants, rn_kernel **out) {
    return rn_cpu_prepare_with(cpu, choose_method(cpu, desc, mode, constants), desc, mode,
                               constants, out);
}

rn_status rn_cpu_prepare(rn_device *device, const rn_kernel_desc *desc,
                         rn_constant *const *constants, rn_kernel **out) {
    return rn_cpu_prepare_as((rn_cpu *)device, desc, (rn_cpu_mode){0}, constants, out);
}

void rn_cpu_adopt_inner(rn_cpu_kernel *kernel, rn_kernel *inner) {
    ((rn_cpu_kernel *)inner)->previous_inner = kernel->inner;
    kernel->inner = inner;
}

rn_status rn_cpu_prepare_inner(rn_cpu_kernel *kernel, const rn_kernel_desc *desc) {
    rn_kernel *inner = NULL;
    RN_TRY(rn_cpu_prepare_as(kernel->cpu, desc, kernel->mode, (rn_constant *[RN_MAX_MAP_INPUTS]){0},
                             &inner));
    rn_cpu_adopt_inner(kernel, inner);
    return RN_OK;
}

void rn_cpu_set_task(rn_cpu_kernel *kernel, rn_cpu_task *task, int64_t items, double nanoseconds) {
    kernel->task = task;
    kernel->split = rn_cpu_split_work(kernel->threads, items, nanoseconds);
}

size_t rn_cpu_reserve_shared(rn_cpu_kernel *kernel, size_t bytes) {
    size_t offset = kernel->shared_bytes;
    kernel->shared_bytes += rn_align_up(bytes, RN_ALIGNMENT);
    return offset;
}

size_t rn_cpu_reserve_workspace(rn_cpu_kernel *kernel, size_t bytes) {
    size_t offset = rn_align_up(kernel->workspace_bytes, RN_ALIGNMENT);
    kernel->workspace_bytes = offset + bytes;
    return offset;
}

typedef struct launch {
    const rn_cpu_kernel *kernel;
    void *const *operands;
    char *scratch;
    atomic_uint faults; /* one bit for each kind of fault that a thread has met */
} launch;

static void run_items(void *context, int64_t first, int64_t end, int worker) {
    launch *l = context;
    const rn_cpu_kernel *kernel = l->kernel;
    rn_cpu_call call = {kernel, l->operands, l->scratch, NULL, NULL};
    if (kernel->has_thread_state)
        call.thread_state = rn_cpu_thread_state(kernel, l->scratch, worker);
    if (kernel->workspace_bytes)
        call.workspace =
            l->scratch + kernel->shared_bytes + (size_t)worker * kernel->workspace_bytes;
    rn_fault fault = kernel->task(&call, first, end);
    if (fault)
        l->faults |= 1U << fault;
}

/* Each cache line that the caller has just written costs another thread a miss, which for a small
 * kernel is much of its time. So the threads get the launch and its operands side by side. */
RN_CPU_NOINLINE unsigned run_in_parallel(const rn_cpu_kernel *kernel, void *const *operands,
                                         void *scratch) {
    struct {
        _Alignas(RN_CPU_CACHE_LINE) launch l;
        void *operands[RN_MAX_MAP_INPUTS];
    } shared;
    const rn_kernel_desc *desc = kernel->desc;
    int count = desc ? desc->input_count + desc->output_count : INT_MAX;
    if (count <= (int)RN_COUNT(shared.operands))
        operands = memcpy(shared.operands, operands, (size_t)count * sizeof *operands);
    shared.l = (launch){kernel, operands, scratch, 0};
    rn_cpu_parallel_for(kernel->cpu->threads, &kernel->split, run_items, &shared.l);
    return shared.l.faults;
}

rn_status rn_cpu_launch(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                        void *scratch) {
    (void)stream;
    launch l = {.kernel = (const rn_cpu_kernel *)kernel, .operands = operands, .scratch = scratch};
    const rn_cpu_split *split = &l.kernel->split;
    for (int i = 0; l.kernel->has_thread_state && i < split->workers; i++)
        memset(rn_cpu_thread_state(l.kernel, scratch, i), 0, RN_CPU_CACHE_LINE);
    if (split->workers == 1)
        run_items(&l, 0, split->items, 0);
    else
        atomic_init(&l.faults, run_in_parallel(l.kernel, operands, scratch));
    if (!l.faults)
        return RN_OK;
    bool power = l.faults >> RN_FAULT_POWER & 1;
    return rn_fault_status(power ? RN_FAULT_POWER : RN_FAULT_DIVISION, 0, 0);
}
