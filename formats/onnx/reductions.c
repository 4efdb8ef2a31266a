/* Reductions, products and losses. */
#include "formats/onnx/expansion.h"

/* To ONNX no axes are all of them, unless the node says otherwise. To runnel only `none` is. */
static void choose_axes(rn_onnx_call *n) {
    int64_t count = rn_onnx_length(n, "axes");
    if (rn_onnx_int(n, "noop_with_empty_axes")) {
        if (count == 0)
            rn_onnx_do(n, "axes = []");
    } else if (count == 0) {
        rn_onnx_do(n, "axes = none");
    } else if (count == RN_UNKNOWN) {
        rn_onnx_do(n, "all = range(where(size(axes) == 0, rank(x, i64), 0));"
                      "axes = concat([reshape(axes, [-1]), all])");
    }
}

static bool reduces_bools(rn_onnx_call *n) {
    choose_axes(n);
    return rn_onnx_is_of(n, "x", RN_BOOLS);
}

static void reduce_max(rn_onnx_call *n) {
    rn_onnx_do(n, reduces_bools(n) ? "y = reduce_any(x, axes, keepdims)"
                                   : "y = reduce_max(x, axes, keepdims)");
}

static void reduce_min(rn_onnx_call *n) {
    rn_onnx_do(n, reduces_bools(n) ? "y = reduce_all(x, axes, keepdims)"
                                   : "y = reduce_min(x, axes, keepdims)");
}

static void spatial_axes(rn_onnx_call *n) {
    rn_onnx_axes_from(n, 2);
}

/* No one shift suits every prefix, so the sum is carried as its logarithm. */
static void add_exponential(rn_onnx_call *n) {
    rn_onnx_do(n, "next = gather(x, t); most = maximum(state[0], next);"
                  "state = [where(is_inf(most), most, most + log1p(exp(-abs(state[0] - next))))];"
                  "rows = state");
}

static void log_cumsum_exp(rn_onnx_call *n) {
    rn_onnx_axis_to_front(n);
    rn_onnx_do(n, "state = [reduce_max(x[:0], 0)]");
    rn_onnx_repeat(
        n, &(rn_onnx_loop){.count = "shape(x, i64)[0]", .step = add_exponential, .row_count = 1});
    rn_onnx_do(n, "x = reshape(rows[0], shape(x, i64))");
    rn_onnx_axis_from_front(n);
}

/* ---- Products ---- */

/* Integers may have factors that are not. */
static void gemm(rn_onnx_call *n) {
    bool rounds = rn_onnx_is_of(n, "a", RN_INTEGERS) &&
                  (rn_onnx_int(n, "alpha != 1") || rn_onnx_int(n, "beta != 1"));
    bool adds = rn_onnx_has(n, "c") && rn_onnx_int(n, "beta != 0");
    rn_onnx_do(n, "y = matmul(a, b, transA, transB)");
    if (rounds)
        rn_onnx_do(n, adds ? "y = cast(y, f64); c = cast(c, f64)" : "y = cast(y, f64)");
    if (rn_onnx_int(n, "alpha != 1"))
        rn_onnx_do(n, "y = y * alpha");
    if (adds)
        rn_onnx_do(n, rn_onnx_int(n, "beta == 1") ? "y = y + c" : "y = y + c * beta");
    if (rounds)
        rn_onnx_do(n, "y = cast(y, T)");
}

/* Each row meets every group, which takes far less memory than a matrix gathered for each. */
static void grouped_matmul(rn_onnx_call *n) {
    rn_onnx_do(n, "y = matmul(x, w, transpose_b=transB)");
    if (rn_onnx_has(n, "bias"))
        rn_onnx_do(n, "y = y + bias[:, none]");
    rn_onnx_do(n, "y = gather(transpose(y, [1, 0, 2]), groups, 1, 1)");
}

/* One step of Gaussian elimination. The pivot's row clears column t of the rest, and itself too,
 * so it is never chosen again; moving it up past the unused rows above it gives the sign. */
static void eliminate(rn_onnx_call *n) {
    rn_onnx_do(n, "m, unused, product = state; column = gather(m, t, -1);"
                  "best = argmax(where(unused, abs(column), -1), -1)[..., none];"
                  "chosen = places == best;"
                  "pivot = reduce_sum(where(chosen, column, 0), -1);"
                  "row = reduce_sum(where(chosen[..., none], m, 0), -2, true);"
                  "passed = count_nonzero(unused & (places < best), -1);"
                  "state = [m - divide_no_nan(column, pivot[..., none])[..., none] * row,"
                  "         unused & ~chosen, product * where(passed % 2 == 1, -pivot, pivot)]");
}

static void determinant(rn_onnx_call *n) {
    rn_onnx_do(n, "sizes = shape(x, i64); places = range(sizes[-1]);"
                  "state = [x, ones(sizes[:-1], bool), ones(sizes[:-2], T)]");
    rn_onnx_repeat(n, &(rn_onnx_loop){.count = "sizes[-1]", .step = eliminate});
}

