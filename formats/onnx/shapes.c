/* Ops that make tensors, read their shapes, or rearrange them. */
#include "formats/onnx/expansion.h"

static void constant(rn_onnx_call *n) {
    static const struct {
        const char *attribute;
        rn_dtype dtype;
    } forms[] = {{"value", RN_NO_DTYPE},   {"sparse_value", RN_NO_DTYPE}, {"value_float", RN_F32},
                 {"value_floats", RN_F32}, {"value_int", RN_I64},         {"value_ints", RN_I64}};
    for (size_t i = 0; i < RN_COUNT(forms); i++) {
        rn_term term = rn_onnx_get(n, forms[i].attribute);
        if (term.kind == RN_TERM_NONE)
            continue;
        rn_onnx_let(n, "y", RN_VAL(rn_term_to_value(n->b, &term, forms[i].dtype)));
        return;
    }
    rn_onnx_lack(n, "constants that are not numbers");
}

/* The attribute is a tensor of one element, which reads better as a number in converted source. */
static void fill(rn_onnx_call *n) {
    const rn_value *value = rn_onnx_value_of(n, "value");
    if (value && rn_is_known_number(value))
        rn_onnx_let(
            n, "value",
            RN_VAL(rn_constant_value(n->b, value->dtype, &(rn_shape){.rank = 0}, value->data)));
}

static void eye(rn_onnx_call *n) {
    rn_onnx_as_dtype(n, "dtype");
}

/* ONNX's range is empty where runnel's is refused. A size as the limit keeps its name. */
static void range(rn_onnx_call *n) {
    rn_onnx_as_scalar(n, "start");
    rn_onnx_as_scalar(n, "limit");
    rn_onnx_as_scalar(n, "delta");
    const rn_value *start = rn_onnx_value_of(n, "start"), *limit = rn_onnx_value_of(n, "limit");
    const rn_value *delta = rn_onnx_value_of(n, "delta");
    bool counts = start && limit && delta && rn_is_number(start, 0) && rn_is_number(delta, 1) &&
                  limit->symbols && limit->symbols[0] != RN_UNKNOWN;
    if (!counts)
        rn_onnx_do(n, "limit = where(delta > 0, maximum(limit, start), minimum(limit, start))");
}

static void shape(rn_onnx_call *n) {
    bool is_whole = rn_onnx_int(n, "start") == 0 && !rn_onnx_has(n, "end");
    rn_onnx_do(n, is_whole ? "y = shape(x, i64)" : "y = shape(x, i64)[start:end]");
}

static void flatten(rn_onnx_call *n) {
    const rn_value *x = rn_onnx_value_of(n, "x");
    int64_t axis = rn_onnx_int(n, "axis"), columns = RN_UNKNOWN;
    int rank = x ? x->shape.rank : RN_UNKNOWN;
    if (rank != RN_UNKNOWN && (axis < -rank || axis > rank))
        rn_onnx_refuse(n, "axis %lld is outside rank %d", (long long)axis, rank);
    else if (rank != RN_UNKNOWN)
        columns = rn_shape_product(&x->shape, (int)(axis < 0 ? axis + rank : axis), rank);
    rn_onnx_let(n, "columns", RN_INT(columns));
    rn_onnx_do(n, columns > 0
                      ? "y = reshape(x, [-1, columns])"
                      : "sizes = shape(x, i64);"
                        "y = reshape(x, [reduce_prod(sizes[:axis]), reduce_prod(sizes[axis:])])");
}

static void split(rn_onnx_call *n) {
    rn_onnx_let(n, "parts", RN_INT(n->node->output_count));
    int64_t listed = rn_onnx_length(n, "split");
    if (listed == 0) {
        rn_onnx_let(n, "uneven", RN_FLAG(n->opset >= 18));
        rn_onnx_do(n, "y = split(x, parts, axis, uneven=uneven)");
    } else if (listed != RN_UNKNOWN) {
        if (listed != n->node->output_count)
            rn_onnx_refuse(n, "it has %lld sizes for %d outputs", (long long)listed,
                           n->node->output_count);
        rn_onnx_do(n, "y = split(x, split, axis)");
    } else { /* runnel's split counts its results by the sizes */
        const rn_value **parts = rn_new_values(n->b, n->node->output_count);
        rn_onnx_do(n, "ends = cumsum(split); starts = ends - split");
        for (int i = 0; parts && i < n->node->output_count; i++) {
            rn_onnx_let(n, "i", RN_INT(i));
            parts[i] = rn_onnx_value_of(n, "strided_slice(x, starts[i], ends[i], axes=axis)");
        }
        rn_onnx_let(n, "y", RN_VALS(parts, n->node->output_count));
    }
}

static void pad(rn_onnx_call *n) {
    rn_onnx_as_scalar(n, "value");
    if (!rn_onnx_has(n, "value"))
        rn_onnx_do(n, "value = 0");
}

