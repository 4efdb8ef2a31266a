/* Replacing a file atomically on POSIX, by a temporary file and a rename.
 *
 * On Linux the temporary file has no name while it is written (O_TMPFILE), so it goes with the
 * process, however that ends. While it does have a name, the signals that ask a process to end
 * wait, and it is locked. So one that is found unlocked was left by a kill, and can be removed. */
#define _GNU_SOURCE /* O_TMPFILE */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/platform/posix/file.h"
#include "base/platform/system.h"
#include "base/text.h"

/* ---- Clearing what a kill left ---- */

static void remove_if_unlocked(int folder, const char *name) {
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    if (flock(file, LOCK_SH | LOCK_NB) == 0)
        unlinkat(folder, name, 0);
    close(file);
}

/* A folder of many times this size, which on ext4 holds about 2,000 names, is listed only that
 * seldom. Otherwise writing n files into one folder would take quadratic time. */
enum { ALWAYS_LISTED_BYTES = 64 << 10 };

void rn_folder_clear_temporaries(const char *folder) {
    folder = *folder ? folder : ".";
    struct stat info;
    if (stat(folder, &info) ||
        rn_system_entropy() % ((size_t)info.st_size / ALWAYS_LISTED_BYTES + 1))
        return;
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (rn_name_matches(entry->d_name, RN_TEMPORARY_PATTERN))
            remove_if_unlocked(dirfd(listing), entry->d_name);
    closedir(listing);
}

/* ---- Writing. On failure, errno holds the cause. ---- */

typedef struct replacement {
    const char *path, *folder, *temporary;
    const struct stat *old; /* the file being replaced, or NULL */
    const rn_bytes *parts;
    size_t part_count;
} replacement;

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

static bool write_and_sync(int file, const replacement *r) {
    bool written = true;
    unsigned held = rn_system_hold_write_signals();
    for (size_t i = 0; written && i < r->part_count; i++)
        written = write_all(file, r->parts[i]);
    rn_system_drop_write_signals(held);
    return written && sync_file(file);
}

/* The file has been synced or is being given up, so closing it has no error left to report. */
static bool close_and_return(int file, bool result) {
    int error = errno;
    close(file);
    errno = error;
    return result;
}

static bool fill_temporary(int file, const replacement *r) {
    flock(file, LOCK_EX | LOCK_NB);
    if (r->old)
        fchmod(file, r->old->st_mode & 0777);
    return write_and_sync(file, r);
}

/* Returns the mask to put back. */
static sigset_t hold_requests_to_end(void) {
    static const int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < RN_COUNT(requests); i++)
        sigaddset(&held, requests[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

static bool rename_or_remove(const replacement *r, bool is_whole) {
    if (is_whole && rename(r->temporary, r->path) == 0)
        return true;
    int error = errno;
    unlink(r->temporary);
    errno = error;
    return false;
}

static bool replace_by_named_file(const replacement *r) {
    sigset_t before = hold_requests_to_end();
    int file = open(r->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool done = file >= 0 && close_and_return(file, rename_or_remove(r, fill_temporary(file, r)));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done;
}

/* Gives EOPNOTSUPP if the system cannot make such a file, or cannot then name it through /proc. */
static bool replace_by_unnamed_file(const replacement *r) {
#ifdef O_TMPFILE
    int file = open(*r->folder ? r->folder : ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (file >= 0) {
        if (!fill_temporary(file, r))
            return close_and_return(file, false);
        sigset_t before = hold_requests_to_end();
        bool is_named = linkat(AT_FDCWD, rn_label_printf("/proc/self/fd/%d", file).text, AT_FDCWD,
                               r->temporary, AT_SYMLINK_FOLLOW) == 0;
        bool done = close_and_return(file, is_named && rename_or_remove(r, true));
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (is_named)
            return done;
    }
#else
    (void)r;
#endif
    errno = EOPNOTSUPP;
    return false;
}

/* Makes a rename durable across a power cut, where the file system supports that. */
static void sync_folder(const char *folder) {
    int file = open(*folder ? folder : ".", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    fsync(file);
    close(file);
}

/* Another process may clear a named file before it is locked, or on a network file system whose
 * locks do not reach other machines. It is then written again. */
static bool replace(rn_arena *arena, replacement *r) {
    enum { TRIES = 3 };
    r->folder = rn_path_folder(arena, r->path);
    r->temporary = rn_path_temporary(arena, r->path);
    errno = ENOMEM;
    if (!r->folder || !r->temporary)
        return false;
    rn_folder_clear_temporaries(r->folder);
    bool done = replace_by_unnamed_file(r);
    for (int i = 0; !done && i < TRIES; i++)
        if (errno == EOPNOTSUPP || errno == ENOENT || errno == ESTALE)
            done = replace_by_named_file(r);
    if (done)
        sync_folder(r->folder);
    return done;
}

rn_status rn_file_replace(const char *path, const rn_bytes *parts, size_t part_count) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    replacement r = {.old = exists ? &old : NULL, .parts = parts, .part_count = part_count};
    if (exists && !S_ISREG(old.st_mode)) {
        int file = open(path, O_WRONLY | O_CLOEXEC);
        bool written = file >= 0 && close_and_return(file, write_and_sync(file, &r));
        return written ? RN_OK : rn_posix_file_error("write", path);
    }
    if (exists && access(path, W_OK))
        return rn_posix_file_error("write", path);
    char *target = exists ? realpath(path, NULL) : NULL; /* replace a link's target, not the link */
    r.path = exists ? target : path;
    rn_arena arena = {0};
    rn_status status = r.path && replace(&arena, &r) ? RN_OK : rn_posix_file_error("write", path);
    rn_arena_release(&arena);
    free(target);
    return status;
}
