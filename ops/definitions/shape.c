/* Ops that read a shape. */
#include "ops/formula.h"
#include "ops/rules.h"

#define OUT_TYPE                                                               \
    {                                                                          \
        .name = "out_type", .kind = RN_PARAM_DTYPE, .dtypes = RN_INDEX_DTYPES, \
        .default_value = "i32", .alias = "dtype"                               \
    }

/* At load a size may still be the negative code of an unknown or named dimension. */
static const rn_value *sizes_constant(rn_builder *b, const int64_t *sizes, const rn_type *type) {
    int32_t narrow[RN_MAX_RANK] = {0};
    if (type->dtype == RN_I64)
        return rn_constant_value(b, RN_I64, &type->shape, sizes);
    for (int64_t i = 0; i < rn_shape_count(&type->shape); i++) {
        if (sizes[i] <= INT32_MAX)
            narrow[i] = (int32_t)sizes[i];
        else
            rn_builder_check(b, rn_refuse("%" PRId64 " is past i32; use out_type=i64", sizes[i]));
    }
    return rn_constant_value(b, RN_I32, &type->shape, narrow);
}

static rn_status infer_shape(const rn_call *call, rn_shape *out) {
    *out = (rn_shape){1, {rn_call_shape(call, 0)->rank}};
    return RN_OK;
}

static void lower_shape(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    *out = sizes_constant(b, rn_call_shape(call, 0)->dims, types);
}

const rn_op_def rn_op_shape = {
    .name = "shape",
    .summary = "The size of each axis.",
    .params = RN_PARAMS(RN_SHAPE_OF("input"), OUT_TYPE),
    .infer = infer_shape,
    .lower = lower_shape,
};

static void lower_size(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    const rn_shape *shape = rn_call_shape(call, 0);
    int64_t size = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        size = rn_dim_multiply(size, shape->dims[axis]);
    *out = sizes_constant(b, &size, types);
}

const rn_op_def rn_op_size = {
    .name = "size",
    .summary = "The number of elements.",
    .params = RN_PARAMS(RN_SHAPE_OF("input"), OUT_TYPE),
    .infer = rn_infer_scalar,
    .lower = lower_size,
};

static void lower_rank(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    *out = rn_integer(b, types->dtype, rn_call_shape(call, 0)->rank);
}

const rn_op_def rn_op_rank = {
    .name = "rank",
    .summary = "The number of axes.",
    .params = RN_PARAMS(RN_SHAPE_OF("input"), OUT_TYPE),
    .infer = rn_infer_scalar,
    .lower = lower_rank,
};

static rn_dtype dtype_of_sizes(const rn_call *call, int index) {
    (void)index;
    for (int param = 0; param < 2; param++)
        if (call->args[param].tensor_count && rn_call_tensor(call, param)->dtype == RN_I64)
            return RN_I64;
    return RN_I32;
}

static rn_status broadcast_sizes(const rn_call *call, rn_shape *out) {
    rn_shape other;
    RN_TRY(rn_shape_from_arg(call, 0, out));
    RN_TRY(rn_shape_from_arg(call, 1, &other));
    return rn_shape_broadcast(out, &other);
}

static rn_status infer_broadcast_shape(const rn_call *call, rn_shape *out) {
    RN_TRY(broadcast_sizes(call, out));
    *out = (rn_shape){1, {out->rank}};
    return RN_OK;
}

static void lower_broadcast_shape(rn_builder *b, const rn_call *call, const rn_type *types,
                                  const rn_value **out) {
    rn_shape both;
    if (rn_builder_check(b, broadcast_sizes(call, &both)))
        *out = sizes_constant(b, both.dims, types);
}

const rn_op_def rn_op_broadcast_dynamic_shape = {
    .name = "broadcast_dynamic_shape",
    .summary = "The shape that tensors of two shapes broadcast to; i64 if either is, or else i32.",
    .params = RN_PARAMS(RN_SIZES("shape_x"), RN_SIZES("shape_y")),
    .result_dtype = dtype_of_sizes,
    .infer = infer_broadcast_shape,
    .lower = lower_broadcast_shape,
};
