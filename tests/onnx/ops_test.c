/* Meanings that ONNX's suite does not try, on inputs whose ranks are unknown at load. */
#include <string.h>

#include "tensor/tensor.h"
#include "tests/onnx/writer.h"

/* The graph's inputs are those that `feeds` names. */
static void check(int opset, wire nodes, const char *feeds, const char *expected) {
    static const int codes[RN_BOOL + 1] = {[RN_F16] = FLOAT16, [RN_F32] = FLOAT, [RN_F64] = DOUBLE,
                                           [RN_I32] = INT32,   [RN_I64] = INT64, [RN_BOOL] = BOOL};
    for (const char *at = feeds; *at; at += strspn(at, "; ")) {
        int name = (int)strcspn(at, "="), whole = (int)strcspn(at, ";");
        rn_tensor *fed = tensor_from(rn_label_printf("%.*s", whole - name - 1, at + name + 1).text);
        nodes = WIRE(nodes, input(rn_label_printf("%.*s", name, at).text, codes[fed->dtype], NULL));
        rn_tensor_free(fed);
        at += whole;
    }
    rn_session *session = session_from(model(opset, nodes));
    assert_gives(session, feeds, "y", expected);
    rn_session_free(session);
}

static void old_opsets_keep_their_meanings(void **state) {
    (void)state;
    check(6, node("Add", "a b", "y", WIRE(int_attribute("broadcast", 1), int_attribute("axis", 0))),
          "a=[[1.0, 2], [3, 4]]; b=[10.0, 20]", "[[11, 12], [23, 24]]");
    check(11, node("Softmax", "x", "y", NOTHING), "x=[[[0.0, 0], [0, 0]]]",
          "[[[0.25, 0.25], [0.25, 0.25]]]");
    check(13, node("Softmax", "x", "y", NOTHING), "x=[[[0.0, 0], [0, 0]]]",
          "[[[0.5, 0.5], [0.5, 0.5]]]");
    check(1, node("Cast", "x", "y", string_attribute("to", "INT32")), "x=[1.5]", "[1]");
    check(1, node("Reshape", "x", "y", ints_attribute("shape", "0 1")), "x=[1.0, 2]", "[[1], [2]]");
    check(1, node("Pad", "x", "y", ints_attribute("paddings", "1 0")), "x=[1.0]", "[0, 1]");
    check(1, node("Tile", "x n axis", "y", NOTHING), "x=[[1.0, 2]]; n=2.0; axis=1.0",
          "[[1, 2, 1, 2]]");
    check(8,
          node("ImageScaler", "x", "y",
               WIRE(float_attribute("scale", 2), ints_attribute("bias", "1 -1"))),
          "x=[[[[1.0]], [[2]]]]", "[[[[3]], [[3]]]]");
    check(8,
          WIRE(node("Affine", "x", "a", float_attribute("beta", 1)),
               node("Scale", "a", "b", float_attribute("scale", 2)),
               node("DynamicSlice", "b from to", "y", NOTHING)),
          "x=[1.0, 2, 3]; from=[1]; to=[9]", "[6, 8]");
    check(10, node("Resize", "x s", "y", NOTHING), "x=[[1.0, 2, 3, 4, 5]]; s=[2, 0.6]",
          "[[1, 3, 5], [1, 3, 5]]");
}

