/* Tensors in host memory. */
#include "tensor/tensor.h"

#include "base/memory.h"
#include "base/platform/float_mode.h"
#include "base/platform/system.h"
#include "tensor/dtype.h"

static void release_host_memory(rn_tensor *tensor) {
    rn_aligned_free(tensor->data);
}

static rn_status replace_memory(rn_tensor *tensor, size_t bytes, void *(*alloc)(size_t)) {
    /* With overcommit, an impossible allocation would succeed, and using it would kill the
     * process. */
    const size_t surely_small = 64U << 20;
    bool may_fit = bytes <= surely_small || bytes <= rn_system_memory();
    void *data = may_fit ? alloc(bytes) : NULL;
    if (!data)
        return rn_fail(RN_OUT_OF_MEMORY, "out of memory for a tensor of %s",
                       rn_bytes_label(bytes).text);
    release_host_memory(tensor);
    tensor->data = data;
    tensor->capacity = bytes;
    return RN_OK;
}

static rn_status grow_host_memory(rn_tensor *tensor, size_t bytes) {
    return replace_memory(tensor, (size_t)rn_grown_bytes(tensor->capacity, bytes),
                          rn_aligned_alloc);
}

static rn_status new_tensor(rn_dtype dtype, const rn_shape *shape, void *(*alloc)(size_t),
                            rn_tensor **out) {
    rn_tensor *tensor = rn_alloc(sizeof *tensor);
    if (!tensor)
        return rn_out_of_memory();
    *tensor = (rn_tensor){.dtype = dtype,
                          .shape = *shape,
                          .gpu = RN_HOST,
                          .grow = grow_host_memory,
                          .release = release_host_memory};
    rn_status status = replace_memory(tensor, rn_tensor_bytes(tensor), alloc);
    if (status)
        rn_free(tensor);
    else
        *out = tensor;
    return status;
}

rn_status rn_tensor_alloc(rn_dtype dtype, const rn_shape *shape, rn_tensor **out) {
    return new_tensor(dtype, shape, rn_aligned_alloc, out);
}

rn_status rn_tensor_retype(rn_tensor *tensor, rn_dtype dtype, const rn_shape *shape) {
    if (rn_tensor_has_type(tensor, dtype, shape))
        return RN_OK;
    size_t bytes = rn_shape_bytes(dtype, shape);
    if (!tensor->grow && (tensor->dtype != dtype || bytes > tensor->capacity))
        return rn_fail(RN_INVALID_ARGUMENT, "%s does not fit the wrapped tensor, which is %s",
                       rn_type_label(dtype, shape, NULL).text,
                       rn_type_label(tensor->dtype, &tensor->shape, NULL).text);
    if (bytes > tensor->capacity)
        RN_TRY(tensor->grow(tensor, bytes));
    tensor->dtype = dtype;
    tensor->shape = *shape;
    return RN_OK;
}

size_t rn_tensor_bytes(const rn_tensor *tensor) {
    return rn_shape_bytes(tensor->dtype, &tensor->shape);
}

rn_status rn_tensor_refuse_writing(void) {
    return rn_fail(RN_INVALID_ARGUMENT, "the tensor is read-only, as DLPack gave it");
}

rn_status rn_tensor_require_memory(const rn_tensor *tensor) {
    if (!tensor->is_meta)
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT,
                   "a meta tensor has no memory, and only rn_session_explain takes one");
}

rn_status rn_tensor_require_host(const rn_tensor *tensor) {
    RN_TRY(rn_tensor_require_memory(tensor));
    if (tensor->gpu == RN_HOST)
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT,
                   "the tensor is on /device:GPU:%d; rn_tensor_copy brings it to the host",
                   tensor->gpu);
}

rn_status rn_tensor_create(rn_dtype dtype, int rank, const int64_t *dims, rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    rn_shape shape;
    RN_TRY(rn_shape_make(dtype, rank, dims, &shape));
    return new_tensor(dtype, &shape, rn_aligned_zalloc, tensor);
}

