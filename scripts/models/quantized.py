"""Quantises seeded random networks with ONNX Runtime's tools, and compares runnel with it.

A quantised network turns a difference in the last bit into a whole step, so the two need not agree
closely. What counts is each one's error against the network in f32.
"""

from __future__ import annotations

import argparse
import importlib
import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import runnel
from onnxruntime import quantization

onnx: Any = importlib.import_module("onnx")

MOST_ERROR = 1.25  # times ONNX Runtime's
RUNS = 4


class Network:
    """Builds a graph from the input "x"."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weights(self, fan_in: int, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape) * (2 / fan_in) ** 0.5)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.constant(shape, np.int64))

    def activate(self, x: str) -> str:
        kind = self.pick("Relu", "Clip", "LeakyRelu", "Sigmoid", "HardSwish", "Tanh", "Identity")
        if kind == "Clip":
            return self.op(kind, x, self.constant(0), self.constant(6))
        return self.op("Mul", x, self.op(kind, x)) if kind == "Sigmoid" else self.op(kind, x)

    def conv(self, x: str, inputs: int, outputs: int, stride: int = 1) -> str:
        size, dilation = self.pick(1, 1, 3, 3, 5), self.pick(1, 1, 1, 2)
        groups = self.pick(1, 1, int(np.gcd(inputs, outputs)))
        depth = inputs // groups
        filters = self.weights(depth * size * size, outputs, depth, size, size)
        bias = self.pick([], [self.weights(20, outputs)], [self.weights(20, outputs)])
        pads = [size // 2 * dilation] * 4
        steps = {"strides": [stride] * 2, "dilations": [dilation] * 2}
        return self.op("Conv", x, filters, *bias, group=groups, pads=pads, **steps)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.op("MatMul", x, self.weights(2 * inputs, inputs, outputs))
        return self.op("Add", product, self.weights(20, outputs))

    def model(self, shape: list[int]) -> Any:
        make, kind = onnx.helper, onnx.TensorProto.FLOAT
        self.nodes[-1].output[0] = "y"
        inputs = [make.make_tensor_value_info("x", kind, ["batch", *shape[1:]])]
        outputs = [make.make_tensor_value_info("y", kind, None)]
        graph = make.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        model = make.make_model(graph, ir_version=10, opset_imports=[make.make_opsetid("", 21)])
        return onnx.shape_inference.infer_shapes(model)


def image_block(n: Network, x: str, channels: int) -> tuple[str, int]:
    kind, width = n.pick(*range(9)), n.pick(3, 8, 12, 16, 33)
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [n.pick(1, 2)] * 2}
    if kind == 0:
        branch = n.conv(n.activate(n.conv(x, channels, width)), width, channels)
        return n.activate(n.op("Add", branch, x)), channels
    if kind == 1:
        return n.op("Concat", x, n.activate(n.conv(x, channels, width)), axis=1), channels + width
    if kind == 2:
        return n.op(n.pick("MaxPool", "MaxPool", "AveragePool"), x, **window), channels
    if kind == 3:
        gate = n.op("Sigmoid", n.conv(n.op("GlobalAveragePool", x), channels, channels))
        return n.op("Mul", x, gate), channels
    if kind == 4:
        x = n.op("Pad", x, n.constant([0, 0, 1, 0, 0, 0, 0, 2], np.int64))
    if kind == 5:
        x = n.op("Resize", x, "", n.constant([1, 1, 2, 2]), mode=n.pick("nearest", "linear"))
    return n.activate(n.conv(x, channels, width, n.pick(1, 1, 2))), width


def convolutional(n: Network) -> list[int]:
    shape = [n.pick(1, 2), n.pick(1, 3, 8), n.pick(9, 16), n.pick(11, 16)]
    x, channels = n.activate(n.conv("x", shape[1], 8)), 8
    for _ in range(n.pick(2, 3, 5)):
        x, channels = image_block(n, x, channels)
    if n.pick(False, True):
        x = n.op("Flatten", n.op("GlobalAveragePool", x))
        n.op("Gemm", x, n.weights(channels, 100, channels), n.weights(20, 100), transB=1)
    else:
        n.conv(x, channels, 5)
    return shape


def transformer(n: Network) -> list[int]:
    heads, size, tokens = n.pick(1, 2, 3), n.pick(8, 12), n.pick(1, 5, 24)
    width, x = heads * size, "x"

    def split(order: list[int]) -> str:
        return n.op("Transpose", n.reshape(n.dense(x, width, width), 0, 0, heads, size), perm=order)

    def normalized(value: str) -> str:
        return n.op("LayerNormalization", value, n.constant(np.ones(width)), n.weights(20, width))

    for _ in range(n.pick(1, 2)):
        scores = n.op("MatMul", split([0, 2, 1, 3]), split([0, 2, 3, 1]))
        weights = n.op("Softmax", n.op("Mul", scores, n.constant(size**-0.5)))
        mixed = n.op("Transpose", n.op("MatMul", weights, split([0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = normalized(n.op("Add", x, n.dense(n.reshape(mixed, 0, 0, width), width, width)))
        hidden = n.op(n.pick("Gelu", "Relu"), n.dense(x, width, 2 * width))
        x = normalized(n.op("Add", x, n.dense(hidden, 2 * width, width)))
    return [n.pick(1, 3), tokens, width]


def recurrent(n: Network) -> list[int]:
    width, size, directions = n.pick(5, 16), n.pick(7, 16), n.pick(1, 2)
    weights = [n.weights(width, directions, 4 * size, depth) for depth in (width, size)]
    direction = "forward" if directions == 1 else "bidirectional"
    states = n.op("LSTM", "x", *weights, hidden_size=size, direction=direction)
    n.dense(states, size, 20)
    return [6, n.pick(1, 3), width]


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: list[dict[str, Any]]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def quantize(n: Network, form: str, plain: Path, path: Path, feeds: list[dict[str, Any]]) -> str:
    """Gives a description of the settings that it chose."""
    kinds = quantization.QuantType
    choices = [
        (kinds.QUInt8, kinds.QInt8),
        (kinds.QUInt8, kinds.QUInt8),
        (kinds.QInt8, kinds.QInt8),
    ]
    if form == "QDQ":
        choices += [*choices, (kinds.QInt16, kinds.QInt8), (kinds.QUInt8, kinds.QInt4)]
    activations, weights = n.pick(*choices)
    settings = {"weight_type": weights, "per_channel": n.pick(False, True)}
    if form == "dynamic":
        quantization.quantize_dynamic(plain, path, **settings)
    else:
        extra = {
            "ActivationSymmetric": n.pick(False, False, True),
            "DedicatedQDQPair": n.pick(False, False, True),
        }
        settings |= {"activation_type": activations, "extra_options": extra}
        quantization.quantize_static(
            plain, path, Samples(feeds), quantization.QuantFormat[form], **settings
        )
    return " ".join(map(str, settings.values()))


def peer_session(path: Path, save_as: Path | None = None) -> Any:
    """With `save_as`, it also writes the graph that its optimiser leaves, in its own ops."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Without this, a processor that lacks VNNI saturates some sums, which would flatter runnel.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if save_as:
        options.optimized_model_filepath = str(save_as)
    # That one writes a layout that suits only this processor.
    return onnxruntime.InferenceSession(path, options, disabled_optimizers=["NchwcTransformer"])


