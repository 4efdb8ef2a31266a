/* The kernel of a custom op: wraps its operands as tensors, and calls the program's function. */
#include "ops/op.h"
#include "ops/reference/families.h"
#include "tensor/tensor.h"

rn_status rn_reference_custom(const rn_kernel_desc *desc, void *const *operands) {
    const rn_custom_desc *custom = &desc->custom;
    rn_tensor tensors[RN_MAX_PARAMS + RN_MAX_OUTPUTS];
    rn_tensor *given[RN_MAX_PARAMS + RN_MAX_OUTPUTS] = {NULL};
    for (int i = 0; i < custom->argument_count + custom->result_count; i++) {
        const rn_type *type = &custom->types[i];
        if (!type->dtype)
            continue;
        given[i] = &tensors[i];
        /* An empty tensor's data is never read, but memcpy must not be given NULL. */
        tensors[i] = (rn_tensor){.dtype = type->dtype,
                                 .shape = type->shape,
                                 .data = rn_shape_count(&type->shape) ? *operands++ : tensors,
                                 .gpu = RN_HOST,
                                 .is_read_only = i < custom->argument_count};
        tensors[i].capacity = rn_tensor_bytes(&tensors[i]);
    }
    const char *error = custom->function(custom->context, (const rn_tensor *const *)given,
                                         given + custom->argument_count);
    return error ? rn_fail(RN_INVALID_ARGUMENT, "%s", error) : RN_OK;
}
