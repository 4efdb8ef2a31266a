/* Runs an expression of the graph language, and checks its result against one written as text. */
#include "tests/ops/expression.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/dtype.h"
#include "tests/support/round_trip.h"

static rn_tensor *tensor_from_text(const char *text) {
    rn_dtype dtype = rn_dtype_from_name(text, strcspn(text, "["));
    rn_shape shape = {0};
    char *at = strchr(text, '[');
    require(at);
    while (*at != ']' && at[1] != ']')
        shape.dims[shape.rank++] = strtoll(at + 1, &at, 10);
    at += *at == ']' ? 1 : 2;
    rn_tensor *tensor;
    assert_ok(rn_tensor_create(dtype, shape.rank, shape.dims, &tensor));
    for (size_t i = 0; i < rn_tensor_count(tensor); i++) {
        if (!*at)
            fail_test("too few numbers in %s", text);
        rn_scalar number;
        if (rn_dtype_in(dtype, RN_FLOATS))
            number.f = strtod(at, &at);
        else
            number.u = strtoull(at, &at, 10);
        rn_scalar_store(dtype, tensor->data, (int64_t)i, number);
    }
    if (*at)
        fail_test("too many numbers in %s", text);
    return tensor;
}

rn_label value_type(const rn_value *value) {
    int rank = rn_value_rank(value);
    rn_label label =
        rn_label_printf("%s[%s", rn_dtype_name(rn_value_dtype(value)), rank < 0 ? "..." : "");
    for (int axis = 0; axis < rank; axis++) {
        const char *name = rn_value_dim_name(value, axis), *comma = axis ? ", " : "";
        long long dim = rn_value_dim(value, axis);
        if (dim >= 0)
            rn_label_append(&label, "%s%lld", comma, dim);
        else
            rn_label_append(&label, "%s%s", comma, name ? name : "?");
    }
    rn_label_append(&label, "]");
    return label;
}

static bool agree(rn_dtype dtype, rn_scalar got, rn_scalar wanted) {
    static const double tolerances[] = {
        [RN_F16] = 0x1p-9, [RN_BF16] = 0x1p-6, [RN_F32] = 2e-6, [RN_F64] = 1e-13};
    if (!rn_dtype_in(dtype, RN_FLOATS))
        return got.u == wanted.u;
    if (isnan(wanted.f))
        return isnan(got.f);
    if (isinf(wanted.f))
        return got.f == wanted.f;
    return fabs(got.f - wanted.f) <= tolerances[dtype] * (fabs(wanted.f) + 0.25);
}

void check_result(const char *context, const rn_tensor *got, const char *expected) {
    rn_tensor *wanted = tensor_from_text(expected);
    rn_dtype dtype = got->dtype;
    if (dtype != wanted->dtype || !rn_shape_equal(&got->shape, &wanted->shape))
        fail_test("%s is %s, not %s", context, rn_type_label(dtype, &got->shape, NULL).text,
                  expected);
    for (int64_t i = 0; i < rn_shape_count(&got->shape); i++) {
        rn_scalar element = rn_scalar_load(dtype, got->data, i);
        if (!agree(dtype, element, rn_scalar_load(dtype, wanted->data, i)))
            fail_test("%s has %.17g at %d, and should be %s", context,
                      rn_scalar_cast(element, dtype, RN_F64).f, (int)i, expected);
    }
    rn_tensor_free(wanted);
}

static void check_shape_at_load(const char *context, const rn_value *value, const rn_tensor *got) {
    int rank = rn_value_rank(value);
    bool fits = rn_value_dtype(value) == got->dtype && (rank < 0 || rank == got->shape.rank);
    for (int axis = 0; fits && axis < rank; axis++) {
        const char *name = rn_value_dim_name(value, axis);
        int64_t dim = name ? strtoll(name + strlen("size_"), NULL, 10) : rn_value_dim(value, axis);
        fits = dim < 0 || dim == got->shape.dims[axis];
    }
    if (!fits)
        fail_test("%s is %s at load, and %s when run", context, value_type(value).text,
                  rn_type_label(got->dtype, &got->shape, NULL).text);
}

typedef struct feeds {
    rn_feed items[MOST_INPUTS];
    rn_tensor *tensors[MOST_INPUTS];
    rn_label names[MOST_INPUTS];
    size_t count;
} feeds;

static rn_text write_graph(const char *expression, const feeds *f, bool named) {
    rn_text source = {0};
    for (size_t i = 0; i < f->count; i++) {
        const rn_tensor *tensor = f->tensors[i];
        rn_text_printf(&source, "input %s: %s[", f->items[i].name, rn_dtype_name(tensor->dtype));
        for (int axis = 0; axis < tensor->shape.rank; axis++)
            rn_text_printf(&source, "%s%s%lld", axis ? ", " : "", named ? "size_" : "",
                           (long long)tensor->shape.dims[axis]);
        rn_text_printf(&source, "]\n");
    }
    rn_text_printf(&source, "result = %s\n", expression);
    return source;
}

typedef enum way { REFERENCE, WHOLE, TUNED, CONVERTED } way;

static void check_once(const expression_case *c, const feeds *f, way how) {
    static const struct {
        const char *name, *settings;
    } ways[] = {[REFERENCE] = {"reference", "disable=cuda cpu_kernels=reference optimize=false"},
                [WHOLE] = {"reference, optimised", "disable=cuda cpu_kernels=reference"},
                [TUNED] = {"tuned", "disable=cuda"},
                [CONVERTED] = {"converted", "disable=cuda"}};
    rn_text source = write_graph(c->expression, f, how >= TUNED);
    rn_label context = rn_label_printf("%s (%s)", c->expression, ways[how].name);
    rn_graph *graph;
    rn_session *session = NULL;
    rn_fetch result = {"result", NULL};
    rn_status status = rn_graph_parse(rn_text_chars(&source), &graph);
    if (!status && how == CONVERTED) {
        rn_graph *original = graph;
        status = round_trip(original, &graph);
        rn_graph_free(original);
    }
    if (!status) {
        session = session_of(graph, ways[how].settings);
        status = rn_session_run(session, f->items, f->count, &result, 1);
    }
    if (!strncmp(c->expected, "error: ", strlen("error: "))) {
        if (!status)
            fail_test("%s should fail", context.text);
        assert_int_not_equal(status, RN_INTERNAL);
        assert_contains(rn_error_message(), c->expected + strlen("error: "));
    } else {
        if (status)
            fail_test("%s: %s", context.text, rn_error_message());
        const rn_value *value;
        assert_ok(rn_graph_find(graph, "result", &value));
        check_result(context.text, result.tensor, c->expected);
        check_shape_at_load(context.text, value, result.tensor);
    }
    rn_tensor_free(result.tensor);
    rn_session_free(session);
    rn_graph_free(graph);
    rn_text_release(&source);
}

void check_expression(const expression_case *c) {
    feeds f = {.count = 0};
    for (; c->inputs[f.count]; f.count++) {
        const char *text = c->inputs[f.count];
        size_t name_length = strcspn(text, ":");
        f.names[f.count] = rn_label_printf("%.*s", (int)name_length, text);
        f.tensors[f.count] = tensor_from_text(text + name_length + strlen(": "));
        f.items[f.count] = (rn_feed){f.names[f.count].text, f.tensors[f.count]};
    }
    for (way how = REFERENCE; how <= CONVERTED; how++)
        check_once(c, &f, how);
    for (size_t i = 0; i < f.count; i++)
        rn_tensor_free(f.tensors[i]);
}
