/* A model's constants: dense or sparse, in its own file or in others beside it. */
#include <inttypes.h>
#include <string.h>

#include "base/platform/library.h"
#include "formats/onnx/model.h"
#include "formats/onnx/quantization.h"
#include "ops/formula.h"
#include "tensor/files/tensor_file.h"

enum { ENTRY_KEY = 1, ENTRY_VALUE };

static rn_status locate(rn_onnx_model *model, const char *location, const char **out) {
    if (!rn_path_is_absolute(location)) {
        RN_TRY(rn_graph_find_inside(model->graph, location, out));
        if (*out)
            return RN_OK;
        const char *path = rn_path_join(&model->arena, model->graph->folder, location);
        if (!path)
            return RN_OUT_OF_MEMORY;
        if (!rn_path_is_file(path))
            return rn_fail(RN_BAD_FILE,
                           "its external data should be in the model's folder, but there is no "
                           "file %.600s",
                           path);
    }
    return rn_fail(RN_BAD_FILE,
                   "external data must lie inside the model's folder, by a relative path, and "
                   "'%.300s' leads outside it or is absolute",
                   location);
}

/* Many locations may lead to one file, which is read once. */
static rn_status read_file(rn_onnx_model *model, const char *path, rn_blob **out) {
    *out = rn_map_get(&model->files, path, strlen(path));
    if (*out)
        return RN_OK;
    RN_TRY(rn_graph_read_file(model->graph, path, out));
    model->on_disk += (*out)->size;
    rn_status status = rn_map_put(&model->files, path, strlen(path), *out);
    if (status)
        rn_blob_release(*out);
    return status;
}

static rn_status open_file(rn_onnx_model *model, rn_message location, rn_blob **out) {
    *out = rn_onnx_map_get(&model->locations, location);
    if (*out)
        return RN_OK;
    const char *path = rn_message_text(&model->arena, location);
    if (!path)
        return RN_OUT_OF_MEMORY;
    if (!*path)
        return rn_fail(RN_BAD_FILE, "its external data has no location");
    RN_TRY(locate(model, path, &path));
    RN_TRY(read_file(model, path, out));
    return rn_onnx_map_put(&model->locations, location, *out);
}

void rn_onnx_close_files(rn_onnx_model *model) {
    for (size_t i = 0; i < model->files.capacity; i++)
        if (model->files.entries[i].key)
            rn_blob_release(model->files.entries[i].value);
    rn_map_release(&model->files);
    rn_map_release(&model->locations);
    rn_map_release(&model->packed);
}

static rn_message external_entry(rn_message proto, const char *key) {
    for (rn_field entry; rn_message_seek(&proto, RN_TENSOR_PROTO_EXTERNAL_DATA, &entry);)
        if (rn_message_equals(rn_message_body(rn_field_body(&entry), ENTRY_KEY), key))
            return rn_message_body(entry.body, ENTRY_VALUE);
    return (rn_message){0};
}

/* Leaves `number` as it is if there is no such entry. */
static rn_status external_number(rn_message proto, const char *key, uint64_t *number) {
    rn_message text = external_entry(proto, key);
    size_t size = rn_message_size(text);
    if (!size || rn_parse_unsigned((const char *)text.at, size, number))
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "its external data has the %s '%s'", key, rn_onnx_label(text).text);
}

static rn_status find_external(rn_onnx_model *model, rn_message proto, const rn_type *type,
                               rn_blob **out_blob, uint64_t *out_offset, size_t *out_size) {
    rn_message location = external_entry(proto, "location");
    uint64_t offset = 0, length = 0;
    RN_TRY(external_number(proto, "offset", &offset));
    RN_TRY(external_number(proto, "length", &length));
    RN_TRY(open_file(model, location, out_blob));
    if (!length)
        length = rn_shape_bytes(type->dtype, &type->shape);
    size_t size = (*out_blob)->size;
    if (offset > size || length > size - offset)
        return rn_fail(RN_BAD_FILE,
                       "it takes %" PRIu64 " bytes from offset %" PRIu64
                       " of '%s', which has only %zu",
                       length, offset, rn_onnx_label(location).text, size);
    *out_offset = offset;
    *out_size = (size_t)length;
    return RN_OK;
}

static rn_status read_tensor(rn_onnx_model *model, rn_message proto, rn_tensor **out) {
    rn_type type;
    RN_TRY(rn_tensor_proto_stored_type(proto, &type));
    rn_message raw = rn_message_body(proto, RN_TENSOR_PROTO_RAW_DATA);
    rn_bytes bytes = {raw.at, rn_message_size(raw)};
    rn_blob *blob = model->blob;
    if (rn_message_int(proto, RN_TENSOR_PROTO_DATA_LOCATION)) {
        uint64_t offset = 0;
        RN_TRY(find_external(model, proto, &type, &blob, &offset, &bytes.size));
        if (!blob->bytes)
            return rn_tensor_from_range(blob->file, offset, bytes.size, &type, out);
        bytes.data = blob->bytes + offset;
    } else if (!bytes.size || type.dtype == RN_BOOL) {
        return rn_tensor_proto_decode_stored(proto, out);
    }
    for (size_t i = 0; type.dtype == RN_BOOL && i < bytes.size; i++)
        if (((const uint8_t *)bytes.data)[i] > 1)
            return rn_fail(RN_BAD_FILE, "a bool in its external data is neither 0 nor 1");
    return rn_tensor_from_blob(blob, bytes, &type, out);
}

