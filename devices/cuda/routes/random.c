/* The routes of random numbers. libraries/curand.c says why there are two. */
#include "devices/cuda/engine.h"

/* After its first draw, a kernel makes one launch. */
static void outline_draw(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel) {
    (void)card;
    int64_t count = desc->operands[1].count;
    kernel->launches = 1;
    /* cuRAND makes normals only in pairs, so an odd count is drawn into the scratch. */
    if (desc->distribution == RN_RANDOM_NORMAL && count % 2)
        kernel->scratch_bytes = (size_t)(count + 1) * sizeof(float);
}

/* cuRAND's uniform numbers include 1, and it takes a kernel to turn that into 0. */
static bool is_uniform(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    return desc->distribution == RN_RANDOM_UNIFORM;
}

static const rn_cuda_route uniform = {.name = "cuRAND Philox",
                                      .takes = is_uniform,
                                      .needs = RN_LIBRARY_CURAND | RN_LIBRARY_NVRTC,
                                      .generate = rn_cuda_generate_random,
                                      .engine = &rn_curand_engine,
                                      .outline = outline_draw};

const rn_cuda_route rn_cuda_philox_route = {.name = "cuRAND Philox",
                                            .wants = RN_LIBRARY_NVRTC,
                                            .needs = RN_LIBRARY_CURAND,
                                            .generate = rn_cuda_generate_random,
                                            .engine = &rn_curand_engine,
                                            .outline = outline_draw};

const rn_cuda_route rn_cuda_curand_route = {.name = "cuRAND Philox",
                                            .needs = RN_LIBRARY_CURAND,
                                            .engine = &rn_curand_engine,
                                            .outline = outline_draw};

rn_cuda_routes rn_cuda_random_routes = {&uniform, &rn_cuda_philox_route, &rn_cuda_curand_route,
                                        NULL};
