/* What a model's names, declarations, functions and unsupported nodes become. */
#include <string.h>

#include "base/text.h"
#include "tests/onnx/writer.h"

static void nodes_may_stand_in_any_order(void **state) {
    (void)state;
    wire branch = WIRE(node("Neg", "late", "r", NOTHING), outputs("r"));
    /* This `y` hides the outer one, so the If does not read its own result. */
    wire other = WIRE(node("Abs", "x", "y", NOTHING), node("Abs", "y", "r", NOTHING), outputs("r"));
    rn_session *session =
        session_from(model(17, WIRE(node("Add", "y late", "z", NOTHING),
                                    node("If", "c", "y",
                                         WIRE(graph_attribute("then_branch", branch),
                                              graph_attribute("else_branch", other))),
                                    node("Mul", "x x", "late", NOTHING), input("x", FLOAT, ""),
                                    input("c", BOOL, ""))));
    assert_gives(session, "x=-3.0; c=true", "z", "0");
    assert_gives(session, "x=-3.0; c=false", "z", "12");
    rn_session_free(session);
}

static void any_value_is_fed_and_fetched_by_its_own_name(void **state) {
    (void)state;
    rn_session *session = session_from(
        model(99, WIRE(input("in:0", FLOAT, "2"), node("Identity", "in:0", "/a/b.1", NOTHING),
                       node("Add", "/a/b.1 in:0", "7", NOTHING))));
    assert_gives(session, "in:0=[1.0, 2]", "7", "[2, 4]");
    assert_gives(session, "in:0=[1.0, 2]; /a/b.1=[10.0, 10]", "7", "[11, 12]");
    rn_session_free(session);
}

static void a_feed_cannot_undo_a_choice_made_at_load(void **state) {
    (void)state;
    wire branches =
        WIRE(graph_attribute("then_branch", WIRE(node("Neg", "x", "r", NOTHING), outputs("r"))),
             graph_attribute("else_branch", WIRE(node("Abs", "x", "r", NOTHING), outputs("r"))));
    rn_session *session = session_from(model(
        17, WIRE(input("in", FLOAT, "2"), node("Relu", "in", "x", NOTHING),
                 initializer("two", "i64:2"), node("Size", "x", "size", NOTHING),
                 node("Equal", "size two", "c", NOTHING), node("If", "c", "y", branches),
                 initializer("trains", "false"), node("Dropout", "y _ trains", "z", NOTHING))));
    assert_gives(session, "x=[1.0, 2]", "z", "[-1, -2]");
    assert_fails(run_status(session, "in=[1.0, 2]; c=false", "y"), RN_INVALID_ARGUMENT,
                 "cannot feed 'c': it has already chosen the branch of an If");
    assert_fails(run_status(session, "in=[1.0, 2]; two=i64:3", "y"), RN_INVALID_ARGUMENT, "'two'");
    assert_fails(run_status(session, "in=[1.0, 2]; trains=true", "z"), RN_INVALID_ARGUMENT,
                 "turned a Dropout off");
    rn_session_free(session);
}

static void a_fed_dropout_ratio_is_checked(void **state) {
    (void)state;
    rn_session *session = session_from(model(
        17, WIRE(input("x", FLOAT, "2"), input("ratio", FLOAT, ""), initializer("trains", "true"),
                 node("Dropout", "x ratio trains", "y", NOTHING))));
    assert_gives(session, "x=[1.0, 2]; ratio=0.0", "y", "[1, 2]");
    assert_fails(run_status(session, "x=[1.0, 2]; ratio=-0.5", "y"), RN_INVALID_ARGUMENT,
                 "below 1");
    assert_fails(run_status(session, "x=[1.0, 2]; ratio=1.0", "y"), RN_INVALID_ARGUMENT, "below 1");
    rn_session_free(session);
}

static void a_name_too_long_for_the_graph_still_links_nodes(void **state) {
    (void)state;
    static char name[5000];
    memset(name, 'n', sizeof name - 1);
    wire first = WIRE_MESSAGE(1, wire_string(1, "x"), wire_string(2, name), wire_string(4, "Neg"));
    wire second = WIRE_MESSAGE(1, wire_string(1, name), wire_string(2, "y"), wire_string(4, "Abs"));
    rn_session *session = session_from(model(17, WIRE(input("x", FLOAT, ""), first, second)));
    assert_gives(session, "x=2.0", "y", "2");
    rn_session_free(session);
}

