/* Cloning a whole graph, and cloning some nodes under a substitution. */

#include "formats/import.h"
#include "graph/control.h"
#include "ops/formula.h"
#include "tests/graph/describe.h"
#include "tests/support/model_case.h"
#include "tests/support/random_graph.h"
#include "tests/support/same_graph.h"
#include "tests/support/session.h"
#include "tests/support/whole_clone.h"

static const rn_node *node_named(const rn_graph *graph, const char *name) {
    return rn_port_of(value_named(graph, name))->node;
}

/* The original is freed, so that the sanitizers see any pointer that is left into it. */
static rn_graph *cloned(const char *source) {
    rn_graph *graph = parsed(source), *copy;
    assert_ok(checked_clone(graph, &copy));
    rn_graph_free(graph);
    return copy;
}

static void a_clone_keeps_everything(void **state) {
    rn_graph *copy = cloned("input x: f32[n, 2]; input training: bool\n"
                            "def layer(t) { var w = ones([2, 2]); h = t @ w; return h }\n"
                            "with device('GPU:0') { y = layer(x) }\n"
                            "with colocate_with(y) { _, best = top_k(y, 1) }\n"
                            "flat = reshape(pad(y, [[0, 0], [1, 1]]), [shape(x)[0], -1])\n"
                            "loss = reduce_sum(dropout(flat, 0.5, training=training))\n"
                            "step = sgd(loss, 1, momentum=0.5)");
    expect_text("variables", names_in(copy, RN_VARIABLES).text, "y/w step/count step/y/w/velocity");
    expect_text("flat", type_of(value_named(copy, "flat")).text, "f32[n, 4]");
    assert_string_equal(node_named(copy, "y/h")->location, "<source>:2:44");
    rn_session *session = session_of(copy, "");
    assert_gives(session, "x=[[1.0, 2]]; training=false", "loss step", "6");
    assert_gives(session, "x=[[1.0, 2]]", "y", "[[-2, -2]]");
    rn_session_free(session);
    rn_graph_free(copy);
}

static void a_clone_draws_the_same_numbers(void **state) {
    rn_graph *graph = parsed("y = random_normal([8]) + dropout(ones([8]), 0.5)"), *copy;
    assert_ok(checked_clone(graph, &copy));
    rn_session *sessions[] = {session_of(graph, "seed=1"), session_of(copy, "seed=1")};
    rn_tensor *ys[] = {fetched(sessions[0], "", "y"), fetched(sessions[1], "", "y")};
    assert_memory_equal(rn_tensor_data(ys[0]), rn_tensor_data(ys[1]), 8 * sizeof(float));
    for (int i = 0; i < 2; i++) {
        rn_tensor_free(ys[i]);
        rn_session_free(sessions[i]);
    }
    rn_graph_free(copy);
    rn_graph_free(graph);
}

static void random_graphs_give_the_same_results(void **state) {
    for (uint64_t seed = 0; seed < (full_run() ? 400U : 40U); seed++) {
        check_changed_random_graph(&general_graphs, seed, 30, 2, "sim_gpus=2", checked_clone);
        check_changed_random_graph(&imported_networks, seed, 12, 0, "", checked_clone);
    }
}

/* These have what only importers make: interleaved regions, abandoned ones, and stand-ins. */
static void imported_models_give_the_same_results(void **state) {
    rn_arena arena = {0};
    rn_names folders = shared_cases(&arena, *state);
    for (size_t i = 0; i < folders.count; i += full_run() ? 1 : 7) {
        model_case c = {0};
        rn_graph *graph = NULL, *copy = NULL;
        model_case_read(folders.items[i], &c);
        if (!rn_graph_load(c.path, &graph) && !model_case_run(&c, graph, "")) {
            assert_ok(clone_graph(graph, &copy));
            if (copy->nodes.count == graph->nodes.count)
                assert_same_graph(graph, copy);
            if (model_case_run(&c, copy, ""))
                fail_test("%s: %s", c.path, rn_error_message());
        }
        rn_graph_free(graph);
        rn_graph_free(copy);
        model_case_release(&c);
    }
    rn_arena_release(&arena);
}

