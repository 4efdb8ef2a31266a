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

/* What tells one file from another, and one version of a file from the next. */
typedef struct rn_file_stamp {
    uint64_t volume, index; /* the device and the inode, on POSIX */
    uint64_t size;
    int64_t modified; /* in nanoseconds since 1970 */
} rn_file_stamp;

/* Follows links. Returns false, and sets no error, for anything but a regular file. */
bool rn_file_stamp_of(const char *path, rn_file_stamp *out);

static inline bool rn_is_same_file(const rn_file_stamp *a, const rn_file_stamp *b) {
    return a->volume == b->volume && a->index == b->index;
}

/* A file that is open for reading, on any thread. It is refcounted, and stays the same file
 * when its path is removed or given to another. */
typedef struct rn_open_file {
    intptr_t handle;
    rn_file_stamp stamp; /* when it was opened */
    bool is_trusted;     /* what is deferred in it is checked by that stamp, and has no checksum */
    atomic_int refcount;
    char path[];
} rn_open_file;

rn_status rn_file_open(const char *path, rn_open_file **out);
rn_open_file *rn_file_retain(rn_open_file *file);
void rn_file_release(rn_open_file *file);
/* Reads a range that the file had when it was opened. */
rn_status rn_file_read_at(const rn_open_file *file, uint64_t offset, void *to, size_t size);
rn_status rn_file_check_unchanged(const rn_open_file *file);
/* Returns the error for a file that has been written into while it was in use. */
rn_status rn_file_changed(const rn_open_file *file);

/* A blob holds a file's bytes. It is read-only, aligned to RN_ALIGNMENT, and refcounted. */
typedef struct rn_blob {
    const uint8_t *bytes;
    size_t size;
    bool mapped;
    atomic_int refcount;
    rn_open_file *file;                 /* where the bytes can be read again, or NULL */
    struct rn_deferred_state *deferral; /* or NULL; see base/deferred.h */
} rn_blob;

/* Makes a blob with no bytes yet. */
rn_status rn_blob_create(rn_blob **out);
/* Allocates room for a file's bytes, to be freed with rn_aligned_free. Errors name `path`. */
rn_status rn_blob_allocate(size_t size, const char *path, uint8_t **out);
/* Copies a file or a pipe into memory, so that nothing done to the file later can reach the blob. A
 * file that changes meanwhile is an error. */
rn_status rn_blob_read(const char *path, rn_blob **out);
/* Likewise, but it also sets blob->file if the file has at least that size. */
rn_status rn_blob_read_and_hold(const char *path, uint64_t least_size, rn_blob **out);
/* Holds a file as `is_trusted`, and reads none of it. With `maps` it is mapped as by rn_blob_map,
 * and otherwise the blob has no bytes. */
rn_status rn_blob_hold(const char *path, bool maps, rn_blob **out);
rn_status rn_blob_read_range(const rn_open_file *file, uint64_t offset, size_t size, rn_blob **out);
rn_status rn_blob_copy(const void *bytes, size_t size, rn_blob **out);
/* Maps a file, for a brief look at a few parts of a large one such as a shared library. Never keep
 * the blob: it follows changes to the file, and reading past a new end raises SIGBUS. */
rn_status rn_blob_map(const char *path, rn_blob **out);
rn_blob *rn_blob_retain(rn_blob *blob);
void rn_blob_release(rn_blob *blob);

typedef struct rn_bytes {
    const void *data;
    size_t size;
} rn_bytes;

/* Replaces a file atomically: it writes a temporary file beside `path`, syncs it and renames it, so
 * a failure leaves the old contents. A device or a pipe is written directly. The temporary file
 * does not outlive Ctrl-C or SIGTERM, and those that a kill left in the folder are cleared. */
rn_status rn_file_replace(const char *path, const rn_bytes *parts, size_t part_count);
/* Removes the temporary files of rn_file_replace that no process is writing any more. */
void rn_folder_clear_temporaries(const char *folder);

/* These remove a file, and set the time of its last change to now, if they can. A failure does not
 * set the error message. */
void rn_file_remove(const char *path);
void rn_file_touch(const char *path);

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