static void careless_dimensions_refuse_no_feed(void **state) {
    (void)state;
    rn_session *session = session_from(model(
        17, WIRE(input("a", FLOAT, "n n"), input("b", FLOAT, "0 -1"), input("c", FLOAT, "? 2"),
                 node("Concat", "a b c", "y", int_attribute("axis", 0)))));
    assert_gives(session, "a=[[1.0, 2]]; b=[[3.0, 4], [5, 6]]; c=[[7.0, 8]]", "y",
                 "[[1, 2], [3, 4], [5, 6], [7, 8]]");
    assert_fails(run_status(session, "a=[1.0]; b=[[3.0, 4]]; c=[[7.0, 8]]", "y"),
                 RN_INVALID_ARGUMENT, "f32[n, n]");
    rn_session_free(session);
}

static void an_initialiser_is_a_default(void **state) {
    (void)state;
    wire contents =
        model(17, WIRE(input("x", FLOAT, "4"), input("w", FLOAT, "k"), input("sizes", INT64, "2"),
                       initializer("w", "[2.0]"), initializer("sizes", "i64:[2, 2]"),
                       node("Mul", "x w", "p", NOTHING), node("Reshape", "p sizes", "q", NOTHING),
                       node("Flatten", "q", "y", NOTHING), outputs("y")));
    rn_graph *graph = NULL;
    assert_ok(rn_graph_load(wire_file(contents), &graph));
    assert_int_equal(rn_graph_count(graph, RN_INPUTS), 1);
    assert_int_equal(rn_graph_count(graph, RN_OUTPUTS), 1);
    rn_graph_free(graph);
    rn_session *session = session_from(contents);
    assert_gives(session, "x=[1.0, 2, 3, 4]", "y", "[[2, 4], [6, 8]]");
    assert_gives(session, "x=[1.0, 2, 3, 4]; w=[1.0, 0, 1, 0]; sizes=i64:[1, 4]", "y",
                 "[[1, 0, 3, 0]]");
    rn_session_free(session);
}

static void a_sparse_initialiser_is_filled_with_zeros(void **state) {
    (void)state;
    static const char *const indices[] = {"i64:[1, 5]", "i64:[[0, 1], [1, 2]]"};
    for (size_t i = 0; i < RN_COUNT(indices); i++) {
        rn_session *session =
            session_from(model(17, WIRE_MESSAGE(15, wire_nested(1, tensor("w", "[7.0, 8]")),
                                                wire_nested(2, tensor("", indices[i])),
                                                wire_int(3, 2), wire_int(3, 3))));
        assert_gives(session, "", "w", "[[0, 7, 0], [0, 0, 8]]");
        rn_session_free(session);
    }
}

static void functions_are_inlined_with_their_attributes(void **state) {
    (void)state;
    wire leak =
        function("Leak", "v top", "r",
                 WIRE(node("LeakyRelu", "v", "leaked", reference_attribute("alpha", "slope")),
                      node("Clip", "leaked _ top", "r", NOTHING)),
                 float_attribute("slope", 0.5F));
    wire outer =
        function("Outer", "v", "r",
                 node("local::Leak", "v", "r", reference_attribute("slope", "s")), NOTHING);
    rn_session *session = session_from(
        WIRE(model(17, WIRE(input("x", FLOAT, "2"), initializer("one", "1.0"),
                            node("local::Leak", "x one", "a", NOTHING),
                            node("local::Outer", "x", "b", float_attribute("s", 0.25F)),
                            node("local::Outer", "x", "c", NOTHING),
                            node("Neg", "x", "a/leaked", NOTHING))),
             leak, outer));
    assert_gives(session, "x=[-4.0, 4]", "a", "[-2, 1]");
    assert_gives(session, "x=[-4.0, 4]", "b", "[-1, 4]");
    assert_gives(session, "x=[-4.0, 4]", "c", "[-2, 4]");
    assert_gives(session, "x=[-4.0, 4]", "a/leaked", "[4, -4]");
    rn_session_free(session);
}

static void the_default_domain_has_two_names_and_may_go_unimported(void **state) {
    (void)state;
    wire graph = WIRE(wire_int(1, 10), WIRE_MESSAGE(7, input("x", FLOAT, "1 2 1"),
                                                    node("ai.onnx::Softmax", "x", "y", NOTHING)));
    static const char *const cases[][2] = {{"ai.onnx", "[[[0.5], [0.5]]]"},
                                           {"other", "[[[1], [1]]]"}};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_session *session = session_from(
            WIRE(graph, WIRE_MESSAGE(8, wire_string(1, cases[i][0]), wire_int(2, 11))));
        assert_gives(session, "x=[[[3.0], [3]]]", "y", cases[i][1]);
        rn_session_free(session);
    }
}

