/* A simulated GPU as a device. It is synchronous: each call does its work on the CPU and returns.
 */
#include <stdio.h>

#include "devices/cuda/codegen/dump.h"
#include "devices/cuda/routes/foreach.h"
#include "devices/cuda/routes/groups.h"
#include "devices/sim/sim.h"

typedef struct host_memory {
    void *memory;
    size_t bytes;
} host_memory;

/* The scratch of the CPU's kernels depends on the machine, so it stays out of the GPU's memory. */
typedef struct sim_stream {
    rn_stream base;
    rn_stream *on_cpu;
    host_memory scratch;
    host_memory between; /* the result that the members of a fused group pass on */
} sim_stream;

typedef struct sim_kernel {
    rn_kernel base;
    rn_kernel *on_cpu;
    char name[64];
} sim_kernel;

static rn_device *cpu_of(const rn_device *device) {
    return ((const rn_sim_gpu *)device)->cpu;
}

static const char *library_refusal(rn_device *device, rn_cuda_component component) {
    const char *refusal = ((rn_sim_gpu *)device)->refusals[component].text;
    return *refusal ? refusal : NULL;
}

static const rn_cuda_inquiry inquiry = {.refusal = library_refusal};

/* Returns why there is no route, or NULL. */
static const char *choose(rn_device *device, const rn_kernel_desc *desc,
                          const rn_cuda_route **out) {
    return rn_cuda_choose_route(device, &((rn_sim_gpu *)device)->card, &inquiry, desc, out);
}

static bool supports(rn_device *device, const rn_kernel_desc *desc, const char **out_reason) {
    const rn_cuda_route *route;
    *out_reason = choose(device, desc, &route);
    return !*out_reason;
}

static rn_status reserve(rn_device *cpu, host_memory *held, size_t bytes) {
    if (bytes <= held->bytes)
        return RN_OK;
    rn_device_free(cpu, held->memory, held->bytes);
    *held = (host_memory){0};
    RN_TRY(rn_device_alloc(cpu, bytes, &held->memory));
    held->bytes = bytes;
    return RN_OK;
}

static rn_status launch(const rn_kernel *kernel, rn_stream *queue, void *const *operands,
                        void *scratch) {
    (void)scratch;
    const rn_kernel *on_cpu = ((const sim_kernel *)kernel)->on_cpu;
    sim_stream *stream = (sim_stream *)queue;
    RN_TRY(reserve(cpu_of(queue->device), &stream->scratch, on_cpu->scratch_bytes));
    return on_cpu->launch(on_cpu, stream->on_cpu, operands, stream->scratch.memory);
}

static void destroy_kernel(rn_kernel *kernel) {
    rn_kernel *on_cpu = ((sim_kernel *)kernel)->on_cpu;
    if (on_cpu)
        on_cpu->destroy(on_cpu);
    rn_free(kernel);
}

/* The CPU is told of no constants, so that they are uploaded and read from the GPU's memory. */
static rn_status prepare_on_cpu(rn_device *cpu, const rn_kernel_desc *desc, rn_kernel **out) {
    if (desc->prologue.length || desc->epilogue_shape.rank)
        return rn_sim_prepare_in_parts(cpu, desc, out);
    rn_constant **none = rn_zalloc_array((size_t)desc->input_count, sizeof(rn_constant *));
    rn_status status = none ? cpu->vtable->prepare(cpu, desc, none, out) : rn_out_of_memory();
    rn_free(none);
    return status;
}

/* Generates the code that a real GPU would compile. That tells its launches and its scratch, and
 * lets the source be read without having CUDA. */
static rn_status outline(const rn_sim_gpu *gpu, const rn_cuda_route *route,
                         const rn_kernel_desc *desc, sim_kernel *kernel) {
    rn_cuda_jit jit = {0};
    rn_status status = route->generate ? rn_cuda_generate(&jit, route, &gpu->card, desc) : RN_OK;
    if (!status && route->generate && gpu->dump)
        status = rn_cuda_dump(gpu->dump, &jit);
    rn_cuda_outline(route, &gpu->card, desc, &jit, &kernel->base);
    snprintf(kernel->name, sizeof kernel->name, "simulated %s", kernel->base.name);
    kernel->base.name = kernel->name;
    rn_cuda_jit_release(&jit);
    return status;
}

