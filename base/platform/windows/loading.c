/* Loading a DLL on Windows, with what it imports, and never from the current folder. */
#include <string.h>

#include "base/library_headers.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/platform/windows/win32.h"

enum { DEEPEST_IMPORT = 8 };

/* The state of loading one DLL and its imports. */
typedef struct loading {
    rn_arena arena;
    rn_names folders; /* the folders of PATH */
    RN_LIST(HMODULE) imports;
} loading;

static rn_status load(loading *l, const char *path, int depth, HMODULE *out);

/* Searches only the safe places: beside the DLL, beside the program, and in System32. */
static HMODULE load_safely(const wchar_t *file, DWORD beside) {
    return file ? LoadLibraryExW(file, NULL, beside | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS) : NULL;
}

static rn_status load_from(loading *l, const char *folder, const char *import, int depth,
                           HMODULE *out) {
    const char *path = rn_path_join(&l->arena, folder, import);
    if (!path)
        return RN_OUT_OF_MEMORY;
    if (!rn_path_is_absolute(path) || !rn_path_is_file(path))
        return RN_OK;
    rn_status status = load(l, path, depth + 1, out);
    return rn_annotate(status, "it needs %s", path);
}

static rn_status load_import(loading *l, const char *folder, const char *import, int depth) {
    HMODULE module = NULL;
    bool is_system = strncmp(import, "api-ms-", strlen("api-ms-")) == 0;
    const wchar_t *name = rn_win32_wide(&l->arena, import);
    if (name && GetModuleHandleW(name))
        return RN_OK;
    if (!is_system)
        RN_TRY(load_from(l, folder, import, depth, &module));
    if (!module)
        module = load_safely(name, 0);
    for (size_t i = 0; !module && i < l->folders.count; i++)
        RN_TRY(load_from(l, l->folders.items[i], import, depth, &module));
    if (!module)
        return rn_fail(RN_UNAVAILABLE, "it needs %s, which was not found", import);
    rn_status status = RN_PUSH(l->imports, module);
    if (status)
        FreeLibrary(module);
    return status;
}

static rn_status load_imports(loading *l, const char *path, int depth) {
    rn_blob *blob;
    rn_library_headers headers;
    RN_TRY(rn_blob_map(path, &blob));
    rn_status status = rn_library_headers_read(blob->bytes, blob->size, &l->arena, &headers);
    rn_blob_release(blob);
    if (status)
        return status;
    const char *folder = rn_path_folder(&l->arena, path);
    for (const char *at = headers.needs; *at; at += strspn(at, " ")) {
        const char *import = rn_arena_printf(&l->arena, "%.*s", (int)strcspn(at, " "), at);
        if (!folder || !import)
            return RN_OUT_OF_MEMORY;
        RN_TRY(load_import(l, folder, import, depth));
        at += strlen(import);
    }
    return RN_OK;
}

/* Windows reports the same error whether a DLL or one of its imports is missing. Loading the
 * imports one at a time identifies the missing one, and finds those that are only on PATH. */
static rn_status load(loading *l, const char *path, int depth, HMODULE *out) {
    const wchar_t *wide = rn_win32_path(&l->arena, path);
    *out = load_safely(wide, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
    if (!*out && GetLastError() == ERROR_MOD_NOT_FOUND && depth < DEEPEST_IMPORT) {
        RN_TRY(load_imports(l, path, depth));
        *out = load_safely(wide, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
    }
    if (*out)
        return RN_OK;
    DWORD error = GetLastError();
    const char *meaning = error == ERROR_PROC_NOT_FOUND ? "a DLL that it needs lacks a function: "
                          : error == ERROR_BAD_EXE_FORMAT
                              ? "it, or a DLL that it needs, is not for this processor: "
                              : "";
    return rn_fail(RN_UNAVAILABLE, "%s%s", meaning, rn_win32_error_text(error).text);
}

rn_status rn_shared_load(const char *path, rn_shared **out) {
    loading l = {0};
    const char *list;
    HMODULE module = NULL;
    DWORD old_mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &old_mode); /* otherwise a failure opens a dialog */
    rn_status status = rn_system_variable(&l.arena, RN_SYSTEM_LIBRARY_VARIABLE, &list);
    if (!status)
        status = rn_path_split_list(&l.arena, list, &l.folders);
    if (!status)
        status = load(&l, path, 0, &module);
    SetThreadErrorMode(old_mode, NULL);
    while (l.imports.count)
        FreeLibrary(l.imports.items[--l.imports.count]); /* the DLL holds its own references */
    rn_free(l.imports.items);
    rn_free(l.folders.items);
    rn_arena_release(&l.arena);
    *out = (rn_shared *)module;
    return status;
}

rn_function *rn_shared_function(rn_shared *shared, const char *name) {
    return (rn_function *)GetProcAddress((HMODULE)shared, name);
}

void rn_shared_unload(rn_shared *shared) {
    if (shared)
        FreeLibrary((HMODULE)shared);
}
