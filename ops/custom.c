/* The rules of custom ops. To their functions every argument is a tensor, numbers and strings too.
 */
#include "ops/custom.h"

#include <string.h>

#include "ops/call.h"
#include "ops/rules.h"

static const rn_custom_op *op_of(const rn_call *call) {
    return (const rn_custom_op *)call->op;
}

/* Only what a shape rule may read has `data`, so that no rule works at load and fails in a run. */
static rn_tensor tensor_of(const rn_param *param, const rn_arg *arg) {
    static const bool flags[] = {false, true};
    rn_tensor tensor = {.dtype = RN_I64, .data = (void *)arg->ints, .gpu = RN_HOST};
    if (rn_param_is_tensor(param)) {
        tensor.dtype = arg->tensors[0]->dtype;
        tensor.shape = arg->tensors[0]->shape;
        tensor.data = rn_param_needs_data(param) ? (void *)arg->tensors[0]->data : NULL;
    } else if (param->kind == RN_PARAM_INTS) {
        tensor.shape = (rn_shape){1, {arg->count}};
    } else if (param->kind == RN_PARAM_REAL) {
        tensor.dtype = RN_F64;
        tensor.data = (void *)&arg->real;
    } else if (param->kind == RN_PARAM_FLAG) {
        tensor.dtype = RN_BOOL;
        tensor.data = (void *)&flags[arg->integer != 0];
    } else if (param->kind == RN_PARAM_STRING) {
        tensor.dtype = RN_U8;
        tensor.shape = (rn_shape){1, {(int64_t)strlen(arg->string) + 1}};
        tensor.data = (void *)arg->string;
    }
    for (int i = 0; i < tensor.shape.rank; i++)
        tensor.shape.dims[i] = RN_MAX(tensor.shape.dims[i], RN_UNKNOWN); /* drops its name */
    return tensor;
}

static rn_dtype result_dtype(const rn_call *call, int index) {
    rn_dtype declared = op_of(call)->result_dtypes[index];
    return declared ? declared : call->dtype ? call->dtype : rn_call_tensor(call, 0)->dtype;
}

static rn_status infer_result(const rn_call *call, const rn_tensor *const *arguments, bool is_known,
                              int index, rn_shape *out) {
    const rn_custom_op *op = op_of(call);
    *out = rn_call_tensor(call, 0)->shape;
    if (!op->shape_rule)
        return RN_OK;
    *out = arguments[0]->shape;
    const char *error = op->shape_rule(op->context, arguments, index, &out->rank, out->dims);
    if (error)
        return rn_fail(RN_INVALID_ARGUMENT, "%s", error);
    if (out->rank < RN_UNKNOWN || out->rank > RN_MAX_RANK)
        return rn_fail(RN_INVALID_ARGUMENT, "its shape rule gave the rank %d, and the limit is %d",
                       out->rank, RN_MAX_RANK);
    for (int i = 0; i < RN_MAX_RANK; i++)
        out->dims[i] = i < out->rank ? RN_MAX(out->dims[i], RN_UNKNOWN) : 0;
    if (is_known && !rn_shape_is_known(out))
        return rn_fail(RN_INVALID_ARGUMENT,
                       "its shape rule gave %s, although the arguments' shapes are known",
                       rn_shape_label(out).text);
    return RN_OK;
}

static rn_status infer(const rn_call *call, rn_shape *out) {
    rn_tensor tensors[RN_MAX_PARAMS];
    const rn_tensor *arguments[RN_MAX_PARAMS] = {NULL};
    bool is_known = true;
    for (int i = 0; !i || call->op->params[i].name; i++) {
        if (i && !call->args[i].given)
            continue;
        tensors[i] = tensor_of(&call->op->params[i], &call->args[i]);
        arguments[i] = &tensors[i];
        is_known &= rn_shape_is_known(&tensors[i].shape);
    }
    for (int i = 0; i < call->result_count; i++)
        RN_TRY(infer_result(call, arguments, is_known, i, &out[i]));
    return RN_OK;
}

/* A kernel has no empty operand, so the descriptor lists every type, and the operands are only
 * those that have elements. */
static void lower(rn_builder *b, const rn_call *call, const rn_type *types, const rn_value **out) {
    rn_type all[RN_MAX_PARAMS + RN_MAX_OUTPUTS] = {{RN_NO_DTYPE, {0}}},
                                output_types[RN_MAX_OUTPUTS];
    const rn_value *inputs[RN_MAX_PARAMS], *outputs[RN_MAX_OUTPUTS] = {NULL};
    int count = rn_op_param_count(call->op);
    rn_kernel_desc desc = {
        .family = RN_CUSTOM,
        .custom = {op_of(call)->function, op_of(call)->context, all, count, call->result_count}};
    for (int i = 0; i < count; i++) {
        const rn_param *param = &call->op->params[i];
        if (!call->args[i].given)
            continue;
        rn_tensor tensor = tensor_of(param, &call->args[i]);
        all[i] = (rn_type){tensor.dtype, tensor.shape};
        if (!rn_shape_count(&tensor.shape))
            continue;
        inputs[desc.input_count++] =
            rn_param_is_tensor(param)
                ? rn_call_tensor(call, i)
                : rn_constant_value(b, tensor.dtype, &tensor.shape, tensor.data);
    }
    for (int i = 0; i < call->result_count; i++) {
        all[count + i] = types[i];
        if (rn_shape_count(&types[i].shape))
            output_types[desc.output_count++] = types[i];
    }
    rn_emit(b, &desc, inputs, output_types, outputs);
    for (int i = 0, next = 0; i < call->result_count; i++)
        if (!rn_builder_give_empties(b, &types[i], 1, &out[i]))
            out[i] = outputs[next++];
}

void rn_custom_op_finish(rn_custom_op *op) {
    op->def.flags = RN_CUSTOM_OP;
    op->def.result_dtype = result_dtype;
    op->def.infer = infer;
    op->def.lower = lower;
}

rn_status rn_custom_check_result(const rn_value *at_load, const rn_value *in_run) {
    rn_shape promised = at_load->shape;
    if (at_load->feeds_may_resize || promised.rank == RN_UNKNOWN ||
        !rn_shape_merge(&promised, &in_run->shape))
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT,
                   "its shape rule gave %s at load, but %s now; a size that follows from "
                   "RN_UNKNOWN must be RN_UNKNOWN too",
                   rn_shape_label(&at_load->shape).text, rn_shape_label(&in_run->shape).text);
}
