/* Simulated GPUs: their answers, their refusals, their memory and their clock. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "runtime/session.h"
#include "tests/doubles/use.h"
#include "tests/support/random_graph.h"
#include "tests/support/session.h"

#define CPU "/device:CPU:0"
#define GPU0 "/device:GPU:0"
#define GPU1 "/device:GPU:1"

#define assert_near(got, wanted) assert_true(fabs((got) - (wanted)) <= 1e-9 * (wanted))

static void the_option_takes_a_count_or_cards(void **state) {
    (void)state;
    rn_session *session = session_for("y = 1", "sim_gpus=H100,rtx3050 log=info");
    assert_false(rn_session_device(session, 0, 0)->simulated);
    assert_true(rn_session_device(session, 0, 1)->simulated);
    assert_string_equal(rn_session_device(session, 0, 1)->description, "simulated H100 SXM");
    assert_int_equal(rn_session_device(session, 0, 2)->memory_bytes, 4ULL << 30);
    assert_null(rn_session_device(session, 0, 3));
    assert_int_equal(count_occurrences(session_log(), "simulated"),
                     count_occurrences(session_log(), "\n"));
    rn_session_free(session);

    session = session_for("y = 1", "sim_gpus=16");
    assert_string_equal(rn_session_device(session, 0, 16)->name, "/device:GPU:15");
    rn_session_free(session);
    session = session_for("y = 1", "sim_gpus=2 disable=cuda");
    assert_null(rn_session_device(session, 0, 1));
    assert_string_equal(rn_session_library(session, 0)->status, "disabled");
    rn_session_free(session);

    rn_options *options;
    assert_ok(rn_options_create(&options));
    const char *const bad[] = {"17",
                               "-1",
                               "t5",
                               "2,t4",
                               "99999999999999999999",
                               "t4,t4,t4,t4,t4,t4,t4,t4,t4,t4,t4,t4,t4,t4,t4,t4,t4"};
    for (size_t i = 0; i < RN_COUNT(bad); i++)
        assert_fails(rn_options_set(options, "sim_gpus", bad[i]), RN_INVALID_ARGUMENT, "rtx4090");
    rn_options_free(options);
}

static void a_session_uses_only_its_visible_gpus(void **state) {
    (void)state;
    rn_session *session = session_for("y = 1", "sim_gpus=t4,rtx3050,h100 visible_gpus=2,7,0");
    assert_string_equal(rn_session_device(session, 0, 1)->name, GPU0);
    assert_contains(rn_session_device(session, 0, 1)->description, "H100");
    assert_contains(rn_session_device(session, 0, 2)->description, "T4");
    assert_null(rn_session_device(session, 0, 3));
    rn_session_free(session);
    session = session_for("with device('GPU') { y = 1 }",
                          "sim_gpus=1 visible_gpus=1 soft_placement=false");
    assert_fails(run_status(session, "", "y"), RN_UNAVAILABLE, "'visible_gpus' names no GPU");
    rn_session_free(session);
    rn_options *options;
    assert_ok(rn_options_create(&options));
    assert_fails(rn_options_set(options, "visible_gpus", "0,0"), RN_INVALID_ARGUMENT, "different");
    rn_options_free(options);
}

/* The peaks come from the count of units and the clock, and must be what the maker states. The
 * H100's tensor cores are rated at a lower clock than its lanes, and so are left out. */
static void the_cards_have_their_published_rates(void **state) {
    (void)state;
    static const struct {
        const char *setting;
        double tflops[RN_UNITS];
    } published[] = {{"sim_gpus=t4", {0.2544, 8.141, 0, 65.13}},
                     {"sim_gpus=rtx4090", {82.6 / 64, 82.6, 82.6, 165.2}},
                     {"sim_gpus=a100", {9.746, 19.5, 156, 312}},
                     {"sim_gpus=h100", {33.5, 66.9}}};
    for (size_t i = 0; i < RN_COUNT(published); i++) {
        rn_session *session = session_for("y = 1", published[i].setting);
        const rn_speeds *speeds = &session->resources.devices->speeds[RN_FIRST_GPU];
        for (int unit = 0; unit < RN_UNITS; unit++)
            if (published[i].tflops[unit] > 0)
                assert_true(fabs(speeds->flops[unit] / 0.77e12 / published[i].tflops[unit] - 1) <
                            0.002);
        rn_session_free(session);
    }
}

