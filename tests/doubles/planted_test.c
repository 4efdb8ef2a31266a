/* Plants each bug that the doubles must catch in a small program, which without it must pass. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/doubles/proof/fused.h"

/* clang-format off */
static const char kernels[] = CUDA(
    extern "C" __global__ void twice(const float *x, float *y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 2 * x[i];
    }
    extern "C" __global__ void __launch_bounds__(4) bounded(const float *x, float *y, int) {
        if (threadIdx.x == 0) *y = *x;
    }
    extern "C" __global__ void reverse(const float *x, float *y, int bug) {
        __shared__ float tile[4];
        tile[threadIdx.x] = 0;
        __syncthreads();
        tile[threadIdx.x] = x[threadIdx.x];
        if (!bug) __syncthreads();
        y[threadIdx.x] = tile[3 - threadIdx.x];
    }
    extern "C" __global__ void reuse_tile(const float *x, float *y, int bug) {
        __shared__ float first;
        if (threadIdx.x == 0) first = *x;
        __syncthreads();
        y[threadIdx.x] = first;
        if (!bug) __syncthreads();
        if (threadIdx.x == 0) first = 0;
    }
    extern "C" __global__ void half_tile(const float *x, float *y, int bug) {
        __shared__ float tile[4];
        if (threadIdx.x < 2 || !bug) tile[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        y[threadIdx.x] = tile[3 - threadIdx.x];
    }
    extern "C" __global__ void past_tile(const float *x, float *y, int bug) {
        __shared__ float tile[4];
        tile[threadIdx.x + bug] = x[threadIdx.x];
        y[threadIdx.x] = tile[threadIdx.x + bug];
    }
    extern "C" __global__ void leave_early(const float *, float *, int bug) {
        if (bug && threadIdx.x == 3) return;
        __syncthreads();
    }
    extern "C" __global__ void two_barriers(const float *, float *, int bug) {
        if (bug && threadIdx.x == 3) __syncthreads();
        else __syncthreads();
    }
    extern "C" __global__ void lone_shuffle(const float *x, float *y, int bug) {
        if (!bug || threadIdx.x > 0) y[threadIdx.x] = __shfl_xor_sync(15, x[threadIdx.x], 1);
        __syncthreads();
    }
    extern "C" __global__ void total(const float *x, float *y, int bug) {
        if (bug) *y += x[blockIdx.x];
        else atomicAdd(y, x[blockIdx.x]);
    }
    extern "C" __global__ void wide_load(const float *x, float *y, int bug) {
        y[threadIdx.x] = *(const double *)(x + bug);
    }
    extern "C" __global__ void vector_load(const float *x, float *y, int bug) {
        const float2 pair = *(const float2 *)(x + bug);
        y[threadIdx.x] = pair.x;
    }
    extern "C" __global__ void dynamic_tile(const float *x, float *y) {
        extern __shared__ float tile[];
        tile[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        y[threadIdx.x] = tile[3 - threadIdx.x];
    }
    extern "C" __global__ void early_copy(const float *x, float *y, int bug) {
        __shared__ float tile[4];
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
                     :: "r"((unsigned)__cvta_generic_to_shared(tile + threadIdx.x)), "l"(x));
        if (!bug) asm volatile("cp.async.wait_all;" ::: "memory");
        y[threadIdx.x] = tile[threadIdx.x];
    }
    extern "C" __global__ void load_matrix(const float *, float *, int bug) {
        __shared__ float4 rows[32];
        rows[threadIdx.x] = make_float4(0, 0, 0, 0);
        __syncwarp();
        unsigned pair, row = __cvta_generic_to_shared(rows + threadIdx.x);
        if (!bug || threadIdx.x < 8)
            asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(pair) : "r"(row));
    }
    extern "C" __global__ void overflow(const float *, float *y, int bug) {
        y[threadIdx.x] = 0x7fffffff + bug;
    }
);
/* clang-format on */

static const float numbers[4] = {1, 2, 3, 4}, doubled[4] = {2, 4, 6, 8};
static const float one = 1, zero = 0;
/* Each program starts with these on the device: x holds the numbers, and y is unwritten. */
static float *x, *y;

