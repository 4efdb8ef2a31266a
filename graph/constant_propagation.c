/* Constant propagation, by lowering each op onto the reference kernels and running them at once.
 *
 * A vector of sizes may be constant only in part. With x of f32[n, 4, 3], `shape(x)` is [n, 4, 3],
 * where n is a symbol. Ops that only move elements carry the symbols along, so that
 * `reshape(x, [shape(x)[0], 12])` is known to give f32[n, 12]. */
#include "graph/constant_propagation.h"

#include <string.h>

#include "ops/builder.h"
#include "ops/reference.h"
#include "ops/table.h"
#include "tensor/dtype.h"

enum { MAX_ELEMENTS = 64, MAX_TEMPORARY_ELEMENTS = 4096 };

#define SIZE_DTYPES (RN_ONLY(RN_I32) | RN_ONLY(RN_I64))

/* ---- A builder that runs each kernel at once ---- */

static rn_status new_value(rn_builder *b, rn_dtype dtype, const rn_shape *shape, const void *data,
                           const rn_value **out) {
    rn_value *value = RN_NEW(b->arena, rn_value, 1);
    if (!value || !data)
        return RN_OUT_OF_MEMORY;
    *value = (rn_value){.dtype = dtype, .shape = *shape, .data = data};
    *out = value;
    return RN_OK;
}

static rn_status keep_constant(rn_builder *b, rn_tensor *tensor, const rn_value **out) {
    const void *data = rn_arena_copy(b->arena, tensor->data, rn_tensor_bytes(tensor), 1);
    rn_status status = new_value(b, tensor->dtype, &tensor->shape, data, out);
    rn_tensor_free(tensor);
    return status;
}

static rn_status run_kernel(rn_builder *b, const rn_kernel_desc *desc,
                            const rn_value *const *inputs, const rn_type *types,
                            const rn_value **out) {
    /* A window may be vast even where the operands are small. */
    if (rn_family_has_windows(desc->family))
        return RN_UNSUPPORTED;
    void **operands = RN_NEW(b->arena, void *, desc->input_count + desc->output_count);
    if (!operands)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < desc->input_count; i++)
        operands[i] = (void *)inputs[i]->data;
    for (int i = 0; i < desc->output_count; i++) {
        const rn_type *type = &types[i];
        if (rn_shape_count(&type->shape) > MAX_TEMPORARY_ELEMENTS)
            return RN_UNSUPPORTED;
        void *data = rn_arena_alloc(b->arena, rn_shape_bytes(type->dtype, &type->shape), 1);
        RN_TRY(new_value(b, type->dtype, &type->shape, data, &out[i]));
        operands[desc->input_count + i] = data;
    }
    return rn_reference_run(desc, operands);
}

static rn_status alias(rn_builder *b, const rn_value *value, const rn_shape *shape,
                       const rn_value **out) {
    return new_value(b, value->dtype, shape, value->data, out);
}

static const rn_lowering_vtable run_at_once = {.emit = run_kernel, .alias = alias};
static const rn_builder_vtable evaluator_vtable = {
    .constant = keep_constant, .apply = rn_call_lower, .lowering = &run_at_once};

/* ---- Which ops can be evaluated ---- */

static bool is_small(const rn_value *value) {
    int64_t count = rn_shape_count(&value->shape);
    return count >= 0 && count <= MAX_ELEMENTS;
}

static bool is_shape_query(const rn_op_def *op) {
    return op == &rn_op_shape || op == &rn_op_size || op == &rn_op_rank;
}

/* Whether each element of the results is an element of the first parameter, and could be a size. */
static bool carries_sizes(const rn_node *node) {
    const rn_call *call = &node->call;
    if (!(call->op->flags & RN_MOVES_DATA) && call->op != &rn_op_cast)
        return false;
    return rn_dtype_in(call->args[0].tensors[0]->dtype, SIZE_DTYPES) &&
           rn_dtype_in(node->results->value.dtype, SIZE_DTYPES);
}

typedef enum constness { UNKNOWN, PARTLY_CONSTANT, CONSTANT } constness;

static constness constness_of_value(const rn_value *value, const rn_param *param) {
    if (param->flags & RN_SHAPE_ONLY)
        return rn_shape_is_known(&value->shape) ? CONSTANT : PARTLY_CONSTANT;
    if (!value->data)
        return UNKNOWN;
    return value->symbols ? PARTLY_CONSTANT : CONSTANT;
}

static constness constness_of_first(const rn_node *node) {
    const rn_param *param = node->call.op->params;
    const rn_arg *arg = node->call.args;
    bool some = false, all = true;
    for (int i = 0; i < arg->tensor_count; i++) {
        if (!(param->flags & RN_SHAPE_ONLY) && !is_small(arg->tensors[i]))
            return UNKNOWN;
        constness level = constness_of_value(arg->tensors[i], param);
        some = some || level != UNKNOWN;
        all = all && level == CONSTANT;
    }
    if (all)
        return CONSTANT;
    return some && (is_shape_query(node->call.op) || carries_sizes(node)) ? PARTLY_CONSTANT
                                                                          : UNKNOWN;
}

