/* Convolution and its gradients on cuDNN, through the calls that versions 8 and 9 share. A
 * convolution with an epilogue is one fused call, of relu(convolution + bias + residual). */
#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/cudnn_layout.h"
#include "devices/cuda/libraries/filter.h"
#include "ops/epilogue.h"

/* ---- Choosing how ---- */

enum { MAX_WORKSPACE = 256 << 20, WORKSPACE_DIVISOR = 8 };

/* The three tensors of a convolution. Each family computes one of them from the other two. */
enum { IMAGES, FILTER, RESULT, ROLES };

static const struct pass {
    const char *sizing_call;
    int operands[ROLES];
} passes[RN_FAMILY_COUNT] = {
    [RN_CONV] = {"cudnnGetConvolutionForwardWorkspaceSize", {0, 1, 2}},
    [RN_CONV_INPUT_GRAD] = {"cudnnGetConvolutionBackwardDataWorkspaceSize", {2, 1, 0}},
    [RN_CONV_FILTER_GRAD] = {"cudnnGetConvolutionBackwardFilterWorkspaceSize", {0, 2, 1}},
};

enum { OUTPUT = 2 }; /* the operand that is computed */

typedef struct conv_kernel {
    rn_cuda_kernel cuda;
    rn_cudnn_layout layout;
    rn_cu_enum algorithm;
    rn_bias_clamp epilogue;
    size_t workspace_bytes;
    void *filter;                /* a constant filter, reordered once; or NULL */
    size_t padded_at, filter_at; /* in the scratch, which starts with the workspace */
} conv_kernel;

/* Lists the algorithms that cuDNN ranks best, then the two that are most widely supported. FFT and
 * Winograd are left out: they lose digits, and spread a NaN beyond its windows. That leaves each
 * gradient one algorithm that is deterministic. */