/* ---- Memory ---- */

static void host_dereference(bool bug) {
    float value;
    fetch(&value, x, sizeof value);
    require((bug ? *(volatile float *)x : value) == 1);
}

static void device_pointer_as_host_side(bool bug) {
    OK(cuMemcpyHtoDAsync(address_of(y), bug ? x : numbers, sizeof numbers, gpu.stream));
}

static void host_pointer_to_kernel(bool bug) {
    launch(kernels, "twice", 1, 32, bug ? (void *)numbers : x, y, 4);
    assert_device_floats(y, doubled, 4);
}

static void kernel_overrun(bool bug) {
    launch(kernels, "twice", 1, 32, x, device_copy(NULL, sizeof numbers - bug), 4);
}

static void kernel_underrun(bool bug) {
    launch(kernels, "twice", 1, 32, x - bug, y, 4);
}

static void copy_overrun(bool bug) {
    char bytes[sizeof numbers + 1];
    fetch(bytes, x, sizeof numbers + bug);
}

static void kernel_reads_unwritten(bool bug) {
    launch(kernels, "twice", 1, 32, x, y, 4 - bug);
    launch(kernels, "twice", 1, 32, y, x, 4);
}

static void download_of_unwritten(bool bug) {
    launch(kernels, "twice", 1, 32, x, y, 4 - bug);
    assert_device_floats(y, doubled, 4);
}

static void free_before_wait(bool bug) {
    CUdeviceptr spare;
    OK(cuMemAlloc(&spare, 4));
    OK(cuMemsetD8Async(spare, 0, 4, gpu.stream));
    if (!bug)
        OK(cuStreamSynchronize(gpu.stream));
    OK(cuMemFree(spare));
}

/* ---- Order ---- */

static void read_before_wait(bool bug) {
    volatile float *pinned;
    OK(cuMemHostAlloc((void **)&pinned, sizeof numbers, 0));
    OK(cuMemcpyDtoHAsync((void *)pinned, address_of(x), sizeof numbers, gpu.stream));
    if (!bug)
        OK(cuStreamSynchronize(gpu.stream));
    require(pinned[3] == 4);
    OK(cuMemFreeHost((void *)pinned));
}

static void staging_reused_before_wait(bool bug) {
    float *pinned;
    OK(cuMemHostAlloc((void **)&pinned, sizeof numbers, 0));
    OK(cuMemcpyHtoDAsync(address_of(y), pinned, sizeof numbers, gpu.stream));
    if (!bug)
        OK(cuStreamSynchronize(gpu.stream));
    pinned[0] = 1;
    OK(cuStreamSynchronize(gpu.stream));
    OK(cuMemFreeHost(pinned));
}

static void streams_not_joined(bool bug) {
    CUevent event;
    OK(cuEventCreate(&event, 0));
    launch(kernels, "twice", 1, 32, x, y, 4);
    OK(cuEventRecord(event, gpu.stream));
    if (!bug)
        OK(cuStreamWaitEvent(NULL, event, 0));
    float got[4];
    OK(cuMemcpyDtoH(got, address_of(y), sizeof got));
    assert_memory_equal(got, doubled, sizeof got);
    OK(cuEventDestroy(event));
}

/* ---- Kernels on pinned memory ---- */

/* Launches a kernel that doubles the first four floats of pinned memory into the next four. */
static volatile float *double_in_pinned(void) {
    float *pinned = memcpy(pinned_floats(8), numbers, sizeof numbers);
    launch(kernels, "twice", 1, 32, pinned, pinned + 4, 4);
    return pinned;
}

static void wait_unless(bool bug) {
    if (!bug)
        OK(cuStreamSynchronize(gpu.stream));
}

static void kernel_output_read_before_wait(bool bug) {
    volatile float *pinned = double_in_pinned();
    wait_unless(bug);
    require(pinned[7] == 8 || bug);
}

static void kernel_input_changed_before_wait(bool bug) {
    volatile float *pinned = double_in_pinned();
    require(pinned[0] == 1);
    wait_unless(bug);
    pinned[3] = 0;
}

