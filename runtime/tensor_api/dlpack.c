/* Exchanging tensors with other libraries through DLPack, without a copy. */
#include <string.h>

#include "runtime/resources/gpu_memory.h"
#include "runtime/session.h"
#include "tensor/dtype.h"

/* DLPack's ABI. */
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_BOOL = 6 };

enum { DL_MAJOR_VERSION = 1, DL_READ_ONLY = 1 /* a flag */ };

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *dims, *strides;
    uint64_t byte_offset;
} dl_tensor;

struct DLManagedTensor {
    dl_tensor view;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
};

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    dl_tensor view;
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

/* ---- Taking ---- */

static rn_status find_dtype(const dl_tensor *view, rn_dtype *out) {
    for (*out = RN_F16; *out <= RN_BOOL; ++*out)
        if (view->code == code_of(*out) && view->bits == 8 * rn_dtype_size(*out) &&
            view->lanes == 1)
            return RN_OK;
    return rn_fail(RN_UNSUPPORTED,
                   "runnel has no dtype for DLPack's code %d with %d bits and %d lanes", view->code,
                   view->bits, view->lanes);
}

static rn_status check_dense(const dl_tensor *view, const rn_shape *shape) {
    int64_t dense[RN_MAX_RANK];
    rn_shape_strides(shape, dense);
    for (int axis = 0; view->strides && rn_shape_count(shape) && axis < shape->rank; axis++)
        if (shape->dims[axis] > 1 && view->strides[axis] != dense[axis])
            return rn_fail(RN_UNSUPPORTED,
                           "the DLPack tensor is not dense and row-major: axis %d has stride %lld, "
                           "not %lld; make it contiguous first",
                           axis, (long long)view->strides[axis], (long long)dense[axis]);
    return RN_OK;
}

/* Managed memory always gives device 0, and any GPU can use it. So it goes to the GPU that it was
 * allocated on if the session has that one, and otherwise to the first. */
static rn_status find_gpu(const rn_device_set *devices, const dl_tensor *view, int *out) {
    bool is_managed = view->device_type == DL_CUDA_MANAGED;
    int end = rn_device_set_is_simulated(devices) ? RN_FIRST_GPU : devices->count;
    int ordinal = view->device_id;
    if (is_managed && end > RN_FIRST_GPU + 1) {
        rn_device *first = devices->items[RN_FIRST_GPU];
        ordinal = first->vtable->ordinal_of(first, view->data);
    }
    *out = is_managed && end > RN_FIRST_GPU ? devices->items[RN_FIRST_GPU]->gpu : RN_HOST;
    for (int i = RN_FIRST_GPU; i < end; i++)
        if (devices->items[i]->ordinal == ordinal)
            *out = devices->items[i]->gpu;
    if (*out != RN_HOST)
        return RN_OK;
    return rn_fail(RN_UNAVAILABLE,
                   "the DLPack tensor is on CUDA device %d, and the session has only %s",
                   view->device_id, rn_device_set_label(devices).text);
}

/* The two kinds of managed tensor differ only in where their deleter is. */
typedef struct deleter {
    void (*on_gpu)(void *managed);
    void (*on_host)(rn_tensor *tensor);
} deleter;

static void delete_plain(void *context) {
    struct DLManagedTensor *managed = context;
    if (managed->deleter)
        managed->deleter(managed);
}

static void delete_versioned(void *context) {
    struct DLManagedTensorVersioned *managed = context;
    if (managed->deleter)
        managed->deleter(managed);
}

static void release_plain(rn_tensor *tensor) {
    delete_plain(tensor->owner);
}

static void release_versioned(rn_tensor *tensor) {
    delete_versioned(tensor->owner);
}

static rn_status adopt(rn_session *session, const dl_tensor *view, deleter how, void *managed,
                       rn_tensor *tensor) {
    RN_TRY(check_dense(view, &tensor->shape));
    if (view->device_type == DL_CPU || view->device_type == DL_CUDA_HOST) {
        tensor->owner = managed;
        tensor->release = how.on_host;
        return RN_OK;
    }
    if (view->device_type != DL_CUDA && view->device_type != DL_CUDA_MANAGED)
        return rn_fail(RN_UNSUPPORTED, "DLPack's device type %d is neither the CPU nor CUDA",
                       view->device_type);
    if (!session)
        return rn_fail(RN_INVALID_ARGUMENT, "a DLPack tensor on a GPU needs a session");
    int gpu;
    RN_TRY(find_gpu(session->resources.devices, view, &gpu));
    return rn_tensor_move_to_gpu(tensor, session->resources.devices, gpu, how.on_gpu, managed);
}

