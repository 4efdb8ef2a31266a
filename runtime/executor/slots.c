/* Giving slots memory, and reading them on the host. */
#include "runtime/executor/run.h"

rn_status rn_slot_use_own_memory(const rn_run *run, rn_slot *slot) {
    rn_device *device = run->resources->devices->items[slot->device];
    rn_status status = rn_allocation_reserve(&slot->own, device, rn_slot_bytes(slot));
    slot->data = slot->own.memory;
    return status;
}

rn_status rn_slot_use_refcounted(rn_run *run, rn_slot *slot) {
    if (run->busy_devices >> slot->device & 1 &&
        rn_refcounted_would_free(&run->free_lists, slot->device, rn_slot_bytes(slot), slot->buffer))
        RN_TRY(rn_run_wait(run));
    RN_TRY(rn_refcounted_renew(&run->free_lists, run->resources->devices, slot->device,
                               rn_slot_bytes(slot), &slot->buffer));
    slot->data = slot->buffer->memory;
    return RN_OK;
}

rn_status rn_slot_download(rn_run *run, rn_slot *slot) {
    size_t bytes = rn_slot_bytes(slot);
    RN_TRY(rn_allocation_reserve(&slot->mirror, run->resources->devices->items[RN_CPU], bytes));
    slot->contents = slot->known ? slot->known : slot->mirror.memory;
    if (!bytes)
        return RN_OK;
    RN_TRY(rn_run_start_copy(run, RN_CPU, slot->mirror.memory, slot->device, slot->data, bytes));
    const char *name = run->program->slots.items[slot - run->slots].port->value.name;
    if (run->is_first_visit)
        RN_TRY(rn_report_add_copy(run->request.report, name, slot->device, RN_CPU, bytes));
    return rn_run_wait(run);
}
