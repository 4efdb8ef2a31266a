/* Every op's first and second derivatives against central differences in f64. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/graph.h"
#include "graph/op_table.h"
#include "ops/gradient.h"
#include "tests/ops/gradient_cases.h"
#include "tests/ops/rows.h"
#include "tests/support/check.h"

/* What the graph is told of its inputs' shapes. */
typedef enum knowledge { SIZES, RANKS, NOTHING } knowledge;

typedef struct trial {
    const gradient_case *source;
    knowledge known;
    bool in_halves; /* f16 stands wherever f64 would */
    row_inputs declared;
    rn_tensor *inputs[MOST_ROW_INPUTS];
    rn_feed feeds[MOST_ROW_INPUTS];
    size_t count;
    rn_graph *graph;
    rn_session *session;
} trial;

static rn_tensor *make_input(char letter, rn_dtype dtype, const rn_shape *shape, uint64_t *seed) {
    rn_tensor *tensor;
    assert_ok(rn_tensor_create(dtype, shape->rank, shape->dims, &tensor));
    for (int64_t i = 0; i < rn_shape_count(shape); i++) {
        double reach = letter == 'u' ? 0.8 : 2;
        rn_scalar number = {.f = random_real(seed, strchr("pq", letter) ? 0.5 : -reach, reach)};
        if (!rn_dtype_in(dtype, RN_FLOATS))
            number.i = letter == 'k' || number.f > 0;
        rn_scalar_store(dtype, tensor->data, i, number);
    }
    return tensor;
}

static void make_inputs(trial *t) {
    uint64_t seed = 5;
    t->declared = read_inputs(t->source->inputs, t->in_halves ? RN_F16 : RN_F64);
    for (; t->count < t->declared.count; t->count++) {
        const char *name = t->declared.names[t->count];
        const rn_type *type = &t->declared.types[t->count];
        t->inputs[t->count] = make_input(*name, type->dtype, &type->shape, &seed);
        t->feeds[t->count] = (rn_feed){name, t->inputs[t->count]};
    }
}

static void declare_inputs(rn_text *text, const trial *t) {
    for (size_t i = 0; i < t->count; i++) {
        const rn_tensor *input = t->inputs[i];
        rn_shape shape = input->shape;
        for (int axis = 0; t->known == RANKS && axis < shape.rank; axis++)
            shape.dims[axis] = RN_UNKNOWN;
        if (t->known == NOTHING)
            shape.rank = RN_UNKNOWN;
        rn_text_printf(text, "input %s: %s\n", t->declared.names[i],
                       rn_type_label(input->dtype, &shape, NULL).text);
    }
}

/* f1 is a curved function of the case's result, in which each element counts differently. d1_x is
 * its gradient for x, f2 is the same function of all those, and d2_x is the gradient of that. */
static rn_status parse_graph(trial *t, int orders) {
    rn_text text = {0};
    declare_inputs(&text, t);
    rn_text_printf(&text,
                   GRADIENT_VARIABLES "\n"
                                      "def score(t) {\n"
                                      "  place = cast(reshape(range(size(t)), shape(t)), f64)\n"
                                      "  return reduce_sum(sin(cast(t, f64) / 4 + place))\n"
                                      "}\n");
    append_results(&text, in_dtype(t->source->expression, RN_F64).text, t->source->results);
    rn_text_printf(&text, "f1 = score(r0)");
    for (int i = 1; i < t->source->results; i++)
        rn_text_printf(&text, " + score(r%d)", i);
    rn_text_printf(&text, "\n");
    for (int order = 1; order <= orders; order++) {
        rn_label sum = {"0"};
        for (size_t i = 0; i < t->count; i++) {
            if (!rn_dtype_in(t->inputs[i]->dtype, RN_FLOATS))
                continue;
            const char *x = t->declared.names[i];
            rn_text_printf(&text, "d%d_%s = gradients(f%d, %s)\n", order, x, order, x);
            rn_label_append(&sum, " + score(d%d_%s)", order, x);
        }
        rn_text_printf(&text, "f%d = %s\n", order + 1, sum.text);
    }
    for (char *at = text.chars; t->in_halves && (at = strstr(at, "f64"));) {
        at[1] = '1';
        at[2] = '6';
    }
    rn_status status = rn_graph_parse(rn_text_chars(&text), &t->graph);
    rn_text_release(&text);
    return status;
}

