/* Small helpers over the library's tensors and values. */
#ifndef CLI_IO_TENSORS_H
#define CLI_IO_TENSORS_H

#include "cli/common.h"

static inline bool cli_is_float(rn_dtype dtype) {
    return dtype >= RN_F16 && dtype <= RN_F64;
}
static inline bool cli_is_signed(rn_dtype dtype) {
    return dtype >= RN_I8 && dtype <= RN_I64;
}

/* "f32[2, 3]" */
rn_label cli_tensor_type(const rn_tensor *tensor);
/* "f32[batch, ?, 3]" */
rn_label cli_value_type(const rn_value *value);

size_t cli_tensor_bytes(const rn_tensor *tensor);
/* The size of the first axis; 1 for a scalar. */
int64_t cli_tensor_rows(const rn_tensor *tensor);
/* Zeros, of the type of `like` but for the number of rows. */
cli_status cli_tensor_create_rows(const rn_tensor *like, int64_t rows, rn_tensor **out);
/* A view of some rows of a tensor that has at least one. */
cli_status cli_tensor_view_rows(const rn_tensor *tensor, int64_t first, int64_t rows,
                                rn_tensor **out);
/* Replaces a tensor by one of that dtype. An error starts with `place`. */
cli_status cli_tensor_convert(rn_tensor **tensor, rn_dtype dtype, const char *place);

/* An element of a tensor whose dtype is the widest of its kind. */
typedef union cli_scalar {
    double f;
    int64_t i;
    uint64_t u;
} cli_scalar;

/* Widens `count` elements from `first` on. */
cli_status cli_tensor_read(const rn_tensor *tensor, size_t first, size_t count, cli_scalar *out);
/* The reverse; the tensor's dtype must be able to hold them. */
cli_status cli_tensor_write(rn_tensor *tensor, size_t first, size_t count, cli_scalar *scalars);

#endif
