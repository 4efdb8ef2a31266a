/* The routes of convolutions and their gradients. Their order follows what was fastest on an H100:
 *
 *     1x1                                  a product; with a stride, of its patches
 *     at most 32 inputs to an output       our direct kernel
 *     f32 without TF32, over 4 channels    patches and a product
 *     otherwise                            cuDNN
 *
 * cuDNN also takes the others if a library is missing.
 */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/cudnn_layout.h"
#include "devices/cuda/routes/as_product.h"
#include "devices/cuda/routes/groups.h"
#include "devices/cuda/routes/problems.h"
#include "ops/epilogue.h"
#include "ops/reference.h"

/* Up to here a direct kernel beats patches and a product. */
enum { MAX_DIRECT_INPUTS = 32 };
/* With more, cuDNN transposes f32 to NCHW and back, and is up to 8 times slower than patches. */
enum { MAX_CUDNN_F32_CHANNELS = 4 };

/* Our kernels work out where a tap lies in 32 bits. */
static bool has_short_reach(const rn_window *w) {
    enum { MAX_REACH = 1 << 29 };
    return w->output * w->stride < MAX_REACH && w->size * w->dilation < MAX_REACH &&
           w->pad_before < MAX_REACH && w->pad_before > -MAX_REACH;
}

static bool is_dense_window(const rn_image_desc *image) {
    return image->groups == 1 && has_short_reach(&image->rows) && has_short_reach(&image->columns);
}

static bool is_one_by_one(const rn_image_desc *image) {
    return image->rows.size == 1 && image->columns.size == 1;
}

/* Two images of 5x4 under a padded 3x3 window, with those channels in and out. */
#define WINDOW_3(side) \
    { .input = (side), .output = (side), .size = 3, .stride = 1, .dilation = 1, .pad_before = 1 }
#define IMAGES(rows, in, out) .image = {2, in, out, 1, WINDOW_3(rows), WINDOW_3(4), false}
#define LAYER(type, in, out)                                                                  \
    {                                                                                         \
        .family = RN_CONV, RN_BIAS_RESIDUAL_RELU(type, 40 * (in), 9 * (in) * (out), 40, out), \
        IMAGES(5, in, out)                                                                    \
    }

/* ---- As a product ---- */

static bool pointwise_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return rn_cuda_is_pointwise(&desc->image) && rn_cuda_lt_takes(card, desc);
}

static bool patches_take(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    const rn_image_desc *image = &desc->image;
    rn_dtype dtype = desc->operands[0].dtype;
    if (!is_dense_window(image) || rn_cuda_is_pointwise(image) || !rn_cuda_lt_takes(card, desc))
        return false;
    /* A gradient is rounded to its dtype after each slice, which halves cannot afford. */
    if (desc->family == RN_CONV_FILTER_GRAD)
        return !rn_dtype_in(dtype, RN_HALVES) || rn_cuda_as_product(card, desc).slices == 1;
    return is_one_by_one(image) ||
           (dtype == RN_F32 && !card->tf32 && image->channels > MAX_CUDNN_F32_CHANNELS);
}

static void add_products(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel) {
    kernel->launches += rn_cuda_as_product(card, desc).slices;
}

#define POINTWISE(title)                                                                     \
    {                                                                                        \
        .name = "cuBLASLt 1x1 " title, .takes = pointwise_takes, .wants = RN_LIBRARY_CUBLAS, \
        .engine = &rn_cublas_lt_engine, .outline = add_products, .check = &rn_cuda_lt_check  \
    }

static const rn_cuda_route pointwise = POINTWISE("convolution");
static const rn_cuda_route pointwise_input_grad = POINTWISE("convolution input gradient");
static const rn_cuda_route pointwise_filter_grad = POINTWISE("convolution filter gradient");