static void start_session(trial *t) {
    rn_options *options;
    rn_session_free(t->session);
    assert_ok(rn_options_create(&options));
    assert_ok(rn_options_set(options, "threads", "1"));
    assert_ok(rn_options_set(options, "log", "error"));
    assert_ok(rn_options_set(options, "disable", "cuda"));
    assert_ok(rn_session_create(t->graph, options, &t->session));
    rn_options_free(options);
}

static rn_tensor *run(trial *t, const char *name) {
    /* A new session draws the same numbers again. */
    if (!t->session || strstr(t->source->expression, "seed="))
        start_session(t);
    rn_fetch fetch = {name, NULL};
    if (rn_session_run(t->session, t->feeds, t->count, &fetch, 1))
        fail_test("%s of %s: %s", name, t->source->expression, rn_error_message());
    return fetch.tensor;
}

static double central_difference(trial *t, const char *function, double *element) {
    const double step = 1e-6, centre = *element;
    double slope = 0;
    for (int side = -1; side <= 1; side += 2) {
        *element = centre + side * step;
        rn_tensor *value = run(t, function);
        slope += side * *(double *)value->data / (2 * step);
        rn_tensor_free(value);
    }
    *element = centre;
    return slope;
}

/* Gives the size of the gradient's largest element. */
static double check_gradient(trial *t, int order, size_t input) {
    rn_label name = rn_label_printf("d%d_%s", order, t->declared.names[input]);
    rn_tensor *gradient = run(t, name.text), *x = t->inputs[input];
    require(gradient->dtype == RN_F64 && rn_shape_equal(&gradient->shape, &x->shape));
    double largest = 0;
    for (size_t i = 0; i < rn_tensor_count(x); i++) {
        double got = ((double *)gradient->data)[i];
        double wanted =
            central_difference(t, rn_label_printf("f%d", order).text, (double *)x->data + i);
        if (!(fabs(got - wanted) <= 1e-6 * (0.1 + fabs(wanted))))
            fail_test("%s, knowledge %d: element %zu of %s is %.10g, and not %.10g",
                      t->source->expression, t->known, i, name.text, got, wanted);
        largest = fmax(largest, fabs(got));
    }
    rn_tensor_free(gradient);
    return largest;
}

static void end_trial(trial *t) {
    rn_session_free(t->session);
    rn_graph_free(t->graph);
    for (size_t i = 0; i < t->count; i++)
        rn_tensor_free(t->inputs[i]);
}

static void check_case(const gradient_case *source, knowledge known) {
    trial t = {source, known};
    make_inputs(&t);
    int orders = source->kind == TWICE ? 2 : 1;
    if (source->kind == ONCE)
        assert_fails(parse_graph(&t, 2), RN_UNSUPPORTED, "has no gradient");
    assert_ok(parse_graph(&t, orders));
    for (int order = 1; order <= orders; order++) {
        double largest = 0;
        for (size_t i = 0; i < t.count; i++)
            if (t.inputs[i]->dtype == RN_F64)
                largest = fmax(largest, check_gradient(&t, order, i));
        if (source->kind == FLAT ? largest != 0 : largest < 1e-5)
            fail_test("%s has derivatives of order %d up to %g", source->expression, order,
                      largest);
    }
    end_trial(&t);
}

/* ---- The cases: an op's own, or else its rows of the selftest ---- */

static RN_LIST(gradient_case) cases;

static bool is_excused(const rn_op_def *op) {
    for (size_t i = 0; i < gradient_excuse_count; i++)
        if (rn_choice_index(gradient_excuses[i].ops, op->name) >= 0)
            return true;
    return false;
}

static bool has_case(const rn_op_def *op) {
    for (size_t i = 0; i < cases.count; i++)
        if (begins_with_op(cases.items[i].expression, op->name))
            return true;
    return false;
}

static bool takes_floats(const rn_param *param) {
    return rn_param_is_tensor(param) && rn_dtype_in(RN_F64, param->dtypes);
}

static bool gives_floats(const gradient_case *source) {
    trial t = {source};
    const rn_value *result;
    make_inputs(&t);
    assert_ok(parse_graph(&t, 0));
    assert_ok(rn_graph_find(t.graph, "r0", &result));
    bool is_float = rn_dtype_in(result->dtype, RN_FLOATS);
    end_trial(&t);
    return is_float;
}

