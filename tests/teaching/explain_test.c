/* rn_session_explain: its rehearsal against real runs, meta tensors, and the buffers of a report.
 */
#include <string.h>

#include "runtime/session.h"
#include "tests/support/session.h"

static const char network[] =
    "input x: f32[n, 64]; var w = random_normal([64, 64])\n"
    "table = sin(cast(reshape(range(4096), [64, 64]), f32))\n"
    "with device('/CPU:0') { h = relu(x @ table) }\n"
    "y = softmax(cumsum(h @ w, axis=1) @ table); step = assign_add(w, table)";

static rn_tensor *meta_rows(int64_t rows, int gpu) {
    rn_tensor *tensor;
    assert_ok(rn_tensor_create_meta(RN_F32, 2, (int64_t[]){rows, 64}, gpu, &tensor));
    return tensor;
}

static char *json_of(const rn_report *report) {
    size_t length = rn_report_json(report, NULL, 0);
    char *text = rn_alloc(length + 1);
    require(text);
    assert_int_equal(rn_report_json(report, text, length + 1), length);
    assert_int_equal(strlen(text), length);
    return text;
}

static void check_rehearsal(const char *settings) {
    rn_session *session = session_for(network, settings);
    const rn_device_set *devices = session->resources.devices;
    rn_tensor *meta = meta_rows(100, -1);
    rn_tensor *x;
    assert_ok(rn_tensor_create(RN_F32, 2, rn_tensor_dims(meta), &x));
    rn_fetch fetches[] = {{"y", NULL}, {"step", NULL}};
    rn_report *rehearsed, *real;
    assert_ok(rn_session_explain(session, &(rn_feed){"x", meta}, 1, fetches, 2, &rehearsed));
    for (int i = 0; i < devices->count; i++)
        assert_int_equal(atomic_load(&devices->items[i]->memory_used), 0);
    assert_ok(rn_session_profile(session, &(rn_feed){"x", x}, 1, fetches, 2, &real));
    /* A profile does not find out what a full GPU would have needed. */
    rehearsed->memory[RN_FIRST_GPU].needed_bytes = real->memory[RN_FIRST_GPU].needed_bytes;
    char *texts[] = {json_of(rehearsed), json_of(real)};
    assert_string_equal(texts[0], texts[1]);
    assert_int_equal(rn_report_memory(rehearsed, RN_FIRST_GPU)->peak_bytes,
                     atomic_load(&devices->items[RN_FIRST_GPU]->memory_used));
    for (int i = 0; i < 2; i++) {
        rn_free(texts[i]);
        rn_tensor_free(fetches[i].tensor);
    }
    rn_report_free(rehearsed);
    rn_report_free(real);
    rn_tensor_free(x);
    rn_tensor_free(meta);
    rn_session_free(session);
}

static void a_rehearsal_reports_what_a_run_then_does(void **state) {
    (void)state;
    check_rehearsal("sim_gpus=h100");
    check_rehearsal("sim_gpus=1 optimize=false gpu_replay=false");
    check_rehearsal("sim_gpus=1 disable=cublas");
    check_rehearsal("sim_gpus=1 gpu_memory_limit=80K");
}

static void buffers_live_from_their_writer_to_their_last_reader(void **state) {
    (void)state;
    rn_session *session = session_for(
        "input x: f32[n, 64]; a = cumsum(x); b = cumsum(a); c = cumsum(b); y = cumsum(c)",
        "sim_gpus=1");
    rn_tensor *x = meta_rows(1, 0);
    rn_tensor *y = meta_rows(0, 0);
    rn_report *report;
    assert_ok(rn_session_explain(session, &(rn_feed){"x", x}, 1, &(rn_fetch){"y", y}, 1, &report));
    const char *const names[] = {"x", "a", "b", "c", "y"};
    const rn_buffer_info *found[RN_COUNT(names)];
    for (size_t i = 0; i < RN_COUNT(names); i++) {
        found[i] = rn_report_buffer(report, i);
        assert_string_equal(found[i]->name, names[i]);
        assert_int_equal(found[i]->bytes, 256);
    }
    assert_null(rn_report_buffer(report, RN_COUNT(names)));
    assert_true(found[0]->kind == RN_BUFFER_FEED && found[4]->kind == RN_BUFFER_FETCH);
    assert_true(found[0]->start == 0 && found[0]->end == rn_report_timing(report)->seconds);
    assert_true(found[1]->start < found[2]->start && found[2]->start < found[1]->end);
    assert_true(found[1]->end <= found[3]->start);
    assert_int_equal(rn_report_memory(report, 1)->working_bytes, 2 * 256);
    assert_int_equal(rn_report_memory(report, 1)->peak_bytes, 4 * 256);

    char start[8];
    assert_true(rn_report_json(report, start, sizeof start) > 1000);
    assert_string_equal(start, "{\n  \"no");
    assert_int_equal(rn_report_json(NULL, start, sizeof start), 0);
    rn_report_free(report);
    rn_tensor_free(x);
    rn_tensor_free(y);
    rn_session_free(session);
}

