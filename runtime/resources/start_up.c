/* Weighs the time that a session has forgone against that of starting a GPU. */
#include "runtime/resources/start_up.h"

#include "runtime/resources/context.h"
#include "runtime/resources/placement.h"

static uint64_t start_nanoseconds(const rn_resources *resources, int gpu) {
    return (uint64_t)(resources->devices->speeds[gpu].start_up * 1e9);
}

/* A GPU that holds memory has been started by a pinned op, a variable or a tensor. */
uint64_t rn_runs_until_start(const rn_resources *resources, rn_deferral deferral) {
    uint64_t price = start_nanoseconds(resources, deferral.gpu);
    uint64_t forgone = atomic_load(&resources->forgone[deferral.gpu]);
    if (forgone >= price || !resources->devices->options->defer_gpu_start ||
        atomic_load(&resources->devices->items[deferral.gpu]->memory_used))
        return 0;
    return deferral.nanoseconds ? (price - forgone - 1) / deferral.nanoseconds : UINT64_MAX;
}

void rn_note_start(rn_resources *resources, int gpu) {
    atomic_store(&resources->forgone[gpu], start_nanoseconds(resources, gpu));
}

/* ---- Variables ---- */

static rn_status place_and_copy(rn_resources *resources, rn_context *context, const rn_node *node,
                                const rn_variable *old) {
    rn_variable *variable = rn_state_variable(&resources->state, node);
    const rn_value *value = &node->results[0].value;
    size_t bytes = rn_shape_bytes(value->dtype, &value->shape);
    RN_TRY(rn_place_variable(resources, node, old->has_updater));
    if (!old->initialized)
        return RN_OK;
    int device = variable->place.device;
    RN_TRY(rn_allocation_reserve(&variable->spare, resources->devices->items[device], bytes));
    RN_TRY(rn_context_copy(context, device, variable->spare.memory, RN_CPU, old->current.memory,
                           bytes));
    rn_variable_commit(variable);
    return RN_OK;
}

/* Places the variable afresh, with its value. A failure leaves it as it was. */
static rn_status move_variable(rn_resources *resources, rn_context *context, const rn_node *node) {
    rn_variable *variable = rn_state_variable(&resources->state, node);
    rn_variable old = *variable;
    *variable = (rn_variable){.has_updater = old.has_updater};
    rn_status status = place_and_copy(resources, context, node, &old);
    rn_variable *dropped = status ? variable : &old;
    rn_allocation_release(&dropped->current);
    rn_allocation_release(&dropped->spare);
    if (status)
        *variable = old;
    return rn_annotate(status, "moving the variable '%s'", node->name);
}

/* A variable is made after the one that it is colocated with, and so also moves after it. */
static rn_status move_variables(rn_resources *resources, rn_context *context) {
    rn_note_start(resources, RN_FIRST_GPU);
    for (size_t i = 0; i < resources->graph.node_count; i++) {
        const rn_node *node = resources->graph.nodes[i];
        if (node->kind == RN_NODE_VARIABLE &&
            rn_state_variable(&resources->state, node)->awaits_gpu)
            RN_TRY(move_variable(resources, context, node));
    }
    atomic_store(&resources->variables_forgo, 0);
    return RN_OK;
}

rn_status rn_start_for_variables(rn_resources *resources, rn_context *context, bool is_real) {
    rn_deferral deferral = {RN_FIRST_GPU, atomic_load(&resources->variables_forgo)};
    if (!rn_is_overdue(resources, deferral)) {
        if (is_real)
            rn_note_deferral(resources, deferral);
        return RN_OK;
    }
    RN_TRY(rn_state_lock_for_run(&resources->state, true, &context->cancellation));
    rn_mutex_lock(&resources->lock);
    rn_status status = move_variables(resources, context);
    rn_mutex_unlock(&resources->lock);
    rn_state_unlock(&resources->state);
    return status;
}
