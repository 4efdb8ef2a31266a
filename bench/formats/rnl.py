"""A network in runnel's graph language, with its weights in a file beside it."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from formats.net import EPSILON, Array, Model, Writer
from formats.safetensors import write_weights

DTYPES = {"float32": "f32", "int32": "i32", "uint8": "u8"}
WEIGHTS = "weights.safetensors"


class Rnl(Writer):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.weights: dict[str, Array] = {}

    def bind(self, expression: str) -> str:
        name = self.new_name()
        self.lines.append(f"{name} = {expression}\n")
        return name

    def constant(self, array: Array) -> str:
        if not array.shape:
            return repr(float(array))
        name = self.new_name()
        self.weights[name] = array
        return f'load("{WEIGHTS}", "{name}")'

    def declare(self, name: str, example: Array) -> None:
        self.lines.append(f"input {name}: {DTYPES[example.dtype.name]}{list(example.shape)}\n")

    def to_float(self, x: str) -> str:
        return self.apply("cast", x, "f32")

    def apply(self, function: str, *inputs: str) -> str:
        return self.bind(f"{function}({', '.join(inputs)})")

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return self.apply("reshape", x, str(list(shape)))

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return self.apply("transpose", x, str(list(order)))

    def dense(self, x: str, kernel: Array, bias: Array) -> str:
        return self.bind(f"{x} @ {self.constant(kernel)} + {self.constant(bias)}")

    def windowed(self, op: str, x: str, kernel: Array, bias: Array, stride: int) -> str:
        product = f'{op}({x}, {self.constant(kernel)}, strides={stride}, padding="SAME")'
        return self.bind(f"{product} + {self.constant(bias)}")

    def conv(self, x: str, kernel: Array, bias: Array, stride: int = 1) -> str:
        return self.windowed("conv2d", x, kernel, bias, stride)

    def depthwise(self, x: str, kernel: Array, bias: Array, stride: int) -> str:
        return self.windowed("depthwise_conv2d", x, kernel, bias, stride)

    def max_pool(self, x: str, size: int, stride: int) -> str:
        return self.bind(f'max_pool({x}, ksize={size}, strides={stride}, padding="SAME")')

    def image_mean(self, x: str) -> str:
        return self.apply("reduce_mean", x, "[1, 2]")

    def layer_norm(self, x: str, scale: Array, offset: Array) -> str:
        weights = map(self.constant, (scale, offset))
        return self.apply("layer_norm", x, *weights, f"epsilon={EPSILON}")

    def save(self, folder: Path, output: str) -> Model:
        write_weights(folder / WEIGHTS, self.weights)
        path = folder / "model.rnl"
        path.write_text("".join(self.lines))
        return Model(path, [output], self.feeds)
