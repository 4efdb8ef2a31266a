/* What the language makes of a program at load: types, names and device requests. */
#include "graph/node.h"
#include "tests/graph/describe.h"

static void check_types(const char *inputs, const char *const rows[][2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        rn_text source = {0};
        rn_text_printf(&source, "%s\n%s", inputs, rows[i][0]);
        rn_graph *graph = parsed(rn_text_chars(&source));
        expect_text(rows[i][0], type_of(value_named(graph, "y")).text, rows[i][1]);
        rn_graph_free(graph);
        rn_text_release(&source);
    }
}

static void declared_types(void **state) {
    static const char *const rows[][2] = {{"input y: f32", "f32[]"},
                                          {"input y: bool[]", "bool[]"},
                                          {"input y: u8[batch, 28 * 28, 0]", "u8[batch, 784, 0]"},
                                          {"input y: float64[?, None, -1]", "f64[?, ?, ?]"},
                                          {"input y: i64[...]", "i64[...]"},
                                          {"input x, y: f16[n]", "f16[n]"},
                                          {"d = 8; t = bf16; input y: t[d, d // 2]", "bf16[8, 4]"},
                                          {"y = 1", "i32[]"},
                                          {"y = [[1, 2.5]]", "f32[1, 2]"},
                                          {"y = 1 < 2", "bool[]"},
                                          {"var y = 0.5", "f32[]"},
                                          {"var y = random_normal((3, 1), seed=1)", "f32[3, 1]"}};
    check_types("", rows, RN_COUNT(rows));
}

static void shapes_known_at_load(void **state) {
    static const char *const rows[][2] = {
        {"y = x * 2 + [1, 2, 3]", "f32[n, 4, 3]"},
        {"y = x @ ones([3, 5])", "f32[n, 4, 5]"},
        {"y = reshape(x, [shape(x)[0], -1])", "f32[n, 12]"},
        {"y = zeros(shape(x))", "f32[n, 4, 3]"},
        {"y = zeros(cast(shape(x), i64)[::-1])", "f32[3, 4, n]"},
        {"y = zeros(concat([shape(x)[:1], [7]], 0))", "f32[n, 7]"},
        {"a, b, c = shape(x); y = zeros([c * b, a])", "f32[12, n]"},
        {"y = zeros([shape(x)[0] * 2, 3])", "f32[?, 3]"},
        {"y = zeros([size(x), size(x[0]), rank(x)])", "f32[?, 12, 3]"},
        {"y = zeros([k, 2])", "f32[?, 2]"},
        {"y = zeros([reduce_prod(shape(x)[1:])])", "f32[12]"},
        {"y = zeros([cast(sqrt(cast(shape(x)[1], f32)), i32)])", "f32[2]"},
        {"two = 2; y = top_k(x, two)[1]", "i32[n, 4, 2]"},
        {"var v = [2, 3]; y = zeros(v)", "f32[?, ?]"},
        {"var v = [2, 3]; y = zeros(assign(v, [4, 5]))", "f32[?, ?]"},
        {"var v = zeros([2, 3]); y = zeros(shape(v))", "f32[2, 3]"},
        {"y = zeros(cast(random_uniform([1], seed=1), i32))", "f32[?]"},
        {"zero = 0; y = zeros([1 // zero])", "f32[?]"},
        {"y = x[:, 1:-1, ::2]", "f32[n, 2, 2]"},
        {"y = x[..., none, 0]", "f32[n, 4, 1]"},
        {"y = x[k]", "f32[4, 3]"},
        {"y = x[:, [0, 1]]", "f32[n, 2, 3]"},
        {"y = x[:, k:]", "f32[n, ?, 3]"},
        {"y = x[x > 0]", "f32[?]"},
        {"y = any[..., k] + 1", "f32[...]"}};
    check_types("input x: f32[n, 4, 3]; input k: i32; input any: f32[...]", rows, RN_COUNT(rows));
}

