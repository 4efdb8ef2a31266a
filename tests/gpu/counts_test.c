/* What a steady run asks of CUDA without replay, as counted by the doubles. */
#include "tests/gpu/scene.h"

#define PLAIN "soft_placement=false gpu_replay=false"

/* The counts of the second run, which the third must repeat. */
static doubles_counts steady_counts(scene *s) {
    doubles_counts counts[3];
    for (size_t run = 0; run < COUNT(counts); run++) {
        doubles_reset_counts();
        assert_ok(scene_run(s));
        counts[run] = doubles_count();
    }
    assert_memory_equal(&counts[1], &counts[2], sizeof *counts);
    assert_int_equal(counts[1].allocations, 0);
    assert_int_equal(counts[1].compilations, 0);
    assert_int_equal(counts[1].uploads, s->feed_count);
    assert_int_equal(counts[1].waits, 1);
    assert_int_equal(counts[1].library_waits, 0); /* so cuRAND is not seeded */
    assert_int_equal(counts[1].captures + counts[1].graph_launches, 0);
    scene_close(s);
    assert_all_returned();
    return counts[1];
}

static doubles_counts steady_counts_of(const char *source) {
    scene s;
    use_doubles("13");
    scene_open(&s, source, PLAIN, 5);
    return steady_counts(&s);
}

static void test_an_elementwise_chain_is_one_launch(void **state) {
    doubles_counts counts = steady_counts_of(
        "input x: f32[n, 7]\ninput y: f32[7]\n"
        "with device('/GPU:0') { z = sigmoid(relu(x * 2 + y) - abs(x)) / (1 + square(y * x)) }");
    assert_int_equal(counts.launches, 1);
    assert_int_equal(counts.downloads, 1);
    assert_int_equal(counts.library_work + counts.copies + counts.fills, 0);
}

static void test_each_feed_and_fetch_crosses_once(void **state) {
    doubles_counts counts =
        steady_counts_of("input x: f32[n, n]\ninput y: f32[n, n]\n"
                         "a = x @ y\nb = x @ x\nc = reduce_sum(a @ b @ y)\noutput a, b, c");
    assert_int_equal(counts.downloads, 3);
    assert_int_equal(counts.library_work, 4);
}

static void test_variables_stay_on_the_gpu(void **state) {
    doubles_counts counts =
        steady_counts_of("input x: f32[n, 3]\n"
                         "with device('/GPU:0') {\n  var total = zeros([3])\n"
                         "  step = assign_add(total, reduce_sum(x, axis=0))\n}\noutput step");
    assert_int_equal(counts.downloads, 1);
}

static void test_the_classifier(void **state) {
    scene s;
    use_doubles("13");
    scene_load(&s, RUNNEL_SOURCE_DIR "/examples/fashion/model.rnl", PLAIN, 2);
    doubles_counts counts = steady_counts(&s);
    assert_int_equal(counts.downloads, 2);
    assert_int_equal(counts.library_work + counts.launches, 8);
}

/* An index may be out of range, and the record of that comes back with the results. */
static void test_a_kernel_that_can_fault_adds_one_download(void **state) {
    assert_int_equal(steady_counts_of(every_library).downloads, 2);
}

/* The third download is the record of whether a label was out of range. */
static void test_a_training_step(void **state) {
    scene s;
    use_doubles("13");
    scene_load(&s, RUNNEL_SOURCE_DIR "/bench/gpu/train.rnl", PLAIN, 2);
    doubles_counts counts = steady_counts(&s);
    assert_int_equal(counts.downloads, 3);
    assert_int_equal(counts.copies, 0); /* so the variables are updated in place */
}

static void test_a_new_batch_size_compiles_nothing(void **state) {
    scene s, other;
    use_doubles("13");
    scene_open(&s, every_library, PLAIN, 2);
    scene_open(&other, every_library, "disable=cuda", 9);
    assert_ok(scene_run(&s));
    doubles_reset_counts();
    assert_ok(rn_session_run(s.session, other.feeds, other.feed_count, s.fetches, s.fetch_count));
    assert_int_equal(doubles_count().compilations, 0);

    /* Nor does going back to the first size allocate. */
    doubles_reset_counts();
    assert_ok(scene_run(&s));
    assert_int_equal(doubles_count().allocations, 0);
    scene_close(&other);
    scene_close(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_elementwise_chain_is_one_launch),
        cmocka_unit_test(test_each_feed_and_fetch_crosses_once),
        cmocka_unit_test(test_variables_stay_on_the_gpu),
        cmocka_unit_test(test_the_classifier),
        cmocka_unit_test(test_a_kernel_that_can_fault_adds_one_download),
        cmocka_unit_test(test_a_training_step),
        cmocka_unit_test(test_a_new_batch_size_compiles_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
