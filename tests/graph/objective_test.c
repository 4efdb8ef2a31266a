/* The loss that a step records, whatever its values are named and however the graph is copied. */
#include "tests/graph/describe.h"
#include "tests/support/round_trip.h"
#include "tests/support/whole_clone.h"

static rn_status cut_to_outputs(const rn_graph *graph, rn_graph **out) {
    return rn_graph_cut(graph, NULL, 0, NULL, 0, out);
}

static rn_status cut_at_h(const rn_graph *graph, rn_graph **out) {
    const rn_value *h = value_named(graph, "h");
    return rn_graph_cut(graph, &h, 1, NULL, 0, out);
}

static rn_status unfreeze_k(const rn_graph *graph, rn_graph **out) {
    const rn_value *k = value_named(graph, "k");
    return rn_graph_unfreeze(graph, &k, 1, out);
}

static void expect_objective(const char *source, const rn_graph *graph, const char *name) {
    const rn_value *objective = rn_value_objective(value_named(graph, "step"));
    if (objective != (name ? value_named(graph, name) : NULL))
        fail_test("the objective is %s in\n%s", objective ? objective->name : "NULL", source);
}

static void a_step_knows_its_loss(void **state) {
    static const char *const cases[][2] = {
        {"step = adam(cost)", "cost"},
        {"step = identity(sgd(cost, variables=[w])) + 1", "cost"},
        {"`a_grad/b` = cost * 2; step = sgd(`a_grad/b`)", "a_grad/b"},
        {"`r_grad/ones_like` = ones_like(0.5); step = sgd(cost, `r_grad/ones_like`)", "cost"},
        {"step = adamw(gradients=gradients(cost, [w]), variables=[w])", "cost"},
        {"step = assign_sub(w, 0.1 * gradients(cost, w))", "cost"},
        {"total = cost + reduce_sum(gradients(cost, h) ** 2); step = sgd(total)", "total"},
        {"step = assign_sub(w, gradients(cost, w, 2))", NULL},
        {"step = assign(w, cost)", NULL},
        {"var v = gradients(w * w, w); step = assign(v, cost)", NULL},
    };
    static rn_status (*const copiers[])(const rn_graph *, rn_graph **) = {
        clone_graph, cut_to_outputs, cut_at_h, unfreeze_k, round_trip};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_text source = {0};
        rn_text_printf(&source,
                       "input x: f32[n]; var w = 1.0; k = [2.0]; h = x * k\n"
                       "cost = reduce_mean(square(h * w))\n%s\noutput step",
                       cases[i][0]);
        rn_graph *graph = parsed(source.chars), *copy;
        expect_objective(source.chars, graph, cases[i][1]);
        for (size_t way = 0; way < RN_COUNT(copiers); way++) {
            assert_ok(copiers[way](graph, &copy));
            expect_objective(source.chars, copy, cases[i][1]);
            rn_graph_free(copy);
        }
        rn_graph_free(graph);
        rn_text_release(&source);
    }
    assert_null(rn_value_objective(NULL));
}

static void source_from_the_first_release_has_its_loss(void **state) {
    rn_graph *graph, *saved;
    assert_ok(rn_graph_load(RUNNEL_SOURCE_DIR "/tests/released/0.1.0/training.rnl", &graph));
    expect_objective("training.rnl", graph, "loss");
    assert_ok(round_trip(graph, &saved));
    expect_objective(round_trip_source(), saved, "loss");
    rn_graph_free(saved);
    rn_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_knows_its_loss),
        cmocka_unit_test(source_from_the_first_release_has_its_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
