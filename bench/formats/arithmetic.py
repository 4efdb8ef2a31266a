"""Counts the arithmetic of a network's products and convolutions, by the direct method."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from formats.net import Array, Net


class Arithmetic(Net):
    def __init__(self) -> None:
        super().__init__()
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.flops = 0

    def value(self, shape: Sequence[int], terms: int = 0) -> str:
        """A value of which each element is a sum of that many products."""
        name = self.new_name()
        self.shapes[name] = tuple(shape)
        self.flops += 2 * terms * math.prod(shape)
        return name

    def windows(self, x: str, stride: int) -> tuple[int, int, int]:
        batch, height, width, _ = self.shapes[x]
        return batch, math.ceil(height / stride), math.ceil(width / stride)

    def declare(self, name: str, example: Array) -> None:
        self.shapes[name] = example.shape

    def constant(self, array: Array) -> str:
        return self.value(array.shape)

    def to_float(self, x: str) -> str:
        return x

    def apply(self, function: str, *inputs: str) -> str:
        shapes = [self.shapes[x] for x in inputs]
        if function == "matmul":
            return self.value([*shapes[0][:-1], shapes[1][-1]], shapes[0][-1])
        return self.value(np.broadcast_shapes(*shapes))

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return self.value(shape)

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return self.value([self.shapes[x][axis] for axis in order])

    def dense(self, x: str, kernel: Array, bias: Array) -> str:
        return self.apply("matmul", x, self.constant(kernel))

    def conv(self, x: str, kernel: Array, bias: Array, stride: int = 1) -> str:
        return self.value([*self.windows(x, stride), len(bias)], kernel.size // len(bias))

    def depthwise(self, x: str, kernel: Array, bias: Array, stride: int) -> str:
        return self.conv(x, kernel, bias, stride)

    def max_pool(self, x: str, size: int, stride: int) -> str:
        return self.value([*self.windows(x, stride), self.shapes[x][-1]])

    def image_mean(self, x: str) -> str:
        return self.value(self.shapes[x][::3])

    def layer_norm(self, x: str, scale: Array, offset: Array) -> str:
        return x
