/* Chooses a descriptor's route, by walking its family's list. */
#include "devices/cuda/routes/route.h"

static const struct {
    const rn_cuda_route *const *routes;
    const char *refusal; /* if no route takes the descriptor */
} families[RN_FAMILY_COUNT] = {
    [RN_MAP] = {.routes = rn_cuda_map_routes},
    [RN_ASSEMBLE] = {.routes = rn_cuda_assemble_routes},
    [RN_REDUCE] = {.routes = rn_cuda_reduce_routes},
    [RN_ARG_REDUCE] = {.routes = rn_cuda_arg_reduce_routes},
    [RN_SCAN] = {.routes = rn_cuda_scan_routes},
    [RN_NORMALIZE] = {.routes = rn_cuda_normalize_routes},
    [RN_GATHER] = {.routes = rn_cuda_gather_routes},
    [RN_TOP_K] = {.routes = rn_cuda_top_k_routes},
    [RN_MATMUL] = {.routes = rn_cuda_matmul_routes},
    [RN_CONV] = {.routes = rn_cuda_conv_routes},
    [RN_POOL] = {.routes = rn_cuda_pool_routes},
    [RN_RANDOM] = {.routes = rn_cuda_random_routes},
    [RN_COMPACT] = {.routes = rn_cuda_compact_routes},
    [RN_SCATTER] = {.routes = rn_cuda_scatter_routes},
    [RN_CONV_INPUT_GRAD] = {.routes = rn_cuda_input_grad_routes},
    [RN_CONV_FILTER_GRAD] = {.routes = rn_cuda_filter_grad_routes},
    [RN_POOL_GRAD] = {.routes = rn_cuda_pool_grad_routes},
    [RN_NARROW_MATMUL] = {.routes = rn_cuda_narrow_routes,
                          .refusal = "no CUDA kernel takes these narrow weights"},
    [RN_RESAMPLE] = {.routes = rn_cuda_resample_routes},
    [RN_FOURIER] = {.refusal = "a GPU computes a Fourier transform as matrix products"},
    [RN_CUSTOM] = {.refusal = "a custom op has only a CPU function"},
    [RN_INTEGER_MATMUL] = {.routes = rn_cuda_integer_matmul_routes},
    [RN_INTEGER_CONV] = {.routes = rn_cuda_integer_conv_routes},
    [RN_SUPPRESS] = {.refusal = "non-max suppression runs only on the CPU"},
    [RN_ATTENTION] = {.routes = rn_cuda_attention_routes,
                      .refusal =
                          "the CUDA kernels for attention take no f64, and no heads so large"},
};

rn_cuda_card rn_cuda_card_of(const rn_device *device, const rn_device_config *config) {
    int capability = device->info.compute_capability;
    return (rn_cuda_card){.capability = capability,
                          .processors = device->info.processors,
                          .tf32 = config->tf32 && capability >= RN_CUDA_AMPERE,
                          .is_plain = config->gpu_plain_kernels,
                          .memory_limit = device->memory_limit};
}

static bool takes(const rn_cuda_route *route, const rn_cuda_card *card,
                  const rn_kernel_desc *desc) {
    if (desc->prologue.length && !route->takes_prologue)
        return false;
    if (desc->family == RN_SCATTER && desc->gather.skips_negative)
        return false;
    if (card->is_plain && route->check && !route->has_plain_form)
        return false;
    if (route->takes)
        return route->takes(card, desc);
    return desc->family == RN_MAP || !desc->code_length;
}

static const char *first_refusal(rn_device *device, const rn_cuda_inquiry *inquiry,
                                 unsigned libraries) {
    const char *refusal = NULL;
    for (int i = 0; inquiry->refusal && !refusal && i < RN_CUDA_COMPONENTS; i++)
        if (libraries >> i & 1)
            refusal = inquiry->refusal(device, (rn_cuda_component)i);
    return refusal;
}

const char *rn_cuda_choose_route(rn_device *device, const rn_cuda_card *card,
                                 const rn_cuda_inquiry *inquiry, const rn_kernel_desc *desc,
                                 const rn_cuda_route **out) {
    for (const rn_cuda_route *const *at = families[desc->family].routes; at && *at; at++) {
        const rn_cuda_route *route = *out = *at;
        if (!takes(route, card, desc) || first_refusal(device, inquiry, route->wants))
            continue;
        const char *refusal = first_refusal(device, inquiry, route->needs);
        if (refusal || !inquiry->confirms || inquiry->confirms(device, route, desc))
            return refusal;
    }
    const char *refusal = families[desc->family].refusal;
    return refusal ? refusal : "no CUDA kernel takes this prologue or epilogue";
}

void rn_cuda_outline(const rn_cuda_route *route, const rn_cuda_card *card,
                     const rn_kernel_desc *desc, const rn_cuda_jit *jit, rn_kernel *kernel) {
    kernel->name = jit->name ? jit->name : route->name;
    kernel->launches = (int64_t)jit->launches.count;
    kernel->scratch_bytes = jit->scratch_bytes;
    if (route->outline)
        route->outline(card, desc, kernel);
}
