/* The library of layers, against what record_layers.py recorded from PyTorch. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/node.h"
#include "tests/graph/describe.h"
#include "tests/support/round_trip.h"
#include "tests/support/session.h"

static rn_tensor *wave(size_t number, rn_dtype dtype, const rn_shape *shape) {
    rn_tensor *wide = NULL, *tensor = NULL;
    assert_ok(rn_tensor_create(RN_F64, shape->rank, shape->dims, &wide));
    for (size_t i = 0; i < rn_tensor_count(wide); i++)
        ((double *)wide->data)[i] = 0.5 * sin(0.37 * (double)i * (double)i + (double)number);
    assert_ok(rn_tensor_convert(wide, dtype, &tensor));
    rn_tensor_free(wide);
    return tensor;
}

static void check_graph(const rn_graph *graph, rn_dtype dtype, const char *settings,
                        const char *source, const char *numbers) {
    rn_session *session = session_of(graph, settings);
    for (size_t i = 0; i < rn_graph_count(graph, RN_VARIABLES); i++) {
        const rn_value *variable = rn_graph_at(graph, RN_VARIABLES, i);
        rn_tensor *weights = wave(i + 1, dtype, &variable->shape);
        assert_ok(rn_session_set_variable(session, variable->name, weights));
        rn_tensor_free(weights);
    }
    rn_tensor *x = wave(0, dtype, &(rn_shape){3, {2, 3, 4}}), *y = NULL;
    rn_fetch fetch = {"y", NULL};
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &fetch, 1));
    assert_ok(rn_tensor_convert(fetch.tensor, RN_F64, &y));
    for (size_t i = 0; i < rn_tensor_count(y); i++) {
        char *end = NULL;
        double wanted = strtod(numbers, &end), got = ((const double *)y->data)[i];
        if (end == numbers || !(fabs(got - wanted) <= (dtype == RN_F64 ? 1e-9 : 1e-5)))
            fail_test("%s: element %zu is %.11g, not %.11g", source, i, got, wanted);
        numbers = end;
    }
    assert_string_equal(numbers, "\n");
    rn_tensor_free(x);
    rn_tensor_free(y);
    rn_tensor_free(fetch.tensor);
    rn_session_free(session);
}

static void check_case(const char *source, const char *numbers, rn_dtype dtype) {
    rn_text text = {0};
    rn_text_printf(&text, "import 'layers.rnl'; const T = %s; input x: T[batch, steps, 4]\n%s",
                   rn_dtype_name(dtype), source);
    rn_graph *graph = parsed(rn_text_chars(&text)), *saved = NULL;
    check_graph(graph, dtype, "threads=1", source, numbers);
    assert_ok(round_trip(graph, &saved));
    expect_text(source, names_in(saved, RN_VARIABLES).text, names_in(graph, RN_VARIABLES).text);
    check_graph(saved, dtype, "sim_gpus=1", source, numbers);
    rn_graph_free(saved);
    rn_graph_free(graph);
    rn_text_release(&text);
}

static void layers_match_pytorch(void **state) {
    FILE *file = fopen(RUNNEL_SOURCE_DIR "/tests/graph/layers.txt", "r");
    require(file);
    int count = 0;
    for (char line[4096]; fgets(line, sizeof line, file); count++) {
        char *arrow = strstr(line, " => ");
        require(arrow);
        *arrow = '\0';
        check_case(line, arrow + 4, RN_F64);
        check_case(line, arrow + 4, RN_F32);
    }
    require(!fclose(file) && count > 0);
}

/* One step of gradient descent must move every variable, also through a loop. */
static void every_weight_is_trained(void **state) {
    static const char *const layers[] = {"lstm(x, 2, [1, 3])[0]", "gru(x, 2, [3, 2])[1]",
                                         "conv(x, 2)", "group_normalized(x, 2)",
                                         "transformer_block(x, 2, rotary_base=9)"};
    for (size_t i = 0; i < RN_COUNT(layers); i++) {
        rn_text source = {0};
        rn_text_printf(&source,
                       "import 'layers.rnl'; x = reshape(sin(range(24.0)), [2, 3, 4])\n"
                       "step = sgd(reduce_sum(exp(%s)), 1)",
                       layers[i]);
        rn_graph *graph = parsed(rn_text_chars(&source));
        rn_session *session = session_of(graph, "seed=1"), *fresh = session_of(graph, "seed=1");
        assert_ok(run_status(session, "", "step"));
        for (size_t v = 0; v < rn_graph_count(graph, RN_VARIABLES); v++) {
            const char *name = rn_graph_at(graph, RN_VARIABLES, v)->name;
            rn_tensor *before = fetched(fresh, "", name), *after = fetched(session, "", name);
            if (!memcmp(before->data, after->data, rn_tensor_bytes(before)))
                fail_test("%s: %s did not move", layers[i], name);
            rn_tensor_free(before);
            rn_tensor_free(after);
        }
        rn_session_free(fresh);
        rn_session_free(session);
        rn_graph_free(graph);
        rn_text_release(&source);
    }
}

static void named_sizes_pass_through(void **state) {
    static const char *const rows[][2] = {{"y, _, _ = lstm(x, 5)", "f32[batch, steps, 5]"},
                                          {"_, y = gru(x, 5)", "f32[batch, 5]"},
                                          {"y = group_normalized(x, 2)", "f32[batch, steps, 4]"},
                                          {"y = transformer_block(x, 2)", "f32[batch, steps, 4]"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph = parsed(
            rn_label_printf("import 'layers.rnl'; input x: f32[batch, steps, 4]; %s", rows[i][0])
                .text);
        expect_text(rows[i][0], type_of(value_named(graph, "y")).text, rows[i][1]);
        expect_text(rows[i][0], names_in(graph, RN_OUTPUTS).text, "y");
        rn_graph_free(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(layers_match_pytorch),
                                       cmocka_unit_test(every_weight_is_trained),
                                       cmocka_unit_test(named_sizes_pass_through)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