static void kernel_memory_freed_before_wait(bool bug) {
    void *pinned;
    OK(cuMemHostAlloc(&pinned, sizeof numbers, 0));
    launch(kernels, "twice", 1, 32, x, pinned, 4);
    wait_unless(bug);
    OK(cuMemFreeHost(pinned));
}

static void kernel_overruns_pinned(bool bug) {
    launch(kernels, "twice", 1, 32, x, pinned_floats(4 - bug), 4);
}

/* ---- Captures and graphs ---- */

static void begin_capture(void) {
    OK(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

static CUgraphExec end_capture(void) {
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamEndCapture(gpu.stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

static CUgraphExec capture_twice(void *from, void *to) {
    begin_capture();
    launch(kernels, "twice", 1, 32, from, to, 4);
    return end_capture();
}

static void replay(CUgraphExec executable) {
    OK(cuGraphLaunch(executable, gpu.stream));
    OK(cuGraphExecDestroy(executable));
}

/* With the bug, the statement that frees something comes before the replay instead of after it. */
#define REPLAY_AND_FREE(executable, bug, freeing) \
    do {                                          \
        CUgraphExec captured = executable;        \
        OK(bug ? (int)(freeing) : 0);             \
        replay(captured);                         \
        OK(cuStreamSynchronize(gpu.stream));      \
        OK(bug ? 0 : (int)(freeing));             \
    } while (0)

static void *spare_memory(size_t bytes) {
    CUdeviceptr address;
    OK(cuMemAlloc(&address, bytes));
    return pointer_to(address);
}

static void replay_on_freed_memory(bool bug) {
    void *spare = spare_memory(sizeof numbers);
    REPLAY_AND_FREE(capture_twice(x, spare), bug, cuMemFree(address_of(spare)));
}

static void replay_on_freed_pinned(bool bug) {
    void *pinned;
    OK(cuMemHostAlloc(&pinned, sizeof numbers, 0));
    begin_capture();
    OK(cuMemcpyDtoHAsync(pinned, address_of(x), sizeof numbers, gpu.stream));
    REPLAY_AND_FREE(end_capture(), bug, cuMemFreeHost(pinned));
}

static void replay_of_unloaded_module(bool bug) {
    REPLAY_AND_FREE(capture_twice(x, y), bug, cuModuleUnload(gpu.module));
    gpu.module = NULL;
}

static void replay_of_destroyed_generator(bool bug) {
    curandGenerator_t generator;
    OK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    OK(curandSetStream(generator, gpu.stream));
    OK(curandGenerateUniform(generator, y, 4));
    begin_capture();
    OK(curandGenerateUniform(generator, y, 4));
    REPLAY_AND_FREE(end_capture(), bug, curandDestroyGenerator(generator));
}

static void replay_on_freed_workspace(bool bug) {
    void *workspace = spare_memory(1024);
    OK(cublasSetWorkspace(gpu.cublas, workspace, 1024));
    begin_capture();
    OK(cublasSgemm(gpu.cublas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, x, 2, x, 2, &zero, y, 2));
    REPLAY_AND_FREE(end_capture(), bug, cuMemFree(address_of(workspace)));
}

static void module_unloaded_during_replay(bool bug) {
    replay(capture_twice(x, y));
    wait_unless(bug);
    OK(cuModuleUnload(gpu.module));
    gpu.module = NULL;
}

static void capture_taken_for_a_run(bool bug) {
    CUgraphExec executable = capture_twice(x, y);
    if (!bug)
        OK(cuGraphLaunch(executable, gpu.stream));
    assert_device_floats(y, doubled, 4);
    OK(cuGraphExecDestroy(executable));
}

static void replay_input_changed_before_wait(bool bug) {
    float *pinned = pinned_floats(4);
    CUgraphExec executable = capture_twice(pinned, y);
    pinned[0] = 1;
    OK(cuGraphLaunch(executable, gpu.stream));
    wait_unless(bug);
    pinned[0] = 2;
    replay(executable);
}

static void replay_download_read_before_wait(bool bug) {
    volatile float *pinned = pinned_floats(4);
    begin_capture();
    OK(cuMemcpyDtoHAsync((void *)pinned, address_of(x), sizeof numbers, gpu.stream));
    replay(end_capture());
    wait_unless(bug);
    require(pinned[3] == 4);
}

static void leaked_graph(bool bug) {
    CUgraph graph;
    begin_capture();
    OK(cuStreamEndCapture(gpu.stream, &graph));
    if (!bug)
        OK(cuGraphDestroy(graph));
}

static void leaked_executable(bool bug) {
    CUgraphExec executable = capture_twice(x, y);
    if (!bug)
        OK(cuGraphExecDestroy(executable));
}

static void capture_left_open(bool bug) {
    begin_capture();
    if (bug)
        exit(0);
    replay(end_capture());
}

static void capturing_stream_destroyed(bool bug) {
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    if (bug)
        OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuStreamDestroy(stream));
}

static void replay_after_destroy(bool bug) {
    CUgraphExec executable = capture_twice(x, y);
    for (int i = 0; i <= bug; i++)
        replay(executable);
}

/* ---- Contexts ---- */

static void *wait_on_thread(void *bug) {
    if (!*(bool *)bug)
        OK(cuCtxSetCurrent(gpu.context));
    OK(cuStreamSynchronize(gpu.stream));
    return NULL;
}

static void thread_without_context(bool bug) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, wait_on_thread, &bug));
    OK(pthread_join(thread, NULL));
}

