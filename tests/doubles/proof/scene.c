/* The scene of the tests of captures and graphs. */
#include "tests/doubles/proof/scene.h"

#include <stdlib.h>

capture_scene scene;

enum { WORKSPACE_BYTES = 1 << 16 };

static const float one = 1, zero = 0;

/* clang-format off */
static const char source[] = CUDA(
    extern "C" __global__ void add(float *output, const float *input, float term) {
        if (blockIdx.x + threadIdx.x == 0) *output = *input + term;
    }
    extern "C" __global__ void subtract(float *output, const float *input, float term) {
        *output = *input - term;
    }
);
/* clang-format on */

/* ---- The scene ---- */

void load_spare_module(void) {
    scene.spare_module = load_module(source);
}

void scene_allocate(float value, size_t shift) {
    size_t count = INPUT_FLOATS + shift;
    float *values = malloc(count * sizeof *values);
    require(values);
    for (size_t i = 0; i < count; i++)
        values[i] = value;
    scene.input = (float *)device_copy(values, count * sizeof *values) + shift;
    scene.output = (float *)device_copy(NULL, (OUTPUT_FLOATS + shift) * sizeof *values) + shift;
    free(values);
    OK(cuStreamSynchronize(gpu.stream));
}

static void create_handles(void) {
    OK(cublasCreate(&scene.cublas));
    OK(cublasSetStream(scene.cublas, scene.stream));
    OK(cublasLtCreate(&scene.cublas_lt));
    OK(cudnnCreate(&scene.cudnn));
    OK(cudnnSetStream(scene.cudnn, scene.stream));
    OK(curandCreateGenerator(&scene.curand, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    OK(curandSetStream(scene.curand, scene.stream));
    scene.image = image_descriptor(CUDNN_DATA_FLOAT, 2, 8, 8, 16);
    scene.filter = filter_descriptor(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 16, 3, 3, 16);
    scene.convolution = convolution_descriptor(1, 1, 1);
    OK(cudnnSetConvolutionMathType(scene.convolution, CUDNN_FMA_MATH));
    scene.workspace = device_copy(NULL, WORKSPACE_BYTES);
}

void scene_start(unsigned stream_flags) {
    use_doubles("13");
    program_start();
    scene = (capture_scene){.pageable = {2}};
    gpu.module = load_module(source);
    OK(cuModuleGetFunction(&scene.kernel, gpu.module, "add"));
    OK(cuStreamCreate(&scene.stream, stream_flags));
    OK(cuStreamCreate(&scene.side, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&scene.event, CU_EVENT_DISABLE_TIMING));
    OK(cuEventCreate(&scene.joined, CU_EVENT_DISABLE_TIMING));
    scene.pinned = pinned_floats(2);
    scene.pinned[0] = 2;
    create_handles();
    scene_allocate(1, 0);
    scene.lt_bias = scene.input;
    scene_clear_output();
}

#define DESTROY(destroy, handle) OK((handle) ? (int)destroy(handle) : 0)

void scene_finish(void) {
    doubles_set("FAIL", NULL);
    OK(cuCtxSynchronize());
    DESTROY(cuGraphExecDestroy, scene.executable);
    DESTROY(cublasDestroy, scene.cublas);
    DESTROY(cublasLtDestroy, scene.cublas_lt);
    DESTROY(cudnnDestroy, scene.cudnn);
    DESTROY(curandDestroyGenerator, scene.curand);
    DESTROY(cuMemFree, scene.spare_memory);
    DESTROY(cuMemFreeHost, scene.spare_pinned);
    DESTROY(cuModuleUnload, scene.spare_module);
    DESTROY(cuStreamDestroy, scene.spare_stream);
    OK(cuEventDestroy(scene.event));
    OK(cuEventDestroy(scene.joined));
    OK(cuStreamDestroy(scene.stream));
    OK(cuStreamDestroy(scene.side));
    program_finish();
}

void scene_clear_output(void) {
    OK(cuMemcpyHtoDAsync(address_of(scene.output), &(float){-1}, sizeof(float), scene.stream));
    OK(cuStreamSynchronize(scene.stream));
    if (scene.host_output)
        *scene.host_output = -1;
}

float scene_take_output(void) {
    float value;
    OK(cuStreamSynchronize(scene.stream));
    fetch(&value, scene.output, sizeof value);
    if (scene.host_output)
        value = *scene.host_output;
    scene_clear_output();
    return value;
}

/* ---- Captures ---- */

CUgraph scene_capture(scene_call *call) {
    CUgraph graph;
    OK(cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    assert_string_equal(call(), "SUCCESS");
    OK(cuStreamEndCapture(scene.stream, &graph));
    return graph;
}

void scene_instantiate(scene_call *call) {
    CUgraph graph = scene_capture(call);
    OK(cuGraphInstantiate(&scene.executable, graph, 0));
    OK(cuGraphDestroy(graph));
}

static void answer_nodes(CUgraph graph) {
    static const char *const names[] = {
        [CU_GRAPH_NODE_TYPE_KERNEL] = "kernel",   [CU_GRAPH_NODE_TYPE_MEMCPY] = "memcpy",
        [CU_GRAPH_NODE_TYPE_MEMSET] = "memset",   [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = "wait",
        [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = "alloc", [CU_GRAPH_NODE_TYPE_MEM_FREE] = "free"};
    CUgraphNode nodes[8];
    size_t count = COUNT(nodes);
    int counts[COUNT(names)] = {0};
    OK(cuGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type;
        OK(cuGraphNodeGetType(nodes[i], &type));
        require(type < COUNT(names) && names[type]);
        counts[type]++;
    }
    answer_add("nodes %zu", count);
    for (size_t type = 0; type < COUNT(names); type++)
        if (counts[type])
            answer_add("%s=%d", names[type], counts[type]);
}

CUgraph answer_end_of_capture(CUstream stream) {
    CUstreamCaptureStatus state;
    CUgraph graph;
    OK(cuStreamIsCapturing(stream, &state));
    require(state != CU_STREAM_CAPTURE_STATUS_NONE);
    answer_add("capture %s end",
               state == CU_STREAM_CAPTURE_STATUS_ACTIVE ? "ACTIVE" : "INVALIDATED");
    if (answer_status(driver_word(cuStreamEndCapture(stream, &graph))))
        answer_nodes(graph);
    return graph;
}

/* ---- Calls into the driver ---- */

void aim_at_pinned(void) {
    scene.host_output = &scene.pinned[1];
}

void aim_at_pageable(void) {
    scene.host_output = &scene.pageable[1];
}

void use_subtraction(void) {
    OK(cuModuleGetFunction(&scene.kernel, gpu.module, "subtract"));
}

CUresult launch_kernel(CUstream stream, float *output, const float *input, float term) {
    void *arguments[] = {&output, &input, &term};
    return cuLaunchKernel(scene.kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

const char *call_add(void) {
    return driver_word(launch_kernel(scene.stream, scene.output, scene.input, 5));
}

const char *call_add_in_pinned(void) {
    return driver_word(launch_kernel(scene.stream, scene.host_output, scene.pinned, 5));
}

const char *call_upload_pinned(void) {
    return driver_word(cuMemcpyHtoDAsync(address_of(scene.output), scene.pinned, 4, scene.stream));
}

const char *call_download(void) {
    return driver_word(
        cuMemcpyDtoHAsync(scene.host_output, address_of(scene.input), 4, scene.stream));
}

const char *call_copy(void) {
    return driver_word(
        cuMemcpyDtoDAsync(address_of(scene.output), address_of(scene.input), 1024, scene.stream));
}

const char *call_memset(void) {
    return driver_word(cuMemsetD8Async(address_of(scene.output), 0, 1024, scene.stream));
}

/* ---- Calls into cuBLAS ---- */

void give_cublas_a_workspace(void) {
    OK(cublasSetWorkspace(scene.cublas, scene.workspace, WORKSPACE_BYTES));
}

static const char *multiply(int m, int n, int k) {
    return cublas_word(cublasGemmEx(scene.cublas, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one,
                                    scene.input, CUDA_R_32F, m, scene.input, CUDA_R_32F, k, &zero,
                                    scene.output, CUDA_R_32F, m, CUBLAS_COMPUTE_32F,
                                    CUBLAS_GEMM_DEFAULT));
}

const char *call_square_product(void) {
    return multiply(64, 64, 64);
}

const char *call_deep_product(void) {
    return multiply(32, 32, 8192);
}

const char *call_column_product(void) {
    return multiply(64, 1, 3136);
}

const char *call_lt_product(void) {
    lt_call call = {.type = CUDA_R_32F,
                    .epilogue = CUBLASLT_EPILOGUE_RELU_BIAS,
                    .m = 32,
                    .n = 32,
                    .k = 8192,
                    .a = scene.input,
                    .b = scene.input,
                    .bias = scene.lt_bias,
                    .d = scene.output,
                    .workspace = scene.workspace,
                    .offered = WORKSPACE_BYTES,
                    .given = WORKSPACE_BYTES};
    return cublas_word(lt_multiply(scene.cublas_lt, scene.stream, &call));
}

const char *call_batched_product(void) {
    enum { SIZE = 32, CELLS = SIZE * SIZE };
    return cublas_word(cublasGemmStridedBatchedEx(
        scene.cublas, CUBLAS_OP_N, CUBLAS_OP_N, SIZE, SIZE, SIZE, &one, scene.input, CUDA_R_32F,
        SIZE, CELLS, scene.input, CUDA_R_32F, SIZE, CELLS, &zero, scene.output, CUDA_R_32F, SIZE,
        CELLS, 3, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

/* ---- Calls into cuDNN. The convolutions use algorithm 1, as runnel does. ---- */

const char *call_convolution(void) {
    return cudnn_word(cudnnConvolutionForward(
        scene.cudnn, &one, scene.image, scene.input, scene.filter, scene.input, scene.convolution,
        1, scene.workspace, WORKSPACE_BYTES, &zero, scene.image, scene.output));
}

const char *call_image_gradient(void) {
    return cudnn_word(cudnnConvolutionBackwardData(
        scene.cudnn, &one, scene.filter, scene.input, scene.image, scene.input, scene.convolution,
        1, scene.workspace, WORKSPACE_BYTES, &zero, scene.image, scene.output));
}

const char *call_filter_gradient(void) {
    return cudnn_word(cudnnConvolutionBackwardFilter(
        scene.cudnn, &one, scene.image, scene.input, scene.image, scene.input, scene.convolution, 1,
        scene.workspace, WORKSPACE_BYTES, &zero, scene.filter, scene.output));
}

static const char *pool(bool is_gradient) {
    cudnnPoolingDescriptor_t how =
        pooling_descriptor(CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING, 1, 0, 1);
    cudnnTensorDescriptor_t pairs = image_descriptor(CUDNN_DATA_FLOAT, 2, 1, 2, 8);
    cudnnTensorDescriptor_t means = image_descriptor(CUDNN_DATA_FLOAT, 2, 1, 1, 8);
    OK(cudnnSetPooling2dDescriptor(how, CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
                                   CUDNN_PROPAGATE_NAN, 1, 2, 0, 0, 1, 2));
    if (is_gradient)
        return cudnn_word(cudnnPoolingBackward(scene.cudnn, how, &one, NULL, NULL, means,
                                               scene.input, NULL, NULL, &zero, pairs,
                                               scene.output));
    return cudnn_word(cudnnPoolingForward(scene.cudnn, how, &one, pairs, scene.input, &zero, means,
                                          scene.output));
}

const char *call_pool(void) {
    return pool(false);
}

const char *call_pool_gradient(void) {
    return pool(true);
}

const char *call_transform(void) {
    return cudnn_word(cudnnTransformTensor(scene.cudnn, &one, scene.image, scene.input, &zero,
                                           scene.image, scene.output));
}
