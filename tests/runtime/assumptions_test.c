/* A feed changes every use of its value, or is refused. */
#include "base/text.h"
#include "tests/support/session.h"

static void check_refused(const char *source, const char *feeds, const char *message) {
    rn_session *session = session_for(source, "");
    assert_fails(run_status(session, feeds, "y"), RN_INVALID_ARGUMENT, message);
    rn_session_free(session);
}

static void check(const char *source, const char *feeds, const char *expected) {
    rn_session *session = session_for(source, "");
    assert_gives(session, feeds, "y", expected);
    rn_session_free(session);
}

static void what_made_a_variable_cannot_be_fed(void **state) {
    (void)state;
    check_refused("D = 4; var w = zeros([D, D]); y = shape(w)", "D=8",
                  "cannot feed 'D': it has already sized the variable 'w'");
    check_refused("D = 4; t = ones([2 * D]); var w = zeros(shape(t)); y = w", "D=8",
                  "'D': it has already sized the variable 'w'");
    check_refused("c = 2.0; var w = ones([2]) * c; y = w * c", "c=3.0",
                  "'c': it has already gone into the initial value of the variable 'w'");
}

static void what_sized_an_input_cannot_be_fed(void **state) {
    (void)state;
    check_refused("D = 2; input x: f32[D + 1]; y = x / cast(D, f32)", "D=8; x=[1.0, 2, 3]",
                  "cannot feed 'D': it has already sized an input");
}

static void a_copy_cannot_replace_what_was_used_at_load(void **state) {
    (void)state;
    rn_graph *graph = NULL, *copy = NULL;
    const rn_value *size = NULL, *scale = NULL;
    assert_ok(
        rn_graph_parse("D = 2; c = 3.0; input x: f32[D + 1]; y = x * c / cast(D, f32)", &graph));
    assert_ok(rn_graph_find(graph, "D", &size));
    assert_ok(rn_graph_find(graph, "c", &scale));
    assert_fails(rn_graph_cut(graph, &size, 1, NULL, 0, &copy), RN_INVALID_ARGUMENT,
                 "cannot feed 'D': it has already sized an input");
    assert_fails(rn_graph_unfreeze(graph, &size, 1, &copy), RN_INVALID_ARGUMENT,
                 "cannot make a variable of 'D': it has already sized an input");
    assert_ok(rn_graph_cut(graph, &scale, 1, NULL, 0, &copy));
    assert_int_equal(rn_graph_count(copy, RN_INPUTS), 2);
    rn_graph_free(copy);
    rn_graph_free(graph);
}

static void feeds_that_reach_every_use_are_taken(void **state) {
    (void)state;
    const char *sized = "D = 1; var w = zeros([D]); z = ones([D]);";
    check(rn_label_printf("%s y = z", sized).text, "D=2", "[1, 1]");
    check(rn_label_printf("%s y = z + w", sized).text, "D=2; w=[5.0]", "[6, 6]");
    check("t = [1.0, 2]; var w = zeros_like(t * 2); y = w + t", "t=[3.0, 4]", "[3, 4]");
    check("var a = [1.0]; var b = a * 2; y = a + b", "a=[5.0]", "[7]");
}

static void a_gradient_follows_sizes_that_are_fed(void **state) {
    (void)state;
    const char *source = "input x: f32[1]; D = 1; y = gradients(reduce_sum(x * ones([D])), x)";
    check(source, "x=[1.0]", "[1]");
    check(source, "x=[1.0]; D=3", "[3]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_made_a_variable_cannot_be_fed),
        cmocka_unit_test(what_sized_an_input_cannot_be_fed),
        cmocka_unit_test(a_copy_cannot_replace_what_was_used_at_load),
        cmocka_unit_test(feeds_that_reach_every_use_are_taken),
        cmocka_unit_test(a_gradient_follows_sizes_that_are_fed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
