/* Copying state out of a session and into it, and the public calls for one variable. */
#include "runtime/state/state_copy.h"

#include "runtime/executor/executor.h"
#include "runtime/resources/placement.h"

static rn_tensor **value_of(const rn_state_copy *copy, size_t node) {
    return &copy->values[node - copy->first];
}

static rn_status cover(rn_state_copy *copy, rn_session *session, size_t first, size_t count) {
    *copy = (rn_state_copy){.resources = &session->resources,
                            .cache = &session->cache,
                            .first = first,
                            .end = first + count};
    RN_TRY(rn_session_enter(session, &copy->context));
    copy->values = rn_zalloc_array(count, sizeof(rn_tensor *));
    copy->drawn = rn_zalloc_array(count, sizeof(uint64_t));
    return copy->values && copy->drawn ? RN_OK : rn_out_of_memory();
}

rn_status rn_state_copy_init(rn_state_copy *copy, rn_session *session) {
    return cover(copy, session, 0, session->resources.graph.node_count);
}

void rn_state_copy_release(rn_state_copy *copy) {
    for (size_t i = copy->first; copy->values && i < copy->end; i++)
        rn_tensor_free(*value_of(copy, i));
    rn_free(copy->values);
    rn_free(copy->drawn);
    if (copy->context)
        rn_context_leave(copy->context, RN_OK);
}

static rn_status allocate_values(rn_state_copy *copy, rn_port_list *out_variables) {
    const rn_snapshot *graph = &copy->resources->graph;
    for (size_t i = copy->first; i < copy->end; i++) {
        const rn_node *node = graph->nodes[i];
        if (node->kind != RN_NODE_VARIABLE)
            continue;
        const rn_value *value = &node->results[0].value;
        RN_TRY(rn_tensor_alloc(value->dtype, &value->shape, value_of(copy, i)));
        RN_TRY(RN_PUSH(*out_variables, node->results));
    }
    return RN_OK;
}

/* No run has said yet what it will do with them, so they go where there is room to update them. */
static rn_status place_variables(const rn_state_copy *copy) {
    rn_resources *resources = copy->resources;
    rn_status status = RN_OK;
    rn_mutex_lock(&resources->lock);
    for (size_t i = copy->first; !status && i < copy->end; i++)
        if (*value_of(copy, i))
            status = rn_place_variable(resources, resources->graph.nodes[i],
                                       resources->state.nodes[i].variable->has_updater);
    rn_mutex_unlock(&resources->lock);
    return status;
}

static rn_status download(rn_state_copy *copy, rn_context *context) {
    rn_state *state = &copy->resources->state;
    for (size_t i = copy->first; i < copy->end; i++) {
        const rn_variable *variable = state->nodes[i].variable;
        const rn_tensor *value = *value_of(copy, i);
        if (value)
            RN_TRY(rn_context_copy(context, RN_CPU, value->data, variable->place.device,
                                   variable->current.memory, rn_tensor_bytes(value)));
        copy->drawn[i - copy->first] = atomic_load(&state->nodes[i].drawn);
    }
    copy->seed = atomic_load(&state->seed);
    return RN_OK;
}

rn_status rn_state_copy_take(rn_state_copy *copy) {
    rn_resources *resources = copy->resources;
    rn_context *context = copy->context;
    rn_port_list variables = {0};
    rn_status status = allocate_values(copy, &variables);
    rn_state_lock(&resources->state, true);
    if (!status)
        status = place_variables(copy);
    if (!status)
        status = rn_initialize_variables(copy->cache, context, &variables);
    if (!status)
        status = download(copy, context);
    rn_state_unlock(&resources->state);
    rn_free(variables.items);
    copy->has_streams = true;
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
    for (size_t i = copy->first; i < copy->end; i++) {
        if (*value_of(copy, i))
            rn_variable_commit(state->nodes[i].variable);
        if (copy->has_streams)
            atomic_store(&state->nodes[i].drawn, copy->drawn[i - copy->first]);
    }
    if (copy->has_streams)
        atomic_store(&state->seed, copy->seed);
}

rn_status rn_state_copy_apply(const rn_state_copy *copy) {
    rn_resources *resources = copy->resources;
    rn_context *context = copy->context;
    rn_state_lock(&resources->state, true);
    rn_status status = place_variables(copy);
    for (size_t i = copy->first; !status && i < copy->end; i++)
        if (*value_of(copy, i))
            status =
                upload_to_spare(resources, context, resources->graph.nodes[i], *value_of(copy, i));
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
    rn_status status = cover(&copy, session, node->id, 1);
    if (!status)
        status = rn_state_copy_take(&copy);
    if (!status) {
        *tensor = copy.values[0];
        copy.values[0] = NULL;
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
    rn_status status = cover(&copy, session, node->id, 1);
    if (!status)
        status = rn_tensor_alloc(value->dtype, &value->shape, &copy.values[0]);
    if (!status)
        status = rn_tensor_copy(copy.values[0], tensor);
    if (!status)
        status = rn_state_copy_apply(&copy);
    rn_state_copy_release(&copy);
    return status;
}