static int list_algorithms(const conv_kernel *conv, rn_cudnn_handle *handle, rn_cu_enum *out) {
    rn_family family = conv->cuda.desc->family;
    if (family != RN_CONV) {
        *out = family == RN_CONV_INPUT_GRAD ? RN_CUDNN_CONVOLUTION_BWD_DATA_ALGO_1
                                            : RN_CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;
        return 1;
    }
    const rn_cudnn_layout *layout = &conv->layout;
    rn_cudnn_ranked ranked[RN_CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int ranked_count = 0, count = 0;
    if (conv->cuda.gpu->api->cudnnGetConvolutionForwardAlgorithm_v7(
            handle, layout->tensors[RN_CUDNN_INPUT], layout->filter, layout->conv,
            layout->tensors[RN_CUDNN_OUTPUT], (int)RN_COUNT(ranked), &ranked_count,
            (rn_cudnn_ranking *)ranked) != 0)
        ranked_count = 0;
    /* The fused call was tried on a card only with the two implicit algorithms. */
    rn_cu_enum last = conv->cuda.desc->code_length
                          ? RN_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM
                          : RN_CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
    for (int i = 0; i < ranked_count; i++)
        if (ranked[i].status == 0 && ranked[i].determinism == RN_CUDNN_DETERMINISTIC &&
            ranked[i].algorithm <= last)
            out[count++] = ranked[i].algorithm;
    out[count++] = RN_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    out[count++] = RN_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
    return count;
}

/* This call fails if the algorithm cannot do the work, so it also serves to ask that. */
static rn_cu_result size_workspace(const conv_kernel *conv, rn_cudnn_handle *handle,
                                   rn_cu_enum algorithm, size_t *out_bytes) {
    const rn_cuda_api *api = conv->cuda.gpu->api;
    const rn_cudnn_layout *layout = &conv->layout;
    rn_cudnn_tensor *x = layout->tensors[RN_CUDNN_INPUT], *y = layout->tensors[RN_CUDNN_OUTPUT];
    switch (conv->cuda.desc->family) {
    case RN_CONV_INPUT_GRAD:
        return api->cudnnGetConvolutionBackwardDataWorkspaceSize(
            handle, layout->filter, y, layout->conv, x, algorithm, out_bytes);
    case RN_CONV_FILTER_GRAD:
        return api->cudnnGetConvolutionBackwardFilterWorkspaceSize(
            handle, x, y, layout->conv, layout->filter, algorithm, out_bytes);
    default:
        return api->cudnnGetConvolutionForwardWorkspaceSize(handle, x, layout->filter, layout->conv,
                                                            y, algorithm, out_bytes);
    }
}

/* Chooses the first algorithm whose workspace fits the budget, or else the one with the smallest.
 */
static rn_status choose_algorithm(conv_kernel *conv, rn_cudnn_handle *handle) {
    const rn_cuda_gpu *gpu = conv->cuda.gpu;
    uint64_t budget = RN_MIN(MAX_WORKSPACE, gpu->base.memory_limit / WORKSPACE_DIVISOR);
    rn_cu_enum algorithms[RN_CUDNN_CONVOLUTION_FWD_ALGO_COUNT + 2];
    int count = list_algorithms(conv, handle, algorithms);
    rn_cu_result result = 0;
    conv->workspace_bytes = SIZE_MAX;
    for (int i = 0; i < count && conv->workspace_bytes > budget; i++) {
        size_t bytes = 0;
        result = size_workspace(conv, handle, algorithms[i], &bytes);
        if (result != 0 || bytes >= conv->workspace_bytes)
            continue;
        conv->algorithm = algorithms[i];
        conv->workspace_bytes = bytes;
    }
    if (conv->workspace_bytes < SIZE_MAX)
        return RN_OK;
    rn_cuda_set_error(gpu->api, passes[conv->cuda.desc->family].sizing_call, result);
    return RN_UNSUPPORTED;
}

/* cuDNN's fast kernels want an NHWC filter, but for f64 it may have only kernels for NCHW filters.
 * With NHWC images, it documents those only for the plain forward pass. */
static rn_status choose_layout(conv_kernel *conv) {
    static const rn_cu_enum formats[] = {RN_CUDNN_TENSOR_NHWC, RN_CUDNN_TENSOR_NCHW};
    rn_cuda_gpu *gpu = conv->cuda.gpu;
    rn_cuda_stream *stream;
    RN_TRY(rn_cuda_setup_stream(gpu, &stream));
    RN_TRY(rn_cuda_use_cudnn(stream));
    bool is_plain = conv->cuda.desc->family == RN_CONV && !conv->cuda.desc->code_length;
    size_t count = is_plain ? RN_COUNT(formats) : 1;
    rn_status status = RN_UNSUPPORTED;
    for (size_t i = 0; status == RN_UNSUPPORTED && i < count; i++) {
        rn_cudnn_layout_release(gpu->api, &conv->layout);
        RN_TRY(rn_cudnn_describe_conv(gpu->api, conv->cuda.desc, formats[i], gpu->config->tf32,
                                      &conv->layout));
        status = choose_algorithm(conv, stream->cudnn);
    }
    return status;
}

static void conv_release(rn_cuda_kernel *kernel) {
    rn_cudnn_layout_release(kernel->gpu->api, &((conv_kernel *)kernel)->layout);
}

/* Only a lack of algorithms is a no. Any other failure will happen again in `prepare`, which
 * reports it. */
static bool conv_confirms(rn_cuda_gpu *gpu, const rn_kernel_desc *desc) {
    conv_kernel trial = {.cuda = {.gpu = gpu, .desc = desc}};
    rn_status status = rn_cuda_enter(gpu);
    if (!status)
        status = rn_cuda_leave(gpu, choose_layout(&trial));
    conv_release(&trial.cuda);
    return status != RN_UNSUPPORTED;
}

/* ---- Preparing and running ---- */

static rn_status conv_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    conv_kernel *conv = (conv_kernel *)kernel;
    const struct pass *pass = &passes[kernel->desc->family];
    int filter = pass->operands[FILTER];
    RN_TRY(choose_layout(conv));
    rn_match_bias_relu(kernel->desc, &conv->epilogue);
    rn_log(&kernel->gpu->config->logger, RN_LOG_DEBUG, "%s: algorithm %u, %zu bytes of workspace",
           kernel->base.name, conv->algorithm, conv->workspace_bytes);
    if (filter != OUTPUT && constants && constants[filter])
        RN_TRY(rn_cuda_keep_filter(kernel, constants[filter], conv->layout.filter_strides,
                                   &conv->filter));
    conv->padded_at = rn_align_up(conv->workspace_bytes, RN_CUDA_ALIGNMENT);
    conv->filter_at = conv->padded_at + rn_align_up(conv->layout.padded_bytes, RN_CUDA_ALIGNMENT);
    kernel->base.scratch_bytes =
        conv->filter_at + (conv->filter ? 0 : rn_cuda_operand_bytes(kernel->desc, filter));
    return RN_OK;
}

static rn_status transform(const conv_kernel *conv, const rn_cuda_stream *stream, int from,
                           const void *source, int to, void *target) {
    rn_dtype dtype = conv->cuda.desc->operands[0].dtype;
    return RN_CUDA_CALL(stream->gpu->api, cudnnTransformTensor, stream->cudnn, rn_cuda_one(dtype),
                        conv->layout.tensors[from], source, rn_cuda_zero(dtype),
                        conv->layout.tensors[to], target);
}

/* Pads or unpads an image: zeroes `to`, and copies into it the pixels that the windows read. */
static rn_status copy_cells(const conv_kernel *conv, const rn_cuda_stream *stream, bool pads,
                            char *to, size_t to_bytes, const char *from) {
    size_t start = conv->layout.padded_start;
    RN_CUDA_TRY(stream->gpu->api, cuMemsetD8Async, rn_cuda_address(to), 0, to_bytes,
                stream->handle);
    return pads ? transform(conv, stream, RN_CUDNN_UNPADDED, from, RN_CUDNN_PADDED, to + start)
                : transform(conv, stream, RN_CUDNN_PADDED, from + start, RN_CUDNN_UNPADDED, to);
}

