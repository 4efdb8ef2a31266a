/* The library's paths, files and variables on Windows. */
#include <direct.h>
#include <stdlib.h>

#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/platform/windows/win32.h"
#include "tests/support/check.h"

static rn_arena arena;

static void paths_have_drives_and_two_separators(void **state) {
    static const struct {
        const char *path, *folder, *name;
        bool absolute;
    } rows[] = {{"C:\\a\\b.dll", "C:\\a", "b.dll", true},
                {"C:/a", "C:/", "a", true},
                {"C:a", "C:", "a", false},
                {"a\\b/c", "a\\b", "c", false},
                {"\\\\server\\share\\a", "\\\\server\\share\\", "a", true},
                {"a", "", "a", false}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        assert_string_equal(rn_path_folder(&arena, rows[i].path), rows[i].folder);
        assert_string_equal(rn_path_file_name(rows[i].path), rows[i].name);
        assert_int_equal(rn_path_is_absolute(rows[i].path), rows[i].absolute);
    }
    assert_string_equal(rn_path_join(&arena, "C:\\a", "b"), "C:\\a\\b");
    assert_string_equal(rn_path_join(&arena, "C:\\a", "D:\\b"), "D:\\b");
    assert_true(rn_name_matches("CUBLAS64_13.DLL", "cublas*.dll"));

    rn_names entries = {0};
    assert_ok(rn_path_split_list(&arena, "C:\\a;;\"D:\\b c\"", &entries));
    assert_int_equal(entries.count, 2);
    assert_string_equal(entries.items[1], "D:\\b c");
    rn_free(entries.items);
}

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

static void names_are_utf8_whatever_the_code_page(void **state) {
    const char *value;
    assert_int_not_equal(GetACP(), CP_UTF8);
    assert_ok(write_text("\xe6\xa8\xa1\xc3\xa9", "a\r\n\032b"));
    assert_holds("\xe6\xa8\xa1\xc3\xa9", "a\r\n\032b");
    require(DeleteFileW(L"\x6a21\xe9"));
    require(SetEnvironmentVariableW(L"RUNNEL_TRIAL", L"\x6a21"));
    assert_ok(rn_system_variable(&arena, "RUNNEL_TRIAL", &value));
    assert_string_equal(value, "\xe6\xa8\xa1");
    assert_fails(write_text("\xff", ""), RN_IO_ERROR, "error 1113");
}

static void a_path_may_be_longer_than_260(void **state) {
    const char *outer = rn_arena_printf(&arena, "%0200d", 1), *real;
    const char *inner = rn_arena_printf(&arena, "%s/%0200d", outer, 2);
    const char *path = rn_path_join(&arena, inner, "file");
    assert_ok(rn_folder_create(inner));
    assert_ok(write_text(path, "old"));
    assert_ok(write_text(path, "new"));
    assert_ok(rn_path_resolve(&arena, path, &real));
    assert_int_equal(real[1], ':');
    assert_holds(real, "new");
    require(DeleteFileW(rn_win32_path(&arena, path)));
    require(RemoveDirectoryW(rn_win32_path(&arena, inner)));
    require(RemoveDirectoryW(rn_win32_path(&arena, outer)));
}

static void a_mapped_file_is_replaced_under_its_reader(void **state) {
    enum { SIZE = 20 << 20 };
    uint8_t *bytes = calloc(SIZE, 1);
    rn_blob *blob;
    bytes[SIZE - 1] = 7;
    assert_ok(rn_file_replace("large", &(rn_bytes){bytes, SIZE}, 1));
    assert_ok(rn_blob_map("large", &blob));
    assert_true(blob->mapped);
    assert_ok(write_text("large", "new"));
    assert_holds("large", "new");
    assert_memory_equal(blob->bytes, bytes, SIZE);
    rn_blob_release(blob);
    free(bytes);
    require(DeleteFileA("large"));
}

static void a_refused_write_leaves_the_old_file(void **state) {
    assert_ok(write_text("kept", "old"));
    HANDLE holder =
        CreateFileA("kept", GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
    assert_fails(write_text("kept", "new"), RN_IO_ERROR, "cannot write 'kept'");
    require(CloseHandle(holder));
    assert_holds("kept", "old");
    assert_fails(write_text("no\\such\\folder", "x"), RN_NOT_FOUND, "no\\such\\folder");
    assert_ok(write_text("NUL", "x"));
    require(DeleteFileA("kept"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(paths_have_drives_and_two_separators),
                                       cmocka_unit_test(names_are_utf8_whatever_the_code_page),
                                       cmocka_unit_test(a_path_may_be_longer_than_260),
                                       cmocka_unit_test(a_mapped_file_is_replaced_under_its_reader),
                                       cmocka_unit_test(a_refused_write_leaves_the_old_file)};
    rn_label folder =
        rn_label_printf("platform_test.%llx", (unsigned long long)rn_system_entropy());
    if (_mkdir(folder.text) || _chdir(folder.text))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || _chdir("..") || _rmdir(folder.text); /* which fails if a draft was left */
}
