/* The op that all of an optimiser's gradients pass through before the updates, as do the sums of a
 * sharded graph. It is the identity, except in a session that has joined a group, where the runtime
 * averages each tensor over the ranks. */
#include "ops/gradient.h"

static rn_dtype dtype_of_each(const rn_call *call, int index) {
    return call->args[0].tensors[index]->dtype;
}

static void lower_all_reduce(rn_builder *b, const rn_call *call, const rn_type *types,
                             const rn_value **out) {
    (void)b;
    (void)types;
    for (int i = 0; i < call->result_count; i++)
        out[i] = call->args[0].tensors[i];
}

/* A mean over the ranks is its own adjoint. */
static const rn_value *grad_all_reduce(rn_builder *b, const rn_grad *g) {
    return RN_UNARY(b, all_reduce, g->dy[g->item]);
}

const rn_op_def rn_op_all_reduce = {
    .name = "all_reduce",
    .params = RN_PARAMS({.name = "gradients",
                         .kind = RN_PARAM_TENSORS,
                         .dtypes = RN_FLOATS,
                         .flags = RN_OWN_DTYPE | RN_LOOSE_LIST | RN_RESULT_EACH}),
    .results = "list",
    .flags = RN_INTERNAL_OP,
    .result_dtype = dtype_of_each,
    .infer = rn_infer_each,
    .lower = lower_all_reduce,
    .grad = grad_all_reduce,
};
