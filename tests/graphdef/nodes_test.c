/* Constants, names, feeds, control inputs, devices, and the guess at a graph's outputs. */
#include "base/text.h"
#include "tests/graphdef/sketch.h"
#include "tests/support/round_trip.h"

#define X "x Placeholder dtype=f32;"

static void check_constant(int dtype, const char *dims, wire fields, const char *literal) {
    assert_gives(session_from(sketch_constant(dtype, dims, fields), ""), "", "c", literal);
}

static void constants_in_each_encoding(void **state) {
    (void)state;
    const float floats[] = {1.5F, -2};
    const double wide = 0.1;
    check_constant(1, "2", wire_bytes(4, floats, sizeof floats), "[1.5, -2]");
    check_constant(1, "2", wire_bytes(5, floats, sizeof floats), "[1.5, -2]");
    check_constant(1, "2", WIRE(wire_float(5, 3), wire_bytes(5, floats, 4)), "[3, 1.5]");
    check_constant(1, "4", wire_bytes(5, floats, sizeof floats), "[1.5, -2, -2, -2]");
    check_constant(1, "1", wire_bytes(5, floats, sizeof floats), "[1.5]");
    check_constant(1, "1,2", (wire){0}, "[[0, 0]]");
    check_constant(1, "0", wire_float(5, 3), "[]");
    check_constant(2, "", wire_bytes(6, &wide, sizeof wide), "0.1");
    check_constant(3, "2", WIRE_MESSAGE(7, wire_varint((uint64_t)-5), wire_varint(300)),
                   "[-5, 300]");
    check_constant(4, "2", wire_int(7, 200), "[200, 200]");
    check_constant(5, "", wire_int(7, -300), "-300");
    check_constant(6, "", wire_int(7, -3), "-3");
    check_constant(9, "", wire_int(10, -5000000000), "-5000000000");
    check_constant(10, "2", WIRE(wire_int(11, 0), wire_int(11, 256)), "[false, true]");
    check_constant(14, "", wire_int(13, 0x3fc0), "1.5");
    check_constant(17, "", wire_int(7, 60000), "60000");
    check_constant(19, "", wire_int(13, 0xc100), "-2.5");
    check_constant(22, "", wire_int(16, 4000000000), "4000000000");
    check_constant(23, "", wire_int(17, -1), "18446744073709551615");
}

static void a_vast_constant_takes_no_memory_until_it_is_run(void **state) {
    (void)state;
    const wire lists[] = {wire_int(7, 4), WIRE(wire_int(7, 9), wire_int(7, 4))};
    for (size_t i = 0; i < RN_COUNT(lists); i++) {
        wire readers = sketch("s Shape c; a Const value=i32:[0,1]; t Sum c a;");
        assert_gives(
            session_from(WIRE(sketch_constant(3, "1000000,1000000", lists[i]), readers), ""), "",
            "s", "[1000000, 1000000]");
        assert_gives(session_from(WIRE(sketch_constant(3, "10,10", lists[i]), readers), ""), "",
                     "t", i ? "405" : "400");
    }
}

static void every_output_has_its_name_and_can_be_fed(void **state) {
    (void)state;
    rn_session *s = sketched("a/sum AddV2 top:0 same; same Identity top; top TopKV2 x k;"
                             "k Const value=i32:2;" X);
    assert_gives(s, "x=[1.0, 5, 3]", "a/sum:0", "[10, 6]");
    assert_gives(s, "x=[1.0, 5, 3]", "top:1", "[1, 2]");
    assert_gives(s, "x:0=[1.0, 5, 3]; same:0=[1.0, 1]", "a/sum", "[6, 4]");
    assert_gives(s, "x=[1.0, 5, 3]; k=1", "a/sum", "[10]");
    assert_gives(s, "top=[7.0]", "a/sum", "[14]");
}

