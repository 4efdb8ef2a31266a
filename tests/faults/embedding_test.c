/* Custom ops and cancel tokens, with each call on the system failing in turn. */
#include <math.h>
#include <string.h>

#include "tests/faults/inject.h"
#include "tests/support/custom_ops.h"
#include "tests/support/session.h"

static void add_load_and_run(const void *model) {
    rn_custom_ops *ops;
    rn_graph *graph;
    rn_cancel_token *token;
    rn_fetch y = {"y", NULL};
    survive(rn_custom_ops_create(&ops));
    for (int i = 0; i < TEST_OP_COUNT; i++)
        survive(add_test_op(ops, i));
    survive(rn_custom_ops_decode(ops, model, strlen(model), &graph));
    rn_custom_ops_free(ops);
    hold_faults(true);
    rn_session *session = session_of(graph, "threads=1");
    rn_tensor *x = tensor_from("[1.0, 2]");
    hold_faults(false);
    survive(rn_cancel_token_create(INFINITY, &token));
    survive(rn_session_run_until(session, &(rn_feed){"x", x}, 1, &y, 1, token));
    hold_faults(true);
    assert_tensor(y.tensor, "15");
    hold_faults(false);
    rn_cancel_token_free(token);
    rn_tensor_free(y.tensor);
    rn_tensor_free(x);
    rn_session_free(session);
    rn_graph_free(graph);
}

static void custom_ops(void **state) {
    static const char *const models[] = {
        "input x: f32[n]; y, _ = Stats(head(gradients(power(x, 3), x), 2), picks=[0])",
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }\n"
        "node { name: 'y' op: 'Stats' input: 'x' attr { key: 'start' value { i: 11 } } }"};
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        assert_true(fail_each_call(add_load_and_run, models[i], 1) > 30);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(custom_ops)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
