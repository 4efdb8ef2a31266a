/* What devices share: a label, memory counted against a limit, and synchronous streams. */
#include "devices/device.h"

rn_label rn_device_label(const rn_device *device) {
    return rn_label_printf("%s%s", device->info.name, device->info.simulated ? " (simulated)" : "");
}

rn_status rn_device_alloc(rn_device *device, uint64_t bytes, void **out) {
    *out = NULL;
    uint64_t used = atomic_load(&device->memory_used);
    do {
        if (bytes > device->memory_limit || used > device->memory_limit - bytes)
            return rn_fail(
                RN_OUT_OF_MEMORY,
                "out of memory on %s: %s more is needed, %s is in use and the limit is %s",
                rn_device_label(device).text, rn_bytes_label(bytes).text, rn_bytes_label(used).text,
                rn_bytes_label(device->memory_limit).text);
    } while (!atomic_compare_exchange_weak(&device->memory_used, &used, used + bytes));
    rn_status status = bytes > PTRDIFF_MAX && !device->real
                           ? rn_out_of_memory()
                           : device->vtable->alloc(device, (size_t)bytes, out);
    if (status)
        atomic_fetch_sub(&device->memory_used, bytes);
    return rn_annotate(status, "taking %s on %s", rn_bytes_label(bytes).text,
                       rn_device_label(device).text);
}

void rn_device_free(rn_device *device, void *memory, uint64_t bytes) {
    if (!memory)
        return;
    device->vtable->free(device, memory);
    atomic_fetch_sub(&device->memory_used, bytes);
}

rn_status rn_synchronous_stream_create(rn_device *device, rn_stream **out) {
    *out = rn_zalloc(sizeof **out);
    if (!*out)
        return rn_out_of_memory();
    (*out)->device = device;
    return RN_OK;
}

void rn_synchronous_stream_destroy(rn_stream *stream) {
    rn_free(stream);
}

rn_status rn_synchronous_stream_wait(rn_stream *stream, const rn_kernel **out_culprit) {
    (void)stream;
    (void)out_culprit;
    return RN_OK;
}