static void numbers_may_come_with_the_run(void **state) {
    (void)state;
    check(13, node("Split", "x sizes", "a y", NOTHING), "x=[1.0, 2, 3]; sizes=i64:[1, 2]",
          "[2, 3]");
    wire many = NOTHING;
    for (int i = 0; i < 99; i++)
        many = WIRE(many, wire_string(2, rn_label_printf("part%d", i).text));
    check(13,
          WIRE(initializer("count", "i64:[100]"), initializer("zero", "i64:0"),
               initializer("one", "i64:1"), initializer("end", "i64:100"),
               node("Range", "zero end one", "x", NOTHING),
               node("Expand", "one count", "sizes", NOTHING),
               node("Split", "x sizes", "", WIRE(many, wire_string(2, "y")))),
          "", "[99]");
    check(18, node("ReduceMax", "x axes", "y", NOTHING), "x=[[1.0, 2], [3, 4]]; axes=i64:[]",
          "[[4]]");
    check(11, node("Range", "a b c", "y", NOTHING), "a=i64:[5]; b=i64:1; c=i64:1", "[]");
    check(15, node("BatchNormalization", "x s b b v", "y", float_attribute("epsilon", 0)),
          "x=[[[1.0, 2], [3, 4]]]; s=[2.0, 4]; b=[0.0, 1]; v=[1.0, 4]", "[[[2, 4], [5, 7]]]");
}

static void windows_at_the_edge(void **state) {
    (void)state;
    check(18,
          node("LpPool", "x", "y",
               WIRE(ints_attribute("kernel_shape", "2"), ints_attribute("strides", "2"),
                    int_attribute("ceil_mode", 1), int_attribute("p", 1))),
          "x=[[[1.0, -2, 3]]]", "[[[3, 3]]]");
    check(12, node("MaxPool", "x", "m y", ints_attribute("kernel_shape", "2")),
          "x=[[[1.0, 2, 2], [5, 4, 6]]]", "[[[1, 1], [3, 5]]]");
    check(22, node("MaxRoiPool", "x rois", "y", ints_attribute("pooled_shape", "1 2")),
          "x=[[[[-1.0, -2, 3], [-4, -5, 6]]]]; rois=[[0.0, 0, 1, 2, 1], [0, 2, 0, 5, 1]]",
          "[[[[-4, 6]]], [[[6, 0]]]]");
    check(22, node("Det", "x", "y", NOTHING), "x=[[[0.0, 1], [2, 0]], [[1, 2], [2, 8]]]",
          "[-2, 4]");
}

static wire sliding(const char *auto_pad, const char *size, const char *stride, wire more) {
    return WIRE(string_attribute("auto_pad", auto_pad), ints_attribute("kernel_shape", size),
                ints_attribute("strides", stride), more);
}

static void auto_pad_follows_the_specification(void **state) {
    (void)state;
    const char *x = "x=[[[1.0, 2, 3, 4, 5, 6, 7, 8]]]";
    wire rounds_up = int_attribute("ceil_mode", 1);
    check(22, node("MaxPool", "x", "y", sliding("VALID", "3", "2", rounds_up)), x, "[[[3, 5, 7]]]");
    check(22, node("MaxPool", "x", "y", sliding("NOTSET", "3", "2", rounds_up)), x,
          "[[[3, 5, 7, 8]]]");
    check(22, node("AveragePool", "x", "y", sliding("SAME_UPPER", "2", "3", rounds_up)), x,
          "[[[1.5, 4.5, 7.5]]]");
    check(22,
          node("LpPool", "x", "y",
               sliding("VALID", "2", "4", WIRE(rounds_up, int_attribute("p", 1)))),
          "x=[[[1.0, 2, 3, 4, 5]]]", "[[[3]]]");
    check(22,
          node("MaxPool", "x", "y",
               sliding("SAME_UPPER", "2", "1", ints_attribute("dilations", "2"))),
          x, "[[[2, 3, 4, 5, 6, 7, 8, 7]]]");
    /* The padding is -3, so the first window starts at the second cell. */
    check(22, node("MaxPool", "x", "y", sliding("SAME_UPPER", "1", "4", NOTHING)), x, "[[[2, 6]]]");
    check(22, node("MaxPool", "x", "m y", sliding("SAME_LOWER", "1", "4", NOTHING)), x,
          "[[[1, 5]]]");
    check(22, node("AveragePool", "x", "y", sliding("SAME_UPPER", "2", "4", NOTHING)), x,
          "[[[2.5, 6.5]]]");
}

