/* Gradients of seeded random programs of branches, loops and lists, against central differences in
 * f64 and against PyTorch. With the argument --print it writes programs for record_torch.py. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "tests/control/ways.h"
#include "tests/support/round_trip.h"
#include "tests/support/whole_clone.h"

/* Every value `vN` is f64[2, 3], and every counter `iN` is from 0 to 3. */
typedef struct scope {
    int values[64], value_count;
    int counters[16], counter_count;
    int depth;
} scope;

typedef struct generator {
    uint64_t state;
    rn_text text;
    int next_name;
    bool draws;
} generator;

/* In a form, V is any visible value and I any counter. # is a number that is new to the form. A
 * line
 * "@" is a block, whose last value is then R. After "!@" the block also sees v# and i#. */
static const char *const plain_forms[] = {
    "v# = tanh(V * V + V)",
    "v# = sin(V @ w) + V",
    "v# = sin(matmul(V, w, transpose_b=true))",
    "v# = identity(V)",
    "v# = x[I] * V",
    "v# = gather(x, I) + tanh(V)",
    "v# = reduce_sum(gather(x, [I, 1, I]), 0) * V",
    "v# = x[1:3, I % 2] * V",
    "v# = tensor_list_get_item(rows, I, f64, [2, 3]) * V",
    "v# = reduce_sum(tensor_list_gather(rows, [I, 2, I], f64, [2, 3]), 0) * V",
    ("a# = tensor_list_set_item(rows, I, V)\nb# = tensor_list_set_item(a#, 1, V)\n"
     "c# = tensor_list_set_item(a#, 5, V)\n"
     "v# = reduce_mean(tensor_list_stack(b#, f64, [2, 3]), 0) * "
     "reduce_mean(tensor_list_stack(c#, f64, [2, 3]), 0)"),
    ("a# = tensor_list_scatter(rows, [I, 2, I], stack([V, V, V]))\n"
     "v# = reduce_mean(sin(tensor_list_stack(a#, f64, [2, 3])), 0)"),
    "v# = V * random_uniform([2, 3], dtype=f64)", /* the last, so that it can be left out */
};

#define TEST(more) "def t#(k, " more ") {\nreturn k < I + 1\n}\n"
static const char *const nesting_forms[] = {
    "def a#() {\n@\nreturn R\n}\ndef b#() {\n@\nreturn R\n}\nv# = cond(I % 2 == 0, a#, b#)",
    "def a#() {\n@\nreturn R, V\n}\ndef b#() {\n@\nreturn V, R\n}\n"
    "p#, q# = cond(reduce_sum(V) > 0.1, a#, b#)\nv# = p# * q#",
    "def t#(k, a, b, c) {\nreturn k < I\n}\n"
    "def b#(i#, v#, b, c) {\n!@\nreturn i# + 1, tanh(R + b @ c), v#, identity(c)\n}\n"
    "k#, p#, q#, c# = while_loop(t#, b#, [0, V, V, w])\nv# = p# + q# @ c#",
    TEST("a, b") "def b#(i#, v#, l) {\n!@\n"
                 "return i# + 1, sin(R), tensor_list_set_item(l, i#, R * V)\n}\n"
                 "k#, p#, l# = while_loop(t#, b#, [0, V, tensor_list()])\n"
                 "v# = reduce_mean(tensor_list_stack(l#, f64, [2, 3]), 0) + p#",
    TEST("a") "def b#(i#, l) {\nv# = tensor_list_get_item(l, 3 - i#, f64, [2, 3])\n!@\n"
              "def y#() {\nreturn tensor_list_set_item(l, 2, tanh(R))\n}\n"
              "def n#() {\nreturn l\n}\nreturn i# + 1, cond(i# != 1, y#, n#)\n}\n"
              "k#, l# = while_loop(t#, b#, [0, rows])\n"
              "v# = reduce_mean(tensor_list_stack(l#, f64, [2, 3]), 0)",
    TEST("a, b") "def b#(i#, g, l) {\nv# = sin(g[-2:])\n!@\n"
                 "return i# + 1, concat([g * 0.9, R], 0), tensor_list_set_item(l, i#, g)\n}\n"
                 "k#, g#, l# = while_loop(t#, b#, [0, V, tensor_list()], "
                 "shape_invariants=[[], [-1, 3], []])\n"
                 "v# = V * reduce_mean(g#, 0) + "
                 "reduce_mean(sin(tensor_list_concat(l#, f64, [-1, 3])), 0)",
};

static int pick(generator *g, int count) {
    return (int)random_between(&g->state, 0, count - 1);
}

static int add_block(generator *g, scope *s);

static void add_form(generator *g, const scope *s, const char *form, int name) {
    scope inner = *s;
    int result = s->values[0];
    for (const char *at = form; *at; at++) {
        if (*at == '#') {
            rn_text_printf(&g->text, "%d", name);
        } else if (*at == 'V') {
            rn_text_printf(&g->text, "v%d", s->values[pick(g, s->value_count)]);
        } else if (*at == 'R') {
            rn_text_printf(&g->text, "v%d", result);
        } else if (*at == 'I') {
            rn_text_printf(&g->text, "i%d", s->counters[pick(g, s->counter_count)]);
        } else if (*at == '!' && at[1] == '@') {
            inner.values[inner.value_count++] = inner.counters[inner.counter_count++] = name;
        } else if (*at == '@' && at[1] == '\n') {
            scope nested = inner;
            nested.depth++;
            result = add_block(g, &nested);
        } else {
            rn_text_printf(&g->text, "%c", *at);
        }
    }
    rn_text_printf(&g->text, "\n");
}

