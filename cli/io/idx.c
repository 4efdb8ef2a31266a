/* IDX, the format of MNIST: two zeros, a dtype, a rank, then sizes and data, all big-endian. */
#include "cli/io/source.h"

enum { FIELD = 4 };

static const rn_dtype dtypes[] = {
    [0x08] = RN_U8,  [0x09] = RN_I8,  [0x0b] = RN_I16,
    [0x0c] = RN_I32, [0x0d] = RN_F32, [0x0e] = RN_F64,
};

static rn_dtype dtype_of(const rn_text *bytes) {
    uint8_t code = (uint8_t)bytes->chars[2];
    return code < RN_COUNT(dtypes) ? dtypes[code] : RN_NO_DTYPE;
}

bool cli_is_idx(const rn_text *bytes) {
    return bytes->length >= 3 && !bytes->chars[0] && !bytes->chars[1] && dtype_of(bytes);
}

static void copy_reversed(void *to, const uint8_t *from, size_t count, size_t width) {
    for (size_t start = 0; start < count * width; start += width)
        for (size_t i = 0; i < width; i++)
            ((uint8_t *)to)[start + i] = from[start + width - 1 - i];
}

cli_status cli_read_idx(cli_source *source, rn_tensor **out) {
    const uint8_t *bytes = (const uint8_t *)source->bytes.chars;
    size_t size = source->bytes.length, rank = size < FIELD ? 0 : bytes[3];
    size_t header = FIELD * (1 + rank);
    if (rank > RN_MAX_RANK)
        return cli_fail("%s: the rank, %zu, is above the limit of %d", source->path, rank,
                        RN_MAX_RANK);
    if (size < header)
        return cli_fail("%s: the file is cut short, in its IDX header", source->path);

    rn_dtype dtype = dtype_of(&source->bytes);
    int64_t dims[RN_MAX_RANK];
    /* A double is exact for any real file, and cannot overflow. */
    double data_size = (double)rn_dtype_size(dtype);
    for (size_t axis = 0; axis < rank; axis++) {
        uint32_t dim;
        copy_reversed(&dim, bytes + FIELD * (1 + axis), 1, FIELD);
        dims[axis] = dim;
        data_size *= dim;
    }
    double described = (double)header + data_size;
    if (described != (double)size)
        return cli_fail("%s: the file is %s: it has %zu bytes, and its IDX header describes %.15g",
                        source->path, described > (double)size ? "cut short" : "too long", size,
                        described);
    CLI_TRY(cli_check_in(source->path, rn_tensor_create(dtype, (int)rank, dims, out)));
    copy_reversed(rn_tensor_data(*out), bytes + header, rn_tensor_count(*out),
                  rn_dtype_size(dtype));
    return CLI_DONE;
}
