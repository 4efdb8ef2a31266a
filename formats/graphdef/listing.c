/* Lists the main graph's nodes as TensorFlow knows them, for rn_graph_imported. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "tensor/dtype.h"

/* The value that stands for a node with no outputs is not one of them. */
static size_t output_count(const rn_tf_instance *top, const rn_tf_node *node) {
    rn_message results = rn_tf_attribute_of(top, node, "Tout");
    rn_message list = rn_message_body(results, RN_TF_LIST);
    bool is_silent = rn_tf_is_built_by(node, rn_tf_build_table_init) ||
                     rn_choice_index("NoOp|ControlTrigger|Assert|PrintV2|TensorArrayCloseV3|"
                                     "DisableCopyOnRead",
                                     node->op) >= 0;
    if (rn_tf_is_write(node))
        is_silent = strstr(node->op, "Resource") || strstr(node->op, "VariableOp");
    if (is_silent || (list.at && !rn_numbers_count(rn_tf_dtype_codes(list))))
        return 0;
    return (size_t)RN_MAX(top->outputs[node->index].count, RN_MAX(node->used_ports, 1));
}

/* The dtype that the node's attributes give that output, if any does. */
static int declared_type(const rn_tf_instance *top, const rn_tf_node *node, size_t port) {
    enum { LONGEST_LIST_SEARCHED = 1000 };
    static const char names[][6] = {"Tout", "DstT", "dtype", "T"};
    rn_message value = {0};
    for (size_t i = 0; !value.at && i < RN_COUNT(names); i++)
        value = rn_tf_attribute_of(top, node, names[i]);
    rn_numbers list = rn_tf_dtype_codes(rn_message_body(value, RN_TF_LIST));
    uint64_t code = (uint64_t)rn_message_int(value, RN_TF_TYPE);
    for (size_t i = 0; port < LONGEST_LIST_SEARCHED && i <= port; i++)
        rn_numbers_next(&list, &code);
    return (int)(code & UINT8_MAX);
}

/* A stand-in's dtype is made up where runnel lacks the true one, and it has no rank. */
static int data_type(const rn_tf_instance *top, const rn_tf_node *node, size_t port,
                     const rn_value *value) {
    if (rn_tf_makes_resource(node) && strncmp(node->op, "Variable", strlen("Variable")) != 0)
        return RN_TF_DT_RESOURCE;
    if (value && rn_port_of(value)->is_list)
        return RN_TF_DT_VARIANT;
    int code = !value || value->shape.rank == RN_UNKNOWN ? declared_type(top, node, port) : 0;
    if (!value || (code && !rn_tf_dtype(code)))
        return code;
    for (code = 1; rn_tf_dtype(code) != value->dtype;)
        code++;
    return code;
}

static const char *copy_of(rn_arena *arena, const char *text) {
    return *text ? rn_arena_copy(arena, text, strlen(text) + 1, 1) : "";
}

static rn_status describe(const rn_tf_instance *top, rn_tf_node *node, rn_imported_info *out) {
    rn_arena *arena = &top->importer->graph->arena;
    size_t count = output_count(top, node);
    RN_TRY(rn_tf_charge_work(&top->importer->file, count / 16));
    const rn_value **outputs = RN_NEW(arena, const rn_value *, count);
    int *types = RN_NEW(arena, int, count);
    *out = (rn_imported_info){.name = copy_of(arena, node->name),
                              .op = copy_of(arena, node->op),
                              .device = copy_of(arena, node->device),
                              .outputs = outputs,
                              .data_types = types,
                              .output_count = count};
    if (!outputs || !types || !out->name || !out->op || !out->device)
        return RN_OUT_OF_MEMORY;
    for (size_t port = 0; port < count; port++) {
        outputs[port] = rn_tf_built_value(top, (rn_tf_edge){node, (int)port});
        types[port] = data_type(top, node, port, outputs[port]);
    }
    return RN_OK;
}

rn_status rn_tf_list_nodes(const rn_tf_instance *top) {
    rn_graph *graph = top->importer->graph;
    rn_imported_info *list = RN_NEW(&graph->arena, rn_imported_info, top->body->sorted.count);
    if (!list)
        return RN_OUT_OF_MEMORY;
    graph->imported = list;
    for (size_t i = 0; i < top->body->node_count; i++)
        if (!top->body->nodes[i].is_left_out)
            RN_TRY(describe(top, &top->body->nodes[i], &list[graph->imported_count++]));
    return RN_OK;
}
