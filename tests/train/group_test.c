/* The collective hook, with a transport that only records and doubles what it is given. */
#include <string.h>

#include "tests/doubles/use.h"
#include "tests/support/session.h"

typedef struct transport {
    int calls, code;
    size_t counts[2]; /* of f32 and of f64 */
    char tape[4096];  /* what rank 0 broadcast */
    size_t written, read;
} transport;

static int double_them(void *context, rn_dtype dtype, void *data, size_t count) {
    transport *t = context;
    t->calls++;
    t->counts[dtype == RN_F64] += count;
    for (size_t i = 0; i < count; i++) {
        if (dtype == RN_F64)
            ((double *)data)[i] *= 2;
        else
            ((float *)data)[i] *= 2;
    }
    return t->code;
}

static int record(void *context, void *data, size_t bytes) {
    transport *t = context;
    memcpy(t->tape + t->written, data, bytes);
    t->written += bytes;
    return t->code;
}

static int replay(void *context, void *data, size_t bytes) {
    transport *t = context;
    memcpy(data, t->tape + t->read, bytes);
    t->read += bytes;
    return t->code;
}

static rn_session *member(const char *source, const char *settings, int rank, transport *t) {
    rn_session *session = session_for(source, settings);
    assert_ok(
        rn_session_join(session, &(rn_collective){rank, t, double_them, rank ? replay : record}));
    return session;
}

static const char model[] =
    "input x: f32[2]\n"
    "var a = zeros([2]); var wide = zeros([3], f64); var b = zeros([2, 2])\n"
    "var half = zeros([1], f16); var empty = zeros([0])\n"
    "loss = reduce_sum(a * x) + cast(reduce_sum(wide), f32) + reduce_sum(b * [[3, 4], [5, 6]] * x)"
    " + cast(reduce_sum(half), f32) + reduce_sum(empty)\n"
    "step = sgd(loss, 1.0)";

static void check_buckets(const char *settings) {
    transport t = {0};
    rn_session *session = member(model, settings, 0, &t);
    rn_report *report = explained(session, "x=[1.0, 2]", "step");
    rn_report_free(report);
    assert_int_equal(t.calls, 0);
    assert_ok(run_status(session, "x=[1.0, 2]", "step"));
    assert_int_equal(t.calls, 2);
    assert_int_equal(t.counts[0], 7);
    assert_int_equal(t.counts[1], 3);
    assert_gives(session, "", "a", "[-2, -4]");
    assert_gives(session, "", "b", "[[-6, -16], [-10, -24]]");
    assert_gives(session, "", "wide", "[-2, -2, -2]");
    assert_gives(session, "", "half", "[-2]");

    t.code = 17;
    assert_fails(run_status(session, "x=[1.0, 2]", "step"), RN_IO_ERROR, "failed with code 17");
    assert_gives(session, "", "a", "[-2, -4]");
    rn_session_free(session);
}

static void gradients_cross_in_a_bucket_for_each_width(void **state) {
    (void)state;
    check_buckets("disable=cuda");
    check_buckets("disable=cuda optimize=false");
    check_buckets("sim_gpus=1");
    check_buckets("sim_gpus=1 placement=cost");
}

static void a_full_bucket_is_followed_by_another(void **state) {
    (void)state;
    transport t = {0};
    rn_session *session =
        member("var a = zeros([8388607]); var b = zeros([1]); var c = zeros([2])\n"
               "step = sgd(reduce_sum(a) + reduce_sum(b * 2) + reduce_sum(c * 3), 1.0)\n"
               "ends = concat([a[-1:], b, c], 0)",
               "disable=cuda", 0, &t);
    assert_ok(run_status(session, "", "step"));
    assert_int_equal(t.calls, 2);
    assert_gives(session, "", "ends", "[-2, -4, -6, -6]");
    rn_session_free(session);
}

static void on_the_doubles_a_bucket_is_one_trip(void **state) {
    (void)state;
    use_doubles("13");
    transport t = {0};
    rn_session *session = member("input x: f32[2]\nvar a = ones([2]); var b = ones([2])\n"
                                 "step = sgd(reduce_sum(a * x * b), 0.25)",
                                 "soft_placement=false gpu_replay=false", 0, &t);
    assert_ok(run_status(session, "x=[1.0, 2]", "step"));
    assert_gives(session, "", "b", "[0.5, 0]");
    doubles_reset_counts();
    assert_ok(run_status(session, "x=[1.0, 2]", "step"));
    assert_int_equal(doubles_count().uploads, 2);   /* the feed and the bucket */
    assert_int_equal(doubles_count().downloads, 2); /* the bucket and the count */
    rn_session_free(session);
}

static void a_profile_names_the_exchange(void **state) {
    (void)state;
    transport t = {0};
    rn_session *session = member("var a = 1.0\nstep = sgd(a * a)", "disable=cuda", 0, &t);
    rn_fetch step = {"step", NULL};
    rn_report *report;
    assert_ok(rn_session_profile(session, NULL, 0, &step, 1, &report));
    int found = 0;
    for (size_t i = 0; rn_report_placement(report, i); i++)
        found +=
            count_occurrences(rn_report_placement(report, i)->kernel, "the group's all_reduce");
    assert_int_equal(found, 1);
    rn_report_free(report);
    rn_tensor_free(step.tensor);
    rn_session_free(session);
}

static bool give_the_same(rn_session *a, rn_session *b, const char *name) {
    rn_tensor *x = fetched(a, "", name), *y = fetched(b, "", name);
    bool same = memcmp(rn_tensor_data(x), rn_tensor_data(y), rn_tensor_count(x) * 4) == 0;
    rn_tensor_free(x);
    rn_tensor_free(y);
    return same;
}

static void ranks_start_alike_and_draw_differently(void **state) {
    (void)state;
    const char *source = "var w = random_normal([4])\nnoise = random_uniform([4])";
    transport t = {0};
    rn_session *first = member(source, "disable=cuda seed=1", 0, &t);
    rn_session *second = member(source, "disable=cuda seed=2", 1, &t);
    rn_session *stranger = member("var w = zeros([5])", "disable=cuda", 1, &t);
    assert_false(give_the_same(first, second, "w"));
    assert_ok(rn_session_broadcast(first));
    assert_ok(rn_session_broadcast(second));
    assert_true(give_the_same(first, second, "w"));
    assert_false(give_the_same(first, second, "noise"));
    t.read = 0;
    assert_fails(rn_session_broadcast(stranger), RN_INVALID_ARGUMENT, "rank 1 has another graph");
    assert_fails(rn_session_join(first, &(rn_collective){0, &t, double_them, record}),
                 RN_INVALID_ARGUMENT, "before its first run");
    rn_session_free(first);
    rn_session_free(second);
    rn_session_free(stranger);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(gradients_cross_in_a_bucket_for_each_width),
                                       cmocka_unit_test(a_full_bucket_is_followed_by_another),
                                       cmocka_unit_test(a_profile_names_the_exchange),
                                       cmocka_unit_test(ranks_start_alike_and_draw_differently),
                                       cmocka_unit_test(on_the_doubles_a_bucket_is_one_trip)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
