/* What posix/ and windows/ each give to system.c, which holds what they share. */
#ifndef CLI_IO_NATIVE_H
#define CLI_IO_NATIVE_H

#include "cli/io/files.h"
#include "cli/io/system.h"

/* Has `handler` called, with a signal's number, for Ctrl-C and for a request to terminate.
 * With NULL they end the process again. */
void cli_native_catch(void (*handler)(int number));
/* From that handler: has `action` called a second later. */
void cli_native_delay(void (*action)(int unused));
/* Ends the process as that signal does when it is not caught. */
void cli_native_end_by(int number);

/* When these fail, errno says why. */

/* For a folder, whether files may be made in it. */
bool cli_native_may_write(const char *path, bool is_folder);
bool cli_native_truncate(FILE *file, long size);

#endif
