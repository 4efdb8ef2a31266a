/* Files on Windows. */
#include "base/platform/native.h"
#include "base/platform/windows/win32.h"

/* Builds the error from GetLastError. */
static rn_status file_error(const char *verb, const char *path) {
    DWORD error = GetLastError();
    bool is_absent = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
    rn_status status = is_absent                          ? RN_NOT_FOUND
                       : error == ERROR_NOT_ENOUGH_MEMORY ? RN_OUT_OF_MEMORY
                                                          : RN_IO_ERROR;
    return rn_fail(status, "cannot %s '%s': %s", verb, path, rn_win32_error_text(error).text);
}

static HANDLE handle_of(rn_native_file file) {
    return (HANDLE)file;
}

rn_status rn_native_open(const char *path, rn_native_file *file, size_t *size) {
    rn_arena arena = {0};
    HANDLE handle = rn_win32_open(rn_win32_path(&arena, path), GENERIC_READ, OPEN_EXISTING);
    rn_status status = handle == INVALID_HANDLE_VALUE ? file_error("open", path) : RN_OK;
    rn_arena_release(&arena);
    LARGE_INTEGER bytes;
    bool sized = !status && GetFileType(handle) == FILE_TYPE_DISK && GetFileSizeEx(handle, &bytes);
    *file = (rn_native_file)handle;
    *size = sized ? (size_t)bytes.QuadPart : 0;
    return status;
}

rn_status rn_native_read(rn_native_file file, const char *path, void *to, size_t most,
                         size_t *got) {
    DWORD count = 0;
    bool read = ReadFile(handle_of(file), to, (DWORD)most, &count, NULL);
    *got = count;
    return read || GetLastError() == ERROR_BROKEN_PIPE ? RN_OK : file_error("read", path);
}

void rn_native_close(rn_native_file file) {
    CloseHandle(handle_of(file));
}

const void *rn_native_map(rn_native_file file, size_t size) {
    HANDLE mapping = CreateFileMappingW(handle_of(file), NULL, PAGE_READONLY, 0, 0, NULL);
    if (!mapping)
        return NULL;
    const void *bytes = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size);
    CloseHandle(mapping);
    return bytes;
}

void rn_native_unmap(const void *bytes, size_t size) {
    (void)size;
    UnmapViewOfFile(bytes);
}

/* Unlocking pages that are not locked takes them out of the working set. */
void rn_native_drop_pages(const uint8_t *start, size_t size) {
    VirtualUnlock((void *)start, size);
}

/* The folder inherits its parent's permissions, as is usual on Windows. */
rn_status rn_native_create_folder(const char *path) {
    rn_arena arena = {0};
    const wchar_t *wide = rn_win32_path(&arena, path);
    bool exists = wide && (GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES ||
                           CreateDirectoryW(wide, NULL) || GetLastError() == ERROR_ALREADY_EXISTS);
    rn_status status = exists ? RN_OK : file_error("create", path);
    rn_arena_release(&arena);
    return status;
}

/* ---- Replacing. On failure, GetLastError holds the cause. ---- */

static bool write_all(HANDLE file, rn_bytes part) {
    DWORD written;
    for (size_t done = 0; done < part.size; done += written) {
        DWORD wanted = (DWORD)RN_MIN(part.size - done, RN_LARGEST_TRANSFER);
        if (!WriteFile(file, (const char *)part.data + done, wanted, &written, NULL))
            return false;
    }
    return true;
}

static bool write_and_close(HANDLE file, const rn_bytes *parts, size_t part_count) {
    bool written = true;
    for (size_t i = 0; written && i < part_count; i++)
        written = write_all(file, parts[i]);
    written = written && (GetFileType(file) != FILE_TYPE_DISK || FlushFileBuffers(file));
    DWORD error = GetLastError();
    CloseHandle(file);
    SetLastError(error);
    return written;
}

static bool move_over(const wchar_t *from, const wchar_t *to) {
    return MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
}

/* A file that is open or mapped cannot be overwritten by a rename, but it can be renamed itself. */
static bool move_in_two_steps(const wchar_t *from, const wchar_t *to, const wchar_t *aside) {
    if (!aside || !move_over(to, aside))
        return false;
    bool moved = move_over(from, to);
    DWORD error = GetLastError();
    if (moved)
        DeleteFileW(aside);
    else
        move_over(aside, to);
    SetLastError(error);
    return moved;
}

/* A virus scanner or an indexer may hold either file briefly, so this retries with backoff. */
static bool move_with_retries(const wchar_t *from, const wchar_t *to, const wchar_t *aside) {
    enum { LONGEST_PAUSE_MS = 256 };
    for (DWORD pause = 1; !move_over(from, to); pause *= 2) {
        DWORD error = GetLastError();
        if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION)
            return false;
        if (pause > LONGEST_PAUSE_MS)
            return move_in_two_steps(from, to, aside);
        Sleep(pause);
    }
    return true;
}

static bool write_and_rename(rn_arena *arena, const char *path, const rn_bytes *parts,
                             size_t part_count) {
    const wchar_t *target = rn_win32_path(arena, path);
    const wchar_t *temporary = target ? rn_win32_path(arena, rn_path_temporary(arena, path)) : NULL;
    HANDLE file = rn_win32_open(temporary, GENERIC_WRITE, CREATE_NEW);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    if (write_and_close(file, parts, part_count) &&
        move_with_retries(temporary, target, rn_win32_path(arena, rn_path_temporary(arena, path))))
        return true;
    DWORD error = GetLastError();
    DeleteFileW(temporary);
    SetLastError(error);
    return false;
}

static bool replace(rn_arena *arena, const char *path, const rn_bytes *parts, size_t part_count) {
    HANDLE old = rn_win32_open(rn_win32_path(arena, path), GENERIC_WRITE, OPEN_EXISTING);
    if (old == INVALID_HANDLE_VALUE) {
        DWORD error = GetLastError();
        return (error == ERROR_FILE_NOT_FOUND || error == ERROR_SHARING_VIOLATION) &&
               write_and_rename(arena, path, parts, part_count);
    }
    if (GetFileType(old) != FILE_TYPE_DISK)
        return write_and_close(old, parts, part_count);
    /* Replace a link's target, not the link. */
    const wchar_t *real = rn_win32_final_path(arena, old);
    CloseHandle(old);
    if (real)
        path = rn_win32_plain_path(arena, real);
    return path && write_and_rename(arena, path, parts, part_count);
}

rn_status rn_file_replace(const char *path, const rn_bytes *parts, size_t part_count) {
    rn_arena arena = {0};
    rn_status status = replace(&arena, path, parts, part_count) ? RN_OK : file_error("write", path);
    rn_arena_release(&arena);
    return status;
}

void rn_file_remove(const char *path) {
    rn_arena arena = {0};
    const wchar_t *wide = rn_win32_path(&arena, path);
    if (wide)
        DeleteFileW(wide);
    rn_arena_release(&arena);
}
