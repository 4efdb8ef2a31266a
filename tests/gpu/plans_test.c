/* A simulated GPU makes the same plan as CUDA, and its totals are what the doubles count. */
#include <stdio.h>
#include <string.h>

#include "tests/gpu/scene.h"

/* Each has inputs whose first dimension is open. */
static const char *const graphs[] = {
    every_library,
    "input q: f32[n, 40, 2, 8]\nh = transpose(q, [0, 2, 1, 3])\n"
    "z = transpose(softmax(matmul(h, h, transpose_b=true) / 3) @ h, [0, 2, 1, 3])",
    "input x: f32[n, 7]\ninput y: f32[7]\nz = softmax(relu(x * 2 + y))",
    "input x: f32[n, 3]\ninput w: f32[3, 4]\nz = concat([x @ w, x], axis=1)",
    "input x: i32[n, 3]\ninput w: i32[3, 4]\nz = x @ w",
    "input x: f32[n, 5, 5, 2]\ninput w: f32[2, 2, 2, 3]\n"
    "z = avg_pool(conv2d(x, w, strides=1, padding='SAME'), ksize=2, strides=2, padding='VALID')",
    "input x: f32[n, 4, 4, 8]\ninput w: f32[3, 3, 8, 8]\ninput b: f32[8]\n"
    "h = relu(conv2d(x, w, padding='SAME') + b)\n"
    "z = relu(conv2d(h, reshape(range(64.0), [1, 1, 8, 8]), padding='SAME') + b + x)",
};

static const struct card {
    const char *profile, *capability;
} cards[] = {{"h100", "90"}, {"t4", "75"}};

static rn_report *explain(scene *s) {
    rn_report *report;
    assert_ok(rn_session_explain(s->session, s->feeds, s->feed_count, s->fetches, s->fetch_count,
                                 &report));
    return report;
}

static void drop_word(char *text, const char *word) {
    for (char *at; (at = strstr(text, word));)
        memmove(at, at + strlen(word), strlen(at + strlen(word)) + 1);
}

static void assert_same_kernels(const rn_report *simulated, const rn_report *real) {
    const rn_placement_info *op;
    size_t i = 0;
    for (; (op = rn_report_placement(simulated, i)); i++) {
        char kernel[1024];
        snprintf(kernel, sizeof kernel, "%s", op->kernel);
        drop_word(kernel, "simulated ");
        assert_string_equal(kernel, rn_report_placement(real, i)->kernel);
        assert_string_equal(op->device, rn_report_placement(real, i)->device);
    }
    assert_null(rn_report_placement(real, i));
}

static void assert_planned_alike(const char *source, struct card card, const char *options) {
    char settings[256];
    scene real, simulated;
    use_doubles("13");
    doubles_set("CAPABILITY", card.capability);
    snprintf(settings, sizeof settings, "gpu_replay=false %s", options);
    scene_open(&real, source, settings, 5);
    snprintf(settings, sizeof settings, "sim_gpus=%s %s", card.profile, options);
    scene_open(&simulated, source, settings, 5);
    rn_report *model = explain(&simulated);
    rn_report *plan = explain(&real);
    assert_same_kernels(model, plan);
    assert_ok(scene_run(&real));
    doubles_reset_counts();
    assert_ok(scene_run(&real));
    doubles_counts counts = doubles_count();
    assert_int_equal(rn_report_timing(model)->launches, counts.launches + counts.library_work);
    assert_int_equal(rn_report_timing(model)->waits, counts.waits);
    assert_int_equal(rn_report_timing(plan)->launches, rn_report_timing(model)->launches);
    rn_report_free(model);
    rn_report_free(plan);
    scene_close(&real);
    scene_close(&simulated);
}

static void test_with_every_library(void **state) {
    for (size_t i = 0; i < COUNT(graphs); i++)
        for (size_t c = 0; c < (full_run() ? COUNT(cards) : 1); c++)
            assert_planned_alike(graphs[i], cards[c], "");
}

static void test_with_other_options(void **state) {
    static const char *const options[] = {
        "disable=cublas", "disable=cudnn",  "disable=curand",        "disable=nvrtc",
        "tf32=true",      "optimize=false", "gpu_plain_kernels=true"};
    for (size_t i = 0; i < (full_run() ? COUNT(graphs) : 1); i++)
        for (size_t o = 0; o < COUNT(options); o++)
            assert_planned_alike(graphs[i], cards[0], options[o]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_with_every_library),
        cmocka_unit_test(test_with_other_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
