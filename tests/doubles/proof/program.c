/* The plumbing of a small CUDA program. */
#include "tests/doubles/proof/program.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

program gpu;

static struct belonging {
    enum { MEMORY, PINNED, IMAGE, FILTER, CONVOLUTION, POOLING } kind;
    void *handle;
} belongings[64];
static size_t belonging_count;

static void *keep(struct belonging belonging) {
    require(belonging_count < COUNT(belongings));
    belongings[belonging_count++] = belonging;
    return belonging.handle;
}

void check_status(const char *file, int line, const char *call, int status) {
    if (status)
        fail_at(file, line, "%s gave %d", call, status);
}

void program_start(void) {
    require(dlopen(DOUBLES_DIR "/13/libnvrtc-builtins.so.13.0", RTLD_NOW));
    gpu = (program){0};
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&gpu.context, 0));
    OK(cuCtxSetCurrent(gpu.context));
    OK(cuStreamCreate(&gpu.stream, CU_STREAM_NON_BLOCKING));
    OK(cublasCreate(&gpu.cublas));
    OK(cublasSetStream(gpu.cublas, gpu.stream));
    OK(cudnnCreate(&gpu.cudnn));
    OK(cudnnSetStream(gpu.cudnn, gpu.stream));
    OK(curandCreateGenerator(&gpu.curand, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    OK(curandSetStream(gpu.curand, gpu.stream));
}

void program_finish(void) {
    OK(cuStreamSynchronize(gpu.stream));
    for (; belonging_count > 0; belonging_count--) {
        void *handle = belongings[belonging_count - 1].handle;
        switch (belongings[belonging_count - 1].kind) {
        case MEMORY:
            OK(cuMemFree(address_of(handle)));
            break;
        case PINNED:
            OK(cuMemFreeHost(handle));
            break;
        case IMAGE:
            OK(cudnnDestroyTensorDescriptor(handle));
            break;
        case FILTER:
            OK(cudnnDestroyFilterDescriptor(handle));
            break;
        case CONVOLUTION:
            OK(cudnnDestroyConvolutionDescriptor(handle));
            break;
        case POOLING:
            OK(cudnnDestroyPoolingDescriptor(handle));
            break;
        }
    }
    if (gpu.module)
        OK(cuModuleUnload(gpu.module));
    OK(curandDestroyGenerator(gpu.curand));
    OK(cudnnDestroy(gpu.cudnn));
    OK(cublasDestroy(gpu.cublas));
    OK(cuStreamDestroy(gpu.stream));
    OK(cuCtxSetCurrent(NULL));
    OK(cuDevicePrimaryCtxRelease(0));
}

int program_set_up(void **state) {
    (void)state;
    use_doubles("13");
    program_start();
    return 0;
}

int program_tear_down(void **state) {
    (void)state;
    doubles_set("FAIL", NULL);
    program_finish();
    return 0;
}

void *device_copy(const void *host, size_t bytes) {
    CUdeviceptr address;
    OK(cuMemAlloc(&address, bytes));
    if (host)
        OK(cuMemcpyHtoDAsync(address, host, bytes, gpu.stream));
    return keep((struct belonging){MEMORY, pointer_to(address)});
}

float *pinned_floats(size_t count) {
    void *memory;
    OK(cuMemHostAlloc(&memory, count * sizeof(float), 0));
    return keep((struct belonging){PINNED, memset(memory, 0, count * sizeof(float))});
}

void fetch(void *host, const void *device, size_t bytes) {
    OK(cuMemcpyDtoHAsync(host, address_of(device), bytes, gpu.stream));
    OK(cuStreamSynchronize(gpu.stream));
}

void assert_device_floats(const void *device, const float *wanted, size_t count) {
    float got[256];
    require(count <= COUNT(got));
    fetch(got, device, count * sizeof *got);
    for (size_t i = 0; i < count; i++)
        if (got[i] != wanted[i])
            fail_test("element %zu is %a, not %a", i, got[i], wanted[i]);
}

char *compile(const char *source, const char *architecture, size_t *out_size) {
    char option[64];
    snprintf(option, sizeof option, "--gpu-architecture=%s", architecture);
    nvrtcProgram handle;
    OK(nvrtcCreateProgram(&handle, source, "test.cu", 0, NULL, NULL));
    bool as_ptx = architecture[0] == 'c';
    nvrtcResult status = nvrtcCompileProgram(handle, 1, (const char *[]){option});
    OK((status   ? nvrtcGetProgramLogSize
        : as_ptx ? nvrtcGetPTXSize
                 : nvrtcGetCUBINSize)(handle, out_size));
    char *bytes = malloc(*out_size);
    OK((status ? nvrtcGetProgramLog : as_ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(handle, bytes));
    OK(nvrtcDestroyProgram(&handle));
    if (status)
        fail_test("%s", bytes);
    return bytes;
}

CUmodule load_module(const char *source) {
    size_t size;
    CUmodule module;
    char *cubin = compile(source, "sm_86", &size);
    OK(cuModuleLoadData(&module, cubin));
    free(cubin);
    return module;
}

void launch(const char *source, const char *name, unsigned blocks, unsigned threads, void *first,
            void *second, int n) {
    if (!gpu.module)
        gpu.module = load_module(source);
    CUfunction function;
    OK(cuModuleGetFunction(&function, gpu.module, name));
    OK(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, gpu.stream,
                      (void *[]){&first, &second, &n}, NULL));
}

void *symbol_of(const char *file, const char *name) {
    char path[sizeof DOUBLES_DIR + 64];
    snprintf(path, sizeof path, "%s%s", DOUBLES_DIR, file);
    void *library = dlopen(path, RTLD_NOW);
    require(library);
    return dlsym(library, name);
}

cudnnTensorDescriptor_t image_descriptor(cudnnDataType_t type, int n, int h, int w, int c) {
    cudnnTensorDescriptor_t descriptor;
    OK(cudnnCreateTensorDescriptor(&descriptor));
    OK(cudnnSetTensor4dDescriptor(descriptor, CUDNN_TENSOR_NHWC, type, n, c, h, w));
    return keep((struct belonging){IMAGE, descriptor});
}

cudnnFilterDescriptor_t filter_descriptor(cudnnDataType_t type, cudnnTensorFormat_t format, int k,
                                          int h, int w, int c) {
    cudnnFilterDescriptor_t descriptor;
    OK(cudnnCreateFilterDescriptor(&descriptor));
    OK(cudnnSetFilter4dDescriptor(descriptor, type, format, k, c, h, w));
    return keep((struct belonging){FILTER, descriptor});
}

cudnnConvolutionDescriptor_t convolution_descriptor(int pad, int stride, int dilation) {
    cudnnConvolutionDescriptor_t descriptor;
    OK(cudnnCreateConvolutionDescriptor(&descriptor));
    OK(cudnnSetConvolution2dDescriptor(descriptor, pad, pad, stride, stride, dilation, dilation,
                                       CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    return keep((struct belonging){CONVOLUTION, descriptor});
}

cudnnPoolingDescriptor_t pooling_descriptor(cudnnPoolingMode_t mode, int size, int pad,
                                            int stride) {
    cudnnPoolingDescriptor_t descriptor;
    OK(cudnnCreatePoolingDescriptor(&descriptor));
    OK(cudnnSetPooling2dDescriptor(descriptor, mode, CUDNN_PROPAGATE_NAN, size, size, pad, pad,
                                   stride, stride));
    return keep((struct belonging){POOLING, descriptor});
}
