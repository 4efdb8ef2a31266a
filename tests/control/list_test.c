/* Tensor lists. */
#include "tests/control/ways.h"

static void a_loop_scans_rows_into_a_list(void **state) {
    IN_EVERY_WAY("input x: f32[steps, 2]\n"
                 "rows = tensor_list_from_tensor(x)\n"
                 "def more(i, h, all) { return i < tensor_list_length(rows) }\n"
                 "def step(i, h, all) {\n"
                 "  next = h @ [[1.0, 1], [0, 1]] + tensor_list_get_item(rows, i, f32, [2])\n"
                 "  return i + 1, next, tensor_list_set_item(all, i, next)\n"
                 "}\n"
                 "_, last, all = while_loop(more, step, [0, zeros([1, 2]), tensor_list()])\n"
                 "y = tensor_list_concat(all, f32, [-1, 2])\n"
                 "sizes = shape(tensor_list_stack(all, f32, shape(last)))",
                 GIVES("x=[[1.0, 0], [1, 0], [0, 5]]", "y", "[[1, 0], [2, 1], [2, 8]]"),
                 GIVES("x=[[3.0, 4]]", "y", "[[3, 4]]"),
                 GIVES("x=[[3.0, 4]]", "sizes", "[1, 1, 2]"));
}

static void a_write_leaves_the_older_lists_as_they_were(void **state) {
    IN_EVERY_WAY("a = tensor_list_from_tensor([1, 2])\n"
                 "b = tensor_list_set_item(a, 0, 10)\n"
                 "c = tensor_list_set_item(b, 3, 40)\n"
                 "d = tensor_list_set_item(b, 0, 11)\n"
                 "e = tensor_list_scatter(a, [2, 1, 2], [7, 8, 9])\n"
                 "def all(list) { return tensor_list_stack(list, i32) }\n"
                 "y = concat([all(a), all(b), all(c), all(d), all(e)], 0)",
                 GIVES("", "y", "[1, 2, 10, 2, 10, 2, 0, 40, 11, 2, 1, 8, 9]"));
}

static void every_version_of_a_cell_can_be_read(void **state) {
    IN_EVERY_WAY("def more(i, list, all) { return i < 300 }\n"
                 "def write(i, list, all) {\n"
                 "  next = tensor_list_set_item(list, 0, i)\n"
                 "  return i + 1, next, tensor_list_set_item(all, i, next)\n"
                 "}\n"
                 "_, _, versions = while_loop(more, write, [0, tensor_list(), tensor_list()])\n"
                 "def check(i, wrong, unused) {\n"
                 "  list = tensor_list_get_item(versions, i, i64, [])\n"
                 "  return i + 1, wrong + abs(tensor_list_get_item(list, 0, i32, []) - i), unused\n"
                 "}\n"
                 "n, wrong, _ = while_loop(more, check, [0, 0, 0])\n"
                 "y = stack([n, wrong])",
                 GIVES("", "y", "[300, 0]"));
}

static void a_loop_frees_nothing_that_can_still_be_read(void **state) {
    IN_EVERY_WAY(
        "def more(i, now, before) { return i < 500 }\n"
        "def write(i, now, before) {\n"
        "  def earlier() { return before }\n"
        "  def this() { return now }\n"
        "  return i + 1, tensor_list_set_item(now, i % 2, [i]), cond(i == 99, this, earlier)\n"
        "}\n"
        "start = tensor_list_set_item(tensor_list(3), 0, [7, 7])\n"
        "_, last, kept = while_loop(more, write, [0, start, start])\n"
        "def two(list) { return tensor_list_gather(list, [0, 1], i32, [1])[:, 0] }\n"
        "y = concat([two(last), two(kept), tensor_list_get_item(start, 0, i32, [2])], 0)\n"
        "blank = tensor_list_get_item(last, 2, i32)\n"
        "hidden = stack([start, tensor_list(5)])\n"
        "both = tensor_list_length(hidden[tensor_list_length(last) - 2])",
        GIVES("", "y", "[498, 499, 98, 97, 7, 7]"), GIVES("", "blank", "[0, 0]"),
        GIVES("", "both", "5"));
}

static void a_list_is_no_default_output(void **state) {
    rn_graph *graph;
    assert_ok(rn_graph_parse("list = tensor_list(); y = 1", &graph));
    assert_int_equal(rn_graph_count(graph, RN_OUTPUTS), 1);
    assert_string_equal(rn_value_name(rn_graph_at(graph, RN_OUTPUTS, 0)), "y");
    rn_graph_free(graph);
}

