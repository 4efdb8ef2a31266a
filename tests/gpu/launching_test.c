/* Launches that overlap, many maps in one launch, and large copies in pieces, on the doubles. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "tests/gpu/scene.h"

enum { WARM_RUNS = 3 };

/* Runs until it is steady, each time as the CPU does. Gives the counts of all the runs. */
static doubles_counts run_as_on_cpu(scene *s, const char *source, int64_t rows) {
    scene cpu;
    scene_open(&cpu, source, "disable=cuda", rows);
    doubles_reset_counts();
    for (int run = 0; run < WARM_RUNS; run++) {
        assert_ok(scene_run(&cpu));
        assert_ok(scene_run(s));
        require(scenes_agree(s, &cpu));
    }
    scene_close(&cpu);
    return doubles_count();
}

/* ---- Overlap ---- */

static const char chain[] = "input x: f32[n, 6]\n"
                            "y = cumsum(sin(cumsum(x * 2, 1)), 1); output y";

static int64_t overlaps_on(const char *release, const char *capability, const char *failing,
                           const char *warning) {
    scene s;
    use_doubles(release);
    doubles_set("CAPABILITY", capability);
    doubles_set("FAIL", failing);
    scene_open(&s, chain, "", 3);
    int64_t overlaps = run_as_on_cpu(&s, chain, 3).overlaps;
    assert_contains(s.warnings, warning);
    require(*warning || !*s.warnings);
    doubles_reset_counts();
    assert_ok(scene_run(&s));
    assert_int_equal(doubles_count().graph_launches, 1);
    scene_close(&s);
    assert_all_returned();
    return overlaps;
}

static void launches_overlap_from_capability_9(void **state) {
    require(overlaps_on("13", "90", NULL, "") >= 2);
    assert_int_equal(overlaps_on("13", "86", NULL, ""), 0);
}

/* That NVRTC can compile only for an older card, whose code does not wait. */
static void they_do_not_on_a_card_that_is_newer_than_cuda(void **state) {
    assert_int_equal(overlaps_on("11.2", "90", NULL, ""), 0);
}

static void overlap_that_fails_its_check_is_turned_off(void **state) {
    assert_int_equal(
        overlaps_on("13", "90", "cuLaunchKernelEx", "Overlapping of launches is turned off"), 0);
}

/* ---- Many maps in one launch ---- */

/* The sizes give whole vectors, remainders and several blocks, and more sets than one launch has.
 */
static void write_updates(rn_text *source, int count) {
    static const int sizes[] = {4, 7, 1027, 2, 64};
    rn_text_printf(source, "input x: f32[n]; loss0 = 0.0\n");
    for (int i = 1; i <= count; i++)
        rn_text_printf(source,
                       "var w%d = ones([%d]) * %d; loss%d = loss%d + reduce_sum(w%d * w%d)\n", i,
                       sizes[i % COUNT(sizes)], i, i, i - 1, i, i);
    rn_text_printf(source, "step = adam(loss%d * x[0], 0.1)\n", count);
    rn_text_printf(source, "y = with_dependencies(concat([w1, w2, w%d]), step); output y", count);
}

static const char *kernel_of(scene *s, const char *op) {
    static char kernel[256];
    rn_report *report;
    assert_ok(rn_session_explain(s->session, s->feeds, s->feed_count, s->fetches, s->fetch_count,
                                 &report));
    const rn_placement_info *node;
    for (size_t i = 0; (node = rn_report_placement(report, i)); i++)
        if (!strcmp(node->op, op))
            snprintf(kernel, sizeof kernel, "%s", node->kernel);
    rn_report_free(report);
    return kernel;
}

static void updates_share_launches(void **state) {
    rn_text source = {0};
    scene s;
    write_updates(&source, 40);
    use_doubles("13");
    scene_open(&s, source.chars, "", 1);
    run_as_on_cpu(&s, source.chars, 1);
    assert_string_equal(kernel_of(&s, "adam_update"), "NVRTC foreach");
    scene_close(&s);
    assert_all_returned();
    rn_text_release(&source);
}

static void the_classifiers_training_step_has_few_launches(void **state) {
    static const int64_t batches[] = {1, 100, 2048};
    for (size_t i = 0; i < COUNT(batches); i++) {
        scene s;
        rn_report *report;
        scene_load(&s, RUNNEL_SOURCE_DIR "/bench/gpu/train.rnl", "sim_gpus=h100", batches[i]);
        assert_ok(rn_session_explain(s.session, s.feeds, s.feed_count, s.fetches, s.fetch_count,
                                     &report));
        assert_in_range(rn_report_timing(report)->launches, 1, 45);
        assert_int_equal(rn_report_timing(report)->waits, 1);
        rn_report_free(report);
        scene_close(&s);
    }
}

