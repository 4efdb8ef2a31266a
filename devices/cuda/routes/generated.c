/* The routes of the families that no library takes. */
#include "devices/cuda/engine.h"
#include "ops/view.h"

static bool is_contiguous_copy(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    if (!rn_kernel_is_move(desc))
        return false;
    rn_view from_start = desc->views[desc->code[0].slot];
    from_start.offset = 0;
    return rn_view_is_dense(&from_start, &desc->map);
}

static const rn_cuda_route copy = {.name = "CUDA copy",
                                   .takes = is_contiguous_copy,
                                   .needs = RN_LIBRARY_CUDA,
                                   .engine = &rn_cuda_copy_engine};

const rn_cuda_route rn_cuda_elementwise_route =
    RN_CUDA_GENERATED("elementwise", rn_cuda_generate_map);

rn_cuda_routes rn_cuda_map_routes = {&copy, &rn_cuda_elementwise_route, NULL};

#define ONLY(title, generator) \
    { &(const rn_cuda_route)RN_CUDA_GENERATED(title, generator), NULL }

rn_cuda_routes rn_cuda_assemble_routes = ONLY("assemble", rn_cuda_generate_assemble);
rn_cuda_routes rn_cuda_reduce_routes = ONLY("reduce", rn_cuda_generate_reduce);
rn_cuda_routes rn_cuda_arg_reduce_routes = ONLY("arg-reduce", rn_cuda_generate_reduce);
rn_cuda_routes rn_cuda_scan_routes = ONLY("scan", rn_cuda_generate_scan);
rn_cuda_routes rn_cuda_normalize_routes = ONLY("normalize", rn_cuda_generate_normalize);
rn_cuda_routes rn_cuda_gather_routes = ONLY("gather", rn_cuda_generate_gather);
rn_cuda_routes rn_cuda_top_k_routes = ONLY("top-k", rn_cuda_generate_top_k);
rn_cuda_routes rn_cuda_compact_routes = ONLY("compact", rn_cuda_generate_compact);
rn_cuda_routes rn_cuda_scatter_routes = ONLY("scatter", rn_cuda_generate_scatter);
