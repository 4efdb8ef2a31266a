/* The routes of pools and their gradients. */
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/cudnn_layout.h"

/* Two kinds of work are left to NVRTC. Only some versions of cuDNN pool bf16, and none can be asked
 * beforehand. For the gradient of a max pool, cuDNN does not document which of several equal maxima
 * gets it, or what a NaN does. */
static bool cudnn_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    if (desc->code_length || (desc->family == RN_POOL_GRAD && !desc->image.average))
        return false;
    return desc->operands[0].dtype != RN_BF16 && rn_cudnn_can_describe(desc);
}

static bool cudnn_takes_maximum(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    return !desc->image.average && cudnn_takes(card, desc);
}

static void add_library_call(const rn_cuda_card *card, const rn_kernel_desc *desc,
                             rn_kernel *kernel) {
    (void)card;
    (void)desc;
    kernel->launches++;
}

/* A generated kernel corrects cuDNN's maximum of a window of -inf. */
static const rn_cuda_route repaired_pool = {.name = "cuDNN pooling",
                                            .takes = cudnn_takes_maximum,
                                            .wants = RN_LIBRARY_NVRTC,
                                            .needs = RN_LIBRARY_CUDNN,
                                            .generate = rn_cuda_generate_image,
                                            .engine = &rn_cudnn_pool_engine,
                                            .outline = add_library_call};

#define BY_CUDNN(title)                                                          \
    {                                                                            \
        .name = "cuDNN " title, .takes = cudnn_takes, .needs = RN_LIBRARY_CUDNN, \
        .engine = &rn_cudnn_pool_engine, .outline = add_library_call             \
    }

static const rn_cuda_route cudnn_pool = BY_CUDNN("pooling");
static const rn_cuda_route plain_pool = RN_CUDA_GENERATED("pooling", rn_cuda_generate_image);
static const rn_cuda_route cudnn_grad = BY_CUDNN("pooling gradient");
static const rn_cuda_route plain_grad =
    RN_CUDA_GENERATED("pooling gradient", rn_cuda_generate_image);

rn_cuda_routes rn_cuda_pool_routes = {&repaired_pool, &cudnn_pool, &plain_pool, NULL};
rn_cuda_routes rn_cuda_pool_grad_routes = {&cudnn_grad, &plain_grad, NULL};
