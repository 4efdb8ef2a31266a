/* Replacing a file, which must never leave half of one. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_write_leaves_the_old_file),
                                       cmocka_unit_test(a_link_and_the_permissions_survive)};
    char folder[] = "file_test.XXXXXX";
    if (!mkdtemp(folder) || chdir(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || chdir("..") || rmdir(folder); /* which fails if a temporary file was left */
}
