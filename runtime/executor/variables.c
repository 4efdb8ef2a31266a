/* A run's variables: initialised when first needed, read as they were, and replaced at the end. */
#include "runtime/executor/run.h"
#include "runtime/resources/placement.h"

/* The variable of a slot with that role, or NULL. */
static rn_variable *variable_in(const rn_execution *e, size_t slot, rn_slot_role role) {
    const rn_slot_info *info = &rn_program_of(e)->slots.items[slot];
    return info->role == role ? rn_state_variable(&e->resources->state, info->port->node) : NULL;
}

typedef struct initialization {
    rn_port_list variables;
    rn_executable *executable;
    rn_run *run;
} initialization;

static rn_status plan_initialization(rn_resources *resources, const rn_port_list *wanted,
                                     initialization *init) {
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
    RN_TRY(rn_executable_create(initializer, &init->executable));
    return rn_executable_take_run(resources, init->executable, &init->run);
}

rn_status rn_initialize_variables(rn_resources *resources, rn_context *context,
                                  const rn_port_list *variables) {
    initialization init = {0};
    rn_mutex_lock(&resources->lock);
    rn_status status = plan_initialization(resources, variables, &init);
    rn_mutex_unlock(&resources->lock);
    if (!status && init.run)
        status = rn_execute_segments(
            &(rn_execution){.resources = resources, .context = context, .run = init.run});
    rn_mutex_lock(&resources->lock);
    if (init.run)
        rn_run_put_back(init.run);
    rn_executable_free(resources, init.executable);
    rn_mutex_unlock(&resources->lock);
    rn_free(init.variables.items);
    return status;
}

static rn_status place_written_and_list_read(const rn_execution *e, rn_port_list *out_read) {
    const rn_program *program = rn_program_of(e);
    for (size_t i = 0; i < program->slots.count; i++) {
        const rn_slot_info *slot = &program->slots.items[i];
        if (slot->role == RN_SLOT_WRITE)
            RN_TRY(rn_place_variable(e->resources, slot->port->node, true));
        if (slot->role == RN_SLOT_READ)
            RN_TRY(RN_PUSH(*out_read, slot->port));
    }
    return RN_OK;
}

rn_status rn_ready_variables(const rn_execution *e) {
    if (e->run->variables_are_ready)
        return RN_OK;
    rn_resources *resources = e->resources;
    rn_port_list read = {0};
    rn_state_lock(&resources->state, true);
    rn_mutex_lock(&resources->lock);
    rn_status status = place_written_and_list_read(e, &read);
    rn_mutex_unlock(&resources->lock);
    if (!status)
        status = rn_initialize_variables(resources, e->context, &read);
    rn_state_unlock(&resources->state);
    rn_free(read.items);
    e->run->variables_are_ready = !status;
    return status;
}

rn_status rn_bind_variables(const rn_execution *e) {
    const rn_program *program = rn_program_of(e);
    for (size_t i = program->feed_count + program->fetch_count; i < program->slots.count; i++) {
        rn_variable *read = variable_in(e, i, RN_SLOT_READ),
                    *written = variable_in(e, i, RN_SLOT_WRITE);
        if (!read && !written)
            continue;
        const rn_value *value = &program->slots.items[i].port->value;
        rn_slot *slot = &e->run->slots[i];
        slot->type = (rn_type){value->dtype, value->shape};
        slot->device = slot->wanted_device = (read ? read : written)->place.device;
        if (written) {
            rn_status status = rn_allocation_reserve(
                &written->spare, e->resources->devices->items[slot->device], rn_slot_bytes(slot));
            RN_TRY(rn_annotate(status, "variable '%s'", value->name));
        }
        slot->data = read ? read->current.memory : written->spare.memory;
    }
    return RN_OK;
}

void rn_commit_variables(const rn_execution *e) {
    for (size_t i = 0; i < rn_program_of(e)->slots.count; i++) {
        rn_variable *variable = variable_in(e, i, RN_SLOT_WRITE);
        if (variable)
            rn_variable_commit(variable);
    }
}
