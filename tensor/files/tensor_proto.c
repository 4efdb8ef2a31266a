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
} dtypes[] = {{.name = "undefined"},
              {"float", RN_F32, FLOAT_DATA},
              {"uint8", RN_U8, INT32_DATA},
              {"int8", RN_I8, INT32_DATA},
              {"uint16", RN_U16, INT32_DATA},
              {"int16", RN_I16, INT32_DATA},
              {"int32", RN_I32, INT32_DATA},
              {"int64", RN_I64, INT64_DATA},
              {.name = "string"},
              {"bool", RN_BOOL, INT32_DATA},
              {"float16", RN_F16, INT32_DATA},
              {"double", RN_F64, DOUBLE_DATA},
              {"uint32", RN_U32, UINT64_DATA},
              {"uint64", RN_U64, UINT64_DATA},
              {.name = "complex64"},
              {.name = "complex128"},
              {"bfloat16", RN_BF16, INT32_DATA},
              {.name = "float8e4m3fn"},
              {.name = "float8e4m3fnuz"},
              {.name = "float8e5m2"},
              {.name = "float8e5m2fnuz"},
              {.name = "uint4"},
              {.name = "int4"},
              {.name = "float4e2m1"},
              {.name = "float8e8m0"},
              {.name = "uint2"},
              {.name = "int2"}};

rn_status rn_tensor_proto_dtype(int64_t code, rn_dtype *out) {
    if (code < 0 || code >= (int64_t)RN_COUNT(dtypes))
        return rn_fail(RN_UNSUPPORTED, "runnel lacks ONNX's dtype number %" PRId64, code);
    if (!dtypes[code].dtype)
        return rn_fail(RN_UNSUPPORTED, "runnel lacks the dtype '%s'", dtypes[code].name);
    *out = dtypes[code].dtype;
    return RN_OK;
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

rn_status rn_tensor_proto_decode(rn_message proto, rn_tensor **out) {
    rn_type type;
    RN_TRY(rn_tensor_proto_type(proto, &type));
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
