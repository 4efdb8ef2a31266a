/* Reading a library's headers, whatever its bytes are, and finding files through runnel.h. */
#include <stdlib.h>
#include <string.h>

#include "base/library_headers.h"
#include "base/platform/file.h"
#include "tests/support/check.h"

/* From a copy of just that size, so that a sanitizer sees a read past its end. */
static void read_headers(const uint8_t *bytes, size_t size) {
    rn_arena arena = {0};
    rn_library_headers headers;
    uint8_t *copy = rn_alloc(size);
    require(copy);
    memcpy(copy, bytes, size);
    assert_ok(rn_library_headers_read(copy, size, &arena, &headers));
    require(strlen(headers.own_name) < size || !*headers.own_name);
    rn_free(copy);
    rn_arena_release(&arena);
}

static void damaged_headers_are_read_safely(void **state) {
    enum { SIZE = 512 };
    /* Enough of each format to get past its checks, with one segment or section. */
    static const uint8_t starts[][SIZE] = {
        {0x7f, 'E', 'L', 'F', 2,
         1, [32] = 64, [56] = 2, [64] = 1, [97] = 2, [120] = 2, [129] = 1, [152] = 128},
        {'M', 'Z', [60] = 64, [64] = 'P', 'E', [68] = 0x64, 0x86, 1, [84] = 240, [88] = 0x0b,
         2, [345] = 2}};
    uint64_t seed = 1;
    assert_int_equal(rn_dll_inspect(starts[1], SIZE), RN_SHARED_SOUND);
    assert_int_equal(rn_dll_inspect(starts[1], SIZE - 1), RN_SHARED_TRUNCATED);
    assert_int_equal(rn_dll_inspect(starts[0], SIZE), RN_SHARED_NOT_A_LIBRARY);
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[SIZE];
        memcpy(bytes, starts[round % 2], SIZE);
        for (int64_t changes = random_between(&seed, 1, 60); changes--;)
            bytes[random_between(&seed, 6, SIZE - 1)] = (uint8_t)random_between(&seed, -2, 16);
        read_headers(bytes, round % 3 ? SIZE : (size_t)random_between(&seed, 0, SIZE));
    }
}

static void check_cmocka(void *count, const rn_file_info *file) {
    if (strcmp(rn_path_file_name(file->path), "libcmocka.so.0") != 0 || *file->flaw)
        return;
    assert_string_equal(file->own_name, "libcmocka.so.0");
    assert_contains(file->needs, "libc.so");
    ++*(int *)count;
}

static void a_real_library_is_found_and_described(void **state) {
    int count = 0;
    unsetenv("RUNNEL_LIBRARY_PATH");
    assert_ok(rn_library_find(NULL, "libcmocka.so*", check_cmocka, &count));
    require(count > 0);
    assert_fails(rn_library_find(NULL, NULL, check_cmocka, &count), RN_INVALID_ARGUMENT, "pattern");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_headers_are_read_safely),
                                       cmocka_unit_test(a_real_library_is_found_and_described)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
