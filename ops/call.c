/* Runs an op's rules on a call whose arguments are bound, and adds context to their errors. */
#include "ops/call.h"

#include <string.h>

enum { LONGEST_NUMBER_LIST = 64, MOST_RESULTS = 1 << 20, MOST_TENSORS_SHOWN = 6 };

/* Puts "matmul(x: f32[n, 3], w: f32[4, 2])" before the message. A tensor with no name yet reads
 * "b=f32[4, 2]", so that its parameter is not taken for one of the user's names. */
static rn_status add_context(const rn_builder *b, const rn_call *call, rn_status status) {
    if (!status)
        return RN_OK;
    char text[RN_MESSAGE_SIZE / 2] = "";
    int shown = 0;
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_param *param = &call->op->params[i];
        for (int j = 0; rn_param_is_tensor(param) && j < call->args[i].tensor_count; j++) {
            const rn_value *value = call->args[i].tensors[j];
            rn_label item =
                rn_label_printf("%s%s%s%s", shown ? ", " : "",
                                value->name ? value->name : param->name, value->name ? ": " : "=",
                                rn_type_label(value->dtype, &value->shape, b->dim_names).text);
            if (shown++ > MOST_TENSORS_SHOWN)
                break;
            strncat(text, shown > MOST_TENSORS_SHOWN ? ", ..." : item.text,
                    sizeof text - strlen(text) - 1);
        }
    }
    bool named = !(call->op->flags & RN_INTERNAL_OP);
    if (named && shown)
        rn_prefix_error("%s(%s)", call->op->name, text);
    else if (named || shown)
        rn_prefix_error("%s", named ? call->op->name : text);
    return status;
}

/* Reads a list of numbers from a tensor. Every call keeps its own copy, so the length is limited.
 * An op with one result for each number is exempt, because its results count towards the limit on
 * the graph's size. */
static rn_status read_numbers(rn_builder *b, const rn_op_def *op, const rn_param *param,
                              rn_arg *arg) {
    const rn_value *value = arg->tensors[0];
    int longest = op->count_results ? MOST_RESULTS : LONGEST_NUMBER_LIST;
    bool single = param->kind != RN_PARAM_INTS;
    int64_t count = rn_shape_count(&value->shape);
    if (single && count != 1 && count != RN_UNKNOWN)
        return rn_fail(RN_INVALID_ARGUMENT, "'%s' must be one number, not %s", param->name,
                       rn_type_label(value->dtype, &value->shape, b->dim_names).text);
    if (count > longest)
        return rn_fail(RN_LIMIT_EXCEEDED, "'%s' is longer than the limit of %d", param->name,
                       longest);
    *arg = (rn_arg){.given = true,
                    .is_list = value->shape.rank != 0,
                    .tensor_count = 1,
                    .tensors = arg->tensors,
                    .count = single ? 1 : (int)count};
    if (arg->count == RN_UNKNOWN)
        return RN_OK;
    int64_t *ints = RN_NEW(b->arena, int64_t, 2 * arg->count);
    if (!ints)
        return RN_OUT_OF_MEMORY;
    int64_t *symbols = ints + arg->count;
    for (int i = 0; i < arg->count; i++) {
        symbols[i] = !value->data ? RN_UNKNOWN : value->symbols ? value->symbols[i] : 0;
        if (symbols[i]) {
            arg->symbols = symbols;
            continue;
        }
        rn_scalar number = rn_scalar_load(value->dtype, value->data, i);
        bool is_huge = value->dtype == RN_U64 && number.i < 0;
        ints[i] = is_huge ? INT64_MAX : rn_scalar_cast(number, value->dtype, RN_I64).i;
        arg->real = rn_scalar_cast(number, value->dtype, RN_F64).f;
    }
    arg->ints = ints;
    arg->integer = arg->count == 1 ? ints[0] : 0;
    return RN_OK;
}

static rn_arg *copy_args(rn_builder *b, const rn_call *call) {
    return rn_arena_copy(b->arena, call->args, (size_t)rn_op_param_count(call->op), sizeof(rn_arg));
}

static rn_status resolve(rn_builder *b, const rn_call *call, rn_call *out) {
    const rn_lowering_vtable *lowering = b->vtable->lowering;
    rn_arg *args = NULL;
    *out = *call;
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_param *param = &call->op->params[i];
        const rn_arg *arg = &call->args[i];
        if (!rn_param_needs_data(param))
            continue;
        for (int j = 0; j < arg->tensor_count && lowering && lowering->evaluate; j++)
            RN_TRY(lowering->evaluate(b, arg->tensors[j]));
        if (rn_param_is_tensor(param) || !arg->tensor_count)
            continue;
        if (!args)
            out->args = args = copy_args(b, call);
        if (!args)
            return RN_OUT_OF_MEMORY;
        RN_TRY(read_numbers(b, call->op, param, &args[i]));
    }
    return RN_OK;
}

rn_status rn_call_resolve(rn_builder *b, const rn_call *call, rn_call *out) {
    return add_context(b, call, resolve(b, call, out));
}

