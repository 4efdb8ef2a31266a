/* Loops: their results, their shapes and their mistakes. */
#include "base/text.h"
#include "tests/control/ways.h"

#define COUNT_TO_N "input n: i32[]\ndef more(i, a=0, b=0) { return i < n }\n"

static void variables_may_swap_and_repeat(void **state) {
    IN_EVERY_WAY(COUNT_TO_N "def fibonacci(i, a, b) { return i + 1, b, a + b }\n"
                            "def swap(i, a, b) { return [i + 1, b, a] }\n"
                            "def same(i, a, b) { c = a + b; return i + 1, c, c }\n"
                            "_, f, _ = while_loop(more, fibonacci, [0, 0, 1])\n"
                            "_, s, _ = while_loop(more, swap, [0, [1.0, 2], [3.0, 4]])\n"
                            "_, _, d = while_loop(more, same, [0, 1, 2])",
                 GIVES("n=20", "f", "6765"), GIVES("n=0", "f", "0"), GIVES("n=1", "f s d", "1"),
                 GIVES("n=3", "s", "[3, 4]"), GIVES("n=4", "s", "[1, 2]"), GIVES("n=3", "d", "12"));
}

static void loops_and_conds_nest(void **state) {
    IN_EVERY_WAY("input start: i32[]\n"
                 "def unfinished(x, steps) { return x != 1 }\n"
                 "def halve(x) { return x // 2 }\n"
                 "def raise(x) { return 3 * x + 1 }\n"
                 "def step(x, steps) { return cond(x % 2 == 0, halve, raise, x), steps + 1 }\n"
                 "def more(k, total) { return k <= start }\n"
                 "def add_steps(k, total) {\n"
                 "  _, steps = while_loop(unfinished, step, [k, 0])\n"
                 "  return k + 1, total + steps\n"
                 "}\n"
                 "_, collatz = while_loop(unfinished, step, [start, 0])\n"
                 "_, all = while_loop(more, add_steps, [1, 0])",
                 GIVES("start=27", "collatz", "111"), GIVES("start=7", "all", "39"));
}

static void an_inner_result_outlives_the_next_step(void **state) {
    IN_EVERY_WAY(COUNT_TO_N "def body(i, a, b) {\n"
                            "  fresh = a * 2\n"
                            "  def keep() { return fresh }\n"
                            "  def old() { return a }\n"
                            "  return i + 1, cond(i != 1, keep, old), a + b\n"
                            "}\n"
                            "_, a, b = while_loop(more, body, [0, 1, 0])",
                 GIVES("n=4", "a", "8"), GIVES("n=4", "b", "9"));
}

static void counters_wrap(void **state) {
    IN_EVERY_WAY(COUNT_TO_N
                 "def body(i, a, b) { return i + 1, a + 1, b - 1 }\n"
                 "_, a, b = while_loop(more, body, [0, 2147483647, -9223372036854775807])",
                 GIVES("n=2", "a", "-2147483647"), GIVES("n=2", "b", "9223372036854775807"));
}

static void maximum_iterations_ends_a_loop(void **state) {
    IN_EVERY_WAY("input most: i64[]\n"
                 "def small(x) { return x < 100 }\n"
                 "def twice(x) { return [x * 2] }\n"
                 "y = while_loop(small, twice, [1.0], maximum_iterations=most)\n"
                 "z = while_loop(cond=small, body=square, loop_vars=2, maximum_iterations=2)",
                 GIVES("most=i64:3", "y", "8"), GIVES("most=i64:30", "y", "128"),
                 GIVES("most=i64:0", "y", "1"), GIVES("", "z", "16"));
}

static void shapes_change_only_where_the_invariants_allow(void **state) {
    IN_EVERY_WAY(COUNT_TO_N
                 "input x: i32[k]; input any: i32[...]\n"
                 "def append(i, a) { return i + 1, concat([a, [i]], 0) }\n"
                 "def wrap(i, a) { return i + 1, expand_dims(a, 0) }\n"
                 "_, grown = while_loop(more, append, [0, x], [[], [-1]])\n"
                 "_, stuck = while_loop(more, append, [0, x], [[], shape(x)])\n"
                 "_, deep = while_loop(more, wrap, [0, x], shape_invariants=[[], none])\n"
                 "def stride(i, a) { return i + a, a }\n"
                 "far, _ = while_loop(more, stride, [0, any], [[], []])\n"
                 "_, pair = while_loop(more, append, [0, any], [[], [none]])",
                 GIVES("n=3; x=[7]", "grown", "[7, 0, 1, 2]"),
                 GIVES("n=2; x=[7]", "deep", "[[[7]]]"), GIVES("n=0; x=[7]", "stuck", "[7]"),
                 REFUSES("n=1; x=[7]", "stuck", "loop variable 1 must stay [1], but becomes [2]"),
                 GIVES("n=3; any=2", "far", "4"),
                 REFUSES("n=3; any=[2]", "far", "must stay [], but starts as [1]"),
                 REFUSES("n=1; any=7", "pair", "loop variable 1 must stay [?], but starts as []"));
}

