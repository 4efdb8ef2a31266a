/* ONNX's softmax and other normalisations. Their defs are in normalizations.rnl. */
#include "formats/onnx/expansion.h"

/* Before opset 13, softmax and its relatives flatten all the axes from `axis` on into one. */
#define ALONG_AXIS(name, function)                                          \
    {.signature = #name "(x, axis=1)",                                      \
     .formula = "over_trailing_axes(" #function ", x, axis)",               \
     .before = 13},                                                         \
    {                                                                       \
        .signature = #name "(x, axis=-1)", .formula = #function "(x, axis)" \
    }

#define RMS_NORM(name)                                                                 \
    {                                                                                  \
        .signature = #name "(x, scale, axis=-1, epsilon=1e-5)",                        \
        .formula = "rms_norm_in_dtype_of_scale(x, scale, axes_from(x, axis), epsilon)" \
    }

const rn_onnx_op rn_onnx_normalization_ops[] = {
    ALONG_AXIS(Softmax, softmax),
    ALONG_AXIS(LogSoftmax, log_softmax),
    ALONG_AXIS(Hardmax, hardmax),
    {.signature = "BatchNormalization", .widens = true, .typed_like = {0, 3, 3}},
    {.signature = "InstanceNormalization(x, scale, bias, epsilon=1e-5)",
     .formula = "layer_norm(x, axis=axes_from(x, 2), epsilon=epsilon) * per_channel(scale, x)"
                " + per_channel(bias, x)",
     .widens = true},
    {.signature = "GroupNormalization", .widens = true},
    {.signature = "LayerNormalization"},
    RMS_NORM(RMSNormalization),
    /* ONNX Runtime's earlier name for it, which its tools write into the default domain. */
    RMS_NORM(SimplifiedLayerNormalization),
    {.signature = "LpNormalization(x, axis=-1, p=2)",
     .formula = "divide_no_nan(x, reduce_sum(abs(x) ** p, axis, true) ** (1 / p))",
     .widens = true},
    {.signature = "MeanVarianceNormalization", .widens = true},
    {.signature = "LRN(x, size, alpha=1e-4, beta=0.75, bias=1.0)",
     .formula = "local_response_normalization(x, [(size - 1) // 2, size // 2], bias, alpha / size,"
                "beta, axis=1)"},
    {0}};
