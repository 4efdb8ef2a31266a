/* The backend of simulated GPUs, which stands in for CUDA's and opens none of its libraries. */
#include <stdio.h>

#include "base/memory.h"
#include "devices/cuda/loader/install.h"
#include "devices/sim/sim.h"

typedef struct sim_backend {
    rn_backend base;
    rn_sim_gpu gpus[RN_MAX_GPUS];
    rn_library_info libraries[RN_CUDA_COMPONENTS];
    rn_label refusals[RN_CUDA_COMPONENTS];
} sim_backend;

static void add_library(sim_backend *backend, const rn_device_config *config, int component) {
    const rn_cuda_install *install = &rn_cuda_installs[component];
    rn_library_info *info = &backend->libraries[component];
    *info = (rn_library_info){
        .name = install->name, .status = "ok", .path = "", .version = "simulated", .reason = ""};
    if (!(config->disabled >> component & 1))
        return;
    info->status = "disabled";
    info->reason = "it is turned off by the option 'disable'";
    backend->refusals[component] =
        rn_label_printf("%s is disabled: %s", install->title, info->reason);
    rn_log(&config->logger, RN_LOG_INFO, "Could not load dynamic library '%s' (simulated): %s",
           install->files[0].name, info->reason);
}

static rn_device_info describe_card(const rn_card *card) {
    return (rn_device_info){.type = "GPU",
                            .description = card->description,
                            .pci_bus_id = "",
                            .compute_capability = rn_card_capability(card),
                            .processors = (int)card->multiprocessors,
                            .clock_mhz = (int)card->clock_mhz,
                            .memory_bytes = (uint64_t)(card->memory_gib * (1 << 30)),
                            .bandwidth = card->memory_gbs * 1e9,
                            .bus_bandwidth = card->bus_gbs * 1e9,
                            .simulated = 1};
}

static void add_gpu(sim_backend *backend, const rn_device_config *config, rn_device *cpu,
                    int ordinal) {
    int number = backend->base.device_count++;
    rn_sim_gpu *gpu = &backend->gpus[number];
    gpu->cpu = cpu;
    gpu->dump = config->dump;
    gpu->refusals = backend->refusals;
    snprintf(gpu->name, sizeof gpu->name, "/device:GPU:%d", number);

    rn_device *device = backend->base.devices[number] = &gpu->base;
    device->vtable = &rn_sim_vtable;
    device->outline = &rn_sim_outline_vtable;
    device->card = &config->sim_gpus.cards[ordinal];
    device->info = describe_card(device->card);
    device->info.name = gpu->name;
    device->gpu = number;
    device->alignment = cpu->alignment;
    uint64_t limit = config->gpu_memory_limit, all = device->info.memory_bytes;
    device->memory_limit = limit ? RN_MIN(limit, all) : all;
    gpu->card = rn_cuda_card_of(device, config);
    rn_log(&config->logger, RN_LOG_INFO, "Adding %s, a %s with %s of memory", gpu->name,
           device->info.description, rn_bytes_label(device->memory_limit).text);
}

static const rn_library_info *describe_library(rn_backend *base, size_t index) {
    return index < RN_CUDA_COMPONENTS ? &((sim_backend *)base)->libraries[index] : NULL;
}

static void destroy_backend(rn_backend *base) {
    rn_free(base);
}

rn_status rn_sim_open(const rn_device_config *config, rn_device *cpu, rn_backend **out) {
    sim_backend *backend = rn_zalloc(sizeof *backend);
    if (!backend)
        return rn_out_of_memory();
    backend->base.library = describe_library;
    backend->base.destroy = destroy_backend;
    for (int component = 0; component < RN_CUDA_COMPONENTS; component++)
        add_library(backend, config, component);
    if (config->disabled & RN_LIBRARY_CUDA) {
        backend->base.absence = backend->refusals[RN_DRIVER].text;
        rn_log(&config->logger, RN_LOG_INFO, "No simulated GPU devices: %s", backend->base.absence);
    } else {
        for (int at = 0, ordinal;
             rn_next_visible_gpu(&config->visible_gpus, config->sim_gpus.count, &at, &ordinal);)
            add_gpu(backend, config, cpu, ordinal);
        if (!backend->base.device_count)
            backend->base.absence = RN_NO_VISIBLE_GPU;
    }
    *out = &backend->base;
    return RN_OK;
}
