"""The cases of record.py for ONNX Runtime's other fusions, for volumes and for signals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from record_case import Case, contrib, floats, i32, i64, np, result_of, standard


def norm_cases() -> Iterator[Case]:
    x, skip = floats(2, 2, 3, 4)
    gamma, beta, bias = floats(3, 4)
    yield contrib("SkipLayerNormalization", x, skip[0], gamma)
    yield contrib("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs="y _ _ sum")
    yield contrib("SkipSimplifiedLayerNormalization", x, skip, gamma, bias, epsilon=0.1)
    yield contrib("SkipSimplifiedLayerNormalization", x, skip[:1], gamma, outputs="y _ _ sum")
    yield standard("SimplifiedLayerNormalization", x, gamma, outputs="y inverse")

    ids, mask = i32([[4, 0, 2], [1, 1, 3]]), i32([[1, 1, 1], [1, 0, 0]])
    words, places, kinds = floats(5, 4), floats(6, 4), floats(2, 4)
    op = "EmbedLayerNormalization"
    yield contrib(op, ids, ids % 2, words, places, kinds, gamma, beta, mask, outputs="y n sum")
    yield contrib(op, ids, None, words, places, None, gamma, beta, None, ids[:1], outputs="y n")


def group_norm_cases() -> Iterator[Case]:
    def defined(x: Any) -> Any:
        groups = x.reshape(2, -1, 2, 3)
        centred = groups - groups.mean((1, 3), keepdims=True)
        normed = centred / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
        return normed.reshape(x.shape) * gamma + beta

    x, (gamma, beta, bias) = floats(2, 2, 3, 6), floats(3, 6)
    y = defined(x)
    yield contrib(
        "GroupNorm", x, gamma, beta, groups=2, activation=1, defined=[y / (1 + np.exp(-y))]
    )
    plain: dict[str, Any] = {"groups": 2, "activation": 0}
    planes = [np.moveaxis(image, 3, 1) for image in (x, y)]
    yield contrib("GroupNorm", planes[0], gamma, beta, channels_last=0, defined=planes[1:], **plain)
    for skip in (floats(2, 2, 3, 6), floats(2, 6)):
        total = x + skip.reshape(2, -1, 3 if skip.ndim == 4 else 1, 6) + bias
        inputs = x, gamma, beta, skip, bias
        yield contrib(
            "SkipGroupNorm", *inputs, outputs="y s", defined=[defined(total), total], **plain
        )


def activation_cases() -> Iterator[Case]:
    x, bias = floats(2, 3, 4), floats(4)
    yield contrib("Gelu", x)
    yield contrib("BiasGelu", x, bias)
    yield contrib("FastGelu", x, bias)
    yield contrib("QuickGelu", x)
    yield contrib("QuickGelu", x, alpha=1.0)
    yield contrib("ScaledSiLU", x, alpha=0.5)
    gate, up = np.minimum(x[..., :2], 1), np.clip(x[..., 2:], -1, 1)
    defined = [gate / (1 + np.exp(-2 * gate)) * (up + 1)]
    yield contrib(
        "SwiGLU", x, limit=1.0, activation_alpha=2.0, activation_beta=1.0, defined=defined
    )
    values, gates = np.split(x + bias, 2, 2)
    yield contrib("BiasSplitGelu", x, bias, defined=[values * result_of("Gelu", gates)])
    yield contrib("BiasAdd", x, bias, x * x, defined=[x + bias + x * x])
    for inner, mask in enumerate((floats(1, 3, 4), floats(2, 1, 4))):
        defined = [result_of("Softmax", x + mask)]
        yield contrib("BiasSoftmax", x, mask, axis=2, is_inner_broadcast=inner, defined=defined)


def product_cases() -> Iterator[Case]:
    a, b, c = floats(3, 4), floats(4, 2), floats(2)
    yield contrib("FusedMatMul", floats(2, 4, 3), b.T, alpha=0.5, transA=1, transB=1)
    yield contrib("FusedMatMul", floats(3, 2, 1, 4), floats(5, 2, 1, 4), **SWAPS)
    yield contrib("TransposeMatMul", a, a, transB=1)
    defined = [result_of("Softmax", a @ b)]
    yield contrib("FusedMatMulActivation", a, b, activation="Softmax", defined=defined)
    yield contrib("FusedGemm", a, b, c, activation="Relu")
    yield contrib("FusedGemm", a.T, b, c, transA=1, alpha=2.0, beta=0.5, **LEAKY)
    yield contrib("FusedGemm", a, b, activation="Selu", activation_alpha=1.5, activation_gamma=2.0)
    defined = [result_of("Gelu", a @ b + c, approximate="tanh")]
    yield contrib("GemmFastGelu", a, b, c, defined=defined)

    routed = floats(1, 5, 4), floats(5, 3)
    weights = floats(3, 12, 4), floats(3, 12), floats(3, 4, 6), floats(3, 4)
    gate: dict[str, Any] = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2}
    yield contrib("MoE", *routed, *weights, normalize_routing_weights=1, **gate)
    yield contrib("MoE", *routed, *weights, swiglu_limit=1.0, activation_beta=1.0, **gate)


SWAPS: dict[str, Any] = {"transBatchA": 1, "transBatchB": 1, "transB": 1}
LEAKY: dict[str, Any] = {"activation": "LeakyRelu", "activation_alpha": 0.3}


def convolution_cases() -> Iterator[Case]:
    x, w, b, z = floats(1, 4, 4, 3), floats(2, 4, 3, 2), floats(2), floats(1, 2, 2, 2)
    yield contrib("FusedConv", x, w, b, z, activation="Relu")
    yield contrib("FusedConv", x, w, activation="Clip", activation_params=[0.0, 2.0], pads=[1] * 4)
    line = x[..., 0], w[:, :2, :, 0], b
    yield contrib(
        "FusedConv", *line, activation="HardSigmoid", activation_params=[0.1, 0.4], group=2
    )
    pixels, y = np.moveaxis(x, 1, 3), np.moveaxis(result_of("Conv", x, w, b), 1, 3)
    yield contrib("NhwcConv", pixels, np.moveaxis(w, 1, 3), b, defined=[y])
    yield contrib("NhwcFusedConv", pixels, w, b, y, activation="Tanh", defined=[np.tanh(2 * y)])


def volume_cases() -> Iterator[Case]:
    x, w = floats(1, 2, 4, 5, 3), floats(2, 1, 2, 3, 2)
    steps: dict[str, Any] = {"strides": [2, 1, 2], "pads": [1, 0, 1, 0, 2, 1]}
    yield standard("Conv", x, w, floats(2), group=2, dilations=[2, 1, 1], **steps)
    yield standard("Conv", x, floats(3, 2, 2, 2, 2), auto_pad="SAME_LOWER", strides=[1, 2, 2])
    yield standard("ConvTranspose", x, w, floats(2), group=2, output_padding=[1, 0, 1], **steps)
    yield standard("ConvTranspose", x, w, strides=[2, 1, 1], output_shape=[7, 6, 4])
    window: dict[str, Any] = {"kernel_shape": [2, 3, 2], **steps}
    yield standard("MaxPool", x, ceil_mode=1, **window)
    yield standard("MaxPool", x, outputs="y indices", **window)
    yield standard("AveragePool", x, **window)
    yield standard("AveragePool", x, count_include_pad=1, kernel_shape=[2, 3, 2], pads=[1] * 6)
    yield standard("LpPool", x, p=3, **window)


def signal_cases() -> Iterator[Case]:
    real, pairs = floats(2, 12, 1), floats(2, 12, 2)
    yield standard("DFT", real, i64(16), i64(1), onesided=1)
    yield standard("DFT", real, i64(7))
    yield standard("DFT", pairs, None, i64(-3), inverse=1)
    older = standard("DFT", floats(1, 5, 3, 2))
    older.opset = 17
    yield older
    yield standard("STFT", real, i64(3), floats(6))
    yield standard("STFT", real, i64(5), None, i64(4), onesided=0)
    for op in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        yield standard(op, i64(9), periodic=int(op == "HannWindow"))
    for count, length, low in ((8, 64, 0), (20, 40, 300)):
        hertz = [np.array(edge, np.float32) for edge in (low, 7600)]
        yield standard("MelWeightMatrix", i64(count), i64(length), i64(16000), *hertz)


def early_cases() -> Iterator[Case]:
    x = floats(1, 2, 3, 3)
    yield contrib("Trilu", x, i64(1), upper=0)
    yield contrib("GridSample", x, floats(1, 2, 2, 2), padding_mode="border")
    yield contrib("GatherND", x, i32([[0, 1, 2], [0, 0, -1]]))
    yield contrib("ExpandDims", x, i32(-2))
    yield contrib("Range", i32(2), i32(6))


def cases() -> Iterator[Case]:
    yield from norm_cases()
    yield from group_norm_cases()
    yield from activation_cases()
    yield from product_cases()
    yield from convolution_cases()
    yield from volume_cases()
    yield from signal_cases()
    yield from early_cases()
