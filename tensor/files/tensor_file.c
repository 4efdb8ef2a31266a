/* Tensor files: detecting the format, finding a tensor by name, and borrowing or copying its
 * bytes. */
#include "tensor/files/tensor_file.h"

#include <string.h>

#include "base/deferred.h"
#include "tensor/files/format.h"
#include "tensor/files/tensor_proto.h"

struct rn_tensor_file {
    const char *path;
    rn_blob *blob;      /* the whole file, or only its header */
    rn_open_file *rest; /* if only its header */
    rn_blob **parts;    /* likewise: for each tensor, its bytes once they have been asked for */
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
    if (stored->foreign_dtype)
        return rn_fail(RN_UNSUPPORTED, "tensor '%s' has the dtype %s, which runnel lacks",
                       stored->name, stored->foreign_dtype);
    if (stored->passes_max_rank)
        return rn_fail(RN_LIMIT_EXCEEDED, "tensor '%s': the rank is above the limit of %d",
                       stored->name, RN_MAX_RANK);
    return RN_OK;
}

/* A copy of constant size is one instruction, where any other is a call. */
static void copy_element(void *to, const void *from, size_t width) {
    if (width == sizeof(float))
        memcpy(to, from, sizeof(float));
    else if (width == sizeof(double))
        memcpy(to, from, sizeof(double));
    else
        memcpy(to, from, width);
}

/* Copies rows of column-major data, in which the first axis varies fastest. */
static void copy_rows(const uint8_t *from, size_t first, size_t end, rn_tensor *to) {
    size_t width = rn_dtype_size(to->dtype), rows = (size_t)to->shape.dims[0];
    size_t columns = rn_tensor_count(to) / rows;
    int64_t strides[RN_MAX_RANK], index[RN_MAX_RANK] = {0}, offset = 0;
    rn_shape_strides(&to->shape, strides);
    for (size_t column = 0; column < columns; column++) {
        for (size_t row = first; row < end; row++)
            copy_element((uint8_t *)to->data + (row * columns + (size_t)offset) * width,
                         from + (column * rows + row) * width, width);
        for (int axis = 1; axis < to->shape.rank; axis++) {
            offset += strides[axis];
            if (++index[axis] < to->shape.dims[axis])
                break;
            offset -= strides[axis] * index[axis];
            index[axis] = 0;
        }
    }
}

/* Transposes a band of rows at a time, so that the lines being written stay in the cache. */
static void copy_column_major(const uint8_t *from, rn_tensor *to) {
    enum { BAND = 64 };
    size_t rows = (size_t)to->shape.dims[0];
    for (size_t first = 0; first < rows; first += BAND)
        copy_rows(from, first, RN_MIN(first + BAND, rows), to);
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
    if (stored->end == stored->begin)
        return RN_OK;
    if (stored->column_major && stored->shape.rank > 1)
        copy_column_major(from, *out);
    else
        memcpy((*out)->data, from, rn_tensor_bytes(*out));
    if (stored->big_endian)
        swap_bytes(*out);
    return RN_OK;
}

/* Whether the file's bytes are the tensor's as they stand. */
static bool is_native(const rn_stored_tensor *stored) {
    return !stored->column_major && !stored->big_endian;
}

/* `blob` holds `data` if the tensor may point into it. If it is NULL, the tensor is a copy. */
static rn_status extract_tensor(const rn_stored_tensor *stored, const uint8_t *data, rn_blob *blob,
                                rn_tensor **out) {
    if (!is_native(stored))
        return copy_out(stored, data, out);
    return rn_tensor_from_blob(blob,
                               (rn_bytes){data, rn_shape_bytes(stored->dtype, &stored->shape)},
                               &(rn_type){stored->dtype, stored->shape}, out);
}

/* A safetensors length may look like the start of a TensorProto, but only it has four zeros
 * there. */
static bool has_plausible_safetensors_length(const uint8_t *bytes, size_t size) {
    return rn_safetensors_matches(bytes, size) && memcmp(bytes + 4, "\0\0\0\0", 4) == 0;
}

/* Reads only the header of a .npy or safetensors file, and the whole of a pipe or any other. */
static rn_status read_header_or_all(rn_tensor_file *file) {
    rn_file_stamp stamp;
    if (!rn_file_stamp_of(file->path, &stamp) || stamp.size < RN_FORMAT_START)
        return rn_blob_read(file->path, &file->blob);
    uint8_t start[RN_FORMAT_START];
    RN_TRY(rn_file_open(file->path, &file->rest));
    RN_TRY(rn_file_read_at(file->rest, 0, start, sizeof start));
    bool is_npy = rn_npy_matches(start, sizeof start);
    if (!is_npy && !has_plausible_safetensors_length(start, sizeof start)) {
        rn_file_release(file->rest);
        file->rest = NULL;
        return rn_blob_read(file->path, &file->blob);
    }
    uint64_t end = is_npy ? rn_npy_header_end(start) : rn_safetensors_header_end(start);
    end = RN_MIN(RN_MAX(end, sizeof start), file->rest->stamp.size);
    return rn_blob_read_range(file->rest, 0, (size_t)end, &file->blob);
}

