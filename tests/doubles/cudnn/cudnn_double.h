/* What the files of cuDNN's double share. It has the legacy API, for two spatial dimensions. */
#ifndef RN_TESTS_DOUBLES_CUDNN_CUDNN_DOUBLE_H
#define RN_TESTS_DOUBLES_CUDNN_CUDNN_DOUBLE_H

#include <cudnn.h>

#include "tests/doubles/machine/array.h"
#include "tests/doubles/machine/capture.h"

/* The sub-libraries that the front library passes its calls on to. */
typedef enum dnn_part {
    DNN_GRAPH,
    DNN_OPS,
    DNN_OPS_TRAIN,
    DNN_CNN,
    DNN_CNN_TRAIN,
    DNN_ENGINES
} dnn_part;

#define DNN_CALL(part, failure)                   \
    DBL_CALL(dnn_status(failure));                \
    const cudnnStatus_t absence = dnn_need(part); \
    if (absence)                                  \
    return absence

/* Converts a status of cuDNN 9 to its number in this double's release. */
cudnnStatus_t dnn_status(cudnnStatus_t status);
/* Does what the real library does when the part is missing, which may be to abort. */
cudnnStatus_t dnn_need(dnn_part part);
/* Checks that the handle can take work. */
cudnnStatus_t dnn_ready(cudnnHandle_t handle);
/* Submits a computation to the handle's stream, as that many kernels. */
cudnnStatus_t dnn_submit(cudnnHandle_t handle, int kernels, void (*run)(void *),
                         const void *arguments, size_t size);

#define DNN_REQUIRE(condition, ...) \
    ((condition) ? (void)0 : dbl_finding("bad descriptor", __VA_ARGS__))

/* Arrays are kept with their axes in this order, whatever their layout. For a filter, N is K. */
enum { N, H, W, C };

typedef struct dnn_window {
    int size[2], pad[2], stride[2], dilation[2]; /* rows, then columns */
} dnn_window;

typedef struct dnn_filter {
    dbl_array array;
    cudnnTensorFormat_t format;
} dnn_filter;

typedef struct dnn_convolution {
    dnn_window window; /* its size is not set, since the filter gives that */
    int groups;
    bool flips_filter;
    dbl_type compute;
    cudnnMathType_t math;
} dnn_convolution;

typedef struct dnn_pooling {
    dnn_window window;
    cudnnPoolingMode_t mode;
    bool propagates_nan;
} dnn_pooling;

typedef struct dnn_activation {
    cudnnActivationMode_t mode;
    bool propagates_nan;
} dnn_activation;

/* Each returns the contents of a descriptor, which must be alive and have been set. */
dbl_array dnn_tensor_of(cudnnTensorDescriptor_t descriptor, const char *name, const void *data);
dnn_filter dnn_filter_of(cudnnFilterDescriptor_t descriptor, const char *name, const void *data);
dnn_convolution dnn_convolution_of(cudnnConvolutionDescriptor_t descriptor);
dnn_activation dnn_activation_of(cudnnActivationDescriptor_t descriptor);
dnn_pooling dnn_pooling_of(cudnnPoolingDescriptor_t descriptor);

/* How many windows fit along axis 0 or 1 of the image. If none does, that is a finding. */
int dnn_output_size(const dnn_window *window, const dbl_array *image, int axis);
/* The index among the image's pixels of that tap of the window of output pixel `pixel`, or -1 if it
 * is padding. Pixels count through N, H and W; taps, through the window's rows and columns. */
int64_t dnn_source_pixel(const dnn_window *window, const dbl_array *image, const dbl_array *output,
                         int64_t pixel, int tap);
bool dnn_is_packed(const dbl_array *array, cudnnTensorFormat_t format);
void dnn_require_alike(const dbl_array *a, const dbl_array *b);
/* Reads alpha or beta from host memory, in the type that goes with such tensors. */
double dnn_scalar(dbl_type type, const void *host);
bool dnn_has_type(dbl_type type);

#endif
