/* Building one node after another, and naming their outputs as TensorFlow does. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "graph/names.h"

enum { BYTES_OF_ONE_WORK = 256 };

rn_status rn_tf_instance_create(rn_tf_importer *importer, const rn_tf_body *body,
                                rn_tf_instance *out) {
    *out = (rn_tf_instance){.importer = importer,
                            .b = &importer->graph->builder,
                            .body = body,
                            .outputs = rn_zalloc_array(body->node_count, sizeof(rn_values)),
                            .leaders = rn_zalloc_array(body->node_count, sizeof(const rn_value *))};
    return out->outputs && out->leaders ? RN_OK : rn_out_of_memory();
}

void rn_tf_instance_release(rn_tf_instance *instance) {
    rn_free(instance->outputs);
    rn_free(instance->leaders);
}

void *rn_tf_allocate(rn_tf_instance *instance, size_t count, size_t item_size) {
    if (instance->b->status)
        return NULL;
    void *memory = rn_arena_alloc(&instance->importer->file.arena, count, item_size);
    if (!memory)
        instance->b->status = RN_OUT_OF_MEMORY;
    return memory;
}

void rn_tf_reject(rn_tf_instance *instance, const rn_tf_node *node, rn_status status) {
    if (!status || instance->importer->is_rejected)
        return;
    rn_prefix_error("node '%.200s'", node->name);
    if (instance->body->name)
        rn_prefix_error("function '%.200s'", instance->body->name);
    instance->importer->is_rejected = true;
    instance->b->status = status;
}

bool rn_tf_descend(rn_tf_instance *instance, const rn_tf_node *node) {
    if (++instance->importer->depth > RN_TF_MAX_DEPTH && !instance->b->status)
        rn_tf_reject(instance, node,
                     rn_fail(RN_LIMIT_EXCEEDED,
                             "calls, conditionals and loops nest past the limit of %d",
                             RN_TF_MAX_DEPTH));
    return !instance->b->status;
}

/* ---- Inputs ---- */

const rn_value *rn_tf_built_value(const rn_tf_instance *instance, rn_tf_edge edge) {
    const rn_value *fed = rn_tf_fed_value(edge);
    rn_values outputs = instance->outputs[edge.node->index];
    return fed || edge.port >= outputs.count ? fed : outputs.items[edge.port];
}

const rn_value *rn_tf_edge_handle(rn_tf_instance *instance, rn_tf_edge edge) {
    if (instance->b->status)
        return NULL;
    const rn_value *value = rn_tf_built_value(instance, edge);
    if (!value)
        instance->b->status = rn_fail(
            RN_UNSUPPORTED, "it reads '%.200s' from outside that node's loop or conditional",
            edge.node->name);
    return value;
}

const rn_value *rn_tf_handle(rn_tf_call *c, int index) {
    if (index >= 0 && index < c->node->data_count)
        return rn_tf_edge_handle(c->instance, c->node->inputs[index]);
    if (!c->b->status)
        c->b->status = rn_fail(RN_INVALID_ARGUMENT, "it has too few inputs");
    return NULL;
}

const rn_value *rn_tf_value(rn_tf_instance *instance, rn_tf_edge edge) {
    return rn_tf_read(instance, rn_tf_edge_handle(instance, edge));
}

const rn_value *rn_tf_input(rn_tf_call *c, int index) {
    return rn_tf_read(c->instance, rn_tf_handle(c, index));
}

rn_values rn_tf_inputs(rn_tf_call *c, int first, int end) {
    int count = RN_MAX(end - first, 0);
    const rn_value **values = rn_tf_allocate(c->instance, (size_t)count, sizeof(const rn_value *));
    for (int i = 0; values && i < count; i++)
        values[i] = rn_tf_input(c, first + i);
    return c->b->status ? (rn_values){0} : (rn_values){values, count};
}

/* ---- Outputs ---- */

void rn_tf_give(rn_tf_call *c, const rn_value *value) {
    if (!c->b->status)
        rn_builder_check(c->b, RN_PUSH(c->outputs, value));
}

