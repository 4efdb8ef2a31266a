/* What the importers of other formats share. */
#include "formats/import.h"

#include <string.h>

#include "graph/metadata.h"
#include "graph/names.h"
#include "ops/table.h"

rn_import_node rn_import_begin(rn_graph *graph, const char *name, const char *op) {
    graph->is_imported = true;
    /* A very long name is not used as a prefix, because it would leave no room for an op's name. */
    graph->prefix = *name && strlen(name) <= RN_MAX_NAME / 2 ? name : NULL;
    return (rn_import_node){name, op, graph->nodes.count};
}

const rn_value *rn_import_name(rn_graph *graph, const rn_import_node *node, const rn_value *value,
                               const char *name) {
    rn_builder *b = &graph->builder;
    if (b->status)
        return NULL;
    const rn_port *port = rn_port_of(value);
    /* A result that other results of the node read needs an identity, or feeding it would change
     * them. */
    if (value->name || port->node->id < node->first_id || graph->ports.items[port->id].read)
        value = RN_CALL(b, identity, RN_VAL(value));
    return value && rn_builder_check(b, rn_graph_name(graph, value, name)) ? value : NULL;
}

rn_status rn_import_stand_ins(rn_graph *graph, const rn_import_node *node, rn_values inputs,
                              const rn_type *types, int count, const rn_value **out) {
    rn_builder *b = &graph->builder;
    if (b->status == RN_OUT_OF_MEMORY ||
        (b->status == RN_LIMIT_EXCEEDED && graph->ports.count >= RN_MAX_NODES))
        return b->status;
    const char *reason = rn_arena_printf(b->arena, "%s", b->status ? rn_error_message() : "");
    const rn_value **read = RN_NEW(b->arena, const rn_value *, inputs.count);
    if (!reason || !read)
        return b->status = RN_OUT_OF_MEMORY;
    b->status = RN_OK;
    size_t read_count = 0;
    for (int i = 0; i < inputs.count; i++)
        if (inputs.items[i])
            read[read_count++] = inputs.items[i];
    for (int i = 0; i < count; i++) {
        RN_TRY(rn_shape_check_size(types[i].dtype, &types[i].shape));
        out[i] =
            RN_CALL(b, unsupported, RN_STRING(node->op), RN_STRING(node->name), RN_STRING(reason),
                    RN_TYPE(types[i].dtype), read_count ? RN_VALS(read, read_count) : RN_NONE);
        RN_TRY(b->status);
        rn_graph_declare_shape(graph, out[i], &types[i].shape);
        /* Later results read only one input, so that the cost is not inputs times results. */
        read_count = RN_MIN(read_count, 1);
    }
    return RN_OK;
}

const rn_value *rn_import_constant(rn_graph *graph, rn_blob *blob, rn_bytes bytes,
                                   const rn_type *type) {
    rn_builder *b = &graph->builder;
    rn_tensor *tensor = NULL;
    if (b->status || !rn_builder_check(b, rn_tensor_from_blob(blob, bytes, type, &tensor)))
        return NULL;
    return rn_adopt_tensor(b, tensor);
}

rn_status rn_import_metadata(rn_graph *graph, const char *key, rn_message value) {
    if (!rn_message_size(value))
        return RN_OK;
    return rn_graph_add_metadata(graph, (rn_bytes){key, strlen(key)},
                                 (rn_bytes){value.at, rn_message_size(value)});
}

rn_term rn_import_custom_attribute(rn_builder *b, const rn_op_def *op, const char *name,
                                   rn_term value) {
    if (value.kind == RN_TERM_NONE && !b->status)
        b->status =
            rn_fail(RN_UNSUPPORTED, "a custom op cannot take an attribute such as '%.60s'", name);
    /* ONNX writes a flag as an integer. */
    for (const rn_param *param = op->params; param->name; param++)
        if (param->kind == RN_PARAM_FLAG && value.kind == RN_TERM_INT && !strcmp(param->name, name))
            value = RN_FLAG(value.number.i);
    value.keyword = name;
    return value;
}
