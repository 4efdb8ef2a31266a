/* The method for 8- and 16-bit dtypes: widens the inputs to 32 bits in scratch memory, runs an
 * inner kernel on those copies, and narrows its result. The epilogue then runs in the
 * narrow dtype. */
#include <stdio.h>

#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/gemm/epilogue.h"

/* The inner kernel has at most two inputs and an output. It needs neither an epilogue's inputs nor
 * the pooled result that a pool's gradient is given. */
enum { MAX_OPERANDS = 3 };

static const double widening_nanoseconds = 0.1, narrowing_nanoseconds = 0.2; /* for an element */

typedef struct widened_kernel {
    rn_cpu_kernel base;
    rn_kernel_desc wide; /* the inner kernel's */
    rn_operand operands[MAX_OPERANDS];
    size_t buffers[MAX_OPERANDS], inner_scratch; /* in the shared scratch */
    size_t size;                                 /* of a narrow element */
    rn_cpu_cast widen, narrow;
    rn_cpu_epilogue epilogue;
} widened_kernel;

typedef struct widening_job {
    const widened_kernel *kernel;
    float *to; /* or i32, which is as wide */
    const void *from;
} widening_job;

static void widen_elements(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const widening_job *job = context;
    for (int64_t i = first; i < end; i += RN_CPU_CHUNK)
        rn_cpu_cast_run(&job->kernel->widen, job->to + i,
                        rn_cpu_element(job->from, i, job->kernel->size),
                        RN_MIN(end - i, RN_CPU_CHUNK));
}

static rn_fault narrow_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const widened_kernel *kernel = call->kernel;
    const float *from = (const float *)(call->shared + kernel->buffers[kernel->wide.input_count]);
    void *to = call->operands[kernel->base.desc->input_count];
    int64_t columns = kernel->epilogue.columns;
    for (int64_t i = first * columns; i < end * columns; i += RN_CPU_CHUNK)
        rn_cpu_cast_run(&kernel->narrow, rn_cpu_element(to, i, kernel->size), from + i,
                        RN_MIN(end * columns - i, RN_CPU_CHUNK));
    return rn_cpu_epilogue_run(&kernel->epilogue, call,
                               &(rn_cpu_rect){first, end - first, 0, columns});
}

static rn_status launch_widened(const rn_kernel *base, rn_stream *stream, void *const *operands,
                                void *scratch) {
    const widened_kernel *kernel = (const widened_kernel *)base;
    rn_cpu_thread_pool *pool = kernel->base.cpu->threads;
    void *wide[MAX_OPERANDS] = {0};
    for (int i = 0; i <= kernel->wide.input_count; i++) {
        if (base->absorbed_inputs >> i & 1)
            continue;
        wide[i] = (char *)scratch + kernel->buffers[i];
        if (i == kernel->wide.input_count)
            break;
        int64_t count = kernel->operands[i].count;
        rn_cpu_split split = rn_cpu_split_work(pool, count, widening_nanoseconds * (double)count);
        rn_cpu_parallel_for(pool, &split, widen_elements,
                            &(widening_job){kernel, wide[i], operands[i]});
    }
    const rn_kernel *inner = kernel->base.inner;
    RN_TRY(inner->launch(inner, stream, wide, (char *)scratch + kernel->inner_scratch));
    return rn_cpu_launch(base, stream, operands, scratch);
}

/* Constant weights are first offered in their narrow dtype, because a kernel that prepacks them
 * widens them as it does so. If it does not absorb them, it is prepared again for wide ones. */
static rn_status prepare_inner(widened_kernel *kernel, rn_constant *weights) {
    rn_kernel *inner = NULL;
    if (weights) {
        rn_dtype wide = kernel->operands[1].dtype;
        kernel->operands[1].dtype = kernel->base.desc->operands[1].dtype;
        RN_TRY(rn_cpu_prepare_as(kernel->base.cpu, &kernel->wide, kernel->base.mode,
                                 (rn_constant *[]){NULL, weights}, &inner));
        if (inner->absorbed_inputs) {
            kernel->base.inner = inner;
            return RN_OK;
        }
        inner->destroy(inner);
        kernel->operands[1].dtype = wide;
    }
    return rn_cpu_prepare_inner(&kernel->base, &kernel->wide);
}

static rn_status prepare_widened(rn_cpu_kernel *base, rn_constant *const *constants) {
    widened_kernel *kernel = (widened_kernel *)base;
    const rn_kernel_desc *desc = base->desc;
    rn_dtype dtype = desc->operands[0].dtype;
    rn_dtype wide = rn_dtype_in(dtype, RN_HALVES) || desc->family == RN_POOL ? RN_F32 : RN_I32;
    int inputs = RN_MIN(desc->input_count, MAX_OPERANDS - 1);
    int64_t count = desc->operands[desc->input_count].count;
    for (int i = 0; i <= inputs; i++)
        kernel->operands[i] = (rn_operand){wide, i < inputs ? desc->operands[i].count : count};
    kernel->wide = *desc;
    kernel->wide.input_count = inputs;
    kernel->wide.operands = kernel->operands;
    kernel->wide.code_length = 0;
    bool has_weights = desc->family == RN_MATMUL || desc->family == RN_CONV;
    RN_TRY(prepare_inner(kernel, has_weights ? constants[1] : NULL));

    base->base.launch = launch_widened;
    base->base.absorbed_inputs = base->inner->absorbed_inputs;
    snprintf(base->name, sizeof base->name, "%s in %s", base->inner->name, rn_dtype_name(wide));
    for (int i = 0; i <= inputs; i++)
        if (!(base->base.absorbed_inputs >> i & 1))
            kernel->buffers[i] =
                rn_cpu_reserve_shared(base, (size_t)kernel->operands[i].count * sizeof(float));
    kernel->inner_scratch = rn_cpu_reserve_shared(base, base->inner->scratch_bytes);
    kernel->size = rn_dtype_size(dtype);
    kernel->widen = rn_cpu_cast_find(base->isa, dtype, wide);
    kernel->narrow = rn_cpu_cast_find(base->isa, wide, dtype);
    int64_t columns = 1;
    if (desc->family == RN_MATMUL)
        columns = desc->matmul.n;
    if (desc->family == RN_CONV)
        columns = desc->image.out_channels;
    rn_cpu_set_task(base, narrow_rows, count / columns, narrowing_nanoseconds * (double)count);
    return rn_cpu_epilogue_prepare(base, columns, false, &kernel->epilogue);
}

static bool takes_narrow(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return rn_dtype_size(desc->operands[0].dtype) < sizeof(float);
}

const rn_cpu_method rn_cpu_widened_method = {NULL, sizeof(widened_kernel), takes_narrow,
                                             prepare_widened};
