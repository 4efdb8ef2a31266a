/* The public calls that create tensors on a GPU, and copy between tensors. */
#include <string.h>

#include "base/platform/float_mode.h"
#include "base/platform/fork.h"
#include "runtime/resources/gpu_memory.h"
#include "runtime/session.h"

enum { ZEROS_AT_ONCE = 1 << 20 };

static rn_status copy_bytes(rn_device_set *devices, int to_device, void *to, int from_device,
                            const void *from, size_t bytes) {
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_fork_delay();
    rn_mutex_lock(&devices->copier_lock);
    rn_status status = rn_context_copy(devices->copier, to_device, to, from_device, from, bytes);
    rn_mutex_unlock(&devices->copier_lock);
    rn_fork_allow();
    return rn_float_mode_leave(&host, status);
}

static rn_status fill_with_zeros(rn_tensor *tensor) {
    const rn_gpu_memory *memory = tensor->owner;
    size_t chunk = RN_MIN(tensor->capacity, ZEROS_AT_ONCE);
    void *zeros = rn_zalloc(chunk);
    if (!zeros)
        return rn_out_of_memory();
    char *data = tensor->data;
    rn_status status = copy_bytes(memory->devices, memory->device, data, RN_CPU, zeros, chunk);
    /* The zeros that are there already are doubled, which spares the bus. */
    for (size_t done = chunk; !status && done < tensor->capacity; done *= 2)
        status = copy_bytes(memory->devices, memory->device, data + done, memory->device, data,
                            RN_MIN(done, tensor->capacity - done));
    rn_free(zeros);
    return status;
}

static rn_status make_gpu_tensor(rn_tensor *tensor, rn_device_set *devices, int device) {
    RN_TRY(rn_tensor_move_to_gpu(tensor, devices, devices->items[device]->gpu, NULL, NULL));
    tensor->grow = rn_gpu_memory_grow;
    RN_TRY(rn_gpu_memory_grow(tensor, rn_tensor_bytes(tensor)));
    return fill_with_zeros(tensor);
}

static rn_status find_device(const rn_device_set *devices, const char *name, int *out_device) {
    rn_device_spec spec;
    RN_TRY(rn_device_spec_parse(name, &spec));
    *out_device = rn_device_set_match(devices, &spec, RN_CPU);
    if (*out_device != RN_NO_DEVICE)
        return RN_OK;
    rn_text why = {0};
    rn_device_set_explain_absence(devices, &spec, &why);
    rn_set_error("cannot create a tensor on %s: %s. The devices are %s", name, rn_text_chars(&why),
                 rn_device_set_label(devices).text);
    rn_text_release(&why);
    return RN_UNAVAILABLE;
}

rn_status rn_tensor_create_on(rn_session *session, const char *device, rn_dtype dtype, int rank,
                              const int64_t *dims, rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(session);
    RN_REQUIRE(device);
    int index;
    RN_TRY(find_device(session->resources.devices, device, &index));
    if (index == RN_CPU)
        return rn_tensor_create(dtype, rank, dims, tensor);
    rn_shape shape;
    RN_TRY(rn_shape_make(dtype, rank, dims, &shape));
    rn_tensor *made = rn_alloc(sizeof *made);
    if (!made)
        return rn_out_of_memory();
    *made = (rn_tensor){.dtype = dtype, .shape = shape, .gpu = RN_HOST};
    rn_status status = make_gpu_tensor(made, session->resources.devices, index);
    if (status)
        rn_tensor_free(made);
    else
        *tensor = made;
    return status;
}

/* At least one of the tensors is on a GPU, and if both are, it is the same one. */
static rn_status copy_on_gpu(rn_tensor *to, const rn_tensor *from) {
    const rn_gpu_memory *memory = (to->gpu == RN_HOST ? from : to)->owner;
    return copy_bytes(memory->devices, to->gpu == RN_HOST ? RN_CPU : memory->device, to->data,
                      from->gpu == RN_HOST ? RN_CPU : memory->device, from->data,
                      rn_tensor_bytes(from));
}

static rn_status copy_by_way_of_host(rn_tensor *to, const rn_tensor *from) {
    rn_tensor *between;
    RN_TRY(rn_tensor_alloc(from->dtype, &from->shape, &between));
    rn_status status = copy_on_gpu(between, from);
    if (!status)
        status = copy_on_gpu(to, between);
    rn_tensor_free(between);
    return status;
}

rn_status rn_tensor_copy(rn_tensor *to, const rn_tensor *from) {
    RN_REQUIRE(to);
    RN_REQUIRE(from);
    RN_TRY(rn_tensor_require_memory(to));
    RN_TRY(rn_tensor_require_memory(from));
    if (to->is_read_only)
        return rn_tensor_refuse_writing();
    RN_TRY(rn_tensor_retype(to, from->dtype, &from->shape));
    bool is_same_device =
        to->gpu == from->gpu && rn_tensor_is_simulated(to) == rn_tensor_is_simulated(from);
    if (!rn_tensor_bytes(from) || (is_same_device && to->data == from->data))
        return RN_OK;
    if (to->gpu == RN_HOST && from->gpu == RN_HOST) {
        memmove(to->data, from->data, rn_tensor_bytes(from));
        return RN_OK;
    }
    bool is_direct = is_same_device || to->gpu == RN_HOST || from->gpu == RN_HOST;
    return is_direct ? copy_on_gpu(to, from) : copy_by_way_of_host(to, from);
}
