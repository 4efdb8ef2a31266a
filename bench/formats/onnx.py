"""A network as an ONNX model. Field numbers are those of onnx.proto."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Sequence, Union

import numpy as np

from formats.net import EPSILON, Array, Model, Writer
from formats.wire import field

DTYPES = {"float32": 1, "uint8": 2, "int32": 6, "int64": 7}
IR_VERSION = 8
OPSET = 17
OPS = {"multiply": "Mul", "divide": "Div", "matmul": "MatMul"}

Attribute = Union[int, float, str, list[int]]


def attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, float):
        return field(1, name) + b"\x15" + struct.pack("<f", value) + field(20, 1)
    if isinstance(value, int):
        return field(1, name) + field(3, value) + field(20, 2)
    if isinstance(value, str):
        return field(1, name) + field(4, value) + field(20, 3)
    return field(1, name) + field(8, *value) + field(20, 7)


def value_info(name: str, dtype: str, shape: Sequence[int] | None = None) -> bytes:
    tensor_type = field(1, DTYPES[dtype])
    if shape is not None:
        tensor_type += field(2, field(1, *(field(1, size) for size in shape)))
    return field(1, name) + field(2, field(1, tensor_type))


class Onnx(Writer):
    """Images are NCHW from the first convolution until something needs their NHWC order."""

    def __init__(self) -> None:
        super().__init__()
        self.graph = [field(2, "bench")]
        self.channels_first: set[str] = set()

    def op(self, op: str, *inputs: str, **attrs: Attribute) -> str:
        name = self.new_name()
        node = field(1, *inputs) + field(2, name) + field(4, op)
        self.graph.append(field(1, node + field(5, *map(attribute, attrs, attrs.values()))))
        if op not in ("Transpose", "Flatten") and inputs[0] in self.channels_first:
            self.channels_first.add(name)
        return name

    def constant(self, array: Array) -> str:
        name = self.new_name()
        header = field(1, *array.shape) + field(2, DTYPES[array.dtype.name]) + field(8, name)
        self.graph.append(field(5, header + field(9, array.tobytes())))
        return name

    def nchw(self, x: str) -> str:
        if x not in self.channels_first:
            x = self.op("Transpose", x, perm=[0, 3, 1, 2])
            self.channels_first.add(x)
        return x

    def nhwc(self, x: str) -> str:
        return self.op("Transpose", x, perm=[0, 2, 3, 1]) if x in self.channels_first else x

    def declare(self, name: str, example: Array) -> None:
        self.graph.append(field(11, value_info(name, example.dtype.name, example.shape)))

    def image(self, name: str, example: Array) -> str:
        self.channels_first.add(name)
        return self.input(name, example.transpose(0, 3, 1, 2))

    def to_float(self, x: str) -> str:
        return self.op("Cast", x, to=DTYPES["float32"])

    def apply(self, function: str, *inputs: str) -> str:
        if function == "gelu":
            return self.spelled_gelu(*inputs)
        if function == "relu6":
            return self.op("Clip", *inputs, self.scalar(0), self.scalar(6))
        return self.op(OPS.get(function, function.title()), *inputs)

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return self.op("Reshape", self.nhwc(x), self.constant(np.array(shape, np.int64)))

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return self.op("Transpose", x, perm=list(order))

    def dense(self, x: str, kernel: Array, bias: Array) -> str:
        return self.op("Gemm", x, self.constant(kernel), self.constant(bias))

    def windowed(self, op: str, x: str, stride: int, *weights: Array, **attrs: Attribute) -> str:
        inputs = [self.nchw(x), *map(self.constant, weights)]
        return self.op(op, *inputs, strides=[stride] * 2, auto_pad="SAME_UPPER", **attrs)

    def conv(self, x: str, kernel: Array, bias: Array, stride: int = 1) -> str:
        return self.windowed("Conv", x, stride, kernel.transpose(3, 2, 0, 1), bias)

    def depthwise(self, x: str, kernel: Array, bias: Array, stride: int) -> str:
        return self.windowed("Conv", x, stride, kernel.transpose(2, 3, 0, 1), bias, group=len(bias))

    def max_pool(self, x: str, size: int, stride: int) -> str:
        return self.windowed("MaxPool", x, stride, kernel_shape=[size] * 2)

    def image_mean(self, x: str) -> str:
        return self.op("Flatten", self.op("GlobalAveragePool", self.nchw(x)))

    def layer_norm(self, x: str, scale: Array, offset: Array) -> str:
        weights = map(self.constant, (scale, offset))
        return self.op("LayerNormalization", x, *weights, epsilon=EPSILON)

    def save(self, folder: Path, output: str) -> Model:
        output = self.nhwc(output)
        graph = b"".join(self.graph) + field(12, value_info(output, "float32"))
        path = folder / "model.onnx"
        path.write_bytes(field(1, IR_VERSION) + field(7, graph) + field(8, field(2, OPSET)))
        return Model(path, [output], self.feeds)