static void only_explain_takes_a_meta_tensor(void **state) {
    (void)state;
    rn_session *session = session_for("input x: f32[n, 64]; var w = ones([1, 64]); y = x * w", "");
    rn_tensor *real, *other;
    assert_ok(rn_tensor_create(RN_F32, 2, (int64_t[]){1, 64}, &real));
    for (int gpu = -1; gpu <= 0; gpu++) {
        rn_tensor *meta = meta_rows(1, gpu);
        struct DLManagedTensor *managed;
        assert_null(rn_tensor_data(meta));
        assert_int_equal(rn_tensor_gpu(meta), gpu);
#define assert_refused(call) assert_fails(call, RN_INVALID_ARGUMENT, "meta tensor")
        assert_refused(
            rn_session_run(session, &(rn_feed){"x", meta}, 1, &(rn_fetch){"y", NULL}, 1));
        assert_refused(
            rn_session_run(session, &(rn_feed){"x", real}, 1, &(rn_fetch){"y", meta}, 1));
        assert_refused(rn_session_set_variable(session, "w", meta));
        assert_refused(rn_tensor_copy(real, meta));
        assert_refused(rn_tensor_copy(meta, real));
        assert_refused(rn_tensor_convert(meta, RN_F16, &other));
        assert_refused(rn_tensor_to_dlpack(meta, &managed));
        assert_refused(rn_tensor_save_npy("never.npy", meta));
        rn_tensor_free(meta);
    }
    assert_fails(rn_tensor_create_meta(RN_F32, 0, NULL, -2, &other), RN_INVALID_ARGUMENT, "'gpu'");
    rn_tensor_free(real);
    rn_session_free(session);
}

/* They are never made, so reading these 9 MiB would go far past the end of the heap. */
static void explaining_reads_no_packed_weights(void **state) {
    (void)state;
    rn_tensor *filter;
    assert_ok(rn_tensor_create(RN_F32, 4, (int64_t[]){3, 3, 512, 512}, &filter));
    assert_ok(rn_tensor_save_npy("filter.npy", filter));
    rn_tensor_free(filter);
    rn_session *session = session_for("input x: f32[]; image = fill([1, 32, 32, 512], x)\n"
                                      "y = conv2d(image, load('filter.npy'), padding='SAME')",
                                      "disable=cuda");
    rn_report *report = explained(session, "x=1.0", "y");
    assert_contains(placement_of(report, "y")->kernel, "Winograd");
    rn_report_free(report);
    rn_session_free(session);
}

static void a_run_with_no_fetches_has_an_empty_report(void **state) {
    (void)state;
    rn_session *session = session_for(network, "sim_gpus=1");
    rn_report *report;
    assert_ok(rn_session_explain(session, NULL, 0, NULL, 0, &report));
    assert_null(rn_report_placement(report, 0));
    assert_int_equal(rn_report_timing(report)->launches, 0);
    rn_report_free(report);
    assert_ok(rn_session_run(session, NULL, 0, NULL, 0));
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rehearsal_reports_what_a_run_then_does),
        cmocka_unit_test(buffers_live_from_their_writer_to_their_last_reader),
        cmocka_unit_test(only_explain_takes_a_meta_tensor),
        cmocka_unit_test(explaining_reads_no_packed_weights),
        cmocka_unit_test(a_run_with_no_fetches_has_an_empty_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
