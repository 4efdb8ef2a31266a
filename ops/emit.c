/* The kernels that many ops lower to. */
#include "ops/emit.h"

#include "ops/formula.h"
#include "ops/view.h"

const rn_value *rn_emit_one(rn_builder *b, rn_kernel_desc desc, const rn_value *const *inputs,
                            const rn_type *type) {
    const rn_value *result = NULL;
    desc.output_count = 1;
    rn_emit(b, &desc, inputs, type, &result);
    return result;
}

const rn_value *rn_emit_map(rn_builder *b, const rn_instr *steps, int step_count,
                            const rn_value *const *inputs, int input_count, const rn_type *type) {
    if (b->status)
        return NULL;
    rn_instr code[RN_MAX_CODE];
    rn_view views[RN_MAX_MAP_INPUTS];
    int length = 0;
    for (; length < input_count; length++) {
        code[length] = (rn_instr){
            .opcode = RN_EW_LOAD, .dtype = (uint8_t)inputs[length]->dtype, .slot = (uint8_t)length};
        views[length] = rn_view_broadcast(&inputs[length]->shape, &type->shape);
    }
    for (int i = 0; i < step_count; i++)
        code[length++] = steps[i];
    code[length] = (rn_instr){
        .opcode = RN_EW_STORE, .dtype = (uint8_t)type->dtype, .args = {(uint8_t)(length - 1)}};
    rn_kernel_desc desc = {.family = RN_MAP,
                           .input_count = input_count,
                           .code_length = length + 1,
                           .code = code,
                           .views = views,
                           .map = type->shape};
    return rn_emit_one(b, desc, inputs, type);
}

const rn_value *rn_emit_opcode(rn_builder *b, rn_opcode opcode, const rn_value *const *inputs,
                               const rn_type *type) {
    if (b->status)
        return NULL;
    uint8_t count = (uint8_t)rn_opcodes[opcode].arity;
    rn_instr step = {.opcode = (uint8_t)opcode, .dtype = (uint8_t)type->dtype};
    for (uint8_t i = 0; i < count; i++)
        step.args[i] = i;
    return rn_emit_map(b, &step, 1, inputs, count, type);
}

const rn_value *rn_emit_move(rn_builder *b, const rn_value *x, const rn_view *view,
                             const rn_shape *shape) {
    if (b->status)
        return NULL;
    if (rn_view_is_whole(view, shape, rn_shape_count(&x->shape)))
        return rn_alias(b, x, shape);
    return rn_emit_one(b, rn_move_kernel(x->dtype, *shape, view), &x, &(rn_type){x->dtype, *shape});
}

const rn_value *rn_emit_broadcast(rn_builder *b, const rn_value *x, const rn_shape *shape) {
    if (b->status)
        return NULL;
    rn_view view = rn_view_broadcast(&x->shape, shape);
    return rn_emit_move(b, x, &view, shape);
}

const rn_value *rn_emit_swap(rn_builder *b, const rn_value *x, int axis, int other) {
    if (b->status)
        return NULL;
    rn_view dense = rn_view_dense(&x->shape), view = dense;
    rn_shape shape = x->shape;
    shape.dims[axis] = x->shape.dims[other];
    shape.dims[other] = x->shape.dims[axis];
    view.strides[axis] = dense.strides[other];
    view.strides[other] = dense.strides[axis];
    return rn_emit_move(b, x, &view, &shape);
}

const rn_value *rn_emit_take(rn_builder *b, const rn_value *x, const rn_value *indices, int axis) {
    return RN_CALL(b, gather, RN_VAL(x), RN_VAL(indices), RN_INT(axis));
}

const rn_value *rn_emit_fill(rn_builder *b, const rn_type *type, double number) {
    return rn_emit_broadcast(b, rn_real(b, type->dtype, number), &type->shape);
}

/* This is a running sum of ones rather than a constant, so that the session's memory limit applies
 * to a huge count. */
const rn_value *rn_emit_iota(rn_builder *b, int64_t count, int rank) {
    rn_type type = {RN_I64, {rank, {count}}};
    for (int axis = 1; axis < rank; axis++)
        type.shape.dims[axis] = 1;
    return RN_CALL(b, cumsum, RN_VAL(rn_emit_fill(b, &type, 1)), RN_INT(0), RN_FLAG(true));
}

const rn_value *rn_emit_scatter_add(rn_builder *b, rn_gather_desc gather, const rn_value *updates,
                                    const rn_value *indices, const rn_type *type) {
    const rn_value *inputs[] = {rn_widen(b, updates), indices};
    if (b->status)
        return NULL;
    gather.combine = RN_EW_ADD;
    rn_kernel_desc desc = {.family = RN_SCATTER, .input_count = 2, .gather = gather};
    const rn_value *sums = rn_emit_one(b, desc, inputs, &(rn_type){inputs[0]->dtype, type->shape});
    return rn_cast(b, sums, type->dtype);
}

const rn_value *rn_emit_scatter_along(rn_builder *b, const rn_value *updates, int axis,
                                      const rn_value *indices, int64_t length) {
    if (b->status)
        return NULL;
    rn_axis_desc along = rn_axis_kernel(RN_SCATTER, &updates->shape, axis, axis + 1).axis;
    rn_gather_desc gather = {.batch = 1,
                             .outer = along.outer,
                             .count = along.length,
                             .inner = along.inner,
                             .lengths = {length},
                             .depth = 1};
    rn_type type = {updates->dtype, updates->shape};
    type.shape.dims[axis] = length;
    return rn_emit_scatter_add(b, gather, updates, indices, &type);
}

void rn_lower_alias(rn_builder *b, const rn_call *call, const rn_type *types,
                    const rn_value **out) {
    *out = rn_alias(b, rn_call_tensor(call, 0), &types->shape);
}

void rn_lower_broadcast(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    *out = rn_emit_broadcast(b, rn_call_tensor(call, 0), &types->shape);
}

rn_tensor *rn_new_table(rn_builder *b, rn_dtype dtype, const rn_shape *shape) {
    enum { MOST_ENTRIES = 1 << 24 };
    rn_tensor *table = NULL;
    if (b->status || !rn_builder_check(b, rn_shape_check_size(dtype, shape)))
        return NULL;
    if (rn_shape_count(shape) <= MOST_ENTRIES)
        b->status = rn_tensor_alloc(dtype, shape, &table);
    else
        b->status =
            rn_fail(RN_LIMIT_EXCEEDED, "it needs a table of %s, past the limit of %d entries",
                    rn_shape_label(shape).text, MOST_ENTRIES);
    return b->status ? NULL : table;
}

void rn_table_set(rn_tensor *table, int64_t index, double number) {
    rn_scalar_store(table->dtype, table->data, index,
                    rn_scalar_cast((rn_scalar){.f = number}, RN_F64, table->dtype));
}

rn_kernel_desc rn_axis_kernel(rn_family family, const rn_shape *shape, int from, int to) {
    return (rn_kernel_desc){.family = family,
                            .input_count = 1,
                            .axis = {.outer = rn_shape_product(shape, 0, from),
                                     .length = rn_shape_product(shape, from, to),
                                     .inner = rn_shape_product(shape, to, shape->rank)}};
}
