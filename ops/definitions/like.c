/* Internal ops that give a tensor the shape of another, for gradients to undo a change of shape. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { X, LIKE };

static const rn_param like_params[] = {{.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                                       {.name = "like",
                                        .kind = RN_PARAM_TENSOR,
                                        .dtypes = RN_ANY_DTYPE,
                                        .flags = RN_OWN_DTYPE | RN_SHAPE_ONLY},
                                       {0}};

static rn_status infer_broadcast_like(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, LIKE);
    return rn_check_fits(call, X, out);
}

const rn_op_def rn_op_broadcast_like = {
    .name = "broadcast_like",
    .params = like_params,
    .flags = RN_INTERNAL_OP,
    .infer = infer_broadcast_like,
    .lower = rn_lower_broadcast,
    .grad = rn_grad_summed,
};

static rn_status infer_sum_like(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, LIKE);
    return rn_check_fits(call, LIKE, rn_call_shape(call, X));
}

static void lower_sum_like(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, X);
    int64_t axes[RN_MAX_RANK] = {0};
    int count = 0, added = x->shape.rank - types->shape.rank;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axis < added || types->shape.dims[axis - added] == 1)
            axes[count++] = axis;
    *out = rn_alias(b, RN_CALL(b, reduce_sum, RN_VAL(x), RN_INTS(axes, count)), &types->shape);
}

static const rn_value *grad_sum_like(rn_builder *b, const rn_grad *g) {
    return RN_BINARY(b, broadcast_like, g->dy[0], rn_grad_tensor(g));
}

const rn_op_def rn_op_sum_like = {
    .name = "sum_like",
    .params = like_params,
    .flags = RN_INTERNAL_OP,
    .infer = infer_sum_like,
    .lower = lower_sum_like,
    .grad = grad_sum_like,
};

static rn_status infer_reshape_like(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, LIKE);
    int64_t have = rn_shape_count(rn_call_shape(call, X)), want = rn_shape_count(out);
    return have < 0 || want < 0 || have == want ? RN_OK : rn_refuse("their sizes differ");
}

const rn_op_def rn_op_reshape_like = {
    .name = "reshape_like",
    .params = like_params,
    .flags = RN_INTERNAL_OP,
    .infer = infer_reshape_like,
    .lower = rn_lower_alias,
    .grad = rn_grad_reshaped,
};
