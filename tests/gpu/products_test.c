/* Products and convolutions in whole graphs on the doubles: what they launch, and that they give
 * the CPU's results. */
#include <string.h>

#include "base/text.h"
#include "tests/gpu/scene.h"

/* Weights that are constants, and differ with `seed`. */
#define WEIGHTS                                                                             \
    "def w(shape, seed) {\n"                                                                \
    "  return reshape(sin(cast(range(reduce_prod(shape)), f32) * 1.7 + seed), shape) / 2\n" \
    "}\n"

static uint64_t planned_launches(const char *source, int64_t rows) {
    scene s;
    rn_report *report;
    scene_open(&s, source, "sim_gpus=1", rows);
    assert_runs_as_on_cpu(&s, source, rows);
    assert_ok(
        rn_session_explain(s.session, s.feeds, s.feed_count, s.fetches, s.fetch_count, &report));
    uint64_t launches = rn_report_timing(report)->launches;
    rn_report_free(report);
    scene_close(&s);
    return launches;
}

/* Returns the launches of a steady run, which a simulated GPU must foretell. */
static int64_t launches_of(const char *source, int64_t rows) {
    scene s;
    use_doubles("13");
    scene_open(&s, source, "gpu_replay=false", rows);
    assert_runs_as_on_cpu(&s, source, rows);
    doubles_reset_counts();
    assert_ok(scene_run(&s));
    int64_t launches = doubles_count().launches + doubles_count().library_work;
    assert_string_equal(s.warnings, "");
    scene_close(&s);
    assert_all_returned();
    assert_int_equal(planned_launches(source, rows), launches);
    return launches;
}

static void test_a_dense_layer_is_one_launch_at_any_batch(void **state) {
    const char *source = WEIGHTS "input x: f32[n, 12]\n"
                                 "h = relu(x @ w([12, 12], 1) + w([12], 2))\n"
                                 "y = relu(h @ w([12, 12], 3) + w([12], 4) + x)\n";
    for (int64_t rows = 1; rows <= 10; rows += 3)
        assert_int_equal(launches_of(source, rows), 2);
}

#define THREE_PRODUCTS                                                 \
    WEIGHTS "input x: f32[n, 3, 8]\n"                                  \
            "q = x @ w([8, 8], 1) + w([8], 2)\nk = x @ w([8, 8], 3)\n" \
            "v = x @ transpose(w([8, 8], 4)) + w([8], 5)\n"

static void test_products_of_one_input_are_merged(void **state) {
    static const struct {
        const char *source;
        int launches;
    } rows[] = {
        {THREE_PRODUCTS
         "def heads(t) { return transpose(reshape(t, [-1, 3, 2, 4]), [0, 2, 1, 3]) }\n"
         "y = attention(heads(q), heads(k), heads(v))",
         2},
        {THREE_PRODUCTS "y = q * q * k * k * v * v + q + k + v", 2},
        /* A result of the run must be dense, so that product stays apart. */
        {THREE_PRODUCTS "y = q * q * k * k + q + k\noutput y, v", 3},
        /* The rows that this reader sees would run from one product's columns into another's. */
        {THREE_PRODUCTS
         "y = q * q * k * k + q + k\nz = reshape(v, [-1, 24]) @ w([24, 2], 6)\noutput y, z",
         4},
        /* These two heads have the same relu, and their readers are products. */
        {WEIGHTS "input x: f32[n, 8]\n"
                 "a = relu(x @ w([8, 4], 1) + w([4], 2)) @ w([4, 4], 5)\n"
                 "b = relu(x @ w([8, 8], 3) + w([8], 4)) @ w([8, 4], 6)\noutput a, b",
         3},
        {WEIGHTS "input x: f32[n, 8]\n"
                 "a = relu(x @ w([8, 4], 1) + w([4], 2)) @ w([4, 4], 5)\n"
                 "b = (x @ w([8, 8], 3) + w([8], 4)) @ w([8, 4], 6)\noutput a, b",
         4},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_int_equal(launches_of(rows[i].source, 5), rows[i].launches);
        assert_int_equal(planned_launches(rows[i].source, 1), rows[i].launches);
    }
}

#define POOLED(epilogue)                                                     \
    WEIGHTS "input x: f32[n, 7, 9, 1]\n"                                     \
            "c = conv2d(x, w([3, 3, 1, 8], 1), strides=1, padding='SAME')\n" \
            "y = max_pool(" epilogue ", ksize=2, strides=2, padding='VALID')\n"

static void test_a_direct_convolution_takes_its_pool(void **state) {
    assert_int_equal(launches_of(POOLED("relu(c + w([8], 2))"), 2), 1);
    /* A square is not monotonic, so it must come before the maximum. */
    require(launches_of(POOLED("c * c"), 2) > 1);
}

/* ---- Seeded networks ---- */

/* Appends one of several endings to a layer whose result has that many channels. */
static void print_ending(rn_text *text, uint64_t *seed, int layer, int channels,
                         bool has_residual) {
    if (random_between(seed, 0, 3))
        rn_text_printf(text, " + w([%d], %d)", channels, layer);
    if (has_residual && random_between(seed, 0, 1))
        rn_text_printf(text, " + h%d", layer);
    static const char *const activations[] = {"", "relu", "relu", "relu6", "tanh"};
    rn_text_printf(text, "\nh%d = %s(z%d)\n", layer + 1, activations[random_between(seed, 0, 4)],
                   layer);
}

static void print_network(rn_text *text, uint64_t seed) {
    int channels = (int)random_between(&seed, 1, 9);
    rn_text_printf(text, WEIGHTS "input x: f32[n, %d, %d, %d]\nh0 = x[1:]\n",
                   (int)random_between(&seed, 3, 7), (int)random_between(&seed, 3, 7), channels);
    for (int layer = 0; layer < 3; layer++) {
        int outputs = random_between(&seed, 0, 1) ? channels : (int)random_between(&seed, 1, 12);
        int size = (int)random_between(&seed, 0, 3);
        int stride = size && !random_between(&seed, 0, 2) ? 2 : 1;
        if (size)
            rn_text_printf(text,
                           "z%d = conv2d(h%d, w([%d, %d, %d, %d], %d), strides=%d, padding='SAME')",
                           layer, layer, size, size, channels, outputs, layer, stride);
        else
            rn_text_printf(text, "z%d = h%d @ w([%d, %d], %d)", layer, layer, channels, outputs,
                           layer);
        print_ending(text, &seed, layer, outputs, stride == 1 && outputs == channels);
        channels = outputs;
    }
    rn_text_printf(text, "y = h3 + 1\noutput y\n");
}

static void test_seeded_networks_at_odd_sizes(void **state) {
    for (uint64_t seed = 1; seed <= (full_run() ? 25U : 3U); seed++) {
        rn_text source = {0};
        print_network(&source, seed);
        launches_of(rn_text_chars(&source), 2 + (int64_t)seed % 2);
        rn_text_release(&source);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_dense_layer_is_one_launch_at_any_batch),
        cmocka_unit_test(test_products_of_one_input_are_merged),
        cmocka_unit_test(test_a_direct_convolution_takes_its_pool),
        cmocka_unit_test(test_seeded_networks_at_odd_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
