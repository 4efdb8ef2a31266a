/* Exchanging tensors with other libraries through DLPack, without a copy. */
#include "runtime/resources/gpu_memory.h"
#include "runtime/session.h"
#include "tensor/dtype.h"

/* DLPack's ABI. */
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_BOOL = 6 };

struct DLManagedTensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *dims, *strides;
    uint64_t byte_offset;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
};

static uint8_t code_of(rn_dtype dtype) {
    static const struct {
        unsigned dtypes;
        uint8_t code;
    } codes[] = {{RN_ONLY(RN_BF16), DL_BFLOAT},
                 {RN_FLOATS, DL_FLOAT},
                 {RN_SIGNED, DL_INT},
                 {RN_UNSIGNED, DL_UINT}};
    for (size_t i = 0; i < RN_COUNT(codes); i++)
        if (rn_dtype_in(dtype, codes[i].dtypes))
            return codes[i].code;
    return DL_BOOL;
}

static rn_status find_dtype(const struct DLManagedTensor *managed, rn_dtype *out) {
    for (*out = RN_F16; *out <= RN_BOOL; ++*out)
        if (managed->code == code_of(*out) && managed->bits == 8 * rn_dtype_size(*out) &&
            managed->lanes == 1)
            return RN_OK;
    return rn_fail(RN_UNSUPPORTED,
                   "runnel has no dtype for DLPack's code %d with %d bits and %d lanes",
                   managed->code, managed->bits, managed->lanes);
}

static rn_status check_dense(const struct DLManagedTensor *managed, const rn_shape *shape) {
    int64_t dense[RN_MAX_RANK];
    rn_shape_strides(shape, dense);
    for (int axis = 0; managed->strides && rn_shape_count(shape) && axis < shape->rank; axis++)
        if (shape->dims[axis] > 1 && managed->strides[axis] != dense[axis])
            return rn_fail(RN_UNSUPPORTED,
                           "the DLPack tensor is not dense and row-major: axis %d has stride %lld, "
                           "not %lld; make it contiguous first",
                           axis, (long long)managed->strides[axis], (long long)dense[axis]);
    return RN_OK;
}

static void call_deleter(void *context) {
    struct DLManagedTensor *managed = context;
    if (managed->deleter)
        managed->deleter(managed);
}

static void release_host_memory(rn_tensor *tensor) {
    call_deleter(tensor->owner);
}

static rn_status adopt(rn_session *session, struct DLManagedTensor *managed, rn_tensor *tensor) {
    RN_TRY(check_dense(managed, &tensor->shape));
    if (managed->device_type == DL_CPU || managed->device_type == DL_CUDA_HOST) {
        tensor->owner = managed;
        tensor->release = release_host_memory;
        return RN_OK;
    }
    if (managed->device_type != DL_CUDA && managed->device_type != DL_CUDA_MANAGED)
        return rn_fail(RN_UNSUPPORTED, "DLPack's device type %d is neither the CPU nor CUDA",
                       managed->device_type);
    if (!session)
        return rn_fail(RN_INVALID_ARGUMENT, "a DLPack tensor on a GPU needs a session");
    rn_device_set *devices = session->resources.devices;
    for (int i = RN_FIRST_GPU; i < devices->count && !rn_device_set_is_simulated(devices); i++)
        if (devices->items[i]->ordinal == managed->device_id)
            return rn_tensor_move_to_gpu(tensor, devices, devices->items[i]->gpu, call_deleter,
                                         managed);
    return rn_fail(RN_UNAVAILABLE,
                   "the DLPack tensor is on CUDA device %d, and the session has only %s",
                   managed->device_id, rn_device_set_label(devices).text);
}

rn_status rn_tensor_from_dlpack(rn_session *session, struct DLManagedTensor *managed,
                                rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(managed);
    rn_dtype dtype;
    RN_TRY(find_dtype(managed, &dtype));
    rn_tensor *wrapped;
    char *data = managed->data ? (char *)managed->data + managed->byte_offset : NULL;
    RN_TRY(rn_tensor_wrap(dtype, managed->rank, managed->dims, data, &wrapped));
    rn_status status = adopt(session, managed, wrapped);
    if (status)
        rn_tensor_free(wrapped);
    else
        *tensor = wrapped;
    return status;
}

typedef struct exported {
    struct DLManagedTensor managed;
    int64_t strides[RN_MAX_RANK];
} exported;

static void delete_exported(struct DLManagedTensor *managed) {
    rn_tensor_free(managed->manager);
    rn_free(managed);
}

rn_status rn_tensor_to_dlpack(rn_tensor *tensor, struct DLManagedTensor **managed) {
    RN_REQUIRE(managed);
    *managed = NULL;
    RN_REQUIRE(tensor);
    bool on_host = tensor->gpu == RN_HOST;
    if (!on_host && rn_tensor_device(tensor)->info.simulated)
        return rn_fail(RN_UNSUPPORTED, "DLPack has no device for %s; copy the tensor to the host",
                       rn_device_label(rn_tensor_device(tensor)).text);
    exported *made = rn_alloc(sizeof *made);
    if (!made)
        return rn_out_of_memory();
    rn_shape_strides(&tensor->shape, made->strides);
    made->managed =
        (struct DLManagedTensor){.data = tensor->data,
                                 .device_type = on_host ? DL_CPU : DL_CUDA,
                                 .device_id = on_host ? 0 : rn_tensor_device(tensor)->ordinal,
                                 .rank = tensor->shape.rank,
                                 .code = code_of(tensor->dtype),
                                 .bits = (uint8_t)(8 * rn_dtype_size(tensor->dtype)),
                                 .lanes = 1,
                                 .dims = tensor->shape.dims,
                                 .strides = made->strides,
                                 .manager = tensor,
                                 .deleter = delete_exported};
    *managed = &made->managed;
    return RN_OK;
}
