/* The identity and the conversions between dtypes. */
#include "ops/definitions/elementwise.h"

RN_ELEMENTWISE_OP(identity, rn_lower_alias, "The same tensor.", RN_PARAMS(RN_ANY_TENSOR("input")),
                  .flags = RN_MOVES_DATA, .grad = rn_grad_same);

static void lower_cast(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    if (call->dtype == types->dtype)
        *out = rn_call_tensor(call, 0);
    else
        *out = rn_emit_opcode(b, RN_EW_CAST, call->args[0].tensors, types);
}

RN_ELEMENTWISE_OP(cast, lower_cast,
                  "Converts to a dtype. Integers wrap; a float is rounded toward zero and "
                  "saturates, and NaN becomes 0.",
                  RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE},
                            {.name = "dtype", .kind = RN_PARAM_DTYPE, .dtypes = RN_ANY_DTYPE}),
                  .grad = rn_grad_same);
