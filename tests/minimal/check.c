/* The library as RUNNEL_FORMATS=OFF builds it, seen only through runnel.h. scripts/check-minimal
 * runs this in a scratch folder that has a SavedModel's folder, with `source` linked to the tree.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <runnel.h>

#define assert_ok(call) assert_string_equal((call) ? rn_error_message() : "", "")

static const rn_value *value_named(const rn_graph *graph, const char *name) {
    const rn_value *value = NULL;
    assert_ok(rn_graph_find(graph, name, &value));
    return value;
}

static rn_session *session_of(const rn_graph *graph, const char *sim_gpus) {
    rn_options *options = NULL;
    rn_session *session = NULL;
    assert_ok(rn_options_create(&options));
    assert_ok(rn_options_set(options, "log", "error"));
    if (sim_gpus)
        assert_ok(rn_options_set(options, "sim_gpus", sim_gpus));
    assert_ok(rn_session_create(graph, options, &session));
    rn_options_free(options);
    return session;
}

/* Feeds one f32 literal, and gives the first element of one result. */
static float run(rn_session *session, const char *input, const char *literal, const char *output) {
    rn_tensor *fed = NULL, *result = NULL;
    rn_fetch fetch = {output, NULL};
    assert_ok(rn_tensor_parse(literal, RN_F32, &fed));
    assert_ok(rn_session_run(session, &(rn_feed){input, fed}, 1, &fetch, 1));
    assert_ok(rn_tensor_convert(fetch.tensor, RN_F32, &result));
    float first = *(const float *)rn_tensor_data(result);
    rn_tensor_free(fed);
    rn_tensor_free(fetch.tensor);
    rn_tensor_free(result);
    return first;
}

static void source_loads_its_weights_and_runs(void **state) {
    rn_tensor *weights = NULL;
    rn_graph *graph = NULL;
    assert_ok(rn_tensor_parse("[[1, 2], [3, 4]]", RN_F32, &weights));
    assert_ok(rn_tensor_save_safetensors("w.safetensors", (const char *[]){"w"},
                                         (const rn_tensor *[]){weights}, 1));
    rn_tensor_free(weights);
    FILE *file = fopen("model.rnl", "w");
    assert_non_null(file);
    fputs("input x: f32[n, 2]\n"
          "with device('GPU:0') { h = relu(x @ load('w.safetensors', 'w') - 5) }\n"
          "def more(v) { return v < 100 }; def twice(v) { return v * 2 }\n"
          "y = while_loop(more, twice, [reduce_sum(h)])\n",
          file);
    assert_int_equal(fclose(file), 0);
    assert_ok(rn_graph_load("model.rnl", &graph));
    for (int simulated = 0; simulated < 2; simulated++) {
        rn_session *session = session_of(graph, simulated ? "1" : NULL);
        assert_float_equal(run(session, "x", "[[1, 2]]", "y"), 112, 0);
        rn_session_free(session);
    }
    rn_graph_free(graph);
}

static void a_tensor_proto_is_still_a_tensor_file(void **state) {
    static const char two_floats[] = "\x08\x02\x10\x01\x4a\x08\x00\x00\x80\x3f\x00\x00\x00\x40";
    rn_tensor *tensor = NULL;
    assert_ok(rn_tensor_decode(two_floats, sizeof two_floats - 1, NULL, &tensor));
    assert_int_equal(rn_tensor_count(tensor), 2);
    assert_float_equal(((const float *)rn_tensor_data(tensor))[1], 2, 0);
    rn_tensor_free(tensor);
}

static void the_cuda_backend_is_there(void **state) {
    rn_graph *graph = NULL;
    assert_ok(rn_graph_create(&graph));
    rn_session *session = session_of(graph, NULL);
    const rn_library_info *library;
    size_t index = 0;
    while ((library = rn_session_library(session, index)) && strcmp(library->name, "nvrtc") != 0)
        index++;
    assert_non_null(library);
    rn_session_free(session);
    rn_graph_free(graph);
}

/* Builds h = relu(x) and y = h * w, with w frozen at 0. */
static rn_graph *frozen_graph(void) {
    rn_graph *graph = NULL;
    assert_ok(rn_graph_create(&graph));
    const rn_value *x = rn_graph_input(graph, "x", "f32[n]");
    const rn_value *factors[] = {rn_graph_op(graph, "h", "relu", &x, 1, NULL),
                                 rn_graph_op(graph, "w", "constant", NULL, 0, "0.0")};
    rn_graph_op(graph, "y", "multiply", factors, 2, NULL);
    assert_ok(rn_graph_status(graph));
    return graph;
}

static void a_built_graph_is_unfrozen_trained_and_cut(void **state) {
    rn_graph *frozen = frozen_graph(), *graph = NULL, *head = NULL;
    const rn_value *w = value_named(frozen, "w");
    assert_ok(rn_graph_unfreeze(frozen, &w, 1, &graph));
    rn_graph_free(frozen);
    const rn_value *y = value_named(graph, "y"), *h = value_named(graph, "h");
    const rn_value *loss = rn_graph_op(graph, "loss", "squared_difference", &y, 1, "6");
    const rn_value *step = rn_graph_op(graph, "step", "sgd", &loss, 1, "learning_rate=0.0625");
    assert_ok(rn_graph_status(graph));
    assert_ptr_equal(rn_value_objective(step), loss);
    assert_ok(rn_graph_cut(graph, &h, 1, &step, 1, &head));
    rn_graph_free(graph);
    assert_string_equal(rn_value_name(rn_graph_at(head, RN_INPUTS, 0)), "h");

    /* Each step halves the distance from w to 3. */
    rn_session *session = session_of(head, NULL);
    for (int i = 1; i <= 3; i++)
        assert_float_equal(run(session, "h", "[2]", "step"), i, 0);
    assert_float_equal(run(session, "h", "[1]", "y"), 2.625, 0);
    assert_ok(rn_session_save(session, "checkpoint.safetensors", NULL));
    rn_session_free(session);
    rn_graph_free(head);
}

static void assert_needs_formats(rn_status status, const char *path) {
    assert_int_equal(status, RN_UNSUPPORTED);
    assert_non_null(strstr(rn_error_message(), "RUNNEL_FORMATS=OFF"));
    assert_non_null(strstr(rn_error_message(), path));
}

static void the_formats_are_unsupported(void **state) {
    static const char *const paths[] = {"source/tests/fuzz/inputs/graphdef/cnn.pb",
                                        "source/tests/fuzz/inputs/onnx/cnn.onnx", "saved_model"};
    rn_graph *graph = NULL;
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        assert_needs_formats(rn_graph_load(paths[i], &graph), paths[i]);
        assert_null(graph);
    }
    assert_int_equal(rn_graph_load("absent.onnx", &graph), RN_NOT_FOUND);
    graph = frozen_graph();
    assert_needs_formats(rn_graph_save(graph, "saved.rnl"), "saved.rnl");
    rn_graph_free(graph);
    assert_int_equal(rn_graph_load("saved.rnl", &graph), RN_NOT_FOUND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(source_loads_its_weights_and_runs),
        cmocka_unit_test(a_tensor_proto_is_still_a_tensor_file),
        cmocka_unit_test(the_cuda_backend_is_there),
        cmocka_unit_test(a_built_graph_is_unfrozen_trained_and_cut),
        cmocka_unit_test(the_formats_are_unsupported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
