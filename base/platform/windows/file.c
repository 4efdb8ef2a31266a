/* Files on Windows. */
#include "base/platform/library.h"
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

/* A FILETIME counts steps of 100 ns from 1601. */
static int64_t nanoseconds_since_1970(FILETIME time) {
    const uint64_t steps_to_1970 = 116444736000000000;
    uint64_t steps = (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
    return (int64_t)((steps - steps_to_1970) * 100);
}

static bool stamp_of_handle(HANDLE file, rn_file_stamp *out) {
    BY_HANDLE_FILE_INFORMATION info;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &info) ||
        info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return false;
    *out = (rn_file_stamp){.volume = info.dwVolumeSerialNumber,
                           .index = (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow,
                           .size = (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow,
                           .modified = nanoseconds_since_1970(info.ftLastWriteTime)};
    return true;
}

/* GetLastError holds the cause of a failure. */
static HANDLE open_existing(const char *path, DWORD access) {
    rn_arena arena = {0};
    HANDLE file = rn_win32_open(rn_win32_path(&arena, path), access, OPEN_EXISTING);
    DWORD error = GetLastError();
    rn_arena_release(&arena);
    SetLastError(error);
    return file;
}

/* Opening a named pipe would use up its connection. */
bool rn_file_stamp_of(const char *path, rn_file_stamp *out) {
    HANDLE file = rn_path_is_file(path) ? open_existing(path, 0) : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        return false;
    bool is_regular = stamp_of_handle(file, out);
    CloseHandle(file);
    return is_regular;
}

rn_status rn_native_open(const char *path, rn_native_file *file) {
    HANDLE handle = open_existing(path, GENERIC_READ);
    *file = (rn_native_file)handle;
    return handle == INVALID_HANDLE_VALUE ? file_error("open", path) : RN_OK;
}

rn_status rn_native_stamp(rn_native_file file, const char *path, rn_file_stamp *out) {
    (void)path;
    if (!stamp_of_handle(handle_of(file), out))
        *out = (rn_file_stamp){0};
    return RN_OK;
}

rn_status rn_native_read_at(rn_native_file file, const char *path, uint64_t offset, void *to,
                            size_t most, size_t *got) {
    OVERLAPPED at = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD count = 0;
    bool read = ReadFile(handle_of(file), to, (DWORD)most, &count, &at);
    *got = count;
    return read || GetLastError() == ERROR_HANDLE_EOF ? RN_OK : file_error("read", path);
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

/* A file is not open between its last write and its rename, so only one that is this old goes. */
static bool is_stale(const WIN32_FIND_DATAW *entry) {
    const int64_t a_minute = INT64_C(60000000000);
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return nanoseconds_since_1970(now) - a_minute > nanoseconds_since_1970(entry->ftLastWriteTime);
}

static void remove_unless_open(const wchar_t *path) {
    HANDLE file =
        path ? CreateFileW(path, DELETE, 0, NULL, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, NULL)
             : INVALID_HANDLE_VALUE;
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
}

void rn_folder_clear_temporaries(const char *folder) {
    rn_arena arena = {0};
    const wchar_t *pattern =
        rn_win32_path(&arena, rn_path_join(&arena, folder, RN_TEMPORARY_PATTERN));
    WIN32_FIND_DATAW entry;
    HANDLE listing = pattern ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
    for (bool more = listing != INVALID_HANDLE_VALUE; more; more = FindNextFileW(listing, &entry)) {
        const char *name = rn_win32_narrow(&arena, entry.cFileName);
        if (name && rn_name_matches(name, RN_TEMPORARY_PATTERN) && is_stale(&entry))
            remove_unless_open(rn_win32_path(&arena, rn_path_join(&arena, folder, name)));
    }
    if (listing != INVALID_HANDLE_VALUE)
        FindClose(listing);
    rn_arena_release(&arena);
}

/* A file that is marked so goes with the process, however that ends. */
static bool mark_for_deletion(HANDLE file, bool is_marked) {
    FILE_DISPOSITION_INFO disposition = {is_marked};
    return SetFileInformationByHandle(file, FileDispositionInfo, &disposition, sizeof disposition);
}

static bool write_all(HANDLE file, rn_bytes part) {
    DWORD written;
    for (size_t done = 0; done < part.size; done += written) {
        DWORD wanted = (DWORD)RN_MIN(part.size - done, RN_LARGEST_TRANSFER);
        if (!WriteFile(file, (const char *)part.data + done, wanted, &written, NULL))
            return false;
    }
    return true;
}

/* Only a temporary file is open with the right to delete it, so no other gets marked. */
static bool write_and_close(HANDLE file, const rn_bytes *parts, size_t part_count) {
    bool is_marked = mark_for_deletion(file, true), written = true;
    for (size_t i = 0; written && i < part_count; i++)
        written = write_all(file, parts[i]);
    written = written && (GetFileType(file) != FILE_TYPE_DISK || FlushFileBuffers(file));
    written = written && (!is_marked || mark_for_deletion(file, false));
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
    const char *folder = rn_path_folder(arena, path);
    if (folder)
        rn_folder_clear_temporaries(folder);
    HANDLE file = rn_win32_open(temporary, GENERIC_WRITE | DELETE, CREATE_NEW);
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

void rn_file_touch(const char *path) {
    HANDLE file = open_existing(path, FILE_WRITE_ATTRIBUTES);
    if (file == INVALID_HANDLE_VALUE)
        return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(file, NULL, NULL, &now);
    CloseHandle(file);
}
