/* The double of cuDNN: convolution and its two gradients. */
#include "tests/doubles/cudnn/convolution.h"

#include <math.h>
#include <stdlib.h>

static dnn_problem describe(dnn_pass which, cudnnConvolutionDescriptor_t convolution,
                            cudnnTensorDescriptor_t image, cudnnFilterDescriptor_t filter,
                            cudnnTensorDescriptor_t result) {
    dnn_filter w = dnn_filter_of(filter, "the filter", NULL);
    dbl_array x = dnn_tensor_of(image, "the image", NULL);
    dnn_convolution how = dnn_convolution_of(convolution);
    how.window.size[0] = (int)w.array.dims[H];
    how.window.size[1] = (int)w.array.dims[W];
    DNN_REQUIRE(x.dims[C] == w.array.dims[C] * how.groups && w.array.dims[N] % how.groups == 0,
                "the channels of the image and the filter do not fit %d groups", how.groups);
    DNN_REQUIRE(x.type == w.array.type, "the image and the filter differ in type");
    dbl_array y = {.name = "what the convolution gives",
                   .type = x.type,
                   .dims = {x.dims[N], dnn_output_size(&how.window, &x, 0),
                            dnn_output_size(&how.window, &x, 1), w.array.dims[N]}};
    dnn_problem work = {
        .pass = which, .how = how, .operands = {x, w.array, y}, .filter_format = w.format};
    if (result) {
        work.operands[RESULT] = dnn_tensor_of(result, "the result", NULL);
        dnn_require_alike(&work.operands[RESULT], &y);
    }
    return work;
}

/* ---- Algorithms ---- */

static cudnnStatus_t check_handle(cudnnHandle_t handle) {
    return dnn_need(DNN_ENGINES) ? dnn_need(DNN_ENGINES) : dnn_ready(handle);
}

static cudnnStatus_t size_workspace(cudnnHandle_t handle, dnn_problem work, int number,
                                    size_t *bytes) {
    if (check_handle(handle))
        return check_handle(handle);
    bool is_supported = dnn_algorithm_supports(&work, number, bytes);
    return dnn_status(is_supported ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED);
}

static cudnnStatus_t rank(cudnnHandle_t handle, dnn_problem work, int wanted, int *count,
                          cudnnConvolutionFwdAlgoPerf_t *results) {
    if (check_handle(handle))
        return check_handle(handle);
    DBL_REQUIRE(wanted > 0 && count && results, "there is nowhere to put the results");
    *count = dnn_rank_algorithms(&work, wanted, results);
    return CUDNN_STATUS_SUCCESS;
}

/* ---- Computing ---- */

/* Views the filter as [H, W, C, K], so that each pass works on rows of output channels. */
static dbl_array channels_last(dbl_array filter) {
    dbl_array turned = filter;
    for (int axis = 0; axis < 4; axis++) {
        turned.dims[axis] = filter.dims[(axis + 1) % 4];
        turned.strides[axis] = filter.strides[(axis + 1) % 4];
    }
    return turned;
}

/* Accumulates the products that one tap makes between a pixel of the image and one of the result.
 */
static void link_pixels(const dnn_problem *work, double *x, double *w, double *y) {
    const dbl_array *filter = &work->operands[FILTER];
    int64_t inputs = filter->dims[C], outputs = filter->dims[N] / work->how.groups;
    for (int64_t channel = 0; channel < inputs * work->how.groups; channel++) {
        int64_t first = channel / inputs * outputs;
        double *weights = w + channel % inputs * filter->dims[N] + first, *results = y + first;
        if (work->pass == FORWARD)
            dbl_accumulate(work->how.compute, results, x[channel], weights, outputs);
        else if (work->pass == BACKWARD_FILTER)
            dbl_accumulate(work->how.compute, weights, x[channel], results, outputs);
        else
            for (int64_t k = 0; k < outputs; k++)
                x[channel] += weights[k] * results[k];
    }
}

/* On an H100, halves kept a NaN whatever was asked, and the identity turned an f16 -inf into 0. */
static double activate(const dnn_problem *work, double value) {
    dbl_type type = work->operands[RESULT].type;
    if (work->activation.mode == CUDNN_ACTIVATION_IDENTITY)
        return type == DBL_F16 && value == -INFINITY ? 0 : value;
    bool keeps_nan = work->activation.propagates_nan || type < DBL_F32;
    return isnan(value) && keeps_nan ? value : fmax(value, 0);
}

static void store_fused(const dnn_problem *work, double *sums) {
    const dbl_array *y = &work->operands[RESULT];
    double *residual = work->gamma != 0 ? dbl_array_load(&work->residual, DBL_F64) : NULL;
    double *bias = dbl_array_load(&work->bias, DBL_F64);
    for (size_t i = 0; i < dbl_array_count(y); i++) {
        double sum = work->alpha * sums[i] + (residual ? work->gamma * residual[i] : 0);
        sums[i] = activate(work, dbl_round(work->how.compute, sum + bias[i % (size_t)y->dims[C]]));
    }
    dbl_array_blend(y, 1, sums, 0, "fused");
    free(residual);
    free(bias);
}