static void a_stand_in_keeps_its_declared_type(void **state) {
    rn_graph *graph = parsed("input x: f32[n]"), *copy;
    const rn_value *x = value_named(graph, "x"), *value;
    rn_import_node node = rn_import_begin(graph, "q", "Qr");
    assert_ok(rn_import_stand_ins(graph, &node, (rn_values){&x, 1}, &(rn_type){RN_I64, x->shape}, 1,
                                  &value));
    rn_import_name(graph, &node, value, "q");
    assert_ok(rn_graph_commit(graph));
    assert_ok(checked_clone(graph, &copy));
    rn_graph_free(graph);
    assert_string_equal(rn_value_unsupported(value_named(copy, "q")), "Qr");
    expect_text("q", type_of(value_named(copy, "q")).text, "i64[n]");
    rn_graph_free(copy);
}

static rn_status negate_and_fail(rn_graph *graph, void *x, const rn_value *const *variables,
                                 const rn_value **out) {
    *out = RN_UNARY(&graph->builder, negative, x);
    return rn_fail(RN_UNSUPPORTED, "this branch cannot be built");
}

static void an_abandoned_region_is_left_out(void **state) {
    rn_graph *graph = parsed("input x: f32; input p: bool"), *copy;
    const rn_value *result;
    assert_int_equal(rn_graph_add_cond(graph, value_named(graph, "p"), negate_and_fail,
                                       negate_and_fail, (void *)value_named(graph, "x"), 1,
                                       &result),
                     RN_UNSUPPORTED);
    graph->builder.status = RN_OK;
    assert_ok(rn_graph_commit(graph));
    assert_ok(clone_graph(graph, &copy));
    expect_text("nodes", names_in(copy, RN_NODES).text, "x p");
    rn_graph_free(copy);
    rn_graph_free(graph);
}

static const char loop_source[] =
    "input a, b: f32[n]; input steps: i32\n"
    "def more(i, v) { return i < steps }\n"
    "def next(i, v) {\n"
    "  def doubled() { return v * 2 }; def shifted() { return v + a }\n"
    "  return i + 1, cond(i % 2 == 0, doubled, shifted)\n"
    "}\n"
    "_, y = while_loop(more, next, [0, a])";

static void clone_range(rn_cloner *c, size_t first, size_t last) {
    for (size_t id = first; id <= last; id++)
        assert_ok(rn_clone_node(c, c->source->nodes.items[id].node));
}

static void a_loop_is_copied_within_its_graph(void **state) {
    rn_graph *graph = parsed(loop_source);
    const rn_node *loop = node_named(graph, "y");
    rn_cloner c;
    assert_ok(rn_cloner_start(&c, graph, NULL, graph, "again"));
    assert_fails(rn_cloner_substitute(&c, value_named(graph, "a"), value_named(graph, "steps")),
                 RN_INVALID_ARGUMENT, "i32");
    assert_ok(rn_cloner_substitute(&c, value_named(graph, "a"), value_named(graph, "b")));
    clone_range(&c, loop->regions[RN_TEST].first->id, loop->id);
    rn_cloner_release(&c);
    assert_ok(rn_graph_commit(graph));
    expect_text("outputs", names_in(graph, RN_OUTPUTS).text, "y");
    rn_session *session = session_of(graph, "");
    assert_gives(session, "b=[10.0]; steps=3", "again/y", "[60]");
    assert_gives(session, "a=[1.0]; steps=3", "y", "[6]");
    rn_session_free(session);
    rn_graph_free(graph);
}

static rn_status replay(rn_graph *graph, const rn_node *loop, int side,
                        const rn_value *const *variables, const rn_value **out) {
    const rn_region *region = &loop->regions[side];
    rn_cloner c;
    assert_ok(rn_cloner_start(&c, graph, region, graph, "summing"));
    for (int i = 0; i < region->parameters.count; i++)
        assert_ok(rn_cloner_substitute(&c, region->parameters.items[i], variables[i]));
    clone_range(&c, region->first->id + (size_t)region->parameters.count, region->last->id);
    for (int i = 0; i < region->results.count; i++)
        out[i] = rn_cloner_find(&c, region->results.items[i]);
    rn_cloner_release(&c);
    return RN_OK;
}

