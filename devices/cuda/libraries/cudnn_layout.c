/* Builds cuDNN's descriptors for a convolution or a pool. A cell is a position along one axis of
 * an image. */
#include "devices/cuda/libraries/cudnn_layout.h"

#include <limits.h>
#include <string.h>

enum { MAX_POOLED_IMAGES = 65535 }; /* cuDNN puts the batch on a grid axis with this limit */

/* ---- Sizes ---- */

static int64_t extent(const rn_window *w) {
    return (w->size - 1) * w->dilation + 1;
}

/* How many cells the outputs read, padding included. */
static int64_t reach(const rn_window *w) {
    return (w->output - 1) * w->stride + extent(w);
}

/* Whether as much padding after the image as before it gives the same outputs. */
static bool pads_evenly(const rn_window *w) {
    int64_t spare = w->input + 2 * w->pad_before - reach(w);
    return spare >= 0 && spare < w->stride;
}

bool rn_cudnn_needs_padded_copy(const rn_image_desc *image) {
    return !pads_evenly(&image->rows) || !pads_evenly(&image->columns);
}

/* How many cells the outputs read, without the padding. */
static int64_t cells_reached(const rn_window *w) {
    return RN_MIN(w->input, reach(w) - w->pad_before);
}

/* If a pool has only one window, it is clipped to the image, since cuDNN refuses a larger one. */
static int64_t pool_size(const rn_window *w) {
    return w->output == 1 ? RN_MIN(w->size, w->input + w->pad_before) : w->size;
}

static bool window_fits(const rn_window *w, bool pools) {
    enum { MAX_SIZE = INT_MAX / 4 }; /* so that cuDNN's own sums of them stay in range */
    if (w->pad_before < 0 ||
        (w->input | w->output | w->size | w->stride | w->dilation | w->pad_before) > MAX_SIZE)
        return false;
    if (reach(w) > MAX_SIZE || cells_reached(w) <= 0)
        return false;
    return !pools || (extent(w) == w->size && pool_size(w) <= w->input + 2 * w->pad_before);
}

bool rn_cudnn_can_describe(const rn_kernel_desc *desc) {
    const rn_image_desc *image = &desc->image;
    bool pools = desc->family == RN_POOL || desc->family == RN_POOL_GRAD;
    for (int i = 0; i <= desc->input_count; i++)
        if (!rn_dtype_in(desc->operands[i].dtype, RN_FLOATS) || desc->operands[i].count > INT_MAX)
            return false;
    if (!window_fits(&image->rows, pools) || !window_fits(&image->columns, pools))
        return false;
    if (pools)
        return image->batch <= MAX_POOLED_IMAGES;
    return !rn_cudnn_needs_padded_copy(image) || reach(&image->rows) * reach(&image->columns) <=
                                                     INT_MAX / (image->batch * image->channels);
}

/* ---- Descriptors ---- */

typedef struct describer {
    const rn_cuda_api *api;
    const rn_image_desc *image;
    rn_cu_enum type;
    rn_cudnn_layout *layout;
} describer;

static describer describer_of(const rn_cuda_api *api, const rn_kernel_desc *desc,
                              rn_cudnn_layout *layout) {
    static const rn_cu_enum types[] = {[RN_F16] = RN_CUDNN_DATA_HALF,
                                       [RN_BF16] = RN_CUDNN_DATA_BFLOAT16,
                                       [RN_F32] = RN_CUDNN_DATA_FLOAT,
                                       [RN_F64] = RN_CUDNN_DATA_DOUBLE};
    return (describer){api, &desc->image, types[desc->operands[0].dtype], layout};
}

static rn_status describe_images(const describer *d, int which, int64_t channels, int64_t rows,
                                 int64_t columns) {
    rn_cudnn_tensor **tensor = &d->layout->tensors[which];
    RN_CUDA_TRY(d->api, cudnnCreateTensorDescriptor, tensor);
    return RN_CUDA_CALL(d->api, cudnnSetTensor4dDescriptor, *tensor, RN_CUDNN_TENSOR_NHWC, d->type,
                        (int)d->image->batch, (int)channels, (int)rows, (int)columns);
}

