/* Tensors over the bytes of a file: borrowed from its blob, deferred, or else copied. */
#include <string.h>

#include "base/deferred.h"
#include "tensor/files/tensor_file.h"

static void release_blob(rn_tensor *tensor) {
    rn_blob_release(tensor->owner);
}

rn_blob *rn_tensor_blob(const rn_tensor *tensor) {
    return tensor->release == release_blob ? tensor->owner : NULL;
}

rn_status rn_tensor_borrow(rn_blob *blob, const void *data, const rn_type *type, rn_tensor **out) {
    *out = rn_alloc(sizeof **out);
    if (!*out)
        return rn_out_of_memory();
    **out = (rn_tensor){.dtype = type->dtype,
                        .shape = type->shape,
                        .data = (void *)data,
                        .capacity = rn_shape_bytes(type->dtype, &type->shape),
                        .gpu = RN_HOST,
                        .release = release_blob,
                        .owner = rn_blob_retain(blob)};
    return RN_OK;
}

static rn_status defer(const rn_blob *whole, rn_bytes bytes, const rn_type *type, rn_tensor **out) {
    size_t offset = (size_t)((const uint8_t *)bytes.data - whole->bytes);
    rn_blob *part;
    RN_TRY(rn_blob_defer(whole->file, offset, bytes.size, bytes.data, &part));
    rn_status status = rn_tensor_borrow(part, NULL, type, out);
    rn_blob_release(part);
    return status;
}

/* A misaligned tensor up to this size is copied. That covers all that a graph computes with as it
 * loads. */
enum { LARGEST_REALIGNED = 16384 };

static rn_status check_size(size_t size, const rn_type *type) {
    size_t wanted = rn_shape_bytes(type->dtype, &type->shape);
    if (size == wanted)
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "%s takes %zu bytes, but the file gives it %zu",
                   rn_type_label(type->dtype, &type->shape, NULL).text, wanted, size);
}

rn_status rn_tensor_from_blob(rn_blob *blob, rn_bytes bytes, const rn_type *type, rn_tensor **out) {
    RN_TRY(check_size(bytes.size, type));
    size_t wanted = bytes.size;
    bool is_in_blob = blob && wanted && (uintptr_t)bytes.data - (uintptr_t)blob->bytes < blob->size;
    if (is_in_blob && blob->file && wanted >= RN_SMALLEST_DEFERRED_RANGE)
        return defer(blob, bytes, type, out);
    bool is_weights = type->dtype == RN_F32 && wanted > LARGEST_REALIGNED;
    bool is_aligned = (uintptr_t)bytes.data % rn_dtype_size(type->dtype) == 0;
    if (is_in_blob && !blob->file && (is_aligned || is_weights))
        return rn_tensor_borrow(blob, bytes.data, type, out);
    RN_TRY(rn_tensor_alloc(type->dtype, &type->shape, out));
    if (wanted)
        memcpy((*out)->data, bytes.data, wanted);
    return RN_OK;
}

rn_status rn_tensor_from_range(rn_open_file *file, uint64_t offset, size_t size,
                               const rn_type *type, rn_tensor **out) {
    RN_TRY(check_size(size, type));
    rn_blob *part;
    RN_TRY(size >= RN_SMALLEST_DEFERRED_RANGE ? rn_blob_defer(file, offset, size, NULL, &part)
                                              : rn_blob_read_range(file, offset, size, &part));
    rn_status status = rn_tensor_borrow(part, part->bytes, type, out);
    rn_blob_release(part);
    return status;
}
