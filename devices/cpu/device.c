/* The CPU as a device. Its memory is the host's, and its streams are synchronous. */
#include <string.h>

#include "base/platform/system.h"
#include "base/text.h"
#include "devices/cpu/attention/attention.h"
#include "devices/cpu/groups/groups.h"
#include "tensor/tensor.h"

typedef struct cpu_backend {
    rn_backend base;
    rn_cpu cpu;
    rn_label description;
} cpu_backend;

/* What no fast method takes runs on the reference kernels, unless it has a faster lowering. */
static bool supports(rn_device *device, const rn_kernel_desc *desc, const char **out_reason) {
    if (desc->prologue.length || desc->epilogue_shape.rank) {
        *out_reason = "the CPU fuses only into products";
        return false;
    }
    if (desc->family == RN_NARROW_MATMUL) {
        *out_reason = "no CPU kernel takes these narrow weights";
        return !((rn_cpu *)device)->isa ||
               rn_cpu_takes_narrow_product(((rn_cpu *)device)->isa, desc);
    }
    if (desc->family != RN_ATTENTION || !((rn_cpu *)device)->isa)
        return true;
    *out_reason = "this attention is faster as products";
    return rn_cpu_attention_is_faster(((rn_cpu *)device)->isa, desc);
}

static rn_status alloc_memory(rn_device *device, size_t bytes, void **out) {
    (void)device;
    *out = rn_dense_alloc(bytes);
    return *out ? RN_OK : rn_out_of_memory();
}

static void free_memory(rn_device *device, void *memory) {
    (void)device;
    rn_aligned_free(memory);
}

static rn_status copy(rn_stream *stream, void *to, const void *from, size_t bytes) {
    (void)stream;
    memmove(to, from, bytes);
    return RN_OK;
}

static const rn_device_vtable vtable = {
    .supports = supports,
    .prepare = rn_cpu_prepare,
    .choose_groups = rn_cpu_choose_groups,
    .prepare_group = rn_cpu_prepare_group,
    .alloc = alloc_memory,
    .free = free_memory,
    .stream_create = rn_synchronous_stream_create,
    .stream_destroy = rn_synchronous_stream_destroy,
    .upload = copy,
    .download = copy,
    .copy = copy,
    .wait = rn_synchronous_stream_wait,
};

static const rn_library_info *describe_library(rn_backend *backend, size_t index) {
    rn_cpu *cpu = &((cpu_backend *)backend)->cpu;
    if (index > 0)
        return NULL;
    (void)rn_cpu_openblas_open(&cpu->openblas, cpu->config);
    return &cpu->openblas.library.info;
}

static void destroy_backend(rn_backend *backend) {
    rn_cpu *cpu = &((cpu_backend *)backend)->cpu;
    rn_cpu_thread_pool_free(cpu->threads);
    rn_library_release(&cpu->openblas.library);
    rn_free(backend);
}

rn_status rn_cpu_open_with(const rn_device_config *config, const rn_cpu_isa *isa,
                           rn_backend **out) {
    int threads = config->threads ? config->threads : rn_system_processors();
    cpu_backend *backend = rn_zalloc(sizeof *backend);
    rn_cpu_thread_pool *pool = backend ? rn_cpu_thread_pool_create(threads) : NULL;
    if (!pool) {
        rn_free(backend);
        return rn_out_of_memory();
    }
    backend->cpu = (rn_cpu){.config = config, .isa = isa, .threads = pool};
    backend->cpu.pair_loops = rn_cpu_pair_loops_find(isa);
    backend->cpu.integer_isa = rn_cpu_integer_isa_find(isa, (rn_cpu_kernels)config->cpu_kernels);
    backend->description = rn_label_printf("%s kernels", isa ? isa->name : "reference");
    rn_device *device = &backend->cpu.base;
    device->vtable = &vtable;
    device->info = (rn_device_info){
        .name = "/device:CPU:0",
        .type = "CPU",
        .description = backend->description.text,
        .pci_bus_id = "",
        .processors = threads,
        .memory_bytes = rn_system_memory(),
    };
    device->gpu = RN_HOST;
    if (backend->cpu.integer_isa)
        device->activation_dtype = backend->cpu.integer_isa->has_signed_activations ? RN_I8 : RN_U8;
    device->alignment = RN_ALIGNMENT;
    device->memory_limit = config->memory_limit ? config->memory_limit : device->info.memory_bytes;
    backend->base = (rn_backend){.devices = {device},
                                 .device_count = 1,
                                 .library = describe_library,
                                 .destroy = destroy_backend};
    *out = &backend->base;
    return RN_OK;
}

rn_status rn_cpu_open(const rn_device_config *config, rn_backend **out) {
    rn_cpu_kernels kernels = (rn_cpu_kernels)config->cpu_kernels;
    if (kernels == RN_CPU_REFERENCE)
        return rn_cpu_open_with(config, NULL, out);
#ifdef RN_CPU_WITHOUT_AVX512
    if (kernels == RN_CPU_AVX512)
        return rn_fail(RN_UNAVAILABLE,
                       "cpu_kernels=avx512: this runnel was built with RUNNEL_SMALL");
#endif
    const rn_cpu_isa *isa = rn_cpu_isa_find(kernels);
    if (isa)
        return rn_cpu_open_with(config, isa, out);
    return rn_fail(
        RN_UNAVAILABLE, "cpu_kernels=%s: this processor cannot run them; its widest kernels are %s",
        kernels == RN_CPU_AVX512 ? "avx512" : "avx2", rn_cpu_isa_find(RN_CPU_AUTO)->name);
}
