/* Taking actions: branches, the moves of loop variables, and what the host ops have in common. */
#include "runtime/executor/control_flow/actions.h"

#include "ops/rules.h"
#include "ops/table.h"

/* A dry run may have made-up feeds, on which a loop need never end. */
enum { MAX_DRY_ITERATIONS = 10000 };

/* ---- Ops ---- */

rn_status rn_refuse_operand(rn_run *run, const rn_action *action, int param, const char *wanted) {
    const rn_type *type = &rn_action_operand(run, action, param)->type;
    return rn_refuse("'%s' must be %s, not %s", action->node->call.op->params[param].name, wanted,
                     rn_type_label(type->dtype, &type->shape, NULL).text);
}

rn_status rn_action_integers(rn_run *run, const rn_action *action, int param, int64_t *room,
                             int most, rn_arg *out) {
    *out = action->node->call.args[param];
    if (!out->tensor_count)
        return RN_OK;
    rn_slot *slot = rn_action_operand(run, action, param);
    int64_t count = rn_shape_count(&slot->type.shape);
    if (action->node->call.op->params[param].kind == RN_PARAM_INT && count != 1)
        return rn_refuse_operand(run, action, param, "one number");
    if (count > most)
        return rn_refuse_operand(run, action, param,
                                 rn_label_printf("at most %d numbers", most).text);
    RN_TRY(rn_slot_read(run, slot));
    for (int i = 0; i < count; i++)
        room[i] = rn_slot_integer(slot, i);
    *out = (rn_arg){.given = true,
                    .is_list = slot->type.shape.rank > 0,
                    .count = (int)count,
                    .ints = room,
                    .integer = count == 1 ? room[0] : 0};
    return RN_OK;
}

rn_status rn_action_result(rn_run *run, const rn_action *action, const rn_type *type, int device,
                           char **out_data) {
    rn_slot *slot = &run->slots[action->to];
    slot->type = *type;
    slot->device = device;
    RN_TRY(rn_slot_use_refcounted(run, slot));
    *out_data = slot->data;
    return RN_OK;
}

rn_status rn_action_give_scalar(rn_run *run, const rn_action *action, rn_dtype dtype,
                                int64_t number) {
    rn_slot *slot = &run->slots[action->to];
    slot->type.dtype = dtype; /* its rank is 0 from the start */
    slot->device = RN_CPU;
    RN_TRY(rn_refcounted_renew(&run->free_lists, run->resources->devices, RN_CPU, sizeof number,
                               &slot->buffer));
    void *data = slot->data = slot->buffer->memory;
    if (dtype == RN_I64)
        *(int64_t *)data = number;
    else if (dtype == RN_I32)
        *(uint32_t *)data = (uint32_t)number;
    else
        *(uint8_t *)data = (uint8_t)number;
    return RN_OK;
}

/* ---- Branches and loops ---- */

static rn_status branch(rn_run *run, const rn_action *action, const rn_action **next) {
    rn_slot *predicate = &run->slots[action->from[0]];
    if (predicate->type.shape.rank && rn_shape_count(&predicate->type.shape) != 1)
        return rn_refuse("the predicate must be one bool, not %s",
                         rn_type_label(RN_BOOL, &predicate->type.shape, NULL).text);
    RN_TRY(rn_slot_read(run, predicate));
    bool gives_up = run->request.mode == RN_RUN_DRY && action->node->call.op == &rn_op_while_loop &&
                    ++run->dry_iterations > MAX_DRY_ITERATIONS && !run->is_first_visit;
    if (gives_up || !*(const uint8_t *)predicate->contents)
        *next = action->target;
    return RN_OK;
}

/* A parallel move: all are read before any is written, as a body may swap its variables. */
static rn_status move(rn_run *run, const rn_action *action) {
    rn_slot *to = &run->slots[action->to];
    bool keeps_types = action->kind == RN_ACTION_NEXT_ITERATION;
    for (int i = 0; keeps_types && i < action->count; i++)
        keeps_types = rn_shape_equal(&run->slots[action->from[i]].type.shape, &to[i].type.shape);
    for (int i = 0; !keeps_types && action->kind != RN_ACTION_MOVE && i < action->count; i++)
        RN_TRY(rn_check_loop_variable(action, i, &to[i].type.shape,
                                      &run->slots[action->from[i]].type.shape));
    for (int i = 0; i < action->count; i++) {
        const rn_slot *from = &run->slots[action->from[i]];
        rn_tensor_ref *ref = &run->moving[i];
        if (!keeps_types)
            ref->type = from->type;
        ref->device = from->device;
        ref->data = from->data;
        ref->buffer = rn_refcounted_retain(from->buffer);
    }
    for (int i = 0; i < action->count; i++) {
        if (!keeps_types)
            to[i].type = run->moving[i].type;
        rn_slot_adopt(&to[i], &run->moving[i]);
    }
    return RN_OK;
}

#define AS_HANDLER(name) [RN_HOST_##name] = rn_perform_##name,

static rn_action_handler *const handlers[] = {AS_HANDLER(counter) AS_HANDLER(dynamic_slice)
                                                  AS_HANDLER(row) RN_HOST_OPS(AS_HANDLER)};

rn_status rn_take_action(rn_run *run, const rn_action *action, const rn_action **next) {
    rn_status status = RN_OK;
    if (action->kind == RN_ACTION_HOST_OP) {
        status = handlers[action->host_op](run, action);
    } else if (action->kind == RN_ACTION_BRANCH) {
        RN_TRY(rn_check_not_cancelled(run));
        status = branch(run, action, next);
    } else if (action->target) {
        status = move(run, action);
        *next = action->target;
        if (!status && action->kind == RN_ACTION_NEXT_ITERATION &&
            run->lists.weight > run->collect_at)
            status = rn_collect_lists(run);
    }
    return status ? rn_blame_node(status, action->node) : RN_OK;
}

void rn_end_actions(rn_run *run) {
    for (size_t i = 0; i < run->program->slots.count; i++)
        rn_slot_release(&run->slots[i]);
    rn_end_lists(run);
    run->dry_iterations = 0;
}
