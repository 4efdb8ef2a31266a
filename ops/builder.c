/* What all builders share: calling ops, making constants, and emitting kernels. */
#include "ops/builder.h"

#include <string.h>

#include "ops/call.h"
#include "ops/table.h"

bool rn_builder_check(rn_builder *b, rn_status status) {
    if (!b->status)
        b->status = status;
    return !b->status;
}

static int listed_results(const rn_call *call) {
    const rn_arg *each = rn_call_result_list(call);
    if (each)
        return each->is_list ? each->tensor_count : 0;
    return call->op->count_results ? call->result_count : 0;
}

static rn_status apply(rn_builder *b, const rn_op_def *op, const rn_term *terms, size_t count,
                       rn_results *out) {
    rn_call bound, call;
    rn_status status = rn_call_bind(b, op, terms, count, &bound);
    if (status)
        return op->flags & RN_INTERNAL_OP ? status : rn_annotate(status, "%s", op->name);
    RN_TRY(rn_call_resolve(b, &bound, &call));
    RN_TRY(rn_call_count_results(b, &call, &call.result_count));
    *out = (rn_results){RN_NEW(b->arena, const rn_value *, call.result_count), call.result_count,
                        listed_results(&call)};
    if (!out->values)
        return RN_OUT_OF_MEMORY;
    if (!op->build)
        return b->vtable->apply(b, &call, out->values);
    if (b->vtable->graph)
        b->vtable->graph->expand(b, &call, out->values);
    else
        op->build(b, &call, out->values);
    return rn_annotate(b->status, "%s", op->name);
}

rn_results rn_apply(rn_builder *b, const rn_op_def *op, const rn_term *terms, size_t count) {
    rn_results results = {0};
    if (!b->status)
        rn_builder_check(b, apply(b, op, terms, count, &results));
    return b->status ? (rn_results){0} : results;
}

const rn_value *rn_apply_first(rn_builder *b, const rn_op_def *op, const rn_term *terms,
                               size_t count) {
    rn_results results = rn_apply(b, op, terms, count);
    return results.values ? results.values[0] : NULL;
}

const rn_value **rn_new_values(rn_builder *b, int count) {
    const rn_value **values = b->status ? NULL : RN_NEW(b->arena, const rn_value *, count);
    return rn_builder_check(b, values ? RN_OK : RN_OUT_OF_MEMORY) ? values : NULL;
}

rn_term rn_arg_term(const rn_call *call, int param) {
    const rn_arg *arg = &call->args[param];
    rn_param_kind kind = call->op->params[param].kind;
    if (!arg->given)
        return RN_NONE;
    if (kind == RN_PARAM_TENSORS)
        return RN_VALS(arg->tensors, arg->tensor_count);
    if (arg->tensor_count)
        return RN_VAL(arg->tensors[0]);
    if (arg->string)
        return RN_STRING(arg->string);
    if (arg->is_list)
        return RN_INTS(arg->ints, arg->count);
    if (kind == RN_PARAM_REAL)
        return RN_REAL(arg->real);
    if (kind == RN_PARAM_FLAG)
        return RN_FLAG(arg->integer);
    return kind == RN_PARAM_DTYPE ? RN_TYPE(arg->integer) : RN_INT(arg->integer);
}

const rn_value *rn_adopt_tensor(rn_builder *b, rn_tensor *tensor) {
    const rn_value *value = NULL;
    if (b->status)
        rn_tensor_free(tensor);
    else
        rn_builder_check(b, b->vtable->constant(b, tensor, &value));
    return b->status ? NULL : value;
}

const rn_value *rn_constant_value(rn_builder *b, rn_dtype dtype, const rn_shape *shape,
                                  const void *data) {
    rn_tensor *tensor = NULL;
    if (b->status || !rn_builder_check(b, rn_tensor_alloc(dtype, shape, &tensor)))
        return NULL;
    if (data)
        memcpy(tensor->data, data, rn_tensor_bytes(tensor));
    return rn_adopt_tensor(b, tensor);
}

static const rn_value *stack_items(rn_builder *b, const rn_term *list, rn_dtype dtype) {
    const rn_value **values = RN_NEW(b->arena, const rn_value *, list->count);
    if (!values)
        rn_builder_check(b, RN_OUT_OF_MEMORY);
    for (size_t i = 0; values && i < list->count; i++) {
        rn_term item = rn_term_item(list, i);
        values[i] = rn_term_to_value(b, &item, dtype);
    }
    return RN_CALL(b, stack, RN_VALS(values, list->count));
}

