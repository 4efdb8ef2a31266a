/* The arithmetic of a loop's counters, done directly on the host. A kernel and its segment would
 * cost several times the work. */
#include "ops/table.h"
#include "runtime/executor/control_flow/actions.h"

rn_status rn_perform_counter(rn_run *run, const rn_action *action) {
    rn_slot *left = &run->slots[action->from[0]], *right = &run->slots[action->from[1]];
    if (left->type.shape.rank || right->type.shape.rank)
        return rn_fail(RN_INTERNAL, "a counter is not the scalar that it was at load");
    RN_TRY(rn_slot_read(run, left));
    RN_TRY(rn_slot_read(run, right));
    int64_t a = rn_slot_integer(left, 0), b = rn_slot_integer(right, 0);
    const rn_op_def *op = action->node->call.op;
    if (op == &rn_op_less)
        return rn_action_give_scalar(run, action, RN_BOOL, a < b);
    if (op == &rn_op_logical_and)
        return rn_action_give_scalar(run, action, RN_BOOL, a && b);
    uint64_t wrapped = op == &rn_op_add ? (uint64_t)a + (uint64_t)b : (uint64_t)a - (uint64_t)b;
    return rn_action_give_scalar(run, action, left->type.dtype, (int64_t)wrapped);
}
