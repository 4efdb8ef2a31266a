/* The ops on tensor lists. Only those that join items copy any data; the rest pass references. */
#include "ops/rules.h"
#include "ops/tensor_list.h"
#include "runtime/executor/control_flow/list_items.h"

/* ---- Arguments ---- */

static rn_status read_integer(rn_run *run, const rn_action *action, int param, int64_t *out) {
    const rn_arg *arg = &action->node->call.args[param];
    *out = arg->integer;
    if (!arg->tensor_count)
        return RN_OK;
    rn_slot *slot = rn_action_operand(run, action, param);
    if (slot->type.shape.rank && rn_shape_count(&slot->type.shape) != 1)
        return rn_refuse_operand(run, action, param, "one number");
    RN_TRY(rn_slot_read(run, slot));
    *out = rn_slot_integer(slot, 0);
    return RN_OK;
}

static rn_status read_list(rn_run *run, const rn_action *action, rn_list_id *out) {
    int64_t handle;
    RN_TRY(read_integer(run, action, 0, &handle));
    return rn_list_of_handle(&run->lists, handle, out);
}

static rn_status read_indices(rn_run *run, const rn_action *action, rn_slot **out) {
    *out = rn_action_operand(run, action, 1);
    if ((*out)->type.shape.rank != 1)
        return rn_refuse_operand(run, action, 1, "a vector");
    return rn_slot_read(run, *out);
}

static rn_status read_rows(rn_run *run, const rn_action *action, int param, rn_tensor_ref *out) {
    const rn_slot *slot = rn_action_operand(run, action, param);
    *out = rn_slot_ref(slot);
    return out->type.shape.rank ? RN_OK
                                : rn_refuse_operand(run, action, param, "a tensor with rows");
}

/* What a reader's `dtype` and `element_shape` say. */
static rn_status read_item_type(rn_run *run, const rn_action *action, int param, rn_type *out) {
    rn_arg arg;
    int64_t sizes[RN_MAX_RANK];
    RN_TRY(rn_action_integers(run, action, param, sizes, RN_MAX_RANK, &arg));
    out->dtype = action->node->results->value.dtype;
    return rn_element_shape(&arg, &out->shape);
}

/* ---- Writing ---- */

static rn_status give_list(rn_run *run, const rn_action *action, rn_list_id list) {
    return rn_action_give_scalar(run, action, RN_I64, rn_list_handle(&run->lists, list));
}

static rn_status write_item(rn_run *run, const rn_action *action, rn_list_id list, int64_t index,
                            const rn_tensor_ref *item) {
    rn_tensor_ref replaced;
    if (!action->node->call.args[RN_LIST_GROWS].integer &&
        index >= rn_list_length(&run->lists, list))
        RN_TRY(rn_list_read(&run->lists, list, index, &replaced)); /* for its error */
    return rn_list_write(&run->lists, list, index, item);
}

rn_status rn_perform_tensor_list(rn_run *run, const rn_action *action) {
    int64_t size;
    rn_type item;
    rn_list_id list = 0;
    RN_TRY(read_integer(run, action, 0, &size));
    RN_TRY(read_item_type(run, action, 1, &item));
    RN_TRY(rn_list_create(&run->lists, size, NULL, &list));
    rn_list_declare_shape(&run->lists, list, &item.shape);
    return give_list(run, action, list);
}

rn_status rn_perform_tensor_list_from_tensor(rn_run *run, const rn_action *action) {
    rn_tensor_ref rows;
    rn_list_id list = 0;
    RN_TRY(read_rows(run, action, 0, &rows));
    RN_TRY(rn_list_create(&run->lists, rows.type.shape.dims[0], &rows, &list));
    return give_list(run, action, list);
}

rn_status rn_perform_tensor_list_set_item(rn_run *run, const rn_action *action) {
    rn_tensor_ref item = {.data = NULL};
    if (action->node->call.args[2].given)
        item = rn_slot_ref(rn_action_operand(run, action, 2));
    int64_t index;
    rn_list_id list = 0;
    RN_TRY(read_list(run, action, &list));
    RN_TRY(read_integer(run, action, 1, &index));
    RN_TRY(rn_list_revise(&run->lists, &list));
    RN_TRY(write_item(run, action, list, index, &item));
    return give_list(run, action, list);
}

