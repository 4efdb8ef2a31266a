/* The rules for the ops on resources, the resources by name, and the tags that mark handles. */
#include "formats/graphdef/resources/resources.h"

#include <string.h>

#include "ops/formula.h"

#define SCATTER(kind, result)                            \
    BOTH("Scatter" kind "|ResourceScatter" kind, update, \
         result "(x0, expand_dims(x1, -1), updates_for_rows(x0, x1, x2))")
#define SCATTER_ND(kind, result) \
    BOTH("ScatterNd" kind "|ResourceScatterNd" kind, update, result "(x0, x1, x2)")

/* The formula of an assignment gives its operand, and that of an update the new value. */
const rn_tf_rule rn_tf_resource_rules[] = {
    BUILT("Variable|VariableV2|VarHandleOp", variable),
    RULE("ReadVariableOp", "x0"),
    RULE("VariableShape", "shape(x0, out_type)"),
    RULE("DisableCopyOnRead", "true"),
    BUILT("IsVariableInitialized|VarIsInitializedOp", is_initialized),
    BOTH("Assign|AssignVariableOp", assign, "x1"),
    BOTH("AssignAdd|AssignAddVariableOp", assign_add, "x1"),
    BOTH("AssignSub|AssignSubVariableOp", assign_sub, "x1"),
    BOTH("ApplyGradientDescent|ResourceApplyGradientDescent", assign_sub, "x1 * x2"),
    BOTH("StridedSliceAssign|ResourceStridedSliceAssign", update,
         "with_elements(x0, " STRIDED_SLICE("positions_of(x0)") ", x4)"),
    BOTH("RngReadAndSkip", read_and_skip, "skipped_ahead(x0, x1, x2)"),
    SCATTER("Update", "tensor_scatter_nd_update"),
    SCATTER("Add", "tensor_scatter_nd_add"),
    SCATTER("Sub", "scatter_subtracted"),
    SCATTER("Mul", "tensor_scatter_nd_mul"),
    SCATTER("Min", "tensor_scatter_nd_min"),
    SCATTER("Max", "tensor_scatter_nd_max"),
    SCATTER_ND("Update", "tensor_scatter_nd_update"),
    SCATTER_ND("Add", "tensor_scatter_nd_add"),
    SCATTER_ND("Sub", "scatter_subtracted"),
    SCATTER_ND("Min", "tensor_scatter_nd_min"),
    SCATTER_ND("Max", "tensor_scatter_nd_max"),

    BUILT("HashTable|HashTableV2|MutableHashTable|MutableHashTableV2|"
          "MutableHashTableOfTensors|MutableHashTableOfTensorsV2|MutableDenseHashTable|"
          "MutableDenseHashTableV2",
          table),
    BUILT("InitializeTable|InitializeTableV2|LookupTableImport|LookupTableImportV2|"
          "InitializeTableFromTextFile|InitializeTableFromTextFileV2",
          table_init),
    BUILT("LookupTableFind|LookupTableFindV2", table_find),
    BUILT("LookupTableSize|LookupTableSizeV2", table_size),
    {0},
};

bool rn_tf_makes_resource(const rn_tf_node *node) {
    return rn_tf_is_built_by(node, rn_tf_build_variable) ||
           rn_tf_is_built_by(node, rn_tf_build_table);
}

/* Nodes with the same shared name are one resource. TensorFlow gives this name to those that are
 * not to be shared. */
static const char anonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

rn_status rn_tf_find_resource(rn_tf_importer *importer, const rn_tf_node *node,
                              rn_tf_resource **out) {
    rn_arena *arena = &importer->file.arena;
    rn_message shared = rn_tf_own_field(node, "shared_name", RN_TF_STRING);
    const char *name = node->name;
    if (rn_message_size(shared) && !rn_message_equals(shared, anonymous))
        name = rn_message_text(arena, shared);
    if (!name)
        return RN_OUT_OF_MEMORY;
    *out = rn_map_get(&importer->resources, name, strlen(name));
    if (*out)
        return RN_OK;
    *out = RN_NEW(arena, rn_tf_resource, 1);
    if (!*out)
        return RN_OUT_OF_MEMORY;
    (*out)->name = name;
    (*out)->is_reference = !strncmp(node->op, "Variable", strlen("Variable"));
    return rn_map_put(&importer->resources, name, strlen(name), *out);
}

/* ---- Handles ---- */

rn_tf_resource *rn_tf_resource_of(const rn_tf_importer *importer, const rn_value *handle) {
    if (!handle || !importer->handles.count)
        return NULL;
    return rn_map_get(&importer->handles, &rn_port_of(handle)->id, sizeof(size_t));
}

const rn_value *rn_tf_tag(rn_tf_importer *importer, const rn_value *value,
                          rn_tf_resource *resource) {
    if (value && resource)
        rn_builder_check(
            &importer->graph->builder,
            rn_map_put(&importer->handles, &rn_port_of(value)->id, sizeof(size_t), resource));
    return value;
}

const rn_value *rn_tf_new_handle(rn_tf_importer *importer, rn_tf_resource *resource) {
    return rn_tf_tag(importer, rn_integer(&importer->graph->builder, RN_BOOL, 0), resource);
}

rn_tf_resource *rn_tf_target(rn_tf_call *c) {
    rn_tf_resource *resource = rn_tf_resource_of(c->instance->importer, rn_tf_handle(c, 0));
    if (!resource && !c->b->status)
        c->b->status = rn_fail(RN_UNSUPPORTED, "the variable or table that it takes is not one "
                                               "that runnel could read from the file");
    return resource;
}

/* ---- Contents ---- */

void rn_tf_reject_file(rn_tf_importer *importer, rn_status status) {
    if (!rn_builder_check(&importer->graph->builder, status))
        importer->is_rejected = importer->is_other_file_at_fault = true;
}

const rn_value *rn_tf_initial(rn_tf_instance *instance, rn_tf_resource *resource, int part) {
    rn_tf_importer *importer = instance->importer;
    rn_builder *b = instance->b;
    const rn_tf_saved *saved = &resource->saved[part];
    if (resource->flaw && !b->status)
        b->status = rn_fail(RN_UNSUPPORTED, "%s", resource->flaw);
    if (b->status || resource->initial[part] || !saved->key)
        return b->status ? NULL : resource->initial[part];
    rn_tensor *tensor = NULL;
    rn_tf_reject_file(importer,
                      rn_bundle_read(&importer->bundle, saved->key, saved->slice, &tensor));
    return b->status ? NULL : rn_adopt_tensor(b, tensor);
}

void rn_tf_spoil_inputs(rn_tf_call *c) {
    rn_tf_importer *importer = c->instance->importer;
    for (int i = 0; i < c->node->data_count; i++) {
        const rn_value *input = rn_tf_built_value(c->instance, c->node->inputs[i]);
        rn_tf_resource *resource = rn_tf_resource_of(importer, input);
        if (!resource || resource->flaw)
            continue;
        resource->flaw = rn_arena_printf(
            &importer->file.arena, "it is initialised by the %.60s '%.200s': %.600s", c->node->op,
            c->node->name, c->b->status ? rn_error_message() : "not supported");
        if (!resource->flaw)
            c->b->status = RN_OUT_OF_MEMORY;
    }
}
