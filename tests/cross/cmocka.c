/* Runs tests as cmocka does. A failed assertion jumps out of its test, and a crash ends them all.
 */
#include "tests/cross/cmocka.h"

#include <setjmp.h>

typedef enum outcome { PASSED, FAILED, SKIPPED } outcome;

static jmp_buf way_out;
static const char *skipped_ending;

void cmocka_set_skip_filter(const char *pattern) {
    skipped_ending = pattern + 1;
}

static bool is_left_out(const char *name) {
    const char *at = skipped_ending ? strstr(name, skipped_ending) : NULL;
    return at && strcmp(at, skipped_ending) == 0;
}

void _fail(const char *file, int line) {
    printf("%s:%d: failed\n", file, line);
    longjmp(way_out, FAILED);
}

void skip(void) {
    longjmp(way_out, SKIPPED);
}

void expect_true(const char *file, int line, const char *text, bool value) {
    if (value)
        return;
    printf("not true: %s\n", text);
    _fail(file, line);
}

void expect_between(const char *file, int line, uintmax_t value, uintmax_t least, uintmax_t most) {
    if (value >= least && value <= most)
        return;
    printf("%jd is not from %jd to %jd\n", (intmax_t)value, (intmax_t)least, (intmax_t)most);
    _fail(file, line);
}

void expect_equal(const char *file, int line, uintmax_t value, uintmax_t wanted) {
    expect_between(file, line, value, wanted, wanted);
}

void expect_string(const char *file, int line, const char *text, const char *wanted) {
    if (strcmp(text, wanted) == 0)
        return;
    printf("\"%s\" is not \"%s\"\n", text, wanted);
    _fail(file, line);
}

static outcome run_fixture(CMFixtureFunction *fixture, void **state) {
    if (setjmp(way_out))
        return FAILED;
    return fixture && fixture(state) ? FAILED : PASSED;
}

static outcome run_body(const struct CMUnitTest *test, void **state) {
    switch (setjmp(way_out)) {
    case PASSED:
        test->test_func(state);
        return PASSED;
    case SKIPPED:
        return SKIPPED;
    default:
        return FAILED;
    }
}

static outcome run_test(const struct CMUnitTest *test, void *state) {
    if (is_left_out(test->name))
        return SKIPPED;
    if (run_fixture(test->setup_func, &state))
        return FAILED;
    outcome result = run_body(test, &state);
    return run_fixture(test->teardown_func, &state) ? FAILED : result;
}

int run_tests(const struct CMUnitTest *tests, size_t count, CMFixtureFunction *setup,
              CMFixtureFunction *teardown) {
    static const char *const words[] = {"ok", "FAILED", "skipped"};
    void *shared = NULL;
    int failures = 0;
    if (run_fixture(setup, &shared))
        return 1;
    for (size_t i = 0; i < count; i++) {
        outcome result = run_test(&tests[i], shared ? shared : tests[i].initial_state);
        printf("%-8s%s\n", words[result], tests[i].name);
        fflush(stdout);
        failures += result == FAILED;
    }
    return failures + (run_fixture(teardown, &shared) == FAILED);
}
