/* What gradients through control flow cost and refuse, and optimisers that skip steps. */
#include <time.h>

#include "tests/control/ways.h"
#include "tests/support/round_trip.h"

#define LOOP(body)                                                        \
    "input n: i32\ninput x: f32[?, 2]\ndef more(i, h) { return i < n }\n" \
    "def step(i, h) { return i + 1, " body " }\n_, y = while_loop(more, step, [0, x[0]])\n"

static void a_loop_of_no_steps_passes_the_gradient_on(void **state) {
    IN_EVERY_WAY("w = [[1.0, 2], [3, 4]]\n" LOOP(
                     "(h[newaxis] @ w)[0] + x[i] * x[i, 0]") "dx, dw = gradients(y, [x, w])",
                 GIVES("n=0; x=[[1.0, 2], [3, 4]]", "dx", "[[1, 1], [0, 0]]");
                 GIVES("n=0; x=[[1.0, 2], [3, 4]]", "dw", "[[0, 0], [0, 0]]");
                 GIVES("n=1; x=[[1.0, 2], [3, 4]]", "dx", "[[7, 8], [0, 0]]");
                 GIVES("n=1; x=[[1.0, 2], [3, 4]]", "dw", "[[1, 1], [2, 2]]"));
}

/* y is x[0] times what was drawn, so y itself tells the gradient. */
static void gradients_see_the_numbers_that_the_loss_drew(void **state) {
    IN_EVERY_WAY(
        LOOP("h * floor(random_uniform([2], 1, 9))") "same = reduce_all(gradients(y, x)[0] == y) & "
                                                     "reduce_all(gradients(2 * y, x)[0] == 2 * y)",
        for (int i = 0; i < 3; i++) {
            assert_ok(run_status(session, "n=2; x=[[1.0, 1]]", "y"));
            GIVES("n=4; x=[[1.0, 1]]", "same", "true");
        });
}

static void a_body_may_differentiate_a_loop(void **state) {
    IN_EVERY_WAY(LOOP("h * h") "def twice(i, s) { return i < 2 }\n"
                               "def add(i, s) {\n  _, z = while_loop(more, step, [0, s])\n"
                               "  return i + 1, gradients(z, s) + gradients(y, x)[0]\n}\n"
                               "_, total = while_loop(twice, add, [0, [1.0, 2]])",
                 GIVES("n=1; x=[[3.0, 4]]", "total", "[22, 32]"));
}

static void branches_may_differ_in_shape(void **state) {
    IN_EVERY_WAY("input x: f32[2, 2]\ninput p: bool[]\n"
                 "def wide() { return concat([x, x * x], 1) }\ndef same() { return x * x }\n"
                 "g = gradients(cond(p, wide, same) @ ones([4, 1]), x)",
                 GIVES("p=true; x=[[1.0, 2], [3, 4]]", "g", "[[3, 5], [7, 9]]"));
}

static void a_list_may_hold_lists(void **state) {
    IN_EVERY_WAY(
        "input x: f32[2]\nall = tensor_list_set_item(tensor_list_from_tensor(x), 1, "
        "tensor_list_from_tensor(x))\n"
        "def item(i) { return tensor_list_get_item(tensor_list_get_item(all, 1, i64), i, f32) }\n"
        "g = gradients(item(0) * item(1) * item(1), x)",
        GIVES("x=[2.0, 3]", "g", "[9, 12]"));
}

static void what_cannot_be_differentiated_is_named(void **state) {
    assert_fails(parse_status(LOOP("leaky_relu(h, h[0])") "g = gradients(y, x)"), RN_UNSUPPORTED,
                 "no gradient for its argument 'alpha'");
    assert_fails(parse_status("input x: f32[2]\ninput p: bool[]\n"
                              "l = where(p, tensor_list_from_tensor(x), tensor_list())\n"
                              "g = gradients(tensor_list_stack(l, f32), x)"),
                 RN_UNSUPPORTED, "used as a number");
}

