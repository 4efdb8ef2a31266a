/* Cloning: replays nodes and regions through a map from each value to its copy. */
#include "graph/clone.h"

#include "base/platform/float_mode.h"
#include "graph/clone_map.h"
#include "graph/control.h"
#include "graph/metadata.h"
#include "graph/names.h"
#include "ops/table.h"

/* ---- Each kind of node ---- */

static rn_status copy_input(rn_cloner *c, const rn_node *node, const rn_value **out) {
    rn_type type = rn_counterpart_type(c, &node->results->value);
    *out = rn_graph_add_input(c->target, &type);
    return c->target->builder.status;
}

static rn_status copy_constant(rn_cloner *c, const rn_node *node, const rn_value **out) {
    const rn_node_record *record = &c->source->nodes.items[node->id];
    bool is_trainable = record->is_trainable;
    RN_TRY(rn_graph_add_constant(c->target, record->tensor, out));
    rn_node_record_of(c->target, *out)->is_trainable = is_trainable;
    return RN_OK;
}

static rn_status copy_variable(rn_cloner *c, const rn_node *node, const rn_value **out) {
    rn_values initial;
    RN_TRY(rn_counterpart_values(c, (rn_values){&node->initial, 1}, &initial));
    *out = rn_graph_add_variable(c->target, initial.items[0]);
    RN_TRY(c->target->builder.status);
    rn_node_record_of(c->target, *out)->node->is_optimizer_state = node->is_optimizer_state;
    return RN_OK;
}

/* A loop variable that only had the shape of its initial value has that of the new one. */
static rn_status copy_parameter(rn_cloner *c, const rn_node *node, const rn_value **out) {
    const rn_value *value = &node->results->value, *initial = rn_parameter_initial(node);
    if (!rn_region_is_copied(c, node->region))
        return rn_fail(RN_INTERNAL, "a loop variable needs a substitute, or a copy of its loop");
    rn_values copy;
    RN_TRY(rn_counterpart_values(c, (rn_values){&initial, 1}, &copy));
    bool has_invariant = !rn_shape_equal(&value->shape, &initial->shape);
    rn_shape shape = has_invariant ? rn_counterpart_type(c, value).shape : copy.items[0]->shape;
    return rn_graph_add_parameter(c->target, node->position, copy.items[0], &shape, out);
}

/* Joining the regions again finds what they now capture. */
static rn_status copy_owner(rn_cloner *c, const rn_node *node, const rn_value **out) {
    rn_region *regions = NULL;
    RN_TRY(rn_counterpart_regions(c, node, &regions));
    for (int side = 0; side < 2; side++) {
        RN_TRY(rn_counterpart_values(c, node->regions[side].parameters, &regions[side].parameters));
        RN_TRY(rn_counterpart_values(c, node->regions[side].results, &regions[side].results));
    }
    rn_values first;
    RN_TRY(rn_counterpart_values(c, rn_call_values(&node->call, 0), &first));
    if (node->call.op == &rn_op_cond)
        return rn_graph_join_branches(c->target, first.items[0], regions, out);
    return rn_graph_join_loop(c->target, first, regions, out);
}

static rn_status copy_op(rn_cloner *c, const rn_node *node, const rn_value **out) {
    if (node->regions)
        return copy_owner(c, node, out);
    rn_builder *b = &c->target->builder;
    rn_call call;
    RN_TRY(rn_counterpart_call(c, &node->call, &call));
    RN_TRY(b->vtable->apply(b, &call, out));
    for (int i = 0; i < node->result_count; i++) {
        const rn_value *value = &node->results[i].value;
        rn_type type = rn_counterpart_type(c, value);
        if (rn_port_record_of(c->source, value)->has_declared_shape)
            rn_graph_declare_shape(c->target, out[i], &type.shape);
    }
    rn_node *copy = rn_node_record_of(c->target, *out)->node;
    if (node->gradient_seed == node)
        copy->gradient_seed = copy;
    return RN_OK;
}

/* ---- Expansions ---- */

/* Whether every tensor that the call was given has a counterpart in the target. */
static bool has_arguments(const rn_cloner *c, const rn_call *call) {
    for (int p = 0; call->op->params[p].name; p++)
        for (int i = 0; i < call->args[p].tensor_count; i++)
            if (!rn_cloner_find(c, call->args[p].tensors[i]))
                return false;
    return true;
}

