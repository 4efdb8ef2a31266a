/* Small helpers over the library's tensors and values. */
#include "cli/io/tensors.h"

#include <inttypes.h>
#include <string.h>

/* Returns whichever of f64, i64 and u64 holds every value of the dtype. */
static rn_dtype widest_dtype(rn_dtype dtype) {
    if (cli_is_float(dtype))
        return RN_F64;
    return cli_is_signed(dtype) ? RN_I64 : RN_U64;
}

rn_label cli_tensor_type(const rn_tensor *tensor) {
    rn_label label = rn_label_printf("%s[", rn_dtype_name(rn_tensor_dtype(tensor)));
    for (int axis = 0; axis < rn_tensor_rank(tensor); axis++)
        rn_label_append(&label, "%s%" PRId64, axis ? ", " : "", rn_tensor_dims(tensor)[axis]);
    rn_label_append(&label, "]");
    return label;
}

rn_label cli_value_type(const rn_value *value) {
    rn_label label = rn_label_printf("%s[", rn_dtype_name(rn_value_dtype(value)));
    for (int axis = 0; axis < rn_value_rank(value); axis++) {
        const char *name = rn_value_dim_name(value, axis);
        int64_t size = rn_value_dim(value, axis);
        if (axis)
            rn_label_append(&label, ", ");
        if (size == RN_UNKNOWN)
            rn_label_append(&label, "%s", name ? name : "?");
        else
            rn_label_append(&label, "%" PRId64, size);
    }
    rn_label_append(&label, "%s]", rn_value_rank(value) == RN_UNKNOWN ? "..." : "");
    return label;
}

size_t cli_tensor_bytes(const rn_tensor *tensor) {
    return rn_tensor_count(tensor) * rn_dtype_size(rn_tensor_dtype(tensor));
}

int64_t cli_tensor_rows(const rn_tensor *tensor) {
    return rn_tensor_rank(tensor) ? rn_tensor_dims(tensor)[0] : 1;
}

static char *element_at(const rn_tensor *tensor, size_t index) {
    return (char *)rn_tensor_data(tensor) + index * rn_dtype_size(rn_tensor_dtype(tensor));
}

cli_status cli_tensor_convert(rn_tensor **tensor, rn_dtype dtype, const char *context) {
    if (rn_tensor_dtype(*tensor) == dtype)
        return CLI_DONE;
    rn_tensor *converted;
    CLI_TRY(cli_check_in(context, rn_tensor_convert(*tensor, dtype, &converted)));
    rn_tensor_free(*tensor);
    *tensor = converted;
    return CLI_DONE;
}

static cli_status convert_elements(rn_dtype from, void *source, rn_dtype to, void *target,
                                   size_t count) {
    rn_tensor *view, *converted = NULL;
    rn_status status = rn_tensor_wrap(from, 1, &(int64_t){(int64_t)count}, source, &view);
    if (!status)
        status = rn_tensor_convert(view, to, &converted);
    if (!status)
        memcpy(target, rn_tensor_data(converted), cli_tensor_bytes(converted));
    rn_tensor_free(view);
    rn_tensor_free(converted);
    return cli_check(status);
}

cli_status cli_tensor_read(const rn_tensor *tensor, size_t first, size_t count, cli_scalar *out) {
    rn_dtype dtype = rn_tensor_dtype(tensor);
    return convert_elements(dtype, element_at(tensor, first), widest_dtype(dtype), out, count);
}

cli_status cli_tensor_write(rn_tensor *tensor, size_t first, size_t count, cli_scalar *scalars) {
    rn_dtype dtype = rn_tensor_dtype(tensor);
    return convert_elements(widest_dtype(dtype), scalars, dtype, element_at(tensor, first), count);
}

cli_status cli_elements_append(rn_text *elements, rn_dtype dtype, size_t count,
                               cli_scalar *scalars) {
    size_t bytes = count * rn_dtype_size(dtype);
    char *end = cli_text_reserve(elements, bytes);
    CLI_TRY(convert_elements(widest_dtype(dtype), scalars, dtype, end, count));
    rn_text_commit(elements, bytes);
    return CLI_DONE;
}
