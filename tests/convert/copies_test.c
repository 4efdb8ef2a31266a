/* rn_graph_cut and rn_graph_unfreeze, and imported ops that cannot be written. */
#include <string.h>

#include "formats/import.h"
#include "ops/table.h"
#include "tests/support/round_trip.h"
#include "tests/support/session.h"

static rn_graph *parsed(const char *source) {
    rn_graph *graph;
    assert_ok(rn_graph_parse(source, &graph));
    return graph;
}

static const rn_value *value_in(const rn_graph *graph, const char *name) {
    const rn_value *value;
    assert_ok(rn_graph_find(graph, name, &value));
    return value;
}

static rn_label names_of(const rn_graph *graph, rn_graph_list list) {
    rn_label names = {""};
    for (size_t i = 0; i < rn_graph_count(graph, list); i++)
        rn_label_append(&names, "%s%s", i ? " " : "", rn_value_name(rn_graph_at(graph, list, i)));
    return names;
}

#define assert_lists(graph, list, names) assert_string_equal(names_of(graph, list).text, names)

static void a_cut_keeps_what_lies_between(void **state) {
    (void)state;
    rn_graph *graph = parsed("input x: f32[n]; input shift: f32\n"
                             "a, b = top_k(x * 2, 2); c = cast(b, f32) + a + shift; d = -c"),
             *copy;
    const rn_value *a = value_in(graph, "a"), *b = value_in(graph, "b"), *c = value_in(graph, "c");
    assert_ok(rn_graph_cut(graph, &a, 1, &c, 1, &copy));
    assert_lists(copy, RN_INPUTS, "x shift a");
    rn_graph_free(copy);
    assert_ok(rn_graph_cut(graph, NULL, 0, &b, 1, &copy));
    assert_fails(rn_graph_find(copy, "a", &(const rn_value *){NULL}), RN_NOT_FOUND, "'a'");
    rn_graph_free(copy);
    assert_ok(rn_graph_cut(graph, (const rn_value *[]){a, b}, 2, &c, 1, &copy));
    rn_graph_free(graph);
    assert_lists(copy, RN_INPUTS, "shift a b");
    assert_lists(copy, RN_OUTPUTS, "c");
    assert_fails(rn_graph_find(copy, "d", &c), RN_NOT_FOUND, "'d'");
    rn_session *session = session_of(copy, "");
    assert_gives(session, "a=[1.0, 2]; b=[10, 20]; shift=0.5", "c", "[11.5, 22.5]");
    rn_session_free(session);
    rn_graph_free(copy);
}

static void weights_outlive_the_graph_that_lent_them(void **state) {
    (void)state;
    rn_graph *graph, *copy;
    rn_tensor *weights;
    assert_ok(rn_tensor_create(RN_F32, 1, (int64_t[]){1000}, &weights));
    ((float *)rn_tensor_data(weights))[999] = 5;
    assert_ok(rn_graph_create(&graph));
    const rn_value *w = rn_graph_constant(graph, "__metadata__", weights);
    rn_graph_op(graph, "y", "reduce_sum", &w, 1, NULL);
    rn_tensor_free(weights);
    assert_ok(rn_graph_unfreeze(graph, &w, 1, &copy));
    rn_graph_free(graph);
    assert_ok(round_trip(copy, &graph));
    rn_graph_free(copy);
    assert_lists(graph, RN_VARIABLES, "__metadata__");
    rn_session *session = session_of(graph, "");
    assert_gives(session, "", "y", "5");
    rn_session_free(session);
    rn_graph_free(graph);
}

static void only_weights_become_variables(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"y = (x * p + q) @ transpose(w) * s + b", "w s b"},
        {"y = batch_normalization(x @ w, p, q, b, s)", "w s b"},
        {"g = s * rsqrt(q + 0.001); y = x @ w * g + (b - p * g)", "w s b"},
        {"y = (x @ w - p) * (rsqrt(q + 0.001) * s) + b", "w s b"},
        {"y = layer_norm(gather(w, cast(x, i32)), s, b) * 2 + p[0]", "w s b"},
        {"y = bias_add(x, b) + w", "b"},
        {"y = conv1d(x[none], w[none]) + b", "w b"},
        {"y = conv3d(x[none, none, none], w[none, none, none]) + b", "w b"},
        {"y = conv3d_transpose(x[none, none, none], w[none, none, none]) + b", "w b"},
        {"y = x @ w + add_n(split(b, 2))", "w b"},
        {"y = reshape(x @ p, [-1, 1, 1]) + w", "w p"},
        {"y = softmax(matmul(x, x * s, transpose_b=true) + w) @ p", "p"},
        {"def more(h) { return reduce_sum(h) < 9 }; def step(h) { return h @ w }\n"
         "y = while_loop(more, step, [bias_add(x, b)]) @ p",
         "w p b"},
        {"def more(h, m) { return reduce_sum(h) < 9 }; def step(h, m) { return h @ m, identity(m) "
         "}\n"
         "y, _ = while_loop(more, step, [x + p, w])",
         "w"},
        {"y = x @ w + stop_gradient(p) + cast(cast(b, f16), f32)", "w b"},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_text source = {0};
        rn_text_printf(&source,
                       "input x: f32[n, 2]; w = [[1.0, 2], [3, 4]]\n"
                       "p = [1.0, 2]; q = [3.0, 4]; s = [5.0, 6]; b = [7.0, 8]\n%s",
                       cases[i][0]);
        rn_graph *graph = parsed(source.chars), *copy;
        assert_ok(rn_graph_unfreeze(graph, NULL, 0, &copy));
        assert_lists(copy, RN_VARIABLES, cases[i][1]);
        rn_graph_free(copy);
        rn_graph_free(graph);
        rn_text_release(&source);
    }
}

