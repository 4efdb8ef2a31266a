/* Tensor lists in an unrolled program. Their indices are known, so the compiler keeps the lists
 * itself, and none is left for the run: a read gives the very value that was written, and
 * tensor_list_stack becomes `stack`. A list is the chain of its writes, the newest first. */
#include "ops/call.h"
#include "ops/emit.h"
#include "ops/formula.h"
#include "ops/rules.h"
#include "ops/tensor_list.h"
#include "ops/view.h"
#include "runtime/compiler/passes/lowering.h"

enum { MAX_LENGTH = 1 << 16, WHOLE = -1 };

/* Puts a tensor at `index`. If `row` is not WHOLE, it puts `count` of the tensor's rows there. */
typedef struct rn_unrolled_list {
    const struct rn_unrolled_list *before;
    int64_t length, index, count, row;
    rn_lowered_value tensor;
} list;

static rn_status give_up(void) {
    return rn_fail(RN_UNSUPPORTED, "the list is left to the run");
}

/* ---- Arguments ---- */

static rn_status read_list(const rn_call *call, const list **out) {
    *out = ((const rn_lowered_value *)rn_call_tensor(call, 0))->list;
    return *out ? RN_OK : give_up();
}

static rn_status read_indices(rn_lowering *l, const rn_call *call, const int64_t **out_indices,
                              int64_t *out_count) {
    const rn_value *given = rn_call_tensor(call, 1);
    *out_count = rn_shape_count(&given->shape);
    if (given->shape.rank != 1 || *out_count > MAX_LENGTH)
        return give_up();
    RN_TRY(rn_require_known(&l->builder, given));
    int64_t *indices = RN_NEW(&l->for_op, int64_t, *out_count);
    if (!indices)
        return RN_OUT_OF_MEMORY;
    for (int64_t i = 0; i < *out_count; i++)
        indices[i] = rn_scalar_load(given->dtype, given->data, i).i;
    *out_indices = indices;
    return RN_OK;
}

/* ---- Writing ---- */

