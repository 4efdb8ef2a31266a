/* cuDNN's descriptors for a convolution or a pool, which also serve its gradients. Building them
 * needs no GPU and no handle. */
#ifndef RN_DEVICES_CUDA_LIBRARIES_CUDNN_LAYOUT_H
#define RN_DEVICES_CUDA_LIBRARIES_CUDNN_LAYOUT_H

#include "devices/cuda/loader/call.h"
#include "ops/kernel.h"

enum rn_cudnn_tensors {
    RN_CUDNN_INPUT, /* as the convolution or the pool reads it */
    RN_CUDNN_OUTPUT,
    RN_CUDNN_UNPADDED, /* the part of the image that is copied into a padded one */
    RN_CUDNN_PADDED,   /* its place within the padded image */
    RN_CUDNN_HWIO,     /* the filter as it is given */
    RN_CUDNN_REORDERED,
    RN_CUDNN_BIAS,
    RN_CUDNN_TENSORS
};

/* Empty when zeroed. What does not apply stays NULL. */
typedef struct rn_cudnn_layout {
    rn_cudnn_tensor *tensors[RN_CUDNN_TENSORS];
    rn_cudnn_filter *filter;
    rn_cudnn_conv *conv;
    rn_cudnn_activation *relu;
    rn_cudnn_pool *pool;
    /* cuDNN pads both ends of an axis alike. For other padding the image is copied into zeros. */
    size_t padded_bytes, padded_start; /* 0 if there is no such copy */
    int filter_strides[4];             /* reordered: of output, input, row and column */
} rn_cudnn_layout;

/* Whether cuDNN's types and sizes can hold the convolution or pool. */
bool rn_cudnn_can_describe(const rn_kernel_desc *desc);
bool rn_cudnn_needs_padded_copy(const rn_image_desc *image);
/* `filter_format` is cuDNN's NHWC or NCHW. Release the layout also after a failure. */
rn_status rn_cudnn_describe_conv(const rn_cuda_api *api, const rn_kernel_desc *desc,
                                 rn_cu_enum filter_format, bool tf32, rn_cudnn_layout *layout);
rn_status rn_cudnn_describe_pool(const rn_cuda_api *api, const rn_kernel_desc *desc,
                                 rn_cudnn_layout *layout);
void rn_cudnn_layout_release(const rn_cuda_api *api, rn_cudnn_layout *layout);

#endif