rn_status rn_tensor_wrap(rn_dtype dtype, int rank, const int64_t *dims, void *data,
                         rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    rn_shape shape;
    RN_TRY(rn_shape_make(dtype, rank, dims, &shape));
    size_t bytes = rn_shape_bytes(dtype, &shape);
    if (bytes)
        RN_REQUIRE(data);
    if ((uintptr_t)data % rn_dtype_size(dtype))
        return rn_fail(RN_INVALID_ARGUMENT, "the data is not aligned to %zu bytes, as %s needs",
                       rn_dtype_size(dtype), rn_dtype_name(dtype));
    *tensor = rn_alloc(sizeof **tensor);
    if (!*tensor)
        return rn_out_of_memory();
    **tensor = (rn_tensor){
        .dtype = dtype, .shape = shape, .data = data, .capacity = bytes, .gpu = RN_HOST};
    return RN_OK;
}

rn_status rn_tensor_create_meta(rn_dtype dtype, int rank, const int64_t *dims, int gpu,
                                rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    rn_shape shape;
    RN_TRY(rn_shape_make(dtype, rank, dims, &shape));
    if (gpu < RN_HOST)
        return rn_fail(RN_INVALID_ARGUMENT, "'gpu' is %d, and must be -1 or a GPU's number", gpu);
    *tensor = rn_alloc(sizeof **tensor);
    if (!*tensor)
        return rn_out_of_memory();
    **tensor = (rn_tensor){.dtype = dtype, .shape = shape, .gpu = gpu, .is_meta = true};
    return RN_OK;
}

static rn_status convert_elements(const rn_tensor *from, rn_tensor *to) {
    int64_t count = rn_shape_count(&from->shape);
    /* Most conversions are of NumPy's and the parsers' doubles, for a model of floats. */
    if (from->dtype == RN_F64 && to->dtype == RN_F32) {
        for (int64_t i = 0; i < count; i++)
            ((float *)to->data)[i] = (float)((const double *)from->data)[i];
        return RN_OK;
    }
    bool to_float = rn_dtype_in(to->dtype, RN_FLOATS);
    bool needs_cast = to_float != rn_dtype_in(from->dtype, RN_FLOATS);
    for (int64_t i = 0; i < count; i++) {
        rn_scalar value = rn_scalar_load(from->dtype, from->data, i);
        if (!to_float && !rn_scalar_fits(value, from->dtype, to->dtype))
            return rn_fail(RN_INVALID_ARGUMENT, "element %lld is %s, which %s cannot hold",
                           (long long)i, rn_scalar_label(value, from->dtype).text,
                           rn_dtype_name(to->dtype));
        if (needs_cast)
            value = rn_scalar_cast(value, from->dtype, to->dtype);
        rn_scalar_store(to->dtype, to->data, i, value);
    }
    return RN_OK;
}

rn_status rn_tensor_convert(const rn_tensor *tensor, rn_dtype dtype, rn_tensor **converted) {
    RN_REQUIRE(converted);
    *converted = NULL;
    RN_REQUIRE(tensor);
    RN_TRY(rn_tensor_require_host(tensor));
    rn_tensor *result;
    RN_TRY(rn_tensor_create(dtype, tensor->shape.rank, tensor->shape.dims, &result));
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = rn_float_mode_leave(&host, convert_elements(tensor, result));
    if (status)
        rn_tensor_free(result);
    else
        *converted = result;
    return status;
}

void rn_tensor_free(rn_tensor *tensor) {
    if (tensor && tensor->release)
        tensor->release(tensor);
    rn_free(tensor);
}

rn_dtype rn_tensor_dtype(const rn_tensor *tensor) {
    return tensor ? tensor->dtype : RN_NO_DTYPE;
}

int rn_tensor_rank(const rn_tensor *tensor) {
    return tensor ? tensor->shape.rank : 0;
}

const int64_t *rn_tensor_dims(const rn_tensor *tensor) {
    return tensor ? tensor->shape.dims : NULL;
}

size_t rn_tensor_count(const rn_tensor *tensor) {
    return tensor ? (size_t)rn_shape_count(&tensor->shape) : 0;
}

void *rn_tensor_data(const rn_tensor *tensor) {
    return tensor ? tensor->data : NULL;
}

int rn_tensor_gpu(const rn_tensor *tensor) {
    return tensor ? tensor->gpu : RN_HOST;
}
