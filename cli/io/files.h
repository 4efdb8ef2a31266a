/* Checking the paths that a user names, and reading and appending to files through stdio. */
#ifndef CLI_IO_FILES_H
#define CLI_IO_FILES_H

#include <stdio.h>

#include "base/platform/library.h"
#include "cli/common.h"

typedef enum cli_path_kind { CLI_ABSENT, CLI_FILE, CLI_FOLDER, CLI_DEVICE } cli_path_kind;

/* A pipe counts as a device. For CLI_ABSENT, errno holds the cause. */
cli_path_kind cli_path_kind_of(const char *path);
bool cli_path_exists(const char *path);
/* Like rn_path_resolve, but the file need not exist. If its folder is missing too, the result is
 * `path` itself. */
const char *cli_path_resolve(rn_arena *arena, const char *path);
/* Returns false if either is NULL. */
bool cli_paths_are_one_file(const char *a, const char *b);
/* Returns 0 if rn_file_replace can be expected to succeed, or else a value of errno. It also
 * clears what a kill left in the folder, as a resumed run may have nothing more to write. */
int cli_path_check_writable(const char *path);

/* Appends a whole file to `bytes`. The path "-" means stdin. */
cli_status cli_read_file(const char *path, rn_text *bytes);
/* Appends all of the bytes or none to an unbuffered file. Returns 0, or a value of errno. */
int cli_file_append(FILE *file, const void *bytes, size_t size);

#endif
