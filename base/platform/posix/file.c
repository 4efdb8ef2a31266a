/* Files on POSIX. */
#define _GNU_SOURCE
#include "base/platform/posix/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

rn_status rn_posix_file_error(const char *verb, const char *path) {
    rn_status status = errno == ENOENT   ? RN_NOT_FOUND
                       : errno == ENOMEM ? RN_OUT_OF_MEMORY
                                         : RN_IO_ERROR;
    return rn_fail(status, "cannot %s '%s': %s", verb, path, strerror(errno));
}

static rn_file_stamp stamp_from(const struct stat *info) {
    uint64_t nanoseconds = (uint64_t)info->st_mtim.tv_sec * 1000000000U;
    return (rn_file_stamp){.volume = (uint64_t)info->st_dev,
                           .index = info->st_ino,
                           .size = (uint64_t)info->st_size,
                           .modified = (int64_t)(nanoseconds + (uint64_t)info->st_mtim.tv_nsec)};
}

bool rn_file_stamp_of(const char *path, rn_file_stamp *out) {
    struct stat info;
    if (stat(path, &info) || !S_ISREG(info.st_mode))
        return false;
    *out = stamp_from(&info);
    return true;
}

rn_status rn_native_open(const char *path, rn_native_file *file) {
    *file = open(path, O_RDONLY | O_CLOEXEC);
    return *file < 0 ? rn_posix_file_error("open", path) : RN_OK;
}

rn_status rn_native_stamp(rn_native_file file, const char *path, rn_file_stamp *out) {
    struct stat info;
    if (fstat((int)file, &info))
        return rn_posix_file_error("read", path);
    *out = S_ISREG(info.st_mode) ? stamp_from(&info) : (rn_file_stamp){0};
    return RN_OK;
}

rn_status rn_native_read_at(rn_native_file file, const char *path, uint64_t offset, void *to,
                            size_t most, size_t *got) {
    ssize_t count;
    do
        count = pread((int)file, to, most, (off_t)offset);
    while (count < 0 && errno == EINTR);
    *got = (size_t)RN_MAX(count, 0);
    return count < 0 ? rn_posix_file_error("read", path) : RN_OK;
}

rn_status rn_native_read(rn_native_file file, const char *path, void *to, size_t most,
                         size_t *got) {
    ssize_t count;
    do
        count = read((int)file, to, most);
    while (count < 0 && errno == EINTR);
    *got = (size_t)RN_MAX(count, 0);
    return count < 0 ? rn_posix_file_error("read", path) : RN_OK;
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

rn_status rn_native_create_folder(const char *path) {
    return mkdir(path, 0700) && errno != EEXIST ? rn_posix_file_error("create", path) : RN_OK;
}

void rn_file_remove(const char *path) {
    unlink(path);
}

void rn_file_touch(const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
}
