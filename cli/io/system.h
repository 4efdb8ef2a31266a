/* What the command line needs from the operating system beyond base/platform: the terminal and its
 * own process. posix/ and windows/ each implement it. */
#ifndef CLI_IO_SYSTEM_H
#define CLI_IO_SYSTEM_H

#include <stdio.h>

#include "cli/common.h"

/* Turns a closed pipe or a limit on file size into a failed write instead of a fatal signal. On
 * Windows, it makes the standard streams binary and the console UTF-8. */
void cli_system_start(void);
/* Returns the width of the terminal behind `stream`, or 0 if there is none that takes escape codes.
 */
int cli_terminal_width(FILE *stream);
/* Returns the peak resident memory of this process, in bytes. */
uint64_t cli_peak_memory(void);
/* Sets an environment variable, or removes it if `value` is NULL. */
void cli_set_variable(const char *name, const char *value);
/* Returns a path that leads to this program. */
const char *cli_program_path(void);
/* Makes the symbols of a loaded library, and of its dependencies, visible to those loaded later. */
void cli_make_symbols_global(const char *path);

#endif
