/* The parts of NVIDIA's five APIs that runnel calls, declared here so that it builds without them.
 *
 * Handles have NVIDIA's own struct tags, and enums are `unsigned` as they are to the compiler, so a
 * test can require every type here to match the real headers. Each symbol is pinned to the name
 * whose signature is given: a bare cuMemAlloc also resolves, but to a 32-bit ABI. All but the
 * optional ones are in CUDA 11.2 and cuDNN 8.0. */
#ifndef RN_DEVICES_CUDA_LOADER_API_H
#define RN_DEVICES_CUDA_LOADER_API_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned rn_cu_result; /* of any of the five; 0 is success */
typedef unsigned rn_cu_enum;
typedef unsigned long long rn_cu_address;
typedef struct CUctx_st rn_cu_context;
typedef struct CUstream_st rn_cu_stream;
typedef struct CUmod_st rn_cu_module;
typedef struct CUfunc_st rn_cu_function;
typedef struct CUgraph_st rn_cu_graph;
typedef struct CUgraphExec_st rn_cu_graph_exec;
typedef struct CUgraphNode_st rn_cu_node;
typedef struct CUlaunchConfig_st rn_cu_launch_config;            /* laid out as rn_cu_launch */
typedef struct CUgraphExecUpdateResultInfo_st rn_cu_update_info; /* laid out as rn_cu_update */
typedef struct cublasContext rn_cublas_handle;
typedef struct cublasLtContext rn_lt_handle;
typedef struct cudnnContext rn_cudnn_handle;
typedef struct cudnnTensorStruct rn_cudnn_tensor;
typedef struct cudnnFilterStruct rn_cudnn_filter;
typedef struct cudnnConvolutionStruct rn_cudnn_conv;
typedef struct cudnnActivationStruct rn_cudnn_activation;
typedef struct cudnnPoolingStruct rn_cudnn_pool;
typedef struct cudnnConvolutionFwdAlgoPerfStruct rn_cudnn_ranking; /* laid out as rn_cudnn_ranked */
typedef struct curandGenerator_st rn_curand_generator;
typedef struct _nvrtcProgram rn_nvrtc_program; /* NOLINT: the tag is NVIDIA's */

/* These structs of cuBLASLt have no tags, so the test puts NVIDIA's own in their place. */
#ifndef RN_HAS_LT_TYPES
typedef struct rn_lt_operation rn_lt_operation;
typedef struct rn_lt_layout rn_lt_layout;
typedef struct rn_lt_preference rn_lt_preference;
typedef struct rn_lt_algorithm rn_lt_algorithm; /* the start of an rn_lt_choice */
typedef struct rn_lt_choice rn_lt_result;
#endif

typedef struct rn_lt_choice {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    rn_cu_result status;
    float waves;
    int reserved[4];
} rn_lt_choice;

typedef struct rn_cu_update {
    rn_cu_enum result;
    rn_cu_node *error_node, *error_from_node;
} rn_cu_update;

typedef struct rn_cu_attribute {
    rn_cu_enum id;
    _Alignas(8) int value[16];
} rn_cu_attribute;

typedef struct rn_cu_launch {
    unsigned grid[3], block[3], shared_bytes;
    rn_cu_stream *stream;
    rn_cu_attribute *attributes;
    unsigned attribute_count;
} rn_cu_launch;

enum { RN_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6 }; /* not in 11.2 */

typedef struct rn_cudnn_ranked {
    rn_cu_enum algorithm;
    rn_cu_result status;
    float time;
    size_t memory;
    rn_cu_enum determinism, math;
    int reserved[3];
} rn_cudnn_ranked;

/* clang-format off */

/* ---- Functions: X(symbol, result, parameters) ---- */

