/* What rn_graph_save writes: source that reads well, and that gives the very same bits. */
#include <string.h>

#include "tensor/dtype.h"
#include "tensor/tensor.h"
#include "tests/support/random_graph.h"
#include "tests/support/round_trip.h"
#include "tests/support/session.h"

enum { MOST_INPUTS = 4, RUNS = 3 };

static rn_tensor *feed_for(const rn_value *input, uint64_t *random) {
    int64_t dims[RN_MAX_RANK];
    int rank = RN_MAX(rn_value_rank(input), 0);
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = rn_value_dim(input, axis) < 0 ? 2 : rn_value_dim(input, axis);
    rn_tensor *tensor;
    assert_ok(rn_tensor_create(rn_value_dtype(input), rank, dims, &tensor));
    for (size_t i = 0; i < rn_tensor_count(tensor); i++) {
        rn_scalar number = {.f = random_real(random, 0.5, 3)};
        rn_scalar_store(tensor->dtype, tensor->data, (int64_t)i,
                        rn_scalar_cast(number, RN_F64, tensor->dtype));
    }
    return tensor;
}

/* Several runs, so that updates and random streams count too. */
static void check_same_results(const rn_graph *original, const rn_graph *copy) {
    rn_feed feeds[MOST_INPUTS];
    size_t count = rn_graph_count(original, RN_INPUTS);
    require(count <= MOST_INPUTS && rn_graph_count(original, RN_OUTPUTS));
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++) {
        const rn_value *input = rn_graph_at(original, RN_INPUTS, i);
        feeds[i] = (rn_feed){rn_value_name(input), feed_for(input, &random)};
    }
    const char *settings = "seed=7 sim_gpus=2 threads=1";
    rn_session *sessions[] = {session_of(original, settings), session_of(copy, settings)};
    for (size_t i = 0; i < RUNS * rn_graph_count(original, RN_OUTPUTS); i++) {
        const char *name = rn_value_name(rn_graph_at(original, RN_OUTPUTS, i / RUNS));
        assert_string_equal(rn_value_name(rn_graph_at(copy, RN_OUTPUTS, i / RUNS)), name);
        rn_fetch got[] = {{name, NULL}, {name, NULL}};
        for (int s = 0; s < 2; s++)
            assert_ok(rn_session_run(sessions[s], feeds, count, &got[s], 1));
        if (!rn_tensor_has_type(got[1].tensor, got[0].tensor->dtype, &got[0].tensor->shape) ||
            memcmp(got[0].tensor->data, got[1].tensor->data, rn_tensor_bytes(got[0].tensor)) != 0)
            fail_test("'%s' differs in\n%s", name, round_trip_source());
        for (int s = 0; s < 2; s++)
            rn_tensor_free(got[s].tensor);
    }
    for (int s = 0; s < 2; s++)
        rn_session_free(sessions[s]);
    for (size_t i = 0; i < count; i++)
        rn_tensor_free((rn_tensor *)feeds[i].tensor);
}

static void check_graph(rn_graph *graph) {
    rn_graph *copy;
    assert_ok(round_trip(graph, &copy));
    check_same_results(graph, copy);
    rn_graph_free(copy);
    rn_graph_free(graph);
}

static void check_writes(const char *source, const char *wanted) {
    rn_graph *graph;
    assert_ok(rn_graph_parse(source, &graph));
    check_graph(graph);
    if (!strstr(round_trip_source(), wanted))
        fail_test("wanted\n%s\nin\n%s", wanted, round_trip_source());
}

#define INPUTS "input x: f32[n, 4]\ninput k: i64[4]\ninput d: f64\n"