/* `at` has the three tensors, already padded and reordered for cuDNN. */
static rn_status convolve(const conv_kernel *conv, const rn_cuda_stream *stream,
                          void *const at[ROLES], void *scratch) {
    const rn_cuda_api *api = stream->gpu->api;
    const rn_cudnn_layout *layout = &conv->layout;
    rn_cudnn_tensor *x = layout->tensors[RN_CUDNN_INPUT], *y = layout->tensors[RN_CUDNN_OUTPUT];
    rn_dtype dtype = conv->cuda.desc->operands[0].dtype;
    const void *one = rn_cuda_one(dtype), *zero = rn_cuda_zero(dtype);
    size_t bytes = conv->workspace_bytes;
    void *workspace = bytes ? scratch : NULL;
    switch (conv->cuda.desc->family) {
    case RN_CONV_INPUT_GRAD:
        return RN_CUDA_CALL(api, cudnnConvolutionBackwardData, stream->cudnn, one, layout->filter,
                            at[FILTER], y, at[RESULT], layout->conv, conv->algorithm, workspace,
                            bytes, zero, x, at[IMAGES]);
    case RN_CONV_FILTER_GRAD:
        return RN_CUDA_CALL(api, cudnnConvolutionBackwardFilter, stream->cudnn, one, x, at[IMAGES],
                            y, at[RESULT], layout->conv, conv->algorithm, workspace, bytes, zero,
                            layout->filter, at[FILTER]);
    default:
        return RN_CUDA_CALL(api, cudnnConvolutionForward, stream->cudnn, one, x, at[IMAGES],
                            layout->filter, at[FILTER], layout->conv, conv->algorithm, workspace,
                            bytes, zero, y, at[RESULT]);
    }
}

/* Without a residual, the result stands in for it, and is not read. */
static rn_status convolve_fused(const conv_kernel *conv, const rn_cuda_stream *stream,
                                void *const at[ROLES], void *const *operands, void *scratch) {
    const rn_kernel_desc *desc = conv->cuda.desc;
    const rn_cudnn_layout *layout = &conv->layout;
    rn_cudnn_tensor *x = layout->tensors[RN_CUDNN_INPUT], *y = layout->tensors[RN_CUDNN_OUTPUT];
    rn_dtype dtype = desc->operands[0].dtype;
    int residual = conv->epilogue.residual;
    return RN_CUDA_CALL(stream->gpu->api, cudnnConvolutionBiasActivationForward, stream->cudnn,
                        rn_cuda_one(dtype), x, at[IMAGES], layout->filter, at[FILTER], layout->conv,
                        conv->algorithm, conv->workspace_bytes ? scratch : NULL,
                        conv->workspace_bytes, residual ? rn_cuda_one(dtype) : rn_cuda_zero(dtype),
                        y, residual ? rn_cuda_viewed(desc, operands, residual) : at[RESULT],
                        layout->tensors[RN_CUDNN_BIAS],
                        rn_cuda_viewed(desc, operands, conv->epilogue.bias), layout->relu, y,
                        at[RESULT]);
}

/* The filter, and images that need uneven padding, have a converted copy in the scratch. An input
 * is converted into it before the call, and the output is converted from it afterwards. */
static rn_status conv_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                          void *const *operands, void *scratch) {
    const conv_kernel *conv = (const conv_kernel *)kernel;
    const int *roles = passes[kernel->desc->family].operands;
    size_t padded_bytes = conv->layout.padded_bytes;
    void *images = operands[roles[IMAGES]], *filter = operands[roles[FILTER]];
    void *at[ROLES] = {padded_bytes ? (char *)scratch + conv->padded_at : images,
                       conv->filter ? conv->filter : (char *)scratch + conv->filter_at,
                       operands[roles[RESULT]]};
    RN_TRY(rn_cuda_use_cudnn(stream));
    if (padded_bytes && roles[IMAGES] != OUTPUT)
        RN_TRY(copy_cells(conv, stream, true, at[IMAGES], padded_bytes, images));
    if (!conv->filter && roles[FILTER] != OUTPUT)
        RN_TRY(transform(conv, stream, RN_CUDNN_HWIO, filter, RN_CUDNN_REORDERED, at[FILTER]));
    if (kernel->desc->code_length) {
        at[RESULT] = operands[kernel->desc->input_count];
        return convolve_fused(conv, stream, at, operands, scratch);
    }
    RN_TRY(convolve(conv, stream, at, scratch));
    if (roles[FILTER] == OUTPUT)
        return transform(conv, stream, RN_CUDNN_REORDERED, at[FILTER], RN_CUDNN_HWIO, filter);
    if (!padded_bytes || roles[IMAGES] != OUTPUT)
        return RN_OK;
    return copy_cells(conv, stream, false, images, rn_cuda_operand_bytes(kernel->desc, OUTPUT),
                      at[IMAGES]);
}

const rn_cuda_engine rn_cudnn_conv_engine = {.kernel_size = sizeof(conv_kernel),
                                             .needs_alignment = true,
                                             .confirms = conv_confirms,
                                             .prepare = conv_prepare,
                                             .run = conv_run,
                                             .release = conv_release};