static void other_ways_to_write(void **state) {
    static const char *const rows[][2] = {
        {"y = tf.nn.relu(tf.cast(x, tf.float64))[tf.newaxis]", "f64[1, n, 3]"},
        {"y = tf.random.normal([2], seed=1)", "f32[2]"},
        {"y = reduce_sum(x, # why\n  axis=1,\n  keepdims=True,\n)", "f32[n, 1]"},
        {"y = x + \\\n 1;;", "f32[n, 3]"},
        {"with tf.device('GPU')\n{\n\ty = x\n}", "f32[n, 3]"},
        {"output = x; input = shape(input=output); var, y = split(input, 2)", "i32[1]"},
        {"shape = shape(x); y = shape(shape)", "i32[1]"},
        {"gr\303\266\303\237e\302\240= x; y = gr\303\266\303\237e", "f32[n, 3]"},
        {"pair = [x, x]; y = concat(pair, axis=1)", "f32[n, 6]"},
        {"def f(a, act=relu, t=f16) { return cast(act(a), t) } y = f(x, act=tanh)", "f16[n, 3]"},
        {"def f(a) { def g(b) { return a @ b }; return g(ones([3, 1])) }; y = f(x)", "f32[n, 1]"},
        {"def f(a, b=a) { return [a, b] }; y = stack(f(x))", "f32[2, n, 3]"}};
    check_types("input x: f32[n, 3]", rows, RN_COUNT(rows));
}

