/* The double of cuDNN: descriptors, and the geometry of windows. */
#include <string.h>

#include "tests/doubles/cudnn/cudnn_double.h"

/* Defines a descriptor that holds a `value`, its Create and Destroy calls, and value_of_NAME. */
#define DESCRIPTOR(Name, kind, part, type, ...)                                          \
    struct cudnn##Name##Struct {                                                         \
        dbl_object object;                                                               \
        bool is_set;                                                                     \
        type value;                                                                      \
    };                                                                                   \
    cudnnStatus_t cudnnCreate##Name##Descriptor(cudnn##Name##Descriptor_t *descriptor) { \
        DNN_CALL(part, CUDNN_STATUS_ALLOC_FAILED);                                       \
        *descriptor = dbl_create(kind, sizeof **descriptor, NULL);                       \
        (*descriptor)->value = (type){__VA_ARGS__};                                      \
        return CUDNN_STATUS_SUCCESS;                                                     \
    }                                                                                    \
    cudnnStatus_t cudnnDestroy##Name##Descriptor(cudnn##Name##Descriptor_t descriptor) { \
        DBL_CALL(0);                                                                     \
        dbl_destroy(dbl_find(kind, descriptor));                                         \
        return CUDNN_STATUS_SUCCESS;                                                     \
    }                                                                                    \
    static type value_of_##Name(cudnn##Name##Descriptor_t descriptor) {                  \
        dbl_find(kind, descriptor);                                                      \
        DNN_REQUIRE(descriptor->is_set, "a " #Name " descriptor has never been set");    \
        return descriptor->value;                                                        \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): one macro, five headers' names
 */
DESCRIPTOR(Tensor, DBL_TENSOR, DNN_OPS, dbl_array, 0)
DESCRIPTOR(Filter, DBL_FILTER, DNN_OPS, dnn_filter, .format = 0)
DESCRIPTOR(Convolution, DBL_CONVOLUTION, DNN_CNN, dnn_convolution, .groups = 1)
DESCRIPTOR(Pooling, DBL_POOLING, DNN_OPS, dnn_pooling, .mode = 0)
DESCRIPTOR(Activation, DBL_ACTIVATION, DNN_OPS, dnn_activation, .mode = 0)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static dbl_type type_of(cudnnDataType_t type) {
    if (type == CUDNN_DATA_HALF)
        return DBL_F16;
    if (type == CUDNN_DATA_BFLOAT16)
        return DBL_BF16;
    DBL_MODELLED(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE, "data type %d", type);
    return type == CUDNN_DATA_FLOAT ? DBL_F32 : DBL_F64;
}

/* ---- Tensors and filters ---- */

static void pack(dbl_array *array, cudnnTensorFormat_t format) {
    static const int innermost_first[][4] = {
        [CUDNN_TENSOR_NCHW] = {W, H, C, N}, [CUDNN_TENSOR_NHWC] = {C, W, H, N}};
    DBL_MODELLED(format < DBL_COUNT(innermost_first), "tensor format %d", format);
    int64_t stride = 1;
    for (int i = 0; i < 4; i++) {
        int axis = innermost_first[format][i];
        array->strides[axis] = stride;
        if (stride <= INT32_MAX)
            stride *= array->dims[axis];
    }
}

bool dnn_is_packed(const dbl_array *array, cudnnTensorFormat_t format) {
    dbl_array packed = *array;
    pack(&packed, format);
    for (int axis = 0; axis < 4; axis++)
        if (array->dims[axis] > 1 && array->strides[axis] != packed.strides[axis])
            return false;
    return true;
}

/* No array may span 2^31 elements. */
static cudnnStatus_t check_array(const dbl_array *array, bool *is_set) {
    double span = 1;
    for (int axis = 0; axis < 4; axis++) {
        DNN_REQUIRE(array->dims[axis] > 0 && array->strides[axis] > 0,
                    "a size or a stride is not positive");
        span += (double)(array->dims[axis] - 1) * (double)array->strides[axis];
    }
    *is_set = span <= INT32_MAX;
    return dnn_status(*is_set ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED);
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnTensorFormat_t format, cudnnDataType_t dataType,
                                         int n, int c, int h, int w) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_find(DBL_TENSOR, tensorDesc);
    tensorDesc->value = (dbl_array){.type = type_of(dataType), .dims = {n, h, w, c}};
    pack(&tensorDesc->value, format);
    return check_array(&tensorDesc->value, &tensorDesc->is_set);
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensorDesc,
                                           cudnnDataType_t dataType, int n, int c, int h, int w,
                                           int nStride, int cStride, int hStride, int wStride) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_find(DBL_TENSOR, tensorDesc);
    tensorDesc->value = (dbl_array){.type = type_of(dataType),
                                    .dims = {n, h, w, c},
                                    .strides = {nStride, hStride, wStride, cStride}};
    return check_array(&tensorDesc->value, &tensorDesc->is_set);
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc,
                                         cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                         int k, int c, int h, int w) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_find(DBL_FILTER, filterDesc);
    filterDesc->value = (dnn_filter){{.type = type_of(dataType), .dims = {k, h, w, c}}, format};
    pack(&filterDesc->value.array, format);
    return check_array(&filterDesc->value.array, &filterDesc->is_set);
}

