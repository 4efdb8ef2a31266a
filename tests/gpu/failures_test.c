/* Whichever call into CUDA fails, a run falls back or says what failed, and nothing is lost. */
#include <stdio.h>
#include <string.h>

#include "tests/gpu/scene.h"

static bool mentions_any(const char *text, const char *const *parts) {
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != NULL;
}

static void check_message(rn_status status, const char *rule) {
    static const char *const errors[] = {"CUDA_ERROR_",    "CUBLAS_STATUS_", "CUDNN_STATUS_",
                                         "CURAND_STATUS_", "NVRTC_ERROR_",   NULL};
    static const char *const nodes[] = {"'x'",      "'wanted_rows'", "'features'",
                                        "'pooled'", "'scores'",      "'noise'",
                                        "'picked'", "'result'",      NULL};
    const char *message = rn_error_message();
    if ((status != RN_DEVICE_ERROR && status != RN_OUT_OF_MEMORY && status != RN_UNAVAILABLE) ||
        !mentions_any(message, errors) || !mentions_any(message, nodes))
        fail_test("FAIL=%s, in %s, gives status %d: %s", rule, doubles_failed_call(), status,
                  message);
}

enum { RUNS = 3 };

/* One run at most may fail. Returns whether any call was made to. */
static bool survive(const char *rule, const scene wanted[RUNS]) {
    scene s;
    doubles_reset_counts();
    doubles_set("FAIL", rule);
    scene_open(&s, every_library, "", 2);
    bool has_failed = false;
    for (int run = 0; run < RUNS - !has_failed; run++) {
        rn_status status = scene_run(&s);
        if (status && has_failed)
            fail_test("FAIL=%s, in %s, fails two runs: %s", rule, doubles_failed_call(),
                      rn_error_message());
        if (status)
            check_message(status, rule);
        /* Each run has its own random numbers, and a failed one may or may not have drawn them. */
        else if (!scenes_agree(&s, &wanted[run]) &&
                 !(has_failed && scenes_agree(&s, &wanted[run - 1])))
            fail_test("FAIL=%s, in %s, gives wrong results", rule, doubles_failed_call());
        /* A failure that lasts is over once it has cost a run. */
        if (status && strchr(rule, '+'))
            doubles_set("FAIL", NULL);
        if (status)
            has_failed = true;
    }
    scene_close(&s);
    if (doubles_count().live_objects)
        fail_test("FAIL=%s, in %s, leaks", rule, doubles_failed_call());
    return doubles_count().failures > 0;
}

/* `format` makes a FAIL rule of a call's number. A full run tries every number. */
static void fail_each_call(const char *release, const char *format, int stride) {
    scene wanted[RUNS];
    use_doubles(release);
    for (int i = 0; i < RUNS; i++) {
        scene_open(&wanted[i], every_library, "disable=cuda", 2);
        for (int run = 0; run <= i; run++)
            assert_ok(scene_run(&wanted[i]));
    }
    char rule[32];
    int nth = 1;
    for (;; nth += full_run() ? 1 : stride) {
        snprintf(rule, sizeof rule, format, nth);
        if (!survive(rule, wanted))
            break;
    }
    print_message("fewer than %d calls can fail\n", nth);
    require(nth > 20);
    for (int i = 0; i < RUNS; i++)
        scene_close(&wanted[i]);
}

static void test_each_call_fails_once(void **state) {
    fail_each_call("13", "%d", 1);
}
static void test_all_fail_from_each_call_on(void **state) {
    fail_each_call("13", "%d+", 7);
}
static void test_each_call_of_cudnn_8(void **state) {
    fail_each_call("11.2", "cudnn:%d", 3);
}

