/* What goes wrong in sequences, branches and ops that runnel lacks, and which node is blamed. */
#include "base/memory.h"
#include "tests/onnx/writer.h"

static void check_refusal(wire graph, const char *feeds, rn_status status, const char *message) {
    rn_session *session = session_from(model(20, graph));
    assert_fails(run_status(session, feeds, "y"), status, message);
    rn_session_free(session);
}

static void a_position_outside_a_sequence_is_an_error(void **state) {
    const wire makers[] = {node("SequenceConstruct", "x x", "s", NOTHING),
                           node("SplitToSequence", "x", "s", NOTHING)};
    const wire users[] = {node("SequenceAt", "s at", "y", NOTHING),
                          WIRE(node("SequenceErase", "s at", "t", NOTHING),
                               node("SequenceLength", "t", "y", NOTHING)),
                          WIRE(node("SequenceInsert", "s x at", "t", NOTHING),
                               node("SequenceLength", "t", "y", NOTHING))};
    for (size_t i = 0; i < RN_COUNT(makers) * RN_COUNT(users); i++) {
        wire graph = WIRE(input("x", FLOAT, "2"), makers[i % 2], users[i / 2]);
        rn_session *fed = session_from(model(20, WIRE(graph, input("at", INT64, ""))));
        assert_ok(run_status(fed, "x=[1.0, 2]; at=i64:-2", "y"));
        assert_int_equal(run_status(fed, "x=[1.0, 2]; at=i64:3", "y"), RN_INVALID_ARGUMENT);
        assert_int_equal(run_status(fed, "x=[1.0, 2]; at=i64:-3", "y"), RN_INVALID_ARGUMENT);
        rn_session_free(fed);
        rn_session *known = session_from(model(20, WIRE(graph, initializer("at", "i64:3"))));
        require(run_status(known, "x=[1.0, 2]", "y") != RN_OK);
        rn_session_free(known);
    }
}

static void the_sizes_of_a_split_must_make_up_its_axis(void **state) {
    wire graph = WIRE(input("x", FLOAT, "n"), input("sizes", INT64, NULL),
                      node("SplitToSequence", "x sizes", "s", NOTHING),
                      node("ConcatFromSequence", "s", "y", int_attribute("axis", 0)));
    static const char *const feeds[] = {"x=[1.0, 2]; sizes=i64:[1, 2]", "x=[1.0, 2]; sizes=i64:0",
                                        "x=[1.0, 2]; sizes=i64:[3, -1]"};
    for (size_t i = 0; i < RN_COUNT(feeds); i++)
        check_refusal(graph, feeds[i], RN_INVALID_ARGUMENT, "sizes");
}

static void a_sequence_is_never_taken_for_a_tensor(void **state) {
    wire x = input("x", FLOAT, "1");
    check_refusal(WIRE(x, node("SequenceConstruct", "x", "y", NOTHING), outputs("y")), "x=[1.0]",
                  RN_UNSUPPORTED, "it is a sequence, and only tensors can be fetched");
    check_refusal(
        WIRE(x, node("SequenceConstruct", "x", "s", NOTHING), node("Neg", "s", "y", NOTHING)),
        "x=[1.0]", RN_UNSUPPORTED, "input 0 must be a tensor");
    check_refusal(WIRE(x, node("SequenceLength", "x", "y", NOTHING)), "x=[1.0]", RN_UNSUPPORTED,
                  "its input is not a sequence");
}

static wire choice(const char *result, wire if_true, wire if_false) {
    return node("If", "c", result,
                WIRE(graph_attribute("then_branch", WIRE(if_true, outputs("t"))),
                     graph_attribute("else_branch", WIRE(if_false, outputs("e")))));
}

static void a_wrong_branch_fails_only_the_runs_that_take_it(void **state) {
    wire inputs = WIRE(input("x", FLOAT, "2"), input("c", BOOL, ""), initializer("s", "i64:[3]"));
    rn_session *session =
        session_from(model(20, WIRE(inputs, choice("y", node("Neg", "x", "t", NOTHING),
                                                   node("Reshape", "x s", "e", NOTHING)))));
    assert_gives(session, "x=[1.0, 2]; c=true", "y", "[-1, -2]");
    assert_fails(run_status(session, "x=[1.0, 2]; c=false", "y"), RN_INVALID_ARGUMENT,
                 "Reshape, at the node 'e'");
    rn_session_free(session);
    check_refusal(WIRE(inputs, choice("y", node("Reshape", "x s", "t", NOTHING),
                                      node("Reshape", "x s", "e", NOTHING))),
                  "x=[1.0, 2]; c=true", RN_UNSUPPORTED, "do not fit the shape [3]");
}

/* The missing op's dtype is guessed as f32, and its rank is unknown. */
static void nothing_after_a_missing_op_is_blamed(void **state) {
    wire missing = WIRE(input("x", FLOAT, "2"), input("c", BOOL, ""), initializer("one", "i64:1"),
                        node("Odd", "x", "a", NOTHING));
    wire passed = node("Identity", "a", "t", NOTHING);
    const wire afterwards[] = {
        node("Gather", "x a", "y", NOTHING),
        node("Conv", "a a", "y", NOTHING),
        WIRE(declared_output("a", FLOAT, NULL), node("GridSample", "a a", "y", NOTHING)),
        node("SequenceAt", "a one", "y", NOTHING),
        choice("y", passed, node("Identity", "one", "e", NOTHING)),
        WIRE(choice("b", passed, node("Identity", "a", "e", NOTHING)),
             node("Not", "b", "y", NOTHING)),
        node("Loop", "one c a", "y",
             graph_attribute(
                 "body", WIRE(input("i", INT64, ""), input("go", BOOL, ""), input("sum", INT64, ""),
                              node("Add", "sum i", "next", NOTHING), outputs("go next"))))};
    for (size_t i = 0; i < RN_COUNT(afterwards); i++)
        check_refusal(WIRE(missing, afterwards[i]), "x=[1.0, 2]; c=true", RN_UNSUPPORTED,
                      "an op that runnel cannot run: Odd\n");
}

static void what_is_out_of_scope_says_so(void **state) {
    static const char *const cases[][2] = {
        {"ai.onnx.ml::TreeEnsembleClassifier", "classical machine learning is out of"},
        {"StringSplit", "runnel has no strings"},
        {"com.microsoft.nchwc::Conv", "ORT_ENABLE_EXTENDED"}};
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        check_refusal(WIRE(input("x", FLOAT, "1"), node(cases[i][0], "x", "y", NOTHING)), "x=[1.0]",
                      RN_UNSUPPORTED, cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_position_outside_a_sequence_is_an_error),
        cmocka_unit_test(the_sizes_of_a_split_must_make_up_its_axis),
        cmocka_unit_test(a_sequence_is_never_taken_for_a_tensor),
        cmocka_unit_test(a_wrong_branch_fails_only_the_runs_that_take_it),
        cmocka_unit_test(nothing_after_a_missing_op_is_blamed),
        cmocka_unit_test(what_is_out_of_scope_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
