/* Ops that change a variable. Each gives the value that the variable has after the run. */
#include "ops/definitions/elementwise.h"

/* The value must be a scalar or have the variable's shape. General broadcasting would hide a value
 * of the wrong shape. */
static rn_status infer_update(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, 0);
    return rn_call_shape(call, 1)->rank == 0 ? RN_OK : rn_shape_merge(out, rn_call_shape(call, 1));
}

static void lower_assign(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    *out = rn_emit_broadcast(b, rn_call_tensor(call, 1), &types->shape);
}

#define UPDATE(op, set, text, ...)                                                          \
    const rn_op_def rn_op_##op = {                                                          \
        .name = #op,                                                                        \
        .summary = text " The value is a scalar or has the variable's shape.",              \
        .params = RN_PARAMS(                                                                \
            {.name = "ref",                                                                 \
             .kind = RN_PARAM_TENSOR,                                                       \
             .dtypes = (set),                                                               \
             .flags = RN_UPDATED,                                                           \
             .alias = "variable"},                                                          \
            {.name = "value", .kind = RN_PARAM_TENSOR, .dtypes = (set), .alias = "delta"}), \
        .infer = infer_update,                                                              \
        __VA_ARGS__}

UPDATE(assign, RN_ANY_DTYPE, "Sets a variable, and gives its new value.", .lower = lower_assign);
UPDATE(assign_add, RN_NUMBERS, "Adds to a variable, and gives its new value.", .variant = RN_EW_ADD,
       .lower = rn_lower_opcode);
UPDATE(assign_sub, RN_NUMBERS, "Subtracts from a variable, and gives its new value.",
       .variant = RN_EW_SUB, .lower = rn_lower_opcode);