static void an_op_on_a_list_waits_for_its_checks(void **state) {
    IN_EVERY_WAY("input x: f32[]; input i: i32[]\n"
                 "index = with_dependencies(i, check_numerics(1 / x, 'first'))\n"
                 "y = tensor_list_get_item(tensor_list(1), index, f32, [])",
                 GIVES("x=1.0; i=0", "y", "0"), REFUSES("x=0.0; i=4", "y", "first"));
}

static void items_may_be_ragged_or_unwritten(void **state) {
    IN_EVERY_WAY(
        "input i: i32[]; input x: f32[n]\n"
        "one = tensor_list_set_item(tensor_list(3), 0, x + 1)\n"
        "two = tensor_list_set_item(one, 2, [7.0])\n"
        "item = tensor_list_get_item(two, i, f32)\n"
        "wide = tensor_list_get_item(two, i, f32, [3])\n"
        "some = tensor_list_gather(one, [1, i], f32)\n"
        "joined = tensor_list_concat(two, f32)\n"
        "stacked = tensor_list_stack(two, f32)\n"
        "blank = tensor_list_stack(tensor_list(i), f32)\n"
        "nothing = shape(tensor_list_stack(tensor_list(), f32, [-1, 3]))\n"
        "declared = tensor_list_stack(tensor_list(i, [2]), f32)\n"
        "other = tensor_list_get_item(two, 0, i32)",
        GIVES("i=2; x=[1.0, 2]", "item", "[7]"), GIVES("i=1; x=[1.0, 2]", "item", "[0, 0]"),
        GIVES("i=1", "declared", "[[0, 0]]"), GIVES("i=1; x=[1.0, 2]", "wide", "[0, 0, 0]"),
        GIVES("i=0; x=[1.0, 2]", "some", "[[0, 0], [2, 3]]"),
        GIVES("x=[1.0, 2]", "joined", "[2, 3, 0, 0, 7]"), GIVES("", "nothing", "[0, 0, 3]"),
        REFUSES("x=[1.0, 2]", "stacked", "item 2 is f32[1], and cannot be joined to f32[2]"),
        REFUSES("i=0; x=[1.0, 2]", "wide", "item 0 is f32[2], not f32[3]"),
        REFUSES("x=[1.0, 2]", "other", "item 0 is f32[2], not i32"),
        REFUSES("i=3; x=[1.0]", "item", "computing 'item': index 3 is outside a list of length 3"),
        REFUSES("i=-1; x=[1.0]", "item", "index -1 is outside"),
        REFUSES("i=-1", "blank", "cannot have -1 items"),
        REFUSES("i=2", "blank", "element_shape does not give its shape"));
}

static void handles_stay_inside_their_run(void **state) {
    IN_EVERY_WAY("input offset: i64[]\n"
                 "list = tensor_list(2)\n"
                 "again = identity(list)\n"
                 "n = tensor_list_length(again)\n"
                 "forged = tensor_list_length(list + offset)\n"
                 "far = tensor_list_length(tensor_list_set_item(list, offset, 1))",
                 REFUSES("", "again", "cannot fetch 'again': it is a tensor list"),
                 REFUSES("list=i64:0", "n", "cannot feed 'list'"), GIVES("", "n", "2"),
                 REFUSES("offset=i64:1", "forged", "is not a tensor list of this run"),
                 REFUSES("offset=i64:-1", "forged", "is not a tensor list of this run"),
                 assert_fails(run_status(session, "offset=i64:4000000000", "far"),
                              RN_LIMIT_EXCEEDED, "length of the list"));
}

static void mistakes_are_named_at_load(void **state) {
    assert_refused("a = tensor_list_from_tensor(1.0)", "tensor");
    assert_refused("a = tensor_list_length([1.0])", "expected i64");
    assert_refused("a = tensor_list_concat(tensor_list(), f32, [])",
                   "scalars cannot be concatenated");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_scans_rows_into_a_list),
        cmocka_unit_test(a_write_leaves_the_older_lists_as_they_were),
        cmocka_unit_test(every_version_of_a_cell_can_be_read),
        cmocka_unit_test(a_loop_frees_nothing_that_can_still_be_read),
        cmocka_unit_test(a_list_is_no_default_output),
        cmocka_unit_test(an_op_on_a_list_waits_for_its_checks),
        cmocka_unit_test(items_may_be_ragged_or_unwritten),
        cmocka_unit_test(handles_stay_inside_their_run),
        cmocka_unit_test(mistakes_are_named_at_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
