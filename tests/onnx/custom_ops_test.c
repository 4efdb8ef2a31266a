/* A program's own ops, in the language, the C builder and both importers. */
#include <string.h>

#include "tests/control/ways.h"
#include "tests/onnx/writer.h"
#include "tests/support/custom_ops.h"

/* The set is freed at once, since the graph keeps it. */
static rn_status decode(const void *bytes, size_t size, rn_graph **graph) {
    rn_custom_ops *ops = test_ops();
    rn_status status = rn_custom_ops_decode(ops, bytes, size, graph);
    rn_custom_ops_free(ops);
    return status;
}

static rn_session *session_with_ops(const void *bytes, size_t size, const char *settings) {
    rn_graph *graph;
    assert_ok(decode(bytes, size, &graph));
    rn_session *session = session_of(graph, settings);
    rn_graph_free(graph);
    return session;
}

#define WITH_OPS(source, ...)                                                      \
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {                \
        rn_session *session = session_with_ops(source, strlen(source), ways[way]); \
        __VA_ARGS__;                                                               \
        rn_session_free(session);                                                  \
    }

static void check_refused(const char *source, rn_status status, const char *part) {
    rn_graph *graph;
    assert_fails(decode(source, strlen(source), &graph), status, part);
}

static void every_kind_of_argument_arrives(void **state) {
    WITH_OPS("input x: f32[n]; input k: i32[]\n"
             "plain, nothing = Stats(x)\n"
             "all, picked = Stats(x, x, [2, 0], start=k, negate=true, label='abc')\n"
             "folded, _ = Stats([1, 2], start=10)\n"
             "both = power(x, 3) - power(x)",
             GIVES("x=[1.0, 2, 3]", "plain", "6"), GIVES("x=[1.0, 2, 3]", "nothing", "[]"),
             GIVES("x=[1.0, 2, 3]; k=100", "all", "-117"),
             GIVES("x=[1.0, 2, 3]; k=1", "picked", "[3, 1]"), GIVES("x=f32:[]", "plain", "0"),
             GIVES("x=f32:[]", "both", "[]"), GIVES("", "folded", "14"),
             GIVES("x=[1.0, 2, 3]", "both", "[0, 4, 18]"));
}

static void a_shape_may_follow_from_data(void **state) {
    WITH_OPS("input x: f32[n]\n"
             "y = head(x, reduce_sum(cast(x > 0, u8))); var w = head([4, 5, 6], 2)",
             GIVES("x=[1.0, 2, -3]", "y", "[1, 2]"), GIVES("x=[1.0, -2, -3]", "y", "[1]"),
             GIVES("x=[-1.0]", "y", "[]"), GIVES("", "w", "[4, 5]"));
}

static void errors_name_the_op(void **state) {
    WITH_OPS("input x: f32[n]; y = power(x); z = careless(x)",
             REFUSES("x=[-1.0]", "y", "computing 'y': x is 100%s negative"),
             GIVES("x=[3.0]", "y", "[9]"),
             REFUSES("x=[1.0]", "z", "its shape rule gave [0] at load, but [2] now"));
    check_refused("y, _ = Stats([[1]])", RN_INVALID_ARGUMENT,
                  "Stats(x=f32[1, 1]): x must be a vector");
    check_refused("input x: f64[]; y = power(x)", RN_INVALID_ARGUMENT, "expected f32, not f64");
    check_refused("y = powr(1)", RN_INVALID_ARGUMENT, "did you mean 'power'");
    check_refused("input x: f32[2]; y, _ = Stats(x); g = gradients(y, x)", RN_UNSUPPORTED,
                  "Stats has no gradient for its argument 'x'");
    assert_refused("y = power(1)", "unknown op 'power'");
}

static void gradients_are_formulas(void **state) {
    WITH_OPS("input x: f32[n]; input w: f32[n]\n"
             "first = gradients(power(x, 3), x); second = gradients(first, x)\n"
             "total, _ = Stats(x, w); by_w = gradients(2 * total, w)\n"
             "flat = gradients(head(x, 1) + x, x)\n"
             "def more(i, h) { return i < 2 }\n"
             "def step(i, h) { return i + 1, power(h) }\n"
             "_, fourth = while_loop(more, step, [0, x]); looped = gradients(fourth, x)",
             GIVES("x=[1.0, 2]", "first", "[3, 12]"), GIVES("x=[1.0, 2]", "second", "[6, 12]"),
             GIVES("x=[1.0, 2]; w=[0.0, 0]", "by_w", "[2, 4]"),
             GIVES("x=[1.0, 2]", "flat", "[1, 1]"), GIVES("x=[1.0, 2]", "looped", "[4, 32]"));
}

static void it_is_placed_on_the_cpu_with_a_reason(void **state) {
    const char *source = "input x: f32[2]; with device('/GPU:0') { y = power(x + 1); z = y * 2 }";
    rn_session *session = session_with_ops(source, strlen(source), "sim_gpus=1 disable=none");
    rn_report *report = explained(session, "x=[1.0, 2]", "z");
    assert_string_equal(placement_of(report, "y")->op, "power");
    assert_contains(placement_of(report, "y")->device, "CPU");
    assert_contains(placement_of(report, "y")->reason, "a custom op has only a CPU function");
    assert_contains(placement_of(report, "z")->device, "GPU");
    GIVES("x=[1.0, 2]", "z", "[8, 18]");
    rn_report_free(report);
    rn_session_free(session);
}

