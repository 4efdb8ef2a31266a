/* one_hot: turns class indices into vectors that mark one element. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { HOT_INDICES, HOT_DEPTH, HOT_ON, HOT_OFF, HOT_AXIS, HOT_DTYPE };

static rn_dtype one_hot_dtype(const rn_call *call, int index) {
    (void)index;
    return call->dtype ? call->dtype : RN_F32;
}

static rn_status infer_one_hot(const rn_call *call, rn_shape *out) {
    int64_t depth;
    int axis;
    *out = *rn_call_shape(call, HOT_INDICES);
    RN_TRY(rn_check_dim(call, HOT_DEPTH, 0, &depth));
    RN_TRY(rn_check_axis(call->args[HOT_AXIS].integer, out->rank + 1, &axis));
    RN_TRY(rn_check_rank(call, HOT_ON, 0, 0));
    RN_TRY(rn_check_rank(call, HOT_OFF, 0, 0));
    return rn_shape_insert(out, axis, depth);
}

static void lower_one_hot(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    int rank = types->shape.rank, axis = rn_axis_of(call->args[HOT_AXIS].integer, rank);
    rn_shape spread = rn_shape_reduce(&types->shape, 1U << axis, true);
    const rn_value *indices = rn_alias(b, rn_call_tensor(call, HOT_INDICES), &spread);
    const rn_value *places = rn_emit_iota(b, types->shape.dims[axis], rank - axis);
    const rn_value *on = rn_call_tensor(call, HOT_ON), *off = rn_call_tensor(call, HOT_OFF);
    *out =
        rn_select(b, RN_BINARY(b, equal, rn_cast(b, indices, RN_I64), places),
                  on ? on : rn_real(b, types->dtype, 1), off ? off : rn_real(b, types->dtype, 0));
}

static const rn_value *grad_one_hot(rn_builder *b, const rn_grad *g) {
    rn_arguments mask = rn_arguments_of(g->call);
    mask.terms[HOT_ON] = RN_FLAG(g->param == HOT_ON);
    mask.terms[HOT_OFF] = RN_FLAG(g->param == HOT_OFF);
    mask.terms[HOT_DTYPE] = RN_TYPE(RN_BOOL);
    return RN_UNARY(b, reduce_sum,
                    rn_only_where(b, rn_apply_to(b, &rn_op_one_hot, &mask), g->dy[0]));
}

const rn_op_def rn_op_one_hot = {
    .name = "one_hot",
    .summary = "Adds an axis of that depth, with on_value (1) at each index and off_value (0) "
               "elsewhere; f32 by default. An index outside the depth turns nothing on.",
    .params = RN_PARAMS(RN_INDICES("indices"),
                        {.name = "depth", .kind = RN_PARAM_INT, .flags = RN_MAY_BE_SYMBOLIC},
                        {.name = "on_value",
                         .kind = RN_PARAM_TENSOR,
                         .dtypes = RN_ANY_DTYPE,
                         .default_value = "none"},
                        {.name = "off_value",
                         .kind = RN_PARAM_TENSOR,
                         .dtypes = RN_ANY_DTYPE,
                         .default_value = "none"},
                        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "-1"},
                        {.name = "dtype",
                         .kind = RN_PARAM_DTYPE,
                         .dtypes = RN_ANY_DTYPE,
                         .default_value = "none",
                         .flags = RN_SETS_DTYPE}),
    .result_dtype = one_hot_dtype,
    .infer = infer_one_hot,
    .lower = lower_one_hot,
    .grad = grad_one_hot,
};