void rn_tf_give_all(rn_tf_call *c, rn_values values) {
    for (int i = 0; !c->b->status && i < values.count; i++)
        rn_tf_give(c, values.items[i]);
}

const char *rn_tf_output_name(rn_tf_importer *importer, rn_tf_edge output) {
    const rn_map *names = &importer->graph->names;
    rn_arena *arena = &importer->file.arena;
    const char *name = rn_result_name(arena, output.node->name, (size_t)output.port);
    if (name && !output.port && rn_map_get(names, name, strlen(name)))
        name = rn_arena_printf(arena, "%s:0", name);
    rn_builder_check(&importer->graph->builder, name ? RN_OK : RN_OUT_OF_MEMORY);
    return !name || rn_map_get(names, name, strlen(name)) ? "" : name;
}

/* Inside a loop or a conditional nothing can be fed, so no identity is added just to carry a
 * name. */
static void name_outputs(rn_tf_call *c) {
    rn_tf_importer *importer = c->instance->importer;
    rn_graph *graph = importer->graph;
    for (size_t i = 0; !c->b->status && i < c->outputs.count; i++) {
        const rn_value **value = &c->outputs.items[i];
        bool is_new = !(*value)->name && rn_port_of(*value)->node->id >= c->import.first_id;
        if (graph->region && !is_new)
            continue;
        const char *name = rn_tf_output_name(importer, (rn_tf_edge){c->node, (int)i});
        if (!*name)
            continue;
        c->node->is_named = true;
        if (graph->region) {
            rn_builder_check(c->b, rn_graph_name(graph, *value, name));
            continue;
        }
        rn_tf_resource *resource = rn_tf_resource_of(importer, *value);
        *value = rn_tf_tag(importer, rn_import_name(graph, &c->import, *value, name), resource);
        rn_tf_guard_fetches(c, (int)i);
    }
}

static void keep_outputs(rn_tf_call *c) {
    size_t count = c->outputs.count;
    const rn_value **kept = rn_tf_allocate(c->instance, count, sizeof(const rn_value *));
    if (!kept)
        return;
    for (size_t i = 0; i < count; i++)
        kept[i] = c->outputs.items[i];
    c->instance->outputs[c->node->index] = (rn_values){kept, (int)count};
}

/* ---- Nodes ---- */

/* A function's nodes get generated names, prefixed by the name of the call. */
static const char *full_name(rn_tf_instance *instance, const rn_tf_node *node) {
    if (!instance->name)
        return node->name;
    if (strlen(instance->name) + strlen(node->name) >= RN_MAX_NAME / 2)
        return instance->name;
    const char *name =
        rn_arena_printf(&instance->importer->file.arena, "%s/%s", instance->name, node->name);
    return rn_builder_check(instance->b, name ? RN_OK : RN_OUT_OF_MEMORY) ? name : node->name;
}

void rn_tf_begin_node(rn_tf_instance *instance, rn_tf_node *node, rn_tf_call *out) {
    rn_graph *graph = instance->importer->graph;
    *out = (rn_tf_call){.instance = instance,
                        .b = instance->b,
                        .node = node,
                        .import = rn_import_begin(graph, full_name(instance, node), node->op),
                        .scope_count = graph->scopes.count,
                        .earlier_writes = instance->importer->write_count};
    rn_eval_open(&out->scope, graph, &instance->importer->formulas, out);
    rn_tf_enter_placement(out);
}

static rn_status check_outputs(const rn_tf_call *c) {
    rn_tf_file *file = &c->instance->importer->file;
    RN_TRY(rn_proto_status(&file->proto));
    if (!c->b->status && c->outputs.count && (size_t)c->node->used_ports > c->outputs.count)
        return rn_fail(RN_BAD_FILE, "its output %d is read, but this %.60s has only %zu",
                       c->node->used_ports - 1, c->node->op, c->outputs.count);
    return RN_OK;
}