const rn_value *rn_term_to_value(rn_builder *b, const rn_term *term, rn_dtype dtype) {
    if (b->status)
        return NULL;
    const rn_value *value = rn_term_first_value(term);
    if (!value) {
        rn_tensor *tensor = NULL;
        rn_builder_check(b, rn_literal_to_tensor(term, dtype, &tensor));
        return rn_adopt_tensor(b, tensor);
    }
    if (rn_term_is_list(term))
        return stack_items(b, term, dtype ? dtype : value->dtype);
    if (!dtype || value->dtype == dtype)
        return value;
    rn_label subject = value->name ? rn_label_printf("'%s'", value->name) : (rn_label){"it"};
    b->status = rn_fail(
        RN_INVALID_ARGUMENT, "%s is %s where %s is needed; dtypes never mix, so use cast(%s, %s)",
        subject.text, rn_type_label(value->dtype, &value->shape, b->dim_names).text,
        rn_dtype_name(dtype), value->name ? value->name : "...", rn_dtype_name(dtype));
    return NULL;
}

bool rn_builder_give_empties(rn_builder *b, const rn_type *types, int count, const rn_value **out) {
    for (int i = 0; i < count; i++)
        if (rn_shape_count(&types[i].shape))
            return false;
    for (int i = 0; i < count; i++)
        out[i] = rn_constant_value(b, types[i].dtype, &types[i].shape, NULL);
    return true;
}

/* Gives the descriptor its operands, and moves what it points to into the builder's arena. */
static rn_status complete(rn_builder *b, rn_kernel_desc desc, const rn_value *const *inputs,
                          const rn_type *types, rn_kernel_desc *out) {
    rn_operand *operands = RN_NEW(b->arena, rn_operand, desc.input_count + desc.output_count);
    if (!operands)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < desc.input_count + desc.output_count; i++) {
        rn_type type = i < desc.input_count ? (rn_type){inputs[i]->dtype, inputs[i]->shape}
                                            : types[i - desc.input_count];
        RN_TRY(rn_shape_check_size(type.dtype, &type.shape));
        operands[i] = (rn_operand){type.dtype, rn_shape_count(&type.shape)};
        if (operands[i].count <= 0)
            return rn_fail(RN_INTERNAL, "operand %d of a kernel is empty (%s)", i,
                           rn_family_name(desc.family));
    }
    desc.operands = operands;
    RN_TRY(rn_kernel_keep(&desc, b->arena));
    rn_kernel_simplify(&desc);
    *out = desc;
    return RN_OK;
}

void rn_emit(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
             const rn_type *types, const rn_value **out) {
    rn_kernel_desc whole;
    if (!b->status && !rn_builder_give_empties(b, types, desc->output_count, out) &&
        rn_builder_check(b, complete(b, *desc, inputs, types, &whole)))
        rn_builder_check(b, b->vtable->lowering->emit(b, &whole, inputs, types, out));
    for (int i = 0; b->status && i < desc->output_count; i++)
        out[i] = NULL;
}

void rn_emit_composite(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                       const rn_value *lowered) {
    if (b->status || !b->vtable->lowering->composite)
        return;
    const rn_type type = {lowered->dtype, lowered->shape};
    rn_kernel_desc whole;
    if (rn_builder_check(b, complete(b, *desc, inputs, &type, &whole)))
        rn_builder_check(b, b->vtable->lowering->composite(b, &whole, inputs, lowered));
}

const rn_value *rn_alias(rn_builder *b, const rn_value *value, const rn_shape *shape) {
    const rn_value *alias = value;
    if (!b->status && !rn_shape_equal(&value->shape, shape))
        rn_builder_check(b, b->vtable->lowering->alias(b, value, shape, &alias));
    return b->status ? NULL : alias;
}

const rn_value *rn_random_stream(rn_builder *b, int64_t count) {
    const rn_value *stream = NULL;
    if (!b->status)
        rn_builder_check(b, b->vtable->lowering->random_stream(b, count, &stream));
    return b->status ? NULL : stream;
}