static void run_problem(void *arguments) {
    const dnn_problem *work = arguments;
    const dbl_array *x = &work->operands[IMAGE], *w = &work->operands[FILTER];
    const dbl_array *y = &work->operands[RESULT], arrays[3] = {*x, channels_last(*w), *y};
    double *values[3];
    for (dnn_pass i = 0; i < 3; i++)
        values[i] = i == work->pass ? dbl_allocate(dbl_array_count(&arrays[i]) * sizeof(double))
                                    : dbl_array_load(&arrays[i], work->precision);
    int taps = (int)(w->dims[H] * w->dims[W]);
    for (int64_t pixel = 0; pixel < y->dims[N] * y->dims[H] * y->dims[W]; pixel++)
        for (int tap = 0; tap < taps; tap++) {
            int64_t source = dnn_source_pixel(&work->how.window, x, y, pixel, tap);
            int64_t weight = work->how.flips_filter ? taps - 1 - tap : tap;
            if (source < 0)
                continue;
            link_pixels(work, values[IMAGE] + source * x->dims[C],
                        values[FILTER] + weight * w->dims[C] * w->dims[N],
                        values[RESULT] + pixel * y->dims[C]);
        }
    if (work->bias.data)
        store_fused(work, values[RESULT]);
    else
        dbl_array_blend(&arrays[work->pass], work->alpha, values[work->pass], work->beta, "cudnn");
    for (int i = 0; i < 3; i++)
        free(values[i]);
    dbl_workspace_use(work->workspace, work->workspace.size);
}

/* Unless told otherwise, cuDNN may round f32 to TF32 wherever the GPU can, so its double does. */
static dbl_type input_precision(const dnn_problem *work) {
    dbl_type type = work->operands[IMAGE].type;
    if (type != DBL_F32 || work->how.math == CUDNN_FMA_MATH)
        return type;
    if (dbl_current()->capability >= 80)
        return DBL_TF32;
    return work->how.math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION ? DBL_F16 : type;
}

/* On an H100, the gradient of an f32 NHWC image took four kernels, and the other passes one. */
static int kernel_count(const dnn_problem *work) {
    bool is_strict_nhwc = work->precision == DBL_F32 && work->filter_format == CUDNN_TENSOR_NHWC;
    return work->pass == BACKWARD_DATA && is_strict_nhwc ? 4 : 1;
}

enum { TENSOR_CORE_ALIGNMENT = 16 };

typedef struct pointers {
    const void *alpha, *beta, *operands[3];
    void *workspace;
    size_t workspace_bytes;
} pointers;

static cudnnStatus_t convolve(cudnnHandle_t handle, dnn_problem work, int number, pointers given) {
    size_t needed = 0;
    cudnnStatus_t status = size_workspace(handle, work, number, &needed);
    if (status)
        return status;
    DBL_MODELLED(dnn_algorithm_is_exact(work.pass, number), "running an FFT or Winograd algorithm");
    DBL_REQUIRE(given.workspace_bytes >= needed, "the workspace has %zu bytes, and needs %zu",
                given.workspace_bytes, needed);
    dbl_type type = work.operands[IMAGE].type;
    work.precision = input_precision(&work);
    work.alpha = dnn_scalar(type, given.alpha);
    work.beta = dnn_scalar(type, given.beta);
    work.workspace = (dbl_range){.start = given.workspace, .size = given.workspace_bytes};

    for (int i = 0; i < 3; i++) {
        work.operands[i].data = given.operands[i];
        dbl_array_check(&work.operands[i],
                        work.precision < DBL_F32 ? TENSOR_CORE_ALIGNMENT : dbl_type_size(type));
    }
    for (dnn_pass i = 0; i < 3; i++) {
        const dbl_array *operand = &work.operands[i];
        if (i != work.pass)
            dbl_array_check_apart(&work.operands[work.pass], operand);
        dbl_workspace_check(work.workspace, operand);
    }
    if (work.workspace.size && (uintptr_t)work.workspace.start % TENSOR_CORE_ALIGNMENT)
        dbl_finding("misaligned", "the workspace is not at a multiple of 16");
    return dnn_submit(handle, kernel_count(&work), run_problem, &work, sizeof work);
}

/* ---- Forward ---- */

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t inputTensorDesc,
                                                    cudnnFilterDescriptor_t filterDesc, int *n,
                                                    int *c, int *h, int *w) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_array y = describe(FORWARD, convDesc, inputTensorDesc, filterDesc, NULL).operands[RESULT];
    int *const sizes[] = {[N] = n, [H] = h, [W] = w, [C] = c};
    for (int axis = 0; axis < 4; axis++)
        *sizes[axis] = (int)y.dims[axis];
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t srcDesc, cudnnFilterDescriptor_t filterDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t destDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t *perfResults) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    return rank(handle, describe(FORWARD, convDesc, srcDesc, filterDesc, destDesc),
                requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algo, size_t *sizeInBytes) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    return size_workspace(handle, describe(FORWARD, convDesc, xDesc, wDesc, yDesc), algo,
                          sizeInBytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                      cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void *workSpace,
                                      size_t workSpaceSizeInBytes, const void *beta,
                                      cudnnTensorDescriptor_t yDesc, void *y) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_EXECUTION_FAILED);
    return convolve(handle, describe(FORWARD, convDesc, xDesc, wDesc, yDesc), algo,
                    (pointers){alpha, beta, {x, w, y}, workSpace, workSpaceSizeInBytes});
}

