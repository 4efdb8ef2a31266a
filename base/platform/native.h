/* What posix/ and windows/ each give to the code here that they share. */
#ifndef RN_BASE_PLATFORM_NATIVE_H
#define RN_BASE_PLATFORM_NATIVE_H

#include "base/platform/file.h"

typedef intptr_t rn_native_file;

enum { RN_LARGEST_TRANSFER = 1 << 30 }; /* bytes in one read or write */

/* Errors name `path`. `size` is 0 for anything but a regular file. */
rn_status rn_native_open(const char *path, rn_native_file *file, size_t *size);
/* `got` is 0 at the end. */
rn_status rn_native_read(rn_native_file file, const char *path, void *to, size_t most, size_t *got);
void rn_native_close(rn_native_file file);

/* Read-only, and it outlasts the open file. NULL if it cannot be mapped. */
const void *rn_native_map(rn_native_file file, size_t size);
void rn_native_unmap(const void *bytes, size_t size);
/* Of a mapping. */
void rn_native_drop_pages(const uint8_t *start, size_t size);

/* Creates one folder, unless it exists. */
rn_status rn_native_create_folder(const char *path);

/* A new name in the folder of `path`. NULL when out of memory. */
char *rn_path_temporary(rn_arena *arena, const char *path);

#endif