static void edges_follow_the_specification(void **state) {
    (void)state;
    check(10, node("ReverseSequence", "x n", "y", NOTHING), "x=[[1.0, 2], [3, 4]]; n=i64:[0, 2]",
          "[[1, 4], [3, 2]]");
    check(15, node("Pow", "x n", "y", NOTHING), "x=f16:[-1]; n=[2049]", "[-1]");
    check(15, WIRE(initializer("n", "i64:16777217"), node("Pow", "x n", "y", NOTHING)), "x=[-1.0]",
          "[-1]");
    check(15, WIRE(initializer("n", "i64:3"), node("Pow", "x n", "y", NOTHING)), "x=[-2.0]",
          "[-8]");
    check(13, node("Clip", "x low", "y", NOTHING), "x=f16:[inf, -inf]; low=f16:0", "[65504, 0]");
    check(13, node("Clip", "x", "y", NOTHING), "x=f16:[inf, -inf]", "[65504, -65504]");
}

static void unique_sorts_slices_in_linear_memory(void **state) {
    (void)state;
    const char *x = "x=[[2, 1, 2, 1], [0, 5, 0, 4], [7, 7, 7, 7]]";
    wire along = int_attribute("axis", -1);
    check(11, node("Unique", "x", "y", along), x, "[[1, 1, 2], [4, 5, 0], [7, 7, 7]]");
    check(11, node("Unique", "x", "u first y", WIRE(along, int_attribute("sorted", 0))), x,
          "[0, 1, 0, 2]");
    rn_graph *graph =
        graph_from(model(11, WIRE(initializer("zero", "i64:0"), initializer("one", "i64:1"),
                                  initializer("pairs", "i64:[-1, 2]"), input("n", INT64, ""),
                                  node("Range", "zero n one", "all", NOTHING),
                                  node("Reshape", "all pairs", "x", NOTHING),
                                  node("Unique", "x", "u", int_attribute("axis", 0)),
                                  node("Shape", "u", "y", NOTHING))));
    rn_session *session = session_of(graph, "memory_limit=8M");
    assert_gives(session, "n=i64:40000", "y", "[20000, 2]");
    rn_session_free(session);
    rn_graph_free(graph);
}

static wire relus(int count) {
    wire names = NOTHING;
    while (count--)
        names = WIRE(names, wire_string(9, "Relu"));
    return WIRE_MESSAGE(5, wire_string(1, "activations"), names, wire_int(20, 8));
}

static void recurrences_respect_lengths_and_directions(void **state) {
    (void)state;
    wire both_ways = WIRE(string_attribute("direction", "bidirectional"), relus(2));
    const char *feeds = "x=[[[1.0], [1]], [[2], [2]]]; w=[[[1.0]], [[1]]]; r=[[[10.0]], [[10]]];"
                        "lengths=[2, 1]";
    check(14, node("RNN", "x w r _ lengths", "y", both_ways), feeds,
          "[[[[1], [1]], [[21], [1]]], [[[12], [0]], [[2], [0]]]]");
    check(14, node("RNN", "x w r _ lengths", "_ y", both_ways), feeds,
          "[[[12], [1]], [[21], [1]]]");
    /* The update gate is 0 and the reset gate 2, which reaches the bias only if it comes after. */
    feeds = "x=[[[1.0]]]; w=[[[0.0], [2], [1]]]; r=[[[0.0], [0], [3]]];"
            "b=[[0.0, 0, 0, 0, 0, 5]]; h=[[[1.0]]]";
    check(14, node("GRU", "x w r b _ h", "_ y", relus(2)), feeds, "[[[12]]]");
    check(
        14,
        node("GRU", "x w r b _ h", "_ y", WIRE(relus(2), int_attribute("linear_before_reset", 1))),
        feeds, "[[[17]]]");
    /* The gates are clipped to 2, so c = 2 * 1 + 2 * 2, which is not. */
    check(14, node("LSTM", "x w w _ _ _ c", "_ y", WIRE(relus(3), float_attribute("clip", 2))),
          "x=[[[9.0]]]; w=[[[1.0], [1], [1], [1]]]; c=[[[1.0]]]", "[[[12]]]");
}

