/* Reductions, products, normalisations and losses. */
#include "graph/import/onnx/expansion.h"

/* To ONNX no axes are all of them, unless the node says otherwise. To runnel only `none` is. */
static void choose_axes(rn_onnx_call *n) {
    int64_t count = rn_onnx_length(n, "axes");
    if (rn_onnx_int(n, "noop_with_empty_axes")) {
        if (count == 0) rn_onnx_do(n, "axes = []");
    } else if (count == 0) {
        rn_onnx_do(n, "axes = none");
    } else if (count == RN_UNKNOWN) {
        rn_onnx_do(n, "all = range(where(size(axes) == 0, rank(x, i64), 0));"
                      "axes = concat([reshape(axes, [-1]), all])");
    }
}

static bool reduces_bools(rn_onnx_call *n) {
    choose_axes(n);
    const rn_value *x = rn_onnx_value_of(n, "x");
    return x && x->dtype == RN_BOOL;
}

static void reduce_max(rn_onnx_call *n) {
    rn_onnx_do(n, reduces_bools(n) ? "y = reduce_any(x, axes, keepdims)"
                                   : "y = reduce_max(x, axes, keepdims)");
}

static void reduce_min(rn_onnx_call *n) {
    rn_onnx_do(n, reduces_bools(n) ? "y = reduce_all(x, axes, keepdims)"
                                   : "y = reduce_min(x, axes, keepdims)");
}

static void spatial_axes(rn_onnx_call *n) { rn_onnx_axes_from(n, 2); }

/* ---- Products ---- */

