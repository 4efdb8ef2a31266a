/* Tensors. Each holds an rn_tensor over its memory, so feeding or fetching one copies nothing. */
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/internal.h"

/* What TensorFlow's kernels need, and so what decides whether TF_NewTensor copies. Programs rely on
 * that copy when they pass a buffer that they soon reuse. */
enum { ALIGNMENT = 64 };

typedef struct type_facts {
    rn_dtype dtype;
    size_t size;
} type_facts;

static const type_facts types[] = {[TF_FLOAT] = {RN_F32, 4},
                                   [TF_DOUBLE] = {RN_F64, 8},
                                   [TF_HALF] = {RN_F16, 2},
                                   [TF_BFLOAT16] = {RN_BF16, 2},
                                   [TF_INT8] = {RN_I8, 1},
                                   [TF_INT16] = {RN_I16, 2},
                                   [TF_INT32] = {RN_I32, 4},
                                   [TF_INT64] = {RN_I64, 8},
                                   [TF_UINT8] = {RN_U8, 1},
                                   [TF_UINT16] = {RN_U16, 2},
                                   [TF_UINT32] = {RN_U32, 4},
                                   [TF_UINT64] = {RN_U64, 8},
                                   [TF_BOOL] = {RN_BOOL, 1},
                                   [TF_COMPLEX64] = {RN_NO_DTYPE, 8},
                                   [TF_COMPLEX128] = {RN_NO_DTYPE, 16},
                                   [TF_QINT8] = {RN_NO_DTYPE, 1},
                                   [TF_QUINT8] = {RN_NO_DTYPE, 1},
                                   [TF_QINT16] = {RN_NO_DTYPE, 2},
                                   [TF_QUINT16] = {RN_NO_DTYPE, 2},
                                   [TF_QINT32] = {RN_NO_DTYPE, 4},
                                   [TF_FLOAT8_E5M2] = {RN_NO_DTYPE, 1},
                                   [TF_FLOAT8_E4M3FN] = {RN_NO_DTYPE, 1},
                                   [TF_FLOAT8_E4M3FNUZ] = {RN_NO_DTYPE, 1},
                                   [TF_FLOAT8_E4M3B11FNUZ] = {RN_NO_DTYPE, 1},
                                   [TF_FLOAT8_E5M2FNUZ] = {RN_NO_DTYPE, 1},
                                   [TF_INT4] = {RN_NO_DTYPE, 1},
                                   [TF_UINT4] = {RN_NO_DTYPE, 1}};

static type_facts facts_of(TF_DataType type) {
    return (size_t)type < RN_LIBTF_COUNT(types) ? types[type] : (type_facts){0};
}

size_t TF_DataTypeSize(TF_DataType type) {
    return facts_of(type).size;
}

TF_DataType rn_libtf_type_of(rn_dtype dtype) {
    size_t type = 0;
    while (types[type].dtype != dtype)
        type++;
    return (TF_DataType)type;
}

/* ---- Making and deleting ---- */

static bool fits(TF_DataType type, const int64_t *dims, int rank, size_t length) {
    size_t bytes = TF_DataTypeSize(type);
    bool overflows = false, is_empty = false;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return false;
        is_empty |= !dims[axis];
        overflows |= __builtin_mul_overflow(bytes, dims[axis], &bytes);
    }
    return rank >= 0 && (is_empty || (!overflows && bytes <= length));
}

/* With no `data`, the tensor gets memory of its own, after its struct and its sizes. */
static TF_Tensor *create(TF_DataType type, const int64_t *dims, int rank, void *data,
                         size_t length) {
    if (!fits(type, dims, rank, length) || length > SIZE_MAX / 2)
        return NULL;
    size_t header = sizeof(TF_Tensor) + (size_t)rank * sizeof *dims;
    TF_Tensor *tensor = malloc(header + (data ? 0 : ALIGNMENT + length));
    if (!tensor)
        return NULL;
    char *end = (char *)tensor + header;
    *tensor =
        (TF_Tensor){.references = 1,
                    .type = type,
                    .rank = rank,
                    .dims = rank ? memcpy(tensor + 1, dims, (size_t)rank * sizeof *dims) : NULL,
                    .data = data ? data : end + -(uintptr_t)end % ALIGNMENT,
                    .length = length};
    rn_dtype dtype = facts_of(type).dtype;
    if (!dtype || rank > RN_MAX_RANK ||
        !rn_tensor_wrap(dtype, rank, dims, tensor->data, &tensor->tensor))
        return tensor;
    free(tensor);
    return NULL;
}

TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int rank, size_t length) {
    return create(type, dims, rank, NULL, length);
}

TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int rank, void *data, size_t length,
                        void (*deallocator)(void *data, size_t length, void *context),
                        void *context) {
    bool shares = data && ((uintptr_t)data % ALIGNMENT == 0 || !TF_DataTypeSize(type));
    TF_Tensor *tensor = create(type, dims, rank, shares ? data : NULL, length);
    if (tensor && shares) {
        tensor->deallocator = deallocator;
        tensor->context = context;
        return tensor;
    }
    if (tensor && data)
        memcpy(tensor->data, data, length);
    if (deallocator)
        deallocator(data, length, context);
    return tensor;
}

TF_Tensor *rn_libtf_tensor_adopt(rn_tensor *tensor) {
    TF_Tensor *made = malloc(sizeof *made);
    if (!made) {
        rn_tensor_free(tensor);
        return NULL;
    }
    TF_DataType type = rn_libtf_type_of(rn_tensor_dtype(tensor));
    *made = (TF_Tensor){.references = 1,
                        .type = type,
                        .rank = rn_tensor_rank(tensor),
                        .dims = rn_tensor_dims(tensor),
                        .data = rn_tensor_data(tensor),
                        .length = rn_tensor_count(tensor) * types[type].size,
                        .tensor = tensor};
    return made;
}

TF_Tensor *rn_libtf_tensor_retain(const TF_Tensor *tensor) {
    TF_Tensor *shared = (TF_Tensor *)tensor; /* only the count changes */
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor) {
    return atomic_load(&tensor->references) == 1 ? tensor : NULL;
}

void TF_DeleteTensor(TF_Tensor *tensor) {
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) > 1)
        return;
    rn_tensor_free(tensor->tensor);
    if (tensor->deallocator)
        tensor->deallocator(tensor->data, tensor->length, tensor->context);
    free(tensor);
}

/* ---- Reading ---- */

const rn_tensor *rn_libtf_tensor_to_feed(const TF_Tensor *tensor, const char *name,
                                         TF_Status *status) {
    if (!tensor)
        rn_libtf_fail(status, TF_INVALID_ARGUMENT, "the tensor for '%s' is NULL", name);
    else if (!tensor->tensor)
        rn_libtf_fail(
            status, TF_UNIMPLEMENTED,
            "the tensor for '%s' has TF_DataType %d and rank %d; runnel takes real numbers "
            "and bools, up to rank %d",
            name, (int)tensor->type, tensor->rank, RN_MAX_RANK);
    return tensor ? tensor->tensor : NULL;
}

TF_DataType TF_TensorType(const TF_Tensor *tensor) {
    return tensor->type;
}

int TF_NumDims(const TF_Tensor *tensor) {
    return tensor->rank;
}

int64_t TF_Dim(const TF_Tensor *tensor, int axis) {
    return axis >= 0 && axis < tensor->rank ? tensor->dims[axis] : -1;
}

int64_t TF_TensorElementCount(const TF_Tensor *tensor) {
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (uint64_t)tensor->dims[axis];
    return (int64_t)count;
}

size_t TF_TensorByteSize(const TF_Tensor *tensor) {
    return tensor->length;
}

void *TF_TensorData(const TF_Tensor *tensor) {
    return tensor->data;
}

size_t TF_TensorDefaultAlignment(void) {
    return ALIGNMENT;
}

bool TF_TensorIsAligned(const TF_Tensor *tensor) {
    return (uintptr_t)tensor->data % ALIGNMENT == 0;
}
