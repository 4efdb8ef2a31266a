/* Options, from calls and from the environment, and what a machine with no GPU does with requests.
 */
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "runtime/resources/options.h"
#include "tests/support/session.h"

static void values_are_read_or_refused(void **state) {
    (void)state;
    static const char *const bad[][2] = {
        {"threads", "0"},       {"threads", "-1"},      {"threads", "2x"},
        {"threads", ""},        {"log", "loud"},        {"tf32", "maybe"},
        {"blas", "mkl"},        {"seed", "1.5"},        {"disable", "cuda,gpu"},
        {"memory_limit", "1Q"}, {"memory_limit", "-5"}, {"memory_limit", "M"}};
    rn_options *options;
    assert_ok(rn_options_create(&options));
    assert_ok(rn_options_set(options, "threads", "3"));
    assert_ok(rn_options_set(options, "memory_limit", "1.5 GiB"));
    assert_ok(rn_options_set(options, "gpu_memory_limit", "1000"));
    assert_ok(rn_options_set(options, "disable", "cudnn, OpenBLAS"));
    assert_ok(rn_options_set(options, "soft_placement", "False"));
    for (size_t i = 0; i < RN_COUNT(bad); i++)
        assert_fails(rn_options_set(options, bad[i][0], bad[i][1]), RN_INVALID_ARGUMENT, bad[i][0]);
    assert_int_equal(options->devices.threads, 3);
    assert_int_equal(options->devices.memory_limit, 3U << 29);
    assert_int_equal(options->devices.gpu_memory_limit, 1000);
    assert_int_equal(options->devices.disabled, RN_LIBRARY_CUDNN | RN_LIBRARY_OPENBLAS);
    assert_false(options->soft_placement);
    assert_fails(rn_options_set(options, "thread", "1"), RN_NOT_FOUND, "did you mean 'threads'?");
    assert_fails(rn_options_set(options, NULL, "1"), RN_INVALID_ARGUMENT, "'key' is NULL");
    assert_fails(rn_options_set(NULL, "log", "off"), RN_INVALID_ARGUMENT, "'options' is NULL");
    rn_options_free(options);
}

static void the_manual_lists_every_option(void **state) {
    (void)state;
    rn_blob *page;
    rn_text text = {0};
    assert_ok(rn_blob_read(RUNNEL_SOURCE_DIR "/docs/options.md", &page));
    rn_text_append(&text, (const char *)page->bytes, page->size);
    for (size_t i = 0; rn_option_at(i); i++)
        assert_contains(text.chars, rn_label_printf("\n| `%s` |", rn_option_at(i)->key).text);
    rn_text_release(&text);
    rn_blob_release(page);
}

static int threads_with(const char *settings) {
    rn_session *session = session_for("", settings);
    int threads = rn_session_device(session, 0, 0)->processors;
    rn_session_free(session);
    return threads;
}

static void an_explicit_setting_beats_the_environment(void **state) {
    (void)state;
    rn_options *resolved = NULL;
    setenv("RUNNEL_THREADS", "5", 1);
    assert_int_equal(threads_with(""), 5);
    assert_int_equal(threads_with("threads=3"), 3);
    setenv("RUNNEL_THREADS", "many", 1);
    assert_fails(rn_options_resolve(NULL, &resolved), RN_INVALID_ARGUMENT, "RUNNEL_THREADS");
    assert_int_equal(threads_with("threads=3"), 3);
    unsetenv("RUNNEL_THREADS");
}

static const char pinned[] = "input x: f32[n]\n"
                             "with device('/GPU:0') { y = x * 2; z = y + 1 }\n"
                             "with device('/cpu:0') { free = x + 1 }\n"
                             "with device('/job:worker') { far = x + 2 }";

static void a_gpu_request_falls_back_with_one_warning(void **state) {
    (void)state;
    rn_session *session = session_for(pinned, "disable=cuda");
    assert_gives(session, "x=[1.0]", "free", "[2]");
    assert_string_equal(session_log(), "");
    assert_gives(session, "x=[1.0]", "z", "[3]");
    assert_gives(session, "x=[1.0, 2]", "y", "[2, 4]");
    assert_int_equal(count_occurrences(session_log(), "\n"), 1);
    assert_contains(session_log(), "warning: 'y' (multiply) falls back to /device:CPU:0: pinned to "
                                   "/device:GPU:0, but there is no GPU: ");
    rn_report *report = explained(session, "x=[1.0]", "z far");
    assert_string_equal(placement_of(report, "z")->requested, "/device:GPU:0");
    assert_string_equal(placement_of(report, "z")->device, "/device:CPU:0");
    assert_contains(placement_of(report, "far")->reason, "/job:localhost");
    assert_int_equal(count_occurrences(session_log(), "warning"), 2);
    rn_report_free(report);
    rn_session_free(session);
}

static void strict_placement_fails_only_the_runs_that_need_the_op(void **state) {
    (void)state;
    rn_session *session = session_for(pinned, "disable=cuda soft_placement=false");
    assert_fails(run_status(session, "x=[1.0]", "z"), RN_UNAVAILABLE,
                 "cannot place 'y' (multiply), pinned to /device:GPU:0: there is no GPU");
    assert_contains(rn_error_message(), "The devices are /device:CPU:0");
    assert_gives(session, "x=[1.0]", "free", "[2]");
    rn_session_free(session);
}

static void placement_is_logged_once_for_each_op(void **state) {
    (void)state;
    rn_session *session = session_for(pinned, "disable=cuda log_device_placement=true");
    assert_gives(session, "x=[1.0]", "z", "[3]");
    assert_gives(session, "x=[1.0, 2]", "z", "[3, 5]");
    assert_int_equal(count_occurrences(session_log(), "info: y: (multiply): /device:CPU:0"), 1);
    assert_int_equal(count_occurrences(session_log(), "info: z: (add): /device:CPU:0"), 1);
    rn_session_free(session);
    session = session_for(pinned, "disable=cuda log_device_placement=true log=off");
    assert_gives(session, "x=[1.0]", "z", "[3]");
    assert_string_equal(session_log(), "");
    rn_session_free(session);
}

static void every_library_is_listed(void **state) {
    (void)state;
    rn_session *session = session_for("", "disable=cuda,cublas,cudnn,curand,nvrtc,openblas");
    rn_label names = {""};
    const rn_library_info *library;
    for (size_t i = 0; (library = rn_session_library(session, i)); i++) {
        rn_label_append(&names, "%s%s", i ? "|" : "", library->name);
        assert_string_equal(library->status, "disabled");
    }
    assert_string_equal(names.text, RN_LIBRARY_NAMES);
    assert_null(rn_session_device(session, 0, 1));
    assert_null(rn_session_device(session, 35, 0));
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_or_refused),
        cmocka_unit_test(the_manual_lists_every_option),
        cmocka_unit_test(an_explicit_setting_beats_the_environment),
        cmocka_unit_test(a_gpu_request_falls_back_with_one_warning),
        cmocka_unit_test(strict_placement_fails_only_the_runs_that_need_the_op),
        cmocka_unit_test(placement_is_logged_once_for_each_op),
        cmocka_unit_test(every_library_is_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
