/* The safetensors format: a length, a JSON header, and the tensors' bytes end to end. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "tensor/files/format.h"
#include "tensor/files/header.h"

#define METADATA "__metadata__"
enum { LENGTH_SIZE = 8, WIDEST_ELEMENT = 8 };

static const char *const codes[RN_BOOL + 1] = {
    [RN_F16] = "F16", [RN_BF16] = "BF16", [RN_F32] = "F32",   [RN_F64] = "F64", [RN_I8] = "I8",
    [RN_I16] = "I16", [RN_I32] = "I32",   [RN_I64] = "I64",   [RN_U8] = "U8",   [RN_U16] = "U16",
    [RN_U32] = "U32", [RN_U64] = "U64",   [RN_BOOL] = "BOOL",
};

typedef struct reader {
    rn_header header;
    rn_contents *contents;
    rn_stored_tensor tensor; /* the one being read */
    rn_shape offsets;        /* its data_offsets */
} reader;

static rn_status read_string(reader *r, const char **out) {
    return rn_header_json_string(&r->header, &r->contents->strings, out);
}

static rn_status read_object(reader *r, rn_status (*read_value)(reader *r, const char *key)) {
    RN_TRY(rn_header_expect(&r->header, "{"));
    if (rn_header_accept(&r->header, "}"))
        return RN_OK;
    do {
        const char *key;
        RN_TRY(read_string(r, &key));
        RN_TRY(rn_header_expect(&r->header, ":"));
        RN_TRY(read_value(r, key));
    } while (rn_header_accept(&r->header, ","));
    return rn_header_expect(&r->header, "}");
}

/* A list that is too long spoils only its own tensor. */
static rn_status read_sizes(rn_header *header, rn_shape *sizes, bool *is_too_long) {
    sizes->rank = 0;
    RN_TRY(rn_header_expect(header, "["));
    if (rn_header_accept(header, "]"))
        return RN_OK;
    do {
        if (sizes->rank == RN_MAX_RANK) {
            *is_too_long = true;
            sizes->rank--;
        }
        RN_TRY(rn_header_add_size(header, sizes));
    } while (rn_header_accept(header, ","));
    return rn_header_expect(header, "]");
}

static rn_status read_dtype(reader *r) {
    const char *code;
    RN_TRY(read_string(r, &code));
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++)
        if (strcmp(code, codes[dtype]) == 0)
            r->tensor.dtype = dtype;
    if (!r->tensor.dtype)
        r->tensor.foreign_dtype = code;
    return RN_OK;
}

static bool has_dtype(const rn_stored_tensor *tensor) {
    return tensor->dtype || tensor->foreign_dtype;
}

static rn_status read_field(reader *r, const char *key) {
    static const char once[] = "each of dtype, shape and data_offsets once";
    if (strcmp(key, "dtype") == 0)
        return has_dtype(&r->tensor) ? rn_header_damaged(&r->header, once) : read_dtype(r);
    bool is_shape = strcmp(key, "shape") == 0;
    if (!is_shape && strcmp(key, "data_offsets") != 0)
        return rn_header_skip_json_value(&r->header, &r->contents->strings);
    rn_shape *sizes = is_shape ? &r->tensor.shape : &r->offsets;
    if (sizes->rank != RN_UNKNOWN)
        return rn_header_damaged(&r->header, once);
    return read_sizes(&r->header, sizes, &r->tensor.passes_max_rank);
}

static rn_status check_extent(const rn_stored_tensor *tensor) {
    if (tensor->foreign_dtype || tensor->passes_max_rank)
        return RN_OK;
    RN_TRY(rn_shape_check_size(tensor->dtype, &tensor->shape));
    size_t bytes = rn_shape_bytes(tensor->dtype, &tensor->shape);
    if (tensor->end - tensor->begin == bytes)
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "%s takes %zu bytes, but the header gives it %" PRIu64,
                   rn_type_label(tensor->dtype, &tensor->shape, NULL).text, bytes,
                   tensor->end - tensor->begin);
}

static rn_status read_tensor(reader *r, const char *name) {
    r->tensor = (rn_stored_tensor){.name = name, .shape.rank = RN_UNKNOWN};
    r->offsets.rank = RN_UNKNOWN;
    RN_TRY(read_object(r, read_field));
    if (!has_dtype(&r->tensor) || r->tensor.shape.rank == RN_UNKNOWN || r->offsets.rank != 2 ||
        r->offsets.dims[0] > r->offsets.dims[1])
        return rn_header_damaged(&r->header, "a dtype, a shape and two rising data_offsets");
    uint64_t data_start = (uint64_t)(r->header.end - r->header.file);
    r->tensor.begin = data_start + (uint64_t)r->offsets.dims[0];
    r->tensor.end = data_start + (uint64_t)r->offsets.dims[1];
    RN_TRY(check_extent(&r->tensor));
    return RN_PUSH(r->contents->tensors, r->tensor);
}

static rn_status read_metadata(reader *r, const char *key) {
    const char *value;
    RN_TRY(read_string(r, &value));
    return rn_map_put(&r->contents->metadata, key, strlen(key), (void *)value);
}

static rn_status read_entry(reader *r, const char *name) {
    if (strcmp(name, METADATA) == 0)
        return rn_header_accept(&r->header, "null") ? RN_OK : read_object(r, read_metadata);
    rn_status status = read_tensor(r, name);
    return rn_annotate(status, "tensor '%s'", name);
}