/* Only the residual may be the very memory of the result. */
static void check_addend(const dnn_problem *work, const dbl_array *addend, const void *y,
                         dbl_range workspace) {
    dbl_array result = work->operands[RESULT];
    result.data = y;
    bool is_narrow = input_precision(work) < DBL_F32;
    dbl_array_check(addend, is_narrow ? TENSOR_CORE_ALIGNMENT : dbl_type_size(addend->type));
    dbl_workspace_check(workspace, addend);
    if (addend != &work->residual || addend->data != y)
        dbl_array_check_apart(&result, addend);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnFilterDescriptor_t wDesc, const void *w, cudnnConvolutionDescriptor_t convDesc,
    cudnnConvolutionFwdAlgo_t algo, void *workSpace, size_t workSpaceSizeInBytes,
    const void *alpha2, cudnnTensorDescriptor_t zDesc, const void *z,
    cudnnTensorDescriptor_t biasDesc, const void *bias, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t yDesc, void *y) {
    static const double zero = 0; /* whose first bytes are a float's zero too */
    DNN_CALL(DNN_CNN, CUDNN_STATUS_EXECUTION_FAILED);
    dnn_problem work = describe(FORWARD, convDesc, xDesc, wDesc, yDesc);
    const dbl_array *result = &work.operands[RESULT];
    DBL_MODELLED(algo <= CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM &&
                     work.filter_format == CUDNN_TENSOR_NHWC,
                 "fusing with algorithm %d, or with an NCHW filter", algo);
    DBL_REQUIRE(z && bias, "the residual or the bias is NULL");
    work.residual = dnn_tensor_of(zDesc, "the residual", z);
    work.bias = dnn_tensor_of(biasDesc, "the bias", bias);
    work.gamma = dnn_scalar(result->type, alpha2);
    work.activation = dnn_activation_of(activationDesc);
    dnn_require_alike(&work.residual, result);
    DNN_REQUIRE(work.bias.dims[C] == result->dims[C] &&
                    dbl_array_count(&work.bias) == (size_t)result->dims[C],
                "the bias must have one element for each output channel");
    if (work.bias.type != result->type)
        return dnn_status(CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE);
    dbl_range workspace = {.start = workSpace, .size = workSpaceSizeInBytes};
    check_addend(&work, &work.residual, y, workspace);
    check_addend(&work, &work.bias, y, workspace);
    return convolve(handle, work, algo,
                    (pointers){alpha1, &zero, {x, w, y}, workSpace, workSpaceSizeInBytes});
}

/* ---- The gradient of the image ---- */

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filterDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t gradDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdDataAlgoPerf_t *perfResults) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    return rank(handle, describe(BACKWARD_DATA, convDesc, gradDesc, filterDesc, diffDesc),
                requestedAlgoCount, returnedAlgoCount, (void *)perfResults);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *sizeInBytes) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    return size_workspace(handle, describe(BACKWARD_DATA, convDesc, dxDesc, wDesc, dyDesc), algo,
                          sizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t wDesc, const void *w,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void *workSpace,
                                           size_t workSpaceSizeInBytes, const void *beta,
                                           cudnnTensorDescriptor_t dxDesc, void *dx) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_EXECUTION_FAILED);
    return convolve(handle, describe(BACKWARD_DATA, convDesc, dxDesc, wDesc, dyDesc), algo,
                    (pointers){alpha, beta, {dx, w, dy}, workSpace, workSpaceSizeInBytes});
}

/* ---- The gradient of the filter ---- */

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t srcDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdFilterAlgoPerf_t *perfResults) {
    DNN_CALL(DNN_CNN_TRAIN, CUDNN_STATUS_INTERNAL_ERROR);
    return rank(handle, describe(BACKWARD_FILTER, convDesc, srcDesc, gradDesc, diffDesc),
                requestedAlgoCount, returnedAlgoCount, (void *)perfResults);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *sizeInBytes) {
    DNN_CALL(DNN_CNN_TRAIN, CUDNN_STATUS_INTERNAL_ERROR);
    return size_workspace(handle, describe(BACKWARD_FILTER, convDesc, xDesc, gradDesc, dyDesc),
                          algo, sizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t xDesc, const void *x,
                                             cudnnTensorDescriptor_t dyDesc, const void *dy,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void *workSpace,
                                             size_t workSpaceSizeInBytes, const void *beta,
                                             cudnnFilterDescriptor_t dwDesc, void *dw) {
    DNN_CALL(DNN_CNN_TRAIN, CUDNN_STATUS_EXECUTION_FAILED);
    return convolve(handle, describe(BACKWARD_FILTER, convDesc, xDesc, dwDesc, dyDesc), algo,
                    (pointers){alpha, beta, {x, dw, dy}, workSpace, workSpaceSizeInBytes});
}
