/* Opening a session's devices, and finding one by name. */
#include "runtime/resources/device_set.h"

#include <string.h>

#include "base/memory.h"
#include "runtime/resources/context.h"
#include "tensor/tensor.h"

enum { USUAL_THREADS = 4 }; /* of a laptop */

/* Beside simulated GPUs the CPU is modelled as the largest of their hosts, so that every machine
 * gives the same timelines and placements. */
static int modelled_threads(const rn_device *cpu, const rn_sim_gpus *gpus) {
    int threads = gpus->count ? 1 : cpu->info.processors;
    for (int i = 0; i < gpus->count; i++) {
        int own = (int)gpus->cards[i].host_threads;
        threads = RN_MAX(threads, own ? own : USUAL_THREADS);
    }
    return threads;
}

static void add_device(rn_device_set *devices, rn_device *device) {
    const rn_device_config *config = &devices->options->devices;
    devices->speeds[devices->count] =
        device->gpu == RN_HOST ? rn_cpu_speeds(modelled_threads(device, &config->sim_gpus))
                               : rn_gpu_speeds(device, config);
    devices->items[devices->count++] = device;
}

static rn_status open_backends(rn_device_set *devices, const rn_options *options) {
    devices->copier = rn_zalloc(sizeof *devices->copier);
    if (!devices->copier)
        return rn_out_of_memory();
    devices->copier->devices = devices;
    RN_TRY(rn_options_resolve(options, &devices->options));
    const rn_device_config *config = &devices->options->devices;
    RN_TRY(rn_cpu_open(config, &devices->cpu));
    add_device(devices, devices->cpu->devices[0]);
    RN_TRY(rn_device_set_is_simulated(devices)
               ? rn_sim_open(config, devices->items[RN_CPU], &devices->gpus)
               : rn_cuda_open(config, &devices->gpus));
    for (int i = 0; i < devices->gpus->device_count; i++)
        add_device(devices, devices->gpus->devices[i]);
    return RN_OK;
}

rn_status rn_device_set_open(const rn_options *options, rn_device_set **out) {
    rn_device_set *devices = rn_zalloc(sizeof *devices);
    if (!devices)
        return rn_out_of_memory();
    atomic_init(&devices->refcount, 1);
    rn_mutex_init(&devices->copier_lock);
    rn_status status = open_backends(devices, options);
    if (status)
        rn_device_set_release(devices);
    else
        *out = devices;
    return status;
}

rn_device_set *rn_device_set_retain(rn_device_set *devices) {
    atomic_fetch_add(&devices->refcount, 1);
    return devices;
}

void rn_device_set_release(rn_device_set *devices) {
    if (!devices || atomic_fetch_sub(&devices->refcount, 1) > 1)
        return;
    rn_context_free(devices->copier);
    rn_mutex_destroy(&devices->copier_lock);
    if (devices->gpus)
        devices->gpus->destroy(devices->gpus);
    if (devices->cpu)
        devices->cpu->destroy(devices->cpu);
    rn_options_free(devices->options);
    rn_free(devices);
}

rn_status rn_device_set_find_gpu(const rn_device_set *devices, int gpu, int *out_device) {
    for (*out_device = 0; *out_device < devices->count; ++*out_device)
        if (devices->items[*out_device]->gpu == gpu)
            return RN_OK;
    return rn_fail(RN_UNAVAILABLE, "the tensor is on /device:GPU:%d, and the session has only %s",
                   gpu, rn_device_set_label(devices).text);
}

static bool is_local(const rn_device_spec *spec) {
    return (!*spec->job || !strcmp(spec->job, "localhost")) && spec->replica <= 0 &&
           spec->task <= 0;
}

int rn_device_set_match(const rn_device_set *devices, const rn_device_spec *spec, int first) {
    for (int i = first; i < devices->count && is_local(spec); i++) {
        const rn_device *device = devices->items[i];
        int index = device->gpu == RN_HOST ? 0 : device->gpu;
        if ((!*spec->type || !strcmp(spec->type, device->info.type)) &&
            (spec->index == RN_UNSET || spec->index == index))
            return i;
    }
    return RN_NO_DEVICE;
}

void rn_device_set_explain_absence(const rn_device_set *devices, const rn_device_spec *spec,
                                   rn_text *text) {
    if (!is_local(spec))
        rn_text_printf(text, "a session has only the devices of /job:localhost/replica:0/task:0");
    else if (!strcmp(spec->type, "GPU") && !devices->gpus->device_count)
        rn_text_printf(text, "there is no GPU: %s", devices->gpus->absence);
    else
        rn_text_printf(text, "there is no %s", rn_device_spec_label(spec).text);
}

rn_label rn_device_set_label(const rn_device_set *devices) {
    rn_label label = {""};
    for (int i = 0; i < devices->count; i++)
        rn_label_append(&label, "%s%s", i ? ", " : "", rn_device_label(devices->items[i]).text);
    return label;
}