static void more_shapes_than_the_cache_holds(void **state) {
    IN_EVERY_WAY(COUNT_TO_N "def body(i, a) { return i + 1, concat([a, range(i)], 0)[i // 2:] }\n"
                            "_, a = while_loop(more, body, [0, [5]], [[], [-1]])\n"
                            "length = size(a)",
                 GIVES("n=100", "length", "2501"), GIVES("n=4", "a", "[0, 1, 0, 1, 2]"));
}

static void slices_move_with_the_steps(void **state) {
    IN_EVERY_WAY(COUNT_TO_N
                 "input x: i32[2, 3]\n"
                 "def column(i, a) { return i + 1, 10 * a + strided_slice(x, [0, i], [2, i + 1], "
                 "shrink_axis_mask=2) }\n"
                 "def block(i, a) { return i + 1, 10 * a + slice(x, [0, i], [-1, 2]) }\n"
                 "def backwards(i, a) { return i + 1, concat([a, x[::-1, i:0:-1]], 1) }\n"
                 "def own(i, a) { return i + 1, (a + 1)[i:] }\n"
                 "_, columns = while_loop(more, column, [0, [0, 0]])\n"
                 "_, blocks = while_loop(more, block, [0, zeros([2, 2], i32)])\n"
                 "_, joined = while_loop(more, backwards, [0, x[:, :0]], [[], [2, -1]])\n"
                 "_, rest = while_loop(more, own, [0, range(5)], [[], [-1]])",
                 GIVES("n=3; x=[[1, 2, 3], [4, 5, 6]]", "columns", "[123, 456]"),
                 GIVES("n=2; x=[[1, 2, 3], [4, 5, 6]]", "blocks", "[[12, 23], [45, 56]]"),
                 GIVES("n=3; x=[[1, 2, 3], [4, 5, 6]]", "joined", "[[5, 6, 5], [2, 3, 2]]"),
                 GIVES("n=3", "rest", "[6, 7]"),
                 REFUSES("n=4; x=[[1, 2, 3], [4, 5, 6]]", "columns", "index 3 is out of range"),
                 REFUSES("n=3; x=[[1, 2, 3], [4, 5, 6]]", "blocks", "the slice ends at 4"));
}

static void unused_variables_are_not_computed(void **state) {
    IN_EVERY_WAY(COUNT_TO_N "input unfed: i32[]\n"
                            "def body(i, a, b) { return i + 1, a // 0, b + unfed }\n"
                            "i, a, b = while_loop(more, body, [0, 1, 2])",
                 GIVES("n=3", "i", "3"), REFUSES("n=3", "a", "division by zero"),
                 REFUSES("n=3", "b", "missing feed for input 'unfed'"), GIVES("n=5", "i", "5"));
}

static void bodies_read_variables_and_fed_constants(void **state) {
    IN_EVERY_WAY(COUNT_TO_N
                 "var scale = 2; offset = 1\n"
                 "def body(i, a, b) { return i + 1, a * scale + offset + b, identity(b) }\n"
                 "_, a, b = while_loop(more, body, [0, 0, offset])\n"
                 "keep = assign(scale, a)\n"
                 "def below(i) { return i < 5 }\n"
                 "def up(i) { return i + scale }\n"
                 "var late = while_loop(below, up, [0])",
                 GIVES("n=2", "a", "6"), GIVES("n=2; offset=5", "a", "30"), GIVES("n=2", "b", "1"),
                 GIVES("", "late", "6"), GIVES("n=2", "keep", "6"), GIVES("n=2", "a", "14"));
}

