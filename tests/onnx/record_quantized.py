"""The cases of quantised ops, for record.py."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from record_case import Case, contrib, np, onnx, standard

RANDOM = np.random.default_rng(2)
U8, I8, I16, U16, I32 = np.uint8, np.int8, np.int16, np.uint16, np.int32
U4, I4 = (onnx.helper.tensor_dtype_to_np_dtype(code) for code in (21, 22))


def floats(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def whole(dtype: Any, *shape: int) -> Any:
    """Without VNNI, ONNX Runtime saturates sums of u8 by i8, unless the i8 has only 7 bits."""
    limits = {U4: (0, 16), I4: (-8, 8), U8: (0, 256), I8: (-64, 64), U16: (0, 1 << 16)}
    return np.asarray(RANDOM.integers(*limits.get(dtype, (-30000, 30000)), shape)).astype(dtype)


def scales(size: float, *shape: int) -> Any:
    return np.asarray(RANDOM.uniform(size, 2 * size, shape), np.float32)


def tensor(dtype: Any, *shape: int) -> list[Any]:
    """Integers, their scale and their zero point."""
    return [whole(dtype, *shape), scales(0.01), whole(dtype)]


def output(dtype: Any, size: float = 0.02) -> list[Any]:
    return [scales(size), np.array(120 if dtype == U8 else -7, dtype)]


def fixed(case: Case, *fed: int) -> Case:
    """Makes a constant of every input but those."""
    for name in [name for name in case.feeds if int(name[1:]) not in fed]:
        value = onnx.numpy_helper.from_array(case.feeds.pop(name))
        case.nodes.insert(0, onnx.helper.make_node("Constant", [], [name], value=value))
    case.opset = 21
    return case


def conversions() -> Iterator[Case]:
    for dtype in (U8, I16):
        zeros = whole(dtype, 4)
        yield standard("QuantizeLinear", floats(3, 4, 5), scales(0.01, 4), zeros, axis=-2)
        yield standard("DequantizeLinear", whole(dtype, 3, 4, 5), scales(0.01, 4), zeros)
    for case in (
        standard("QuantizeLinear", floats(3, 4), scales(0.01), output_dtype=3),
        standard("QuantizeLinear", floats(3, 7), scales(0.01, 3, 2), whole(U8, 3, 2), block_size=4),
        standard("DequantizeLinear", whole(I32, 3, 4), scales(0.01, 3), axis=0),
        contrib("QuantizeLinear", floats(3, 4), scales(0.001), whole(U16)),
        contrib("DequantizeLinear", *tensor(I8, 3, 4)),
    ):
        yield fixed(case, 0)
    for dtype, rows, columns in ((I4, 8, 6), (U4, 7, 3)):
        parameters = [scales(0.1, 2, columns), whole(dtype, 2, columns)]
        blocks: dict[str, Any] = {"axis": 0, "block_size": 4}
        yield fixed(
            standard("DequantizeLinear", whole(dtype, rows, columns), *parameters, **blocks), 1
        )
        case = standard("QuantizeLinear", floats(rows, columns), *parameters, outputs="q", **blocks)
        case.nodes.append(
            onnx.helper.make_node("DequantizeLinear", ["q", "x1", "x2"], ["y"], **blocks)
        )
        case.outputs = ["y"]
        yield fixed(case, 0)
    for x in (floats(3, 5), abs(floats(7)) + 1, np.zeros(3, np.float32)):
        yield standard("DynamicQuantizeLinear", x, outputs="y scale zero")


def products() -> Iterator[Case]:
    weights = [whole(I8, 19, 6), scales(0.002, 6), whole(I8, 6)]
    a = tensor(U8, 2, 5, 19)
    yield standard("MatMulInteger", a[0], whole(U8, 2, 19, 6), a[2], whole(U8))
    yield fixed(standard("MatMulInteger", whole(I8, 1, 19), weights[0], None, weights[2]), 0)
    yield fixed(standard("QLinearMatMul", *a, *weights, *output(U8)), 0)
    yield fixed(contrib("DynamicQuantizeMatMul", floats(2, 5, 19), *weights, floats(6)), 0)
    yield contrib(
        "MatMulIntegerToFloat", a[0], weights[0], a[1], weights[1], a[2], weights[2], floats(6)
    )
    yield contrib("MatMulInteger16", whole(I16, 2, 2), whole(I16, 2, 3))
    turned = [weights[0].T.copy(), *weights[1:]]
    yield fixed(
        contrib("QGemm", *tensor(U8, 5, 19), *turned, whole(I32, 6), *output(U8), transB=1), 0
    )
    yield fixed(contrib("QGemm", *tensor(U8, 19, 5), *weights, alpha=0.5, transA=1), 0)


def convolutions() -> Iterator[Case]:
    windows: list[tuple[list[int], dict[str, Any]]] = [
        ([7], {"strides": [2], "pads": [1, 2]}),
        ([6, 5], {"auto_pad": "SAME_UPPER", "group": 2}),
        ([6, 5], {"dilations": [2, 1], "pads": [1, 1, 1, 1], "group": 4}),
        ([4, 3, 4], {"pads": [1, 0, 1, 0, 1, 1]}),
    ]
    for sizes, attributes in windows:
        x = tensor(U8, 2, 4, *sizes)
        shape = [4, 4 // attributes.get("group", 1)] + [3] * len(sizes)
        yield standard("ConvInteger", x[0], whole(U8, *shape), x[2], whole(U8), **attributes)
        w = [whole(I8, *shape), scales(0.002, 4), np.zeros(4, I8)]
        yield fixed(
            standard("QLinearConv", *x, *w, *output(U8), whole(I32, 4) // 9, **attributes), 0
        )
    x, w = tensor(U8, 1, 5, 5, 4), tensor(U8, 3, 4, 2, 2)
    yield fixed(contrib("QLinearConv", *x, *w, *output(U8, 0.1), channels_last=1), 0)
    yield contrib("NhwcMaxPool", x[0], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    for last in (0, 1):
        yield fixed(contrib("QLinearGlobalAveragePool", *x, *output(U8), channels_last=last), 0)
        pool: dict[str, Any] = {
            "kernel_shape": [3, 2],
            "pads": [1, 0, 1, 1],
            "count_include_pad": last,
        }
        yield fixed(contrib("QLinearAveragePool", *x, *output(U8), channels_last=last, **pool), 0)


def elementwise() -> Iterator[Case]:
    for dtype in (U8, I8):
        a, b, y = tensor(dtype, 2, 3, 4), tensor(dtype, 3, 1), output(dtype)
        yield fixed(contrib("QLinearAdd", *a, *b, *y), 0, 3)
        yield contrib("QLinearMul", *a, *b, *y)
        yield fixed(contrib("QLinearSigmoid", *a, *output(dtype, 0.004)), 0)
        yield fixed(contrib("QLinearLeakyRelu", *a, *y, alpha=0.2), 0)
    a, b = tensor(U8, 2, 3, 4), tensor(U8, 2, 1, 4)
    shares = [np.array(1 / 256, np.float32), np.array(0, U8)]
    for opset in (11, 13):
        yield fixed(contrib("QLinearSoftmax", *a, *shares, axis=1, opset=opset), 0)
    yield fixed(contrib("QLinearWhere", floats(2, 3, 4) > 0, *a, *b, *output(U8)), 0, 1, 4)
    yield fixed(contrib("QLinearConcat", *a[1:], *a, *b, axis=1), 2, 5)
    means = ((a[0].astype(np.float32) - a[2]) * a[1]).mean(1)
    y = output(U8)
    defined = [(np.round(means / y[0]) + y[1]).clip(0, 255).astype(U8)]
    yield fixed(contrib("QLinearReduceMean", *a, *y, axes=[1], keepdims=0, defined=defined), 0)


def tables() -> Iterator[Case]:
    op, ids = "GatherBlockQuantized", np.array([[4, 0], [-1, 2]])
    for dtype, width, zeros in ((I4, 32, False), (U4, 32, False), (U4, 37, True)):
        blocks = -(-width // 16)
        zero = whole(dtype, 5, blocks) if zeros else None
        yield fixed(
            contrib(op, whole(dtype, 5, width), ids, scales(0.1, 5, blocks), zero, block_size=16), 1
        )
    yield fixed(
        contrib(op, whole(I4, 20, 2), ids * 4, scales(0.1, 2, 2), block_size=16, quantize_axis=0), 1
    )
    yield fixed(
        contrib(
            op,
            whole(I4, 20, 5),
            ids,
            scales(0.1, 2, 5),
            block_size=16,
            quantize_axis=0,
            gather_axis=1,
        ),
        1,
    )
    for bits, zero in ((4, None), (4, whole(U8, 5, 2)), (8, None)):
        data = whole(U8, 5, 8 * bits)
        yield fixed(contrib(op, data, ids, scales(0.1, 5, 4), zero, block_size=16, bits=bits), 1)


def layers() -> Iterator[Case]:
    for directions, columns in ((1, ()), (2, (12,))):
        weights = [
            whole(I8, directions, 5, 12),
            whole(I8, directions, 3, 12),
            floats(directions, 24),
        ]
        parameters = [scales(0.01, directions, *columns), np.zeros((directions, *columns), I8)]
        lstm = contrib(
            "DynamicQuantizeLSTM",
            *(floats(4, 1, 5), *weights, None, floats(directions, 1, 3), None, None),
            *(parameters * 2),
            outputs="y h c",
            hidden_size=3,
            direction="forward" if directions == 1 else "bidirectional",
        )
        yield fixed(lstm, 0, 5)
    x, w = tensor(U8, 2, 3, 8), tensor(I8, 8, 24)
    projection = [x[0], w[0], floats(24), x[1], w[1]]
    yield fixed(
        contrib("QAttention", *projection, np.array([3, 2], I32), x[2], w[2], num_heads=2), 0, 5
    )
    past = floats(2, 2, 2, 4, 4)
    causal: dict[str, Any] = {"num_heads": 2, "unidirectional": 1, "outputs": "y present"}
    yield fixed(contrib("QAttention", *projection, None, x[2], w[2], past, **causal), 0, 8)
    parts = [tensor(U8, *shape) for shape in ((9, 6), (5, 6), (2, 6), (6,), (6,))]
    data, scale, zero = zip(*parts, strict=True)
    ids, segments = np.array([[8, 0, 3]], I32), np.array([[0, 1, 1]], I32)
    embedding = [ids, segments, *data, np.array([[1, 1, 0]], I32), *scale, *zero]
    yield fixed(contrib("QEmbedLayerNormalization", *embedding, outputs="y counts"), 0, 1, 7)


def cases() -> Iterator[Case]:
    for group in (conversions, products, convolutions, elementwise, tables, layers):
        for case in group():
            if case.nodes[-1].op_type in ("QuantizeLinear", "DequantizeLinear"):
                case.opset = 21
            yield case