#define RN_DRIVER_SYMBOLS(X) \
    X(cuDriverGetVersion, rn_cu_result, (int *)) /* first: an old driver lacks some others */ \
    X(cuInit, rn_cu_result, (unsigned)) \
    X(cuGetErrorName, rn_cu_result, (rn_cu_result, const char **)) \
    X(cuDeviceGetCount, rn_cu_result, (int *)) \
    X(cuDeviceGet, rn_cu_result, (int *, int)) \
    X(cuDeviceGetName, rn_cu_result, (char *, int, int)) \
    X(cuDeviceGetPCIBusId, rn_cu_result, (char *, int, int)) \
    X(cuDeviceGetAttribute, rn_cu_result, (int *, rn_cu_enum, int)) \
    X(cuDeviceTotalMem_v2, rn_cu_result, (size_t *, int)) \
    X(cuDevicePrimaryCtxRetain, rn_cu_result, (rn_cu_context **, int)) \
    X(cuDevicePrimaryCtxRelease_v2, rn_cu_result, (int)) \
    X(cuCtxPushCurrent_v2, rn_cu_result, (rn_cu_context *)) \
    X(cuCtxPopCurrent_v2, rn_cu_result, (rn_cu_context **)) \
    X(cuMemGetInfo_v2, rn_cu_result, (size_t *, size_t *)) \
    X(cuMemAlloc_v2, rn_cu_result, (rn_cu_address *, size_t)) \
    X(cuMemFree_v2, rn_cu_result, (rn_cu_address)) \
    X(cuMemHostAlloc, rn_cu_result, (void **, size_t, unsigned)) \
    X(cuMemFreeHost, rn_cu_result, (void *)) \
    X(cuMemcpyHtoDAsync_v2, rn_cu_result, (rn_cu_address, const void *, size_t, rn_cu_stream *)) \
    X(cuMemcpyDtoHAsync_v2, rn_cu_result, (void *, rn_cu_address, size_t, rn_cu_stream *)) \
    X(cuMemcpyDtoDAsync_v2, rn_cu_result, (rn_cu_address, rn_cu_address, size_t, rn_cu_stream *)) \
    X(cuMemsetD8Async, rn_cu_result, (rn_cu_address, unsigned char, size_t, rn_cu_stream *)) \
    X(cuStreamCreate, rn_cu_result, (rn_cu_stream **, unsigned)) \
    X(cuStreamDestroy_v2, rn_cu_result, (rn_cu_stream *)) \
    X(cuStreamSynchronize, rn_cu_result, (rn_cu_stream *)) \
    X(cuModuleLoadData, rn_cu_result, (rn_cu_module **, const void *)) \
    X(cuModuleUnload, rn_cu_result, (rn_cu_module *)) \
    X(cuModuleGetFunction, rn_cu_result, (rn_cu_function **, rn_cu_module *, const char *)) \
    X(cuLaunchKernel, rn_cu_result, \
      (rn_cu_function *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
       rn_cu_stream *, void **, void **))

/* Optional, for replay, which also needs one of the next two lists. */
#define RN_GRAPH_SYMBOLS(X) \
    X(cuMemHostGetDevicePointer_v2, rn_cu_result, (rn_cu_address *, void *, unsigned)) \
    X(cuStreamBeginCapture_v2, rn_cu_result, (rn_cu_stream *, rn_cu_enum)) \
    X(cuStreamEndCapture, rn_cu_result, (rn_cu_stream *, rn_cu_graph **)) \
    X(cuGraphDestroy, rn_cu_result, (rn_cu_graph *)) \
    X(cuGraphLaunch, rn_cu_result, (rn_cu_graph_exec *, rn_cu_stream *)) \
    X(cuGraphExecDestroy, rn_cu_result, (rn_cu_graph_exec *))

#define RN_GRAPH_12_SYMBOLS(X) \
    X(cuGraphInstantiateWithFlags, rn_cu_result, \
      (rn_cu_graph_exec **, rn_cu_graph *, unsigned long long)) \
    X(cuGraphExecUpdate_v2, rn_cu_result, \
      (rn_cu_graph_exec *, rn_cu_graph *, rn_cu_update_info *))