static rn_status read_index(rn_tensor_file *file) {
    size_t size = file->rest ? (size_t)file->rest->stamp.size : file->blob->size;
    RN_TRY(index_bytes(file->blob->bytes, size, &file->contents));
    if (!file->rest)
        return RN_OK;
    file->parts = RN_NEW(&file->contents.strings, rn_blob *, file->contents.tensors.count);
    return file->parts ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status fill_file(rn_tensor_file *file, const char *path, bool is_lazy) {
    file->path = rn_arena_printf(&file->contents.strings, "%s", path);
    if (!file->path)
        return RN_OUT_OF_MEMORY;
    RN_TRY(is_lazy ? read_header_or_all(file) : rn_blob_read(path, &file->blob));
    rn_status status = read_index(file);
    return rn_annotate(status, "%s", path);
}

static rn_status open_file(const char *path, bool is_lazy, rn_tensor_file **out) {
    *out = NULL;
    rn_tensor_file *file = rn_zalloc(sizeof *file);
    if (!file)
        return rn_out_of_memory();
    rn_status status = fill_file(file, path, is_lazy);
    if (status)
        rn_tensor_file_close(file);
    else
        *out = file;
    return status;
}

rn_status rn_tensor_file_open(const char *path, rn_tensor_file **out) {
    return open_file(path, false, out);
}

rn_status rn_tensor_file_open_lazily(const char *path, bool is_trusted, rn_tensor_file **out) {
    RN_TRY(open_file(path, true, out));
    if ((*out)->rest)
        (*out)->rest->is_trusted = is_trusted;
    return RN_OK;
}

static rn_status read_part(const rn_tensor_file *file, const rn_stored_tensor *stored,
                           rn_blob **out) {
    size_t size = (size_t)(stored->end - stored->begin);
    if (size >= RN_SMALLEST_DEFERRED_RANGE && is_native(stored))
        return rn_blob_defer(file->rest, stored->begin, size, NULL, out);
    return rn_blob_read_range(file->rest, stored->begin, size, out);
}

static rn_status get_tensor(rn_tensor_file *file, const char *name, rn_tensor **out) {
    const rn_stored_tensor *stored;
    RN_TRY(find(&file->contents, name, &stored));
    if (!file->rest)
        return extract_tensor(stored, file->blob->bytes + stored->begin, file->blob, out);
    rn_blob **part = &file->parts[stored - file->contents.tensors.items];
    if (!*part)
        RN_TRY(read_part(file, stored, part));
    if ((*part)->deferral)
        return rn_tensor_borrow(*part, NULL, &(rn_type){stored->dtype, stored->shape}, out);
    return extract_tensor(stored, (*part)->bytes, *part, out);
}

rn_status rn_tensor_file_get(rn_tensor_file *file, const char *name, rn_tensor **out) {
    *out = NULL;
    rn_status status = get_tensor(file, name, out);
    return rn_annotate(status, "%s", file->path);
}

const rn_contents *rn_tensor_file_contents(const rn_tensor_file *file) {
    return &file->contents;
}

const rn_blob *rn_tensor_file_blob(const rn_tensor_file *file) {
    return file->blob;
}

static void release_members(rn_tensor_file *file) {
    rn_blob_release(file->blob);
    rn_file_release(file->rest);
    for (size_t i = 0; file->parts && i < file->contents.tensors.count; i++)
        rn_blob_release(file->parts[i]);
    release_contents(&file->contents);
}

void rn_tensor_file_close(rn_tensor_file *file) {
    if (file)
        release_members(file);
    rn_free(file);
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
    const rn_stored_tensor *stored;
    rn_status status = index_bytes(bytes, size, &contents);
    if (!status)
        status = find(&contents, name, &stored);
    if (!status)
        status = extract_tensor(stored, (const uint8_t *)bytes + stored->begin, NULL, tensor);
    release_contents(&contents);
    return status;
}

static rn_status copy_tensor(rn_tensor_file *file, const char *name, rn_tensor **out) {
    if (!file->rest)
        return rn_tensor_decode(file->blob->bytes, file->blob->size, name, out);
    RN_TRY(read_index(file));
    const rn_stored_tensor *stored;
    RN_TRY(find(&file->contents, name, &stored));
    if (!is_native(stored))
        return get_tensor(file, name, out); /* which copies such a tensor */
    RN_TRY(rn_tensor_alloc(stored->dtype, &stored->shape, out));
    RN_TRY(rn_file_read_at(file->rest, stored->begin, (*out)->data, rn_tensor_bytes(*out)));
    return rn_file_check_unchanged(file->rest);
}

rn_status rn_tensor_load(const char *path, const char *name, rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(path);
    rn_tensor_file file = {.path = path};
    rn_status status = read_header_or_all(&file);
    if (!status) {
        status = copy_tensor(&file, name, tensor);
        status = rn_annotate(status, "%s", path);
    }
    if (status) {
        rn_tensor_free(*tensor);
        *tensor = NULL;
    }
    release_members(&file);
    return status;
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