static void test_a_failed_launch_names_its_op(void **state) {
    static const char *const cases[][3] = {
        {"cudnnConvolutionForward", "'features'", "CUDNN_STATUS_EXECUTION_FAILED"},
        {"cuLaunchKernel:1", "'pooled'", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
        {"cublasGemm", "'scores'", "CUBLAS_STATUS_EXECUTION_FAILED"},

        {"cuMemcpyHtoD:1", "'x'", "CUDA_ERROR_UNKNOWN"},
        {"cuMemcpyDtoH:1", "'result'", "CUDA_ERROR_UNKNOWN"},
    };
    scene s;
    use_doubles("13");
    scene_open(&s, every_library, "soft_placement=false gpu_replay=false", 2);
    for (size_t i = 0; i < COUNT(cases); i++) {
        doubles_set("FAIL", NULL);
        assert_ok(scene_run(&s));
        doubles_set("FAIL", cases[i][0]);
        assert_fails(scene_run(&s), RN_DEVICE_ERROR, cases[i][1]);
        assert_contains(rn_error_message(), cases[i][2]);
    }
    scene_close(&s);
    assert_all_returned();
}

/* cuRAND makes only the first draw. The call before it belongs to the check of our Philox. */
static void test_a_failed_draw_names_its_op(void **state) {
    scene s;
    use_doubles("13");
    scene_open(&s, every_library, "soft_placement=false", 2);
    doubles_set("FAIL", "curandGenerateNormal:2");
    assert_fails(scene_run(&s), RN_DEVICE_ERROR, "'noise'");
    assert_contains(rn_error_message(), "CURAND_STATUS_LAUNCH_FAILURE");
    scene_close(&s);
    assert_all_returned();
}

/* After a fault such as an illegal address, a context fails every call until it is released. */
static void test_a_device_fault_ends_only_its_session(void **state) {
    scene s;
    use_doubles("13");
    scene_open(&s, every_library, "soft_placement=false", 2);
    assert_ok(scene_run(&s));
    doubles_set("FAIL", "cuStreamSynchronize:1=700");
    for (int run = 0; run < 2; run++)
        assert_fails(scene_run(&s), RN_DEVICE_ERROR, "CUDA_ERROR_ILLEGAL_ADDRESS");
    scene_close(&s);
    assert_all_returned();
}

static void test_a_failed_run_changes_no_variable(void **state) {
    scene s;
    use_doubles("13");
    scene_open(&s,
               "input x: f32[n]\nwith device('/GPU:0') {\n  var steps = zeros([1])\n"
               "  count = assign_add(steps, [1.0])\n  y = exp(x)\n}\noutput count, y",
               "soft_placement=false", 3);
    assert_ok(scene_run(&s));
    float successes = 1;
    for (int nth = 1; nth == 1 || *doubles_failed_call(); nth++) {
        char rule[16];
        snprintf(rule, sizeof rule, "%d", nth);
        doubles_set("FAIL", rule);
        if (scene_run(&s) == RN_OK)
            successes++;
    }
    doubles_set("FAIL", NULL);
    assert_ok(scene_run(&s));
    require(doubles_count().failures > 3);
    assert_int_equal(*(float *)rn_tensor_data(s.fetches[0].tensor), successes + 1);
    scene_close(&s);
}

static void test_a_library_that_computes_wrongly_is_not_used(void **state) {
    static const char *const cases[][2] = {{"cublas", "scores"},
                                           {"cudnn", "features"},
                                           {"curand", "noise"},
                                           {"nvrtc", "result"},
                                           {"cuda", "scores"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        scene s;
        use_doubles("13");
        doubles_set("WRONG", cases[i][0]);
        scene_open(&s, every_library, "", 2);
        assert_runs_as_on_cpu(&s, every_library, 2);
        assert_placed(&s, cases[i][1], CPU_0);
        scene_close(&s);
        assert_all_returned();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_failed_launch_names_its_op),
        cmocka_unit_test(test_a_failed_draw_names_its_op),
        cmocka_unit_test(test_a_device_fault_ends_only_its_session),
        cmocka_unit_test(test_a_failed_run_changes_no_variable),
        cmocka_unit_test(test_a_library_that_computes_wrongly_is_not_used),
        cmocka_unit_test(test_each_call_fails_once),
        cmocka_unit_test(test_all_fail_from_each_call_on),
        cmocka_unit_test(test_each_call_of_cudnn_8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
