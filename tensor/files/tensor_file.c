/* Tensor files: detecting the format, finding a tensor by name, and borrowing or copying its
 * bytes. */
#include "tensor/files/tensor_file.h"

#include <string.h>

#include "base/platform/file.h"
#include "tensor/files/format.h"
#include "tensor/files/tensor_proto.h"

struct rn_tensor_file {
    const char *path;
    rn_blob *blob;
    rn_contents contents;
};

/* These formats are often mistaken for tensor files, so the error names them. */
static const struct {
    const char *start, *what;
} lookalikes[] = {
    {"PK\3\4", "a zip archive, as .npz and PyTorch files are"},
    {"\x1f\x8b", "compressed with gzip"},
    {"\x89HDF", "an HDF5 file"},
    {"version https://git-lfs",
     "a Git LFS pointer, which `git lfs pull` replaces by the real file"},
};

static rn_status index_bytes(const uint8_t *bytes, size_t size, rn_contents *contents) {
    if (!size)
        return rn_fail(RN_BAD_FILE, "the file is empty");
    if (rn_npy_matches(bytes, size))
        return rn_npy_index(bytes, size, contents);
    if (rn_safetensors_matches(bytes, size))
        return rn_safetensors_index(bytes, size, contents);
    for (size_t i = 0; i < RN_COUNT(lookalikes); i++) {
        size_t length = strlen(lookalikes[i].start);
        if (size >= length && memcmp(bytes, lookalikes[i].start, length) == 0)
            return rn_fail(RN_BAD_FILE, "not a .npy or safetensors file: it is %s",
                           lookalikes[i].what);
    }
    return rn_fail(RN_BAD_FILE, "not a .npy or safetensors file, or one whose start is damaged");
}

static void release_contents(rn_contents *contents) {
    rn_free(contents->tensors.items);
    rn_map_release(&contents->by_name);
    rn_map_release(&contents->metadata);
    rn_arena_release(&contents->strings);
}

static rn_label list_names(const rn_contents *contents) {
    enum { SHOWN = 4 };
    size_t count = contents->tensors.count;
    rn_label names = {""};
    for (size_t i = 0; i < RN_MIN(count, SHOWN); i++)
        rn_label_append(&names, "%s'%.36s'", i ? ", " : "", contents->tensors.items[i].name);
    if (count > SHOWN)
        rn_label_append(&names, " and %zu more", count - SHOWN);
    return names;
}

static rn_label suggest_name(const rn_contents *contents, const char *name) {
    rn_guess guess = {.typo = name};
    for (size_t i = 0; i < contents->tensors.count; i++)
        rn_guess_offer(&guess, contents->tensors.items[i].name);
    rn_label hint = rn_guess_hint(&guess);
    return hint.text[0] ? hint : rn_label_printf("; it holds %s", list_names(contents).text);
}

static rn_status find(const rn_contents *contents, const char *name, const rn_stored_tensor **out) {
    const rn_stored_tensor *stored = contents->tensors.items;
    if (!stored)
        return rn_fail(RN_NOT_FOUND, "it holds no tensors");
    if (!name && contents->tensors.count > 1)
        return rn_fail(RN_INVALID_ARGUMENT, "it holds several tensors, so name one: %s",
                       list_names(contents).text);
    if (name && stored->name)
        stored = rn_map_get(&contents->by_name, name, strlen(name));
    if (!stored)
        return rn_fail(RN_NOT_FOUND, "no tensor is named '%s'%s", name,
                       suggest_name(contents, name).text);
    *out = stored;
    if (!stored->foreign_dtype)
        return RN_OK;
    return rn_fail(RN_UNSUPPORTED, "tensor '%s' has the dtype %s, which runnel lacks", stored->name,
                   stored->foreign_dtype);
}

/* Transposes column-major data. It reads `from` in order, where the first axis varies fastest. */
static void copy_column_major(const uint8_t *from, rn_tensor *to) {
    size_t width = rn_dtype_size(to->dtype), count = rn_tensor_count(to);
    int64_t strides[RN_MAX_RANK], index[RN_MAX_RANK] = {0}, offset = 0;
    rn_shape_strides(&to->shape, strides);
    for (size_t i = 0; i < count; i++) {
        memcpy((uint8_t *)to->data + (size_t)offset * width, from + i * width, width);
        for (int axis = 0; axis < to->shape.rank; axis++) {
            offset += strides[axis];
            if (++index[axis] < to->shape.dims[axis])
                break;
            offset -= strides[axis] * index[axis];
            index[axis] = 0;
        }
    }
}

static void swap_bytes(rn_tensor *tensor) {
    size_t width = rn_dtype_size(tensor->dtype), bytes = rn_tensor_bytes(tensor);
    for (size_t start = 0; start < bytes; start += width) {
        uint8_t *element = (uint8_t *)tensor->data + start, original[sizeof(uint64_t)];
        memcpy(original, element, width);
        for (size_t i = 0; i < width; i++)
            element[i] = original[width - 1 - i];
    }
}

static rn_status copy_out(const rn_stored_tensor *stored, const uint8_t *from, rn_tensor **out) {
    RN_TRY(rn_tensor_alloc(stored->dtype, &stored->shape, out));
    if (stored->column_major)
        copy_column_major(from, *out);
    else if (stored->end > stored->begin)
        memcpy((*out)->data, from, rn_tensor_bytes(*out));
    if (stored->big_endian)
        swap_bytes(*out);
    return RN_OK;
}

static void release_blob(rn_tensor *tensor) {
    rn_blob_release(tensor->owner);
}

