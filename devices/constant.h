/* An input that never changes, and the forms that devices derive from it, such as prepacked weights
 * or an upload. The plans of a session share it, so a new shape packs and uploads nothing again. */
#ifndef RN_DEVICES_CONSTANT_H
#define RN_DEVICES_CONSTANT_H

#include "base/hash.h"

typedef struct rn_constant {
    const void *data; /* in host memory; valid only within an rn_derive */
    uint64_t bytes;
    /* If this meta device is set, a form is only counted against it, and is never made. */
    struct rn_device *meta;
    /* Sets `data` if it is NULL. Constants are evaluated lazily, only when a form has to be made.
     */
    rn_status (*evaluate)(void *context);
    void *context;
    struct rn_derived *derived;
} rn_constant;

struct rn_device;

/* Writes a derived form into `memory`, which is on the device. */
typedef rn_status rn_derive(void *context, const rn_constant *constant, void *memory);

/* Gives the form that `layout` identifies on that device, which `derive` makes the first time. It
 * lives as long as the constant. Call it only while preparing a kernel, and do not read the
 * memory until the kernel is launched. */
rn_status rn_constant_derive(rn_constant *constant, struct rn_device *device, rn_fingerprint layout,
                             uint64_t bytes, rn_derive *derive, void *context, void **out_memory);
size_t rn_constant_derived_bytes(const rn_constant *constant);
/* Those on one GPU, or on RN_HOST. */
uint64_t rn_constant_bytes_on(const rn_constant *constant, int gpu);
/* Frees the derived forms. */
void rn_constant_release(rn_constant *constant);

#endif
