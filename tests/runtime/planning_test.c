/* What compiling gives a session: reports of each op, segments, memory, and the two caches. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "runtime/executor/cache.h"
#include "tests/support/session.h"

static void each_op_is_accounted_for(void **state) {
    (void)state;
    static const char source[] = "input x: f32[n, 2]; input unused: f32\n"
                                 "w = transpose([[1.0, 2], [3, 4]]) * 2\n"
                                 "product = x @ w; biased = product + [1, 2]; y = relu(biased)\n"
                                 "a = cumsum(x); b = cumsum(x)\n"
                                 "flat = reshape(a, [-1]); rows = shape(exp(x))[0]\n"
                                 "s = sigmoid(x); swish = x * s; turned = transpose(swish)\n"
                                 "shared = tanh(x); u = cumsum(shared); v = shared + 1";
    static const struct {
        const char *name, *kernel;
    } cases[] = {{"w", "worked out while planning"},    {"product", "gemm"},
                 {"product", "fused into 'y'"},         {"biased", "fused into 'y'"},
                 {"b", "the same work as 'a'"},         {"flat", "a view of its input"},
                 {"rows", "worked out while planning"}, {"rows/exp", "no step reads its elements"},
                 {"s", "fused into 'turned'"},          {"swish", "fused into 'turned'"}};
    const char *fetches = "y b flat rows turned u v";
    rn_session *session = session_for(source, "");
    rn_report *report = explained(session, "x=[[1.0, 2], [3, 4]]", fetches);
    rn_session_free(session);
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        assert_contains(placement_of(report, cases[i].name)->kernel, cases[i].kernel);
    assert_null(strstr(placement_of(report, "shared")->kernel, "fused"));
    rn_report_free(report);

    session = session_for(source, "optimize=false");
    report = explained(session, "x=[[1.0, 2], [3, 4]]", fetches);
    assert_contains(placement_of(report, "w")->kernel, "elementwise");
    assert_contains(placement_of(report, "b")->kernel, "scan");
    assert_null(strstr(placement_of(report, "biased")->kernel, "fused"));
    rn_report_free(report);
    rn_session_free(session);
}

static void values_that_decide_shapes_are_part_of_the_key(void **state) {
    (void)state;
    rn_session *session = session_for("input x: i32[6]; input dims: i32[2]; input k: i32\n"
                                      "grid = reshape(x, dims); best, at = top_k(x, k + 1)\n"
                                      "both = x[:k] * k\n"
                                      "count = 2; head = x[:count]",
                                      "");
    const char *x = "x=[4, 9, 1, 7, 0, 3]";
    for (int round = 0; round < 2; round++) {
        assert_gives(session, rn_label_printf("%s; dims=[2, 3]", x).text, "grid",
                     "[[4, 9, 1], [7, 0, 3]]");
        assert_gives(session, rn_label_printf("%s; dims=[3, 2]", x).text, "grid",
                     "[[4, 9], [1, 7], [0, 3]]");
        assert_gives(session, rn_label_printf("%s; k=0", x).text, "best", "[9]");
        assert_gives(session, rn_label_printf("%s; k=2", x).text, "best", "[9, 7, 4]");
        assert_gives(session, rn_label_printf("%s; k=2", x).text, "both", "[8, 18]");
        assert_gives(session, rn_label_printf("%s; k=3", x).text, "both", "[12, 27, 3]");
        assert_gives(session, x, "head", "[4, 9]");
    }
    assert_fails(run_status(session, rn_label_printf("%s; dims=[4, 2]", x).text, "grid"),
                 RN_INVALID_ARGUMENT, "computing 'grid'");
    rn_session_free(session);
}

static void sizes_may_depend_on_data(void **state) {
    (void)state;
    rn_session *session = session_for("input x: i32[n]; doubled = x * 2\n"
                                      "big = gather(doubled, where(x > 2)[:, 0])\n"
                                      "odd = big[big % 4 == 2]\n"
                                      "y = concat([odd, shape(big), doubled[:1]], axis=0)",
                                      "");
    assert_gives(session, "x=[1, 3, 4, 5]", "y big doubled", "[6, 10, 3, 2]");
    assert_gives(session, "x=[7, 0, 0, 0]", "y big doubled", "[14, 1, 14]");
    assert_gives(session, "x=[0, 0, 0, 0]", "y big doubled", "[0, 0]");
    assert_gives(session, "x=[1, 3, 4, 5]", "big", "[6, 8, 10]");
    rn_session_free(session);
}

static rn_memory_info memory_for(rn_session *session, const char *feeds, const char *fetches) {
    assert_ok(run_status(session, feeds, fetches));
    rn_report *report = explained(session, feeds, fetches);
    rn_memory_info memory = *rn_report_memory(report, 0);
    rn_report_free(report);
    return memory;
}

static void memory_is_reused(void **state) {
    (void)state;
    const uint64_t tensor = 256 * 256 * sizeof(float);
    const char *source = "input x: f32; def f(t) { return exp(-cumsum(t)) }\n"
                         "y = reduce_sum(f(f(f(f(f(f(broadcast_to(x, [256, 256]))))))))";
    rn_session *session = session_for(source, "threads=1");
    assert_in_range(memory_for(session, "x=1.0", "y").working_bytes, 2 * tensor, 2.2 * tensor);
    rn_session_free(session);
    session = session_for(source, "threads=1 optimize=false");
    assert_true(memory_for(session, "x=1.0", "y").working_bytes >= 19 * tensor);
    rn_session_free(session);
}

static void plans_share_folded_and_packed_weights(void **state) {
    (void)state;
    rn_session *session = session_for("input n: i32; input x: f32\n"
                                      "w = sin(reshape(range(0.0, 250000.0), [500, 500]))\n"
                                      "y = fill([n, 500], x) @ w",
                                      "threads=1 blas=builtin");
    uint64_t first = memory_for(session, "n=20; x=1.0", "y").held_bytes;
    assert_true(first >= 250000 * sizeof(float));
    for (int n = 19; n > 10; n--)
        assert_in_range(memory_for(session, rn_label_printf("n=%d; x=1.0", n).text, "y").held_bytes,
                        first, first + 1000);
    rn_session_free(session);
}

static void only_the_packed_form_of_weights_stays(void **state) {
    (void)state;
    const uint64_t weights = 512 * 512 * sizeof(float);
    rn_session *session = session_for(
        "input n: i32; input x: f32; def w(k) { return sin(range(k, k + 262144.0)) }\n"
        "def layer(t, k) { return conv2d(t, transpose(reshape(w(k), [512, 512, 1, 1]))) * 2 }\n"
        "y = layer(layer(layer(layer(fill([1, n, 1, 512], x), 0.0), 1.0), 2.0), 3.0)",
        "threads=1 memory_limit=10M");
    for (int n = 1; n < 4; n++)
        assert_in_range(memory_for(session, rn_label_printf("n=%d; x=1.0", n).text, "y").held_bytes,
                        4 * weights, 4.5 * weights);
    rn_session_free(session);
}

static void weights_may_lie_at_any_address_of_a_file(void **state) {
    (void)state;
    static const char header[] =
        "{\"w\":{\"dtype\":\"F32\",\"shape\":[100,50],\"data_offsets\":[0,20000]}}";
    static float numbers[5000];
    for (size_t i = 0; i < RN_COUNT(numbers); i++)
        numbers[i] = (float)i;
    const uint8_t length[8] = {sizeof header - 1};
    require(length[0] % sizeof(float));
    const rn_bytes parts[] = {
        {length, sizeof length}, {header, length[0]}, {numbers, sizeof numbers}};
    assert_ok(rn_file_replace("misaligned.safetensors", parts, RN_COUNT(parts)));
    rn_session *session =
        session_for("input i: i32; w = load('misaligned.safetensors', 'w')\n"
                    "row = gather(w, i)[:2]; sums = (fill([1, 100], cast(i, f32)) @ w)[0, :2]",
                    "");
    assert_gives(session, "i=1", "sums", "[247500, 247600]");
    assert_gives(session, "i=3", "row", "[150, 151]");
    rn_session_free(session);
    remove("misaligned.safetensors");
}

/* Each plan here holds a constant of its own. */
static void both_caches_are_bounded(void **state) {
    (void)state;
    rn_text source = {0};
    rn_text_printf(&source, "input n: i32; input x: i32; y = reduce_sum(range(n, n + 100) * x)\n");
    for (int i = 0; i < 2 * RN_MAX_PROGRAMS; i++)
        rn_text_printf(&source, "z%d = reduce_sum(range(%d, %d) * x)\n", i, i + 1000, i + 1100);
    rn_session *session = session_for(rn_text_chars(&source), "");
    uint64_t held[2 * RN_MAX_PROGRAMS];
    for (int i = 0; i < 2 * RN_MAX_PLANS; i++)
        held[i] = memory_for(session, rn_label_printf("n=%d; x=1", i).text, "y").held_bytes;
    assert_true(held[RN_MAX_PLANS - 1] > held[RN_MAX_PLANS - 2]);
    assert_int_equal(held[2 * RN_MAX_PLANS - 1], held[RN_MAX_PLANS]);
    for (int i = 0; i < 2 * RN_MAX_PROGRAMS; i++)
        held[i] = memory_for(session, "x=1", rn_label_printf("z%d", i).text).held_bytes;
    assert_int_equal(held[2 * RN_MAX_PROGRAMS - 1], held[RN_MAX_PROGRAMS + 2]);
    assert_gives(session, "n=0; x=2", "y", "9900");
    rn_session_free(session);
    rn_text_release(&source);
}

