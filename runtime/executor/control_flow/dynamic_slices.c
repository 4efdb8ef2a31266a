/* Dynamic slices, whose bounds change with a loop's iterations. A plan is specialised to the
 * numbers that decide its shapes, so each iteration would need a new one. Instead an action finds
 * the window of memory that the slice lies in, and the plan reads that window through sizes and
 * strides, which seldom change. */
#include "ops/rules.h"
#include "ops/slicing.h"
#include "ops/table.h"
#include "ops/view.h"
#include "runtime/executor/control_flow/actions.h"

enum { WINDOW, LAYOUT }; /* the action's results */

/* Wraps a gather's index, if the call allows that. One that is out of range gives 0 if the result
 * is empty anyway. */
static rn_status check_index(const rn_call *call, const rn_shape *shape, int axis, int64_t *index) {
    int64_t given = *index, length = shape->dims[axis];
    if (given < 0 && call->args[RN_GATHER_NEGATIVE_INDICES].integer)
        *index += length;
    if (*index >= 0 && *index < length)
        return RN_OK;
    *index = 0;
    bool is_empty =
        !rn_shape_product(shape, 0, axis) || !rn_shape_product(shape, axis + 1, shape->rank);
    return is_empty ? RN_OK : rn_fault_status(RN_FAULT_INDEX, given, length);
}

rn_status rn_perform_row(rn_run *run, const rn_action *action) {
    const rn_tensor_ref rows = rn_slot_ref(&run->slots[action->from[0]]);
    rn_slot *counter = &run->slots[action->from[1]];
    if (!rows.type.shape.rank)
        return rn_refuse_operand(run, action, 0, "a tensor with rows");
    RN_TRY(rn_slot_read(run, counter));
    int64_t index = rn_slot_integer(counter, 0);
    RN_TRY(check_index(&action->node->call, &rows.type.shape, 0, &index));
    rn_tensor_ref row = rn_tensor_ref_row(&rows, index);
    rn_action_give(run, action, &row);
    return RN_OK;
}

/* A gather at one index of any axis. Its numbers are filled in as a slice's bounds are. */
static rn_status view_gather(const rn_call *call, rn_shape *out_shape, rn_view *out_view) {
    const rn_shape *shape = &rn_call_tensor(call, 0)->shape;
    int64_t index = call->args[RN_GATHER_INDICES].integer;
    int axis;
    RN_TRY(rn_check_axis(call->args[RN_GATHER_AXIS].integer, shape->rank, &axis));
    RN_TRY(check_index(call, shape, axis, &index));
    const rn_view dense = rn_view_dense(shape);
    *out_shape = (rn_shape){.rank = shape->rank - 1};
    for (int i = 0; i < out_shape->rank; i++) {
        out_shape->dims[i] = shape->dims[i + (i >= axis)];
        out_view->strides[i] = dense.strides[i + (i >= axis)];
    }
    out_view->offset = index * dense.strides[axis];
    return RN_OK;
}

static rn_status find_view(rn_run *run, const rn_action *action, const rn_type *type,
                           rn_shape *out_shape, rn_view *out_view) {
    rn_call call = action->node->call;
    rn_arg args[RN_MAX_PARAMS];
    int64_t numbers[RN_MAX_PARAMS][RN_MOST_SLICE_ENTRIES];
    const rn_value input = {.dtype = type->dtype, .shape = type->shape}, *tensor = &input;
    args[0] = (rn_arg){.given = true, .tensor_count = 1, .tensors = &tensor};
    for (int p = 1; call.op->params[p].name; p++)
        RN_TRY(rn_action_integers(run, action, p, numbers[p], RN_MOST_SLICE_ENTRIES, &args[p]));
    call.args = args;
    return (call.op == &rn_op_gather ? view_gather : rn_slice_view)(&call, out_shape, out_view);
}

rn_status rn_perform_dynamic_slice(rn_run *run, const rn_action *action) {
    rn_tensor_ref window = rn_slot_ref(rn_action_operand(run, action, 0));
    rn_shape shape;
    rn_view view;
    RN_TRY(find_view(run, action, &window.type, &shape, &view));
    rn_slot *slot = &run->slots[action->to + LAYOUT];
    slot->type = (rn_type){RN_I64, {1, {1 + 2 * shape.rank}}};
    slot->device = RN_CPU;
    RN_TRY(rn_slot_use_refcounted(run, slot));
    int64_t *layout = (int64_t *)slot->data, before = 0, after = 0;
    bool is_empty = !rn_shape_count(&shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t reach = is_empty ? 0 : (shape.dims[axis] - 1) * view.strides[axis];
        before += RN_MAX(-reach, 0);
        after += RN_MAX(reach, 0);
        layout[1 + axis] = shape.dims[axis];
        layout[1 + shape.rank + axis] = view.strides[axis];
    }
    layout[0] = before;
    window.type.shape = (rn_shape){1, {is_empty ? 0 : before + 1 + after}};
    if (!is_empty)
        window.data += (size_t)(view.offset - before) * rn_dtype_size(window.type.dtype);
    rn_action_give(run, action, &window);
    return RN_OK;
}
