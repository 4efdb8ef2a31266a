/* An allocation of device memory that grows on demand and never shrinks. */
#ifndef RN_RUNTIME_RESOURCES_ALLOCATION_H
#define RN_RUNTIME_RESOURCES_ALLOCATION_H

#include "devices/device.h"

/* Empty when zeroed. */
typedef struct rn_allocation {
    rn_device *device;
    void *memory;
    uint64_t bytes;
} rn_allocation;

/* Growing discards the contents, and a failure leaves the allocation empty. */
rn_status rn_allocation_reserve(rn_allocation *allocation, rn_device *device, uint64_t bytes);
void rn_allocation_release(rn_allocation *allocation);

#endif
