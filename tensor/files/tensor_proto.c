/* ONNX's TensorProto, inside a model or as a file of its own. */
#include "tensor/files/tensor_proto.h"

#include <inttypes.h>

#include "tensor/dtype.h"
#include "tensor/files/tensor_file.h"

enum { FLOAT_DATA = 4, INT32_DATA = 5, INT64_DATA = 7, DOUBLE_DATA = 10, UINT64_DATA = 11 };

/* The index is ONNX's number for the dtype. `field` holds the elements if raw_data is absent. */
static const struct {
    char name[16];
    rn_dtype dtype;
    uint8_t field;
    uint8_t packed_bits;
} dtypes[] = {{.name = "undefined"},
              {"float", RN_F32, FLOAT_DATA, 0},
              {"uint8", RN_U8, INT32_DATA, 0},
              {"int8", RN_I8, INT32_DATA, 0},
              {"uint16", RN_U16, INT32_DATA, 0},
              {"int16", RN_I16, INT32_DATA, 0},
              {"int32", RN_I32, INT32_DATA, 0},
              {"int64", RN_I64, INT64_DATA, 0},
              {.name = "string"},
              {"bool", RN_BOOL, INT32_DATA, 0},
              {"float16", RN_F16, INT32_DATA, 0},
              {"double", RN_F64, DOUBLE_DATA, 0},
              {"uint32", RN_U32, UINT64_DATA, 0},
              {"uint64", RN_U64, UINT64_DATA, 0},
              {.name = "complex64"},
              {.name = "complex128"},
              {"bfloat16", RN_BF16, INT32_DATA, 0},
              {.name = "float8e4m3fn"},
              {.name = "float8e4m3fnuz"},
              {.name = "float8e5m2"},
              {.name = "float8e5m2fnuz"},
              {"uint4", RN_U8, INT32_DATA, 4},
              {"int4", RN_I8, INT32_DATA, 4},
              {.name = "float4e2m1"},
              {.name = "float8e8m0"},
              {"uint2", RN_U8, INT32_DATA, 2},
              {"int2", RN_I8, INT32_DATA, 2}};

rn_status rn_tensor_proto_dtype(int64_t code, rn_dtype *out) {
    if (code < 0 || code >= (int64_t)RN_COUNT(dtypes))
        return rn_fail(RN_UNSUPPORTED, "runnel lacks ONNX's dtype number %" PRId64, code);
    if (!dtypes[code].dtype)
        return rn_fail(RN_UNSUPPORTED, "runnel lacks the dtype '%s'", dtypes[code].name);
    *out = dtypes[code].dtype;
    return RN_OK;
}

int rn_tensor_proto_packed_bits(int64_t code) {
    return code >= 0 && code < (int64_t)RN_COUNT(dtypes) ? dtypes[code].packed_bits : 0;
}

int64_t rn_tensor_proto_dtype_code(const char *name) {
    for (size_t code = 0; code < RN_COUNT(dtypes); code++)
        if (rn_equal_ignoring_case(name, dtypes[code].name))
            return (int64_t)code;
    return -1;
}

rn_status rn_tensor_proto_shape(rn_message message, uint32_t field, rn_dtype dtype, rn_shape *out) {
    int64_t dims[RN_MAX_RANK] = {0};
    int rank = 0;
    rn_numbers sizes = {.message = message, .number = field, .type = RN_WIRE_VARINT};
    for (uint64_t size; rn_numbers_next(&sizes, &size); dims[rank++] = (int64_t)size)
        if (rank == RN_MAX_RANK)
            return rn_fail(RN_UNSUPPORTED, "the rank passes the limit of %d", RN_MAX_RANK);
    return rn_shape_make(dtype, rank, dims, out) ? RN_BAD_FILE : RN_OK;
}

rn_status rn_tensor_proto_type(rn_message proto, rn_type *out) {
    int64_t code = rn_message_int(proto, RN_TENSOR_PROTO_DATA_TYPE);
    if (proto.file)
        RN_TRY(rn_proto_status(proto.file));
    RN_TRY(rn_tensor_proto_dtype(code, &out->dtype));
    return rn_tensor_proto_shape(proto, RN_TENSOR_PROTO_DIMS, out->dtype, &out->shape);
}

static int packed_bits_of(rn_message proto) {
    return rn_tensor_proto_packed_bits(rn_message_int(proto, RN_TENSOR_PROTO_DATA_TYPE));
}