/* Fills GPU 0's memory or uses its stream while GPU 1 is current. */
static void use_second_gpu(bool with_first_memory, bool with_first_stream) {
    CUcontext second;
    CUdeviceptr own;
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxPushCurrent(second));
    OK(cuMemAlloc(&own, 4));
    OK(cuMemsetD8Async(with_first_memory ? address_of(x) : own, 0, 4,
                       with_first_stream ? gpu.stream : NULL));
    OK(cuCtxSynchronize());
    OK(cuMemFree(own));
    OK(cuCtxPopCurrent(NULL));
    OK(cuDevicePrimaryCtxRelease(1));
}

static void memory_of_other_gpu(bool bug) {
    use_second_gpu(bug, false);
}
static void stream_of_other_gpu(bool bug) {
    use_second_gpu(false, bug);
}

/* ---- Kernels ---- */

#define PLANTED_IN_KERNEL(name)                  \
    static void name(bool bug) {                 \
        launch(kernels, #name, 1, 4, x, y, bug); \
    }
PLANTED_IN_KERNEL(reverse)
PLANTED_IN_KERNEL(reuse_tile)
PLANTED_IN_KERNEL(half_tile)
PLANTED_IN_KERNEL(past_tile)
PLANTED_IN_KERNEL(leave_early)
PLANTED_IN_KERNEL(two_barriers)
PLANTED_IN_KERNEL(lone_shuffle)
PLANTED_IN_KERNEL(wide_load)
PLANTED_IN_KERNEL(vector_load)
PLANTED_IN_KERNEL(early_copy)
PLANTED_IN_KERNEL(overflow)

static void past_dynamic_tile(bool bug) {
    CUfunction function;
    gpu.module = load_module(kernels);
    OK(cuModuleGetFunction(&function, gpu.module, "dynamic_tile"));
    OK(cuLaunchKernel(function, 1, 1, 1, 4, 1, 1, sizeof numbers - bug, gpu.stream,
                      (void *[]){&x, &y}, NULL));
    assert_device_floats(y, (float[]){4, 3, 2, 1}, 4);
}

static void load_matrix(bool bug) {
    launch(kernels, "load_matrix", 1, 32, x, y, bug);
}

static void race_between_blocks(bool bug) {
    OK(cuMemsetD8Async(address_of(y), 0, 4, gpu.stream));
    launch(kernels, "total", 4, 1, x, y, bug);
    assert_device_floats(y, &(float){10}, 1);
}

/* ---- Overlapping launches ---- */

/* clang-format off */
static const char overlapping[] = CUDA(
    extern "C" __global__ void add_one(const float *x, float *y, int early) {
        float read = early == 1 ? x[threadIdx.x] : 0;
        if (early == 2) y[threadIdx.x] = 0;
        if (early == 3) return;
        asm volatile("griddepcontrol.wait;" ::: "memory");
        y[threadIdx.x] = (early == 1 ? read : x[threadIdx.x]) + 1;
    });
/* clang-format on */

enum { ON_TIME, READS_EARLY, WRITES_EARLY, NEVER_WAITS };

/* The second launch reads what the first wrote, and is replayed from a graph. */
static void overlap(int early) {
    size_t size;
    char *cubin = compile(overlapping, "sm_90", &size);
    OK(cuModuleLoadData(&gpu.module, cubin));
    free(cubin);
    CUfunction function;
    CUgraph graph;
    CUgraphExec executable;
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {1, 1, 1, 4, 1, 1, 0, gpu.stream, &attribute, 1};
    OK(cuModuleGetFunction(&function, gpu.module, "add_one"));
    OK(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    launch(overlapping, "add_one", 1, 4, x, y, ON_TIME);
    OK(cuLaunchKernelEx(&config, function, (void *[]){&y, &x, &early}, NULL));
    OK(cuStreamEndCapture(gpu.stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, gpu.stream));
    assert_device_floats(x, &(float){numbers[0] + 2}, 1);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void overlap_reads_early(bool bug) {
    overlap(bug ? READS_EARLY : ON_TIME);
}
static void overlap_writes_early(bool bug) {
    overlap(bug ? WRITES_EARLY : ON_TIME);
}
static void overlap_never_waits(bool bug) {
    overlap(bug ? NEVER_WAITS : ON_TIME);
}

static void block_past_bounds(bool bug) {
    launch(kernels, "bounded", 1, 4 + bug, x, y, 0);
}

/* ---- Libraries ---- */

static void square(const float *a, int leading, float beta, float *c) {
    OK(cublasSgemm(gpu.cublas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, a, leading, x, 2, &beta, c,
                   2));
    assert_device_floats(c, (float[]){7, 10, 15, 22}, 4);
}

/* The factors are zeros, and deep enough for the product to be split if it has a workspace. */
static void multiply_by_lt(lt_call call) {
    enum { DEPTH = 1024 };
    static const float zeros[DEPTH];
    cublasLtHandle_t handle;
    OK(cublasLtCreate(&handle));
    call.type = CUDA_R_32F;
    call.epilogue = CUBLASLT_EPILOGUE_BIAS;
    call.m = call.n = 1;
    call.k = DEPTH;
    call.a = call.b = TO_DEVICE(zeros);
    call.d = y;
    OK(lt_multiply(handle, gpu.stream, &call));
    assert_device_floats(y, numbers, 1);
    OK(cublasLtDestroy(handle));
}

static void bias_less_aligned_than_promised(bool bug) {
    multiply_by_lt((lt_call){.bias = x + bug, .alignment = 16});
}
static void host_bias_to_cublas_lt(bool bug) {
    multiply_by_lt((lt_call){.bias = bug ? numbers : x});
}
static void less_workspace_than_offered(bool bug) {
    multiply_by_lt((lt_call){
        .bias = x, .workspace = device_copy(NULL, 256), .offered = 256, .given = bug ? 4 : 256});
}

static void fuse_with(const float *residual, float *result) {
    OK(fused_convolve(&(fused_call){.mode = CUDNN_ACTIVATION_RELU,
                                    .outputs = 1,
                                    .x = x,
                                    .w = x,
                                    .z = residual,
                                    .bias = x,
                                    .y = result}));
    assert_device_floats(result, (float[]){3}, 1);
}

static void unwritten_residual(bool bug) {
    fuse_with(bug ? y : x, y);
}
static void misaligned_residual(bool bug) {
    fuse_with(x + bug, y);
}

static void host_pointer_to_cublas(bool bug) {
    square(bug ? numbers : x, 2, 0, y);
}
static void short_leading_dimension(bool bug) {
    square(x, 2 - bug, 0, y);
}
static void long_leading_dimension(bool bug) {
    square(x, 2 + bug, 0, y);
}
static void beta_on_unwritten(bool bug) {
    square(x, 2, bug, y);
}
static void product_in_place(bool bug) {
    square(x, 2, 0, bug ? x : y);
}

static void product_in_its_workspace(bool bug) {
    OK(cublasSetWorkspace(gpu.cublas, bug ? y : device_copy(NULL, 16), 16));
    square(x, 2, 0, y);
}
static void misaligned_workspace(bool bug) {
    OK(cublasSetWorkspace(gpu.cublas, (char *)device_copy(NULL, 1024) + (bug ? 128 : 256), 256));
}

/* A 2 x 2 image by a 1 x 1 filter that holds 2. */
static void convolve(const float *image, int channels, int output_rows) {
    cudnnTensorDescriptor_t from = image_descriptor(CUDNN_DATA_FLOAT, 1, 2, 2, 1);
    cudnnTensorDescriptor_t to = image_descriptor(CUDNN_DATA_FLOAT, 1, output_rows, 2, 1);
    cudnnFilterDescriptor_t filter =
        filter_descriptor(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 1, 1, 1, channels);
    OK(cudnnConvolutionForward(gpu.cudnn, &one, from, image, filter, TO_DEVICE(doubled),
                               convolution_descriptor(0, 1, 1),
                               CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0, &zero, to, y));
    assert_device_floats(y, doubled, 4);
}

/* The gradient of such an image, with as much workspace as it needs, less `shortfall`. */
static void image_gradient(cudnnTensorFormat_t format, cudnnConvolutionBwdDataAlgo_t algorithm,
                           size_t shortfall) {
    cudnnTensorDescriptor_t image = image_descriptor(CUDNN_DATA_FLOAT, 1, 2, 2, 1);
    cudnnFilterDescriptor_t filter = filter_descriptor(CUDNN_DATA_FLOAT, format, 1, 1, 1, 1);
    cudnnConvolutionDescriptor_t how = convolution_descriptor(0, 1, 1);
    size_t bytes;
    OK(cudnnGetConvolutionBackwardDataWorkspaceSize(gpu.cudnn, filter, image, how, image, algorithm,
                                                    &bytes));
    OK(cudnnConvolutionBackwardData(gpu.cudnn, &one, filter, TO_DEVICE(doubled), image, x, how,
                                    algorithm, device_copy(NULL, bytes + 1), bytes - shortfall,
                                    &zero, image, y));
    assert_device_floats(y, doubled, 4);
}

static void host_pointer_to_cudnn(bool bug) {
    convolve(bug ? numbers : x, 1, 2);
}
static void filter_of_wrong_depth(bool bug) {
    convolve(x, 1 + bug, 2);
}
static void output_of_wrong_size(bool bug) {
    convolve(x, 1, 2 - bug);
}
static void small_workspace(bool bug) {
    image_gradient(CUDNN_TENSOR_NHWC, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, bug);
}
static void fft_algorithm(bool bug) {
    image_gradient(CUDNN_TENSOR_NCHW,
                   bug ? CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT : CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                   0);
}
static void empty_tensor(bool bug) {
    image_descriptor(CUDNN_DATA_FLOAT, !bug, 2, 2, 1);
}

static void host_pointer_to_curand(bool bug) {
    static float host[4];
    OK(curandGenerateUniform(gpu.curand, bug ? host : y, 4));
}

static void odd_normals(bool bug) {
    OLDER("/12/libcurand.so.10", curandGenerateNormal);
    OK(older_curandGenerateNormal(gpu.curand, y, 4 - bug, 0, 1));
}

/* ---- Lifetimes ---- */

static void leaked_memory(bool bug) {
    CUdeviceptr spare;
    OK(cuMemAlloc(&spare, 4));
    if (!bug)
        OK(cuMemFree(spare));
}

static void leaked_descriptor(bool bug) {
    cudnnTensorDescriptor_t descriptor;
    OK(cudnnCreateTensorDescriptor(&descriptor));
    if (!bug)
        OK(cudnnDestroyTensorDescriptor(descriptor));
}

static void leaked_context(bool bug) {
    CUcontext again;
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    if (!bug)
        OK(cuDevicePrimaryCtxRelease(0));
}

static void destroyed_twice(bool bug) {
    CUstream stream;
    OK(cuStreamCreate(&stream, 0));
    for (int i = 0; i <= bug; i++)
        OK(cuStreamDestroy(stream));
}

/* ---- Running them ---- */

typedef struct plant {
    const char *name;
    void (*program)(bool bug);
    const char *finding;
    const char *capability; /* NULL for the default */
} plant;

#define PLANT(program, finding) \
    { #program, program, "FINDING: " finding, NULL }
#define PLANT_ON_HOPPER(program, finding) \
    { #program, program, "FINDING: " finding, "90" }
static const plant plants[] = {
    PLANT(host_dereference, "host dereference"),
    PLANT(device_pointer_as_host_side, "host dereference"),
    PLANT(host_pointer_to_kernel, "host pointer: cuLaunchKernel: kernel twice"),
    PLANT(host_pointer_to_cublas, "host pointer: cublasSgemm_v2: A"),
    PLANT(host_bias_to_cublas_lt, "host pointer: cublasLtMatmul: the bias"),
    PLANT(bias_less_aligned_than_promised, "misaligned: cublasLtMatmul: the bias"),
    PLANT(less_workspace_than_offered, "invalid argument: cublasLtMatmul: the workspace"),
    PLANT(unwritten_residual, "unwritten memory: cudnnConvolutionBiasActivationForward"),
    PLANT(misaligned_residual, "misaligned: cudnnConvolutionBiasActivationForward: the residual"),
    PLANT(host_pointer_to_cudnn, "host pointer: cudnnConvolutionForward: the image"),
    PLANT(host_pointer_to_curand, "host pointer: curandGenerateUniform"),
    PLANT(kernel_overrun, "overrun: cuLaunchKernel: kernel twice, block (0, 0, 0), thread (3,"),
    PLANT(kernel_underrun, "overrun"),
    PLANT(copy_overrun, "overrun"),
    PLANT(past_tile, "overrun"),
    PLANT(long_leading_dimension, "overrun"),
    PLANT(kernel_reads_unwritten, "unwritten memory: cuLaunchKernel"),
    PLANT(download_of_unwritten, "unwritten memory: cuMemcpyDtoHAsync_v2: the copy reads byte 12"),
    PLANT(half_tile, "unwritten memory"),
    PLANT(beta_on_unwritten, "unwritten memory"),
    PLANT(streams_not_joined, "unwritten memory"),
    PLANT(read_before_wait, "read before a wait"),
    PLANT(staging_reused_before_wait, "write before a wait"),
    PLANT(free_before_wait, "use after free"),
    PLANT(kernel_output_read_before_wait, "read before a wait: cuLaunchKernel"),
    PLANT(kernel_input_changed_before_wait, "write before a wait: cuLaunchKernel"),
    PLANT(kernel_memory_freed_before_wait, "use after free: cuMemFreeHost: cuLaunchKernel"),
    PLANT(kernel_overruns_pinned, "overrun: cuLaunchKernel"),
    PLANT(replay_on_freed_memory, "use after free: cuLaunchKernel: kernel twice"),
    PLANT(replay_on_freed_pinned, "use after free: cuGraphLaunch: the host side"),
    PLANT(replay_on_freed_workspace, "use after free: cublasSgemm_v2: the workspace"),
    PLANT(replay_of_unloaded_module, "use after free: cuGraphLaunch: the module"),
    PLANT(replay_of_destroyed_generator, "use after free: cuGraphLaunch: the cuRAND generator"),
    PLANT(module_unloaded_during_replay, "use after free: cuModuleUnload"),
    PLANT(capture_taken_for_a_run, "unwritten memory"),
    PLANT(replay_input_changed_before_wait, "write before a wait"),
    PLANT(replay_download_read_before_wait, "read before a wait"),
    PLANT(replay_after_destroy, "bad handle: cuGraphLaunch"),
    PLANT(leaked_graph, "leak: cuDevicePrimaryCtxRelease_v2: a graph from cuStreamEndCapture"),
    PLANT(leaked_executable, "leak: cuDevicePrimaryCtxRelease_v2: a graph executable"),
    PLANT(capture_left_open, "leak: at exit: a stream capture"),
    PLANT(capturing_stream_destroyed, "leak: cuStreamDestroy_v2"),
    PLANT(product_in_its_workspace, "overlap: cublasSgemm_v2: the workspace"),
    PLANT(misaligned_workspace, "misaligned: cublasSetWorkspace_v2"),
    PLANT(fft_algorithm, "not modelled: cudnnConvolutionBackwardData"),
    PLANT(thread_without_context, "no current context"),
    PLANT(stream_of_other_gpu, "wrong context"),
    PLANT(memory_of_other_gpu, "memory of another GPU"),
    PLANT(short_leading_dimension, "bad leading dimension"),
    PLANT(product_in_place, "overlap"),
    PLANT(filter_of_wrong_depth, "bad descriptor"),
    PLANT(output_of_wrong_size, "bad descriptor"),
    PLANT(empty_tensor, "bad descriptor"),
    PLANT(small_workspace, "invalid argument: cudnnConvolutionBackwardData: the workspace"),
    PLANT(odd_normals, "invalid argument: curandGenerateNormal"),
    PLANT(block_past_bounds, "invalid argument: cuLaunchKernel"),
    PLANT(reverse, "missing barrier"),
    PLANT(reuse_tile, "missing barrier"),
    PLANT(leave_early, "divergent barrier"),
    PLANT(two_barriers, "divergent barrier"),
    PLANT(lone_shuffle, "divergent barrier"),
    PLANT(race_between_blocks, "data race"),
    PLANT(wide_load, "misaligned"),
    PLANT(vector_load, "misaligned"),
    PLANT(past_dynamic_tile, "overrun"),
    PLANT(early_copy, "unwritten memory"),
    PLANT(load_matrix, "divergent barrier"),
    PLANT(overflow, "undefined behaviour"),
    PLANT_ON_HOPPER(overlap_reads_early, "missing wait"),
    PLANT_ON_HOPPER(overlap_writes_early, "missing wait"),
    PLANT_ON_HOPPER(overlap_never_waits, "missing wait"),
    PLANT(leaked_memory, "leak: cuDevicePrimaryCtxRelease_v2: a device allocation from cuMemAlloc"),
    PLANT(leaked_descriptor, "leak: at exit: a tensor descriptor"),
    PLANT(leaked_context, "leak: at exit: the context"),
    PLANT(destroyed_twice, "bad handle"),
};

static const char *own_path;

static int run_program(const plant *chosen, bool bug) {
    use_doubles("13");
    doubles_set("GPUS", "2");
    doubles_set("CAPABILITY", chosen->capability);
    program_start();
    x = TO_DEVICE(numbers);
    y = device_copy(NULL, sizeof numbers);
    chosen->program(bug);
    program_finish();
    return 0;
}

/* A finding ends the process, so each program has one of its own. Returns its exit status. */
static int run_apart(const plant *chosen, const char *variant, char *output, size_t size) {
    FILE *captured = tmpfile();
    require(captured);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(captured), STDERR_FILENO);
        /* The address sanitizer would otherwise report one of the bugs before the doubles do. */
        setenv("ASAN_OPTIONS", "allow_user_poisoning=0", 1);
        execl(own_path, own_path, chosen->name, variant, (char *)NULL);
        _exit(127);
    }
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child);
    rewind(captured);
    output[fread(output, 1, size - 1, captured)] = 0;
    fclose(captured);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void test_plant(void **state) {
    const plant *chosen = *state;
    char output[4096];
    int status = run_apart(chosen, "sound", output, sizeof output);
    if (status != 0)
        fail_test("without its bug, the program exits with %d: %s", status, output);
    status = run_apart(chosen, "bug", output, sizeof output);
    assert_contains(output, chosen->finding);
    assert_int_equal(status, DOUBLES_FINDING_STATUS);
}

/* With a plant's name and "bug" or "sound", it is that program. */
int main(int argc, char **argv) {
    own_path = argv[0];
    struct CMUnitTest tests[COUNT(plants)];
    for (size_t i = 0; i < COUNT(plants); i++) {
        if (argc == 3 && strcmp(argv[1], plants[i].name) == 0)
            return run_program(&plants[i], strcmp(argv[2], "bug") == 0);
        tests[i] = (struct CMUnitTest){plants[i].name, test_plant, NULL, NULL, (void *)&plants[i]};
    }
    return argc == 1 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