static void loops_and_scans(void **state) {
    (void)state;
    wire doubling = graph_attribute(
        "body", WIRE(input("i", INT64, ""), input("go", BOOL, ""), input("v", FLOAT, "1"),
                     node("Concat", "v v", "next", int_attribute("axis", 0)),
                     node("ReduceSum", "next", "sum", NOTHING), outputs("go next"),
                     declared_output("sum", FLOAT, "1")));
    check(16, node("Loop", "n _ x", "y", doubling), "n=i64:2; x=[3.0]", "[3, 3, 3, 3]");
    check(16, node("Loop", "n _ x", "last y", doubling), "n=i64:2; x=[3.0]", "[[6], [12]]");
    check(16,
          WIRE(node("Loop", "n _ x", "last sums", doubling), node("Shape", "sums", "y", NOTHING)),
          "n=i64:0; x=[3.0]", "[0, 1]");
    wire summing =
        WIRE(graph_attribute("body", WIRE(input("s", FLOAT, NULL), input("e", FLOAT, NULL),
                                          node("Add", "s e", "t", NOTHING), outputs("t t"))),
             int_attribute("num_scan_inputs", 1));
    check(16,
          node("Scan", "s0 x", "last y",
               WIRE(summing, ints_attribute("scan_input_axes", "-1"),
                    ints_attribute("scan_input_directions", "1"),
                    ints_attribute("scan_output_axes", "1"))),
          "s0=[0.0, 0]; x=[[1.0, 2, 3], [4, 5, 6]]", "[[3, 5, 6], [6, 11, 15]]");
    check(8,
          node("Scan", "lengths s0 x", "last y", WIRE(summing, ints_attribute("directions", "1"))),
          "lengths=i64:[3, 2]; s0=[0.0, 0]; x=[[1.0, 2, 3], [4, 5, 6]]", "[[3, 5, 6], [5, 9, 0]]");
}

static void a_branch_that_the_shapes_rule_out_may_be_invalid(void **state) {
    (void)state;
    wire branches = WIRE(
        graph_attribute("then_branch",
                        WIRE(node("Squeeze", "x", "r", ints_attribute("axes", "0")), outputs("r"))),
        graph_attribute("else_branch", outputs("x")));
    check(11,
          WIRE(initializer("x", "[1.0, 2]"), initializer("one", "i64:1"),
               node("Size", "x", "size", NOTHING), node("Equal", "size one", "single", NOTHING),
               node("If", "single", "y", branches)),
          "", "[1, 2]");
}

/* The scores are equal, so each query gets the mean of the values that it sees. */
static void check_attention(const char *extra_inputs, const char *extra_feeds, wire attributes,
                            const char *expected) {
    check(25,
          WIRE(initializer("q", "[[[[0.0], [0], [0]]]]"),
               initializer("v", "[[[[2.0], [4], [12]]]]"),
               node("Attention", rn_label_printf("q q v %s", extra_inputs).text, "y", attributes)),
          extra_feeds, expected);
}

static void attention_sees_what_it_should(void **state) {
    (void)state;
    wire causal = int_attribute("is_causal", 1);
    check_attention("", "", WIRE(causal, int_attribute("left_window_size", 1)),
                    "[[[[2], [3], [8]]]]");
    check_attention(
        "", "", WIRE(int_attribute("left_window_size", 0), int_attribute("right_window_size", 1)),
        "[[[[3], [8], [12]]]]");
    check_attention("_ _ _ lengths", "lengths=i64:[2]", causal, "[[[[0], [2], [3]]]]");
    check_attention("mask", "mask=[[true, true], [false, false], [false, true]]", NOTHING,
                    "[[[[3], [0], [4]]]]");
}

