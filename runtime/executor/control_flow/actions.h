/* What a run does on the host between segments. An action reads some slots, and fills others. */
#ifndef RN_RUNTIME_EXECUTOR_CONTROL_FLOW_ACTIONS_H
#define RN_RUNTIME_EXECUTOR_CONTROL_FLOW_ACTIONS_H

#include "runtime/executor/run.h"

/* actions.c: takes any action but a segment, and sets *next if it jumps. */
rn_status rn_take_action(rn_run *run, const rn_action *action, const rn_action **next);
/* Drops what the run's slots and lists hold. */
void rn_end_actions(rn_run *run);

/* An INT or INTS argument, with its numbers in `room` if they come as a tensor. */
rn_status rn_action_integers(rn_run *run, const rn_action *action, int param, int64_t *room,
                             int most, rn_arg *out);
/* "'index' must be one number, not i32[2]" */
rn_status rn_refuse_operand(rn_run *run, const rn_action *action, int param, const char *wanted);
/* Gives an op's result new memory, to be written. */
rn_status rn_action_result(rn_run *run, const rn_action *action, const rn_type *type, int device,
                           char **out_data);
/* Gives the op a result that is an i64, an i32 or a bool. */
rn_status rn_action_give_scalar(rn_run *run, const rn_action *action, rn_dtype dtype,
                                int64_t number);

/* list_gc.c: between two iterations of a loop, frees what no list's handle can reach. */
rn_status rn_collect_lists(rn_run *run);
void rn_end_lists(rn_run *run);

/* Each host op has a handler, in counters.c, dynamic_slices.c, checks.c or list_ops.c. */
typedef rn_status rn_action_handler(rn_run *run, const rn_action *action);
rn_action_handler rn_perform_counter, rn_perform_dynamic_slice, rn_perform_row, rn_perform_assert,
    rn_perform_check_numerics, rn_perform_print;
rn_action_handler rn_perform_tensor_list, rn_perform_tensor_list_from_tensor,
    rn_perform_tensor_list_set_item, rn_perform_tensor_list_scatter, rn_perform_tensor_list_length,
    rn_perform_tensor_list_get_item, rn_perform_tensor_list_gather, rn_perform_tensor_list_stack,
    rn_perform_tensor_list_concat, rn_perform_tensor_list_written;

/* The slot of an op's first tensor for that parameter, which must have one. */
static inline rn_slot *rn_action_operand(rn_run *run, const rn_action *action, int param) {
    int index = 0;
    while (param--)
        index += action->node->call.args[param].tensor_count;
    return &run->slots[action->from[index]];
}

/* One element of a slot whose contents have been read. */
static inline int64_t rn_slot_integer(const rn_slot *slot, int64_t index) {
    if (slot->type.dtype == RN_I64)
        return ((const int64_t *)slot->contents)[index];
    if (slot->type.dtype == RN_I32)
        return ((const int32_t *)slot->contents)[index];
    rn_scalar number = rn_scalar_load(slot->type.dtype, slot->contents, index);
    return slot->type.dtype == RN_U64 && number.i < 0 ? INT64_MAX : number.i;
}

/* A borrowed reference, which leaves the refcount alone. */
static inline rn_tensor_ref rn_slot_ref(const rn_slot *slot) {
    return (rn_tensor_ref){slot->type, slot->device, slot->data, slot->buffer};
}

static inline void rn_slot_release(rn_slot *slot) {
    rn_refcounted_release(slot->buffer);
    slot->buffer = NULL;
}

/* Takes over a reference that the caller has retained, and leaves the type alone. */
static inline void rn_slot_adopt(rn_slot *slot, const rn_tensor_ref *ref) {
    rn_refcounted_release(slot->buffer);
    slot->device = ref->device;
    slot->data = ref->data;
    slot->buffer = ref->buffer;
}

/* Makes an existing tensor the op's result, with no copy. */
static inline void rn_action_give(rn_run *run, const rn_action *action, const rn_tensor_ref *ref) {
    rn_refcounted_retain(ref->buffer);
    run->slots[action->to].type = ref->type;
    rn_slot_adopt(&run->slots[action->to], ref);
}

#endif
