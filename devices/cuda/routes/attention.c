/* The routes of attention. What none takes stays as products and a softmax. */
#include "devices/cuda/codegen/attention.h"
#include "devices/cuda/routes/route.h"
#include "ops/attention.h"

enum { TURING = 75 }; /* the first with mma.m16n8k8 and ldmatrix */

static bool suits_a_kernel(const rn_kernel_desc *desc) {
    for (int i = 0; i < desc->input_count; i++)
        if (desc->operands[i].dtype == RN_F64)
            return false;
    return RN_MAX(desc->attention.size, desc->attention.value_size) <= RN_CUDA_MAX_HEAD_SIZE;
}

/* A few queries are taken one by one too, as long as each gets a multiprocessor to itself. Tiles
 * of them would leave most of the card idle. */
static bool has_few_queries(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    const rn_attention_desc *a = &desc->attention;
    int64_t rows = rn_shape_count(&a->batch) * a->heads * a->queries;
    return suits_a_kernel(desc) && (a->queries == 1 || rows <= card->processors);
}

static bool suits_tiles(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    int64_t values = desc->attention.value_size;
    return suits_a_kernel(desc) && (values <= RN_CUDA_MAX_TILE_VALUES || values % 2 == 0);
}

static bool suits_f16_cores(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return desc->operands[RN_QUERIES].dtype == RN_F16 && card->capability >= TURING &&
           suits_tiles(card, desc);
}

static bool suits_bf16_cores(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return desc->operands[RN_QUERIES].dtype == RN_BF16 && card->capability >= RN_CUDA_AMPERE &&
           suits_tiles(card, desc);
}

/* The checks have heads of the commonest size, and more keys than one pass takes. */
enum { SIZE = 64, QUERIES = 25, KEYS = 263 };

#define HEAD(dtype, rows) \
    { dtype, (int64_t)(rows)*SIZE }
#define PROBLEM(dtype, rows)                                                                      \
    {                                                                                             \
        .family = RN_ATTENTION, .input_count = 3, .output_count = 1, .views = dense_heads,        \
        .operands = (const rn_operand[]){HEAD(dtype, rows), HEAD(dtype, KEYS), HEAD(dtype, KEYS), \
                                         HEAD(dtype, rows)},                                      \
        .attention = {.heads = 1,                                                                 \
                      .key_heads = 1,                                                             \
                      .queries = (rows),                                                          \
                      .keys = KEYS,                                                               \
                      .size = SIZE,                                                               \
                      .value_size = SIZE,                                                         \
                      .scale = 1.0 / 32},                                                         \
    }

static const rn_view dense_heads[] = {
    {.strides = {0, SIZE, 1}}, {.strides = {0, SIZE, 1}}, {.strides = {0, SIZE, 1}}};
static const rn_kernel_desc one_query = PROBLEM(RN_F16, 1);
static const rn_kernel_desc in_f16 = PROBLEM(RN_F16, QUERIES);
static const rn_kernel_desc in_bf16 = PROBLEM(RN_BF16, QUERIES);
static const rn_kernel_desc in_f32 = PROBLEM(RN_F32, QUERIES);

static const rn_cuda_route by_query = {
    .name = "NVRTC attention by query",
    .takes = has_few_queries,
    .needs = RN_LIBRARY_NVRTC,
    .generate = rn_cuda_generate_attention_query,
    .check = &(const rn_cuda_route_check){.name = "Attention by query",
                                          .problems = {{.desc = &one_query, .tolerance = 2e-3}}}};

static const rn_cuda_route on_f16_cores = {
    .name = "NVRTC attention on tensor cores",
    .takes = suits_f16_cores,
    .needs = RN_LIBRARY_NVRTC,
    .generate = rn_cuda_generate_attention_tensor,
    .check = &(const rn_cuda_route_check){.name = "Attention on f16 tensor cores",
                                          .problems = {{.desc = &in_f16, .tolerance = 2e-3}}}};

static const rn_cuda_route on_bf16_cores = {
    .name = "NVRTC attention on tensor cores",
    .takes = suits_bf16_cores,
    .needs = RN_LIBRARY_NVRTC,
    .generate = rn_cuda_generate_attention_tensor,
    .check = &(const rn_cuda_route_check){.name = "Attention on bf16 tensor cores",
                                          .problems = {{.desc = &in_bf16, .tolerance = 2e-2}}}};

static const rn_cuda_route by_tiles = {
    .name = "NVRTC attention by tiles",
    .takes = suits_tiles,
    .needs = RN_LIBRARY_NVRTC,
    .generate = rn_cuda_generate_attention_tiles,
    .check = &(const rn_cuda_route_check){.name = "Attention by tiles",
                                          .problems = {{.desc = &in_f32, .tolerance = 1e-5}}}};

rn_cuda_routes rn_cuda_attention_routes = {&by_query, &on_f16_cores, &on_bf16_cores, &by_tiles,
                                           NULL};