static void placeholders(void **state) {
    (void)state;
    assert_gives(sketched("version 21; x Placeholder dtype=f32 shape=<>;"), "x=[1.0]", "x", "[1]");
    assert_fails(
        run_status(sketched("version 22; x Placeholder dtype=f32 shape=<>;"), "x=[1.0]", "x"),
        RN_INVALID_ARGUMENT, "must be f32[]");
    rn_session *s = sketched("d Const value=i32:[2]; n PlaceholderWithDefault d shape=<-1>;"
                             "v Const value=f32:3; y Fill n v; z Neg y;");
    assert_gives(s, "", "z", "[-3, -3]");
    assert_gives(s, "n=[1, 1]", "z", "[[-3]]");
    assert_gives(s, "y=[1.0]", "z", "[-1]");
}

static void a_converted_default_keeps_its_declared_shape(void **state) {
    (void)state;
    rn_graph *converted = NULL;
    rn_graph *graph =
        graph_from(sketch("d Const value=i32:[2]; n PlaceholderWithDefault d shape=<-1>;"
                          "v Const value=f32:3; y Fill n v;"));
    rn_session *s = NULL;
    assert_ok(round_trip(graph, &converted));
    assert_ok(rn_session_create(converted, NULL, &s));
    assert_gives(s, "", "y", "[3, 3]");
    assert_gives(s, "n=[1, 1]", "y", "[[3]]");
    rn_session_free(s);
    rn_graph_free(converted);
    rn_graph_free(graph);
}

static void an_ensured_shape_is_checked(void **state) {
    (void)state;
    rn_session *s = sketched(X "y EnsureShape x shape=<-1,2>; scalar EnsureShape x shape=<>;");
    assert_gives(s, "x=1.0", "scalar", "1");
    assert_fails(run_status(s, "x=[1.0]", "scalar"), RN_INVALID_ARGUMENT, "declared as f32[]");
    assert_fails(run_status(s, "x=[[1.0]]", "y"), RN_INVALID_ARGUMENT, "declared as f32[?, 2]");
}

static void a_vast_constant_does_not_count_results(void **state) {
    (void)state;
    wire readers = sketch(X "zero Const value=i32:0; y SplitV x c zero num_split=2; z Unpack c;");
    rn_session *s = session_from(WIRE(sketch_constant(3, "400000", wire_int(7, 1)), readers), "");
    assert_fails(run_status(s, "x=[1.0]", "y:1"), RN_UNSUPPORTED, "SplitV");
    assert_fails(run_status(s, "", "z"), RN_UNSUPPORTED, "Unpack");
}

static void unsupported_ops_matter_only_if_needed(void **state) {
    (void)state;
    rn_session *s = sketched(X "q Qr x T=f32; m Cholesky q:1; y Neg m T=f32; fine Neg x;"
                               "it IteratorGetNext output_types={f32,i64,u8};"
                               "picked GatherV2 x u zero Tindices=i64; u RaggedRange x T=f32;"
                               "zero Const value=i32:0; w Const value=f32:[1,2];"
                               "bad MatMul w zero;");
    assert_gives(s, "x=1.0", "fine", "-1");
    assert_fails(run_status(s, "x=1.0", "y"), RN_UNSUPPORTED, "Qr, Cholesky");
    assert_contains(rn_error_message(), "Qr, at the node 'q'");
    assert_contains(rn_error_message(), "Cholesky, at the node 'm'");
    assert_gives(s, "m:0=[2.0]", "y", "[-2]");
    assert_gives(s, "it:1=i64:[2]", "it:1", "[2]");
    assert_gives(s, "x=[4.0, 5]; u=i64:1", "picked", "5");
    assert_fails(run_status(s, "", "bad"), RN_UNSUPPORTED, "MatMul, at the node 'bad': matmul");
}

static void control_inputs_run_their_checks(void **state) {
    (void)state;
    rn_session *s =
        sketched(X "zero Const value=f32:0; positive Greater x zero;"
                   "text Const value=string:too_small;"
                   "check Assert positive text x T={string,f32}; group NoOp ^check ^text;"
                   "y Identity zero ^group; finite CheckNumerics x message='wild';"
                   "z Const ^finite value=i32:1; odd Launch; w Identity zero ^odd;");
    assert_gives(s, "x=1.0", "y", "0");
    assert_ok(run_status(s, "x=1.0", "group check"));
    const char *const failing[] = {"y", "group", "check"};
    for (size_t i = 0; i < RN_COUNT(failing); i++) {
        assert_fails(run_status(s, "x=-2.5", failing[i]), RN_INVALID_ARGUMENT, "too_small");
        assert_contains(rn_error_message(), "-2.5");
    }
    assert_fails(run_status(s, "x=inf", "z"), RN_INVALID_ARGUMENT, "wild");
    assert_fails(run_status(s, "", "w"), RN_UNSUPPORTED, "Launch");
}

