/* The stand-in for a result of an imported op that runnel cannot compute. It can still be fed. */
#include "ops/builder.h"
#include "ops/table.h"

static rn_status infer_unknown(const rn_call *call, rn_shape *out) {
    (void)call;
    out->rank = RN_UNKNOWN;
    return RN_OK;
}

/* A program never contains this op (see graph/unsupported.h), so it has no lowering. */
const rn_op_def rn_op_unsupported = {
    .name = "unsupported",
    .params = RN_PARAMS({.name = "op", .kind = RN_PARAM_STRING},
                        {.name = "node", .kind = RN_PARAM_STRING},
                        {.name = "reason", .kind = RN_PARAM_STRING}, /* "" if the op is unknown */
                        {.name = "dtype", .kind = RN_PARAM_DTYPE, .dtypes = RN_ANY_DTYPE},
                        {.name = "inputs",
                         .kind = RN_PARAM_TENSORS,
                         .dtypes = RN_ANY_DTYPE,
                         .default_value = "none",
                         .flags = RN_OWN_DTYPE | RN_LOOSE_LIST}),
    .flags = RN_INTERNAL_OP,
    .infer = infer_unknown,
};