def check(seed: int, folder: Path) -> float | None:
    """Gives runnel's worst error over ONNX Runtime's, or None if that cannot run its own model."""
    n = Network(seed)
    build: Callable[[Network], list[int]] = n.pick(
        *[convolutional] * 4, *[transformer] * 3, recurrent
    )
    shape, form = build(n), n.pick("QDQ", "QDQ", "QOperator", "dynamic")
    plain, path, fused, converted = (
        folder / name for name in ("f32.onnx", "q.onnx", "ort.onnx", "q.rnl")
    )
    onnx.save(n.model(shape), plain)
    feeds = [{"x": n.random.standard_normal(shape, np.float32)} for _ in range(RUNS)]

    def results(session: Any) -> Any:
        return np.array([session.run(["y"], feed)[0] for feed in feeds])

    exact = results(peer_session(plain))
    try:
        settings = quantize(n, form, plain, path, feeds)
        theirs = np.linalg.norm(results(peer_session(path, fused)) - exact)
    except Exception as error:  # its tools raise many kinds
        print(f"skipped seed {seed}, {build.__name__} {form}: {str(error)[:90]}")
        return None
    worst = 0.0
    runnel.load(path).save(converted)
    for source in path, converted, fused:
        with runnel.Session(runnel.load(source)) as session:
            worst = float(np.maximum(worst, np.linalg.norm(results(session) - exact) / theirs))
    if not worst <= MOST_ERROR:
        print(
            f"FAILED seed {seed}, {build.__name__} {form} {settings}: {worst:.2f} times the error"
        )
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-quantized", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300, help="how many networks")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(4)
    ratios = []
    for seed in range(arguments.first, arguments.first + arguments.count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                ratio = check(seed, Path(folder))
            except runnel.Error as error:
                print(f"FAILED seed {seed}: {error}")
                ratio = np.inf
        if ratio is not None:
            ratios.append(ratio)
    print(
        f"{len(ratios)} networks; runnel's error is {np.median(ratios):.3f} times ONNX Runtime "
        f"{onnxruntime.__version__}'s in the median, and at most {np.max(ratios):.3f} times."
    )
    return int(not np.max(ratios) <= MOST_ERROR)


if __name__ == "__main__":
    sys.exit(main())
