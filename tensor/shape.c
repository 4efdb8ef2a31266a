/* Validating shapes, computing their sizes and strides, and formatting them. */
#include "tensor/shape.h"

#include "tensor/dtype.h"

rn_status rn_shape_make(rn_dtype dtype, int rank, const int64_t *dims, rn_shape *out) {
    if (!rn_dtype_name(dtype))
        return rn_fail(RN_INVALID_ARGUMENT, "%d is not a dtype", (int)dtype);
    if (rank < 0)
        return rn_fail(RN_INVALID_ARGUMENT, "the rank is negative: %d", rank);
    if (rank > RN_MAX_RANK)
        return rn_fail(RN_LIMIT_EXCEEDED, "rank %d is past the limit of %d", rank, RN_MAX_RANK);
    if (rank && !dims)
        return rn_fail(RN_INVALID_ARGUMENT, "'dims' is NULL, for rank %d", rank);
    *out = (rn_shape){.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return rn_fail(RN_INVALID_ARGUMENT, "the size of axis %d is negative: %lld", axis,
                           (long long)dims[axis]);
        out->dims[axis] = dims[axis];
    }
    return rn_shape_check_size(dtype, out);
}

rn_status rn_shape_check_size(rn_dtype dtype, const rn_shape *shape) {
    const int64_t most = RN_MAX_BYTES - 1;
    int64_t room = most / (int64_t)RN_MAX(rn_dtype_size(dtype), 1);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 0)
            room /= shape->dims[axis];
    if (room)
        return RN_OK;
    return rn_fail(RN_LIMIT_EXCEEDED, "%s is too large for any memory: the limit is %s",
                   rn_type_label(dtype, shape, NULL).text, rn_bytes_label((uint64_t)most + 1).text);
}

bool rn_shape_is_known(const rn_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return false;
    return shape->rank >= 0;
}

int64_t rn_shape_product(const rn_shape *shape, int from, int to) {
    int64_t product = 1;
    for (int axis = from; axis < to; axis++) {
        if (shape->dims[axis] < 0)
            return RN_UNKNOWN;
        product *= shape->dims[axis];
    }
    return product;
}

int64_t rn_shape_count(const rn_shape *shape) {
    return shape->rank < 0 ? RN_UNKNOWN : rn_shape_product(shape, 0, shape->rank);
}

uint64_t rn_shape_size(rn_dtype dtype, const rn_shape *shape) {
    return (uint64_t)rn_shape_count(shape) * rn_dtype_size(dtype);
}

size_t rn_shape_bytes(rn_dtype dtype, const rn_shape *shape) {
    uint64_t bytes = rn_shape_size(dtype, shape);
    return bytes > PTRDIFF_MAX ? (size_t)PTRDIFF_MAX + 1 : (size_t)bytes;
}

void rn_shape_strides(const rn_shape *shape, int64_t *out_strides) {
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        out_strides[axis] = stride;
        stride *= shape->dims[axis];
    }
}

rn_label rn_type_label(rn_dtype dtype, const rn_shape *shape, const char *const *dim_names) {
    const char *name = rn_dtype_name(dtype);
    rn_label label = rn_label_printf("%s[%s", name ? name : "", shape->rank < 0 ? "..." : "");
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (axis)
            rn_label_append(&label, ", ");
        if (dim >= 0)
            rn_label_append(&label, "%lld", (long long)dim);
        else if (dim == RN_UNKNOWN || !dim_names)
            rn_label_append(&label, "?");
        else
            rn_label_append(&label, "%s", dim_names[rn_dim_name_index(dim)]);
    }
    rn_label_append(&label, "]");
    return label;
}

rn_label rn_shape_label(const rn_shape *shape) {
    return rn_type_label(RN_NO_DTYPE, shape, NULL);
}
