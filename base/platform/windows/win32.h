/* Windows' own header, and the way between its UTF-16 and our UTF-8. */
#ifndef RN_BASE_PLATFORM_WINDOWS_WIN32_H
#define RN_BASE_PLATFORM_WINDOWS_WIN32_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/memory.h"
#include "base/text.h"

/* These give NULL on failure, and GetLastError says why. */
wchar_t *rn_win32_wide(rn_arena *arena, const char *text);
char *rn_win32_narrow(rn_arena *arena, const wchar_t *text);
/* Absolute, and in a form that may be longer than MAX_PATH. */
wchar_t *rn_win32_path(rn_arena *arena, const char *path);
/* Where an open file really is, in that form. */
wchar_t *rn_win32_final_path(rn_arena *arena, HANDLE file);
/* From that form back to the one that people write. */
char *rn_win32_plain_path(rn_arena *arena, const wchar_t *path);

/* Opens a file without keeping others from it. Takes a NULL path, and fails. */
HANDLE rn_win32_open(const wchar_t *path, DWORD access, DWORD disposition);
/* The system's words for an error. */
rn_label rn_win32_error_text(DWORD error);

#endif