static void devices_and_colocation_reach_the_placer(void **state) {
    (void)state;
    rn_session *s = session_from(
        sketch(X "a Exp x /job:localhost/replica:0/task:0/device:GPU:1; b Neg a /cpu:0;"
                 "c Sin b _class=@a; early Cos c _class=@late; late Tanh early /device:CPU:0;"
                 "free Abs late _class=@pruned; odd Neg x /device:GPU:first;"),
        "sim_gpus=2");
    const char *const wanted[][2] = {{"a", "GPU:1"},     {"b", "CPU:0"},    {"c", "GPU:1"},
                                     {"early", "CPU:0"}, {"late", "CPU:0"}, {"free", "GPU:0"}};
    rn_report *report = explained(s, "x=[1.0]", "free");
    for (size_t i = 0; i < RN_COUNT(wanted); i++)
        assert_contains(placement_of(report, wanted[i][0])->device, wanted[i][1]);
    assert_contains(placement_of(report, "c")->reason, "colocated with 'a'");
    rn_report_free(report);
    assert_fails(run_status(s, "x=1.0", "odd"), RN_UNSUPPORTED, "bad device");
}

static void check_listed(const char *text, rn_graph_list list, const char *wanted) {
    rn_graph *graph = graph_from(sketch(text));
    rn_label names = {""};
    for (size_t i = 0; i < rn_graph_count(graph, list); i++)
        rn_label_append(&names, "%s%s", i ? " " : "", rn_value_name(rn_graph_at(graph, list, i)));
    rn_graph_free(graph);
    assert_string_equal(names.text, wanted);
}

static void inputs_and_outputs_are_guessed(void **state) {
    (void)state;
    const char *training = X "w Const value=f32:1; w/read Identity w; spare Neg w; y Mul x w;"
                             "save SaveV2 y; z Neg y; init NoOp ^z; t Placeholder dtype=i32;";
    check_listed(training, RN_INPUTS, "x t");
    check_listed(training, RN_OUTPUTS, "z");
    check_listed("w Const value=f32:1; spare Const value=f32:1; y Neg w;", RN_OUTPUTS, "y");
    check_listed("w Const value=f32:1;", RN_OUTPUTS, "w");
    check_listed(X "t TopK x k=1; n FusedBatchNorm x x x x x;", RN_OUTPUTS, "t t:1 n");
    check_listed(X "text Const value=string:spare; e Enter x; m Merge e n; test IsNan m;"
                   "l LoopCond test; s Switch m l; n NextIteration s:1; y Exit s;",
                 RN_OUTPUTS, "y");
    check_listed(X "loss Exp x; train/gradients/mul Mul loss x;", RN_OUTPUTS, "loss");
    check_listed(X "p IsNan x; s Switch x p; spare Neg s; y Exp x;", RN_OUTPUTS, "y");
    check_listed(X "a Neg x; y Identity x ^a;", RN_OUTPUTS, "y");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_in_each_encoding),
        cmocka_unit_test(a_vast_constant_takes_no_memory_until_it_is_run),
        cmocka_unit_test(every_output_has_its_name_and_can_be_fed),
        cmocka_unit_test(placeholders),
        cmocka_unit_test(a_converted_default_keeps_its_declared_shape),
        cmocka_unit_test(an_ensured_shape_is_checked),
        cmocka_unit_test(a_vast_constant_does_not_count_results),
        cmocka_unit_test(unsupported_ops_matter_only_if_needed),
        cmocka_unit_test(control_inputs_run_their_checks),
        cmocka_unit_test(devices_and_colocation_reach_the_placer),
        cmocka_unit_test(inputs_and_outputs_are_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
