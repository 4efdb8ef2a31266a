/* The interface that posix/ and windows/ each implement for the portable code of base/. */
#ifndef RN_BASE_PLATFORM_NATIVE_H
#define RN_BASE_PLATFORM_NATIVE_H

#include "base/platform/file.h"
#include "base/unicode.h"

typedef intptr_t rn_native_file;

enum { RN_LARGEST_TRANSFER = 1 << 30 }; /* bytes in one read or write */

/* Opens a file for reading. Errors name `path`. */
rn_status rn_native_open(const char *path, rn_native_file *file);
/* Gives zeros for anything but a regular file. */
rn_status rn_native_stamp(rn_native_file file, const char *path, rn_file_stamp *out);
/* Sets `got` to 0 at the end of the file. */
rn_status rn_native_read(rn_native_file file, const char *path, void *to, size_t most, size_t *got);
/* Likewise, from an offset. Threads may call it at once. */
rn_status rn_native_read_at(rn_native_file file, const char *path, uint64_t offset, void *to,
                            size_t most, size_t *got);
void rn_native_close(rn_native_file file);

/* Maps a file read-only, or returns NULL. The mapping stays valid after the file is closed. */
const void *rn_native_map(rn_native_file file, size_t size);
void rn_native_unmap(const void *bytes, size_t size);

/* Creates one folder, unless it exists. */
rn_status rn_native_create_folder(const char *path);

#define RN_TEMPORARY_PATTERN ".runnel-*.tmp"

/* Returns a random name for a temporary file beside `path`, or NULL when out of memory. */
char *rn_path_temporary(rn_arena *arena, const char *path);

/* Converts whole units of UTF-16 or UTF-32, as rn_decode_text describes, but adds no NUL. */
rn_status rn_native_to_utf8(rn_encoding encoding, const uint8_t *units, size_t size, char *out,
                            size_t *out_length);

#endif