/* What CUDA 11 has in their place. */
#define RN_GRAPH_11_SYMBOLS(X) \
    X(cuGraphInstantiate_v2, rn_cu_result, \
      (rn_cu_graph_exec **, rn_cu_graph *, rn_cu_node **, char *, size_t)) \
    X(cuGraphExecUpdate, rn_cu_result, \
      (rn_cu_graph_exec *, rn_cu_graph *, rn_cu_node **, rn_cu_enum *))

/* Optional, for sharing the process with other CUDA code. */
#define RN_GUEST_SYMBOLS(X) \
    X(cuPointerGetAttribute, rn_cu_result, (void *, rn_cu_enum, rn_cu_address)) \
    X(cuThreadExchangeStreamCaptureMode, rn_cu_result, (rn_cu_enum *))

/* Optional, for overlapping launches. */
#define RN_OVERLAP_SYMBOLS(X) \
    X(cuLaunchKernelEx, rn_cu_result, \
      (const rn_cu_launch_config *, rn_cu_function *, void **, void **))

/* Optional, as the first cuBLAS 11 may lack it. Without it, cuBLAS allocates its own workspace. */
#define RN_CUBLAS_WORKSPACE_SYMBOLS(X) \
    X(cublasSetWorkspace_v2, rn_cu_result, (rn_cublas_handle *, void *, size_t))

#define RN_CUBLAS_SYMBOLS(X) \
    X(cublasGetProperty, rn_cu_result, (rn_cu_enum, int *)) \
    X(cublasCreate_v2, rn_cu_result, (rn_cublas_handle **)) \
    X(cublasDestroy_v2, rn_cu_result, (rn_cublas_handle *)) \
    X(cublasSetStream_v2, rn_cu_result, (rn_cublas_handle *, rn_cu_stream *)) \
    X(cublasSetMathMode, rn_cu_result, (rn_cublas_handle *, rn_cu_enum)) \
    X(cublasGemmEx, rn_cu_result, \
      (rn_cublas_handle *, rn_cu_enum, rn_cu_enum, int, int, int, const void *, \
       const void *, rn_cu_enum, int, const void *, rn_cu_enum, int, const void *, \
       void *, rn_cu_enum, int, rn_cu_enum, int)) \
    X(cublasGemmStridedBatchedEx, rn_cu_result, \
      (rn_cublas_handle *, rn_cu_enum, rn_cu_enum, int, int, int, const void *, \
       const void *, rn_cu_enum, int, long long, const void *, rn_cu_enum, int, long long, \
       const void *, void *, rn_cu_enum, int, long long, int, rn_cu_enum, int))

/* Optional. They are in cuBLAS's companion library, without which products take no epilogue. */
#define RN_CUBLAS_LT_SYMBOLS(X) \
    X(cublasLtCreate, rn_cu_result, (rn_lt_handle **)) \
    X(cublasLtDestroy, rn_cu_result, (rn_lt_handle *)) \
    X(cublasLtMatmulDescCreate, rn_cu_result, (rn_lt_operation **, rn_cu_enum, rn_cu_enum)) \
    X(cublasLtMatmulDescDestroy, rn_cu_result, (rn_lt_operation *)) \
    X(cublasLtMatmulDescSetAttribute, rn_cu_result, \
      (rn_lt_operation *, rn_cu_enum, const void *, size_t)) \
    X(cublasLtMatrixLayoutCreate, rn_cu_result, \
      (rn_lt_layout **, rn_cu_enum, uint64_t, uint64_t, int64_t)) \
    X(cublasLtMatrixLayoutDestroy, rn_cu_result, (rn_lt_layout *)) \
    X(cublasLtMatmulPreferenceCreate, rn_cu_result, (rn_lt_preference **)) \
    X(cublasLtMatmulPreferenceDestroy, rn_cu_result, (rn_lt_preference *)) \
    X(cublasLtMatmulPreferenceSetAttribute, rn_cu_result, \
      (rn_lt_preference *, rn_cu_enum, const void *, size_t)) \
    X(cublasLtMatmulAlgoGetHeuristic, rn_cu_result, \
      (rn_lt_handle *, rn_lt_operation *, rn_lt_layout *, rn_lt_layout *, rn_lt_layout *, \
       rn_lt_layout *, rn_lt_preference *, int, rn_lt_result *, int *)) \
    X(cublasLtMatmul, rn_cu_result, \
      (rn_lt_handle *, rn_lt_operation *, const void *, const void *, rn_lt_layout *, \
       const void *, rn_lt_layout *, const void *, const void *, rn_lt_layout *, void *, \
       rn_lt_layout *, const rn_lt_algorithm *, void *, size_t, rn_cu_stream *))