static void gemm(rn_onnx_call *n) {
    rn_onnx_do(n, "y = matmul(a, b, transA, transB)");
    if (rn_onnx_int(n, "alpha != 1")) rn_onnx_do(n, "y = y * alpha");
    if (!rn_onnx_has(n, "c") || rn_onnx_int(n, "beta == 0")) return;
    rn_onnx_do(n, rn_onnx_int(n, "beta == 1") ? "y = y + c" : "y = y + c * beta");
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

/* ---- Normalisations ---- */

/* Before opset 13, softmax and its kin take all the axes from `axis` on as one. */
static void along_axis(rn_onnx_call *n, const char *formula) {
    if (!rn_onnx_has(n, "axis")) rn_onnx_let(n, "axis", RN_INT(n->opset < 13 ? 1 : -1));
    int64_t axis = rn_onnx_int(n, "axis");
    int rank = rn_onnx_rank(n, "x");
    bool merges = n->opset < 13 && axis != -1 && (rank == RN_UNKNOWN || axis != rank - 1);
    if (merges)
        rn_onnx_do(n, "sizes = shape(x, i64);"
                      "x = reshape(x, concat([sizes[:axis], [reduce_prod(sizes[axis:])]]));"
                      "axis = -1");
    rn_onnx_do(n, formula);
    if (merges) rn_onnx_do(n, "y = reshape(y, sizes)");
}

static void softmax(rn_onnx_call *n) { along_axis(n, "y = softmax(x, axis)"); }
static void log_softmax(rn_onnx_call *n) { along_axis(n, "y = log_softmax(x, axis)"); }

static void hardmax(rn_onnx_call *n) {
    along_axis(n, "y = one_hot(argmax(x, axis), shape(x)[axis], axis=axis, dtype=T)");
}

/* An input in x's dtype that runs along its channels. Before opset 9 it may have more axes. */
static void per_channel(rn_onnx_call *n, const char *name) {
    const rn_value *x = rn_onnx_value_of(n, "x");
    if (x) rn_onnx_let(n, name, RN_VAL(rn_cast(n->b, rn_onnx_value_of(n, name), x->dtype)));
    if (rn_onnx_rank(n, name) <= 1) rn_onnx_as_channels(n, name);
}

static void scale_per_channel(rn_onnx_call *n) {
    per_channel(n, "scale");
    per_channel(n, "bias");
}

static void batch_norm(rn_onnx_call *n) {
    scale_per_channel(n);
    bool trains = n->opset < 14 ? rn_onnx_wants(n, 1) : rn_onnx_int(n, "training_mode");
    if (trains)
        rn_onnx_do(n, "old_mean = mean; old_var = var;"
                      "mean, var = moments(x, concat([[0], range(2, rank(x))]));"
                      "rest = [old_mean * momentum + mean * (1 - momentum),"
                      "        old_var * momentum + var * (1 - momentum), mean, var]");
    per_channel(n, "mean");
    per_channel(n, "var");
    rn_onnx_do(n, "y = batch_normalization(x, mean, var, bias, scale, epsilon)");
    if (trains) rn_onnx_do(n, "y = [y, rest[0], rest[1], rest[2], rest[3]]");
}

static void instance_norm(rn_onnx_call *n) {
    scale_per_channel(n);
    spatial_axes(n);
}

static void layer_norm(rn_onnx_call *n) {
    rn_onnx_axes_from(n, rn_onnx_int(n, "axis"));
    rn_onnx_do(n, "y = layer_norm(x, scale, bias, axes, epsilon)");
    if (!rn_onnx_wants(n, 1) && !rn_onnx_wants(n, 2)) return;
    rn_onnx_as_dtype(n, "stash_type");
    rn_onnx_do(n, "mean, variance = moments(cast(x, stash_type), axes, true);"
                  "y = [y, mean, rsqrt(variance + epsilon)]");
}

/* The result has the dtype of the scale. */
static void rms_norm(rn_onnx_call *n) {
    rn_onnx_axes_from(n, rn_onnx_int(n, "axis"));
    rn_onnx_let(n, "x", RN_VAL(rn_widen(n->b, rn_onnx_value_of(n, "x"))));
    const rn_value *y =
        rn_onnx_value_of(n, "x * rsqrt(reduce_mean(square(x), axes, true) + epsilon)");
    const rn_value *scale = rn_onnx_value_of(n, "scale");
    if (scale) rn_onnx_let(n, "y", RN_VAL(rn_mul(n->b, rn_cast(n->b, y, scale->dtype), scale)));
}

/* ---- Losses ---- */

static void likelihood_loss(rn_onnx_call *n) {
    bool ignores = rn_onnx_has(n, "ignore_index");
    rn_onnx_do(n, "target = cast(target, i64)");
    if (ignores) rn_onnx_do(n, "kept = target != ignore_index; target = where(kept, target, 0)");
    rn_onnx_do(n, "y = -gather_elements(x, target[:, none], 1)[:, 0]");
    rn_onnx_do(n, rn_onnx_has(n, "weight") ? "weight = gather(weight, target); y = y * weight"
                                           : "weight = ones_like(y)");
    if (ignores) rn_onnx_do(n, "y = where(kept, y, 0); weight = where(kept, weight, 0)");
    int reduction = rn_onnx_choice(n, "reduction", "none|sum|mean");
    if (reduction >= 1) rn_onnx_do(n, "y = reduce_sum(y)");
    if (reduction == 2) rn_onnx_do(n, "y = y / reduce_sum(weight)");
}

static void cross_entropy_loss(rn_onnx_call *n) {
    rn_onnx_do(n, "x = log_softmax(x, 1)");
    likelihood_loss(n);
}

#define REDUCE(name) "Reduce" #name "(x, axes=none, keepdims=true, noop_with_empty_axes=false)"
#define LOSS(name) #name "(x, target, weight=none, reduction='mean', ignore_index=none)"

const rn_onnx_op rn_onnx_reduction_ops[] = {
    {"MatMul(a, b)", .formula = "y = a @ b"},
    {"Gemm(a, b, c=none, alpha=1.0, beta=1.0, transA=false, transB=false)", .rule = gemm},
    {"Einsum(inputs, equation)", .formula = "y = einsum(equation, inputs)"},
    {"Det(x)", determinant, "y = state[2]", .widens = true},

    {REDUCE(Sum), choose_axes, .formula = "y = reduce_sum(x, axes, keepdims)"},
    {REDUCE(Mean), choose_axes, .formula = "y = reduce_mean(x, axes, keepdims)"},
    {REDUCE(Prod), choose_axes, .formula = "y = reduce_prod(x, axes, keepdims)"},
    {REDUCE(Max), .rule = reduce_max},
    {REDUCE(Min), .rule = reduce_min},
    {REDUCE(L1), choose_axes, .formula = "y = reduce_sum(abs(x), axes, keepdims)"},
    {REDUCE(SumSquare), choose_axes, .formula = "y = reduce_sum(square(x), axes, keepdims)"},
    {REDUCE(L2), choose_axes, "y = sqrt(reduce_sum(square(x), axes, keepdims))", .widens = true},
    {REDUCE(LogSum), choose_axes, "y = log(reduce_sum(x, axes, keepdims))", .widens = true},
    {REDUCE(LogSumExp), choose_axes, "y = reduce_logsumexp(x, axes, keepdims)", .widens = true},
    {"CumSum(x, axis, exclusive=false, reverse=false)",
     .formula = "y = cumsum(x, axis, exclusive, reverse)"},
    {"CumProd(x, axis, exclusive=false, reverse=false)",
     .formula = "y = cumprod(x, axis, exclusive, reverse)"},
    {"GlobalAveragePool(x)", spatial_axes, .formula = "y = reduce_mean(x, axes, true)"},
    {"GlobalMaxPool(x)", spatial_axes, .formula = "y = reduce_max(x, axes, true)"},
    {"GlobalLpPool(x, p=2)", spatial_axes, "y = reduce_sum(abs(x) ** p, axes, true) ** (1 / p)",
     .widens = true},

    {"Softmax(x, axis=none)", .rule = softmax},
    {"LogSoftmax(x, axis=none)", .rule = log_softmax},
    {"Hardmax(x, axis=none)", .rule = hardmax},
    {"BatchNormalization(x, scale, bias, mean, var, epsilon=1e-5, momentum=0.9,"
     "training_mode=false)",
     .rule = batch_norm},
    {"InstanceNormalization(x, scale, bias, epsilon=1e-5)", instance_norm,
     "y = layer_norm(x, axis=axes, epsilon=epsilon) * scale + bias", .widens = true},
    {"GroupNormalization(x, scale, bias, num_groups, epsilon=1e-5)",
     .formula = "groups = layer_norm(reshape(x, [0, num_groups, -1], true), epsilon=epsilon);"
                "y = reshape(groups * scale[:, none] + bias[:, none], shape(x, i64))",
     .before = 21, .widens = true},
    {"GroupNormalization(x, scale, bias, num_groups, epsilon=1e-5)", scale_per_channel,
     "groups = layer_norm(reshape(x, [0, num_groups, -1], true), epsilon=epsilon);"
     "y = reshape(groups, shape(x, i64)) * scale + bias",
     .widens = true},
    {"LayerNormalization(x, scale, bias=none, axis=-1, epsilon=1e-5, stash_type=1)",
     .rule = layer_norm},
    {"RMSNormalization(x, scale, axis=-1, epsilon=1e-5)", .rule = rms_norm},
    {"LpNormalization(x, axis=-1, p=2)",
     .formula = "y = divide_no_nan(x, reduce_sum(abs(x) ** p, axis, true) ** (1 / p))",
     .widens = true},
    {"MeanVarianceNormalization(x, axes=[0, 2, 3])",
     .formula = "mean, variance = moments(x, axes, true); y = (x - mean) / (sqrt(variance) + 1e-9)",
     .widens = true},
    {"LRN(x, size, alpha=1e-4, beta=0.75, bias=1.0)",
     .formula = "y = local_response_normalization(x, [(size - 1) // 2, size // 2], bias,"
                "alpha / size, beta, axis=1)"},

    {LOSS(NegativeLogLikelihoodLoss), likelihood_loss, .widens = true},
    {LOSS(SoftmaxCrossEntropyLoss), cross_entropy_loss, "y = [y, x]", .widens = true},
    {0}};