/* Pieces of 3 numbers are misaligned, and pieces of 4 are not. */
static void write_stack(rn_text *source, int size) {
    rn_text_printf(source, "input x: f32[n, %d]\ny = stack([x[0] * 1", size);
    for (int i = 1; i < 130; i++)
        rn_text_printf(source, i % 2 ? ", x[0]" : ", x[0] * %d", i % 5);
    rn_text_printf(source, "]); output y");
}

static void a_stack_is_few_launches(void **state) {
    use_doubles("13");
    for (int size = 3; size <= 4; size++) {
        rn_text source = {0};
        scene s;
        write_stack(&source, size);
        scene_open(&s, source.chars, "gpu_replay=false", 1);
        run_as_on_cpu(&s, source.chars, 1);
        doubles_reset_counts();
        assert_ok(scene_run(&s));
        assert_in_range(doubles_count().launches, 2, 8);
        scene_close(&s);
        rn_text_release(&source);
    }
}

static void a_foreach_kernel_that_fails_its_check_is_turned_off(void **state) {
    rn_text source = {0};
    scene s;
    write_stack(&source, 4);
    use_doubles("13");
    scene_open(&s, source.chars, "", 1);
    for (size_t i = 0; rn_session_library(s.session, i); i++)
        continue;
    doubles_set("WRONG", "nvrtc");
    assert_contains(kernel_of(&s, "stack"), "assemble");
    doubles_set("WRONG", NULL);
    assert_contains(s.warnings, "Launching many small kernels as one is turned off");
    run_as_on_cpu(&s, source.chars, 1);
    scene_close(&s);
    rn_text_release(&source);
}

/* ---- Large copies ---- */

/* The GPU only copies, so every byte of the feed must come back. */
static doubles_counts round_trip(int64_t count, const char *options) {
    scene s;
    use_doubles("13");
    scene_open(&s, "input x: f32[n]\nwith device('/GPU:0') { y = x[1:] }", options, 1);
    rn_tensor_free((rn_tensor *)s.feeds[0].tensor);
    rn_tensor *x;
    assert_ok(rn_tensor_create(RN_F32, 1, &count, &x));
    s.feeds[0].tensor = x;
    uint32_t *words = rn_tensor_data(x);
    for (uint32_t run = 0; run < WARM_RUNS; run++) {
        for (int64_t i = 0; i < count; i++)
            words[i] = (uint32_t)i + run;
        doubles_reset_counts();
        assert_ok(scene_run(&s));
        require(!memcmp(rn_tensor_data(s.fetches[0].tensor), words + 1, 4 * (size_t)(count - 1)));
    }
    doubles_counts counts = doubles_count();
    scene_close(&s);
    assert_all_returned();
    return counts;
}

enum { MIB = 1 << 18 }; /* in floats */

static void large_copies_go_in_pieces(void **state) {
    doubles_counts counts = round_trip(17 * MIB + 5, "threads=4");
    assert_int_equal(counts.uploads, 35);
    assert_int_equal(counts.waits, 1);
    require(round_trip(9 * MIB + 5, "threads=2").graph_launches > 0);
}

static void an_upload_larger_than_the_pinned_memory_reuses_it(void **state) {
    if (!full_run())
        skip_because("it takes some seconds; set RUNNEL_TEST_FULL=1");
    doubles_counts counts = round_trip(65 * MIB + 5, "threads=3");
    require(counts.uploads == 131 && counts.waits == 3 && counts.allocations == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_overlap_from_capability_9),
        cmocka_unit_test(they_do_not_on_a_card_that_is_newer_than_cuda),
        cmocka_unit_test(overlap_that_fails_its_check_is_turned_off),
        cmocka_unit_test(updates_share_launches),
        cmocka_unit_test(the_classifiers_training_step_has_few_launches),
        cmocka_unit_test(a_stack_is_few_launches),
        cmocka_unit_test(a_foreach_kernel_that_fails_its_check_is_turned_off),
        cmocka_unit_test(large_copies_go_in_pieces),
        cmocka_unit_test(an_upload_larger_than_the_pinned_memory_reuses_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
