/* Files on POSIX. */
#define _GNU_SOURCE /* madvise */
#include "base/platform/native.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/platform/system.h"

/* Builds the error from errno. */
static rn_status file_error(const char *verb, const char *path) {
    rn_status status = errno == ENOENT   ? RN_NOT_FOUND
                       : errno == ENOMEM ? RN_OUT_OF_MEMORY
                                         : RN_IO_ERROR;
    return rn_fail(status, "cannot %s '%s': %s", verb, path, strerror(errno));
}

rn_status rn_native_open(const char *path, rn_native_file *file, size_t *size) {
    struct stat info;
    *file = open(path, O_RDONLY | O_CLOEXEC);
    if (*file < 0)
        return file_error("open", path);
    *size = fstat((int)*file, &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    return RN_OK;
}

rn_status rn_native_read(rn_native_file file, const char *path, void *to, size_t most,
                         size_t *got) {
    ssize_t count;
    do
        count = read((int)file, to, most);
    while (count < 0 && errno == EINTR);
    *got = (size_t)RN_MAX(count, 0);
    return count < 0 ? file_error("read", path) : RN_OK;
}

void rn_native_close(rn_native_file file) {
    close((int)file);
}

const void *rn_native_map(rn_native_file file, size_t size) {
    const void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, (int)file, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void rn_native_unmap(const void *bytes, size_t size) {
    munmap((void *)bytes, size);
}

void rn_native_drop_pages(const uint8_t *start, size_t size) {
    size_t before = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(start - before), before + size, MADV_DONTNEED);
}

rn_status rn_native_create_folder(const char *path) {
    return mkdir(path, 0700) && errno != EEXIST ? file_error("create", path) : RN_OK;
}

/* ---- Replacing ---- */

static bool write_all(int file, rn_bytes part) {
    for (size_t done = 0; done < part.size;) {
        size_t wanted = RN_MIN(part.size - done, RN_LARGEST_TRANSFER);
        ssize_t written = write(file, (const char *)part.data + done, wanted);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool sync_file(int file) {
#ifdef F_FULLFSYNC
    if (fcntl(file, F_FULLFSYNC) == 0)
        return true; /* macOS's fsync stops at the drive's cache */
#endif
    return fsync(file) == 0 || errno == EINVAL || errno == ENOTSUP; /* a pipe cannot be synced */
}

/* Always closes the file. On failure, errno holds the cause. */
static bool write_and_close(int file, const rn_bytes *parts, size_t part_count) {
    bool written = true;
    unsigned held = rn_system_hold_write_signals();
    for (size_t i = 0; written && i < part_count; i++)
        written = write_all(file, parts[i]);
    rn_system_drop_write_signals(held);
    written = written && sync_file(file);
    int error = errno;
    bool closed = close(file) == 0;
    if (!written)
        errno = error;
    return written && closed;
}

/* Makes a rename durable across a power cut, where the file system supports that. */
static void sync_folder(const char *folder) {
    int file = open(*folder ? folder : ".", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    fsync(file);
    close(file);
}

/* `old` describes the file being replaced, or is NULL. On failure, errno holds the cause. */
static bool write_and_rename(rn_arena *arena, const char *path, const struct stat *old,
                             const rn_bytes *parts, size_t part_count) {
    errno = ENOMEM;
    const char *folder = rn_path_folder(arena, path);
    const char *temporary = folder ? rn_path_temporary(arena, path) : NULL;
    int file = temporary ? open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (file < 0)
        return false;
    if (old)
        fchmod(file, old->st_mode & 0777);
    if (write_and_close(file, parts, part_count) && rename(temporary, path) == 0) {
        sync_folder(folder);
        return true;
    }
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}

rn_status rn_file_replace(const char *path, const rn_bytes *parts, size_t part_count) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        int file = open(path, O_WRONLY | O_CLOEXEC);
        bool written = file >= 0 && write_and_close(file, parts, part_count);
        return written ? RN_OK : file_error("write", path);
    }
    if (exists && access(path, W_OK))
        return file_error("write", path);
    char *target = exists ? realpath(path, NULL) : NULL; /* replace a link's target, not the link */
    rn_arena arena = {0};
    bool written = (target || !exists) && write_and_rename(&arena, target ? target : path,
                                                           exists ? &old : NULL, parts, part_count);
    rn_status status = written ? RN_OK : file_error("write", path);
    rn_arena_release(&arena);
    free(target);
    return status;
}

void rn_file_remove(const char *path) {
    unlink(path);
}