dbl_array dnn_tensor_of(cudnnTensorDescriptor_t descriptor, const char *name, const void *data) {
    dbl_array array = value_of_Tensor(descriptor);
    array.name = name;
    array.data = data;
    return array;
}

dnn_filter dnn_filter_of(cudnnFilterDescriptor_t descriptor, const char *name, const void *data) {
    dnn_filter filter = value_of_Filter(descriptor);
    filter.array.name = name;
    filter.array.data = data;
    return filter;
}

void dnn_require_alike(const dbl_array *a, const dbl_array *b) {
    DNN_REQUIRE(a->type == b->type && memcmp(a->dims, b->dims, sizeof a->dims) == 0,
                "%s and %s differ in type or size", a->name, b->name);
}

/* ---- Windows ---- */

static void check_window(const dnn_window *window) {
    for (int axis = 0; axis < 2; axis++)
        DNN_REQUIRE(window->size[axis] > 0 && window->pad[axis] >= 0 && window->stride[axis] > 0 &&
                        window->dilation[axis] > 0,
                    "padding is negative, or a window, stride or dilation is not positive");
}

int dnn_output_size(const dnn_window *window, const dbl_array *image, int axis) {
    int64_t reach = (int64_t)(window->size[axis] - 1) * window->dilation[axis] + 1;
    int64_t room = image->dims[H + axis] + 2 * (int64_t)window->pad[axis] - reach;
    DNN_REQUIRE(room >= 0, "the window is larger than the padded image");
    return (int)(room / window->stride[axis] + 1);
}

int64_t dnn_source_pixel(const dnn_window *window, const dbl_array *image, const dbl_array *output,
                         int64_t pixel, int tap) {
    int64_t line = pixel / output->dims[W], source = line / output->dims[H];
    const int64_t at[2] = {line % output->dims[H], pixel % output->dims[W]};
    const int64_t step[2] = {tap / window->size[1], tap % window->size[1]};
    for (int axis = 0; axis < 2; axis++) {
        int64_t cell = at[axis] * window->stride[axis] - window->pad[axis] +
                       step[axis] * window->dilation[axis];
        if (cell < 0 || cell >= image->dims[H + axis])
            return -1;
        source = source * image->dims[H + axis] + cell;
    }
    return source;
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_find(DBL_CONVOLUTION, convDesc);
    DNN_REQUIRE(mode <= CUDNN_CROSS_CORRELATION, "unknown mode %d", mode);
    convDesc->value.window = (dnn_window){{1, 1}, {pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}};
    convDesc->value.flips_filter = mode == CUDNN_CONVOLUTION;
    convDesc->value.compute = type_of(computeType);
    check_window(&convDesc->value.window);
    convDesc->is_set = true;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_find(DBL_CONVOLUTION, convDesc);
    DNN_REQUIRE(groupCount > 0, "%d groups", groupCount);
    convDesc->value.groups = groupCount;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t mathType) {
    DNN_CALL(DNN_CNN, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_find(DBL_CONVOLUTION, convDesc);
    DNN_REQUIRE(mathType <= CUDNN_FMA_MATH, "unknown math type %d", mathType);
    convDesc->value.math = mathType;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t poolingDesc,
                                          cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t maxpoolingNanOpt, int windowHeight,
                                          int windowWidth, int verticalPadding,
                                          int horizontalPadding, int verticalStride,
                                          int horizontalStride) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_INTERNAL_ERROR);
    dbl_find(DBL_POOLING, poolingDesc);
    DNN_REQUIRE(mode <= CUDNN_POOLING_MAX_DETERMINISTIC && maxpoolingNanOpt <= CUDNN_PROPAGATE_NAN,
                "unknown mode %d or NaN option %d", mode, maxpoolingNanOpt);
    dnn_window window = {{windowHeight, windowWidth},
                         {verticalPadding, horizontalPadding},
                         {verticalStride, horizontalStride},
                         {1, 1}};
    check_window(&window);
    poolingDesc->value = (dnn_pooling){window, mode, maxpoolingNanOpt == CUDNN_PROPAGATE_NAN};
    poolingDesc->is_set = true;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activationDesc,
                                           cudnnActivationMode_t mode,
                                           cudnnNanPropagation_t reluNanOpt, double coef) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_INTERNAL_ERROR);
    (void)coef;
    dbl_find(DBL_ACTIVATION, activationDesc);
    DBL_MODELLED(mode == CUDNN_ACTIVATION_RELU || mode == CUDNN_ACTIVATION_IDENTITY,
                 "activation %d", mode);
    DNN_REQUIRE(reluNanOpt <= CUDNN_PROPAGATE_NAN, "unknown NaN option %d", reluNanOpt);
    activationDesc->value = (dnn_activation){mode, reluNanOpt == CUDNN_PROPAGATE_NAN};
    activationDesc->is_set = true;
    return CUDNN_STATUS_SUCCESS;
}

dnn_activation dnn_activation_of(cudnnActivationDescriptor_t descriptor) {
    return value_of_Activation(descriptor);
}

dnn_convolution dnn_convolution_of(cudnnConvolutionDescriptor_t descriptor) {
    return value_of_Convolution(descriptor);
}

dnn_pooling dnn_pooling_of(cudnnPoolingDescriptor_t descriptor) {
    return value_of_Pooling(descriptor);
}
