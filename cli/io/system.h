/* All that the command line asks of the operating system. */
#ifndef CLI_IO_SYSTEM_H
#define CLI_IO_SYSTEM_H

#include <stdio.h>

#include "cli/common.h"

/* Paths are UTF-8. The first of the separators is the one to write. */
#ifdef _WIN32
#define CLI_WINDOWS 1
#define CLI_PATH_SEPARATORS "\\/"
#else
#define CLI_WINDOWS 0
#define CLI_PATH_SEPARATORS "/"
#endif

/* Makes a closed pipe or a limit on file size a failed write, and not a fatal signal. On Windows,
 * makes the standard streams binary and the console UTF-8. */
void cli_system_start(void);
/* The width of the terminal behind `stream`; 0 if there is none that takes escape codes. */
int cli_terminal_width(FILE *stream);
/* A monotonic clock. */
double cli_seconds(void);
/* The most memory that this process has had resident. */
uint64_t cli_peak_memory(void);
long cli_process_id(void);

/* Sets a variable of the environment, or with NULL removes it. */
void cli_set_variable(const char *name, const char *value);
/* NULL on failure, with the system's words added to `out_reason`. With `global`, libraries opened
 * later see its symbols. */
void *cli_library_open(const char *path, bool global, cli_text *out_reason);
void *cli_library_symbol(void *library, const char *name);
/* A symbol of the library at `path` from this program's folder, or else of that name in the usual
 * places. The library stays open. NULL, with the reason, if there is none. */
const void *cli_plugin_find(const char *path, const char *symbol, cli_label *out_reason);

/* From here on Ctrl-C and a request to terminate are only noted, unless repeated seconds later. */
void cli_catch_interruptions(void);
/* A run of `session` that is still going a second after that is cancelled. NULL undoes it. */
void cli_cancel_if_overdue(rn_session *session);
/* Between these two runs are cancelled at once, and the second call then ends the process. */
void cli_begin_cancellable(rn_session *session);
void cli_end_cancellable(void);
bool cli_interruption(void);
/* Ends the process as the signal would have, so that a shell stops its script too. */
void cli_end_as_interrupted(void);

bool cli_is_separator(char c);
bool cli_path_is_absolute(const char *path);
const char *cli_path_file_name(const char *path);

typedef enum cli_path_kind { CLI_ABSENT, CLI_FILE, CLI_FOLDER, CLI_DEVICE } cli_path_kind;

/* A pipe counts as a device. If it is absent, errno says why. */
cli_path_kind cli_path_kind_of(const char *path);
bool cli_path_exists(const char *path);
/* As against a folder, a device or a pipe. */
bool cli_path_is_file(const char *path);
/* The absolute path, through links, of a file that need not exist. The caller frees it. */
char *cli_path_resolve(const char *path);
/* False if either is NULL. */
bool cli_paths_are_one_file(const char *a, const char *b);
/* These give 0, or a value of errno. */
int cli_path_check_writable(const char *path);
/* Writes beside `path` and renames, so a failure leaves what was there. */
int cli_file_replace(const char *path, const void *bytes, size_t size);
/* Adds all of the bytes or none, to a file that has no buffer. */
int cli_file_append(FILE *file, const void *bytes, size_t size);

#endif