static void floats_are_cast_by_their_bits(void **state) {
    (void)state;
    static const struct {
        int real, whole;
        const char *real_name, *whole_name, *numbers, *bits;
    } cases[] = {{FLOAT, INT32, "f32", "i32",
                  "[1, -2, 0.99999994, 1e-45, 3.4028235e38, -inf, -0.0, 0, nan]",
                  "[1065353216, -1073741824, 1065353215, 1, 2139095039, -8388608, -2147483648, 0, "
                  "2143289344]"},
                 {DOUBLE, INT64, "f64", "i64", "[8, -0.1, 5e-324, 1.7976931348623157e308]",
                  "[4620693217682128896, -4631501856787818086, 1, 9218868437227405311]"}};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        wire to_whole = int_attribute("to", cases[i].whole);
        check(26, node("BitCast", "x", "y", to_whole),
              rn_label_printf("x=%s:%s", cases[i].real_name, cases[i].numbers).text, cases[i].bits);
        check(26,
              WIRE(node("BitCast", "x", "real", int_attribute("to", cases[i].real)),
                   node("BitCast", "real", "y", to_whole)),
              rn_label_printf("x=%s:%s", cases[i].whole_name, cases[i].bits).text, cases[i].bits);
    }
    check(26, node("BitCast", "x", "y", int_attribute("to", BFLOAT16)), "x=f16:[1.875, -2]",
          "[1, -2]");
}

static void the_latest_opsets(void **state) {
    (void)state;
    const char *shifts = "a=[-8, -8, -8, 8]; b=[1, 32, -1, -1]";
    check(28, node("BitShift", "a b", "y", string_attribute("direction", "RIGHT")), shifts,
          "[-4, -1, -1, 0]");
    check(28, node("BitShift", "a b", "y", string_attribute("direction", "LEFT")), shifts,
          "[-16, 0, 0, 0]");
    wire mean = string_attribute("reduction", "mean");
    check(29, node("ScatterElements", "x at new", "y", mean), "x=[-1, 5]; at=[0, 0]; new=[-1, -2]",
          "[-2, 5]");
    check(29, node("ScatterND", "x at new", "y", mean), "x=[1.0, 5]; at=[[1]]; new=[2.0]",
          "[1, 3.5]");
    check(29, node("LogCumSumExp", "x", "y", int_attribute("axis", -1)),
          "x=[[-inf, -inf, -900, 900, 0, inf, inf]]", "[[-inf, -inf, -900, 900, 900, inf, inf]]");
    check(29, node("GroupedMatMul", "x w at b", "y", NOTHING),
          "x=[[1.0], [2]]; w=[[[10.0]], [[100]]]; at=[[1, 0], [0, 0]]; b=[[1.0], [2]]",
          "[[[102], [11]], [[21], [21]]]");
    check(29, node("CausalConvWithState", "x w", "y", int_attribute("dilation", 2)),
          "x=[[[1.0, 2, 3]]]; w=[[[10.0, 1]]]", "[[[1, 2, 13]]]");
    check(29,
          node("MeanVarianceNormalization", "x", "y",
               WIRE(ints_attribute("axes", ""), float_attribute("epsilon", 1))),
          "x=[1.0, 3]", "[-0.5, 0.5]");
    /* Two heads of values share one of keys. The state keeps the dtype of the past one. */
    check(29,
          node("LinearAttention", "k k v past", "read last y",
               WIRE(int_attribute("q_num_heads", 1), int_attribute("kv_num_heads", 1),
                    int_attribute("v_num_heads", 2))),
          "k=f16:[[[1], [2]]]; v=f16:[[[1, 2], [3, 4]]]; past=[[[[0.0]], [[100000]]]]",
          "[[[[[1]], [[100002]]], [[[7]], [[100010]]]]]");
    check(28,
          WIRE(node("SwiGLU", "a a", "b", float_attribute("alpha", 0)),
               node("GeGLU", "b a", "y", NOTHING)),
          "a=[10.0]", "[500]");
}

