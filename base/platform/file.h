/* Reading whole files, replacing them atomically, and paths. Errors name the path. */
#ifndef RN_BASE_PLATFORM_FILE_H
#define RN_BASE_PLATFORM_FILE_H

#include <stdatomic.h>

#include "base/memory.h"

/* Paths are UTF-8. The first of the separators is the one to write. */
#ifdef _WIN32
#define RN_WINDOWS 1
#define RN_PATH_SEPARATORS "\\/"
#else
#define RN_WINDOWS 0
#define RN_PATH_SEPARATORS "/"
#endif

/* A file's bytes, read-only, aligned to RN_ALIGNMENT and shared by counting. */
typedef struct rn_blob {
    const uint8_t *bytes;
    size_t size;
    bool mapped;
    atomic_int references;
} rn_blob;

/* A large file is mapped. A small one, or a pipe, is read, so that changing it later is harmless.
 */
rn_status rn_blob_read(const char *path, rn_blob **out);
rn_blob *rn_blob_retain(rn_blob *blob);
void rn_blob_release(rn_blob *blob);
/* Gives back the memory of a range of a mapped blob, which stays readable. Others are left alone.
 */
void rn_blob_drop_pages(const rn_blob *blob, const void *start, size_t size);

typedef struct rn_bytes {
    const void *data;
    size_t size;
} rn_bytes;

/* Writes the parts beside `path`, syncs, and renames, so a failure leaves what was there. A device
 * or a pipe is written directly. */
rn_status rn_file_replace(const char *path, const rn_bytes *parts, size_t part_count);

/* If it can. It sets no message. */
void rn_file_remove(const char *path);

/* Creates a folder for this user alone, and those above it. One that exists is left as it is. */
rn_status rn_folder_create(const char *path);

/* Of the "/", "C:\" or "\\server\share\" that it starts with; or 0. */
size_t rn_path_root_length(const char *path);
bool rn_path_is_absolute(const char *path);
/* These give NULL when out of memory. An absolute `path` or an empty `folder` leaves `path`. */
char *rn_path_join(rn_arena *arena, const char *folder, const char *path);
/* "" for a bare file name. */
char *rn_path_folder(rn_arena *arena, const char *path);
const char *rn_path_file_name(const char *path);

typedef RN_LIST(const char *) rn_names;

/* Takes a NULL name for a failed allocation. */
rn_status rn_names_add(rn_names *names, const char *name);
/* Adds the entries of a list such as PATH, which may be NULL, but for empty ones. */
rn_status rn_path_split_list(rn_arena *arena, const char *list, rn_names *entries);
/* `pattern` may hold one '*'. On Windows the case of A to Z is ignored. */
bool rn_name_matches(const char *name, const char *pattern);

#endif