static rn_status take(rn_session *session, const dl_tensor *view, deleter how, void *managed,
                      rn_tensor **out) {
    rn_dtype dtype;
    RN_TRY(find_dtype(view, &dtype));
    rn_tensor *wrapped;
    char *data = view->data ? (char *)view->data + view->byte_offset : NULL;
    RN_TRY(rn_tensor_wrap(dtype, view->rank, view->dims, data, &wrapped));
    rn_status status = adopt(session, view, how, managed, wrapped);
    if (status)
        rn_tensor_free(wrapped);
    else
        *out = wrapped;
    return status;
}

rn_status rn_tensor_from_dlpack_versioned(rn_session *session,
                                          struct DLManagedTensorVersioned *managed,
                                          rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(managed);
    if (managed->major != DL_MAJOR_VERSION)
        return rn_fail(RN_UNSUPPORTED, "the tensor is of DLPack %u.%u, and runnel reads %d.x",
                       managed->major, managed->minor, DL_MAJOR_VERSION);
    RN_TRY(take(session, &managed->view, (deleter){delete_versioned, release_versioned}, managed,
                tensor));
    (*tensor)->is_read_only = managed->flags & DL_READ_ONLY;
    return RN_OK;
}

/* A binding that passes untyped pointers can mix up the two structs. Where the plain one has an
 * address and then two small numbers, the versioned one has two small numbers and then an address.
 */
static bool is_really_versioned(const struct DLManagedTensor *managed) {
    enum { SMALL = 4096 };
    uint32_t words[4];
    memcpy(words, managed, sizeof words);
    bool has_device = words[2] && words[2] < SMALL && words[3] + 1 < SMALL;
    return !has_device && words[0] && words[0] < SMALL && words[1] < SMALL;
}

rn_status rn_tensor_from_dlpack(rn_session *session, struct DLManagedTensor *managed,
                                rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(managed);
    if (is_really_versioned(managed))
        return rn_tensor_from_dlpack_versioned(session, (void *)managed, tensor);
    return take(session, &managed->view, (deleter){delete_plain, release_plain}, managed, tensor);
}

/* ---- Giving ---- */

typedef struct exported {
    union {
        struct DLManagedTensor plain;
        struct DLManagedTensorVersioned versioned;
    };
    int64_t strides[RN_MAX_RANK];
} exported;

static void free_plain(struct DLManagedTensor *managed) {
    rn_tensor_free(managed->manager);
    rn_free(managed);
}

static void free_versioned(struct DLManagedTensorVersioned *managed) {
    rn_tensor_free(managed->manager);
    rn_free(managed);
}

static rn_status start_export(rn_tensor *tensor, exported **out, dl_tensor *out_view) {
    RN_TRY(rn_tensor_require_memory(tensor));
    bool on_host = tensor->gpu == RN_HOST;
    if (!on_host && rn_tensor_device(tensor)->info.simulated)
        return rn_fail(RN_UNSUPPORTED, "DLPack has no device for %s; copy the tensor to the host",
                       rn_device_label(rn_tensor_device(tensor)).text);
    *out = rn_alloc(sizeof **out);
    if (!*out)
        return rn_out_of_memory();
    rn_shape_strides(&tensor->shape, (*out)->strides);
    *out_view = (dl_tensor){.data = tensor->data,
                            .device_type = on_host ? DL_CPU : DL_CUDA,
                            .device_id = on_host ? 0 : rn_tensor_device(tensor)->ordinal,
                            .rank = tensor->shape.rank,
                            .code = code_of(tensor->dtype),
                            .bits = (uint8_t)(8 * rn_dtype_size(tensor->dtype)),
                            .lanes = 1,
                            .dims = tensor->shape.dims,
                            .strides = (*out)->strides};
    return RN_OK;
}

rn_status rn_tensor_to_dlpack(rn_tensor *tensor, struct DLManagedTensor **managed) {
    RN_REQUIRE(managed);
    *managed = NULL;
    RN_REQUIRE(tensor);
    if (tensor->is_read_only)
        return rn_fail(RN_UNSUPPORTED, "the tensor is read-only, which only "
                                       "rn_tensor_to_dlpack_versioned can pass on");
    exported *made;
    dl_tensor view;
    RN_TRY(start_export(tensor, &made, &view));
    made->plain = (struct DLManagedTensor){view, tensor, free_plain};
    *managed = &made->plain;
    return RN_OK;
}

rn_status rn_tensor_to_dlpack_versioned(rn_tensor *tensor,
                                        struct DLManagedTensorVersioned **managed) {
    RN_REQUIRE(managed);
    *managed = NULL;
    RN_REQUIRE(tensor);
    exported *made;
    dl_tensor view;
    RN_TRY(start_export(tensor, &made, &view));
    made->versioned =
        (struct DLManagedTensorVersioned){.major = DL_MAJOR_VERSION,
                                          .manager = tensor,
                                          .deleter = free_versioned,
                                          .flags = tensor->is_read_only ? DL_READ_ONLY : 0,
                                          .view = view};
    *managed = &made->versioned;
    return RN_OK;
}