#define RN_CUDNN_SYMBOLS(X) \
    X(cudnnGetVersion, size_t, (void)) \
    X(cudnnGetCudartVersion, size_t, (void)) \
    X(cudnnGetErrorString, const char *, (rn_cu_result)) \
    X(cudnnCreate, rn_cu_result, (rn_cudnn_handle **)) \
    X(cudnnDestroy, rn_cu_result, (rn_cudnn_handle *)) \
    X(cudnnSetStream, rn_cu_result, (rn_cudnn_handle *, rn_cu_stream *)) \
    X(cudnnCreateTensorDescriptor, rn_cu_result, (rn_cudnn_tensor **)) \
    X(cudnnDestroyTensorDescriptor, rn_cu_result, (rn_cudnn_tensor *)) \
    X(cudnnSetTensor4dDescriptor, rn_cu_result, \
      (rn_cudnn_tensor *, rn_cu_enum, rn_cu_enum, int, int, int, int)) \
    X(cudnnSetTensor4dDescriptorEx, rn_cu_result, \
      (rn_cudnn_tensor *, rn_cu_enum, int, int, int, int, int, int, int, int)) \
    X(cudnnTransformTensor, rn_cu_result, \
      (rn_cudnn_handle *, const void *, rn_cudnn_tensor *, const void *, const void *, \
       rn_cudnn_tensor *, void *)) \
    X(cudnnCreateFilterDescriptor, rn_cu_result, (rn_cudnn_filter **)) \
    X(cudnnDestroyFilterDescriptor, rn_cu_result, (rn_cudnn_filter *)) \
    X(cudnnSetFilter4dDescriptor, rn_cu_result, \
      (rn_cudnn_filter *, rn_cu_enum, rn_cu_enum, int, int, int, int)) \
    X(cudnnCreateConvolutionDescriptor, rn_cu_result, (rn_cudnn_conv **)) \
    X(cudnnDestroyConvolutionDescriptor, rn_cu_result, (rn_cudnn_conv *)) \
    X(cudnnSetConvolution2dDescriptor, rn_cu_result, \
      (rn_cudnn_conv *, int, int, int, int, int, int, rn_cu_enum, rn_cu_enum)) \
    X(cudnnSetConvolutionGroupCount, rn_cu_result, (rn_cudnn_conv *, int)) \
    X(cudnnSetConvolutionMathType, rn_cu_result, (rn_cudnn_conv *, rn_cu_enum)) \
    X(cudnnGetConvolutionForwardAlgorithm_v7, rn_cu_result, \
      (rn_cudnn_handle *, rn_cudnn_tensor *, rn_cudnn_filter *, rn_cudnn_conv *, \
       rn_cudnn_tensor *, int, int *, rn_cudnn_ranking *)) \
    X(cudnnGetConvolutionForwardWorkspaceSize, rn_cu_result, \
      (rn_cudnn_handle *, rn_cudnn_tensor *, rn_cudnn_filter *, rn_cudnn_conv *, \
       rn_cudnn_tensor *, rn_cu_enum, size_t *)) \
    X(cudnnConvolutionForward, rn_cu_result, \
      (rn_cudnn_handle *, const void *, rn_cudnn_tensor *, const void *, rn_cudnn_filter *, \
       const void *, rn_cudnn_conv *, rn_cu_enum, void *, size_t, const void *, \
       rn_cudnn_tensor *, void *)) \
    X(cudnnCreateActivationDescriptor, rn_cu_result, (rn_cudnn_activation **)) \
    X(cudnnDestroyActivationDescriptor, rn_cu_result, (rn_cudnn_activation *)) \
    X(cudnnSetActivationDescriptor, rn_cu_result, \
      (rn_cudnn_activation *, rn_cu_enum, rn_cu_enum, double)) \
    X(cudnnConvolutionBiasActivationForward, rn_cu_result, \
      (rn_cudnn_handle *, const void *, rn_cudnn_tensor *, const void *, rn_cudnn_filter *, \
       const void *, rn_cudnn_conv *, rn_cu_enum, void *, size_t, const void *, \
       rn_cudnn_tensor *, const void *, rn_cudnn_tensor *, const void *, rn_cudnn_activation *, \
       rn_cudnn_tensor *, void *)) \
    X(cudnnGetConvolutionBackwardDataWorkspaceSize, rn_cu_result, \
      (rn_cudnn_handle *, rn_cudnn_filter *, rn_cudnn_tensor *, rn_cudnn_conv *, \
       rn_cudnn_tensor *, rn_cu_enum, size_t *)) \
    X(cudnnConvolutionBackwardData, rn_cu_result, \
      (rn_cudnn_handle *, const void *, rn_cudnn_filter *, const void *, rn_cudnn_tensor *, \
       const void *, rn_cudnn_conv *, rn_cu_enum, void *, size_t, const void *, \
       rn_cudnn_tensor *, void *)) \
    X(cudnnGetConvolutionBackwardFilterWorkspaceSize, rn_cu_result, \
      (rn_cudnn_handle *, rn_cudnn_tensor *, rn_cudnn_tensor *, rn_cudnn_conv *, \
       rn_cudnn_filter *, rn_cu_enum, size_t *)) \
    X(cudnnConvolutionBackwardFilter, rn_cu_result, \
      (rn_cudnn_handle *, const void *, rn_cudnn_tensor *, const void *, rn_cudnn_tensor *, \
       const void *, rn_cudnn_conv *, rn_cu_enum, void *, size_t, const void *, \
       rn_cudnn_filter *, void *)) \
    X(cudnnCreatePoolingDescriptor, rn_cu_result, (rn_cudnn_pool **)) \
    X(cudnnDestroyPoolingDescriptor, rn_cu_result, (rn_cudnn_pool *)) \
    X(cudnnSetPooling2dDescriptor, rn_cu_result, \
      (rn_cudnn_pool *, rn_cu_enum, rn_cu_enum, int, int, int, int, int, int)) \
    X(cudnnPoolingForward, rn_cu_result, \
      (rn_cudnn_handle *, rn_cudnn_pool *, const void *, rn_cudnn_tensor *, const void *, \
       const void *, rn_cudnn_tensor *, void *)) \
    X(cudnnPoolingBackward, rn_cu_result, \
      (rn_cudnn_handle *, rn_cudnn_pool *, const void *, rn_cudnn_tensor *, const void *, \
       rn_cudnn_tensor *, const void *, rn_cudnn_tensor *, const void *, const void *, \
       rn_cudnn_tensor *, void *))