static void rare_arguments(void **state) {
    (void)state;
    check(18, node("Pad", "x pads v", "y", NOTHING), "x=[1, 2, 3]; pads=i64:[-4, 3]; v=7",
          "[7, 7]");
    check(11, node("Unique", "x", "y", NOTHING), "x=[true, false, true]", "[false, true]");
    check(18,
          WIRE(node("Optional", "x", "o", NOTHING), node("OptionalGetElement", "o", "e", NOTHING),
               node("OptionalHasElement", "o", "has", NOTHING),
               node("OptionalHasElement", "_", "lacks", NOTHING),
               node("Concat", "e e", "twice", int_attribute("axis", 0)),
               node("Xor", "has lacks", "differ", NOTHING),
               node("And", "differ twice", "y", NOTHING)),
          "x=[true]", "[true, true]");
    check(13, node("Gemm", "a a c", "y", float_attribute("alpha", 0.5F)), "a=[[3]]; c=[1]",
          "[[5]]");
    check(18, node("ScatterElements", "x at new", "y", string_attribute("reduction", "add")),
          "x=[false, false]; at=[1, 1]; new=[true, false]", "[false, true]");
    check(16, node("GridSample", "x at", "y", string_attribute("mode", "nearest")),
          "x=[[[[false, true]]]]; at=[[[[0.5, 0], [-0.5, 0]]]]", "[[[[true, false]]]]");
    /* Statistics that f16 cannot hold. */
    check(15, node("BatchNormalization", "x s b b v", "y", float_attribute("epsilon", 0)),
          "x=f16:[[512]]; s=[1.0]; b=[0.0]; v=[262144.0]", "[[1]]");
}

/* An exported atan2 gives pi for a negative number only if its imaginary part is above 0. */
static void a_negative_mean_has_the_phase_pi(void **state) {
    (void)state;
    check(17,
          WIRE(initializer("step", "i64:2"), initializer("window", "[1.0, 1]"),
               node("STFT", "x step window", "spectra", NOTHING),
               node("Sign", "spectra", "y", NOTHING)),
          "x=[[-1.0, -2, 0, 0]]", "[[[[-1, 1], [1, 0]], [[0, 0], [0, 0]]]]");
}

static void the_hamming_window_changed_in_opset_29(void **state) {
    (void)state;
    check(17, node("HammingWindow", "n", "y", NOTHING), "n=2", "[0.08695652, 1]");
    check(29, node("HammingWindow", "n", "y", NOTHING), "n=2", "[0.08, 1]");
    check(29, node("HammingWindow", "n", "y", float_attribute("beta", 0.04F)), "n=2",
          "[0.5, 0.58]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_negative_mean_has_the_phase_pi),
        cmocka_unit_test(the_hamming_window_changed_in_opset_29),
        cmocka_unit_test(old_opsets_keep_their_meanings),
        cmocka_unit_test(numbers_may_come_with_the_run),
        cmocka_unit_test(windows_at_the_edge),
        cmocka_unit_test(auto_pad_follows_the_specification),
        cmocka_unit_test(edges_follow_the_specification),
        cmocka_unit_test(unique_sorts_slices_in_linear_memory),
        cmocka_unit_test(recurrences_respect_lengths_and_directions),
        cmocka_unit_test(loops_and_scans),
        cmocka_unit_test(attention_sees_what_it_should),
        cmocka_unit_test(floats_are_cast_by_their_bits),
        cmocka_unit_test(the_latest_opsets),
        cmocka_unit_test(rare_arguments),
        cmocka_unit_test(a_branch_that_the_shapes_rule_out_may_be_invalid)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
