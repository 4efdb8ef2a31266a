/* rn_session_run: feeds, fetches, and the mistakes that callers make. */
#include <string.h>

#include "base/text.h"
#include "tests/support/session.h"

static const char *const model = "input x: f32[n, 2]\n"
                                 "input labels: f32[n, 1]\n"
                                 "hidden = x @ [[1, -1], [2, 0.5]]\n"
                                 "y = relu(hidden)\n"
                                 "loss = reduce_sum(y - labels)\n"
                                 "w = [1.0, 2]\n";

static int open_model(void **state) {
    *state = session_for(model, "");
    return 0;
}

/* Whatever went wrong, the session must still work. */
static int close_model(void **state) {
    assert_gives(*state, "x=[[1.0, 2], [3, 4]]", "y", "[[5, 0], [11, 0]]");
    rn_session_free(*state);
    return 0;
}

static void any_named_value_is_fed_or_fetched(void **state) {
    assert_gives(*state, "x=[[1.0, 2]]", "hidden", "[[5, 0]]");
    assert_gives(*state, "hidden=[[-1.0, 7]]", "y", "[[0, 7]]");
    assert_gives(*state, "x:0=[[1.0, 2]]", "y:0", "[[5, 0]]");
    assert_gives(*state, "x=[[1.0, 2]]", "x", "[[1, 2]]");
    assert_gives(*state, "", "w", "[1, 2]");
    assert_gives(*state, "w=[3.0, 4]", "w", "[3, 4]");
    assert_gives(*state, "x=[[1.0, 2]]; labels=[[1.0]]", "y", "[[5, 0]]");
    assert_ok(run_status(*state, "x=[[1.0, 2]]", ""));
    assert_ok(rn_session_run(*state, NULL, 0, NULL, 0));
}

static void bad_requests_name_their_cause(void **state) {
    static const struct {
        const char *feeds, *fetches;
        rn_status status;
        const char *message;
    } cases[] = {
        {"x=[[1, 2]]", "y", RN_INVALID_ARGUMENT, "feed 'x' must be f32[n, 2], not i32[1, 2]"},
        {"x=[1.0, 2]", "y", RN_INVALID_ARGUMENT, "the rank is 1, not 2"},
        {"x=[[1.0, 2, 3]]", "y", RN_INVALID_ARGUMENT, "not f32[1, 3]: the size of axis 1"},
        {"x=[[1.0, 2]]; labels=[[1.0], [2]]", "loss", RN_INVALID_ARGUMENT,
         "'n' is 2 here, but 1 on axis 0 of 'x'"},
        {"hidden=[[1.0]]", "y", RN_INVALID_ARGUMENT, "feed 'hidden' must be f32[n, 2]"},
        {"x=[[1.0, 2]]", "loss", RN_INVALID_ARGUMENT,
         "input 'labels' (f32[n, 1]), which 'loss' needs"},
        {"x=[[1.0, 2]]; x:0=[[1.0, 2]]", "y", RN_INVALID_ARGUMENT, "'x' is fed twice"},
        {"X=[[1.0, 2]]", "y", RN_NOT_FOUND, "did you mean 'x'?"},
        {"", "banana", RN_NOT_FOUND, "it has 'x', 'labels', 'hidden', 'y', 'loss', 'w'"},
        {"x=[[1.0, 2]]", "hiden", RN_NOT_FOUND, "did you mean 'hidden'?"},
    };
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) /* a refusal is not cached away */
        assert_fails(run_status(*state, cases[i / 2].feeds, cases[i / 2].fetches),
                     cases[i / 2].status, cases[i / 2].message);
}

static void null_arguments_are_errors(void **state) {
    rn_session *session = *state;
    rn_fetch y = {"y", NULL};
    assert_fails(rn_session_run(NULL, NULL, 0, &y, 1), RN_INVALID_ARGUMENT, "'session' is NULL");
    assert_fails(rn_session_run(session, NULL, 1, &y, 1), RN_INVALID_ARGUMENT, "'feeds' is NULL");
    assert_fails(rn_session_run(session, NULL, 0, NULL, 1), RN_INVALID_ARGUMENT,
                 "'fetches' is NULL");
    assert_fails(rn_session_run(session, &(rn_feed){"x", NULL}, 1, &y, 1), RN_INVALID_ARGUMENT,
                 "feed 'x' is NULL");
    assert_fails(rn_session_run(session, &(rn_feed){NULL, NULL}, 1, &y, 1), RN_INVALID_ARGUMENT,
                 "name of feed 0");
    assert_fails(rn_session_run(session, NULL, 0, &(rn_fetch){NULL, NULL}, 1), RN_INVALID_ARGUMENT,
                 "name of fetch 0");
    assert_null(y.tensor);
    assert_fails(rn_session_create(NULL, NULL, &session), RN_INVALID_ARGUMENT, "'graph' is NULL");
    assert_null(session);
    assert_fails(rn_session_explain(*state, NULL, 0, &y, 1, NULL), RN_INVALID_ARGUMENT, "'report'");
    assert_null(rn_session_device(NULL, 0, 0));
    assert_null(rn_session_library(NULL, 0));
    assert_null(rn_report_placement(NULL, 0));
    rn_session_free(NULL);
    rn_report_free(NULL);
}

