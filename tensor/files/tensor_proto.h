/* ONNX's TensorProto, inside a model or as a file of its own. */
#ifndef RN_TENSOR_FILES_TENSOR_PROTO_H
#define RN_TENSOR_FILES_TENSOR_PROTO_H

#include "tensor/files/protobuf.h"
#include "tensor/tensor.h"

enum {
    RN_TENSOR_PROTO_DIMS = 1,
    RN_TENSOR_PROTO_DATA_TYPE = 2,
    RN_TENSOR_PROTO_NAME = 8,
    RN_TENSOR_PROTO_RAW_DATA = 9,
    RN_TENSOR_PROTO_EXTERNAL_DATA = 13,
    RN_TENSOR_PROTO_DATA_LOCATION = 14
};

/* Converts ONNX's number for a dtype. An integer of under 8 bits becomes a u8 or an i8. If runnel
 * lacks that dtype, the error names it. */
rn_status rn_tensor_proto_dtype(int64_t code, rn_dtype *out);
/* 2 or 4 for an integer that shares its byte in a file, and 0 for any other number. */
int rn_tensor_proto_packed_bits(int64_t code);
/* Returns ONNX's number for a name such as "FLOAT", or -1. */
int64_t rn_tensor_proto_dtype_code(const char *name);
/* Reads a shape from a repeated field of sizes, and validates it. */
rn_status rn_tensor_proto_shape(rn_message message, uint32_t field, rn_dtype dtype, rn_shape *out);
rn_status rn_tensor_proto_type(rn_message proto, rn_type *out);
/* The same, but packed integers count as their bytes. These keep the tensor's axes if its rows end
 * with a byte, and are otherwise a vector. */
rn_status rn_tensor_proto_stored_type(rn_message proto, rn_type *out);
/* Copies the elements into a new tensor, from whichever field holds them. */
rn_status rn_tensor_proto_decode(rn_message proto, rn_tensor **out);
/* The same, but gives a tensor of the stored type. */
rn_status rn_tensor_proto_decode_stored(rn_message proto, rn_tensor **out);

/* This also accepts a truncated file, so that decoding can report the truncation. */
bool rn_tensor_proto_matches(const uint8_t *bytes, size_t size);

#endif