const rn_arg *rn_call_result_list(const rn_call *call) {
    for (int i = 0; call->op->params[i].name; i++)
        if (call->op->params[i].flags & RN_RESULT_EACH)
            return &call->args[i];
    return NULL;
}

rn_status rn_call_count_results(const rn_builder *b, const rn_call *call, int *out_count) {
    const rn_arg *each = rn_call_result_list(call);
    *out_count = each ? each->tensor_count : 1;
    for (const char *at = call->op->results; at && *at; at++)
        *out_count += *at == ',';
    if (!call->op->count_results)
        return RN_OK;
    rn_status status = call->op->count_results(call, out_count);
    if (!status && (*out_count < 1 || *out_count > MOST_RESULTS))
        status = rn_fail(RN_LIMIT_EXCEEDED, "it would give %d results, and must give 1 to %d",
                         *out_count, MOST_RESULTS);
    return add_context(b, call, status);
}

static bool shape_rule_can_run(const rn_call *call) {
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_param *param = &call->op->params[i];
        const rn_arg *arg = &call->args[i];
        if (arg->count == RN_UNKNOWN || (arg->symbols && !(param->flags & RN_MAY_BE_SYMBOLIC)))
            return false;
        for (int j = 0; rn_param_is_tensor(param) && j < arg->tensor_count; j++) {
            const rn_value *value = arg->tensors[j];
            bool has_data = (value->data && !value->symbols) || !rn_shape_count(&value->shape);
            bool needs_data =
                (param->flags & (RN_NEEDS_DATA | RN_MAY_BE_SYMBOLIC)) == RN_NEEDS_DATA;
            if (value->shape.rank == RN_UNKNOWN || (needs_data && !has_data))
                return false;
        }
    }
    return true;
}

static rn_dtype result_dtype(const rn_call *call, int index) {
    if (call->op->result_dtype)
        return call->op->result_dtype(call, index);
    for (int i = 0; call->op->params[i].name; i++)
        if (call->op->params[i].kind == RN_PARAM_DTYPE && call->args[i].given)
            return (rn_dtype)call->args[i].integer;
    return call->dtype;
}

static rn_status infer(rn_builder *b, const rn_call *call, rn_type *types) {
    rn_shape few[RN_MAX_OUTPUTS] = {{0}}, *shapes = few;
    if (call->result_count > RN_MAX_OUTPUTS)
        shapes = RN_NEW(b->arena, rn_shape, call->result_count);
    if (!shapes)
        return RN_OUT_OF_MEMORY;
    bool can_run = call->op->flags & RN_ALWAYS_INFERS || shape_rule_can_run(call);
    if (can_run)
        RN_TRY(call->op->infer(call, shapes));
    for (int i = 0; i < call->result_count; i++) {
        types[i] = (rn_type){result_dtype(call, i), {.rank = RN_UNKNOWN}};
        if (can_run)
            types[i].shape = shapes[i];
        RN_TRY(rn_shape_check_size(types[i].dtype, &types[i].shape));
    }
    return RN_OK;
}

rn_status rn_call_infer(rn_builder *b, const rn_call *call, rn_type *out_types) {
    rn_call resolved;
    RN_TRY(rn_call_resolve(b, call, &resolved));
    return add_context(b, call, infer(b, &resolved, out_types));
}

static rn_status lower(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_type few[RN_MAX_OUTPUTS], *types = few;
    if (call->result_count > RN_MAX_OUTPUTS)
        types = RN_NEW(b->arena, rn_type, call->result_count);
    if (!types)
        return RN_OUT_OF_MEMORY;
    RN_TRY(infer(b, call, types));
    if (!rn_builder_give_empties(b, types, call->result_count, out))
        call->op->lower(b, call, types, out);
    RN_TRY(b->status);
    for (int i = 0; i < call->result_count; i++)
        if (!out[i] || out[i]->dtype != types[i].dtype ||
            !rn_shape_equal(&out[i]->shape, &types[i].shape))
            return rn_fail(RN_INTERNAL, "result %d is not the %s that the shape rule gave", i,
                           rn_type_label(types[i].dtype, &types[i].shape, NULL).text);
    return RN_OK;
}

rn_status rn_call_lower(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_call resolved;
    int count;
    RN_TRY(rn_call_resolve(b, call, &resolved));
    RN_TRY(rn_call_count_results(b, &resolved, &count));
    if (count != call->result_count)
        return add_context(b, call,
                           rn_fail(RN_INVALID_ARGUMENT,
                                   "it gives %d results here, and %d in the graph", count,
                                   call->result_count));
    return add_context(b, call, lower(b, &resolved, out));
}

rn_status rn_call_substitute(rn_builder *b, const rn_call *call, rn_value_swap *swap, void *context,
                             rn_call *out) {
    rn_arg *args = copy_args(b, call);
    if (!args)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_value **tensors = RN_NEW(b->arena, const rn_value *, args[i].tensor_count);
        if (!tensors)
            return RN_OUT_OF_MEMORY;
        for (int j = 0; j < args[i].tensor_count; j++)
            tensors[j] = swap(context, args[i].tensors[j], &call->op->params[i]);
        args[i].tensors = tensors;
    }
    *out = *call;
    out->args = args;
    return b->status;
}
