/* The doubles' settings and counts, their images, and the releases that they pose as. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/doubles/proof/program.h"

static const char copy_source[] =
    "extern \"C\" __global__ void copy(const float *x, float *y, int) { *y = *x; }\n"
    "__global__ void mangled() {}";
static const float one = 1, zero = 0;

/* ---- Failures, wrong answers and counts ---- */

/* Which of five calls fail, as a text of x and -. */
static const char *failures_under(const char *rule) {
    static char pattern[6];
    doubles_set("FAIL", rule);
    for (int i = 0; i < 5; i++) {
        int count;
        bool failed = i % 2 ? cuStreamSynchronize(gpu.stream) : cuDeviceGetCount(&count);
        pattern[i] = failed ? 'x' : '-';
    }
    return pattern;
}

static void test_failure_rules(void **state) {
    assert_string_equal(failures_under(NULL), "-----");
    assert_string_equal(failures_under("4"), "---x-");
    assert_string_equal(doubles_failed_call(), "cuStreamSynchronize");
    assert_string_equal(failures_under("3+"), "--xxx");
    assert_string_equal(failures_under("cuDevice"), "x-x-x");
    assert_string_equal(failures_under("cuDevice:2"), "--x--");
    assert_string_equal(failures_under("cuDevice:2+"), "--x-x");
    assert_int_equal(doubles_count().failures, 10);
    doubles_set("FAIL", "cuInit=803");
    assert_int_equal(cuInit(0), CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
}

static void test_a_device_fault_lasts_until_the_context_is_released(void **state) {
    doubles_set("GPUS", "2");
    for (int faulty = 1; faulty >= 0; faulty--) {
        CUcontext context;
        OK(cuDevicePrimaryCtxRetain(&context, 1));
        OK(cuCtxPushCurrent(context));
        doubles_set("FAIL", faulty ? "cuCtxSynchronize:1=700" : NULL);
        for (int i = 0; i < 2; i++)
            assert_int_equal(cuCtxSynchronize(), faulty ? 700 : 0);
        OK(cuCtxPopCurrent(NULL));
        OK(cuCtxSynchronize());
        OK(cuDevicePrimaryCtxRelease(1));
    }
}

static void test_each_library_can_give_wrong_answers(void **state) {
    static const char *const names[] = {"", "nvrtc", "cublas", "cudnn", "curand", "cuda"};
    float *x = device_copy(&one, sizeof one), *y = device_copy(NULL, 5 * sizeof *y);
    cudnnTensorDescriptor_t cell = image_descriptor(CUDNN_DATA_FLOAT, 1, 1, 1, 1);
    float right[5], got[5];
    for (size_t wrong = 0; wrong < COUNT(names); wrong++) {
        doubles_set("WRONG", names[wrong]);
        launch(copy_source, "copy", 1, 1, x, y, 0);
        OK(cublasSgemm(gpu.cublas, 0, 0, 1, 1, 1, &one, x, 1, x, 1, &zero, y + 1, 1));
        OK(cudnnTransformTensor(gpu.cudnn, &one, cell, x, &zero, cell, y + 2));
        OK(curandSetGeneratorOffset(gpu.curand, 0));
        OK(curandGenerateUniform(gpu.curand, y + 3, 1));
        OK(cuMemcpyDtoDAsync(address_of(y + 4), address_of(x), sizeof *x, gpu.stream));
        fetch(wrong ? got : right, y, sizeof got);
        for (size_t i = 0; wrong && i < COUNT(got); i++)
            assert_int_equal(got[i] != right[i], i + 1 == wrong);
    }
}

static void test_counts(void **state) {
    doubles_reset_counts();
    float *x = device_copy(&one, sizeof one), *y = device_copy(NULL, 10);
    launch(copy_source, "copy", 1, 1, x, y, 0);
    launch(copy_source, "copy", 1, 1, y, x, 0);
    assert_device_floats(y, &one, 1);
    doubles_counts counts = doubles_count();
    require(counts.uploads == 1 && counts.downloads == 1 && counts.waits == 1);
    require(counts.compilations == 1 && counts.launches == 2 && counts.library_work == 0);
    assert_int_equal(counts.allocations, 6); /* with a program, a module and two functions */
    assert_int_equal(counts.live_bytes, 14);
}

/* ---- The machine ---- */

static void test_gpus_differ_as_told(void **state) {
    doubles_set("GPUS", "3");
    doubles_set("CAPABILITY", "86,61");
    doubles_set("MEMORY", "8589934592,1000");
    setenv("CUDA_VISIBLE_DEVICES", "0,2,-1,1", 1);
    int count, major;
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 1));
    require(count == 2 && major == 6);

    CUcontext context;
    CUdeviceptr most, more;
    cublasHandle_t too_new;
    OK(cuDevicePrimaryCtxRetain(&context, 1));
    OK(cuCtxPushCurrent(context));
    OK(cuMemAlloc(&most, 900));
    assert_int_equal(cuMemAlloc(&more, 101), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(cublasCreate(&too_new), CUBLAS_STATUS_NOT_INITIALIZED);
    OK(cuMemFree(most));
    OK(cuCtxPopCurrent(NULL));
    OK(cuDevicePrimaryCtxRelease(1));
}

