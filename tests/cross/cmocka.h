/* Stands in for the part of cmocka that the tests use, as Debian has none for other platforms. */
#ifndef RN_TESTS_CROSS_CMOCKA_H
#define RN_TESTS_CROSS_CMOCKA_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int CMFixtureFunction(void **state);

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    CMFixtureFunction *setup_func, *teardown_func;
    void *initial_state;
};

/* clang-format off */
#define cmocka_unit_test(test) {#test, test, NULL, NULL, NULL}
#define cmocka_unit_test_prestate(test, state) {#test, test, NULL, NULL, state}
#define cmocka_unit_test_teardown(test, teardown) {#test, test, NULL, teardown, NULL}
#define cmocka_unit_test_setup_teardown(test, setup, teardown) {#test, test, setup, teardown, NULL}
/* clang-format on */

/* Gives the number that failed. */
int run_tests(const struct CMUnitTest *tests, size_t count, CMFixtureFunction *setup,
              CMFixtureFunction *teardown);
#define cmocka_run_group_tests(tests, setup, teardown) \
    run_tests(tests, sizeof(tests) / sizeof(tests)[0], setup, teardown)

/* Leaves out the tests that match. Here a pattern is a '*' and then the end of a name. */
void cmocka_set_skip_filter(const char *pattern);

#define print_message printf
#define print_error printf
#define vprint_error vprintf

/* These leave the test. */
_Noreturn void _fail(const char *file, int line); /* NOLINT: the name is cmocka's */
_Noreturn void skip(void);

void expect_true(const char *file, int line, const char *text, bool value);
void expect_between(const char *file, int line, uintmax_t value, uintmax_t least, uintmax_t most);
void expect_equal(const char *file, int line, uintmax_t value, uintmax_t wanted);
void expect_string(const char *file, int line, const char *text, const char *wanted);

#define assert_true(condition) expect_true(__FILE__, __LINE__, #condition, condition)
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_ptr_not_equal(a, b) assert_true((const void *)(a) != (const void *)(b))
#define assert_int_equal(a, b) expect_equal(__FILE__, __LINE__, (uintmax_t)(a), (uintmax_t)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, least, most) \
    expect_between(__FILE__, __LINE__, (uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most))
#define assert_string_equal(a, b) expect_string(__FILE__, __LINE__, a, b)
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define assert_memory_not_equal(a, b, size) assert_true(memcmp(a, b, size) != 0)

#endif
