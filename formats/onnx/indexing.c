/* Ops that read or write at indices, or that find them. */
#include "formats/onnx/expansion.h"

enum { REPLACE, ADD, MULTIPLY, LEAST, MOST, MEAN };

static void scatter_mean(rn_onnx_call *n, const char *adding) {
    bool is_real = rn_onnx_is_of(n, "x", RN_FLOATS), is_signed = rn_onnx_is_of(n, "x", RN_SIGNED);
    rn_onnx_let(n, "wide", RN_TYPE(is_real ? RN_F64 : is_signed ? RN_I64 : RN_U64));
    rn_onnx_do(n, "x = cast(x, wide); updates = cast(updates, wide)");
    rn_onnx_do(n, adding);
    rn_onnx_do(n, "total = y; x = ones_like(x); updates = ones_like(updates)");
    rn_onnx_do(n, adding);
    rn_onnx_do(n, is_real ? "y = cast(total / y, T)" : "y = cast(total // y, T)");
}

/* `formulas` has one for each reduction but the mean. A sum of bools is the largest of them. */
static void scatter(rn_onnx_call *n, const char *const formulas[MEAN]) {
    int reduction = rn_onnx_choice(n, "reduction", "none|add|mul|min|max|mean");
    if (reduction == MEAN) {
        scatter_mean(n, formulas[ADD]);
    } else if (reduction != REPLACE && rn_onnx_is_of(n, "x", RN_BOOLS)) {
        rn_onnx_do(n, "x = cast(x, u8); updates = cast(updates, u8)");
        rn_onnx_do(n, formulas[reduction == ADD ? MOST : reduction]);
        rn_onnx_do(n, "y = cast(y, bool)");
    } else {
        rn_onnx_do(n, formulas[reduction]);
    }
}

#define BY_INDEX(how) "y = scatter_elements(x, indices, updates, axis, '" #how "')"
#define BY_TUPLE(how) "y = tensor_scatter_nd_" #how "(x, indices, updates, true)"

static void scatter_elements(rn_onnx_call *n) {
    static const char *const formulas[] = {BY_INDEX(none), BY_INDEX(add), BY_INDEX(mul),
                                           BY_INDEX(min), BY_INDEX(max)};
    scatter(n, formulas);
}

static void scatter_nd(rn_onnx_call *n) {
    static const char *const formulas[] = {BY_TUPLE(update), BY_TUPLE(add), BY_TUPLE(mul),
                                           BY_TUPLE(min), BY_TUPLE(max)};
    scatter(n, formulas);
}

static void tensor_scatter(rn_onnx_call *n) {
    rn_onnx_do(n, "places = cumsum(ones_like(update, i64), axis, exclusive=true)");
    if (rn_onnx_has(n, "write_indices"))
        rn_onnx_do(n, "column = concat([[-1], ones([rank(x) - 1], i32)]);"
                      "places = places + reshape(write_indices, column)");
    if (rn_onnx_choice(n, "mode", "linear|circular"))
        rn_onnx_do(n, "places = places % shape(x, i64)[axis]");
}

static void flatten_without_axis(rn_onnx_call *n) {
    if (!rn_onnx_has(n, "axis"))
        rn_onnx_do(n, "x = reshape(x, [-1]); axis = 0");
}

static void nonzero(rn_onnx_call *n) {
    if (rn_onnx_rank(n, "x") == 0)
        rn_onnx_do(n, "x = x[none]");
}

static void one_hot(rn_onnx_call *n) {
    rn_onnx_as_scalar(n, "depth");
    rn_onnx_do(n, "depth = cast(depth, i64); indices = cast(indices, i64);"
                  "indices = where(indices < 0, indices + depth, indices)");
}

static void find_extreme(rn_onnx_call *n, const rn_op_def *op) {
    bool takes_last = rn_onnx_int(n, "select_last_index");
    rn_term x = rn_onnx_get(n, takes_last ? "reverse(x, axis)" : "x");
    rn_onnx_let(n, "y", RN_VAL(rn_apply_first(n->b, op, RN_TERMS(x, rn_onnx_get(n, "axis")))));
    if (takes_last)
        rn_onnx_do(n, "y = shape(x, i64)[axis] - 1 - y");
    if (rn_onnx_int(n, "keepdims"))
        rn_onnx_do(n, "y = expand_dims(y, axis)");
}

static void argmax(rn_onnx_call *n) {
    find_extreme(n, &rn_op_argmax);
}
static void argmin(rn_onnx_call *n) {
    find_extreme(n, &rn_op_argmin);
}

