/* A constant filter, reordered once for the library that reads it. */
#ifndef RN_DEVICES_CUDA_LIBRARIES_FILTER_H
#define RN_DEVICES_CUDA_LIBRARIES_FILTER_H

#include "devices/cuda/engine.h"

/* Gives the kernel's input 1 on the GPU, with these strides for the output, the input, the row and
 * the column, and has the kernel absorb that input. */
rn_status rn_cuda_keep_filter(rn_cuda_kernel *kernel, rn_constant *filter, const int strides[4],
                              void **out);

#endif