/* If the node ends an expansion that has now been copied whole, the target gets the record too. */
static rn_status copy_expansion_record(rn_cloner *c, const rn_node *node) {
    const rn_expansion *expansion = c->source->nodes.items[node->id].ends;
    if (!expansion || expansion->first_node < c->run.first || !has_arguments(c, &expansion->call))
        return RN_OK;
    rn_graph *target = c->target;
    size_t last = target->nodes.count - 1;
    rn_expansion *copy = rn_arena_copy(&target->arena, expansion, 1, sizeof *copy);
    if (!copy)
        return RN_OUT_OF_MEMORY;
    rn_values results;
    RN_TRY(rn_counterpart_values(c, (rn_values){expansion->results, expansion->call.result_count},
                                 &results));
    RN_TRY(rn_counterpart_call(c, &expansion->call, &copy->call));
    RN_TRY(rn_counterpart_request(c, expansion->request, &copy->request));
    RN_TRY(rn_counterpart_string(c, &copy->prefix));
    copy->results = results.items;
    copy->first_node = last - (node->id - expansion->first_node);
    copy->last_node = last;
    target->nodes.items[last].ends = copy;
    return RN_OK;
}

/* The first random op from `*id` up to `end`, which moves `*id` past it; or NULL. */
static const rn_value *next_random(const rn_graph *graph, size_t *id, size_t end) {
    while (*id < end) {
        const rn_node *node = graph->nodes.items[(*id)++].node;
        if (rn_node_is_random(node))
            return &node->results->value;
    }
    return NULL;
}

/* A random op is seeded by its name, so each takes the name of the one in the same position. */
static rn_status name_random_ops(rn_cloner *c, const rn_expansion *expansion, size_t first_copy) {
    size_t id = expansion->first_node, copy_id = first_copy;
    for (;;) {
        const rn_value *value = next_random(c->source, &id, expansion->last_node + 1);
        const rn_value *copy = next_random(c->target, &copy_id, c->target->nodes.count);
        if (!value || !copy)
            return RN_OK;
        if (!copy->name && !rn_mapped_value(c, value))
            RN_TRY(rn_graph_copy_names(c->target, copy, value, c->prefix));
    }
}

/* ---- Steps ---- */

/* One addition to the target, which is made in the surroundings that its original had. */
typedef struct step {
    rn_status (*add)(rn_cloner *c, const void *subject);
    const void *subject;
    const rn_node *node; /* gives the location */
    const rn_region *region;
    const rn_request *request;
    const char *prefix; /* of the names that the step leaves to be generated */
} step;

static rn_status add_node(rn_cloner *c, const void *subject) {
    static rn_status (*const copiers[])(rn_cloner *, const rn_node *,
                                        const rn_value **) = {[RN_NODE_INPUT] = copy_input,
                                                              [RN_NODE_CONSTANT] = copy_constant,
                                                              [RN_NODE_VARIABLE] = copy_variable,
                                                              [RN_NODE_OP] = copy_op,
                                                              [RN_NODE_PARAMETER] = copy_parameter};
    const rn_node *node = subject;
    const rn_value **copies = RN_NEW(&c->arena, const rn_value *, node->result_count);
    if (!copies)
        return RN_OUT_OF_MEMORY;
    if (node->id != c->run.source_end || c->target->nodes.count != c->run.target_end)
        c->run.first = node->id;
    RN_TRY(copiers[node->kind](c, node, copies));
    const rn_value *original =
        node->original ? rn_mapped_value(c, &node->original->results->value) : NULL;
    if (original && rn_port_of(original)->node->call.op == node->call.op)
        rn_node_record_of(c->target, *copies)->node->original = rn_port_of(original)->node;
    c->run.source_end = node->id + 1;
    c->run.target_end = c->target->nodes.count;
    for (int i = 0; i < node->result_count; i++) {
        if (rn_mapped_value(c, &node->results[i].value))
            c->run.first = c->run.source_end;
        else
            RN_TRY(rn_record_copy(c, &node->results[i].value, copies[i]));
    }
    return copy_expansion_record(c, node);
}

static rn_status add_input(rn_cloner *c, const void *subject) {
    rn_type type = rn_counterpart_type(c, subject);
    return rn_record_copy(c, subject, rn_graph_add_input(c->target, &type));
}

static rn_status add_variable(rn_cloner *c, const void *subject) {
    const rn_value *initial = NULL;
    RN_TRY(copy_constant(c, rn_port_of(subject)->node, &initial));
    rn_node_record_of(c->target, initial)->is_trainable = false;
    return rn_record_copy(c, subject, rn_graph_add_variable(c->target, initial));
}

