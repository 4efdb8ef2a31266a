/* Sends a descriptor to its family's reference kernel. */
#include "ops/reference.h"

#include "ops/reference/families.h"

static rn_reference_kernel *const kernels[RN_FAMILY_COUNT] = {
    [RN_MAP] = rn_reference_map,
    [RN_ASSEMBLE] = rn_reference_assemble,
    [RN_REDUCE] = rn_reference_reduce,
    [RN_ARG_REDUCE] = rn_reference_arg_reduce,
    [RN_SCAN] = rn_reference_scan,
    [RN_NORMALIZE] = rn_reference_normalize,
    [RN_GATHER] = rn_reference_gather,
    [RN_TOP_K] = rn_reference_top_k,
    [RN_MATMUL] = rn_reference_matmul,
    [RN_CONV] = rn_reference_conv,
    [RN_POOL] = rn_reference_pool,
    [RN_RANDOM] = rn_reference_random,
    [RN_COMPACT] = rn_reference_compact,
    [RN_SCATTER] = rn_reference_scatter,
    [RN_CONV_INPUT_GRAD] = rn_reference_conv_input_grad,
    [RN_CONV_FILTER_GRAD] = rn_reference_conv_filter_grad,
    [RN_POOL_GRAD] = rn_reference_pool_grad,
    [RN_FOURIER] = rn_reference_fourier,
    [RN_RESAMPLE] = rn_reference_resample,
    [RN_CUSTOM] = rn_reference_custom,
    [RN_SUPPRESS] = rn_reference_suppress,
    [RN_NARROW_MATMUL] = rn_reference_narrow_matmul,
    [RN_ATTENTION] = rn_reference_attention,
    [RN_INTEGER_MATMUL] = rn_reference_matmul,
    [RN_INTEGER_CONV] = rn_reference_conv,
};

rn_status rn_reference_run(const rn_kernel_desc *desc, void *const *operands) {
    return kernels[desc->family](desc, operands);
}