/* Gives the number of its last value, which reads the one before. */
static int add_block(generator *g, scope *s) {
    for (int count = 1 + pick(g, 2); count > 0; count--) {
        int name = g->next_name, before = s->values[s->value_count - 1];
        bool nests = s->depth < 3 && !pick(g, 1 + 2 * s->depth);
        g->next_name += 2;
        add_form(g, s,
                 nests ? nesting_forms[pick(g, RN_COUNT(nesting_forms))]
                       : plain_forms[pick(g, (int)RN_COUNT(plain_forms) - !g->draws)],
                 name);
        rn_text_printf(&g->text, "v%d = v%d * cos(v%d)\n", name + 1, name, before);
        s->values[s->value_count++] = name;
        s->values[s->value_count++] = name + 1;
    }
    return s->values[s->value_count - 1];
}

/* `y` is a function of `t`, through x, w and v0. The feeds i0 and i1 are 3 and 0. */
static rn_text program_of(int seed, bool draws) {
    generator g = {.state = (uint64_t)seed, .next_name = 2, .draws = draws};
    scope s = {.value_count = 1, .counters = {0, 0, 1}, .counter_count = 3};
    rn_text_printf(&g.text, "x = reshape(sin(range(24, dtype=f64) * (1 + t)), [4, 2, 3])\n"
                            "w = reshape(cos(range(9, dtype=f64) * (2 - t)), [3, 3])\n"
                            "v0 = reshape(sin(range(6, dtype=f64) + t), [2, 3])\n"
                            "rows = tensor_list_from_tensor(x)\n");
    int last = add_block(&g, &s);
    rn_text_printf(&g.text, "y = reduce_sum(sin(v%d + v0))\n", last);
    return g.text;
}

static rn_status parse_program(int seed, bool draws, const char *more, rn_graph **out) {
    rn_text program = program_of(seed, draws), whole = {0};
    rn_text_printf(&whole, "input t: f64[]\ninput i0, i1: i32[]\n%sslope = gradients(y, t)\n%s",
                   program.chars, more);
    rn_status status = rn_graph_parse(whole.chars, out);
    rn_text_release(&program);
    rn_text_release(&whole);
    return status;
}

/* A new session draws the same numbers each time. */
static double value_at(const rn_graph *graph, const char *way, double t, const char *fetches) {
    char settings[100], feeds[100];
    snprintf(settings, sizeof settings, "seed=1 threads=1 %s", way);
    snprintf(feeds, sizeof feeds, "t=f64:%.9f; i0=3; i1=0", t);
    rn_session *session = session_of(graph, settings);
    rn_tensor *tensor = fetched(session, feeds, fetches);
    double value = *(double *)rn_tensor_data(tensor);
    rn_tensor_free(tensor);
    rn_session_free(session);
    return value;
}

static double difference(const rn_graph *graph, const char *name) {
    return (value_at(graph, "", 1e-7, name) - value_at(graph, "", -1e-7, name)) / 2e-7;
}

static void check_near(int seed, double got, double wanted, double tolerance) {
    if (!(fabs(got - wanted) <= tolerance * (1 + fabs(wanted))))
        fail_test("seed %d: %.12g, not %.12g", seed, got, wanted);
}

static void slopes_match_central_differences(void **state) {
    for (int seed = 0; seed < (full_run() ? 400 : 40); seed++) {
        rn_graph *graph, *converted;
        assert_ok(parse_program(seed, true, "", &graph));
        double slope = value_at(graph, ways[seed % RN_COUNT(ways)], 0, "slope y");
        check_near(seed, slope, difference(graph, "y"), 1e-5);
        if (seed % 4 == 1) {
            assert_ok(clone_graph(graph, &converted));
            check_near(seed, value_at(converted, "", 0, "slope"), slope, 1e-10);
            rn_graph_free(converted);
        }
        if (seed % 4 == 0) {
            assert_ok(round_trip(graph, &converted));
            check_near(seed, value_at(converted, "", 0, "slope"), difference(converted, "y"), 1e-5);
            rn_graph_free(converted);
        }
        rn_graph_free(graph);
    }
}

static void second_derivatives_match(void **state) {
    for (int seed = 0; seed < (full_run() ? 200 : 15); seed++) {
        rn_graph *graph;
        assert_ok(parse_program(seed, true, "curve = gradients(slope, t)", &graph));
        check_near(seed, value_at(graph, "", 0, "curve"), difference(graph, "slope"), 1e-4);
        rn_graph_free(graph);
    }
}

/* What record_torch.py printed, with PyTorch 2. */
static const double torch_slopes[] = {
#include "tests/control/torch_slopes.inc"
};

static void slopes_match_pytorch(void **state) {
    for (int seed = 0; seed < (int)RN_COUNT(torch_slopes); seed++) {
        rn_graph *graph;
        assert_ok(parse_program(seed, false, "", &graph));
        check_near(seed, value_at(graph, "", 0, "slope"), torch_slopes[seed], 1e-10);
        rn_graph_free(graph);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slopes_match_central_differences),
        cmocka_unit_test(second_derivatives_match),
        cmocka_unit_test(slopes_match_pytorch),
    };
    if (argc < 2 || strcmp(argv[1], "--print") != 0)
        return cmocka_run_group_tests(tests, NULL, NULL);
    for (int seed = 0; seed < 24; seed++) {
        rn_text program = program_of(seed, false);
        printf("%s---\n", program.chars);
        rn_text_release(&program);
    }
    return 0;
}