static rn_status add_expansion(rn_cloner *c, const void *subject) {
    const rn_expansion *expansion = subject;
    rn_builder *b = &c->target->builder;
    size_t first_copy = c->target->nodes.count;
    rn_call call;
    RN_TRY(rn_counterpart_call(c, &expansion->call, &call));
    const rn_value **copies = rn_new_values(b, call.result_count);
    if (copies)
        b->vtable->graph->expand(b, &call, copies);
    if (!copies || b->status)
        return rn_annotate(b->status, "%s", call.op->name);
    for (int i = 0; i < call.result_count; i++) {
        const rn_value *result = expansion->results[i], *copy = copies[i];
        if (rn_port_of(result)->node->id < expansion->first_node || rn_mapped_value(c, result))
            continue;
        /* The op may now give back a value that has another's names. */
        if (copy->name || rn_port_of(copy)->node->id < first_copy)
            copy = RN_CALL(b, identity, RN_VAL(copy));
        RN_TRY(rn_record_copy(c, result, copy));
    }
    return name_random_ops(c, expansion, first_copy);
}

static rn_status add_in_surroundings(rn_cloner *c, const step *s) {
    rn_graph *target = c->target;
    size_t first = target->nodes.count;
    const char *location = s->node->location;
    const rn_request *request = NULL;
    RN_TRY(rn_counterpart_string(c, &location));
    RN_TRY(rn_counterpart_request(c, s->request, &request));
    RN_TRY(rn_open_counterpart_region(c, s->region));
    RN_TRY(rn_graph_enter_part(target, request, NULL));
    target->prefix = c->prefix ? c->prefix : s->prefix;
    RN_TRY(s->add(c, s->subject));
    for (size_t id = first; id < target->nodes.count; id++) {
        target->nodes.items[id].node->location = location;
        target->nodes.items[id].is_imported = c->source->nodes.items[s->node->id].is_imported;
    }
    return RN_OK;
}

static rn_status take_step(rn_cloner *c, const step *s) {
    rn_graph *target = c->target;
    RN_TRY(target->builder.status);
    rn_region *region = target->region;
    const char *prefix = target->prefix;
    size_t scope_count = target->scopes.count;
    rn_status status = add_in_surroundings(c, s);
    target->region = region;
    target->prefix = prefix;
    target->scopes.count = scope_count;
    if (status && s->node->location)
        rn_prefix_error("%s", s->node->location);
    rn_builder_check(&target->builder, status);
    return status;
}

static rn_status take_step_at(rn_cloner *c, const rn_node *node,
                              rn_status (*add)(rn_cloner *, const void *), const void *subject) {
    const char *prefix = node->name && rn_is_usable_prefix(node->name) ? node->name : NULL;
    return take_step(c, &(step){add, subject, node, node->region, node->request, prefix});
}

/* A region whose cond or loop could not be built has no owner, and nothing reads its nodes. */
static bool is_abandoned(const rn_cloner *c, const rn_region *region) {
    for (; rn_region_is_copied(c, region); region = region->parent)
        if (!region->owner)
            return true;
    return false;
}

rn_status rn_clone_node(rn_cloner *c, const rn_node *node) {
    return is_abandoned(c, node->region) ? RN_OK : take_step_at(c, node, add_node, node);
}

rn_status rn_clone_as_input(rn_cloner *c, const rn_value *value) {
    return take_step_at(c, rn_port_of(value)->node, add_input, value);
}

rn_status rn_clone_as_variable(rn_cloner *c, const rn_value *constant) {
    return take_step_at(c, rn_port_of(constant)->node, add_variable, constant);
}

rn_status rn_clone_expansion(rn_cloner *c, const rn_expansion *expansion) {
    const rn_node *last = c->source->nodes.items[expansion->last_node].node;
    return take_step(c, &(step){add_expansion, expansion, last, last->region, expansion->request,
                                expansion->prefix});
}

/* ---- A whole graph ---- */

rn_status rn_graph_clone_with(const rn_graph *graph, rn_clone_filler *fill, void *context,
                              rn_graph **out) {
    *out = NULL;
    RN_TRY(rn_graph_status(graph));
    rn_graph *copy = NULL;
    RN_TRY(rn_graph_create_with(rn_custom_list_copy(graph->custom_ops), &copy));
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_cloner c;
    rn_status status = rn_cloner_start(&c, graph, NULL, copy, NULL);
    if (!status)
        status = rn_graph_inherit_files(copy, graph);
    if (!status)
        status = rn_graph_inherit_metadata(copy, graph);
    if (!status)
        status = fill(&c, context);
    if (!status)
        status = rn_graph_commit(copy);
    rn_cloner_release(&c);
    if (status)
        rn_graph_free(copy);
    else
        *out = copy;
    return rn_float_mode_leave(&host, status);
}