static rn_graph *cut_of(const rn_graph *graph, const char *input, const char *output) {
    const rn_value *from = input ? value_in(graph, input) : NULL, *to = value_in(graph, output);
    rn_graph *copy;
    assert_ok(rn_graph_cut(graph, &from, input != NULL, &to, 1, &copy));
    return copy;
}

static void an_optimiser_trains_the_variables_of_the_copy(void **state) {
    (void)state;
    rn_graph *graph = parsed("input x: f32; var a = 2.0; var b = 3.0; k = 4.0; h = x * a\n"
                             "step = sgd(h * b * k, 1, momentum=0.5)");
    rn_graph *copy = cut_of(graph, "h", "step");
    assert_lists(copy, RN_INPUTS, "h");
    assert_lists(copy, RN_VARIABLES, "b step/count step/b/velocity");
    rn_session *session = session_of(copy, "");
    assert_gives(session, "h=0.5", "step", "1");
    assert_gives(session, "", "b", "1");
    rn_session_free(session);
    rn_graph_free(copy);

    const rn_value *k = value_in(graph, "k");
    assert_ok(rn_graph_unfreeze(graph, &k, 1, &copy));
    session = session_of(copy, "");
    assert_gives(session, "x=1.0", "step", "1");
    assert_gives(session, "", "k", "-2");
    rn_session_free(session);
    rn_graph_free(copy);
    rn_graph_free(graph);
}

static void what_was_known_of_a_new_input_is_forgotten(void **state) {
    (void)state;
    rn_graph *graph =
        parsed("input x: f32[6]; dims = [2, 3]; y = reshape(x, dims)\n"
               "def more(v) { return reduce_sum(v) < 9 }; def up(v) { return v + 1 }\n"
               "z = while_loop(more, up, [y])\n"
               "off = false; d = dropout(x, 0.5, training=off) * 0 + x");
    rn_graph *copy = cut_of(graph, "dims", "z");
    rn_session *session = session_of(copy, "");
    assert_gives(session, "x=[0.0, 0, 0, 1, 1, 1]; dims=[3, 2]", "z", "[[1, 1], [1, 2], [2, 2]]");
    rn_session_free(session);
    rn_graph_free(copy);
    copy = cut_of(graph, "off", "d");
    value_in(copy, "d/random_uniform");
    rn_graph_free(copy);
    rn_graph_free(graph);
}

/* Its name seeds a random op, and here the name depends on a node that the cut drops. */
static void random_ops_keep_their_names(void **state) {
    (void)state;
    rn_graph *graph = parsed("input x: f32[4]; h = -x; a, b = dropout(h, 0.5), dropout(h, 0.5)");
    rn_graph *copy = cut_of(graph, "h", "b");
    const rn_value *value = value_in(copy, "a/random_uniform_1");
    assert_fails(rn_graph_find(copy, "a/random_uniform", &value), RN_NOT_FOUND, "no value");
    rn_graph_free(copy);
    rn_graph_free(graph);
}

static void any_value_can_be_an_input_or_an_output(void **state) {
    (void)state;
    rn_graph *graph = parsed("input x: f32[n, 2]; var w = glorot_uniform([2, 2]); k = [1.0, 2]\n"
                             "p, q = top_k(dropout(x @ w * k, 0.5), 2)\n"
                             "g, _ = gradients(p * p, [x, k])\n"
                             "step = adam(reduce_sum(g * cast(q, f32)), global_clipnorm=1)");
    const rn_value *step = value_in(graph, "step");
    for (size_t i = 0; i < rn_graph_count(graph, RN_NODES); i++) {
        const rn_value *value = rn_graph_at(graph, RN_NODES, i);
        rn_graph *copy = cut_of(graph, NULL, value->name);
        assert_lists(copy, RN_OUTPUTS, value->name);
        rn_graph_free(copy);
        /* A variable can neither start from an input, nor be updated once it is one. */
        rn_status status = rn_graph_cut(graph, &value, 1, &step, 1, &copy);
        if (status)
            assert_fails(status, RN_INVALID_ARGUMENT, "variable");
        else
            assert_string_equal(rn_value_op(value_in(copy, value->name)), "input");
        rn_graph_free(copy);
    }
    rn_graph_free(graph);
}