/* ---- Losses ---- */

static void likelihood_loss(rn_onnx_call *n) {
    bool ignores = rn_onnx_has(n, "ignore_index");
    rn_onnx_do(n, "target = cast(target, i64)");
    if (ignores)
        rn_onnx_do(n, "kept = target != ignore_index; target = where(kept, target, 0)");
    rn_onnx_do(n, "y = -gather_elements(x, target[:, none], 1)[:, 0]");
    rn_onnx_do(n, rn_onnx_has(n, "weight") ? "weight = gather(weight, target); y = y * weight"
                                           : "weight = ones_like(y)");
    if (ignores)
        rn_onnx_do(n, "y = where(kept, y, 0); weight = where(kept, weight, 0)");
    int reduction = rn_onnx_choice(n, "reduction", "none|sum|mean");
    if (reduction >= 1)
        rn_onnx_do(n, "y = reduce_sum(y)");
    if (reduction == 2)
        rn_onnx_do(n, "y = y / reduce_sum(weight)");
}

static void cross_entropy_loss(rn_onnx_call *n) {
    rn_onnx_do(n, "x = log_softmax(x, 1)");
    likelihood_loss(n);
}

#define REDUCE(name) "Reduce" #name "(x, axes=none, keepdims=true, noop_with_empty_axes=false)"
#define LOSS(name) #name "(x, target, weight=none, reduction='mean', ignore_index=none)"

const rn_onnx_op rn_onnx_reduction_ops[] = {
    {.signature = "MatMul(a, b)", .formula = "y = a @ b"},
    {.signature = "Gemm(a, b, c=none, alpha=1.0, beta=1.0, transA=false, transB=false)",
     .rule = gemm},
    {.signature = "GroupedMatMul(x, w, groups, bias=none, transB=false)",
     .rule = grouped_matmul,
     .widens = true},
    {.signature = "Einsum(inputs, equation)", .formula = "y = einsum(equation, inputs)"},
    {.signature = "Det(x)", .rule = determinant, .formula = "y = state[2]", .widens = true},

    {.signature = REDUCE(Sum), .rule = choose_axes, .formula = "y = reduce_sum(x, axes, keepdims)"},
    {.signature = REDUCE(Mean),
     .rule = choose_axes,
     .formula = "y = reduce_mean(x, axes, keepdims)"},
    {.signature = REDUCE(Prod),
     .rule = choose_axes,
     .formula = "y = reduce_prod(x, axes, keepdims)"},
    {.signature = REDUCE(Max), .rule = reduce_max},
    {.signature = REDUCE(Min), .rule = reduce_min},
    {.signature = REDUCE(L1),
     .rule = choose_axes,
     .formula = "y = reduce_sum(abs(x), axes, keepdims)"},
    {.signature = REDUCE(SumSquare),
     .rule = choose_axes,
     .formula = "y = reduce_sum(square(x), axes, keepdims)"},
    {.signature = REDUCE(L2),
     .rule = choose_axes,
     .formula = "y = sqrt(reduce_sum(square(x), axes, keepdims))",
     .widens = true},
    {.signature = REDUCE(LogSum),
     .rule = choose_axes,
     .formula = "y = log(reduce_sum(x, axes, keepdims))",
     .widens = true},
    {.signature = REDUCE(LogSumExp),
     .rule = choose_axes,
     .formula = "y = reduce_logsumexp(x, axes, keepdims)",
     .widens = true},
    {.signature = "CumSum(x, axis, exclusive=false, reverse=false)",
     .formula = "y = cumsum(x, axis, exclusive, reverse)"},
    {.signature = "CumProd(x, axis, exclusive=false, reverse=false)",
     .formula = "y = cumprod(x, axis, exclusive, reverse)"},
    {.signature = "LogCumSumExp(x, axis=0)",
     .rule = log_cumsum_exp,
     .formula = "y = x",
     .widens = true},
    {.signature = "GlobalAveragePool(x)",
     .rule = spatial_axes,
     .formula = "y = reduce_mean(x, axes, true)"},
    {.signature = "GlobalMaxPool(x)",
     .rule = spatial_axes,
     .formula = "y = reduce_max(x, axes, true)"},
    {.signature = "GlobalLpPool(x, p=2)",
     .rule = spatial_axes,
     .formula = "y = reduce_sum(abs(x) ** p, axes, true) ** (1 / p)",
     .widens = true},

    {.signature = LOSS(NegativeLogLikelihoodLoss), .rule = likelihood_loss, .widens = true},
    {.signature = LOSS(SoftmaxCrossEntropyLoss),
     .rule = cross_entropy_loss,
     .formula = "y = [y, x]",
     .widens = true},
    {0}};
