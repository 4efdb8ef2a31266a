/* Makes each of the library's calls on the system fail in turn. */
#include "tests/faults/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_long countdown, blocks, files, maps;
static atomic_bool is_held;
static const char *failed_call = "";
static long nth;

static bool should_fail(const char *call, int error) {
    if (is_held || countdown <= 0 || --countdown)
        return false;
    failed_call = call;
    errno = error;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define WRAP(type, name, parameters, arguments, error, failure, on_success)          \
    type __real_##name parameters;                                                   \
    type __wrap_##name parameters {                                                  \
        type result = should_fail(#name, error) ? failure : __real_##name arguments; \
        if (result != failure)                                                       \
            (void)(on_success);                                                      \
        return result;                                                               \
    }

WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL, blocks++)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL, blocks++)
WRAP(void *, realloc, (void *old, size_t size), (old, size), ENOMEM, NULL, blocks += !old)
WRAP(char *, realpath, (const char *path, char *to), (path, to), ENOMEM, NULL, blocks += !to)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), ENOMEM, MAP_FAILED, maps++)
WRAP(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode), EMFILE, -1,
     files++)
WRAP(ssize_t, read, (int file, void *to, size_t size), (file, to, size), EIO, -1, 0)
WRAP(ssize_t, pread, (int file, void *to, size_t size, off_t offset), (file, to, size, offset), EIO,
     -1, 0)
WRAP(ssize_t, write, (int file, const void *from, size_t size), (file, from, size), ENOSPC, -1, 0)
WRAP(int, fstat, (int file, struct stat *facts), (file, facts), EIO, -1, 0)
WRAP(int, rename, (const char *from, const char *to), (from, to), EIO, -1, 0)
WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context),
     (thread, attributes, run, context), EAGAIN, EAGAIN, 0)

void __real_free(void *memory);
void __wrap_free(void *memory) {
    blocks -= memory != NULL;
    __real_free(memory);
}

int __real_munmap(void *at, size_t size);
int __wrap_munmap(void *at, size_t size) {
    maps--;
    return __real_munmap(at, size);
}

/* Waiting for the disk would only slow the test. */
int __wrap_fsync(int file) {
    return should_fail("fsync", EIO) ? -1 : 0;
}

/* A file is closed even by a call that fails. */
int __real_close(int file);
int __wrap_close(int file) {
    files--;
    int result = __real_close(file);
    return should_fail("close", EIO) ? -1 : result;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

void hold_faults(bool held) {
    is_held = held;
}

bool is_injected(rn_status status, const char *file, int line) {
    if (!status)
        return false;
    const char *message = rn_error_message();
    bool is_explained = status == RN_OUT_OF_MEMORY
                            ? strstr(message, "memory") != NULL
                            : status == RN_IO_ERROR && strstr(message, "cannot ");
    if (countdown || !is_explained)
        fail_at(file, line, "failing call %ld (%s) gives status %d: %s", nth, failed_call, status,
                message);
    return true;
}

long fail_each_call(void (*story)(const void *context), const void *context, long stride) {
    countdown = 0;
    is_held = false;
    story(context); /* for whatever is set up once */
    for (nth = 1; !countdown; nth += full_run() ? 1 : stride) {
        long held[] = {blocks, files, maps};
        failed_call = "";
        countdown = nth;
        story(context);
        if (blocks != held[0] || files != held[1] || maps != held[2])
            fail_test("failing call %ld (%s) leaks %ld blocks, %ld files and %ld mappings", nth,
                      failed_call, blocks - held[0], files - held[1], maps - held[2]);
    }
    countdown = 0;
    return nth;
}

rn_session *open_session(const rn_graph *graph, const char *key, const char *value) {
    rn_options *options;
    rn_session *session;
    survive(rn_options_create(&options));
    survive(rn_options_set(options, key, value));
    if (!strcmp(key, "sim_gpus")) /* which are off along with CUDA */
        survive(rn_options_set(options, "disable", "none"));
    survive(rn_session_create(graph, options, &session));
    rn_options_free(options);
    return session;
}
