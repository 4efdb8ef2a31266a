/* The rules of placement, on the CUDA doubles. */
#include <string.h>

#include "base/text.h"
#include "tests/doubles/use.h"
#include "tests/support/random_graph.h"
#include "tests/support/session.h"

#define CPU "/device:CPU:0"
#define GPU0 "/device:GPU:0"
#define GPU1 "/device:GPU:1"

static rn_session *on_two_gpus(const char *source, const char *settings) {
    use_doubles("13");
    doubles_set("GPUS", "2");
    return session_for(source, settings);
}

static void assert_placed(const rn_report *report, const char *name, const char *device,
                          const char *reason) {
    const rn_placement_info *info = placement_of(report, name);
    if (strcmp(info->device, device) != 0 || !strstr(info->reason, reason))
        fail_test("'%s' is on %s: %s", name, info->device, info->reason);
}

/* "x:CPU:0>GPU:0 y:GPU:0>CPU:0" */
static rn_label copies_in(const rn_report *report) {
    const size_t prefix = strlen("/device:");
    rn_label text = {""};
    const rn_copy_info *copy;
    for (size_t i = 0; (copy = rn_report_copy(report, i)); i++)
        rn_label_append(&text, "%s%s:%s>%s", i ? " " : "", copy->tensor, copy->from + prefix,
                        copy->to + prefix);
    return text;
}

static void each_rule_decides_and_says_so(void **state) {
    (void)state;
    static const char source[] =
        "input x: f32[n]; input k: i32\n"
        "free = x + 1\n"
        "with device('gpu:1') { second = x + 2; with device('CPU') { inner = x + 3 } }\n"
        "with device('GPU') { any = x + 4 }\n"
        "with device('/GPU:7') { missing = x + 5 }\n"
        "with device('/CPU:7') { no_such_cpu = x + 6 }\n"
        "with device('/CPU:0') { w = [1.0, 2]; with colocate_with(second) { beside = x * w } }\n"
        "with device('/GPU:1') { var v = [0.0, 0] }\n"
        "with device('/CPU:0') { update = assign_add(v, x) }\n"
        "more = k + 1; head = x[:more]";
    static const char *const cases[][3] = {
        {"x", CPU, "feed"},
        {"free", GPU0, "not pinned, so on the first GPU"},
        {"second", GPU1, "pinned to /device:GPU:1"},
        {"inner", CPU, "pinned to /device:CPU:*"},
        {"any", GPU0, "pinned to /device:GPU:*"},
        {"missing", GPU0, "but there is no /device:GPU:7"},
        {"no_such_cpu", CPU, "but there is no /device:CPU:7"},
        {"w", GPU1, "follows its consumers"},
        {"beside", GPU1, "colocated with 'second'"},
        {"v", GPU1, "pinned to /device:GPU:1"},
        {"update", GPU1, "stays with its variable 'v'"},
        {"more", CPU, "shape arithmetic stays on the host"},
    };
    const char *fetches = "beside free second inner any missing no_such_cpu update head";
    rn_session *session = on_two_gpus(source, "");
    rn_report *report = explained(session, "x=[1.0, 2]; k=0", fetches);
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        assert_placed(report, cases[i][0], cases[i][1], cases[i][2]);
    assert_int_equal(count_occurrences(session_log(), "warning"), 2);
    assert_gives(session, "x=[1.0, 2]; k=0", fetches, "[1, 4]");
    assert_gives(session, "", "v", "[1, 2]");
    assert_non_null(rn_session_device(session, 35, 1));
    assert_null(rn_session_device(session, 35, 2));
    rn_report_free(report);
    rn_session_free(session);
}

static void a_tensor_is_copied_once_to_each_device(void **state) {
    (void)state;
    rn_session *session = on_two_gpus("input x: f32[2]\n"
                                      "with device('/GPU:0') { a = x + 1; b = x * a }\n"
                                      "with device('/CPU:0') { c = a + b + a }\n"
                                      "with device('/GPU:1') { d = a + c + x }",
                                      "");
    rn_report *report = explained(session, "x=[1.0, 2]", "d a");
    assert_string_equal(copies_in(report).text,
                        "x:CPU:0>GPU:0 a:GPU:0>CPU:0 b:GPU:0>CPU:0 "
                        "a:CPU:0>GPU:1 c:CPU:0>GPU:1 x:CPU:0>GPU:1 d:GPU:1>CPU:0");
    assert_int_equal(rn_report_copy(report, 0)->bytes, 8);
    assert_gives(session, "x=[1.0, 2]", "d a", "[9, 17]");
    rn_report_free(report);
    rn_session_free(session);
}

static const char dense[] =
    "input x: f32[1, 2]\n"
    "with device('/GPU:0') { p = x @ [[1, 2], [3, 4]]; q = p @ [[1, 0], [0, 2]] }\n"
    "y = q + 1";

