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

/* Formats a tensor's type, such as "f32[2, 3]". */
rn_label cli_tensor_type(const rn_tensor *tensor);
/* Formats a value's type, such as "f32[batch, ?, 3]". */
rn_label cli_value_type(const rn_value *value);

size_t cli_tensor_bytes(const rn_tensor *tensor);
/* Returns the size of the first axis, or 1 for a scalar. */
int64_t cli_tensor_rows(const rn_tensor *tensor);
/* Replaces a tensor by one of that dtype. An error message starts with `context`. */
cli_status cli_tensor_convert(rn_tensor **tensor, rn_dtype dtype, const char *context);

/* One element, widened to f64, i64 or u64. */
typedef union cli_scalar {
    double f;
    int64_t i;
    uint64_t u;
} cli_scalar;

/* Reads and widens `count` elements, starting at `first`. */
cli_status cli_tensor_read(const rn_tensor *tensor, size_t first, size_t count, cli_scalar *out);
/* Narrows and writes `count` elements. The tensor's dtype must be able to hold them. */
cli_status cli_tensor_write(rn_tensor *tensor, size_t first, size_t count, cli_scalar *scalars);
/* Narrows them likewise, and appends their bytes to `elements`. */
cli_status cli_elements_append(rn_text *elements, rn_dtype dtype, size_t count,
                               cli_scalar *scalars);

#endif
