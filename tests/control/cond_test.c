/* Conditionals, checks and dependencies. */
#include "tests/control/ways.h"

static void only_the_taken_branch_runs(void **state) {
    IN_EVERY_WAY("input d: i32[]\n"
                 "def divide_by_it() { return 12 // d }\n"
                 "def give_up() { return -1 }\n"
                 "y = cond(d != 0, divide_by_it, give_up)",
                 GIVES("d=4", "y", "3"), GIVES("d=0", "y", "-1"), GIVES("d=6", "y", "2"));
}

static void an_untaken_branch_may_not_fit_the_shapes(void **state) {
    IN_EVERY_WAY("input x: f32[n]\n"
                 "def pairs(v) { return reshape(v, [-1, 2]) }\n"
                 "y = cond(shape(x)[0] % 2 == 0, pairs, negative, x) + 1",
                 GIVES("x=[1.0, 2, 3, 4]", "y", "[[2, 3], [4, 5]]"),
                 GIVES("x=[1.0, 2, 3]", "y", "[0, -1, -2]"));
}

static void a_result_has_the_shape_that_both_branches_agree_on(void **state) {
    rn_graph *graph;
    assert_ok(rn_graph_parse("input p: bool[]; input x: f32[n, 2, 3]\n"
                             "def whole() { return x, x }\n"
                             "def part() { return x[:, :1], x[0] }\n"
                             "a, b = cond(p, whole, part)",
                             &graph));
    const rn_value *a, *b;
    assert_ok(rn_graph_find(graph, "a", &a));
    assert_ok(rn_graph_find(graph, "b", &b));
    assert_string_equal(rn_value_dim_name(a, 0), "n");
    assert_int_equal(rn_value_dim(a, 1), RN_UNKNOWN);
    assert_int_equal(rn_value_dim(a, 2), 3);
    assert_int_equal(rn_value_rank(b), RN_UNKNOWN);
    assert_int_equal(rn_graph_count(graph, RN_OUTPUTS), 2);
    rn_graph_free(graph);
}

static void conds_nest_and_literals_take_the_other_dtype(void **state) {
    IN_EVERY_WAY("input x: f64[]\n"
                 "def zero() { return 0 }\n"
                 "def positive() {\n"
                 "  twice = 2 * x\n"
                 "  def big() { return twice + x }\n"
                 "  def small() { return twice }\n"
                 "  return cond(x > 10, big, small)\n"
                 "}\n"
                 "y = cond(x > 0, true_fn=positive, false_fn=zero)",
                 GIVES("x=f64:20", "y", "60"), GIVES("x=f64:2", "y", "4"),
                 GIVES("x=f64:-2", "y", "0"));
}

static void unused_results_need_no_feeds(void **state) {
    IN_EVERY_WAY("input p: bool[1]; input x, z: f32[]\n"
                 "def f() { return x + 1, z }\n"
                 "def g() { return x - 1, z * z }\n"
                 "a, b = cond(p, f, g)\n"
                 "sum = a + b",
                 GIVES("p=[true]; x=1.0", "a", "2"), GIVES("p=[false]; x=1.0; b=5.0", "sum", "5"),
                 REFUSES("p=[true]; x=1.0", "b", "missing feed for input 'z'"));
}

static void a_known_or_fed_predicate_leaves_one_branch(void **state) {
    const char *source = "input x, noise: f32[2]\n"
                         "training = false\n"
                         "def noisy() { return x + noise }\n"
                         "def plain() { return x * 2 }\n"
                         "y = cond(identity(training), noisy, plain) + 1\n"
                         "z = cond(~training, plain, noisy)";
    IN_EVERY_WAY(source, GIVES("x=[1.0, 2]", "y", "[3, 5]"),
                 GIVES("x=[1.0, 2]; noise=[5.0, 5]; training=true", "y", "[7, 8]"),
                 GIVES("x=[1.0, 2]; noise=[5.0, 5]; training=false", "y", "[3, 5]"),
                 GIVES("x=[1.0, 2]; training=false", "y", "[3, 5]"),
                 GIVES("x=[1.0, 2]", "z", "[2, 4]"),
                 GIVES("x=[1.0, 2]; noise=[5.0, 5]; training=true", "z", "[6, 7]"));
    rn_session *session = session_for(source, "");
    rn_report *report = explained(session, "x=[1.0, 2]", "y");
    assert_contains(placement_of(report, "y/plain/multiply")->kernel, "fused into 'y'");
    rn_report_free(report);
    rn_session_free(session);
}

