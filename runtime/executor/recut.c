/* Notices when a program should be cut again, and lends one segment's plan to its duplicates.
 * program/recut.c says why. */
#include "runtime/executor/cache.h"

enum {
    /* A segment with fewer steady ops compiles in well under a millisecond anyway. */
    MIN_STEADY_OPS = 128,
    MIN_WEIGHTS = 256,
    MAJORITY = 3, /* to one */
    /* One such compilation may be a chance, and the new cut has itself to be compiled. */
    PATIENCE = 2
};

/* ---- Watching the shapes ---- */

static bool reads_weights(const rn_program *program, const rn_program_op *op) {
    for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
        const rn_shape *shape = &in.port->value.shape;
        if (program->ops.items[program->values.items[op->inputs[in.index]].op].is_static &&
            rn_shape_is_known(shape) && rn_shape_count(shape) >= MIN_WEIGHTS)
            return true;
    }
    return false;
}

/* Static ops do not count, as most never change. Nor is it enough that many others keep their
 * shapes, since the scalars of a quantised model always do: its layers with weights must. */
static bool is_mostly_steady(const rn_program *program, const rn_segment *segment,
                             const rn_plan *plan) {
    size_t ops[2] = {0}, layers[2] = {0}; /* that have changed, and that are steady */
    for (size_t i = 0; i < segment->ops.count; i++) {
        const rn_program_op *op = &program->ops.items[segment->ops.items[i]];
        if (op->is_static || rn_op_is_source(op))
            continue;
        bool is_steady = plan->shape_hashes[i] == plan->next->shape_hashes[i];
        ops[is_steady]++;
        layers[is_steady] += reads_weights(program, op);
    }
    return ops[true] >= MIN_STEADY_OPS && ops[true] * MAJORITY >= ops[false] &&
           layers[true] >= MAJORITY * layers[false];
}

/* Each cut would cost a GPU a replay of its own. */
rn_status rn_cache_note_shapes(rn_executable *executable, int index) {
    rn_program *program = executable->program;
    const rn_segment *segment = &program->segments[index];
    const rn_plan *plan = executable->plans[index].newest;
    const rn_device_set *devices = executable->cache->resources->devices;
    if (!plan->next || program->has_actions || program->changed_ops ||
        devices->count > RN_FIRST_GPU || !devices->options->optimize || executable->is_outgrown)
        return RN_OK;
    bool is_wasted = segment->ops.count >= MIN_STEADY_OPS &&
                     is_mostly_steady(program, segment, plan) && rn_program_can_be_recut(program);
    executable->wasted_compilations += is_wasted;
    if (!executable->wasted_compilations)
        return RN_OK;
    if (!executable->changed_ops)
        executable->changed_ops = RN_NEW(&program->arena, bool, program->ops.count);
    if (!executable->changed_ops)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < segment->ops.count; i++)
        executable->changed_ops[segment->ops.items[i]] =
            plan->shape_hashes[i] != plan->next->shape_hashes[i];
    executable->is_outgrown = is_wasted && executable->wasted_compilations >= PATIENCE;
    return RN_OK;
}

/* ---- Lending plans ---- */

static int own_slot(const rn_segment *segment, int slot) {
    const rn_segment *original = segment->original;
    for (size_t i = 0; i < original->inputs.count; i++)
        if (original->inputs.items[i].slot == slot)
            return segment->inputs.items[i].slot;
    for (size_t i = 0; i < original->outputs.count; i++)
        if (original->outputs.items[i].slot == slot)
            return segment->outputs.items[i].slot;
    return slot; /* an arena's, or none */
}

static const rn_node *own_node(const rn_program *program, const rn_segment *segment,
                               const rn_node *node) {
    const rn_segment *original = segment->original;
    for (size_t i = 0; i < original->ops.count; i++)
        if (program->ops.items[original->ops.items[i]].node == node && segment->counterparts[i])
            return segment->counterparts[i];
    return node;
}

rn_status rn_plan_borrow(const rn_program *program, const rn_segment *segment, rn_plan *lender,
                         rn_plan **out) {
    size_t address_count = 0;
    for (size_t i = 0; i < lender->step_count; i++)
        address_count += (size_t)lender->steps[i].address_count;
    /* The plan, its steps and their addresses are one block, as they are made for every run. */
    rn_plan *plan = *out = rn_alloc(sizeof *plan + lender->step_count * sizeof(rn_plan_step) +
                                    address_count * sizeof(rn_address));
    if (!plan)
        return rn_out_of_memory();
    *plan = (rn_plan){.inputs = lender->inputs,
                      .outputs = lender->outputs,
                      .steps = (rn_plan_step *)(plan + 1),
                      .step_count = lender->step_count,
                      .queued_step_count = lender->queued_step_count,
                      .max_addresses = lender->max_addresses,
                      .arena_bytes[RN_CPU] = lender->arena_bytes[RN_CPU],
                      .uses_device[RN_CPU] = lender->uses_device[RN_CPU],
                      .deferral = lender->deferral,
                      .shape_hashes = lender->shape_hashes,
                      .lender = lender};
    lender->refcount++;
    rn_address *address = (rn_address *)(plan->steps + plan->step_count);
    for (size_t i = 0; i < plan->step_count; i++) {
        const rn_plan_step *lent = &lender->steps[i];
        plan->steps[i] = *lent;
        plan->steps[i].addresses = address;
        plan->steps[i].blame = own_node(program, segment, lent->blame);
        for (int j = 0; j < lent->address_count; j++, address++) {
            *address = lent->addresses[j];
            address->slot = own_slot(segment, address->slot);
        }
    }
    return RN_OK;
}