static void the_builder_copies_and_saving_know_it(void **state) {
    rn_custom_ops *ops = test_ops();
    rn_graph *graph, *cut, *loaded;
    assert_ok(rn_custom_ops_parse(ops, "", &graph));
    const rn_value *x = rn_graph_input(graph, "x", "f32[n]");
    const rn_value *y = rn_graph_op(graph, "y", "power", &x, 1, "n=3");
    const rn_value *total = rn_graph_op(graph, "total", "Stats", &y, 1, "picks=[1], label='a\"b'");
    rn_graph_output(graph, total);
    rn_graph_output(graph,
                    rn_graph_op(graph, "slope", "gradients", (const rn_value *[]){y, x}, 2, NULL));
    assert_ok(rn_graph_cut(graph, NULL, 0, NULL, 0, &cut));
    rn_graph_free(graph);
    assert_ok(rn_graph_save(cut, "custom_ops.rnl"));
    assert_ok(rn_custom_ops_load(ops, "custom_ops.rnl", NULL, 0, &loaded));
    rn_custom_ops_free(ops);
    rn_graph_free(cut);
    rn_session *session = session_of(loaded, "");
    GIVES("x=[1.0, 2]", "total", "11");
    GIVES("x=[1.0, 2]", "slope", "[3, 12]");
    rn_session_free(session);
    rn_graph_free(loaded);
}

static void onnx_nodes_find_it(void **state) {
    wire attributes = WIRE(ints_attribute("picks", "1 0"), int_attribute("negate", 1),
                           string_attribute("label", "ab"), int_attribute("_note", 1));
    wire bytes = model(17, WIRE(input("x", FLOAT, "n"),
                                node("my.ops::power", "x", "y", float_attribute("n", 3)),
                                node("Stats", "y _", "total picked", attributes),
                                node("Stats", "x", "odd", int_attribute("axis", 1))));
    rn_session *session = session_with_ops(bytes.bytes, bytes.size, "");
    GIVES("x=[1.0, 2]", "total", "-10");
    GIVES("x=[1.0, 2]", "picked", "[8, 1]");
    assert_fails(run_status(session, "x=[1.0]", "odd"), RN_UNSUPPORTED, "no parameter 'axis'");
    rn_session_free(session);
}

#define OF_FLOATS "attr { key: 'T' value { type: DT_FLOAT } } "

static void tensorflow_nodes_find_it(void **state) {
    const char *text =
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }\n"
        "node { name: 'y' op: 'power' input: 'x' " OF_FLOATS "attr { key: 'n' value { f: 3 } } }\n"
        "node { name: 'picked' op: 'f' input: 'y' }\n"
        "node { name: 'odd' op: 'power' input: 'x' attr { key: 'm' value { i: 3 } } }\n"
        "library { function {\n"
        "  signature { name: 'f' input_arg { name: 'a' type: DT_FLOAT }\n"
        "              output_arg { name: 'r' type: DT_INT32 } }\n"
        "  node_def { name: 's' op: 'Stats' input: 'a' " OF_FLOATS
        "             attr { key: 'picks' value { list { i: 1 } } } }\n"
        "  ret { key: 'r' value: 's:picked:0' } } }";
    rn_session *session = session_with_ops(text, strlen(text), "");
    GIVES("x=[1.0, 2]", "picked", "[8]");
    assert_fails(run_status(session, "x=[1.0]", "odd"), RN_UNSUPPORTED, "no parameter 'm'");
    rn_session_free(session);
}

static const char *do_nothing(void *context, const rn_tensor *const *in, rn_tensor *const *out) {
    return NULL;
}

static void bad_declarations_are_refused(void **state) {
    static const char *const rows[][3] = {
        {"", NULL, "<signature>:1:1"},
        {"f()", NULL, "a name"},
        {"relu(x)", NULL, "already an op called 'relu'"},
        {"cond(x)", NULL, "already"},
        {"power(x)", NULL, "already"},
        {"f(n: int)", NULL, "first parameter must be a required tensor"},
        {"f(x, x)", NULL, "'x' is used twice"},
        {"f(x) -> x", NULL, "'x' is used twice"},
        {"f(x: f33)", NULL, "a dtype, int"},
        {"f(x, y = 1)", NULL, "expected none"},
        {"f(x, n: int = 1.5)", NULL, "one literal of that type"},
        {"f(x, s: string = 'none')", NULL, "without quotes"},
        {"f(x) -> a, b, c, d, e", NULL, "at most 4 results"},
        {"f(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)", NULL, "at most 16 parameters"},
        {"f(x) y", NULL, "'->'"},
        {"f(x)", "2 * x", "NAME=FORMULA"},
        {"f(x, n: int)", "n=1", "NAME=FORMULA"},
        {"f(x)", "x=(", "<gradient of f>"}};
    rn_custom_ops *ops = test_ops();
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        assert_fails(rn_custom_ops_add(ops, rows[i][0], NULL, do_nothing, rows[i][1], NULL),
                     RN_INVALID_ARGUMENT, rows[i][2]);
    assert_ok(rn_custom_ops_add(ops, "f(x, a: float = -inf)", NULL, do_nothing, "x=typo", NULL));
    rn_graph *graph;
    assert_fails(rn_custom_ops_parse(ops, "input x: f32[]; g = gradients(f(x), x)", &graph),
                 RN_INVALID_ARGUMENT, "<gradient of f>:1:3: unknown name 'typo'");
    rn_custom_ops_free(ops);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kind_of_argument_arrives),
                                       cmocka_unit_test(a_shape_may_follow_from_data),
                                       cmocka_unit_test(errors_name_the_op),
                                       cmocka_unit_test(gradients_are_formulas),
                                       cmocka_unit_test(it_is_placed_on_the_cpu_with_a_reason),
                                       cmocka_unit_test(the_builder_copies_and_saving_know_it),
                                       cmocka_unit_test(onnx_nodes_find_it),
                                       cmocka_unit_test(tensorflow_nodes_find_it),
                                       cmocka_unit_test(bad_declarations_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