static void random_graphs_give_the_right_answers(void **state) {
    (void)state;
    static const char *const settings[] = {"sim_gpus=2", "sim_gpus=2 disable=nvrtc",
                                           "sim_gpus=t4,h100 placement=cost",
                                           "sim_gpus=2 placement=cost gpu_memory_limit=600"};
    for (uint64_t seed = 0; seed < (full_run() ? 4000U : 200U); seed++)
        check_random_graph(seed % 5 ? &general_graphs : &imported_networks, 700000 + seed,
                           8 + (int)(seed % 17), 2, settings[seed % 4]);
}

static rn_label devices_under(const char *settings) {
    static const char source[] =
        "input x: f32[1, 2, 2, 1]; input i: i32[1, 1]; flat = reshape(x, [2, 2])\n"
        "a = conv2d(x, ones([6, 6, 1, 1]), strides=1, padding='SAME')\n"
        "b = max_pool(x, ksize=2, strides=2, padding='VALID')\n"
        "c = flat @ flat; d = i @ i; e = random_normal([4]); f = random_uniform([4])\n"
        "g = flat[1]; h = tanh(x); k = reduce_sum(x)";
    rn_session *session = session_for(source, settings);
    rn_report *report =
        explained(session, "x=[[[[1.0], [2]], [[3], [4]]]]; i=[[1]]", "a b c d e f g h k");
    rn_label devices = {""};
    for (size_t i = 0; rn_report_placement(report, i); i++)
        rn_label_append(&devices, "%c", rn_report_placement(report, i)->device[strlen("/device:")]);
    rn_report_free(report);
    rn_session_free(session);
    return devices;
}

static void disable_moves_the_same_ops_as_on_cuda(void **state) {
    (void)state;
    static const char *const lists[] = {"cuda", "cublas,curand", "cudnn", "nvrtc"};
    use_doubles("13");
    rn_label all = devices_under("sim_gpus=1");
    for (size_t i = 0; i < RN_COUNT(lists); i++) {
        rn_label simulated = devices_under(rn_label_printf("sim_gpus=1 disable=%s", lists[i]).text);
        assert_string_not_equal(simulated.text, all.text);
        assert_string_equal(simulated.text,
                            devices_under(rn_label_printf("disable=%s", lists[i]).text).text);
    }
}

static void a_full_gpu_keeps_the_ops_that_fit_beside_its_variables(void **state) {
    (void)state;
    static const char source[] =
        "input x: f32[1, 1]; var v = ones([256, 256])\n"
        "var w = ones([256, 256]) * 2; h = tile(x, [1, 256]) @ v; y = h @ w";
    rn_session *session = session_for(source, "sim_gpus=1 gpu_memory_limit=384K");
    rn_report *report = explained(session, "x=[[1.0]]", "y");
    assert_string_equal(placement_of(report, "h")->device, GPU0);
    assert_string_equal(placement_of(report, "y")->device, CPU);
    assert_contains(placement_of(report, "w")->reason, GPU0 " (simulated) is out of memory");
    assert_int_equal(rn_report_memory(report, 1)->limit_bytes, 384 << 10);
    assert_in_range(rn_report_memory(report, 1)->held_bytes, 256 << 10, 384 << 10);
    rn_report_free(report);
    rn_session_free(session);

    session = session_for(source, "sim_gpus=1 gpu_memory_limit=384K soft_placement=false");
    assert_fails(run_status(session, "x=[[1.0]]", "y"), RN_OUT_OF_MEMORY, GPU0 " (simulated)");
    rn_session_free(session);
}

static void results_kept_for_a_later_segment_count_too(void **state) {
    (void)state;
    rn_session *session =
        session_for("input x: f32[1]; wide = tile(x, [1000]) + 1; count = shape(x[x > 0])[0]\n"
                    "y = reduce_sum(wide[:count + 1])",
                    "sim_gpus=1 gpu_memory_limit=3K");
    assert_gives(session, "x=[1.0]", "y", "4");
    rn_session_free(session);
}

