/* Tensors whose memory is on a GPU. */
#ifndef RN_RUNTIME_RESOURCES_GPU_MEMORY_H
#define RN_RUNTIME_RESOURCES_GPU_MEMORY_H

#include "runtime/resources/device_set.h"
#include "tensor/tensor.h"

/* Says that a wrapped tensor's memory is on one of the machine's GPUs, which it then keeps open.
 * Freeing the tensor calls give_back(context). A failure leaves the tensor as it was. */
rn_status rn_tensor_move_to_gpu(rn_tensor *tensor, rn_device_set *devices, int gpu,
                                void (*give_back)(void *context), void *context);
/* Of a tensor on a GPU. */
const rn_device *rn_tensor_device(const rn_tensor *tensor);
/* Where in the machine a tensor is, which another session may have made. */
rn_status rn_tensor_find_device(const rn_tensor *tensor, const rn_device_set *devices,
                                int *out_device);

#endif
