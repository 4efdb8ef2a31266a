/* The routes of matrix products. */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/gemm.h"
#include "devices/cuda/routes/as_product.h"
#include "devices/cuda/routes/problems.h"
#include "ops/epilogue.h"

/* ---- A few rows by constant weights ---- */

/* With a warp for each output, a long sum with few outputs would leave most of the GPU idle, and a
 * short one most of each warp. Neither matters while the product is small. These bounds are
 * estimates: an H100 was measured with k from 4 to 3072 and n from 4 to 50257. */
static bool fills_warps(const rn_matmul_desc *p) {
    enum { SMALL = 4096, MAX_LENGTH_PER_OUTPUT = 16 };
    return (p->k <= SMALL || p->k / MAX_LENGTH_PER_OUTPUT <= p->n) &&
           (p->n <= SMALL || p->k >= RN_CUDA_WARP);
}

bool rn_cuda_has_few_rows(const rn_matmul_desc *p) {
    bool rows_are_contiguous = !p->a.transposed || p->a.leading == 1;
    bool weights_are_contiguous = p->b.transposed || p->b.leading == 1;
    return rn_shape_count(&p->batch) == 1 && p->m <= RN_CUDA_FEW_ROWS && rows_are_contiguous &&
           weights_are_contiguous && fills_warps(p);
}

static bool gemv_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    rn_matmul_desc p = rn_cuda_as_product(card, desc).whole;
    return rn_dtype_in(desc->operands[0].dtype, RN_FLOATS) && desc->constant_inputs >> 1 & 1 &&
           rn_cuda_has_few_rows(&p);
}

/* It has spare warps and spare lanes. */
static const rn_kernel_desc few_rows = {.family = RN_MATMUL,
                                        RN_BIAS_RESIDUAL_RELU(RN_F16, 3 * 264, 5 * 264, 3, 5),
                                        .matmul = {.m = 3,
                                                   .n = 5,
                                                   .k = 264,
                                                   .a = {.leading = 264},
                                                   .b = {.leading = 264, .transposed = true}}};

static const rn_cuda_route_check gemv_check = {.name = "The kernel for a few rows",
                                               .problems = {{.desc = &few_rows}}};

static const rn_cuda_route gemv = {.name = "NVRTC gemv",
                                   .takes = gemv_takes,
                                   .wants = RN_LIBRARY_NVRTC,
                                   .generate = rn_cuda_generate_gemv,
                                   .check = &gemv_check};

/* ---- cuBLAS ---- */

bool rn_cuda_lt_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    rn_matmul_desc product = rn_cuda_as_product(card, desc).whole;
    rn_bias_clamp epilogue;
    return rn_gemm_takes(card, desc->operands[0].dtype, &product) &&
           rn_shape_count(&product.batch) == 1 && rn_match_bias_relu(desc, &epilogue);
}

static bool lt_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return desc->code_length && rn_cuda_lt_takes(card, desc);
}

static bool gemm_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return !desc->code_length && rn_gemm_takes(card, desc->operands[0].dtype, &desc->matmul);
}

static void outline_gemm(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel) {
    rn_gemm_batches batches = rn_gemm_batches_of(&desc->matmul);
    kernel->launches = rn_shape_count(&batches.calls);
    if (card->tf32 && desc->operands[0].dtype == RN_F32)
        kernel->name = desc->code_length ? "cuBLASLt gemm (TF32)" : "cuBLAS gemm (TF32)";
}

static const rn_kernel_desc layer = {
    .family = RN_MATMUL,
    RN_BIAS_RESIDUAL_RELU(RN_F32, 5 * 12, 8 * 12, 5, 8),
    .matmul = {
        .m = 5, .n = 8, .k = 12, .a = {.leading = 12}, .b = {.leading = 12, .transposed = true}}};

const rn_cuda_route_check rn_cuda_lt_check = {.name = "cuBLASLt", .problems = {{.desc = &layer}}};

static const rn_cuda_route lt = {.name = "cuBLASLt gemm",
                                 .takes = lt_takes,
                                 .needs = RN_LIBRARY_CUBLAS,
                                 .engine = &rn_cublas_lt_engine,
                                 .outline = outline_gemm,
                                 .check = &rn_cuda_lt_check};

