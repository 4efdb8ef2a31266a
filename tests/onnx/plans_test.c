/* The work that is left of an imported model once it is planned. */
#include <string.h>

#include "graph/graph.h"
#include "tests/onnx/writer.h"

/* How many ops of that type, or with NULL of any, leave work for a run. */
static int count_working(wire contents, const char *feeds, const char *op) {
    rn_session *session = session_from(contents);
    rn_report *report = explained(session, feeds, "y");
    int count = 0;
    const rn_placement_info *placement;
    for (size_t i = 0; (placement = rn_report_placement(report, i)); i++)
        count += (!op || !strcmp(placement->op, op)) && strncmp(placement->kernel, "none", 4) != 0;
    rn_report_free(report);
    rn_session_free(session);
    return count;
}

static wire random_weights(const char *name, int rank, const int64_t *dims) {
    static uint64_t seed = 1;
    wire proto = WIRE(wire_int(2, FLOAT), wire_string(8, name));
    float elements[512];
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        proto = WIRE(proto, wire_int(1, dims[axis]));
        count *= (size_t)dims[axis];
    }
    require(count <= RN_COUNT(elements));
    for (size_t i = 0; i < count; i++)
        elements[i] = (float)random_real(&seed, 0.1, 1);
    return WIRE_MESSAGE(5, proto, wire_bytes(9, elements, count * sizeof *elements));
}

static wire convolution(const char *from, const char *to, const char *filter) {
    rn_label raw = rn_label_printf("%s_raw", to);
    return WIRE(
        node("Conv", rn_label_printf("%s %s", from, filter).text, raw.text,
             ints_attribute("pads", "1 1 1 1")),
        node("BatchNormalization", rn_label_printf("%s v v v v", raw.text).text, to, NOTHING));
}

static void a_residual_network_keeps_one_transpose(void **state) {
    (void)state;
    wire contents = model(
        17,
        WIRE(input("x", FLOAT, "batch 2 height width"),
             random_weights("stem", 4, (int64_t[]){4, 2, 3, 3}),
             random_weights("w", 4, (int64_t[]){4, 4, 3, 3}),
             random_weights("v", 1, (int64_t[]){4}), random_weights("dense", 2, (int64_t[]){4, 3}),
             convolution("x", "a", "stem"), node("Relu", "a", "b", NOTHING),
             node("MaxPool", "b", "c", ints_attribute("kernel_shape", "2 2")),
             convolution("c", "d", "w"), node("Relu", "d", "e", NOTHING),
             convolution("e", "f", "w"), node("Add", "f c", "g", NOTHING),
             node("Relu", "g", "h", NOTHING), node("GlobalAveragePool", "h", "i", NOTHING),
             node("Flatten", "i", "j", NOTHING), node("Gemm", "j dense", "y", NOTHING)));
    const char *feeds =
        "x=[[[[1.0, 2, 3], [4, 5, 6], [7, 8, 9]], [[1, 0, 1], [0, 1, 0], [1, 0, 1]]]]";
    assert_int_equal(count_working(contents, feeds, "conv2d"), 3);
    assert_in_range(count_working(contents, feeds, "transpose"), 0, 1);
}

static void shape_arithmetic_leaves_no_step(void **state) {
    (void)state;
    wire contents =
        model(17, WIRE(input("x", FLOAT, "batch length 2"), initializer("one", "i64:1"),
                       initializer("first", "i64:[0]"), initializer("second", "i64:[1]"),
                       node("Relu", "x", "h", NOTHING), node("Shape", "h", "sizes", NOTHING),
                       node("Gather", "sizes one", "length", NOTHING),
                       node("Add", "length length", "twice", NOTHING),
                       node("Unsqueeze", "twice first", "tail", NOTHING),
                       node("Slice", "sizes first second", "head", NOTHING),
                       node("Concat", "head tail", "wanted", int_attribute("axis", 0)),
                       node("Reshape", "h wanted", "y", NOTHING)));
    assert_int_equal(count_working(contents, "x=[[[1.0, 2], [3, 4], [5, 6]]]", NULL), 1);
}

static wire lstm_over(const char *dims) {
    return model(17, WIRE(input("x", FLOAT, dims), random_weights("w", 3, (int64_t[]){1, 8, 1}),
                          random_weights("r", 3, (int64_t[]){1, 8, 2}),
                          node("LSTM", "x w r", "y", int_attribute("hidden_size", 2))));
}

static int count_loops(wire contents) {
    rn_graph *graph = NULL;
    assert_ok(rn_graph_load(wire_file(contents), &graph));
    int count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        count += strcmp(rn_node_op_name(graph->nodes.items[i].node), "while_loop") == 0;
    rn_graph_free(graph);
    return count;
}

static void one_step_of_a_recurrence_needs_no_loop(void **state) {
    (void)state;
    assert_int_equal(count_loops(lstm_over("1 batch 1")), 0);
    assert_int_equal(count_loops(lstm_over("length batch 1")), 1);
}

static int count_attentions(wire attention) {
    wire contents = model(23, WIRE(input("q", FLOAT, "1 2 3 1"), input("k", FLOAT, "1 1 3 1"),
                                   input("past", FLOAT, "1 1 1 1"), attention));
    return count_working(contents,
                         "q=[[[[1.0], [2], [3]], [[4], [5], [6]]]]; k=[[[[1.0], [2], [3]]]];"
                         "past=[[[[1.0]]]]",
                         "attention");
}

static void attention_and_rms_norm_reach_the_planner_whole(void **state) {
    (void)state;
    wire causal = int_attribute("is_causal", 1);
    assert_int_equal(count_attentions(node("Attention", "q k k", "y", NOTHING)), 1);
    assert_int_equal(count_attentions(node("Attention", "q k k _ past past", "y", causal)), 1);
    assert_int_equal(count_attentions(node("Attention", "q past past", "y", causal)), 1);
    assert_int_equal(
        count_attentions(node("Attention", "q k k", "y", float_attribute("softcap", 2))), 0);
    for (int i = 0; i < 2; i++) {
        const char *op = i ? "RMSNormalization" : "SimplifiedLayerNormalization";
        wire contents = model(23, WIRE(input("x", FLOAT, "2"), node(op, "x x", "y", NOTHING)));
        assert_int_equal(count_working(contents, "x=[1.0, 2]", "rms_norm"), 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_residual_network_keeps_one_transpose),
        cmocka_unit_test(attention_and_rms_norm_reach_the_planner_whole),
        cmocka_unit_test(shape_arithmetic_leaves_no_step),
        cmocka_unit_test(one_step_of_a_recurrence_needs_no_loop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