static void inner_values_are_out_of_reach(void **state) {
    IN_EVERY_WAY("input p: bool[...]\n"
                 "def f() { h = cast(p, f32) + 1; return h }\n"
                 "y = cond(p, f, f)",
                 REFUSES("p=true", "y/f/h", "cannot fetch 'y/f/h': it is inside the cond 'y'"),
                 REFUSES("p=true; y/f/h=1.0", "y", "cannot feed 'y/f/h'"),
                 REFUSES("p=[true, true]", "y",
                         "computing 'y': the predicate must be one bool, not bool[2]"),
                 GIVES("p=[true]", "y", "[2]"));
}

#define DEFS "input x: f32[2]; var v = 1.0\ndef one() { return x }\n"

static void mistakes_are_named_at_load(void **state) {
    assert_refused(DEFS "y = cond(x, one, one)",
                   "3:5: cond: the predicate must be one bool, not f32[2]");
    assert_refused(DEFS "if x > 0:\n  y = x", "cond(pred, f, g)");
    assert_refused(DEFS "else:\n  y = x", "cond(pred, f, g)");
    assert_refused(DEFS "y = cond(true, one(), one)", "expected the name of a def");
    assert_refused(DEFS "y = cond(true, one)", "missing its argument 'false_fn'");
    assert_refused(DEFS "y = cond(true, one, fals_fn=one)", "did you mean 'false_fn'");
    assert_refused(DEFS "y = cond(true, one, one, x)", "'one' takes at most 0 arguments");
    assert_refused(DEFS "def two() { return x, x }\ny = cond(true, one, two)",
                   "gives 1 result, but the false one gives 2");
    assert_refused(DEFS "def other() { return cast(x, i32) }\ny = cond(true, one, other)",
                   "result 0 is f32[2] in the true branch, but i32[2] in the false one");
    assert_fails(parse_status(DEFS "def set() { return assign(v, 2) }\ny = cond(true, set, set)"),
                 RN_UNSUPPORTED, "cannot be updated inside a branch");
    assert_fails(
        parse_status(DEFS "def make() { var w = 2.0; return w }\ny = cond(true, make, make)"),
        RN_UNSUPPORTED, "cannot be made inside a branch");
}

static void an_assert_fires_only_where_it_is_run(void **state) {
    IN_EVERY_WAY(
        "input x: i32[n]; input p: bool[]\n"
        "ok = assert(x < 3, \"too large\", [x, 0.5])\n"
        "y = gather([10, 11, 12], with_dependencies(x, ok))\n"
        "free = x + 1\n"
        "never = assert(false)\n"
        "fixed = with_dependencies(7, [never])\n"
        "def fails() { return with_dependencies(x, assert(1 > 2, \"inside\")) }\n"
        "def passes() { return with_dependencies(x, assert(2 > 1)) }\n"
        "z = cond(~~p, fails, passes)",
        GIVES("x=[2, 0]", "y", "[12, 10]"),
        REFUSES("x=[2, 5]", "y", "computing 'ok': assertion failed: too large; x = [2, 5]; "),
        GIVES("x=[2, 5]", "free", "[3, 6]"), GIVES("x=[1]", "ok", "true"),
        REFUSES("", "fixed", "computing 'never': assertion failed"),
        GIVES("x=[1]; p=false", "z", "[1]"), REFUSES("x=[1]; p=true", "z", "inside"));
}

static void a_failed_check_changes_no_variable(void **state) {
    IN_EVERY_WAY(
        "input x: f32[2]; var v = [1.0, 1]\n"
        "checked = check_numerics(1 / x, \"the inverse\")\n"
        "step = with_dependencies(checked, assign_add(v, x))\n"
        "half = check_numerics(cast(sqrt(x), f16), \"the root\")\n"
        "slope = gradients(reduce_sum(check_numerics(x, \"x\") * 3), x)",
        REFUSES("x=[1.0, 0]", "step", "the inverse: 'checked/divide' has an Inf, at element 1"),
        REFUSES("x=[-1.0, 0]", "half", "has a NaN, at element 0"), GIVES("", "v", "[1, 1]"),
        GIVES("x=[1.0, 2]", "step", "[1, 0.5]"), GIVES("", "v", "[2, 3]"),
        GIVES("x=[1.0, 2]", "slope", "[3, 3]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_taken_branch_runs),
        cmocka_unit_test(an_untaken_branch_may_not_fit_the_shapes),
        cmocka_unit_test(a_result_has_the_shape_that_both_branches_agree_on),
        cmocka_unit_test(conds_nest_and_literals_take_the_other_dtype),
        cmocka_unit_test(unused_results_need_no_feeds),
        cmocka_unit_test(a_known_or_fed_predicate_leaves_one_branch),
        cmocka_unit_test(inner_values_are_out_of_reach),
        cmocka_unit_test(mistakes_are_named_at_load),
        cmocka_unit_test(an_assert_fires_only_where_it_is_run),
        cmocka_unit_test(a_failed_check_changes_no_variable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