const rn_blob *rn_tensor_blob(const rn_tensor *tensor) {
    return tensor->release == release_blob ? tensor->owner : NULL;
}

/* A misaligned tensor up to this size is copied. That covers all that a graph computes with as it
 * loads. */
enum { LARGEST_REALIGNED = 16384 };

rn_status rn_tensor_from_blob(rn_blob *blob, rn_bytes bytes, const rn_type *type, rn_tensor **out) {
    size_t wanted = rn_shape_bytes(type->dtype, &type->shape);
    if (bytes.size != wanted)
        return rn_fail(RN_BAD_FILE, "%s takes %zu bytes, but the file gives it %zu",
                       rn_type_label(type->dtype, &type->shape, NULL).text, wanted, bytes.size);
    bool is_weights = type->dtype == RN_F32 && wanted > LARGEST_REALIGNED;
    if (!blob || !wanted || ((uintptr_t)bytes.data % rn_dtype_size(type->dtype) && !is_weights)) {
        RN_TRY(rn_tensor_alloc(type->dtype, &type->shape, out));
        if (wanted)
            memcpy((*out)->data, bytes.data, wanted);
        return RN_OK;
    }
    RN_TRY(
        rn_tensor_wrap(type->dtype, type->shape.rank, type->shape.dims, (void *)blob->bytes, out));
    (*out)->data = (void *)bytes.data;
    (*out)->owner = rn_blob_retain(blob);
    (*out)->release = release_blob;
    return RN_OK;
}

/* `blob` holds `bytes` if the tensor may point into it. If it is NULL, the tensor is a copy. */
static rn_status extract_tensor(const rn_contents *contents, const uint8_t *bytes, rn_blob *blob,
                                const char *name, rn_tensor **out) {
    const rn_stored_tensor *stored;
    RN_TRY(find(contents, name, &stored));
    const uint8_t *data = bytes + stored->begin;
    if (stored->column_major || stored->big_endian)
        return copy_out(stored, data, out);
    return rn_tensor_from_blob(blob,
                               (rn_bytes){data, rn_shape_bytes(stored->dtype, &stored->shape)},
                               &(rn_type){stored->dtype, stored->shape}, out);
}

static rn_status read_index(rn_tensor_file *file, const char *path) {
    file->path = rn_arena_printf(&file->contents.strings, "%s", path);
    if (!file->path)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_blob_read(path, &file->blob));
    rn_status status = index_bytes(file->blob->bytes, file->blob->size, &file->contents);
    return rn_annotate(status, "%s", path);
}

rn_status rn_tensor_file_open(const char *path, rn_tensor_file **out) {
    *out = NULL;
    rn_tensor_file *file = rn_zalloc(sizeof *file);
    if (!file)
        return rn_out_of_memory();
    rn_status status = read_index(file, path);
    if (status)
        rn_tensor_file_close(file);
    else
        *out = file;
    return status;
}

rn_status rn_tensor_file_get(rn_tensor_file *file, const char *name, rn_tensor **out) {
    *out = NULL;
    rn_status status = extract_tensor(&file->contents, file->blob->bytes, file->blob, name, out);
    return rn_annotate(status, "%s", file->path);
}

const rn_contents *rn_tensor_file_contents(const rn_tensor_file *file) {
    return &file->contents;
}

const rn_blob *rn_tensor_file_blob(const rn_tensor_file *file) {
    return file->blob;
}

void rn_tensor_file_close(rn_tensor_file *file) {
    if (!file)
        return;
    if (file->blob)
        rn_blob_release(file->blob);
    release_contents(&file->contents);
    rn_free(file);
}

/* A safetensors length may look like the start of a TensorProto, but only it has four zeros
 * there. */
static bool has_plausible_safetensors_length(const uint8_t *bytes, size_t size) {
    return rn_safetensors_matches(bytes, size) && memcmp(bytes + 4, "\0\0\0\0", 4) == 0;
}

rn_status rn_tensor_decode(const void *bytes, size_t size, const char *name, rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    if (size)
        RN_REQUIRE(bytes);
    if (size && !has_plausible_safetensors_length(bytes, size) &&
        rn_tensor_proto_matches(bytes, size)) {
        rn_proto file = {.start = bytes};
        return rn_tensor_proto_decode(rn_proto_root(&file, size), tensor);
    }
    rn_contents contents = {0};
    rn_status status = index_bytes(bytes, size, &contents);
    if (!status)
        status = extract_tensor(&contents, bytes, NULL, name, tensor);
    release_contents(&contents);
    return status;
}

rn_status rn_tensor_load(const char *path, const char *name, rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(path);
    rn_blob *blob;
    RN_TRY(rn_blob_read(path, &blob));
    rn_status status = rn_tensor_decode(blob->bytes, blob->size, name, tensor);
    rn_blob_release(blob);
    return rn_annotate(status, "%s", path);
}

rn_status rn_tensor_save_npy(const char *path, const rn_tensor *tensor) {
    RN_REQUIRE(path);
    RN_REQUIRE(tensor);
    RN_TRY(rn_tensor_require_host(tensor));
    return rn_npy_write(path, tensor);
}

rn_status rn_tensor_save_safetensors(const char *path, const char *const *names,
                                     const rn_tensor *const *tensors, size_t count) {
    RN_REQUIRE(path);
    for (size_t i = 0; i < count; i++) {
        RN_REQUIRE(names);
        RN_REQUIRE(tensors);
        RN_REQUIRE(names[i]);
        RN_REQUIRE(tensors[i]);
        RN_TRY(rn_tensor_require_host(tensors[i]));
    }
    return rn_safetensors_write(path, names, tensors, count);
}
