/* Replacing a file, which must never leave half of one. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/platform/file.h"
#include "tests/support/check.h"

static rn_status write_text(const char *path, const char *text) {
    return rn_file_replace(path, &(rn_bytes){text, strlen(text)}, 1);
}

static void assert_holds(const char *path, const char *text) {
    rn_blob *blob;
    assert_ok(rn_blob_read(path, &blob));
    assert_int_equal(blob->size, strlen(text));
    assert_memory_equal(blob->bytes, text, blob->size);
    rn_blob_release(blob);
}

static void a_failed_write_leaves_the_old_file(void **state) {
    (void)state;
    struct rlimit normal, tiny;
    require(!getrlimit(RLIMIT_FSIZE, &normal) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    tiny = (struct rlimit){4, normal.rlim_max};
    assert_ok(write_text("kept", "old"));
    require(!setrlimit(RLIMIT_FSIZE, &tiny));
    rn_status status = write_text("kept", "too long");
    require(!setrlimit(RLIMIT_FSIZE, &normal));
    assert_fails(status, RN_IO_ERROR, "cannot write 'kept'");
    assert_holds("kept", "old");
    assert_fails(write_text("/dev/full", "x"), RN_IO_ERROR, "/dev/full");
    assert_fails(write_text("no/such/folder", "x"), RN_NOT_FOUND, "no/such/folder");
    require(!unlink("kept"));
}

static void a_link_and_the_permissions_survive(void **state) {
    (void)state;
    assert_ok(rn_folder_create("a/b/"));
    assert_ok(write_text("a/b/real", "old"));
    require(!chmod("a/b/real", 0640) && !symlink("a/b/real", "link"));
    assert_ok(write_text("link", "new"));
    assert_holds("a/b/real", "new");
    struct stat facts;
    require(!stat("link", &facts));
    assert_int_equal(facts.st_mode & 0777, 0640);
    require(!unlink("link") && !unlink("a/b/real") && !rmdir("a/b") && !rmdir("a"));
}

static void only_what_nobody_is_writing_is_cleared(void **state) {
    (void)state;
    const char *names[] = {".runnel-1f.tmp", ".runnel-2e.tmp", ".runnel-notes", "runnel-3d.tmp"};
    int files[RN_COUNT(names)];
    for (size_t i = 0; i < RN_COUNT(names); i++)
        files[i] = creat(names[i], 0666);
    require(!flock(files[1], LOCK_EX));
    assert_ok(write_text("new", "text"));
    for (size_t i = 0; i < RN_COUNT(names); i++) {
        assert_int_equal(unlink(names[i]), i ? 0 : -1);
        close(files[i]);
    }
    require(!unlink("new"));
}

#ifdef __linux__
/* Most of the child's time goes on writing, so that is where the signal finds it. */
static void write_until_ended_by(int number) {
    static char megabyte[1 << 20];
    pid_t child = fork();
    if (!child) {
        signal(number, SIG_DFL);
        while (!rn_file_replace("busy/file", &(rn_bytes){megabyte, sizeof megabyte}, 1))
            continue;
        _exit(1);
    }
    while (access("busy/file", F_OK) && !waitpid(child, NULL, WNOHANG))
        usleep(1000);
    usleep(1000);
    int status = 0;
    require(!kill(child, number) && waitpid(child, &status, 0) == child);
    assert_int_equal(WTERMSIG(status), number);
}

static void no_temporary_file_outlives_a_signal(void **state) {
    (void)state;
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGKILL};
    for (size_t i = 0; i < 3 * RN_COUNT(signals); i++) {
        assert_ok(rn_folder_create("busy"));
        write_until_ended_by(signals[i % RN_COUNT(signals)]);
        if (signals[i % RN_COUNT(signals)] == SIGKILL)
            assert_ok(write_text("busy/file", "resumed"));
        require(!unlink("busy/file") && !rmdir("busy"));
    }
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_write_leaves_the_old_file),
                                       cmocka_unit_test(a_link_and_the_permissions_survive),
#ifdef __linux__
                                       cmocka_unit_test(no_temporary_file_outlives_a_signal),
#endif
                                       cmocka_unit_test(only_what_nobody_is_writing_is_cleared)};
    char folder[] = "file_test.XXXXXX";
    if (!mkdtemp(folder) || chdir(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || chdir("..") || rmdir(folder); /* which fails if a temporary file was left */
}
