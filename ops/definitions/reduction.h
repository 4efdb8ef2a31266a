/* What the reductions share. Their first three parameters are the input, the axes and keepdims. */
#ifndef RN_OPS_DEFINITIONS_REDUCTION_H
#define RN_OPS_DEFINITIONS_REDUCTION_H

#include "ops/emit.h"
#include "ops/gradient.h"

#define RN_OPERAND(set) \
    { .name = "input_tensor", .kind = RN_PARAM_TENSOR, .dtypes = (set), .alias = "x" }
#define RN_OVER_AXES                                                                              \
    {.name = "axis", .kind = RN_PARAM_INTS, .default_value = "none", .alias = "axes"}, {          \
        .name = "keepdims", .kind = RN_PARAM_FLAG, .default_value = "false", .alias = "keep_dims" \
    }
#define RN_REDUCTION(op, lowering, opcode, set, text, ...)                            \
    const rn_op_def rn_op_##op = {.name = #op,                                        \
                                  .summary = text,                                    \
                                  .params = RN_PARAMS(RN_OPERAND(set), RN_OVER_AXES), \
                                  .variant = RN_EW_##opcode,                          \
                                  .infer = rn_infer_reduction,                        \
                                  .lower = lowering,                                  \
                                  __VA_ARGS__}

rn_status rn_infer_reduction(const rn_call *call, rn_shape *out);

/* ---- For `lower` ---- */

unsigned rn_reduced_axes(const rn_call *call);
/* Reduces over `axes`, and keeps them with size 1. A half-precision sum or product that takes
 * several passes is returned as f32. */
const rn_value *rn_emit_reduce(rn_builder *b, const rn_value *x, unsigned axes, rn_opcode combine);
/* Averages over `axes`, and keeps them with size 1. The result's dtype is wide enough for the
 * sum. */
const rn_value *rn_emit_mean(rn_builder *b, const rn_value *x, unsigned axes);
const rn_value *rn_as_result(rn_builder *b, const rn_value *reduced, const rn_type *type);

/* ---- For `grad` ---- */

/* The first applies the linear reduction `op` over the axes of `call`. The second applies its
 * adjoint, which gives a result the shape of the call's input again. */
const rn_value *rn_over_axes(rn_builder *b, const rn_call *call, const rn_op_def *op,
                             const rn_value *x);
const rn_value *rn_undo_reduction(rn_builder *b, const rn_call *call, const rn_op_def *op,
                                  const rn_value *reduced);
/* The adjoint of a sum: broadcasts a result back to the shape of the call's input. */
const rn_value *rn_spread(rn_builder *b, const rn_call *call, const rn_value *reduced);

#endif
