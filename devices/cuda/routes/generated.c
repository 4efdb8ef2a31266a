/* The routes of elementwise programs and of copies. */
#include "devices/cuda/engine.h"
#include "devices/cuda/routes/foreach.h"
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

/* The plain form of the next route, for checking NVRTC itself. */
const rn_cuda_route rn_cuda_elementwise_route =
    RN_CUDA_GENERATED("elementwise", rn_cuda_generate_map);

/* max(bf16(x * 0.3) + bias, 0) in f16. It has vectors, a remainder, and every conversion. */
static const rn_kernel_desc biased = {
    .family = RN_MAP,
    .input_count = 2,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F16, 60}, {RN_F16, 12}, {RN_F16, 60}},
    .code_length = 10,
    .code = (const rn_instr[]){{.opcode = RN_EW_LOAD, .dtype = RN_F16},
                               {.opcode = RN_EW_CONST, .dtype = RN_F16, .constant.f = 0.3},
                               {.opcode = RN_EW_MUL, .dtype = RN_F16, .args = {0, 1}},
                               {.opcode = RN_EW_CAST, .dtype = RN_BF16, .args = {2}},
                               {.opcode = RN_EW_CAST, .dtype = RN_F16, .args = {3}},
                               {.opcode = RN_EW_LOAD, .dtype = RN_F16, .slot = 1},
                               {.opcode = RN_EW_ADD, .dtype = RN_F16, .args = {4, 5}},
                               {.opcode = RN_EW_CONST, .dtype = RN_F16},
                               {.opcode = RN_EW_MAX, .dtype = RN_F16, .args = {6, 7}},
                               {.opcode = RN_EW_STORE, .dtype = RN_F16, .args = {8}}},
    .views = (const rn_view[]){{.strides = {12, 1}}, {.strides = {0, 1}}},
    .map = {2, {5, 12}}};

static const rn_cuda_route_check vectors_check = {.name = "Vectorised elementwise code",
                                                  .problems = {{.desc = &biased}}};

static const rn_cuda_route vectorised = {.name = "NVRTC elementwise",
                                         .needs = RN_LIBRARY_NVRTC,
                                         .generate = rn_cuda_generate_map,
                                         .check = &vectors_check,
                                         .has_plain_form = true};

rn_cuda_routes rn_cuda_map_routes = {&copy, &vectorised, NULL};

/* Nine numbers, which are two vectors and a remainder, and then the same reversed. */
static const rn_kernel_desc joined = {
    .family = RN_ASSEMBLE,
    .input_count = 1,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F32, 9}, {RN_F32, 18}},
    .piece_count = 2,
    .pieces =
        (const rn_piece[]){{.shape = {1, {9}}, .from = {.strides = {1}}, .to = {.strides = {1}}},
                           {.shape = {1, {9}}, .from = {8, {-1}}, .to = {9, {1}}}}};

static const rn_cuda_route_check copies_check = {.name = "The vectorised copy",
                                                 .problems = {{.desc = &joined}}};

static const rn_cuda_route assemble = {.name = "NVRTC assemble",
                                       .needs = RN_LIBRARY_NVRTC,
                                       .generate = rn_cuda_generate_assemble,
                                       .check = &copies_check,
                                       .has_plain_form = true};

rn_cuda_routes rn_cuda_assemble_routes = {&rn_cuda_foreach_route, &assemble, NULL};