static const rn_kernel_desc wide_layer = LAYER(RN_F32, 8, 4);
static const rn_kernel_desc wide_filter_grad = {.family = RN_CONV_FILTER_GRAD,
                                                RN_TWO_FACTORS(RN_F32, 40 * 8, 40 * 4, 9 * 8 * 4),
                                                IMAGES(5, 8, 4)};

static const rn_cuda_route_check patches_check = {
    .name = "Convolution by patches",
    .problems = {{.desc = &wide_layer}, {.desc = &wide_filter_grad}}};

#define BY_PATCHES(title)                                                                    \
    {                                                                                        \
        .name = "cuBLASLt " title " by patches", .takes = patches_take,                      \
        .wants = RN_LIBRARY_CUBLAS | RN_LIBRARY_NVRTC, .generate = rn_cuda_generate_patches, \
        .engine = &rn_cublas_lt_engine, .outline = add_products, .check = &patches_check     \
    }

static const rn_cuda_route patches = BY_PATCHES("convolution");
static const rn_cuda_route patches_filter_grad = BY_PATCHES("convolution filter gradient");

/* ---- Direct ---- */

static bool direct_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    const rn_image_desc *image = &desc->image;
    return is_dense_window(image) && !is_one_by_one(image) &&
           rn_cuda_taps(image) <= MAX_DIRECT_INPUTS;
}

static const rn_kernel_desc narrow_layer = LAYER(RN_F16, 2, 8);

static const rn_cuda_route_check direct_check = {.name = "The direct convolution",
                                                 .problems = {{.desc = &narrow_layer}}};

const rn_cuda_route rn_cuda_direct_route = {.name = "NVRTC direct convolution",
                                            .takes = direct_takes,
                                            .wants = RN_LIBRARY_NVRTC,
                                            .generate = rn_cuda_generate_direct,
                                            .check = &direct_check};

enum { POOLED_PIXELS = 2 * 6 * 4, POOLED_CHANNELS = 8 };

static const rn_kernel_desc pooled_layer = {
    .family = RN_CONV,
    RN_TWO_FACTORS(RN_F32, POOLED_PIXELS, 9 * POOLED_CHANNELS, POOLED_PIXELS / 4 * POOLED_CHANNELS),
    IMAGES(6, 1, POOLED_CHANNELS)};

static rn_status convolve_and_pool(const rn_kernel_desc *desc, void *const *operands) {
    float between[POOLED_PIXELS * POOLED_CHANNELS];
    const rn_operand all[] = {
        desc->operands[0], desc->operands[1], {RN_F32, RN_COUNT(between)}, desc->operands[2]};
    rn_kernel_desc convolution = *desc;
    convolution.operands = all;
    const rn_kernel_desc pool = {
        .family = RN_POOL,
        .input_count = 1,
        .output_count = 1,
        .operands = all + 2,
        .image = {
            2, POOLED_CHANNELS, POOLED_CHANNELS, 1, {6, 3, 2, 2, 1, 0}, {4, 2, 2, 2, 1, 0}, false}};
    RN_TRY(rn_reference_run(&convolution, (void *[]){operands[0], operands[1], between}));
    return rn_reference_run(&pool, (void *[]){between, operands[2]});
}

static const rn_cuda_route_check pooled_check = {
    .name = "The direct convolution with a pool",
    .problems = {{.desc = &pooled_layer, .solve = convolve_and_pool}}};

const rn_cuda_route rn_cuda_pooled_conv_route = {.name = "NVRTC direct convolution and pool",
                                                 .generate = rn_cuda_generate_pooled_direct,
                                                 .check = &pooled_check};

/* ---- cuDNN ---- */

static bool cudnn_can_run(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    bool lacks_type = desc->operands[0].dtype == RN_BF16 && card->capability < RN_CUDA_AMPERE;
    return !lacks_type && rn_cudnn_can_describe(desc);
}

static bool cudnn_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return !desc->code_length && cudnn_can_run(card, desc);
}