/* Binds `keys` to a number for each slice along the axis: how many slices sort before it. */
static void rank_slices(rn_onnx_call *n) {
    rn_onnx_do(n, "whole = x");
    rn_onnx_axis_to_front(n);
    rn_onnx_do(n,
               "rows = reshape(x, [0, -1], true); x = whole;"
               "decisive = argmax(rows[:, none] != rows, 2)[..., none];"
               "keys = count_nonzero(gather_elements(rows[:, none] > rows, decisive, 2), [1, 2])");
}

static void unique(rn_onnx_call *n) {
    bool has_bools = rn_onnx_is_of(n, "x", RN_BOOLS);
    if (has_bools)
        rn_onnx_do(n, "x = cast(x, u8)");
    bool is_flat = !rn_onnx_has(n, "axis") || rn_onnx_rank(n, "x") == 1;
    flatten_without_axis(n);
    if (is_flat)
        rn_onnx_do(n, "keys = x");
    else
        rank_slices(n);
    rn_onnx_do(n, "keys, order = top_k(keys, size(keys), index_type=i64, largest=false);"
                  "starts = concat([[true], keys[1:] != keys[:-1]])[:size(keys)];"
                  "first = boolean_mask(order, starts);"
                  "inverse = scatter_elements(order, order, cumsum(cast(starts, i64)) - 1)");
    if (!rn_onnx_int(n, "sorted"))
        rn_onnx_do(n, "first, order = top_k(first, size(first), index_type=i64, largest=false);"
                      "inverse = scatter_elements(order, order, range(size(order, i64)))[inverse]");
    rn_onnx_do(n, "counts = unsorted_segment_sum(ones_like(inverse), inverse, size(first));"
                  "y = gather(x, first, axis)");
    if (has_bools)
        rn_onnx_do(n, "y = cast(y, bool)");
    rn_onnx_do(n, "y = [y, first, inverse, counts]");
}

static void suppress(rn_onnx_call *n) {
    if (rn_onnx_int(n, "center_point_box"))
        rn_onnx_do(n, "centres, sizes = split(boxes, 2, -1);"
                      "boxes = concat([centres - sizes / 2, centres + sizes / 2], -1)");
    rn_onnx_as_scalar(n, "score_threshold");
}

const rn_onnx_op rn_onnx_indexing_ops[] = {
    {.signature = "Gather(x, indices, axis=0)",
     .formula = "y = gather(x, indices, axis, negative_indices=true)"},
    {.signature = "GatherElements(x, indices, axis=0)",
     .formula = "y = gather_elements(x, indices, axis)"},
    {.signature = "GatherND(x, indices, batch_dims=0)",
     .formula = "y = gather_nd(x, indices, batch_dims, true)"},
    {.signature = "Scatter(x, indices, updates, axis=0)", .formula = BY_INDEX(none)},
    {.signature = "ScatterElements(x, indices, updates, axis=0, reduction='none')",
     .rule = scatter_elements},
    {.signature = "ScatterND(x, indices, updates, reduction='none')", .rule = scatter_nd},
    {.signature = "TensorScatter(x, update, write_indices=none, axis=-2, mode='linear')",
     .rule = tensor_scatter,
     .formula = "y = scatter_elements(x, places, update, axis)"},
    {.signature = "Compress(x, condition, axis=none)",
     .rule = flatten_without_axis,
     .formula = "y = gather(x, where(condition)[:, 0], axis)"},
    {.signature = "NonZero(x)", .rule = nonzero, .formula = "y = transpose(where(x))"},
    {.signature = "OneHot(indices, depth, values, axis=-1)",
     .rule = one_hot,
     .formula = "y = one_hot(indices, depth, values[1], values[0], axis)"},
    {.signature = "ArgMax(x, axis=0, keepdims=true, select_last_index=false)", .rule = argmax},
    {.signature = "ArgMin(x, axis=0, keepdims=true, select_last_index=false)", .rule = argmin},
    {.signature = "TopK(x, k, axis=-1, largest=true)",
     .formula = "y = top_k(x, k, true, i64, axis, largest)"},
    {.signature = "Unique(x, axis=none, sorted=true)", .rule = unique},
    {.signature =
         "NonMaxSuppression(boxes, scores, most=0, iou_threshold=0.0, score_threshold=none,"
         "center_point_box=false)",
     .rule = suppress,
     .formula = "y = batched_non_max_suppression(boxes, scores, most, iou_threshold,"
                "score_threshold)"},
    {0}};
