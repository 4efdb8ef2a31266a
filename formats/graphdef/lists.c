/* The ops on TensorArrays and TensorLists that take more than a formula. */
#include <string.h>

#include "formats/graphdef/table.h"

static void bind_variables(rn_tf_call *c, const rn_value *const *variables) {
    rn_tf_let(c, "i", RN_VAL(variables[0]));
    rn_tf_let(c, "r", RN_VAL(variables[1]));
}

typedef struct counting {
    rn_tf_call *c;
    const char *item;
} counting;

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const counting *w = context;
    bind_variables(w->c, variables);
    *out = rn_tf_compute(w->c, "i < k");
    return graph->builder.status;
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const counting *w = context;
    bind_variables(w->c, variables);
    rn_tf_let(w->c, "v", RN_VAL(rn_tf_compute(w->c, w->item)));
    out[0] = rn_tf_compute(w->c, "i + 1");
    out[1] = rn_tf_compute(w->c, "tensor_list_set_item(r, i, v)");
    return graph->builder.status;
}

/* Sets r to `list` with the value of `item` at each index i below k. */
static void fill_list(rn_tf_call *c, const char *list, const char *item) {
    const rn_value *initial[2], *results[2] = {NULL, NULL};
    initial[0] = rn_tf_compute(c, "0");
    initial[1] = rn_tf_compute(c, list);
    rn_loop loop = {initial, 2, NULL, build_test, build_body, &(counting){c, item}};
    rn_graph_add_loop(c->instance->importer->graph, &loop, results);
    rn_tf_let(c, "r", RN_VAL(results[1]));
}

/* A list is a value, so a reader that only waits for a write would not see it. */
static void check_flow_is_read(rn_tf_call *c) {
    if (c->node->uses && !c->node->used_ports && !c->b->status)
        c->b->status = rn_fail(RN_UNSUPPORTED, "only a control input follows this write, and "
                                               "runnel needs a reader to take its flow");
}

void rn_tf_build_array_write(rn_tf_call *c) {
    check_flow_is_read(c);
    rn_tf_follow_rule(c);
}

/* The steps set the list l, its dtype t, and for a TensorList its items' shape e. */
void rn_tf_build_list_concat(rn_tf_call *c) {
    int64_t dims[RN_MAX_RANK + 1] = {RN_UNKNOWN};
    rn_term rest = rn_tf_term(c, "element_shape_except0");
    rn_tf_let(c, "e", RN_NONE);
    if (rest.kind == RN_TERM_INTS && rest.count <= RN_MAX_RANK) {
        for (size_t i = 0; i < rest.count; i++)
            dims[i + 1] = rest.ints[i];
        rn_tf_let(c, "e", RN_INTS(dims, rest.count + 1));
    }
    rn_tf_follow_rule(c);
    rn_tf_evaluate(c, "tensor_list_concat(l, t, e)");
    rn_tf_do(c, "k = tensor_list_length(l)");
    fill_list(c, "tensor_list()", "gather(shape(tensor_list_get_item(l, i, t, e), i64), 0)");
    rn_tf_evaluate(c, "tensor_list_stack(r, i64, [])");
}

/* The steps set the list l, the tensor x and the lengths n of its parts. */
void rn_tf_build_list_split(rn_tf_call *c) {
    if (!strcmp(c->node->op, "TensorArraySplitV3"))
        check_flow_is_read(c);
    rn_tf_follow_rule(c);
    rn_tf_do(c, "k = size(n); s = cumsum(n, exclusive=true); e = s + n");
    fill_list(c, "l", "strided_slice(x, gather(s, [i]), gather(e, [i]))");
    rn_tf_evaluate(c, "r");
}

/* A list cannot shrink, so the rest of it is copied. */
void rn_tf_build_list_pop(rn_tf_call *c) {
    rn_tf_do(c, "k = tensor_list_length(x0) - 1");
    fill_list(c, "tensor_list()", "tensor_list_get_item(x0, i, element_dtype, x1)");
    rn_tf_evaluate(c, "(r, tensor_list_get_item(x0, k, element_dtype, x1))");
}
