/* A run's variables: initialised when first needed, read as they were, and at the end
 * committed, or else restored where they were updated in place. */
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

static rn_status count_as_initialized(rn_resources *resources, const rn_port *port) {
    rn_variable *variable = rn_state_variable(&resources->state, port->node);
    RN_TRY(rn_allocation_reserve(&variable->spare,
                                 resources->devices->items[variable->place.device],
                                 rn_shape_size(port->value.dtype, &port->value.shape)));
    rn_variable_commit(variable);
    return RN_OK;
}

static rn_status create_initializer(rn_cache *cache, const rn_port_list *wanted,
                                    initialization *init) {
    rn_resources *resources = cache->resources;
    for (size_t i = 0; i < wanted->count; i++) {
        const rn_port *port = wanted->items[i];
        if (rn_state_variable(&resources->state, port->node)->initialized)
            continue;
        RN_TRY(rn_place_variable(resources, port->node, false));
        if (rn_device_set_is_meta(resources->devices))
            RN_TRY(count_as_initialized(resources, port));
        else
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

static rn_status reserve_spare(rn_run *run, size_t slot) {
    rn_variable *variable = variable_in(run, slot, RN_SLOT_WRITE);
    const rn_value *value = &run->program->slots.items[slot].port->value;
    rn_status status = rn_allocation_reserve(&variable->spare,
                                             run->resources->devices->items[variable->place.device],
                                             rn_shape_bytes(value->dtype, &value->shape));
    return rn_annotate(status, "variable '%s'", value->name);
}

/* A GPU's second buffers are taken before any plan is made, since a plan can move to the CPU. */
static rn_status reserve_spares(rn_run *run) {
    for (size_t i = 0; i < run->program->slots.count; i++) {
        const rn_variable *variable = variable_in(run, i, RN_SLOT_WRITE);
        if (variable && variable->place.device != RN_CPU &&
            !run->program->slots.items[i].is_partial)
            RN_TRY(reserve_spare(run, i));
    }
    return RN_OK;
}

static rn_status place_written_and_list_read(rn_run *run, rn_port_list *out_read) {
    const rn_program *program = run->program;
    for (size_t i = 0; i < program->slots.count; i++) {
        const rn_slot_info *slot = &program->slots.items[i];
        if (slot->role == RN_SLOT_WRITE)
            RN_TRY(rn_place_variable(run->resources, slot->port->node, !slot->is_partial));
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
    if (!status)
        status = reserve_spares(run);
    rn_state_unlock(&resources->state);
    rn_free(read.items);
    run->variables_are_ready = !status;
    return status;
}

void rn_bind_variables(rn_run *run) {
    const rn_program *program = run->program;
    for (size_t i = program->feed_count + program->fetch_count; i < program->slots.count; i++) {
        const rn_slot_info *info = &program->slots.items[i];
        if (info->role != RN_SLOT_READ && info->role != RN_SLOT_WRITE)
            continue;
        const rn_variable *variable = variable_in(run, i, info->role);
        rn_slot *slot = &run->slots[i];
        slot->type = (rn_type){info->port->value.dtype, info->port->value.shape};
        slot->device = slot->wanted_device = variable->place.device;
        slot->data = variable->current.memory;
    }
}

rn_status rn_bind_update(rn_run *run, size_t index, const rn_plan_output *output) {
    rn_variable *variable = variable_in(run, index, RN_SLOT_WRITE);
    rn_slot *slot = &run->slots[index];
    if (!rn_shape_equal(&slot->type.shape, &output->type.shape))
        return rn_fail(RN_INVALID_ARGUMENT, "the variable '%s' is %s, and cannot become %s",
                       run->program->slots.items[index].port->value.name,
                       rn_shape_label(&slot->type.shape).text,
                       rn_shape_label(&output->type.shape).text);
    slot->is_in_place = output->is_in_place;
    if (slot->is_in_place) {
        if (!variable->keeps_spare)
            rn_allocation_release(&variable->spare);
        return RN_OK;
    }
    RN_TRY(reserve_spare(run, index));
    variable->keeps_spare |= !run->program->initializes;
    slot->data = variable->spare.memory;
    return RN_OK;
}

rn_status rn_bind_undo_logs(rn_run *run, int segment) {
    const rn_device_set *devices = run->resources->devices;
    for (int i = 0; i < devices->count; i++) {
        rn_slot *log = &run->slots[rn_log_slot(run->program, devices, segment, i)];
        RN_TRY(
            rn_allocation_reserve(&log->own, devices->items[i], run->plans[segment]->log_bytes[i]));
        log->data = log->own.memory;
    }
    return RN_OK;
}

static void commit(rn_run *run) {
    for (size_t i = 0; i < run->program->slots.count; i++) {
        rn_variable *variable = variable_in(run, i, RN_SLOT_WRITE);
        if (variable && !run->slots[i].is_in_place)
            rn_variable_commit(variable);
    }
}

/* Only a device that has stopped working fails to undo. */
rn_status rn_finish_updates(rn_run *run, rn_status status) {
    bool commits = !status && run->request.mode == RN_RUN_REAL;
    for (int i = 0; i < run->program->segment_count; i++) {
        size_t steps = run->steps_to_undo[i];
        run->steps_to_undo[i] = 0;
        rn_status undone = steps && !commits ? rn_undo_plan(run, run->plans[i], steps) : RN_OK;
        if (undone)
            status = rn_annotate(undone, "restoring the variables, which may have changed");
    }
    if (commits)
        commit(run);
    return status;
}
