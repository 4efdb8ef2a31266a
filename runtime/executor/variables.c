/* A run's variables: initialised when first needed, read as they were, and replaced at the end. */
#include "runtime/executor/executor.h"
#include "runtime/resources/placement.h"

/* The variable of a slot with that role, or NULL. */
static rn_variable *variable_in(rn_run *run, size_t slot, rn_slot_role role) {
    const rn_slot_info *info = &run->program->slots.items[slot];
    return info->role == role ? rn_state_variable(&run->resources->state, info->port->node) : NULL;
}

typedef struct initialization {
    rn_port_list variables;
    rn_executable *executable;
    rn_run *run;
} initialization;

static rn_status create_initializer(rn_cache *cache, const rn_port_list *wanted,
                                    initialization *init) {
    rn_resources *resources = cache->resources;
    for (size_t i = 0; i < wanted->count; i++) {
        const rn_port *port = wanted->items[i];
        if (rn_state_variable(&resources->state, port->node)->initialized)
            continue;
        RN_TRY(rn_place_variable(resources, port->node, false));
        RN_TRY(RN_PUSH(init->variables, port));
    }
    if (!init->variables.count)
        return RN_OK;
    rn_program *initializer;
    RN_TRY(rn_program_create_initializer(&resources->graph, init->variables.items,
                                         init->variables.count, &initializer));
    RN_TRY(rn_executable_create(cache, initializer, &init->executable));
    return rn_executable_take_run(init->executable, &init->run);
}

rn_status rn_initialize_variables(rn_cache *cache, rn_context *context,
                                  const rn_port_list *variables) {
    rn_resources *resources = cache->resources;
    initialization init = {0};
    rn_mutex_lock(&resources->lock);
    rn_status status = create_initializer(cache, variables, &init);
    rn_mutex_unlock(&resources->lock);
    if (!status && init.run) {
        init.run->context = context;
        status = rn_execute_program(init.run);
    }
    rn_mutex_lock(&resources->lock);
    if (init.run)
        rn_run_put_back(init.run);
    rn_executable_free(init.executable);
    rn_mutex_unlock(&resources->lock);
    rn_free(init.variables.items);
    return status;
}

static rn_status place_written_and_list_read(rn_run *run, rn_port_list *out_read) {
    const rn_program *program = run->program;
    for (size_t i = 0; i < program->slots.count; i++) {
        const rn_slot_info *slot = &program->slots.items[i];
        if (slot->role == RN_SLOT_WRITE)
            RN_TRY(rn_place_variable(run->resources, slot->port->node, true));
        if (slot->role == RN_SLOT_READ)
            RN_TRY(RN_PUSH(*out_read, slot->port));
    }
    return RN_OK;
}

rn_status rn_ready_variables(rn_run *run) {
    RN_TRY(rn_start_for_variables(run->resources, run->context, run->request.mode != RN_RUN_DRY));
    if (run->variables_are_ready)
        return RN_OK;
    rn_resources *resources = run->resources;
    rn_port_list read = {0};
    RN_TRY(rn_state_lock_for_run(&resources->state, true, &run->context->cancellation));
    rn_mutex_lock(&resources->lock);
    rn_status status = place_written_and_list_read(run, &read);
    rn_mutex_unlock(&resources->lock);
    if (!status)
        status = rn_initialize_variables(run->executable->cache, run->context, &read);
    rn_state_unlock(&resources->state);
    rn_free(read.items);
    run->variables_are_ready = !status;
    return status;
}

rn_status rn_bind_variables(rn_run *run) {
    const rn_program *program = run->program;
    for (size_t i = program->feed_count + program->fetch_count; i < program->slots.count; i++) {
        rn_variable *read = variable_in(run, i, RN_SLOT_READ),
                    *written = variable_in(run, i, RN_SLOT_WRITE);
        if (!read && !written)
            continue;
        const rn_value *value = &program->slots.items[i].port->value;
        rn_slot *slot = &run->slots[i];
        slot->type = (rn_type){value->dtype, value->shape};
        slot->device = slot->wanted_device = (read ? read : written)->place.device;
        if (written) {
            rn_status status = rn_allocation_reserve(
                &written->spare, run->resources->devices->items[slot->device], rn_slot_bytes(slot));
            RN_TRY(rn_annotate(status, "variable '%s'", value->name));
        }
        slot->data = read ? read->current.memory : written->spare.memory;
    }
    return RN_OK;
}

void rn_commit_variables(rn_run *run) {
    for (size_t i = 0; i < run->program->slots.count; i++) {
        rn_variable *variable = variable_in(run, i, RN_SLOT_WRITE);
        if (variable)
            rn_variable_commit(variable);
    }
}