#define RN_CURAND_SYMBOLS(X) \
    X(curandGetVersion, rn_cu_result, (int *)) \
    X(curandCreateGenerator, rn_cu_result, (rn_curand_generator **, rn_cu_enum)) \
    X(curandDestroyGenerator, rn_cu_result, (rn_curand_generator *)) \
    X(curandSetStream, rn_cu_result, (rn_curand_generator *, rn_cu_stream *)) \
    X(curandSetPseudoRandomGeneratorSeed, rn_cu_result, \
      (rn_curand_generator *, unsigned long long)) \
    X(curandSetGeneratorOffset, rn_cu_result, (rn_curand_generator *, unsigned long long)) \
    X(curandGenerate, rn_cu_result, (rn_curand_generator *, unsigned *, size_t)) \
    X(curandGenerateUniform, rn_cu_result, (rn_curand_generator *, float *, size_t)) \
    X(curandGenerateNormal, rn_cu_result, (rn_curand_generator *, float *, size_t, float, float))

#define RN_NVRTC_SYMBOLS(X) \
    X(nvrtcVersion, rn_cu_result, (int *, int *)) \
    X(nvrtcGetErrorString, const char *, (rn_cu_result)) \
    X(nvrtcGetNumSupportedArchs, rn_cu_result, (int *)) \
    X(nvrtcGetSupportedArchs, rn_cu_result, (int *)) \
    X(nvrtcCreateProgram, rn_cu_result, \
      (rn_nvrtc_program **, const char *, const char *, int, const char *const *, \
       const char *const *)) \
    X(nvrtcDestroyProgram, rn_cu_result, (rn_nvrtc_program **)) \
    X(nvrtcCompileProgram, rn_cu_result, (rn_nvrtc_program *, int, const char *const *)) \
    X(nvrtcGetProgramLogSize, rn_cu_result, (rn_nvrtc_program *, size_t *)) \
    X(nvrtcGetProgramLog, rn_cu_result, (rn_nvrtc_program *, char *)) \
    X(nvrtcGetCUBINSize, rn_cu_result, (rn_nvrtc_program *, size_t *)) \
    X(nvrtcGetCUBIN, rn_cu_result, (rn_nvrtc_program *, char *)) \
    X(nvrtcGetPTXSize, rn_cu_result, (rn_nvrtc_program *, size_t *)) \
    X(nvrtcGetPTX, rn_cu_result, (rn_nvrtc_program *, char *))

