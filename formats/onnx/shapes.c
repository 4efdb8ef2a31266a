/* ONNX's ops that make tensors, read their shapes, or rearrange them. */
#include "formats/onnx/expansion.h"

static rn_term constant(rn_onnx_call *n) {
    static const struct {
        const char *attribute;
        rn_dtype dtype;
    } forms[] = {{"value", RN_NO_DTYPE},   {"sparse_value", RN_NO_DTYPE}, {"value_float", RN_F32},
                 {"value_floats", RN_F32}, {"value_int", RN_I64},         {"value_ints", RN_I64}};
    for (size_t i = 0; i < RN_COUNT(forms); i++) {
        rn_term term = rn_onnx_argument(n, forms[i].attribute);
        if (term.kind != RN_TERM_NONE)
            return RN_VAL(rn_term_to_value(n->b, &term, forms[i].dtype));
    }
    rn_onnx_lack(n, "constants that are not numbers");
    return RN_NONE;
}

/* The attribute is a tensor of one element, which reads better as a number in converted source. */
static rn_term fill(rn_onnx_call *n) {
    const rn_value *value = rn_onnx_tensor_argument(n, "value");
    if (value && value->shape.rank && rn_is_known_number(value))
        value = rn_constant_value(n->b, value->dtype, &(rn_shape){.rank = 0}, value->data);
    return RN_VAL(RN_CALL(n->b, fill, rn_onnx_argument(n, "sizes"), RN_VAL(value)));
}

/* Where the limit is a named size and the range counts up to it, the result keeps that name. */
static rn_term range(rn_onnx_call *n) {
    rn_term bounds = rn_eval(&n->scope, "[scalar(start), scalar(limit), scalar(delta)]");
    rn_values given = rn_eval_tensors(&n->scope, bounds);
    if (!given.items)
        return RN_NONE;
    const rn_value *start = given.items[0], *limit = given.items[1], *delta = given.items[2];
    bool counts = rn_is_number(start, 0) && rn_is_number(delta, 1) && limit->symbols &&
                  limit->symbols[0] != RN_UNKNOWN;
    if (!counts)
        return rn_eval_def(&n->scope, "range_or_empty", bounds.items, bounds.count);
    return RN_VAL(rn_apply_first(n->b, &rn_op_range, bounds.items, bounds.count));
}

static rn_term shape(rn_onnx_call *n) {
    bool is_whole = rn_onnx_int(n, "start") == 0 && rn_onnx_argument(n, "end").kind == RN_TERM_NONE;
    return rn_eval(&n->scope, is_whole ? "shape(x, i64)" : "shape(x, i64)[start:end]");
}

static rn_term flatten(rn_onnx_call *n) {
    const rn_value *x = rn_onnx_tensor_argument(n, "x");
    int64_t axis = rn_onnx_int(n, "axis"), sizes[] = {-1, RN_UNKNOWN};
    int rank = x ? x->shape.rank : RN_UNKNOWN;
    if (rank != RN_UNKNOWN && (axis < -rank || axis > rank))
        rn_onnx_refuse(n, "axis %lld is outside rank %d", (long long)axis, rank);
    else if (rank != RN_UNKNOWN)
        sizes[1] = rn_shape_product(&x->shape, (int)(axis < 0 ? axis + rank : axis), rank);
    if (sizes[1] <= 0)
        return rn_eval(&n->scope, "flattened(x, axis)");
    rn_graph_assume_shape(rn_graph_of(n->b), x, "sized the result of a Flatten");
    return RN_VAL(RN_CALL(n->b, reshape, RN_VAL(x), RN_INTS(sizes, 2)));
}

static rn_term split(rn_onnx_call *n) {
    int64_t listed = rn_term_count(rn_onnx_argument(n, "split"));
    if (listed == 0)
        return rn_eval(&n->scope, "split(x, output_count(), axis, uneven=opset() >= 18)");
    if (listed == RN_UNKNOWN)
        return rn_eval(&n->scope, "split_by_slicing(x, split, axis)");
    if (listed != n->node->output_count)
        rn_onnx_refuse(n, "it has %lld sizes for %d outputs", (long long)listed,
                       n->node->output_count);
    return rn_eval(&n->scope, "split(x, split, axis)");
}

const rn_onnx_op rn_onnx_shape_ops[] = {
    {.signature = "Constant(value=none, sparse_value=none, value_float=none, value_floats=none, "
                  "value_int=none,"
                  "value_ints=none, value_string=none, value_strings=none)",
     .build = constant},
    {.signature = "ConstantOfShape(sizes, value=0.0)", .build = fill},
    {.signature = "EyeLike(x, dtype=none, k=0)",
     .formula = "triu(tril(ones_like(x, onnx_dtype(dtype, x)), k), k)"},
    {.signature = "Range(start, limit, delta)", .build = range},
    {.signature = "Identity(x)", .formula = "x", .containers = 1},
    {.signature = "Shape(x, start=0, end=none)", .build = shape},
    {.signature = "Size(x)", .formula = "size(x, i64)"},
    {.signature = "Reshape(x, shape, allowzero=false)", .formula = "reshape(x, shape, ~allowzero)"},
    {.signature = "Flatten(x, axis=1)", .build = flatten},
    {.signature = "Squeeze(x, axes=none)", .formula = "squeeze(x, axes)"},
    {.signature = "Unsqueeze(x, axes)", .formula = "expand_dims(x, axes)"},
    {.signature = "Transpose(x, perm=none)", .formula = "transpose(x, perm)"},
    {.signature = "Expand(x, sizes)", .formula = "broadcast_to(x, sizes, mutual=true)"},
    {.signature = "Tile(x, tiles, axis)",
     .formula = "tile(x, where(range(rank(x)) == cast(axis, i32), cast(tiles, i64), 1))",
     .before = 6},
    {.signature = "Tile(x, repeats)", .formula = "tile(x, repeats)"},
    {.signature = "Concat(inputs, axis=1)", .formula = "concat(inputs, axis)"},
    {.signature = "Split(x, split=none, axis=0)", .build = split},
    {.signature = "Slice(x, starts, ends, axes=none, steps=none)",
     .formula = "strided_slice(x, starts, ends, steps, axes=axes)"},
    {.signature = "DynamicSlice(x, starts, ends, axes=none)",
     .formula = "strided_slice(x, starts, ends, axes=axes)"},
    {.signature = "Pad(x, paddings, value=0, mode='constant')",
     .formula = "pad(x, transpose(reshape(paddings, [2, -1])), mode, value)",
     .before = 2},
    {.signature = "Pad(x, pads, value=0, axes=none, mode='constant')",
     .formula = "pad(x, transpose(reshape(pads, [2, -1])), mode, default(scalar(value), 0), axes)"},
    {.signature = "CenterCropPad"},
    {.signature = "Trilu(x, k=0, upper=true)", .formula = "when(upper, triu(x, k), tril(x, k))"},
    {.signature = "DepthToSpace(x, blocksize, mode='DCR')",
     .formula = "depth_to_space(x, blocksize, 'NCHW', mode)"},
    {.signature = "SpaceToDepth(x, blocksize, mode='DCR')",
     .formula = "space_to_depth(x, blocksize, 'NCHW', mode)"},
    {.signature = "ReverseSequence(x, lengths, batch_axis=1, time_axis=0)",
     .formula = "reverse_sequence(x, lengths, time_axis, batch_axis)"},
    {0}};
