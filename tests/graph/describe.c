/* Graphs and tensors as short strings, so that tests can be rows of text. */
#include "tests/graph/describe.h"

#include <stdio.h>
#include <string.h>

#include "tensor/dtype.h"
#include "tensor/tensor.h"

static void append(description *d, const char *separator, const char *text) {
    size_t used = strlen(d->text);
    snprintf(d->text + used, sizeof d->text - used, "%s%s", used ? separator : "", text);
}

rn_graph *parsed(const char *source) {
    rn_graph *graph = NULL;
    if (rn_graph_parse(source, &graph))
        fail_test("%s", rn_error_message());
    return graph;
}

const rn_value *value_named(const rn_graph *graph, const char *name) {
    const rn_value *value = NULL;
    assert_ok(rn_graph_find(graph, name, &value));
    return value;
}

description type_of(const rn_value *value) {
    description d = {""};
    append(&d, "", rn_dtype_name(rn_value_dtype(value)));
    append(&d, "", rn_value_rank(value) == RN_UNKNOWN ? "[..." : "[");
    for (int axis = 0; axis < rn_value_rank(value); axis++) {
        const char *name = rn_value_dim_name(value, axis);
        long long dim = rn_value_dim(value, axis);
        rn_label size = dim == RN_UNKNOWN ? (rn_label){"?"} : rn_label_printf("%lld", dim);
        append(&d, axis ? ", " : "", name ? name : size.text);
    }
    append(&d, "", "]");
    return d;
}

description names_in(const rn_graph *graph, rn_graph_list list) {
    description d = {""};
    for (size_t i = 0; i < rn_graph_count(graph, list); i++)
        append(&d, " ", rn_value_name(rn_graph_at(graph, list, i)));
    return d;
}

description contents_of(const rn_tensor *tensor) {
    description d = {""};
    append(&d, "", rn_type_label(tensor->dtype, &tensor->shape, NULL).text);
    for (size_t i = 0; i < rn_tensor_count(tensor); i++) {
        rn_scalar element = rn_scalar_load(tensor->dtype, tensor->data, (int64_t)i);
        append(&d, " ", rn_scalar_label(element, tensor->dtype).text);
    }
    return d;
}

void expect_text(const char *context, const char *got, const char *wanted) {
    if (!got || strcmp(got, wanted) != 0)
        fail_test("%s\n  gave   %s\n  wanted %s", context, got ? got : "NULL", wanted);
}
