/* Softmax and the other normalisations. */
#include "formats/onnx/expansion.h"

/* Before opset 13, softmax and its kin take all the axes from `axis` on as one. */
static void along_axis(rn_onnx_call *n, const char *formula) {
    if (!rn_onnx_has(n, "axis"))
        rn_onnx_let(n, "axis", RN_INT(n->opset < 13 ? 1 : -1));
    int64_t axis = rn_onnx_int(n, "axis");
    int rank = rn_onnx_rank(n, "x");
    bool merges = n->opset < 13 && axis != -1 && (rank == RN_UNKNOWN || axis != rank - 1);
    if (merges)
        rn_onnx_do(n, "sizes = shape(x, i64);"
                      "x = reshape(x, concat([sizes[:axis], [reduce_prod(sizes[axis:])]]));"
                      "axis = -1");
    rn_onnx_do(n, formula);
    if (merges)
        rn_onnx_do(n, "y = reshape(y, sizes)");
}

static void softmax(rn_onnx_call *n) {
    along_axis(n, "y = softmax(x, axis)");
}
static void log_softmax(rn_onnx_call *n) {
    along_axis(n, "y = log_softmax(x, axis)");
}

static void hardmax(rn_onnx_call *n) {
    along_axis(n, "y = one_hot(argmax(x, axis), shape(x)[axis], axis=axis, dtype=T)");
}

/* An input in x's dtype that runs along its channels. Before opset 9 it may have more axes. */
static void per_channel(rn_onnx_call *n, const char *name) {
    const rn_value *x = rn_onnx_value_of(n, "x");
    if (x)
        rn_onnx_let(n, name, RN_VAL(rn_cast(n->b, rn_onnx_value_of(n, name), x->dtype)));
    if (rn_onnx_rank(n, name) <= 1)
        rn_onnx_as_channels(n, name);
}

static void scale_per_channel(rn_onnx_call *n) {
    per_channel(n, "scale");
    per_channel(n, "bias");
}

static void batch_norm(rn_onnx_call *n) {
    scale_per_channel(n);
    bool trains = n->opset < 14 ? rn_onnx_wants(n, 1) : rn_onnx_int(n, "training_mode");
    if (trains)
        rn_onnx_do(n, "old_mean = cast(mean, T); old_var = cast(var, T);"
                      "mean, var = moments(x, concat([[0], range(2, rank(x))]));"
                      "rest = [old_mean * momentum + mean * (1 - momentum),"
                      "        old_var * momentum + var * (1 - momentum), mean, var]");
    per_channel(n, "mean");
    per_channel(n, "var");
    rn_onnx_do(n, "y = batch_normalization(x, mean, var, bias, scale, epsilon)");
    if (trains)
        rn_onnx_do(n, "y = [y, rest[0], rest[1], rest[2], rest[3]]");
    n->typed_like[1] = n->typed_like[2] = 3;
}

static void instance_norm(rn_onnx_call *n) {
    scale_per_channel(n);
    rn_onnx_axes_from(n, 2);
}

static void layer_norm(rn_onnx_call *n) {
    rn_onnx_axes_from(n, rn_onnx_int(n, "axis"));
    rn_onnx_do(n, "y = layer_norm(x, scale, bias, axes, epsilon)");
    if (!rn_onnx_wants(n, 1) && !rn_onnx_wants(n, 2))
        return;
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
    if (scale)
        rn_onnx_let(n, "y", RN_VAL(rn_mul(n->b, rn_cast(n->b, y, scale->dtype), scale)));
}

static void all_if_no_axes(rn_onnx_call *n) {
    if (!rn_onnx_length(n, "axes"))
        rn_onnx_let(n, "axes", RN_NONE);
}

const rn_onnx_op rn_onnx_normalization_ops[] = {
    {.signature = "Softmax(x, axis=none)", .rule = softmax},
    {.signature = "LogSoftmax(x, axis=none)", .rule = log_softmax},
    {.signature = "Hardmax(x, axis=none)", .rule = hardmax},
    {.signature = "BatchNormalization(x, scale, bias, mean, var, epsilon=1e-5, momentum=0.9,"
                  "training_mode=false)",
     .rule = batch_norm,
     .widens = true},
    {.signature = "InstanceNormalization(x, scale, bias, epsilon=1e-5)",
     .rule = instance_norm,
     .formula = "y = layer_norm(x, axis=axes, epsilon=epsilon) * scale + bias",
     .widens = true},
    {.signature = "GroupNormalization(x, scale, bias, num_groups, epsilon=1e-5)",
     .formula = "groups = layer_norm(reshape(x, [0, num_groups, -1], true), epsilon=epsilon);"
                "y = reshape(groups * scale[:, none] + bias[:, none], shape(x, i64))",
     .before = 21,
     .widens = true},
    {.signature = "GroupNormalization(x, scale, bias, num_groups, epsilon=1e-5)",
     .rule = scale_per_channel,
     .formula = "groups = layer_norm(reshape(x, [0, num_groups, -1], true), epsilon=epsilon);"
                "y = reshape(groups, shape(x, i64)) * scale + bias",
     .widens = true},
    {.signature = "LayerNormalization(x, scale, bias=none, axis=-1, epsilon=1e-5, stash_type=1)",
     .rule = layer_norm},
    {.signature = "RMSNormalization(x, scale, axis=-1, epsilon=1e-5)", .rule = rms_norm},
    /* ONNX Runtime's earlier name for it, which its tools write into the default domain. */
    {.signature = "SimplifiedLayerNormalization(x, scale, axis=-1, epsilon=1e-5)",
     .rule = rms_norm},
    {.signature = "LpNormalization(x, axis=-1, p=2)",
     .formula = "y = divide_no_nan(x, reduce_sum(abs(x) ** p, axis, true) ** (1 / p))",
     .widens = true},
    {.signature = "MeanVarianceNormalization(x, axes=[0, 2, 3], epsilon=1e-9)",
     .rule = all_if_no_axes,
     .formula = "y = (x - reduce_mean(x, axes, true)) / (reduce_std(x, axes, true) + epsilon)",
     .widens = true},
    {.signature = "LRN(x, size, alpha=1e-4, beta=0.75, bias=1.0)",
     .formula = "y = local_response_normalization(x, [(size - 1) // 2, size // 2], bias,"
                "alpha / size, beta, axis=1)"},
    {0}};