/* Ten times the steps would take a hundred times as long with a whole gradient at each.
 */
static void reading_a_sequence_takes_linear_time(void **state) {
    rn_session *session = session_for(
        "input n: i32\nx = ones([n, 512])\nrows = tensor_list_from_tensor(x)\n"
        "def more(i, s) { return i < n }\n"
        "def step(i, s) {\n  def item() { return tensor_list_get_item(rows, i, f32, [512]) }\n"
        "  def part() { return x[i:i + 1, :][0] }\n"
        "  return i + 1, s + x[i] + gather(x, i) + cond(i % 2 == 0, item, part)\n}\n"
        "_, y = while_loop(more, step, [0, zeros([512])])\n"
        "right = reduce_all(gradients(y, x) == 3)",
        "threads=1");
    clock_t start = clock();
    GIVES("n=1000", "right", "true");
    clock_t short_run = clock() - start;
    GIVES("n=10000", "right", "true");
    assert_true(clock() - start < 40 * short_run + CLOCKS_PER_SEC / 2);
    rn_session_free(session);
}

#define SKIPPING(step) "input x: f32[2]\nvar w = [1.0, 2]\nstep = " step "\n"
#define BAD "x=[1e39, 1]"

static void a_skipped_step_changes_nothing(void **state) {
    static const char *const sources[] = {
        SKIPPING("sgd(w * x, 0.5, skip_nonfinite=true)"),
        SKIPPING("sgd(w * x, 0.5, momentum=0.5, global_clipnorm=9, skip_nonfinite=true)"),
        SKIPPING("adam(w * x, 0.5, beta1=0.5, beta2=0.75, epsilon=0, loss_scale=4)"),
        SKIPPING("adamw(w * x, 0.5, 0, 0.5, 0.75, 0, skip_nonfinite=true)")};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++)
        IN_EVERY_WAY(sources[i], GIVES(BAD, "step", "0"); GIVES("x=[1.0, 1]", "step", "1");
                     GIVES(BAD, "step", "1"); GIVES("", "w", "[0.5, 1.5]"));
}

/* Without a scale, the gradient of 2^-30 would round to 0 in f16. At 2^46 it overflows. */
static void the_scale_finds_the_range_of_f16(void **state) {
    rn_graph *graph, *converted;
    assert_ok(rn_graph_parse("var w = 1.0\nloss = cast(cast(w, f16), f32) * 2.0 ** -30\n"
                             "step = sgd(loss, 2.0 ** 28, loss_scale=2.0 ** 46, growth_steps=2)",
                             &graph));
    assert_ok(round_trip(graph, &converted));
    rn_session *session = session_of(converted, "");
    GIVES("", "step", "0");
    GIVES("", "step/loss_scale", "35184372088832");
    GIVES("", "step", "1");
    GIVES("", "step", "2");
    GIVES("", "step/loss_scale", "70368744177664");
    GIVES("", "w", "0.5");
    rn_session_free(session);
    rn_graph_free(converted);
    rn_graph_free(graph);
    assert_refused(SKIPPING("sgd(w * x, loss_scale=0)"), "above 0");
    assert_refused(SKIPPING("sgd(gradients=[x], variables=[w], loss_scale=2)"), "needs the 'loss'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_of_no_steps_passes_the_gradient_on),
        cmocka_unit_test(gradients_see_the_numbers_that_the_loss_drew),
        cmocka_unit_test(a_body_may_differentiate_a_loop),
        cmocka_unit_test(branches_may_differ_in_shape),
        cmocka_unit_test(a_list_may_hold_lists),
        cmocka_unit_test(what_cannot_be_differentiated_is_named),
        cmocka_unit_test(reading_a_sequence_takes_linear_time),
        cmocka_unit_test(a_skipped_step_changes_nothing),
        cmocka_unit_test(the_scale_finds_the_range_of_f16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
