/* Reads a node's attributes from the file, and converts TensorFlow's dtypes and shapes. */
#include <string.h>

#include "formats/graphdef/file.h"

enum { MOST_ATTRIBUTES = 256 };
enum { KEY = 1, VALUE = 2 };                  /* the fields of a map entry */
enum { DIM = 2, UNKNOWN_RANK = 3, SIZE = 1 }; /* the fields of a TensorShapeProto and its Dim */
/* added to a dtype's code for a reference to a variable */
enum { REFERENCE = 100 };

rn_status rn_tf_read_attributes(rn_tf_file *file, rn_message message, uint32_t number,
                                rn_tf_attributes *out) {
    size_t count = rn_message_count(message, number);
    if (count > MOST_ATTRIBUTES)
        return rn_fail(RN_LIMIT_EXCEEDED, "it has %zu attributes, and the limit is %d", count,
                       MOST_ATTRIBUTES);
    rn_tf_attribute *items = RN_NEW(&file->arena, rn_tf_attribute, count);
    if (!items)
        return RN_OUT_OF_MEMORY;
    *out = (rn_tf_attributes){items, 0};
    for (rn_field field; rn_message_seek(&message, number, &field);) {
        rn_message entry = rn_field_body(&field);
        items[out->count++] =
            (rn_tf_attribute){rn_message_body(entry, KEY), rn_message_body(entry, VALUE)};
    }
    return RN_OK;
}

rn_message rn_tf_find_attribute(rn_tf_attributes attributes, const char *name, size_t length) {
    for (int i = attributes.count; length && i-- > 0;) {
        const rn_tf_attribute *attribute = &attributes.items[i];
        if (rn_message_size(attribute->name) == length && !memcmp(attribute->name.at, name, length))
            return attribute->value;
    }
    return (rn_message){0};
}

rn_message rn_tf_own_field(const rn_tf_node *node, const char *name, uint32_t number) {
    return rn_message_body(rn_tf_find_attribute(node->attributes, name, strlen(name)), number);
}

rn_numbers rn_tf_dtype_codes(rn_message list) {
    return (rn_numbers){.message = list, .number = RN_TF_TYPE, .type = RN_WIRE_VARINT};
}

static int64_t without_reference(int64_t code) {
    return code > REFERENCE ? code - REFERENCE : code;
}

rn_dtype rn_tf_dtype(int64_t code) {
    static const uint8_t dtypes[] = {
        [1] = RN_F32,  [2] = RN_F64,  [3] = RN_I32,   [4] = RN_U8,    [5] = RN_I16,
        [6] = RN_I8,   [9] = RN_I64,  [10] = RN_BOOL, [14] = RN_BF16, [17] = RN_U16,
        [19] = RN_F16, [22] = RN_U32, [23] = RN_U64};
    uint64_t index = (uint64_t)without_reference(code);
    return index < RN_COUNT(dtypes) ? (rn_dtype)dtypes[index] : RN_NO_DTYPE;
}

rn_status rn_tf_check_dtype(int64_t code, rn_dtype *out) {
    static const char *const kinds[] = {[RN_TF_DT_STRING] = "string",
                                        [8] = "complex",
                                        [11] = "quantised",
                                        [12] = "quantised",
                                        [13] = "quantised",
                                        [15] = "quantised",
                                        [16] = "quantised",
                                        [18] = "complex",
                                        [RN_TF_DT_RESOURCE] = "resource",
                                        [RN_TF_DT_VARIANT] = "variant"};
    *out = rn_tf_dtype(code);
    if (*out)
        return RN_OK;
    uint64_t index = (uint64_t)without_reference(code);
    if (index < RN_COUNT(kinds) && kinds[index])
        return rn_fail(RN_UNSUPPORTED, "runnel has no %s tensors", kinds[index]);
    return rn_fail(RN_UNSUPPORTED, "runnel has no dtype for TensorFlow's DataType %lld",
                   (long long)code);
}

rn_status rn_tf_read_shape(rn_message shape, rn_shape *out) {
    *out = (rn_shape){.rank = RN_UNKNOWN};
    if (rn_message_int(shape, UNKNOWN_RANK))
        return RN_OK;
    size_t rank = rn_message_count(shape, DIM);
    if (rank > RN_MAX_RANK)
        return rn_fail(RN_LIMIT_EXCEEDED, "a rank of %zu passes the limit of %d", rank,
                       RN_MAX_RANK);
    out->rank = 0;
    for (rn_field dim; rn_message_seek(&shape, DIM, &dim);) {
        int64_t size = rn_message_int(rn_field_body(&dim), SIZE);
        out->dims[out->rank++] = RN_MAX(size, RN_UNKNOWN);
    }
    return RN_OK;
}