rn_status rn_tensor_proto_stored_type(rn_message proto, rn_type *out) {
    RN_TRY(rn_tensor_proto_type(proto, out));
    int bits = packed_bits_of(proto);
    if (!bits)
        return RN_OK;
    rn_shape *shape = &out->shape;
    int per_byte = 8 / bits;
    if (shape->rank && shape->dims[shape->rank - 1] % per_byte == 0)
        shape->dims[shape->rank - 1] /= per_byte;
    else
        *shape = (rn_shape){1, {(rn_shape_count(shape) + per_byte - 1) / per_byte}};
    return RN_OK;
}

static rn_status decode_numbers(rn_message proto, const rn_type *type, rn_tensor **out) {
    uint32_t field = dtypes[rn_message_int(proto, RN_TENSOR_PROTO_DATA_TYPE)].field;
    rn_numbers numbers = {.message = proto,
                          .number = field,
                          .type = field == FLOAT_DATA    ? RN_WIRE_FIXED32
                                  : field == DOUBLE_DATA ? RN_WIRE_FIXED64
                                                         : RN_WIRE_VARINT};
    size_t count = rn_numbers_count(numbers), width = rn_dtype_size(type->dtype);
    RN_TRY(rn_proto_status(proto.file));
    if ((int64_t)count != rn_shape_count(&type->shape))
        return rn_fail(RN_BAD_FILE, "it is %s, but the file gives it %zu elements",
                       rn_type_label(type->dtype, &type->shape, NULL).text, count);
    RN_TRY(rn_tensor_alloc(type->dtype, &type->shape, out));
    /* Every field stores an element's bit pattern, even for a 16-bit float, so the low bytes are
     * copied. */
    uint8_t *to = (*out)->data;
    for (uint64_t bits; count-- && rn_numbers_next(&numbers, &bits);)
        for (size_t i = 0; i < width; i++)
            *to++ = (uint8_t)(bits >> 8 * i);
    return RN_OK;
}

rn_status rn_tensor_proto_decode_stored(rn_message proto, rn_tensor **out) {
    rn_type type;
    RN_TRY(rn_tensor_proto_stored_type(proto, &type));
    if (rn_message_int(proto, RN_TENSOR_PROTO_DATA_LOCATION))
        return rn_fail(RN_BAD_FILE, "its elements are in another file, as only a model's may be");
    rn_message raw = rn_message_body(proto, RN_TENSOR_PROTO_RAW_DATA);
    rn_bytes bytes = {raw.at, rn_message_size(raw)};
    RN_TRY(bytes.size ? rn_tensor_from_blob(NULL, bytes, &type, out)
                      : decode_numbers(proto, &type, out));
    uint8_t *bools = (*out)->data;
    for (size_t i = 0; type.dtype == RN_BOOL && i < rn_tensor_count(*out); i++)
        bools[i] = bools[i] != 0;
    return RN_OK;
}

/* The lowest bits of a byte come first. */
static rn_status unpack(rn_message proto, const uint8_t *bytes, rn_tensor **out) {
    rn_type type;
    RN_TRY(rn_tensor_proto_type(proto, &type));
    RN_TRY(rn_tensor_alloc(type.dtype, &type.shape, out));
    size_t bits = (size_t)packed_bits_of(proto);
    int sign = type.dtype == RN_I8 ? (1 << bits) / 2 : 0;
    for (size_t i = 0; i < rn_tensor_count(*out); i++) {
        int field = bytes[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1);
        ((uint8_t *)(*out)->data)[i] = (uint8_t)((field ^ sign) - sign);
    }
    return RN_OK;
}

rn_status rn_tensor_proto_decode(rn_message proto, rn_tensor **out) {
    if (!packed_bits_of(proto))
        return rn_tensor_proto_decode_stored(proto, out);
    rn_tensor *stored = NULL;
    RN_TRY(rn_tensor_proto_decode_stored(proto, &stored));
    rn_status status = unpack(proto, stored->data, out);
    rn_tensor_free(stored);
    return status;
}

/* A TensorProto has no signature, and its fields may come in any order. So this looks for its dtype
 * among the fields that it can have. Damage after that is left for the decoder to report. */
bool rn_tensor_proto_matches(const uint8_t *bytes, size_t size) {
    enum { LAST_FIELD = 16 }; /* metadata_props */
    rn_proto file = {.start = bytes};
    rn_message message = rn_proto_root(&file, size);
    for (rn_field field; rn_message_next(&message, &field) && field.number <= LAST_FIELD;)
        if (field.number == RN_TENSOR_PROTO_DATA_TYPE)
            return field.type == RN_WIRE_VARINT && field.bits > 0 && field.bits < RN_COUNT(dtypes);
    return false;
}
