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

/* GPU 0, current, and what is made for it. */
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

/* Device memory, left unwritten if `host` is NULL. */
void *device_copy(const void *host, size_t bytes);
#define TO_DEVICE(array) device_copy(array, sizeof(array))
static inline CUdeviceptr address_of(const void *device) {
    return (uintptr_t)device;
}
/* Downloads and waits. */
void fetch(void *host, const void *device, size_t bytes);
void assert_device_floats(const void *device, const float *wanted, size_t count);

/* The cubin for "sm_NN" or the PTX for "compute_NN", to be freed. */
char *compile(const char *source, const char *architecture, size_t *out_size);
/* Compiles the source unless there is a module, and launches `name` with two pointers and n. */
void launch(const char *source, const char *name, unsigned blocks, unsigned threads, void *first,
            void *second, int n);

/* Images are NHWC. */
cudnnTensorDescriptor_t image_descriptor(cudnnDataType_t type, int n, int h, int w, int c);
cudnnFilterDescriptor_t filter_descriptor(cudnnDataType_t type, cudnnTensorFormat_t format, int k,
                                          int h, int w, int c);
/* A cross-correlation that sums in f32, and leaves TF32 on. */
cudnnConvolutionDescriptor_t convolution_descriptor(int pad, int stride, int dilation);
cudnnPoolingDescriptor_t pooling_descriptor(cudnnPoolingMode_t mode, int size, int pad, int stride);

#endif
