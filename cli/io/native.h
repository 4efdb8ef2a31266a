/* The interface that posix/ and windows/ each implement for interruption.c and files.c. */
#ifndef CLI_IO_NATIVE_H
#define CLI_IO_NATIVE_H

#include "cli/io/files.h"
#include "cli/io/system.h"

/* Installs a handler for Ctrl-C and SIGTERM. With NULL, they end the process again. */
void cli_native_catch(void (*handler)(int number));
/* Schedules `action` for a second later. Only that handler may call this. */
void cli_native_delay(void (*action)(int unused));
/* Ends the process as that signal does when it is not caught. */
void cli_native_end_by(int number);

/* When these fail, errno holds the cause. */

/* For a folder, this checks whether files may be created in it. */
bool cli_native_may_write(const char *path, bool is_folder);
bool cli_native_truncate(FILE *file, long size);

#endif