static constness constness_of_results(const rn_node *node) {
    const rn_op_def *op = node->call.op;
    if (op->flags & (RN_DRAWS | RN_ACTS))
        return UNKNOWN;
    for (int i = 0; i < node->result_count; i++)
        if (!is_small(&node->results[i].value))
            return UNKNOWN;
    for (int p = 1; op->params[p].name; p++) {
        const rn_arg *arg = &node->call.args[p];
        for (int i = 0; i < arg->tensor_count; i++)
            if (!is_small(arg->tensors[i]) ||
                constness_of_value(arg->tensors[i], &op->params[p]) != CONSTANT)
                return UNKNOWN;
    }
    return constness_of_first(node);
}

/* ---- Evaluating them ---- */

/* A partly constant vector of sizes goes through its op twice: once with the numbers, and once with
 * the symbols in their place, to see where each symbol ends up. */
typedef struct size_pass {
    rn_builder *b;
    const rn_param *param;
    bool of_symbols;
} size_pass;

static const rn_value *substitute_sizes(void *context, const rn_value *value,
                                        const rn_param *param) {
    const size_pass *p = context;
    if (param != p->param)
        return value;
    int64_t count = rn_shape_count(&value->shape);
    void *data = rn_arena_alloc(p->b->arena, (size_t)count, rn_dtype_size(value->dtype));
    for (int64_t i = 0; data && i < count; i++) {
        rn_scalar element = {.i = !value->data     ? RN_UNKNOWN
                                  : value->symbols ? value->symbols[i]
                                                   : 0};
        if (!p->of_symbols && !element.i)
            element = rn_scalar_load(value->dtype, value->data, i);
        rn_scalar_store(value->dtype, data, i, element);
    }
    const rn_value *made = NULL;
    rn_builder_check(p->b, new_value(p->b, value->dtype, &value->shape, data, &made));
    return made;
}

static rn_status run_size_pass(rn_builder *b, const rn_call *call, bool of_symbols,
                               const rn_value **out) {
    rn_call swapped;
    RN_TRY(rn_call_substitute(b, call, substitute_sizes,
                              &(size_pass){b, call->op->params, of_symbols}, &swapped));
    RN_TRY(b->status);
    return rn_call_lower(b, &swapped, out);
}

/* The negative elements of `codes` are symbols. */
static rn_status keep_symbols(rn_value *value, const rn_value *codes, rn_arena *arena) {
    int64_t count = rn_shape_count(&value->shape), *symbols = NULL;
    for (int64_t i = 0; i < count; i++) {
        int64_t code = rn_scalar_load(codes->dtype, codes->data, i).i;
        if (code >= 0)
            continue;
        if (!symbols)
            symbols = RN_NEW(arena, int64_t, count);
        if (!symbols)
            return RN_OUT_OF_MEMORY;
        symbols[i] = code;
    }
    value->symbols = symbols;
    return RN_OK;
}

static rn_status evaluate_node(rn_builder *b, rn_node *node, constness level, rn_arena *arena) {
    const rn_value **results = RN_NEW(b->arena, const rn_value *, node->result_count);
    const rn_value **codes = RN_NEW(b->arena, const rn_value *, node->result_count);
    if (!results || !codes)
        return RN_OUT_OF_MEMORY;
    if (level == PARTLY_CONSTANT && !rn_dtype_in(node->results->value.dtype, SIZE_DTYPES))
        return RN_OK;
    if (level == CONSTANT || is_shape_query(node->call.op)) {
        RN_TRY(rn_call_lower(b, &node->call, results));
        codes = results;
    } else {
        RN_TRY(run_size_pass(b, &node->call, false, results));
        RN_TRY(run_size_pass(b, &node->call, true, codes));
    }
    for (int i = 0; i < node->result_count; i++) {
        rn_value *value = &node->results[i].value;
        if (level == PARTLY_CONSTANT)
            RN_TRY(keep_symbols(value, codes[i], arena));
        value->data =
            rn_arena_copy(arena, results[i]->data, rn_shape_bytes(value->dtype, &value->shape), 1);
        if (!value->data)
            return RN_OUT_OF_MEMORY;
    }
    return RN_OK;
}

rn_status rn_propagate_constants(rn_node *node, rn_arena *arena) {
    constness level = node->result_count ? constness_of_results(node) : UNKNOWN;
    if (level == UNKNOWN)
        return RN_OK;
    char last_error[RN_MESSAGE_SIZE];
    memcpy(last_error, rn_error_message(), strlen(rn_error_message()) + 1);
    rn_arena scratch = {0};
    rn_builder b = {.vtable = &evaluator_vtable, .arena = &scratch};
    rn_status status = evaluate_node(&b, node, level, arena);
    rn_arena_release(&scratch);
    if (status == RN_OUT_OF_MEMORY)
        return status;
    if (status)
        rn_set_error("%s", last_error);
    return RN_OK;
}
