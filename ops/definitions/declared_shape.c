/* Ops that return their input with a declared shape, which each run checks. */
#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/tensor_list.h"

static rn_status infer_declared(const rn_call *call, rn_shape *out) {
    const rn_shape *given = rn_call_shape(call, 0);
    RN_TRY(rn_element_shape(&call->args[1], out));
    if (!rn_shapes_may_agree(given, out))
        return rn_refuse("it is declared as %s", rn_type_label(call->dtype, out, NULL).text);
    if (out->rank == RN_UNKNOWN)
        *out = *given;
    return given->rank == RN_UNKNOWN ? RN_OK : rn_shape_merge(out, given);
}

#define DECLARING_OP(op, text)                                                                  \
    const rn_op_def rn_op_##op = {                                                              \
        .name = #op,                                                                            \
        .summary = text,                                                                        \
        .params = RN_PARAMS(RN_ANY_TENSOR("input"),                                             \
                            {.name = "shape", .kind = RN_PARAM_INTS, .default_value = "none"}), \
        .flags = RN_MOVES_DATA | RN_ALWAYS_INFERS,                                              \
        .infer = infer_declared,                                                                \
        .lower = rn_lower_alias,                                                                \
        .grad = rn_grad_same}

DECLARING_OP(ensure_shape, "The same tensor, which must have that shape. -1 stands for any size.");
/* The result may be fed, so graph/nodes.c keeps only its declared shape and not its value. */
DECLARING_OP(placeholder_with_default,
             "The same tensor, unless it is fed. A feed need only fit `shape`, where -1 stands for "
             "any size.");