void rn_tf_finish_node(rn_tf_call *c) {
    rn_tf_instance *instance = c->instance;
    if (!instance->importer->is_rejected)
        rn_tf_reject(instance, c->node, check_outputs(c));
    if (!instance->importer->is_rejected) {
        rn_tf_guard_outputs(c);
        if (c->b->status || !c->outputs.count)
            rn_tf_use_stand_ins(c);
        if (!instance->name && !instance->importer->graph->region)
            rn_tf_await_writes(c);
        rn_tf_add_control_dependencies(instance, c->node, c->outputs.items, c->outputs.count);
        if (!instance->name && !c->node->is_named)
            name_outputs(c);
        keep_outputs(c);
        rn_tf_reject(instance, c->node, c->b->status);
    }
    rn_tf_leave_placement(c);
    rn_eval_close(&c->scope);
    rn_free(c->outputs.items);
}

/* Estimates the work of building a node. A few bytes can ask for many outputs, and a function's
 * nodes are built again for each call. */
static size_t work_of(const rn_tf_call *c) {
    const rn_tf_node *node = c->node;
    size_t work = (size_t)rn_tf_count_outputs(c) - 1;
    if (!c->instance->name)
        return work;
    size_t bytes = node->constant ? 0 : rn_message_size(node->definition);
    return work + 2 + (size_t)node->input_count + bytes / BYTES_OF_ONE_WORK;
}

/* Freezing leaves placeholders of this name behind, one for each input that it took from a loop or
 * a conditional. */
static bool is_left_by_freezing(const rn_tf_node *node) {
    static const char name[] = "unused_control_flow_input";
    return !node->uses && !node->input_count && strstr(node->name, name);
}

/* An Assert takes the text of its message from the file, and not from a tensor. */
static bool is_message(const rn_tf_node *node) {
    enum { DTYPE = 1 };
    if (node->kind != RN_TF_CONST)
        return false;
    for (const rn_tf_use *use = node->uses; use; use = use->next)
        if (!rn_tf_is_built_by(use->reader, rn_tf_build_assert))
            return false;
    return node->uses &&
           rn_message_int(rn_tf_own_field(node, "value", RN_TF_TENSOR), DTYPE) == RN_TF_DT_STRING;
}

static void build_node(rn_tf_instance *instance, rn_tf_node *node) {
    if (node->kind == RN_TF_ARGUMENT)
        return;
    if (is_left_by_freezing(node) || is_message(node)) {
        node->is_named = true;
        return;
    }
    rn_tf_call c;
    rn_tf_begin_node(instance, node, &c);
    rn_tf_reject(instance, node, rn_tf_charge_work(&instance->importer->file, work_of(&c)));
    if (node->is_saver && !c.b->status)
        c.b->status = rn_fail(RN_UNSUPPORTED, "it is a part of the saver, whose work is done by "
                                              "loading and by rn_session_save");
    const rn_tf_rule *rule = c.b->status ? NULL : rn_tf_rule_of(&c);
    if (rule)
        rn_tf_apply_rule(&c, rule);
    else if (node->callee && !c.b->status)
        rn_tf_build_call(&c);
    rn_tf_finish_node(&c);
}

/* A construct with no Merge or Exit is no more than its nodes. */
void rn_tf_build_block(rn_tf_instance *instance, rn_tf_block block) {
    bool is_top = !instance->name && !instance->importer->graph->region;
    for (size_t i = 0; !instance->b->status && i < block.count; i++) {
        rn_tf_node *node = block.steps[i].node;
        const rn_tf_construct *construct = block.steps[i].construct;
        rn_tf_nodes step = node ? (rn_tf_nodes){&node, 1} : construct->members;
        bool has_history = is_top && (node || construct->ends.count);
        if (has_history)
            rn_tf_recall_writes(instance, step);
        if (node)
            build_node(instance, node);
        else
            rn_tf_build_construct(instance, construct);
        if (has_history)
            rn_tf_remember_writes(instance, step);
    }
}
