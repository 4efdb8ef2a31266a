/* The portable part of reading files, and of creating folders.
 *
 * Models and weights are copied into memory and not mapped. Programs such as cp and NumPy save a
 * file by truncating it and writing it again, which would change a mapping under a session, or end
 * the process with SIGBUS. */
#include "base/platform/file.h"

#include <string.h>

#include "base/platform/native.h"
#include "base/platform/system.h"

/* ---- Open files ---- */

rn_status rn_file_open(const char *path, rn_open_file **out) {
    *out = NULL;
    size_t path_size = strlen(path) + 1;
    rn_native_file handle;
    RN_TRY(rn_native_open(path, &handle));
    rn_open_file *file = rn_alloc(sizeof *file + path_size);
    rn_status status = file ? rn_native_stamp(handle, path, &file->stamp) : rn_out_of_memory();
    /* Readers keep a file's size and its offsets in size_t, which may have 32 bits. */
    if (!status && file->stamp.size > PTRDIFF_MAX)
        status = rn_fail(RN_LIMIT_EXCEEDED, "cannot read '%s': it is too large to address", path);
    if (status) {
        rn_native_close(handle);
        rn_free(file);
        return status;
    }
    file->handle = handle;
    file->is_trusted = false;
    atomic_init(&file->refcount, 1);
    memcpy(file->path, path, path_size);
    *out = file;
    return RN_OK;
}

rn_open_file *rn_file_retain(rn_open_file *file) {
    atomic_fetch_add(&file->refcount, 1);
    return file;
}

void rn_file_release(rn_open_file *file) {
    if (!file || atomic_fetch_sub(&file->refcount, 1) > 1)
        return;
    rn_native_close(file->handle);
    rn_free(file);
}

rn_status rn_file_changed(const rn_open_file *file) {
    return rn_fail(RN_IO_ERROR,
                   "cannot read '%s': it was written into while in use, and must be loaded again",
                   file->path);
}

rn_status rn_file_check_unchanged(const rn_open_file *file) {
    rn_file_stamp now;
    RN_TRY(rn_native_stamp(file->handle, file->path, &now));
    bool is_same = now.size == file->stamp.size && now.modified == file->stamp.modified;
    return is_same ? RN_OK : rn_file_changed(file);
}

rn_status rn_file_read_at(const rn_open_file *file, uint64_t offset, void *to, size_t size) {
    for (size_t done = 0, got; done < size; done += got) {
        RN_TRY(rn_native_read_at(file->handle, file->path, offset + done, (uint8_t *)to + done,
                                 RN_MIN(size - done, RN_LARGEST_TRANSFER), &got));
        if (!got)
            return rn_file_changed(file);
    }
    return RN_OK;
}

/* ---- Blobs ---- */

rn_status rn_blob_create(rn_blob **out) {
    *out = rn_zalloc(sizeof **out);
    if (!*out)
        return rn_out_of_memory();
    atomic_init(&(*out)->refcount, 1);
    return RN_OK;
}

/* With overcommit, an impossible allocation would succeed, and filling it would kill the process.
 */
rn_status rn_blob_allocate(size_t size, const char *path, uint8_t **out) {
    const size_t surely_small = 16U << 20;
    *out = size <= surely_small || size <= rn_system_memory() ? rn_dense_alloc(size) : NULL;
    return *out ? RN_OK : rn_fail(RN_OUT_OF_MEMORY, "out of memory while reading '%s'", path);
}

static rn_status move_to_larger_block(rn_blob *blob, size_t capacity, const char *path) {
    uint8_t *bytes;
    RN_TRY(rn_blob_allocate(capacity, path, &bytes));
    if (blob->size)
        memcpy(bytes, blob->bytes, blob->size);
    rn_aligned_free((void *)blob->bytes);
    blob->bytes = bytes;
    return RN_OK;
}

static rn_status read_to_end(const rn_open_file *file, rn_blob *blob) {
    for (size_t capacity = 0, got = 1; got; blob->size += got) {
        if (blob->size == capacity) {
            capacity = RN_MAX((size_t)file->stamp.size + 1, RN_MAX(capacity * 2, 4096));
            RN_TRY(move_to_larger_block(blob, capacity, file->path));
        }
        RN_TRY(rn_native_read(file->handle, file->path, (uint8_t *)blob->bytes + blob->size,
                              RN_MIN(capacity - blob->size, RN_LARGEST_TRANSFER), &got));
    }
    return rn_file_check_unchanged(file);
}