/* Each plan here holds a constant of 6 MB. */
static void both_caches_are_bounded_by_bytes(void **state) {
    (void)state;
    enum { CONSTANT = 6000000, ENTRIES = 16 };
    rn_text source = {0};
    rn_text_printf(&source,
                   "input n, x: i32; def f(n) { return reduce_max(range(n, n + 1500000) ^ x) }\n"
                   "y = f(n)\n");
    for (int i = 0; i < ENTRIES; i++)
        rn_text_printf(&source, "z%d = f(%d)\n", i, i);
    rn_session *session = session_for(rn_text_chars(&source), "");
    uint64_t one = memory_for(session, "n=0; x=0", "y").held_bytes, held = 0;
    for (int i = 1; i < ENTRIES; i++)
        held = memory_for(session, rn_label_printf("n=%d; x=0", i).text, "y").held_bytes;
    assert_in_range(held - one, CONSTANT, 16 << 20);
    for (int i = 0; i < ENTRIES; i++)
        held = memory_for(session, "x=0", rn_label_printf("z%d", i).text).held_bytes;
    assert_in_range(held - one, 4 * CONSTANT, 64 << 20);
    assert_gives(session, "n=1; x=0", "y", "1500000");
    rn_session_free(session);
    rn_text_release(&source);
}