static void every_value_has_a_name(void **state) {
    static const char *const rows[][2] = {
        {"y = relu(x @ x + x + 1)", "x y/matmul y/add y/constant y/add_1 y"},
        {"y = x", "x y"},
        {"y = -x[:]; input any: f32[...]; z = -any[:]", "x y any z/strided_slice z"},
        {"v, i = top_k(x, 2)", "x v i"},
        {"_, i = top_k(x, 2); _, j = top_k(x, 1)", "x i/top_k i j/top_k j"},
        {"t = top_k(x, 2); y = t[1]", "x t t:1 y"},
        {"y = top_k(x)[0] + top_k(x)[0]", "x y/top_k y/top_k:1 y/top_k_1 y/top_k_1:1 y"},
        {"var w = 1.0", "x w/constant w"},
        {"def f(p) { h = -p; return h * h }; a = f(x)", "x a/h a"},
        {"def f(p) { h = -p; return h * h }; a = f(f(x)) + f(x)",
         "x a/f/h a/f/multiply a/f_1/h a/f_1/multiply a/f_2/h a/f_2/multiply a"},
        {"def g(p) { k = -p; return -k }; def f(p) { h = g(p); return -h }; a = f(x)",
         "x a/h/k a/h a"},
        {"def f(p) { add = -p; return -add }; a = f(x + x)", "x a/add_1 a/add a"},
        {"def f(p) { return p }; a = f(x)", "x a"},
        {"def f(p) { h = -p; return h, h }; a, b = f(x)", "x a b"},
        {"def f(p) { var w = 1.0; return p * w }; a = f(x); b = f(x)",
         "x a/w/constant a/w a b/w/constant b/w b"},
        {"output -x", "x unnamed/negative"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph = parsed(rn_label_printf("input x: f32[3, 3]\n%s", rows[i][0]).text);
        expect_text(rows[i][0], names_in(graph, RN_NODES).text, rows[i][1]);
        for (size_t n = 0; n < rn_graph_count(graph, RN_NODES); n++) {
            const rn_value *value = rn_graph_at(graph, RN_NODES, n);
            assert_ptr_equal(value_named(graph, rn_value_name(value)), value);
        }
        rn_graph_free(graph);
    }
}

static void finding_names(void **state) {
    rn_graph *graph = parsed("input x: f32[3]\n"
                             "def f(p) { h = p + 1; return h }\n"
                             "hidden = f(x)\n"
                             "v, i = top_k(x); both = [v, v]; mode = 'SAME'");
    assert_ptr_equal(value_named(graph, "x:0"), value_named(graph, "x"));
    assert_ptr_equal(value_named(graph, "hidden/h"), value_named(graph, "hidden"));
    assert_ptr_equal(value_named(graph, "i:0"), rn_value_result(value_named(graph, "v"), 1));
    const rn_node *node = rn_port_of(value_named(graph, "hidden"))->node;
    assert_string_equal(node->name, "hidden");
    assert_string_equal(node->location, "<source>:2:18");
    assert_true(node->named_by_user);
    assert_false(rn_port_of(value_named(graph, "hidden/h/constant"))->node->named_by_user);
    const rn_value *value = NULL;
    assert_fails(rn_graph_find(graph, "hiden", &value), RN_NOT_FOUND, "did you mean 'hidden'?");
    assert_fails(rn_graph_find(graph, "x:1", &value), RN_NOT_FOUND, "'x:1'");
    assert_fails(rn_graph_find(graph, "both", &value), RN_NOT_FOUND, "'both' is a list");
    assert_fails(rn_graph_find(graph, "mode", &value), RN_NOT_FOUND, "'mode' is a string");
    assert_fails(rn_graph_find(graph, "f", &value), RN_NOT_FOUND, "'f' is a def");
    rn_graph_free(graph);
}

static void outputs(void **state) {
    static const char *const rows[][2] = {
        {"", ""},
        {"a = -x; b = -a; c = x + 1", "b c"},
        {"a = -x; b = -a; output a; c = -b; output c, x, a", "a c x"},
        {"t = top_k(x); output t", "t t:1"},
        {"def f(p) { h = -p; return -h }; a = f(x); output 'a/h'", "a/h"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph = parsed(rn_label_printf("input x: f32[3]\n%s", rows[i][0]).text);
        expect_text(rows[i][0], names_in(graph, RN_OUTPUTS).text, rows[i][1]);
        rn_graph_free(graph);
    }
}

static void device_scopes(void **state) {
    rn_graph *graph = parsed("input x: f32\n"
                             "def on(where, p) { with device(where) { return -p } }\n"
                             "with device('/job:localhost/gpu:1') {\n"
                             "  a = -x\n"
                             "  b = on('cpu', a)\n"
                             "  with device(none) { c = -b }\n"
                             "  with colocate_with(b) { with device('gpu:0') { d = -c } }\n"
                             "  e = -d\n"
                             "}\n"
                             "f = -e");
    static const char *const rows[][2] = {{"a", "/job:localhost/device:GPU:1"},
                                          {"b", "/job:localhost/device:CPU:*"},
                                          {"c", ""},
                                          {"e", "/job:localhost/device:GPU:1"},
                                          {"f", ""}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        const rn_value *value = value_named(graph, rows[i][0]);
        expect_text(rows[i][0], rn_value_device(value), rows[i][1]);
        assert_null(rn_port_of(value)->node->request->colocated);
    }
    assert_ptr_equal(rn_port_of(value_named(graph, "d"))->node->request->colocated,
                     rn_port_of(value_named(graph, "b"))->node);
    rn_graph_free(graph);
}

/* The comments at the top of graph/node.h and graph/dsl/evaluator.h show these nodes. */
static void the_worked_example_is_true(void **state) {
    rn_graph *graph =
        parsed("input x: f32[n, 4]; w = [[1.0, 2, 3], [4, 5, 6], [7, 8, 9], [0, 0, 0]]\n"
               "b = [1.0, 2, 3]; y = relu(x @ w + b)");
    expect_text("nodes", names_in(graph, RN_NODES).text, "x w b y/matmul y/add y");
    expect_text("y", type_of(value_named(graph, "y")).text, "f32[n, 3]");
    rn_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_worked_example_is_true),
                                       cmocka_unit_test(declared_types),
                                       cmocka_unit_test(shapes_known_at_load),
                                       cmocka_unit_test(other_ways_to_write),
                                       cmocka_unit_test(every_value_has_a_name),
                                       cmocka_unit_test(finding_names),
                                       cmocka_unit_test(outputs),
                                       cmocka_unit_test(device_scopes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
