/* The ops of com.microsoft that ONNX Runtime's optimisers and model builder write. Their defs are
 * in the files contrib*.rnl, and the convolutions are in convolution.c. */
#include "formats/onnx/expansion.h"

const rn_onnx_op rn_onnx_contrib_ops[] = {
    {.signature = "Attention"},
    {.signature = "MultiHeadAttention"},
    {.signature = "GroupQueryAttention"},
    {.signature = "RotaryEmbedding"},
    {.signature = "MRotaryEmbedding"},
    {.signature = "GemmaRotaryEmbedding"},
    {.signature = "RelativePositionBias"},

    {.signature = "LinearAttention", .widens = true, .typed_like = {0, 3}},
    {.signature = "LinearAttentionGate(a, bias, scale, b=none)",
     .formula = "[scale * softplus(a + bias), when(given(b), sigmoid(b))]",
     .widens = true},
    {.signature = "CausalConvWithState", .widens = true},
    {.signature = "GatedRMSNorm", .widens = true},
    {.signature = "GatedAdd(x, y, gate, weights=none)",
     .formula = "x + y * when(given(weights), sigmoid(gate @ weights), gate)"},

    {.signature = "SkipLayerNormalization"},
    {.signature = "SkipSimplifiedLayerNormalization"},
    {.signature = "EmbedLayerNormalization"},
    {.signature = "GroupNorm", .widens = true},
    {.signature = "SkipGroupNorm", .widens = true},

    {.signature = "Gelu(x)", .formula = "gelu(x)"},
    {.signature = "BiasGelu(x, bias)", .formula = "gelu(x + bias)", .widens = true},
    {.signature = "FastGelu(x, bias=none)",
     .formula = "gelu(biased(x, bias), true)",
     .widens = true},
    {.signature = "QuickGelu(x, alpha=1.702)",
     .formula = "when(alpha == 1, silu(x), silu(x, alpha))"},
    {.signature = "ScaledSiLU(x, scale=none, alpha=1.0)",
     .formula = "silu(x * default(as(scale, x), alpha))"},
    {.signature = "SwiGLU", .widens = true},
    {.signature = "BiasSplitGelu", .widens = true},
    {.signature = "BiasAdd(x, bias, skip)", .formula = "x + bias + skip", .widens = true},
    {.signature = "BiasSoftmax", .widens = true},

    {.signature = "FusedMatMul"},
    {.signature = "TransposeMatMul(a, b, alpha=1.0, transA=false, transB=false)",
     .formula = "contrib_FusedMatMul(a, b, alpha, transA, transB)"},
    {.signature = "FusedMatMulActivation"},
    {.signature = "FusedGemm"},
    {.signature = "GemmFastGelu(x, w, bias=none)", .formula = "gelu(biased(x @ w, bias), true)"},
    {.signature = "MoE"},

    /* Exporters wrote these before ONNX had them. */
    {.signature = "Trilu(x, k=0, upper=true)", .formula = "when(upper, triu(x, k), tril(x, k))"},
    {.signature = "GridSample(x, grid, mode='bilinear', padding_mode='zeros', align_corners=false)",
     .formula = "GridSample(x, grid, mode, padding_mode, align_corners)",
     .widens = true},
    {.signature = "GatherND(x, indices)", .formula = "gather_nd(x, indices, 0, true)"},
    {.signature = "ExpandDims(x, axis)", .formula = "expand_dims(x, axis)"},
    {.signature = "Range(start, limit, delta=none)",
     .formula =
         "range_or_empty(scalar(start), scalar(limit), as(default(scalar(delta), 1), start))"},
    {0}};