static int compare_offsets(const void *left, const void *right) {
    const rn_stored_tensor *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* The format requires the tensors to fill the file exactly, with neither gaps nor overlaps. */
static rn_status check_layout(rn_contents *contents, uint64_t next, size_t size) {
    rn_stored_tensor *tensors = contents->tensors.items;
    if (tensors)
        qsort(tensors, contents->tensors.count, sizeof *tensors, compare_offsets);
    for (size_t i = 0; tensors && i < contents->tensors.count; next = tensors[i++].end) {
        const char *name = tensors[i].name;
        if (tensors[i].begin != next)
            return rn_fail(RN_BAD_FILE, "the header is damaged: tensor '%s' %s", name,
                           tensors[i].begin < next ? "overlaps another" : "follows a gap");
        if (rn_map_get(&contents->by_name, name, strlen(name)))
            return rn_fail(RN_BAD_FILE, "the header is damaged: two tensors are named '%s'", name);
        RN_TRY(rn_map_put(&contents->by_name, name, strlen(name), &tensors[i]));
    }
    return rn_header_check_size(next, size);
}

bool rn_safetensors_matches(const uint8_t *bytes, size_t size) {
    return size > LENGTH_SIZE && bytes[LENGTH_SIZE - 1] == 0 &&
           (bytes[LENGTH_SIZE] == '{' || rn_header_is_space(bytes[LENGTH_SIZE]));
}

uint64_t rn_safetensors_header_end(const uint8_t *start) {
    return rn_header_end(start, 0, LENGTH_SIZE);
}

rn_status rn_safetensors_index(const uint8_t *bytes, size_t size, rn_contents *contents) {
    reader r = {.contents = contents};
    RN_TRY(rn_header_find(bytes, size, 0, LENGTH_SIZE, &r.header));
    RN_TRY(read_object(&r, read_entry));
    RN_TRY(rn_header_expect_end(&r.header));
    return check_layout(contents, (uint64_t)(r.header.end - bytes), size);
}

static rn_status add_tensor(rn_safetensors_layout *layout, const char *name,
                            const rn_tensor *tensor) {
    if (strcmp(name, METADATA) == 0)
        return rn_fail(RN_INVALID_ARGUMENT, "safetensors keeps the name '%s' for itself", name);
    if (rn_map_get(&layout->names, name, strlen(name)))
        return rn_fail(RN_INVALID_ARGUMENT, "two tensors are named '%s'", name);
    if (layout->header.length > 1)
        rn_text_append(&layout->header, ",", 1);
    RN_TRY(rn_map_put(&layout->names, name, strlen(name), layout));
    RN_TRY(rn_header_append_json_string(&layout->header, name));
    rn_text_printf(&layout->header, ":{\"dtype\":\"%s\",\"shape\":[", codes[tensor->dtype]);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        rn_text_printf(&layout->header, "%s%" PRId64, axis ? "," : "", tensor->shape.dims[axis]);
    size_t bytes = rn_tensor_bytes(tensor);
    rn_text_printf(&layout->header, "],\"data_offsets\":[%zu,%zu]}", layout->data_size,
                   layout->data_size + bytes);
    layout->data_size += bytes;
    return RN_PUSH(layout->parts, (rn_bytes){tensor->data, bytes});
}

/* The widest dtypes go first, so that every tensor is aligned and a reader can map it. */
rn_status rn_safetensors_lay_out(rn_safetensors_layout *layout, const char *metadata,
                                 const char *const *names, const rn_tensor *const *tensors,
                                 size_t count) {
    rn_text *header = &layout->header;
    RN_TRY(RN_PUSH(layout->parts, (rn_bytes){&layout->header_length, LENGTH_SIZE}));
    RN_TRY(RN_PUSH(layout->parts, (rn_bytes){0}));
    rn_text_append(header, "{", 1);
    if (metadata)
        rn_text_printf(header, "\"" METADATA "\":{%s}", metadata);
    for (size_t width = WIDEST_ELEMENT; width; width /= 2)
        for (size_t i = 0; i < count; i++)
            if (rn_dtype_size(tensors[i]->dtype) == width)
                RN_TRY(add_tensor(layout, names[i], tensors[i]));
    size_t used = header->length + 1;
    rn_text_printf(header, "}%*s", (int)(rn_align_up(used, WIDEST_ELEMENT) - used), "");
    layout->header_length = header->length;
    layout->parts.items[1] = (rn_bytes){header->chars, header->length};
    return rn_text_status(header);
}

void rn_safetensors_layout_release(rn_safetensors_layout *layout) {
    rn_text_release(&layout->header);
    rn_map_release(&layout->names);
    rn_free(layout->parts.items);
}

rn_status rn_safetensors_write(const char *path, const char *const *names,
                               const rn_tensor *const *tensors, size_t count) {
    rn_safetensors_layout layout = {0};
    rn_status status = rn_safetensors_lay_out(&layout, NULL, names, tensors, count);
    if (status)
        rn_prefix_error("%s", path);
    else
        status = rn_file_replace(path, layout.parts.items, layout.parts.count);
    rn_safetensors_layout_release(&layout);
    return status;
}