static rn_status outline_kernel(rn_device *device, const rn_kernel_desc *desc,
                                rn_constant *const *constants, rn_kernel **out) {
    (void)constants;
    const rn_cuda_route *route;
    const char *refusal = choose(device, desc, &route);
    if (refusal)
        return rn_fail(RN_UNAVAILABLE, "%s", refusal);
    sim_kernel *kernel = rn_zalloc(sizeof *kernel);
    if (!kernel)
        return rn_out_of_memory();
    kernel->base = (rn_kernel){.launch = launch, .destroy = destroy_kernel};
    rn_status status = outline((const rn_sim_gpu *)device, route, desc, kernel);
    if (status)
        rn_free(kernel);
    else
        *out = &kernel->base;
    return status;
}

static rn_status prepare(rn_device *device, const rn_kernel_desc *desc,
                         rn_constant *const *constants, rn_kernel **out) {
    RN_TRY(outline_kernel(device, desc, constants, out));
    rn_status status = prepare_on_cpu(cpu_of(device), desc, &((sim_kernel *)*out)->on_cpu);
    if (status) {
        rn_free(*out);
        *out = NULL;
    }
    return status;
}

/* ---- Groups, whose members the CPU runs in turn ---- */

typedef struct sim_group {
    sim_kernel base;
    const rn_group *group;
    sim_kernel members[];
} sim_group;

static rn_status choose_groups(rn_device *device, const rn_group *offer, int *out_last) {
    bool has_groups;
    if (offer->kind == RN_GROUP_FUSED)
        rn_cuda_choose_fused(device, &((rn_sim_gpu *)device)->card, &inquiry, offer, out_last);
    return offer->kind == RN_GROUP_PARALLEL ? rn_cuda_foreach_choose(offer, out_last, &has_groups)
                                            : RN_OK;
}

static rn_status launch_parallel(const rn_kernel *kernel, rn_stream *queue, void *const *operands,
                                 void *scratch) {
    const sim_group *whole = (const sim_group *)kernel;
    const rn_group *group = whole->group;
    for (int m = 0; m < group->count; m++) {
        void *own[RN_CUDA_BUFFERS];
        for (int i = 0; i < rn_kernel_operand_count(group->members[m].desc); i++)
            own[i] = operands[rn_parallel_operand(group, m, i)];
        RN_TRY(launch(&whole->members[m].base, queue, own, scratch));
    }
    return RN_OK;
}

/* The group is a convolution, whose inputs are the group's, and its pool. */
static rn_status launch_fused(const rn_kernel *kernel, rn_stream *queue, void *const *operands,
                              void *scratch) {
    const sim_group *whole = (const sim_group *)kernel;
    const rn_kernel_desc *first = whole->group->members->desc;
    host_memory *between = &((sim_stream *)queue)->between;
    rn_operand result = first->operands[first->input_count];
    RN_TRY(reserve(cpu_of(queue->device), between,
                   (size_t)result.count * rn_dtype_size(result.dtype)));
    void *own[RN_CUDA_BUFFERS];
    for (int i = 0; i < first->input_count; i++)
        own[i] = operands[i];
    own[first->input_count] = between->memory;
    RN_TRY(launch(&whole->members[0].base, queue, own, scratch));
    return launch(&whole->members[1].base, queue,
                  (void *[]){between->memory, operands[first->input_count]}, scratch);
}

static rn_status describe_group(const rn_sim_gpu *gpu, sim_group *whole) {
    const rn_group *group = whole->group;
    if (group->kind == RN_GROUP_FUSED) {
        rn_operand operands[RN_CUDA_BUFFERS];
        rn_kernel_desc fused = rn_cuda_fused_desc(group, operands);
        return outline(gpu, &rn_cuda_pooled_conv_route, &fused, &whole->base);
    }
    RN_TRY(outline(gpu, &rn_cuda_foreach_route, group->members->desc, &whole->base));
    whole->base.base.launches = rn_cuda_foreach_launches(group);
    return RN_OK;
}

