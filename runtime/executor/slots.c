/* Giving slots memory, and reading them on the host. */
#include "runtime/executor/run.h"

rn_status rn_slot_use_own_memory(const rn_run *run, rn_slot *slot) {
    rn_device *device = run->resources->devices->items[slot->device];
    rn_status status = rn_allocation_reserve(&slot->own, device, rn_slot_bytes(slot));
    slot->data = slot->own.memory;
    return status;
}

rn_status rn_slot_use_refcounted(rn_run *run, rn_slot *slot) {
    RN_TRY(rn_refcounted_renew(&run->free_lists, run->resources->devices, slot->device,
                               rn_slot_bytes(slot), &slot->buffer));
    slot->data = slot->buffer->memory;
    return RN_OK;
}

rn_status rn_slot_download(const rn_run *run, rn_slot *slot) {
    size_t bytes = rn_slot_bytes(slot);
    RN_TRY(rn_allocation_reserve(&slot->mirror, run->resources->devices->items[RN_CPU], bytes));
    slot->contents = slot->mirror.memory;
    RN_TRY(rn_context_copy(run->context, RN_CPU, slot->mirror.memory, slot->device, slot->data,
                           bytes));
    if (!run->is_first_visit)
        return RN_OK;
    const char *name = run->program->slots.items[slot - run->slots].port->value.name;
    return rn_report_add_copy(run->request.report, name, slot->device, RN_CPU, bytes, 0);
}