/* `dims` and `strides` are in cuDNN's order: batch, channel, row, column. */
static rn_status describe_view(const describer *d, int which, const int *dims, const int *strides) {
    rn_cudnn_tensor **tensor = &d->layout->tensors[which];
    RN_CUDA_TRY(d->api, cudnnCreateTensorDescriptor, tensor);
    return RN_CUDA_CALL(d->api, cudnnSetTensor4dDescriptorEx, *tensor, d->type, dims[0], dims[1],
                        dims[2], dims[3], strides[0], strides[1], strides[2], strides[3]);
}

/* Describes the cells that are read, as a view into images of the given size. */
static rn_status describe_cells(const describer *d, int which, int64_t rows, int64_t columns) {
    const rn_image_desc *image = d->image;
    int channels = (int)image->channels, line = (int)columns * channels;
    int dims[] = {(int)image->batch, channels, (int)cells_reached(&image->rows),
                  (int)cells_reached(&image->columns)};
    return describe_view(d, which, dims, (int[]){(int)rows * line, 1, line, channels});
}

static rn_status describe_padded_input(const describer *d, size_t element_size) {
    const rn_image_desc *image = d->image;
    int64_t rows = reach(&image->rows), columns = reach(&image->columns);
    size_t pixel = (size_t)image->channels * element_size;
    d->layout->padded_bytes = (size_t)(image->batch * rows * columns) * pixel;
    d->layout->padded_start =
        (size_t)(image->rows.pad_before * columns + image->columns.pad_before) * pixel;
    RN_TRY(describe_cells(d, RN_CUDNN_UNPADDED, image->rows.input, image->columns.input));
    RN_TRY(describe_cells(d, RN_CUDNN_PADDED, rows, columns));
    return describe_images(d, RN_CUDNN_INPUT, image->channels, rows, columns);
}

static rn_status describe_filter(const describer *d, rn_cu_enum format) {
    const rn_image_desc *image = d->image;
    rn_cudnn_layout *layout = d->layout;
    int k = (int)image->out_channels, c = (int)(image->channels / image->groups);
    int r = (int)image->rows.size, s = (int)image->columns.size;
    const int dims[] = {k, c, r, s}, hwio[] = {1, k, s * c * k, c * k};
    const int ohwi[] = {r * s * c, 1, s * c, c}, oihw[] = {c * r * s, r * s, s, 1};
    memcpy(layout->filter_strides, format == RN_CUDNN_TENSOR_NHWC ? ohwi : oihw, sizeof ohwi);
    RN_TRY(describe_view(d, RN_CUDNN_HWIO, dims, hwio));
    RN_TRY(describe_view(d, RN_CUDNN_REORDERED, dims, layout->filter_strides));
    RN_CUDA_TRY(d->api, cudnnCreateFilterDescriptor, &layout->filter);
    return RN_CUDA_CALL(d->api, cudnnSetFilter4dDescriptor, layout->filter, d->type, format, k, c,
                        r, s);
}

/* By default, cuDNN's relu turns a NaN into 0. */
static rn_status describe_epilogue(const describer *d) {
    rn_cudnn_layout *layout = d->layout;
    RN_CUDA_TRY(d->api, cudnnCreateTensorDescriptor, &layout->tensors[RN_CUDNN_BIAS]);
    RN_CUDA_TRY(d->api, cudnnSetTensor4dDescriptor, layout->tensors[RN_CUDNN_BIAS],
                RN_CUDNN_TENSOR_NHWC, d->type, 1, (int)d->image->out_channels, 1, 1);
    RN_CUDA_TRY(d->api, cudnnCreateActivationDescriptor, &layout->relu);
    return RN_CUDA_CALL(d->api, cudnnSetActivationDescriptor, layout->relu,
                        RN_CUDNN_ACTIVATION_RELU, RN_CUDNN_PROPAGATE_NAN, 0);
}