const rn_cuda_route rn_cuda_gemm_route = {.name = "cuBLAS gemm",
                                          .takes = gemm_takes,
                                          .needs = RN_LIBRARY_CUBLAS,
                                          .engine = &rn_cublas_engine,
                                          .outline = outline_gemm};

/* ---- What cuBLAS lacks ---- */

/* A product that fills less than half of a large tile's side wastes less in the small tiles. */
static bool fills_tiles(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    rn_matmul_desc p = rn_cuda_as_product(card, desc).whole;
    return !desc->code_length && RN_MIN(p.m, p.n) >= RN_CUDA_GEMM_TILE / 2;
}

static const rn_kernel_desc integers = {
    .family = RN_MATMUL,
    RN_TWO_FACTORS(RN_I32, 66 * 19, 19 * 35, 66 * 35),
    .matmul = {.m = 66, .n = 35, .k = 19, .a = {.leading = 19}, .b = {.leading = 35}}};

static const rn_cuda_route_check tiles_check = {.name = "The register-tiled product",
                                                .problems = {{.desc = &integers}}};

static const rn_cuda_route tiled = {.name = "NVRTC tiled matmul",
                                    .takes = fills_tiles,
                                    .needs = RN_LIBRARY_NVRTC,
                                    .generate = rn_cuda_generate_gemm,
                                    .check = &tiles_check};

static const rn_cuda_route plain = RN_CUDA_GENERATED("matmul", rn_cuda_generate_matmul);

rn_cuda_routes rn_cuda_matmul_routes = {&gemv, &lt, &rn_cuda_gemm_route, &tiled, &plain, NULL};

/* ---- Narrow weights ---- */

/* Halves by halves are as narrow as they can be, and keep to the routes above. */
static bool is_narrower_than_input(const rn_kernel_desc *desc) {
    bool blocks_are_bytes = desc->narrow.block_size * desc->narrow.bits % 8 == 0;
    return desc->operands[RN_NARROW_WEIGHTS].dtype != desc->operands[RN_NARROW_X].dtype &&
           blocks_are_bytes;
}

static bool narrow_gemv_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return is_narrower_than_input(desc) && rn_narrow_weights_are_constant(desc) &&
           desc->matmul.k * desc->narrow.bits % 8 == 0 && gemv_takes(card, desc);
}

static bool widened_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return is_narrower_than_input(desc) && rn_cuda_lt_takes(card, desc);
}

static void outline_widened(const rn_cuda_card *card, const rn_kernel_desc *desc,
                            rn_kernel *kernel) {
    kernel->launches++;
    if (card->tf32 && desc->operands[0].dtype == RN_F32)
        kernel->name = "cuBLASLt gemm by widened weights (TF32)";
}

static const rn_kernel_desc nibbles = {
    .family = RN_NARROW_MATMUL,
    .input_count = 4,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F32, INT64_C(3) * 96},
                                     {RN_U8, INT64_C(5) * 64},
                                     {RN_F32, 10},
                                     {RN_F32, 10},
                                     {RN_F32, 15}},
    .constant_inputs = 7U << RN_NARROW_WEIGHTS,
    .matmul =
        {.m = 3, .n = 5, .k = 96, .a = {.leading = 96}, .b = {.leading = 96, .transposed = true}},
    .narrow = {.bits = 4, .block_size = 64, .has_zero_points = true}};

static const rn_cuda_route_check narrow_gemv_check = {.name = "The kernel for narrow weights",
                                                      .problems = {{.desc = &nibbles}}};
static const rn_cuda_route_check widened_check = {.name = "Widening weights for cuBLASLt",
                                                  .problems = {{.desc = &nibbles}}};

static const rn_cuda_route narrow_gemv = {.name = "NVRTC narrow gemv",
                                          .takes = narrow_gemv_takes,
                                          .wants = RN_LIBRARY_NVRTC,
                                          .generate = rn_cuda_generate_gemv,
                                          .check = &narrow_gemv_check};

static const rn_cuda_route widened = {.name = "cuBLASLt gemm by widened weights",
                                      .takes = widened_takes,
                                      .wants = RN_LIBRARY_CUBLAS | RN_LIBRARY_NVRTC,
                                      .generate = rn_cuda_generate_widening,
                                      .engine = &rn_cublas_lt_engine,
                                      .outline = outline_widened,
                                      .check = &widened_check};

rn_cuda_routes rn_cuda_narrow_routes = {&narrow_gemv, &widened, NULL};