/* Tensors may overlap in a file, and a function's are read again for each call. So this limits the
 * work that is done for each byte: copying, summing a deferred one, or checking bools. */
static rn_status count_copy(rn_onnx_model *model, const rn_tensor *tensor) {
    enum { FREE_MIB = 64, MOST_COPIES = 16 }; /* a varint of one byte can become eight */
    if (!rn_tensor_blob(tensor) || !tensor->data || tensor->dtype == RN_BOOL)
        model->copied += rn_tensor_bytes(tensor);
    if (model->copied <= (FREE_MIB << 20) + MOST_COPIES * model->on_disk)
        return RN_OK;
    return rn_fail(RN_LIMIT_EXCEEDED,
                   "copies of the model's tensors pass the limit of %d MiB and %d times its size",
                   FREE_MIB, MOST_COPIES);
}

/* ---- Integers of under 8 bits, which stay packed ---- */

typedef struct packed_value {
    const rn_value *value;
    int64_t code;
} packed_value;

const rn_value *rn_onnx_note_packed(rn_onnx_model *model, const rn_value *value, int64_t code) {
    rn_builder *b = &model->graph->builder;
    packed_value *kept =
        rn_arena_copy(&model->arena, &(packed_value){value, code}, 1, sizeof *kept);
    if (value)
        rn_builder_check(
            b, kept ? rn_map_put(&model->packed, &kept->value, sizeof(const rn_value *), kept)
                    : RN_OUT_OF_MEMORY);
    return b->status ? NULL : value;
}

int64_t rn_onnx_packed_code(const rn_onnx_model *model, const rn_value *value) {
    const packed_value *found = rn_map_get(&model->packed, &value, sizeof(const rn_value *));
    return found ? found->code : 0;
}

static const rn_value *unpacked(rn_onnx_model *model, rn_message proto, const rn_value *bytes) {
    rn_builder *b = &model->graph->builder;
    int64_t code = rn_message_int(proto, RN_TENSOR_PROTO_DATA_TYPE);
    int bits = rn_tensor_proto_packed_bits(code);
    rn_type type;
    if (!bits || !bytes || !rn_builder_check(b, rn_tensor_proto_type(proto, &type)))
        return bytes;
    const rn_value *value = rn_onnx_unpack(b, bytes, bits);
    if (value && !rn_shape_equal(&value->shape, &type.shape)) {
        value = RN_CALL(b, slice, RN_VAL(value), RN_INT(0), RN_INT(rn_shape_count(&type.shape)));
        value = RN_CALL(b, reshape, RN_VAL(value), RN_DIMS(&type.shape));
    }
    return rn_onnx_note_packed(model, value, code);
}

/* ---- Constants ---- */

const rn_value *rn_onnx_tensor(rn_onnx_model *model, rn_message proto) {
    rn_builder *b = &model->graph->builder;
    if (b->status)
        return NULL;
    rn_tensor *tensor = NULL;
    b->status = read_tensor(model, proto, &tensor);
    if (!b->status)
        b->status = count_copy(model, tensor);
    if (b->status != RN_UNSUPPORTED)
        rn_onnx_reject(model, b->status);
    return unpacked(model, proto, rn_adopt_tensor(b, tensor));
}

/* A sparse tensor stays a scatter until a plan folds it, so that loading takes no more memory than
 * the file does. */
const rn_value *rn_onnx_sparse_tensor(rn_onnx_model *model, rn_message proto) {
    rn_builder *b = &model->graph->builder;
    const rn_value *values = rn_onnx_tensor(model, rn_message_body(proto, SPARSE_VALUES));
    const rn_value *indices = rn_onnx_tensor(model, rn_message_body(proto, SPARSE_INDICES));
    rn_shape shape;
    if (!values || !indices ||
        !rn_builder_check(b, rn_tensor_proto_shape(proto, SPARSE_DIMS, values->dtype, &shape)))
        return NULL;
    const rn_value *numbers = values->dtype == RN_BOOL ? rn_cast(b, values, RN_U8) : values;
    bool is_flat = indices->shape.rank == 1;
    if (is_flat)
        indices = RN_CALL(b, expand_dims, RN_VAL(indices), RN_INT(1));
    const rn_value *dense = RN_CALL(b, scatter_nd, RN_VAL(indices), RN_VAL(numbers),
                                    is_flat ? RN_INT(rn_shape_count(&shape)) : RN_DIMS(&shape));
    return rn_cast(b, RN_CALL(b, reshape, RN_VAL(dense), RN_DIMS(&shape)), values->dtype);
}
