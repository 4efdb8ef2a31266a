/* How gradients, optimisers, dropout and batch norm behave in a graph: names, places and errors. */
#include "base/text.h"
#include "tests/ops/expression.h"

#define QUIET "disable=cuda log=error"
#define BOWL "var w = [1.0, 2]\nvar b = 4.0\nvar idle = 8.0\nloss = reduce_sum(w * w) + b * b\n"

static void gradients_at_the_edges(void **state) {
    static const expression_case cases[] = {
        {"gradients(x * x, y)", "f32[2] 0 0", {"x: f32[] 3", "y: f32[2] 1 2"}},
        {"gradients(x, x)", "f32[2] 1 1", {"x: f32[2] 5 6"}},
        {"gradients(x * x, x, [1, 10])", "f32[2] 10 120", {"x: f32[2] 5 6"}},
        {"gradients([x, x * x], [x], [2, 3])[0]", "f32[] 32", {"x: f32[] 5"}},
        {"gradients(cast(x, f32) * y, [x, y])[0]", "f16[] 7", {"x: f16[] 5", "y: f32[] 7"}},
        {"gradients(cast(x > 0, f32) + cast(argmax(x), f32), x)", "f32[2] 0 0", {"x: f32[2] 5 6"}},
        {"gradients(gradients(gradients(x ** 4, x), x), x)", "f32[] 48", {"x: f32[] 2"}},
        {"gradients(reduce_prod(x, 1), x)", "f32[2, 3] 0 6 0 0 0 0", {"x: f32[2, 3] 2 0 3 0 0 5"}},
        {"gradients(cumprod(x), x)", "f32[5] 1 8 0 0 0", {"x: f32[5] 2 0 3 0 5"}},
        {"gradients(cumprod(x, 0, true, true), x)", "f32[4] 0 0 20 1", {"x: f32[4] 2 3 0 5"}},
        {"gradients(gradients(cumprod(x), x), x)", "f32[3] 4 4 0", {"x: f32[3] 0 0 3"}},
        {"gradients(gradients(reduce_prod(x), x), x)", "f32[3] 3 3 0", {"x: f32[3] 0 0 3"}},
        {"gradients(gradients(gradients(cumprod(x), x), x), x)",
         "f32[3] 2 2 2",
         {"x: f32[3] 0 0 0"}},
        /* The second product underflows, and its gradient does not. */
        {"gradients(cumprod(x)[1], x) * 1e30", "f32[2] 1 1", {"x: f32[2] 1e-30 1e-30"}},
        {"gradients(reduce_std(x), x)", "f32[2] 0 0", {"x: f32[2] 3 3"}},
        {"gradients(gather(x, zeros([3000], i32)), x)", "f16[2] 3000 0", {"x: f16[2] 1 1"}},
        {"gradients(softplus(x) + gelu(x), x)", "f32[2] 0 2", {"x: f32[2] -1000 1000"}},
        {"gradients(x, x, [1, 2, 3])", "error: does not broadcast", {"x: f32[2] 5 6"}},
        {"gradients([x, x], x, [x])", "error: 'ys' has 2 tensors", {"x: f32[] 5"}},
        {"gradients(cast(i, f32), i)", "error: 'xs': expected floats, not i32", {"i: i32[] 5"}},
        {"gradients(leaky_relu(x, a), a)",
         "error: the op leaky_relu has no gradient for its argument 'alpha'",
         {"x: f32[] -1", "a: f32[] 0.5"}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void training_ops_at_the_edges(void **state) {
    static const expression_case cases[] = {
        {"softmax_cross_entropy_with_logits([0, 1], x)", "f32[] 0", {"x: f32[2] -inf 3"}},
        {"softmax_cross_entropy_with_logits([[0], [1]], x)",
         "error: must be the same",
         {"x: f32[2, 2] 1 2 3 4"}},
        {"sparse_softmax_cross_entropy_with_logits(i, x)", "f32[0]", {"i: u8[0]", "x: f32[0, 3]"}},
        {"sparse_softmax_cross_entropy_with_logits(2, x)",
         "error: index 2 is out of range",
         {"x: f32[2] 1 2"}},
        {"gradients(sparse_softmax_cross_entropy_with_logits(-1, x), x)",
         "error: index -1 is out of range",
         {"x: f32[2] 1 2"}},
        {"sparse_softmax_cross_entropy_with_logits([[0, 1]], x)",
         "error: without its last axis",
         {"x: f32[1, 2] 1 2"}},
        {"scatter_nd([[3]], x, [3])", "error: index 3 is out of range", {"x: f32[1] 1"}},
        {"scatter_nd([[0]], x, [3])", "error: turn [3] into [1], not [2]", {"x: f32[2] 1 2"}},
        {"scatter_nd(i, x, [2])", "f32[2] 0 0", {"i: i32[0, 1]", "x: f32[0]"}},
        {"unsorted_segment_sum(x, [0, 2], 2)", "error: index 2 is out of range", {"x: f32[2] 1 2"}},
        {"unsorted_segment_sum(x, [0], 2)", "error: must be the start", {"x: f32[2] 1 2"}},
        {"conv2d_transpose(x, ones([1, 1, 1, 1]), [1, 3, 3, 1], 2)",
         "error: into [1, 2, 2, 1], not",
         {"x: f32[1, 1, 1, 1] 1"}},
        {"clip_by_global_norm([x], 1)[0][0]", "f32[2] 0 0", {"x: f32[2] 0 0"}},
        {"clip_by_global_norm([x], 1)[0][0]", "f32[2] nan nan", {"x: f32[2] 1 inf"}},
        {"clip_by_global_norm([x], 0)", "error: must be above 0", {"x: f32[] 1"}},
        {"global_norm([x])", "f32[] 50000", {"x: f16[2] 30000 40000"}},
        {"dropout(x, 1)", "error: below 1", {"x: f32[] 1"}},
        {"dropout(x, r)", "f32[2] 1 nan", {"x: f32[2] 1 nan", "r: f32[] 0"}},
        {"dropout(x, r)", "error: below 1", {"x: f32[2] 1 2", "r: f32[] 1"}},
        {"dropout(x, r)", "error: below 1", {"x: f32[2] 1 2", "r: f32[] -0.5"}},
        {"dropout(x, r)", "error: below 1", {"x: f32[2] 1 2", "r: f32[] nan"}},
        {"dropout(x, 0.99, training=c)", "f32[2] 1 2", {"x: f32[2] 1 2", "c: bool[] 0"}},
        {"dropout(x, 0.5, [3, 2])", "error: does not broadcast", {"x: f32[2] 1 2"}},
        {"moving_batch_norm(x, [0], [1])",
         "error: can only change a variable",
         {"x: f32[2, 1] 1 2"}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void check_refused(const char *statement, rn_status status, const char *part) {
    rn_text source = {0};
    rn_graph *graph;
    rn_text_printf(&source, BOWL "%s", statement);
    assert_fails(rn_graph_parse(rn_text_chars(&source), &graph), status, part);
    rn_text_release(&source);
}

static void mistakes_are_named(void **state) {
    static const char *const cases[][2] = {
        {"s = sgd(constant(1.0))", "gradient for no variable"},
        {"s = sgd(loss, variables=[idle])", "gradient for no variable"},
        {"s = sgd(loss, variables=[w, loss])", "'loss' is not a variable"},
        {"s = sgd(loss, variables=[w, b, w])", "'w' is listed twice"},
        {"s = sgd()", "give either 'loss', or"},
        {"s = sgd(gradients=[w, b], variables=[w])", "'gradients' has 2 tensors"},
        {"s = sgd(gradients=[b], variables=[w])", "must be the same"},
        {"s = sgd(loss, -0.1)", "'learning_rate' must be at least 0"},
        {"s = sgd(loss, w)", "'learning_rate' must be one number"},
        {"s = adam(loss, beta2=1)", "'beta2' must be at least 0, and below 1"},
        {"s = adam(loss, global_step=constant(0))", "can only change a variable"},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        check_refused(cases[i][0], RN_INVALID_ARGUMENT, cases[i][1]);
    check_refused("y = assign(idle, b)\ng = gradients(y, b)", RN_UNSUPPORTED,
                  "at 'y': the op assign has no gradient");
    check_refused("s = sgd(assign_add(idle, b))", RN_UNSUPPORTED, "assign_add has no gradient");
    check_refused("s = sgd(assign_sub(b, 1))", RN_UNSUPPORTED, "assign_sub has no gradient");
}

static void a_step_changes_only_its_variables(void **state) {
    rn_session *session = session_for(
        BOWL
        "input rate: f32[]\nall = sgd(loss, rate)\nsome = sgd(loss, 0.25, variables=[b, idle])",
        QUIET);
    assert_gives(session, "rate=0.25", "loss all", "21");
    assert_gives(session, "", "some", "1");
    assert_gives(session, "rate=0.0", "all", "2");
    assert_gives(session, "", "w", "[0.5, 1]");
    assert_gives(session, "", "b", "1");
    assert_gives(session, "", "idle", "8");
    rn_session_free(session);
}

static void given_gradients_are_applied(void **state) {
    rn_session *session =
        session_for("var w = [3.0, 0]\nvar b = 4.0\n"
                    "clipped, norm = clip_by_global_norm(gradients([w * w, b * b], [w, b]), 5)\n"
                    "step = sgd(learning_rate=0.5, gradients=clipped, variables=[w, b])",
                    QUIET);
    assert_gives(session, "", "clipped:1", "4");
    assert_gives(session, "", "norm step", "10");
    assert_gives(session, "", "w", "[1.5, 0]");
    rn_session_free(session);
}

/* In f16, the square of this gradient and the epsilon would both be 0. */
static void half_variables_have_f32_slots(void **state) {
    rn_session *session =
        session_for("var w = constant([1, 1], f16)\nvar d = constant(1, f64)\n"
                    "step = adam(cast(w * [0.0001, 0], f64) + d, 0.25, epsilon=1e-20)",
                    QUIET);
    assert_gives(session, "", "step", "1");
    assert_gives(session, "", "w", "[0.75, 1]");
    rn_tensor *d = fetched(session, "", "d"), *m = fetched(session, "", "step/w/m");
    check_result("d", d, "f64[] 0.75");
    assert_int_equal(rn_tensor_dtype(m), RN_F32);
    rn_tensor_free(d);
    rn_tensor_free(m);
    rn_session_free(session);
}

static void slots_have_stable_names(void **state) {
    static const char *const names[] = {
        "w",       "b",       "idle",      "one/count",      "one/w/m",    "one/w/v",
        "one/b/m", "one/b/v", "two/count", "two/w/velocity", "three/count"};
    rn_graph *graph;
    assert_ok(rn_graph_parse(BOWL "one = adam(loss)\ntwo = sgd(w, momentum=0.9)\nthree = sgd(loss)",
                             &graph));
    for (size_t i = 0; i < RN_COUNT(names); i++)
        assert_string_equal(rn_value_name(rn_graph_at(graph, RN_VARIABLES, i)), names[i]);
    assert_null(rn_graph_at(graph, RN_VARIABLES, RN_COUNT(names)));
    rn_graph_free(graph);
}

static void gradients_follow_their_ops_and_slots_their_variables(void **state) {
    static const char *const places[][2] = {{"step/y_grad/matmul_grad_b", "/device:GPU:1"},
                                            {"step/z_grad/sum_like", "/device:CPU:0"},
                                            {"step/w/m", "/device:GPU:0"},
                                            {"step/w/adam_update", "/device:GPU:0"},
                                            {"step/b/v", "/device:CPU:0"},
                                            {"step/count", "/device:GPU:0"}};
    rn_session *session = session_for("input x: f32[n, 2]\n"
                                      "with device('GPU:0') { var w = ones([2, 2]) }\n"
                                      "with device('GPU:1') { y = x @ w }\n"
                                      "with device('CPU:0') { var b = ones([2]); z = y * b }\n"
                                      "with device('GPU:1') { step = adam(z) }",
                                      "sim_gpus=2 log=error");
    rn_report *report = explained(session, "x=[[1.0, 2], [3, 4]]", "step");
    for (size_t i = 0; i < RN_COUNT(places); i++)
        assert_string_equal(placement_of(report, places[i][0])->device, places[i][1]);
    rn_report_free(report);
    rn_session_free(session);
}

static void only_what_is_wanted_is_built(void **state) {
    rn_graph *graph;
    const rn_value *value;
    assert_ok(rn_graph_parse("input x, w: f32[n, n]\ny = exp(x) @ w + floor(sin(w))\n"
                             "product = x @ w\ng = gradients([y, product], w)",
                             &graph));
    assert_ok(rn_graph_find(graph, "g/product_grad/matmul_grad_b", &value));
    assert_int_equal(rn_graph_find(graph, "g/product_grad/matmul_grad_a", &value), RN_NOT_FOUND);
    assert_int_equal(rn_graph_find(graph, "g/y/sin_grad/cos", &value), RN_NOT_FOUND);
    assert_int_equal(rn_graph_find(graph, "g/y/add_grad/sum_like", &value), RN_NOT_FOUND);
    assert_ok(rn_graph_find(graph, "g", &value));
    assert_string_equal(value_type(value).text, "f32[n, n]");
    rn_graph_free(graph);
}

/* Each link is read twice, so a walk along every path would never end. */
static void a_long_chain_is_no_trouble(void **state) {
    rn_text source = {0};
    rn_text_printf(&source, "input x0: f32[]\n");
    for (int i = 0; i < 3000; i++)
        rn_text_printf(&source, "x%d = (x%d + x%d) / 2\n", i + 1, i, i);
    rn_text_printf(&source, "g = gradients(x3000, x0)");
    rn_session *session = session_for(rn_text_chars(&source), QUIET);
    assert_gives(session, "x0=3.0", "g", "1");
    rn_session_free(session);
    rn_text_release(&source);
}

static void training_works_through_c_calls(void **state) {
    rn_graph *graph;
    rn_session *session;
    const rn_value *values[3];
    assert_ok(rn_graph_parse(BOWL, &graph));
    assert_ok(rn_graph_find(graph, "loss", &values[0]));
    assert_ok(rn_graph_find(graph, "w", &values[1]));
    assert_ok(rn_graph_find(graph, "b", &values[2]));
    rn_graph_op(graph, "slopes", "gradients", values, 3, NULL);
    rn_graph_op(graph, "step", "sgd", values, 1, "0.25, momentum=0.5, variables=[b]");
    assert_ok(rn_graph_status(graph));
    assert_ok(rn_session_create(graph, NULL, &session));
    assert_gives(session, "", "slopes", "[2, 4]");
    assert_gives(session, "", "slopes:1 step", "8");
    assert_gives(session, "", "step/b/velocity", "-2");
    rn_session_free(session);
    rn_graph_free(graph);
}

static void dropout_and_its_gradient_share_a_mask(void **state) {
    rn_session *session =
        session_for("input one: f32[]\nx = fill([100, 200], one)\ny = dropout(x, 0.75)\n"
                    "same = reduce_all(gradients(y, x) == y) & reduce_all((y == 0) | (y == 4))\n"
                    "fair = abs(reduce_mean(y) - 1) < 0.05\n"
                    "rows = dropout(x, 0.5, noise_shape=[100, 1])\n"
                    "shared = reduce_all(rows == rows[:, :1]) & (reduce_std(rows) > 0.9)",
                    QUIET " seed=1");
    for (int run = 0; run < 2; run++)
        assert_gives(session, "one=1.0", "same", "true");
    assert_gives(session, "one=1.0", "fair", "true");
    assert_gives(session, "one=1.0", "shared", "true");
    rn_session_free(session);
}

static void running_statistics_move_only_in_training(void **state) {
    rn_session *session = session_for("input x: f32[n, 1]\ninput training: bool[]\n"
                                      "var mean = [0.0]\nvar variance = [4.0]\nvar offset = [0.0]\n"
                                      "y = moving_batch_norm(x, mean, variance, offset, epsilon=0, "
                                      "training=training, momentum=0.5)\n"
                                      "step = sgd(y, 0.5)",
                                      QUIET);
    assert_gives(session, "x=[[2.0], [10]]; training=false", "y", "[[1], [5]]");
    assert_gives(session, "x=[[2.0], [10]]; training=true", "y", "[[-1], [1]]");
    assert_gives(session, "", "mean", "[3]");
    assert_gives(session, "x=[[2.0], [10]]; training=true", "step", "1");
    assert_gives(session, "", "mean", "[4.5]");
    assert_gives(session, "", "variance", "[13]");
    assert_gives(session, "", "offset", "[-1]");
    rn_session_free(session);
}

/* The deviations are Keras's, and a normal cut at 2 has 0.7152 of its numbers within 1. */
static void starting_weights_have_their_spread(void **state) {
    static const struct {
        const char *call;
        double deviation, bound, share_within_half;
    } cases[] = {
        {"truncated_normal([60000], 0, 3)", 3 * 0.87963, 6, 0.7152},
        {"truncated_normal([60000], dtype=f64)", 0.87963, 2, 0.7152},
        {"glorot_uniform([200, 300])", 0.063246, 0.109545, 0.5},
        {"glorot_normal([5, 5, 30, 80])", 0.026968, 0.061318, 0.7152},
        {"he_uniform([5, 5, 30, 80])", 0.051640, 0.089443, 0.5},
        {"he_normal([60000])", 0.0057735, 0.0131272, 0.7152},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_text source = {0};
        rn_text_printf(
            &source,
            "w = cast(%s, f64)\nreach = reduce_max(abs(w)) / %g\n"
            "fits = [abs(reduce_mean(w)) < 0.02 * %g, abs(reduce_std(w) / %g - 1) < 0.01,\n"
            "        reach > 0.999, reach < 1.00001,\n"
            "        abs(reduce_mean(cast(abs(w) < %g / 2, f64)) - %g) < 0.01]\n"
            "checks = stack(fits)",
            cases[i].call, cases[i].bound, cases[i].deviation, cases[i].deviation, cases[i].bound,
            cases[i].share_within_half);
        rn_session *session = session_for(rn_text_chars(&source), QUIET " seed=1");
        assert_gives(session, "", "checks", "[true, true, true, true, true]");
        rn_session_free(session);
        rn_text_release(&source);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_at_the_edges),
        cmocka_unit_test(training_ops_at_the_edges),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_step_changes_only_its_variables),
        cmocka_unit_test(given_gradients_are_applied),
        cmocka_unit_test(half_variables_have_f32_slots),
        cmocka_unit_test(slots_have_stable_names),
        cmocka_unit_test(gradients_follow_their_ops_and_slots_their_variables),
        cmocka_unit_test(only_what_is_wanted_is_built),
        cmocka_unit_test(a_long_chain_is_no_trouble),
        cmocka_unit_test(training_works_through_c_calls),
        cmocka_unit_test(dropout_and_its_gradient_share_a_mask),
        cmocka_unit_test(running_statistics_move_only_in_training),
        cmocka_unit_test(starting_weights_have_their_spread)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
