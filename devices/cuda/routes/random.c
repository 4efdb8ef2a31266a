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
    return desc->distribution == RN_RANDOM_UNIFORM && !desc->code_length;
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

/* An epilogue that compares, as dropout's does, or that reads a tensor is likely to run at every
 * step. One that only scales is an initial value's, which is not worth a kernel of its own. */
static bool is_repeated_draw(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    const rn_instr *last = desc->code_length ? &desc->code[desc->code_length - 1] : NULL;
    return last && (desc->input_count > 1 || last->dtype == RN_BOOL);
}

/* x + u, for two vectors and a remainder. The check's offset is not a multiple of four. */
static const rn_kernel_desc noisy = {
    .family = RN_RANDOM,
    .input_count = 2,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_U64, 2}, {RN_F32, 11}, {RN_F32, 11}},
    .code_length = 4,
    .code = (const rn_instr[]){{.opcode = RN_EW_LOAD, .dtype = RN_F32},
                               {.opcode = RN_EW_LOAD, .dtype = RN_F32, .slot = 1},
                               {.opcode = RN_EW_ADD, .dtype = RN_F32, .args = {0, 1}},
                               {.opcode = RN_EW_STORE, .dtype = RN_F32, .args = {2}}},
    .views = (const rn_view[]){{0}, {.strides = {1}}},
    .epilogue_shape = {1, {11}},
    .distribution = RN_RANDOM_UNIFORM};

static const rn_cuda_route_check fused_check = {.name = "Philox with an epilogue",
                                                .problems = {{.desc = &noisy}}};

static const rn_cuda_route fused = {.name = "NVRTC Philox",
                                    .takes = is_repeated_draw,
                                    .wants = RN_LIBRARY_NVRTC,
                                    .generate = rn_cuda_generate_fused_random,
                                    .engine = &rn_cuda_philox_engine,
                                    .check = &fused_check};

rn_cuda_routes rn_cuda_random_routes = {&fused, &uniform, &rn_cuda_philox_route,
                                        &rn_cuda_curand_route, NULL};
