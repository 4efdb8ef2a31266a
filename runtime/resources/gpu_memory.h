/* Tensors whose memory is on a GPU. */
#ifndef RN_RUNTIME_RESOURCES_GPU_MEMORY_H
#define RN_RUNTIME_RESOURCES_GPU_MEMORY_H

#include "runtime/resources/device_set.h"
#include "tensor/tensor.h"

/* The `owner` of every tensor on a GPU. */
typedef struct rn_gpu_memory {
    rn_device_set *devices;
    int device;
    rn_allocation own;
    void (*deleter)(void *context); /* for memory that is borrowed */
    void *context;
} rn_gpu_memory;

/* Says that a wrapped tensor's memory is on one of the set's GPUs, which it then keeps open.
 * Freeing the tensor calls deleter(context). A failure leaves the tensor as it was. */
rn_status rn_tensor_move_to_gpu(rn_tensor *tensor, rn_device_set *devices, int gpu,
                                void (*deleter)(void *context), void *context);
/* The `grow` of a tensor that owns its memory. It discards the contents. */
rn_status rn_gpu_memory_grow(rn_tensor *tensor, size_t bytes);
bool rn_tensor_is_simulated(const rn_tensor *tensor);
/* The device of a tensor that is on a GPU. */
const rn_device *rn_tensor_device(const rn_tensor *tensor);
/* Which device of the set a tensor is on. Another session may have made the tensor. */
rn_status rn_tensor_find_device(const rn_tensor *tensor, const rn_device_set *devices,
                                int *out_device);

#endif