/* ---- Constants: X(NVIDIA's name, value), which is RN_name here ---- */

#define RN_CUDA_CONSTANTS(X) \
    X(MAJOR_VERSION, 0) \
    X(MINOR_VERSION, 1) \
    X(PATCH_LEVEL, 2) \
    X(CUDA_R_32F, 0) \
    X(CUDA_R_64F, 1) \
    X(CUDA_R_16F, 2) \
    X(CUDA_R_16BF, 14) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_STREAM_DEFAULT, 0) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1) \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36) \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CUBLAS_OP_N, 0) \
    X(CUBLAS_OP_T, 1) \
    X(CUBLAS_GEMM_DEFAULT, -1) \
    X(CUBLAS_COMPUTE_32F, 68) \
    X(CUBLAS_COMPUTE_64F, 70) \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
    X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16) \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3) \
    X(CUBLASLT_MATMUL_DESC_TRANSB, 4) \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7) \
    X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8) \
    X(CUBLASLT_EPILOGUE_DEFAULT, 1) \
    X(CUBLASLT_EPILOGUE_RELU, 2) \
    X(CUBLASLT_EPILOGUE_BIAS, 4) \
    X(CUBLASLT_EPILOGUE_RELU_BIAS, 6) \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1) \
    X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8) \
    X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2) \
    X(CUDNN_DATA_FLOAT, 0) \
    X(CUDNN_DATA_DOUBLE, 1) \
    X(CUDNN_DATA_HALF, 2) \
    X(CUDNN_DATA_BFLOAT16, 9) \
    X(CUDNN_TENSOR_NCHW, 0) \
    X(CUDNN_TENSOR_NHWC, 1) \
    X(CUDNN_CROSS_CORRELATION, 1) \
    X(CUDNN_DEFAULT_MATH, 0) \
    X(CUDNN_TENSOR_OP_MATH, 1) \
    X(CUDNN_FMA_MATH, 3) \
    X(CUDNN_DETERMINISTIC, 1) \
    X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0) \
    X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1) \
    X(CUDNN_CONVOLUTION_FWD_ALGO_GEMM, 2) \
    X(CUDNN_CONVOLUTION_FWD_ALGO_COUNT, 8) \
    X(CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 1) \
    X(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 1) \
    X(CUDNN_ACTIVATION_RELU, 1) \
    X(CUDNN_POOLING_MAX, 0) \
    X(CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING, 2) \
    X(CUDNN_PROPAGATE_NAN, 1) \
    X(CURAND_RNG_PSEUDO_PHILOX4_32_10, 161)