static rn_status same_test(rn_graph *graph, void *loop, const rn_value *const *variables,
                           const rn_value **out) {
    return replay(graph, loop, RN_TEST, variables, out);
}

static rn_status summing_body(rn_graph *graph, void *loop, const rn_value *const *variables,
                              const rn_value **out) {
    RN_TRY(replay(graph, loop, RN_BODY, variables, out));
    out[2] = rn_add(&graph->builder, variables[2], out[1]);
    return RN_OK;
}

/* A loop's gradient needs this: the forward loop again, with more variables to save its values. */
static void a_body_is_replayed_in_a_loop_with_more_variables(void **state) {
    rn_graph *graph = parsed(loop_source);
    const rn_node *loop = node_named(graph, "y");
    const rn_value *const *first = loop->call.args[0].tensors;
    const rn_value *initial[] = {first[0], first[1], value_named(graph, "b")}, *results[3];
    const rn_loop wider = {.initial = initial,
                           .count = 3,
                           .test = same_test,
                           .body = summing_body,
                           .context = (void *)loop};
    assert_ok(rn_graph_add_loop(graph, &wider, results));
    assert_ok(rn_graph_commit(graph));
    rn_session *session = session_of(graph, "");
    assert_gives(session, "a=[1.0]; b=[100.0]; steps=3", results[2]->name, "[111]");
    rn_session_free(session);
    rn_graph_free(graph);
}

static void another_graph_keeps_its_own_names_and_dimensions(void **state) {
    rn_graph *source = parsed("input x: f32[n, m]; y = transpose(x) * 2");
    rn_graph *target = parsed("input y: f32[m, k]");
    rn_cloner c;
    assert_ok(rn_cloner_start(&c, source, NULL, target, NULL));
    clone_range(&c, 0, source->nodes.count - 1);
    rn_cloner_release(&c);
    assert_ok(rn_graph_commit(target));
    expect_text("y_1", type_of(value_named(target, "y_1")).text, "f32[m, n]");
    assert_true(value_named(target, "y_1")->shape.dims[0] ==
                value_named(target, "y")->shape.dims[0]);

    assert_ok(rn_cloner_start(&c, source, NULL, target, NULL));
    assert_fails(rn_clone_node(&c, node_named(source, "y")), RN_INTERNAL, "was not cloned");
    rn_cloner_release(&c);
    rn_graph_free(source);
    rn_graph_free(target);
}

/* Recursion would overflow the stack here, and walking the chain for each node would not end. */
static void long_chains_take_linear_time(void **state) {
    enum { LENGTH = 100000 };
    rn_graph *graph = parsed("input x: f32\nwith device('CPU') { first = -x }"), *copy;
    const rn_value *x = value_named(graph, "x"), *leader = value_named(graph, "first"), *y = x;
    for (int i = 0; i < LENGTH; i++) {
        rn_graph_push_colocation(graph, leader);
        leader = rn_graph_op(graph, NULL, "negative", &x, 1, NULL);
        y = rn_graph_op(graph, NULL, "negative", &y, 1, NULL);
        rn_graph_pop_device(graph);
    }
    assert_ok(rn_graph_cut(graph, NULL, 0, &y, 1, &copy));
    assert_int_equal(rn_graph_count(copy, RN_NODES), LENGTH + 1);
    assert_string_equal(rn_value_device(rn_graph_at(copy, RN_OUTPUTS, 0)), "/device:CPU:*");
    rn_graph_free(copy);
    rn_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clone_keeps_everything),
        cmocka_unit_test(a_clone_draws_the_same_numbers),
        cmocka_unit_test(random_graphs_give_the_same_results),
        cmocka_unit_test_prestate(imported_models_give_the_same_results, "graphdef"),
        cmocka_unit_test_prestate(imported_models_give_the_same_results, "onnx"),
        cmocka_unit_test(a_stand_in_keeps_its_declared_type),
        cmocka_unit_test(an_abandoned_region_is_left_out),
        cmocka_unit_test(a_loop_is_copied_within_its_graph),
        cmocka_unit_test(a_body_is_replayed_in_a_loop_with_more_variables),
        cmocka_unit_test(another_graph_keeps_its_own_names_and_dimensions),
        cmocka_unit_test(long_chains_take_linear_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
