/* Compiles only if devices/cuda/loader/api.h agrees with NVIDIA's headers. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <curand.h>
#include <nvrtc.h>

#define RN_HAS_LT_TYPES
typedef cublasLtMatmulDescOpaque_t rn_lt_operation;
typedef cublasLtMatrixLayoutOpaque_t rn_lt_layout;
typedef cublasLtMatmulPreferenceOpaque_t rn_lt_preference;
typedef cublasLtMatmulAlgo_t rn_lt_algorithm;
typedef cublasLtMatmulHeuristicResult_t rn_lt_result;

#undef cuGraphExecUpdate /* which from CUDA 12 stands for the _v2, and api.h has both */
#include "devices/cuda/loader/api.h"

#define TEXT(name) #name
#define EXPANDED_TEXT(name) TEXT(name)

/* A name that a header's macro redirects would be checked against another symbol's signature. */
#define SAME_FUNCTION(symbol, result, parameters)                                       \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), \
                   #symbol " has another type");                                        \
    _Static_assert(sizeof #symbol == sizeof EXPANDED_TEXT(symbol), #symbol " is redirected");
RN_CUDA_COMMON_SYMBOLS(SAME_FUNCTION)

#define SAME_CONSTANT(name, value) _Static_assert((int)(name) == (value), #name " differs");
RN_CUDA_ALL_CONSTANTS(SAME_CONSTANT)

#define SAME_FIELD(ours, theirs)                                        \
    _Static_assert(offsetof(rn_cudnn_ranked, ours) ==                   \
                       offsetof(cudnnConvolutionFwdAlgoPerf_t, theirs), \
                   #theirs " is elsewhere")
SAME_FIELD(algorithm, algo);
SAME_FIELD(status, status);
SAME_FIELD(memory, memory);
SAME_FIELD(determinism, determinism);
SAME_FIELD(math, mathType);
_Static_assert(sizeof(rn_cudnn_ranked) == sizeof(cudnnConvolutionFwdAlgoPerf_t), "another size");

#define SAME_CHOICE_FIELD(ours, theirs)                                            \
    _Static_assert(offsetof(rn_lt_choice, ours) == offsetof(rn_lt_result, theirs), \
                   #theirs " is elsewhere")
SAME_CHOICE_FIELD(algorithm, algo);
SAME_CHOICE_FIELD(workspace_bytes, workspaceSize);
SAME_CHOICE_FIELD(status, state);
_Static_assert(sizeof(rn_lt_choice) == sizeof(rn_lt_result), "another size");

RN_GRAPH_SYMBOLS(SAME_FUNCTION)
RN_GUEST_SYMBOLS(SAME_FUNCTION)

#if CUDA_VERSION < 12000
RN_GRAPH_11_SYMBOLS(SAME_FUNCTION)
#else
RN_GRAPH_12_SYMBOLS(SAME_FUNCTION)
RN_OVERLAP_SYMBOLS(SAME_FUNCTION)

#define SAME_LAUNCH_FIELD(ours, theirs)                                              \
    _Static_assert(offsetof(rn_cu_launch, ours) == offsetof(CUlaunchConfig, theirs), \
                   #theirs " is elsewhere")
SAME_LAUNCH_FIELD(block, blockDimX);
SAME_LAUNCH_FIELD(shared_bytes, sharedMemBytes);
SAME_LAUNCH_FIELD(stream, hStream);
SAME_LAUNCH_FIELD(attributes, attrs);
SAME_LAUNCH_FIELD(attribute_count, numAttrs);
_Static_assert(sizeof(rn_cu_launch) == sizeof(CUlaunchConfig), "another size");
_Static_assert(offsetof(rn_cu_attribute, value) == offsetof(CUlaunchAttribute, value) &&
                   sizeof(rn_cu_attribute) == sizeof(CUlaunchAttribute),
               "another layout");
SAME_CONSTANT(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
              (int)RN_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)

#define SAME_UPDATE_FIELD(ours, theirs)                                                           \
    _Static_assert(offsetof(rn_cu_update, ours) == offsetof(CUgraphExecUpdateResultInfo, theirs), \
                   #theirs " is elsewhere")
SAME_UPDATE_FIELD(result, result);
SAME_UPDATE_FIELD(error_node, errorNode);
SAME_UPDATE_FIELD(error_from_node, errorFromNode);
_Static_assert(sizeof(rn_cu_update) == sizeof(CUgraphExecUpdateResultInfo), "another size");
#endif

/* Linked into the test, which so cannot be built without the checks above. */
const int checked_cuda_version = CUDA_VERSION;
