/* A convolutional network's gradients and loss curves against TensorFlow's; see fashion/. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/support/check.h"

#define FOLDER RUNNEL_SOURCE_DIR "/tests/ops/fashion/"

static const double tolerance = 1e-3;

typedef struct scene {
    rn_session *session;
    rn_tensor *images, *labels;
} scene;

static int open_scene(void **state) {
    static scene s;
    rn_graph *graph;
    rn_options *options;
    assert_ok(rn_graph_load(FOLDER "model.rnl", &graph));
    assert_ok(rn_options_create(&options));
    assert_ok(rn_options_set(options, "disable", "cuda"));
    assert_ok(rn_options_set(options, "log", "error"));
    assert_ok(rn_session_create(graph, options, &s.session));
    assert_ok(rn_tensor_load(FOLDER "images.npy", NULL, &s.images));
    assert_ok(rn_tensor_load(FOLDER "labels.npy", NULL, &s.labels));
    rn_options_free(options);
    rn_graph_free(graph);
    *state = &s;
    return 0;
}

static int close_scene(void **state) {
    scene *s = *state;
    rn_session_free(s->session);
    rn_tensor_free(s->images);
    rn_tensor_free(s->labels);
    return 0;
}

static void run(const scene *s, rn_fetch *fetches, size_t count) {
    const rn_feed feeds[] = {{"images", s->images}, {"labels", s->labels}};
    assert_ok(rn_session_run(s->session, feeds, RN_COUNT(feeds), fetches, count));
}

/* The largest difference, as a share of the largest element. */
static double distance(rn_tensor *got, rn_tensor *wanted) {
    const float *ours = rn_tensor_data(got), *theirs = rn_tensor_data(wanted);
    double largest = 0, furthest = 0;
    assert_int_equal(rn_tensor_count(got), rn_tensor_count(wanted));
    for (size_t i = 0; i < rn_tensor_count(got); i++) {
        require(isfinite(ours[i]));
        largest = fmax(largest, fabsf(theirs[i]));
        furthest = fmax(furthest, fabsf(ours[i] - theirs[i]));
    }
    return furthest / largest;
}

static void gradients_are_tensorflows(void **state) {
    static const char *const names[] = {"conv1/kernel",  "conv1/bias",    "conv2/kernel",
                                        "conv2/bias",    "dense1/kernel", "dense1/bias",
                                        "dense2/kernel", "dense2/bias"};
    double worst = 0;
    for (size_t i = 0; i < RN_COUNT(names); i++) {
        rn_label name = rn_label_printf("slopes:%zu", i);
        rn_fetch slope = {name.text, NULL};
        rn_tensor *wanted;
        run(*state, &slope, 1);
        assert_ok(rn_tensor_load(FOLDER "gradients.safetensors", names[i], &wanted));
        worst = fmax(worst, distance(slope.tensor, wanted));
        if (worst > tolerance)
            fail_test("the gradient of %s is off by %g", names[i], worst);
        rn_tensor_free(wanted);
        rn_tensor_free(slope.tensor);
    }
    printf("the gradients are within %.2g\n", worst);
}

/* A loss that is fetched with a step is the one before it. */
static void check_curve(const scene *s, const char *optimizer) {
    enum { STEP_COUNT = 20 };
    char text[2048] = "";
    FILE *file = fopen(FOLDER "losses.json", "r");
    require(file && fread(text, 1, sizeof text - 1, file));
    fclose(file);
    char *at = strchr(strstr(text, optimizer), '[');
    rn_label step = rn_label_printf("%s_step", optimizer);
    rn_fetch fetches[] = {{"loss", NULL}, {step.text, NULL}};
    double worst = 0;
    for (int taken = 0; taken <= STEP_COUNT; taken++) {
        run(s, fetches, RN_COUNT(fetches));
        double got = *(float *)rn_tensor_data(fetches[0].tensor), wanted = strtod(at + 1, &at);
        if (!(fabs(got - wanted) <= tolerance * fmin(wanted, 1)))
            fail_test("after %d steps the loss is %.7g, and not %.7g", taken, got, wanted);
        assert_int_equal(*(int64_t *)rn_tensor_data(fetches[1].tensor), taken + 1);
        worst = fmax(worst, fabs(got - wanted) / wanted);
    }
    require(*at == ']');
    printf("the losses are within %.2g\n", worst);
    for (size_t i = 0; i < RN_COUNT(fetches); i++)
        rn_tensor_free(fetches[i].tensor);
}

static void sgd_follows_tensorflows_curve(void **state) {
    check_curve(*state, "sgd");
}
static void adam_follows_tensorflows_curve(void **state) {
    check_curve(*state, "adam");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(gradients_are_tensorflows, open_scene, close_scene),
        cmocka_unit_test_setup_teardown(sgd_follows_tensorflows_curve, open_scene, close_scene),
        cmocka_unit_test_setup_teardown(adam_follows_tensorflows_curve, open_scene, close_scene)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