static void a_missing_library_moves_only_its_ops(void **state) {
    (void)state;
    rn_session *session = on_two_gpus(dense, "disable=cublas");
    rn_report *report = explained(session, "x=[[1.0, 1]]", "y");
    assert_placed(report, "p", CPU,
                  "pinned to /device:GPU:0, but /device:GPU:0 cannot run it: cuBLAS");
    assert_placed(report, "y", GPU0, "first GPU");
    assert_int_equal(count_occurrences(session_log(), "falls back"), 1);
    assert_gives(session, "x=[[1.0, 1]]", "y", "[[5, 13]]");
    rn_report_free(report);
    rn_session_free(session);

    session = on_two_gpus(dense, "disable=cublas soft_placement=false");
    assert_fails(
        run_status(session, "x=[[1.0, 1]]", "y"), RN_UNAVAILABLE,
        "cannot place 'p' (matmul), pinned to /device:GPU:0: /device:GPU:0 cannot run it: cuBLAS");
    assert_contains(rn_error_message(), CPU ", " GPU0 ", " GPU1);
    assert_gives(session, "q=[[1.0, 1]]", "y", "[[2, 2]]");
    rn_session_free(session);
}

static void a_repeated_op_is_where_its_work_was_done(void **state) {
    (void)state;
    rn_session *session = on_two_gpus(
        "input x: f32[1, 1]; with device('/GPU:0') { a = x @ x; b = x @ x }", "disable=cublas");
    rn_report *report = explained(session, "x=[[2.0]]", "a b");
    assert_placed(report, "b", CPU, "cannot run it: cuBLAS");
    rn_report_free(report);
    rn_session_free(session);
}

static void a_pinned_product_of_constants_runs_on_the_gpu(void **state) {
    (void)state;
    rn_session *session =
        on_two_gpus("with device('/GPU:0') { c = [[1.0, 2]] @ [[3.0], [4]] }", "");
    rn_report *report = explained(session, "", "c");
    assert_contains(placement_of(report, "c")->kernel, "NVRTC gemv");
    assert_gives(session, "", "c", "[[11]]");
    rn_report_free(report);
    rn_session_free(session);
}

/* Each layer's weights take 256 KiB, so two of the four fit. */
static const char layers[] =
    "input x: f32\n"
    "def layer(t, scale) { return t @ (eye(256) * scale) }\n"
    "a = layer(fill([1, 256], x), 2); b = layer(a, 3); c = layer(b, 4); d = layer(c, 5)\n"
    "y = d[0, 0]; small = a[0, 0]\n"
    "var big = zeros([1000, 1000]); first = big[0, 0]";

static void work_that_does_not_fit_moves_to_the_cpu(void **state) {
    (void)state;
    use_doubles("13");
    rn_session *session = session_for(layers, "gpu_memory_limit=600K");
    rn_report *report = explained(session, "x=1.0", "y");
    assert_placed(report, "a", GPU0, "first GPU");
    assert_placed(report, "d", CPU, GPU0 " is out of memory");
    assert_in_range(rn_report_memory(report, 1)->held_bytes, 256 << 10, 600 << 10);
    assert_int_equal(count_occurrences(session_log(), "warning"), 1);
    assert_gives(session, "x=1.0", "y", "120");
    rn_report_free(report);
    report = explained(session, "", "first");
    assert_placed(report, "big", CPU, "out of memory");
    assert_gives(session, "", "first", "0");
    rn_report_free(report);
    rn_session_free(session);

    session = session_for(layers, "gpu_memory_limit=600K soft_placement=false");
    assert_fails(run_status(session, "x=1.0", "y"), RN_OUT_OF_MEMORY, "out of memory on " GPU0);
    assert_fails(run_status(session, "", "first"), RN_OUT_OF_MEMORY, "'big'");
    assert_gives(session, "x=1.0", "small", "2");
    rn_session_free(session);
    assert_int_equal(doubles_count().live_bytes, 0);
}

static void the_gpus_own_refusal_moves_work_too(void **state) {
    (void)state;
    use_doubles("13");
    rn_session *session = session_for(layers, "");
    assert_gives(session, "x=1.0", "small", "2");
    doubles_set("FAIL", "cuMemAlloc:1+=2"); /* as when another process has taken the rest */
    assert_gives(session, "x=1.0", "y", "120");
    assert_contains(session_log(), GPU0 " is out of memory");
    rn_session_free(session);
}

static void random_graphs_pinned_at_random_give_the_cpus_answers(void **state) {
    (void)state;
    use_doubles("13");
    doubles_set("GPUS", "2");
    for (uint64_t seed = 0; seed < (full_run() ? 60U : 3U); seed++) {
        check_random_graph(&general_graphs, seed, 14, 2, "soft_placement=false");
        check_random_graph(&imported_networks, seed, 9, 1, "soft_placement=false");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_decides_and_says_so),
        cmocka_unit_test(a_tensor_is_copied_once_to_each_device),
        cmocka_unit_test(a_missing_library_moves_only_its_ops),
        cmocka_unit_test(a_repeated_op_is_where_its_work_was_done),
        cmocka_unit_test(a_pinned_product_of_constants_runs_on_the_gpu),
        cmocka_unit_test(work_that_does_not_fit_moves_to_the_cpu),
        cmocka_unit_test(the_gpus_own_refusal_moves_work_too),
        cmocka_unit_test(random_graphs_pinned_at_random_give_the_cpus_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