static bool starts_aligned(const rn_kernel_desc *desc, int input) {
    int64_t size = (int64_t)rn_dtype_size(desc->operands[input].dtype);
    return !input || desc->views[input].offset * size % RN_CUDA_VECTOR_BYTES == 0;
}

/* The fused call always adds a bias. It gets a relu too, because its identity turns an f16 -inf
 * into 0. It gets no groups, because its depthwise kernels for f16 are up to 20 times slower. */
static bool fuses(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    rn_bias_clamp epilogue;
    return rn_match_bias_relu(desc, &epilogue) && epilogue.bias && epilogue.has_low &&
           starts_aligned(desc, epilogue.bias) && starts_aligned(desc, epilogue.residual) &&
           desc->image.groups == 1 && cudnn_can_run(card, desc);
}

/* Halves have a check of their own, as an old card may lack only their kernels. */
static bool fuses_halves(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return rn_dtype_in(desc->operands[0].dtype, RN_HALVES) && fuses(card, desc);
}

static bool fuses_floats(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return !rn_dtype_in(desc->operands[0].dtype, RN_HALVES) && fuses(card, desc);
}

/* Besides the convolution, a call copies an image that is padded unevenly, and another reorders a
 * filter that is not constant. */
static void outline_cudnn(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel) {
    (void)card;
    bool keeps_filter = desc->family != RN_CONV_FILTER_GRAD && desc->constant_inputs >> 1 & 1;
    kernel->launches = 1 + rn_cudnn_needs_padded_copy(&desc->image) + !keeps_filter;
}

#define BY_CUDNN(title, rule, its_check)                                                \
    {                                                                                   \
        .name = "cuDNN " title, .takes = (rule), .needs = RN_LIBRARY_CUDNN,             \
        .engine = &rn_cudnn_conv_engine, .outline = outline_cudnn, .check = (its_check) \
    }

static const rn_kernel_desc half_layer = LAYER(RN_F16, 8, 8);

static const rn_cuda_route_check halves_check = {.name = "cuDNN's fused convolution of halves",
                                                 .problems = {{.desc = &half_layer}}};
static const rn_cuda_route_check floats_check = {.name = "cuDNN's fused convolution",
                                                 .problems = {{.desc = &wide_layer}}};

static const rn_cuda_route fused_halves =
    BY_CUDNN("fused convolution", fuses_halves, &halves_check);
static const rn_cuda_route fused_floats =
    BY_CUDNN("fused convolution", fuses_floats, &floats_check);
const rn_cuda_route rn_cuda_cudnn_conv_route = BY_CUDNN("convolution", cudnn_takes, NULL);
static const rn_cuda_route cudnn_input_grad =
    BY_CUDNN("convolution input gradient", cudnn_takes, NULL);
static const rn_cuda_route cudnn_filter_grad =
    BY_CUDNN("convolution filter gradient", cudnn_takes, NULL);

/* ---- What no library has a kernel for ---- */

static const rn_cuda_route plain_conv = RN_CUDA_GENERATED("convolution", rn_cuda_generate_image);
static const rn_cuda_route plain_input_grad =
    RN_CUDA_GENERATED("convolution input gradient", rn_cuda_generate_image);
static const rn_cuda_route plain_filter_grad =
    RN_CUDA_GENERATED("convolution filter gradient", rn_cuda_generate_filter_grad);

rn_cuda_routes rn_cuda_conv_routes = {&rn_cuda_depthwise_route,
                                      &pointwise,
                                      &rn_cuda_direct_route,
                                      &patches,
                                      &fused_halves,
                                      &fused_floats,
                                      &rn_cuda_cudnn_conv_route,
                                      &plain_conv,
                                      NULL};
rn_cuda_routes rn_cuda_input_grad_routes = {&pointwise_input_grad, &cudnn_input_grad,
                                            &plain_input_grad, NULL};
rn_cuda_routes rn_cuda_filter_grad_routes = {&pointwise_filter_grad, &patches_filter_grad,
                                             &cudnn_filter_grad, &plain_filter_grad, NULL};
