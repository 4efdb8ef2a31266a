/* The ownership of a tensor's memory on a GPU. */
#include "runtime/resources/gpu_memory.h"

static void release_gpu_memory(rn_tensor *tensor) {
    rn_gpu_memory *memory = tensor->owner;
    if (memory->deleter)
        memory->deleter(memory->context);
    rn_allocation_release(&memory->own);
    rn_device_set_release(memory->devices);
    rn_free(memory);
}

rn_status rn_gpu_memory_grow(rn_tensor *tensor, size_t bytes) {
    rn_gpu_memory *memory = tensor->owner;
    rn_allocation larger = {0};
    RN_TRY(rn_allocation_reserve(&larger, memory->devices->items[memory->device], bytes));
    rn_allocation_release(&memory->own);
    memory->own = larger;
    tensor->data = larger.memory;
    tensor->capacity = bytes;
    return RN_OK;
}

rn_status rn_tensor_move_to_gpu(rn_tensor *tensor, rn_device_set *devices, int gpu,
                                void (*deleter)(void *context), void *context) {
    int device;
    RN_TRY(rn_device_set_find_gpu(devices, gpu, &device));
    rn_gpu_memory *memory = rn_alloc(sizeof *memory);
    if (!memory)
        return rn_out_of_memory();
    *memory = (rn_gpu_memory){.devices = rn_device_set_retain(devices),
                              .device = device,
                              .deleter = deleter,
                              .context = context};
    tensor->gpu = gpu;
    tensor->owner = memory;
    tensor->release = release_gpu_memory;
    return RN_OK;
}

const rn_device *rn_tensor_device(const rn_tensor *tensor) {
    const rn_gpu_memory *memory = tensor->owner;
    return memory->devices->items[memory->device];
}

bool rn_tensor_is_simulated(const rn_tensor *tensor) {
    return tensor->gpu != RN_HOST && rn_tensor_device(tensor)->info.simulated;
}

rn_status rn_tensor_find_device(const rn_tensor *tensor, const rn_device_set *devices,
                                int *out_device) {
    RN_TRY(rn_device_set_find_gpu(devices, tensor->gpu, out_device));
    if (tensor->is_meta ||
        rn_tensor_is_simulated(tensor) == (devices->items[*out_device]->info.simulated != 0))
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT,
                   "the tensor is on %s, and the session has %s; rn_tensor_copy can move it",
                   rn_device_label(rn_tensor_device(tensor)).text,
                   rn_device_set_label(devices).text);
}
