/* Ops that put a tensor together from pieces. */
#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

static rn_status infer_concat(const rn_call *call, rn_shape *out) {
    const rn_shape *first = rn_call_shape(call, 0);
    int axis;
    RN_TRY(rn_check_axis(call->args[1].integer, first->rank, &axis));
    *out = *first;
    for (int i = 1; i < call->args[0].tensor_count; i++) {
        const rn_shape *next = &call->args[0].tensors[i]->shape;
        bool agree = next->rank == out->rank;
        for (int other = 0; agree && other < out->rank; other++)
            agree = other == axis || rn_dim_merge(&out->dims[other], next->dims[other]);
        if (!agree)
            return rn_refuse("the shapes %s and %s may differ only on axis %d",
                             rn_shape_label(first).text, rn_shape_label(next).text, axis);
        out->dims[axis] = rn_dim_add(out->dims[axis], next->dims[axis]);
    }
    return RN_OK;
}

static rn_status infer_stack(const rn_call *call, rn_shape *out) {
    int axis;
    RN_TRY(rn_infer_alike(call, out));
    RN_TRY(rn_check_axis(call->args[1].integer, out->rank + 1, &axis));
    return rn_shape_insert(out, axis, call->args[0].tensor_count);
}

/* Treats each input as a matrix with a row for each index before the axis, and places those
 * matrices side by side. */
static void lower_join(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    const rn_arg *list = &call->args[0];
    const rn_value **inputs = RN_NEW(b->arena, const rn_value *, list->tensor_count);
    rn_piece *pieces = RN_NEW(b->arena, rn_piece, list->tensor_count);
    if (!inputs || !pieces) {
        rn_builder_check(b, RN_OUT_OF_MEMORY);
        return;
    }
    const rn_shape *shape = &types->shape;
    int64_t rows = rn_shape_product(shape, 0, rn_axis_of(call->args[1].integer, shape->rank));
    rn_view to = {.strides = {rn_shape_count(shape) / rows, 1}};
    int count = 0;
    for (int i = 0; i < list->tensor_count; i++) {
        int64_t width = rn_shape_count(&list->tensors[i]->shape) / rows;
        if (width == 0)
            continue;
        pieces[count] = (rn_piece){count, {2, {rows, width}}, {.strides = {width, 1}}, to};
        inputs[count++] = list->tensors[i];
        to.offset += width;
    }
    rn_kernel_desc desc = {
        .family = RN_ASSEMBLE, .input_count = count, .piece_count = count, .pieces = pieces};
    *out = count == 1 ? rn_alias(b, inputs[0], shape) : rn_emit_one(b, desc, inputs, types);
}

enum { VALUES, AXIS, JOINED };

static rn_status infer_split_like(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_like_result(call, &rn_op_concat, JOINED));
    return rn_infer_each(call, out);
}

static void lower_split_like(rn_builder *b, const rn_call *call, const rn_type *types,
                             const rn_value **out) {
    const rn_value *joined = rn_call_tensor(call, JOINED);
    int axis = rn_axis_of(call->args[AXIS].integer, joined->shape.rank);
    rn_view view = rn_view_dense(&joined->shape);
    for (int i = 0; i < call->result_count; i++) {
        out[i] = rn_emit_move(b, joined, &view, &types[i].shape);
        view.offset += view.strides[axis] * types[i].shape.dims[axis];
    }
}

static const rn_value *grad_split_like(rn_builder *b, const rn_grad *g) {
    return RN_CALL(b, concat, RN_VALS(g->dy, g->call->result_count), rn_arg_term(g->call, AXIS));
}

/* Splits a tensor into parts with the shapes of a concat's inputs, for that op's gradient. */
const rn_op_def rn_op_split_like = {
    .name = "split_like",
    .params = RN_PARAMS({.name = "values",
                         .kind = RN_PARAM_TENSORS,
                         .dtypes = RN_FLOATS,
                         .flags = RN_SHAPE_ONLY | RN_RESULT_EACH},
                        {.name = "axis", .kind = RN_PARAM_INT},
                        {.name = "joined", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS}),
    .results = "list",
    .flags = RN_INTERNAL_OP,
    .infer = infer_split_like,
    .lower = lower_split_like,
    .grad = grad_split_like,
};

static rn_results take_apart(rn_builder *b, const rn_call *call, const rn_value *joined) {
    rn_term axis = rn_arg_term(call, AXIS);
    if (call->op == &rn_op_concat)
        return rn_apply(b, &rn_op_split_like,
                        RN_TERMS(rn_arg_term(call, VALUES), axis, RN_VAL(joined)));
    return rn_apply(b, &rn_op_unstack,
                    RN_TERMS(RN_VAL(joined), RN_INT(call->args[VALUES].tensor_count), axis));
}

static const rn_value *grad_join(rn_builder *b, const rn_grad *g) {
    if (!g->kept->values)
        *g->kept = take_apart(b, g->call, g->dy[0]);
    return g->kept->values ? g->kept->values[g->item] : NULL;
}

static const rn_param join_params[] = {
    {.name = "values", .kind = RN_PARAM_TENSORS, .dtypes = RN_ANY_DTYPE},
    {.name = "axis", .kind = RN_PARAM_INT, .default_value = "0"},
    {0}};

const rn_op_def rn_op_concat = {
    .name = "concat",
    .summary = "Joins a list of tensors along an axis that they have.",
    .params = join_params,
    .flags = RN_MOVES_DATA,
    .infer = infer_concat,
    .lower = lower_join,
    .grad = grad_join,
};

const rn_op_def rn_op_stack = {
    .name = "stack",
    .summary = "Joins a list of tensors of one shape along a new axis.",
    .params = join_params,
    .flags = RN_MOVES_DATA,
    .infer = infer_stack,
    .lower = lower_join,
    .grad = grad_join,
};