static void statements_come_back_as_they_were_written(void **state) {
    (void)state;
    static const char *const statements[] = {
        "y = (x + 1.0) * (x - (2.0 - x)) / (x * x)\n",
        "y = -x ** 2.0 + (-x) ** 2.0 - (-2.0) ** floor(x)\n",
        "y = (x ** x) ** x + x ** (x ** x)\n",
        "y = ~((x > 1.0) & (x < 2.0)) | ((x == 0.0) != (x >= 1.5))\n",
        "y = (k << 2 | 1) ^ k // 2 % 3\n",
        "y = x @ transpose(x) + matmul(x, x, transpose_b=true)\n",
        "y = x[:, 1:-1][::-1, none, ..., 0]\n",
        "y = (x + x)[-1, 0::-2]\n",
        "y = reduce_sum(reshape(x, [-1, 2]), axis=1, keepdims=true)\n",
        "y = pad(x, [[1, 0], [0, 2]], mode=\"REFLECT\")\n",
        "y = concat([x, [[1.0, 2.0, 3.0, 4.0]]])\n",
        "y = where(x > 1.0, x, -0.0)\n",
        "y = boolean_mask(x, x > 1.0)\n",
        "y = gather(k, [0, 3])\n",
        "y = x[:, k - 2][[0, -1]]\n",
        "y = x * [0.1, 1e-45, 3.4028235e+38, -inf]\n",
        "y = d * 0.1 + 0.30000000000000004\n",
        "y = k + [-9223372036854775808, 9223372036854775807, 0, 1]\n",
        "y = constant([18446744073709551615, 1], u64)\n",
        "y = constant([0.1, 6e-08], f16)\n",
        "y = constant([], i32)\n",
        "y = constant(2.0, f32) / 3.0\n",
        "y = cast(constant(0.1, f32), f64)\n",
        "y = range(constant(3, i64)) + cast(range(3), i64)\n",
        "scale = 2.0\ny = x * scale\nz = y\n",
        "a, b = split(x, 2, axis=1)\n",
        "a, = split(x, 1)\n",
        "var w = random_normal([4], stddev=0.1)\ny = relu(dropout(x * w, 0.5))\n",
        "y = random_uniform([3], dtype=f64, seed=3)\n",
        "var w = ones([4])\nloss = reduce_sum(x * w)\ng, h = gradients(loss, [w, x])\n",
        ("var w = ones([4])\nloss = reduce_sum((x * w) ** 2.0)\n"
         "step = adam(loss, learning_rate=0.1)\nafter = w\n"),
        ("with device(\"/device:GPU:1\") {\n  a = x * 2.0\n  b = a + 1.0\n}\n"
         "with colocate_with(a) {\n  c = b - 1.0\n}\n"),
        "`a.b/c:1` = x + 1.0\n`_` = -`a.b/c:1`\n`nan` = `_`\n`\\60\\5c\\0a\\ff \xc3\xa9` = `nan`\n",
        "y = relu(x + 1.0)\n`y/add` = -y\n",
    };
    for (size_t i = 0; i < RN_COUNT(statements); i++) {
        rn_text source = {0};
        rn_text_printf(&source, INPUTS "\n%s", statements[i]);
        check_writes(source.chars, source.chars);
        rn_text_release(&source);
    }
}

static void other_statements_are_reworded(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"y = add(x, multiply(x, 2))", "y = x + x * 2.0\n"},
        {"y = softmax(x, axis=-1)", "y = softmax(x)\n"},
        {"y = conv2d(x[none, ..., none], ones([1, 1, 1, 1]), [1, 1, 1, 1], 'valid')",
         "y = conv2d(x[none, ..., none], ones([1, 1, 1, 1]))\n"},
        {"_ = x * 3\ny = -x", "f64\n\ny = -x\n\noutput y\n"},
        {"_, b = top_k(x, 2)", "_, b = top_k(x, k=2)\n"},
        {"f32 = cast(k, f32)", "f32 = cast(k, \"f32\")\n"},
        {"def f(a) { h = a * a; return h }\ny = f(x + 1)",
         "`y/add` = x + 1.0\n`y/h` = `y/add` * `y/add`\ny = `y/h`\n"},
        {"y = reshape(constant([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, "
         "20, 21, 22, 23, 24, 25]), [5, 5])",
         "y = reshape(load(\"w\", \"y/constant\"), [5, 5])\n"},
        {"y = dropout(x, 0.5) + dropout(x, 0.25)", "`y/random_uniform_1` = random_uniform("},
        {"def f() { var w = random_normal([4]); return w }\ny = f()",
         "var y = `y/w/random_normal`\n"},
        {"def f(z) { a, b = gradients(add_n([x, z]), [x, z]); return a }\ng = f(-x)",
         "g = `g/a`\n"},
        {"a = 2.0\ng = gradients(a * x, a)", "g = gradients(a * x, a)\n"},
        {"var m = zeros([4]); var v = ones([4])\ny = moving_batch_norm(x, m, v) + m",
         "moving_batch_norm(x, m, v)\n"},
        {"g, norm = clip_by_global_norm([x, x * x], 1)", "where("},
        {"with device('CPU') { a = x * 2 }\nwith device('GPU:0') { y = a + 1 }\noutput y",
         "}\n\noutput y\n"},
    };
    for (size_t i = 0; i < RN_COUNT(pairs); i++) {
        rn_text source = {0};
        rn_text_printf(&source, INPUTS "%s", pairs[i][0]);
        check_writes(source.chars, pairs[i][1]);
        rn_text_release(&source);
    }
}