/* Where pages cannot be protected, a result that is read too soon is at least wrong. */
static __attribute__((no_sanitize("address"))) float peek(const volatile float *at) {
    return *at;
}

static void test_work_waits_for_a_wait(void **state) {
    float *result;
    OK(cuMemHostAlloc((void **)&result, 2 * sizeof *result, 0));
    OK(cuMemcpyDtoHAsync(result, address_of(device_copy(&one, 4)), 4, gpu.stream));
    require(isnan(peek(result)));
    assert_int_equal(cuStreamQuery(gpu.stream), CUDA_ERROR_NOT_READY);
    OK(cuStreamSynchronize(gpu.stream));
    require(*result == 1);
    OK(cuMemFreeHost(result));
}

static void test_only_blocking_streams_follow_the_default_one(void **state) {
    CUdeviceptr cell = address_of(device_copy(&zero, 4));
    CUstream blocking;
    OK(cuStreamSynchronize(gpu.stream));
    OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    OK(cuMemcpyHtoD(cell, &one, 4));
    float seen[2];
    for (int i = 0; i < 2; i++) {
        OK(cuMemcpyDtoHAsync(&seen[i], cell, 4, i ? blocking : gpu.stream));
        OK(cuStreamSynchronize(i ? blocking : gpu.stream));
    }
    require(seen[0] == 0 && seen[1] == 1);
    OK(cuStreamDestroy(blocking));
}

static void *round_trips(void *mistakes) {
    CUstream stream;
    CUdeviceptr cell;
    int failed = cuCtxSetCurrent(gpu.context) || cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    for (int i = 0, back; i < 100 && !failed; i++)
        failed = cuMemAlloc(&cell, sizeof i) || cuMemcpyHtoDAsync(cell, &i, sizeof i, stream) ||
                 cuMemcpyDtoHAsync(&back, cell, sizeof i, stream) || cuStreamSynchronize(stream) ||
                 cuMemFree(cell) || back != i;
    *(int *)mistakes = failed || cuStreamDestroy(stream);
    return NULL;
}

static void test_many_threads(void **state) {
    pthread_t threads[4];
    int mistakes[4];
    for (int i = 0; i < 4; i++)
        OK(pthread_create(&threads[i], NULL, round_trips, &mistakes[i]));
    for (int i = 0; i < 4; i++)
        OK(pthread_join(threads[i], NULL) || mistakes[i]);
    assert_int_equal(doubles_count().downloads, 400);
}

/* ---- NVRTC ---- */

static CUresult load(const char *architecture, bool damaged) {
    size_t size;
    char *image = compile(copy_source, architecture, &size);
    if (damaged)
        image[size / 2] ^= 1;
    CUmodule module;
    CUresult status = cuModuleLoadData(&module, image);
    free(image);
    if (status)
        return status;
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, "copy"));
    assert_int_equal(cuModuleGetFunction(&function, module, "mangled"), CUDA_ERROR_NOT_FOUND);
    return cuModuleUnload(module);
}