rn_status rn_perform_tensor_list_scatter(rn_run *run, const rn_action *action) {
    rn_slot *indices;
    rn_tensor_ref rows;
    rn_list_id list = 0;
    RN_TRY(read_list(run, action, &list));
    RN_TRY(read_indices(run, action, &indices));
    RN_TRY(read_rows(run, action, 2, &rows));
    int64_t count = indices->type.shape.dims[0];
    if (count != rows.type.shape.dims[0])
        return rn_refuse("there are %" PRId64 " indices for %" PRId64 " rows", count,
                         rows.type.shape.dims[0]);
    RN_TRY(rn_list_revise(&run->lists, &list));
    for (int64_t i = 0; i < count; i++) {
        rn_tensor_ref row = rn_tensor_ref_row(&rows, i);
        RN_TRY(write_item(run, action, list, rn_slot_integer(indices, i), &row));
    }
    return give_list(run, action, list);
}

/* ---- Reading ---- */

rn_status rn_perform_tensor_list_length(rn_run *run, const rn_action *action) {
    rn_list_id list = 0;
    RN_TRY(read_list(run, action, &list));
    return rn_action_give_scalar(run, action, RN_I32, rn_list_length(&run->lists, list));
}

/* The result has room for every index, and is cut to those that are found. */
rn_status rn_perform_tensor_list_written(rn_run *run, const rn_action *action) {
    rn_list_id list = 0;
    char *data = NULL;
    RN_TRY(read_list(run, action, &list));
    int64_t length, count = 0;
    RN_TRY(read_integer(run, action, 1, &length));
    length = RN_MIN(length, rn_list_length(&run->lists, list));
    RN_TRY(rn_action_result(run, action, &(rn_type){RN_I64, {1, {length}}}, RN_CPU, &data));
    for (int64_t i = 0; i < length; i++) {
        rn_tensor_ref item;
        RN_TRY(rn_list_read(&run->lists, list, i, &item));
        if (item.type.dtype)
            ((int64_t *)data)[count++] = i;
    }
    run->slots[action->to].type.shape.dims[0] = count;
    return RN_OK;
}

rn_status rn_perform_tensor_list_get_item(rn_run *run, const rn_action *action) {
    rn_selection one = {.count = 1, .joining = RN_ITEM_ALONE};
    rn_tensor_ref item;
    RN_TRY(read_list(run, action, &one.list));
    RN_TRY(read_integer(run, action, 1, &one.first));
    RN_TRY(read_item_type(run, action, 3, &one.type));
    RN_TRY(rn_selection_read(run, &one, 0, &item));
    if (!item.type.dtype)
        return rn_selection_join(run, action, &one);
    rn_action_give(run, action, &item);
    return RN_OK;
}

rn_status rn_perform_tensor_list_gather(rn_run *run, const rn_action *action) {
    rn_selection some = {.joining = RN_ITEMS_STACKED};
    rn_slot *indices;
    RN_TRY(read_list(run, action, &some.list));
    RN_TRY(read_indices(run, action, &indices));
    RN_TRY(read_item_type(run, action, 3, &some.type));
    some.indices = indices;
    some.count = indices->type.shape.dims[0];
    return rn_selection_join(run, action, &some);
}

static rn_status join_all(rn_run *run, const rn_action *action, rn_joining joining) {
    rn_selection all = {.joining = joining};
    RN_TRY(read_list(run, action, &all.list));
    RN_TRY(read_item_type(run, action, 2, &all.type));
    all.count = rn_list_length(&run->lists, all.list);
    return rn_selection_join(run, action, &all);
}

rn_status rn_perform_tensor_list_stack(rn_run *run, const rn_action *action) {
    return join_all(run, action, RN_ITEMS_STACKED);
}

rn_status rn_perform_tensor_list_concat(rn_run *run, const rn_action *action) {
    return join_all(run, action, RN_ITEMS_CONCATENATED);
}
