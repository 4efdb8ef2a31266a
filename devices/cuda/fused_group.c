/* Prepares a convolution and its pool as one kernel. */
#include "devices/cuda/fused_group.h"

#include "devices/cuda/engine.h"
#include "devices/cuda/routes/groups.h"

rn_status rn_cuda_fused_choose(rn_device *device, const rn_group *offer, int *out_last) {
    rn_cuda_choose_fused(device, &((rn_cuda_gpu *)device)->card, &rn_cuda_gpu_inquiry, offer,
                         out_last);
    return RN_OK;
}

/* The fused descriptor must outlive the kernel, so the kernel gets a copy of it. */
static rn_status keep_desc(rn_cuda_kernel *kernel) {
    rn_kernel_desc *copy = rn_arena_copy(&kernel->jit.arena, kernel->desc, 1, sizeof *copy);
    if (!copy)
        return RN_OUT_OF_MEMORY;
    kernel->desc = copy;
    return rn_kernel_keep(copy, &kernel->jit.arena);
}

rn_status rn_cuda_fused_prepare(rn_device *device, const rn_group *group,
                                rn_constant *const *constants, rn_kernel **out) {
    rn_operand operands[RN_CUDA_BUFFERS];
    rn_kernel_desc desc = rn_cuda_fused_desc(group, operands);
    rn_kernel *kernel;
    RN_TRY(rn_cuda_prepare_on(&rn_cuda_pooled_conv_route, (rn_cuda_gpu *)device, &desc, constants,
                              &kernel));
    rn_status status = keep_desc((rn_cuda_kernel *)kernel);
    if (status)
        kernel->destroy(kernel);
    else
        *out = kernel;
    return status;
}
