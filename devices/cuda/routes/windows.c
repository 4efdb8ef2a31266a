/* The routes of pools, their gradients and depthwise convolutions. Our window kernels come first,
 * and cuDNN serves, as far as it can, where NVRTC is missing. */
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/cudnn_layout.h"
#include "devices/cuda/routes/prologues.h"

/* Windows of 3 x 3 with padding, over an image of 3 x 5 cells of 8 channels. */
enum { CHANNELS = 8, IMAGES = 3 * 5 * CHANNELS, FILTER = 3 * 3 * CHANNELS };

#define SAME(cells) \
    { .input = (cells), .output = (cells), .size = 3, .stride = 1, .dilation = 1, .pad_before = 1 }
#define IMAGE                                                                           \
    {                                                                                   \
        .batch = 1, .channels = CHANNELS, .out_channels = CHANNELS, .groups = CHANNELS, \
        .rows = SAME(3), .columns = SAME(5)                                             \
    }

static const rn_kernel_desc depthwise = {
    .family = RN_CONV,
    .input_count = 2,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F16, IMAGES}, {RN_F16, FILTER}, {RN_F16, IMAGES}},
    .image = IMAGE};

/* Each pair of cells is averaged, so the gradient is exact. */
static const rn_kernel_desc average_grad = {
    .family = RN_POOL_GRAD,
    .input_count = 1,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F16, IMAGES}, {RN_F16, 2 * IMAGES}},
    .image = {.batch = 1,
              .channels = CHANNELS,
              .rows = {.input = 3, .output = 3, .size = 1, .stride = 1, .dilation = 1},
              .columns = {.input = 10, .output = 5, .size = 2, .stride = 2, .dilation = 1},
              .average = true}};

static const rn_cuda_route_check window_check = {.name = "The window kernel",
                                                 .problems = {{.desc = &depthwise}}};
static const rn_cuda_route_check gradient_check = {.name = "The vectorised gradient of pools",
                                                   .problems = {{.desc = &average_grad}}};

/* ---- Our kernels ---- */

static bool is_depthwise(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    const rn_image_desc *image = &desc->image;
    return image->groups > 1 && image->groups == image->channels &&
           rn_cuda_prologue_suits_windows(card, desc);
}

#define BY_WINDOW(title, rule, generator, its_check)                               \
    {                                                                              \
        .name = "NVRTC " title, .takes = (rule), .takes_prologue = true,           \
        .wants = RN_LIBRARY_NVRTC, .generate = (generator), .check = &(its_check), \
        .has_plain_form = true                                                     \
    }

const rn_cuda_route rn_cuda_depthwise_route =
    BY_WINDOW("depthwise convolution", is_depthwise, rn_cuda_generate_window, window_check);
static const rn_cuda_route pool =
    BY_WINDOW("pooling", rn_cuda_prologue_suits_windows, rn_cuda_generate_window, window_check);
static const rn_cuda_route pool_grad = BY_WINDOW("pooling gradient", rn_cuda_prologue_coalesces,
                                                 rn_cuda_generate_pool_grad, gradient_check);

/* These two are reached only without NVRTC, and give that as the reason to refuse. */
static const rn_cuda_route refused_pool = RN_CUDA_GENERATED("pooling", rn_cuda_generate_window);
static const rn_cuda_route refused_grad =
    RN_CUDA_GENERATED("pooling gradient", rn_cuda_generate_pool_grad);

/* ---- cuDNN ---- */

/* cuDNN gets only averages. It starts a maximum from the lowest finite number, which is wrong for a
 * window of -inf, and does not document which of equal maxima gets the gradient. Only some versions
 * pool bf16, and none can be asked beforehand. */
static bool cudnn_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    if (desc->code_length || !desc->image.average)
        return false;
    return desc->operands[0].dtype != RN_BF16 && rn_cudnn_can_describe(desc);
}

static void add_library_call(const rn_cuda_card *card, const rn_kernel_desc *desc,
                             rn_kernel *kernel) {
    (void)card;
    (void)desc;
    kernel->launches++;
}

#define BY_CUDNN(title)                                                          \
    {                                                                            \
        .name = "cuDNN " title, .takes = cudnn_takes, .needs = RN_LIBRARY_CUDNN, \
        .engine = &rn_cudnn_pool_engine, .outline = add_library_call             \
    }

static const rn_cuda_route cudnn_pool = BY_CUDNN("pooling");
static const rn_cuda_route cudnn_grad = BY_CUDNN("pooling gradient");

rn_cuda_routes rn_cuda_pool_routes = {&pool, &cudnn_pool, &refused_pool, NULL};
rn_cuda_routes rn_cuda_pool_grad_routes = {&pool_grad, &cudnn_grad, &refused_grad, NULL};
