/* What a decoder does from token to token, with each call on the system failing in turn. */
#include "runtime/session.h"
#include "tests/faults/inject.h"
#include "tests/support/session.h"

/* Only the run can meet a fault. */
static void check_step(rn_session *session, const char *x_text, const char *expected) {
    rn_fetch y = {"y", NULL};
    hold_faults(true);
    rn_tensor *x = tensor_from(x_text);
    hold_faults(false);
    survive(rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1));
    hold_faults(true);
    assert_tensor(y.tensor, expected);
    rn_tensor_free(y.tensor);
    rn_tensor_free(x);
}

/* An addition that a failed run left in the table would show in the next sum. */
static void update_in_place(const void *settings) {
    hold_faults(true);
    rn_session *session = session_for(
        "input x: i32[n]; var table = zeros([8, 2], i32)\n"
        "new = assign(table, tensor_scatter_nd_add(table, x[:, none], tile(x[:, none], [1, 2])))\n"
        "firsts = new[:, 0]; y = reduce_sum(firsts[firsts > 0])",
        settings);
    check_step(session, "[1, 6]", "7");
    check_step(session, "[2, 2]", "11");
    check_step(session, "[3, 4, 5]", "23");
    rn_session_free(session);
}

static void variables_updated_in_place(void **state) {
    assert_true(fail_each_call(update_in_place, "threads=1", 1) > 100);
    assert_true(fail_each_call(update_in_place, "threads=1 sim_gpus=1 disable=none", 3) > 100);
}

/* Each layer adds the sum of a history that grows, and all else keeps its shape. */
static const char decoder_source[] = "input x: i32[n]; y = reduce_min(x)\n"
                                     "for i in range(24) {\n"
                                     "  new = (y * 6 + 3) // 3 % 100000 - y - 1\n"
                                     "  y = reduce_sum(concat([x, [new]], 0))\n"
                                     "}";

static void grow_a_history(const void *graph) {
    hold_faults(true);
    rn_session *session = session_of(graph, "threads=1");
    check_step(session, "[1]", "25");
    check_step(session, "[1, 2]", "73");
    check_step(session, "[1, 2, 3]", "145");
    check_step(session, "[1, 2, 3, 4]", "241");
    check_step(session, "[1, 2, 3, 4, 5]", "361");
    require(session->cache.newest->program->changed_ops);
    rn_session_free(session);
}

static void a_program_that_is_cut_again(void **state) {
    rn_graph *graph;
    assert_ok(rn_graph_parse(decoder_source, &graph));
    assert_true(fail_each_call(grow_a_history, graph, 7) > 100);
    rn_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(variables_updated_in_place),
                                       cmocka_unit_test(a_program_that_is_cut_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
