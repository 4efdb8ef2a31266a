/* Finding DLLs on Windows. */
#include "base/platform/library.h"

#include <wchar.h>

#include "base/library_headers.h"
#include "base/platform/windows/win32.h"

enum { LONGEST_PATH = 32768 };

/* Call this after a failure. A name that is not found is not an error, but lack of memory is. */
static rn_status unless_out_of_memory(void) {
    return GetLastError() == ERROR_NOT_ENOUGH_MEMORY ? rn_out_of_memory() : RN_OK;
}

bool rn_path_is_file(const char *path) {
    rn_arena arena = {0};
    const wchar_t *wide = rn_win32_path(&arena, path);
    DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    bool is_device = wide && wcsncmp(wide, L"\\\\.\\", 4) == 0;
    rn_arena_release(&arena);
    /* INVALID_FILE_ATTRIBUTES has this bit too */
    return !is_device && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

rn_status rn_folder_names(rn_arena *arena, const char *folder, rn_names *names) {
    const wchar_t *pattern = rn_win32_path(arena, rn_path_join(arena, folder, "*"));
    WIN32_FIND_DATAW entry;
    HANDLE listing = pattern ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
    if (listing == INVALID_HANDLE_VALUE)
        return unless_out_of_memory();
    rn_status status = RN_OK;
    do {
        if (entry.cFileName[0] != L'.')
            status = rn_names_add(names, rn_win32_narrow(arena, entry.cFileName));
    } while (!status && FindNextFileW(listing, &entry));
    FindClose(listing);
    return status;
}

rn_status rn_path_resolve(rn_arena *arena, const char *path, const char **out) {
    *out = NULL;
    const wchar_t *full = rn_win32_path(arena, path);
    HANDLE file = rn_win32_open(full, 0, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE)
        return unless_out_of_memory();
    const wchar_t *real = rn_win32_final_path(arena, file); /* some drives do not support this */
    CloseHandle(file);
    *out = rn_win32_plain_path(arena, real ? real : full);
    return *out ? RN_OK : rn_out_of_memory();
}

/* Adds `file` in the folder of a module. A NULL module means the program itself. */
static rn_status add_in_folder_of(rn_arena *arena, HMODULE module, const char *file,
                                  rn_names *paths) {
    wchar_t *wide = rn_alloc(LONGEST_PATH * sizeof *wide);
    if (!wide)
        return rn_out_of_memory();
    wide[GetModuleFileNameW(module, wide, LONGEST_PATH - 1)] = L'\0';
    const char *path = rn_win32_plain_path(arena, wide);
    rn_free(wide);
    const char *folder = path ? rn_path_folder(arena, path) : NULL;
    if (!folder)
        return rn_out_of_memory();
    return *folder ? rn_names_add(paths, rn_path_join(arena, folder, file)) : RN_OK;
}

/* Windows looks a module up by its exact name, so a pattern finds nothing. */
rn_status rn_shared_loaded_paths(rn_arena *arena, const char *file, rn_names *paths) {
    const wchar_t *name = rn_win32_wide(arena, file);
    HMODULE module = name ? GetModuleHandleW(name) : NULL;
    return module ? add_in_folder_of(arena, module, file, paths) : unless_out_of_memory();
}

rn_status rn_shared_program_paths(rn_arena *arena, const char *file, rn_names *paths) {
    return add_in_folder_of(arena, NULL, file, paths);
}

rn_status rn_shared_system_paths(rn_arena *arena, const char *root, const char *file,
                                 rn_names *paths) {
    wchar_t system[MAX_PATH] = L"";
    if (!GetSystemDirectoryW(system, MAX_PATH))
        return RN_OK;
    const char *folder =
        *root ? rn_path_join(arena, root, "Windows\\System32") : rn_win32_narrow(arena, system);
    return rn_names_add(paths, folder ? rn_path_join(arena, folder, file) : NULL);
}

rn_shared_flaw rn_shared_inspect(const char *path) {
    rn_blob *blob;
    if (!rn_path_is_file(path))
        return RN_SHARED_NOT_A_LIBRARY;
    if (rn_blob_map(path, &blob))
        return RN_SHARED_UNREADABLE;
    rn_shared_flaw flaw = rn_dll_inspect(blob->bytes, blob->size);
    rn_blob_release(blob);
    return flaw;
}