/* The driver names its own errors, but not if it is the stub or could not start. */
#define RN_DRIVER_ERRORS(X) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_NOT_INITIALIZED, 3) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46) \
    X(CUDA_ERROR_NO_DEVICE, 100) \
    X(CUDA_ERROR_SYSTEM_NOT_READY, 802) \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
    X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804) \
    X(CUDA_ERROR_UNKNOWN, 999)

/* cuBLAS names its errors only from 11.4.2, and cuRAND never does. */
#define RN_CUBLAS_ERRORS(X) \
    X(CUBLAS_STATUS_NOT_INITIALIZED, 1) \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3) \
    X(CUBLAS_STATUS_INVALID_VALUE, 7) \
    X(CUBLAS_STATUS_ARCH_MISMATCH, 8) \
    X(CUBLAS_STATUS_MAPPING_ERROR, 11) \
    X(CUBLAS_STATUS_EXECUTION_FAILED, 13) \
    X(CUBLAS_STATUS_INTERNAL_ERROR, 14) \
    X(CUBLAS_STATUS_NOT_SUPPORTED, 15)

#define RN_CURAND_ERRORS(X) \
    X(CURAND_STATUS_VERSION_MISMATCH, 100) \
    X(CURAND_STATUS_NOT_INITIALIZED, 101) \
    X(CURAND_STATUS_ALLOCATION_FAILED, 102) \
    X(CURAND_STATUS_TYPE_ERROR, 103) \
    X(CURAND_STATUS_OUT_OF_RANGE, 104) \
    X(CURAND_STATUS_LENGTH_NOT_MULTIPLE, 105) \
    X(CURAND_STATUS_LAUNCH_FAILURE, 201) \
    X(CURAND_STATUS_PREEXISTING_FAILURE, 202) \
    X(CURAND_STATUS_INITIALIZATION_FAILED, 203) \
    X(CURAND_STATUS_ARCH_MISMATCH, 204) \
    X(CURAND_STATUS_INTERNAL_ERROR, 999)

#define RN_CUDA_ALL_CONSTANTS(X) \
    RN_CUDA_CONSTANTS(X) RN_DRIVER_ERRORS(X) RN_CUBLAS_ERRORS(X) RN_CURAND_ERRORS(X)
#define RN_CUDA_COMMON_SYMBOLS(X) /* to CUDA 11.2 and every later version */ \
    RN_DRIVER_SYMBOLS(X) RN_CUBLAS_SYMBOLS(X) RN_CUBLAS_WORKSPACE_SYMBOLS(X) \
    RN_CUBLAS_LT_SYMBOLS(X) RN_CUDNN_SYMBOLS(X) RN_CURAND_SYMBOLS(X) RN_NVRTC_SYMBOLS(X)

/* clang-format on */

#define RN_AS_CONSTANT(name, value) RN_##name = (value),
enum { RN_CUDA_ALL_CONSTANTS(RN_AS_CONSTANT) };

/* A library's pointers are valid once it is open. */
#define RN_AS_POINTER(symbol, result, parameters) result(*symbol) parameters; /* NOLINT */
typedef struct rn_cuda_api {
    RN_CUDA_COMMON_SYMBOLS(RN_AS_POINTER)
    RN_GRAPH_SYMBOLS(RN_AS_POINTER)
    RN_GRAPH_12_SYMBOLS(RN_AS_POINTER)
    RN_GRAPH_11_SYMBOLS(RN_AS_POINTER)
    RN_GUEST_SYMBOLS(RN_AS_POINTER)
    RN_OVERLAP_SYMBOLS(RN_AS_POINTER)
} rn_cuda_api;

#endif