static void bad_requests_are_refused(void **state) {
    (void)state;
    rn_graph *graph = parsed("input x: f32[2]; y = x * 2; g = gradients(y * x, x)"),
             *other = parsed("z = 1"), *copy;
    const rn_value *y = value_in(graph, "y"), *z = value_in(other, "z"), *none = NULL;
    assert_fails(rn_graph_unfreeze(graph, NULL, 0, &copy), RN_NOT_FOUND, "weight");
    assert_fails(rn_graph_unfreeze(graph, &y, 1, &copy), RN_INVALID_ARGUMENT,
                 "'y' is made by multiply");
    assert_fails(rn_graph_cut(graph, &z, 1, NULL, 0, &copy), RN_INVALID_ARGUMENT, "another graph");
    assert_fails(rn_graph_cut(graph, NULL, 0, &none, 1, &copy), RN_INVALID_ARGUMENT, "NULL");
    assert_null(copy);
    assert_fails(rn_graph_save(graph, "absent/y.rnl"), RN_NOT_FOUND, "absent/y.rnl");
    rn_graph_free(other);
    rn_graph_free(graph);
}

/* As an importer would leave an op of that name, which reads `input` unless that is NULL. */
static const rn_value *add_stand_in(rn_graph *graph, const char *op, const rn_value *input) {
    rn_import_node node = rn_import_begin(graph, op, op);
    const rn_value *value;
    assert_ok(rn_import_stand_ins(graph, &node, (rn_values){&input, 1},
                                  &(rn_type){RN_F32, {1, {2}}}, 1, &value));
    rn_import_name(graph, &node, value, op);
    assert_ok(rn_graph_commit(graph));
    return value;
}

static void unsupported_ops_are_listed_or_cut_off(void **state) {
    (void)state;
    rn_graph *graph = parsed("input x: f32[2]; fine = -x"), *copy;
    const rn_value *inner =
        add_stand_in(graph, "Svd", add_stand_in(graph, "Qr", value_in(graph, "x")));
    const rn_value *y = rn_graph_op(graph, "y", "relu", &inner, 1, NULL);
    assert_string_equal(rn_value_unsupported(inner), "Svd");
    assert_null(rn_value_unsupported(y));
    assert_fails(round_trip(graph, &copy), RN_UNSUPPORTED, "Svd, Qr");
    assert_ok(rn_graph_cut(graph, &inner, 1, &y, 1, &copy));
    assert_lists(copy, RN_INPUTS, "Svd");
    rn_graph_free(copy);
    rn_graph_output(graph, value_in(graph, "fine"));
    assert_ok(round_trip(graph, &copy));
    assert_string_equal(round_trip_source(), "input x: f32[2]\n\nfine = -x\n\noutput fine\n");
    rn_graph_free(copy);
    rn_graph_free(graph);
}

static void a_front_end_that_cannot_be_fed_is_cut_off(void **state) {
    (void)state;
    rn_graph *graph = parsed(""), *copy;
    const rn_value *inner = add_stand_in(graph, "Mfcc", add_stand_in(graph, "Placeholder", NULL));
    assert_fails(round_trip(graph, &copy), RN_UNSUPPORTED, "Mfcc");
    rn_graph_op(graph, "y", "relu", &inner, 1, NULL);
    assert_ok(round_trip(graph, &copy));
    assert_string_equal(round_trip_source(), "input Mfcc: f32[2]\n\ny = relu(Mfcc)\n\noutput y\n");
    rn_graph_free(copy);
    rn_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_keeps_what_lies_between),
        cmocka_unit_test(weights_outlive_the_graph_that_lent_them),
        cmocka_unit_test(only_weights_become_variables),
        cmocka_unit_test(an_optimiser_trains_the_variables_of_the_copy),
        cmocka_unit_test(what_was_known_of_a_new_input_is_forgotten),
        cmocka_unit_test(random_ops_keep_their_names),
        cmocka_unit_test(any_value_can_be_an_input_or_an_output),
        cmocka_unit_test(bad_requests_are_refused),
        cmocka_unit_test(unsupported_ops_are_listed_or_cut_off),
        cmocka_unit_test(a_front_end_that_cannot_be_fed_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
