/* Opening a session's devices, and finding one by name. */
#include "runtime/machine.h"

#include <string.h>

#include "base/memory.h"
#include "runtime/running/workspace.h"
#include "tensor/tensor.h"

/* Beside simulated GPUs the CPU is modelled as a laptop's, so that every machine gives the same
 * timelines and placements. */
enum { SIMULATED_THREADS = 4 };

static void add_device(rn_machine *machine, rn_device *device) {
    int threads = rn_machine_is_simulated(machine) ? SIMULATED_THREADS : device->info.processors;
    machine->speeds[machine->device_count] =
        device->gpu == RN_HOST ? rn_cpu_speeds(threads) : rn_gpu_speeds(&device->info);
    machine->devices[machine->device_count++] = device;
}

static rn_status open_backends(rn_machine *machine, const rn_options *options) {
    machine->copier = rn_zalloc(sizeof *machine->copier);
    if (!machine->copier)
        return rn_out_of_memory();
    machine->copier->machine = machine;
    RN_TRY(rn_options_resolve(options, &machine->options));
    const rn_device_config *config = &machine->options->devices;
    RN_TRY(rn_cpu_open(config, &machine->cpu));
    add_device(machine, machine->cpu->devices[0]);
    RN_TRY(rn_machine_is_simulated(machine)
               ? rn_sim_open(config, machine->devices[RN_CPU], &machine->gpus)
               : rn_cuda_open(config, &machine->gpus));
    for (int i = 0; i < machine->gpus->device_count; i++)
        add_device(machine, machine->gpus->devices[i]);
    return RN_OK;
}

rn_status rn_machine_open(const rn_options *options, rn_machine **out) {
    rn_machine *machine = rn_zalloc(sizeof *machine);
    if (!machine)
        return rn_out_of_memory();
    atomic_init(&machine->references, 1);
    rn_mutex_init(&machine->copier_lock);
    rn_status status = open_backends(machine, options);
    if (status)
        rn_machine_release(machine);
    else
        *out = machine;
    return status;
}

rn_machine *rn_machine_retain(rn_machine *machine) {
    atomic_fetch_add(&machine->references, 1);
    return machine;
}

void rn_machine_release(rn_machine *machine) {
    if (!machine || atomic_fetch_sub(&machine->references, 1) > 1)
        return;
    if (machine->copier)
        rn_workspace_release(machine->copier);
    rn_free(machine->copier);
    rn_mutex_destroy(&machine->copier_lock);
    if (machine->gpus)
        machine->gpus->destroy(machine->gpus);
    if (machine->cpu)
        machine->cpu->destroy(machine->cpu);
    rn_options_free(machine->options);
    rn_free(machine);
}

rn_status rn_machine_find_gpu(const rn_machine *machine, int gpu, int *out_device) {
    for (*out_device = 0; *out_device < machine->device_count; ++*out_device)
        if (machine->devices[*out_device]->gpu == gpu)
            return RN_OK;
    return rn_fail(RN_UNAVAILABLE, "the tensor is on /device:GPU:%d, and the session has only %s",
                   gpu, rn_machine_label(machine).text);
}

static bool is_local(const rn_device_spec *spec) {
    return (!*spec->job || !strcmp(spec->job, "localhost")) && spec->replica <= 0 &&
           spec->task <= 0;
}

int rn_machine_match(const rn_machine *machine, const rn_device_spec *spec, int first) {
    for (int i = first; i < machine->device_count && is_local(spec); i++) {
        const rn_device *device = machine->devices[i];
        int index = device->gpu == RN_HOST ? 0 : device->gpu;
        if ((!*spec->type || !strcmp(spec->type, device->info.type)) &&
            (spec->index == RN_UNSET || spec->index == index))
            return i;
    }
    return RN_NO_DEVICE;
}

void rn_machine_explain_absence(const rn_machine *machine, const rn_device_spec *spec,
                                rn_text *text) {
    if (!is_local(spec))
        rn_text_printf(text, "a session has only the devices of /job:localhost/replica:0/task:0");
    else if (!strcmp(spec->type, "GPU") && !machine->gpus->device_count)
        rn_text_printf(text, "there is no GPU: %s", machine->gpus->absence);
    else
        rn_text_printf(text, "there is no %s", rn_device_spec_label(spec).text);
}

rn_label rn_machine_label(const rn_machine *machine) {
    rn_label label = {""};
    for (int i = 0; i < machine->device_count; i++)
        rn_label_append(&label, "%s%s", i ? ", " : "", rn_device_label(machine->devices[i]).text);
    return label;
}

rn_status rn_block_reserve(rn_block *block, rn_device *device, size_t bytes) {
    if (!bytes || (block->device == device && bytes <= block->bytes))
        return RN_OK;
    rn_block_release(block);
    void *memory;
    RN_TRY(rn_device_alloc(device, bytes, &memory));
    *block = (rn_block){device, memory, bytes};
    return RN_OK;
}

void rn_block_release(rn_block *block) {
    rn_device_free(block->device, block->memory, block->bytes);
    *block = (rn_block){0};
}
