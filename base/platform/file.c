/* The portable part of reading or mapping whole files, and of creating folders. */
#include "base/platform/file.h"

#include <string.h>

#include "base/platform/native.h"
#include "base/platform/system.h"

enum { SMALLEST_MAPPED = 16 << 20 };

static rn_status move_to_larger_block(rn_blob *blob, size_t capacity, const char *path) {
    bool may_fit = capacity <= SMALLEST_MAPPED || capacity <= rn_system_memory() / 2;
    uint8_t *bytes = may_fit ? rn_aligned_alloc(capacity) : NULL;
    if (!bytes)
        return rn_fail(RN_OUT_OF_MEMORY, "out of memory while reading '%s'", path);
    if (blob->size)
        memcpy(bytes, blob->bytes, blob->size);
    rn_aligned_free((void *)blob->bytes);
    blob->bytes = bytes;
    return RN_OK;
}

static rn_status read_to_end(rn_native_file file, size_t expected, const char *path,
                             rn_blob *blob) {
    for (size_t capacity = 0, got = 1; got; blob->size += got) {
        if (blob->size == capacity) {
            capacity = RN_MAX(expected + 1, RN_MAX(capacity * 2, 4096));
            RN_TRY(move_to_larger_block(blob, capacity, path));
        }
        RN_TRY(rn_native_read(file, path, (uint8_t *)blob->bytes + blob->size,
                              RN_MIN(capacity - blob->size, RN_LARGEST_TRANSFER), &got));
    }
    return RN_OK;
}

static rn_status fill_blob(rn_native_file file, size_t size, const char *path, rn_blob *blob) {
    if (size >= SMALLEST_MAPPED)
        blob->bytes = rn_native_map(file, size);
    if (!blob->bytes)
        return read_to_end(file, size, path, blob);
    blob->size = size;
    blob->mapped = true;
    return RN_OK;
}

rn_status rn_blob_read(const char *path, rn_blob **out) {
    *out = NULL;
    rn_native_file file;
    size_t size;
    RN_TRY(rn_native_open(path, &file, &size));
    rn_blob *blob = rn_zalloc(sizeof *blob);
    if (blob)
        atomic_init(&blob->refcount, 1);
    rn_status status = blob ? fill_blob(file, size, path, blob) : rn_out_of_memory();
    rn_native_close(file);
    if (status)
        rn_blob_release(blob);
    else
        *out = blob;
    return status;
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
    rn_free(blob);
}

void rn_blob_drop_pages(const rn_blob *blob, const void *start, size_t size) {
    if (!blob || !blob->mapped || !size)
        return;
    size_t offset = (uintptr_t)start - (uintptr_t)blob->bytes;
    if (offset < blob->size && size <= blob->size - offset)
        rn_native_drop_pages(start, size);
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
