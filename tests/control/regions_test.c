/* Building regions through callbacks, as importers do. */
#include "graph/control.h"
#include "graph/names.h"
#include "ops/table.h"
#include "tests/control/ways.h"

typedef struct scene {
    rn_graph *graph;
    const rn_value *x, *positive, *inner;
} scene;

static scene begin_scene(void) {
    scene s = {0};
    assert_ok(rn_graph_parse("input x: i32[]; positive = x > 0", &s.graph));
    assert_ok(rn_graph_find(s.graph, "x", &s.x));
    assert_ok(rn_graph_find(s.graph, "positive", &s.positive));
    return s;
}

/* Names the value y. */
static rn_session *end_scene(scene *s, const rn_value *y) {
    assert_ok(rn_graph_name(s->graph, y, "y"));
    assert_ok(rn_graph_commit(s->graph));
    rn_session *session = session_of(s->graph, "");
    rn_graph_free(s->graph);
    return session;
}

static rn_status negate(rn_graph *graph, void *context, const rn_value *const *variables,
                        const rn_value **out) {
    scene *s = context;
    *out = s->inner = RN_CALL(&graph->builder, negative, RN_VAL(s->x));
    return RN_OK;
}

static rn_status reuse(rn_graph *graph, void *context, const rn_value *const *variables,
                       const rn_value **out) {
    *out = ((scene *)context)->inner;
    return RN_OK;
}

static rn_status give_up(rn_graph *graph, void *context, const rn_value *const *variables,
                         const rn_value **out) {
    RN_TRY(rn_graph_enter_device(graph, "GPU:0"));
    return rn_fail(RN_BAD_FILE, "it gave up");
}

static rn_status stand_in(rn_graph *graph, void *context, const rn_value *const *variables,
                          const rn_value **out) {
    const char *op = ((scene *)context)->inner ? "Second" : "First";
    *out = ((scene *)context)->inner = RN_CALL(&graph->builder, unsupported, RN_STRING(op),
                                               RN_STRING("node"), RN_STRING(""), RN_TYPE(RN_I32));
    return RN_OK;
}

static void a_failure_leaves_the_graph_sound(void **state) {
    scene s = begin_scene();
    const rn_value *y = NULL;
    assert_fails(rn_graph_add_cond(s.graph, s.positive, negate, give_up, &s, 1, &y), RN_BAD_FILE,
                 "gave up");
    s.graph->builder.status = RN_OK;
    assert_fails(rn_graph_add_cond(s.graph, s.positive, negate, reuse, &s, 1, &y),
                 RN_INVALID_ARGUMENT, "cannot be read outside");
    s.graph->builder.status = RN_OK;
    assert_null(RN_CALL(&s.graph->builder, abs, RN_VAL(s.inner)));
    s.graph->builder.status = RN_OK;
    assert_ok(rn_graph_add_cond(s.graph, s.positive, negate, negate, &s, 1, &y));
    assert_ptr_equal(rn_value_input(y, 1), s.x);
    assert_null(rn_value_input(y, 2));
    rn_session *session = end_scene(&s, y);
    GIVES("x=2", "y", "-2");
    rn_session_free(session);
}

static void one_error_lists_the_unsupported_ops_of_both_branches(void **state) {
    scene s = begin_scene();
    const rn_value *y = NULL;
    assert_ok(rn_graph_add_cond(s.graph, s.positive, stand_in, stand_in, &s, 1, &y));
    rn_session *session = end_scene(&s, y);
    assert_fails(run_status(session, "x=2", "y"), RN_UNSUPPORTED, "cannot run: First, Second");
    assert_fails(run_status(session, "positive=false", "y"), RN_UNSUPPORTED, "cannot run: Second");
    GIVES("y=5", "y", "5");
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_leaves_the_graph_sound),
        cmocka_unit_test(one_error_lists_the_unsupported_ops_of_both_branches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
