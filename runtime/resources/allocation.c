/* Growing and releasing an allocation. */
#include "runtime/resources/allocation.h"

#include "tensor/tensor.h"

rn_status rn_allocation_reserve(rn_allocation *allocation, rn_device *device, uint64_t bytes) {
    if (!bytes || (allocation->device == device && bytes <= allocation->bytes))
        return RN_OK;
    /* Room to spare is taken only where memory is plentiful. */
    if (allocation->device == device && device->gpu == RN_HOST &&
        atomic_load(&device->memory_used) < device->memory_limit / 2)
        bytes = rn_grown_bytes(allocation->bytes, bytes);
    rn_allocation_release(allocation);
    void *memory;
    RN_TRY(rn_device_alloc(device, bytes, &memory));
    *allocation = (rn_allocation){device, memory, bytes};
    return RN_OK;
}

void rn_allocation_release(rn_allocation *allocation) {
    rn_device_free(allocation->device, allocation->memory, allocation->bytes);
    *allocation = (rn_allocation){0};
}
