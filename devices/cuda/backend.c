/* The CUDA backend: opens the driver, and finds and describes the GPUs. */
#include <stdlib.h>

#include "devices/cuda/check.h"

const char *rn_cuda_keep(rn_cuda_backend *backend, const char *text) {
    const char *copy = rn_arena_printf(&backend->arena, "%s", text);
    return copy ? copy : "out of memory";
}

const char *rn_cuda_absence(rn_cuda_backend *backend, rn_cuda_component component) {
    const rn_library_info *info = &backend->loader.libraries[component].info;
    const char *text =
        rn_arena_printf(&backend->arena, "%s is %s: %s%s%s", rn_cuda_installs[component].title,
                        info->status, info->path, *info->path ? ": " : "", info->reason);
    return text ? text : "out of memory";
}

/* ---- Finding the GPUs ---- */

/* For figures that are only reported. Returns 0 if the driver does not give one. */
static int optional_attribute(const rn_cuda_api *api, int handle, rn_cu_enum attribute) {
    int value = 0;
    return api->cuDeviceGetAttribute(&value, attribute, handle) == 0 ? value : 0;
}

static rn_status describe_gpu(rn_cuda_backend *backend, int handle, rn_device_info *info) {
    const rn_cuda_api *api = &backend->loader.api;
    char name[256] = "", bus[32] = "";
    int major, minor;
    size_t memory;
    RN_CUDA_TRY(api, cuDeviceGetName, name, (int)sizeof name - 1, handle);
    RN_CUDA_TRY(api, cuDeviceGetAttribute, &major, RN_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                handle);
    RN_CUDA_TRY(api, cuDeviceGetAttribute, &minor, RN_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                handle);
    RN_CUDA_TRY(api, cuDeviceGetAttribute, &info->processors,
                RN_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle);
    RN_CUDA_TRY(api, cuDeviceTotalMem_v2, &memory, handle);
    if (api->cuDeviceGetPCIBusId(bus, (int)sizeof bus - 1, handle) != 0)
        bus[0] = '\0';
    int memory_khz = optional_attribute(api, handle, RN_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    int bus_bits = optional_attribute(api, handle, RN_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    info->type = "GPU";
    info->description = rn_cuda_keep(backend, name);
    info->pci_bus_id = rn_cuda_keep(backend, bus);
    info->compute_capability = 10 * major + minor;
    info->clock_mhz = optional_attribute(api, handle, RN_CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000;
    info->memory_bytes = memory;
    info->bandwidth = 2e3 * memory_khz * bus_bits / 8; /* two transfers a cycle */
    return RN_OK;
}

static void log_gpu(const rn_logger *logger, int ordinal, const rn_device_info *info) {
    rn_log(logger, RN_LOG_INFO,
           "Found device %d: %s, PCI bus id %s, compute capability %d.%d, %d multiprocessors at "
           "%d MHz, %s of memory at %lld GB/s",
           ordinal, info->description, *info->pci_bus_id ? info->pci_bus_id : "unknown",
           info->compute_capability / 10, info->compute_capability % 10, info->processors,
           info->clock_mhz, rn_bytes_label(info->memory_bytes).text,
           (long long)(info->bandwidth / 1e9 + 0.5));
}

/* A failure says why the GPU cannot be used. */
static rn_status examine_gpu(rn_cuda_backend *backend, int ordinal, int *out_handle,
                             rn_device_info *info) {
    RN_CUDA_TRY(&backend->loader.api, cuDeviceGet, out_handle, ordinal);
    RN_TRY(describe_gpu(backend, *out_handle, info));
    log_gpu(&backend->loader.config->logger, ordinal, info);
    int capability = info->compute_capability, least = RN_CUDA_MIN_CAPABILITY;
    if (capability < least)
        return rn_fail(RN_UNAVAILABLE,
                       "%s is too old: it has compute capability %d.%d, and %d.%d is needed",
                       info->description, capability / 10, capability % 10, least / 10, least % 10);
    if (backend->base.device_count == RN_MAX_GPUS)
        return rn_fail(RN_UNAVAILABLE, "a session uses at most %d GPUs", RN_MAX_GPUS);
    return RN_OK;
}

static rn_status add_gpu(rn_cuda_backend *backend, int ordinal, int handle, rn_device_info info) {
    rn_cuda_loader *loader = &backend->loader;
    int number = backend->base.device_count;
    info.name = rn_arena_printf(&backend->arena, "/device:GPU:%d", number);
    rn_cuda_gpu *gpu = RN_NEW(&backend->arena, rn_cuda_gpu, 1);
    if (!gpu || !info.name)
        return RN_OUT_OF_MEMORY;
    rn_cuda_gpu_init(gpu, backend, handle);
    uint64_t limit = loader->config->gpu_memory_limit;
    gpu->base.info = info;
    gpu->base.gpu = number;
    gpu->base.ordinal = ordinal;
    gpu->base.memory_limit = limit ? RN_MIN(limit, info.memory_bytes) : info.memory_bytes;
    gpu->card = rn_cuda_card_of(&gpu->base, loader->config);
    backend->base.devices[backend->base.device_count++] = &gpu->base;
    if (!number || info.compute_capability < loader->oldest_capability)
        loader->oldest_capability = info.compute_capability;
    return RN_OK;
}

static const char *describe_no_gpu(rn_cuda_backend *backend) {
    const char *mask = getenv("CUDA_VISIBLE_DEVICES"); /* set but empty hides every GPU */
    if (!mask)
        return "the CUDA driver finds no GPU";
    return rn_cuda_keep(
        backend,
        rn_label_printf("the CUDA driver finds no GPU with CUDA_VISIBLE_DEVICES=\"%s\"", mask)
            .text);
}

static rn_status find_gpus(rn_cuda_backend *backend) {
    rn_cuda_loader *loader = &backend->loader;
    int count = 0;
    const char *absence = NULL;
    if (loader->started && RN_CUDA_CALL(&loader->api, cuDeviceGetCount, &count)) {
        absence = rn_cuda_keep(backend, rn_error_message());
        count = 0;
    }
    rn_label visible = {""};
    if (count)
        absence = RN_NO_VISIBLE_GPU;
    for (int at = 0, ordinal;
         rn_next_visible_gpu(&loader->config->visible_gpus, count, &at, &ordinal);) {
        int handle = 0;
        rn_device_info info = {0};
        if (examine_gpu(backend, ordinal, &handle, &info)) {
            absence = rn_cuda_keep(backend, rn_error_message());
            rn_log(&loader->config->logger, RN_LOG_WARNING, "Skipping device %d: %s", ordinal,
                   absence);
            continue;
        }
        rn_label_append(&visible, "%s%d", *visible.text ? ", " : "", ordinal);
        RN_TRY(add_gpu(backend, ordinal, handle, info));
    }
    if (backend->base.device_count) {
        rn_log(&loader->config->logger, RN_LOG_INFO, "Adding visible GPU devices: %s",
               visible.text);
    } else {
        backend->base.absence = absence ? absence : describe_no_gpu(backend);
        rn_log(&loader->config->logger, RN_LOG_INFO, "No visible GPU devices: %s",
               backend->base.absence);
    }
    return RN_OK;
}

/* ---- The backend ---- */

static const rn_library_info *describe_library(rn_backend *base, size_t index) {
    rn_cuda_backend *backend = (rn_cuda_backend *)base;
    if (index >= RN_CUDA_COMPONENTS)
        return NULL;
    rn_cuda_loader_open(&backend->loader, (rn_cuda_component)index);
    return &backend->loader.libraries[index].info;
}

static void destroy_backend(rn_backend *base) {
    rn_cuda_backend *backend = (rn_cuda_backend *)base;
    for (int i = 0; i < base->device_count; i++)
        rn_cuda_gpu_release((rn_cuda_gpu *)base->devices[i]);
    rn_cuda_loader_release(&backend->loader);
    rn_arena_release(&backend->arena);
    rn_free(backend);
}

rn_status rn_cuda_open(const rn_device_config *config, rn_backend **out) {
    *out = NULL;
    rn_cuda_backend *backend = rn_zalloc(sizeof *backend);
    if (!backend)
        return rn_out_of_memory();
    backend->base.library = describe_library;
    backend->base.destroy = destroy_backend;
    backend->loader =
        (rn_cuda_loader){.config = config, .check = rn_cuda_check_library, .context = backend};
    rn_status status = RN_OK;
    if (rn_cuda_loader_open(&backend->loader, RN_DRIVER))
        status = find_gpus(backend);
    else
        backend->base.absence = rn_cuda_absence(backend, RN_DRIVER);
    if (status)
        destroy_backend(&backend->base);
    else
        *out = &backend->base;
    return status;
}