static void test_images_suit_some_gpus(void **state) {
    OK(load("sm_80", false));
    OK(load("compute_75", false));
    assert_int_equal(load("sm_75", false), CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_int_equal(load("sm_89", false), CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_int_equal(load("compute_90", false), CUDA_ERROR_INVALID_PTX);
    assert_int_equal(load("sm_86", true), CUDA_ERROR_INVALID_IMAGE);
    doubles_set("DRIVER", "12040");
    assert_int_equal(load("compute_75", false), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

static void assert_refused(const char *source, const char *option, nvrtcResult status,
                           const char *message) {
    nvrtcProgram handle;
    char log[4096];
    size_t size;
    OK(nvrtcCreateProgram(&handle, source, "mine.cu", 0, NULL, NULL));
    assert_int_equal(nvrtcCompileProgram(handle, 1, &option), status);
    OK(nvrtcGetProgramLogSize(handle, &size));
    require(size <= sizeof log);
    OK(nvrtcGetProgramLog(handle, log));
    OK(nvrtcDestroyProgram(&handle));
    assert_contains(log, message);
}

static void test_compile_errors(void **state) {
    assert_refused("\nint64_t x;", "-arch=sm_86", NVRTC_ERROR_COMPILATION, "mine.cu:2");
    assert_refused("#include <stdint.h>", "-arch=sm_86", NVRTC_ERROR_COMPILATION, "stdint.h");
    assert_refused("", "-arch=sm_70", NVRTC_ERROR_INVALID_OPTION, "--gpu-architecture");
}

/* ---- Older releases ---- */

static void test_cudnn_aborts_without_its_sub_libraries(void **state) {
    char folder[] = DOUBLES_DIR "/alone-XXXXXX", path[sizeof folder + 16];
    require(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/libcudnn.so.8", folder);
    OK(symlink(DOUBLES_DIR "/11.2/libcudnn.so.8", path));
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        size_t (*version)(void) = dlsym(dlopen(path, RTLD_NOW), "cudnnGetVersion");
        _exit(version && version());
    }
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child);
    unlink(path);
    rmdir(folder);
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void test_release_11(void **state) {
    OLDER("/11.2/libcuda.so.1", cuDriverGetVersion);
    OLDER("/11.2/libcudnn.so.8", cudnnGetVersion);
    OLDER("/11.2/libcudnn.so.8", cudnnGetErrorString);
    OLDER("/11.2/libcudnn.so.8", cudnnSetTensor4dDescriptor);
    OLDER("/11.2/libnvrtc.so.11.2", nvrtcCompileProgram);
    int driver;
    OK(older_cuDriverGetVersion(&driver));
    require(driver == 11020 && older_cudnnGetVersion() == 8101 && cudnnGetVersion() == 91900);
    cudnnStatus_t too_large = older_cudnnSetTensor4dDescriptor(
        image_descriptor(CUDNN_DATA_FLOAT, 1, 1, 1, 1), CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT,
        1 << 16, 1 << 16, 1, 1);
    assert_int_equal(too_large, 9);
    assert_string_equal(older_cudnnGetErrorString(too_large), "CUDNN_STATUS_NOT_SUPPORTED");

    /* Its builtins lie beside it, which is not enough. */
    nvrtcProgram handle;
    OK(nvrtcCreateProgram(&handle, copy_source, NULL, 0, NULL, NULL));
    assert_int_equal(older_nvrtcCompileProgram(handle, 0, NULL),
                     NVRTC_ERROR_BUILTIN_OPERATION_FAILURE);
    OK(nvrtcDestroyProgram(&handle));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        program_test(test_failure_rules),
        program_test(test_a_device_fault_lasts_until_the_context_is_released),
        program_test(test_each_library_can_give_wrong_answers),
        program_test(test_counts),
        program_test(test_gpus_differ_as_told),
        program_test(test_work_waits_for_a_wait),
        program_test(test_only_blocking_streams_follow_the_default_one),
        program_test(test_many_threads),
        program_test(test_images_suit_some_gpus),
        program_test(test_compile_errors),
        program_test(test_cudnn_aborts_without_its_sub_libraries),
        program_test(test_release_11),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