/* Makes *to a longer chain. A NULL tensor leaves its items unwritten. */
static rn_status add_write(rn_lowering *l, const list **to, list write, const rn_value *tensor) {
    if (write.index < 0 || write.index > MAX_LENGTH || write.count > MAX_LENGTH)
        return give_up();
    write.before = *to;
    write.length = RN_MAX(*to ? (*to)->length : 0, write.index + write.count);
    if (tensor)
        write.tensor = *(const rn_lowered_value *)tensor;
    *to = rn_arena_copy(&l->for_segment, &write, 1, sizeof write);
    return *to ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status scatter(rn_lowering *l, const rn_call *call, const list **to) {
    const rn_value *rows = rn_call_tensor(call, 2);
    const int64_t *indices;
    int64_t count;
    RN_TRY(read_indices(l, call, &indices, &count));
    if (!rows->shape.rank || rows->shape.dims[0] != count)
        return give_up();
    for (int64_t i = 0; i < count; i++)
        RN_TRY(add_write(l, to, (list){.index = indices[i], .count = 1, .row = i}, rows));
    return RN_OK;
}

static rn_status write_list(rn_lowering *l, const rn_call *call, const list **out) {
    *out = NULL;
    if (call->op == &rn_op_tensor_list)
        return add_write(l, out, (list){.index = call->args[0].integer}, NULL);
    if (call->op == &rn_op_tensor_list_from_tensor) {
        const rn_value *rows = rn_call_tensor(call, 0);
        return rows->shape.rank ? add_write(l, out, (list){.count = rows->shape.dims[0]}, rows)
                                : give_up();
    }
    RN_TRY(read_list(call, out));
    int64_t length = (*out)->length;
    if (call->op == &rn_op_tensor_list_scatter)
        RN_TRY(scatter(l, call, out));
    else
        RN_TRY(add_write(l, out, (list){.index = call->args[1].integer, .count = 1, .row = WHOLE},
                         rn_call_tensor(call, 2)));
    return (*out)->length == length || call->args[RN_LIST_GROWS].integer ? RN_OK : give_up();
}

/* ---- Reading ---- */

static const rn_value *item_of(rn_builder *b, const list *write, int64_t index) {
    const rn_value *tensor = &write->tensor.value;
    if (write->row == WHOLE)
        return tensor->dtype ? tensor : NULL;
    return RN_CALL(b, gather, RN_VAL(tensor), RN_INT(write->row + index - write->index));
}

/* Leaves NULL for an item that was never written. */
static rn_status read_one(rn_builder *b, const list *from, int64_t index, const rn_value **out) {
    if (index < 0 || index >= from->length)
        return give_up();
    while (from && (index < from->index || index >= from->index + from->count))
        from = from->before;
    *out = from ? item_of(b, from, index) : NULL;
    return b->status;
}

/* The same for every item, in one walk of the chain. */
static rn_status read_all(rn_lowering *l, const list *from, const rn_value **out) {
    bool *is_found = RN_NEW(&l->for_op, bool, from->length);
    if (!is_found)
        return RN_OUT_OF_MEMORY;
    for (; from; from = from->before) {
        for (int64_t i = from->index; i < from->index + from->count; i++) {
            if (!is_found[i])
                out[i] = item_of(&l->builder, from, i);
            is_found[i] = true;
        }
    }
    return l->builder.status;
}

static rn_status select_items(rn_lowering *l, const rn_call *call, const rn_value ***out_items,
                              int64_t *out_count) {
    const list *from;
    const int64_t *indices = NULL;
    RN_TRY(read_list(call, &from));
    *out_count = from->length;
    if (call->op == &rn_op_tensor_list_gather)
        RN_TRY(read_indices(l, call, &indices, out_count));
    if (call->op == &rn_op_tensor_list_get_item) {
        indices = &call->args[1].integer;
        *out_count = 1;
    }
    const rn_value **items = *out_items = RN_NEW(&l->for_op, const rn_value *, *out_count);
    if (!items)
        return RN_OUT_OF_MEMORY;
    for (int64_t i = 0; indices && i < *out_count; i++)
        RN_TRY(read_one(&l->builder, from, indices[i], &items[i]));
    return indices ? RN_OK : read_all(l, from, items);
}

/* Checks the items against what the reader says of them, and puts zeros for the unwritten ones. */
static rn_status complete_items(rn_builder *b, rn_type *type, const rn_value **items,
                                int64_t count) {
    const rn_shape declared = type->shape;
    for (int64_t i = count; i-- > 0;) {
        if (!items[i])
            continue;
        if (items[i]->dtype != type->dtype || !rn_shapes_may_agree(&items[i]->shape, &declared))
            return give_up();
        type->shape = items[i]->shape;
    }
    if (!rn_shape_is_known(&type->shape))
        return give_up();
    for (int64_t i = 0; i < count; i++)
        if (!items[i])
            items[i] = rn_emit_fill(b, type, 0);
    return b->status;
}

static rn_status read_tensor(rn_lowering *l, const rn_call *call, rn_dtype dtype,
                             const rn_value **out) {
    rn_builder *b = &l->builder;
    rn_type type = {.dtype = dtype};
    const rn_value **items;
    int64_t count;
    RN_TRY(rn_element_shape(&call->args[rn_op_param_count(call->op) - 1], &type.shape));
    RN_TRY(select_items(l, call, &items, &count));
    RN_TRY(complete_items(b, &type, items, count));
    if (!count)
        return give_up();
    if (call->op == &rn_op_tensor_list_get_item)
        *out = items[0];
    else if (call->op == &rn_op_tensor_list_concat)
        *out = RN_CALL(b, concat, RN_VALS(items, (size_t)count));
    else
        *out = RN_CALL(b, stack, RN_VALS(items, (size_t)count));
    return b->status;
}

/* ---- The ops ---- */

/* The handle is a number that nothing reads, since no list escapes in an unrolled program. */
static rn_status bind_list(rn_lowering *l, const rn_call *call, int result) {
    const rn_value *number = rn_integer(&l->builder, RN_I64, 0);
    RN_TRY(l->builder.status);
    rn_lowered_value handle = *(const rn_lowered_value *)number;
    RN_TRY(write_list(l, call, &handle.list));
    return rn_bind_value(l, result, &handle.value);
}

rn_status rn_lower_list_op(rn_lowering *l, const rn_program_op *op) {
    rn_call bound, call;
    RN_TRY(rn_lowered_call(l, &bound));
    RN_TRY(rn_call_resolve(&l->builder, &bound, &call));
    if (call.op->flags & RN_GIVES_LIST)
        return bind_list(l, &call, op->first_result);
    if (call.op == &rn_op_tensor_list_written)
        return give_up();
    const rn_value *result = NULL;
    if (call.op == &rn_op_tensor_list_length) {
        const list *measured;
        RN_TRY(read_list(&call, &measured));
        result = rn_integer(&l->builder, RN_I32, measured->length);
    } else {
        RN_TRY(read_tensor(l, &call, op->node->results->value.dtype, &result));
    }
    RN_TRY(l->builder.status);
    return rn_bind_value(l, op->first_result, result);
}
