/* Reading whole files, replacing them atomically, and paths. Errors name the path. */
#ifndef RN_BASE_PLATFORM_FILE_H
#define RN_BASE_PLATFORM_FILE_H

#include <stdatomic.h>

#include "base/memory.h"

/* Paths are UTF-8. New paths are written with the first of the separators. */
#ifdef _WIN32
#define RN_WINDOWS 1
#define RN_PATH_SEPARATORS "\\/"
#else
#define RN_WINDOWS 0
#define RN_PATH_SEPARATORS "/"
#endif

/* A blob holds a file's bytes. It is read-only, aligned to RN_ALIGNMENT, and refcounted. */
typedef struct rn_blob {
    const uint8_t *bytes;
    size_t size;
    bool mapped;
    atomic_int refcount;
} rn_blob;

/* A large file is memory-mapped. A small one, or a pipe, is copied into memory, so that changing
 * the file later does no harm. */
rn_status rn_blob_read(const char *path, rn_blob **out);
rn_blob *rn_blob_retain(rn_blob *blob);
void rn_blob_release(rn_blob *blob);
/* Lets the system reclaim the pages of a range of a mapped blob. The range stays readable. This
 * does nothing to a blob that is not mapped. */
void rn_blob_drop_pages(const rn_blob *blob, const void *start, size_t size);

typedef struct rn_bytes {
    const void *data;
    size_t size;
} rn_bytes;

/* Replaces a file atomically: it writes a temporary file beside `path`, syncs it and renames it, so
 * a failure leaves the old contents. A device or a pipe is written directly. */
rn_status rn_file_replace(const char *path, const rn_bytes *parts, size_t part_count);

/* Removes a file if it can. A failure does not set the error message. */
void rn_file_remove(const char *path);

/* Creates a folder and its parents, private to this user. An existing folder is left as it is. */
rn_status rn_folder_create(const char *path);

/* Returns the length of the root that a path starts with ("/", "C:\" or "\\server\share\"), or
 * 0. */
size_t rn_path_root_length(const char *path);
bool rn_path_is_absolute(const char *path);
/* Returns NULL when out of memory. If `path` is absolute or `folder` is empty, the result is
 * `path`. */
char *rn_path_join(rn_arena *arena, const char *folder, const char *path);
/* Returns the folder part of a path, "" for a bare file name, or NULL when out of memory. */
char *rn_path_folder(rn_arena *arena, const char *path);
const char *rn_path_file_name(const char *path);

typedef RN_LIST(const char *) rn_names;

/* A NULL name counts as a failed allocation, so the caller need not check for one. */
rn_status rn_names_add(rn_names *names, const char *name);
/* Adds the non-empty entries of a search path such as PATH. `list` may be NULL. */
rn_status rn_path_split_list(rn_arena *arena, const char *list, rn_names *entries);
/* `pattern` may hold one '*' wildcard. On Windows, ASCII letters match in either case. */
bool rn_name_matches(const char *name, const char *pattern);

#endif
