/* The definition of rn_tensor, which the public header keeps opaque. */
#ifndef RN_TENSOR_TENSOR_H
#define RN_TENSOR_TENSOR_H

#include "tensor/shape.h"

enum { RN_HOST = -1 };

struct rn_tensor {
    rn_dtype dtype;
    rn_shape shape;
    void *data;
    size_t capacity;   /* the size of `data`, in bytes */
    int gpu;           /* the GPU that holds `data`, or RN_HOST */
    bool is_read_only; /* its lender says so */
    bool is_meta;      /* it has no `data` and no `owner` */
    /* Reallocates `data` to hold at least `bytes`, without copying. A failure keeps the old memory.
     * It is NULL if the memory is borrowed. */
    rn_status (*grow)(rn_tensor *tensor, size_t bytes);
    /* Frees `data`. It is NULL if the caller owns the memory. */
    void (*release)(rn_tensor *tensor);
    void *owner; /* context for `grow` and `release` */
};

static inline bool rn_tensor_has_type(const rn_tensor *tensor, rn_dtype dtype,
                                      const rn_shape *shape) {
    return tensor->dtype == dtype && rn_shape_equal(&tensor->shape, shape);
}

/* Allocates a host tensor that owns its memory, which is not initialised. */
rn_status rn_tensor_alloc(rn_dtype dtype, const rn_shape *shape, rn_tensor **out);
/* Gives a tensor another type. Its contents become unspecified; a failure changes nothing. */
rn_status rn_tensor_retype(rn_tensor *tensor, rn_dtype dtype, const rn_shape *shape);
size_t rn_tensor_bytes(const rn_tensor *tensor);
/* Returns the error for an attempt to write into a read-only tensor. */
rn_status rn_tensor_refuse_writing(void);
/* Rejects a meta tensor. */
rn_status rn_tensor_require_memory(const rn_tensor *tensor);
/* Rejects that, and a tensor on a GPU. Call it before reading `data`. */
rn_status rn_tensor_require_host(const rn_tensor *tensor);

#endif