static void simulated_memory_is_never_taken_for_cuda_memory(void **state) {
    (void)state;
    static const char source[] = "input x: f32[2]; y = x * 2";
    use_doubles("13");
    rn_session *sessions[] = {session_for(source, "sim_gpus=1"), session_for(source, "")};
    rn_tensor *tensors[2], *host = tensor_from("[1.0, 2]");
    for (int i = 0; i < 2; i++)
        assert_ok(rn_tensor_create_on(sessions[i], GPU0, RN_F32, 1, (int64_t[]){2}, &tensors[i]));
    for (int i = 0; i < 2; i++) {
        rn_feed foreign = {"x", tensors[!i]}, own = {"x", tensors[i]};
        assert_fails(rn_session_run(sessions[i], &foreign, 1, &(rn_fetch){"y", host}, 1),
                     RN_INVALID_ARGUMENT, "(simulated)");
        assert_fails(rn_session_run(sessions[i], &own, 1, &(rn_fetch){"y", tensors[!i]}, 1),
                     RN_INVALID_ARGUMENT, "(simulated)");
    }
    assert_ok(rn_tensor_copy(tensors[0], host));
    assert_ok(rn_tensor_copy(tensors[1], tensors[0]));
    assert_ok(
        rn_session_run(sessions[1], &(rn_feed){"x", tensors[1]}, 1, &(rn_fetch){"y", host}, 1));
    assert_tensor(host, "[2, 4]");

    struct DLManagedTensor *managed;
    rn_tensor *adopted;
    assert_fails(rn_tensor_to_dlpack(tensors[0], &managed), RN_UNSUPPORTED, "(simulated)");
    assert_ok(rn_tensor_to_dlpack(tensors[1], &managed));
    assert_fails(rn_tensor_from_dlpack(sessions[0], managed, &adopted), RN_UNAVAILABLE,
                 "(simulated)");
    assert_ok(rn_tensor_from_dlpack(sessions[1], managed, &adopted));
    rn_tensor_free(adopted);
    rn_tensor_free(tensors[0]);
    rn_tensor_free(host);
    for (int i = 0; i < 2; i++)
        rn_session_free(sessions[i]);
}

static const rn_event_info *event_of(const rn_report *report, rn_event_kind kind,
                                     const char *name) {
    const rn_event_info *event;
    for (size_t i = 0; (event = rn_report_event(report, i)); i++)
        if (event->kind == kind && !strcmp(event->name, name))
            return event;
    fail_test("'%s' has no event of kind %d", name, kind);
}

static double end_of(const rn_event_info *event) {
    return event->start + event->seconds;
}

static void the_host_goes_on_while_gpus_work(void **state) {
    (void)state;
    rn_session *session =
        session_for("with device('/GPU:0') { var a = ones([400, 400]); p = a @ a; q = p @ a }\n"
                    "with device('/GPU:1') { var b = ones([400, 400]); r = b @ b }",
                    "sim_gpus=2 gpu_replay=false");
    rn_fetch fetches[] = {{"q", NULL}, {"r", NULL}};
    rn_report *report, *plan = explained(session, "", "q r");
    assert_ok(rn_session_profile(session, NULL, 0, fetches, 2, &report));
    assert_true(*(float *)rn_tensor_data(fetches[0].tensor) == 400 * 400);
    assert_true(rn_report_timing(report)->modelled);
    assert_true(rn_report_timing(report)->seconds == rn_report_timing(plan)->seconds);

    const rn_event_info *p = event_of(report, RN_EVENT_KERNEL, "p");
    const rn_event_info *download = event_of(report, RN_EVENT_COPY, "q");
    assert_true(p->seconds > 2.0 * 400 * 400 * 400 / (2 * 2560 * 1590e6));
    assert_near(download->seconds, 4e-6 + 4.0 * 400 * 400 * (1 / (0.83 * 16e9) + 1 / 17.8e9));
    assert_near(p->start, end_of(event_of(report, RN_EVENT_LAUNCH, "p")));
    assert_true(end_of(event_of(report, RN_EVENT_LAUNCH, "q")) < end_of(p));
    assert_near(event_of(report, RN_EVENT_KERNEL, "q")->start, end_of(p));
    assert_true(event_of(report, RN_EVENT_KERNEL, "r")->start < end_of(p));
    assert_near(end_of(event_of(report, RN_EVENT_WAIT, GPU0)), end_of(download) + 4e-6);
    assert_near(rn_report_timing(report)->warm_up_seconds, 0.2 + 2 * 0.1 + 0.2);
    for (int i = 0; i < 2; i++)
        rn_tensor_free(fetches[i].tensor);
    rn_report_free(plan);
    rn_report_free(report);
    rn_session_free(session);
}