static void each_step_draws_anew(void **state) {
    const char *source = "def more(i, a, b) { return i < 2 }\n"
                         "def body(i, a, b) { return i + 1, b, random_uniform([], seed=3) }\n"
                         "_, a, b = while_loop(more, body, [0, 0.0, 0.0])\n"
                         "both = stack([a, b])\n"
                         "var kept = both";
    rn_session *session = session_for(source, "");
    rn_fetch tried = {"both", NULL};
    assert_ok(rn_session_evaluate(session, NULL, 0, &tried, 1));
    assert_ok(rn_session_evaluate(session, NULL, 0, &tried, 1));
    rn_tensor *first = fetched(session, "", "both"), *second = fetched(session, "", "both");
    rn_tensor *kept = fetched(session, "", "kept");
    const float *numbers = rn_tensor_data(first);
    assert_true(numbers[0] != numbers[1]);
    assert_memory_equal(numbers, rn_tensor_data(tried.tensor), 2 * sizeof(float));
    assert_memory_equal(numbers, rn_tensor_data(kept), 2 * sizeof(float));
    assert_memory_not_equal(numbers, rn_tensor_data(second), 2 * sizeof(float));
    rn_tensor *const all[] = {first, second, kept, tried.tensor};
    for (int i = 0; i < 4; i++)
        rn_tensor_free(all[i]);
    rn_session_free(session);
}

static void gradients_work_within_a_body(void **state) {
    IN_EVERY_WAY(COUNT_TO_N "def descend(i, x) { return i + 1, x - 0.25 * gradients(x * x, x) }\n"
                            "_, x = while_loop(more, descend, [0, 8.0])",
                 GIVES("n=3", "x", "1"));
}

#define BODY(text) COUNT_TO_N "def body(i, a) { return " text " }\ny = while_loop(more, body, "

static void mistakes_are_named_at_load(void **state) {
    assert_refused(BODY("i") "[0, 1])", "a value for each of the 2 loop variables, not 1");
    assert_refused(BODY("i, cast(a, f32)") "[0, 1])",
                   "4:5: while_loop: loop variable 1 is i32[], but the body gives f32[]");
    assert_refused(BODY("i, concat([a, a], 0)") "[0, [1]])", "where shape_invariants has -1");
    assert_refused(BODY("i, a") "[0, [1]], [[], [2]])", "is i32[2], but it starts as i32[1]");
    assert_refused(BODY("i, a") "[0, 1], [[]])", "lists a shape for each of the 2");
    assert_refused(BODY("i, a") "[0, 1], maximum_iterations=0.5)", "is one integer");
    assert_refused(BODY("i, a") "[])", "at least one loop variable");
    assert_refused(BODY("i, a") "[0])", "'body' is missing its argument 'a'");
    assert_refused(BODY("i, b") "[0, 1])", "3:28: unknown name 'b'");
    assert_int_equal(count_occurrences(rn_error_message(), "^"), 1);
    assert_refused("y = while_loop(abs, abs, [1])",
                   "the result of cond must be one bool, not i32[]");
    assert_refused("y = while_lop(abs, abs, [1])", "did you mean 'while_loop'");
}

static rn_status nest(int depth) {
    rn_text source = {0};
    rn_text_printf(&source, "input p: bool[1]\ndef f0(x) { return x + 1 }\n");
    for (int i = 1; i < depth; i++)
        rn_text_printf(&source, "def f%d(x) { return cond(p, f%d, abs, x) }\n", i, i - 1);
    rn_text_printf(&source, "y = cond(p, f%d, abs, 1)", depth - 1);
    rn_status status = parse_status(rn_text_chars(&source));
    if (!status)
        IN_EVERY_WAY(rn_text_chars(&source), GIVES("p=[true]", "y", "2"));
    rn_text_release(&source);
    return status;
}

static void nesting_has_a_limit(void **state) {
    assert_ok(nest(64));
    assert_fails(nest(65), RN_LIMIT_EXCEEDED, "limit of 64");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_may_swap_and_repeat),
        cmocka_unit_test(loops_and_conds_nest),
        cmocka_unit_test(an_inner_result_outlives_the_next_step),
        cmocka_unit_test(counters_wrap),
        cmocka_unit_test(maximum_iterations_ends_a_loop),
        cmocka_unit_test(shapes_change_only_where_the_invariants_allow),
        cmocka_unit_test(more_shapes_than_the_cache_holds),
        cmocka_unit_test(slices_move_with_the_steps),
        cmocka_unit_test(unused_variables_are_not_computed),
        cmocka_unit_test(bodies_read_variables_and_fed_constants),
        cmocka_unit_test(each_step_draws_anew),
        cmocka_unit_test(gradients_work_within_a_body),
        cmocka_unit_test(mistakes_are_named_at_load),
        cmocka_unit_test(nesting_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
