/* Includes <windows.h>, and converts between Windows' UTF-16 and the library's UTF-8. */
#ifndef RN_BASE_PLATFORM_WINDOWS_WIN32_H
#define RN_BASE_PLATFORM_WINDOWS_WIN32_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/memory.h"
#include "base/text.h"

/* These return NULL on failure, and GetLastError holds the cause. */
wchar_t *rn_win32_wide(rn_arena *arena, const char *text);
char *rn_win32_narrow(rn_arena *arena, const wchar_t *text);
/* Returns the absolute path, in the extended-length form if it is too long for MAX_PATH. */
wchar_t *rn_win32_path(rn_arena *arena, const char *path);
/* Returns an open file's path with every link followed, in the extended-length form. */
wchar_t *rn_win32_final_path(rn_arena *arena, HANDLE file);
/* Converts a path from the extended-length form to the ordinary one. */
char *rn_win32_plain_path(rn_arena *arena, const wchar_t *path);

/* Opens a file, and lets other processes read, write and delete it. A NULL path fails. */
HANDLE rn_win32_open(const wchar_t *path, DWORD access, DWORD disposition);
/* Returns the system's description of an error. */
rn_label rn_win32_error_text(DWORD error);

#endif
