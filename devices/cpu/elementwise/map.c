/* The elementwise kernel: runs one compiled program as a parallel for over its chunks. */
#include "devices/cpu/elementwise/program.h"
#include "devices/cpu/movement/copy.h"
#include "ops/view.h"

/* Gathering a chunk of a large transposed input would touch one cache line for each element. Such
 * an input is staged: a blocked copy first puts it into dense scratch. So is one whose last two
 * axes, which are all that the interpreter gathers at once, have few elements. */
enum { MIN_STAGED_POINTS = 8192, MIN_GATHERED_RUN = 32 };

/* From this size, 8 MiB of f32, the operands are taken not to fit in the caches. At half of it, on
 * a Zen 3, prefetching cost an eighth more time. */
enum { MIN_PREFETCHED_POINTS = 1 << 21 };

typedef struct staged_input {
    int slot;
    size_t buffer; /* in the shared scratch */
    rn_cpu_copy_plan copy;
} staged_input;

typedef struct map_kernel {
    rn_cpu_kernel base;
    rn_cpu_program program;
    int64_t points;
    int staged_count;
    staged_input *staged[RN_MAX_MAP_INPUTS];
} map_kernel;

static rn_fault run_chunks(const rn_cpu_call *call, int64_t first, int64_t end) {
    const map_kernel *kernel = call->kernel;
    int64_t chunk_size = kernel->program.chunk_size;
    return rn_cpu_program_run(&kernel->program, call->operands,
                              call->operands + kernel->base.desc->input_count, call->workspace,
                              first * chunk_size, RN_MIN(end * chunk_size, kernel->points));
}

static rn_status launch_staged(const rn_kernel *base, rn_stream *stream, void *const *operands,
                               void *scratch) {
    const map_kernel *kernel = (const map_kernel *)base;
    const rn_kernel_desc *desc = kernel->base.desc;
    void *replaced[RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS];
    for (int i = 0; i < desc->input_count + desc->output_count; i++)
        replaced[i] = operands[i];
    for (int i = 0; i < kernel->staged_count; i++) {
        const staged_input *input = kernel->staged[i];
        replaced[input->slot] = (char *)scratch + input->buffer;
        rn_cpu_copy_run(&input->copy, kernel->base.cpu, replaced[input->slot],
                        operands[input->slot]);
    }
    return rn_cpu_launch(base, stream, replaced, scratch);
}

static rn_status stage_if_scattered(map_kernel *kernel, int slot, rn_view *view) {
    const rn_kernel_desc *desc = kernel->base.desc;
    size_t size = rn_dtype_size(desc->operands[slot].dtype);
    rn_shape shape = desc->map;
    rn_view simple = *view, dense = rn_view_dense(&desc->map);
    rn_views_simplify(&shape, &simple, 1);
    bool far_apart = simple.strides[shape.rank - 1] * (int64_t)size >= RN_CPU_CACHE_LINE;
    bool is_transposed = far_apart && rn_cpu_transposed_axis(&simple, &shape) >= 0;
    bool is_fragmented =
        shape.rank > 2 && rn_shape_product(&shape, shape.rank - 2, shape.rank) < MIN_GATHERED_RUN;
    if (kernel->points < MIN_STAGED_POINTS || !(is_transposed || is_fragmented))
        return RN_OK;
    staged_input *input = RN_NEW(&kernel->base.arena, staged_input, 1);
    if (!input)
        return RN_OUT_OF_MEMORY;
    *input =
        (staged_input){slot, rn_cpu_reserve_shared(&kernel->base, (size_t)kernel->points * size),
                       rn_cpu_copy_prepare(kernel->base.threads, size, &desc->map, view, &dense)};
    kernel->staged[kernel->staged_count++] = input;
    kernel->base.base.launch = launch_staged;
    *view = dense;
    return RN_OK;
}

static rn_status prepare_map(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    map_kernel *kernel = (map_kernel *)base;
    const rn_kernel_desc *desc = base->desc;
    kernel->points = rn_shape_count(&desc->map);
    rn_view views[RN_MAX_MAP_INPUTS];
    for (int i = 0; i < desc->input_count; i++) {
        views[i] = desc->views[i];
        RN_TRY(stage_if_scattered(kernel, i, &views[i]));
    }
    RN_TRY(rn_cpu_program_compile(base, desc, &desc->map, views, &kernel->program));
    kernel->program.prefetches =
        kernel->points >= MIN_PREFETCHED_POINTS && kernel->program.step_count > 1;
    base->workspace_bytes = kernel->program.workspace_bytes;
    rn_cpu_set_task(base, run_chunks, rn_cpu_divide_up(kernel->points, kernel->program.chunk_size),
                    (double)kernel->points * kernel->program.nanoseconds);
    return RN_OK;
}

const rn_cpu_method rn_cpu_map_method = {"elementwise", sizeof(map_kernel), NULL, prepare_map};
