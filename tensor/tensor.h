/* The inside of a tensor. */
#ifndef RN_TENSOR_TENSOR_H
#define RN_TENSOR_TENSOR_H

#include "tensor/shape.h"

enum { RN_HOST = -1 };

struct rn_tensor {
    rn_dtype dtype;
    rn_shape shape;
    void *data;
    size_t capacity; /* bytes at data */
    int gpu;         /* the GPU whose memory data is, or RN_HOST */
    /* Replaces data by at least `bytes`, keeping the old on failure. NULL for borrowed memory. */
    rn_status (*grow)(rn_tensor *tensor, size_t bytes);
    /* Lets go of data. NULL where the caller keeps it. */
    void (*release)(rn_tensor *tensor);
    void *owner; /* for those two */
};

static inline bool rn_tensor_has_type(const rn_tensor *tensor, rn_dtype dtype,
                                      const rn_shape *shape) {
    return tensor->dtype == dtype && rn_shape_equal(&tensor->shape, shape);
}

/* A host tensor that owns its memory, which is not initialised. */
rn_status rn_tensor_alloc(rn_dtype dtype, const rn_shape *shape, rn_tensor **out);
/* Gives a tensor another type. Its contents become unspecified; a failure changes nothing. */
rn_status rn_tensor_retype(rn_tensor *tensor, rn_dtype dtype, const rn_shape *shape);
size_t rn_tensor_bytes(const rn_tensor *tensor);
/* Refuses a tensor on a GPU, for code that is about to read its data. */
rn_status rn_tensor_require_host(const rn_tensor *tensor);

#endif
