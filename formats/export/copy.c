/* Changed copies of a graph. Each is written as source and read again, and borrows its weights. */
#include "formats/export/export.h"

#include "base/platform/float_mode.h"
#include "graph/dsl/dsl.h"

/* A graph's builder, but `load` finds its tensors in an export. */
typedef struct lender {
    rn_builder_vtable vtable;
    rn_graph_vtable graph_part;
    rn_graph *graph;
    rn_map by_key;
} lender;

static void release_lender(rn_tensor *tensor) {
    rn_graph_free(tensor->owner);
}

static rn_status lend(rn_builder *b, const char *path, const char *key, const rn_value **out) {
    const lender *l = (const lender *)b->vtable;
    const rn_tensor *weight = rn_map_get(&l->by_key, key, strlen(key));
    if (!weight)
        return rn_fail(RN_INTERNAL, "%s has no tensor '%s'", path, key);
    rn_tensor *tensor = rn_alloc(sizeof *tensor);
    if (!tensor)
        return rn_out_of_memory();
    *tensor = *weight;
    tensor->owner = l->graph;
    tensor->release = release_lender;
    rn_graph_retain(l->graph);
    return b->vtable->constant(b, tensor, out);
}

static rn_status read_with(const rn_export *e, lender *l, rn_graph *copy) {
    for (size_t i = 0; i < e->keys.count; i++) {
        const char *key = e->keys.items[i];
        RN_TRY(rn_map_put(&l->by_key, key, strlen(key), (void *)e->weights.items[i]));
    }
    const rn_builder_vtable *own = copy->builder.vtable;
    l->vtable = *own;
    l->graph_part = *own->graph;
    l->graph_part.load = lend;
    l->vtable.graph = &l->graph_part;
    copy->builder.vtable = &l->vtable;
    rn_status status =
        rn_dsl_read(copy, "<converted>", (const uint8_t *)e->text.chars, e->text.length);
    copy->builder.vtable = own;
    return status;
}

rn_status rn_export_read_back(const rn_export *e, rn_graph **out) {
    RN_TRY(rn_graph_create(out));
    lender l = {.graph = (rn_graph *)e->graph}; /* only the count of references changes */
    rn_status status = read_with(e, &l, *out);
    rn_map_release(&l.by_key);
    if (status) {
        rn_graph_free(*out);
        *out = NULL;
    }
    return status;
}

/* Makes the copy unless `status` is a failure, and releases the export. */
static rn_status finish(rn_export *e, rn_status status, rn_graph **out) {
    rn_float_mode host;
    rn_float_mode_enter(&host);
    e->weights_file = "weights";
    if (!status)
        status = rn_export_outline(e);
    if (!status)
        status = rn_export_write(e);
    if (!status)
        status = rn_export_read_back(e, out);
    rn_export_release(e);
    return rn_float_mode_leave(&host, status);
}

static rn_status check_values(const rn_graph *graph, const rn_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!values || !values[i])
            return rn_fail(RN_INVALID_ARGUMENT, "value %zu is NULL", i);
        const rn_node *node = rn_port_of(values[i])->node;
        if (node->graph != graph || node->region)
            return rn_fail(RN_INVALID_ARGUMENT, "the value '%s' belongs to %s", values[i]->name,
                           node->graph != graph ? "another graph" : "the body of a cond or a loop");
    }
    return count > RN_MAX_NODES ? rn_fail(RN_LIMIT_EXCEEDED, "there are too many values") : RN_OK;
}

rn_status rn_graph_cut(const rn_graph *graph, const rn_value *const *inputs, size_t input_count,
                       const rn_value *const *outputs, size_t output_count, rn_graph **copy) {
    RN_REQUIRE(copy);
    *copy = NULL;
    RN_REQUIRE(graph);
    RN_TRY(check_values(graph, inputs, input_count));
    RN_TRY(check_values(graph, outputs, output_count));
    rn_export e;
    rn_status status = rn_export_start(&e, graph);
    for (size_t i = 0; !status && i < input_count; i++)
        rn_outline_of(&e, inputs[i])->becomes_input = true;
    if (output_count)
        e.outputs = (rn_values){outputs, (int)output_count};
    e.keeps_all_names = false;
    return finish(&e, status, copy);
}

static rn_status mark_variable(const rn_export *e, const rn_value *value) {
    rn_node_kind kind = rn_port_of(value)->node->kind;
    rn_outline_of(e, value)->becomes_variable = kind == RN_NODE_CONSTANT;
    if (kind == RN_NODE_CONSTANT || kind == RN_NODE_VARIABLE)
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT,
                   "only a constant can become a variable, and '%s' is made by %s", value->name,
                   rn_value_op(value));
}

rn_status rn_graph_unfreeze(const rn_graph *graph, const rn_value *const *constants, size_t count,
                            rn_graph **copy) {
    RN_REQUIRE(copy);
    *copy = NULL;
    RN_REQUIRE(graph);
    RN_TRY(check_values(graph, constants, count));
    rn_export e;
    rn_status status = rn_export_start(&e, graph);
    if (!status && !count)
        status = rn_export_mark_weights(&e);
    for (size_t i = 0; !status && i < count; i++)
        status = mark_variable(&e, constants[i]);
    return finish(&e, status, copy);
}