static rn_status run_into(rn_session *session, const char *x_literal, rn_fetch *fetch) {
    rn_tensor *x = tensor_from(x_literal);
    rn_status status = rn_session_run(session, &(rn_feed){"x", x}, 1, fetch, 1);
    rn_tensor_free(x);
    return status;
}

static void a_fetch_is_reused_and_resized(void **state) {
    rn_fetch y = {"y", tensor_from("[1, 2, 3]")};
    const rn_tensor *first = y.tensor;
    assert_ok(run_into(*state, "[[1.0, 2], [3, 4], [0, 1]]", &y));
    assert_tensor(y.tensor, "[[5, 0], [11, 0], [2, 0.5]]");
    const void *data = rn_tensor_data(y.tensor);
    assert_ok(run_into(*state, "[[3.0, 4]]", &y));
    assert_tensor(y.tensor, "[[11, 0]]");
    assert_ptr_equal(y.tensor, first);
    assert_ptr_equal(rn_tensor_data(y.tensor), data);
    rn_tensor_free(y.tensor);
}

static void a_wrapped_fetch_is_filled_in_place_or_refused(void **state) {
    float room[5] = {-1, -1, -1, -1, -1};
    rn_fetch y = {"y", NULL};
    assert_ok(rn_tensor_wrap(RN_F32, 1, (int64_t[]){4}, room, &y.tensor));
    assert_fails(run_into(*state, "[[1.0, 2], [3, 4], [5, 6]]", &y), RN_INVALID_ARGUMENT,
                 "fetch 'y': f32[3, 2] does not fit the wrapped tensor, which is f32[4]");
    assert_true(room[0] == -1);
    assert_ok(run_into(*state, "[[1.0, 2], [3, 4]]", &y));
    assert_memory_equal(room, ((float[]){5, 0, 11, 0, -1}), sizeof room);
    rn_tensor_free(y.tensor);
    assert_ok(rn_tensor_wrap(RN_I32, 1, (int64_t[]){4}, room, &y.tensor));
    assert_fails(run_into(*state, "[[1.0, 2]]", &y), RN_INVALID_ARGUMENT, "which is i32[4]");
    rn_tensor_free(y.tensor);
}

static void an_empty_batch_runs(void **state) {
    rn_tensor *x;
    rn_fetch y = {"y", NULL};
    assert_ok(rn_tensor_wrap(RN_F32, 2, (int64_t[]){0, 2}, NULL, &x));
    assert_ok(rn_session_run(*state, &(rn_feed){"x", x}, 1, &y, 1));
    assert_memory_equal(rn_tensor_dims(y.tensor), ((int64_t[]){0, 2}), 2 * sizeof(int64_t));
    rn_tensor_free(x);
    rn_tensor_free(y.tensor);
}

static void one_value_goes_to_two_fetches(void **state) {
    rn_tensor *x = tensor_from("[[1.0, 2]]");
    rn_fetch both[] = {{"y", NULL}, {"y:0", NULL}};
    assert_ok(rn_session_run(*state, &(rn_feed){"x", x}, 1, both, 2));
    assert_tensor(both[0].tensor, "[[5, 0]]");
    assert_tensor(both[1].tensor, "[[5, 0]]");
    rn_tensor_free(both[1].tensor);
    both[1].tensor = both[0].tensor;
    assert_fails(rn_session_run(*state, &(rn_feed){"x", x}, 1, both, 2), RN_INVALID_ARGUMENT,
                 "shares memory");
    rn_tensor_free(both[0].tensor);
    rn_tensor_free(x);
}

static void one_tensor_is_both_fed_and_fetched(void **state) {
    (void)state;
    rn_session *session = session_for("input x: i32[n]; y = concat([x[::-1], x[:1]], axis=0)", "");
    rn_fetch y = {"y", tensor_from("[1, 2, 3]")};
    for (int i = 0; i < 2; i++)
        assert_ok(rn_session_run(session, &(rn_feed){"x", y.tensor}, 1, &y, 1));
    assert_tensor(y.tensor, "[1, 1, 2, 3, 3]");
    rn_tensor_free(y.tensor);
    rn_session_free(session);
}

static void a_fault_names_its_op_and_frees_new_fetches(void **state) {
    (void)state;
    rn_session *session =
        session_for("input x: i32[2]\nq = 7 // x\ny = q * 2 + 1\nfine = x + 1", "");
    rn_tensor *x = tensor_from("[1, 0]");
    rn_fetch fetches[] = {{"fine", NULL}, {"y", NULL}};
    assert_fails(rn_session_run(session, &(rn_feed){"x", x}, 1, fetches, 2), RN_INVALID_ARGUMENT,
                 "computing 'q': integer division by zero");
    assert_contains(rn_error_message(), ":2:");
    assert_null(fetches[0].tensor);
    assert_null(fetches[1].tensor);
    assert_gives(session, "x=[1, 2]", "y", "[15, 7]");
    rn_tensor_free(x);
    rn_session_free(session);
}