/* cuDNN's default lets it round f32 to TF32. */
static rn_cu_enum math_for(rn_dtype dtype, bool tf32) {
    if (rn_dtype_in(dtype, RN_HALVES))
        return RN_CUDNN_TENSOR_OP_MATH;
    return dtype == RN_F32 && !tf32 ? RN_CUDNN_FMA_MATH : RN_CUDNN_DEFAULT_MATH;
}

rn_status rn_cudnn_describe_conv(const rn_cuda_api *api, const rn_kernel_desc *desc,
                                 rn_cu_enum filter_format, bool tf32, rn_cudnn_layout *layout) {
    const rn_image_desc *image = &desc->image;
    const rn_window *rows = &image->rows, *columns = &image->columns;
    rn_dtype dtype = desc->operands[0].dtype;
    describer d = describer_of(api, desc, layout);
    bool copies = rn_cudnn_needs_padded_copy(image);
    if (copies)
        RN_TRY(describe_padded_input(&d, rn_dtype_size(dtype)));
    else
        RN_TRY(describe_images(&d, RN_CUDNN_INPUT, image->channels, rows->input, columns->input));
    RN_TRY(
        describe_images(&d, RN_CUDNN_OUTPUT, image->out_channels, rows->output, columns->output));
    RN_TRY(describe_filter(&d, filter_format));
    if (desc->code_length)
        RN_TRY(describe_epilogue(&d));
    RN_CUDA_TRY(api, cudnnCreateConvolutionDescriptor, &layout->conv);
    RN_CUDA_TRY(api, cudnnSetConvolution2dDescriptor, layout->conv,
                copies ? 0 : (int)rows->pad_before, copies ? 0 : (int)columns->pad_before,
                (int)rows->stride, (int)columns->stride, (int)rows->dilation,
                (int)columns->dilation, RN_CUDNN_CROSS_CORRELATION,
                dtype == RN_F64 ? RN_CUDNN_DATA_DOUBLE : RN_CUDNN_DATA_FLOAT);
    RN_CUDA_TRY(api, cudnnSetConvolutionGroupCount, layout->conv, (int)image->groups);
    return RN_CUDA_CALL(api, cudnnSetConvolutionMathType, layout->conv, math_for(dtype, tf32));
}

/* A pool needs no padded copy: cuDNN takes the output's size from its descriptor, and treats
 * whatever lies past the image as padding. TensorFlow's SAME pools on cuDNN rely on that too. */
rn_status rn_cudnn_describe_pool(const rn_cuda_api *api, const rn_kernel_desc *desc,
                                 rn_cudnn_layout *layout) {
    const rn_image_desc *image = &desc->image;
    const rn_window *rows = &image->rows, *columns = &image->columns;
    describer d = describer_of(api, desc, layout);
    RN_TRY(describe_images(&d, RN_CUDNN_INPUT, image->channels, rows->input, columns->input));
    RN_TRY(describe_images(&d, RN_CUDNN_OUTPUT, image->channels, rows->output, columns->output));
    RN_CUDA_TRY(api, cudnnCreatePoolingDescriptor, &layout->pool);
    return RN_CUDA_CALL(
        api, cudnnSetPooling2dDescriptor, layout->pool,
        image->average ? RN_CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING : RN_CUDNN_POOLING_MAX,
        RN_CUDNN_PROPAGATE_NAN, (int)pool_size(rows), (int)pool_size(columns),
        (int)rows->pad_before, (int)columns->pad_before, (int)rows->stride, (int)columns->stride);
}

void rn_cudnn_layout_release(const rn_cuda_api *api, rn_cudnn_layout *layout) {
    for (int i = 0; i < RN_CUDNN_TENSORS; i++)
        if (layout->tensors[i])
            api->cudnnDestroyTensorDescriptor(layout->tensors[i]);
    if (layout->filter)
        api->cudnnDestroyFilterDescriptor(layout->filter);
    if (layout->conv)
        api->cudnnDestroyConvolutionDescriptor(layout->conv);
    if (layout->relu)
        api->cudnnDestroyActivationDescriptor(layout->relu);
    if (layout->pool)
        api->cudnnDestroyPoolingDescriptor(layout->pool);
    *layout = (rn_cudnn_layout){0};
}
