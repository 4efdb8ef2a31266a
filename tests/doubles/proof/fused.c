/* Calls cuBLASLt's product and cuDNN's fused convolution as a plain CUDA program does. */
#include "tests/doubles/proof/fused.h"

static const void *scalar(bool is_double, int value) {
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    return is_double ? (const void *)&doubles[value] : &floats[value];
}

static cublasLtMatmulPreference_t preference_of(const lt_call *call) {
    cublasLtMatmulPreference_t preference;
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                            &call->offered, sizeof call->offered));
    for (unsigned i = 0; call->alignment && i < 4; i++)
        OK(cublasLtMatmulPreferenceSetAttribute(preference,
                                                CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i,
                                                &call->alignment, sizeof call->alignment));
    return preference;
}

cublasStatus_t lt_multiply(cublasLtHandle_t handle, CUstream stream, const lt_call *call) {
    bool is_double = call->type == CUDA_R_64F;
    cublasLtMatmulDesc_t how;
    OK(cublasLtMatmulDescCreate(&how, is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                                is_double ? CUDA_R_64F : CUDA_R_32F));
    OK(cublasLtMatmulDescSetAttribute(how, CUBLASLT_MATMUL_DESC_EPILOGUE, &call->epilogue,
                                      sizeof call->epilogue));
    OK(cublasLtMatmulDescSetAttribute(how, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &call->bias,
                                      sizeof call->bias));
    const int rows[] = {call->m, call->k, call->m}, columns[] = {call->k, call->n, call->n};
    cublasLtMatrixLayout_t layouts[3];
    for (int i = 0; i < 3; i++)
        OK(cublasLtMatrixLayoutCreate(&layouts[i], call->type, (uint64_t)rows[i],
                                      (uint64_t)columns[i], rows[i]));
    cublasLtMatmulPreference_t preference = preference_of(call);
    cublasLtMatmulHeuristicResult_t best;
    int found;
    OK(cublasLtMatmulAlgoGetHeuristic(handle, how, layouts[0], layouts[1], layouts[2], layouts[2],
                                      preference, 1, &best, &found));
    assert_int_equal(found, 1);
    cublasStatus_t status =
        cublasLtMatmul(handle, how, scalar(is_double, 1), call->a, layouts[0], call->b, layouts[1],
                       scalar(is_double, 0), call->d, layouts[2], call->d, layouts[2], &best.algo,
                       call->workspace, call->given, stream);
    OK(cublasLtMatmulPreferenceDestroy(preference));
    for (int i = 0; i < 3; i++)
        OK(cublasLtMatrixLayoutDestroy(layouts[i]));
    OK(cublasLtMatmulDescDestroy(how));
    return status;
}

cudnnStatus_t fused_convolve(const fused_call *call) {
    bool is_double = call->type == CUDNN_DATA_DOUBLE;
    cudnnTensorDescriptor_t result = image_descriptor(call->type, 1, 1, 1, call->outputs);
    cudnnConvolutionDescriptor_t convolution = convolution_descriptor(0, 1, 1);
    if (is_double)
        OK(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                           CUDNN_DATA_DOUBLE));
    cudnnActivationDescriptor_t activation;
    OK(cudnnCreateActivationDescriptor(&activation));
    OK(cudnnSetActivationDescriptor(activation, call->mode, call->nans, 0));
    cudnnStatus_t status = cudnnConvolutionBiasActivationForward(
        gpu.cudnn, scalar(is_double, 1), image_descriptor(call->type, 1, 1, 1, 1), call->x,
        filter_descriptor(call->type, CUDNN_TENSOR_NHWC, call->outputs, 1, 1, 1), call->w,
        convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0,
        scalar(is_double, call->z != NULL), result, call->z ? call->z : call->y,
        image_descriptor(call->bias_type, 1, 1, 1, call->outputs), call->bias, activation, result,
        call->y);
    OK(cudnnDestroyActivationDescriptor(activation));
    return status;
}
