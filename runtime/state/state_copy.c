/* Copying state out of a session and into it, and the public calls for one variable. */
#include "runtime/state/state_copy.h"

#include "runtime/executor/executor.h"
#include "runtime/resources/placement.h"

rn_status rn_state_copy_init(rn_state_copy *copy, rn_session *session) {
    *copy = (rn_state_copy){.resources = &session->resources, .cache = &session->cache};
    RN_TRY(rn_session_enter(session, &copy->context));
    size_t count = session->resources.graph.node_count;
    copy->values = rn_zalloc_array(count, sizeof(rn_tensor *));
    copy->drawn = rn_zalloc_array(count, sizeof(uint64_t));
    return copy->values && copy->drawn ? RN_OK : rn_out_of_memory();
}

void rn_state_copy_release(rn_state_copy *copy) {
    for (size_t i = 0; copy->values && i < copy->resources->graph.node_count; i++)
        rn_tensor_free(copy->values[i]);
    rn_free(copy->values);
    rn_free(copy->drawn);
    if (copy->context)
        rn_context_leave(copy->context, RN_OK);
}

static rn_status allocate_values(rn_state_copy *copy, const rn_node *only,
                                 rn_port_list *out_variables) {
    const rn_snapshot *graph = &copy->resources->graph;
    for (size_t i = 0; i < graph->node_count; i++) {
        const rn_node *node = graph->nodes[i];
        if (node->kind != RN_NODE_VARIABLE || (only && node != only))
            continue;
        const rn_value *value = &node->results[0].value;
        RN_TRY(rn_tensor_alloc(value->dtype, &value->shape, &copy->values[i]));
        RN_TRY(RN_PUSH(*out_variables, node->results));
    }
    return RN_OK;
}

/* No run has said yet what it will do with them, so they go where there is room to update them. */
static rn_status place_variables(const rn_state_copy *copy) {
    rn_resources *resources = copy->resources;
    rn_status status = RN_OK;
    rn_mutex_lock(&resources->lock);
    for (size_t i = 0; !status && i < resources->graph.node_count; i++)
        if (copy->values[i])
            status = rn_place_variable(resources, resources->graph.nodes[i],
                                       resources->state.nodes[i].variable->has_updater);
    rn_mutex_unlock(&resources->lock);
    return status;
}

static rn_status download(rn_state_copy *copy, rn_context *context) {
    rn_state *state = &copy->resources->state;
    for (size_t i = 0; i < copy->resources->graph.node_count; i++) {
        const rn_variable *variable = state->nodes[i].variable;
        const rn_tensor *value = copy->values[i];
        if (value)
            RN_TRY(rn_context_copy(context, RN_CPU, value->data, variable->place.device,
                                   variable->current.memory, rn_tensor_bytes(value)));
        copy->drawn[i] = atomic_load(&state->nodes[i].drawn);
    }
    copy->seed = atomic_load(&state->seed);
    return RN_OK;
}

rn_status rn_state_copy_take(rn_state_copy *copy, const rn_node *only) {
    rn_resources *resources = copy->resources;
    rn_context *context = copy->context;
    rn_port_list variables = {0};
    rn_status status = allocate_values(copy, only, &variables);
    rn_state_lock(&resources->state, true);
    if (!status)
        status = place_variables(copy);
    if (!status)
        status = rn_initialize_variables(copy->cache, context, &variables);
    if (!status)
        status = download(copy, context);
    rn_state_unlock(&resources->state);
    rn_free(variables.items);
    copy->has_streams = !only;
    return status;
}

static rn_status upload_to_spare(rn_resources *resources, rn_context *context, const rn_node *node,
                                 const rn_tensor *value) {
    rn_variable *variable = rn_state_variable(&resources->state, node);
    int device = variable->place.device;
    size_t bytes = rn_tensor_bytes(value);
    rn_status status =
        rn_allocation_reserve(&variable->spare, resources->devices->items[device], bytes);
    if (!status)
        status =
            rn_context_copy(context, device, variable->spare.memory, RN_CPU, value->data, bytes);
    return rn_annotate(status, "variable '%s'", node->name);
}

static void commit(const rn_state_copy *copy) {
    rn_state *state = &copy->resources->state;
    for (size_t i = 0; i < copy->resources->graph.node_count; i++) {
        if (copy->values[i])
            rn_variable_commit(state->nodes[i].variable);
        if (copy->has_streams)
            atomic_store(&state->nodes[i].drawn, copy->drawn[i]);
    }
    if (copy->has_streams)
        atomic_store(&state->seed, copy->seed);
}

rn_status rn_state_copy_apply(const rn_state_copy *copy) {
    rn_resources *resources = copy->resources;
    rn_context *context = copy->context;
    rn_state_lock(&resources->state, true);
    rn_status status = place_variables(copy);
    for (size_t i = 0; !status && i < resources->graph.node_count; i++)
        if (copy->values[i])
            status =
                upload_to_spare(resources, context, resources->graph.nodes[i], copy->values[i]);
    if (!status)
        commit(copy);
    rn_state_unlock(&resources->state);
    return status;
}

static rn_status find_variable(const rn_resources *resources, const char *name,
                               const rn_node **out) {
    const rn_port *port;
    RN_TRY(rn_snapshot_find(&resources->graph, name, &port));
    *out = port->node;
    if (port->node->kind == RN_NODE_VARIABLE)
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT, "'%s' (%s) is not a variable", name,
                   rn_node_op_name(port->node));
}

rn_status rn_session_get_variable(rn_session *session, const char *name, rn_tensor **tensor) {
    RN_REQUIRE(tensor);
    *tensor = NULL;
    RN_REQUIRE(session);
    RN_REQUIRE(name);
    const rn_node *node;
    RN_TRY(find_variable(&session->resources, name, &node));
    rn_state_copy copy;
    rn_status status = rn_state_copy_init(&copy, session);
    if (!status)
        status = rn_state_copy_take(&copy, node);
    if (!status) {
        *tensor = copy.values[node->id];
        copy.values[node->id] = NULL;
    }
    rn_state_copy_release(&copy);
    return status;
}

rn_status rn_session_set_variable(rn_session *session, const char *name, const rn_tensor *tensor) {
    RN_REQUIRE(session);
    RN_REQUIRE(name);
    RN_REQUIRE(tensor);
    const rn_node *node;
    RN_TRY(find_variable(&session->resources, name, &node));
    const rn_value *value = &node->results[0].value;
    if (tensor->dtype != value->dtype || !rn_shape_equal(&tensor->shape, &value->shape))
        return rn_fail(RN_INVALID_ARGUMENT, "the variable '%s' is %s, and cannot become %s", name,
                       rn_type_label(value->dtype, &value->shape, NULL).text,
                       rn_type_label(tensor->dtype, &tensor->shape, NULL).text);
    rn_state_copy copy;
    rn_status status = rn_state_copy_init(&copy, session);
    if (!status)
        status = rn_tensor_alloc(value->dtype, &value->shape, &copy.values[node->id]);
    if (!status)
        status = rn_tensor_copy(copy.values[node->id], tensor);
    if (!status)
        status = rn_state_copy_apply(&copy);
    rn_state_copy_release(&copy);
    return status;
}