/* An op such as `less` or `zeros` has nothing to check. */
static void add_rows(const rn_op_def *op) {
    const rn_param *param = op->params;
    while (param->name && !takes_floats(param))
        param++;
    for (size_t i = 0; param->name && i < selftest_case_count; i++) {
        const selftest_case *row = &selftest_cases[i];
        if (!begins_with_op(row->expression, op->name))
            continue;
        gradient_case derived = {row->expression, row->declarations,
                                 op->grad == rn_grad_none ? FLAT : TWICE, row->results};
        if (op->grad || op->build || gives_floats(&derived))
            assert_ok(RN_PUSH(cases, derived));
    }
}

static int list_cases(void **state) {
    for (size_t i = 0; i < gradient_case_count; i++)
        assert_ok(RN_PUSH(cases, gradient_cases[i]));
    for (size_t i = 0; rn_op_name(i); i++) {
        const rn_op_def *op = rn_op_find(rn_op_name(i));
        if (!has_case(op) && !is_excused(op))
            add_rows(op);
    }
    return 0;
}

static int free_cases(void **state) {
    rn_free(cases.items);
    return 0;
}

/* ---- The tests ---- */

static void with_known_sizes(void **state) {
    for (size_t i = 0; i < cases.count; i++)
        check_case(&cases.items[i], SIZES);
}

static void with_unknown_sizes(void **state) {
    for (size_t i = 0; i < cases.count; i++)
        check_case(&cases.items[i], RANKS);
}

static void with_unknown_ranks(void **state) {
    for (size_t i = 0; i < cases.count; i++)
        check_case(&cases.items[i], NOTHING);
}

/* Too coarse for differences, but rules widen halves, and must come back to them. */
static void halves_have_gradients_of_their_own_type(void **state) {
    for (size_t i = 0; i < cases.count; i++) {
        trial t = {.source = &cases.items[i], .in_halves = true};
        make_inputs(&t);
        assert_ok(parse_graph(&t, t.source->kind == TWICE ? 2 : 1));
        for (size_t j = 0; j < t.count; j++) {
            if (t.inputs[j]->dtype != RN_F16)
                continue;
            rn_tensor *d = run(&t, rn_label_printf("d1_%s", t.declared.names[j]).text);
            require(d->dtype == RN_F16 && rn_shape_equal(&d->shape, &t.inputs[j]->shape));
            for (int64_t k = 0; k < rn_shape_count(&d->shape); k++)
                require(isfinite(rn_scalar_load(RN_F16, d->data, k).f));
            rn_tensor_free(d);
        }
        end_trial(&t);
    }
}

/* A bit for each parameter of the op that its cases give a tensor that depends on an input. */
static unsigned varied_params(const rn_op_def *op) {
    unsigned params = 0;
    for (size_t i = 0; i < cases.count; i++) {
        trial t = {&cases.items[i]};
        if (!begins_with_op(t.source->expression, op->name))
            continue;
        make_inputs(&t);
        assert_ok(parse_graph(&t, 0));
        const rn_node_record *nodes = t.graph->nodes.items, *first = nodes;
        while (first->node->call.op != op)
            first++;
        for (int p = 0; op->params[p].name; p++) {
            const rn_value *tensor = rn_call_tensor(&first->node->call, p);
            if (tensor && nodes[rn_port_of(tensor)->node->id].varies_with)
                params |= 1U << p;
        }
        end_trial(&t);
    }
    return params;
}

static void every_op_is_checked_or_excused(void **state) {
    for (size_t i = 0; rn_op_name(i); i++) {
        const rn_op_def *op = rn_op_find(rn_op_name(i));
        if (has_case(op) && is_excused(op))
            fail_test("%s has a case and an excuse", op->name);
        if (op->grad && !has_case(op) && !is_excused(op) && op->grad != rn_grad_none)
            fail_test("nothing checks the gradient of %s", op->name);
        if (op->build || !has_case(op))
            continue;
        unsigned varied = varied_params(op);
        for (int p = 0; op->params[p].name; p++)
            if (takes_floats(&op->params[p]) && !(varied >> p & 1))
                fail_test("no case of %s varies '%s'", op->name, op->params[p].name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(with_known_sizes),
                                       cmocka_unit_test(with_unknown_sizes),
                                       cmocka_unit_test(with_unknown_ranks),
                                       cmocka_unit_test(halves_have_gradients_of_their_own_type),
                                       cmocka_unit_test(every_op_is_checked_or_excused)};
    return cmocka_run_group_tests(tests, list_cases, free_cases);
}
