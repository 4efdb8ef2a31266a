/* Shapes. In a graph, a shape may be only partly known. */
#ifndef RN_TENSOR_SHAPE_H
#define RN_TENSOR_SHAPE_H

#include "base/text.h"

/* The rank may be RN_UNKNOWN. A dimension is a size, or RN_UNKNOWN, or a number below that which
 * encodes a named (symbolic) dimension. A name stands for the same size wherever it appears. */
typedef struct rn_shape {
    int rank;
    int64_t dims[RN_MAX_RANK];
} rn_shape;

typedef struct rn_type {
    rn_dtype dtype;
    rn_shape shape;
} rn_type;

static inline int64_t rn_named_dim(size_t name_index) {
    return -2 - (int64_t)name_index;
}
static inline size_t rn_dim_name_index(int64_t dim) {
    return (size_t)(-2 - dim);
}

/* A shape's nonzero sizes times its element size must stay below this, so that sums of strides and
 * of sizes cannot overflow. */
#define RN_MAX_BYTES (INT64_C(1) << 56)

/* Builds a shape from a rank and sizes that a caller or a file supplied, and validates them. */
rn_status rn_shape_make(rn_dtype dtype, int rank, const int64_t *dims, rn_shape *out);
/* Rejects a shape whose known sizes exceed RN_MAX_BYTES. */
rn_status rn_shape_check_size(rn_dtype dtype, const rn_shape *shape);

bool rn_shape_is_known(const rn_shape *shape);
/* Returns the product of the dimensions in [from, to), or RN_UNKNOWN. */
int64_t rn_shape_product(const rn_shape *shape, int from, int to);
/* Returns the number of elements, or RN_UNKNOWN. */
int64_t rn_shape_count(const rn_shape *shape);
/* The bytes in a tensor whose shape is fully known. */
uint64_t rn_shape_size(rn_dtype dtype, const rn_shape *shape);
/* The same for one that is to be in memory. If size_t is too narrow, it gives a size that no
 * allocation can have. */
size_t rn_shape_bytes(rn_dtype dtype, const rn_shape *shape);
/* Computes the row-major strides, in elements. */
void rn_shape_strides(const rn_shape *shape, int64_t *out_strides);

static inline bool rn_shape_equal(const rn_shape *a, const rn_shape *b) {
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

/* Formats a type, such as "f32[batch, 3]". If `dim_names` is NULL, every unknown size is "?". */
rn_label rn_type_label(rn_dtype dtype, const rn_shape *shape, const char *const *dim_names);
/* Formats a shape, such as "[?, 3]". */
rn_label rn_shape_label(const rn_shape *shape);

#endif
