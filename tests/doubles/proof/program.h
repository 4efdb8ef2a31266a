/* The plumbing of a small CUDA program, for the tests of the doubles themselves. */
#ifndef RN_TESTS_DOUBLES_PROOF_PROGRAM_H
#define RN_TESTS_DOUBLES_PROOF_PROGRAM_H

#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <curand.h>
#include <nvrtc.h>

#include "tests/doubles/use.h"
#include "tests/support/check.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
/* Source text for NVRTC. */
#define CUDA(...) #__VA_ARGS__
/* For a call into any of the five libraries. */
#define OK(call) check_status(__FILE__, __LINE__, #call, (int)(call))
void check_status(const char *file, int line, const char *call, int status);

/* The context of GPU 0, which is current, and the handles that are made in it. */
typedef struct program {
    CUcontext context;
    CUstream stream; /* non-blocking */
    CUmodule module;
    cublasHandle_t cublas;
    cudnnHandle_t cudnn;
    curandGenerator_t curand;
} program;

extern program gpu;

void program_start(void);
/* Waits, and frees all that these functions made. */
void program_finish(void);
/* A cmocka test that runs between those two, on the newest release with default settings. */
#define program_test(test) cmocka_unit_test_setup_teardown(test, program_set_up, program_tear_down)
int program_set_up(void **state);
int program_tear_down(void **state);

/* Allocates device memory and uploads to it. It is left unwritten if `host` is NULL. */
void *device_copy(const void *host, size_t bytes);
#define TO_DEVICE(array) device_copy(array, sizeof(array))
/* Allocates zeroed pinned memory. */
float *pinned_floats(size_t count);
static inline CUdeviceptr address_of(const void *device) {
    return (uintptr_t)device;
}
static inline void *pointer_to(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the API's own form */
}
/* Downloads and waits. */
void fetch(void *host, const void *device, size_t bytes);
void assert_device_floats(const void *device, const float *wanted, size_t count);

/* The cubin for "sm_NN" or the PTX for "compute_NN", to be freed. */
char *compile(const char *source, const char *architecture, size_t *out_size);
/* Compiles and loads the source. The caller unloads the module, unless it becomes the program's. */
CUmodule load_module(const char *source);
/* Compiles the source unless there is a module, and launches `name` with two pointers and n. */
void launch(const char *source, const char *name, unsigned blocks, unsigned threads, void *first,
            void *second, int n);

/* A function of one of the doubles' files, such as "/12/libcuda.so.1", or NULL if it has none. */
void *symbol_of(const char *file, const char *name);
/* Declares `older_FUNCTION` as that function of such a file. */
#define OLDER(file, function)                                            \
    __typeof__(function) *older_##function = symbol_of(file, #function); \
    require(older_##function)

/* Images are NHWC. */
cudnnTensorDescriptor_t image_descriptor(cudnnDataType_t type, int n, int h, int w, int c);
cudnnFilterDescriptor_t filter_descriptor(cudnnDataType_t type, cudnnTensorFormat_t format, int k,
                                          int h, int w, int c);
/* A cross-correlation that sums in f32, and leaves TF32 on. */
cudnnConvolutionDescriptor_t convolution_descriptor(int pad, int stride, int dilation);
cudnnPoolingDescriptor_t pooling_descriptor(cudnnPoolingMode_t mode, int size, int pad, int stride);

#endif
