/* Converting text, paths and errors between Windows' UTF-16 and the library's UTF-8. */
#include "base/platform/windows/win32.h"

#include <string.h>
#include <wchar.h>

#define LONG_PREFIX "\\\\?\\"
#define LONG_NETWORK_PREFIX LONG_PREFIX "UNC"

static void *allocate(rn_arena *arena, size_t count, size_t item_size) {
    void *memory = rn_arena_alloc(arena, count, item_size);
    if (!memory)
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return memory;
}

wchar_t *rn_win32_wide(rn_arena *arena, const char *text) {
    int size = text ? MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0) : 0;
    wchar_t *wide = size ? allocate(arena, (size_t)size, sizeof *wide) : NULL;
    if (!text)
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, size);
    return wide;
}

char *rn_win32_narrow(rn_arena *arena, const wchar_t *text) {
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = size ? allocate(arena, (size_t)size, 1) : NULL;
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

wchar_t *rn_win32_path(rn_arena *arena, const char *path) {
    enum { ROOM = sizeof LONG_NETWORK_PREFIX, LONGEST_PLAIN = MAX_PATH - 12 /* for a folder */ };
    const wchar_t *given = rn_win32_wide(arena, path);
    DWORD size = given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    wchar_t *full = size ? allocate(arena, ROOM + size, sizeof *full) : NULL;
    if (!full)
        return NULL;
    full += ROOM;
    DWORD length = GetFullPathNameW(given, size, full, NULL);
    if (!length || length >= size)
        return NULL;
    bool on_network = full[0] == L'\\';
    if (length < LONGEST_PLAIN || (on_network && wcschr(L"?.", full[2])))
        return full;
    /* \\server\share keeps one of its backslashes. */
    const wchar_t *prefix = on_network ? L"" LONG_NETWORK_PREFIX : L"" LONG_PREFIX;
    return wmemcpy(full + on_network - wcslen(prefix), prefix, wcslen(prefix));
}

wchar_t *rn_win32_final_path(rn_arena *arena, HANDLE file) {
    DWORD size = GetFinalPathNameByHandleW(file, NULL, 0, 0);
    wchar_t *path = size ? allocate(arena, size + 1, sizeof *path) : NULL;
    DWORD length = path ? GetFinalPathNameByHandleW(file, path, size + 1, 0) : 0;
    return length && length <= size ? path : NULL;
}

char *rn_win32_plain_path(rn_arena *arena, const wchar_t *path) {
    char *text = rn_win32_narrow(arena, path);
    if (!text || strncmp(text, LONG_PREFIX, strlen(LONG_PREFIX)) != 0)
        return text;
    if (strncmp(text, LONG_NETWORK_PREFIX, strlen(LONG_NETWORK_PREFIX)) != 0)
        return text + strlen(LONG_PREFIX);
    text += strlen(LONG_NETWORK_PREFIX) - 1;
    *text = '\\';
    return text;
}

HANDLE rn_win32_open(const wchar_t *path, DWORD access, DWORD disposition) {
    if (!path)
        return INVALID_HANDLE_VALUE;
    DWORD folders_too = access ? 0 : FILE_FLAG_BACKUP_SEMANTICS;
    return CreateFileW(path, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                       disposition, FILE_ATTRIBUTE_NORMAL | folders_too, NULL);
}

rn_label rn_win32_error_text(DWORD error) {
    rn_label words = {""};
    wchar_t wide[sizeof words.text];
    DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    DWORD length = FormatMessageW(flags, NULL, error, 0, wide, RN_COUNT(wide), NULL);
    while (length && wcschr(L" .\r\n", wide[length - 1]))
        length--;
    WideCharToMultiByte(CP_UTF8, 0, wide, (int)length, words.text, sizeof words.text - 1, NULL,
                        NULL);
    return rn_label_printf("%s%s(error %lu)", words.text, *words.text ? " " : "", error);
}
