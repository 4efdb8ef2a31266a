"""A network as a TensorFlow GraphDef. Field numbers are those of graph.proto and its imports."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import numpy as np

from formats.net import EPSILON, Array, Model, Writer
from formats.wire import field

DTYPES = {"float32": 1, "int32": 3, "uint8": 4}
GRAPH_VERSION = 2129  # of TensorFlow 2.19
OPS = {"add": "AddV2", "multiply": "Mul", "divide": "RealDiv", "matmul": "BatchMatMulV2"}


def shape_proto(shape: Sequence[int]) -> bytes:
    return field(2, *(field(1, size) for size in shape))


def type_attr(dtype: str) -> bytes:
    return field(6, DTYPES[dtype])


def text_attr(text: str) -> bytes:
    return field(2, text)


def window_attr(size: int) -> bytes:
    return field(1, field(3, 1, size, size, 1))


def same_padding(stride: int) -> dict[str, bytes]:
    return {"strides": window_attr(stride), "padding": text_attr("SAME")}


class GraphDef(Writer):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[bytes] = []

    def node(self, name: str, op: str, inputs: Sequence[str], **attrs: bytes) -> str:
        entries = [field(1, key) + field(2, value) for key, value in attrs.items()]
        self.nodes.append(field(1, name) + field(2, op) + field(3, *inputs) + field(5, *entries))
        return name

    def float_op(self, op: str, *inputs: str, **attrs: bytes) -> str:
        return self.node(self.new_name(), op, inputs, T=type_attr("float32"), **attrs)

    def constant(self, array: Array) -> str:
        dtype = array.dtype.name
        tensor = field(1, DTYPES[dtype]) + field(2, shape_proto(array.shape))
        value = field(8, tensor + field(4, array.tobytes()))
        return self.node(self.new_name(), "Const", [], dtype=type_attr(dtype), value=value)

    def declare(self, name: str, example: Array) -> None:
        shape = field(7, shape_proto(example.shape))
        self.node(name, "Placeholder", [], dtype=type_attr(example.dtype.name), shape=shape)

    def ints(self, numbers: Sequence[int]) -> str:
        return self.constant(np.array(numbers, np.int32))

    def to_float(self, x: str) -> str:
        source = type_attr(self.feeds[x].dtype.name)
        return self.node(self.new_name(), "Cast", [x], SrcT=source, DstT=type_attr("float32"))

    def apply(self, function: str, *inputs: str) -> str:
        if function == "gelu":
            return self.spelled_gelu(*inputs)
        if function == "matmul" and inputs[0] in self.feeds:
            return self.float_op("MatMul", *inputs)
        return self.float_op(OPS.get(function, function.title()), *inputs)

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return self.float_op("Reshape", x, self.ints(shape))

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return self.float_op("Transpose", x, self.ints(order))

    def layer(self, op: str, x: str, kernel: Array, bias: Array, **attrs: bytes) -> str:
        product = self.float_op(op, x, self.constant(kernel), **attrs)
        return self.float_op("BiasAdd", product, self.constant(bias))

    def dense(self, x: str, kernel: Array, bias: Array) -> str:
        return self.layer("MatMul", x, kernel, bias)

    def conv(self, x: str, kernel: Array, bias: Array, stride: int = 1) -> str:
        return self.layer("Conv2D", x, kernel, bias, **same_padding(stride))

    def depthwise(self, x: str, kernel: Array, bias: Array, stride: int) -> str:
        return self.layer("DepthwiseConv2dNative", x, kernel, bias, **same_padding(stride))

    def max_pool(self, x: str, size: int, stride: int) -> str:
        return self.float_op("MaxPool", x, ksize=window_attr(size), **same_padding(stride))

    def image_mean(self, x: str) -> str:
        return self.float_op("Mean", x, self.ints([1, 2]))

    def layer_norm(self, x: str, scale: Array, offset: Array) -> str:
        def mean(y: str) -> str:
            return self.float_op("Mean", y, self.ints([-1]), keep_dims=field(5, 1))

        centred = self.apply("sub", x, mean(x))
        variance = self.apply("add", mean(self.apply("square", centred)), self.scalar(EPSILON))
        standard = self.apply("multiply", centred, self.apply("rsqrt", variance))
        scaled = self.apply("multiply", standard, self.constant(scale))
        return self.apply("add", scaled, self.constant(offset))

    def save(self, folder: Path, output: str) -> Model:
        path = folder / "model.pb"
        path.write_bytes(field(1, *self.nodes) + field(4, field(1, GRAPH_VERSION)))
        return Model(path, [output], self.feeds)
