/* Model files hold any numbers. Whatever takes the place of a number or a size in an op's cases,
 * the op and its gradient give a result or a refusal, and never trip over their own arithmetic. */
#include <ctype.h>
#include <string.h>

#include "tensor/dtype.h"
#include "tests/ops/gradient_cases.h"
#include "tests/ops/rows.h"
#include "tests/support/session.h"

typedef struct probe {
    rn_label expression, variables;
    row_inputs inputs;
    int results;
} probe;

/* The inputs are ones that the run spreads out, so they may be of any size. */
static rn_text write_graph(const probe *p, bool differentiates) {
    rn_text source = {0};
    rn_text_printf(&source, "input one: f32[]\n%s\n", p->variables.text);
    rn_label floats = {""};
    for (size_t i = 0; i < p->inputs.count; i++) {
        const rn_type *type = &p->inputs.types[i];
        rn_text_printf(&source, "%s = fill(%s, cast(one, %s))\n", p->inputs.names[i],
                       rn_shape_label(&type->shape).text, rn_dtype_name(type->dtype));
        if (rn_dtype_in(type->dtype, RN_FLOATS))
            rn_label_append(&floats, "%s%s", *floats.text ? ", " : "", p->inputs.names[i]);
    }
    append_results(&source, p->expression.text, p->results);
    if (differentiates)
        rn_text_printf(&source, "result = global_norm(gradients(r0, [%s]))", floats.text);
    else
        rn_text_printf(&source, "result = identity(r%d)", RN_MAX(p->results - 1, 0));
    return source;
}

static rn_status attempt(const probe *p, bool differentiates) {
    rn_text source = write_graph(p, differentiates);
    rn_graph *graph;
    rn_status status = rn_graph_parse(rn_text_chars(&source), &graph);
    if (!status) {
        rn_session *session = session_of(graph, "disable=cuda,openblas threads=1 memory_limit=8M");
        status = run_status(session, "one=1.0", "result");
        rn_session_free(session);
    }
    if (status == RN_INTERNAL)
        fail_test("%s\n%s", rn_text_chars(&source), rn_error_message());
    rn_graph_free(graph);
    rn_text_release(&source);
    return status;
}

static void attempt_both(const probe *p) {
    if (!attempt(p, false))
        (void)attempt(p, true);
}

static void vary_numbers(const probe *original) {
    static const char *const numbers[] = {"0",
                                          "(-1)",
                                          "2147483647",
                                          "2147483648",
                                          "4294967297",
                                          "9223372036854775807",
                                          "(-9223372036854775808)"};
    const char *text = original->expression.text;
    for (const char *at = text + 1; *at; at++) {
        if (!isdigit((unsigned char)*at) || isalnum((unsigned char)at[-1]) || at[-1] == '.')
            continue;
        for (size_t i = 0; i < RN_COUNT(numbers); i++) {
            probe p = *original;
            p.expression = rn_label_printf("%.*s%s%s", (int)(at - text), text, numbers[i],
                                           at + strspn(at, "0123456789."));
            attempt_both(&p);
        }
    }
}

/* False if no input has that size. */
static bool replace_size(row_inputs *inputs, int64_t size, int64_t other) {
    bool found = false;
    for (size_t i = 0; i < inputs->count; i++) {
        rn_shape *shape = &inputs->types[i].shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis] == size) {
                shape->dims[axis] = other;
                found = true;
            }
    }
    return found;
}

/* Equal sizes change together, so that the inputs go on matching. */
static void vary_sizes(const probe *original) {
    enum { LARGEST_VARIED = 50 };
    static const int64_t others[] = {0, 1, (INT64_C(1) << 32) + 2, INT64_C(1) << 46};
    for (int64_t size = 1; size <= LARGEST_VARIED; size++) {
        for (size_t i = 0; i < RN_COUNT(others); i++) {
            probe p = *original;
            if (replace_size(&p.inputs, size, others[i]))
                attempt_both(&p);
        }
    }
}

static void vary(const char *expression, const char *inputs, const char *variables, int results) {
    static const rn_dtype dtypes[] = {RN_F32, RN_F64, RN_I32, RN_BOOL};
    for (size_t i = 0; i < RN_COUNT(dtypes); i++) {
        probe p = {in_dtype(expression, dtypes[i]), in_dtype(variables, dtypes[i]),
                   read_inputs(inputs, dtypes[i]), results};
        if (attempt(&p, false))
            continue;
        vary_numbers(&p);
        vary_sizes(&p);
        return;
    }
    fail_test("%s fails as it stands: %s", expression, rn_error_message());
}

static void in_the_rows_of_the_selftest(void **state) {
    for (size_t i = 0; i < selftest_case_count; i++) {
        const selftest_case *row = &selftest_cases[i];
        const char *variables = strstr(row->declarations, "var ");
        if (!begins_with_op(row->expression, "load"))
            vary(row->expression, row->declarations, variables ? variables : "", row->results);
    }
}

static void in_the_cases_of_gradients(void **state) {
    for (size_t i = 0; i < gradient_case_count; i++)
        vary(gradient_cases[i].expression, gradient_cases[i].inputs, GRADIENT_VARIABLES, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(in_the_rows_of_the_selftest),
                                       cmocka_unit_test(in_the_cases_of_gradients)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