static void one_error_lists_all_that_a_fetch_lacks(void **state) {
    (void)state;
    rn_session *session = session_from(
        model(17, WIRE(input("x", FLOAT, "2"), initializer("three", "i64:3"),
                       node("com.microsoft::Odd", "x", "a", NOTHING),
                       node("Add", "a three", "b", NOTHING), node("Rare", "b", "c", NOTHING),
                       node("Rarer", "x", "unused", NOTHING), node("Neg", "c", "y", NOTHING),
                       node("CastLike", "x a", "like", NOTHING))));
    assert_fails(run_status(session, "x=[1.0, 2]", "y"), RN_UNSUPPORTED,
                 "cannot run: com.microsoft::Odd, Rare\n");
    assert_fails(run_status(session, "x=[1.0, 2]", "like"), RN_UNSUPPORTED, "com.microsoft::Odd");
    assert_gives(session, "c=[1.0, 2]", "y", "[-1, -2]");
    rn_session_free(session);
}

static void a_bad_node_is_named_with_its_fault(void **state) {
    (void)state;
    const struct {
        wire node;
        const char *message;
    } cases[] = {
        {node("MatMul", "x x", "y", NOTHING),
         "MatMul, at the node 'y': matmul(x: f32[2, 3], x: f32[2, 3])"},
        {node("Add", "x", "y", NOTHING), "'b' is missing"},
        {node("Relu", "x x", "y", NOTHING), "it has 2 inputs"},
        {node("Relu", "x", "z y", NOTHING), "no output 1"},
        {node("Flatten", "x", "y", string_attribute("axis", "1")), "'axis' must be an integer"},
        {node("Gelu", "x", "y", string_attribute("approximate", "fast")), "none|tanh"},
        {node("Relu", "x", "y", float_attribute("leak", 1)), "lacks its attribute 'leak'"},
        {node("BitCast", "x", "y", int_attribute("to", INT64)), "f32 and i64 differ in width"},
        {node("Optional", "", "y", NOTHING), "needs an input or a 'type'"},
        {node("Split", "x x", "z y", NOTHING), "6 sizes for 2 outputs"},
        {node("Cast", "x", "y", int_attribute("to", STRING)), "lacks the dtype 'string'"},
        {node("GridSample", "x x", "y", string_attribute("padding_mode", "wrap")),
         "GridSample, at the node 'y'"},
        {node("LSTM", "x x x", "y", string_attribute("direction", "up")),
         "LSTM, at the node 'y': 'direction' must be one of forward|reverse|bidirectional"},
        {node("Attention", "x x x", "y", int_attribute("q_num_heads", 1)),
         "Attention, at the node 'y': attention(x: f32[2, 3]"},
        {node("Conv", "x x", "y", ints_attribute("kernel_shape", "1 1 1 1")), "more than 3 axes"}};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_session *session =
            session_from(model(20, WIRE(input("x", FLOAT, "2 3"), cases[i].node)));
        assert_fails(run_status(session, "x=[[1.0, 2, 3], [4, 5, 6]]", "y"), RN_UNSUPPORTED,
                     cases[i].message);
        rn_session_free(session);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fed_dropout_ratio_is_checked),
        cmocka_unit_test(nodes_may_stand_in_any_order),
        cmocka_unit_test(any_value_is_fed_and_fetched_by_its_own_name),
        cmocka_unit_test(a_feed_cannot_undo_a_choice_made_at_load),
        cmocka_unit_test(a_name_too_long_for_the_graph_still_links_nodes),
        cmocka_unit_test(careless_dimensions_refuse_no_feed),
        cmocka_unit_test(an_initialiser_is_a_default),
        cmocka_unit_test(a_sparse_initialiser_is_filled_with_zeros),
        cmocka_unit_test(functions_are_inlined_with_their_attributes),
        cmocka_unit_test(the_default_domain_has_two_names_and_may_go_unimported),
        cmocka_unit_test(one_error_lists_all_that_a_fetch_lacks),
        cmocka_unit_test(a_bad_node_is_named_with_its_fault)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