static void a_fault_counts_in_elements_that_nothing_reads(void **state) {
    (void)state;
    static const char *const uses[] = {"q[:1]", "q[:1] + x", "q[:, :1] + x", "tile(q[:1], [2, 1])"};
    for (size_t i = 0; i < RN_COUNT(uses); i++) {
        rn_session *session = session_for(
            rn_label_printf("input x: i32[2, 2]; q = 7 // x; y = %s", uses[i]).text, "");
        assert_fails(run_status(session, "x=[[1, 2], [3, 0]]", "y"), RN_INVALID_ARGUMENT,
                     "computing 'q': integer division by zero");
        rn_session_free(session);
    }
}

static void a_shape_error_in_a_run_gives_the_shapes(void **state) {
    (void)state;
    rn_session *session = session_for("input a: f32[?]; input b: f32[?]; c = a + b", "");
    assert_fails(run_status(session, "a=[1.0, 2]; b=[1.0, 2, 3]", "c"), RN_INVALID_ARGUMENT,
                 "computing 'c': add(a: f32[2], b: f32[3])");
    rn_session_free(session);
}

static void an_unnamed_value_takes_none_of_the_users_names(void **state) {
    (void)state;
    rn_graph *graph;
    assert_fails(rn_graph_parse("input x: f32; input k: i32; z = x + (k + 1)", &graph),
                 RN_INVALID_ARGUMENT, "it is i32[] where f32 is needed");
    assert_fails(rn_graph_parse("input x: f32[2]; input y: f32[5]; z = (y + 1) + x", &graph),
                 RN_INVALID_ARGUMENT, "add(x=f32[5], x: f32[2])");
}

static void too_little_memory_is_an_error(void **state) {
    (void)state;
    const char *source = "input n: i32; big = cumsum(fill([n, n], 1.0)); total = reduce_sum(big)";
    rn_session *session = session_for(source, "memory_limit=1M");
    assert_fails(run_status(session, "n=1000", "total"), RN_OUT_OF_MEMORY, "the limit is 1 MiB");
    assert_gives(session, "n=3", "total", "18");
    rn_session_free(session);
    session = session_for(source, "");
    assert_fails(run_status(session, "n=10000000", "total"), RN_OUT_OF_MEMORY, "out of memory");
    assert_fails(run_status(session, "n=2000000000", "total"), RN_LIMIT_EXCEEDED, "too large");
    assert_gives(session, "n=3", "total", "18");
    rn_session_free(session);
}

static void the_graph_may_grow_under_a_session(void **state) {
    (void)state;
    rn_graph *graph;
    rn_session *before, *after;
    const rn_value *x;
    assert_ok(rn_graph_parse("x = [1, 2]", &graph));
    assert_ok(rn_session_create(graph, NULL, &before));
    assert_ok(rn_graph_find(graph, "x", &x));
    rn_graph_op(graph, "y", "negative", &x, 1, NULL);
    assert_ok(rn_session_create(graph, NULL, &after));
    rn_graph_free(graph);
    assert_fails(run_status(before, "", "y"), RN_NOT_FOUND, "'y'");
    rn_session_free(before);
    assert_gives(after, "", "y", "[-1, -2]");
    rn_session_free(after);
}

static void a_profile_times_the_ops_that_ran(void **state) {
    rn_tensor *x = tensor_from("[[1.0, 2]]");
    rn_fetch y = {"y", NULL};
    rn_report *report;
    assert_ok(rn_session_profile(*state, &(rn_feed){"x", x}, 1, &y, 1, &report));
    assert_tensor(y.tensor, "[[5, 0]]");
    assert_true(placement_of(report, "y")->seconds > 0);
    assert_true(placement_of(report, "x")->seconds == 0);
    assert_string_equal(rn_report_memory(report, 0)->device, "/device:CPU:0");
    rn_report_free(report);
    rn_tensor_free(y.tensor);
    rn_tensor_free(x);
}

#define ON_MODEL(test) cmocka_unit_test_setup_teardown(test, open_model, close_model)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_MODEL(any_named_value_is_fed_or_fetched),
        ON_MODEL(bad_requests_name_their_cause),
        ON_MODEL(null_arguments_are_errors),
        ON_MODEL(a_fetch_is_reused_and_resized),
        ON_MODEL(a_wrapped_fetch_is_filled_in_place_or_refused),
        ON_MODEL(an_empty_batch_runs),
        ON_MODEL(one_value_goes_to_two_fetches),
        ON_MODEL(a_profile_times_the_ops_that_ran),
        cmocka_unit_test(one_tensor_is_both_fed_and_fetched),
        cmocka_unit_test(a_fault_names_its_op_and_frees_new_fetches),
        cmocka_unit_test(a_fault_counts_in_elements_that_nothing_reads),
        cmocka_unit_test(a_shape_error_in_a_run_gives_the_shapes),
        cmocka_unit_test(an_unnamed_value_takes_none_of_the_users_names),
        cmocka_unit_test(too_little_memory_is_an_error),
        cmocka_unit_test(the_graph_may_grow_under_a_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