static void folding_keeps_only_what_it_still_needs(void **state) {
    (void)state;
    rn_session *session = session_for("input x: i32; def f(t) { u = t + 2; return u + t - u + 1 }\n"
                                      "first = range(50000); last = f(f(f(f(f(f(f(f(first))))))))\n"
                                      "y = reduce_max(last * x - first)",
                                      "threads=1 memory_limit=2M");
    assert_gives(session, "x=1", "y", "8");
    rn_session_free(session);
}

/* Each run fits the limit by itself, but not beside the constants or the arena of the others. */
static void what_earlier_runs_left_makes_way(void **state) {
    (void)state;
    rn_session *session = session_for("input n, x: i32\n"
                                      "def f(k) { return reduce_max(range(k) * x) }\n"
                                      "a = f(n); b = f(n); c = f(n); d = f(n)\n"
                                      "wide = reduce_max(cumsum(fill([n], x)))",
                                      "threads=1 memory_limit=2M");
    const char *const fetches[] = {"a", "a", "a", "a", "a", "b", "c", "d"};
    for (int i = 0; i < (int)RN_COUNT(fetches); i++)
        assert_gives(session, rn_label_printf("n=%d; x=1", 100001 + i).text, fetches[i],
                     rn_label_printf("%d", 100000 + i).text);
    assert_gives(session, "n=250000; x=1", "wide", "250000");
    assert_gives(session, "n=100001; x=1", "a", "100000");
    rn_session_free(session);
}

static void long_chains_need_no_deep_stack(void **state) {
    (void)state;
    enum { LENGTH = 20000 };
    rn_text source = {0};
    rn_text_printf(&source, "input x0: i32[2]; c0 = [0, 0]\n");
    for (int i = 0; i < LENGTH; i++)
        rn_text_printf(&source, "x%d = x%d + 1; c%d = c%d + 1\n", i + 1, i, i + 1, i);
    rn_text_printf(&source, "y = x%d + c%d", LENGTH, LENGTH);
    /* Unfused, they make a plan so long that a run looks ahead in it. */
    const char *const options[] = {"", "optimize=false", "optimize=false sim_gpus=1 disable=none"};
    for (size_t i = 0; i < RN_COUNT(options); i++) {
        rn_session *session = session_for(rn_text_chars(&source), options[i]);
        assert_gives(session, "x0=[0, 5]", "y", "[40000, 40005]");
        rn_session_free(session);
    }
    rn_text_release(&source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_op_is_accounted_for),
        cmocka_unit_test(values_that_decide_shapes_are_part_of_the_key),
        cmocka_unit_test(sizes_may_depend_on_data),
        cmocka_unit_test(memory_is_reused),
        cmocka_unit_test(plans_share_folded_and_packed_weights),
        cmocka_unit_test(only_the_packed_form_of_weights_stays),
        cmocka_unit_test(weights_may_lie_at_any_address_of_a_file),
        cmocka_unit_test(both_caches_are_bounded),
        cmocka_unit_test(both_caches_are_bounded_by_bytes),
        cmocka_unit_test(folding_keeps_only_what_it_still_needs),
        cmocka_unit_test(what_earlier_runs_left_makes_way),
        cmocka_unit_test(long_chains_need_no_deep_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
