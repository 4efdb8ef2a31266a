/* The forms that devices derive from a constant. */
#include "devices/constant.h"

#include "base/memory.h"
#include "devices/device.h"

typedef struct rn_derived {
    struct rn_derived *next;
    rn_device *device;
    rn_fingerprint layout;
    void *memory;
    uint64_t bytes;
} rn_derived;

static void derived_free(rn_derived *form) {
    rn_device_free(form->device, form->memory, form->bytes);
    rn_free(form);
}

rn_status rn_constant_derive(rn_constant *constant, rn_device *device, rn_fingerprint layout,
                             uint64_t bytes, rn_derive *derive, void *context, void **out_memory) {
    device = constant->meta ? constant->meta : device;
    rn_derived *form = constant->derived;
    while (form && (form->device != device || !rn_fingerprint_equal(form->layout, layout)))
        form = form->next;
    if (!form) {
        if (!constant->data && !constant->meta)
            RN_TRY(constant->evaluate(constant->context));
        form = rn_alloc(sizeof *form);
        if (!form)
            return rn_out_of_memory();
        *form = (rn_derived){constant->derived, device, layout, NULL, bytes};
        rn_status status = rn_device_alloc(device, bytes, &form->memory);
        if (!status && !constant->meta)
            status = derive(context, constant, form->memory);
        if (status) {
            derived_free(form);
            return status;
        }
        constant->derived = form;
    }
    *out_memory = form->memory;
    return RN_OK;
}

size_t rn_constant_derived_bytes(const rn_constant *constant) {
    size_t bytes = 0;
    for (const rn_derived *form = constant->derived; form; form = form->next)
        bytes += (size_t)form->bytes;
    return bytes;
}

uint64_t rn_constant_bytes_on(const rn_constant *constant, int gpu) {
    uint64_t bytes = 0;
    for (const rn_derived *form = constant->derived; form; form = form->next)
        bytes += form->device->gpu == gpu ? form->bytes : 0;
    return bytes;
}

void rn_constant_release(rn_constant *constant) {
    while (constant->derived) {
        rn_derived *form = constant->derived;
        constant->derived = form->next;
        derived_free(form);
    }
}
