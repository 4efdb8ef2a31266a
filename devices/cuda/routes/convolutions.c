/* The routes of convolutions and their gradients. */
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/cudnn_layout.h"

static bool cudnn_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    bool lacks_type = desc->operands[0].dtype == RN_BF16 && card->capability < RN_CUDA_AMPERE;
    return !desc->code_length && !lacks_type && rn_cudnn_can_describe(desc);
}

/* Besides the convolution, a call copies an image that is padded unevenly, and another reorders a
 * filter that is not constant. */
static void outline_cudnn(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel) {
    (void)card;
    bool keeps_filter = desc->family != RN_CONV_FILTER_GRAD && desc->constant_inputs >> 1 & 1;
    kernel->launches = 1 + rn_cudnn_needs_padded_copy(&desc->image) + !keeps_filter;
}

#define BY_CUDNN(title)                                                          \
    {                                                                            \
        .name = "cuDNN " title, .takes = cudnn_takes, .needs = RN_LIBRARY_CUDNN, \
        .engine = &rn_cudnn_conv_engine, .outline = outline_cudnn                \
    }

const rn_cuda_route rn_cuda_cudnn_conv_route = BY_CUDNN("convolution");
static const rn_cuda_route cudnn_input_grad = BY_CUDNN("convolution input gradient");
static const rn_cuda_route cudnn_filter_grad = BY_CUDNN("convolution filter gradient");

static const rn_cuda_route plain_conv = RN_CUDA_GENERATED("convolution", rn_cuda_generate_image);
static const rn_cuda_route plain_input_grad =
    RN_CUDA_GENERATED("convolution input gradient", rn_cuda_generate_image);
static const rn_cuda_route plain_filter_grad =
    RN_CUDA_GENERATED("convolution filter gradient", rn_cuda_generate_filter_grad);

rn_cuda_routes rn_cuda_conv_routes = {&rn_cuda_cudnn_conv_route, &plain_conv, NULL};
rn_cuda_routes rn_cuda_input_grad_routes = {&cudnn_input_grad, &plain_input_grad, NULL};
rn_cuda_routes rn_cuda_filter_grad_routes = {&cudnn_filter_grad, &plain_filter_grad, NULL};