static rn_status map_or_read(const rn_open_file *file, rn_blob *blob) {
    size_t size = (size_t)file->stamp.size;
    blob->bytes = size ? rn_native_map(file->handle, size) : NULL;
    if (!blob->bytes)
        return read_to_end(file, blob);
    blob->size = size;
    blob->mapped = true;
    return RN_OK;
}

static rn_status keep_unless_failed(rn_status status, rn_blob **blob) {
    if (status) {
        rn_blob_release(*blob);
        *blob = NULL;
    }
    return status;
}

static rn_status make_blob(const char *path, rn_status (*fill)(const rn_open_file *, rn_blob *),
                           uint64_t least_held, rn_blob **out) {
    *out = NULL;
    rn_open_file *file;
    RN_TRY(rn_file_open(path, &file));
    rn_status status = rn_blob_create(out);
    if (!status)
        status = fill(file, *out);
    if (!status && file->stamp.size >= least_held)
        (*out)->file = rn_file_retain(file);
    rn_file_release(file);
    return keep_unless_failed(status, out);
}

rn_status rn_blob_read(const char *path, rn_blob **out) {
    return make_blob(path, read_to_end, UINT64_MAX, out);
}

rn_status rn_blob_read_and_hold(const char *path, uint64_t least_size, rn_blob **out) {
    return make_blob(path, read_to_end, least_size, out);
}

rn_status rn_blob_map(const char *path, rn_blob **out) {
    return make_blob(path, map_or_read, UINT64_MAX, out);
}

static rn_status note_size(const rn_open_file *file, rn_blob *blob) {
    blob->size = (size_t)RN_MIN(file->stamp.size, SIZE_MAX);
    return RN_OK;
}

rn_status rn_blob_hold(const char *path, bool maps, rn_blob **out) {
    RN_TRY(make_blob(path, maps ? map_or_read : note_size, 0, out));
    (*out)->file->is_trusted = true;
    return RN_OK;
}

rn_status rn_blob_read_range(const rn_open_file *file, uint64_t offset, size_t size,
                             rn_blob **out) {
    RN_TRY(rn_blob_create(out));
    rn_status status = move_to_larger_block(*out, size, file->path);
    if (!status)
        status = rn_file_read_at(file, offset, (void *)(*out)->bytes, size);
    if (!status)
        status = rn_file_check_unchanged(file);
    (*out)->size = size;
    return keep_unless_failed(status, out);
}

rn_status rn_blob_copy(const void *bytes, size_t size, rn_blob **out) {
    RN_TRY(rn_blob_create(out));
    uint8_t *copy = rn_dense_alloc(size);
    if (copy && size)
        memcpy(copy, bytes, size);
    (*out)->bytes = copy;
    (*out)->size = size;
    return keep_unless_failed(copy ? RN_OK : rn_out_of_memory(), out);
}

rn_blob *rn_blob_retain(rn_blob *blob) {
    atomic_fetch_add(&blob->refcount, 1);
    return blob;
}

void rn_blob_release(rn_blob *blob) {
    if (!blob || atomic_fetch_sub(&blob->refcount, 1) > 1)
        return;
    if (blob->mapped)
        rn_native_unmap(blob->bytes, blob->size);
    else
        rn_aligned_free((void *)blob->bytes);
    rn_file_release(blob->file);
    rn_free(blob->deferral);
    rn_free(blob);
}

rn_status rn_folder_create(const char *path) {
    char *prefix = rn_strdup(path);
    if (!prefix)
        return rn_out_of_memory();
    rn_status status = RN_OK;
    for (size_t end = rn_path_root_length(path) + 1; !status && path[end - 1]; end++) {
        if (path[end] && !strchr(RN_PATH_SEPARATORS, path[end]))
            continue;
        prefix[end] = '\0';
        status = rn_native_create_folder(prefix);
        prefix[end] = path[end];
    }
    rn_free(prefix);
    return status;
}