static void crop_or_pad(rn_onnx_call *n) {
    rn_onnx_do(n, "sizes = shape(x, i64)");
    if (rn_onnx_has(n, "axes"))
        rn_onnx_do(n, "sizes = sizes[axes]");
}

static void triangle(rn_onnx_call *n) {
    rn_onnx_do(n, rn_onnx_int(n, "upper") ? "y = triu(x, k)" : "y = tril(x, k)");
}

/* An optional value is its tensor. One that is empty, or is an input of the model, is lacking. */
static void make_optional(rn_onnx_call *n) {
    if (!rn_onnx_has(n, "x"))
        rn_onnx_lack(n, "optional values that are empty");
}

/* The answer reads x, so that it is none where x is a stand-in. */
static void has_element(rn_onnx_call *n) {
    rn_onnx_do(n, rn_onnx_has(n, "x") ? "y = size(x, i64) >= 0" : "y = constant(false)");
}

#define PADDED "y = pad(x, transpose(reshape(pads, [2, -1])), mode, value"

const rn_onnx_op rn_onnx_shape_ops[] = {
    {.signature = "Constant(value=none, sparse_value=none, value_float=none, value_floats=none, "
                  "value_int=none,"
                  "value_ints=none, value_string=none, value_strings=none)",
     .rule = constant},
    {.signature = "ConstantOfShape(sizes, value=0.0)",
     .rule = fill,
     .formula = "y = fill(sizes, value)"},
    {.signature = "EyeLike(x, dtype=none, k=0)",
     .rule = eye,
     .formula = "y = triu(tril(ones_like(x, dtype), k), k)"},
    {.signature = "Range(start, limit, delta)",
     .rule = range,
     .formula = "y = range(start, limit, delta)"},
    {.signature = "Identity(x)", .formula = "y = x"},
    {.signature = "Optional(x=none, type=none)", .rule = make_optional, .formula = "y = x"},
    {.signature = "OptionalGetElement(x)", .formula = "y = x"},
    {.signature = "OptionalHasElement(x=none)", .rule = has_element},
    {.signature = "Shape(x, start=0, end=none)", .rule = shape},
    {.signature = "Size(x)", .formula = "y = size(x, i64)"},
    {.signature = "Reshape(x, shape, allowzero=false)",
     .formula = "y = reshape(x, shape, ~allowzero)"},
    {.signature = "Flatten(x, axis=1)", .rule = flatten},
    {.signature = "Squeeze(x, axes=none)", .formula = "y = squeeze(x, axes)"},
    {.signature = "Unsqueeze(x, axes)", .formula = "y = expand_dims(x, axes)"},
    {.signature = "Transpose(x, perm=none)", .formula = "y = transpose(x, perm)"},
    {.signature = "Expand(x, sizes)", .formula = "y = broadcast_to(x, sizes, mutual=true)"},
    {.signature = "Tile(x, tiles, axis)",
     .formula = "y = tile(x, where(range(rank(x)) == cast(axis, i32), cast(tiles, i64), 1))",
     .before = 6},
    {.signature = "Tile(x, repeats)", .formula = "y = tile(x, repeats)"},
    {.signature = "Concat(inputs, axis=1)", .formula = "y = concat(inputs, axis)"},
    {.signature = "Split(x, split=none, axis=0)", .rule = split},
    {.signature = "Slice(x, starts, ends, axes=none, steps=none)",
     .formula = "y = strided_slice(x, starts, ends, steps, axes=axes)"},
    {.signature = "DynamicSlice(x, starts, ends, axes=none)",
     .formula = "y = strided_slice(x, starts, ends, axes=axes)"},
    {.signature = "Pad(x, paddings, value=0, mode='constant')",
     .formula = "pads = paddings;" PADDED ")",
     .before = 2},
    {.signature = "Pad(x, pads, value=0, axes=none, mode='constant')",
     .rule = pad,
     .formula = PADDED ", axes)"},
    {.signature = "CenterCropPad(x, wanted, axes=none)",
     .rule = crop_or_pad,
     .formula = "gained = cast(wanted, i64) - sizes; before = truncatediv(gained, 2);"
                "y = pad(x, stack([before, gained - before], 1), axes=axes)"},
    {.signature = "Trilu(x, k=0, upper=true)", .rule = triangle},
    {.signature = "DepthToSpace(x, blocksize, mode='DCR')",
     .formula = "y = depth_to_space(x, blocksize, 'NCHW', mode)"},
    {.signature = "SpaceToDepth(x, blocksize, mode='DCR')",
     .formula = "y = space_to_depth(x, blocksize, 'NCHW', mode)"},
    {.signature = "ReverseSequence(x, lengths, batch_axis=1, time_axis=0)",
     .formula = "y = reverse_sequence(x, lengths, time_axis, batch_axis)"},
    {0}};