static void destroy_group(rn_kernel *kernel) {
    sim_group *whole = (sim_group *)kernel;
    for (int m = 0; m < whole->group->count && whole->members[m].on_cpu; m++)
        whole->members[m].on_cpu->destroy(whole->members[m].on_cpu);
    rn_free(whole);
}

static rn_status outline_group(rn_device *device, const rn_group *group,
                               rn_constant *const *constants, rn_kernel **out) {
    (void)constants;
    sim_group *whole = rn_zalloc(sizeof *whole + (size_t)group->count * sizeof(sim_kernel));
    if (!whole)
        return rn_out_of_memory();
    rn_kernel *kernel = &whole->base.base;
    *kernel = (rn_kernel){.launch = group->kind == RN_GROUP_FUSED ? launch_fused : launch_parallel,
                          .destroy = destroy_group};
    whole->group = group;
    rn_status status = describe_group((const rn_sim_gpu *)device, whole);
    if (status)
        destroy_group(kernel);
    else
        *out = kernel;
    return status;
}

static rn_status prepare_group(rn_device *device, const rn_group *group,
                               rn_constant *const *constants, rn_kernel **out) {
    RN_TRY(outline_group(device, group, constants, out));
    sim_group *whole = (sim_group *)*out;
    rn_status status = RN_OK;
    for (int m = 0; !status && m < group->count; m++)
        status = prepare_on_cpu(cpu_of(device), group->members[m].desc, &whole->members[m].on_cpu);
    if (status) {
        destroy_group(*out);
        *out = NULL;
    }
    return status;
}

const rn_device_vtable rn_sim_outline_vtable = {
    .supports = supports,
    .prepare = outline_kernel,
    .choose_groups = choose_groups,
    .prepare_group = outline_group,
};

/* ---- Memory and streams ---- */

/* This bypasses the CPU's accounting, so that the memory counts only against the GPU's limit. */
static rn_status alloc_memory(rn_device *device, size_t bytes, void **out) {
    return cpu_of(device)->vtable->alloc(cpu_of(device), bytes, out);
}

static void free_memory(rn_device *device, void *memory) {
    cpu_of(device)->vtable->free(cpu_of(device), memory);
}

static rn_status create_stream(rn_device *device, rn_stream **out) {
    sim_stream *stream = rn_zalloc(sizeof *stream);
    if (!stream)
        return rn_out_of_memory();
    stream->base.device = device;
    rn_status status = cpu_of(device)->vtable->stream_create(cpu_of(device), &stream->on_cpu);
    if (status)
        rn_free(stream);
    else
        *out = &stream->base;
    return status;
}

static void destroy_stream(rn_stream *queue) {
    sim_stream *stream = (sim_stream *)queue;
    rn_device *cpu = cpu_of(queue->device);
    rn_device_free(cpu, stream->scratch.memory, stream->scratch.bytes);
    rn_device_free(cpu, stream->between.memory, stream->between.bytes);
    cpu->vtable->stream_destroy(stream->on_cpu);
    rn_free(stream);
}

static rn_status copy_bytes(rn_stream *queue, void *to, const void *from, size_t bytes) {
    return cpu_of(queue->device)->vtable->copy(((sim_stream *)queue)->on_cpu, to, from, bytes);
}

static rn_status wait_for_cpu(rn_stream *queue, const rn_kernel **out_culprit) {
    return cpu_of(queue->device)->vtable->wait(((sim_stream *)queue)->on_cpu, out_culprit);
}

const rn_device_vtable rn_sim_vtable = {
    .supports = supports,
    .prepare = prepare,
    .choose_groups = choose_groups,
    .prepare_group = prepare_group,
    .alloc = alloc_memory,
    .free = free_memory,
    .stream_create = create_stream,
    .stream_destroy = destroy_stream,
    .upload = copy_bytes,
    .download = copy_bytes,
    .copy = copy_bytes,
    .wait = wait_for_cpu,
};