static void a_profile_of_real_gpus_is_measured(void **state) {
    (void)state;
    use_doubles("13");
    rn_session *session = session_for("input x: f32[1, 1]; y = x @ x", "");
    rn_tensor *x = tensor_from("[[3.0]]");
    rn_report *report;
    assert_ok(rn_session_profile(session, &(rn_feed){"x", x}, 1, &(rn_fetch){"y", x}, 1, &report));
    assert_false(rn_report_timing(report)->modelled);
    const rn_event_info *y = event_of(report, RN_EVENT_KERNEL, "y");
    assert_string_equal(y->device, GPU0);
    assert_true(end_of(event_of(report, RN_EVENT_PLANNING, "")) < y->start);
    assert_true(end_of(event_of(report, RN_EVENT_COPY, "x")) <= y->start);
    assert_true(end_of(event_of(report, RN_EVENT_LAUNCH, "y")) <= end_of(y));
    assert_true(end_of(y) < rn_report_timing(report)->seconds);
    rn_tensor_free(x);
    rn_report_free(report);
    rn_session_free(session);
}

static void edges_lead_through_copies(void **state) {
    (void)state;
    rn_session *session = session_for("input x: f32[4]\n"
                                      "grid = reshape(x * 2, [2, 2]); row = reshape(grid, [4])\n"
                                      "with device('/GPU:1') { y = tanh(row); z = y + row }",
                                      "sim_gpus=2");
    rn_report *report = explained(session, "x=[1.0, 2, 3, 4]", "z");
    const rn_copy_info *down = rn_report_copy(report, 1), *up = rn_report_copy(report, 2);
    const rn_placement_info *y = placement_of(report, "y"), *z = placement_of(report, "z");
    assert_int_equal(rn_report_copy(report, 0)->input, placement_of(report, "x")->id);
    assert_string_equal(down->tensor, "grid");
    assert_int_equal(down->input, placement_of(report, "row")->id);
    assert_int_equal(up->input, down->id);
    assert_string_equal(up->to, GPU1);
    assert_true(y->input_count == 1 && y->inputs[0] == up->id);
    assert_true(z->input_count == 2 && z->inputs[0] == y->id && z->inputs[1] == up->id);
    assert_int_equal(rn_report_copy(report, 3)->input, z->id);
    rn_report_free(report);
    rn_session_free(session);
}

static void only_the_log_has_the_details_of_an_obstacle(void **state) {
    (void)state;
    rn_session *session =
        session_for("with device('/GPU:0') { y = random_normal([1]) }", "sim_gpus=1 disable=cuda");
    rn_report *report = explained(session, "", "y");
    assert_string_equal(placement_of(report, "y")->reason,
                        "pinned to " GPU0 ", but there is no GPU: the CUDA driver is disabled");
    assert_contains(session_log(), "is disabled: it is turned off by the option 'disable'");
    rn_report_free(report);
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_option_takes_a_count_or_cards),
        cmocka_unit_test(a_session_uses_only_its_visible_gpus),
        cmocka_unit_test(the_cards_have_their_published_rates),
        cmocka_unit_test(random_graphs_give_the_right_answers),
        cmocka_unit_test(a_full_gpu_keeps_the_ops_that_fit_beside_its_variables),
        cmocka_unit_test(results_kept_for_a_later_segment_count_too),
        cmocka_unit_test(the_host_goes_on_while_gpus_work),
        cmocka_unit_test(edges_lead_through_copies),
        cmocka_unit_test(only_the_log_has_the_details_of_an_obstacle),
        cmocka_unit_test(disable_moves_the_same_ops_as_on_cuda),
        cmocka_unit_test(simulated_memory_is_never_taken_for_cuda_memory),
        cmocka_unit_test(a_profile_of_real_gpus_is_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
