/* The routes of integer products. Each has a check, and what is left without them is the composite
 * op's lowering, or the float product that a QDQ graph spelled out. */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/routes/as_product.h"

/* The fields of a descriptor with those counts, and a zero point for each column. */
#define BYTES(a_count, b_count, rows, columns)                                              \
    .input_count = RN_INTEGER_INPUTS, .output_count = 1, .operands = (const rn_operand[]) { \
        {RN_U8, a_count}, {RN_I8, b_count}, {RN_U8, 1}, {RN_I8, columns}, {                 \
            RN_I32, (int64_t)(rows) * (columns)                                             \
        }                                                                                   \
    }
#define IMAGES(groups) \
    { 1, 6, 6, groups, {5, 5, 3, 1, 1, 1}, {5, 3, 3, 2, 1, 1}, false }

static const rn_kernel_desc few_rows = {.family = RN_INTEGER_MATMUL,
                                        BYTES(3 * 528, 5 * 528, 3, 5),
                                        .matmul = {.m = 3,
                                                   .n = 5,
                                                   .k = 528,
                                                   .a = {.leading = 528},
                                                   .b = {.leading = 528, .transposed = true}}};
static const rn_kernel_desc dense = {
    .family = RN_INTEGER_CONV, BYTES(25 * 6, 9 * 6 * 6, 15, 6), .image = IMAGES(1)};
static const rn_kernel_desc grouped = {
    .family = RN_INTEGER_CONV, BYTES(25 * 6, 9 * 2 * 6, 15, 6), .image = IMAGES(3)};

static bool has_few_rows(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    rn_matmul_desc p = rn_cuda_as_product(card, desc).whole;
    return rn_cuda_has_few_rows(&p);
}

static bool has_one_group(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    return desc->family == RN_INTEGER_MATMUL || desc->image.groups == 1;
}

static bool has_groups(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return !has_one_group(card, desc);
}

#define ROUTE(title, rule, generator, problem)                                      \
    {                                                                               \
        .name = "NVRTC integer " title, .takes = (rule), .needs = RN_LIBRARY_NVRTC, \
        .generate = (generator), .check = &(const rn_cuda_route_check) {            \
            .name = "The integer " title, .problems = { {.desc = &(problem)} }      \
        }                                                                           \
    }

static const rn_cuda_route rows =
    ROUTE("gemv", has_few_rows, rn_cuda_generate_integer_rows, few_rows);
static const rn_cuda_route tiles =
    ROUTE("gemm", has_one_group, rn_cuda_generate_integer_tiles, dense);
static const rn_cuda_route groups =
    ROUTE("grouped convolution", has_groups, rn_cuda_generate_integer_groups, grouped);

rn_cuda_routes rn_cuda_integer_matmul_routes = {&rows, &tiles, NULL};
rn_cuda_routes rn_cuda_integer_conv_routes = {&tiles, &groups, NULL};