static void conds_and_loops_become_defs(void **state) {
    (void)state;
    check_writes(
        INPUTS
        "def more(i, s) { return i < k[0] + 2 }\n"
        "def step(i, s) {\n"
        "  def grow() { return concat([s, x]) }\n"
        "  def stay() { return -s }\n"
        "  return i + 1, cond(i % 2 == 0, grow, stay)\n"
        "}\n"
        "_, y = while_loop(more, step, [constant(0, i64), x * 2], shape_invariants=[[], [-1, 4]])",
        "def test_1(v2, v3) {\n  return v2 < k[0] + 2\n}\n"
        "def body_4(v5, v6) {\n"
        "  def then_7() {\n    return concat([v6, x])\n  }\n"
        "  def else_8() {\n    return -v6\n  }\n"
        "  `y/step/cond` = cond(v5 % 2 == 0, then_7, else_8)\n"
        "  return v5 + 1, `y/step/cond`\n}\n"
        "_, y = while_loop(test_1, body_4, [constant(0, i64), x * 2.0], shape_invariants=[[], [-1, "
        "4]])\n");
    check_writes(INPUTS
                 "def more(i, l) { return i < 3 }\n"
                 "def step(i, l) {\n"
                 "  with device(none) { item = x * cast(i, f32) }\n"
                 "  ok = assert(i < 9, 'a \"long\" loop')\n"
                 "  return i + 1, tensor_list_set_item(l, i, with_dependencies(item, [ok]))\n"
                 "}\n"
                 "with device('CPU') { _, l = while_loop(more, step, [0, tensor_list()]) }\n"
                 "y = tensor_list_stack(l, f32)",
                 "    with device(none) {\n      `l/");
}

static void types_keep_what_is_open(void **state) {
    (void)state;
    check_writes("n = 3\ninput a: f32[`batch size`, ?, n]\ninput b: u8[...]\noutput a, b",
                 "input a: f32[`batch size`, ?, 3]\ninput b: u8[...]\n");
}

static void a_long_chain_is_cut_into_statements(void **state) {
    (void)state;
    rn_graph *graph;
    assert_ok(rn_graph_create(&graph));
    const rn_value *x = rn_graph_input(graph, "x", "f32[2]");
    for (int i = 0; i < 5000; i++)
        x = rn_graph_op(graph, NULL, "negative", &x, 1, NULL);
    rn_graph_output(graph, x);
    check_graph(graph);
}

static void the_examples_survive(void **state) {
    (void)state;
    static const char *const paths[] = {"fashion/model.rnl", "placement/2_scopes.rnl",
                                        "placement/5_copies.rnl", "placement/7_variables.rnl"};
    for (size_t i = 0; i < RN_COUNT(paths); i++) {
        rn_graph *graph;
        assert_ok(rn_graph_load(rn_label_printf(RUNNEL_SOURCE_DIR "/examples/%s", paths[i]).text,
                                &graph));
        check_graph(graph);
    }
}

static void random_graphs_survive(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < (full_run() ? 2000U : 150U); seed++)
        check_changed_random_graph(seed % 2 ? &general_graphs : &imported_networks, 300000 + seed,
                                   8 + (int)(seed % 17), (int)(seed % 3), "sim_gpus=2", round_trip);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_come_back_as_they_were_written),
        cmocka_unit_test(other_statements_are_reworded),
        cmocka_unit_test(conds_and_loops_become_defs),
        cmocka_unit_test(types_keep_what_is_open),
        cmocka_unit_test(a_long_chain_is_cut_into_statements),
        cmocka_unit_test(the_examples_survive),
        cmocka_unit_test(random_graphs_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
